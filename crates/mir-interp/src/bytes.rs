//! Data as bytes in memory.
//!
//! A byte remembers more than its bits: whether it is `undef` or poison, and which allocation a
//! pointer came from. So a value means the same after a trip through memory.

use mir_ir::{Context, Int, Shape, Sign, Type};
use rustc_hash::FxHashMap;

use crate::{Area, Datum, Origin, Pointer, Region, Unsupported};

/// The largest aggregate that one value may hold, in bytes.
const MAX_REGISTER: usize = 1 << 12;
/// The most members in it, at any depth. No size bounds the number of empty ones.
pub(crate) const MAX_PARTS: u64 = 1 << 14;

/// One byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Byte {
    /// Eight bits.
    Data(u8),
    /// Eight bits of a pointer, with the two parts of its [`Region`].
    Pointer(u8, Area, u32),
    /// Never written, or written with `undef`.
    Undef,
    /// Poison, with a number that stands for its origin within the run.
    Poison(u32),
    /// A part of a [`Datum::Unknown`].
    Unknown,
}

impl Byte {
    /// The bits, if they are settled.
    #[inline]
    pub fn bits(self) -> Option<u8> {
        if let Byte::Data(bits) | Byte::Pointer(bits, ..) = self { Some(bits) } else { None }
    }
}

/// The origins of the poison in memory. Number zero is a plain `poison`, as in an initialiser.
#[derive(Debug, Default)]
pub(crate) struct Origins {
    list: Vec<Origin>,
    numbers: FxHashMap<Origin, u32>,
}

impl Origins {
    pub fn number(&mut self, origin: Origin) -> u32 {
        if origin.site.is_none() {
            return 0;
        }
        *self.numbers.entry(origin).or_insert_with(|| {
            self.list.push(origin);
            self.list.len() as u32
        })
    }

    fn poison(&self, number: u32) -> Datum {
        number
            .checked_sub(1)
            .map_or(Datum::POISON, |index| Datum::Poison(self.list[index as usize]))
    }
}

pub(crate) fn size_of(context: &Context, ty: Type) -> Result<usize, Unsupported> {
    context.store_size_of(ty).and_then(|size| size.try_into().ok()).ok_or(Unsupported::Type)
}

/// The size of a type that a value is about to hold.
pub(crate) fn register_size_of(context: &Context, ty: Type) -> Result<usize, Unsupported> {
    let size = size_of(context, ty)?;
    if size > MAX_REGISTER && context.compound(ty).is_some() || context.parts_of(ty) > MAX_PARTS {
        Err(Unsupported::Type)
    } else {
        Ok(size)
    }
}

/// The type and offset of each member of an aggregate.
pub(crate) fn members(
    context: &Context,
    ty: Type,
) -> Result<impl Iterator<Item = (Type, usize)>, Unsupported> {
    size_of(context, ty)?;
    let count = match *context.compound(ty).ok_or(Unsupported::Type)?.shape() {
        Shape::Struct { ref fields, .. } => fields.len() as u64,
        Shape::Array { len, .. } => len,
        // The elements of other vectors are packed more tightly than those of an array.
        Shape::Vector { len, element, .. }
            if context.scalar_width(element).map(u64::from)
                == context.size_of(element).map(|size| size * 8) =>
        {
            len
        }
        _ => return Err(Unsupported::Type),
    };
    Ok((0..count).map_while(move |index| {
        Some((context.member_type(ty, index)?, context.member_offset(ty, index)? as usize))
    }))
}

/// Writes `datum` over `out`, which has the store size of `ty`.
pub(crate) fn encode(
    context: &Context,
    ty: Type,
    datum: &Datum,
    out: &mut [Byte],
    origins: &mut Origins,
) -> Result<(), Unsupported> {
    match datum {
        Datum::Int(int) => {
            for (index, word) in (0..).zip(out.chunks_mut(8)) {
                let low = |int: &Int| int.resize(64, Sign::Unsigned).to_u64().unwrap_or(0);
                let bits = low(&int.shr(64 * index, Sign::Unsigned)).to_le_bytes();
                word.iter_mut().zip(bits).for_each(|(byte, bits)| *byte = Byte::Data(bits));
            }
        }
        Datum::Pointer(Pointer { address, region }) => {
            for (byte, bits) in out.iter_mut().zip(address.to_le_bytes()) {
                *byte = Byte::Pointer(bits, region.area, region.index);
            }
        }
        Datum::Aggregate(data) => {
            out.fill(Byte::Undef);
            for (datum, (ty, offset)) in data.iter().zip(members(context, ty)?) {
                encode(context, ty, datum, &mut out[offset..][..size_of(context, ty)?], origins)?;
            }
            return Ok(());
        }
        Datum::Undef => out.fill(Byte::Undef),
        Datum::Unknown => out.fill(Byte::Unknown),
        Datum::Poison(origin) => out.fill(Byte::Poison(origins.number(*origin))),
    }
    if context.layout().is_big_endian() {
        out.reverse();
    }
    Ok(())
}

/// Reads a `ty` from `bytes`, which have its store size. If a scalar is partly `undef`, `settle`
/// gets it with zeros for those parts, and says what was read.
pub(crate) fn decode(
    context: &Context,
    ty: Type,
    bytes: &[Byte],
    origins: &Origins,
    settle: &mut impl FnMut(Datum) -> Datum,
) -> Result<Datum, Unsupported> {
    let Some(width) = context.scalar_width(ty) else {
        let member = |(ty, offset): (Type, usize)| {
            decode(context, ty, &bytes[offset..][..size_of(context, ty)?], origins, settle)
        };
        return Ok(Datum::aggregate(members(context, ty)?.map(member).collect::<Result<_, _>>()?));
    };
    let (mut undefs, mut unknown) = (0, false);
    for &byte in bytes {
        match byte {
            Byte::Poison(number) => return Ok(origins.poison(number)),
            Byte::Undef => undefs += 1,
            Byte::Unknown => unknown = true,
            Byte::Data(_) | Byte::Pointer(..) => {}
        }
    }
    if undefs == bytes.len() {
        return Ok(Datum::Undef);
    }
    let big_endian = context.layout().is_big_endian();
    let from_top = (0..bytes.len())
        .map(|index| bytes[if big_endian { index } else { bytes.len() - 1 - index }])
        .map(|byte| byte.bits().unwrap_or(0));
    let datum = if unknown {
        Datum::Unknown
    } else if width > 64 {
        Int::from_le_bytes(width, &Vec::from_iter(from_top.rev())).into()
    } else {
        let bits = from_top.fold(0, |word, bits| word << 8 | u64::from(bits));
        match bytes[0] {
            _ if !ty.is_ptr() => Int::new(width, bits.into()).into(),
            Byte::Pointer(_, area, index) => {
                Pointer { address: bits, region: Region { area, index } }.into()
            }
            _ => Pointer::from_address(bits).into(),
        }
    };
    Ok(if undefs > 0 { settle(datum) } else { datum })
}
