//! Debug records of code that could run, and is removed.
//!
//! ```text
//!   #dbg_value(i32 7, !s)                   #dbg_value(i32 7, !s)
//! loop:                                     #dbg_value(i32 poison, !s)
//!   #dbg_value(i32 %next, !s)       to
//! exit:                                   exit:
//! ```
//!
//! A record holds until the next one for its variable. If the second simply went with its block, a
//! debugger would show 7 after the loop. With `poison` it shows that the value is gone.

use mir_ir::{Block, Constant, Function, Inst, Place, Value};
use rustc_hash::FxHashSet;

/// The records in `blocks` that give a variable a value, one of each spelling.
pub(crate) fn find(function: &Function, blocks: &[Block]) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    let is_new_value = |&(_, inst): &(Value, &Inst)| {
        let &Inst::Record(_, spelling) = inst else { return false };
        let kind = function.text(spelling).split('(').next().unwrap_or_default();
        (kind.ends_with("value") || kind.ends_with("assign"))
            && seen.insert(function.text(spelling))
    };
    let lines = blocks.iter().flat_map(|&block| function.lines(block));
    lines.filter(is_new_value).map(|(record, _)| record).collect()
}

/// Moves `records` to `place`, where they say that their variables have no known value.
pub(crate) fn retire(function: &mut Function, records: &[Value], place: Place) {
    for &record in records {
        for slot in 0..function.operands(record).len() {
            let ty = function.ty(function.operands(record)[slot]);
            let poison = function.constant(ty, Constant::Poison);
            function.inst_mut(record).operands_mut()[slot] = poison;
        }
        function.place(record, place);
    }
}
