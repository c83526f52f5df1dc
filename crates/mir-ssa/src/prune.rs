//! Removing the blocks that no path from the entry reaches.

use mir_ir::{Block, Function, Inst, Place, Type, Value};
use rustc_hash::FxHashSet;

use crate::FlowCache;

/// Removes unreachable code, and returns whether there was any. A block whose address is taken
/// stays, holding only `unreachable`.
pub fn remove_unreachable(function: &mut Function, flows: &mut FlowCache) -> bool {
    let flow = flows.flow(function);
    let is_stub = |block| {
        function.is_address_taken(block)
            && matches!(function.insts(block).next(), Some((_, Inst::Unreachable)))
    };
    let dead: Vec<Block> =
        function.blocks().filter(|&block| !flow.is_reachable(block) && !is_stub(block)).collect();
    let targets = dead.iter().flat_map(|&block| function.successors(block)).copied();
    let survivors: FxHashSet<Block> = targets.filter(|&to| flow.is_reachable(to)).collect();

    let is_dead: FxHashSet<Block> = dead.iter().copied().collect();
    for block in survivors {
        function.edit_phis(block, |phi| phi.retain(|from, _| !is_dead.contains(&from)));
    }
    for &block in &dead {
        if function.is_address_taken(block) {
            let lines: Vec<Value> = function.lines(block).map(|(value, _)| value).collect();
            lines.into_iter().for_each(|value| function.remove(value));
            function.insert(Place::End(block), Inst::Unreachable, Type::Void, "");
        } else {
            function.remove_block(block);
        }
    }
    !dead.is_empty()
}
