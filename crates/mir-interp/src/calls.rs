//! Calls: into the module, of intrinsics, and to the outside.
//!
//! A declared function writes no memory here, and returns what the [`World`] picks.
//! That is one thing that it might do, which is all that a check needs. If it has effects the call is
//! an [`Event`]; if not, its result depends only on the arguments and the memory that it may read
//! through them, so that it may be moved or merged.

use mir_ir::{Builtin, Call, Effects, GlobalKind, Inst, Int, Sight, Type};

use crate::address::Life;
use crate::code::Op;
use crate::machine::Machine;
use crate::outcome::{Halt, Step, is_in_sight};
use crate::{Area, Byte, Choices, Datum, Event, EventKind, Fault, Fill, PoisonCause};
use crate::{Region, Unsupported, World, Written};

/// Intrinsics that mean nothing to a run.
const HINTS: [&str; 4] =
    ["llvm.dbg.", "llvm.donothing", "llvm.experimental.noalias.scope.decl", "llvm.prefetch"];
/// How many events keep the memory that the callee sees, and of how large an allocation.
const EVENTS_WITH_MEMORY: usize = 32;
const MAX_SEEN_SIZE: usize = 1 << 12;
/// What an event counts against the memory limit, and again for each scalar argument.
const EVENT_SIZE: u64 = 8;

/// What an event shows of memory.
#[derive(Default)]
pub(crate) struct Seen {
    memory: Vec<Written>,
    sight: Sight,
}

impl Machine<'_> {
    pub(crate) fn is_hint(&self, op: &Op) -> bool {
        let Inst::Call(call) = &op.inst else { return false };
        let callee = self.frame.function.as_global(call.callee());
        callee.is_some_and(|id| {
            HINTS.iter().any(|hint| self.context.global(id).name.starts_with(hint))
        })
    }

    /// Gives the result of a call, unless it has started a new frame.
    pub(crate) fn call(&mut self, op: &Op, call: &Call) -> Step<Option<Datum>> {
        if op.unsupported.is_some() {
            return Ok(Some(Datum::Undef));
        }
        let arguments = call.arguments().iter().zip(&call.argument_promises);
        let arguments: Vec<Datum> = arguments
            .map(|(&argument, promises)| self.keep(self.get(argument).clone(), promises))
            .collect::<Step<_>>()?;
        if let Some(builtin) = call.builtin {
            return self.builtin(builtin, call).map(|()| Some(Datum::Undef));
        }
        let callee = self.pointer(call.callee())?;
        let region = self.memory.region_of(callee).ok_or(Fault::BadCallee)?;
        let global = self.program.global(region).ok_or(Fault::BadCallee)?;
        let signature = match &global.kind {
            GlobalKind::Function(signature) => signature,
            GlobalKind::Variable(_) => return Err(Fault::BadCallee.into()),
            _ => return Err(Unsupported::Constant.into()),
        };

        if let Some(body) = self.program.body(region.index) {
            let given = call.arguments().iter().map(|&argument| self.frame.function.ty(argument));
            let fixed = if signature.variadic { signature.parameters.len() } else { usize::MAX };
            let wanted = signature.parameters.iter().map(|(ty, _)| *ty);
            if op.ty != signature.result.0 || given.take(fixed).ne(wanted) {
                return Err(Fault::BadCallee.into());
            }
            return self.enter(region.index, body, &arguments).map(|()| None);
        }
        let result = match global.name.strip_prefix("llvm.") {
            Some(_) if self.is_hint(op) => Datum::Undef,
            Some(name) if name.starts_with("stacksave") => self.memory.stack_top().into(),
            Some(name) if name.starts_with("stackrestore") => {
                let &top = call.arguments().first().ok_or(Fault::BadCallee)?;
                let height = self.memory.height_at(self.pointer(top)?);
                self.memory.pop_to(height.max(self.frame.stack_height));
                Datum::Undef
            }
            Some("sideeffect") => {
                self.call_outside(op, call.effects, Sight::empty(), region, arguments)?
            }
            Some(name) if !name.starts_with("experimental.deoptimize") => {
                self.float_intrinsic(op, name.split('.').next().unwrap_or(name))?
            }
            _ => self.call_outside(op, call.effects, call.sight, region, arguments)?,
        };
        Ok(Some(result))
    }

    fn builtin(&mut self, builtin: Builtin, call: &Call) -> Step<()> {
        let condition = || {
            let &condition = call.arguments().first().ok_or(Fault::BadCallee)?;
            self.defined(condition, Fault::UndefinedOperand).map(Int::is_one)
        };
        match builtin {
            Builtin::Assume | Builtin::Guard if condition()? => Ok(()),
            Builtin::Assume => Err(Fault::FalseAssumption.into()),
            Builtin::Guard | Builtin::Trap => {
                self.record(EventKind::Trap, Vec::new(), Seen::default(), true)?;
                Err(Halt::Stopped)
            }
            Builtin::LifetimeStart => self.mark(call, Life::Starts),
            Builtin::LifetimeEnd => self.mark(call, Life::Ends),
            Builtin::MemCopy | Builtin::MemMove | Builtin::MemSet => self.bulk_write(builtin, call),
            _ => Err(Unsupported::Instruction.into()),
        }
    }

    fn call_outside(
        &mut self,
        op: &Op,
        effects: Effects,
        sight: Sight,
        callee: Region,
        arguments: Vec<Datum>,
    ) -> Step<Datum> {
        self.memory.saw_outside = true;
        self.pretended.insert(callee, op.ty);
        if effects.is_removable() {
            return self.call_pure(op, effects, callee, &arguments);
        }
        let sight = if effects.contains(Effects::READS) { sight } else { Sight::empty() };
        let seen = self.seen_by_callee(sight, &arguments);
        let may_stop = !effects.falls_through();
        self.record(EventKind::Call(callee), arguments, seen, may_stop)?;
        if may_stop && self.is_at_dead_end() {
            return Err(Halt::Stopped);
        }
        self.made_up(op, self.memory.world.noise(self.events.len()))
    }

    fn call_pure(
        &mut self,
        op: &Op,
        effects: Effects,
        callee: Region,
        arguments: &[Datum],
    ) -> Step<Datum> {
        if let Some(part) = arguments.iter().find_map(Datum::undefined_part) {
            self.freedom.used_undef |= *part == Datum::Undef;
            return Ok(part.origin().map_or(self.poison(PoisonCause::Choice), Datum::Poison));
        }
        // Results of other types are made up without a look at the arguments.
        if matches!(op.ty, Type::Int(_) | Type::Ptr(_)) {
            let mut bytes = arguments.iter().filter_map(|it| self.first_byte(it));
            let reads_unsettled =
                effects.contains(Effects::READS) && bytes.any(|byte| byte.bits().is_none());
            self.freedom.used_undef |= reads_unsettled;
            // The callee need not use what is left open, so its result is unknown and not poison.
            if self.choices == Choices::Open
                && (reads_unsettled || arguments.contains(&Datum::Unknown))
            {
                // Only some of the buffers that it picks from may be aligned as promised.
                let promised = self.frame.function.promises(op.value).align;
                return Ok(self.unknown(promised <= self.memory.world.buffer_align()));
            }
        }
        let seen = Vec::from_iter(arguments.iter().map(|it| self.seen_by_pure(it, effects)));
        self.made_up(op, self.memory.world.noise((callee, seen)))
    }

    /// What a callee without effects makes of `argument`. It reads only the first byte at a pointer,
    /// and knows only a buffer by its address, because a right rewrite may change the rest.
    fn seen_by_pure(&mut self, argument: &Datum, effects: Effects) -> Option<Int> {
        let &Datum::Pointer(pointer) = argument else { return argument.as_int().cloned() };
        if !effects.contains(Effects::READS) {
            return (pointer.region.area == Area::Buffer)
                .then(|| Int::new(64, pointer.address.into()));
        }
        match self.first_byte(argument)? {
            Byte::Pointer(_, Area::Stack, _) => None,
            byte => Some(Int::new(8, byte.bits()?.into())),
        }
    }

    fn first_byte(&mut self, argument: &Datum) -> Option<Byte> {
        let &Datum::Pointer(pointer) = argument else { return None };
        Some(self.memory.object(pointer).ok()?.read(pointer, 1).ok()?[0])
    }

    /// A result for a declared function.
    fn made_up(&self, op: &Op, mut noise: fastrand::Rng) -> Step<Datum> {
        let world = self.memory.world;
        let number = match world.fill {
            Fill::Zeros => 0,
            Fill::Noise => noise.i128(..),
            Fill::Small(_) | Fill::Pointers => noise.i128(..) & 15,
        };
        Ok(match op.ty {
            Type::Void => Datum::Undef,
            Type::Ptr(_) => world.pointer(noise.u8(World::RETURNED), 0).into(),
            Type::Int(width) => {
                let (promises, int) =
                    (self.frame.function.promises(op.value), Int::new(width, number));
                if promises.allows(&int) { int } else { promises.ranges[0].0.clone() }.into()
            }
            ty => self.program.constant(ty, &mir_ir::Constant::Zero)?,
        })
    }

    /// The written allocations that are in `sight`, and the stack slots that the arguments point to.
    fn seen_by_callee(&mut self, sight: Sight, arguments: &[Datum]) -> Seen {
        if sight.is_empty() || self.events.len() >= EVENTS_WITH_MEMORY {
            return Seen::default();
        }
        let pointers = (0..).zip(arguments).filter_map(|(index, argument)| match argument {
            Datum::Pointer(pointer) => Some((index, *pointer)),
            _ => None,
        });
        let mut seen = Vec::from_iter(
            self.memory.written().filter(|it| is_in_sight(it.region, sight, arguments)),
        );
        for (index, pointer) in pointers.filter(|(_, pointer)| pointer.region.area == Area::Stack) {
            if let Ok(object) = self.memory.object(pointer) {
                let (region, bytes) = (Region { area: Area::Stack, index }, object.bytes.clone());
                seen.push(Written { region, initial: bytes.clone(), bytes });
            }
        }
        seen.retain(|written| written.bytes.len() <= MAX_SEEN_SIZE);
        Seen { memory: seen, sight }
    }

    pub(crate) fn record(
        &mut self,
        kind: EventKind,
        arguments: Vec<Datum>,
        seen: Seen,
        may_stop: bool,
    ) -> Step<()> {
        self.memory.reserve(EVENT_SIZE * (1 + arguments.iter().map(Datum::parts).sum::<u64>()))?;
        self.events.push(Event {
            kind,
            site: self.site(),
            step: self.steps,
            arguments,
            memory: seen.memory,
            sight: seen.sight,
            may_stop,
        });
        Ok(())
    }
}
