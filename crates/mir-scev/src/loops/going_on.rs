//! Increments that happen only if the loop goes on, as in Rust's `for i in 0..n`.
//!
//! ```text
//! %more = icmp ult i64 %i, %n
//! %step = zext i1 %more to i64
//! %next = add i64 %i, %step                 ; reaches %i only as %i + 1
//! br i1 %more, label %loop, label %exit
//! ```
//!
//! Sound because a phi takes its entry only along the back edge, where the latch's test is known. So
//! `%i` is a recurrence, though `%next` is none: on the last trip it stays behind.

use mir_ir::{Inst, Value};
use mir_ssa::Loop;

use crate::values::Info;
use crate::{Kind, Point, Scev};

impl Scev<'_> {
    /// What `back` brings round to `phi`, if the test in the latch of `l` tells more of it.
    pub(super) fn when_going_on(&self, phi: Value, back: Value, l: Loop) -> Option<Info> {
        let (function, header, latch) = (self.function, self.flow.header(l), self.flow.latch(l)?);
        let (_, &Inst::Branch(test, [yes, no])) = function.terminator(latch)? else { return None };
        // Most tests have nothing to do with the phi, and are not worth a search.
        let may_matter = self.flow.users(test).len() > 1 || function.operands(test).contains(&phi);
        if yes == no || !may_matter {
            return None;
        }
        let chosen_arm = |value| match function.inst(value)? {
            &Inst::Select([condition, a, b])
                if condition == test && !function.has_undef_operand(value) =>
            {
                Some(self.seen_from(if yes == header { a } else { b }, latch))
            }
            _ => None,
        };
        let on_any_trip = self.seen_from(back, latch);
        let mut info = chosen_arm(back).unwrap_or(on_any_trip);
        info.expr = self.substitute(info.expr, |part| match *self.kind(part) {
            _ if self.is_invariant(part, l) => Some(part),
            Kind::Value(leaf) if leaf == test => Some(self.int(1, (yes == header).into())),
            // The arms of a pointer may differ in their bases.
            Kind::Value(leaf) => chosen_arm(leaf).filter(|arm| arm.base.is_none()).map(|arm| {
                info.relies_on_flags |= arm.relies_on_flags;
                arm.expr
            }),
            // A saturating `%i - 1` subtracts `umin(%i, 1)`.
            Kind::Min(_) | Kind::Max(_) => {
                let range = self.range_at(part, Point::Edge(latch, header));
                range.as_constant().map(|int| self.constant(int))
            }
            _ => None,
        });
        (info.expr != on_any_trip.expr).then_some(info)
    }
}
