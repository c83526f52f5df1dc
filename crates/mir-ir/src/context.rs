//! What the functions of a module share: the target, compound types and globals.
//!
//! Functions are optimised on many threads, so a context is read-only once it is shared. Only its
//! table of types still grows, and nothing depends on the order in which it does.

use std::borrow::Cow;
use std::sync::{OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::{Compound, CompoundId, Constant, DataLayout, Effects, Promises, Shape, Sight, Type};

/// The target, types and globals of a module.
#[derive(Debug, Default)]
pub struct Context {
    layout: DataLayout,
    triple: String,
    compounds: boxcar::Vec<Compound>,
    compound_ids: RwLock<FxHashMap<CompoundKey, CompoundId>>,
    globals: Vec<Global>,
    global_ids: FxHashMap<Box<str>, GlobalId>,
}

/// A compound type's name, if it has one, and its shape.
type CompoundKey = (Option<Box<str>>, Shape);

/// Names a [`Global`] of one context. Ids rise in the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);

impl crate::Id for GlobalId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A global variable, function or alias.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Global {
    /// The name as it is written after `@`, in quotes if it needs them.
    pub name: Box<str>,
    /// The type of its address.
    pub ty: Type,
    /// Whether its address may be null, as that of an `extern_weak` or `!absolute_symbol` global.
    pub may_be_null: bool,
    /// Whether the linker may put another definition in its place.
    pub replaceable: bool,
    /// What it is.
    pub kind: GlobalKind,
}

/// What a global is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum GlobalKind {
    /// Memory.
    Variable(Variable),
    /// A declared or defined function.
    Function(Signature),
    /// An alias, with the address that it stands for unless it is replaced; or an ifunc.
    Alias(Option<Constant>),
}

/// A global variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// The type of its contents.
    pub ty: Type,
    /// Its first contents, if those are sure to be the ones that the program sees.
    pub initializer: Option<Constant>,
    /// Whether it is never written.
    pub constant: bool,
    /// Its stated alignment in bytes.
    pub align: Option<u64>,
}

/// What a caller knows of a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// The type of the result, and what is promised of it.
    pub result: (Type, Promises),
    /// The type of each parameter, and what the caller must promise of it.
    pub parameters: Vec<(Type, Promises)>,
    /// Whether it takes further arguments.
    pub variadic: bool,
    /// What a call may do.
    pub effects: Effects,
    /// What a call may read, if its effects let it read at all.
    #[doc(hidden)]
    pub sight: Sight,
}

impl Variable {
    /// A writable variable whose contents are unknown.
    #[doc(hidden)]
    pub fn new(ty: Type) -> Self {
        Self { ty, initializer: None, constant: false, align: None }
    }
}

impl Signature {
    /// A function with no parameters yet, which may do anything.
    #[doc(hidden)]
    pub fn new(result: Type) -> Self {
        let result = (result, Promises::default());
        let (effects, sight) = (Effects::all(), Sight::all());
        Self { result, parameters: Vec::new(), variadic: false, effects, sight }
    }
}

impl Context {
    /// A context for this target, with no globals.
    #[doc(hidden)]
    pub fn new(layout: DataLayout, triple: &str) -> Self {
        Self { layout, triple: triple.into(), ..Self::default() }
    }

    /// The target's data layout.
    pub fn layout(&self) -> &DataLayout {
        &self.layout
    }

    /// The target's triple, or nothing.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// Declares a global. `name` is as written after `@`, and must be new.
    #[doc(hidden)]
    pub fn add_global(&mut self, name: &str, kind: GlobalKind) -> GlobalId {
        let id = GlobalId(self.globals.len() as u32);
        self.global_ids.insert(name.into(), id);
        let (name, ty) = (name.into(), Type::PTR);
        self.globals.push(Global { name, ty, may_be_null: false, replaceable: false, kind });
        id
    }

    /// The global with this id.
    pub fn global(&self, id: GlobalId) -> &Global {
        &self.globals[id.0 as usize]
    }

    /// The global with this id, to be filled in.
    #[doc(hidden)]
    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        &mut self.globals[id.0 as usize]
    }

    /// The global that is written `@name`.
    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.global_ids.get(name).copied()
    }

    /// Every global, in the order of declaration.
    pub fn globals(&self) -> impl Iterator<Item = (GlobalId, &Global)> {
        (0..).map(GlobalId).zip(&self.globals)
    }

    /// The type of this shape.
    pub fn compound_type(&self, shape: Shape) -> Type {
        self.intern((None, shape))
    }

    /// The type that is written `spelling`, such as `%struct.S`, and equals no other.
    #[doc(hidden)]
    pub fn named_type(&self, spelling: &str, shape: Shape) -> Type {
        self.intern((Some(spelling.into()), shape))
    }

    fn intern(&self, key: CompoundKey) -> Type {
        if let Some(&id) =
            self.compound_ids.read().unwrap_or_else(PoisonError::into_inner).get(&key)
        {
            return Type::Compound(id);
        }
        let mut ids = self.compound_ids.write().unwrap_or_else(PoisonError::into_inner);
        Type::Compound(*ids.entry(key).or_insert_with_key(|(name, shape)| {
            let spelling = name.clone().map(OnceLock::from).unwrap_or_default();
            let (size, align, field_offsets) = self.lay_out(shape).unwrap_or((None, 1, [].into()));
            let (members, times) = match shape {
                Shape::Array { element, len } | Shape::Vector { element, len, .. } => {
                    (std::slice::from_ref(element), *len)
                }
                Shape::Struct { fields, .. } => (&fields[..], 1),
                Shape::Opaque => (&[][..], 0),
            };
            let each = members.iter().map(|&member| self.parts_of(member));
            let parts = each.fold(0, u64::saturating_add).saturating_mul(times).saturating_add(1);
            let nesting =
                1 + members.iter().map(|&member| self.nesting_of(member)).max().unwrap_or(0);
            let shape = shape.clone();
            let compound = Compound { shape, spelling, size, align, field_offsets, nesting, parts };
            CompoundId(self.compounds.push(compound) as u32)
        }))
    }

    /// The parts of `ty`, unless it is a scalar.
    pub fn compound(&self, ty: Type) -> Option<&Compound> {
        if let Type::Compound(id) = ty { self.compounds.get(id.0 as usize) } else { None }
    }

    /// How many compound types lie one inside another in `ty`; zero for a scalar.
    #[doc(hidden)]
    pub fn nesting_of(&self, ty: Type) -> u32 {
        self.compound(ty).map_or(0, |compound| compound.nesting)
    }

    /// One for `ty`, and one for each member at any depth.
    #[doc(hidden)]
    pub fn parts_of(&self, ty: Type) -> u64 {
        self.compound(ty).map_or(1, |compound| compound.parts)
    }

    /// How `ty` is written.
    pub fn type_name(&self, ty: Type) -> Cow<'_, str> {
        Cow::Borrowed(match ty {
            Type::Void => "void",
            Type::Int(1) => "i1",
            Type::Int(8) => "i8",
            Type::Int(16) => "i16",
            Type::Int(32) => "i32",
            Type::Int(64) => "i64",
            Type::Int(width) => return format!("i{width}").into(),
            Type::Ptr(0) => "ptr",
            Type::Ptr(space) => return format!("ptr addrspace({space})").into(),
            Type::Float(kind) => kind.keyword(),
            Type::Label => "label",
            Type::Token => "token",
            Type::Metadata => "metadata",
            Type::Compound(id) => {
                let Compound { spelling, shape, .. } = &self.compounds[id.0 as usize];
                spelling.get_or_init(|| self.spell(shape).into())
            }
        })
    }

    fn spell(&self, shape: &Shape) -> String {
        let name = |ty: Type| match self.compound(ty) {
            Some(inner) if inner.spelling.get().is_none() => self.spell(&inner.shape).into(),
            _ => self.type_name(ty),
        };
        match shape {
            Shape::Array { len, element } => format!("[{len} x {}]", name(*element)),
            Shape::Vector { len, element, scalable } => {
                let scale = if *scalable { "vscale x " } else { "" };
                format!("<{scale}{len} x {}>", name(*element))
            }
            Shape::Struct { fields, packed } => {
                let names: Vec<_> = fields.iter().map(|&field| name(field)).collect();
                let body = if names.is_empty() {
                    "{}".into()
                } else {
                    format!("{{ {} }}", names.join(", "))
                };
                if *packed { format!("<{body}>") } else { body }
            }
            Shape::Opaque => "opaque".into(),
        }
    }

    /// The bytes that a store writes, the alignment, and the offset of each field.
    fn lay_out(&self, shape: &Shape) -> Option<(Option<u64>, u64, Box<[u64]>)> {
        Some(match *shape {
            Shape::Array { len, element } => {
                (self.size_of(element)?.checked_mul(len), self.align_of(element), [].into())
            }
            Shape::Vector { len, element, scalable } => {
                let width = self.scalar_width(element)?.checked_mul(len.try_into().ok()?)?;
                let size = (!scalable).then_some(width.div_ceil(8).into());
                (size, self.layout.vector_align(width), [].into())
            }
            Shape::Struct { ref fields, packed } => {
                let (mut end, mut widest, mut offsets) = (0u64, 1, Vec::new());
                for &field in fields {
                    let align = if packed { 1 } else { self.align_of(field) };
                    let offset = end.checked_next_multiple_of(align)?;
                    offsets.push(offset);
                    end = offset.checked_add(self.size_of(field)?)?;
                    widest = widest.max(align);
                }
                let align = if packed { 1 } else { widest.max(self.layout.aggregate_align()) };
                (end.checked_next_multiple_of(widest), align, offsets.into())
            }
            Shape::Opaque => return None,
        })
    }

    /// The bits in an integer, pointer or float.
    pub fn scalar_width(&self, ty: Type) -> Option<u32> {
        match ty {
            Type::Int(width) => Some(width),
            Type::Ptr(space) => Some(self.layout.pointer_width(space)),
            Type::Float(kind) => Some(kind.width()),
            _ => None,
        }
    }

    /// The bytes that a store of `ty` writes, if that is a constant.
    pub fn store_size_of(&self, ty: Type) -> Option<u64> {
        match self.compound(ty) {
            Some(compound) => compound.size,
            None => Some(self.scalar_width(ty)?.div_ceil(8).into()),
        }
    }

    /// The bytes from one element of an array of `ty` to the next, if that is a constant.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        self.store_size_of(ty)?.checked_next_multiple_of(self.align_of(ty))
    }

    /// The alignment of `ty` in bytes.
    pub fn align_of(&self, ty: Type) -> u64 {
        match ty {
            Type::Int(width) => self.layout.int_align(width),
            Type::Ptr(space) => self.layout.pointer_align(space),
            Type::Float(kind) => self.layout.float_align(kind.width()),
            _ => self.compound(ty).map_or(1, |compound| compound.align),
        }
    }

    /// The type of a field of a struct, or of the elements of an array or vector.
    pub fn member_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.compound(ty)?.shape() {
            Shape::Array { element, .. } | Shape::Vector { element, .. } => Some(*element),
            Shape::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            Shape::Opaque => None,
        }
    }

    /// The bytes before a field of a struct, or before an element of an array or vector, as
    /// `getelementptr` counts them. A vector such as `<8 x i1>` is packed more tightly in memory.
    pub fn member_offset(&self, ty: Type, index: u64) -> Option<u64> {
        let compound = self.compound(ty)?;
        match compound.shape {
            Shape::Struct { .. } => {
                compound.field_offsets.get(usize::try_from(index).ok()?).copied()
            }
            // A vector has no padding between its elements.
            Shape::Vector { element, .. } => self.store_size_of(element)?.checked_mul(index),
            _ => self.size_of(self.member_type(ty, index)?)?.checked_mul(index),
        }
    }

    /// The last field of the struct `ty` that starts no later than `offset`.
    #[doc(hidden)]
    pub fn field_at(&self, ty: Type, offset: u64) -> Option<u64> {
        let started = self.compound(ty)?.field_offsets.partition_point(|&start| start <= offset);
        (started as u64).checked_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_decides_the_padding() {
        for (layout, offset, size) in [("", 4, 16), ("e-i64:64", 8, 24)] {
            let context = Context::new(layout.parse().unwrap(), "");
            let fields = [Type::Int(8), Type::Int(64), Type::Int(17)].into();
            let ty = context.compound_type(Shape::Struct { fields, packed: false });
            assert_eq!(context.type_name(ty), "{ i8, i64, i17 }");
            assert_eq!(context.member_offset(ty, 1), Some(offset));
            assert_eq!(context.size_of(ty), Some(size));
        }
    }
}
