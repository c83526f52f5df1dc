//! Routing uses through phis: LCSSA, and SSA form after code was copied.
//!
//! ```text
//! loop:                               loop:
//!   %next = add i32 %i, 1               %next = add i32 %i, 1
//!   br i1 %c, label %loop, label %out   br i1 %c, label %loop, label %out
//! out:                                out:
//!   ret i32 %next                       %next.lcssa = phi i32 [ %next, %loop ]
//!                                       ret i32 %next.lcssa
//! ```
//!
//! In LCSSA (loop-closed SSA) form, a pass that changes a loop finds everything that depends on it
//! among the phis of its exits. Sound because each new phi has one value on all its edges.
//! The exception is a value that fits no phi, such as a token: see [`Flow::is_closed`].

use mir_ir::{Block, Constant, Function, Id, Inst, Value, ValueMap};
use rustc_hash::FxHashSet;

use crate::groups::Groups;
use crate::reaching::{PhiPlan, Planned, Reaching};
use crate::{Flow, FlowCache, lifetimes, remove_unreachable};

/// One operand of one instruction.
#[derive(Clone, Copy)]
struct Use {
    user: Value,
    slot: usize,
    /// Where the value is needed: for a phi, the predecessor.
    block: Block,
}

/// Puts `function` in LCSSA form, and returns whether that changed it.
pub fn close_loops(function: &mut Function, flows: &mut FlowCache) -> bool {
    let (mut flow, mut pruned) = (flows.flow(function), false);
    if flow.loops().len() == 0 {
        return false;
    }
    if !flow.reaches_all() {
        pruned = remove_unreachable(function, flows);
        flow = flows.flow(function);
    }
    let mut uses = find_uses(&flow, |value, home, site| {
        flow.leaves_loop(home, site.block)
            && !function.fits_no_phi(value)
            && !is_record(function, site)
    });
    if uses.is_empty() {
        return pruned;
    }
    let markers = give_up_markers(&flow, &mut uses);
    let values =
        flow.order().iter().flat_map(|&block| function.insts(block)).map(|(value, _)| value);
    let plan = plan(Reaching::new(&flow).closing_loops(), values, &uses, &[]);
    apply(function, plan, ".lcssa");
    markers.into_iter().for_each(|marker| function.remove(marker));
    true
}

/// Restores SSA form after instructions were copied to other blocks.
///
/// `copies` holds pairs of an original and a copy. Each use of an original outside its own block
/// comes to use whichever of them last ran before that block. Unreachable code is then removed.
pub fn merge_copies(function: &mut Function, flows: &mut FlowCache, copies: &[(Value, Value)]) {
    let mut is_copied = ValueMap::filled(false, function.value_capacity());
    let mut originals: Vec<Value> = copies.iter().map(|&(original, _)| original).collect();
    originals.retain(|&original| !std::mem::replace(&mut is_copied[original], true));
    let copies: Vec<_> =
        copies.iter().map(|&(original, copy)| (original.index() as u32, copy)).collect();
    let flow = flows.flow(function);
    let mut uses = find_uses(&flow, |value, home, site| is_copied[value] && site.block != home);
    let markers = give_up_markers(&flow, &mut uses);
    let plan = plan(Reaching::new(&flow), originals.into_iter(), &uses, &copies);
    apply(function, plan, "");
    markers.into_iter().for_each(|marker| function.remove(marker));
    remove_unreachable(function, flows);
}

/// The lifetime markers that must go if `uses` are routed through phis. Their own operands leave `uses`.
fn give_up_markers(flow: &Flow, uses: &mut Vec<(u32, Use)>) -> Vec<Value> {
    let rerouted = uses.iter().map(|(_, site)| site.user).collect();
    let markers = lifetimes::spoilt_markers(flow.function(), &rerouted);
    let is_gone = FxHashSet::from_iter(&markers);
    uses.retain(|(_, site)| !is_gone.contains(&site.user));
    markers
}

fn is_record(function: &Function, site: Use) -> bool {
    matches!(function.inst(site.user), Some(Inst::Record(..)))
}

/// The uses of instructions that `wanted` accepts, given the instruction and its block.
fn find_uses(flow: &Flow, wanted: impl Fn(Value, Block, Use) -> bool) -> Vec<(u32, Use)> {
    let (function, mut uses) = (flow.function(), Vec::new());
    for &block in flow.order() {
        for (user, inst) in function.lines(block) {
            let mut note = |slot, block, value: Value| {
                let site = Use { user, slot, block };
                if function.block_of(value).is_some_and(|home| wanted(value, home, site)) {
                    uses.push((value.index() as u32, site));
                }
            };
            match inst {
                Inst::Phi(phi) => {
                    (0..).zip(phi.entries()).for_each(|(slot, (from, it))| note(slot, from, it))
                }
                _ => (0..).zip(inst.operands()).for_each(|(slot, &it)| note(slot, block, it)),
            }
        }
    }
    uses
}

/// The new phis, and the new operand of each use: none for a record whose value is not at hand.
type Plan = (PhiPlan, Vec<(Use, Option<Planned>)>);

fn plan(
    mut reaching: Reaching,
    values: impl Iterator<Item = Value>,
    uses: &[(u32, Use)],
    copies: &[(u32, Value)],
) -> Plan {
    let (flow, function) = (reaching.flow, reaching.flow.function());
    let mut edits = Vec::with_capacity(uses.len());
    let uses = Groups::new(function.value_capacity(), uses);
    let copies = Groups::new(function.value_capacity(), copies);
    for value in values.filter(|value| !uses[value.index() as u32].is_empty()) {
        let versions = copies[value.index() as u32].iter().chain([&value]);
        let definitions = versions.filter_map(|&copy| Some((function.block_of(copy)?, copy)));
        reaching.start(value, function.ty(value), definitions);
        let mut sites = uses[value.index() as u32].to_vec();
        sites.sort_by_key(|&site| (is_record(function, site), flow.position(site.block)));
        for site in sites {
            let held = match function.phi(site.user) {
                Some(_) => reaching.at_end(site.block),
                None => reaching.at_start(site.block),
            };
            let planned = match is_record(function, site) {
                true => reaching.existing(held),
                false => Some(reaching.require(held)),
            };
            edits.push((site, planned));
        }
    }
    (reaching.finish(), edits)
}

fn apply(function: &mut Function, (phis, edits): Plan, suffix: &str) {
    let made = phis.apply(function, |_| suffix.into());
    for (Use { user, slot, .. }, planned) in edits {
        let value = match planned {
            Some(planned) => made.value(function, planned),
            None => function.constant(function.ty(function.operands(user)[slot]), Constant::Poison),
        };
        function.inst_mut(user).operands_mut()[slot] = value;
    }
}
