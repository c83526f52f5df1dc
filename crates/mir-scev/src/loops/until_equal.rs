//! Counting loops that test for equality.
//!
//! `{0,+,6} != %n` first fails at the least `k` with `6k = %n` modulo 2^w. Three has an inverse, so
//! that is `(%n * inverse(3)) / 2`. Two has none: if `%n` is odd the counter steps over it for ever,
//! so `%n` must be known to be even, or that to be undefined behaviour.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Whole};

use super::counts::Limit;
use super::exit::{Test, Trust};
use crate::{Evidence, Expr, NoCount, NoWrap, Rule, Scev};

impl Scev<'_> {
    /// The start and step of the difference between the two sides.
    fn gap(&self, test: &Test) -> Result<[Expr; 2], NoCount> {
        let [a, b] = test.stay.operands();
        let gap = self.sub(a, b);
        self.as_affine(gap, test.l).ok_or_else(|| match self.is_invariant(gap, test.l) {
            true => NoCount::Invariant,
            false => self.why_not_affine(gap, test.l),
        })
    }

    pub(super) fn until_equal(&self, test: &Test) -> Limit {
        let (count, evidence) = match self.gap(test).and_then(|gap| self.steps_to_zero(test, gap)) {
            Ok(found) => found,
            Err(cause) => return cause.into(),
        };
        let [counter, bound] = test.stay.operands();
        let mut limit =
            self.counted(test.l, count, Rule::ReachesValue { counter, bound, evidence });
        let most = self.upper_bound(&self.read(count, Unsigned), &self.loops[test.l].entry);
        limit.cap(&most, self.width(count));
        limit
    }

    fn steps_to_zero(
        &self,
        test: &Test,
        [start, step]: [Expr; 2],
    ) -> Result<(Expr, Evidence), NoCount> {
        let (entry, [counter, bound]) = (&self.loops[test.l].entry, test.stay.operands());
        let steps = self.range_under(step, entry);
        let is_down = *steps.max(Signed) <= Whole::ZERO;
        let [distance, stride] =
            if is_down { [start, self.neg(step)] } else { [self.neg(start), step] };
        let constant = self.as_constant(stride);
        if constant.is_some_and(Int::is_one) {
            return Ok((distance, Evidence::UnitStep));
        }
        if constant.is_some_and(|stride| self.always_misses(test, distance, stride)) {
            return Err(NoCount::NeverTaken);
        }
        // A counter that must not wrap, and has no other way out, meets its bound on the first lap.
        if test.trust == Trust::OnlyWayOut
            && self.is_invariant(bound, test.l)
            && self.as_affine(counter, test.l).is_some()
        {
            let wraps = self.wraps_when_tested(test, 0);
            let why = if is_down || steps.is_non_negative() {
                wraps.any()
            } else {
                wraps.get(NoWrap::Unsigned)
            };
            match why {
                Some(_) if self.leaves_remainder(test, distance, stride) => {
                    return Err(NoCount::NeverTaken);
                }
                Some(why) if steps.is_non_zero() || self.must_leave_by(test) => {
                    let count = self.udiv(distance, self.at_least_one(stride, test));
                    return Ok((self.unless_zero(distance, count, stride), Evidence::NoWrap(why)));
                }
                Some(_) => return Err(NoCount::MayStall { counter }),
                None => {}
            }
        }
        let stride = constant.ok_or(NoCount::MayMiss { counter, bound })?;
        let twos = stride.trailing_zeros();
        let evidence = if self.range_under(distance, entry).trailing_zeros() >= twos {
            Evidence::Divides
        } else if self.must_leave_by(test) {
            Evidence::MustEnd
        } else {
            return Err(NoCount::MayMiss { counter, bound });
        };
        let inverse = stride.shr(twos, Unsigned).inverse().ok_or(NoCount::MayStall { counter })?;
        let unit = self.constant(Int::power_of_two(stride.width(), twos));
        Ok((self.udiv(self.scale(inverse, distance), unit), evidence))
    }

    /// Whether no multiple of `stride` is `distance`. It is so if the low bits that are zero in
    /// every multiple are not all zero in the distance.
    fn always_misses(&self, test: &Test, distance: Expr, stride: &Int) -> bool {
        let (entry, twos) = (&self.loops[test.l].entry, stride.trailing_zeros());
        let range = self.range_under(distance, entry);
        // An odd stride reaches every number, and has no such bits to look at.
        range.trailing_zeros() < twos
            && self.range_under(self.resize(distance, twos, Unsigned), entry).is_non_zero()
    }

    /// Whether both are known numbers, and the first lap steps over the bound.
    fn leaves_remainder(&self, test: &Test, distance: Expr, stride: Expr) -> bool {
        let known = |e| self.range_under(e, &self.loops[test.l].entry).as_constant();
        let divided = || known(distance)?.div_rem(&known(stride)?, Unsigned);
        divided().is_some_and(|(_, remainder)| !remainder.is_zero())
    }

    /// `stride` as a divisor: it is zero only where the dividend is.
    pub(super) fn at_least_one(&self, stride: Expr, test: &Test) -> Expr {
        if self.range_under(stride, &self.loops[test.l].entry).is_non_zero() {
            return stride;
        }
        self.max(Unsigned, &[stride, self.int(self.width(stride), 1)])
    }

    /// `count`, which is at most `distance`, kept from the poison of a `stride` that is never added.
    pub(super) fn unless_zero(&self, distance: Expr, count: Expr, stride: Expr) -> Expr {
        if self.as_constant(stride).is_some() {
            return count;
        }
        let tested = self.surely_read(distance);
        if self.may_be_poison(stride, &tested) { self.min_seq(&[distance, count]) } else { count }
    }

    /// A counter that moves is equal to its bound on one trip at most.
    pub(super) fn while_equal(&self, test: &Test) -> Limit {
        let [counter, bound] = test.stay.operands();
        match self.gap(test) {
            Ok([start, step])
                if self.range_under(step, &self.loops[test.l].entry).is_non_zero() =>
            {
                let one = self.int(self.width(start), 1);
                let count = self.sub(one, self.min(Unsigned, &[start, one]));
                self.counted(test.l, count, Rule::LeavesValue { counter, bound })
            }
            Ok(_) => NoCount::MayStall { counter }.into(),
            Err(cause) => cause.into(),
        }
    }
}
