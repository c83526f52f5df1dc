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
    let (mut pending, mut doubtful) = (Vec::<Value>::new(), Vec::new());
    for (value, inst) in function.all_insts() {
        if is_root(function, value, inst) {
            pending.extend(inst.operands().iter().filter(|&&operand| !is_live[operand]));
            is_live[value] = true;
        } else {
            doubtful.push(value);
        }
    }
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value], true) {
            pending.extend(function.operands(value));
        }
    }
    doubtful.retain(|&value| !is_live[value]);
    doubtful.iter().for_each(|&value| function.remove(value));
    !doubtful.is_empty()
}

fn is_root(function: &Function, value: Value, inst: &Inst) -> bool {
    inst.is_terminator() || inst.is_exception_pad() || !function.effects(value).is_removable()
}
