//! Checking that a new version of a function refines the old one.
//!
//! `freeze` and `undef` let one input have many runs. Each run of the new version must refine *some*
//! run of the old. So the new version is tried under several choices, and a difference counts only if
//! no choice of the old version could explain it: either all have been tried, or the difference
//! remains when every chosen value is left open.

use std::collections::BTreeSet;

use mir_interp::{Choices, EventKind, Executable, Input, Options, Outcome, Run};

use crate::checker::{Judgement, Runs};
use crate::refine::{Difference, Mismatch, binding_events, excuse, refines};
use crate::{Breach, Checker, Describe, Failure, Unjudged, Verdict};

const PATTERNS: [u64; 4] = [0, u64::MAX, 1, 0x9e37_79b9_7f4a_7c15];
/// With no more frozen bits than this, every choice is tried.
const MAX_ENUMERATED_BITS: u64 = 8;
/// A rewrite that runs this many times as long as a call that returned, and then this many steps
/// more, is taken never to end. The allowance covers square-and-multiply in place of a short loop.
const SLOWDOWN: u64 = 16;
const ALLOWANCE: u64 = 1 << 18;

impl Checker {
    /// Checks that `after` does nothing that `before` could not. Their types must be the same.
    /// Panics unless their programs are the same or [counterparts](mir_interp::Program::counterpart).
    pub fn rewrite(&self, before: &Executable, after: &Executable) -> Verdict {
        assert!(
            before.program().is_counterpart_of(after.program()),
            "two modules are compared through `Program::counterpart`"
        );
        self.search(before, |input, fuel| {
            let options = Options::with_fuel(fuel);
            let mut trial = Trial { before, after, input, options, runs: Runs::default() };
            let old = trial.run(before, options);
            (trial.judge(&old), trial.runs)
        })
    }
}

struct Trial<'a> {
    before: &'a Executable<'a>,
    after: &'a Executable<'a>,
    input: &'a Input,
    options: Options,
    runs: Runs,
}

impl Trial<'_> {
    fn run(&mut self, version: &Executable, options: Options) -> Run {
        let run = version.run(self.input, options);
        self.runs.work = self.runs.work.max(run.work);
        self.runs.are_some_of_many |= run.freedom.saw_outside;
        run
    }

    fn judge(&mut self, old: &Run) -> Judgement {
        let fuel = match excuse(old) {
            Some(cause) if binding_events(old).is_empty() => return Judgement::Unjudged(cause),
            None if matches!(old.outcome, Outcome::Returned(_)) => old.work * SLOWDOWN + ALLOWANCE,
            _ => old.work * 4 + 1024,
        };
        let mut judgement = Judgement::Held;
        for pattern in PATTERNS {
            let new =
                self.run(self.after, Options::with_fuel(fuel).choosing(Choices::Bits(pattern)));
            let result = match refines(old, &new) {
                Err(Mismatch::Differs(difference)) if old.freedom.made_choices() => self
                    .under_other_choices(old, &new)
                    .unwrap_or(Err(Mismatch::Differs(difference))),
                result => result,
            };
            match result {
                Ok(()) => {}
                Err(Mismatch::Unjudged(cause)) => judgement = Judgement::Unjudged(cause),
                Err(Mismatch::Differs(difference)) => {
                    return Judgement::Broken(self.failure([old, &new], difference));
                }
            }
            if !new.freedom.made_choices() {
                break;
            }
            self.runs.are_some_of_many = true;
        }
        judgement
    }

    /// How `new` compares with another run of the old version; `None` if it surely refines none.
    fn under_other_choices(&mut self, old: &Run, new: &Run) -> Option<Result<(), Mismatch>> {
        let is_enumerable = |run: &Run| {
            !run.freedom.used_undef && run.freedom.frozen_bits <= old.freedom.frozen_bits
        };
        let mut is_complete = is_enumerable(old) && old.freedom.frozen_bits <= MAX_ENUMERATED_BITS;
        let patterns = match is_complete {
            true => (1..1 << old.freedom.frozen_bits).collect(),
            false => PATTERNS[1..].to_vec(),
        };
        let mut rerun = |choices| self.run(self.before, self.options.choosing(choices));
        for pattern in patterns {
            let other = rerun(Choices::Bits(pattern));
            match refines(&other, new) {
                Err(Mismatch::Differs(_)) => is_complete &= is_enumerable(&other),
                result => return Some(result),
            }
        }
        let differs =
            is_complete || matches!(refines(&rerun(Choices::Open), new), Err(Mismatch::Differs(_)));
        (!differs).then_some(Err(Mismatch::Unjudged(Unjudged::Choice)))
    }

    fn failure(&self, runs: [&Run; 2], difference: Difference) -> Box<Failure> {
        let sides = [self.before, self.after].map(|version| Describe::new(version, self.input));
        let both = |describe: &dyn Fn(&Describe, usize) -> String| {
            [0, 1].map(|side| describe(&sides[side], side))
        };
        let (breach, texts) = match difference {
            Difference::Outcome => {
                let breach = match (&runs[0].outcome, &runs[1].outcome) {
                    (_, Outcome::Undefined { .. })
                    | (Outcome::Endless { .. }, Outcome::Endless { .. }) => Breach::Undefined,
                    (Outcome::Returned(_), Outcome::Returned(_)) => Breach::Result,
                    (_, Outcome::OutOfFuel) => Breach::Overrun,
                    _ => Breach::Termination,
                };
                (breach, both(&|describe, side| describe.outcome(runs[side])))
            }
            Difference::Event(index) => {
                let texts = both(&|describe, side| match runs[side].events.get(index) {
                    Some(event) => format!("{} as event {}", describe.event(event), index + 1),
                    None => {
                        format!("has no event {} and {}", index + 1, describe.outcome(runs[side]))
                    }
                });
                (Breach::Calls, texts)
            }
            Difference::Memory { event, region, offset, bytes } => {
                let when =
                    event.map_or("at the end".into(), |index| format!("at event {}", index + 1));
                let texts = both(&|describe, side| {
                    format!("has {} {when}", describe.byte(region, offset, bytes[side]))
                });
                (Breach::Memory, texts)
            }
        };
        let [old, new] = [0, 1].map(|side| pure_callees(&sides[side], runs[side]));
        let mut failure = Failure::new(breach, texts, sides[1].culprit(runs[1]));
        failure.made_up.extend(old.symmetric_difference(&new).cloned());
        failure
    }
}

/// The callees with made-up results that `run` shows in no event. Events are compared by themselves.
fn pure_callees(describe: &Describe, run: &Run) -> BTreeSet<String> {
    let is_pure = |callee| run.events.iter().all(|event| event.kind != EventKind::Call(callee));
    describe.made_up(run).filter(|&(callee, _)| is_pure(callee)).map(|(_, name)| name).collect()
}
