//! Making the other terms: division, wrapping and bits. Each is folded as it is made.

use std::iter::successors;

use mir_ir::{BinaryOp, Int, Intrinsic, Sign, Whole};
use rustc_hash::FxHashMap;

use super::polynomial::Operand;
use super::{Format, Op, Term, Test};

/// A power stops growing here. By then it has left every format, and is zero in all if it is even.
pub(crate) const MAX_EXPONENT: u32 = 256;

pub(super) fn power(base: &Whole, exponent: &Whole) -> Whole {
    base.pow(exponent.clone().clamp(Whole::ZERO, MAX_EXPONENT.into()).try_into().unwrap_or(0))
}

pub(super) fn digits(base: &Whole, number: &Whole) -> usize {
    successors(Some(Whole::ONE), |power| Some(power * base))
        .take_while(|power| power <= number)
        .count()
}

/// The value of an [`Op::Intrinsic`], if all its operands are known.
pub(super) fn evaluate_intrinsic<'a>(
    intrinsic: Intrinsic,
    width: u32,
    operands: impl Iterator<Item = Option<&'a Whole>>,
) -> Option<Whole> {
    let known = operands.map(|operand| Some(Int::wrap(width, operand?)));
    let switch = intrinsic.has_poison_switch().then(|| Some(Int::from(false)));
    let known: Vec<Int> = known.chain(switch).collect::<Option<_>>()?;
    Some(intrinsic.evaluate(&known, width).ok()?.to_big(Sign::Unsigned))
}

/// A quotient, a remainder or a wrapping, seen as the division that it is a part of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Division<'a> {
    pub dividend: Term<'a>,
    /// At least 1.
    pub divisor: Term<'a>,
    pub format: Option<Format>,
}

impl<'a> Division<'a> {
    /// The remainder of another dividend, spelled as a wrapping if this one is.
    pub fn remainder_of(self, dividend: Term<'a>) -> Term<'a> {
        match self.format {
            Some(format) => (dividend + format.min()).wrap(format) - format.min(),
            None => dividend.remainder(self.divisor),
        }
    }
}

impl<'a> Term<'a> {
    /// The same operation on other operands.
    pub fn with(self, new: &[Term<'a>]) -> Term<'a> {
        match &self.op {
            _ if new == self.operands => self,
            Op::Sum { weights, constant, denominator } => {
                self.algebra.combine(new, weights, constant, denominator)
            }
            Op::Product => new[1..].iter().fold(new[0], |product, &factor| product * factor),
            &Op::Choice(relation) => Test { relation, term: new[0] }.choose(new[1], new[2]),
            Op::Quotient => new[0].quotient(new[1]),
            Op::Remainder => new[0].remainder(new[1]),
            &Op::Wrap(format) => new[0].wrap(format),
            &Op::Bits(op) => new[0].bits(op, new[1]),
            &Op::Intrinsic(intrinsic, width) => Term::intrinsic(intrinsic, width, new),
            Op::Cleared => new[0].cleared(new[1]),
            op => self.algebra.intern(op.clone(), new),
        }
    }

    /// The exponent, if this is a constant power of two.
    pub fn log2(self) -> Option<u32> {
        let value = self.as_int()?;
        value
            .trailing_zeros()
            .filter(|&zeros| *value == Whole::ONE << zeros)
            .map(|zeros| zeros as u32)
    }

    pub fn quotient(self, divisor: impl Operand<'a>) -> Term<'a> {
        let (algebra, divisor) = (self.algebra, divisor.term(self.algebra));
        if divisor.range.max <= Whole::ONE {
            return self;
        }
        let positive = |term: Term| term.range.min >= Whole::ONE;
        if self.op == Op::Quotient && positive(self.operands[1]) && positive(divisor) {
            return self.operands[0].quotient(self.operands[1] * divisor);
        }
        let Some(by) = divisor.as_int().map(|by| by * self.denominator()) else {
            return algebra.intern(Op::Quotient, &[self, divisor]);
        };
        let [whole, rest] = self.numerator().multiples_of(&by);
        let shared = rest.common_factor(&by);
        let (rest, left) = (algebra.sum(rest.divided(&shared)), algebra.int(&by / shared));
        let rest = if left.is(1) { rest } else { algebra.intern(Op::Quotient, &[rest, left]) };
        algebra.sum(whole.divided(&by)) + rest
    }

    pub fn remainder(self, divisor: impl Operand<'a>) -> Term<'a> {
        let divisor = divisor.term(self.algebra).greater_if_constant();
        if let Some(width) = divisor.log2() {
            return self.wrap(Format::unsigned(width));
        }
        let reduced = divisor.as_int().map_or(self, |modulus| self.modulo(modulus, None));
        let plain = [self, reduced].into_iter().find_map(|dividend| {
            let laps = self.algebra.intern(Op::Quotient, &[dividend, divisor]);
            (laps.is(0) || laps.as_int().and(divisor.as_int()).is_some())
                .then(|| dividend - laps * divisor)
        });
        plain.unwrap_or_else(|| self.algebra.intern(Op::Remainder, &[reduced, divisor]))
    }

    fn greater_if_constant(self) -> Term<'a> {
        if self.range.max <= Whole::ONE { self.int(1) } else { self }
    }

    pub fn wrap(self, format: Format) -> Term<'a> {
        if format.holds(self) {
            return self;
        }
        let (reduced, modulus) = (self.modulo(&format.modulus(), Some(format)), format.modulus());
        let lap = |end: &Whole| (end - format.min()).div_euclid(&modulus);
        if lap(&reduced.range.min) == lap(&reduced.range.max) {
            return reduced - lap(&reduced.range.min) * &modulus;
        }
        let is_flag = format.width == 1 || reduced.range.has_at_most(3);
        let by_arms = is_flag.then(|| reduced.on_arms(|arm| arm.wrap(format))).flatten();
        by_arms.unwrap_or_else(|| self.algebra.intern(Op::Wrap(format), &[reduced]))
    }

    /// A simpler term that is congruent modulo `modulus`: inner wrappings go, and weights shrink.
    /// Inputs as wide as `format` are read in it.
    pub fn modulo(self, modulus: &Whole, format: Option<Format>) -> Term<'a> {
        self.reduce(modulus, format, &mut FxHashMap::default())
    }

    fn reduce(
        self,
        modulus: &Whole,
        format: Option<Format>,
        done: &mut FxHashMap<(Term<'a>, Whole), Term<'a>>,
    ) -> Term<'a> {
        if let Some(&term) = done.get(&(self, modulus.clone())) {
            return term;
        }
        let (algebra, operands) = (self.algebra, &self.node().operands);
        let mut reduce = |term: Term<'a>, modulus: &Whole| term.reduce(modulus, format, done);
        let mut all = |terms: &[Term<'a>], modulus: &Whole| -> Vec<Term<'a>> {
            terms.iter().map(|&term| reduce(term, modulus)).collect()
        };
        let divides = |multiple: &Whole| (multiple % modulus).is_zero();
        let term = match &self.op {
            Op::Sum { weights, denominator, .. } => {
                // What is divided afterwards must stay right in more bits.
                let wider = modulus * denominator;
                let needed = |weight: &Whole| {
                    if (weight % denominator).is_zero() { modulus } else { &wider }
                };
                let parts = operands
                    .iter()
                    .zip(weights)
                    .flat_map(|(&part, weight)| all(&[part], needed(weight)));
                let sum = self.with(&parts.collect::<Vec<_>>());
                let (mut numerator, modulus) = (sum.numerator(), modulus * sum.denominator());
                let half = &modulus >> 1;
                let shrink = |weight: &Whole| (weight + &half).rem_euclid(&modulus) - &half;
                numerator.parts.iter_mut().for_each(|(_, weight)| *weight = shrink(weight));
                let numerator = super::Linear::new(numerator.parts, shrink(&numerator.constant));
                algebra.fraction(numerator, sum.denominator())
            }
            Op::Product => self.with(&all(operands, modulus)),
            Op::Bits(_) if algebra.int(modulus.clone()).log2().is_some() => {
                self.with(&all(operands, modulus))
            }
            Op::Cleared => match algebra.int(modulus.clone()).log2() {
                Some(width) => operands[0].wrap(Format::unsigned(width)).cleared(operands[1]),
                None => self,
            },
            Op::Choice(_) => self.with(&[&operands[..1], &all(&operands[1..], modulus)].concat()),
            Op::Wrap(inner) if divides(&inner.modulus()) => reduce(operands[0], modulus),
            Op::Remainder if operands[1].as_int().is_some_and(divides) => {
                reduce(operands[0], modulus)
            }
            // Bits that were cut off above do not reach the low bits of the quotient.
            Op::Quotient => match (&operands[0].op, operands[1].as_int()) {
                (Op::Wrap(inner), Some(by)) if (inner.modulus() % (modulus * by)).is_zero() => {
                    operands[0].operands[0].quotient(operands[1])
                }
                _ => self,
            },
            &Op::Input(value, own) => match format {
                Some(format) if format.width == own.width && divides(&format.modulus()) => {
                    algebra.input(value, format)
                }
                _ => self,
            },
            _ => self,
        };
        done.insert((self, modulus.clone()), term);
        term
    }

    /// The format, if this is a wrapping.
    pub fn wrapping(self) -> Option<Format> {
        if let Op::Wrap(format) = self.op { Some(format) } else { None }
    }

    /// The division that this is the quotient or the remainder of. A signed wrapping is a remainder
    /// too, of a number that is shifted up by half the range.
    pub fn division(self) -> Option<Division<'a>> {
        let (dividend, divisor) = match self.op {
            Op::Quotient | Op::Remainder => (self.operands[0], self.operands[1].greater(1)),
            Op::Wrap(format) => (self.operands[0] - format.min(), self.int(format.modulus())),
            _ => return None,
        };
        let division = Division { dividend, divisor, format: self.wrapping() };
        (!self.algebra.is_exhausted()).then_some(division)
    }

    /// The value, given the quotient and the remainder of its [`Term::division`].
    pub fn given_division(self, quotient: Term<'a>, remainder: Term<'a>) -> Term<'a> {
        match self.op {
            Op::Quotient => quotient,
            Op::Wrap(format) => remainder + format.min(),
            _ => remainder,
        }
    }

    /// `sdiv`, which rounds towards zero.
    pub fn signed_quotient(self, divisor: Term<'a>) -> Term<'a> {
        let by = divisor.abs();
        let quotient = self.if_non_negative(self.quotient(by), -(-self).quotient(by));
        divisor.if_non_negative(quotient, -quotient)
    }

    /// `srem`, which has the sign of the dividend.
    pub fn signed_remainder(self, divisor: Term<'a>) -> Term<'a> {
        self.if_non_negative(self.remainder(divisor.abs()), -(-self).remainder(divisor.abs()))
    }

    pub fn bits(self, op: BinaryOp, other: Term<'a>) -> Term<'a> {
        let [a, b] = if self.as_int().is_some() { [other, self] } else { [self, other] };
        let undone = |xor: Term<'a>, by| {
            let index = xor.operands.iter().position(|&operand| operand == by)?;
            (op == BinaryOp::Xor && xor.op == Op::Bits(op)).then(|| xor.operands[1 - index])
        };
        if let Some(original) = undone(a, b).or(undone(b, a)) {
            return original;
        }
        // Two numbers that are shifted alike can be combined first.
        if a.op == Op::Quotient
            && b.op == Op::Quotient
            && a.operands[1] == b.operands[1]
            && a.operands[1].binary_exponent().is_some()
        {
            return a.operands[0].bits(op, b.operands[0]).quotient(a.operands[1]);
        }
        let and = match (a.as_int(), b.as_int()) {
            (Some(a), Some(b)) => self.int(a & b),
            _ if a == b || b.is(-1) => a,
            _ if is_below(a, b) || is_below(b, a) => self.int(0),
            _ if a.is_condition() && b.is_condition() => {
                return match op {
                    BinaryOp::And => a.and(b),
                    BinaryOp::Or => a.or(b),
                    _ => a.select(!b, b),
                };
            }
            _ => match (b + 1).log2() {
                Some(width) if op == BinaryOp::And => a.wrap(Format::unsigned(width)),
                _ => {
                    let operands = if b.as_int().is_some() { [a, b] } else { [a.min(b), a.max(b)] };
                    return self.algebra.intern(Op::Bits(op), &operands);
                }
            },
        };
        from_and(op, [a, b], and)
    }

    /// An operation with a constant mask as arithmetic: each run of ones picks out one field.
    pub fn as_fields(self) -> Option<Term<'a>> {
        const MAX_RUNS: usize = 3;
        let (&Op::Bits(op), &[value, mask]) = (&self.op, &self.operands[..]) else { return None };
        let mut edges = mask.as_int()? ^ (mask.as_int()? << 1);
        let (mut and, mut runs) = (self.int(0), 0..MAX_RUNS);
        let mut next_edge =
            || edges.trailing_zeros().inspect(|&bit| edges = &edges ^ Whole::ONE << bit);
        while let Some(low) = next_edge() {
            let field = value.quotient(Whole::ONE << low);
            let cut = |high: usize| field.wrap(Format::unsigned((high - low) as u32));
            and = and + next_edge().map_or(field, cut) * (Whole::ONE << low);
            runs.next()?;
        }
        Some(from_and(op, [value, mask], and))
    }

    /// `base` to the power of this.
    pub fn exponential(self, base: &Whole) -> Term<'a> {
        self.algebra.intern(Op::Power(base.clone()), &[self])
    }

    pub fn digits(self, base: &Whole) -> Term<'a> {
        self.algebra.intern(Op::Digits(base.clone()), &[self])
    }

    /// The inverse of this odd number modulo 2^`width`.
    pub fn inverse(self, width: u32) -> Term<'a> {
        match self.as_int().and_then(|odd| Int::wrap(width, odd).inverse()) {
            Some(inverse) => self.int(inverse.to_big(Sign::Signed)),
            None => self.algebra.intern(Op::Inverse(width), &[self]),
        }
    }

    pub fn cleared(self, count: Term<'a>) -> Term<'a> {
        match self.op {
            _ if count.is(0) => self,
            Op::Cleared => self.operands[0].cleared(self.operands[1] + count),
            _ => self.algebra.intern(Op::Cleared, &[self, count]),
        }
    }

    /// A width that holds it: unsigned if it is never negative, and else signed.
    pub fn width(self) -> u32 {
        (self.range.bits() as u32 + u32::from(!self.range.is_non_negative()))
            .next_power_of_two()
            .max(8)
    }

    /// The number of set bits.
    pub fn ones(self) -> Term<'a> {
        self.count_bits(Intrinsic::CtPop, self.width())
    }

    /// If this is `number & mask` and the mask is one moving bit, a term that is positive exactly
    /// when this is, with the number moving instead.
    pub(super) fn picked_bit(self) -> Option<Term<'a>> {
        let (Op::Bits(BinaryOp::And), &[a, b]) = (&self.op, &self.operands[..]) else {
            return None;
        };
        let is_bit = |mask: Term<'a>| mask.binary_exponent().is_some();
        [[a, b], [b, a]].into_iter().find_map(|[number, mask]| {
            match (&mask.op, &mask.operands[..]) {
                _ if is_bit(mask) => Some(number.quotient(mask).remainder(2)),
                (&Op::Wrap(format), &[bit]) if is_bit(bit) && format.sign == Sign::Unsigned => {
                    Some(number.wrap(format).quotient(bit).remainder(2))
                }
                (Op::Quotient, &[top, by]) if is_bit(by) => {
                    Some((number * by).wrap(Format::unsigned(top.log2()? + 1)) - top + 1)
                }
                _ => None,
            }
        })
    }

    /// The exponent, if this is always a power of two.
    pub fn binary_exponent(self) -> Option<Term<'a>> {
        let (sum, log2) =
            (self.numerator(), |factor: &Whole| self.int(factor.clone()).log2().map(Whole::from));
        let [(power, weight)] = &sum.parts[..] else {
            return self.log2().map(|bits| self.int(bits));
        };
        let Op::Power(base) = &power.op else { return None };
        (sum.constant.is_zero() && self.denominator().is_one()).then_some(())?;
        Some(power.operands[0].greater(0) * log2(base)? + log2(weight)?)
    }

    /// `ctpop`, `ctlz` or `cttz`.
    pub fn count_bits(self, intrinsic: Intrinsic, width: u32) -> Term<'a> {
        Term::intrinsic(intrinsic, width, &[self])
    }

    /// A call of `intrinsic`, without the operand that would make it poison.
    pub fn intrinsic(intrinsic: Intrinsic, width: u32, operands: &[Term<'a>]) -> Term<'a> {
        match evaluate_intrinsic(intrinsic, width, operands.iter().map(|term| term.as_int())) {
            Some(result) => operands[0].int(result),
            None => operands[0].algebra.intern(Op::Intrinsic(intrinsic, width), operands),
        }
    }
}

/// Whether every bit that `low` can have is below every bit that `high` can have.
fn is_below(low: Term, high: Term) -> bool {
    low.range.is_non_negative() && high.modulo(&(Whole::ONE << low.range.bits()), None).is(0)
        || low.is(0)
}

/// A sum counts the bits that both operands have twice, `or` once and `xor` not at all.
fn from_and<'a>(op: BinaryOp, [a, b]: [Term<'a>; 2], and: Term<'a>) -> Term<'a> {
    match op {
        BinaryOp::And => and,
        BinaryOp::Or => a + b - and,
        _ => a + b - and * 2,
    }
}
