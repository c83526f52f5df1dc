//! Which flags, such as `nsw`, the count of an exit rests on.
//!
//! ```text
//! %i.next = add nsw i8 %i, 1      ; leaves room for 128 trips
//! %j.next = add nsw i16 %j, 2     ; `%j == 300` would take 150
//! ```
//!
//! The test reads `%j`, yet only the flag of `%i.next` keeps the exit from being taken. Such a reason
//! is found by experiment: take all flags off a copy of the function, and put them back, the likeliest
//! first, until its analysis agrees again. The last to go back is needed. It stays on, and the search
//! starts over among those before it. So each flag that is named was seen to matter.

use std::cell::{Cell, OnceCell, RefCell};

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Flags, Value};
use mir_scev::{ExitCount, NoCount};
use mir_ssa::Loop;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Narrator;
use crate::note::Note;

/// Each experiment analyses the whole function. Together, they may look at this many values.
const MAX_VALUES: usize = 100_000;
const MAX_EXPERIMENTS: usize = 100;

/// A loop, and a block with an edge out of it.
type Exit = (Loop, Block);

/// One word, such as `nsw`, on one instruction.
type Flag = (Value, &'static str);

/// What the experiments on one function have cost and shown.
#[derive(Default)]
pub(crate) struct Experiments {
    made: Cell<usize>,
    /// What the report says of each exit.
    claims: OnceCell<FxHashMap<Exit, Finding>>,
    /// Most exits need no flag, and one experiment shows that for all of them.
    without_flags: OnceCell<FxHashMap<Exit, Finding>>,
    notes: RefCell<FxHashMap<Exit, Vec<Note>>>,
}

/// What an analysis says of an exit, in a form that can be compared with another's.
struct Finding {
    /// Whether it is never taken, if only because another exit always comes first.
    is_closed: bool,
    /// The formula for its count, or else for a bound on that.
    back_edges: Option<String>,
}

impl Finding {
    fn confirms(&self, claim: &Finding) -> bool {
        match claim.back_edges {
            Some(_) => self.back_edges == claim.back_edges,
            None => self.is_closed,
        }
    }
}

impl Narrator<'_> {
    /// Names the flags without which `exit` would lose its count, or its "never taken".
    pub(crate) fn needed_flags(&self, exit: Exit) -> Vec<Note> {
        let mut notes = self.experiments.notes.borrow_mut();
        notes.entry(exit).or_insert_with(|| self.flag_notes(exit)).clone()
    }

    fn flag_notes(&self, exit: Exit) -> Vec<Note> {
        let mut needed = Vec::new();
        let cut_off = self.find_needed(exit, &mut needed).is_none().then(|| {
            let other = if needed.is_empty() { "some" } else { "other" };
            let text = format!("this may rest on {other} flags; the search for them was cut off");
            Note::new("note", text)
        });
        needed.sort_by_key(|&(value, _)| self.function.span(value));
        let name = |(value, word)| {
            let text = format!("this rests on the `{word}` in `{}`", self.brief(value));
            Note::new("note", text).at(self.position(value))
        };
        needed.into_iter().map(name).chain(cut_off).collect()
    }

    /// Fills `needed`. Returns `None` if the experiments run out first.
    fn find_needed(&self, exit: Exit, needed: &mut Vec<Flag>) -> Option<()> {
        let without_flags = self.experiments.without_flags.get_or_init(|| self.findings_with(&[]));
        let claim = self.experiments.claims.get_or_init(|| self.findings()).get(&exit)?;
        if without_flags.get(&exit)?.confirms(claim) {
            return Some(());
        }
        let is_enough = |needed: &[Flag], more: &[Flag]| {
            self.may_experiment().then_some(())?;
            self.experiments.made.update(|made| made + 1);
            Some(self.findings_with(&[needed, more].concat()).get(&exit)?.confirms(claim))
        };
        let mut suspects = self.may_experiment().then(|| self.suspects(exit))?;
        while !suspects.is_empty() && (needed.is_empty() || !is_enough(needed, &[])?) {
            let enough = least(suspects.len(), |count| is_enough(needed, &suspects[..count]))?;
            suspects.truncate(enough);
            needed.extend(suspects.pop());
        }
        Some(())
    }

    fn may_experiment(&self) -> bool {
        self.experiments.made.get()
            < MAX_EXPERIMENTS.min(MAX_VALUES / self.function.value_capacity())
    }

    /// Every flag: first those that feed the test, then the counters around it, and then the rest.
    fn suspects(&self, (_, block): Exit) -> Vec<Flag> {
        let function = self.function;
        let test = function.terminator(block).map(|(value, _)| value);
        let around = self.flow.loops_around(block).flat_map(|l| function.phis(self.flow.header(l)));
        let rest = function.all_insts().map(|(value, _)| value);
        let (mut order, mut seen, mut next) = (Vec::new(), FxHashSet::default(), 0);
        for root in test.into_iter().chain(around.map(|(phi, _)| phi)).chain(rest) {
            order.extend(seen.insert(root).then_some(root));
            while let Some(&value) = order.get(next) {
                order.extend(function.operands(value).iter().filter(|&&it| seen.insert(it)));
                next += 1;
            }
        }
        let flags = |value| function.flags(value).keywords().map(move |word| (value, word));
        order.into_iter().flat_map(flags).collect()
    }

    /// What would be known of each exit if the function had only these `flags`.
    fn findings_with(&self, flags: &[Flag]) -> FxHashMap<Exit, Finding> {
        let mut function = self.function.clone();
        self.function.all_insts().for_each(|(value, _)| function.set_flags(value, Flags::empty()));
        for &(value, word) in flags {
            let flag = Flags::from_keyword(word).unwrap_or_default();
            function.set_flags(value, function.flags(value) | flag);
        }
        self.explainer.narrate(&function, |copy| copy.findings())
    }

    fn findings(&self) -> FxHashMap<Exit, Finding> {
        let of_loop = |l| {
            let exits = self.scev.counts(l).exits().iter();
            exits.map(move |exit| ((l, exit.block()), self.finding(l, exit)))
        };
        self.flow.loops().flat_map(of_loop).collect()
    }

    fn finding(&self, l: Loop, exit: &ExitCount) -> Finding {
        let is_closed = match (exit.exact(), self.scev.counts(l).constant_max()) {
            (Ok(count), Some(most)) => {
                *self.scev.range(count).min(Unsigned) > most.to_big(Unsigned)
            }
            (count, _) => count == Err(NoCount::NeverTaken),
        };
        let back_edges = exit.exact().ok().or(exit.symbolic_max());
        Finding { is_closed, back_edges: back_edges.map(|count| self.reading(count, Unsigned)) }
    }
}

/// The least number from 1 to `all` that `is_enough`, given that `all` is. Small ones are found soonest.
fn least(all: usize, is_enough: impl Fn(usize) -> Option<bool>) -> Option<usize> {
    let (mut too_few, mut enough) = (0, all);
    while enough - too_few > 1 {
        let count = (2 * too_few + 1).min(too_few.midpoint(enough));
        match is_enough(count)? {
            true => enough = count,
            false => too_few = count,
        }
    }
    Some(enough)
}
