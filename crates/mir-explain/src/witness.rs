//! Finding an input that shows why an exit was not counted.
//!
//! `for (unsigned i = 0; i <= n; i += 2)` goes wrong only after two billion trips, which is too many
//! to run. But a run need only reach the test once. The counter's start, step and bound are then
//! numbers, and the recurrence tells what the test will say on the trip before the wrap.
//! Something else may end the run first, so the words say only that it is on course for one.

use mir_check::Describe;
use mir_interp::{Observer, Options, Outcome, Values};
use mir_ir::{Block, Inst, Int, Predicate, Sign, Value, Whole};
use mir_scev::{Expr, NoCount};
use mir_ssa::Loop;
use rustc_hash::FxHashMap;

use crate::Narrator;
use crate::note::{Note, counted};
use crate::trace::{Clock, MAX_WORK, full_call, plain_inputs_first};

const INPUTS: usize = 200;
const FUEL: u64 = 4000;

/// For some exits, an input and what happens on it.
pub(crate) type Witnesses = FxHashMap<(Loop, Block), String>;

/// An exit that one comparison decides, and whose counter may misbehave.
struct Suspect {
    l: Loop,
    block: Block,
    cause: NoCount,
    /// The loop goes on while this holds of the `sides`.
    stay: Predicate,
    sides: [Expr; 2],
}

/// Watches one run for the first and last time that each suspect's comparison is made.
struct Search<'a> {
    narrator: &'a Narrator<'a>,
    suspects: &'a FxHashMap<Value, Suspect>,
    clock: Clock<'a>,
    /// By comparison.
    dangers: FxHashMap<Value, Danger>,
    /// The last trip on which each comparison was made.
    last_made: FxHashMap<Value, u64>,
}

struct Danger {
    text: String,
    /// The trip at whose end the counter wraps, if that is the danger.
    wrap: Option<u64>,
}

impl Narrator<'_> {
    /// An input on which the exit of `l` from `block` misbehaves, if one is found.
    pub(crate) fn witness(&self, l: Loop, block: Block) -> Option<Note> {
        let text = self.witnesses.get_or_init(|| self.search()).get(&(l, block))?;
        Some(Note::new("example", text))
    }

    fn suspect(&self, l: Loop, block: Block, cause: NoCount) -> Option<(Value, Suspect)> {
        use NoCount::{Invariant, MayMiss, MayStall, MayWrap};
        matches!(cause, MayWrap { .. } | MayMiss { .. } | MayStall { .. } | Invariant)
            .then_some(())?;
        let &Inst::Branch(test, [yes, _]) = self.function.terminator(block)?.1 else { return None };
        let &Inst::ICmp(predicate, [a, b]) = self.function.inst(test)? else { return None };
        let stay = if self.flow.contains(l, yes) { predicate } else { predicate.negated() };
        let sides = [self.scev.expr(a)?, self.scev.expr(b)?];
        Some((test, Suspect { l, block, cause, stay, sides }))
    }

    /// Each run serves all the exits of the function.
    fn search(&self) -> Witnesses {
        let exits = self.flow.loops().flat_map(|l| {
            let exits = self.scev.counts(l).exits().iter();
            exits.filter_map(move |exit| self.suspect(l, exit.block(), exit.exact().err()?))
        });
        let (mut suspects, mut found) = (FxHashMap::from_iter(exits), Witnesses::default());
        if suspects.is_empty() {
            return found;
        }
        let executable = self.explainer.program.load(self.function);
        for input in plain_inputs_first(&executable, INPUTS) {
            let (clock, (dangers, last_made)) = (Clock::new(self), Default::default());
            let mut search =
                Search { narrator: self, suspects: &suspects, clock, dangers, last_made };
            let run = executable.observe(&input, Options::with_fuel(FUEL), &mut search);
            let Search { clock, dangers, last_made, .. } = search;
            for (test, Danger { text, wrap }) in dangers {
                let Suspect { l, block, .. } = suspects[&test];
                let is_stuck = self.flow.contains(l, clock.block);
                let has_wrapped = wrap.map(|trip| last_made[&test] > trip);
                let ending = match (&run.outcome, has_wrapped) {
                    (Outcome::Endless { .. }, None | Some(true)) if is_stuck => {
                        ", and the loop never exits"
                    }
                    (Outcome::OutOfFuel, _) if is_stuck => "",
                    (Outcome::Returned(_), Some(true)) => "",
                    _ => continue,
                };
                let call = full_call(&Describe::new(&executable, &input));
                found.insert((l, block), format!("in {call}, {text}{ending}"));
            }
            suspects.retain(|_, suspect| !found.contains_key(&(suspect.l, suspect.block)));
            if suspects.is_empty() || run.work >= MAX_WORK {
                break;
            }
        }
        found
    }
}

impl Observer for Search<'_> {
    fn entered(&mut self, from: Option<Block>, block: Block, _: Values) {
        self.clock.enter(from, block);
    }

    fn computed(&mut self, value: Value, values: Values) {
        let Some(suspect) = self.suspects.get(&value) else { return };
        let trip = self.clock.iterations[suspect.l];
        self.last_made.insert(value, trip);
        if trip == 0 {
            match values[value].as_int().and_then(|_| self.danger(suspect, values)) {
                Some(danger) => self.dangers.insert(value, danger),
                None => self.dangers.remove(&value),
            };
        }
    }
}

impl Search<'_> {
    /// What lies ahead, given the `values` of the first trip.
    fn danger(&self, suspect: &Suspect, values: Values) -> Option<Danger> {
        let Suspect { l, block, cause, stay, sides } = *suspect;
        let at = |e, trip| self.clock.evaluate(e, values, Some((l, trip)));
        let stays = |trip| Some(stay.holds(&at(sides[0], trip)?, &at(sides[1], trip)?));
        let name = |e| self.narrator.named(e, block, Sign::Signed);
        let step = |e| Some(&at(e, 1)? - &at(e, 0)?);
        let lasting = |text| Danger { text, wrap: None };
        stays(0)?.then_some(())?;
        let (counter, sign) = match cause {
            NoCount::Invariant => return Some(lasting("the test always holds".into())),
            NoCount::MayStall { counter } | NoCount::MayMiss { counter, .. }
                if sides.iter().all(|&side| step(side).is_some_and(|step| step.is_zero())) =>
            {
                return Some(lasting(format!("{} stands still", name(counter))));
            }
            NoCount::MayMiss { counter, bound } => {
                let (start, end, step) = (at(counter, 0)?, at(bound, 0)?, step(counter)?);
                let text = format!("{} goes from {start} in steps of {step}", name(counter));
                let misses = (&end - &start).trailing_zeros() < step.trailing_zeros();
                return misses.then(|| lasting(format!("{text} and is never {end}")));
            }
            NoCount::MayWrap { counter, sign, .. } => (counter, sign),
            NoCount::MayStall { counter } => (counter, stay.sign()?),
            _ => return None,
        };
        if self.narrator.flagged_increment(counter, sign, l, block).is_some() {
            // It would show the wrap that the flag forbids.
            return None;
        }
        let (scev, start, step) = (self.narrator.scev, at(counter, 0)?, step(counter)?);
        let last = last_before_wrap(&start, &step, sign)?;
        // A wrap that the analysis rules out is one that no defined run gets past.
        let ends_before = |sign: Sign| {
            scev.no_wrap(counter, sign.into()).is_some()
                && last_before_wrap(&start, &step, sign).is_some_and(|other| other < last)
        };
        if !stays(last)? || ends_before(Sign::Signed) || ends_before(Sign::Unsigned) {
            return None;
        }
        let bound = sides.into_iter().find(|&side| scev.is_invariant(side, l))?;
        let text = format!(
            "the bound is {}, and {} is on course to wrap from {} to {} after {}",
            at(bound, 0)?.to_big(stay.sign()?),
            name(counter),
            at(counter, last)?.to_big(sign),
            at(counter, last.checked_add(1)?)?.to_big(sign),
            counted(last + 1, "trip"),
        );
        Some(Danger { text, wrap: Some(last) })
    }
}

/// The last trip before a counter runs off the end of its range.
fn last_before_wrap(start: &Int, step: &Int, sign: Sign) -> Option<u64> {
    let end = if step.is_negative() { Int::min } else { Int::max }(start.width(), sign);
    let step = Some(step.to_big(Sign::Signed)).filter(|step| *step != Whole::ZERO)?;
    ((end.to_big(sign) - start.to_big(sign)) / step).try_into().ok()
}
