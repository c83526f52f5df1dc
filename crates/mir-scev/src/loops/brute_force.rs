//! Running a short loop whose phis all start from constants.
//!
//! `x = 1; while (x < 50) x *= 3;` is no recurrence, but running it gives 1, 3, 9, 27, 81. Only the
//! instructions that the answer depends on are run, through the same evaluator as the interpreter,
//! and loads only from constant globals.

use mir_ir::{Constant, GepStep, GlobalKind, Inst, Int, Shape, Type, Value};
use mir_ssa::Loop;
use rustc_hash::FxHashMap;

use super::counts::{ExitCount, Limit};
use crate::{Kind, Rule, Scev};

/// At most this many back edges are run, of a slice of at most this many instructions.
const MAX_TRIPS: u64 = 128;
const MAX_SLICE: usize = 64;
/// Wider arithmetic is too slow to run that often.
const MAX_WIDTH: u32 = 1024;

/// The part of a loop that one value depends on.
#[derive(Default)]
struct Slice {
    /// The header's phis, each with the value that comes round.
    phis: Vec<(Value, Value)>,
    /// The other instructions, operands first.
    body: Vec<Value>,
    /// What each is on the current trip; `None` if it is not known.
    values: FxHashMap<Value, Option<Constant>>,
}

impl Scev<'_> {
    /// The limit of staying while a value has a certain truth, if a run finds it.
    pub(super) fn count_by_running(&self, l: Loop, (test, truth): (Value, bool)) -> Option<Limit> {
        let mut slice = self.slice(test, l)?;
        for trip in 0..=MAX_TRIPS {
            if self.run_trip(&mut slice, test)?.is_one() != truth {
                return Some(self.counted(l, self.int(32, trip.into()), Rule::BruteForce));
            }
        }
        None
    }

    /// What `value` is after so many back edges, if a run finds it.
    pub(super) fn value_by_running(&self, value: Value, l: Loop, back_edges: &Int) -> Option<Int> {
        let last = back_edges.to_u64().filter(|&count| count <= MAX_TRIPS)?;
        // A run may start from the results of several earlier ones, and each of those likewise.
        let question = (value, last, self.stage(Some(l)));
        let known = self.runs.borrow().get(&question).cloned();
        known.unwrap_or_else(|| {
            let result = self.slice(value, l).and_then(|mut slice| {
                (0..=last).map(|_| self.run_trip(&mut slice, value)).last()?
            });
            self.runs.borrow_mut().insert(question, result.clone());
            result
        })
    }

    /// Works out what a run of `l` would start from, which may take runs of earlier loops. Done for
    /// each loop in turn, this keeps a long chain of runs off the call stack.
    pub(super) fn prepare_runs(&self, l: Loop) {
        let counts = self.counts(l);
        let all = counts.exits().iter().map(ExitCount::exact).chain([counts.exact()]);
        let mut numbers = all.filter_map(|count| self.as_constant(count.ok()?)?.to_u64());
        if !numbers.any(|count| count <= MAX_TRIPS) {
            return;
        }
        let (flow, function) = (self.flow, self.function);
        let own = flow.blocks(l).iter().filter(|&&block| flow.loop_of(block) == Some(l));
        for (_, inst) in own.flat_map(|&block| function.insts(block)) {
            for &input in inst.operands() {
                if function.block_of(input).is_some_and(|home| !flow.contains(l, home)) {
                    self.fixed_value(input, l);
                }
            }
        }
    }

    fn slice(&self, root: Value, l: Loop) -> Option<Slice> {
        let (mut slice, mut roots, mut done) = (Slice::default(), vec![root], 0);
        while let Some(&root) = roots.get(done) {
            self.add_to_slice(root, l, &mut slice)?;
            done += 1;
            roots.extend(slice.phis[roots.len() - 1..].iter().map(|&(_, back)| back));
        }
        Some(slice)
    }

    fn add_to_slice(&self, value: Value, l: Loop, slice: &mut Slice) -> Option<()> {
        if slice.values.contains_key(&value) {
            return Some(());
        }
        let (function, header) = (self.function, self.flow.header(l));
        let is_narrow = function.ty(value).int_width().is_none_or(|width| width <= MAX_WIDTH);
        (is_narrow && slice.values.len() < MAX_SLICE).then_some(())?;
        if !function.block_of(value).is_some_and(|block| self.flow.contains(l, block)) {
            slice.values.insert(value, Some(self.fixed_value(value, l)?));
            return Some(());
        }
        match function.inst(value)? {
            Inst::Phi(phi) if phi.entries().len() > MAX_SLICE => return None,
            Inst::Phi(_) if function.block_of(value) == Some(header) => {
                let (outside, inside) = self.phi_entries(value, l);
                let agree =
                    |entries: &[(_, Value)]| entries.iter().all(|entry| entry.1 == entries[0].1);
                (agree(&outside) && agree(&inside)).then_some(())?;
                slice.values.insert(value, Some(self.fixed_value(outside.first()?.1, l)?));
                slice.phis.push((value, inside.first()?.1));
            }
            Inst::Phi(_) | Inst::Call(_) | Inst::Carried(_) | Inst::Alloca(..) => return None,
            // An input is its constant only unless it is poison, and freezing would hide that.
            Inst::Freeze(_) => return None,
            _ if self.loop_of(value) != Some(l) => return None,
            inst => {
                slice.values.insert(value, None);
                inst.operands()
                    .iter()
                    .try_for_each(|&operand| self.add_to_slice(operand, l, slice))?;
                slice.body.push(value);
            }
        }
        Some(())
    }

    /// The constant that a value from before `l` is.
    fn fixed_value(&self, value: Value, l: Loop) -> Option<Constant> {
        if let Some(constant) = self.function.as_constant(value) {
            return Some(constant.clone());
        }
        self.function.ty(value).int_width()?;
        match self.kind(self.seen_from(value, self.flow.header(l)).expr) {
            Kind::Constant(int) => Some(int.clone().into()),
            _ => None,
        }
    }

    /// Runs one trip, and returns what `wanted` was on it.
    fn run_trip(&self, slice: &mut Slice, wanted: Value) -> Option<Int> {
        for &value in &slice.body {
            let result = self.run_inst(value, |operand| slice.values.get(&operand)?.clone());
            slice.values.insert(value, result);
        }
        let result = slice.values[&wanted].as_ref().and_then(Constant::as_int).cloned();
        let next: Vec<_> =
            slice.phis.iter().map(|(phi, back)| (*phi, slice.values[back].clone())).collect();
        slice.values.extend(next);
        result
    }

    fn run_inst(
        &self,
        value: Value,
        known: impl Fn(Value) -> Option<Constant>,
    ) -> Option<Constant> {
        let (function, context) = (self.function, self.function.context());
        match *function.inst(value)? {
            Inst::Gep(ty, ref operands) => {
                let Constant::Address(global, offset) = known(operands[0])? else { return None };
                let steps = function.gep_steps(ty, &operands[1..])?;
                let offset = steps.iter().try_fold(offset, |offset, step| {
                    offset.checked_add(match *step {
                        GepStep::Field(bytes) => bytes.try_into().ok()?,
                        GepStep::Element(index, size) => {
                            known(index)?.as_int()?.to_i64()?.checked_mul(size.try_into().ok()?)?
                        }
                    })
                });
                Some(Constant::Address(global, offset?))
            }
            Inst::Load(pointer, access) if !access.volatile => {
                let Constant::Address(global, offset) = known(pointer)? else { return None };
                let GlobalKind::Variable(table) = &context.global(global).kind else { return None };
                let contents = table.initializer.as_ref().filter(|_| table.constant)?;
                self.member_at(contents, table.ty, offset.try_into().ok()?, function.ty(value))
            }
            _ => function.evaluate(value, known)?.ok(),
        }
    }

    /// The member of type `wanted` that starts `offset` bytes into a constant of type `ty`.
    fn member_at(
        &self,
        constant: &Constant,
        ty: Type,
        offset: u64,
        wanted: Type,
    ) -> Option<Constant> {
        let context = self.function.context();
        let index = match context.compound(ty).map(|compound| compound.shape()) {
            None if (ty, offset) != (wanted, 0) => return None,
            None if *constant == Constant::Zero => {
                return Some(Int::new(ty.int_width()?, 0).into());
            }
            None => return Some(constant.clone()),
            Some(&Shape::Array { len, element }) => {
                offset.checked_div(context.size_of(element)?).filter(|&index| index < len)?
            }
            Some(Shape::Struct { .. }) => context.field_at(ty, offset)?,
            Some(_) => return None,
        };
        let member = match constant {
            Constant::Aggregate(members) => members.get(index as usize)?,
            Constant::Bytes(bytes) => &Int::new(8, (*bytes.get(index as usize)?).into()).into(),
            whole => Some(whole).filter(|whole| **whole == Constant::Zero)?,
        };
        self.member_at(
            member,
            context.member_type(ty, index)?,
            offset - context.member_offset(ty, index)?,
            wanted,
        )
    }
}
