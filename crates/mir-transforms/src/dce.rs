//! `dce`: remove the instructions that nothing observable depends on.
//!
//! ```text
//! loop:
//!   %sum  = phi i32 [ 0, %entry ], [ %more, %loop ]   ; used only by %more
//!   %more = add i32 %sum, %i                          ; used only by %sum: both go
//! ```
//!
//! Marking starts from effects and follows operands, so a cycle cannot keep itself alive. Sound
//! because what is left computes the same values. Removing a trap only makes more runs defined.

use mir_ir::{Function, Inst, Value, ValueMap};

use crate::PassContext;

pub(crate) fn run(function: &mut Function, _: &mut PassContext) -> bool {
    let mut is_live = ValueMap::filled(false, function.value_capacity());
    let (mut pending, mut doubtful) = (Vec::new(), Vec::with_capacity(function.value_capacity()));
    function.all_insts().for_each(|(value, inst)| {
        if !is_root(function, value, inst) {
            return doubtful.push(value);
        }
        let mut next = Some(value);
        while let Some(user) = next {
            for &operand in function.operands(user) {
                if !std::mem::replace(&mut is_live[operand], true) {
                    pending.push(operand);
                }
            }
            next = pending.pop();
        }
    });
    doubtful.retain(|&value| !is_live[value]);
    doubtful.iter().for_each(|&value| function.remove(value));
    !doubtful.is_empty()
}

fn is_root(function: &Function, value: Value, inst: &Inst) -> bool {
    inst.is_terminator() || inst.is_exception_pad() || !function.effects(value).is_removable()
}
