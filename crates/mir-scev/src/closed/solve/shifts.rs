//! State that loses or gains a digit on each trip, and the flips of tests on it.
//!
//! ```text
//! x >>= 7      x / 128^t     at most 127 after as many trips as x / 128 has digits
//! p *= 2       p * 2^t       reaches n after as many trips as (n - 1) / p has bits
//! x &= x - 1                 zero after ctpop(x) trips
//! ```

use mir_ir::{BinaryOp, IBig, Intrinsic, Sign};

use super::Flip;
use super::flip::zero_of;
use super::system::{Run, State, System, format};
use crate::closed::exact::{Facts, Format, Op, Relation, Term, Test};

/// The scale and the base of a term that is `scale * base^trip`.
pub(super) fn geometric<'a>(
    facts: &Facts<'a>,
    term: Term<'a>,
    trip: Term<'a>,
) -> Option<(Term<'a>, IBig)> {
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
fn shrinking<'a>(facts: &Facts<'a>, term: Term<'a>, trip: Term<'a>) -> Option<(Term<'a>, IBig)> {
    let (Op::Quotient, &[number, divisor]) = (&term.op, &term.operands[..]) else { return None };
    let (scale, base) = geometric(facts, divisor, trip)?;
    (!number.mentions(trip.symbols) && facts.prove(scale - 1))
        .then(|| (number.quotient(scale), base))
}

/// The first trip on which `test` has `answer`, if it tests one shifted number.
pub(super) fn first<'a>(
    facts: &Facts<'a>,
    test: Test<'a>,
    answer: bool,
    trip: Term<'a>,
) -> Option<Flip<'a>> {
    let mut moving =
        test.term.numerator().parts.into_iter().filter(|(part, _)| part.mentions(trip.symbols));
    let ((subject, weight), None) = (moving.next()?, moving.next()) else { return None };
    let holds_at = |at: Term<'a>| Flip { at, happens: test.holds(answer).at(trip, at) };
    let (rest, is_upward) = (test.term - subject * weight.clone(), weight > IBig::ZERO);
    // A threshold is `subject >= bound` if it is `rising`, and else `subject < bound`.
    let bound = if is_upward { -rest.quotient(weight) } else { rest.quotient(-weight) + 1 };
    let (is_threshold, rising) = (test.relation == Relation::NonNegative, is_upward == answer);
    let is_zero =
        |answer| zero_of(test, answer).is_some_and(|term| term == subject || term == -subject);

    if let Some((number, base)) = shrinking(facts, subject, trip) {
        // A negative number rises to -1 as its complement falls to 0.
        let below = |number: Term<'a>, bound: Term<'a>| number.quotient(bound).digits(&base);
        return match (is_threshold, rising) {
            (true, false) if facts.prove(number) => {
                Some(Flip { at: below(number, bound), happens: bound.at_least(1) })
            }
            (true, false) => Some(holds_at(below(number, bound))),
            (true, true) => Some(holds_at(below(-number - 1, -bound))),
            (false, _) if answer => {
                let target = if is_upward { bound } else { bound - 1 };
                Some(holds_at(
                    number.if_non_negative(below(number, target + 1), below(-number - 1, -target)),
                ))
            }
            (false, _) => None,
        };
    }
    if let Some((scale, base)) = geometric(facts, subject, trip).filter(|_| is_threshold) {
        return Some(if rising {
            growing(scale, &base, bound)
        } else {
            growing(-scale, &base, -bound + 1)
        });
    }
    match subject.op {
        Op::Cleared if is_zero(answer) => {
            let (number, [ahead, step]) = (subject.operands[0], subject.operands[1].affine(trip)?);
            let fits = step.is(1) && !number.mentions(trip.symbols) && facts.prove(ahead);
            fits.then(|| always((number.ones() - ahead).greater(0)))
        }
        Op::Wrap(format) => {
            if let Some((number, base)) = shrinking(facts, subject.operands[0], trip) {
                // The lowest digit of what is left: wait for one that is not 0, or for a bit that is.
                let is_digit = base == format.modulus() && format.sign == Sign::Unsigned;
                let sought = match (is_zero(!answer), is_zero(answer)) {
                    (true, _) if is_digit => number,
                    (_, true) if is_digit && format.width == 1 => -number - 1,
                    _ => return None,
                };
                let at = sought
                    .count_bits(Intrinsic::Cttz, number.width())
                    .quotient(IBig::from(format.width));
                return Some(Flip { at, happens: !sought.equals(0) });
            }
            let (scale, base) = geometric(facts, subject.operands[0], trip)?;
            let (shift, bits) = (scale.int(base.clone()).log2(), Format::unsigned(format.width));
            if let Some(shift) = shift.filter(|_| is_zero(answer)) {
                let left = -scale.count_bits(Intrinsic::Cttz, bits.width)
                    + IBig::from(bits.width + shift - 1);
                return Some(always(left.quotient(IBig::from(shift))));
            }
            let start = Some(facts.simplify(scale.wrap(bits))).filter(|_| is_threshold)?;
            // A test of the top bit, and whether it waits for that bit to be set.
            let is_signed = format.sign == Sign::Signed;
            let is_top = bound == bound.int(format.min() + bits.modulus() / 2);
            let leading = |number: Term<'a>| number.count_bits(Intrinsic::Ctlz, bits.width);
            match shift == Some(1) {
                true if is_top && rising != is_signed => {
                    Some(Flip { at: leading(start), happens: start.at_least(1) })
                }
                true if is_top => Some(always(leading(-start - 1))),
                true if is_signed && !rising && bound.is(1) => {
                    Some(always(start.if_zero(0, leading(start))))
                }
                _ if is_signed || !rising => None,
                // It grows like a whole number, unless a step can carry it past bound and range.
                _ if facts.prove(-(bound - 1) * base.clone() + bits.max()) => {
                    Some(growing(start, &base, bound))
                }
                // A single bit that is shifted out leaves zero.
                _ => shift.and(start.log2()).map(|_| holds_at(growing(start, &base, bound).at)),
            }
        }
        _ => None,
    }
}

fn always(at: Term) -> Flip {
    Flip { at, happens: at.int(1) }
}

/// The first trip on which `scale * base^trip` is at least `bound`.
fn growing<'a>(scale: Term<'a>, base: &IBig, bound: Term<'a>) -> Flip<'a> {
    let at = scale.at_least(1).select((bound - 1).quotient(scale).digits(base), 0);
    Flip { at, happens: scale.at_least(1).or(scale.at_least(bound)) }
}

impl<'a> System<'a> {
    pub(super) fn shifted(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let [x, next] = self.scalar().filter(|_| self.is_steady() && self.is_exact)?;
        let (start, bits) = (run.start[0], Format::unsigned(self.width));
        let same = |other: Term<'a>| {
            let reduced = |term: Term<'a>| term.modulo(&bits.modulus(), None);
            reduced(other) == reduced(next)
        };
        let parts = Term::parts(&[next], x.symbols);
        let mut rotation = None;
        for part in &parts {
            match (&part.op, &part.operands[..]) {
                (Op::Quotient, &[_, divisor]) => {
                    let base = divisor.as_int()?;
                    let power = run.count.exponential(base);
                    if next == x.quotient(divisor) {
                        return Some(vec![start.quotient(power)]);
                    } else if next == x.signed_quotient(divisor) {
                        return Some(vec![start.signed_quotient(power)]);
                    } else if same(x.wrap(bits).quotient(divisor)) {
                        return Some(self.wrapped(&[start.wrap(bits).quotient(power)]));
                    }
                    let left = self.width.checked_sub(divisor.log2()?)?;
                    let halves = [
                        (x * (IBig::ONE << left as usize)).wrap(bits),
                        x.wrap(bits).quotient(divisor),
                    ];
                    let joined =
                        [BinaryOp::Or, BinaryOp::Xor].map(|op| halves[0].bits(op, halves[1]));
                    rotation = (joined.into_iter().any(same) || same(halves[0] + halves[1]))
                        .then(|| x.int(left));
                }
                (
                    &Op::Intrinsic(way @ (Intrinsic::FShl | Intrinsic::FShr), width),
                    &[high, low, amount],
                ) => {
                    let rotates = width == self.width && same(*part) && self.is_fixed(amount);
                    let of_x = high == low && high.wrap(format(x)) == x;
                    let amount = amount.wrap(bits);
                    rotation = (rotates && of_x)
                        .then(|| if way == Intrinsic::FShl { amount } else { -amount });
                }
                (Op::Cleared, _) => {
                    let cleared = x.wrap(bits).cleared(x.int(1));
                    if same(cleared) || same(x.bits(BinaryOp::Xor, x - cleared)) {
                        return Some(self.wrapped(&[start.wrap(bits).cleared(run.count)]));
                    }
                }
                _ => {}
            }
        }
        let amount = (rotation? * run.count).remainder(x.int(self.width));
        Some(self.wrapped(&[Term::intrinsic(Intrinsic::FShl, self.width, &[start, start, amount])]))
    }

    /// A step that is taken only for the set bits of a number, or only for the clear ones.
    pub(super) fn over_bits(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let (bit, number) =
            Term::parts(&self.next, self.trip.symbols).into_iter().find_map(|part| {
                let is_bit =
                    part.op == Op::Wrap(Format::unsigned(1)) && !part.mentions(self.symbols());
                let (number, base) =
                    is_bit.then(|| shrinking(run.facts, part.operands[0], self.trip))??;
                (base == 2.into()).then_some((part, number))
            })?;
        let width = number.width();
        let seen = number.remainder(run.count.lesser(bit.int(width)).exponential(&2.into()));
        let beyond = number.if_non_negative(0, (run.count - bit.int(width)).greater(0));
        let ones = seen.count_bits(Intrinsic::CtPop, width) + beyond;
        let [clear, set] =
            [0, 1].map(|value| self.with(Term::substitute(&self.next, &[bit], &[bit.int(value)])));
        let (system, count) = match () {
            () if clear.next == self.state => (set, ones),
            () if set.next == self.state => (clear, run.count - ones),
            () => return None,
        };
        system.is_steady().then(|| system.after(run.facts, run.start, count))?
    }
}
