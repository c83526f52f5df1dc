//! Unsigned division.
//!
//! `(4 * %x) /u 2` is `2 * %x` only if the product did not wrap: in eight bits, `%x = 64` gives 0
//! and not 128. So each fold here asks for a range or a no-wrap fact first.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Sign};

use super::Exprs;
use crate::facts::Interval;
use crate::{Expr, Kind, NoWrap, Scev};

impl Scev<'_> {
    /// `a / b`, unsigned and rounded down. A divisor of zero counts as one.
    pub fn udiv(&self, a: Expr, b: Expr) -> Expr {
        self.expect_one_width(&[a, b]);
        let width = self.width(a);
        let (dividend, divisor) = (self.range(a), self.range(b));
        if divisor.max(Unsigned) <= &1.into() || self.is_zero(a) {
            return a;
        }
        if dividend.max(Unsigned) < divisor.min(Unsigned) {
            return self.int(width, 0);
        }
        let folded = self.as_constant(b).and_then(|divisor| self.divide_by_constant(a, divisor));
        folded.unwrap_or_else(|| self.intern(Kind::UDiv, &[a, b], width))
    }

    fn divide_by_constant(&self, a: Expr, divisor: &Int) -> Option<Expr> {
        let (width, by) = (self.width(a), self.constant(divisor.clone()));
        match (self.kind(a), self.operands(a)) {
            (Kind::Constant(int), _) => Some(self.constant(int.div_rem(divisor, Unsigned)?.0)),
            (Kind::UDiv, &[inner, first]) => {
                let both = self.as_constant(first)?.to_big(Unsigned) * divisor.to_big(Unsigned);
                Int::fits(&both, width, Unsigned).then(|| self.udiv(inner, self.mul(first, by)))
            }
            // Steps of whole multiples leave the remainder as it was at the start.
            (&Kind::Recurrence(l), &[start, step]) if !divisor.is_negative() => {
                let quotient = self.exact_quotient(step, divisor)?;
                let whole = self.is_exact_product(quotient, divisor, Signed);
                (whole && self.no_wrap(a, NoWrap::Offset).is_some())
                    .then(|| self.recurrence(l, &[self.udiv(start, by), quotient]))
            }
            _ => {
                let quotient = self.exact_quotient(a, divisor)?;
                self.is_exact_product(quotient, divisor, Unsigned).then_some(quotient)
            }
        }
    }

    fn is_exact_product(&self, e: Expr, factor: &Int, sign: Sign) -> bool {
        let product = self.range(e).reading(sign).times(&Interval::point(factor.to_big(Unsigned)));
        product.fits(self.width(e), sign)
    }

    /// Some `q` with `q * divisor = e` modulo 2^w, if the constants in `e` show one.
    pub(crate) fn exact_quotient(&self, e: Expr, divisor: &Int) -> Option<Expr> {
        let divide = |int: &Int| {
            let (quotient, remainder) = int.div_rem(divisor, Signed)?;
            remainder.is_zero().then_some(quotient)
        };
        match self.kind(e) {
            Kind::Constant(int) => Some(self.constant(divide(int)?)),
            Kind::Add | Kind::Recurrence(_) => {
                let parts = self.operands(e).iter().map(|&part| self.exact_quotient(part, divisor));
                Some(self.rebuild(e, &parts.collect::<Option<Exprs>>()?))
            }
            _ => {
                let (factor, rest) = (self.coefficient(e), self.without_coefficient(e));
                Some(self.scale(divide(&factor)?, rest))
            }
        }
    }

    /// The remainder of [`Scev::udiv`].
    pub fn urem(&self, a: Expr, b: Expr) -> Expr {
        let width = self.width(a);
        if let Some(bits) = self.as_constant(b).and_then(Int::exact_log2) {
            return self.low_bits(a, bits);
        }
        if self.range(b).max(Unsigned) <= &1.into() {
            return self.int(width, 0);
        }
        let quotient = self.udiv(a, b);
        let is_linear = matches!(self.kind(quotient), Kind::Constant(_) | Kind::Recurrence(_));
        if is_linear {
            self.sub(a, self.mul(quotient, b))
        } else {
            self.intern(Kind::URem, &[a, b], width)
        }
    }

    /// `e` with all but its lowest `bits` bits cleared.
    pub(crate) fn low_bits(&self, e: Expr, bits: u32) -> Expr {
        if bits == 0 {
            return self.int(self.width(e), 0);
        }
        if self.range(e).reading(Unsigned).fits(bits, Unsigned) {
            return e;
        }
        self.resize(self.resize(e, bits, Unsigned), self.width(e), Unsigned)
    }

    /// `a / b`, unsigned and rounded up, with no sum that could wrap.
    pub fn div_ceil(&self, a: Expr, b: Expr) -> Expr {
        // A multiple of `b` needs no rounding.
        let shift = self.as_constant(b).and_then(Int::exact_log2);
        if shift.is_some_and(|shift| shift <= self.range(a).trailing_zeros()) {
            return self.udiv(a, b);
        }
        let any = self.min(Unsigned, &[self.int(self.width(a), 1), a]);
        self.add(any, self.udiv(self.sub(a, any), b))
    }
}
