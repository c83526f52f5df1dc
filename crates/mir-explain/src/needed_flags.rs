//! Which flags, such as `nsw`, a claim about an exit rests on.
//!
//! ```text
//! %i.next = add nsw i8 %i, 1      ; leaves room for 128 trips
//! %j.next = add nsw i16 %j, 2     ; `%j == 300` would take 150
//! ```
//!
//! The test reads `%j`, yet only the flag of `%i.next` keeps the exit from being taken. Such a reason
//! is found by experiment: take all flags off a copy of the function, and put them back, the likeliest
//! first, until its analysis agrees again. Then take off those that it can do without. So each flag
//! that is named was seen to matter.

use std::cell::{Cell, OnceCell, RefCell};

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Flags, Value, Whole};
use mir_scev::{ExitCount, NoCount, Scev};
use mir_ssa::Loop;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Narrator;
use crate::note::Note;

/// Each experiment analyses the whole function, so a large one gets fewer: as many as look at
/// `MAX_INSTRUCTIONS` together, within these bounds.
const MIN_EXPERIMENTS: usize = 8;
const MAX_EXPERIMENTS: usize = 64;
const MAX_INSTRUCTIONS: usize = 64_000;

/// Something that the analysis says of an edge out of the loop `l`, from `block`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Claim {
    pub l: Loop,
    pub block: Block,
    pub about: About,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum About {
    /// The exit has this very count, or is never taken.
    Count,
    /// Its comparison always keeps the loop going. That can follow from the tests before it, without
    /// any count.
    Test,
}

/// What one word, such as `nsw`, says of one instruction.
type Flag = (Value, Flags);

/// The experiments on one function.
#[derive(Default)]
pub(crate) struct Experiments {
    left: OnceCell<Cell<usize>>,
    /// Most claims need no flag, and one experiment shows that for all of them.
    need_none: OnceCell<FxHashSet<Claim>>,
    needed: RefCell<FxHashMap<Claim, Result<Vec<Flag>, OutOfTries>>>,
}

struct OutOfTries;

impl Narrator<'_> {
    /// Names the flags without which the analysis would not make this `claim`.
    pub(crate) fn needed_flags(&self, claim: Claim) -> Vec<Note> {
        let name = |&(value, flag): &Flag| {
            let word = String::from_iter(flag.keywords());
            let text = format!("this rests on the `{word}` in `{}`", self.brief(value));
            Note::new("note", text).at(self.position(value))
        };
        let mut known = self.experiments.needed.borrow_mut();
        match known.entry(claim).or_insert_with(|| self.find_needed(claim)) {
            Ok(flags) => flags.iter().map(name).collect(),
            Err(OutOfTries) => {
                let text = "this rests on flags such as `nsw`, but the search for them was cut off";
                vec![Note::new("note", text)]
            }
        }
    }

    fn find_needed(&self, claim: Claim) -> Result<Vec<Flag>, OutOfTries> {
        let all_agreed =
            |copy: &Narrator| self.flow.loops().flat_map(|l| self.agreed_claims(copy, l)).collect();
        let need_none = self.experiments.need_none.get_or_init(|| self.with_only(&[], all_agreed));
        if need_none.contains(&claim) {
            return Ok(Vec::new());
        }
        let left = self.experiments.left.get_or_init(|| {
            let affordable = MAX_INSTRUCTIONS / self.function.all_insts().count();
            affordable.clamp(MIN_EXPERIMENTS, MAX_EXPERIMENTS).into()
        });
        if left.get() == 0 {
            return Err(OutOfTries);
        }
        let mut needed = narrow(self.suspects(claim.block), |flags| {
            left.set(left.get().checked_sub(1).ok_or(OutOfTries)?);
            Ok(self.with_only(flags, |copy| self.agreed_claims(copy, claim.l).contains(&claim)))
        })?;
        needed.sort_by_key(|&(value, _)| self.function.span(value));
        Ok(needed)
    }

    /// Every flag: first those that feed the test of `block`, then the counters around it, and then the rest.
    fn suspects(&self, block: Block) -> Vec<Flag> {
        let function = self.function;
        let test = function.terminator(block).map(|(value, _)| value);
        let around = self.flow.loops_around(block).flat_map(|l| function.phis(self.flow.header(l)));
        let rest = function.all_insts().map(|(value, _)| value);
        // A breadth-first walk from each root to its operands, with the end of `order` as the queue.
        let (mut order, mut seen, mut next) = (Vec::new(), FxHashSet::default(), 0);
        for root in test.into_iter().chain(around.map(|(phi, _)| phi)).chain(rest) {
            order.extend(seen.insert(root).then_some(root));
            while let Some(&value) = order.get(next) {
                order.extend(function.operands(value).iter().filter(|&&it| seen.insert(it)));
                next += 1;
            }
        }
        let flags = |value| function.flags(value).keywords().filter_map(Flags::from_keyword);
        order.into_iter().flat_map(|value| flags(value).map(move |flag| (value, flag))).collect()
    }

    /// Lends `ask` the analysis of a copy of the function that has only these `flags`.
    fn with_only<T>(&self, flags: &[Flag], ask: impl FnOnce(&Narrator) -> T) -> T {
        let mut function = self.function.clone();
        self.function.all_insts().for_each(|(value, _)| function.set_flags(value, Flags::empty()));
        for &(value, flag) in flags {
            function.set_flags(value, function.flags(value) | flag);
        }
        self.explainer.narrate(&function, ask)
    }

    /// The claims about the exits of `l` that the analysis of `copy` makes too.
    fn agreed_claims(&self, copy: &Narrator, l: Loop) -> Vec<Claim> {
        let exits = self.scev.counts(l).exits().iter().zip(copy.scev.counts(l).exits()).zip(0..);
        // The copy may count an exit, and yet show that another always comes first. That other must
        // be one that the original can take: two exits that a flag closes do not excuse each other.
        let open = exits.clone().filter(|((original, _), _)| !is_never_taken(original));
        let deadline = open.filter_map(|((_, copied), place)| Moment::latest(copied, place)).min();
        let is_outrun = |copied, place| {
            let soonest = Moment::soonest(copy.scev, copied, place);
            soonest.zip(deadline.clone()).is_some_and(|(soonest, deadline)| soonest > deadline)
        };
        let mut claims = Vec::new();
        for ((original, copied), place) in exits {
            let claim = |about| Claim { l, block: original.block(), about };
            let agrees = if is_never_taken(original) {
                claims.extend(copy.proves_stay(l, original.block()).then(|| claim(About::Test)));
                is_never_taken(copied) || is_outrun(copied, place)
            } else {
                self.count_and_bound(original) == copy.count_and_bound(copied)
            };
            claims.extend(agrees.then(|| claim(About::Count)));
        }
        claims
    }

    fn proves_stay(&self, l: Loop, block: Block) -> bool {
        self.staying_test(l, block).and_then(|(test, stay)| self.why_decided(test, stay)).is_some()
    }

    /// As the report writes them, since two analyses share no expressions.
    fn count_and_bound(&self, exit: &ExitCount) -> [Option<String>; 2] {
        [exit.exact().ok(), exit.symbolic_max()].map(|e| Some(self.reading(e?, Unsigned)))
    }
}

/// When an exit is taken. Of two in the same trip, the one that is tested first is the earlier.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    back_edges: Whole,
    /// Among the exits of the loop.
    place: usize,
}

impl Moment {
    fn soonest(scev: &Scev, exit: &ExitCount, place: usize) -> Option<Moment> {
        Some(Moment { back_edges: scev.range(exit.exact().ok()?).min(Unsigned).clone(), place })
    }

    fn latest(exit: &ExitCount, place: usize) -> Option<Moment> {
        Some(Moment { back_edges: exit.constant_max()?.to_big(Unsigned), place })
    }
}

pub(crate) fn is_never_taken(exit: &ExitCount) -> bool {
    exit.exact() == Err(NoCount::NeverTaken)
}

/// Keeps only those `flags` that are needed, given that all together are enough and that at least
/// one is needed. Of two that would each do, it keeps the earlier.
fn narrow(
    mut flags: Vec<Flag>,
    is_enough: impl Fn(&[Flag]) -> Result<bool, OutOfTries>,
) -> Result<Vec<Flag>, OutOfTries> {
    let mut width = 1;
    while width < flags.len() && !is_enough(&flags[..width])? {
        width *= 2;
    }
    flags.truncate(width);
    // Try to do without each half, then each quarter, and so on.
    while width > 1 {
        width /= 2;
        for start in (0..flags.len()).step_by(width).rev() {
            let rest = [&flags[..start], &flags[flags.len().min(start + width)..]].concat();
            if !rest.is_empty() && is_enough(&rest)? {
                flags = rest;
            }
        }
    }
    Ok(flags)
}
