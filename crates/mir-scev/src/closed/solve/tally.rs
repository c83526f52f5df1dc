//! A step that is taken on some trips and skipped on the others. If it is always the same step, only
//! their number matters.
//!
//! ```text
//! if (x & 1) s++; x >>= 1                 the set bits among the lowest n
//! e += d; if (e >= m) { e -= m; s++; }    the multiples of m that e + d*n has passed
//! ```

use mir_ir::Intrinsic;

use super::shifts::shrinking;
use super::system::{Run, State, System};
use crate::closed::exact::{Format, Op, Relation, Term};

/// The step on the trips of one kind and on the others, and how many are of that kind.
struct Tally<'a> {
    steps: [State<'a>; 2],
    hits: Term<'a>,
}

impl<'a> System<'a> {
    pub(super) fn tallied(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let mut parts = Term::parts(&self.next, self.trip.symbols);
        parts.retain(|part| !part.mentions(self.symbols()) || part.test().is_some());
        let tally = |part| self.set_bits(run, part).or_else(|| self.carries(run, part));
        let Tally { steps: [hit, miss], hits } = parts.into_iter().find_map(tally)?;
        let (system, count) = if miss == self.state {
            (self.with(hit), hits)
        } else {
            (hit == self.state).then(|| (self.with(miss), run.count - hits))?
        };
        system.is_steady().then(|| system.after(run.facts, run.start, count))?
    }

    /// If `bit` is `number / 2^trip % 2`.
    fn set_bits(&self, run: Run<'_, 'a>, bit: Term<'a>) -> Option<Tally<'a>> {
        (bit.op == Op::Wrap(Format::unsigned(1))).then_some(())?;
        let (number, two) = shrinking(run.facts, bit.operands[0], self.trip)
            .filter(|(_, base)| *base == 2.into())?;
        let width = number.width();
        let seen = number.remainder(run.count.lesser(bit.int(width)).exponential(&two));
        let sign_bits = number.if_non_negative(0, (run.count - bit.int(width)).greater(0));
        Some(Tally {
            steps: [1, 0].map(|value| Term::substitute(&self.next, &[bit], &[bit.int(value)])),
            hits: seen.count_bits(Intrinsic::CtPop, width) + sign_bits,
        })
    }

    /// If `choice` tests `(start + step * trip) % size + step >= size`.
    fn carries(&self, run: Run<'_, 'a>, choice: Term<'a>) -> Option<Tally<'a>> {
        let test = choice.test().filter(|test| {
            test.relation == Relation::NonNegative && !test.term.mentions(self.symbols())
        })?;
        let remainder = test.term.atoms().find(|atom| !self.is_fixed(*atom))?;
        let (Op::Remainder, &[dividend, size]) = (&remainder.op, &remainder.operands[..]) else {
            return None;
        };
        let [start, slope] = dividend.affine(self.trip).filter(|_| self.is_fixed(size))?;
        // A constant slope has been reduced, perhaps to below zero.
        let step = [slope, slope + size].into_iter().find(|&step| run.facts.prove(step))?;
        let overflow = remainder + step - size;
        let answer = [(overflow, true), (-overflow - 1, false)]
            .into_iter()
            .find_map(|(term, answer)| (term == test.term).then_some(answer))?;
        run.facts.prove(size - step.greater(1)).then(|| Tally {
            steps: [answer, !answer].map(|answer| test.decided(answer, &self.next)),
            hits: (start + step * run.count).quotient(size) - start.quotient(size),
        })
    }
}
