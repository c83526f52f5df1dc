//! Small diamonds and triangles become selects.
//!
//! ```text
//!   br i1 %odd, label %then, label %join
//! then:                                             %more = add nsw i32 %sum, %i
//!   %more = add nsw i32 %sum, %i             to     %next = select i1 %odd, i32 %more, i32 %sum
//!   br label %join
//! join:
//!   %next = phi i32 [ %more, %then ], [ %sum, %head ]
//! ```
//!
//! Sound because only instructions without effects run early. They keep their flags: a select is not
//! poison for the sake of the value that it passes over.

use mir_ir::{Block, Function, Inst, Place, Value};
use mir_ssa::{Flow, debugger, derived_name};

use super::{has_narrow_phis, jump_target, narrow_branch};
use crate::PassContext;

/// The most instructions that one side may run early, and the most selects for one branch.
const MAX_SIZE: usize = 4;

struct Diamond {
    head: Block,
    condition: Value,
    /// The last block before `join` if the condition is true and if it is false: `head` itself for
    /// the short side of a triangle.
    sides: [Block; 2],
    join: Block,
}

pub(super) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let diamonds: Vec<Diamond> =
        flow.order().iter().filter_map(|&head| find(&flow, head)).collect();
    diamonds.iter().for_each(|diamond| flatten(function, diamond));
    !diamonds.is_empty()
}

fn find(flow: &Flow, head: Block) -> Option<Diamond> {
    let function = flow.function();
    let (_, &Inst::Branch(condition, targets)) = function.terminator(head)? else { return None };
    let [(if_true, join), (if_false, other_join)] = targets.map(|target| {
        let next = jump_target(function, target).filter(|_| can_run_early(flow, target));
        next.map_or((head, target), |next| (target, next))
    });
    if join != other_join || if_true == if_false || !has_narrow_phis(function, join) {
        return None;
    }
    let selects = || function.phis(join).filter(|(_, phi)| phi.get(if_true) != phi.get(if_false));
    // A target that can join its own types in a phi may still be unable to select one.
    let can_select =
        selects().count() <= MAX_SIZE && !selects().any(|(phi, _)| function.fits_no_phi(phi));
    let diamond = Diamond { head, condition, sides: [if_true, if_false], join };
    (can_select && flow.loop_headed_by(join).is_none()).then_some(diamond)
}

fn flatten(function: &mut Function, &Diamond { head, condition, sides, join }: &Diamond) {
    for side in sides.into_iter().filter(|&side| side != head) {
        run_early(function, side, head);
    }
    for phi in function.phis(join).map(|(value, _)| value).collect::<Vec<_>>() {
        let [Some(a), Some(b)] = sides.map(|side| function.phi_mut(phi).remove(side)) else {
            unreachable!("a phi has an entry for each predecessor")
        };
        let mut chosen = a;
        if a != b {
            let name = derived_name(function.value_name(phi), ".select");
            chosen = function.insert(
                Place::End(head),
                Inst::Select([condition, a, b]),
                function.ty(phi),
                &name,
            );
            function.inherit_position(chosen, phi);
        }
        function.phi_mut(phi).set(head, chosen);
    }
    narrow_branch(function, head, Inst::Jump(join));
    sides.into_iter().filter(|&side| side != head).for_each(|side| function.remove_block(side));
}

/// Whether `block` has one predecessor, which could as well compute what it does.
pub(super) fn can_run_early(flow: &Flow, block: Block) -> bool {
    let function = flow.function();
    let mut body = function.insts(block).take_while(|(_, inst)| !inst.is_terminator());
    flow.predecessors(block).len() == 1
        && !function.is_address_taken(block)
        && body.by_ref().take(MAX_SIZE).all(|(value, _)| function.effects(value).is_empty())
        && body.next().is_none()
}

/// Moves what `block` computes to the end of `head`. The variables that it sets have no known value
/// from there on, as its debug records hold on one path only.
pub(super) fn run_early(function: &mut Function, block: Block, head: Block) {
    debugger::retire(function, &debugger::records_in(function, &[block]), Place::End(head));
    let body = function.insts(block).filter(|(_, inst)| !inst.is_terminator());
    for value in body.map(|(value, _)| value).collect::<Vec<_>>() {
        debugger::move_away(function, value, Place::End(head));
    }
    debugger::save_declarations(function, block);
}
