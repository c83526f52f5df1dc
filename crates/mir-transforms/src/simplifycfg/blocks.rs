//! Removing blocks that add only a jump.

use mir_ir::{Block, BlockMap, Function, Inst, Phi, Place, Replacements, Type, Value};
use mir_ssa::{Flow, debugger};
use rustc_hash::FxHashSet;

use super::{can_redirect, has_narrow_phis, jump_target, retreats};
use crate::PassContext;

/// Joins each block to a sole predecessor that jumps to it, and drops the phis that have one entry.
/// No block may be unreachable.
pub(crate) fn merge_blocks(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let (mut replacements, mut joins) = (Replacements::default(), Vec::new());
    for &block in flow.order() {
        let [from] = *flow.predecessors(block) else { continue };
        if !(cx.keeps_loop_forms() && flow.leaves_loop(from, block)) {
            for (value, phi) in function.phis(block) {
                phi.entries().for_each(|(_, only)| replacements.insert(value, only));
            }
        }
        if jump_target(function, from).is_some() && !needs_own_start(function, block) {
            joins.push((from, block));
        }
    }
    function.replace_uses(&mut replacements);
    replacements.replaced().iter().for_each(|&phi| function.remove(phi));

    let (mut merged_into, mut lines) = (BlockMap::<Option<Block>>::default(), Vec::<Value>::new());
    let mut targets = FxHashSet::<Block>::default();
    for &(from, block) in &joins {
        let head = merged_into[from].unwrap_or(from);
        merged_into[block] = Some(head);
        targets.extend(function.successors(block));
        lines.extend(function.lines(block).map(|(value, _)| value));
        let Some((jump, _)) = function.terminator(head) else { continue };
        lines.drain(..).for_each(|value| function.place(value, Place::Before(jump)));
        function.remove(jump);
        function.remove_block(block);
    }
    for target in targets {
        function.edit_phis(target, |phi| {
            *phi = phi
                .entries()
                .map(|(from, value)| (merged_into[from].unwrap_or(from), value))
                .collect();
        });
    }
    !joins.is_empty() || !replacements.replaced().is_empty()
}

/// Whether `block` has an address, or makes a token: one for convergence must come first of its kind.
fn needs_own_start(function: &Function, block: Block) -> bool {
    function.is_address_taken(block)
        || function.insts(block).any(|(value, _)| function.ty(value) == Type::Token)
}

/// Sends the predecessors of each block that only jumps straight to its target.
pub(super) fn bypass_blocks(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let mut edges = Vec::new();
    // From the end, so that an edge passes a whole chain of such blocks in one move.
    for &block in flow.order().iter().rev().filter(|&&block| can_bypass(&flow, cx, block)) {
        let is_latch =
            jump_target(function, block).is_some_and(|target| flow.dominates(target, block));
        edges.extend(flow.predecessors(block).iter().map(|&from| (from, block, is_latch)));
    }
    let (mut last_bypassed, mut new_latches) = (None, FxHashSet::default());
    for (from, block, is_latch) in edges {
        let Some(target) = jump_target(function, block) else { continue };
        // A phi has one entry for `from`, so an edge that exists already must bring the same values.
        let agrees =
            |(_, phi): (Value, &Phi)| phi.get(from).is_none_or(|old| Some(old) == phi.get(block));
        if !can_redirect(function, from)
            || !has_narrow_phis(function, target)
            || !function.phis(target).all(agrees)
            // One branch has the metadata of one back edge.
            || is_latch && !new_latches.insert(from)
        {
            continue;
        }
        function.edit_phis(target, |phi| {
            phi.get(block).into_iter().for_each(|value| phi.set(from, value))
        });
        function.redirect(from, block, target);
        // The edges of one block are listed together.
        if last_bypassed.replace(block) != Some(block) {
            let last_phi = function.phis(target).last().map(|(phi, _)| phi);
            let place = last_phi.map_or(Place::Start(target), Place::After);
            debugger::retire(function, &debugger::records_in(function, &[block]), place);
            debugger::save_declarations(function, block);
        }
        if let ([Some((old, _)), Some((new, _))], true) =
            ([block, from].map(|b| function.terminator(b)), is_latch)
        {
            function.copy_loop_annotation(old, new);
        }
    }
    last_bypassed.is_some() | mir_ssa::remove_unreachable(function, &mut cx.flows)
}

fn can_bypass(flow: &Flow, cx: &PassContext, block: Block) -> bool {
    let Some((_, &Inst::Jump(target))) = flow.function().insts(block).next() else { return false };
    let sources = flow.predecessors(block);
    let is_exit = || sources.iter().any(|&from| flow.leaves_loop(from, block));
    match flow.loop_headed_by(target) {
        // An empty cycle must stay, and is the only way in which a bypass could go round for ever.
        _ if sources.last().is_some_and(|&from| flow.position(from) >= flow.position(block)) => {
            false
        }
        // A loop keeps its one latch and its one way in.
        Some(l) => {
            matches!(*sources, [from] if jump_target(flow.function(), from).is_none())
                && can_redirect(flow.function(), sources[0])
                && !is_exit()
                // The metadata of one branch cannot speak for a second cycle.
                && retreats(flow, sources[0]).next().is_none()
                && (flow.contains(l, block) || !cx.keeps_loop_forms())
        }
        None => !(cx.keeps_loop_forms() && is_exit()),
    }
}
