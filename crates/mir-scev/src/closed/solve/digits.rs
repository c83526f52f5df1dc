//! First flip on a number that loses or gains a digit on each trip.
//!
//! ```text
//! x >>= 7      x / 128^t     at most 127 after as many trips as x / 128 has digits
//! p *= 2       p * 2^t       reaches n after as many trips as (n - 1) / p has bits
//! x &= x - 1                 zero after ctpop(x) trips
//! ```

use mir_ir::{Intrinsic, Sign, Whole};

use super::Flip;
use super::shifts::{geometric, shrinking};
use crate::closed::exact::{Facts, Format, MAX_EXPONENT, Op, Relation, Term, Test};

/// A test of one moving part, the subject, against something fixed.
struct Question<'q, 'a> {
    facts: &'q Facts<'a>,
    trip: Term<'a>,
    /// The condition that is waited for.
    condition: Term<'a>,
    subject: Term<'a>,
    goal: Goal<'a>,
}

#[derive(Clone, Copy)]
enum Goal<'a> {
    AtLeast(Term<'a>),
    Below(Term<'a>),
    Equal(Term<'a>),
    Unequal(Term<'a>),
}

/// The first trip on which `test` has `answer`, if it tests one shifted number.
pub(super) fn first<'a>(
    facts: &Facts<'a>,
    test: Test<'a>,
    answer: bool,
    trip: Term<'a>,
) -> Option<Flip<'a>> {
    let mut moving = test.term.numerator().parts;
    moving.retain(|(part, _)| part.mentions(trip.symbols));
    let [(subject, weight)] = moving.into_vec().try_into().ok()?;
    let (rest, is_upward) = (test.term - subject * weight.clone(), !weight.is_negative());
    let is_unit = weight.abs().is_one();
    let bound = if is_upward { -rest.quotient(weight) } else { rest.quotient(-weight) + 1 };
    let goal = match test.relation {
        Relation::NonNegative if is_upward == answer => Goal::AtLeast(bound),
        Relation::NonNegative => Goal::Below(bound),
        Relation::Zero if !is_unit => return None,
        Relation::Zero if answer => Goal::Equal(if is_upward { -rest } else { rest }),
        Relation::Zero => Goal::Unequal(if is_upward { -rest } else { rest }),
    };
    let question = Question { facts, trip, condition: test.holds(answer), subject, goal };
    let ways = [
        Question::of_shrinking,
        Question::of_growing,
        Question::of_cleared,
        Question::of_lowest_digit,
        Question::of_falling_bit,
        Question::of_shifted_out,
    ];
    ways.iter().find_map(|way| way(&question))
}

impl<'a> Question<'_, 'a> {
    /// The flip, if `at` is the only trip that it can be on.
    fn only_at(&self, at: Term<'a>) -> Flip<'a> {
        Flip { at, happens: self.condition.at(self.trip, at) }
    }

    /// `Some(true)` if the goal is that the subject is zero, and `Some(false)` if that it is not.
    fn seeks_zero(&self) -> Option<bool> {
        let is_natural = self.subject.range.is_non_negative();
        match self.goal {
            Goal::Equal(value) if value.is(0) => Some(true),
            Goal::Unequal(value) if value.is(0) => Some(false),
            Goal::Below(bound) if is_natural && bound.is(1) => Some(true),
            Goal::AtLeast(bound) if is_natural && bound.is(1) => Some(false),
            _ => None,
        }
    }

    /// `number / base^t`. A negative number rises to -1 as its complement falls to 0.
    fn of_shrinking(&self) -> Option<Flip<'a>> {
        let (number, base) = shrinking(self.facts, self.subject, self.trip)?;
        let falls_below = |bound: Term<'a>| number.quotient(bound).digits(&base);
        let rises_to = |bound: Term<'a>| (-number - 1).quotient(-bound).digits(&base);
        Some(match self.goal {
            Goal::Below(bound) if self.facts.prove(number) || self.facts.prove(bound - 1) => {
                Flip { at: falls_below(bound), happens: bound.at_least(1) }
            }
            Goal::Below(bound) => self.only_at(falls_below(bound)),
            Goal::AtLeast(bound) => self.only_at(rises_to(bound)),
            Goal::Equal(value) => {
                self.only_at(number.if_non_negative(falls_below(value + 1), rises_to(value)))
            }
            Goal::Unequal(_) => return None,
        })
    }

    /// `scale * base^t`
    fn of_growing(&self) -> Option<Flip<'a>> {
        let (scale, base) = geometric(self.facts, self.subject, self.trip)?;
        match self.goal {
            Goal::AtLeast(bound) => Some(growing(scale, &base, bound)),
            Goal::Below(bound) => Some(growing(-scale, &base, -bound + 1)),
            _ => None,
        }
    }

    /// A number without its lowest `t` set bits.
    fn of_cleared(&self) -> Option<Flip<'a>> {
        let (Op::Cleared, &[number, count]) = (&self.subject.op, &self.subject.operands[..]) else {
            return None;
        };
        let [ahead, step] = count.affine(self.trip)?;
        let fits = step.is(1) && !number.mentions(self.trip.symbols) && self.facts.prove(ahead);
        (fits && self.seeks_zero()?).then(|| always((number.ones() - ahead).greater(0)))
    }

    /// `number / base^t % base`: waits for a digit that is not 0, or for a bit that is.
    fn of_lowest_digit(&self) -> Option<Flip<'a>> {
        let digit = self.subject.wrapping().filter(|format| format.sign == Sign::Unsigned)?;
        let (number, base) = shrinking(self.facts, self.subject.operands[0], self.trip)?;
        let seeks_zero = self.seeks_zero().filter(|&zero| !zero || digit.width == 1)?;
        let sought = if seeks_zero { -number - 1 } else { number };
        let zeros = sought.count_bits(Intrinsic::Cttz, number.width());
        let at = zeros.quotient(Whole::from(digit.width));
        (base == digit.modulus()).then(|| Flip { at, happens: !sought.equals(0) })
    }

    /// Bit `top - t` of a number. Once that is below zero, it stays bit 0.
    fn of_falling_bit(&self) -> Option<Flip<'a>> {
        self.subject.wrapping().filter(|&format| format == Format::unsigned(1))?;
        let (shifted, two) = (self.subject.operands[0], Whole::from(2));
        let (Op::Quotient, &[number, power]) = (&shifted.op, &shifted.operands[..]) else {
            return None;
        };
        (power.op == Op::Power(two.clone()) && !number.mentions(self.trip.symbols)).then_some(())?;
        let [top, step] = power.operands[0].affine(self.trip)?;
        let fits = step.is(-1) && self.facts.confine(top, top.int(0), top.int(MAX_EXPONENT));
        let sought = if self.seeks_zero()? { -number - 1 } else { number };
        let left = sought.remainder((top + 1).exponential(&two));
        fits.then(|| Flip { at: top + 1 - left.digits(&two), happens: left.at_least(1) })
    }

    /// `scale * base^t`, wrapped.
    fn of_shifted_out(&self) -> Option<Flip<'a>> {
        let format = self.subject.wrapping()?;
        let (scale, base) = geometric(self.facts, self.subject.operands[0], self.trip)?;
        let (shift, bits) = (scale.int(base.clone()).log2(), Format::unsigned(format.width));
        if let Some(shift) = shift.filter(|_| self.seeks_zero() == Some(true)) {
            let left = scale.int(bits.width) - scale.count_bits(Intrinsic::Cttz, bits.width);
            return Some(always((left + Whole::from(shift - 1)).quotient(Whole::from(shift))));
        }
        let (bound, rising) = match self.goal {
            Goal::AtLeast(bound) => (bound, true),
            Goal::Below(bound) => (bound, false),
            _ => return None,
        };
        let start = self.facts.simplify(scale.wrap(bits));
        let is_signed = format.sign == Sign::Signed;
        let tests_top_bit = bound == bound.int(format.min() + bits.modulus() / 2);
        let leading = |number: Term<'a>| number.count_bits(Intrinsic::Ctlz, bits.width);
        match shift {
            Some(1) if tests_top_bit && rising != is_signed => {
                Some(Flip { at: leading(start), happens: start.at_least(1) })
            }
            Some(1) if tests_top_bit => Some(always(leading(-start - 1))),
            Some(1) if is_signed && !rising && bound.is(1) => {
                Some(always(start.if_zero(0, leading(start))))
            }
            _ if !rising => None,
            // It grows like a whole number, unless a step can carry it past bound and range.
            _ if !is_signed && self.facts.prove(-(bound - 1) * base.clone() + bits.max()) => {
                Some(growing(start, &base, bound))
            }
            // A single positive bit grows until it becomes the sign or is shifted out.
            _ => (shift.and(start.log2()).filter(|_| format.holds(start)))
                .map(|_| self.only_at(growing(start, &base, bound).at)),
        }
    }
}

fn always(at: Term) -> Flip {
    Flip { at, happens: at.int(1) }
}

/// The first trip on which `scale * base^trip` is at least `bound`.
fn growing<'a>(scale: Term<'a>, base: &Whole, bound: Term<'a>) -> Flip<'a> {
    let at = scale.at_least(1).select((bound - 1).quotient(scale).digits(base), 0);
    Flip { at, happens: scale.at_least(1).or(scale.at_least(bound)) }
}
