//! Recurrences, and moving an expression to another iteration.
//!
//! `{0,+,1,+,1}` starts at 0 and adds `{1,+,1}` on each trip: 0, 1, 3, 6. On iteration `k` it is
//! `0 + 1*C(k,1) + 1*C(k,2)`. Newton's formula has whole coefficients, so it survives wrapping.

use std::slice;

use mir_ir::Sign::Unsigned;
use mir_ir::{Int, Whole};
use mir_ssa::Loop;
use rustc_hash::FxHashMap;

use super::Exprs;
use crate::{Expr, Kind, Scev};

impl Scev<'_> {
    /// `{a,+,b,+,...}` over `l`. The operands have one width. None varies in `l`, but the last may
    /// be a recurrence of it.
    pub fn recurrence(&self, l: Loop, operands: &[Expr]) -> Expr {
        self.expect_one_width(operands);
        match *operands {
            [only] => only,
            [ref rest @ .., last] if self.is_zero(last) => self.recurrence(l, rest),
            [ref rest @ .., last] if let Some(steps) = self.as_recurrence(last, l) => {
                self.recurrence(l, &[rest, steps].concat())
            }
            _ => {
                debug_assert!(
                    operands.iter().all(|&e| self.is_invariant(e, l)),
                    "no operand varies"
                );
                self.intern(Kind::Recurrence(l), operands, self.width(operands[0]))
            }
        }
    }

    /// What the recurrence `e` of `l` gains on each trip.
    pub(crate) fn step(&self, e: Expr, l: Loop) -> Expr {
        match *self.operands(e) {
            [_, step] => step,
            ref operands => self.recurrence(l, &operands[1..]),
        }
    }

    /// The operands of `e`, if it is a recurrence of `l`.
    #[inline]
    pub fn as_recurrence(&self, e: Expr, l: Loop) -> Option<&[Expr]> {
        matches!(*self.kind(e), Kind::Recurrence(own) if own == l).then(|| self.operands(e))
    }

    /// The start and step of `e`, if it is a recurrence of `l` whose step does not vary.
    pub fn as_affine(&self, e: Expr, l: Loop) -> Option<[Expr; 2]> {
        self.as_recurrence(e, l)?.try_into().ok()
    }

    /// As [`Scev::as_recurrence`], where an invariant counts as one of degree zero.
    pub(crate) fn as_polynomial<'a>(&'a self, e: &'a Expr, l: Loop) -> Option<&'a [Expr]> {
        if self.is_invariant(*e, l) { Some(slice::from_ref(e)) } else { self.as_recurrence(*e, l) }
    }

    /// The operation of `e` on other operands, folded again.
    pub(crate) fn rebuild(&self, e: Expr, operands: &[Expr]) -> Expr {
        match *self.kind(e) {
            Kind::Constant(_) | Kind::Value(_) | Kind::Global(_) => e,
            Kind::Trunc => self.resize(operands[0], self.width(e), Unsigned),
            Kind::Extend(sign) => self.resize(operands[0], self.width(e), sign),
            Kind::Add => self.sum(operands),
            Kind::Mul => self.product(operands),
            Kind::UDiv => self.udiv(operands[0], operands[1]),
            Kind::URem => self.urem(operands[0], operands[1]),
            Kind::Max(sign) => self.max(sign, operands),
            Kind::Min(sign) => self.min(sign, operands),
            Kind::MinSeq => self.min_seq(operands),
            Kind::CountBits(count) => self.count_bits(count, operands[0]),
            Kind::Recurrence(l) => self.recurrence(l, operands),
        }
    }

    /// `e` with each outermost part for which `replace` has an answer replaced by that answer.
    /// Within a recurrence, the answer must not vary in that recurrence's loop.
    pub fn substitute(&self, e: Expr, mut replace: impl FnMut(Expr) -> Option<Expr>) -> Expr {
        self.substitute_once(e, &mut replace, &mut FxHashMap::default())
    }

    fn substitute_once(
        &self,
        e: Expr,
        replace: &mut dyn FnMut(Expr) -> Option<Expr>,
        done: &mut FxHashMap<Expr, Expr>,
    ) -> Expr {
        if let Some(new) = done.get(&e).copied().or_else(|| replace(e)) {
            return new;
        }
        let old = self.operands(e);
        let new: Exprs =
            old.iter().map(|&part| self.substitute_once(part, replace, done)).collect();
        let result = if *new == *old { e } else { self.rebuild(e, &new) };
        done.insert(e, result);
        result
    }

    /// `e` with each recurrence of `l` changed; `None` if anything else in it varies in `l`.
    fn move_in_time(&self, e: Expr, l: Loop, change: impl Fn(&[Expr]) -> Expr) -> Option<Expr> {
        if let Some(operands) = self.as_recurrence(e, l) {
            return Some(change(operands));
        }
        self.varying_part(e, l).is_none().then(|| {
            self.substitute(e, |part| match self.as_recurrence(part, l) {
                Some(operands) => Some(change(operands)),
                None => self.is_invariant(part, l).then_some(part),
            })
        })
    }

    /// A leaf or inner recurrence of `e` that varies in `l` in a way that is not known.
    pub(crate) fn varying_part(&self, e: Expr, l: Loop) -> Option<Expr> {
        if self.as_polynomial(&e, l).is_some() {
            return None;
        }
        let mut found = None;
        self.walk(e, |part| {
            let unknown = found.is_none() && self.as_polynomial(&part, l).is_none();
            if unknown && matches!(self.kind(part), Kind::Value(_) | Kind::Recurrence(_)) {
                found = Some(part);
            }
            unknown
        });
        found
    }

    /// What `e` is on an `iteration` of `l`, counted from zero in any width. `None` if it has a
    /// leaf that varies in `l`.
    pub fn at_iteration(&self, e: Expr, l: Loop, iteration: Expr) -> Option<Expr> {
        self.move_in_time(e, l, |operands| {
            let terms = (0..).zip(operands).map(|(k, &operand)| {
                self.mul(operand, self.binomial(iteration, k, self.width(operand)))
            });
            self.sum(&terms.collect::<Exprs>())
        })
    }

    /// What `e` is on the first iteration of `l`.
    pub fn at_start(&self, e: Expr, l: Loop) -> Option<Expr> {
        self.move_in_time(e, l, |operands| operands[0])
    }

    /// What `e` will be one iteration of `l` later.
    pub fn next(&self, e: Expr, l: Loop) -> Option<Expr> {
        self.move_in_time(e, l, |operands| {
            self.add(self.recurrence(l, operands), self.recurrence(l, &operands[1..]))
        })
    }

    /// What `e` was one iteration of `l` earlier.
    pub fn previous(&self, e: Expr, l: Loop) -> Option<Expr> {
        self.move_in_time(e, l, |operands| {
            let mut earlier = Exprs::from_slice(operands);
            for index in (1..earlier.len()).rev() {
                earlier[index - 1] = self.sub(earlier[index - 1], earlier[index]);
            }
            self.recurrence(l, &earlier)
        })
    }

    /// The number of ways to choose `k` of `n` things, modulo 2^width; `n` is unsigned.
    ///
    /// That is `n(n-1)...` over `k!`. The odd part of `k!` has an inverse. Its factors of two have
    /// none, so the product is formed with one more bit for each: hence the `i33` in a sum of `i32`.
    pub fn binomial(&self, n: Expr, k: u32, width: u32) -> Expr {
        if k <= 1 {
            return if k == 0 { self.int(width, 1) } else { self.resize(n, width, Unsigned) };
        }
        if *self.range(n).max(Unsigned) < k.into() {
            return self.int(width, 0);
        }
        let twos = k - k.count_ones();
        let odd = Int::wrap(width, &((1..=k).map(Whole::from).product::<Whole>() >> twos as usize));
        // A factor that wraps below zero comes after one that is zero, so it does no harm.
        let factor = |i: u32| self.resize(self.offset(n, -i128::from(i)), width + twos, Unsigned);
        let falling = self.product(&(0..k).map(factor).collect::<Exprs>());
        let halved = self.udiv(falling, self.constant(Int::power_of_two(width + twos, twos)));
        self.scale(odd.inverse().unwrap_or(odd), self.resize(halved, width, Unsigned))
    }
}
