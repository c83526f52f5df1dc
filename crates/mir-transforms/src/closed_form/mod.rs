//! `closed-form`: replace a loop that only computes by the formula of its results.
//!
//! ```text
//! loop:                                           entry:
//!   %x = phi i32 [ %a, %entry ], [ %y, %loop ]      %odd = trunc i32 %n to i1
//!   %y = xor i32 %x, %k                     =>      %y = xor i32 %a, %k
//!   ...n times...                                   %x = select i1 %odd, i32 %y, i32 %a
//! ```
//!
//! [`ClosedForm`] is the plan. The preheader computes it and goes straight to the exit, so the
//! whole nest dies. Sound because the nest has no effect and ends, and the formula cannot trap. It
//! may read an input on a path where the loop did not, so [`freezing`] keeps poison from spreading.

mod freezing;
mod power;

use mir_ir::{BinaryOp, Block, Builder, CastOp, Flags, Function, Inst, Place, Type, Value, Whole};
use mir_scev::{ClosedForm, NoClosedForm, Step};
use mir_ssa::{Flow, Loop, LoopMap, debugger, remove_unreachable};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::Op;
use crate::{Decision, PassContext, Refusal};

/// The most instructions that replace one nest.
const MAX_INSTRUCTIONS: usize = 600;

/// A nest's preheader, its formula and the words for that; or why it stays.
type Attempt = Result<(Block, ClosedForm, Decision), Refusal>;

/// A nest and the formula that takes its place.
struct Replacement {
    preheader: Block,
    header: Block,
    form: ClosedForm,
    /// The debug records of the nest.
    records: Vec<Value>,
}

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let (mut plans, mut dies) = (Vec::new(), LoopMap::<bool>::default());
    let mut ready = FxHashMap::default();
    for l in flow.loops() {
        let header = flow.header(l);
        dies[l] = flow.parent(l).is_some_and(|parent| dies[parent]);
        if dies[l] {
            continue;
        }
        match ready.remove(&l).unwrap_or_else(|| plan_from_outside(&flow, l, &mut ready)) {
            Ok((preheader, form, decision)) => {
                cx.remark(function, header, decision);
                let records = debugger::records_in(function, flow.blocks(l));
                plans.push(Replacement { preheader, header, form, records });
                dies[l] = true;
            }
            Err(refusal) => cx.remark(function, header, refusal),
        }
    }
    if plans.is_empty() {
        return false;
    }
    let frozen = freezing::inputs_to_freeze(&flow, plans.iter().map(|it| (it.header, &it.form)));
    plans.iter().zip(&frozen).for_each(|(plan, frozen)| replace(function, plan, frozen));
    remove_unreachable(function, &mut cx.flows)
}

/// Plans for `l`. If it is too hard, the attempts on the loops inside it are made `ready` as well.
fn plan_from_outside(flow: &Flow, l: Loop, ready: &mut FxHashMap<Loop, Attempt>) -> Attempt {
    let outcome = plan(flow, l);
    if is_too_hard(&outcome) {
        plan_from_inside(flow, l, ready);
    }
    outcome
}

/// Plans for the loops inside `l`, and returns whether one is too hard. The loops around such a one
/// are not tried, as each would repeat its work.
fn plan_from_inside(flow: &Flow, l: Loop, ready: &mut FxHashMap<Loop, Attempt>) -> bool {
    let mut holds_a_hard_loop = false;
    for &inner in flow.children(l) {
        let outcome = match plan_from_inside(flow, inner, ready) {
            true => Err(Refusal::HoldsTooHard),
            false => plan(flow, inner),
        };
        holds_a_hard_loop |= is_too_hard(&outcome);
        ready.insert(inner, outcome);
    }
    holds_a_hard_loop
}

fn is_too_hard(attempt: &Attempt) -> bool {
    matches!(
        attempt,
        Err(Refusal::NoClosedForm { cause: NoClosedForm::TooHard } | Refusal::HoldsTooHard)
    )
}

fn plan(flow: &Flow, l: Loop) -> Attempt {
    let form = ClosedForm::of(flow, l).map_err(|cause| Refusal::NoClosedForm { cause })?;
    let (mut instructions, mut cost, mut powers) = (0, 0, Vec::new());
    for step in form.steps() {
        let (size, time) = match step {
            Step::Input(_) | Step::Constant(_) => (0, 0),
            Step::Resize(..) => (1, 0),
            Step::Binary(op, _) => (1, weight(*op)),
            Step::Row(power, _) if powers.contains(&power) => (0, 0),
            Step::Row(power, _) => {
                powers.push(power);
                let size = power::size(power, form.steps());
                (
                    size,
                    size * usize::try_from(form.max_count())
                        .map_or(64, |count| count.max(1).ilog2() as usize + 1),
                )
            }
            _ => (1, 1),
        };
        (instructions, cost) = (instructions + size, cost + time);
    }
    if instructions > MAX_INSTRUCTIONS {
        return Err(Refusal::FormulaTooLong { instructions, limit: MAX_INSTRUCTIONS });
    }

    let body = flow.blocks(l).iter().flat_map(|&block| flow.function().insts(block));
    let trip: usize =
        body.map(|(_, inst)| if let Inst::Binary(op, _) = inst { weight(*op) } else { 1 }).sum();
    let (trips, preheader) =
        (form.max_count() + Whole::ONE, flow.preheader(l).ok_or(Refusal::NotSimple)?);
    if flow.children(l).is_empty() && &trips * trip < cost.into() {
        return Err(Refusal::ShorterThanFormula { trips, cost });
    }
    let decision = match powers.len() {
        0 => Decision::ClosedForm { instructions },
        _ => Decision::SquareAndMultiply { instructions },
    };
    Ok((preheader, form, decision))
}

fn weight(op: BinaryOp) -> usize {
    Op::Binary(op).cost() as usize
}

fn replace(function: &mut Function, plan: &Replacement, frozen: &FxHashSet<Value>) {
    let &Replacement { preheader, header, ref form, ref records } = plan;
    debugger::retire(function, records, Place::End(preheader));
    let Some((jump, _)) = function.terminator(preheader) else { return };
    let Some((origin, _)) = function.terminator(header) else { return };
    function.remove(jump);
    let mut emitter = Emitter { function, block: preheader, header, origin };
    let values = emitter.steps(form.steps(), frozen);

    for outcome in form.outcomes() {
        let from = emitter.block;
        for &(phi, result) in &outcome.results {
            emitter.function.phi_mut(phi).set(from, values[result]);
        }
        match outcome.condition {
            Some(condition) => {
                let otherwise = emitter.function.add_block_before(header, "solved");
                emitter.emit(|build| build.branch(values[condition], [outcome.block, otherwise]));
                emitter.block = otherwise;
            }
            None => _ = emitter.emit(|build| build.jump(outcome.block)),
        }
    }
}

/// Appends to a block, and puts new blocks where the loop stood.
struct Emitter<'f> {
    function: &'f mut Function,
    block: Block,
    header: Block,
    /// The instruction whose source position the new code takes.
    origin: Value,
}

impl Emitter<'_> {
    fn emit(&mut self, make: impl FnOnce(&mut Builder) -> Value) -> Value {
        let value = make(&mut Builder::new(self.function, self.block));
        self.function.inherit_position(value, self.origin);
        value
    }

    fn binary(&mut self, op: BinaryOp, operands: [Value; 2]) -> Value {
        self.emit(|build| build.binary(op, Flags::empty(), operands, ""))
    }

    fn steps(&mut self, steps: &[Step], frozen: &FxHashSet<Value>) -> Vec<Value> {
        let (mut values, mut powers) = (Vec::<Value>::new(), FxHashMap::default());
        for step in steps {
            let value = match step {
                &Step::Input(input) if frozen.contains(&input) => {
                    let ty = self.function.ty(input);
                    self.emit(|build| build.inst(Inst::Freeze(input), ty, Flags::empty(), ""))
                }
                &Step::Input(input) => input,
                Step::Constant(int) => self.function.int(int.clone()),
                Step::Binary(op, pair) => self.binary(*op, pair.map(|id| values[id])),
                Step::Compare(predicate, pair) => {
                    self.emit(|build| build.icmp(*predicate, pair.map(|id| values[id]), ""))
                }
                &Step::Select([condition, yes, no]) => self
                    .emit(|build| build.select(values[condition], [values[yes], values[no]], "")),
                &Step::Resize(from, width, sign) => {
                    let narrows =
                        matches!(self.function.ty(values[from]), Type::Int(own) if own > width);
                    let op = if narrows { CastOp::Trunc } else { CastOp::extension(sign) };
                    self.emit(|build| build.cast(op, values[from], Type::Int(width), ""))
                }
                Step::Intrinsic(intrinsic, operands) => {
                    let operands: Vec<_> = operands.iter().map(|&id| values[id]).collect();
                    self.emit(|build| build.intrinsic(*intrinsic, &operands, ""))
                }
                Step::Row(power, row) => {
                    powers.entry(power).or_insert_with(|| self.power(power, steps, &values))[*row]
                }
                _ => unreachable!("the solver and this pass are released together"),
            };
            values.push(value);
        }
        values
    }
}
