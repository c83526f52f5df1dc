//! From an exiting block to the comparisons that keep the loop going.
//!
//! `br (and (icmp ult %i, %n), %more), label %loop, label %exit` stays while both parts hold, so it
//! leaves at the earlier of their counts. A block counts only if it runs on every way round.

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Inst, Int, Predicate, Sign, Value};
use mir_ssa::Loop;

use super::counts::Limit;
use crate::facts::{Comparison, Condition, Interval, Side, Wraps};
use crate::{Evidence, Expr, Kind, NoCount, Rule, Scev};

/// A condition is taken apart into at most this many comparisons.
const MAX_PARTS: u32 = 32;

/// What may be assumed of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// Its result may be ignored on some iterations, and so may be poison there.
    Nothing,
    /// It is branched on in every iteration that goes round, so its operands are not poison.
    Flags,
    /// Besides, nothing else can stop the loop, so any wrap that lies ahead will happen.
    OnlyWayOut,
}

/// A comparison under which a loop goes on. Its left side varies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test {
    pub l: Loop,
    pub block: Block,
    pub stay: Comparison,
    pub trust: Trust,
    /// The ways in which each side has not wrapped up to any iteration that makes the test.
    pub steady: [Wraps; 2],
}

impl Test {
    fn new(l: Loop, block: Block, stay: Comparison, trust: Trust) -> Self {
        Test { l, block, stay, trust, steady: Default::default() }
    }
}

impl Scev<'_> {
    /// The limit that `block` sets. Every way round `l` passes `last`.
    pub(super) fn exit_limit(&self, l: Loop, block: Block, last: Block, is_only: bool) -> Limit {
        let effects = self.loops[l].effects;
        let is_forced = is_only && self.trips_finish(l);
        let trust = if is_forced { Trust::OnlyWayOut } else { Trust::Flags };
        let known = self.terminator_limit(l, block, last, trust);
        if matches!(known.exact, Ok(_) | Err(NoCount::NeverTaken | NoCount::NotEveryTrip)) {
            return known;
        }
        let Some((count, most, rule)) = self.first_flip(l, block, is_forced && effects.must_end)
        else {
            return known;
        };
        let mut limit = self.counted(l, count, rule);
        for most in
            [Some(most), known.constant_max.map(|most| most.to_big(Unsigned))].iter().flatten()
        {
            limit.cap(most, self.width(count));
        }
        limit
    }

    fn terminator_limit(&self, l: Loop, block: Block, last: Block, trust: Trust) -> Limit {
        let stays = |target: Block| self.flow.contains(l, target);
        match self.function.terminator(block) {
            Some((_, &Inst::Branch(test, [yes, _])))
                if self.function.as_int(test).is_some_and(|bit| bit.is_one() == stays(yes)) =>
            {
                NoCount::NeverTaken.into()
            }
            _ if !self.flow.dominates(block, last) => NoCount::NotEveryTrip.into(),
            Some((_, &Inst::Branch(test, [yes, _]))) => {
                self.condition_limit(l, block, (test, stays(yes)), trust, &mut MAX_PARTS.clone())
            }
            Some((_, Inst::Switch(switch))) => {
                let tested = Side {
                    expr: self.seen_from(switch.value(), block).expr,
                    value: Some(switch.value()),
                };
                let default_stays = stays(switch.default());
                let cases: Vec<_> =
                    switch.cases().filter(|&(_, to)| stays(to) != default_stays).collect();
                if cases.len() > if default_stays { MAX_PARTS as usize } else { 1 } {
                    return NoCount::NotAComparison.into();
                }
                let predicate = if default_stays { Predicate::Ne } else { Predicate::Eq };
                let trust = if cases.len() == 1 { trust } else { Trust::Flags };
                let limits = cases.iter().map(|&(case, _)| {
                    let sides = [tested, self.constant(case.clone()).into()];
                    self.comparison_limit(l, block, Comparison { predicate, sides }, trust)
                });
                self.earliest(limits.collect::<Vec<_>>().iter())
            }
            _ => NoCount::NotAComparison.into(),
        }
    }

    /// The limit of staying for as long as a value has a certain truth.
    fn condition_limit(
        &self,
        l: Loop,
        block: Block,
        stay: (Value, bool),
        trust: Trust,
        budget: &mut u32,
    ) -> Limit {
        let Some(left) = budget.checked_sub(1) else { return NoCount::NotAComparison.into() };
        *budget = left;
        let is_neutral = |(part, truth): (Value, bool), neutral: bool| {
            self.function.as_int(part).is_some_and(|bit| (bit.is_one() == truth) == neutral)
        };
        let limit = match self.condition(stay.0, stay.1, block) {
            Condition::All([a, b] | [b, a]) if is_neutral(b, true) => {
                self.condition_limit(l, block, a, trust, budget)
            }
            Condition::Any([a, b] | [b, a]) if is_neutral(b, false) => {
                self.condition_limit(l, block, a, trust, budget)
            }
            Condition::All(parts) => {
                let trust = if trust == Trust::OnlyWayOut { Trust::Flags } else { trust };
                self.earliest(
                    parts.map(|part| self.condition_limit(l, block, part, trust, budget)).iter(),
                )
            }
            Condition::Any(parts) => {
                let [a, b] =
                    parts.map(|part| self.condition_limit(l, block, part, Trust::Nothing, budget));
                match (a.exact, b.exact) {
                    (Err(NoCount::NeverTaken), _) => a,
                    (_, Err(NoCount::NeverTaken)) => b,
                    (Ok(count), Ok(other)) if count == other => {
                        self.counted(l, count, Rule::Together)
                    }
                    _ => NoCount::NeedsBoth.into(),
                }
            }
            Condition::Compare(comparison) => self.comparison_limit(l, block, comparison, trust),
        };
        match limit.exact {
            Ok(_) | Err(NoCount::NeverTaken) => limit,
            Err(_) => self.count_by_running(l, stay).unwrap_or(limit),
        }
    }

    fn comparison_limit(&self, l: Loop, block: Block, mut stay: Comparison, trust: Trust) -> Limit {
        if trust == Trust::Nothing {
            stay = Comparison::new(stay.predicate, stay.operands());
        }
        if stay.operands().iter().all(|&e| self.is_invariant(e, l)) {
            return self.invariant_limit(&Test::new(l, block, stay, trust));
        }
        // The rules count only runs that end well. If there are none, as with `%i uge 0` under a
        // promise to end, or `%i slt 10` while `%i` falls with `nsw`, their count would mislead.
        if self.holds_by_ranges(stay, &self.loops[l].entry) {
            return NoCount::NeverTaken.into();
        }
        // A bare counter gains nothing in a narrower width, and its count would need extending again.
        let is_bare = |[counter, bound]: [Expr; 2]| {
            self.as_affine(counter, l).is_some() && self.is_invariant(bound, l)
        };
        if !is_bare(stay.operands()) && !is_bare(stay.swapped().operands()) {
            stay = self.narrowed(stay, &self.loops[l].entry);
        }
        let rank = |side: Side| {
            (self.as_recurrence(side.expr, l).is_some(), !self.is_invariant(side.expr, l))
        };
        if rank(stay.sides[1]) > rank(stay.sides[0]) {
            stay = stay.swapped();
        }
        let mut test = Test::new(l, block, stay, trust);
        let promised = self.narrowed_by_promise(&test);
        test.stay = promised.unwrap_or(stay);
        self.look_through_extension(&mut test);
        let mut limit = match test.stay.predicate {
            Predicate::Ne => self.until_equal(&test),
            Predicate::Eq => self.while_equal(&test),
            _ => self.until_bound(&test),
        };
        // The narrow test has evidence of its own, but stands for the real one only by the promise.
        if let Some(Rule::ReachesValue { evidence, .. } | Rule::PassesBound { evidence, .. }) =
            &mut limit.rule
            && promised.is_some()
        {
            *evidence = Evidence::MustEnd;
        }
        match limit.exact {
            Ok(_) | Err(NoCount::NeverTaken) => limit,
            Err(cause) => (self.search_limit(&test))
                .or_else(|| self.shift_limit(&test, cause))
                .or_else(|| self.decided_limit(&test))
                .or_else(|| self.last_number_limit(&test))
                .unwrap_or(limit),
        }
    }

    /// The test in the width of its extended counter, if a bound beyond the reach of that counter
    /// would keep a loop going that must end.
    fn narrowed_by_promise(&self, test: &Test) -> Option<Comparison> {
        let ([counter, bound], predicate) = (test.stay.operands(), test.stay.predicate);
        let Kind::Extend(sign) = *self.kind(counter) else { return None };
        let is_forced = (predicate == Predicate::Ne
            || (predicate, sign) == (Predicate::Ult, Unsigned))
            && self.is_invariant(bound, test.l)
            && self.must_leave_by(test);
        is_forced.then(|| self.truncated(test.stay, self.width(self.operands(counter)[0]), sign))
    }

    /// Fills in which sides are steady, and gets a counter out from under an extension.
    fn look_through_extension(&self, test: &mut Test) {
        let l = test.l;
        for (side, steady) in test.stay.sides.iter_mut().zip(&mut test.steady) {
            let Some(value) = side.value.filter(|&value| self.loop_of(value) == Some(l)) else {
                continue;
            };
            *steady = self.info(value).steady;
            if let (&Kind::Extend(sign), Some(&Inst::Cast(_, source))) =
                (self.kind(side.expr), self.function.inst(value))
                && let Some(narrow) =
                    self.expr(source).filter(|&narrow| self.operands(side.expr) == [narrow])
                // The test vouches for each trip of `l`, but not for those of a loop around it.
                && self.as_recurrence(narrow, l).is_some()
                && let Some(wide) = self.extend_steady(
                    narrow,
                    self.info(source).steady,
                    self.width(side.expr),
                    sign,
                )
            {
                (side.expr, *steady) = wide;
            }
        }
    }

    /// Whether it is undefined behaviour for `test` to hold for ever.
    pub(super) fn must_leave_by(&self, test: &Test) -> bool {
        test.trust == Trust::OnlyWayOut && self.loops[test.l].effects.must_end
    }

    /// The ways in which one side of `test` has not wrapped whenever the test is made.
    pub(super) fn wraps_when_tested(&self, test: &Test, side: usize) -> Wraps {
        let counter = test.stay.sides[side].expr;
        let proved = self.wraps_at_exits.get(&(test.block, counter)).copied().unwrap_or_default();
        self.recurrence_wraps(counter, test.l, test.steady[side].or(proved))
    }

    fn invariant_limit(&self, test: &Test) -> Limit {
        let Test { l, stay, .. } = *test;
        let (entry, zero) = (&self.loops[l].entry, self.int(self.width(stay.sides[0].expr), 0));
        if self.prove_under(stay, entry).is_some() {
            NoCount::NeverTaken.into()
        } else if self.prove_under(stay.negated(), entry).is_some() {
            self.counted(l, zero, Rule::AtOnce)
        } else if self.must_leave_by(test) {
            self.counted(l, zero, Rule::MustEnd)
        } else {
            NoCount::Invariant.into()
        }
    }

    /// A test that no rule counts may still fail on the first trip.
    fn decided_limit(&self, test: &Test) -> Option<Limit> {
        let (l, [a, b]) = (test.l, test.stay.operands());
        let first =
            Comparison::new(test.stay.predicate, [self.at_start(a, l)?, self.at_start(b, l)?]);
        self.prove_under(first.negated(), &self.loops[l].entry)?;
        Some(self.counted(l, self.int(self.width(a), 0), Rule::AtOnce))
    }

    /// Only 255 fails `%i ule 254`, so the test is `!= 255`, which is counted in either direction.
    fn last_number_limit(&self, test: &Test) -> Option<Limit> {
        let (predicate, [counter, bound]) = (test.stay.predicate, test.stay.sides);
        let (sign, bound) = (predicate.sign()?, self.as_constant(bound.expr)?);
        let [holds_below, holds_at, _] = predicate.truth_table();
        let all = Interval::full(bound.width(), sign);
        let (last, outwards) = if holds_below { (all.high, 1) } else { (all.low, -1) };
        let first_failing = bound.to_big(sign) + outwards * i128::from(holds_at);
        if first_failing != last {
            return None;
        }
        let sides = [counter, self.constant(Int::wrap(bound.width(), &last)).into()];
        let stay = Comparison { predicate: Predicate::Ne, sides };
        Some(self.until_equal(&Test { stay, ..*test })).filter(|limit| limit.exact.is_ok())
    }

    /// Why `e` is no affine recurrence of `l`.
    pub(super) fn why_not_affine(&self, e: Expr, l: Loop) -> NoCount {
        match self.varying_part(e, l).map(|part| self.kind(part)) {
            Some(&Kind::Value(culprit)) => NoCount::Varies(culprit),
            Some(&Kind::Recurrence(inner)) => NoCount::InInnerLoop(inner),
            _ => NoCount::NotAffine(e),
        }
    }

    /// A value that is shifted on each trip ends as all zeros or all ones within its width.
    fn shift_limit(&self, test: &Test, cause: NoCount) -> Option<Limit> {
        use mir_ir::BinaryOp::{AShr, LShr, Shl};
        let (l, function, bound) = (test.l, self.function, test.stay.sides[1].expr);
        let as_shift = |value| match *function.inst(value)? {
            Inst::Binary(op @ (Shl | LShr | AShr), [from, by]) => {
                Some((op, from, function.as_int(by)?.to_u64()?))
            }
            _ => None,
        };
        let tested = test.stay.sides[0].value.filter(|_| self.is_invariant(bound, l))?;
        let (phi, lead) = as_shift(tested).map_or((tested, None), |(op, from, _)| (from, Some(op)));
        (function.block_of(phi) == Some(self.flow.header(l))).then_some(())?;
        let [(_, back)] = self.phi_entries(phi, l).1[..] else { return None };
        let (op, _, amount) = as_shift(back).filter(|&(op, from, by)| {
            from == phi && by > 0 && lead.is_none_or(|lead| lead == op)
        })?;
        let width = self.width(bound);
        let is_natural = op != AShr
            || self.phi_entries(phi, l).0.iter().all(|&(from, start)| {
                let start = self.seen_via(start, self.flow.header(l), Some(from)).expr;
                self.range_under(start, &self.loops[l].entry).min(Sign::Signed) >= &0.into()
            });
        let leaves_at = |end: i128| {
            let leave =
                Comparison::new(test.stay.predicate.negated(), [self.int(width, end), bound]);
            self.prove_under(leave, &self.loops[l].entry).is_some()
        };
        let most = self.int(width, u64::from(width).div_ceil(amount).into());
        (leaves_at(0) && (is_natural || leaves_at(-1)))
            .then(|| self.bounded(l, most, Rule::ShiftsOut(phi), cause))
    }
}
