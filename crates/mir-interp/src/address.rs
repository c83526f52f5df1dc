//! Instructions on pointers and memory.

use std::hash::BuildHasher;

use mir_ir::{Access, Builtin, Call, Flags, GepStep, Int, Sign, Type, Value};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::calls::Seen;
use crate::code::Op;
use crate::machine::Machine;
use crate::memory::Contact;
use crate::outcome::{Halt, Step};
use crate::{Area, Byte, Choices, Datum, EventKind, Fault, Origin, Pointer, PoisonCause};
use crate::{Unsupported, bytes};

/// What a lifetime marker says of its slot.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Life {
    Starts,
    Ends,
}

fn as_pointer(datum: &Datum) -> Step<Pointer> {
    match datum {
        Datum::Pointer(pointer) => Ok(*pointer),
        _ => Err(Halt::Undefined(Fault::UndefinedAddress, datum.origin())),
    }
}

impl Machine<'_> {
    pub(crate) fn pointer(&self, value: Value) -> Step<Pointer> {
        as_pointer(self.get(value))
    }

    /// Computes a `getelementptr`.
    pub(crate) fn offset(&mut self, op: &Op, base: Value) -> Step<Datum> {
        let mut obstacles = SmallVec::<[Datum; 1]>::new();
        let mut bits = |this: &mut Self, value| {
            this.bits(value).map_err(|obstacle| obstacles.push(obstacle)).unwrap_or(false.into())
        };
        let base = self
            .pointer(base)
            .unwrap_or_else(|_| Pointer::from_address(bits(self, base).to_u64().unwrap_or(0)));
        let mut terms = SmallVec::<[(Int, u64); 3]>::new();
        terms.extend(op.gep_steps.iter().map(|&step| match step {
            GepStep::Field(offset) => (Int::new(2, (offset > 0).into()), offset),
            GepStep::Element(index, size) => (bits(self, index), size),
        }));
        if let Some(blocked) = self.blocked(op, obstacles.iter()) {
            return Ok(blocked);
        }
        match self.add_offsets(op, base, &terms) {
            Ok(address) => Ok(Pointer { address, ..base }.into()),
            // A device has bounds too, but they are not known here.
            Err(flags)
                if flags.contains(Flags::INBOUNDS)
                    && base.address != 0
                    && self.memory.region_of(base).is_none() =>
            {
                Err(Unsupported::Address.into())
            }
            Err(flags) => Ok(self.broken(flags)),
        }
    }

    /// Adds each index times its size to `base`, or names the flag that is untrue.
    fn add_offsets(&self, op: &Op, base: Pointer, terms: &[(Int, u64)]) -> Result<u64, Flags> {
        let width = self.context.scalar_width(op.ty).unwrap_or(64);
        let (top, half) = (1i128 << width, 1i128 << (width - 1));
        let require = |flag: Flags, holds: bool| match op.flags.contains(flag) && !holds {
            true if flag == Flags::NUW => Err(flag),
            true => Err(op.flags - Flags::NUW),
            false => Ok(()),
        };
        let (mut address, mut total) = (i128::from(base.address), 0i128);
        for (index, size) in terms.iter().filter(|(index, _)| !index.is_zero()) {
            let narrowed = index.resize(width, Sign::Signed);
            let [unsigned, signed] = Sign::BOTH.map(|sign| {
                let lossless =
                    index.width() <= width || narrowed.resize(index.width(), sign) == *index;
                (narrowed.to_i128(sign).unwrap_or(0).saturating_mul((*size).into()), lossless)
            });
            require(Flags::NUW, unsigned.1 && address.saturating_add(unsigned.0) < top)?;
            total = total.saturating_add(signed.0);
            let next = address.saturating_add(signed.0);
            let fits = [signed.0, total].iter().all(|offset| (-half..half).contains(offset));
            require(Flags::NUSW, signed.1 && fits && (0..top).contains(&next))?;
            if op.flags.contains(Flags::INBOUNDS) {
                let region = self.memory.region_of(base);
                // Nobody knows any longer where a freed allocation lay.
                let inside = region.is_some_and(|region| {
                    self.memory.bounds(region).is_none_or(|bounds| {
                        let ends = i128::from(bounds.start)..=bounds.end.into();
                        ends.contains(&address) && ends.contains(&next)
                    })
                });
                require(Flags::INBOUNDS, inside)?;
            }
            address = next & (top - 1);
        }
        Ok(address as u64)
    }

    pub(crate) fn allocate(
        &mut self,
        op: &Op,
        ty: Type,
        count: Option<Value>,
        access: Access,
    ) -> Step<Pointer> {
        let count = match count {
            Some(count) => self.defined(count, Fault::UndefinedOperand)?.to_u64(),
            None => Some(1),
        };
        let size = self.context.size_of(ty).ok_or(Unsupported::Type)?;
        let size = size.saturating_mul(count.unwrap_or(u64::MAX));
        let slot = self.stack_slot(size, access.align.max(self.context.align_of(ty)), op.ty)?;
        if op.starts_dead {
            self.wipe(slot, Life::Ends)?;
        }
        Ok(slot)
    }

    fn stack_slot(&mut self, size: u64, align: u64, pointer_type: Type) -> Step<Pointer> {
        let width = self.context.scalar_width(pointer_type).unwrap_or(64);
        let slot = self.memory.push(size, align, width)?;
        self.freedom.stack_layout =
            FxBuildHasher.hash_one((self.freedom.stack_layout, slot.address, size));
        self.burn(size as usize).map(|()| slot)
    }

    /// Copies a `byval` argument to the callee's stack.
    pub(crate) fn private_copy(&mut self, argument: &Datum, ty: Type, align: u64) -> Step<Pointer> {
        let size = bytes::size_of(self.context, ty)?;
        let copy = self.stack_slot(size as u64, align, Type::PTR)?;
        self.copy(copy, as_pointer(argument)?, size).map(|()| copy)
    }

    pub(crate) fn check_readable(&self, datum: &Datum, size: u64) -> Step<()> {
        let pointer = as_pointer(datum)?;
        let region = self.memory.region_of(pointer);
        let bounds = region.and_then(|region| self.memory.bounds(region)).ok_or(Fault::Dangling)?;
        let inside = bounds.contains(&pointer.address) && size <= bounds.end - pointer.address;
        if inside { Ok(()) } else { Err(Fault::OutOfBounds.into()) }
    }

    /// What `pointer` holds, for an `access` through it.
    fn target(&self, pointer: Value, access: Access) -> Step<Pointer> {
        let (function, space) = (self.frame.function, self.frame.function.ty(pointer));
        let pointer = self.pointer(pointer)?;
        // A device, or memory from address zero on, may lie where no allocation does.
        if (access.volatile || space != Type::PTR || function.header().null_is_valid)
            && self.memory.region_of(pointer).is_none()
        {
            return Err(Unsupported::Address.into());
        }
        Ok(pointer)
    }

    /// The place and size of a load or store.
    fn place(&self, pointer: Value, ty: Type, access: Access) -> Step<(Pointer, usize)> {
        let pointer = self.target(pointer, access)?;
        let align = if access.align == 0 { self.context.align_of(ty) } else { access.align };
        if pointer.address & (align - 1) != 0 {
            return Err(Fault::Misaligned.into());
        }
        Ok((pointer, bytes::register_size_of(self.context, ty)?))
    }

    pub(crate) fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Step<Datum> {
        let (pointer, size) = self.place(pointer, ty, access)?;
        let datum = self.read(ty, pointer, size)?;
        if access.volatile {
            self.record(EventKind::Load, vec![pointer.into()], Seen::default(), false)?;
        }
        Ok(datum)
    }

    fn read(&mut self, ty: Type, pointer: Pointer, size: usize) -> Step<Datum> {
        let site = Some(self.site());
        let bytes = self.memory.object(pointer)?.read(pointer, size)?;
        self.freedom.saw_stack_address |=
            !ty.is_ptr() && matches!(bytes.first(), Some(Byte::Pointer(_, Area::Stack, _)));
        let mut settle = |datum| {
            self.freedom.used_undef = true;
            let open = Datum::Poison(Origin { site, cause: PoisonCause::Choice });
            if self.choices == Choices::Open { open } else { datum }
        };
        Ok(bytes::decode(self.context, ty, bytes, &self.origins, &mut settle)?)
    }

    pub(crate) fn store(&mut self, [value, pointer]: [Value; 2], access: Access) -> Step<()> {
        let (ty, datum) = (self.frame.function.ty(value), self.get(value).clone());
        let (pointer, size) = self.place(pointer, ty, access)?;
        let contact = if access.volatile { Contact::Event } else { Contact::Contents };
        let out = self.memory.reach(pointer, contact)?.write(pointer, size)?;
        bytes::encode(self.context, ty, &datum, out, &mut self.origins)?;
        if access.volatile {
            self.record(EventKind::Store, vec![datum, pointer.into()], Seen::default(), false)?;
        }
        Ok(())
    }

    fn copy(&mut self, to: Pointer, from: Pointer, size: usize) -> Step<()> {
        let bytes = self.memory.object(from)?.read(from, size)?.to_vec();
        self.memory.object(to)?.write(to, size)?.copy_from_slice(&bytes);
        self.burn(size)
    }

    /// Runs `memcpy`, `memmove` or `memset`.
    pub(crate) fn bulk_write(&mut self, builtin: Builtin, call: &Call) -> Step<()> {
        let &[to, source, size, .., volatile] = call.arguments() else {
            return Err(Fault::BadCallee.into());
        };
        let mut access = Access::default();
        access.volatile = self.get(volatile).as_int().is_some_and(Int::is_one);
        let size = self.defined(size, Fault::UndefinedOperand)?.to_u64();
        let size = size.and_then(|size| size.try_into().ok()).unwrap_or(usize::MAX);
        if size == 0 {
            return Ok(());
        }
        let to = self.target(to, access)?;
        if access.volatile {
            let arguments = call.arguments().iter().map(|&argument| self.get(argument).clone());
            self.record(EventKind::Store, arguments.collect(), Seen::default(), false)?;
        }
        if builtin == Builtin::MemSet {
            let (mut byte, datum) = ([Byte::Undef], self.get(source).clone());
            bytes::encode(self.context, Type::Int(8), &datum, &mut byte, &mut self.origins)?;
            self.memory.object(to)?.write(to, size)?.fill(byte[0]);
            return self.burn(size);
        }
        let from = self.target(source, access)?;
        self.copy(to, from, size)?;
        let overlaps = (1..size as u64).contains(&to.address.abs_diff(from.address));
        if overlaps && builtin == Builtin::MemCopy { Err(Fault::Overlap.into()) } else { Ok(()) }
    }

    /// Starts or ends the lifetime of a stack slot.
    pub(crate) fn mark(&mut self, call: &Call, life: Life) -> Step<()> {
        let slot = call.arguments().last().and_then(|&slot| self.pointer(slot).ok());
        let Some(slot) = slot.filter(|slot| slot.region.area == Area::Stack) else { return Ok(()) };
        let size = self.wipe(slot, life)?;
        self.burn(size)
    }

    /// Fills `slot` and returns its size. A dead one holds poison, so no reader needs to ask.
    fn wipe(&mut self, slot: Pointer, life: Life) -> Step<usize> {
        let origin = Origin { site: Some(self.site()), cause: PoisonCause::DeadMemory };
        let byte = match life {
            Life::Starts => Byte::Undef,
            Life::Ends => Byte::Poison(self.origins.number(origin)),
        };
        let object = self.memory.object(slot)?;
        let size = object.bytes.len();
        object.live = life == Life::Starts;
        object.bytes = std::iter::repeat_n(byte, size).collect();
        Ok(size)
    }
}
