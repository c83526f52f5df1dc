//! Splitting the trips where the state itself says so.
//!
//! ```text
//! if (x < cap) x++              one phase up to the first flip, and another for good
//! r = r + 1 >= m ? 0 : r + 1    a phase that starts again from the same state, so it repeats
//! a, b, c = b, c, a             a state that comes back after a few trips
//! ```

use super::flip::first;
use super::split::{MAX_PERIOD, pick};
use super::system::{Run, State, System, select};
use crate::closed::exact::{Format, Symbols, Term};

/// The most tests of the state that one trip may make.
const MAX_TESTS: u32 = 4;
/// A state that grows past this size is not about to come back.
const MAX_GROWTH: u32 = 100;

/// One of the things that a trip can do, and when it does.
pub(super) struct Case<'a> {
    pub when: Term<'a>,
    pub next: State<'a>,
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
        let [one, other] = &self.is_steady().then(|| self.cases())??[..] else { return None };
        let rests = |case: &Case<'a>| {
            case.next == self.state || !Symbols::of(&case.next).meets(self.symbols())
        };
        let mut orders =
            [(one, other), (other, one)].into_iter().filter(|(early, _)| !rests(early));
        orders.find_map(|(early, late)| self.in_two_phases(run, early, late))
    }

    fn in_two_phases(
        &self,
        run: Run<'_, 'a>,
        early: &Case<'a>,
        late: &Case<'a>,
    ) -> Option<State<'a>> {
        let trips = self.trip.algebra.variable(Format::TRIPS);
        let at = |path: &[Term<'a>], count| Term::substitute(path, &[trips], &[count]);
        // The states along a phase, and the first that the phase does not apply to.
        let follow = |facts, case: &Case<'a>, start: &[Term<'a>]| {
            let path = self.with(case.next.clone()).after(facts, start, trips)?;
            let end = first(facts, !Term::substitute(&[case.when], &self.state, &path)[0], trips)?;
            Some((path, end))
        };
        let (path, end) = follow(run.facts, early, run.start)?;
        let before = run.facts.simplify(end.capped(run.count));

        if !Symbols::of(&late.next).meets(self.symbols()) {
            let repeating = |path: &[Term<'a>], end: super::Flip<'a>, count: Term<'a>| {
                at(path, end.happens.select(count.remainder(end.at + 1), count))
            };
            if late.next == run.start {
                return Some(repeating(&path, end, run.count));
            }
            let (again, again_end) = follow(run.facts, early, &late.next)?;
            let since = run.count - before - 1;
            return Some(select(
                since.at_least(0),
                &repeating(&again, again_end, since),
                &at(&path, run.count),
            ));
        }
        if late.next == self.state {
            return Some(at(&path, before));
        }
        let reached = run.facts.given(end.happens);
        let (late_path, late_end) = follow(&reached, late, &at(&path, end.at))?;
        let since = run.count - before;
        late_end
            .happens
            .is(0)
            .then(|| select(since.at_least(1), &at(&late_path, since), &at(&path, run.count)))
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
