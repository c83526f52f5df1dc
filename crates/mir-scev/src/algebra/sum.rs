//! Sums.
//!
//! `%a + {1,+,2} + 3*%a + {0,+,1}` becomes `{(1 + (4 * %a)),+,3}`: like terms are collected,
//! recurrences of one loop add column by column, and what does not vary in the innermost loop moves
//! into its recurrence's start. These are laws of any commutative ring, so wrapping cannot break them.

use std::slice;

use mir_ir::{Id, Int};
use mir_ssa::Loop;
use smallvec::SmallVec;

use super::Exprs;
use super::term::exprs;
use crate::{Expr, Kind, Scev};

impl Scev<'_> {
    /// `a + b`. Here and in the other arithmetic, the operands must have one width.
    pub fn add(&self, a: Expr, b: Expr) -> Expr {
        self.expect_one_width(&[a, b]);
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(x), _) if x.is_zero() => b,
            (_, Some(y)) if y.is_zero() => a,
            (Some(x), Some(y)) => self.constant(x + y),
            _ => self.remembered(Kind::Add, [a, b], || {
                let by_columns = self.add_columns(a, b).or_else(|| self.add_columns(b, a));
                by_columns
                    .or_else(|| self.add_number(a, b).or_else(|| self.add_number(b, a)))
                    .unwrap_or_else(|| self.collect_terms(&[a, b]))
            }),
        }
    }

    /// The commonest sum: `a` is a recurrence, and `b` an invariant or another of the same loop.
    fn add_columns(&self, a: Expr, b: Expr) -> Option<Expr> {
        let Kind::Recurrence(l) = *self.kind(a) else { return None };
        let (addends, mut columns) = (self.as_polynomial(&b, l)?, exprs(self.operands(a)));
        for (index, &addend) in addends.iter().enumerate() {
            match columns.get_mut(index) {
                Some(column) => *column = self.add(*column, addend),
                None => columns.push(addend),
            }
        }
        Some(self.recurrence(l, &columns))
    }

    /// The next commonest: `a` is a constant, and no term of `b` is a recurrence that could take it
    /// into its start. The terms stay in order, since a constant comes first.
    fn add_number(&self, a: Expr, b: Expr) -> Option<Expr> {
        let (number, terms) = (self.as_constant(a)?, self.summands(&b));
        if terms.iter().any(|&term| matches!(self.kind(term), Kind::Recurrence(_))) {
            return None;
        }
        let (total, rest) = match self.as_constant(terms[0]) {
            Some(own) => (self.constant(number + own), &terms[1..]),
            None => (a, terms),
        };
        let mut terms = exprs(rest);
        if !self.is_zero(total) {
            terms.insert(0, total);
        }
        Some(self.join_sorted(Kind::Add, &terms))
    }

    /// The terms of a sum, or else `e` alone.
    fn summands<'a>(&'a self, e: &'a Expr) -> &'a [Expr] {
        if matches!(self.kind(*e), Kind::Add) { self.operands(*e) } else { slice::from_ref(e) }
    }

    /// `a - b`
    pub fn sub(&self, a: Expr, b: Expr) -> Expr {
        if self.is_zero(b) {
            return a;
        }
        let Some(index) = self.summands(&a).iter().position(|&term| term == b) else {
            return self.add(a, self.neg(b));
        };
        // Striking out a term spares making its negative.
        let mut rest = exprs(self.summands(&a));
        rest.remove(index);
        if rest.is_empty() { self.int(self.width(a), 0) } else { self.sum(&rest) }
    }

    /// `-a`
    pub fn neg(&self, a: Expr) -> Expr {
        *self.term(a).memo.negated.get_or_init(|| self.scale(Int::new(self.width(a), -1), a))
    }

    /// `a` with every bit flipped, which is `-1 - a`.
    pub fn not(&self, a: Expr) -> Expr {
        self.sub(self.int(self.width(a), -1), a)
    }

    pub(crate) fn offset(&self, a: Expr, by: i128) -> Expr {
        if by == 0 { a } else { self.add(a, self.int(self.width(a), by)) }
    }

    /// The sum of one or more `terms` of one width.
    pub fn sum(&self, terms: &[Expr]) -> Expr {
        match *terms {
            [only] => only,
            [a, b] => self.add(a, b),
            _ => self.collect_terms(terms),
        }
    }

    fn collect_terms(&self, terms: &[Expr]) -> Expr {
        self.expect_one_width(terms);
        let mut constant = Int::new(self.width(terms[0]), 0);
        let mut scaled = SmallVec::<[(Expr, Expr); 4]>::new();
        let (mut parts, mut innermost) = (Exprs::new(), None);
        for &term in terms.iter().flat_map(|term| self.summands(term)) {
            match self.kind(term) {
                Kind::Constant(int) => constant = &constant + int,
                &Kind::Recurrence(l) => {
                    innermost = innermost.max(Some(l));
                    parts.push(term);
                }
                _ => scaled.push((self.without_coefficient(term), term)),
            }
        }
        // Ids only bring like terms together. The order of the result is settled by `join`.
        scaled.sort_unstable_by_key(|(unit, _)| unit.index());
        for like in scaled.chunk_by(|a, b| a.0 == b.0) {
            if let [(_, only)] = *like {
                parts.push(only);
                continue;
            }
            let coefficients = like.iter().map(|&(_, term)| self.coefficient(term));
            let total = coefficients.reduce(|sum, next| &sum + &next).filter(|it| !it.is_zero());
            parts.extend(total.map(|total| self.scale(total, like[0].0)));
        }
        if !constant.is_zero() || parts.is_empty() {
            parts.push(self.constant(constant));
        }
        if let Some(l) = innermost {
            let recurrence = self.gather(&mut parts, l);
            parts.push(recurrence);
            if self.as_recurrence(recurrence, l).is_none() {
                return self.sum(&parts);
            }
        }
        if parts.len() > 1 && parts.iter().any(|&part| matches!(self.kind(part), Kind::Add)) {
            return self.sum(&parts);
        }
        self.join(Kind::Add, parts)
    }

    /// Takes the recurrences and invariants of `l` out of `parts`, and adds them up.
    fn gather(&self, parts: &mut Exprs, l: Loop) -> Expr {
        let mut columns = SmallVec::<[Exprs; 3]>::new();
        parts.retain(|part| {
            let Some(operands) = self.as_polynomial(part, l) else { return true };
            columns.resize(columns.len().max(operands.len()), Exprs::new());
            columns.iter_mut().zip(operands).for_each(|(column, &operand)| column.push(operand));
            false
        });
        self.recurrence(l, &columns.iter().map(|column| self.sum(column)).collect::<Exprs>())
    }

    /// `e` as something plus a constant, which may come from the start of a recurrence.
    #[doc(hidden)]
    pub fn split_constant(&self, e: Expr) -> (Expr, Int) {
        (self.without_constant(e), self.constant_part(e))
    }

    pub(crate) fn without_constant(&self, e: Expr) -> Expr {
        *self.term(e).memo.varying.get_or_init(|| match self.constant_part(e) {
            constant if constant.is_zero() => e,
            constant => self.add(e, self.constant(-&constant)),
        })
    }

    pub(crate) fn constant_part(&self, e: Expr) -> Int {
        match self.kind(e) {
            Kind::Constant(int) => int.clone(),
            Kind::Recurrence(_) => self.constant_part(self.operands(e)[0]),
            Kind::Add => (self.operands(e).iter())
                .fold(Int::new(self.width(e), 0), |sum, &term| &sum + &self.constant_part(term)),
            _ => Int::new(self.width(e), 0),
        }
    }
}
