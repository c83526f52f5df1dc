//! A module made ready to run: each global has an address, and is decoded when it is first used.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use mir_ir::{Constant, Context, FloatKind, Function, Global, GlobalId, GlobalKind, Id, Int};
use mir_ir::{Module, Sign, Type, Value};

use crate::bytes::{self, Byte, Origins};
use crate::code::Code;
use crate::machine::Machine;
use crate::memory::MEMORY_LIMIT;
use crate::{Area, Datum, Input, Observer, Options, Pointer, Region, Run, Site, Unsupported};

/// Above every buffer.
const FIRST_GLOBAL: u64 = 0x1000_0000;
/// The size that is assumed for an array of another module whose length is not stated.
const UNSTATED_SIZE: u64 = 1024;
/// A longer chain of aliases is likely a circle.
const MAX_ALIASES: usize = 64;

/// The globals and functions that a run can reach.
#[derive(Debug)]
pub struct Program<'m> {
    pub(crate) context: &'m Context,
    /// The context whose layout this one follows: its own, unless it is a counterpart.
    model: &'m Context,
    /// In the order of their addresses.
    pub(crate) slots: Vec<Slot<'m>>,
    slot_of: Vec<u32>,
    /// The size of the globals that stay decoded from run to run.
    kept: AtomicU64,
}

#[derive(Debug)]
pub(crate) struct Slot<'m> {
    pub global: &'m Global,
    pub address: u64,
    pub size: u64,
    body: Option<&'m Function>,
    code: OnceLock<Code>,
    initial: OnceLock<Result<Arc<[Byte]>, Unsupported>>,
}

impl<'m> Slot<'m> {
    fn new(global: &'m Global, address: u64, size: u64) -> Self {
        Self { global, address, size, body: None, code: OnceLock::new(), initial: OnceLock::new() }
    }
}

impl<'m> Program<'m> {
    /// Lays out the globals of `module`.
    pub fn new(module: &'m Module) -> Self {
        Self::laid_out(module, None)
    }

    /// Lays out `module` so that its globals have the regions and addresses of their namesakes here.
    /// Runs of the two programs can then be compared.
    pub fn counterpart(&self, module: &'m Module) -> Self {
        Self::laid_out(module, Some(self))
    }

    fn laid_out(module: &'m Module, model: Option<&Self>) -> Self {
        let context = &**module.context();
        let inherited = model.iter().flat_map(|model| &model.slots);
        let slots = inherited.map(|slot| Slot::new(slot.global, slot.address, slot.size)).collect();
        let first = model.map_or(context, |model| model.model);
        let mut program =
            Self { context, model: first, slots, slot_of: Vec::new(), kept: 0.into() };
        for (_, global) in context.globals() {
            let (size, align) = match &global.kind {
                GlobalKind::Variable(variable) => {
                    let known = |&size: &u64| size > 0 || variable.initializer.is_some();
                    let size = context.size_of(variable.ty).filter(known).unwrap_or(UNSTATED_SIZE);
                    (size.min(u32::MAX.into()), variable.align.unwrap_or(1))
                }
                _ => (0, 1),
            };
            let namesake = model.and_then(|model| model.slot_for(global, context));
            program.slot_of.push(namesake.unwrap_or(program.slots.len() as u32));
            match namesake.map(|index| &mut program.slots[index as usize]) {
                Some(slot) => *slot = Slot::new(global, slot.address, size),
                None => {
                    let address = program.end().next_multiple_of(align.clamp(64, 1 << 32));
                    program.slots.push(Slot::new(global, address, size));
                }
            }
        }
        for function in module.functions() {
            if let Some(id) = context.find_global(function.name()) {
                program.slots[program.slot_of[id.index()] as usize].body = Some(function);
            }
        }
        program
    }

    /// Whether runs of `other` can be compared with those of this program.
    #[doc(hidden)]
    pub fn is_counterpart_of(&self, other: &Program) -> bool {
        std::ptr::eq(self.model, other.model)
    }

    /// The slot that a `global` of another `context` stands for. An optimiser may have given the name
    /// of an alias to its target.
    fn slot_for(&self, global: &Global, context: &Context) -> Option<u32> {
        let namesake = self.context.find_global(&global.name)?;
        let target = self.address_of(namesake).region.index;
        let is_renamed = context.find_global(&self.slots[target as usize].global.name).is_none()
            && !matches!(global.kind, GlobalKind::Alias(_));
        Some(if is_renamed { target } else { self.slot_of[namesake.index()] })
    }

    /// Readies `function`, which has the module's context but need not be in the module. Its calls go
    /// to the module's functions, even those to its own name. Panics if it has another context.
    pub fn load<'a>(&'a self, function: &'a Function) -> Executable<'a> {
        assert!(
            std::ptr::eq(self.context, &**function.context()),
            "the function is of another module; build it with `module.context().clone()`"
        );
        Executable { program: self, function, code: Code::new(self, function, Site::LOADED) }
    }

    /// The global that a region is, if it is one.
    pub fn global(&self, region: Region) -> Option<&'m Global> {
        (region.area == Area::Global).then(|| self.slots[region.index as usize].global)
    }

    /// The address of the global that is `region`.
    #[doc(hidden)]
    pub fn start_of(&self, region: Region) -> u64 {
        self.slots[region.index as usize].address
    }

    /// The address of a global.
    pub fn address_of(&self, global: GlobalId) -> Pointer {
        let aliased = |&(alias, so_far): &(GlobalId, i64)| match *self.context.global(alias) {
            Global {
                kind: GlobalKind::Alias(Some(Constant::Address(target, offset))),
                replaceable: false,
                ..
            } => Some((target, so_far.wrapping_add(offset))),
            _ => None,
        };
        let chain = std::iter::successors(Some((global, 0)), aliased).take(MAX_ALIASES);
        let (global, offset) = chain.last().unwrap_or((global, 0));
        let index = self.slot_of[global.index()];
        let region = Region { area: Area::Global, index };
        Pointer { address: self.slots[index as usize].address.wrapping_add_signed(offset), region }
    }

    /// An address past every global, and not adjacent to one.
    pub(crate) fn end(&self) -> u64 {
        self.slots.last().map_or(FIRST_GLOBAL, |slot| slot.address + slot.size + 1)
    }

    pub(crate) fn body(&self, index: u32) -> Option<(&'m Function, &Code)> {
        let slot = &self.slots[index as usize];
        let body = slot.body?;
        Some((body, slot.code.get_or_init(|| Code::new(self, body, index))))
    }

    /// The first contents of a global, if the module gives them.
    pub(crate) fn initial(&self, index: u32) -> Option<Result<Arc<[Byte]>, Unsupported>> {
        let slot = &self.slots[index as usize];
        let GlobalKind::Variable(variable) = &slot.global.kind else { return None };
        let initializer = variable.initializer.as_ref()?;
        let decode = || {
            let mut contents = std::iter::repeat_n(Byte::Data(0), slot.size as usize).collect();
            self.initialize(Arc::<[Byte]>::make_mut(&mut contents), variable.ty, initializer)?;
            Ok(contents)
        };
        // A module's globals may be far larger than any one run's.
        let with_this = |kept| Some(kept + slot.size).filter(|&all| all <= MEMORY_LIMIT);
        let is_kept = slot.initial.get().is_some()
            || self.kept.fetch_update(Relaxed, Relaxed, with_this).is_ok();
        Some(if is_kept { slot.initial.get_or_init(decode).clone() } else { decode() })
    }

    fn initialize(
        &self,
        out: &mut [Byte],
        ty: Type,
        constant: &Constant,
    ) -> Result<(), Unsupported> {
        match constant {
            Constant::Zero => {}
            Constant::Bytes(text) => {
                out.iter_mut().zip(text).for_each(|(byte, &data)| *byte = Byte::Data(data));
            }
            Constant::Aggregate(members) => {
                for (member, (ty, offset)) in members.iter().zip(bytes::members(self.context, ty)?)
                {
                    self.initialize(&mut out[offset..], ty, member)?;
                }
            }
            _ => {
                let size = bytes::size_of(self.context, ty)?;
                let datum = self.constant(ty, constant)?;
                bytes::encode(self.context, ty, &datum, &mut out[..size], &mut Origins::default())?;
            }
        }
        Ok(())
    }

    /// The datum that a constant of type `ty` is.
    pub fn constant(&self, ty: Type, constant: &Constant) -> Result<Datum, Unsupported> {
        let context = self.context;
        Ok(match (constant, ty) {
            (Constant::Int(int), _) => int.clone().into(),
            (Constant::Undef, _) => Datum::Undef,
            (Constant::Poison, _) => Datum::POISON,
            (
                &Constant::Float(bits),
                Type::Float(kind @ (FloatKind::Float | FloatKind::Double)),
            ) => crate::float::to_bits(f64::from_bits(bits), kind).into(),
            (&Constant::Address(global, offset), Type::Ptr(space)) => {
                let mut pointer = self.address_of(global);
                let excess = 64u32.saturating_sub(context.layout().pointer_width(space));
                if pointer.address.leading_zeros() < excess {
                    return Err(Unsupported::Type);
                }
                pointer.address = pointer.address.wrapping_add_signed(offset) << excess >> excess;
                pointer.into()
            }
            (Constant::Cast(from, operand), _) => {
                let width = context.scalar_width(ty).ok_or(Unsupported::Type)?;
                match self.constant(*from, operand)? {
                    Datum::Pointer(pointer) => Int::new(width, pointer.address.into()).into(),
                    Datum::Int(int) => {
                        let address = int.resize(width, Sign::Unsigned).to_u64();
                        Pointer::from_address(address.ok_or(Unsupported::Type)?).into()
                    }
                    _ => return Err(Unsupported::Constant),
                }
            }
            (Constant::Zero, Type::Ptr(_)) => Pointer::from_address(0).into(),
            (Constant::Zero, Type::Float(kind)) => Int::new(kind.width(), 0).into(),
            (Constant::Zero, Type::Int(width)) => Int::new(width, 0).into(),
            (Constant::Zero | Constant::Aggregate(_) | Constant::Bytes(_), Type::Compound(_)) => {
                bytes::register_size_of(context, ty)?;
                let member = |(index, (ty, _)): (usize, _)| match constant {
                    Constant::Aggregate(members) => self.constant(ty, &members[index]),
                    Constant::Bytes(text) => Ok(Int::new(8, text[index].into()).into()),
                    _ => self.constant(ty, constant),
                };
                let members = bytes::members(context, ty)?.enumerate().map(member);
                Datum::aggregate(members.collect::<Result<_, _>>()?)
            }
            _ => return Err(Unsupported::Constant),
        })
    }
}

/// A function that is ready to run.
#[derive(Debug)]
pub struct Executable<'a> {
    pub(crate) program: &'a Program<'a>,
    pub(crate) function: &'a Function,
    pub(crate) code: Code,
}

impl<'a> Executable<'a> {
    /// Calls the function. Panics unless `input` has an argument of the type of each parameter.
    pub fn run(&self, input: &Input, options: Options) -> Run {
        self.observe(input, options, &mut ())
    }

    /// Calls the function, and shows `observer` what that call does, but not the calls that it makes.
    pub fn observe(&self, input: &Input, options: Options, observer: &mut impl Observer) -> Run {
        let parameters = self.function.parameters();
        let fits =
            |(argument, &parameter): (&Datum, _)| match (argument, self.function.ty(parameter)) {
                (Datum::Int(int), Type::Int(width)) => int.width() == width,
                (Datum::Int(_), Type::Ptr(_)) | (Datum::Pointer(_), Type::Int(_)) => false,
                _ => true,
            };
        assert!(
            input.arguments.len() == parameters.len()
                && input.arguments.iter().zip(parameters).all(fits),
            "the arguments of a run have the types of the parameters"
        );
        Machine::new(self, input.world, options).run(&input.arguments, observer)
    }

    /// The function that was loaded.
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// The program that it runs in.
    pub fn program(&self) -> &'a Program<'a> {
        self.program
    }

    /// The function and value that a site of one of its runs stands for.
    pub fn locate(&self, site: Site) -> (&'a Function, Value) {
        let body = self.program.slots.get(site.function as usize).and_then(|slot| slot.body);
        (body.unwrap_or(self.function), site.value)
    }
}
