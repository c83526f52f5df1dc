//! Two branches that share an outcome become one.
//!
//! ```text
//!   br i1 %a, label %then, label %second
//! second:                                          %b = icmp eq i32 %r, 0
//!   %b = icmp eq i32 %r, 0                   to    %either = select i1 %a, i1 true, i1 %b
//!   br i1 %b, label %then, label %else             br i1 %either, label %then, label %else
//! ```
//!
//! The `if` that this leaves can then become a select itself. It takes a `select` and not an `or`,
//! because `%b` may be poison when `%a` decides. The exits of a loop stay apart, to be counted apart.

use mir_ir::{Block, BlockMap, Function, Inst, Place, Type, Value};
use mir_ssa::Flow;

use super::has_narrow_phis;
use super::select::{can_run_early, run_early};
use crate::PassContext;

struct Pair {
    first: Block,
    second: Block,
    /// The first branch and its condition, then the same of the second.
    branches: [(Value, Value); 2],
    /// Where the second goes if its condition is true and if it is false.
    targets: [Block; 2],
    /// The index of the shared outcome among the targets of each.
    shared: [usize; 2],
}

pub(super) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let (flow, mut pairs) = (cx.flow(function), Vec::<Pair>::new());
    // A block takes part in one pair a round.
    let mut is_taken = BlockMap::<bool>::default();
    for &first in flow.order() {
        if let Some(pair) =
            (0..2).find_map(|side| find(&flow, first, side).filter(|_| !is_taken[first]))
        {
            is_taken[pair.second] = true;
            pairs.push(pair);
        }
    }
    pairs.iter().for_each(|pair| combine(function, pair));
    !pairs.is_empty()
}

fn find(flow: &Flow, first: Block, side: usize) -> Option<Pair> {
    let function = flow.function();
    let (upper, &Inst::Branch(a, outcomes)) = function.terminator(first)? else { return None };
    let (common, second) = (outcomes[side], outcomes[1 - side]);
    let (lower, &Inst::Branch(b, targets)) = function.terminator(second)? else { return None };
    let shared = [side, targets.iter().position(|&target| target == common)?];
    let is_plain = |&to: &Block| {
        !flow.leaves_loop(first, to)
            && flow.loop_headed_by(to).is_none()
            && has_narrow_phis(function, to)
    };
    let fits = targets[0] != targets[1]
        && targets.iter().all(is_plain)
        && can_run_early(flow, second)
        && function.phis(common).all(|(_, phi)| phi.get(first) == phi.get(second));
    fits.then_some(Pair { first, second, branches: [(upper, a), (lower, b)], targets, shared })
}

fn combine(function: &mut Function, pair: &Pair) {
    let Pair { first, second, branches: [(upper, a), (lower, b)], targets, shared } = *pair;
    run_early(function, second, first);
    let mut operands = [a, b, b];
    operands[1 + shared[0]] = function.int((shared[1] == 0).into());
    let condition = function.insert(Place::Before(upper), Inst::Select(operands), Type::BOOL, "");
    function.inherit_position(condition, lower);
    *function.inst_mut(upper) = Inst::Branch(condition, targets);
    function.drop_annotations(upper);
    function.edit_phis(targets[shared[1]], |phi| _ = phi.remove(second));
    function.edit_phis(targets[1 - shared[1]], |phi| phi.rename(second, first));
    function.remove_block(second);
}
