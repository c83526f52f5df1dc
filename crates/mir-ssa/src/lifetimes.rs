//! Lifetime markers that a new phi would cut off from their slot.
//!
//! ```text
//! %bytes.lcssa = phi ptr [ %bytes, %loop ]          ; %bytes is a cast of a slot
//! call void @llvm.lifetime.start(ptr %bytes.lcssa)
//! ```
//!
//! LLVM refuses such a marker, or in old IR drops it, and the slot's other markers would then be
//! untrue. So all of them go. Sound because a slot without markers always lives.

use mir_ir::{Function, Inst, Value};
use rustc_hash::FxHashSet;

use crate::Flow;

/// The markers to remove if the instructions in `rerouted` may get a phi for an operand.
pub(crate) fn spoilt_markers(flow: &Flow, rerouted: &FxHashSet<Value>) -> Vec<Value> {
    let function = flow.function();
    let insts = flow.order().iter().flat_map(|&block| function.insts(block));
    let markers = insts.filter(|(_, inst)| inst.marks_lifetime()).map(|(marker, _)| marker);
    let is_slot = |&value: &Value| matches!(function.inst(value), Some(Inst::Alloca(..)));
    let slot = |marker| way_to_slot(function, marker).last().filter(is_slot);
    let is_cut_off =
        |&marker: &Value| way_to_slot(function, marker).any(|it| rerouted.contains(&it));
    let slots = FxHashSet::from_iter(markers.clone().filter(is_cut_off).map(slot));
    if slots.is_empty() {
        return Vec::new();
    }
    // In old IR a marker may name a `select` or a phi, and so belong to any slot.
    let are_traced = markers.clone().all(|marker| slot(marker).is_some());
    markers.filter(|&marker| !are_traced || slots.contains(&slot(marker))).collect()
}

/// A lifetime marker, the casts that typed pointers put under it, and last what it marks.
fn way_to_slot(function: &Function, marker: Value) -> impl Iterator<Item = Value> {
    const MAX_CASTS: usize = 64;
    let step = move |&value: &Value| match function.inst(value)? {
        Inst::Call(call) if value == marker => call.arguments().last().copied(),
        // An `addrspacecast` is carried.
        inst @ (Inst::Cast(..) | Inst::Gep(..) | Inst::Carried(_)) => {
            inst.operands().first().copied()
        }
        _ => None,
    };
    std::iter::successors(Some(marker), step).take(MAX_CASTS)
}
