//! Guesses about each loop as a whole: how often its blocks run, how long it is, and how many
//! registers it needs. They steer the choice of counters, and no rewrite is sound because of them.

use mir_ir::{
    Block, BlockMap, Constant, Definition, Function, Inst, Opcode, Type, Value, ValueMap,
};
use mir_ssa::{Flow, Loop, LoopMap};

use super::cost::Frequency;

/// An inner loop is taken to run this many times for each trip of the loop around it.
const INNER_TRIPS: f32 = 4.0;
/// Registers for values that live within one trip.
pub(super) const TEMPORARIES: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Body {
    /// Its blocks that are in no inner loop, in order.
    pub blocks: Vec<Block>,
    /// The instructions of an average trip.
    pub length: f32,
    /// The integer registers that it needs at once.
    pub pressure: u32,
    /// Whether most trips call a function.
    pub calls: bool,
    /// The instructions that the outermost loop around it runs for each time that it is entered.
    pub surroundings: f32,
}

pub(super) struct Survey {
    pub bodies: LoopMap<Body>,
    /// The share of its innermost loop's trips on which a block runs.
    shares: BlockMap<f32>,
}

impl Survey {
    pub fn new(flow: &Flow) -> Survey {
        let mut survey = Survey { bodies: LoopMap::default(), shares: BlockMap::default() };
        let mut per_edge = BlockMap::<f32>::default();
        for &block in flow.order() {
            let Some(l) = flow.loop_of(block) else { continue };
            // An inner loop passes on what entered it.
            let source = |&from: &Block| match flow.loop_of(from) {
                Some(inner) if inner != l => flow.entering(inner).unwrap_or(from),
                _ => from,
            };
            let arriving = flow.predecessors(block).iter().map(|from| per_edge[source(from)]);
            let is_sure = flow.latch(l).is_none_or(|latch| flow.dominates(block, latch));
            let share = if is_sure { 1.0 } else { arriving.sum::<f32>().min(1.0) };
            let staying = flow.function().successors(block).iter();
            per_edge[block] = share / staying.filter(|&&to| flow.contains(l, to)).count() as f32;
            survey.shares[block] = share;
            survey.bodies[l].blocks.push(block);
        }
        let mut counted_in = ValueMap::default();
        flow.loops().rev().for_each(|l| survey.measure(flow, l, &mut counted_in));
        for l in flow.loops() {
            let Some(around) = flow.parent(l) else { continue };
            let share = flow.entering(l).map_or(1.0, |block| survey.shares[block]);
            let around = &survey.bodies[around];
            survey.bodies[l].surroundings =
                around.length.max(around.surroundings / INNER_TRIPS) / share;
        }
        survey
    }

    pub fn frequency(&self, block: Block) -> Frequency {
        Frequency::PerTrip(self.shares[block])
    }

    /// Fills in the body of `l`, after those of the loops inside it.
    fn measure(&mut self, flow: &Flow, l: Loop, counted_in: &mut ValueMap<Option<Loop>>) {
        let function = flow.function();
        let mut body = std::mem::take(&mut self.bodies[l]);
        body.pressure = TEMPORARIES;
        for &inner in flow.children(l) {
            let share = flow.entering(inner).map_or(1.0, |block| self.shares[block]);
            let inner = &self.bodies[inner];
            body.length += inner.length * INNER_TRIPS * share;
            body.pressure = body.pressure.max(inner.pressure);
            body.calls |= inner.calls;
        }
        for &block in &body.blocks {
            let share = self.shares[block];
            for (value, inst) in function.insts(block) {
                if let Inst::Phi(_) = inst {
                    let is_carried = block == flow.header(l) && is_integral(function.ty(value));
                    body.pressure += u32::from(is_carried);
                    continue;
                }
                body.length += share;
                body.calls |= share >= 0.5 && calls_a_function(function, inst);
                for operand in
                    inst.operands().iter().map(|&operand| without_offset(function, operand))
                {
                    let is_outside =
                        function.block_of(operand).is_none_or(|b| !flow.contains(l, b));
                    // A global that is not indexed is reached by its name.
                    let is_named =
                        function.as_constant(operand).is_some() && !matches!(inst, Inst::Gep(..));
                    let is_held = is_outside && !is_named && needs_register(function, operand);
                    body.pressure +=
                        u32::from(is_held && counted_in[operand].replace(l) != Some(l));
                }
            }
        }
        self.bodies[l] = body;
    }
}

fn is_integral(ty: Type) -> bool {
    matches!(ty, Type::Int(_) | Type::Ptr(_))
}

/// The pointer that `value` lies a constant distance from; an address holds that distance for free.
pub(super) fn without_offset(function: &Function, value: Value) -> Value {
    match function.inst(value) {
        Some(Inst::Gep(_, operands))
            if operands[1..].iter().all(|&i| function.as_int(i).is_some()) =>
        {
            operands[0]
        }
        _ => value,
    }
}

/// Whether `value` takes an integer register when it is indexed or computed with. A stack slot is
/// reached from the stack pointer.
pub(super) fn needs_register(function: &Function, value: Value) -> bool {
    match function.definition(value) {
        Definition::Constant(Constant::Address(..)) => true,
        Definition::Constant(_) | Definition::Inst(Inst::Alloca(..)) => false,
        _ => is_integral(function.ty(value)),
    }
}

fn calls_a_function(function: &Function, inst: &Inst) -> bool {
    match inst {
        Inst::Call(call) => (function.as_global(call.callee()))
            .is_none_or(|callee| !function.context().global(callee).name.starts_with("llvm.")),
        Inst::Carried(carried) => carried.opcode == Opcode::Invoke,
        _ => false,
    }
}
