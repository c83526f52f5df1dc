//! Threading: an edge that decides the next branch goes straight to its outcome.
//!
//! ```text
//! join:                                             ; `a && b`, or a `match` on a fresh `Option`
//!   %both = phi i1 [ false, %a.fails ], [ %b, %b.tested ]
//!   br i1 %both, label %then, label %else           ; %a.fails can go to %else
//! ```
//!
//! The edge gets its own copy of the block, ending in a jump. A loop's header is never copied, since
//! that would give the loop a second way in.

use mir_ir::{Block, Constant, Function, Inst, Value};
use mir_ssa::Flow;
use smallvec::SmallVec;

use super::{MAX_FAN, can_redirect, decided_target, has_narrow_phis, narrow_branch};
use crate::PassContext;
use crate::duplicate::{Copier, copy_size};

/// The most instructions that threading one edge may copy.
const MAX_SIZE: usize = 6;

pub(super) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let (flow, mut threads) = (cx.flow(function), Vec::new());
    for &block in flow.order().iter().filter(|&&block| is_candidate(&flow, block)) {
        for &from in flow.predecessors(block).iter().filter(|&&from| can_redirect(function, from)) {
            // A second latch would only be merged with the first again.
            let outcome = outcome(function, from, block).filter(|&to| !flow.dominates(to, block));
            threads.extend(outcome.map(|to| (from, block, to)));
        }
    }
    let mut copier = Copier::default();
    // In order, so that the edges out of a block are as planned when it is copied.
    for (from, block, to) in threads {
        let copy = copier.copy(function, from, block, ".thread");
        narrow_branch(function, copy, Inst::Jump(to));
    }
    copier.finish(function, cx)
}

fn is_candidate(flow: &Flow, block: Block) -> bool {
    let (function, sources) = (flow.function(), flow.predecessors(block));
    let is_constant = |(_, value)| function.as_int(value).is_some();
    (2..=MAX_FAN).contains(&sources.len())
        && function.successors(block).len() > 1
        && function.phis(block).any(|(_, phi)| phi.entries().any(is_constant))
        && sources.iter().all(|&from| flow.position(from) < flow.position(block))
        && can_redirect(function, block)
        && copy_size(function, block).is_some_and(|size| size <= MAX_SIZE)
        && function.successors(block).iter().all(|&to| has_narrow_phis(function, to))
}

/// Where `block` goes when it is entered `from` a predecessor, if constants decide that.
fn outcome(function: &Function, from: Block, block: Block) -> Option<Block> {
    let mut computed = SmallVec::<[(Value, Constant); MAX_SIZE]>::new();
    let known = |computed: &[(Value, Constant)], value| match function.phi(value) {
        Some(phi) if function.block_of(value) == Some(block) => {
            function.as_constant(phi.get(from)?).cloned()
        }
        _ => {
            let found = computed.iter().find(|(other, _)| *other == value);
            found.map(|(_, constant)| constant).or(function.as_constant(value)).cloned()
        }
    };
    for (value, _) in function.insts(block) {
        if let Some(Ok(constant)) = function.evaluate(value, |operand| known(&computed, operand)) {
            computed.push((value, constant));
        }
    }
    decided_target(function.terminator(block)?.1, |value| {
        known(&computed, value)?.as_int().cloned()
    })
}
