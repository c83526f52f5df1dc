//! State whose bits do not affect each other.
//!
//! ```text
//! x = (x | a) & b     each bit is set, cleared, kept or flipped, so three trips do what one does
//! x |= i              over a range of counters, all bits below the highest that changes are set
//! ```

use mir_ir::{BinaryOp, Sign};

use super::shifts::geometric;
use super::system::{Run, State, System};
use crate::closed::exact::{Format, Op, Term};

impl<'a> System<'a> {
    /// Which earlier state the one after `trips` trips is sure to equal, if the step is bitwise.
    pub(super) fn bitwise_cycle(&self, trips: usize) -> Option<usize> {
        let ([x, next], mut can_flip) = (self.scalar()?, false);
        for part in Term::parts(&[next], x.symbols) {
            match &part.op {
                Op::Variable(..) | Op::Bits(BinaryOp::And | BinaryOp::Or) => {}
                Op::Wrap(format) if format.sign == Sign::Unsigned => {}
                Op::Choice(_) if self.is_fixed(part.operands[0]) => {}
                Op::Bits(_) => can_flip = true,
                Op::Sum { .. } if part == -part.operands[0] - 1 => can_flip = true,
                _ => return None,
            }
        }
        (trips == if can_flip { 3 } else { 2 }).then_some(1)
    }

    /// The `and`, `or` or `xor` of consecutive numbers, or of consecutive bits.
    pub(super) fn over_range(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let [x, next] = self.scalar()?;
        let (&Op::Bits(op), &[a, b]) = (&next.op, &next.operands[..]) else { return None };
        let counter = Some(if a == x { b } else { a })
            .filter(|other| (a == x || b == x) && !other.mentions(x.symbols))?;
        if let Some((bit, base)) = geometric(run.facts, counter, self.trip) {
            let is_walking_bit = base == 2.into() && bit.binary_exponent().is_some();
            let joined = run.start[0].bits(op, bit * (run.count.exponential(&base) - 1));
            return (is_walking_bit && op != BinaryOp::And).then(|| self.wrapped(&[joined]));
        }
        let [start, step] =
            counter.affine(self.trip).filter(|[_, step]| step.is(1) || step.is(-1))?;
        let low = if step.is(1) { start } else { start - run.count + 1 };
        let high = low + run.count - 1;
        let joined = if op == BinaryOp::Xor {
            // From a multiple of four, four numbers cancel out.
            let below = |end: Term<'a>| (end - 1) * end.remainder(2) + end.remainder(4).quotient(2);
            below(low).bits(op, below(high + 1))
        } else {
            let bits = Format::unsigned(self.width);
            let changing =
                low.bits(BinaryOp::Xor, high).wrap(bits).digits(&2.into()).exponential(&2.into());
            let changing =
                run.count.at_least(bits.modulus() / 2 + 1).select(bits.modulus(), changing);
            low.bits(op, if op == BinaryOp::Or { changing - 1 } else { -changing })
        };
        Some(run.if_any(&self.wrapped(&[run.start[0].bits(op, joined)])))
    }
}
