//! Splitting the trips into pieces that another mechanism can solve.
//!
//! ```text
//! s += i < k ? i : -2     at the flip:  two polynomial sums
//! s += i % k              into blocks:  a head, whole blocks of k trips, and a tail
//! s += i & 1 ? i*i : 0    by residue:   two trips together are one polynomial trip
//! ```
//!
//! Each piece starts from the state in which the one before it ends, so no algebra is assumed.

use super::cut::{Cut, Kind};
use super::flip::{Flip, first_passing};
use super::system::{Run, State, System, format, select};
use crate::closed::exact::{Division, Format, Relation, Symbols, Term, Test};

/// The most trips that are joined into one.
pub(super) const MAX_PERIOD: u32 = 16;
/// Up to this period, joining trips gives less code than blocks do.
const SHORT_PERIOD: u32 = 3;
/// The longest stride that is stretched into single steps.
const MAX_STRIDE: u32 = 8;

impl<'a> System<'a> {
    pub(super) fn split(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let cut =
            Cut::all(run.facts, &self.next, self.trip, Some(self.symbols())).into_iter().next();
        let period = self.period();
        let Some(cut) = cut else { return self.by_residue(run, period?) };
        let Kind::Laps(division @ Division { divisor, .. }, [start, step]) = cut.kind else {
            return self.in_two(run, &cut);
        };
        let during = run.facts.within(self.trip, run.count);
        let moved = run.facts.simplify(division.remainder_of(start)) + step * self.trip;
        if during.confine(moved, start.int(0), divisor) {
            let next = cut.divided(start.quotient(divisor), moved);
            self.with(next).after(run.facts, run.start, run.count)
        } else if let Some(period) = period.filter(|&period| period <= SHORT_PERIOD) {
            self.by_residue(run, period)
        } else if during.confine(moved, -divisor, divisor * 3) {
            self.in_two(run, &cut)
        } else if step.is(1) || step.is(-1) {
            self.in_blocks(run, &cut, divisor, [start, step])
        } else {
            period
                .and_then(|period| self.by_residue(run, period))
                .or_else(|| self.stretched(run, &cut, divisor, [start, step]))
        }
    }

    /// Makes a dividend move by one, by putting idle trips between the real ones.
    fn stretched(
        &self,
        run: Run<'_, 'a>,
        cut: &Cut<'_, 'a>,
        size: Term<'a>,
        [start, step]: [Term<'a>; 2],
    ) -> Option<State<'a>> {
        let (stride, way) = (step.abs(), step.int(step.as_int()?.signum()));
        stride.as_int().filter(|&stride| *stride <= MAX_STRIDE.into())?;
        let trip = step.algebra.variable(Format::TRIPS);
        let dividend = start + way * trip;
        let real = cut.divided(dividend.quotient(size), dividend.remainder(size));
        let real = Term::substitute(&real, &[self.trip], &[trip.quotient(stride)]);
        let mut system = self.with(select(trip.remainder(stride).equals(0), &real, &self.state));
        system.trip = trip;
        Cut::all(run.facts, &system.next, trip, Some(self.symbols())).iter().find_map(|cut| {
            match cut.kind {
                Kind::Laps(division, line) if division.divisor == size && line[1] == way => {
                    system.in_blocks(Run { count: run.count * stride, ..run }, cut, size, line)
                }
                _ => None,
            }
        })
    }

    /// A sum with one trip that differs is the plain sum, corrected for that trip.
    pub(super) fn with_one_exception(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let ([x, next], trip) = (self.scalar()?, self.trip);
        let mut tests = Term::parts(&[next], trip.symbols).into_iter().filter_map(Term::test);
        let test = tests
            .rfind(|test| test.relation == Relation::Zero && test.term.mentions(trip.symbols))?;
        let [rare, usual] = [true, false].map(|answer| test.decided(answer, &[next])[0]);
        if Symbols::of(&[test.term, rare - x, usual - x]).meets(x.symbols) {
            return None;
        }
        let hit = first_passing(run.facts, test, trip)?;
        let again = first_passing(
            run.facts,
            Test { term: test.term.at(trip, trip + hit.at + 1), ..test },
            trip,
        )?;
        let happens = hit.happens.and(run.count.at_least(hit.at + 1));
        let repeats = again.happens.and(run.count.at_least(hit.at + again.at + 2));
        run.facts.given(happens).prove(-repeats).then_some(())?;
        let sum = self.with(vec![usual]).after(run.facts, run.start, run.count)?[0];
        // No flag speaks for the plain sum, which may have wrapped where the real one does not.
        Some(self.wrapped(&[sum + happens.select((rare - usual).at(trip, hit.at), 0)]))
    }

    /// The trips must not reach a third piece.
    fn in_two(&self, run: Run<'_, 'a>, cut: &Cut<'_, 'a>) -> Option<State<'a>> {
        let (early, end) = cut.piece(0)?;
        let middle = run.facts.simplify(Flip::of_line(run.facts, end).capped(run.count));
        let state = self.with(early).after(run.facts, run.start, middle)?;
        if middle == run.count {
            return Some(state);
        }
        let late = Term::substitute(&cut.piece(1)?.0, &[self.trip], &[self.trip + middle]);
        self.with(late).after(run.facts, &state, run.count - middle)
    }

    /// The dividend moves by one, so its quotient is fixed for `size` trips at a time.
    fn in_blocks(
        &self,
        run: Run<'_, 'a>,
        cut: &Cut<'_, 'a>,
        size: Term<'a>,
        [start, step]: [Term<'a>; 2],
    ) -> Option<State<'a>> {
        let (facts, trip, zero) = (run.facts, self.trip, size.int(0));
        let (quotient, remainder) = (start.quotient(size), facts.simplify(start.remainder(size)));
        let block = |from: Term<'a>, quotient, remainder: Term<'a>| {
            let number = trip.algebra.variable(Format::TRIPS);
            let next = cut.divided(quotient, remainder + step * number);
            self.with(Term::substitute(&next, &[trip, number], &[trip + from, trip]))
        };
        let edge = if step.is(1) { zero } else { size - 1 };
        let (lead, after_head) = match remainder == edge {
            true => (zero, quotient),
            false => (size + (edge - remainder) * step, quotient + step),
        };
        let whole =
            |number: Term<'a>| block(lead + number * size, after_head + number * step, edge);

        let head = facts.simplify(run.count.lesser(lead));
        let state = block(zero, quotient, remainder).after(facts, run.start, head)?;
        let (blocks, tail) =
            ((run.count - head).quotient(size), (run.count - head).remainder(size));
        let number = trip.algebra.variable(Format::TRIPS);
        // What is learnt of the state at the start of a block does not hold on its later trips.
        let entry: State = self.state.iter().map(|&x| trip.algebra.variable(format(x))).collect();
        let one = whole(number).after(&facts.within(number, blocks), &entry, size)?;
        let (old, new) = ([&entry[..], &[number]].concat(), [&self.state[..], &[trip]].concat());
        let state = self.with(Term::substitute(&one, &old, &new)).after(facts, &state, blocks)?;
        whole(blocks).after(facts, &state, tail)
    }

    /// After how many trips the innermost division by a constant repeats itself, if they are few.
    fn period(&self) -> Option<u32> {
        Term::parts(&self.next, self.trip.symbols).into_iter().find_map(|part| {
            let Division { dividend, divisor, .. } =
                part.division().filter(|_| !part.mentions(self.symbols()))?;
            dividend.degree(self.trip.symbols)?;
            let modulus = divisor.as_int()? * dividend.denominator();
            let moving = dividend
                .numerator()
                .parts
                .into_iter()
                .filter(|(term, _)| term.mentions(self.trip.symbols));
            let shared = moving.fold(modulus.clone(), |shared, (_, weight)| shared.gcd(&weight));
            u32::try_from(modulus / shared).ok().filter(|period| (2..=MAX_PERIOD).contains(period))
        })
    }

    /// Takes `period` trips at a time, and then those that are left one by one.
    pub(super) fn by_residue(&self, run: Run<'_, 'a>, period: u32) -> Option<State<'a>> {
        let steps = |start: &[Term<'a>], round: Term<'a>, count: u32| {
            let mut states = vec![start.to_vec()];
            for offset in 0..count {
                let trip = round * round.int(period) + round.int(offset);
                states.push(self.step(&states[offset as usize], trip));
            }
            states
        };
        let (rounds, left) =
            (run.count.quotient(run.count.int(period)), run.count.remainder(run.count.int(period)));
        let state = self
            .with(steps(&self.state, self.trip, period).pop()?)
            .after(run.facts, run.start, rounds)?;
        Some(pick(left, &steps(&state, rounds, period - 1)))
    }

    /// Solves once for each answer to a test that is the same on every trip.
    pub(super) fn unswitched(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let parts = Term::parts(&self.next, self.symbols() | self.trip.symbols);
        let test =
            parts.iter().filter_map(|part| part.test()).rfind(|test| self.is_fixed(test.term))?;
        let side = |answer| {
            let facts = run.facts.and(&test.evidence(answer));
            self.with(test.decided(answer, &self.next)).after(&facts, run.start, run.count)
        };
        Some(select(test.holds(true), &side(true)?, &side(false)?))
    }
}

/// The state at `index`, or the last one if there are too few.
pub(super) fn pick<'a>(index: Term<'a>, states: &[State<'a>]) -> State<'a> {
    let later = states.iter().zip(0..).skip(1);
    later
        .fold(states[0].clone(), |earlier, (state, at)| select(index.at_least(at), state, &earlier))
}
