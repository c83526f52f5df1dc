//! Sums and products. They are always multiplied out, so equal polynomials are the same term.

use std::ops::{Add, Mul, Neg, Sub};
use std::slice;

use mir_ir::Whole;
use smallvec::{SmallVec, smallvec};

use super::{Algebra, Linear, Op, Parts, Symbols, Term};

/// A term, or a number that becomes one.
pub(crate) trait Operand<'a> {
    fn term(self, algebra: &'a Algebra<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn term(self, _: &'a Algebra<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Operand<'a> for i32 {
    fn term(self, algebra: &'a Algebra<'a>) -> Term<'a> {
        algebra.int(self)
    }
}

impl<'a> Operand<'a> for Whole {
    fn term(self, algebra: &'a Algebra<'a>) -> Term<'a> {
        algebra.int(self)
    }
}

impl<'a> Algebra<'a> {
    pub fn sum(&'a self, sum: Linear<'a>) -> Term<'a> {
        self.fraction(sum, Whole::ONE)
    }

    /// `numerator / denominator`, which the caller knows to divide exactly.
    pub fn fraction(&'a self, mut numerator: Linear<'a>, mut denominator: Whole) -> Term<'a> {
        // Most sums are no fractions, and have nothing to cancel.
        if !denominator.is_one() {
            let factor = numerator.common_factor(&denominator.gcd(&numerator.constant));
            (numerator, denominator) = (numerator.divided(&factor), denominator / factor);
        }
        let Linear { parts, constant } = numerator;
        match &parts[..] {
            [(term, weight)] if weight.is_one() && denominator.is_one() && constant.is_zero() => {
                *term
            }
            _ => {
                let (operands, weights): (SmallVec<[_; 4]>, _) = parts.into_iter().unzip();
                self.intern(Op::Sum { weights, constant, denominator }, &operands)
            }
        }
    }

    /// `(constant + weights · terms) / divisor`.
    pub(super) fn combine(
        &'a self,
        terms: &[Term<'a>],
        weights: &[Whole],
        constant: &Whole,
        divisor: &Whole,
    ) -> Term<'a> {
        let multiple = |all: Whole, one: Whole| &all / all.gcd(&one) * one;
        let denominators = terms.iter().map(|term| term.denominator());
        let common = denominators.filter(|one| !one.is_one()).fold(Whole::ONE, multiple);
        let mut parts = Parts::new();
        let mut constant = constant * &common;
        for (&term, weight) in terms.iter().zip(weights) {
            if let Op::Sum { weights, constant: own, denominator } = &term.op {
                let factor = &common / denominator * weight;
                let scaled = weights.iter().map(|weight| weight * &factor);
                parts.extend(term.operands.iter().copied().zip(scaled));
                constant += own * &factor;
            } else {
                parts.push((term, &common * weight));
            }
        }
        self.fraction(Linear::new(parts, constant), common * divisor)
    }

    /// The product of terms that are neither sums nor products.
    pub fn monomial(&'a self, mut factors: Vec<Term<'a>>) -> Term<'a> {
        factors.sort();
        factors.dedup_by(|later, earlier| later == earlier && later.is_condition());
        match factors[..] {
            [] => self.int(1),
            [factor] => factor,
            _ => self.intern(Op::Product, &factors),
        }
    }
}

impl<'a> Term<'a> {
    pub fn numerator(self) -> Linear<'a> {
        match &self.op {
            Op::Sum { weights, constant, .. } => Linear {
                parts: self.operands.iter().copied().zip(weights.iter().cloned()).collect(),
                constant: constant.clone(),
            },
            _ => Linear { parts: smallvec![(self, Whole::ONE)], constant: Whole::ZERO },
        }
    }

    pub fn denominator(self) -> Whole {
        if let Op::Sum { denominator, .. } = &self.op { denominator.clone() } else { Whole::ONE }
    }

    /// The factors of a term that is not a sum.
    pub fn factors(&self) -> &[Term<'a>] {
        if matches!(self.op, Op::Product) { &self.operands } else { slice::from_ref(self) }
    }

    /// The factors of its addends: the parts that are neither sums nor products.
    pub fn atoms(&self) -> impl Iterator<Item = Term<'a>> {
        let is_sum = matches!(self.op, Op::Sum { .. });
        let addends = if is_sum { &self.operands } else { slice::from_ref(self) };
        addends.iter().flat_map(Term::factors).copied()
    }

    /// `self` choose `k`, which is a whole number for every whole `self`.
    pub fn binomial(self, k: u32) -> Term<'a> {
        let falling = (0..k).fold(self.int(1), |product, i| product * (self - Whole::from(i)));
        let factorial: Whole = (1..=k).map(Whole::from).product();
        self.algebra.fraction(falling.numerator(), falling.denominator() * factorial)
    }

    /// The degree in `variables`, if it is a polynomial in them wherever the other leaves are fixed.
    pub fn degree(self, variables: Symbols) -> Option<u32> {
        if !self.mentions(variables) {
            return Some(0);
        }
        let mut degrees = self.operands.iter().map(|operand| operand.degree(variables));
        match self.op {
            _ if !self.algebra.spend(1) => None,
            Op::Variable(..) => Some(1),
            Op::Product => degrees.sum(),
            Op::Choice(_) if self.operands[0].mentions(variables) => None,
            Op::Sum { .. } | Op::Choice(_) => degrees.try_fold(0, |most, one| Some(one?.max(most))),
            _ => None,
        }
    }

    /// Turns the choices between polynomials in `variables` into one polynomial: `c ? x : 0` is `c*x`.
    pub fn expanded(terms: &[Term<'a>], variables: Symbols) -> Vec<Term<'a>> {
        Term::rewrite(terms, variables, |part, new| {
            let test = part.test().filter(|test| !test.term.mentions(variables))?;
            Some(new[2] + test.holds(true) * (new[1] - new[2]))
        })
    }

    /// The start and the step of a term that is `start + step * variable`.
    pub fn affine(self, variable: Term<'a>) -> Option<[Term<'a>; 2]> {
        self.degree(variable.symbols).filter(|&degree| degree <= 1)?;
        let start = self.at(variable, self.int(0));
        let open = Term::expanded(&[self], variable.symbols)[0];
        Some([start, open.at(variable, self.int(1)) - open.at(variable, self.int(0))])
    }

    fn plus(self, weight: i32, other: impl Operand<'a>) -> Term<'a> {
        let terms = [self, other.term(self.algebra)];
        if terms[1].is(0) {
            return self;
        }
        self.algebra.combine(&terms, &[Whole::ONE, weight.into()], &Whole::ZERO, &Whole::ONE)
    }
}

impl<'a, T: Operand<'a>> Add<T> for Term<'a> {
    type Output = Term<'a>;

    fn add(self, other: T) -> Term<'a> {
        self.plus(1, other)
    }
}

impl<'a, T: Operand<'a>> Sub<T> for Term<'a> {
    type Output = Term<'a>;

    fn sub(self, other: T) -> Term<'a> {
        self.plus(-1, other)
    }
}

impl<'a> Neg for Term<'a> {
    type Output = Term<'a>;

    fn neg(self) -> Term<'a> {
        self.algebra.combine(&[self], &[Whole::NEG_ONE], &Whole::ZERO, &Whole::ONE)
    }
}

impl<'a, T: Operand<'a>> Mul<T> for Term<'a> {
    type Output = Term<'a>;

    fn mul(self, other: T) -> Term<'a> {
        /// Repeated squaring would make bounds of astronomical length.
        const MAX_BITS: usize = 1 << 14;
        let (algebra, other) = (self.algebra, other.term(self.algebra));
        let (left, right) = (self.numerator(), other.numerator());
        let too_long = self.range.bits() + other.range.bits() > MAX_BITS;
        if !algebra.spend(if too_long { usize::MAX } else { left.parts.len() * right.parts.len() })
        {
            return self.int(0);
        }
        let constant = &left.constant * &right.constant;
        let mut parts = left.times(&right.constant).plus(&left.constant, &right).parts;
        for (a, a_weight) in &left.parts {
            for (b, b_weight) in &right.parts {
                let product = algebra.monomial([a.factors(), b.factors()].concat());
                parts.push((product, a_weight * b_weight));
            }
        }
        algebra.fraction(Linear::new(parts, constant), self.denominator() * other.denominator())
    }
}
