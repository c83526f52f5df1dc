//! `licm`: compute what a loop does not change before the loop.
//!
//! ```text
//! loop:                                   preheader:
//!   %area = mul nsw i32 %w, %h      to      %area = mul nsw i32 %w, %h
//!   %next = add i32 %sum, %area           loop:
//!                                           %next = add i32 %sum, %area
//! ```
//!
//! An instruction without effects goes straight to the outermost loop in which its operands are
//! fixed. It keeps its flags: its operands and users are the same, so each user sees what it saw.
//! One that can trap or reads memory leaves only its own loop, and only if the first trip is sure to
//! run it and the loop cannot write what it reads.

use mir_ir::{Block, Constant, Definition, Effects, Function, GlobalId, GlobalKind, Inst, Place};
use mir_ir::{Type, Value, ValueMap};
use mir_ssa::{Flow, Loop, LoopMap, debugger};
use smallvec::SmallVec;

use crate::{Decision, PassContext, Refusal};

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    if flow.loops().len() == 0 {
        return false;
    }
    let writes = find_writes(&flow);
    let (mut moves, mut moved_to) = (Vec::new(), ValueMap::<Option<Block>>::default());
    // The loops around the block, the outermost first.
    let mut around = Vec::new();
    for &block in flow.order() {
        let Some(innermost) = flow.loop_of(block) else { continue };
        around.truncate(flow.depth(innermost) as usize - 1);
        around.push(innermost);
        let mut is_sure_to_run = block == flow.header(innermost);
        for (value, inst) in function.insts(block) {
            let effects = function.effects(value);
            is_sure_to_run &= effects.falls_through();
            let home = |&operand: &Value| moved_to[operand].or(function.block_of(operand));
            let is_fixed_in = |&l: &Loop| {
                !inst.operands().iter().filter_map(home).any(|home| flow.contains(l, home))
            };
            let is_movable = (Effects::READS | Effects::TRAPS).contains(effects)
                && !matches!(function.ty(value), Type::Void | Type::Token);
            if !is_movable || !is_fixed_in(&innermost) {
                continue;
            }
            if effects.contains(Effects::READS) && writes[innermost].may_change(function, inst) {
                cx.remark(function, value, Refusal::MayBeOverwritten);
                continue;
            }
            if !effects.is_empty() && !is_sure_to_run {
                cx.remark(function, value, Refusal::MayTrap);
                continue;
            }
            let staying = match effects.is_empty() {
                true => around.partition_point(|l| !is_fixed_in(l)),
                false => around.len() - 1,
            };
            match around[staying..].iter().find_map(|&l| Some((l, flow.preheader(l)?))) {
                Some((outermost, preheader)) => {
                    let loops = flow.depth(innermost) - flow.depth(outermost) + 1;
                    cx.remark(function, value, Decision::Hoisted { loops });
                    moved_to[value] = Some(preheader);
                    moves.push((value, preheader));
                }
                None => cx.remark(function, value, Refusal::NotSimple),
            }
        }
    }
    for &(value, preheader) in &moves {
        debugger::move_away(function, value, Place::End(preheader));
    }
    !moves.is_empty()
}

/// Memory that no pointer into another such object can reach.
#[derive(Clone, Copy, PartialEq)]
enum Object {
    /// A stack slot, or what a `noalias` parameter points to.
    Local(Value),
    Global(GlobalId),
}

impl Object {
    /// The object that `pointer` is a few steps into.
    fn under(function: &Function, pointer: Value) -> Option<Object> {
        let step = |&pointer: &Value| match function.inst(pointer)? {
            Inst::Gep(_, operands) => Some(operands[0]),
            _ => None,
        };
        let base = std::iter::successors(Some(pointer), step).take(8).last()?;
        match *function.definition(base) {
            Definition::Inst(Inst::Alloca(..)) => Some(Object::Local(base)),
            Definition::Parameter(_) if function.promises(base).noalias => {
                Some(Object::Local(base))
            }
            Definition::Constant(Constant::Address(id, _)) => {
                let global = function.context().global(id);
                let is_own = matches!(global.kind, GlobalKind::Variable(_)) && !global.replaceable;
                is_own.then_some(Object::Global(id))
            }
            _ => None,
        }
    }
}

/// What a loop may write.
#[derive(Clone)]
enum Writes {
    Only(SmallVec<[Object; Writes::MAX_OBJECTS]>),
    Anything,
}

impl Writes {
    const MAX_OBJECTS: usize = 8;

    fn add(&mut self, object: Option<Object>) {
        match (&mut *self, object) {
            (Writes::Only(objects), Some(object)) if objects.contains(&object) => {}
            (Writes::Only(objects), Some(object)) if objects.len() < Self::MAX_OBJECTS => {
                objects.push(object);
            }
            _ => *self = Writes::Anything,
        }
    }

    fn may_change(&self, function: &Function, reader: &Inst) -> bool {
        match (self, reader) {
            (Writes::Only(objects), _) if objects.is_empty() => false,
            (Writes::Only(objects), &Inst::Load(pointer, _)) => {
                Object::under(function, pointer).is_none_or(|object| objects.contains(&object))
            }
            _ => true,
        }
    }
}

fn find_writes(flow: &Flow) -> LoopMap<Writes> {
    let function = flow.function();
    let mut writes = LoopMap::filled(Writes::Only(SmallVec::new()), flow.loops().len());
    for &block in flow.order() {
        let Some(l) = flow.loop_of(block) else { continue };
        for (value, inst) in function.insts(block) {
            match *inst {
                Inst::Store([_, pointer], access) if !access.volatile => {
                    writes[l].add(Object::under(function, pointer));
                }
                _ if function.effects(value).contains(Effects::WRITES) => writes[l].add(None),
                _ => {}
            }
        }
    }
    for l in flow.loops().rev() {
        let Some(parent) = flow.parent(l) else { continue };
        match writes[l].clone() {
            Writes::Only(objects) => {
                objects.into_iter().for_each(|object| writes[parent].add(Some(object)))
            }
            Writes::Anything => writes[parent].add(None),
        }
    }
    writes
}
