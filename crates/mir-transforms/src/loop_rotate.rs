//! `loop-rotate`: turn `while (test) body` into `if (test) do body while (test)`.
//!
//! ```text
//! head:                                     entry:
//!   %i = phi [ 0, %entry ], [ %j, %body ]     %more.first = icmp slt i32 0, %n
//!   %more = icmp slt i32 %i, %n               br i1 %more.first, label %body, label %exit
//!   br i1 %more, label %body, label %exit   body:
//! body:                                       %i = phi [ 0, %entry ], [ %j, %body ]
//!   %j = add i32 %i, 1                        %j = add i32 %i, 1
//!   br label %head                            %more = icmp slt i32 %j, %n
//!                                             br i1 %more, label %body, label %exit
//! ```
//!
//! A trip then takes one branch instead of two, and a loop that is entered is sure to run its body.
//! The way in gets a copy of the header, which leaves the original at the bottom of the loop.

use mir_ir::{Block, Function, Inst, Value};
use mir_ssa::{Flow, Loop};

use crate::duplicate::{Copier, copy_size};
use crate::{Decision, PassContext, Refusal, simplifycfg};

/// The most instructions that rotating one loop may copy.
const MAX_HEADER_SIZE: usize = 16;

struct Rotation {
    preheader: Block,
    header: Block,
    latch: Block,
    /// It takes the header's source line, or remarks on this loop would point at the inner one.
    added_preheader: Option<Block>,
}

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let (flow, mut rotations) = (cx.flow(function), Vec::new());
    for l in flow.loops().filter(|&l| tests_at_top(&flow, l)) {
        match plan(&flow, l) {
            Ok(rotation) => {
                cx.remark(function, rotation.header, Decision::Rotated);
                rotations.push(rotation);
            }
            Err(refusal) => cx.remark(function, flow.header(l), refusal),
        }
    }
    let mut copier = Copier::default();
    for Rotation { preheader, header, latch, added_preheader } in rotations {
        if let Some(block) = added_preheader {
            function.inherit_block_position(block, header);
        }
        copier.copy(function, preheader, header, ".first");
        if let [Some((old, _)), Some((new, _))] =
            [latch, header].map(|block| function.terminator(block))
        {
            function.copy_loop_annotation(old, new);
        }
    }
    let changed = copier.finish(function, cx);
    if changed {
        simplifycfg::merge_blocks(function, cx);
    }
    changed
}

fn tests_at_top(flow: &Flow, l: Loop) -> bool {
    let exits = |block| flow.function().successors(block).iter().any(|&to| !flow.contains(l, to));
    matches!(flow.function().terminator(flow.header(l)), Some((_, Inst::Branch(..))))
        && exits(flow.header(l))
        && !flow.latches(l).iter().any(|&latch| exits(latch))
}

fn plan(flow: &Flow, l: Loop) -> Result<Rotation, Refusal> {
    let (preheader, latch) = flow.preheader(l).zip(flow.latch(l)).ok_or(Refusal::NotSimple)?;
    let header = flow.header(l);
    if flow.function().insts(header).any(|(value, _)| is_promised_parallel(flow.function(), value))
    {
        return Err(Refusal::HeaderIsParallel);
    }
    match copy_size(flow.function(), header).ok_or(Refusal::HeaderPinned)? {
        ..=MAX_HEADER_SIZE => {
            Ok(Rotation { preheader, header, latch, added_preheader: added_preheader(flow, l) })
        }
        size => Err(Refusal::HeaderTooLarge { size, limit: MAX_HEADER_SIZE }),
    }
}

/// The block that will head `l`, if it was added before an inner loop and so shares that loop's line.
fn added_preheader(flow: &Flow, l: Loop) -> Option<Block> {
    let function = flow.function();
    let &next = function.successors(flow.header(l)).iter().find(|&&to| flow.contains(l, to))?;
    let has_its_line = |&to: &Block| function.block_span(to) == function.block_span(next);
    function.successors(next).iter().any(has_its_line).then_some(next)
}

/// Whether metadata says that this access depends on none of another trip. Rotation moves it to the
/// end of the trip before, away from those of its own.
fn is_promised_parallel(function: &Function, access: Value) -> bool {
    let metadata = function.annotations(access);
    metadata.contains("!llvm.access.group") || metadata.contains("!llvm.mem.parallel_loop_access")
}
