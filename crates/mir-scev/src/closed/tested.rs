//! The values that the branches of a loop show not to be poison.
//!
//! ```text
//! %next = add nsw i32 %i, 1
//! %more = icmp slt i32 %next, %n
//! br i1 %more, label %loop, label %exit       ; undefined if %more, %next, %n or %i is poison
//! ```
//!
//! Sound for a loop without effects, since each of its trips then gets to an exit or to the latch.

use mir_ir::{Block, Inst, Value};
use mir_ssa::{Flow, Loop};
use rustc_hash::FxHashSet;

/// How many values are followed back from one branch.
const REACH: usize = 32;

#[derive(Default)]
pub(super) struct Tested {
    /// On each trip that starts.
    pub on_each_trip: FxHashSet<Value>,
    /// On each trip that takes the back edge.
    pub before_going_on: FxHashSet<Value>,
}

impl Tested {
    pub fn new(flow: &Flow, l: Loop, latch: Block) -> Tested {
        let mut tested = Tested::default();
        let dominators = std::iter::successors(Some(latch), |&block| flow.idom(block));
        for block in dominators.take_while(|&block| flow.contains(l, block)) {
            let required = required_by(flow, block);
            if flow.exit_edges(l).iter().all(|&(from, _)| flow.dominates(block, from)) {
                tested.on_each_trip.extend(&required);
            }
            tested.before_going_on.extend(required);
        }
        tested
    }
}

/// The values whose poison makes the branch of `block` undefined, the first time that it runs.
fn required_by(flow: &Flow, block: Block) -> Vec<Value> {
    let function = flow.function();
    let branch = function.terminator(block);
    let mut required =
        Vec::from_iter(branch.iter().flat_map(|it| function.required_operands(it.0)));
    // A block that each way round its loop passes is first run with the phis at their starts.
    let own = flow
        .loop_of(block)
        .filter(|&own| flow.latch(own).is_some_and(|latch| flow.dominates(block, latch)));
    for next in 0..REACH {
        let Some(&value) = required.get(next) else { break };
        match (function.inst(value), own) {
            (Some(Inst::Phi(phi)), Some(own))
                if function.block_of(value) == Some(flow.header(own)) =>
            {
                required.extend(flow.entering(own).and_then(|before| phi.get(before)));
            }
            (inst, _) => required.extend(inst.map_or(&[][..], Inst::poison_sources)),
        }
    }
    required
}
