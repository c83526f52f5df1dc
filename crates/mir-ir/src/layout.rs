//! The data layout: byte order, pointer sizes, alignments and the machine's integer widths.
//!
//! `e-p:32:32-i64:64-n8:16:32` says: little-endian, 32-bit pointers, `i64` aligned to 64 bits, and
//! registers of 8, 16 and 32 bits. What a layout does not mention keeps its default.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::Type;

/// A parsed `target datalayout`. Sizes are in bits and alignments in bytes.
#[derive(Clone, Debug)]
pub struct DataLayout {
    big_endian: bool,
    pointers: BTreeMap<u32, Pointer>,
    non_integral: Vec<u32>,
    int_aligns: BTreeMap<u32, u64>,
    float_aligns: BTreeMap<u32, u64>,
    vector_aligns: BTreeMap<u32, u64>,
    aggregate_align: u64,
    native_widths: Vec<u32>,
    named_spaces: BTreeMap<String, u32>,
}

#[derive(Clone, Copy, Debug)]
struct Pointer {
    width: u32,
    index_width: u32,
    align: u64,
}

/// A part of a data layout that makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a valid part of a data layout")]
pub struct LayoutError(String);

impl Default for DataLayout {
    fn default() -> Self {
        Self {
            big_endian: false,
            pointers: [(0, Pointer { width: 64, index_width: 64, align: 8 })].into(),
            non_integral: Vec::new(),
            int_aligns: [(8, 1), (16, 2), (32, 4), (64, 4)].into(),
            float_aligns: BTreeMap::new(),
            vector_aligns: BTreeMap::new(),
            aggregate_align: 1,
            native_widths: vec![8, 16, 32, 64],
            named_spaces: ["A", "G", "P"].map(|name| (name.into(), 0)).into(),
        }
    }
}

impl FromStr for DataLayout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let mut layout = Self::default();
        for part in text.split('-').filter(|_| !text.is_empty()) {
            layout.read(part).ok_or_else(|| LayoutError(part.into()))?;
        }
        Ok(layout)
    }
}

impl DataLayout {
    fn read(&mut self, part: &str) -> Option<()> {
        if let "e" | "E" = part {
            self.big_endian = part == "E";
            return Some(());
        }
        if let Some(mangling) = part.strip_prefix("m:") {
            return matches!(mangling, "a" | "e" | "l" | "m" | "o" | "w" | "x").then_some(());
        }
        // `p1(shared):32:32` gives its address space a name.
        if let Some((space, named)) = part.split_once('(') {
            let (name, sizes) = named.split_once(')').filter(|(_, sizes)| !sizes.contains('('))?;
            let number = space.strip_prefix('p')?.trim_start_matches(char::is_alphabetic);
            self.named_spaces.insert(name.into(), number.parse().unwrap_or(0));
            return self.read(&[space, sizes].concat());
        }
        let rest = part.trim_start_matches(char::is_alphabetic);
        let kind = &part[..part.len() - rest.len()];
        // `p:32:32` is `p0:32:32`.
        let may_omit = kind.starts_with('p') || matches!(kind, "a" | "ni" | "s");
        let field = |(index, digits)| match (index, digits) {
            (0, "") if may_omit => Some(0),
            _ => number(digits),
        };
        let numbers: Vec<u32> = rest.split(':').enumerate().map(field).collect::<Option<_>>()?;
        match (kind, &numbers[..]) {
            // Bytes follow each other without gaps.
            ("i", &[8, align, ..]) if align != 8 => return None,
            ("i" | "f" | "v", [0, ..]) => return None,
            ("i", [width, bits @ ..]) => _ = self.int_aligns.insert(*width, align(bits)?),
            ("f", [width, bits @ ..]) => _ = self.float_aligns.insert(*width, align(bits)?),
            ("v", [width, bits @ ..]) => _ = self.vector_aligns.insert(*width, align(bits)?),
            ("a", [0, 0]) => self.aggregate_align = 1,
            ("a", &[0, 0, preferred]) => self.aggregate_align = align(&[8, preferred])?,
            ("a", [0, all @ ..]) => self.aggregate_align = align(all)?,
            ("n", widths) if widths.iter().all(|width| (1..=Type::MAX_WIDTH).contains(width)) => {
                self.native_widths = widths.into()
            }
            ("ni", [0, spaces @ ..]) if !spaces.is_empty() && !spaces.contains(&0) => {
                self.non_integral.extend(spaces)
            }
            (
                kind @ ("p" | "pu" | "pe" | "pue" | "peu"),
                &[space, width @ 1..=1024, ref all @ ..],
            ) => {
                let align = align(if all.len() == 3 { &all[..2] } else { all })?;
                let index_width = numbers.get(4).copied().unwrap_or(width);
                (1..=width).contains(&index_width).then_some(())?;
                self.pointers.insert(space, Pointer { width, index_width, align });
                self.non_integral.extend((kind != "p").then_some(space));
            }
            (name @ ("A" | "G" | "P"), &[space]) => {
                _ = self.named_spaces.insert(name.into(), space)
            }
            ("s", _) => {}
            ("S" | "Fi" | "Fn", &[bits]) => _ = align(&[bits])?,
            _ => return None,
        }
        Some(())
    }

    fn pointer(&self, space: u32) -> Pointer {
        *self.pointers.get(&space).unwrap_or_else(|| &self.pointers[&0])
    }

    /// Whether the most significant byte has the lowest address.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// The address space of the stack (`A`), of globals (`G`), of code (`P`) or with another name.
    #[doc(hidden)]
    pub fn named_space(&self, name: &str) -> Option<u32> {
        self.named_spaces.get(name).copied()
    }

    /// The bits in a pointer.
    pub fn pointer_width(&self, space: u32) -> u32 {
        self.pointer(space).width
    }

    /// The bits in which `getelementptr` computes.
    pub fn index_width(&self, space: u32) -> u32 {
        self.pointer(space).index_width
    }

    /// Whether a pointer is just a number, all of which `getelementptr` can change.
    pub fn is_plain_address(&self, space: u32) -> bool {
        !self.non_integral.contains(&space) && self.pointer_width(space) == self.index_width(space)
    }

    /// The widths that the machine computes in; 8 to 64 if the layout names none.
    pub fn native_widths(&self) -> &[u32] {
        &self.native_widths
    }

    pub(crate) fn pointer_align(&self, space: u32) -> u64 {
        self.pointer(space).align
    }

    /// An unlisted width aligns as the next larger listed one, or else as the largest.
    pub(crate) fn int_align(&self, width: u32) -> u64 {
        let listed = self.int_aligns.range(width..).next().or(self.int_aligns.last_key_value());
        listed.map_or(1, |(_, &align)| align)
    }

    pub(crate) fn float_align(&self, width: u32) -> u64 {
        self.float_aligns.get(&width).copied().unwrap_or(natural_align(width))
    }

    pub(crate) fn vector_align(&self, width: u32) -> u64 {
        self.vector_aligns.get(&width).copied().unwrap_or(natural_align(width))
    }

    pub(crate) fn aggregate_align(&self) -> u64 {
        self.aggregate_align
    }
}

/// A width or an address space, for which LLVM has 24 bits.
fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number < 1 << 24 && !digits.starts_with('+'))
}

/// The required alignment in bytes. `bits` holds it, and may hold a preferred one after it.
fn align(bits: &[u32]) -> Option<u64> {
    let is_valid = |bits: &u32| bits.is_power_of_two() && (8..1 << 16).contains(bits);
    (matches!(bits.len(), 1 | 2) && bits.iter().all(is_valid) && bits.is_sorted())
        .then(|| u64::from(bits[0] / 8))
}

fn natural_align(width: u32) -> u64 {
    u64::from(width.div_ceil(8)).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::DataLayout;

    #[test]
    fn a_part_that_makes_no_sense_is_refused() {
        let sound = "e S128 Fi8 m:e i8:8:32 i1:8 a:0:32 a0:0:64 a:16 p7:160:256:256:32 ni:7:8 \
            v24:32 s0:64:64 A16777215";
        let unsound = "e0 e- S S0 S24 S+8 Fi3 m:z ni ni:0 a: a::8 a:0:0 a:0:3 a1:8 a:3 i8:16 i0:8 \
            i32:64:32 i32:32:32:32 p:64:64:3 f64:65536 A A16777216";
        assert!("".parse::<DataLayout>().is_ok());
        for part in sound.split(' ') {
            assert!(part.parse::<DataLayout>().is_ok(), "{part}");
        }
        for part in unsound.split(' ') {
            assert!(part.parse::<DataLayout>().is_err(), "{part}");
        }
    }
}
