//! Whether a loop has a first trip, and whether it has a second.
//!
//! ```text
//! loop:
//!   %again = phi i1 [ false, %entry ], [ %more, %loop ]
//!   br i1 %again, label %loop, label %exit        ; false on the first trip, so there is no other
//! ```
//!
//! On the first trip each header phi is its start. A walk through the body carries that along, and
//! follows only the edges that what it knows cannot rule out.

use mir_ir::{BinaryOp, Block, Constant, Inst, Int, Value};
use mir_ssa::{Flow, Loop};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simplifycfg::decided_target;

/// The most blocks of one loop that are walked, so that a deep nest costs linear time.
const MAX_BLOCKS: usize = 64;

/// The one target of each branch on a constant. Many loops may ask about one large `switch`.
#[derive(Default)]
pub(super) struct DecidedBranches(FxHashMap<Block, Option<Block>>);

impl DecidedBranches {
    /// Whether every edge to `block` is one that a constant condition rules out.
    pub(super) fn never_reach(&mut self, flow: &Flow, block: Block) -> bool {
        let function = flow.function();
        let known = |value| function.as_int(value).cloned();
        let goes_elsewhere = |&from: &Block| {
            let decide = || decided_target(function.terminator(from)?.1, known);
            self.0.entry(from).or_insert_with(decide).is_some_and(|target| target != block)
        };
        block != function.entry() && flow.predecessors(block).iter().all(goes_elsewhere)
    }
}

/// Whether the first trip of `l` never takes the back edge from `latch`.
pub(super) fn is_the_last(flow: &Flow, l: Loop, latch: Block) -> bool {
    flow.blocks(l).len() <= MAX_BLOCKS
        && !flow.has_irreducible_cycle(l)
        && !first_edges(flow, l).contains(&(latch, flow.header(l)))
}

/// What `inst` is unless it is poison, if its `known` operands leave the others no say.
fn short_circuit(inst: &Inst, known: impl Fn(Value) -> Option<Int>) -> Option<Int> {
    match *inst {
        Inst::Binary(BinaryOp::And | BinaryOp::Mul, pair) => {
            pair.into_iter().filter_map(known).find(Int::is_zero)
        }
        Inst::Binary(BinaryOp::Or, pair) => {
            pair.into_iter().filter_map(known).find(Int::is_all_ones)
        }
        Inst::Select([_, a, b]) => known(a).filter(|a| known(b).as_ref() == Some(a)),
        // Nothing is below the least number, or above the greatest.
        Inst::ICmp(predicate, [a, b]) => {
            let (predicate, limit) = known(b)
                .map(|b| (predicate, b))
                .or_else(|| Some((predicate.swapped(), known(a)?)))?;
            let (sign, width) = (predicate.sign()?, limit.width());
            let [low, high] = [Int::min(width, sign), Int::max(width, sign)]
                .map(|end| predicate.holds(&end, &limit));
            (low == high).then(|| low.into())
        }
        _ => None,
    }
}

/// The edges that the first trip of `l` may take.
fn first_edges(flow: &Flow, l: Loop) -> FxHashSet<(Block, Block)> {
    let (function, header) = (flow.function(), flow.header(l));
    let mut edges: FxHashSet<_> = flow.entering(l).map(|from| (from, header)).into_iter().collect();
    edges.reserve(2 * flow.blocks(l).len());
    let mut values = FxHashMap::<Value, Int>::default();
    for &block in flow.blocks(l) {
        if !flow.predecessors(block).iter().any(|&from| edges.contains(&(from, block))) {
            continue;
        }
        let repeats = block != header && flow.loop_headed_by(block).is_some();
        for (value, inst) in function.insts(block) {
            let known = |value| function.as_int(value).or(values.get(&value)).cloned();
            let result = match inst {
                Inst::Phi(_) if repeats => None,
                Inst::Phi(phi) => {
                    let taken = phi.entries().filter(|&(from, _)| edges.contains(&(from, block)));
                    taken
                        .map(|(_, entry)| known(entry))
                        .reduce(|a, b| a.filter(|a| Some(a) == b.as_ref()))
                        .flatten()
                }
                // What is known may be poison after all, which only a branch rules out.
                Inst::Freeze(_) => None,
                _ => match function.evaluate(value, |operand| known(operand).map(Constant::Int)) {
                    Some(Ok(Constant::Int(int))) => Some(int),
                    _ => short_circuit(inst, known),
                },
            };
            values.extend(result.map(|int| (value, int)));
        }
        let known = |value| function.as_int(value).or(values.get(&value)).cloned();
        let only = function.terminator(block).and_then(|(_, branch)| decided_target(branch, known));
        let targets = function.successors(block).iter().filter(|&&to| only.is_none_or(|b| b == to));
        edges.extend(targets.map(|&to| (block, to)));
    }
    edges
}
