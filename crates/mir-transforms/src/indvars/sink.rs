//! Sinking: what is computed before a loop and used only after it need not be held during it.
//!
//! Only pure instructions move, from the preheader to the one exit. Sound because their operands
//! dominate both places, and the exit dominates every use.

use mir_ir::{Block, Function, Place, Value};
use mir_ssa::Flow;
use rustc_hash::FxHashSet;

use crate::{Decision, PassContext};

pub(super) fn sink_invariants(function: &mut Function, cx: &mut PassContext) -> bool {
    let moves = find_moves(&cx.flow(function));
    for moves in moves.chunk_by(|a, b| a.1 == b.1) {
        let mut place = Place::AfterPhis(moves[0].1);
        for &(value, _) in moves {
            cx.remark(function, value, Decision::Sunk);
            function.place(value, place);
            place = Place::Before(value);
        }
    }
    !moves.is_empty()
}

/// Each instruction with its new block, users before what they use.
fn find_moves(flow: &Flow) -> Vec<(Value, Block)> {
    let (function, mut moves) = (flow.function(), Vec::new());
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
            .map(|(value, _)| value)
            .filter(|&v| function.effects(v).is_empty())
            .collect();
        let mut sunk = FxHashSet::default();
        for &value in pure.iter().rev() {
            let is_after = |&user: &Value| match function.phi(user) {
                Some(phi) => {
                    phi.entries().all(|(from, entry)| entry != value || flow.dominates(exit, from))
                }
                None => {
                    sunk.contains(&user)
                        || function.block_of(user).is_some_and(|b| flow.dominates(exit, b))
                }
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
