//! Simplifying the users of a counter, and adding the flags that the analysis proves.
//!
//! ```text
//! ; %i is {0,+,1}, and below %n
//! %r = urem i32 %i, %n                  =>  %i
//! %h = sdiv i32 %i, 2                   =>  udiv i32 %i, 2
//! %m = call i32 @llvm.smin(%i, %n)      =>  %i
//! %j = add i32 %i, 1                    =>  add nuw nsw i32 %i, 1
//! ```
//!
//! Sound because each fact holds whenever the operands are not poison, and if one is, so is the old
//! result.

use mir_ir::{BinaryOp, Flags, Inst, Intrinsic, Place, Predicate, Sign, Value};
use mir_scev::Point;

use super::Round;
use crate::Decision;
use crate::expand::{has_room, proved_flags};
use crate::plan::{Op, Operand};

/// The most that it may cost to compute a value before its loop instead.
const HOISTING_BUDGET: u32 = 4;

/// What stands in for an instruction, and why it may.
pub(super) type Simpler = Option<(Operand, Decision)>;

impl Round<'_, '_> {
    pub(super) fn simplify_users(&mut self) {
        for &value in &self.facts.evolving {
            let mark = self.ex.mark();
            let Some((simpler, decision)) = self.simplify(value) else {
                self.ex.rollback(mark);
                continue;
            };
            self.ex.name_after(simpler, value, "");
            self.ex.replace(value, simpler);
            self.ex.remark(value, decision);
        }
    }

    fn simplify(&mut self, value: Value) -> Simpler {
        self.flow.loop_of(self.home(value))?;
        let simpler = match *self.function.inst(value)? {
            Inst::ICmp(predicate, pair) => return self.simplify_compare(value, predicate, pair),
            Inst::ExtractValue(checked, member) => self.unchecked(value, checked, member),
            Inst::Binary(op, pair) => self.simplify_division(value, op, pair),
            Inst::Intrinsic(intrinsic, ref operands, _) => {
                self.simplify_intrinsic(value, intrinsic, operands)
            }
            _ => None,
        };
        simpler.or_else(|| self.identity(value)).or_else(|| self.invariant(value))
    }

    /// What `value` is computed from, if a mask or a pair of casts has changed nothing.
    fn identity(&self, value: Value) -> Simpler {
        let (function, ty) = (self.function, self.function.ty(value));
        let sources = |value| function.inst(value).map_or(&[][..], Inst::poison_sources);
        let mut near =
            sources(value).iter().flat_map(|source| sources(*source).iter().chain([source]));
        let expr = ty.int_width().and_then(|_| self.scev.expr(value))?;
        let l = self.flow.loop_of(self.home(value))?;
        let same = near.find(|&&source| {
            function.ty(source) == ty
                && self.facts.evolves[source]
                && self.scev.expr(source) == Some(expr)
                && self.flow.loop_of(self.home(source)) == Some(l)
        })?;
        Some(((*same).into(), Decision::ChangesNothing))
    }

    /// Computes `value` before its loop, if the counters in it cancel.
    fn invariant(&mut self, value: Value) -> Simpler {
        let (scev, block) = (self.scev, self.home(value));
        let (l, mark) = (self.flow.loop_of(block)?, self.ex.mark());
        // An exit phi is for `exit_values` to judge.
        let is_phi = self.function.phi(value).is_some();
        if is_phi && block != self.flow.header(l) || !has_room(self.flow, block) {
            return None;
        }
        let expr = scev.expr(value).filter(|&expr| scev.is_invariant(expr, l))?;
        let place = if is_phi { Place::AfterPhis(block) } else { Place::Before(value) };
        let hoisted = self.ex.expand_like(value, expr, place).ok()?;
        self.within_budget(mark, HOISTING_BUDGET).ok()?;
        let has_left = self.ex.block_of(hoisted).is_none_or(|home| !self.flow.contains(l, home));
        has_left.then_some((hoisted, Decision::Invariant))
    }

    fn simplify_division(&mut self, value: Value, op: BinaryOp, [a, b]: [Value; 2]) -> Simpler {
        let (block, place) = (self.home(value), Place::Before(value));
        let unsigned = match op {
            BinaryOp::SDiv => BinaryOp::UDiv,
            BinaryOp::SRem | BinaryOp::URem => BinaryOp::URem,
            BinaryOp::AShr => BinaryOp::LShr,
            _ => return None,
        };
        if op != unsigned && !self.is_non_negative(a, block) {
            return None;
        }
        if let Some(sign) = op.division_sign().filter(|_| unsigned == BinaryOp::URem)
            && self.decide(Predicate::less(sign), [a, b], block) == Some(true)
        {
            return Some((a.into(), Decision::NeedlessRemainder));
        }
        if op == unsigned || op != BinaryOp::AShr && !self.is_non_negative(b, block) {
            return None;
        }
        let flags = self.function.flags(value);
        let new = self.ex.emit_here(Op::Binary(unsigned), &[a.into(), b.into()], flags, place);
        Some((new, Decision::NeverNegative))
    }

    fn simplify_intrinsic(
        &mut self,
        value: Value,
        intrinsic: Intrinsic,
        operands: &[Value],
    ) -> Simpler {
        let (block, &[a, b]) = (self.home(value), operands) else { return None };
        if let Some(predicate) = intrinsic.picks() {
            let wins = |pair: &[Value; 2]| self.decide(predicate, *pair, block) == Some(true);
            let [winner, _] = [[a, b], [b, a]].into_iter().find(wins)?;
            return Some((winner.into(), Decision::AlwaysPicksOne));
        }
        if intrinsic == Intrinsic::Abs {
            return self.is_non_negative(a, block).then_some((a.into(), Decision::NeverNegative));
        }
        let (op, sign) = intrinsic.saturating_op().filter(|&(op, _)| op != BinaryOp::Shl)?;
        self.never_wraps(op, sign, [a, b], value).then(|| self.plain(op, sign, [a, b], value))
    }

    /// A member of the result of a `with.overflow` intrinsic that never overflows.
    fn unchecked(&mut self, value: Value, checked: Value, member: u32) -> Simpler {
        let inst = self.function.inst(checked)?;
        let ((op, sign), &[a, b]) = (inst.checked_op()?, inst.operands()) else { return None };
        self.never_wraps(op, sign, [a, b], checked).then(|| match member {
            0 => self.plain(op, sign, [a, b], value),
            _ => (self.ex.int(1, 0), Decision::NeverOverflows),
        })
    }

    fn never_wraps(&self, op: BinaryOp, sign: Sign, pair: [Value; 2], at: Value) -> bool {
        let at = Point::In(self.home(at));
        self.exprs(pair).is_some_and(|pair| self.scev.cannot_wrap(op, sign, pair, at))
    }

    fn plain(
        &mut self,
        op: BinaryOp,
        sign: Sign,
        pair: [Value; 2],
        before: Value,
    ) -> (Operand, Decision) {
        let (operands, flags) = (pair.map(Operand::Old), Flags::no_wrap(sign));
        let new = self.ex.emit_here(Op::Binary(op), &operands, flags, Place::Before(before));
        (new, Decision::NeverOverflows)
    }

    /// Whether an operand comes from a load or a call in the loop, of which no count says anything.
    fn mixes_in_data(&self, value: Value) -> bool {
        let is_data = |operand| {
            matches!(self.function.inst(operand), Some(Inst::Load(..) | Inst::Call(_)))
                && self.flow.loop_of(self.home(operand)) == self.flow.loop_of(self.home(value))
        };
        self.function.operands(value).iter().copied().any(is_data)
    }

    pub(super) fn strengthen_flags(&mut self) {
        for &value in &self.facts.evolving {
            let missing = (Flags::NUW | Flags::NSW) - self.function.flags(value);
            let is_new = !std::mem::replace(&mut self.tried[value], true);
            if missing.is_empty() || !is_new || self.mixes_in_data(value) {
                continue;
            }
            let proved = proved_flags(self.scev, value, missing);
            for sign in Sign::BOTH.into_iter().filter(|&s| proved.contains(Flags::no_wrap(s))) {
                let flag = if sign == Sign::Signed { "nsw" } else { "nuw" };
                self.ex.add_flags(value, Flags::no_wrap(sign));
                self.ex.remark(value, Decision::ProvedFlag { flag });
            }
        }
    }
}
