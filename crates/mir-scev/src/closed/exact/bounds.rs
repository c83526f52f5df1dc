//! The least and greatest value of a term, from those of its operands.

use mir_ir::{BinaryOp, Intrinsic, Sign, Whole};

use super::fold::{digits, power};
use super::{Format, Linear, Op, Relation, Term};

#[derive(Clone)]
pub(crate) struct Interval {
    pub min: Whole,
    pub max: Whole,
}

impl Interval {
    fn new(min: impl Into<Whole>, max: impl Into<Whole>) -> Interval {
        Interval { min: min.into(), max: max.into() }
    }

    /// The values of an operation that is monotone in each operand.
    fn corners(&self, other: &Interval, op: impl Fn(&Whole, &Whole) -> Whole) -> Interval {
        let [[a, b], [c, d]] =
            [&self.min, &self.max].map(|left| [op(left, &other.min), op(left, &other.max)]);
        let mut all = [a, b, c, d];
        all.sort_unstable();
        let [min, .., max] = all;
        Interval { min, max }
    }

    pub fn is_non_negative(&self) -> bool {
        self.min >= Whole::ZERO
    }

    /// Whether it has at most `count` values.
    pub fn has_at_most(&self, count: u32) -> bool {
        &self.max - &self.min < count.into()
    }

    /// The bits that its values need, apart from a sign.
    pub fn bits(&self) -> usize {
        (-&self.min - 1).max(self.max.clone()).bit_len()
    }
}

impl From<Format> for Interval {
    fn from(format: Format) -> Interval {
        Interval::new(format.min(), format.max())
    }
}

pub(super) fn bounds(op: &Op, operands: &[Term]) -> Interval {
    let range = |index: usize| &operands[index].node().range;
    let divisor = || range(1).corners(range(1), |end, _| end.max(&Whole::ONE).clone());
    match op {
        Op::Sum { weights, constant, denominator } => {
            let Interval { min, max } = sum_bounds(operands.iter().zip(weights), constant);
            Interval::new(-(-min).div_euclid(denominator), max.div_euclid(denominator))
        }
        Op::Product => {
            let times =
                |so_far: Interval, factor: &Term| so_far.corners(&factor.range, |a, b| a * b);
            operands.iter().fold(Interval::new(1, 1), times)
        }
        Op::Input(_, format)
        | Op::Variable(_, format)
        | Op::Unknown(_, format)
        | Op::Wrap(format)
        | Op::Iterated { format, .. } => (*format).into(),
        Op::Choice(Relation::Zero) => hull(range(1), range(2)),
        Op::Choice(Relation::NonNegative) => {
            let test = operands[0].numerator();
            hull(&arm_bounds(operands[1], &test), &arm_bounds(operands[2], &test.complement()))
        }
        Op::Quotient => range(0).corners(&divisor(), |a, b| a.div_euclid(b)),
        Op::Remainder if range(0).is_non_negative() => {
            Interval::new(0, range(0).max.clone().min(divisor().max - 1))
        }
        Op::Remainder => Interval::new(0, divisor().max - 1),
        Op::Bits(op) => {
            let width = range(0).bits().max(range(1).bits()) as u32;
            let natural = [range(0), range(1)].into_iter().filter(|range| range.is_non_negative());
            match (op, natural.clone().count()) {
                (BinaryOp::And, 1..) => Interval::new(
                    0,
                    natural.map(|range| range.max.clone()).min().unwrap_or_default(),
                ),
                (BinaryOp::Or, 2) => Interval::new(
                    range(0).min.clone().max(range(1).min.clone()),
                    Format::unsigned(width).max(),
                ),
                (_, 2) => Format::unsigned(width).into(),
                _ => Format { width: width + 1, sign: Sign::Signed }.into(),
            }
        }
        Op::Power(base) => Interval::new(power(base, &range(0).min), power(base, &range(0).max)),
        Op::Digits(base) => Interval::new(digits(base, &range(0).min), digits(base, &range(0).max)),
        Op::Intrinsic(Intrinsic::CtPop | Intrinsic::Ctlz | Intrinsic::Cttz, width) => {
            Interval::new(0, *width)
        }
        Op::Intrinsic(_, width) | Op::Inverse(width) => Format::unsigned(*width).into(),
        Op::Cleared => Interval::new(0, range(0).max.clone().max(Whole::ZERO)),
    }
}

pub(super) fn sum_bounds<'t, 'a: 't>(
    parts: impl Iterator<Item = (&'t Term<'a>, &'t Whole)>,
    constant: &Whole,
) -> Interval {
    let mut sum = Interval::new(constant.clone(), constant.clone());
    for (term, weight) in parts {
        let Interval { min, max } = &term.range;
        let [least, most] = if weight.is_negative() { [max, min] } else { [min, max] };
        sum.min.add_product(least, weight);
        sum.max.add_product(most, weight);
    }
    sum
}

fn hull(a: &Interval, b: &Interval) -> Interval {
    Interval::new((&a.min).min(&b.min).clone(), (&a.max).max(&b.max).clone())
}

/// An arm counts only where `test >= 0`, and there `arm - test <= arm <= arm + test`.
fn arm_bounds<'a>(arm: Term<'a>, test: &Linear<'a>) -> Interval {
    if arm.denominator() != Whole::ONE {
        return arm.range.clone();
    }
    let shifted = |by: i32| arm.numerator().plus(&by.into(), test).range();
    Interval::new(
        shifted(-1).min.max(arm.range.min.clone()),
        shifted(1).max.min(arm.range.max.clone()),
    )
}
