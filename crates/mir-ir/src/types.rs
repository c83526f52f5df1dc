//! Types. Scalars are plain values; arrays, vectors and structs live in the [`Context`].
//!
//! [`Context`]: crate::Context

use std::sync::OnceLock;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// The type of an instruction with no result.
    Void,
    /// An integer of this many bits.
    Int(u32),
    /// A pointer into this address space.
    Ptr(u32),
    /// A floating-point number.
    Float(FloatKind),
    /// `label`
    Label,
    /// `token`, which no phi or select may have.
    Token,
    /// `metadata`
    Metadata,
    /// An array, vector, struct or opaque type.
    Compound(CompoundId),
}

impl Type {
    /// `i1`
    pub const BOOL: Type = Type::Int(1);
    /// `ptr`
    pub const PTR: Type = Type::Ptr(0);
    /// The most bits in an integer.
    pub const MAX_WIDTH: u32 = 1 << 16;

    /// The number of bits, if this is an integer.
    pub fn int_width(self) -> Option<u32> {
        if let Type::Int(width) = self { Some(width) } else { None }
    }

    /// Whether this is a pointer.
    pub fn is_ptr(self) -> bool {
        matches!(self, Type::Ptr(_))
    }

    /// Whether this is a `float` or a `double` that can be exactly `number`.
    #[doc(hidden)]
    pub fn holds_float(self, number: f64) -> bool {
        match self {
            Type::Float(FloatKind::Float) => f64::from(number as f32) == number || number.is_nan(),
            _ => self == Type::Float(FloatKind::Double),
        }
    }
}

crate::ops::keywords! {
    /// A floating-point format.
    FloatKind {
        Half "half", BFloat "bfloat", Float "float", Double "double",
        X86Fp80 "x86_fp80", Fp128 "fp128", PpcFp128 "ppc_fp128",
    }
}

impl FloatKind {
    /// The number of bits.
    pub fn width(self) -> u32 {
        match self {
            FloatKind::Half | FloatKind::BFloat => 16,
            FloatKind::Float => 32,
            FloatKind::Double => 64,
            FloatKind::X86Fp80 => 80,
            FloatKind::Fp128 | FloatKind::PpcFp128 => 128,
        }
    }
}

/// Names a [`Compound`] of one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CompoundId(pub(crate) u32);

/// What a compound type is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the syntax shows the fields")]
pub enum Shape {
    /// `[len x element]`
    Array { len: u64, element: Type },
    /// `<len x element>`, or `<vscale x len x element>`
    Vector { len: u64, element: Type, scalable: bool },
    /// `{ fields }`, or `<{ fields }>` with no padding
    Struct { fields: Box<[Type]>, packed: bool },
    /// A type of which only the name is known.
    Opaque,
}

/// A compound type with its layout in memory.
#[derive(Debug)]
pub struct Compound {
    pub(crate) shape: Shape,
    /// Made on demand unless the type is named, since each level of a nest repeats those inside it.
    pub(crate) spelling: OnceLock<Box<str>>,
    pub(crate) size: Option<u64>,
    pub(crate) align: u64,
    pub(crate) field_offsets: Box<[u64]>,
    pub(crate) nesting: u32,
    pub(crate) parts: u64,
}

impl Compound {
    /// What it is made of.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }
}
