//! `loop-simplify`: a preheader, one latch and dedicated exits for each loop.
//!
//! ```text
//!  a   b                    a   b
//!   \ /                      \ /
//!  head <--+--+         head.preheader
//!   | \    |  |               |
//!   |  c --+  |              head <---- head.backedge
//!   |  |      |               | \          |   |
//!   |  d -----+               |  c --------+   |
//!   |                         |  d ------------+
//!  out <-- elsewhere     out.loopexit --> out <-- elsewhere
//! ```
//!
//! Each is one edit: some of the edges into a block go through a new, empty block instead. Sound
//! because that adds only a jump to each path. An edge from `indirectbr` or `callbr`, or to an
//! exception pad, cannot be split, and its loop stays as it is.

use mir_ir::{Block, Function, Inst, Opcode, Phi, Place, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Flow, FlowCache, Loop, derived_name, remove_unreachable};

/// The edges from `sources` to `target` are to go through a new block.
struct Split {
    target: Block,
    sources: Vec<Block>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Preheader,
    Latch,
    Exit,
}

impl Role {
    /// What is added to the name of the target, and to the names of its phis.
    fn suffixes(self) -> (&'static str, &'static str) {
        match self {
            Role::Preheader => (".preheader", ".ph"),
            Role::Latch => (".backedge", ".be"),
            Role::Exit => (".loopexit", ".ph"),
        }
    }
}

/// Puts every loop that it can in simple form, and returns whether that changed `function`.
pub fn simplify_loops(function: &mut Function, flows: &mut FlowCache) -> bool {
    let flow = flows.flow(function);
    let is_done =
        || flow.reaches_all() && plan_headers(&flow).is_empty() && plan_exits(&flow).is_empty();
    if flow.loops().len() == 0 || is_done() {
        return false;
    }
    let mut changed = remove_unreachable(function, flows);
    // A new preheader or latch can be an exit of another loop, so exits come second.
    for plan in [plan_headers, plan_exits] {
        let mut splits = plan(&flows.flow(function));
        splits.retain(|split| can_split(function, split));
        changed |= !splits.is_empty();
        apply(function, &splits);
    }
    changed
}

/// Whether `l` has a preheader, or will after [`simplify_loops`].
#[doc(hidden)]
pub fn can_have_preheader(flow: &Flow, l: Loop) -> bool {
    plan_preheader(flow, l).is_none_or(|split| can_split(flow.function(), &split))
}

fn plan_headers(flow: &Flow) -> Vec<Split> {
    let mut splits = Vec::new();
    for l in flow.loops() {
        splits.extend(plan_preheader(flow, l));
        if flow.latch(l).is_none() {
            let (target, sources) = (flow.header(l), flow.latches(l).to_vec());
            splits.push(Split { target, sources, role: Role::Latch });
        }
    }
    splits
}

fn plan_preheader(flow: &Flow, l: Loop) -> Option<Split> {
    let target = flow.header(l);
    let outside = flow.predecessors(target).iter().copied().filter(|&from| !flow.contains(l, from));
    let split = || Split { target, sources: outside.collect(), role: Role::Preheader };
    flow.preheader(l).is_none().then(split)
}

/// An exit that serves the innermost loop of its sources alone is dedicated to the outer ones too.
fn plan_exits(flow: &Flow) -> Vec<Split> {
    let mut splits = Vec::new();
    for &target in flow.order() {
        let sources = flow.predecessors(target);
        if sources.iter().all(|&from| flow.loop_of(from) == flow.loop_of(sources[0])) {
            continue;
        }
        let leaves = |&from: &Block| flow.leaves_loop(from, target);
        let mut exiting: Vec<Block> = sources.iter().copied().filter(leaves).collect();
        exiting.sort_by_key(|&from| flow.loop_of(from));
        let groups = exiting.chunk_by(|&a, &b| flow.loop_of(a) == flow.loop_of(b));
        splits.extend(groups.map(|group| Split {
            target,
            sources: group.to_vec(),
            role: Role::Exit,
        }));
    }
    splits
}

fn can_split(function: &Function, split: &Split) -> bool {
    let can_redirect = |&from: &Block| match function.terminator(from) {
        Some((_, Inst::Carried(carried))) => carried.opcode == Opcode::Invoke,
        _ => true,
    };
    let first = function.insts(split.target).find(|(_, inst)| !matches!(inst, Inst::Phi(_)));
    split.sources.iter().all(can_redirect)
        && !first.is_some_and(|(_, inst)| inst.is_exception_pad())
}

/// Visits each phi and each terminator once, however many splits it takes part in.
fn apply(function: &mut Function, splits: &[Split]) {
    let mut detours = FxHashMap::default();
    for splits in splits.chunk_by(|a, b| a.target == b.target) {
        let blocks: Vec<Block> = splits.iter().map(|split| add_block(function, split)).collect();
        let target = splits[0].target;
        for (split, &block) in splits.iter().zip(&blocks) {
            detours.extend(split.sources.iter().map(|&from| ((from, target), block)));
        }
        let phis: Vec<Value> = function.phis(target).map(|(value, _)| value).collect();
        for phi in phis {
            let mut parts = FxHashMap::<Block, Phi>::default();
            function.phi_mut(phi).retain(|from, value| {
                let detour = detours.get(&(from, target));
                detour
                    .map(|&block| parts.entry(block).or_default().extend([(from, value)]))
                    .is_none()
            });
            for (split, &block) in splits.iter().zip(&blocks) {
                let part = parts.remove(&block).unwrap_or_default();
                let value = gather(function, phi, part, block, split.role);
                function.phi_mut(phi).extend([(block, value)]);
            }
        }
    }
    for from in detours.keys().map(|&(from, _)| from).collect::<FxHashSet<Block>>() {
        let Some((terminator, _)) = function.terminator(from) else { continue };
        for to in function.inst_mut(terminator).successors_mut() {
            *to = detours.get(&(from, *to)).copied().unwrap_or(*to);
        }
    }
}

fn add_block(function: &mut Function, split: &Split) -> Block {
    let name = derived_name(function.block_name(split.target), split.role.suffixes().0);
    let block = function.add_block_before(split.target, &name);
    let jump = function.insert(Place::End(block), Inst::Jump(split.target), Type::Void, "");
    let terminator = |&from: &Block| function.terminator(from).map(|(branch, _)| branch);
    let branches: Vec<Value> = split.sources.iter().filter_map(terminator).collect();
    function.inherit_position(jump, branches[0]);
    if split.role == Role::Latch {
        let last = split.sources[split.sources.len() - 1];
        function.move_block_before(block, function.next_block(last).filter(|&next| next != block));
        // Metadata describes the loop only if every latch has it.
        let metadata = function.loop_annotation(branches[0]);
        if branches.iter().all(|&branch| function.loop_annotation(branch) == metadata) {
            function.copy_loop_annotation(branches[0], jump);
        }
    }
    block
}

/// The value that `phi` gets from the new `block`, through which the entries of `part` now come.
fn gather(function: &mut Function, phi: Value, part: Phi, block: Block, role: Role) -> Value {
    let mut values = part.entries().map(|(_, value)| value);
    if let Some(first) = values.next()
        && values.all(|value| value == first)
    {
        return first;
    }
    drop(values);
    let name = derived_name(function.value_name(phi), role.suffixes().1);
    let merged =
        function.insert(Place::End(block), Inst::Phi(part.into()), function.ty(phi), &name);
    function.inherit_position(merged, phi);
    merged
}
