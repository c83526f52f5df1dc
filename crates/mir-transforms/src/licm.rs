//! `licm`: compute what a loop does not change before the loop.
//!
//! ```text
//! loop:                                   preheader:
//!   %area = mul nsw i32 %w, %h      to      %area = mul nsw i32 %w, %h
//!   %next = add i32 %sum, %area           loop:
//!                                           %next = add i32 %sum, %area
//! ```
//!
//! An instruction without effects goes straight to the outermost loop in which its operands are
//! fixed. It keeps its flags: its operands and users are the same, so each user sees what it saw.
//! One that can trap or reads memory leaves only its own loop, and only if the first trip is sure to
//! run it and the loop cannot write what it reads.

pub(crate) mod inputs;
mod memory;

use mir_ir::{Block, Effects, Function, Place, Type, Value, ValueMap};
use mir_ssa::{Flow, Loop, debugger};

use self::memory::Memory;
use crate::{Decision, PassContext, Refusal};

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    hoist(function, cx, |flow, _| ValueMap::filled(true, flow.function().value_capacity()))
}

/// Moves those of the values that `choose` marks which can leave their loop.
fn hoist(
    function: &mut Function,
    cx: &mut PassContext,
    choose: fn(&Flow, &Memory) -> ValueMap<bool>,
) -> bool {
    let flow = cx.flow(function);
    if flow.loops().len() == 0 {
        return false;
    }
    let memory = Memory::new(&flow);
    let is_chosen = choose(&flow, &memory);
    let (mut moves, mut moved_to) = (Vec::new(), ValueMap::<Option<Block>>::default());
    // The loops around the block, the outermost first.
    let mut around = Vec::new();
    for &block in flow.order() {
        let Some(innermost) = flow.loop_of(block) else { continue };
        around.truncate(flow.depth(innermost) as usize - 1);
        around.push(innermost);
        let mut is_sure_to_run = block == flow.header(innermost);
        for (value, inst) in function.insts(block) {
            let effects = function.effects(value);
            is_sure_to_run &= effects.falls_through();
            let home = |&operand: &Value| moved_to[operand].or(function.block_of(operand));
            let is_fixed_in = |&l: &Loop| {
                !inst.operands().iter().filter_map(home).any(|home| flow.contains(l, home))
            };
            let is_movable = (Effects::READS | Effects::TRAPS).contains(effects)
                && !matches!(function.ty(value), Type::Void | Type::Token);
            if !is_movable || !is_chosen[value] || !is_fixed_in(&innermost) {
                continue;
            }
            if effects.contains(Effects::READS) && memory.may_change(innermost, inst) {
                cx.remark(function, value, Refusal::MayBeOverwritten);
                continue;
            }
            if !effects.is_empty() && !is_sure_to_run {
                cx.remark(function, value, Refusal::MayTrap);
                continue;
            }
            let staying = match effects.is_empty() {
                true => around.partition_point(|l| !is_fixed_in(l)),
                false => around.len() - 1,
            };
            match around[staying..].iter().find_map(|&l| Some((l, flow.preheader(l)?))) {
                Some((outermost, preheader)) => {
                    let loops = flow.depth(innermost) - flow.depth(outermost) + 1;
                    cx.remark(function, value, Decision::Hoisted { loops });
                    moved_to[value] = Some(preheader);
                    moves.push((value, preheader));
                }
                None => cx.remark(function, value, Refusal::NotSimple),
            }
        }
    }
    for &(value, preheader) in &moves {
        debugger::move_away(function, value, Place::End(preheader));
    }
    !moves.is_empty()
}
