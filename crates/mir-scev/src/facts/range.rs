//! The values that an expression can take.
//!
//! The bytes 250 to 255 and 0 to 3 are any unsigned byte, but only the signed ones from -6 to 3. So a
//! range keeps an interval for each reading. Arithmetic is done on true integers, which cannot wrap,
//! and [`Range::restrict`] then folds the result back into the width.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Sign, Whole};

/// The integers from `low` to `high`, both included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub low: Whole,
    pub high: Whole,
}

impl Interval {
    #[inline]
    pub fn new(low: impl Into<Whole>, high: impl Into<Whole>) -> Self {
        Self { low: low.into(), high: high.into() }
    }

    pub fn point(number: impl Into<Whole>) -> Self {
        let number = number.into();
        Self { low: number.clone(), high: number }
    }

    /// Every number of this width.
    #[inline]
    pub fn full(width: u32, sign: Sign) -> Self {
        match sign {
            Unsigned if width <= 64 => Self::new(0, u64::MAX >> (64 - width)),
            Signed if width <= 64 => Self::new(i64::MIN >> (64 - width), i64::MAX >> (64 - width)),
            _ => Self::full_and_wide(width, sign),
        }
    }

    #[cold]
    fn full_and_wide(width: u32, sign: Sign) -> Self {
        match sign {
            Unsigned => Self::new(0, Whole::power_of_two(width) - 1),
            Signed => {
                let half = Whole::power_of_two(width - 1);
                Self::new(-&half, half - 1)
            }
        }
    }

    pub fn fits(&self, width: u32, sign: Sign) -> bool {
        Int::fits(&self.low, width, sign) && Int::fits(&self.high, width, sign)
    }

    pub fn contains(&self, number: &Whole) -> bool {
        self.low <= *number && *number <= self.high
    }

    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn shifted(&self, by: &Whole) -> Self {
        Self::new(&self.low + by, &self.high + by)
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::new(&self.low + &other.low, &self.high + &other.high)
    }

    pub fn negated(&self) -> Self {
        Self::new(-&self.high, -&self.low)
    }

    pub fn scaled(&self, factor: &Whole) -> Self {
        let (a, b) = (&self.low * factor, &self.high * factor);
        if factor.is_negative() { Self::new(b, a) } else { Self::new(a, b) }
    }

    pub fn times(&self, other: &Self) -> Self {
        if self.low == self.high {
            return other.scaled(&self.low);
        }
        other.scaled(&self.low).hull(&other.scaled(&self.high))
    }

    pub fn hull(&self, other: &Self) -> Self {
        Self::new((&self.low).min(&other.low).clone(), (&self.high).max(&other.high).clone())
    }

    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let (low, high) = ((&self.low).max(&other.low), (&self.high).min(&other.high));
        (low <= high).then(|| Self::new(low.clone(), high.clone()))
    }

    /// The multiple of 2^width that, when added, brings `low` among the numbers of that width.
    pub fn wrap_offset(&self, width: u32, sign: Sign) -> Whole {
        Int::wrap(width, &self.low).to_big(sign) - &self.low
    }
}

/// A set that holds every value of an expression: an interval under each reading, and a power of two
/// that divides them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    width: u32,
    zeros: u32,
    readings: [Interval; 2],
}

impl Range {
    pub(crate) fn full(width: u32) -> Self {
        let readings = [Interval::full(width, Unsigned), Interval::full(width, Signed)];
        Self { width, zeros: 0, readings }
    }

    pub(crate) fn exactly(int: &Int) -> Self {
        let readings = [Interval::point(int.to_big(Unsigned)), Interval::point(int.to_big(Signed))];
        Self { width: int.width(), zeros: int.trailing_zeros(), readings }
    }

    /// What the numbers in `interval` become modulo 2^width.
    pub(crate) fn wrapping(width: u32, interval: &Interval) -> Self {
        let mut range = Self::full(width);
        range.restrict(interval);
        range
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        self.width
    }

    pub(crate) fn reading(&self, sign: Sign) -> &Interval {
        &self.readings[sign as usize]
    }

    /// Whether it rules out nothing.
    pub fn is_full(&self) -> bool {
        *self == Self::full(self.width)
    }

    /// No value is less than this.
    pub fn min(&self, sign: Sign) -> &Whole {
        &self.reading(sign).low
    }

    /// No value is greater than this.
    pub fn max(&self, sign: Sign) -> &Whole {
        &self.reading(sign).high
    }

    /// This many of the lowest bits are zero in every value.
    pub fn trailing_zeros(&self) -> u32 {
        self.zeros
    }

    /// Whether the top bit is never set.
    pub fn is_non_negative(&self) -> bool {
        !self.min(Signed).is_negative()
    }

    pub(crate) fn is_non_zero(&self) -> bool {
        !self.min(Unsigned).is_zero()
    }

    /// The unsigned values, with zero counted as one.
    pub(crate) fn as_divisor(&self) -> Interval {
        let [low, high] =
            [self.min(Unsigned), self.max(Unsigned)].map(|end| end.clone().max(Whole::ONE));
        Interval { low, high }
    }

    /// Whether `int` is in the set.
    pub fn contains(&self, int: &Int) -> bool {
        int.trailing_zeros() >= self.zeros
            && Sign::BOTH.iter().all(|&sign| self.reading(sign).contains(&int.to_big(sign)))
    }

    /// The only value, if there is just one.
    pub fn as_constant(&self) -> Option<Int> {
        (self.min(Unsigned) == self.max(Unsigned))
            .then(|| Int::wrap(self.width, self.min(Unsigned)))
    }

    /// Keeps the values that equal a number in `arc` modulo 2^width.
    ///
    /// If there are none, no run gets here. Any range is then right, and this one stays.
    pub(crate) fn restrict(&mut self, arc: &Interval) {
        if self.readings.iter().any(|reading| arc.covers(reading))
            || !Int::fits(&(&arc.high - &arc.low + 1), self.width, Unsigned)
        {
            return;
        }
        if self.restrict_reading(Unsigned, arc) | self.restrict_reading(Signed, arc) {
            self.settle();
        }
    }

    fn restrict_reading(&mut self, sign: Sign, arc: &Interval) -> bool {
        let old = self.reading(sign);
        if arc.covers(old) {
            return false;
        }
        let new = if arc.fits(self.width, sign) {
            old.overlap(arc)
        } else {
            // The arc may run over the top and come in again at the bottom.
            let upper = arc.shifted(&arc.wrap_offset(self.width, sign));
            let lower = upper.shifted(&-Whole::power_of_two(self.width));
            match (old.overlap(&lower), old.overlap(&upper)) {
                (Some(lower), Some(upper)) => Some(Interval { low: lower.low, high: upper.high }),
                (lower, upper) => lower.or(upper),
            }
        };
        let new = new.filter(|new| new != old);
        new.map(|new| self.readings[sign as usize] = new).is_some()
    }

    /// Lets each of the three parts sharpen the others.
    fn settle(&mut self) {
        for sign in Sign::BOTH {
            if self.zeros > 0 {
                let unit = Whole::power_of_two(self.zeros);
                let round_down = |number: &Whole| number & -&unit;
                let Interval { low, high } = self.reading(sign);
                let (low, high) = (-round_down(&-low), round_down(high));
                if low <= high {
                    self.readings[sign as usize] = Interval { low, high };
                }
            }
            let (own, other) = (self.reading(sign), self.reading(sign.other()));
            if own != other && !own.covers(&Interval::full(self.width, sign)) {
                self.restrict_reading(sign.other(), &own.clone());
            }
        }
    }

    /// Keeps the multiples of 2^zeros.
    pub(crate) fn aligned(mut self, zeros: u32) -> Self {
        if zeros > self.zeros {
            self.zeros = zeros.min(self.width);
            self.settle();
        }
        self
    }

    /// The values that are in both.
    pub(crate) fn meet(mut self, other: &Self) -> Self {
        other.readings.iter().for_each(|reading| self.restrict(reading));
        self.aligned(other.zeros)
    }

    /// Like [`Range::meet`], but always some of these values, even if `other` has none of them.
    pub(crate) fn narrowed(&self, other: &Self) -> Self {
        let both = self.clone().meet(other);
        let is_member = |end| both.contains(&Int::wrap(self.width, end));
        let has_member = both.readings.iter().any(|it| is_member(&it.low) || is_member(&it.high));
        if has_member { both } else { self.clone() }
    }

    /// The values that are in either.
    pub(crate) fn join(&self, other: &Self) -> Self {
        let readings = Sign::BOTH.map(|sign| self.reading(sign).hull(other.reading(sign)));
        Self { width: self.width, zeros: self.zeros.min(other.zeros), readings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrowed_range_keeps_a_value() {
        let between = |low, high| Range::wrapping(8, &Interval::new(low, high));
        assert_eq!(between(1, 3).narrowed(&between(2, 9)), between(2, 3));
        assert_eq!(between(1, 3).narrowed(&between(17, 23)), between(1, 3));
        assert_eq!(between(1, 3).narrowed(&Range::full(8).aligned(2)), between(1, 3));
    }

    #[test]
    fn a_full_interval_is_right_on_both_sides_of_a_word() {
        for (width, sign) in (1..=130).flat_map(|width| Sign::BOTH.map(|sign| (width, sign))) {
            let [low, high] = [Int::min, Int::max].map(|end| end(width, sign).to_big(sign));
            assert_eq!(Interval::full(width, sign), Interval { low, high }, "i{width} {sign:?}");
        }
    }
}
