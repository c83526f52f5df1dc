//! Memory: separate allocations, each with bounds and a lifetime.
//!
//! Globals and buffers come into being when they are first touched, and share their bytes until they
//! are written. So a run pays only for what it uses, and a copy of all memory is cheap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use mir_ir::{GlobalKind, Int, Type};

use crate::bytes::{self, Byte, Origins};
use crate::outcome::Step;
use crate::{Area, Datum, Fault, Fill, Pointer, Program, Region, Unsupported, World};

/// The most bytes that a run may hold in allocations, call frames and recorded events. The
/// interpreter spends eight bytes of its own on each byte of an allocation.
pub(crate) const MEMORY_LIMIT: u64 = 32 << 20;
/// What a stack slot costs besides its bytes, so that empty ones count too.
const SLOT_OVERHEAD: u64 = 8;

/// An allocation that a run wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// Which one.
    pub region: Region,
    /// What it held at first.
    pub initial: Arc<[Byte]>,
    /// What it holds now.
    pub bytes: Arc<[Byte]>,
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    address: u64,
    pub bytes: Arc<[Byte]>,
    writable: bool,
    /// Whether another caller could have left it with other contents.
    is_foreign: bool,
    /// False while a stack slot waits for a `lifetime.start`, at first or after a `lifetime.end`.
    pub live: bool,
}

/// What an access has to do with an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contact {
    /// Its first contents matter. They do even to a plain store, which may leave them as they were.
    Contents,
    /// A volatile store is an event whatever it overwrites.
    Event,
}

/// Everything that a load can see.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    /// Each global and buffer in use, with its first bytes.
    outside: BTreeMap<Region, (Object, Arc<[Byte]>)>,
    /// Each stack slot with its number. Numbers and addresses both rise, and no number is used twice.
    stack: Vec<(u32, Object)>,
}

impl Contents {
    fn objects(&self) -> impl Iterator<Item = (Region, &Object)> {
        let stack = self.stack.iter();
        let stack =
            stack.map(|(index, object)| (Region { area: Area::Stack, index: *index }, object));
        self.outside.iter().map(|(&region, (object, _))| (region, object)).chain(stack)
    }

    /// Whether a load sees the same in `other`.
    pub fn equals(&self, other: &Contents) -> bool {
        (self.outside.len(), self.stack.len()) == (other.outside.len(), other.stack.len())
            && self.objects().zip(other.objects()).all(|((here, own), (there, other))| {
                (here, own.live) == (there, other.live)
                    && (Arc::ptr_eq(&own.bytes, &other.bytes) || own.bytes == other.bytes)
            })
    }

    /// About how many bytes [`Contents::equals`] looks at, at most.
    pub fn cost_of_comparing(&self, other: &Contents) -> u64 {
        let cost = |((_, own), (_, other)): ((_, &Object), (_, &Object))| {
            let is_shared = Arc::ptr_eq(&own.bytes, &other.bytes);
            SLOT_OVERHEAD + if is_shared { 0 } else { own.bytes.len() as u64 }
        };
        self.objects().zip(other.objects()).map(cost).sum()
    }
}

#[derive(Debug)]
pub(crate) struct Memory<'a> {
    program: &'a Program<'a>,
    pub world: World,
    pub contents: Contents,
    slots_made: u32,
    /// The size of the globals and buffers in use.
    pub touched: u64,
    /// As in [`Freedom`](crate::Freedom).
    pub saw_outside: bool,
    used: u64,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program<'a>, world: World) -> Self {
        let (contents, slots_made, touched, saw_outside, used) = Default::default();
        Self { program, world, contents, slots_made, touched, saw_outside, used }
    }

    /// Counts `size` more bytes against the limit.
    pub fn reserve(&mut self, size: u64) -> Step<()> {
        let used = Some(self.used.saturating_add(size)).filter(|&used| used <= MEMORY_LIMIT);
        self.used = used.ok_or(Unsupported::Memory)?;
        Ok(())
    }

    pub fn release(&mut self, size: u64) {
        self.used -= size;
    }

    /// Makes a stack slot, at an address of at most `width` bits.
    pub fn push(&mut self, size: u64, align: u64, width: u32) -> Step<Pointer> {
        self.reserve(size.saturating_add(SLOT_OVERHEAD))?;
        let address = self.stack_top().address.next_multiple_of(align.max(16));
        if (address + size).unbounded_shr(width) != 0 {
            return Err(Unsupported::Type.into());
        }
        self.slots_made = self.slots_made.checked_add(1).ok_or(Unsupported::Memory)?;
        let bytes = std::iter::repeat_n(Byte::Undef, size as usize).collect();
        let object = Object { address, bytes, writable: true, is_foreign: false, live: true };
        self.contents.stack.push((self.slots_made, object));
        Ok(Pointer { address, region: Region { area: Area::Stack, index: self.slots_made } })
    }

    /// Where the next stack slot may start. Slots count from 1, so nothing can be reached through it.
    pub fn stack_top(&self) -> Pointer {
        let top = self.contents.stack.last().map(|(_, object)| object.range().end + 1);
        let region = Region { area: Area::Stack, index: 0 };
        Pointer { address: top.unwrap_or(self.program.end()), region }
    }

    /// How many stack slots lie below `top`.
    pub fn height_at(&self, top: Pointer) -> usize {
        self.contents.stack.partition_point(|(_, object)| object.address < top.address)
    }

    pub fn stack_height(&self) -> usize {
        self.contents.stack.len()
    }

    /// Frees the stack slots above `height`.
    pub fn pop_to(&mut self, height: usize) {
        for (_, object) in self.contents.stack.drain(height..) {
            self.used -= object.bytes.len() as u64 + SLOT_OVERHEAD;
        }
    }

    /// The allocation that `pointer` may reach, if there is one.
    pub fn region_of(&self, pointer: Pointer) -> Option<Region> {
        let Pointer { address, region } = pointer;
        if region.area != Area::Any {
            return Some(region);
        }
        let (stack, slots) = (&self.contents.stack, &self.program.slots);
        let on_stack = stack.partition_point(|(_, object)| object.address <= address);
        let region = match (on_stack, slots.partition_point(|slot| slot.address <= address)) {
            (1.., _) => Region { area: Area::Stack, index: stack[on_stack - 1].0 },
            (0, after @ 1..) => Region { area: Area::Global, index: after as u32 - 1 },
            (0, 0) => self.world.pointer(self.world.buffer_before(address)?, 0).region,
        };
        (address <= self.bounds(region)?.end).then_some(region)
    }

    fn stack_position(&self, region: Region) -> Option<usize> {
        self.contents.stack.binary_search_by_key(&region.index, |&(number, _)| number).ok()
    }

    /// The addresses of an allocation; `None` if it has been freed.
    pub fn bounds(&self, region: Region) -> Option<Range<u64>> {
        let (start, size) = match region.area {
            Area::Any => return None,
            Area::Stack => {
                return Some(self.contents.stack[self.stack_position(region)?].1.range());
            }
            Area::Buffer => {
                (self.world.pointer(region.index as u8, 0).address, self.world.buffer_size.into())
            }
            Area::Global => {
                let slot = &self.program.slots[region.index as usize];
                (slot.address, slot.size)
            }
        };
        Some(start..start + size)
    }

    /// The allocation that `pointer` may reach.
    pub fn object(&mut self, pointer: Pointer) -> Step<&mut Object> {
        self.reach(pointer, Contact::Contents)
    }

    /// The same, for one kind of `contact`.
    pub fn reach(&mut self, pointer: Pointer, contact: Contact) -> Step<&mut Object> {
        let region = self.region_of(pointer).ok_or(Fault::Dangling)?;
        if region.area == Area::Stack {
            let position = self.stack_position(region).ok_or(Fault::Dangling)?;
            return Ok(&mut self.contents.stack[position].1);
        }
        if !self.contents.outside.contains_key(&region) {
            let object = self.first_touch(region)?;
            self.contents.outside.insert(region, (object.clone(), object.bytes));
        }
        let (object, _) = self.contents.outside.get_mut(&region).ok_or(Fault::Dangling)?;
        self.saw_outside |= object.is_foreign && contact == Contact::Contents;
        Ok(object)
    }

    #[cold]
    fn first_touch(&mut self, region: Region) -> Step<Object> {
        let bounds = self.bounds(region).ok_or(Fault::Dangling)?;
        let size = bounds.end - bounds.start;
        self.reserve(size)?;
        self.touched += size;
        let (given, writable) = match self.program.global(region).map(|global| &global.kind) {
            None => (None, true),
            Some(GlobalKind::Variable(variable)) => {
                (self.program.initial(region.index), !variable.constant)
            }
            Some(_) => return Err(Unsupported::Constant.into()),
        };
        let is_foreign = writable || given.is_none();
        let bytes = given.unwrap_or_else(|| self.filled(region, size as usize))?;
        Ok(Object { address: bounds.start, bytes, writable, is_foreign, live: true })
    }

    /// What the world has put in a buffer, or in a global of another module.
    fn filled(&self, region: Region, size: usize) -> Result<Arc<[Byte]>, Unsupported> {
        let (context, mut noise) = (self.program.context, self.world.noise(region));
        let mut contents = vec![Byte::Data(0); size];
        match self.world.fill {
            Fill::Zeros => {}
            Fill::Noise => contents.fill_with(|| Byte::Data(noise.u8(..))),
            Fill::Small(stride) => {
                let stride = usize::from(stride).max(1);
                let lowest = if context.layout().is_big_endian() { stride - 1 } else { 0 };
                for byte in contents.iter_mut().skip(lowest).step_by(stride) {
                    *byte = Byte::Data(noise.u8(..) % 16);
                }
            }
            Fill::Pointers => {
                for word in contents.chunks_exact_mut(bytes::size_of(context, Type::PTR)?) {
                    let datum: Datum = match noise.u8(..World::IN_MEMORY.end) {
                        buffer if World::IN_MEMORY.contains(&buffer) => {
                            self.world.pointer(buffer, 0).into()
                        }
                        _ => Int::new(64, 0).into(),
                    };
                    bytes::encode(context, Type::PTR, &datum, word, &mut Origins::default())?;
                }
            }
        }
        Ok(contents.into())
    }

    /// The globals and buffers that have been written.
    pub fn written(&self) -> impl Iterator<Item = Written> {
        let outside = self.contents.outside.iter();
        outside.filter(|(_, (object, initial))| !Arc::ptr_eq(&object.bytes, initial)).map(
            |(&region, (object, initial))| Written {
                region,
                initial: initial.clone(),
                bytes: object.bytes.clone(),
            },
        )
    }
}

impl Object {
    fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    fn offsets(&self, pointer: Pointer, size: usize) -> Step<Range<usize>> {
        let start = pointer.address.wrapping_sub(self.address) as usize;
        let end = start.checked_add(size).filter(|&end| end <= self.bytes.len());
        Ok(start..end.ok_or(Fault::OutOfBounds)?)
    }

    /// The `size` bytes at `pointer`.
    pub fn read(&self, pointer: Pointer, size: usize) -> Step<&[Byte]> {
        Ok(&self.bytes[self.offsets(pointer, size)?])
    }

    /// The `size` bytes at `pointer`, to be written.
    pub fn write(&mut self, pointer: Pointer, size: usize) -> Step<&mut [Byte]> {
        let range = self.offsets(pointer, size)?;
        match (self.live, self.writable) {
            (false, _) => Err(Fault::DeadSlot.into()),
            (_, false) => Err(Fault::ReadOnly.into()),
            _ => Ok(&mut Arc::make_mut(&mut self.bytes)[range]),
        }
    }
}
