//! Changes of width.
//!
//! Truncation passes through sums and products freely. Extension does not: in eight bits
//! `zext(255 + 1)` is 0 and `zext(255) + 1` is 256. So `zext {0,+,1}` becomes a wide `{0,+,1}` only
//! once the narrow one is known not to wrap.

use std::cmp::Ordering;

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Sign};
use mir_ssa::Loop;

use super::Exprs;
use crate::facts::{Guards, Interval};
use crate::{Expr, Kind, NoWrap, Scev};

impl Scev<'_> {
    /// `e` truncated to `width` bits, or extended as `sign` says.
    pub fn resize(&self, e: Expr, width: u32, sign: Sign) -> Expr {
        match (self.as_constant(e), width.cmp(&self.width(e))) {
            (_, Ordering::Equal) => e,
            (Some(int), _) => self.constant(int.resize(width, sign)),
            (None, Ordering::Less) => self.truncate(e, width),
            (None, Ordering::Greater) => self.extend(e, width, sign),
        }
    }

    fn resize_operands(&self, e: Expr, width: u32, sign: Sign) -> Exprs {
        self.operands(e).iter().map(|&operand| self.resize(operand, width, sign)).collect()
    }

    fn truncate(&self, e: Expr, width: u32) -> Expr {
        match *self.kind(e) {
            Kind::Trunc => return self.resize(self.operands(e)[0], width, Unsigned),
            Kind::Extend(sign) => return self.resize(self.operands(e)[0], width, sign),
            Kind::Recurrence(_) => {
                return self.rebuild(e, &self.resize_operands(e, width, Unsigned));
            }
            Kind::Add | Kind::Mul => {
                // One cast is not traded for several.
                let parts = self.resize_operands(e, width, Unsigned);
                if parts.iter().filter(|&&part| *self.kind(part) == Kind::Trunc).count() <= 1 {
                    return self.rebuild(e, &parts);
                }
            }
            _ => {}
        }
        if self.range(e).trailing_zeros() >= width {
            return self.int(width, 0);
        }
        self.intern(Kind::Trunc, &[e], width)
    }

    fn extend(&self, e: Expr, width: u32, asked: Sign) -> Expr {
        // Where both extensions agree, one spelling is enough.
        let agree = self.range(e).is_non_negative();
        let signs: &[Sign] = if agree { &Sign::BOTH } else { &[asked] };
        let folded = signs.iter().find_map(|&sign| self.extend_inside(e, width, sign));
        folded.unwrap_or_else(|| self.intern(Kind::Extend(signs[0]), &[e], width))
    }

    fn extend_inside(&self, e: Expr, width: u32, sign: Sign) -> Option<Expr> {
        let first = *self.operands(e).first()?;
        let passes = match *self.kind(e) {
            Kind::Extend(inner) if inner == sign => return Some(self.resize(first, width, sign)),
            Kind::Trunc => {
                let lossless = self.range(first).reading(sign).fits(self.width(e), sign);
                return lossless.then(|| self.resize(first, width, sign));
            }
            Kind::Recurrence(l) => {
                let mut kinds = NoWrap::reading(sign).iter();
                let wide = kinds
                    .find(|&&kind| self.no_wrap(e, kind).is_some())
                    .and_then(|&kind| self.extend_recurrence(e, l, width, kind));
                return wide.or_else(|| self.extend_around_low_bits(e, width, sign));
            }
            Kind::Add => {
                let wide = self.extend_sum(e, width, sign, &Guards::default());
                return wide.or_else(|| self.extend_around_low_bits(e, width, sign));
            }
            Kind::Mul => self.no_wrap(e, sign.into()).is_some(),
            Kind::UDiv | Kind::URem | Kind::MinSeq => sign == Unsigned,
            Kind::Max(order) | Kind::Min(order) => order == sign,
            _ => false,
        };
        passes.then(|| self.rebuild(e, &self.resize_operands(e, width, sign)))
    }

    /// The wide form of a recurrence that does not wrap in the way `kind`.
    pub(crate) fn extend_recurrence(
        &self,
        e: Expr,
        l: Loop,
        width: u32,
        kind: NoWrap,
    ) -> Option<Expr> {
        let operands = self.as_recurrence(e, l)?;
        let step = self.resize(self.recurrence(l, &operands[1..]), width, kind.step_sign());
        self.as_polynomial(&step, l)?;
        let (start, sign) = (operands[0], kind.value_sign());
        let guarded = self.extend_sum(start, width, sign, &self.loops[l].entry);
        Some(
            self.recurrence(l, &[guarded.unwrap_or_else(|| self.resize(start, width, sign)), step]),
        )
    }

    /// The wide form of a sum whose true value fits. Constants are signed, so that `-1 + %n` is
    /// `%n - 1` under either reading.
    fn extend_sum(&self, e: Expr, width: u32, sign: Sign, guards: &Guards) -> Option<Expr> {
        if *self.kind(e) != Kind::Add {
            return None;
        }
        let split = |&term: &Expr| match self.as_constant(term) {
            Some(int) => (int.clone(), None),
            None => {
                let (factor, rest) = (self.coefficient(term), self.without_coefficient(term));
                (factor, Some(rest))
            }
        };
        let terms = self.operands(e).iter().map(split);
        let total = terms.clone().fold(Interval::point(0), |total, (factor, rest)| {
            let factor = Interval::point(factor.to_big(Signed));
            total.plus(&match rest {
                Some(rest) => factor.times(self.range_under(rest, guards).reading(sign)),
                None => factor,
            })
        });
        // In one bit, the factor 1 would read as -1.
        (self.width(e) > 1 && total.fits(self.width(e), sign)).then(|| {
            let wide = terms.map(|(factor, rest)| {
                let rest = rest.map_or(self.int(width, 1), |rest| self.resize(rest, width, sign));
                self.scale(factor.resize(width, Signed), rest)
            });
            self.sum(&wide.collect::<Exprs>())
        })
    }

    /// `ext(1 + 2*%x)` is `1 + ext(2*%x)`: filling in bits that are zero carries nothing.
    fn extend_around_low_bits(&self, e: Expr, width: u32, sign: Sign) -> Option<Expr> {
        let (rest, constant) = self.split_constant(e);
        let free = self.range(rest).trailing_zeros().min(self.width(e) - 1);
        let low = &constant & &!&Int::new(self.width(e), -1).shl(free);
        (!low.is_zero()).then(|| {
            let high = self.add(e, self.constant(-&low));
            self.add(self.resize(high, width, sign), self.constant(low.resize(width, Unsigned)))
        })
    }
}
