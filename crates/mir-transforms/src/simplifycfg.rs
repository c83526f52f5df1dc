//! `simplifycfg`: fewer blocks and fewer branches.
//!
//! A round takes five steps, each a sweep that feeds the next:
//!
//! 1. Fold the branches that have one way to go, and remove the code that this cuts off.
//! 2. Join each block to a predecessor that only jumps to it (`blocks.rs`).
//! 3. Send an edge that decides the next branch straight to its outcome (`thread.rs`).
//! 4. Turn `&&` and `||` (`logic.rs`), and small diamonds and triangles (`select.rs`), into selects.
//! 5. Go round the blocks that only jump (`blocks.rs`).
//!
//! No step gives a loop a second way in, and none removes a cycle that can run.

mod blocks;
mod logic;
mod select;
mod thread;

pub(crate) use blocks::merge_blocks;
use mir_ir::{Block, Function, Inst, Int, Place, Predicate, Switch, Type, Value};
use mir_ssa::{Flow, LoopMap};

use crate::PassContext;

/// Each round undoes one level of nested `if`, `&&` or `||`.
const MAX_ROUNDS: usize = 8;

/// A step that handles edges one at a time leaves wider phis and switches alone, to stay linear.
const MAX_FAN: usize = 128;

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let dropped = drop_stale_loop_metadata(function, cx);
    let round = |_: &usize| {
        fold_branches(function)
            | mir_ssa::remove_unreachable(function, &mut cx.flows)
            | merge_blocks(function, cx)
            // Selects wait until threading is done, because they would hide its constants.
            | (thread::run(function, cx) || (logic::run(function, cx) | select::run(function, cx)))
            | blocks::bypass_blocks(function, cx)
            | drop_stale_loop_metadata(function, cx)
    };
    dropped | ((0..MAX_ROUNDS).take_while(round).count() > 0)
}

/// Whether the phis of `block` are cheap to edit one entry at a time.
pub(crate) fn has_narrow_phis(function: &Function, block: Block) -> bool {
    function.phis(block).next().is_none_or(|(_, phi)| phi.entries().len() <= MAX_FAN)
}

/// Whether the edges of `block` may be redirected, and are few enough to do so one at a time.
pub(crate) fn can_redirect(function: &Function, block: Block) -> bool {
    let terminator = function.terminator(block);
    terminator.is_some_and(|(_, inst)| inst.is_branch() && inst.successors().len() <= MAX_FAN)
}

/// The block that `block` jumps to without a condition.
fn jump_target(function: &Function, block: Block) -> Option<Block> {
    if let (_, &Inst::Jump(target)) = function.terminator(block)? { Some(target) } else { None }
}

/// Where `block` goes back to: the headers of its loops, and ways into irreducible cycles.
fn retreats<'a>(flow: &'a Flow, block: Block) -> impl Iterator<Item = Block> + 'a {
    let successors = flow.function().successors(block).iter().copied();
    successors.filter(move |&to| flow.position(to) <= flow.position(block))
}

/// Ends `block` with `branch` instead, and takes it out of the phis that it no longer reaches.
pub(crate) fn narrow_branch(function: &mut Function, block: Block, branch: Inst) {
    let Some((terminator, old)) = function.terminator(block) else { return };
    let mut lost = old.successors().to_vec();
    lost.sort_unstable();
    lost.dedup();
    for target in lost.into_iter().filter(|target| !branch.successors().contains(target)) {
        function.edit_phis(target, |phi| _ = phi.remove(block));
    }
    *function.inst_mut(terminator) = branch;
    function.drop_annotations(terminator);
}

/// A branch must not lend `mustprogress` to a cycle that has no such promise, once edits have made
/// that a loop with this latch. So it keeps the mark only if it closes one promising loop alone.
pub(crate) fn drop_stale_loop_metadata(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let mut promises = LoopMap::default();
    flow.loops().for_each(|l| promises[l] = flow.promises_progress(l));
    let is_stale = |&block: &Block| {
        let (branch, _) = function.terminator(block)?;
        function.promises(branch).must_progress.then_some(())?;
        let is_covered =
            |to| flow.loop_headed_by(to).is_some_and(|l| promises[l] && flow.contains(l, block));
        let mut targets = retreats(&flow, block);
        let header = targets.next().filter(|&first| targets.all(|other| other == first));
        (!header.is_some_and(is_covered)).then_some(branch)
    };
    let stale: Vec<Value> = flow.order().iter().filter_map(is_stale).collect();
    stale.iter().for_each(|&branch| function.drop_annotations(branch));
    !stale.is_empty()
}

fn fold_branches(function: &mut Function) -> bool {
    let mut changed = false;
    let mut cursor = Some(function.entry());
    while let Some(block) = cursor {
        cursor = function.next_block(block);
        let Some((terminator, inst)) = function.terminator(block) else { continue };
        let branch = match *inst {
            Inst::Branch(_, [a, b]) if a == b => Inst::Jump(a),
            _ if let Some(target) =
                decided_target(inst, |value| function.as_int(value).cloned()) =>
            {
                Inst::Jump(target)
            }
            Inst::Switch(ref switch) => match as_two_ways(function, switch) {
                Some((None, other)) => Inst::Jump(other),
                Some((Some((case, target)), other)) => {
                    let test = Inst::ICmp(Predicate::Eq, [switch.value(), function.int(case)]);
                    let test = function.insert(Place::Before(terminator), test, Type::BOOL, "");
                    function.inherit_position(test, terminator);
                    Inst::Branch(test, [target, other])
                }
                None => continue,
            },
            _ => continue,
        };
        narrow_branch(function, block, branch);
        changed = true;
    }
    changed
}

/// Where a conditional `branch` goes if the value that it tests is `known`.
pub(crate) fn decided_target(branch: &Inst, known: impl Fn(Value) -> Option<Int>) -> Option<Block> {
    match *branch {
        Inst::Branch(condition, targets) => Some(targets[usize::from(known(condition)?.is_zero())]),
        Inst::Switch(ref switch) => Some(switch.target(&known(switch.value())?)),
        _ => None,
    }
}

/// A switch as at most one case and a block for all other values. If the default is `unreachable`,
/// as rustc's is for an `enum`, the last case takes its place.
fn as_two_ways(function: &Function, switch: &Switch) -> Option<(Option<(Int, Block)>, Block)> {
    let is_dead_end =
        matches!(function.insts(switch.default()).next(), Some((_, Inst::Unreachable)));
    let last = is_dead_end.then(|| switch.cases().last()).flatten();
    let other = last.map_or(switch.default(), |(_, target)| target);
    let mut cases = switch.cases().filter(|&(_, target)| target != other);
    let case = cases.next().map(|(case, target)| (case.clone(), target));
    cases.next().is_none().then_some((case, other))
}
