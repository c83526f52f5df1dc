//! State whose bits move on each trip.
//!
//! ```text
//! x >>= 7                 x / 128^n
//! x = x << 3 | x >> 29    one rotation by 3n
//! x &= x - 1              x without its n lowest set bits
//! ```

use mir_ir::{BinaryOp, Intrinsic, Whole};

use super::system::{Run, State, System, format};
use crate::closed::exact::{Facts, Format, Op, Term};

/// The scale and the base of a term that is `scale * base^trip`.
pub(super) fn geometric<'a>(
    facts: &Facts<'a>,
    term: Term<'a>,
    trip: Term<'a>,
) -> Option<(Term<'a>, Whole)> {
    let power = Term::parts(&[term], trip.symbols)
        .into_iter()
        .find(|part| matches!(part.op, Op::Power(_)))?;
    let (Op::Power(base), [start, step]) = (&power.op, power.operands[0].affine(trip)?) else {
        return None;
    };
    let step = usize::try_from(step.as_int()?).ok().filter(|step| (1..=64).contains(step))?;
    let scale = term.at(power, term.int(1));
    let fits = !scale.mentions(trip.symbols) && scale * power == term && facts.prove(start);
    fits.then(|| (scale * start.exponential(base), base.pow(step)))
}

/// The number and the base of a term that is `number / base^trip`.
pub(super) fn shrinking<'a>(
    facts: &Facts<'a>,
    term: Term<'a>,
    trip: Term<'a>,
) -> Option<(Term<'a>, Whole)> {
    let (Op::Quotient, &[number, divisor]) = (&term.op, &term.operands[..]) else { return None };
    let (scale, base) = geometric(facts, divisor, trip)?;
    (!number.mentions(trip.symbols) && facts.prove(scale - 1))
        .then(|| (number.quotient(scale), base))
}

impl<'a> System<'a> {
    /// One variable that is divided, rotated or stripped of a bit on each trip.
    pub(super) fn shifted(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let [x, next] = self.scalar().filter(|_| self.is_steady() && self.is_exact)?;
        let by_part = |part: Term<'a>| {
            let divided = || self.divided(run, part);
            divided().or_else(|| self.rotated(run, part)).or_else(|| self.stripped(run, part))
        };
        Term::parts(&[next], x.symbols).into_iter().find_map(by_part).map(|value| vec![value])
    }

    /// Whether the step of the only variable has the same bits as `other`.
    fn steps_to(&self, other: Term<'a>) -> bool {
        other.modulo(&self.modulus(), None) == self.next[0].modulo(&self.modulus(), None)
    }

    /// Dividing `n` times by `d` is dividing once by `d^n`.
    fn divided(&self, run: Run<'_, 'a>, part: Term<'a>) -> Option<Term<'a>> {
        let (Op::Quotient, &[dividend, divisor]) = (&part.op, &part.operands[..]) else {
            return None;
        };
        let ([x, next], start, bits) = (self.scalar()?, run.start[0], Format::unsigned(self.width));
        let power = match divisor.as_int() {
            Some(base) => run.count.exponential(base),
            None if self.is_fixed(divisor) => {
                (divisor.binary_exponent()? * run.count).exponential(&2.into())
            }
            None => return None,
        };
        // `(x + 1) / 2` halves the distance to 1.
        let centre = (dividend - x).quotient(divisor - 1);
        if next == x.signed_quotient(divisor) {
            Some(start.signed_quotient(power))
        } else if self.is_fixed(centre) && next == (x + centre * (divisor - 1)).quotient(divisor) {
            Some((start - centre).quotient(power) + centre)
        } else {
            let value = || start.wrap(bits).quotient(power).wrap(format(x));
            self.steps_to(x.wrap(bits).quotient(divisor)).then(value)
        }
    }

    /// A rotation is a funnel shift, or two shifts that are joined.
    fn rotated(&self, run: Run<'_, 'a>, part: Term<'a>) -> Option<Term<'a>> {
        let (x, start, bits) = (self.state[0], run.start[0], Format::unsigned(self.width));
        let leftwards = match (&part.op, &part.operands[..]) {
            (Op::Quotient, &[_, divisor]) => {
                let left = self.width.checked_sub(divisor.log2()?)?;
                let high = (x * (Whole::ONE << left as usize)).wrap(bits);
                let low = x.wrap(bits).quotient(divisor);
                let joined =
                    [high.bits(BinaryOp::Or, low), high.bits(BinaryOp::Xor, low), high + low];
                joined.into_iter().any(|step| self.steps_to(step)).then(|| x.int(left))?
            }
            (
                &Op::Intrinsic(way @ (Intrinsic::FShl | Intrinsic::FShr), width),
                &[high, low, by],
            ) => {
                let of_x = high == low && high.wrap(format(x)) == x;
                let rotates = of_x && width == self.width && self.steps_to(part);
                let by = Some(by.wrap(bits)).filter(|&by| rotates && self.is_fixed(by))?;
                if way == Intrinsic::FShl { by } else { -by }
            }
            _ => return None,
        };
        let amount = (leftwards * run.count).remainder(x.int(self.width));
        Some(Term::intrinsic(Intrinsic::FShl, self.width, &[start, start, amount]).wrap(format(x)))
    }

    /// `x &= x - 1` clears the lowest set bit, and `x |= x + 1` does so in the complement.
    fn stripped(&self, run: Run<'_, 'a>, part: Term<'a>) -> Option<Term<'a>> {
        (part.op == Op::Cleared).then_some(())?;
        let (x, start, bits) = (self.state[0], run.start[0], Format::unsigned(self.width));
        let cleared = |number: Term<'a>, count| number.wrap(bits).cleared(count);
        let filled = |number: Term<'a>, count| -cleared(-number - 1, count) + bits.max();
        let once = cleared(x, x.int(1));
        let value = if self.steps_to(once) || self.steps_to(x.bits(BinaryOp::Xor, x - once)) {
            cleared(start, run.count)
        } else {
            self.steps_to(filled(x, x.int(1))).then(|| filled(start, run.count))?
        };
        Some(value.wrap(format(x)))
    }
}
