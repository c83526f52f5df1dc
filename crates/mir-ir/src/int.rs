//! Integers of any width that wrap around.
//!
//! An [`Int`] is a bit pattern and has no sign: the `i8` with all bits set reads as 255 under
//! [`Sign::Unsigned`] and as -1 under [`Sign::Signed`].

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Sub};

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};

use crate::Whole;

/// How a bit pattern is read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sign {
    /// From 0 to 2^w - 1.
    Unsigned,
    /// From -2^(w-1) to 2^(w-1) - 1.
    Signed,
}

impl Sign {
    /// Both readings.
    pub const BOTH: [Sign; 2] = [Sign::Unsigned, Sign::Signed];

    /// The other reading.
    pub fn other(self) -> Sign {
        if self == Sign::Signed { Sign::Unsigned } else { Sign::Signed }
    }
}

/// An integer modulo 2^width. Both operands of an operation have the same width.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Bits);

/// The bits above the width are zero, and the width alone picks the variant.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Bits {
    Word(u32, u64),
    Wide(u32, Box<UBig>),
}

use Bits::{Wide, Word};

impl Int {
    /// `value` modulo 2^width. A width is at least 1.
    #[inline]
    pub fn new(width: u32, value: i128) -> Int {
        if width <= 64 {
            Int::word(width, value as u64)
        } else {
            Int::wrap_big(width, &value.into())
        }
    }

    /// The low `width` bits of `bytes`, of which the least significant comes first.
    pub fn from_le_bytes(width: u32, bytes: &[u8]) -> Int {
        Int::wrap_big(width, &UBig::from_le_bytes(bytes).into())
    }

    /// `value` modulo 2^width.
    #[inline]
    pub fn wrap(width: u32, value: &Whole) -> Int {
        match value.to_i128() {
            Some(value) => Int::new(width, value),
            None => Int::wrap_big(width, &value.as_big()),
        }
    }

    #[cold]
    fn wrap_big(width: u32, value: &IBig) -> Int {
        if width <= 64 {
            return Int::word(width, value & u64::MAX);
        }
        Int(Wide(width, Box::new(value & ((UBig::ONE << width as usize) - 1u8))))
    }

    #[inline]
    fn word(width: u32, bits: u64) -> Int {
        Int(Word(width, bits & (u64::MAX >> (64 - width))))
    }

    /// 2^exponent, which is zero if that does not fit.
    pub fn power_of_two(width: u32, exponent: u32) -> Int {
        Int::new(width, 1).shl(exponent)
    }

    /// The least number of this width.
    pub fn min(width: u32, sign: Sign) -> Int {
        match sign {
            Sign::Unsigned => Int::new(width, 0),
            Sign::Signed => Int::power_of_two(width, width - 1),
        }
    }

    /// The greatest number of this width.
    pub fn max(width: u32, sign: Sign) -> Int {
        !&Int::min(width, sign)
    }

    /// The number of bits.
    #[inline]
    pub fn width(&self) -> u32 {
        let (Word(width, _) | Wide(width, _)) = self.0;
        width
    }

    /// The number that the bits stand for.
    #[inline]
    pub fn to_big(&self, sign: Sign) -> Whole {
        match self.0 {
            Word(width, bits) => read(width, bits, sign).into(),
            Wide(..) => Whole::from_big(self.read_big(sign)),
        }
    }

    #[cold]
    fn read_big(&self, sign: Sign) -> IBig {
        match &self.0 {
            Word(width, bits) => read(*width, *bits, sign).into(),
            Wide(width, bits) if sign == Sign::Signed && self.is_negative() => {
                bits.as_ibig() - (IBig::ONE << *width as usize)
            }
            Wide(_, bits) => bits.as_ibig().clone(),
        }
    }

    /// The number that the bits stand for, if it fits.
    #[inline]
    pub fn to_i128(&self, sign: Sign) -> Option<i128> {
        match &self.0 {
            Word(width, bits) => Some(read(*width, *bits, sign)),
            Wide(..) => self.to_big(sign).to_i128(),
        }
    }

    /// The unsigned reading, if it fits.
    #[inline]
    pub fn to_u64(&self) -> Option<u64> {
        self.to_i128(Sign::Unsigned)?.try_into().ok()
    }

    /// The signed reading, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        self.to_i128(Sign::Signed)?.try_into().ok()
    }

    /// Whether no bit is set.
    #[inline]
    pub fn is_zero(&self) -> bool {
        match &self.0 {
            Word(_, bits) => *bits == 0,
            Wide(_, bits) => bits.is_zero(),
        }
    }

    /// Whether only the lowest bit is set.
    #[inline]
    pub fn is_one(&self) -> bool {
        match &self.0 {
            Word(_, bits) => *bits == 1,
            Wide(_, bits) => bits.is_one(),
        }
    }

    /// Whether every bit is set.
    pub fn is_all_ones(&self) -> bool {
        self.count_ones() == self.width()
    }

    /// Whether the top bit is set.
    #[inline]
    pub fn is_negative(&self) -> bool {
        self.bit(self.width() - 1)
    }

    /// Whether the bit worth 2^index is set.
    #[inline]
    pub fn bit(&self, index: u32) -> bool {
        match &self.0 {
            Word(_, bits) => bits.unbounded_shr(index) & 1 == 1,
            Wide(_, bits) => bits.bit(index as usize),
        }
    }

    /// The exponent, if exactly one bit is set.
    pub fn exact_log2(&self) -> Option<u32> {
        (self.count_ones() == 1).then(|| self.trailing_zeros())
    }

    /// How many bits are set.
    pub fn count_ones(&self) -> u32 {
        match &self.0 {
            Word(_, bits) => bits.count_ones(),
            Wide(_, bits) => bits.count_ones() as u32,
        }
    }

    /// The zeros below the lowest set bit; the width for zero.
    pub fn trailing_zeros(&self) -> u32 {
        match &self.0 {
            Word(width, bits) => bits.trailing_zeros().min(*width),
            Wide(width, bits) => bits.trailing_zeros().map_or(*width, |zeros| zeros as u32),
        }
    }

    /// The zeros above the highest set bit; the width for zero.
    pub fn leading_zeros(&self) -> u32 {
        match &self.0 {
            Word(width, bits) => bits.leading_zeros() - (64 - width),
            Wide(width, bits) => width - bits.bit_len() as u32,
        }
    }

    /// Truncates, or extends as `sign` says.
    #[inline]
    pub fn resize(&self, width: u32, sign: Sign) -> Int {
        match self.to_i128(sign) {
            Some(value) => Int::new(width, value),
            None => Int::wrap(width, &self.to_big(sign)),
        }
    }

    /// Orders two numbers.
    #[inline]
    pub fn compare(&self, other: &Int, sign: Sign) -> Ordering {
        match (self.to_i128(sign), other.to_i128(sign)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.to_big(sign).cmp(&other.to_big(sign)),
        }
    }

    /// Shifts left; every bit is lost from the width on.
    pub fn shl(&self, amount: u32) -> Int {
        match &self.0 {
            Word(width, bits) => Int::word(*width, bits.unbounded_shl(amount)),
            Wide(width, bits) => {
                Int::wrap_big(*width, &(bits.as_ibig() << amount.min(*width) as usize))
            }
        }
    }

    /// Divides by 2^amount, rounding down.
    pub fn shr(&self, amount: u32, sign: Sign) -> Int {
        match self.to_i128(sign) {
            Some(value) => Int::new(self.width(), value.unbounded_shr(amount)),
            None => Int::wrap(self.width(), &(self.to_big(sign) >> amount as usize)),
        }
    }

    /// The quotient, rounded towards zero, and the remainder; `None` for a zero divisor.
    pub fn div_rem(&self, divisor: &Int, sign: Sign) -> Option<(Int, Int)> {
        if divisor.is_zero() {
            return None;
        }
        let quotient = match (&self.0, &divisor.0) {
            (&Word(w, a), &Word(_, b)) => Int::new(w, read(w, a, sign) / read(w, b, sign)),
            _ => Int::wrap(self.width(), &(self.to_big(sign) / divisor.to_big(sign))),
        };
        let remainder = self - &(&quotient * divisor);
        Some((quotient, remainder))
    }

    /// The number that gives 1 when multiplied by this one. Only odd numbers have one.
    pub fn inverse(&self) -> Option<Int> {
        // Newton's step doubles the number of correct low bits, and an odd x is its own inverse
        // modulo 8.
        let two = Int::new(self.width(), 2);
        let refine = |guess: Int, _| &guess * &(&two - &(self * &guess));
        self.bit(0).then(|| (0..self.width().ilog2()).fold(self.clone(), refine))
    }

    /// Whether `value` can be written in `width` bits.
    #[inline]
    pub fn fits(value: &Whole, width: u32, sign: Sign) -> bool {
        if let (Some(number), 1..127) = (value.to_i128(), width) {
            return match sign {
                Sign::Unsigned => number >> width == 0,
                Sign::Signed => matches!(number >> (width - 1), -1 | 0),
            };
        }
        Int::fits_wide(value, width, sign)
    }

    #[cold]
    fn fits_wide(value: &Whole, width: u32, sign: Sign) -> bool {
        match sign {
            Sign::Unsigned => !value.is_negative() && value.bit_len() <= width as usize,
            Sign::Signed if value.is_negative() => (value + 1).bit_len() < width as usize,
            Sign::Signed => value.bit_len() < width as usize,
        }
    }
}

#[inline]
fn read(width: u32, bits: u64, sign: Sign) -> i128 {
    match sign {
        Sign::Unsigned => bits.into(),
        Sign::Signed => ((bits << (64 - width)) as i64 >> (64 - width)).into(),
    }
}

macro_rules! wrapping_operators {
    ($($operator:ident $method:ident $on_words:ident,)*) => {$(
        impl $operator for &Int {
            type Output = Int;

            #[inline]
            fn $method(self, other: &Int) -> Int {
                debug_assert_eq!(self.width(), other.width());
                if let (&Word(width, a), &Word(_, b)) = (&self.0, &other.0) {
                    return Int::word(width, a.$on_words(b));
                }
                let exact = self.read_big(Sign::Unsigned).$method(other.read_big(Sign::Unsigned));
                Int::wrap_big(self.width(), &exact)
            }
        }
    )*};
}

wrapping_operators! {
    Add add wrapping_add,
    Sub sub wrapping_sub,
    Mul mul wrapping_mul,
    BitAnd bitand bitand,
    BitOr bitor bitor,
    BitXor bitxor bitxor,
}

impl Neg for &Int {
    type Output = Int;

    fn neg(self) -> Int {
        &Int::new(self.width(), 0) - self
    }
}

impl Not for &Int {
    type Output = Int;

    fn not(self) -> Int {
        &Int::new(self.width(), -1) - self
    }
}

impl From<bool> for Int {
    #[inline]
    fn from(truth: bool) -> Int {
        Int(Word(1, truth.into()))
    }
}

/// As in the IR: signed, and `true` or `false` for one bit.
impl fmt::Display for Int {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Word(1, bit) => (bit == 1).fmt(out),
            Word(width, bits) => read(width, bits, Sign::Signed).fmt(out),
            Wide(..) => self.to_big(Sign::Signed).fmt(out),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "i{} {self}", self.width())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [i128; 9] = [0, 1, -1, 2, 7, -12, 1 << 63, i128::MAX, i128::MIN];

    #[test]
    fn wide_arithmetic_is_that_of_i128() {
        for (a, b) in EDGES.iter().flat_map(|&a| EDGES.map(|b| (a, b))) {
            let (x, y) = (Int::new(128, a), Int::new(128, b));
            assert_eq!(&x - &y, Int::new(128, a.wrapping_sub(b)));
            assert_eq!(&x * &y, Int::new(128, a.wrapping_mul(b)));
            assert_eq!(x.compare(&y, Sign::Unsigned), (a as u128).cmp(&(b as u128)));
            assert_eq!(x.shr(70, Sign::Unsigned), Int::new(128, (a as u128 >> 70) as i128));
            let quotient = x.div_rem(&y, Sign::Signed).map(|(quotient, _)| quotient);
            assert_eq!(quotient, (b != 0).then(|| Int::new(128, a.wrapping_div(b))));
        }
    }

    #[test]
    fn odd_numbers_have_inverses() {
        for width in [1, 2, 3, 7, 31, 64, 65, 127, 200] {
            for odd in [1, 3, -5, 0x1234_5677].map(|value| Int::new(width, value)) {
                assert!((&odd * &odd.inverse().unwrap()).is_one(), "{odd:?}");
            }
            assert_eq!(Int::new(width, 6).inverse(), None);
        }
    }

    #[test]
    fn fits_stops_at_the_ends() {
        let fitting = |sign| (-300..300).filter(|&n| Int::fits(&n.into(), 8, sign)).collect();
        let [unsigned, signed]: [Vec<i32>; 2] = Sign::BOTH.map(fitting);
        assert_eq!(unsigned, Vec::from_iter(0..256));
        assert_eq!(signed, Vec::from_iter(-128..128));
    }
}
