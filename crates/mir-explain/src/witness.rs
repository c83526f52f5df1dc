//! Finding an input that shows why an exit was not counted.
//!
//! `for (unsigned i = 0; i <= n; i += 2)` goes wrong only after two billion trips, which is too many
//! to run. But a run need only reach the test once. The counter's start, step and bound are then
//! numbers, and the recurrence tells what the test will say on the trip before the wrap.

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

/// Watches one run for the first time that each suspect's comparison is made.
struct Search<'a> {
    narrator: &'a Narrator<'a>,
    suspects: &'a FxHashMap<Value, Suspect>,
    clock: Clock<'a>,
    /// By comparison: what will happen, and after how many back edges.
    dangers: FxHashMap<Value, (String, u64)>,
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
            let (clock, dangers) = (Clock::new(self), FxHashMap::default());
            let mut search = Search { narrator: self, suspects: &suspects, clock, dangers };
            let run = executable.observe(&input, Options::with_fuel(FUEL), &mut search);
            let Search { clock, dangers, .. } = search;
            for (test, (danger, trip)) in dangers {
                let Suspect { l, block, .. } = suspects[&test];
                let is_stuck = self.flow.contains(l, clock.block);
                let ending = match run.outcome {
                    Outcome::Endless { .. } if is_stuck => ", and the loop never exits",
                    Outcome::OutOfFuel if is_stuck => "",
                    Outcome::Returned(_) if clock.iterations[l] > trip => "",
                    _ => continue,
                };
                let call = full_call(&Describe::new(&executable, &input));
                found.insert((l, block), format!("in {call}, {danger}{ending}"));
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
        if let Some(suspect) = self.suspects.get(&value)
            && self.clock.iterations[suspect.l] == 0
        {
            match values[value].as_int().and_then(|_| self.danger(suspect, values)) {
                Some(danger) => self.dangers.insert(value, danger),
                None => self.dangers.remove(&value),
            };
        }
    }
}

impl Search<'_> {
    /// What lies ahead, given the `values` of the first trip.
    fn danger(&self, suspect: &Suspect, values: Values) -> Option<(String, u64)> {
        let Suspect { l, block, cause, stay, sides } = *suspect;
        let at = |e, trip| self.clock.evaluate(e, values, Some((l, trip)));
        let stays = |trip| Some(stay.holds(&at(sides[0], trip)?, &at(sides[1], trip)?));
        let name = |e| self.narrator.named(e, block, Sign::Signed);
        let step = |e| Some(&at(e, 1)? - &at(e, 0)?);
        stays(0)?.then_some(())?;
        match cause {
            NoCount::Invariant => Some(("the test always holds".into(), u64::MAX)),
            NoCount::MayStall { counter } | NoCount::MayMiss { counter, .. }
                if sides.iter().all(|&side| step(side).is_some_and(|step| step.is_zero())) =>
            {
                Some((format!("{} stands still", name(counter)), u64::MAX))
            }
            NoCount::MayMiss { counter, bound } => {
                let (start, end, step) = (at(counter, 0)?, at(bound, 0)?, step(counter)?);
                let text = format!("{} goes from {start} in steps of {step}", name(counter));
                let misses = (&end - &start).trailing_zeros() < step.trailing_zeros();
                misses.then(|| (format!("{text} and is never {end}"), u64::MAX))
            }
            NoCount::MayWrap { counter, .. } | NoCount::MayStall { counter } => {
                let sign = stay.sign()?;
                let last = last_before_wrap(&at(counter, 0)?, &step(counter)?, sign)?;
                let [from, to] = [at(counter, last)?, at(counter, last.checked_add(1)?)?];
                let (name, from, to) = (name(counter), from.to_big(sign), to.to_big(sign));
                let trips = counted(last + 1, "trip");
                let limit =
                    sides.into_iter().find(|&side| self.narrator.scev.is_invariant(side, l))?;
                let limit = at(limit, 0)?.to_big(sign);
                let text = format!(
                    "the bound is {limit}, and {name} wraps from {from} to {to} after {trips}"
                );
                stays(last)?.then_some((text, last))
            }
            _ => None,
        }
    }
}

/// The last trip before a counter runs off the end of its range.
fn last_before_wrap(start: &Int, step: &Int, sign: Sign) -> Option<u64> {
    let end = if step.is_negative() { Int::min } else { Int::max }(start.width(), sign);
    let step = Some(step.to_big(Sign::Signed)).filter(|step| *step != Whole::ZERO)?;
    ((end.to_big(sign) - start.to_big(sign)) / step).try_into().ok()
}
