//! True integers, which never wrap.
//!
//! To see whether `200 + 100` wraps in a byte, the analysis adds the two as true integers and asks
//! whether 300 fits. It does that millions of times, nearly always far below 2^127. So a [`Whole`] is
//! an `i128` until that overflows, and only then a big number.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Neg, Rem, Shl, Shr, Sub};
use std::ops::{AddAssign, DivAssign, MulAssign, SubAssign};
use std::str::FromStr;
use std::sync::Arc;

use dashu_int::IBig;
use dashu_int::ops::{BitTest, DivEuclid, Gcd};

/// An integer of any size. Division rounds towards zero, and `>>` downwards. Dividing by zero panics.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Whole {
    /// The nearest `i128`.
    near: Packed,
    /// The number itself, if that is not it.
    far: Option<Arc<IBig>>,
}

/// An `i128` that needs no padding beside a pointer.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(8))]
struct Packed(i128);

impl Whole {
    /// 0
    pub const ZERO: Whole = Whole::new(0);
    /// 1
    pub const ONE: Whole = Whole::new(1);
    /// -1
    pub const NEG_ONE: Whole = Whole::new(-1);

    #[inline]
    const fn new(number: i128) -> Whole {
        Whole { near: Packed(number), far: None }
    }

    /// 2^exponent
    #[inline]
    pub fn power_of_two(exponent: u32) -> Whole {
        if exponent < 127 { Whole::new(1 << exponent) } else { Whole::ONE << exponent as usize }
    }

    #[cold]
    pub(crate) fn from_big(big: IBig) -> Whole {
        let near = Packed(if big < IBig::ZERO { i128::MIN } else { i128::MAX });
        i128::try_from(&big).map_or_else(|_| Whole { near, far: Some(Arc::new(big)) }, Whole::new)
    }

    #[cold]
    pub(crate) fn as_big(&self) -> Cow<'_, IBig> {
        self.far.as_deref().map_or_else(|| Cow::Owned(self.near.0.into()), Cow::Borrowed)
    }

    /// The number, if it fits.
    #[inline]
    pub fn to_i128(&self) -> Option<i128> {
        self.far.is_none().then_some(self.near.0)
    }

    /// Applies `quick` if it can take both numbers and does not overflow, and else `exact`.
    #[inline(always)]
    fn combine(
        &self,
        other: &Whole,
        quick: impl Fn(i128, i128) -> Option<i128>,
        exact: fn(&IBig, &IBig) -> IBig,
    ) -> Whole {
        match self.to_i128().zip(other.to_i128()).and_then(|(a, b)| quick(a, b)) {
            Some(result) => Whole::new(result),
            None => self.combine_exactly(other, exact),
        }
    }

    #[cold]
    #[inline(never)]
    fn combine_exactly(&self, other: &Whole, exact: fn(&IBig, &IBig) -> IBig) -> Whole {
        Whole::from_big(exact(&self.as_big(), &other.as_big()))
    }

    #[cold]
    #[inline(never)]
    fn update_exactly(&mut self, other: &Whole, exact: fn(&IBig, &IBig) -> IBig) {
        *self = self.combine_exactly(other, exact);
    }

    #[cold]
    #[inline(never)]
    fn compare_exactly(&self, other: &Whole) -> Ordering {
        self.as_big().cmp(&other.as_big())
    }

    /// Adds `a * b`.
    #[inline]
    #[doc(hidden)]
    pub fn add_product(&mut self, a: &Whole, b: &Whole) {
        let quick = || self.to_i128()?.checked_add(multiply(a.to_i128()?, b.to_i128()?)?);
        match quick() {
            Some(sum) => self.near = Packed(sum),
            None => self.add_product_exactly(a, b),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_product_exactly(&mut self, a: &Whole, b: &Whole) {
        *self = Whole::from_big(&*self.as_big() + &*a.as_big() * &*b.as_big());
    }

    /// Reads digits in a base up to 36, with an optional sign.
    #[doc(hidden)]
    pub fn from_str_radix(digits: &str, radix: u32) -> Option<Whole> {
        IBig::from_str_radix(digits, radix).ok().map(Whole::from_big)
    }

    /// The integer part of a finite `number`.
    #[doc(hidden)]
    pub fn from_f64(number: f64) -> Option<Whole> {
        IBig::try_from(number.trunc()).ok().map(Whole::from_big)
    }

    /// The nearest `f32`.
    #[doc(hidden)]
    pub fn to_f32(&self) -> f32 {
        self.as_big().to_f32().value()
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.as_big().to_f64().value()
    }

    /// Whether it is 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.near == Packed(0)
    }

    /// Whether it is 1.
    #[inline]
    pub fn is_one(&self) -> bool {
        self.near == Packed(1)
    }

    /// Whether it is below 0.
    #[inline]
    pub fn is_negative(&self) -> bool {
        self.near.0 < 0
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn signum(&self) -> Whole {
        Whole::new(self.near.0.signum())
    }

    /// The distance from zero.
    #[inline]
    pub fn abs(&self) -> Whole {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// The number of binary digits, sign aside.
    #[inline]
    pub fn bit_len(&self) -> usize {
        match &self.far {
            None => (i128::BITS - self.near.0.unsigned_abs().leading_zeros()) as usize,
            Some(big) => big.bit_len(),
        }
    }

    /// How often two divides it; `None` for zero.
    pub fn trailing_zeros(&self) -> Option<usize> {
        match &self.far {
            None => (!self.is_zero()).then_some(self.near.0.trailing_zeros() as usize),
            Some(big) => big.trailing_zeros(),
        }
    }

    /// The product of `exponent` copies.
    pub fn pow(&self, exponent: usize) -> Whole {
        let quick = self.to_i128().and_then(|base| base.checked_pow(exponent.try_into().ok()?));
        quick.map_or_else(|| Whole::from_big(self.as_big().pow(exponent)), Whole::new)
    }

    /// The quotient that leaves a remainder of at least zero.
    #[inline]
    pub fn div_euclid(&self, divisor: &Whole) -> Whole {
        let quick = |a: i128, b| if b == 1 { Some(a) } else { a.checked_div_euclid(b) };
        self.combine(divisor, quick, |a, b| a.div_euclid(b))
    }

    /// The remainder of [`Whole::div_euclid`].
    pub fn rem_euclid(&self, divisor: &Whole) -> Whole {
        self - self.div_euclid(divisor) * divisor
    }

    /// The greatest common divisor, which is zero only for two zeros.
    pub fn gcd(&self, other: &Whole) -> Whole {
        let quick = |mut a: i128, mut b: i128| {
            while b != 0 {
                // Dividing by the common 1 and -1 is slow, and `i128::MIN % -1` would overflow.
                (a, b) = (b, if b.unsigned_abs() == 1 { 0 } else { a % b });
            }
            a.checked_abs()
        };
        self.combine(other, quick, |a, b| a.gcd(b).into())
    }
}

impl Ord for Whole {
    #[inline]
    fn cmp(&self, other: &Whole) -> Ordering {
        match (&self.far, &other.far) {
            (None, None) => { self.near.0 }.cmp(&{ other.near.0 }),
            _ => self.compare_exactly(other),
        }
    }
}

impl PartialOrd for Whole {
    #[inline]
    fn partial_cmp(&self, other: &Whole) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Most factors are single words, whose product is one instruction and cannot overflow.
#[inline]
fn multiply(a: i128, b: i128) -> Option<i128> {
    let is_word = |number: i128| number == i128::from(number as i64);
    match b {
        _ if is_word(a) && is_word(b) => Some(i128::from(a as i64) * i128::from(b as i64)),
        1 => Some(a),
        -1 => a.checked_neg(),
        _ => multiply_slowly(a, b),
    }
}

#[inline(never)]
fn multiply_slowly(a: i128, b: i128) -> Option<i128> {
    a.checked_mul(b)
}

/// Defines operators for every mix of owned and borrowed operands, and for plain numbers.
macro_rules! operators {
    ($($operator:ident $method:ident $quick:expr;)*) => {$(
        operators!($operator $method $quick => Whole, &Whole);
    )*};
    ($operator:ident $method:ident $quick:expr => $($left:ty),*) => {$(
        impl $operator<&Whole> for $left {
            type Output = Whole;

            #[inline]
            fn $method(self, other: &Whole) -> Whole {
                self.combine(other, $quick, |a, b| a.$method(b))
            }
        }

        impl<T: Into<Whole>> $operator<T> for $left {
            type Output = Whole;

            #[inline]
            fn $method(self, other: T) -> Whole {
                self.combine(&other.into(), $quick, |a, b| a.$method(b))
            }
        }
    )*};
}

operators! {
    Add add i128::checked_add;
    Sub sub i128::checked_sub;
    Mul mul multiply;
    Div div i128::checked_div;
    Rem rem i128::checked_rem;
    BitAnd bitand |a, b| Some(a & b);
    BitXor bitxor |a, b| Some(a ^ b);
}

macro_rules! assigning_operators {
    ($($operator:ident $method:ident $quick:expr, $exact:expr;)*) => {$(
        impl $operator<&Whole> for Whole {
            #[inline]
            fn $method(&mut self, other: &Whole) {
                match self.to_i128().zip(other.to_i128()).and_then(|(a, b)| $quick(a, b)) {
                    Some(result) => self.near = Packed(result),
                    None => self.update_exactly(other, $exact),
                }
            }
        }

        impl<T: Into<Whole>> $operator<T> for Whole {
            #[inline]
            fn $method(&mut self, other: T) {
                self.$method(&other.into());
            }
        }
    )*};
}

assigning_operators! {
    AddAssign add_assign i128::checked_add, |a, b| a + b;
    SubAssign sub_assign i128::checked_sub, |a, b| a - b;
    MulAssign mul_assign multiply, |a, b| a * b;
    DivAssign div_assign i128::checked_div, |a, b| a / b;
}

macro_rules! unary_operators {
    ($($operand:ty),*) => {$(
        impl Neg for $operand {
            type Output = Whole;

            #[inline]
            fn neg(self) -> Whole {
                &Whole::ZERO - self
            }
        }

        impl Shl<usize> for $operand {
            type Output = Whole;

            #[inline]
            fn shl(self, bits: usize) -> Whole {
                match self.to_i128() {
                    Some(number) if self.bit_len() + bits < 127 => Whole::new(number << bits),
                    _ => Whole::from_big(&*self.as_big() << bits),
                }
            }
        }

        impl Shr<usize> for $operand {
            type Output = Whole;

            #[inline]
            fn shr(self, bits: usize) -> Whole {
                match self.to_i128() {
                    Some(number) => Whole::new(number >> bits.min(127)),
                    None => Whole::from_big(&*self.as_big() >> bits),
                }
            }
        }
    )*};
}

unary_operators!(Whole, &Whole);

/// Why a conversion from or to a [`Whole`] fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum WholeError {
    #[error("the text is not a whole number")]
    NoNumber,
    #[error("the number does not fit the type")]
    DoesNotFit,
}

macro_rules! conversions {
    ($($primitive:ty),*) => {$(
        impl From<$primitive> for Whole {
            #[inline]
            fn from(number: $primitive) -> Whole {
                Whole::new(number as i128)
            }
        }

        impl TryFrom<&Whole> for $primitive {
            type Error = WholeError;

            #[inline]
            fn try_from(number: &Whole) -> Result<$primitive, WholeError> {
                number.to_i128().and_then(|number| number.try_into().ok()).ok_or(WholeError::DoesNotFit)
            }
        }

        impl TryFrom<Whole> for $primitive {
            type Error = WholeError;

            #[inline]
            fn try_from(number: Whole) -> Result<$primitive, WholeError> {
                (&number).try_into()
            }
        }
    )*};
}

conversions!(u8, i32, u32, i64, u64, usize, i128);

impl From<bool> for Whole {
    fn from(truth: bool) -> Whole {
        Whole::new(truth.into())
    }
}

impl<T: Into<Whole>> Sum<T> for Whole {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Whole {
        terms.fold(Whole::ZERO, |sum, term| sum + term.into())
    }
}

impl<T: Into<Whole>> Product<T> for Whole {
    fn product<I: Iterator<Item = T>>(factors: I) -> Whole {
        factors.fold(Whole::ONE, |product, factor| product * factor.into())
    }
}

/// Reads decimal digits, or others after `0x`, `0o` or `0b`.
impl FromStr for Whole {
    type Err = WholeError;

    fn from_str(digits: &str) -> Result<Whole, WholeError> {
        IBig::from_str_with_radix_prefix(digits)
            .map(|(big, _)| Whole::from_big(big))
            .or(Err(WholeError::NoNumber))
    }
}

impl fmt::Display for Whole {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_big(), out)
    }
}

impl fmt::Debug for Whole {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_changes_at_the_edge_of_i128() {
        let powers = [0, 1, 63, 64, 126, 127, 128, 200].map(|bits| IBig::ONE << bits);
        let around = powers.iter().flat_map(|power| [power - 1, power.clone(), -power, -power - 1]);
        let numbers: Vec<IBig> = around.collect();
        for (a, b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
            let [x, y] = [a, b].map(|big| Whole::from_big(big.clone()));
            let mut pairs = vec![(&x + &y, a + b), (&x - &y, a - b), (&x * &y, a * b), (-&x, -a)];
            pairs.extend([(&x << 1, a << 1), (&x << 64, a << 64), (&x >> 127, a >> 127)]);
            if !y.is_zero() {
                pairs.extend([(&x / &y, a / b), (&x % &y, a % b), (x.gcd(&y), a.gcd(b).into())]);
                pairs.push((x.div_euclid(&y), a.div_euclid(b)));
            }
            let mut in_place = x.clone();
            in_place *= &y;
            in_place -= &x;
            in_place += &y;
            in_place.add_product(&x, &y);
            pairs.push((in_place, a * b * 2 - a + b));
            for (ours, exact) in pairs {
                assert_eq!(ours, Whole::from_big(exact), "with {a} and {b}");
            }
            assert_eq!((x.cmp(&y), x.bit_len()), (a.cmp(b), a.bit_len()));
        }
    }
}
