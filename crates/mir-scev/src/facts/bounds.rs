//! Ranges of expressions, from those of their operands.
//!
//! If a loop takes at most 99 back edges, `{0,+,2}` is between `0` and `0 + 2*99`. That interval is
//! one of true integers. Since it fits in a byte, it also shows that the recurrence does not wrap.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Sign, Whole};
use mir_ssa::Loop;
use smallvec::SmallVec;

use super::{Guards, Interval, Wraps};
use crate::{Expr, Kind, NoWrap, Point, Range, Scev, WhyNoWrap};

/// What intervals show of an expression.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    pub range: Range,
    pub wraps: Wraps,
}

impl From<Range> for Bounds {
    fn from(range: Range) -> Self {
        Self { range, wraps: Wraps::default() }
    }
}

impl Scev<'_> {
    /// The values that `e` can have anywhere, if none of its leaves is poison.
    ///
    /// ```
    #[doc = include_str!("../doc_setup.txt")]
    /// // %i counts 0, 3, 6, 9.
    /// let range = scev.range(scev.expr(value("i")).unwrap());
    /// assert_eq!(*range.max(mir_ir::Sign::Unsigned), 9.into());
    /// ```
    pub fn range(&self, e: Expr) -> &Range {
        &self.bounds(e).range
    }

    /// The values that `e` can have at `point`, given the conditions on the way there.
    pub fn range_at(&self, e: Expr, point: Point) -> Range {
        self.range_under(e, &self.guards_at(point)).clone()
    }

    pub(crate) fn range_under(&self, e: Expr, guards: &Guards) -> &Range {
        self.sharper_range(e, guards).unwrap_or_else(|| self.range(e))
    }

    /// The range of `e` under `guards`, if one of them is about it or about a part of it.
    #[inline]
    fn sharper_range(&self, e: Expr, guards: &Guards) -> Option<&Range> {
        guards.may_concern(self, e).then(|| self.remembered_range(e, guards))?
    }

    fn remembered_range(&self, e: Expr, guards: &Guards) -> Option<&Range> {
        let question = (e, self.stage(self.term(e).home));
        let known = guards.ranges.borrow().get(&question).copied();
        let index = known.unwrap_or_else(|| {
            let index = self.sharpen(e, guards).map(|range| self.bounds.push(range.into()));
            let mut ranges = guards.ranges.borrow_mut();
            // One question leads to several more.
            ranges.reserve(8);
            ranges.insert(question, index);
            index
        });
        Some(&self.bounds[index?].range)
    }

    fn sharpen(&self, e: Expr, guards: &Guards) -> Option<Range> {
        let is_recurrence = matches!(self.kind(e), Kind::Recurrence(_));
        let mut operands = self.operands(e).iter().filter(|_| !is_recurrence);
        let from_inside =
            operands.any(|&part| self.sharper_range(part, guards).is_some()).then(|| {
                self.operation_bounds(e, &self.operand_ranges(e, guards)).range.meet(self.range(e))
            });
        guards.restrict(self, e, from_inside)
    }

    fn operand_ranges(&self, e: Expr, guards: &Guards) -> SmallVec<[&Range; 4]> {
        self.operands(e).iter().map(|&operand| self.range_under(operand, guards)).collect()
    }

    #[inline]
    pub(crate) fn bounds(&self, e: Expr) -> &Bounds {
        let term = self.term(e);
        match term.memo.bounds.get() {
            Some((then, index)) if term.height == 1 || then == self.stage(term.home) => {
                &self.bounds[index]
            }
            _ => self.fresh_bounds(e),
        }
    }

    #[inline(never)]
    fn fresh_bounds(&self, e: Expr) -> &Bounds {
        let bounds = match *self.kind(e) {
            Kind::Constant(ref int) => Range::exactly(int).into(),
            Kind::Value(value) => self.declared_range(value).into(),
            Kind::Global(global) => self.global_range(global, self.width(e)).into(),
            Kind::Recurrence(l) => self.recurrence_bounds(e, l, Wraps::default()),
            _ => self.operation_bounds(e, &self.operand_ranges(e, &Guards::default())),
        };
        self.remember_bounds(e, bounds)
    }

    pub(crate) fn remember_bounds(&self, e: Expr, bounds: Bounds) -> &Bounds {
        let (term, index) = (self.term(e), self.bounds.push(bounds));
        term.memo.bounds.set(Some((self.stage(term.home), index)));
        &self.bounds[index]
    }

    fn operation_bounds(&self, e: Expr, ranges: &[&Range]) -> Bounds {
        let width = self.width(e);
        let fold = |sign: Sign, combine: fn(&Interval, &Interval) -> Interval| {
            let first = ranges[0].reading(sign).clone();
            ranges[1..].iter().fold(first, |total, next| combine(&total, next.reading(sign)))
        };
        let zeros = ranges.iter().map(|range| range.trailing_zeros());
        let (mut range, mut wraps) = (Range::full(width), Wraps::default());
        let first = ranges[0].reading(Unsigned);
        let zeros = match *self.kind(e) {
            Kind::Add | Kind::Mul => {
                let is_sum = *self.kind(e) == Kind::Add;
                for sign in Sign::BOTH {
                    let total = match is_sum {
                        true => fold(sign, Interval::plus),
                        false if let Some(product) = modest_product(ranges, sign) => product,
                        false => continue,
                    };
                    wraps.add_if(total.fits(width, sign), sign.into(), WhyNoWrap::Ranges);
                    range.restrict(&total);
                }
                if is_sum { zeros.min() } else { zeros.reduce(u32::saturating_add) }
            }
            Kind::Trunc => {
                Sign::BOTH.iter().for_each(|&sign| range.restrict(ranges[0].reading(sign)));
                zeros.min()
            }
            Kind::Extend(sign) => {
                range.restrict(ranges[0].reading(sign));
                zeros.min()
            }
            Kind::UDiv | Kind::URem => {
                let Interval { low: least, high: most } = ranges[1].as_divisor();
                range.restrict(&match self.kind(e) {
                    Kind::UDiv => Interval::new(&first.low / most, &first.high / least),
                    _ => Interval::new(0, (most - Whole::ONE).min(first.high.clone())),
                });
                None
            }
            Kind::Max(_) | Kind::Min(_) | Kind::MinSeq => {
                range = ranges[1..].iter().fold(ranges[0].clone(), |all, next| all.join(next));
                range.restrict(&match *self.kind(e) {
                    Kind::Max(sign) => fold(sign, greater),
                    Kind::Min(sign) => fold(sign, lesser),
                    _ => fold(Unsigned, lesser),
                });
                None
            }
            Kind::CountBits(count) => {
                let is_zero_count = count != crate::BitCount::Ones;
                let most = width - u32::from(is_zero_count && ranges[0].is_non_zero());
                range.restrict(&Interval::new(0, most));
                None
            }
            _ => None,
        };
        Bounds { range: range.aligned(zeros.unwrap_or(0)), wraps }
    }

    /// The ways in which the recurrence `e` does not wrap, if it is `given` not to in some.
    pub(crate) fn recurrence_wraps(&self, e: Expr, l: Loop, given: Wraps) -> Wraps {
        let known = self.bounds(e).wraps;
        if known.includes(given) {
            given.or(known)
        } else {
            self.recurrence_bounds(e, l, given).wraps
        }
    }

    /// The preferred way in which the recurrence `e`, read as `sign`, does not wrap. If it is
    /// `given` the first choice, nothing needs proving.
    pub(crate) fn wrap_under(&self, e: Expr, l: Loop, given: Wraps, sign: Sign) -> Option<NoWrap> {
        let first_choice = given.under(sign).filter(|&kind| kind == NoWrap::reading(sign)[0]);
        first_choice.or_else(|| self.recurrence_wraps(e, l, given).under(sign))
    }

    /// The bounds of the recurrence `e`, if it is `given` not to wrap in some more ways.
    pub(crate) fn recurrence_bounds(&self, e: Expr, l: Loop, given: Wraps) -> Bounds {
        let (width, operands, state) = (self.width(e), self.operands(e), &self.loops[l]);
        let start = self.range_under(operands[0], &state.entry);
        let step = self.range_under(self.step(e, l), &state.entry);
        let mut wraps = given.or(self.recorded_wraps.get(&e).copied().unwrap_or_default());
        let mut range = Range::full(width);
        // Without wrapping, 2^width steps that are not zero lead past any end.
        let most = state.counts.constant_max().map(|most| most.to_big(Unsigned));
        let trips = Interval::new(0, most.clone().unwrap_or_else(|| Whole::power_of_two(width)));
        for kind in NoWrap::ALL {
            let (sign, is_known) = (kind.value_sign(), wraps.get(kind).is_some());
            if most.is_some() || is_known {
                // With a step that is not negative, two of the ways read everything alike.
                if kind == NoWrap::Offset && step.is_non_negative() && !is_known {
                    continue;
                }
                let reach = start.reading(sign).plus(&step.reading(kind.step_sign()).times(&trips));
                wraps.add_if(reach.fits(width, sign), kind, WhyNoWrap::Ranges);
                let clipped = is_known.then(|| reach.overlap(&Interval::full(width, sign)));
                range.restrict(&clipped.flatten().unwrap_or(reach));
            }
        }
        // Where the two readings agree, so do their ways of wrapping.
        let (values_agree, steps_agree) = (range.is_non_negative(), step.is_non_negative());
        let stays_negative = *range.max(Signed) < Whole::ZERO;
        for _ in 0..2 {
            wraps.share_if(values_agree || stays_negative, NoWrap::Signed, NoWrap::Offset);
            wraps.share_if(steps_agree, NoWrap::Offset, NoWrap::Unsigned);
        }
        Bounds { range: range.aligned(start.trailing_zeros().min(step.trailing_zeros())), wraps }
    }
}

fn greater(a: &Interval, b: &Interval) -> Interval {
    Interval::new((&a.low).max(&b.low).clone(), (&a.high).max(&b.high).clone())
}

fn lesser(a: &Interval, b: &Interval) -> Interval {
    greater(&a.negated(), &b.negated()).negated()
}

/// The product of `factors` in true numbers, unless it grows far past their width on the way.
fn modest_product(factors: &[&Range], sign: Sign) -> Option<Interval> {
    let (first, others) = factors.split_first()?;
    others.iter().try_fold(first.reading(sign).clone(), |product, next| {
        product.fits(2 * first.width(), sign).then(|| product.times(next.reading(sign)))
    })
}
