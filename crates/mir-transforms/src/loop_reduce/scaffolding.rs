//! Takes down the blocks that were added for this pass and that it left empty.
//!
//! ```text
//! exit.loopexit:                                      exit:
//!   %r.ph = phi [ %a, %loop ], [ %b, %latch ]           %r = phi [ 0, %entry ], [ %a, %loop ],
//!   br label %exit                              =>               [ %b, %latch ]
//! exit:
//!   %r = phi [ 0, %entry ], [ %r.ph, %exit.loopexit ]
//! ```
//!
//! Code generation comes next, and it lays out blocks and allocates registers worse with them, even
//! in loops that the pass has refused. Sound because each path loses only a jump.

use mir_ir::{Block, BlockMap, Function, Id, Inst, Replacements, Uses, Value};

use crate::PassContext;
use crate::expand::only_entry;
use crate::simplifycfg::{can_redirect, has_narrow_phis};

pub(super) fn take_down(function: &mut Function, cx: &mut PassContext) -> bool {
    if cx.keeps_loop_forms() || function.block_capacity() == cx.blocks_before_forms {
        return false;
    }
    let (flow, uses) = (cx.flow(function), Uses::new(function));
    let mut added = flow.order().to_vec();
    added.retain(|block| block.index() >= cx.blocks_before_forms);
    let mut sources = BlockMap::<Vec<Block>>::default();
    added.iter().for_each(|&block| sources[block] = flow.predecessors(block).to_vec());

    // The latest goes first, so each edge that comes back is one that was split.
    added.sort_unstable_by_key(|block| std::cmp::Reverse(block.index()));
    let (mut replacements, mut bypassed) = (Replacements::default(), Vec::new());
    for block in added {
        let mut from = std::mem::take(&mut sources[block]);
        let Some(target) = way_through(function, &uses, block) else { continue };
        from.retain(|&from| !function.successors(from).is_empty());
        if from.iter().all(|&from| can_redirect(function, from)) {
            for (phi, _) in function.phis(block) {
                only_entry(function, phi).inspect(|&only| replacements.insert(phi, only));
            }
            bypass(function, &from, block, target);
            sources[target].append(&mut from);
            bypassed.push(block);
        }
    }
    function.replace_uses(&mut replacements);
    bypassed.iter().for_each(|&block| function.remove_block(block));
    !bypassed.is_empty()
}

/// Where `block` jumps, if it does nothing else but choose values for the phis there.
fn way_through(function: &Function, uses: &Uses, block: Block) -> Option<Block> {
    let first = function.insts(block).find(|(_, inst)| !matches!(inst, Inst::Phi(_)));
    let (_, &Inst::Jump(target)) = first? else { return None };
    let is_passed_on = |value: Value, user: Value| {
        let mut entries = function.phi(user).into_iter().flat_map(|phi| phi.entries());
        function.block_of(user) == Some(target)
            && function.phi(user).is_some()
            && entries.all(|(from, entry)| entry != value || from == block)
    };
    let can_go = |phi| {
        only_entry(function, phi).is_some() || uses.of(phi).iter().all(|&it| is_passed_on(phi, it))
    };
    let is_narrow = [block, target].iter().all(|&block| has_narrow_phis(function, block));
    (is_narrow && function.phis(block).all(|(phi, _)| can_go(phi))).then_some(target)
}

fn bypass(function: &mut Function, sources: &[Block], block: Block, target: Block) {
    for phi in function.phis(target).map(|(phi, _)| phi).collect::<Vec<_>>() {
        let Some(value) = function.phi_mut(phi).remove(block) else { continue };
        let choice = function.phi(value).filter(|_| function.block_of(value) == Some(block));
        let entry = |&from: &Block| (from, choice.and_then(|phi| phi.get(from)).unwrap_or(value));
        let entries: Vec<_> = sources.iter().map(entry).collect();
        function.phi_mut(phi).extend(entries);
    }
    sources.iter().for_each(|&from| function.redirect(from, block, target));
    // It is no source any more, should `target` go too.
    if let Some((jump, _)) = function.terminator(block) {
        *function.inst_mut(jump) = Inst::Unreachable;
    }
}
