//! Counting loops that test with `<`, `<=`, `>` or `>=`.
//!
//! `{%a,+,3} < %n` holds for `ceil((max(%n, %a) - %a) / 3)` trips, if the counter cannot jump from
//! below `%n` over the top and start again. Each count here first finds such evidence, and then
//! picks the simplest formula whose arithmetic is proved not to wrap.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Sign, Whole};

use super::counts::Limit;
use super::exit::{Test, Trust};
use crate::facts::{Atom, Interval, Linear};
use crate::{Evidence, Expr, NoCount, NoWrap, Rule, Scev};

/// A counter on its way to a bound.
struct Approach {
    sign: Sign,
    is_up: bool,
    /// Whether the loop goes on when the two are equal.
    is_inclusive: bool,
    start: Expr,
    bound: Expr,
    /// By how much the gap closes on each trip, unsigned.
    stride: Expr,
}

impl Approach {
    fn direction(&self) -> Whole {
        if self.is_up { Whole::ONE } else { Whole::NEG_ONE }
    }
}

impl Scev<'_> {
    pub(super) fn until_bound(&self, test: &Test) -> Limit {
        let flipped =
            Test { stay: test.stay.swapped(), steady: [test.steady[1], test.steady[0]], ..*test };
        let both_move = self.as_affine(test.stay.sides[1].expr, test.l).is_some();
        let found = self.approach(test).map(|found| (test, found));
        let found = found.or_else(|cause| match both_move {
            true => self.approach(&flipped).map(|found| (&flipped, found)).or(Err(cause)),
            false => Err(cause),
        });
        match found {
            Ok((test, (approach, evidence))) => self.count_approach(test, &approach, evidence),
            Err(cause) => cause.into(),
        }
    }

    /// Describes the test, with the evidence that its counter does not wrap before it fails.
    fn approach(&self, test: &Test) -> Result<(Approach, Evidence), NoCount> {
        let (l, [counter, bound]) = (test.l, test.stay.operands());
        let [start, step] =
            self.as_affine(counter, l).ok_or_else(|| self.why_not_affine(counter, l))?;
        let [is_up, is_inclusive, _] = test.stay.predicate.truth_table();
        let sign = test.stay.predicate.sign().unwrap_or(Unsigned);
        let stride = if is_up { step } else { self.neg(step) };
        let mut approach = Approach { sign, is_up, is_inclusive, start, bound, stride };
        let evidence = match self.as_affine(bound, l) {
            Some([other_start, other_step]) => {
                approach.bound = other_start;
                approach.stride =
                    if is_up { self.sub(step, other_step) } else { self.sub(other_step, step) };
                self.both_move_safely(test, &approach, [step, other_step])
            }
            None => self.moves_safely(test, &approach, step),
        };
        Ok((approach, evidence?))
    }

    fn moves_safely(
        &self,
        test: &Test,
        approach: &Approach,
        step: Expr,
    ) -> Result<Evidence, NoCount> {
        let (l, [counter, bound], sign) = (test.l, test.stay.operands(), approach.sign);
        let (entry, is_fixed) = (&self.loops[l].entry, self.is_invariant(bound, l));
        let steps = self.range_under(step, entry);
        let must_leave = is_fixed && self.must_leave_by(test);
        if !steps.is_non_zero() && !must_leave {
            return Err(NoCount::MayStall { counter });
        }
        let wraps = self.wraps_when_tested(test, 0);
        let by_flag = NoWrap::reading(sign).iter().find_map(|&kind| {
            let moves = steps.reading(kind.step_sign()).scaled(&approach.direction());
            // Moving away from the only exit without wrapping ends in undefined behaviour.
            let is_forced = is_fixed && test.trust == Trust::OnlyWayOut;
            wraps
                .get(kind)
                .filter(|_| moves.low >= Whole::ZERO || is_forced && moves.high > Whole::ZERO)
        });
        if let Some(why) = by_flag {
            return Ok(Evidence::NoWrap(why));
        }
        // The last value that passes the test, plus one step, still fits.
        let all = Interval::full(self.width(counter), sign).scaled(&approach.direction());
        let room = Linear::number(all.high + u8::from(!approach.is_inclusive))
            .minus(&self.read(bound, sign).times(&approach.direction()))
            .minus(&self.read(approach.stride, Unsigned));
        if self.prove_non_negative(&room, entry).is_some() {
            return Ok(Evidence::Room);
        }
        // After a wrap, a power of two leads through the same values again.
        if must_leave
            && self.as_constant(approach.stride).is_some_and(|stride| stride.exact_log2().is_some())
        {
            return Ok(Evidence::MustEnd);
        }
        // An unsigned counter has no such direction: a step down is also a large one up.
        match sign == Signed && steps.reading(sign).scaled(&approach.direction()).high.is_negative()
        {
            true => Err(NoCount::MayStall { counter }),
            false => Err(NoCount::MayWrap { counter, bound, sign }),
        }
    }

    fn both_move_safely(
        &self,
        test: &Test,
        approach: &Approach,
        steps: [Expr; 2],
    ) -> Result<Evidence, NoCount> {
        let (sides @ [counter, _], sign) = (test.stay.operands(), approach.sign);
        let ranges = steps.map(|step| self.range_under(step, &self.loops[test.l].entry));
        let (mut closing, mut evidence) = (Interval::point(0), Evidence::Room);
        for (side, inwards) in [approach.direction(), -approach.direction()].iter().enumerate() {
            let wraps = self.wraps_when_tested(test, side);
            let kind = wraps.under(sign);
            let moves =
                ranges[side].reading(kind.map_or(Signed, NoWrap::step_sign)).scaled(inwards);
            // One step towards a value that lies beyond it cannot wrap.
            let has_room = !approach.is_inclusive && moves == Interval::point(1);
            match kind.and_then(|kind| wraps.get(kind)) {
                Some(why) => evidence = Evidence::NoWrap(why),
                None if has_room => {}
                None => {
                    return Err(NoCount::MayWrap {
                        counter: sides[side],
                        bound: sides[1 - side],
                        sign,
                    });
                }
            }
            closing = closing.plus(&moves);
        }
        let closes = closing.low > Whole::ZERO && closing.fits(self.width(counter), Unsigned);
        closes.then_some(evidence).ok_or(NoCount::MayStall { counter })
    }

    fn count_approach(&self, test: &Test, approach: &Approach, evidence: Evidence) -> Limit {
        let (l, [counter, bound]) = (test.l, test.stay.operands());
        let (entry, width) = (&self.loops[l].entry, self.width(counter));
        let strides = self.range_under(approach.stride, entry);
        let least_stride = &strides.as_divisor().low;
        let gaps = self.gaps(test, approach);
        let rule = Rule::PassesBound { counter, bound, predicate: test.stay.predicate, evidence };
        let mut limit = match self.is_invariant(approach.bound, l) {
            true => self.counted(l, self.trips(test, approach, &gaps), rule),
            false => Limit { rule: Some(rule), ..self.why_not_affine(bound, l).into() },
        };
        let width = limit.symbolic_max.map_or(width, |count| self.width(count));
        if self.as_constant(limit.exact.unwrap_or(counter)).is_none() {
            for gap in &gaps {
                limit.cap(
                    &((self.upper_bound(gap, entry) + least_stride - Whole::ONE) / least_stride),
                    width,
                );
            }
        }
        if limit.exact.is_ok() {
            // The iteration before this one passed the test: stride * (k - 1) < gap.
            let travelled = Linear::from(Atom::Iteration(l)).offset(-1).times(least_stride);
            let passed = gaps.iter().map(|gap| gap.clone().minus(&travelled).offset(-1));
            limit.progress = passed.filter(|form| form.terms.len() > 1).collect();
        }
        limit.symbolic_max =
            limit.symbolic_max.or(limit.constant_max.clone().map(|most| self.constant(most)));
        limit
    }

    /// Ways to write how many values pass the test from the start on; zero or less if none does.
    fn gaps(&self, test: &Test, approach: &Approach) -> Vec<Linear> {
        let (l, sign) = (test.l, approach.sign);
        let plain = self.read(approach.bound, sign).minus(&self.read(approach.start, sign));
        let is_fixed = |form: &Linear| {
            form.terms.iter().all(|term| match term.0 {
                Atom::Read(e, _) => self.is_invariant(e, l),
                Atom::Iteration(other) => !self.flow.encloses(l, other),
            })
        };
        let is_regular = self.is_invariant(approach.bound, l);
        let mut gaps = vec![plain];
        for form in self.differences(test.stay.sides, sign) {
            let first = form.without(Atom::Iteration(l));
            if is_regular && is_fixed(&first) && !gaps.contains(&first) {
                gaps.push(first);
            }
        }
        let directed =
            |gap: &Linear| gap.times(&approach.direction()).offset(u8::from(approach.is_inclusive));
        gaps.iter().map(directed).collect()
    }

    /// How many steps it takes to close a gap.
    fn trips(&self, test: &Test, approach: &Approach, gaps: &[Linear]) -> Expr {
        let (entry, sign, stride) =
            (&self.loops[test.l].entry, approach.sign, self.at_least_one(approach.stride, test));
        let (width, unit) = (self.width(stride), if approach.is_up { 1 } else { -1 });
        let between =
            |from, to| if approach.is_up { self.sub(to, from) } else { self.sub(from, to) };
        let is_natural = |form: &Linear| self.prove_fits(form, (width, Unsigned), entry).is_some();
        let rounding = self.read(stride, Unsigned).offset(-1);
        let round_up = |gap: Expr| self.udiv(self.add(gap, self.offset(stride, -1)), stride);

        let end = self.offset(approach.bound, if approach.is_inclusive { unit } else { 0 });
        let gap = between(approach.start, end);
        if gaps.iter().any(|gap| is_natural(&gap.clone().plus(&rounding))) {
            let count = round_up(gap);
            if self.unless_zero(gap, count, stride) == count {
                return count;
            }
        }
        let (mut start, mut end, mut order) = (approach.start, end, sign);
        if approach.is_inclusive && !self.stops_short_of_the_end(test, approach) {
            // One past the bound needs another bit, and so may the count.
            [start, end] =
                [start, approach.bound].map(|e| self.resize(e, (2 * width).max(8), sign));
            (end, order) = (self.offset(end, unit), Signed);
        }
        if !gaps.iter().any(|gap| self.prove_non_negative(gap, entry).is_some()) {
            end = if approach.is_up {
                self.max(order, &[start, end])
            } else {
                self.min(order, &[start, end])
            };
        }
        let (gap, stride) = (between(start, end), self.resize(stride, self.width(start), Unsigned));
        let is_entered = gaps
            .iter()
            .any(|gap| self.prove_non_negative(&gap.clone().offset(-1), entry).is_some());
        let count = match is_entered {
            true => self.offset(self.udiv(self.offset(gap, -1), stride), 1),
            false => self.div_ceil(gap, stride),
        };
        self.unless_zero(gap, count, stride)
    }

    /// Whether an inclusive bound is not the last number of its width, which every value would pass.
    fn stops_short_of_the_end(&self, test: &Test, approach: &Approach) -> bool {
        let bounds = self.range_under(approach.bound, &self.loops[test.l].entry);
        let [bounds, all] =
            [bounds.reading(approach.sign), &Interval::full(bounds.width(), approach.sign)]
                .map(|interval| interval.scaled(&approach.direction()));
        let is_fixed = self.is_invariant(test.stay.sides[1].expr, test.l);
        bounds.high < all.high || is_fixed && test.trust == Trust::OnlyWayOut
    }
}
