//! How one counter can serve one group, and at what cost.
//!
//! If the group's step is `scale` times the counter's, then on every trip
//!
//! ```text
//! group = scale * counter + rest        where rest = start(group) - scale * start(counter)
//! ```
//!
//! That holds modulo 2^w, so nothing need be known about wrapping. A comparison can instead ask
//! whether the counter has reached a *limit*, and that does need the counter not to repeat itself.

use std::cell::RefCell;

use mir_ir::{Int, Predicate, Sign, Value};
use mir_scev::{Expr, Kind, Scev};
use rustc_hash::FxHashMap;

use super::cost::{Frequency, LoopCost};
use super::target::{Price, Shape, Target};
use super::uses::{CountedExit, Group, Test};
use super::web::{Sequence, Web, plus_times};

/// Something that is computed before the loop: a number, or an address based on a pointer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Invariant {
    pub value: Expr,
    pub base: Option<Value>,
}

/// `scale * counter + rest + offset`
#[derive(Clone, Copy, Debug)]
pub(super) struct Linear {
    pub scale: Expr,
    pub rest: Option<Invariant>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Formula {
    /// The values of the group are computed, and a test compares its value as before.
    Value(Linear),
    /// A test becomes `counter predicate limit`.
    Limit(Predicate, Invariant),
}

/// Finds formulas and costs for one loop on one target.
pub(super) struct Model<'a> {
    pub web: &'a Web<'a>,
    target: &'a Target,
    /// [`Model::distance`] by test and step, which many candidates share.
    distances: RefCell<FxHashMap<(Value, Expr), [Expr; 2]>>,
}

impl<'a> Model<'a> {
    pub fn new(web: &'a Web<'a>, target: &'a Target) -> Self {
        Model { web, target, distances: RefCell::default() }
    }

    /// No choice costs less than this: one counter, and the comparisons that no step can make.
    pub fn floor(&self, groups: &[Group]) -> LoopCost {
        let compare = |group: &Group| {
            let (test, it) = (group.test.as_ref()?, &group.uses[0]);
            let may_be_free =
                it.is_late && (test.exit.is_some() || test.predicate.sign().is_none());
            (!may_be_free).then(|| LoopCost::of(self.target.compare, it.frequency))
        };
        let step = LoopCost::of((!self.target.steps_for_free(1)).into(), Frequency::EVERY_TRIP);
        let counter = step + LoopCost::of(1, Frequency::Once) + LoopCost::REGISTER;
        counter + groups.iter().filter_map(compare).sum()
    }

    /// What it costs to start and step a counter.
    pub fn counter_cost(&self, counter: Sequence) -> LoopCost {
        let scev = self.web.scev;
        let steps = scev.as_recurrence(counter.step, self.web.l);
        let steps = steps.unwrap_or(std::slice::from_ref(&counter.step));
        let (&last, inner) = steps.split_last().expect("a recurrence has operands");
        let stepped = |start: &Expr| {
            let mut cost = LoopCost::holding(scev, *start) + LoopCost::of(1, Frequency::EVERY_TRIP);
            cost.set_up += 1.0;
            cost
        };
        let mut cost = stepped(&counter.start) + inner.iter().map(stepped).sum();
        cost.per_trip -= f32::from(self.web.steps_for_free(counter, self.target));
        cost + self.operand_cost(Invariant { value: last, base: None })
    }

    /// What it costs to have `invariant` at hand in the loop.
    fn operand_cost(&self, invariant: Invariant) -> LoopCost {
        match self.web.scev.kind(invariant.value) {
            Kind::Constant(int) if int.to_i64().is_some_and(|int| self.target.fits(int)) => {
                LoopCost::default()
            }
            &Kind::Value(input) if !self.web.costs_register(input) => LoopCost::default(),
            _ => LoopCost::holding(self.web.scev, invariant.value),
        }
    }

    /// Each way in which `counter` can serve `group`.
    pub fn formulas(
        &self,
        group: &Group,
        counter: Sequence,
    ) -> impl Iterator<Item = (Formula, LoopCost)> {
        let linear = self.linear(group, counter);
        let computed =
            linear.map(|linear| (Formula::Value(linear), self.linear_cost(group, linear)));
        let limits = group.test.iter().flat_map(move |test| {
            let moved = linear.and_then(|linear| self.moved_bound(test, linear, counter));
            let counted =
                test.exit.as_ref().and_then(|exit| self.final_value(group, exit, counter));
            moved.into_iter().chain(counted)
        });
        computed.into_iter().chain(limits.map(|(predicate, limit)| {
            let it = &group.uses[0];
            let is_zero = self.web.scev.as_constant(limit.value).is_some_and(Int::is_zero);
            let compare = if is_zero && it.is_late { 0 } else { self.target.compare };
            let cost = LoopCost::of(compare, it.frequency) + self.operand_cost(limit);
            (Formula::Limit(predicate, limit), cost)
        }))
    }

    fn linear(&self, group: &Group, counter: Sequence) -> Option<Linear> {
        let (scev, wanted) = (self.web.scev, group.sequence);
        // A pointer keeps its provenance, so only a counter with the same base can become one.
        let base = match (wanted.base, counter.base) {
            (Some(_), Some(_)) if (wanted.base, wanted.step) != (counter.base, counter.step) => {
                return None;
            }
            (base, None) => base,
            (_, Some(_)) => None,
        };
        let width = scev.width(wanted.start);
        let narrowed = |e| match scev.width(e) == width {
            true => Some(e),
            false => {
                truncates_plainly(scev, e, width).then(|| scev.resize(e, width, Sign::Unsigned))
            }
        };
        (width <= scev.width(counter.start)).then_some(())?;
        let scale = ratio(scev, wanted.step, narrowed(counter.step)?)?;
        scev.is_invariant(scale, self.web.l).then_some(())?;
        let (start, (value, offset)) = (narrowed(counter.start)?, &group.parts);
        let (value, offset) = match (scev.as_constant(scale), scev.as_constant(start)) {
            (Some(scale), Some(start)) => (*value, offset - &(scale * start)),
            (Some(scale), None) => {
                let (value, more) = scev.split_constant(plus_times(scev, *value, &-scale, start));
                (value, offset + &more)
            }
            (None, _) => scev.split_constant(scev.sub(wanted.start, scev.mul(scale, start))),
        };
        let offset = offset.to_i64()?;
        Some(if base.is_none() && scev.as_constant(value).is_some() {
            Linear { scale, rest: None, offset }
        } else if offset == 0 || self.target.has_free_offset(offset) {
            Linear { scale, rest: Some(Invariant { value, base }), offset }
        } else {
            let value = scev.add(value, scev.int(width, offset.into()));
            Linear { scale, rest: Some(Invariant { value, base }), offset: 0 }
        })
    }

    fn linear_cost(&self, group: &Group, linear: Linear) -> LoopCost {
        let scale = self.web.scev.as_constant(linear.scale).and_then(Int::to_i64);
        let mut cost = linear.rest.map_or_else(LoopCost::default, |rest| self.operand_cost(rest));
        if scale.is_none() {
            cost = cost + self.operand_cost(Invariant { value: linear.scale, base: None });
        }
        let mut shared = LoopCost::default();
        for it in &group.uses {
            let offset = linear.offset.wrapping_add(it.offset);
            let shape = Shape { has_base: linear.rest.is_some(), scale, offset };
            let price = self.target.price(shape, it.access);
            let is_copied = it.is_consumed && self.target.overwrites && price == Price::default();
            cost = cost + LoopCost::of(price.own + u8::from(is_copied), it.frequency);
            let wanted = LoopCost::of(price.shared, it.frequency);
            shared.per_trip = shared.per_trip.max(wanted.per_trip);
            shared.set_up = shared.set_up.max(wanted.set_up);
        }
        if let Some(test) = &group.test {
            cost = cost + LoopCost::of(self.target.compare, group.uses[0].frequency);
            cost.registers += u32::from(self.web.costs_register(test.bound));
        }
        cost + shared
    }

    /// `counter + rest == bound` exactly when `counter == bound - rest`, and likewise for a minus.
    fn moved_bound(
        &self,
        test: &Test,
        linear: Linear,
        counter: Sequence,
    ) -> Option<(Predicate, Invariant)> {
        let (scev, width) = (self.web.scev, self.web.scev.width(counter.start));
        let scale = scev.as_constant(linear.scale)?;
        let is_unit = scale.width() == width && (scale.is_one() || scale.is_all_ones());
        (is_unit && test.predicate.sign().is_none()).then_some(())?;
        let offset = scev.int(width, linear.offset.into());
        let rest = linear.rest.map_or(offset, |rest| scev.add(rest.value, offset));
        let value = scev.mul(linear.scale, scev.sub(self.web.input(test.bound)?, rest));
        // Only addresses are compared, so the limit may be based on the bound.
        let ty = |value| self.web.function().ty(value);
        let base =
            counter.base.map(|base| if ty(base) == ty(test.bound) { test.bound } else { base });
        Some((test.predicate, Invariant { value, base }))
    }

    /// What `counter` is when the exit is taken, if it cannot be that on an earlier trip.
    fn final_value(
        &self,
        group: &Group,
        exit: &CountedExit,
        counter: Sequence,
    ) -> Option<(Predicate, Invariant)> {
        let scev = self.web.scev;
        let step = scev.as_constant(counter.step)?;
        let period = 1u128 << (step.width() - step.trailing_zeros());
        (u128::from(exit.most) < period).then_some(())?;
        let value = match self.distance(group, exit, counter.step) {
            [_, back] if back == counter.start => scev.int(step.width(), 0),
            [ahead, _] => plus_times(scev, ahead, &Int::new(step.width(), 1), counter.start),
        };
        Some((exit.predicate, Invariant { value, base: counter.base }))
    }

    /// How far a counter with this step has come when the test of `group` takes its exit, and the
    /// negative of that.
    pub fn distance(&self, group: &Group, exit: &CountedExit, step: Expr) -> [Expr; 2] {
        let (scev, width, it) = (self.web.scev, self.web.scev.width(step), &group.uses[0]);
        *self.distances.borrow_mut().entry((it.value, step)).or_insert_with(|| {
            let count = scev.resize(exit.count, width, Sign::Unsigned);
            let ahead = scev.mul(step, scev.add(count, scev.int(width, it.is_late.into())));
            [ahead, scev.neg(ahead)]
        })
    }
}

/// Whether truncating `e` owes nothing to the range of a leaf. A frozen poison has no such range.
fn truncates_plainly(scev: &Scev, e: Expr, width: u32) -> bool {
    const LARGE: u32 = 16;
    let is_plain = || {
        scev.size(e) <= LARGE
            && scev.range(e).trailing_zeros() < width
            && scev.operands(e).iter().all(|&operand| truncates_plainly(scev, operand, width))
    };
    scev.as_constant(e).is_some() || scev.width(e) == width || scev.width(e) > width && is_plain()
}

/// What `unit` must be multiplied by to give `step`.
fn ratio(scev: &Scev, step: Expr, unit: Expr) -> Option<Expr> {
    let width = scev.width(step);
    if step == unit {
        return Some(scev.int(width, 1));
    }
    let [dividend, divisor] = [step, unit].map(|e| leading_factor(scev, e));
    let quotient = || {
        (dividend.checked_rem(divisor)? == 0).then(|| scev.int(width, (dividend / divisor).into()))
    };
    match [step, unit].map(|e| scev.as_constant(e).is_some()) {
        [true, true] => quotient(),
        [true, false] => None,
        [false, true] if divisor == 1 || divisor == -1 => Some(scev.mul(step, unit)),
        [false, _] => quotient().filter(|&ratio| scev.mul(ratio, unit) == step),
    }
}

/// The constant that the first term of `e` is a multiple of.
fn leading_factor(scev: &Scev, mut e: Expr) -> i64 {
    while matches!(scev.kind(e), Kind::Add | Kind::Mul) {
        e = scev.operands(e)[0];
    }
    scev.as_constant(e).and_then(Int::to_i64).unwrap_or(1)
}
