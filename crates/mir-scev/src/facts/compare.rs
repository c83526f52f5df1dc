//! Proving comparisons.
//!
//! `{0,+,%s} < %n` holds throughout a loop if `0 < %n` holds on the way in, and the back edge is taken
//! only when `{%s,+,%s} < %n`. That is induction, the last resort. Before it come ranges, and then
//! the linear prover with the guards of the point.

use mir_ir::{Predicate, Sign};

use super::{Comparison, Guards};
use crate::{Expr, Point, Proof, Range, Scev};

/// An induction may rest on others in this many enclosing loops.
const MAX_INDUCTIONS: u32 = 2;

impl Scev<'_> {
    /// Shows that two `operands` of one width compare so whenever `point` is reached.
    ///
    /// ```
    #[doc = include_str!("../doc_setup.txt")]
    /// use mir_ir::Predicate;
    /// use mir_scev::Point;
    ///
    /// let (i, body) = (scev.expr(value("i")).unwrap(), Point::In(scev.flow().header(l)));
    /// assert!(scev.prove(Predicate::Ult, [i, scev.int(32, 10)], body).is_some());
    /// assert!(scev.prove(Predicate::Ult, [i, scev.int(32, 9)], body).is_none());
    /// ```
    pub fn prove(&self, predicate: Predicate, operands: [Expr; 2], point: Point) -> Option<Proof> {
        self.expect_one_width(&operands);
        self.prove_under(Comparison::new(predicate, operands), &self.guards_at(point))
    }

    /// Whether the comparison always holds at `point` or never does, if either can be shown.
    pub fn decide(
        &self,
        predicate: Predicate,
        operands: [Expr; 2],
        point: Point,
    ) -> Option<(bool, Proof)> {
        self.expect_one_width(&operands);
        let (question, guards) = (Comparison::new(predicate, operands), self.guards_at(point));
        let holds = self.prove_under(question, &guards).map(|proof| (true, proof));
        holds.or_else(|| Some((false, self.prove_under(question.negated(), &guards)?)))
    }

    pub(crate) fn prove_under(&self, claim: Comparison, guards: &Guards) -> Option<Proof> {
        self.prove_or_induce(claim, guards, MAX_INDUCTIONS)
    }

    /// The cheapest proof: every value that one side can have compares so with every one of the other.
    pub(crate) fn holds_by_ranges(&self, claim: Comparison, guards: &Guards) -> bool {
        ranges_show(claim.predicate, claim.operands().map(|e| self.range_under(e, guards)))
    }

    fn prove_or_induce(
        &self,
        claim: Comparison,
        guards: &Guards,
        inductions: u32,
    ) -> Option<Proof> {
        let (claim, [a, b]) = (claim.ascending(), claim.ascending().operands());
        if a == b {
            return claim.predicate.truth_table()[1].then_some(Proof::Identical);
        }
        let ranges = [a, b].map(|e| self.range(e));
        if ranges_show(claim.predicate, ranges) {
            return Some(Proof::Ranges);
        }
        if ranges_show(claim.predicate.negated(), ranges) {
            return None;
        }
        self.prove_directly(claim, guards).or_else(|| {
            let l = self.term(a).home.max(self.term(b).home).filter(|_| inductions > 0)?;
            let state = &self.loops[l];
            let first =
                Comparison::new(claim.predicate, [self.at_start(a, l)?, self.at_start(b, l)?]);
            self.prove_or_induce(first, &state.entry, inductions - 1)?;
            let next = Comparison::new(claim.predicate, [self.next(a, l)?, self.next(b, l)?]);
            // The trip before may not have computed the claim's values, so their flags say nothing.
            let so_far = state.latch.assuming(self, Comparison::new(claim.predicate, [a, b]));
            self.prove_or_induce(next, &so_far, 0)?;
            Some(Proof::Induction(l))
        })
    }

    fn prove_directly(&self, claim: Comparison, guards: &Guards) -> Option<Proof> {
        let [a, b] = claim.operands();
        let by_guard = || {
            let mentions = |guard: &&super::Guard| {
                let own = guard.comparison.operands().map(|e| self.without_constant(e));
                [a, b].iter().any(|&e| self.operands_of_guard(own, e))
            };
            guards
                .iter()
                .find(mentions)
                .and_then(|guard| guard.source)
                .map_or(Proof::Arithmetic, Proof::Guard)
        };
        if ranges_show(claim.predicate, [a, b].map(|e| self.range_under(e, guards))) {
            return Some(by_guard());
        }
        let gap = |[a, b]: [Expr; 2], sign: Sign, least: i32| {
            let form = self.read(b, sign).minus(&self.read(a, sign)).offset(-least);
            self.prove_non_negative(&form, guards)
        };
        let difference = self.range_under(self.sub(b, a), guards);
        let least = i32::from(!claim.predicate.truth_table()[1]);
        match claim.predicate.sign() {
            _ if difference.as_constant().is_some_and(|int| int.is_zero()) => {
                (least == 0).then(by_guard)
            }
            Some(sign) => gap([a, b], sign, if difference.is_non_zero() { 0 } else { least }),
            None if claim.predicate == Predicate::Eq => None,
            None if difference.is_non_zero() => Some(by_guard()),
            None => Sign::BOTH
                .iter()
                .find_map(|&sign| gap([a, b], sign, 1).or_else(|| gap([b, a], sign, 1))),
        }
    }

    /// Whether `e`, constants aside, is one of a guard's `operands`.
    fn operands_of_guard(&self, operands: [Expr; 2], e: Expr) -> bool {
        self.as_constant(e).is_none() && operands.contains(&self.without_constant(e))
    }
}

/// Whether every pair of values from the two ranges compares so.
fn ranges_show(predicate: Predicate, [a, b]: [&Range; 2]) -> bool {
    let possible = |sign: Sign| {
        let can_meet =
            Sign::BOTH.iter().all(|&sign| a.reading(sign).overlap(b.reading(sign)).is_some());
        [a.min(sign) < b.max(sign), can_meet, a.max(sign) > b.min(sign)]
    };
    let outcomes = possible(predicate.sign().unwrap_or(Sign::Unsigned));
    outcomes.iter().zip(predicate.truth_table()).all(|(&possible, holds)| holds || !possible)
}
