//! A function flattened for speed: instructions in one array, and phis as copies along edges.

use std::sync::OnceLock;

use mir_ir::{Block, BlockMap, Flags, Function, GepStep, Id, Inst, Int, Promises, Type, Value};
use mir_ssa::lifetimes;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::memory::MEMORY_LIMIT;
use crate::{Datum, Origin, PoisonCause, Program, Site, Unsupported, bytes, endless};

#[derive(Debug)]
pub(crate) struct Code {
    /// The entry block comes first.
    pub ops: Vec<Op>,
    pub edges: Vec<Edge>,
    /// What each value holds when a call starts: the constants are in place.
    pub registers: Vec<Datum>,
    /// What a call counts against the memory limit, as if each value had been computed.
    pub frame_size: u64,
    pub steering: OnceLock<endless::Steering>,
}

/// An instruction other than a phi.
#[derive(Debug)]
pub(crate) struct Op {
    pub value: Value,
    pub inst: Inst,
    pub ty: Type,
    pub flags: Flags,
    pub has_promises: bool,
    /// Whether it makes a stack slot that waits for a `lifetime.start`.
    pub starts_dead: bool,
    /// The fuel that it takes besides its step.
    pub weight: u32,
    pub unsupported: Option<Unsupported>,
    /// Where the edges to its successors start.
    pub first_edge: u32,
    pub gep_steps: Box<[GepStep]>,
    /// For a `switch`, which successor each case picks.
    pub cases: FxHashMap<Int, usize>,
}

#[derive(Debug)]
pub(crate) struct Edge {
    pub from: Block,
    pub to: Block,
    pub first_op: usize,
    /// Each phi of `to`, with the value that it takes.
    pub copies: Vec<(Value, Value)>,
    pub unsupported: Option<Unsupported>,
}

impl Code {
    pub fn new(program: &Program, function: &Function, id: u32) -> Code {
        let mut registers = vec![Datum::Undef; function.value_capacity()];
        let frame_size = frame_size(function);
        let mut prepare = |operand: Value| {
            let ty = function.ty(operand);
            // No call could start, and the constants alone might fill the memory.
            if frame_size > MEMORY_LIMIT {
                return Err(Unsupported::Memory);
            }
            if let Some(constant) = function.as_constant(operand) {
                let site = Some(Site { function: id, value: operand });
                registers[operand.index()] = match program.constant(ty, constant)? {
                    Datum::Poison(_) => Datum::Poison(Origin { site, cause: PoisonCause::Literal }),
                    datum => datum,
                };
            }
            check_type(function, ty)
        };

        let (mut ops, mut edges) = (Vec::new(), Vec::new());
        let mut first_ops = BlockMap::filled(0, function.block_capacity());
        let mut copies = FxHashMap::<_, Vec<_>>::default();
        let started_slots = lifetimes::started_slots(function);
        for block in function.blocks() {
            first_ops[block] = ops.len();
            for (value, inst) in function.insts(block) {
                if let Inst::Phi(phi) = inst {
                    for (from, source) in phi.entries() {
                        copies.entry((from, block)).or_default().push((value, source));
                    }
                    continue;
                }
                let ty = function.ty(value);
                let gep_steps = match inst {
                    Inst::Gep(element, operands) => function.gep_steps(*element, &operands[1..]),
                    _ => Some(Default::default()),
                };
                // An intrinsic need not be declared.
                let mut operands = inst.operands().iter().skip(inst.builtin().is_some().into());
                let unsupported = (operands.try_for_each(|&operand| prepare(operand)))
                    .and(check_type(function, ty))
                    .and(gep_steps.as_ref().ok_or(Unsupported::Type))
                    .err();
                let cases = match inst {
                    Inst::Switch(switch) => {
                        switch.cases().map(|it| it.0.clone()).zip(1..).collect()
                    }
                    _ => FxHashMap::default(),
                };
                ops.push(Op {
                    value,
                    inst: inst.clone(),
                    ty,
                    flags: function.flags(value),
                    has_promises: *function.promises(value) != Promises::default(),
                    starts_dead: started_slots.contains(&value),
                    weight: weight(function, value),
                    unsupported,
                    first_edge: edges.len() as u32,
                    gep_steps: gep_steps.unwrap_or_default().into_boxed_slice(),
                    cases,
                });
                edges.extend(inst.successors().iter().map(|&to| (block, to)));
            }
        }
        let edge = |(from, to)| {
            let copies = copies.get(&(from, to)).cloned().unwrap_or_default();
            let unsupported = copies.iter().try_for_each(|&(_, source)| prepare(source)).err();
            Edge { from, to, first_op: first_ops[to], copies, unsupported }
        };
        let edges = edges.into_iter().map(edge).collect();
        Code { ops, edges, registers, frame_size, steering: OnceLock::new() }
    }
}

/// One for each word or member of `value`, unless it is small.
fn bulk(function: &Function, value: Value) -> u32 {
    match (function.ty(value), function.context().parts_of(function.ty(value))) {
        (Type::Int(width @ 129..), _) => width / 64,
        (_, parts @ 17..) => parts.min(bytes::MAX_PARTS) as u32,
        _ => 0,
    }
}

/// The bulk of the largest thing that `value` uses or makes.
fn weight(function: &Function, value: Value) -> u32 {
    function.operands(value).iter().chain([&value]).map(|&it| bulk(function, it)).max().unwrap_or(0)
}

/// Four bytes for each value, and again for each unit of its bulk.
fn frame_size(function: &Function) -> u64 {
    let used = function
        .all_insts()
        .flat_map(|(value, inst)| inst.operands().iter().copied().chain([value]));
    let bulky = FxHashSet::from_iter(used.filter(|&value| bulk(function, value) > 0));
    let extra: u64 = bulky.into_iter().map(|value| u64::from(bulk(function, value))).sum();
    4 * (function.value_capacity() as u64 + extra) + 16
}

/// An address is a plain number of at most 64 bits here, and those of the buffers need 16.
fn check_type(function: &Function, ty: Type) -> Result<(), Unsupported> {
    let layout = function.context().layout();
    match ty {
        Type::Ptr(space)
            if !(16..=layout.index_width(space).min(64)).contains(&layout.pointer_width(space)) =>
        {
            Err(Unsupported::Type)
        }
        _ => Ok(()),
    }
}
