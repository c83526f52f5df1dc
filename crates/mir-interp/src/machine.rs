//! The interpreter's loop: fetching instructions, following edges, entering and leaving calls.

use std::collections::BTreeMap;
use std::ops::Index;

use mir_ir::{Block, Context, Function, Id, Inst, Type, Value};

use crate::bytes::Origins;
use crate::code::{Code, Op};
use crate::endless::Watch;
use crate::memory::Memory;
use crate::outcome::{Halt, Step};
use crate::{Choices, Datum, Event, Executable, Fault, Freedom, Options, Outcome, Program};
use crate::{Region, Run, Site, World};

pub(crate) const BYTES_PER_STEP: u64 = 16;

/// Watches one call as it runs. `()` watches nothing.
#[allow(unused_variables)]
pub trait Observer {
    /// Control enters `block`, `from` another unless it is the entry. Its phis still hold their old
    /// values.
    fn entered(&mut self, from: Option<Block>, block: Block, values: Values) {}

    /// An instruction has its result in `values`, if it has one. The phis of a block are all set
    /// before the first is reported. Terminators are not reported.
    fn computed(&mut self, value: Value, values: Values) {}
}

impl Observer for () {}

/// What each parameter, used constant and instruction of the watched call last held. An instruction
/// that has not run yet holds `undef`.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a> {
    registers: &'a [Datum],
    steps: u64,
}

impl Values<'_> {
    /// How many instructions have run so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}

impl Index<Value> for Values<'_> {
    type Output = Datum;

    #[inline]
    fn index(&self, value: Value) -> &Datum {
        &self.registers[value.index()]
    }
}

/// One call in progress.
pub(crate) struct Frame<'a> {
    pub function: &'a Function,
    pub code: &'a Code,
    /// As in a [`Site`].
    id: u32,
    /// Tells this call from every other of the run.
    pub started_at: u64,
    pub registers: Vec<Datum>,
    next_op: usize,
    pub stack_height: usize,
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, code: &'a Code, id: u32) -> Self {
        let registers = code.registers.clone();
        Frame { function, code, id, started_at: 0, registers, next_op: 0, stack_height: 0 }
    }
}

pub(crate) struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub context: &'a Context,
    pub frame: Frame<'a>,
    pub callers: Vec<Frame<'a>>,
    /// The instruction or parameter that is being worked on.
    pub current: Value,
    pub memory: Memory<'a>,
    pub origins: Origins,
    pub events: Vec<Event>,
    pub pretended: BTreeMap<Region, Type>,
    pub choices: Choices,
    pub freedom: Freedom,
    pub steps: u64,
    /// The fuel spent on memory and on large values.
    burnt: u64,
    fuel: u64,
    pub watch: Watch,
    /// The values of phis, between being read and being set.
    in_flight: Vec<Datum>,
}

impl<'a> Machine<'a> {
    pub fn new(executable: &'a Executable<'a>, world: World, options: Options) -> Self {
        let Executable { program, function, code } = executable;
        Machine {
            program,
            context: program.context,
            frame: Frame::new(function, code, Site::LOADED),
            callers: Vec::new(),
            current: code.ops[0].value,
            memory: Memory::new(program, world),
            origins: Origins::default(),
            events: Vec::new(),
            choices: options.choices,
            freedom: Freedom::default(),
            steps: 0,
            burnt: 0,
            fuel: options.fuel,
            watch: Watch::default(),
            in_flight: Vec::new(),
            pretended: BTreeMap::new(),
        }
    }

    pub fn run(mut self, arguments: &[Datum], observer: &mut impl Observer) -> Run {
        let outcome = match self.execute(arguments, observer) {
            Ok(result) => Outcome::Returned(result),
            Err(halt) => halt.at(self.site()),
        };
        let written = self.memory.written().collect();
        self.freedom.saw_outside = self.memory.saw_outside;
        let Self { steps, events, pretended, freedom, .. } = self;
        let shown = events.iter().map(|event| event.memory.len() as u64).sum::<u64>();
        let work = steps + self.burnt + shown + self.memory.touched / BYTES_PER_STEP;
        Run { outcome, steps, work, events, written, pretended, freedom }
    }

    pub fn site(&self) -> Site {
        Site { function: self.frame.id, value: self.current }
    }

    #[inline]
    pub fn get(&self, value: Value) -> &Datum {
        &self.frame.registers[value.index()]
    }

    /// The values to show the observer, unless a deeper call is running.
    #[inline]
    fn watched(&self) -> Option<Values<'_>> {
        self.callers
            .is_empty()
            .then_some(Values { registers: &self.frame.registers, steps: self.steps })
    }

    fn execute(
        &mut self,
        arguments: &[Datum],
        observer: &mut impl Observer,
    ) -> Step<Option<Datum>> {
        self.memory.reserve(self.frame.code.frame_size)?;
        self.bind(arguments)?;
        if let Some(values) = self.watched() {
            observer.entered(None, self.frame.function.entry(), values);
        }
        loop {
            let mut op = &self.frame.code.ops[self.frame.next_op];
            self.frame.next_op += 1;
            self.steps += 1;
            self.current = op.value;
            if let Some(what) = op.unsupported
                && !self.is_hint(op)
            {
                return Err(what.into());
            }
            if op.weight > 0 {
                self.check_fuel()?;
                self.burnt += u64::from(op.weight);
            }
            let mut is_surely_kept = false;
            let mut result = match &op.inst {
                Inst::Jump(_) | Inst::Branch(..) | Inst::Switch(_) => {
                    self.follow(op, observer)?;
                    continue;
                }
                Inst::Call(call) => {
                    let Some(result) = self.call(op, call)? else { continue };
                    // A declared function leaves its result unknown only if each choice keeps its promises.
                    is_surely_kept = result == Datum::Unknown;
                    result
                }
                Inst::Return(result) => {
                    let promises = &self.frame.function.header().promises;
                    let result = result.map(|result| self.keep(self.get(result).clone(), promises));
                    let result = result.transpose()?;
                    let Some(call) = self.leave() else { return Ok(result) };
                    op = call;
                    result.unwrap_or(Datum::Undef)
                }
                _ => self.compute(op)?,
            };
            if op.has_promises && !is_surely_kept {
                result = self.keep(result, self.frame.function.promises(op.value))?;
            }
            self.frame.registers[op.value.index()] = result;
            if let Some(values) = self.watched() {
                observer.computed(op.value, values);
            }
        }
    }

    /// Whether the instruction after the current one is `unreachable`.
    pub fn is_at_dead_end(&self) -> bool {
        matches!(self.frame.code.ops[self.frame.next_op].inst, Inst::Unreachable)
    }

    /// Takes the edge that a branch picks.
    #[inline]
    fn follow(&mut self, op: &Op, observer: &mut impl Observer) -> Step<()> {
        let successor = match &op.inst {
            Inst::Branch(condition, _) => {
                usize::from(self.defined(*condition, Fault::UndefinedCondition)?.is_zero())
            }
            Inst::Switch(switch) => {
                let tested = self.defined(switch.value(), Fault::UndefinedCondition)?;
                op.cases.get(tested).copied().unwrap_or(0)
            }
            _ => 0,
        };
        let edge = &self.frame.code.edges[op.first_edge as usize + successor];
        if let Some(what) = edge.unsupported {
            return Err(what.into());
        }
        self.check_fuel()?;
        if let Some(values) = self.watched() {
            observer.entered(Some(edge.from), edge.to, values);
        }
        let registers = &mut self.frame.registers;
        self.in_flight.extend(edge.copies.iter().map(|(_, from)| registers[from.index()].clone()));
        for ((phi, _), datum) in edge.copies.iter().zip(self.in_flight.drain(..)) {
            registers[phi.index()] = datum;
        }
        self.steps += edge.copies.len() as u64;
        if let Some(values) = self.watched() {
            edge.copies.iter().for_each(|&(phi, _)| observer.computed(phi, values));
        }

        self.frame.next_op = edge.first_op;
        self.watch_for_cycle(edge.to)
    }

    #[inline]
    pub fn check_fuel(&self) -> Step<()> {
        if self.steps + self.burnt > self.fuel { Err(Halt::OutOfFuel) } else { Ok(()) }
    }

    /// Pays for filling or copying `size` bytes.
    pub fn burn(&mut self, size: usize) -> Step<()> {
        self.burnt += size as u64 / BYTES_PER_STEP;
        self.check_fuel()
    }

    /// Starts a call of the function that is global number `id`.
    pub fn enter(
        &mut self,
        id: u32,
        body: (&'a Function, &'a Code),
        arguments: &[Datum],
    ) -> Step<()> {
        let (started_at, stack_height) = (self.steps, self.memory.stack_height());
        let frame = Frame { started_at, stack_height, ..Frame::new(body.0, body.1, id) };
        self.burn(frame.code.frame_size as usize)?;
        self.memory.reserve(frame.code.frame_size)?;
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.bind(arguments)
    }

    fn bind(&mut self, arguments: &[Datum]) -> Step<()> {
        let function = self.frame.function;
        for (&parameter, argument) in function.parameters().iter().zip(arguments) {
            self.current = parameter;
            let promises = function.promises(parameter);
            let mut argument = self.keep(argument.clone(), promises)?;
            if let Some(ty) = promises.byval {
                argument = self.private_copy(&argument, ty, promises.align)?.into();
            }
            self.frame.registers[parameter.index()] = argument;
        }
        Ok(())
    }

    /// Goes back to the call that started this frame, if there is one.
    fn leave(&mut self) -> Option<&'a Op> {
        let finished = std::mem::replace(&mut self.frame, self.callers.pop()?);
        self.memory.pop_to(finished.stack_height);
        self.memory.release(finished.code.frame_size);
        let call = &self.frame.code.ops[self.frame.next_op - 1];
        self.current = call.value;
        Some(call)
    }
}
