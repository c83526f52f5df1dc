//! `hoist-inputs`: the part of `licm` that hoists a loop's fixed loads, but not its arithmetic.
//!
//! ```text
//! loop:                                   preheader:
//!   %n = load i32, ptr @size        to      %n = load i32, ptr @size
//!   %last = and i32 %n, 7                 loop:
//!                                           %last = and i32 %n, 7
//! ```
//!
//! `closed-form` needs the load outside. It needs the arithmetic inside, as it reads only a little of
//! what comes before a loop. An inner loop keeps its loads: it would be solved apart from its nest, and
//! a `freeze` in its formula could keep the rest from being solved.
//!
//! Sound because `licm` would make each of these moves too.

use mir_ir::{Function, Inst, ValueMap};
use mir_ssa::{Flow, Loop};

use super::memory::Memory;
use crate::PassContext;

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    super::hoist(function, cx, inputs)
}

/// What is no integer arithmetic in the outermost loop of a nest, and all that it is made from.
/// A loop that writes has no closed form, so the nests are those inside it.
fn inputs(flow: &Flow, memory: &Memory) -> ValueMap<bool> {
    let function = flow.function();
    let only_computes = |l: Loop| !memory.is_written_by(l);
    let is_in_a_root = |block| {
        flow.loop_of(block)
            .is_some_and(|l| only_computes(l) && !flow.parent(l).is_some_and(only_computes))
    };
    let is_foreign = |inst: &Inst| match inst.is_arithmetic() {
        true => inst.operands().iter().any(|&operand| function.ty(operand).is_ptr()),
        false => !inst.is_branch(),
    };
    let mut pending = Vec::new();
    for &block in flow.order().iter().filter(|&&block| is_in_a_root(block)) {
        // Only a header is sure to run.
        let may_move =
            |value| flow.loop_headed_by(block).is_some() || function.effects(value).is_empty();
        let insts =
            function.insts(block).filter(|&(value, inst)| is_foreign(inst) && may_move(value));
        pending.extend(insts.map(|(value, _)| value));
    }
    let mut is_input = ValueMap::<bool>::default();
    while let Some(value) = pending.pop() {
        // A phi never moves, so nothing need move for its sake.
        if function.phi(value).is_none()
            && function.block_of(value).is_some_and(is_in_a_root)
            && !std::mem::replace(&mut is_input[value], true)
        {
            pending.extend(function.operands(value));
        }
    }
    is_input
}
