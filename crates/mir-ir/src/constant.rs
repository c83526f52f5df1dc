//! Values that are known before the program runs.

use std::sync::Arc;

use crate::{GlobalId, Int, Type};

/// The meaning of a constant. Its type is kept by whatever holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// An integer.
    Int(Int),
    /// A `float` or `double`, as the bits of the `f64` that equals it.
    Float(u64),
    /// `null` or `zeroinitializer`. An integer zero is a [`Constant::Int`].
    Zero,
    /// Any bit pattern, and possibly another at each use.
    Undef,
    /// The result of an operation that broke a promise.
    Poison,
    /// A pointer this many bytes into a global. Unless that is zero, it may be poison by its flags.
    Address(GlobalId, i64),
    /// The `ptrtoint` of an address, or the `inttoptr` of an integer, which has this type.
    Cast(Type, Box<Constant>),
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// The members of an array, vector or struct.
    Aggregate(Arc<[Constant]>),
    /// Something that is only carried, such as `blockaddress(@f, %b)` or inline assembly.
    Opaque,
    /// An expression that is only carried and has an `undef` in it, so it may differ at each use.
    Unsteady,
}

impl Constant {
    /// The integer, if this is one.
    pub fn as_int(&self) -> Option<&Int> {
        if let Constant::Int(int) = self { Some(int) } else { None }
    }

    /// Whether this is `undef`, or made from it.
    pub fn holds_undef(&self) -> bool {
        match self {
            Constant::Aggregate(members) => members.iter().any(Constant::holds_undef),
            _ => matches!(self, Constant::Undef | Constant::Unsteady),
        }
    }
}

impl From<Int> for Constant {
    fn from(int: Int) -> Self {
        Constant::Int(int)
    }
}
