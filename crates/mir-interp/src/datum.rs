//! The values that a running program holds.

use std::sync::Arc;

use mir_ir::{Flags, Int, Value};

/// What a [`Value`] holds at one moment of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Datum {
    /// An integer, or the bits of a float.
    Int(Int),
    /// A pointer.
    Pointer(Pointer),
    /// The members of an array, vector or struct.
    Aggregate(Arc<Vec<Datum>>),
    /// Any bit pattern, and possibly another at each use.
    Undef,
    /// The result of a broken promise, and of everything computed from it.
    Poison(Origin),
    /// One value that is not poison, left open by [`Choices::Open`](crate::Choices::Open).
    Unknown,
}

/// An address, and the allocation that may be reached through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pointer {
    /// What `ptrtoint` gives.
    pub address: u64,
    /// The allocation that it was derived from.
    pub region: Region,
}

/// Names an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Region {
    /// Its kind.
    pub area: Area,
    /// Its number among those of its kind.
    pub index: u32,
}

/// A kind of allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Area {
    /// Whichever allocation holds the address: the pointer was made from an integer.
    Any,
    /// Memory that the caller owns.
    Buffer,
    /// A global variable or function.
    Global,
    /// The memory of an `alloca`.
    Stack,
}

/// A value of some function of the run; see [`Executable::locate`](crate::Executable::locate).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The function's number among the globals, or [`Site::LOADED`].
    pub(crate) function: u32,
    pub(crate) value: Value,
}

impl Site {
    /// Stands for the function that was loaded, which need not be in the module.
    pub(crate) const LOADED: u32 = u32::MAX;
}

/// Where poison came into being.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Origin {
    /// The instruction, parameter or constant; `None` for an argument or an initialiser.
    pub site: Option<Site>,
    /// What happened there.
    pub cause: PoisonCause,
}

/// Why a value is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum PoisonCause {
    /// It is written so.
    #[error("it is given as `poison`")]
    Literal,
    /// This flag is untrue.
    #[error("`{}` does not hold", .0.keywords().collect::<Vec<_>>().join(" "))]
    Flag(Flags),
    /// The operation has no result for its operands, as a shift by the width.
    #[error("an operand is out of range")]
    OutOfRange,
    /// A `range`, `nonnull` or `align` is untrue.
    #[error("a promised range, `nonnull` or `align` does not hold")]
    Promise,
    /// It was read from a stack slot before its `lifetime.start` or after its `lifetime.end`.
    #[error("the stack slot is dead until a `lifetime.start`")]
    DeadMemory,
    /// It stands for anything that a choice could lead to.
    #[error("it depends on `undef` or `freeze`")]
    Choice,
}

impl Datum {
    /// A `poison` that no instruction made.
    pub const POISON: Datum = Datum::Poison(Origin { site: None, cause: PoisonCause::Literal });

    /// The integer, if this is one.
    #[inline]
    pub fn as_int(&self) -> Option<&Int> {
        if let Datum::Int(int) = self { Some(int) } else { None }
    }

    /// Where the poison came from, if this is poison.
    pub fn origin(&self) -> Option<Origin> {
        if let Datum::Poison(origin) = self { Some(*origin) } else { None }
    }

    /// A member of an aggregate. Every member of `undef` or poison is that too.
    pub fn member(&self, index: usize) -> &Datum {
        if let Datum::Aggregate(members) = self { &members[index] } else { self }
    }

    /// One for itself, and one for each member at any depth.
    pub(crate) fn parts(&self) -> u64 {
        let Datum::Aggregate(members) = self else { return 1 };
        1 + members.iter().map(Datum::parts).sum::<u64>()
    }

    /// The first part that is `undef` or poison.
    pub(crate) fn undefined_part(&self) -> Option<&Datum> {
        match self {
            Datum::Undef | Datum::Poison(_) => Some(self),
            Datum::Aggregate(members) => members.iter().find_map(Datum::undefined_part),
            _ => None,
        }
    }

    pub(crate) fn aggregate(members: Vec<Datum>) -> Datum {
        Datum::Aggregate(Arc::new(members))
    }
}

impl From<Int> for Datum {
    #[inline]
    fn from(int: Int) -> Datum {
        Datum::Int(int)
    }
}

impl From<Pointer> for Datum {
    #[inline]
    fn from(pointer: Pointer) -> Datum {
        Datum::Pointer(pointer)
    }
}

impl Pointer {
    /// The pointer that `inttoptr` makes of `address`; `null` for zero.
    pub fn from_address(address: u64) -> Pointer {
        Pointer { address, region: Region { area: Area::Any, index: 0 } }
    }
}
