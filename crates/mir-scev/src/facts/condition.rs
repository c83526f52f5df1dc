//! What it means for an `i1` to be true or false.
//!
//! `select (icmp slt %i, %n), %ok, false` is true if both `%i < %n` and `%ok` hold, and false if
//! either fails. Guards and exit tests both read their conditions here.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{
    BinaryOp, Block, CastOp, Flags, Inst, Int, Intrinsic, Predicate, Sign, Type, Value, Whole,
};

use super::{Guards, Interval};
use crate::{Expr, Kind, Scev};

/// One operand of a comparison.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub expr: Expr,
    /// The value that it is, if that is known not to be poison, so that its flags are true.
    pub value: Option<Value>,
}

impl From<Expr> for Side {
    fn from(expr: Expr) -> Self {
        Self { expr, value: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub predicate: Predicate,
    pub sides: [Side; 2],
}

impl Comparison {
    pub fn new(predicate: Predicate, operands: [Expr; 2]) -> Self {
        Self { predicate, sides: operands.map(Side::from) }
    }

    pub fn operands(&self) -> [Expr; 2] {
        self.sides.map(|side| side.expr)
    }

    pub fn swapped(self) -> Self {
        Self { predicate: self.predicate.swapped(), sides: [self.sides[1], self.sides[0]] }
    }

    pub fn negated(self) -> Self {
        Self { predicate: self.predicate.negated(), ..self }
    }

    /// The same question without `>` and `>=`.
    pub fn ascending(self) -> Self {
        if let [false, _, true] = self.predicate.truth_table() { self.swapped() } else { self }
    }
}

/// The top of a condition. Each part is an `i1` with the truth that is asked of it.
pub(crate) enum Condition {
    Compare(Comparison),
    All([(Value, bool); 2]),
    Any([(Value, bool); 2]),
}

impl Scev<'_> {
    /// When `value`, as `block` sees it, is `truth`.
    pub(crate) fn condition(&self, value: Value, truth: bool, block: Block) -> Condition {
        let function = self.function;
        let bit = |value| function.as_int(value).map(Int::is_one);
        let both = |parts: [(Value, bool); 2], holds: bool| match holds {
            true => Condition::All(parts),
            false => Condition::Any(parts.map(|(part, truth)| (part, !truth))),
        };
        let side = |value| Side { expr: self.seen_from(value, block).expr, value: Some(value) };
        let inst = function
            .inst(value)
            .filter(|inst| !matches!(inst, Inst::Phi(_)) && !function.has_undef_operand(value));
        let comparison = match inst {
            Some(&Inst::Binary(BinaryOp::And, [a, b])) => {
                return both([(a, true), (b, true)], truth);
            }
            Some(&Inst::Binary(BinaryOp::Or, [a, b])) => {
                return both([(a, false), (b, false)], !truth);
            }
            Some(&Inst::Binary(BinaryOp::Xor, [a, b])) if let Some(flip) = bit(b) => {
                return Condition::All([(a, truth != flip), (b, flip)]);
            }
            Some(Inst::Intrinsic(Intrinsic::Expect, pair, _)) if let Some(hint) = bit(pair[1]) => {
                return Condition::All([(pair[0], truth), (pair[1], hint)]);
            }
            // It differs from its constant arm only if the other arm is chosen, and differs too.
            Some(&Inst::Select([test, arm, fixed])) if let Some(fixed) = bit(fixed) => {
                return both([(test, true), (arm, !fixed)], truth != fixed);
            }
            Some(&Inst::Select([test, fixed, arm])) if let Some(fixed) = bit(fixed) => {
                return both([(test, false), (arm, !fixed)], truth != fixed);
            }
            Some(&Inst::ICmp(predicate, operands)) if self.is_number(function.ty(operands[0])) => {
                Some(Comparison { predicate, sides: operands.map(side) })
            }
            Some(&Inst::ExtractValue(pair, 1)) if !self.function.has_undef_operand(pair) => {
                let checked = function.inst(pair).and_then(Inst::checked_op);
                checked.and_then(|(op, sign)| {
                    let operands = [0, 1].map(|index| side(function.operands(pair)[index]));
                    self.overflow_test(op, sign, operands)
                })
            }
            _ => None,
        };
        let comparison = comparison
            .unwrap_or_else(|| Comparison::new(Predicate::Ne, [side(value).expr, self.int(1, 0)]));
        Condition::Compare(if truth { comparison } else { comparison.negated() })
    }

    /// Whether comparing two values of type `ty` is comparing their expressions.
    #[doc(hidden)]
    pub fn is_number(&self, ty: Type) -> bool {
        match ty {
            Type::Ptr(space) => self.function.context().layout().is_plain_address(space),
            _ => ty.int_width().is_some(),
        }
    }

    /// The same comparison under the other reading, if `value` is a `samesign` one.
    pub(crate) fn other_reading(&self, value: Value, known: Comparison) -> Option<Comparison> {
        let sign = known.predicate.sign()?.other();
        let promised = self.function.flags(value).contains(Flags::SAMESIGN);
        promised.then(|| Comparison { predicate: known.predicate.with_sign(sign), ..known })
    }

    /// The comparison that holds when `a op b` wraps.
    fn overflow_test(&self, op: BinaryOp, sign: Sign, [a, b]: [Side; 2]) -> Option<Comparison> {
        if (op, sign) == (BinaryOp::Sub, Unsigned) {
            return Some(Comparison { predicate: Predicate::Ult, sides: [a, b] });
        }
        let is_backwards = op != BinaryOp::Sub && self.as_constant(a.expr).is_some();
        let [a, b] = if is_backwards { [b, a] } else { [a, b] };
        let (width, constant) = (self.width(a.expr), self.as_constant(b.expr)?.to_big(sign));
        let full = Interval::full(width, sign);
        let safe = match op {
            BinaryOp::Add => full.plus(&Interval::point(-constant)),
            BinaryOp::Sub => full.plus(&Interval::point(constant)),
            _ if constant == Whole::ZERO => full.clone(),
            _ => Interval::point(&full.low / &constant)
                .hull(&Interval::point(&full.high / &constant)),
        };
        let safe = safe.overlap(&full)?;
        let [low, high] = [&safe.low, &safe.high].map(|end| self.constant(Int::wrap(width, end)));
        Some(if safe.low == full.low {
            Comparison { predicate: Predicate::less(sign), sides: [high.into(), a] }
        } else if safe.high == full.high {
            Comparison { predicate: Predicate::less(sign), sides: [a, low.into()] }
        } else {
            Comparison::new(Predicate::Ult, [self.sub(high, low), self.sub(a.expr, low)])
        })
    }

    /// `zext %x < 10` as `%x < 10`: an extension goes if the other side fits in the narrow width.
    pub(crate) fn narrowed(&self, wide: Comparison, guards: &Guards) -> Comparison {
        let narrowed = [wide, wide.swapped()].into_iter().find_map(|wide| {
            let [extended, other] = wide.operands();
            let Kind::Extend(sign) = *self.kind(extended) else { return None };
            let width = self.width(self.operands(extended)[0]);
            let fits = self.range_under(other, guards).reading(sign).fits(width, sign);
            fits.then(|| self.truncated(wide, width, sign))
        });
        narrowed.unwrap_or(wide)
    }

    /// `wide` in `width` bits, where both of its sides are extensions by `sign` from that width.
    pub(crate) fn truncated(&self, wide: Comparison, width: u32, sign: Sign) -> Comparison {
        let sides = wide.sides.map(|side| {
            let source = side.value.and_then(|value| match self.function.inst(value) {
                Some(&Inst::Cast(CastOp::ZExt | CastOp::SExt, source)) => Some(source),
                _ => None,
            });
            let expr = self.resize(side.expr, width, sign);
            Side { expr, value: source.filter(|&source| self.expr(source) == Some(expr)) }
        });
        let predicate =
            if sign == Signed { wide.predicate } else { wide.predicate.with_sign(sign) };
        Comparison { predicate, sides }
    }
}
