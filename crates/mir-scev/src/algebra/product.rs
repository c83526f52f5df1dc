//! Products.
//!
//! `2 * (%a + 1) * 3` becomes `6 + (6 * %a)`, and `{0,+,1} * {0,+,1}` becomes `{0,+,1,+,2}`, the
//! squares. Only these two steps can make a term grow, so only they heed the depth limit. Constants
//! fold whatever it is.

use mir_ir::Int;
use mir_ssa::Loop;

use super::Exprs;
use super::term::exprs;
use crate::{Expr, Kind, Scev};

/// Recurrences are not multiplied out past this degree.
const MAX_DEGREE: usize = 12;
/// Nor past this product of their sizes. In a nest, each loop would double the result.
const MAX_PAIRS: u32 = 512;

impl Scev<'_> {
    /// `a * b`
    pub fn mul(&self, a: Expr, b: Expr) -> Expr {
        self.expect_one_width(&[a, b]);
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(x), Some(y)) => self.constant(x * y),
            _ => self.remembered(Kind::Mul, [a, b], || {
                let by_columns = self.scale_columns(a, b).or_else(|| self.scale_columns(b, a));
                by_columns.unwrap_or_else(|| self.product(&[a, b]))
            }),
        }
    }

    /// The commonest product: `a` is a recurrence, and `b` an invariant.
    fn scale_columns(&self, a: Expr, b: Expr) -> Option<Expr> {
        let Kind::Recurrence(l) = *self.kind(a) else { return None };
        let mut columns = self.is_invariant(b, l).then(|| exprs(self.operands(a)))?;
        columns.iter_mut().for_each(|column| *column = self.mul(b, *column));
        Some(self.recurrence(l, &columns))
    }

    pub(crate) fn scale(&self, factor: Int, e: Expr) -> Expr {
        match self.as_constant(e) {
            _ if factor.is_one() => e,
            Some(int) => self.constant(&factor * int),
            None => self.mul(self.constant(factor), e),
        }
    }

    /// The product of one or more `factors` of one width.
    pub fn product(&self, factors: &[Expr]) -> Expr {
        self.expect_one_width(factors);
        let mut constant = Int::new(self.width(factors[0]), 1);
        let (mut rest, mut innermost) = (Exprs::new(), None);
        for factor in self.flatten(factors, &Kind::Mul) {
            match self.kind(factor) {
                Kind::Constant(int) => constant = &constant * int,
                kind => {
                    if let &Kind::Recurrence(l) = kind {
                        innermost = innermost.max(Some(l));
                    }
                    rest.push(factor);
                }
            }
        }
        if constant.is_zero() || rest.is_empty() {
            return self.constant(constant);
        }
        if !constant.is_one() {
            if let [sum] = rest[..]
                && *self.kind(sum) == Kind::Add
                && self.is_shallow(sum)
            {
                let terms = self.operands(sum).iter().map(|&e| self.scale(constant.clone(), e));
                return self.sum(&terms.collect::<Exprs>());
            }
            rest.push(self.constant(constant));
        }
        match innermost {
            Some(l) if rest.len() > 1 => self.multiply_out(rest, l),
            _ => self.join(Kind::Mul, rest),
        }
    }

    fn is_shallow(&self, e: Expr) -> bool {
        self.term(e).height <= self.arith_depth
    }

    /// Multiplies one recurrence of `l` by the invariants and by as many others as the limits allow.
    fn multiply_out(&self, mut factors: Exprs, l: Loop) -> Expr {
        self.sort(&mut factors);
        let (invariants, mut varying): (Exprs, Exprs) =
            factors.into_iter().partition(|&factor| self.is_invariant(factor, l));
        let mut merged = Exprs::new();
        varying.retain(|&mut factor| {
            let Some(operands) = self.as_recurrence(factor, l) else { return true };
            if merged.is_empty() {
                merged = operands.into();
            } else if self.is_shallow(factor) && self.is_worth_convolving(&merged, operands) {
                merged = self.convolve(&merged, operands);
            } else {
                return true;
            }
            false
        });
        if !invariants.is_empty() {
            let factor = self.product(&invariants);
            merged.iter_mut().for_each(|operand| *operand = self.mul(factor, *operand));
        }
        let recurrence = self.recurrence(l, &merged);
        varying.push(recurrence);
        // The steps can vanish, as in 128 * {1,+,2} in eight bits.
        match self.as_recurrence(recurrence, l) {
            Some(_) => self.join(Kind::Mul, varying),
            None => self.product(&varying),
        }
    }

    fn is_worth_convolving(&self, a: &[Expr], b: &[Expr]) -> bool {
        let size = |all: &[Expr]| all.iter().map(|&e| self.size(e)).fold(0, u32::saturating_add);
        a.len() + b.len() - 2 <= MAX_DEGREE && size(a).saturating_mul(size(b)) <= MAX_PAIRS
    }

    /// The operands of the product of two recurrences. Choosing `i` and then `j` of `k` things
    /// touches some `m` of them, so C(k,i) C(k,j) is the sum over `m` of C(m,i) C(i,m-j) C(k,m).
    fn convolve(&self, a: &[Expr], b: &[Expr]) -> Exprs {
        let choose = |n: usize, k: usize| (0..k).fold(1, |ways, t| ways * (n - t) / (t + 1));
        let mut columns = vec![Exprs::new(); a.len() + b.len() - 1];
        for (i, &x) in a.iter().enumerate() {
            for (j, &y) in b.iter().enumerate() {
                for (m, column) in columns.iter_mut().enumerate().take(i + j + 1).skip(i.max(j)) {
                    let ways = self.int(self.width(x), (choose(m, i) * choose(i, m - j)) as i128);
                    column.push(self.product(&[ways, x, y]));
                }
            }
        }
        columns.iter().map(|column| self.sum(column)).collect()
    }

    /// The 3 of `3 * %x * %y`, or the 1 of `%x`. `e` is no constant.
    pub(crate) fn coefficient(&self, e: Expr) -> Int {
        self.written_coefficient(e).cloned().unwrap_or_else(|| Int::new(self.width(e), 1))
    }

    /// The `%x * %y` of `3 * %x * %y`.
    pub(crate) fn without_coefficient(&self, e: Expr) -> Expr {
        self.written_coefficient(e)
            .map_or(e, |_| self.join_sorted(Kind::Mul, &self.operands(e)[1..]))
    }

    fn written_coefficient(&self, e: Expr) -> Option<&Int> {
        matches!(self.kind(e), Kind::Mul).then(|| self.as_constant(self.operands(e)[0]))?
    }
}
