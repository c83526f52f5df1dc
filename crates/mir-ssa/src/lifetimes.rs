//! Lifetime markers: which slots they name, and which of them an edit would make untrue.
//!
//! ```text
//! %bytes.lcssa = phi ptr [ %bytes, %loop ]          ; %bytes is a cast of a slot
//! call void @llvm.lifetime.start(ptr %bytes.lcssa)
//! ```
//!
//! This marker is *stray*: it does not name its slot. LLVM refuses it, or in old IR drops it, and
//! the slot's other markers are then untrue. So a slot loses all its markers if an edit would make
//! one stray. A fold can also tie some stray markers to a slot and leave others, so a function that
//! already has one loses every marker. Sound because a slot without markers always lives.

use mir_ir::{Builtin, CastOp, Function, Inst, Value};
use rustc_hash::FxHashSet;

/// Whether some marker may belong to any slot, as one on a `select` or a phi does.
pub fn has_stray_marker(function: &Function) -> bool {
    let mut marked = markers(function).filter_map(|marker| way_to_slot(function, marker).last());
    marked.any(|value| !matches!(function.inst(value), None | Some(Inst::Alloca(..))))
}

/// The slots that some `lifetime.start` names. They are dead until one has run.
pub fn started_slots(function: &Function) -> FxHashSet<Value> {
    let is_start = |&marker: &Value| {
        function.inst(marker).and_then(Inst::builtin) == Some(Builtin::LifetimeStart)
    };
    let starts = markers(function).filter(is_start);
    starts.filter_map(|marker| way_to_slot(function, marker).last()).collect()
}

/// Lets every slot live throughout `function`.
pub fn remove_markers(function: &mut Function) {
    Vec::from_iter(markers(function)).into_iter().for_each(|marker| function.remove(marker));
}

/// The markers to remove if the instructions in `rerouted` may get a phi for an operand.
pub(crate) fn spoilt_markers(function: &Function, rerouted: &FxHashSet<Value>) -> Vec<Value> {
    let slot = |marker| way_to_slot(function, marker).last();
    let is_cut_off =
        |&marker: &Value| way_to_slot(function, marker).any(|it| rerouted.contains(&it));
    let slots = FxHashSet::from_iter(markers(function).filter(is_cut_off).map(slot));
    if slots.is_empty() {
        return Vec::new();
    }
    let all_go = has_stray_marker(function);
    markers(function).filter(|&marker| all_go || slots.contains(&slot(marker))).collect()
}

fn markers(function: &Function) -> impl Iterator<Item = Value> {
    let insts = function.blocks().flat_map(|block| function.insts(block));
    insts.filter(|(_, inst)| inst.marks_lifetime()).map(|(marker, _)| marker)
}

/// A lifetime marker, the casts that typed pointers put under it, and last what it marks.
fn way_to_slot(function: &Function, marker: Value) -> impl Iterator<Item = Value> {
    const MAX_CASTS: usize = 64;
    let is_zero = |&index: &Value| function.as_int(index).is_some_and(|index| index.is_zero());
    let step = move |&value: &Value| match function.inst(value)? {
        Inst::Call(call) if value == marker => call.arguments().last().copied(),
        Inst::Gep(_, operands) if operands[1..].iter().all(is_zero) => Some(operands[0]),
        &Inst::Cast(CastOp::BitCast, source) => Some(source),
        // An `addrspacecast` is carried. So is an atomic load, which leads to other memory.
        Inst::Carried(carried) if carried.effects.is_empty() => carried.operands.first().copied(),
        _ => None,
    };
    std::iter::successors(Some(marker), step).take(MAX_CASTS)
}
