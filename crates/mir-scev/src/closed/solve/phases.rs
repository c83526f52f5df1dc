//! Splitting the trips where the state itself says so.
//!
//! ```text
//! if (x < cap) x++              one phase up to the first flip, and another for good
//! r = r + 1 >= m ? 0 : r + 1    a phase that starts again from the same state, so it repeats
//! a, b, c = b, c, a             a state that comes back after a few trips
//! ```

use super::flip::{Flip, first};
use super::split::{MAX_PERIOD, pick};
use super::system::{Run, State, System, select};
use crate::closed::exact::{Facts, Format, Symbols, Term};

/// The most tests of the state that one trip may make.
const MAX_TESTS: u32 = 4;
/// A state that grows past this size is not about to come back.
const MAX_GROWTH: u32 = 100;

/// One of the things that a trip can do, and when it does.
pub(super) struct Case<'a> {
    pub when: Term<'a>,
    pub next: State<'a>,
}

/// The state as a function of `trips`, for as long as one case applies.
struct Phase<'a> {
    trips: Term<'a>,
    path: State<'a>,
    end: Flip<'a>,
}

impl<'a> Phase<'a> {
    fn at(&self, trips: Term<'a>) -> State<'a> {
        Term::substitute(&self.path, &[self.trips], &[trips])
    }
}

impl<'a> System<'a> {
    /// The different steps that tests of the state choose among, if there is such a test.
    pub(super) fn cases(&self) -> Option<Vec<Case<'a>>> {
        let (mut cases, always) = (Vec::<Case>::new(), self.trip.int(1));
        let mut open = vec![(Case { when: always, next: self.next.clone() }, MAX_TESTS)];
        while let Some((case, allowance)) = open.pop() {
            if let Some(test) = self.state_test(&case.next) {
                for answer in [true, false] {
                    let (when, next) =
                        (case.when.and(test.holds(answer)), test.decided(answer, &case.next));
                    open.push((Case { when, next }, allowance.checked_sub(1)?));
                }
            } else if let Some(same) = cases.iter_mut().find(|other| other.next == case.next) {
                same.when = same.when.or(case.when);
            } else {
                cases.push(case);
            }
        }
        (cases.len() > 1).then_some(cases)
    }

    pub(super) fn in_phases(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let mut cases = self.is_steady().then(|| self.cases())??;
        let resets = |case: &Case<'a>| !Symbols::of(&case.next).meets(self.symbols());
        cases.sort_by_key(|case| (case.next == self.state, resets(case)));
        match &cases[..] {
            [moving, reset] if resets(reset) && !resets(moving) => {
                self.restarting(run, moving, &reset.next)
            }
            [moving, idle] if idle.next == self.state => {
                let phase = self.follow(run.facts, moving, run.start)?;
                Some(phase.at(phase.end.capped(run.count)))
            }
            [one, other] => {
                self.in_turn(run, &[one, other]).or_else(|| self.in_turn(run, &[other, one]))
            }
            _ => self.in_turn(run, &cases.iter().collect::<Vec<_>>()),
        }
    }

    /// The states that `case` leads through from `start`, up to the first that it does not apply to.
    fn follow(&self, facts: &Facts<'a>, case: &Case<'a>, start: &[Term<'a>]) -> Option<Phase<'a>> {
        let trips = self.trip.algebra.variable(Format::TRIPS);
        let path = self.with(case.next.clone()).after(facts, start, trips)?;
        let end = first(facts, !Term::substitute(&[case.when], &self.state, &path)[0], trips)?;
        Some(Phase { trips, path, end })
    }

    /// Each case for as long as it applies, provided that the last then applies for good.
    fn in_turn(&self, run: Run<'_, 'a>, cases: &[&Case<'a>]) -> Option<State<'a>> {
        let (case, later) = cases.split_first()?;
        let phase = self.follow(run.facts, case, run.start)?;
        if phase.end.happens.is(0) {
            return Some(phase.at(run.count));
        }
        let (facts, start) = (&run.facts.given(phase.end.happens), &phase.at(phase.end.at));
        let rest = self.in_turn(Run { facts, start, count: run.count - phase.end.at }, later)?;
        Some(match rest == *start {
            true => phase.at(phase.end.capped(run.count)),
            false => select(
                phase.end.happens.and(run.count.at_least(phase.end.at)),
                &rest,
                &phase.at(run.count),
            ),
        })
    }

    /// `moving` for as long as it applies, then one trip back to `origin`, and so on.
    fn restarting(
        &self,
        run: Run<'_, 'a>,
        moving: &Case<'a>,
        origin: &[Term<'a>],
    ) -> Option<State<'a>> {
        let lap = self.follow(run.facts, moving, origin)?;
        let after = |count: Term<'a>| {
            lap.at(lap.end.happens.select(count.remainder(lap.end.at + 1), count))
        };
        if origin == run.start {
            return Some(after(run.count));
        }
        let lead = self.follow(run.facts, moving, run.start)?;
        let since = run.count - lead.end.at - 1;
        Some(select(lead.end.happens.and(since.at_least(0)), &after(since), &lead.at(run.count)))
    }

    pub(super) fn cyclic(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let mut states = vec![Some(run.start).filter(|_| self.is_steady())?.to_vec()];
        let size = |state: &[Term]| state.iter().map(|term| term.size).max().unwrap_or(0);
        let lead = loop {
            let next = self.step(states.last()?, self.trip);
            let seen = states.iter().position(|state| *state == next);
            if let Some(lead) = seen.or_else(|| self.bitwise_cycle(states.len())) {
                break lead;
            }
            let limit = size(run.start).saturating_mul(4).saturating_add(MAX_GROWTH);
            (states.len() <= MAX_PERIOD as usize && size(&next) <= limit)
                .then(|| states.push(next))?;
        };
        let [skipped, period] = [lead, states.len() - lead].map(|count| run.count.int(count));
        let cycling = pick((run.count - skipped).remainder(period), &states[lead..]);
        states.splice(lead.., [cycling]);
        Some(pick(run.count, &states))
    }
}
