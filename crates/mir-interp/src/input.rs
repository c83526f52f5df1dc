//! Everything that decides a run, apart from the program.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use crate::{Area, Datum, Pointer, Region};

/// The arguments of a call, and the world around it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Input {
    /// One datum for each parameter.
    pub arguments: Vec<Datum>,
    /// What lies outside the module.
    pub world: World,
}

impl Input {
    /// A call in a world of zeros.
    pub fn new(arguments: impl IntoIterator<Item = Datum>) -> Input {
        Input { arguments: arguments.into_iter().collect(), world: World::default() }
    }
}

/// The caller's buffers, the globals of other modules, and what declared functions return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct World {
    /// The kind of contents.
    pub fill: Fill,
    /// Picks the contents and the results.
    pub seed: u32,
    /// The bytes in each buffer.
    pub buffer_size: u16,
}

impl Default for World {
    fn default() -> World {
        World { fill: Fill::Zeros, seed: 0, buffer_size: 1024 }
    }
}

impl World {
    const FIRST_BUFFER: u64 = 0x1000;
    /// The buffers that pointers in memory lead to, and those that declared functions return.
    pub(crate) const IN_MEMORY: Range<u8> = 8..32;
    pub(crate) const RETURNED: Range<u8> = 32..128;

    /// A buffer for the pointer argument with this index, to which nothing else in the world leads.
    #[doc(hidden)]
    pub fn unshared_buffer(index: u8) -> u8 {
        let skipped = Self::RETURNED.end - Self::IN_MEMORY.start;
        if index < Self::IN_MEMORY.start { index } else { index.saturating_add(skipped) }
    }

    /// A pointer `offset` bytes into one of the caller's buffers.
    pub fn pointer(&self, buffer: u8, offset: u16) -> Pointer {
        let address = Self::FIRST_BUFFER + u64::from(buffer) * self.stride() + u64::from(offset);
        Pointer { address, region: Region { area: Area::Buffer, index: buffer.into() } }
    }

    /// The last buffer that starts at or before `address`.
    pub(crate) fn buffer_before(&self, address: u64) -> Option<u8> {
        (address.checked_sub(Self::FIRST_BUFFER)? / self.stride()).try_into().ok()
    }

    /// The alignment that every buffer has.
    pub(crate) fn buffer_align(&self) -> u64 {
        self.stride().min(Self::FIRST_BUFFER)
    }

    fn stride(&self) -> u64 {
        2 * u64::from(self.buffer_size).next_power_of_two()
    }

    /// Random bits that depend on the seed and `key` alone.
    pub(crate) fn noise(&self, key: impl Hash) -> fastrand::Rng {
        fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, key)))
    }
}

/// What memory from outside the module holds at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fill {
    /// Zeros. Declared functions return zero too.
    Zeros,
    /// Integers below 16, each of this many bytes, from 1 to 8.
    Small(u8),
    /// Random bytes.
    Noise,
    /// Pointers to buffers, and some nulls.
    Pointers,
}

/// How a run settles what `freeze` and `undef` leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choices {
    /// Takes bits from this pattern, lowest first, round and round.
    Bits(u64),
    /// Settles nothing: `freeze` gives [`Datum::Unknown`] and a use of `undef` gives poison.
    /// Whatever such a run still computes is the same under every choice.
    Open,
}

/// The limits and choices of a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// About how many instructions may run. Filling or copying memory costs one for 16 bytes, and
    /// an integer past 128 bits one for 64 bits.
    pub fuel: u64,
    /// How arbitrary values are picked.
    pub choices: Choices,
}

impl Options {
    /// A run in which every arbitrary value is zero.
    pub fn with_fuel(fuel: u64) -> Options {
        Options { fuel, choices: Choices::Bits(0) }
    }

    /// The same with other choices.
    pub fn choosing(self, choices: Choices) -> Options {
        Options { choices, ..self }
    }
}
