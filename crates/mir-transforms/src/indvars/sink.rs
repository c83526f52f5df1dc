//! Sinking: what is computed before a loop and used only after it need not be held during it.
//!
//! Only pure instructions move, from the preheader to the one exit. Sound because their operands
//! dominate both places, and the exit dominates every use. Calls stay, since in a Windows exception
//! handler a call must name the handler.

use std::cell::LazyCell;

use mir_ir::{Block, Function, Inst, Place, Value, ValueMap};
use mir_ssa::{Flow, debugger};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Decision, PassContext};

pub(super) fn sink_invariants(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let moves = find_moves(&flow);
    if moves.is_empty() {
        return false;
    }
    let exit_of = FxHashMap::from_iter(moves.iter().copied());
    let is_too_early =
        |value, block| exit_of.get(&value).is_some_and(|&exit| !flow.dominates(exit, block));
    for record in debugger::records_naming(function, is_too_early) {
        debugger::forget(function, record);
    }
    for moves in moves.chunk_by(|a, b| a.1 == b.1) {
        let mut place = Place::AfterPhis(moves[0].1);
        for &(value, _) in moves {
            cx.remark(function, value, Decision::Sunk);
            debugger::move_away(function, value, place);
            place = Place::Before(value);
        }
    }
    true
}

/// Each instruction with its new block, users before what they use.
fn find_moves(flow: &Flow) -> Vec<(Value, Block)> {
    let (function, mut moves) = (flow.function(), Vec::new());
    let phi_sources = LazyCell::new(|| find_phi_sources(flow));
    // Anything else would move into the next loop's preheader, and on again each time.
    let is_final =
        |exit| !function.successors(exit).iter().any(|&to| flow.loop_headed_by(to).is_some());
    for l in flow.loops().filter(|&l| flow.is_simple(l)) {
        let (Some(preheader), &[(_, exit)]) = (flow.preheader(l), flow.exit_edges(l)) else {
            continue;
        };
        if !is_final(exit) || function.insts(exit).any(|(_, inst)| inst.is_exception_pad()) {
            continue;
        }
        let pure: Vec<Value> = function
            .insts(preheader)
            .filter(|&(value, inst)| {
                function.effects(value).is_empty() && !matches!(inst, Inst::Call(_))
            })
            .map(|(value, _)| value)
            .collect();
        let mut sunk = FxHashSet::default();
        for &value in pure.iter().rev() {
            let is_after = |&user: &Value| {
                let site = match function.phi(user) {
                    Some(_) => phi_sources[value],
                    None => function.block_of(user),
                };
                sunk.contains(&user) || site.is_some_and(|site| flow.dominates(exit, site))
            };
            let users = flow.users(value);
            if !users.is_empty() && users.iter().all(is_after) {
                sunk.insert(value);
                moves.push((value, exit));
            }
        }
    }
    moves
}

/// For each value, the block that dominates all the edges by which it enters a phi.
fn find_phi_sources(flow: &Flow) -> ValueMap<Option<Block>> {
    let mut sources = ValueMap::<Option<Block>>::default();
    let phis = flow.order().iter().flat_map(|&block| flow.function().phis(block));
    for (from, value) in phis.flat_map(|(_, phi)| phi.entries()) {
        sources[value] = Some(sources[value].map_or(from, |it| flow.common_dominator(it, from)));
    }
    sources
}
