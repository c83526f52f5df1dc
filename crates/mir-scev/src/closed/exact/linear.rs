//! Weighted sums of terms: the working form of a polynomial, and a row of the prover.

use mir_ir::Whole;
use smallvec::SmallVec;

use super::Term;
use super::bounds::{Interval, sum_bounds};

/// Terms with their weights. The prover makes and drops thousands of short lists.
pub(crate) type Parts<'a> = SmallVec<[(Term<'a>, Whole); 3]>;

#[derive(Clone, Default)]
pub(crate) struct Linear<'a> {
    /// Terms that are not sums, in order, each with a weight that is not zero.
    pub parts: Parts<'a>,
    pub constant: Whole,
}

impl<'a> Linear<'a> {
    /// Sorts `parts`, and adds up those of one term.
    pub fn new(mut parts: Parts<'a>, constant: Whole) -> Self {
        parts.sort_unstable_by_key(|&(term, _)| term);
        parts.dedup_by(|later, earlier| {
            let same = later.0 == earlier.0;
            if same {
                earlier.1 += &later.1;
            }
            same
        });
        parts.retain(|(_, weight)| !weight.is_zero());
        Linear { parts, constant }
    }

    /// `self + factor * other`.
    pub fn plus(mut self, factor: &Whole, other: &Linear<'a>) -> Self {
        self.constant.add_product(factor, &other.constant);
        for (term, weight) in other.parts.iter().filter(|_| !factor.is_zero()) {
            match self.parts.binary_search_by_key(term, |&(own, _)| own) {
                Ok(index) => self.parts[index].1.add_product(weight, factor),
                Err(index) => self.parts.insert(index, (*term, weight * factor)),
            }
        }
        self.parts.retain(|(_, weight)| !weight.is_zero());
        self
    }

    pub fn times(&self, factor: &Whole) -> Self {
        let parts = self.parts.iter().filter(|_| !factor.is_zero());
        let parts = parts.map(|(term, weight)| (*term, weight * factor)).collect();
        Linear { parts, constant: &self.constant * factor }
    }

    /// `-1 - self`, which is negative exactly when `self` is not.
    pub fn complement(&self) -> Self {
        Linear { parts: Parts::new(), constant: Whole::NEG_ONE }.plus(&Whole::NEG_ONE, self)
    }

    pub fn weight(&self, term: Term<'a>) -> Option<&Whole> {
        self.parts.iter().find(|(part, _)| *part == term).map(|(_, weight)| weight)
    }

    /// The greatest number that divides `also` and every weight; zero if all are.
    pub fn common_factor(&self, also: &Whole) -> Whole {
        let shared =
            |factor: Whole, weight| if factor.is_one() { factor } else { factor.gcd(weight) };
        self.parts.iter().map(|(_, weight)| weight).fold(also.clone(), shared)
    }

    /// Divides by a positive factor of every weight, rounding down.
    pub fn divided(mut self, factor: &Whole) -> Self {
        if *factor > Whole::ONE {
            self.parts.iter_mut().for_each(|(_, weight)| *weight /= factor);
            self.constant = self.constant.div_euclid(factor);
        }
        self
    }

    /// The smallest weights with which it is negative for the same whole numbers.
    pub fn tightened(self) -> Self {
        let factor = self.common_factor(&Whole::ZERO);
        self.divided(&factor)
    }

    /// The parts whose weights `divisor` divides, and the rest with the constant.
    pub fn multiples_of(self, divisor: &Whole) -> [Self; 2] {
        let divides = |(_, weight): &(Term, Whole)| (weight % divisor).is_zero();
        let (multiples, parts) = self.parts.into_iter().partition(divides);
        [Linear { parts: multiples, constant: Whole::ZERO }, Linear { parts, ..self }]
    }

    pub fn range(&self) -> Interval {
        sum_bounds(self.parts.iter().map(|(term, weight)| (term, weight)), &self.constant)
    }
}
