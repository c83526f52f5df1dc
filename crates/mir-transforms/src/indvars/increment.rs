//! Plain increments for counters that move only if their loop goes on.
//!
//! ```text
//! %step = zext i1 %more to i64
//! %next = add nuw i64 %i, %step           =>   %next = add nuw i64 %i, 1
//! br i1 %more, label %loop, label %exit
//! ```
//!
//! Sound because only the counter's phi gets the new value, and on the back edge both instructions
//! have the same operands. On the last trip they differ, so nothing else may follow the change.

use mir_ir::{BinaryOp, Inst, Place, Type};
use mir_ssa::Loop;

use super::Round;
use super::merge::OldCounter;
use crate::Decision;
use crate::plan::{Op, Operand};

impl Round<'_, '_> {
    pub(super) fn simplify_increments(&mut self) {
        for l in self.simple_loops() {
            for counter in self.counters(l) {
                if self.scev.expr(counter.next) != self.scev.next(counter.expr, l)
                    && self.flow.users(counter.next) == [counter.phi]
                    && !self.ex.is_replaced(counter.next)
                    && let Some(latch) = self.flow.latch(l)
                    && let Some(plain) = self.plain_increment(counter, l)
                {
                    self.ex.set_incoming(counter.phi, latch, plain);
                    self.ex.remark(counter.next, Decision::PlainIncrement);
                }
            }
        }
    }

    fn plain_increment(&mut self, counter: OldCounter, l: Loop) -> Option<Operand> {
        let OldCounter { phi, next, .. } = counter;
        let (latch, step) = (self.exit_branch(l, self.flow.latch(l)?)?, self.step(counter, l));
        let (op, operand) = match *self.function.inst(next)? {
            Inst::Select([test, yes, no]) if test == latch.condition => {
                return Some(if latch.leaves_on { no } else { yes }.into());
            }
            Inst::Binary(BinaryOp::Add, pair) if pair.contains(&phi) => {
                (Op::Binary(BinaryOp::Add), step?.clone())
            }
            Inst::Binary(BinaryOp::Sub, [from, _]) if from == phi => {
                (Op::Binary(BinaryOp::Sub), -step?)
            }
            Inst::Gep(_, ref operands) if matches!(operands[..], [base, _] if base == phi) => {
                (Op::Gep(Type::Int(8)), step?.clone())
            }
            Inst::Intrinsic(which, ref operands, _)
                if which.saturating_op().is_some() && operands[0] == phi =>
            {
                (Op::Binary(BinaryOp::Add), step?.clone())
            }
            _ => return None,
        };
        let operands = [phi.into(), self.ex.constant(operand)];
        let plain =
            self.ex.emit_here(op, &operands, self.function.flags(next), Place::Before(next));
        self.ex.name_after(plain, next, "");
        Some(plain)
    }
}
