//! `mem2reg`: stack slots become SSA values.
//!
//! ```text
//! %x = alloca i32
//! store i32 %a, ptr %x         becomes   ret i32 %a
//! %v = load i32, ptr %x
//! ret i32 %v
//! ```
//!
//! Sound because a slot is promoted only if its address goes nowhere but into plain loads and stores
//! of one type. Nothing else can then read or write it, so a load gives what the last store stored,
//! or `undef` if there was none.

use mir_ir::{
    Block, Builtin, Function, Id, Inst, Place, Replacements, Text, Type, Value, ValueMap,
};

use crate::groups::Groups;
use crate::reaching::{Planned, Reaching};
use crate::{Flow, FlowCache, remove_unreachable};

/// What an instruction does to a slot.
#[derive(Clone, Copy)]
enum Touch {
    Load,
    Store(Value),
    /// A lifetime marker or a debug record.
    Mention,
}

/// A slot that can be promoted, and the type that it holds.
type Slot = (Value, Type);

/// For each slot, the instructions that touch it, in the order of the flow.
type Touches = Groups<(Value, Block, Touch)>;

/// Promotes every slot that it can, and returns whether there was one.
pub fn promote_slots(function: &mut Function, flows: &mut FlowCache) -> bool {
    // A slot whose address was kept only in another slot can go once that one has gone.
    const MAX_ROUNDS: usize = 4;
    (0..MAX_ROUNDS).take_while(|_| promote_once(function, flows)).count() > 0
}

fn promote_once(function: &mut Function, flows: &mut FlowCache) -> bool {
    if !function.insts(function.entry()).any(|(_, inst)| matches!(inst, Inst::Alloca(..))) {
        return false;
    }
    let pruned = remove_unreachable(function, flows);
    let flow = flows.flow(function);
    let (slots, touches) = find_slots(&flow);
    if slots.is_empty() {
        return pruned;
    }

    let (mut reaching, mut loads) = (Reaching::new(&flow), Vec::new());
    for &(slot, ty) in &slots {
        let touches = &touches[slot.index() as u32];
        let stored = |&(_, block, touch): &(Value, Block, Touch)| match touch {
            Touch::Store(value) => Some((block, value)),
            _ => None,
        };
        reaching.start(slot, ty, touches.iter().filter_map(stored));
        let mut last_store = None;
        for touch @ &(inst, block, kind) in touches {
            last_store = stored(touch).or(last_store);
            match (kind, last_store) {
                (Touch::Load, Some((home, value))) if home == block => {
                    loads.push((inst, Planned::Old(value)));
                }
                (Touch::Load, _) => {
                    let held = reaching.at_start(block);
                    loads.push((inst, reaching.require(held)));
                }
                _ => {}
            }
        }
    }

    let phis = reaching.finish().apply(function, |number| format!(".{number}"));
    let mut replacements = Replacements::default();
    for (load, planned) in loads {
        replacements.insert(load, phis.value(function, planned));
    }
    let phis: Vec<_> = phis.0.iter().map(|&(phi, slot)| (slot.index() as u32, phi)).collect();
    let phis = Groups::new(function.value_capacity(), &phis);
    for (slot, ty) in slots {
        let touches = &touches[slot.index() as u32];
        for &(record, ..) in touches {
            describe_values(function, record, ty, touches, &phis[slot.index() as u32]);
        }
        touches.iter().for_each(|&(inst, ..)| function.remove(inst));
        function.remove(slot);
    }
    function.replace_uses(&mut replacements);
    true
}

fn find_slots(flow: &Flow) -> (Vec<Slot>, Touches) {
    let (function, context) = (flow.function(), flow.function().context());
    // For each slot still in the running: the type allocated, and the type accessed so far.
    let mut candidates =
        ValueMap::<Option<(Type, Option<Type>)>>::filled(None, function.value_capacity());
    let (mut slots, mut touches) = (Vec::new(), Vec::new());
    for (slot, inst) in function.insts(function.entry()) {
        if let Inst::Alloca(ty, count, _) = *inst
            && count.is_none_or(|count| function.as_int(count).is_some_and(|count| count.is_one()))
        {
            candidates[slot] = Some((ty, None));
            slots.push(slot);
        }
    }
    for &block in flow.order() {
        for (user, inst) in function.lines(block) {
            for &slot in inst.operands() {
                let Some((allocated, accessed)) = candidates[slot] else { continue };
                let touch = match *inst {
                    Inst::Load(_, access) if !access.volatile => Some((Touch::Load, Some(user))),
                    Inst::Store([value, _], access) if !access.volatile && value != slot => {
                        Some((Touch::Store(value), Some(value)))
                    }
                    Inst::Record(..) => Some((Touch::Mention, None)),
                    _ => matches!(
                        inst.builtin(),
                        Some(Builtin::LifetimeStart | Builtin::LifetimeEnd)
                    )
                    .then_some((Touch::Mention, None)),
                };
                candidates[slot] = touch.and_then(|(touch, moved)| {
                    touches.push((slot.index() as u32, (user, block, touch)));
                    let ty = moved.map(|moved| function.ty(moved)).or(accessed);
                    // rustc allocates bytes, so the first access decides the type.
                    let fits = |ty| {
                        let sizes = context.store_size_of(ty).zip(context.size_of(allocated));
                        ty == allocated || sizes.is_some_and(|(size, room)| size <= room)
                    };
                    let agrees =
                        if accessed.is_some() { ty == accessed } else { ty.is_none_or(fits) };
                    agrees.then_some((allocated, ty))
                });
            }
        }
    }
    let typed = |slot| candidates[slot].map(|(allocated, ty)| (slot, ty.unwrap_or(allocated)));
    (
        slots.into_iter().filter_map(typed).collect(),
        Groups::new(function.value_capacity(), &touches),
    )
}

/// If `record` declares that a source variable lives in the slot, says instead which value the
/// variable has after each store and phi.
fn describe_values(
    function: &mut Function,
    record: Value,
    ty: Type,
    touches: &[(Value, Block, Touch)],
    phis: &[Value],
) {
    let Some(&Inst::Record(_, spelling)) = function.inst(record) else { return };
    let Some((start, rest)) = function.text(spelling).split_once(Text::OPERAND) else { return };
    if !start.starts_with("#dbg_declare") || !rest.contains("!DIExpression()") {
        return;
    }
    let ty = function.context().type_name(ty);
    let spelling = format!("#dbg_value({ty} {}{rest}", Text::OPERAND);
    let spelling = function.add_text(&spelling);
    let describe = |function: &mut Function, value, place| {
        function.insert(place, Inst::Record([value][..].into(), spelling), Type::Void, "");
    };
    for &(store, _, touch) in touches {
        if let Touch::Store(value) = touch {
            describe(function, value, Place::Before(store));
        }
    }
    for &phi in phis {
        // A `catchswitch` ends its block, and nothing may come before it.
        let block = function.block_of(phi).expect("the phi was just placed");
        if !function.terminator(block).is_some_and(|(_, inst)| inst.is_exception_pad()) {
            describe(function, phi, Place::AfterPhis(block));
        }
    }
}
