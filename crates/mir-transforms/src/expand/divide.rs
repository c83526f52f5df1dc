//! Expanding a division, the one term that can trap.
//!
//! ```text
//! %n /u %step    =>    %fixed = freeze %step
//!                      %safe  = umax(%fixed, 1)
//!                      %count = udiv %n, %safe
//! ```
//!
//! Sound because the analysis also takes a divisor of zero as one. Each of the two safeguards is left
//! out if it is shown not to be needed where the division comes to stand.

use mir_ir::{BinaryOp, Flags, Int, Intrinsic, Place};
use mir_scev::{Expr, Kind, Point};
use rustc_hash::FxHashSet;

use super::poison::is_safe_shift;
use super::terms::{Expansion, Job};
use super::{Expander, Poison};
use crate::plan::{NewInst, Op, Operand, Spot};

/// What an expansion is made of.
#[derive(PartialEq)]
enum Purity {
    Defined,
    /// It is not poison, but may be a number that the guards on its expression rule out.
    Frozen,
    MayBePoison,
}

impl Expander<'_> {
    /// Divides by `max(divisor, 1)`, as the analysis does, and never by poison.
    pub(super) fn divide(
        &mut self,
        op: BinaryOp,
        dividend: Expr,
        divisor: Expr,
        job: &mut Job,
    ) -> Expansion {
        let (scev, place) = (self.scev, job.place());
        let (width, a) = (scev.width(divisor), self.term(dividend, job)?);
        if let Some(shift) = scev.as_constant(divisor).and_then(Int::exact_log2) {
            let mask = &Int::power_of_two(width, shift) - &Int::new(width, 1);
            let (op, b) = match op {
                BinaryOp::UDiv => (BinaryOp::LShr, self.int(width, shift.into())),
                _ => (BinaryOp::And, self.constant(mask)),
            };
            return Ok(self.binary(op, a, b, place));
        }
        let mut b = self.term(divisor, job)?;
        let spot = self.hoisted(&[a, b], job.tolerance.spot);
        let purity = self.purity(b, spot);
        if purity == Purity::MayBePoison {
            b = self.emit(Op::Freeze, &[b], place);
        }
        if purity != Purity::Defined
            || self.has_replaced_leaf(divisor)
            || scev.range_at(divisor, Point::In(spot.block)).contains(&Int::new(width, 0))
        {
            let one = self.int(width, 1);
            b = self.emit(Op::Intrinsic(Intrinsic::UMax), &[b, one], place);
        }
        Ok(self.emit_at(Op::Binary(op), &[a, b], Flags::empty(), Place::Before(spot.before)))
    }

    /// Whether this plan replaces a leaf of `expr`. What stands for it may leave the leaf's range: it
    /// can be a number where the leaf was poison, or be computed above the guards that gave the range.
    fn has_replaced_leaf(&self, expr: Expr) -> bool {
        match *self.scev.kind(expr) {
            Kind::Value(value) => self.current(value.into()) != value.into(),
            _ => self.scev.operands(expr).iter().any(|&part| self.has_replaced_leaf(part)),
        }
    }

    fn purity(&mut self, operand: Operand, spot: Spot) -> Purity {
        let tolerance = self.tolerance(Place::Before(spot.before), Poison::Never);
        let (mut pending, mut seen, mut purity) =
            (vec![operand], FxHashSet::default(), Purity::Defined);
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::New(index) if seen.insert(index) => match &self.plan.insts[index] {
                    new if new.op == Some(Op::Freeze) => purity = Purity::Frozen,
                    new if self.may_create_poison(new) => return Purity::MayBePoison,
                    new => pending.extend(&new.operands),
                },
                Operand::Old(value) if !self.is_tolerated(value, &tolerance) => {
                    return Purity::MayBePoison;
                }
                _ => {}
            }
        }
        purity
    }

    fn may_create_poison(&self, new: &NewInst) -> bool {
        match new.op {
            _ if !new.flags.is_empty() => true,
            Some(Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)) => {
                !self.as_int(new.operands[1]).is_some_and(is_safe_shift)
            }
            op => op.is_none(),
        }
    }
}
