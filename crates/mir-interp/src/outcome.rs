//! What a run did.

use std::collections::BTreeMap;

use mir_ir::{Sight, Type, Undefined};

use crate::memory::MEMORY_LIMIT;
use crate::{Area, Datum, Origin, Region, Site, Written};

/// The record of one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// How many instructions ran, phis included.
    pub steps: u64,
    /// The fuel that it used, and one more for each 16 bytes of globals and buffers that it touched.
    pub work: u64,
    /// What the outside saw on the way, in order.
    pub events: Vec<Event>,
    /// The globals and buffers that it wrote, in the order of their regions.
    pub written: Vec<Written>,
    /// The declared functions whose calls were only pretended, each with the type of its result.
    pub pretended: BTreeMap<Region, Type>,
    /// What could have gone otherwise on the same input.
    pub freedom: Freedom,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// With `ret`.
    Returned(Option<Datum>),
    /// In its last event, a call that does not return.
    Stopped,
    /// With undefined behaviour.
    Undefined {
        /// The instruction or parameter.
        site: Site,
        /// What went wrong there.
        fault: Fault,
        /// Where the poison came from, if poison is to blame.
        poison: Option<Origin>,
    },
    /// Never: it came back to a state that it had been in.
    Endless {
        /// A branch on the cycle.
        site: Site,
        /// How many steps the cycle takes.
        period: u64,
        /// Whether `mustprogress` or `willreturn` may make that undefined behaviour.
        must_progress: bool,
    },
    /// Not within its fuel.
    OutOfFuel,
    /// At something that the interpreter cannot do.
    Unsupported(Site, Unsupported),
}

/// A kind of undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Fault {
    #[error(transparent)]
    Arithmetic(Undefined),
    #[error("branch on poison or `undef`")]
    UndefinedCondition,
    #[error("use of an address that is poison or `undef`")]
    UndefinedAddress,
    #[error("a value that must be defined is poison or `undef`")]
    UndefinedOperand,
    #[error("memory access outside its allocation")]
    OutOfBounds,
    #[error("memory access through a pointer to no live allocation")]
    Dangling,
    #[error("write to a stack slot outside its lifetime")]
    DeadSlot,
    #[error("memory access that is not aligned as stated")]
    Misaligned,
    #[error("write to a constant")]
    ReadOnly,
    #[error("`memcpy` between overlapping bytes")]
    Overlap,
    #[error("call of something that is no function of this type")]
    BadCallee,
    #[error("the condition of `llvm.assume` is false")]
    FalseAssumption,
    #[error("`unreachable` is reached")]
    Unreachable,
}

/// What the interpreter cannot do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Unsupported {
    #[error("the interpreter does not model this instruction")]
    Instruction,
    #[error("the interpreter does not model this type")]
    Type,
    #[error("the interpreter does not model a constant used here")]
    Constant,
    #[error("the run needs more than the interpreter's {} MiB of memory", MEMORY_LIMIT >> 20)]
    Memory,
    #[error("the interpreter does not model memory at a fixed address")]
    Address,
    #[error(
        "the interpreter does not model this intrinsic's attributes, which `instsimplify` drops"
    )]
    Attribute,
}

impl Unsupported {
    /// What it is, in a word or two.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Instruction => "instruction",
            Self::Type => "type",
            Self::Constant => "constant",
            Self::Memory => "amount of memory",
            Self::Address => "address",
            Self::Attribute => "attribute",
        }
    }
}

/// Something that the outside can see.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The instruction.
    pub site: Site,
    /// How many instructions had run, this one included.
    pub step: u64,
    /// The arguments of a call; the operands of a volatile access.
    pub arguments: Vec<Datum>,
    /// The written memory that a callee can read; kept for the first few events only. A stack slot
    /// is numbered by the argument that points to it.
    pub memory: Vec<Written>,
    pub(crate) sight: Sight,
    /// Whether the program may end here, so that no later undefined behaviour takes it back.
    pub may_stop: bool,
}

impl Event {
    /// Whether the callee can read the global or buffer `region`.
    pub fn sees(&self, region: Region) -> bool {
        is_in_sight(region, self.sight, &self.arguments)
    }
}

pub(crate) fn is_in_sight(region: Region, sight: Sight, arguments: &[Datum]) -> bool {
    let points_into = |it: &Datum| matches!(it, Datum::Pointer(it) if it.region == region);
    // A callee that reads only globals may still find its argument in one.
    sight.contains(Sight::GLOBALS) && region.area == Area::Global
        || !sight.is_empty() && arguments.iter().any(points_into)
}

/// A kind of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A call of a declared function that has effects.
    Call(Region),
    /// `llvm.trap`, or a guard that fails.
    Trap,
    /// A volatile load.
    Load,
    /// A volatile store, `memset` or copy.
    Store,
}

/// The ways in which a run was one of several that its input allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Freedom {
    /// How many bits `freeze` chose.
    pub frozen_bits: u64,
    /// Whether it computed with `undef`, or with floats that need not be exact.
    pub used_undef: bool,
    /// Whether it looked at the address of a stack slot.
    pub saw_stack_address: bool,
    /// Whether it called a declared function, or used memory that another caller could have left
    /// with other contents.
    pub saw_outside: bool,
    /// A digest of where its stack slots lay.
    pub stack_layout: u64,
}

impl Freedom {
    /// Whether other [`Choices`](crate::Choices) could give another run.
    pub fn made_choices(&self) -> bool {
        self.frozen_bits > 0 || self.used_undef
    }
}

/// Why the current instruction is the last.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Halt {
    Undefined(Fault, Option<Origin>),
    Unsupported(Unsupported),
    Endless { period: u64, must_progress: bool },
    OutOfFuel,
    Stopped,
}

pub(crate) type Step<T> = Result<T, Halt>;

impl Halt {
    pub(crate) fn at(self, site: Site) -> Outcome {
        match self {
            Halt::Undefined(fault, poison) => Outcome::Undefined { site, fault, poison },
            Halt::Unsupported(what) => Outcome::Unsupported(site, what),
            Halt::Endless { period, must_progress } => {
                Outcome::Endless { site, period, must_progress }
            }
            Halt::OutOfFuel => Outcome::OutOfFuel,
            Halt::Stopped => Outcome::Stopped,
        }
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Halt {
        Halt::Undefined(fault, None)
    }
}

impl From<Unsupported> for Halt {
    fn from(what: Unsupported) -> Halt {
        Halt::Unsupported(what)
    }
}
