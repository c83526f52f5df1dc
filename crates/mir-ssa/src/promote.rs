//! `mem2reg`: stack slots become SSA values.
//!
//! ```text
//! %pair = alloca { i32, i32 }
//! %second = getelementptr i8, ptr %pair, i64 4
//! store i32 %a, ptr %second                       becomes   ret i32 %a
//! %v = load i32, ptr %second
//! ret i32 %v
//! ```
//!
//! A slot is promoted if its address goes nowhere but into plain loads and stores at constant
//! offsets, and those divide it into *fields* of one type each. Nothing else can then read or write
//! a field, so a load gives what the last store stored, or `undef` if there was none.

use mir_ir::{Block, Function, GepStep, Id, Inst, Place, Replacements, Text, Type};
use mir_ir::{BlockMap, CastOp, Value, ValueMap};

use crate::groups::Groups;
use crate::reaching::{Planned, Reaching};
use crate::{Flow, FlowCache, debugger, remove_unreachable};

/// A load or store of part of a slot.
#[derive(Clone, Copy)]
struct Access {
    inst: Value,
    block: Block,
    offset: i64,
    ty: Type,
    stored: Option<Value>,
}

/// A slot that can be promoted.
struct Slot {
    alloca: Value,
    /// By offset, and for one offset in the order of the flow.
    accesses: Vec<Access>,
    /// Its addresses and lifetime markers.
    mentions: Vec<Value>,
    /// The debug records that make it a variable's home.
    records: Vec<Value>,
}

impl Slot {
    fn fields(&self) -> impl Iterator<Item = &[Access]> {
        self.accesses.chunk_by(|a, b| a.offset == b.offset)
    }

    /// Whether the fields have one type each, and lie side by side within the slot.
    fn is_divisible(&self, function: &Function) -> bool {
        let Some(&Inst::Alloca(allocated, ..)) = function.inst(self.alloca) else { return false };
        let context = function.context();
        let end = self.fields().try_fold(0, |end, field| {
            let Access { offset, ty, .. } = field[0];
            let start = u64::try_from(offset).ok().filter(|&start| start >= end)?;
            field.iter().all(|access| access.ty == ty).then_some(())?;
            start.checked_add(context.store_size_of(ty)?)
        });
        end.zip(context.size_of(allocated)).is_some_and(|(end, size)| end <= size)
    }
}

/// Promotes every slot that it can, and returns whether that changed `function`.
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
    let slots = find_slots(&flow);
    if slots.is_empty() {
        return pruned;
    }
    let (mut reaching, mut loads) = (Reaching::new(&flow), Vec::new());
    for slot in &slots {
        for field in slot.fields() {
            let store = |access: &Access| Some((access.block, access.stored?));
            reaching.start(slot.alloca, field[0].ty, field.iter().filter_map(store));
            let mut last_store = None;
            for access in field {
                last_store = store(access).or(last_store);
                let loaded = match last_store {
                    _ if access.stored.is_some() => continue,
                    Some((block, value)) if block == access.block => Planned::Old(value),
                    _ => {
                        let held = reaching.at_start(access.block);
                        reaching.require(held)
                    }
                };
                loads.push((access.inst, loaded));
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
    let mut first_records = BlockMap::default();
    for slot in slots {
        let phis = &phis[slot.alloca.index() as u32];
        for &record in &slot.records {
            describe_values(function, record, &slot, phis, &mut first_records);
            debugger::evict(function, record);
        }
        slot.mentions.iter().for_each(|&mention| function.remove(mention));
        slot.accesses.iter().for_each(|access| function.remove(access.inst));
        function.remove(slot.alloca);
    }
    function.replace_uses(&mut replacements);
    true
}

/// The number of a slot, and an offset into it.
type Address = (usize, i64);

/// The slots of the entry block, and the pointers into them.
fn find_addresses(flow: &Flow) -> (Vec<Option<Slot>>, ValueMap<Option<Address>>) {
    let function = flow.function();
    let (mut slots, mut addresses) =
        (Vec::new(), ValueMap::filled(None, function.value_capacity()));
    let is_one = |count| function.as_int(count).is_some_and(|count| count.is_one());
    let step = |(slot, offset): Address, step| {
        let bytes = match step {
            GepStep::Field(bytes) => bytes.try_into().ok()?,
            GepStep::Element(index, size) => {
                function.as_int(index)?.to_i64()?.checked_mul(size.try_into().ok()?)?
            }
        };
        Some((slot, offset.checked_add(bytes)?))
    };
    for &block in flow.order() {
        for (value, inst) in function.insts(block) {
            match *inst {
                Inst::Alloca(_, count, _)
                    if block == function.entry() && count.is_none_or(is_one) =>
                {
                    addresses[value] = Some((slots.len(), 0));
                    slots.push(Some(Slot {
                        alloca: value,
                        accesses: Vec::new(),
                        mentions: Vec::new(),
                        records: Vec::new(),
                    }));
                }
                Inst::Gep(ty, ref operands) if let Some(base) = addresses[operands[0]] => {
                    let steps = function.gep_steps(ty, &operands[1..]);
                    addresses[value] =
                        steps.and_then(|steps| steps.into_iter().try_fold(base, step));
                }
                Inst::Cast(CastOp::BitCast, pointer) => addresses[value] = addresses[pointer],
                _ => {}
            }
        }
    }
    (slots, addresses)
}

fn find_slots(flow: &Flow) -> Vec<Slot> {
    let (function, (mut slots, addresses)) = (flow.function(), find_addresses(flow));
    for &block in flow.order() {
        for (user, inst) in function.lines(block) {
            for &pointer in inst.operands() {
                let Some((number, offset)) = addresses[pointer] else { continue };
                let Some(slot) = &mut slots[number] else { continue };
                let mut note = |ty, stored| {
                    slot.accesses.push(Access { inst: user, block, offset, ty, stored })
                };
                match *inst {
                    Inst::Load(_, access) if !access.volatile => note(function.ty(user), None),
                    Inst::Store([value, _], access) if !access.volatile && value != pointer => {
                        note(function.ty(value), Some(value));
                    }
                    Inst::Record(..) => {
                        // Another record stays, to say that the address that it gave is gone.
                        let is_home = debugger::home(function, user) == Some(pointer);
                        slot.records.extend(is_home.then_some(user))
                    }
                    _ if addresses[user].is_some() || inst.marks_lifetime() => {
                        slot.mentions.push(user)
                    }
                    _ => slots[number] = None,
                }
            }
        }
    }
    let divisible = |mut slot: Slot| {
        slot.accesses.sort_by_key(|access| access.offset);
        slot.is_divisible(function).then_some(slot)
    };
    slots.into_iter().flatten().filter_map(divisible).collect()
}

/// If `record` declares that a source variable is the slot's only field, says instead which value
/// the variable has after each store and phi. `first_records` saves passing a block's phis each time.
fn describe_values(
    function: &mut Function,
    record: Value,
    slot: &Slot,
    phis: &[Value],
    first_records: &mut BlockMap<Option<Value>>,
) {
    let Some(&Inst::Record(_, spelling)) = function.inst(record) else { return };
    let Some((start, rest)) = function.text(spelling).split_once(Text::OPERAND) else { return };
    let Some(&Access { offset: 0, ty, .. }) = slot.accesses.last() else { return };
    let Some(&Inst::Alloca(allocated, ..)) = function.inst(slot.alloca) else { return };
    let context = function.context();
    let fills_slot = ty == allocated || context.store_size_of(ty) == context.size_of(allocated);
    if !fills_slot || !start.starts_with("#dbg_declare") || !rest.contains("!DIExpression()") {
        return;
    }
    let ty = context.type_name(ty);
    let spelling = format!("#dbg_value({ty} {}{rest}", Text::OPERAND);
    let spelling = function.add_text(&spelling);
    let describe = |function: &mut Function, value, place| {
        function.insert(place, Inst::Record([value][..].into(), spelling), Type::Void, "")
    };
    for access in &slot.accesses {
        if let Some(value) = access.stored {
            describe(function, value, Place::Before(access.inst));
        }
    }
    for &phi in phis {
        // A `catchswitch` ends its block, and nothing may come before it.
        let block = function.block_of(phi).expect("the phi was just placed");
        if !function.terminator(block).is_some_and(|(_, inst)| inst.is_exception_pad()) {
            let place = first_records[block].map_or(Place::AfterPhis(block), Place::Before);
            first_records[block] = Some(describe(function, phi, place));
        }
    }
}
