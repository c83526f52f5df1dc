//! What is known at some point of the reasoning, and simplifying terms by it.

use std::cell::RefCell;

use mir_ir::Whole;
use rustc_hash::FxHashMap;

use super::refute::refute;
use super::{Op, Relation, Symbols, Term, Test};

#[derive(Default)]
pub(crate) struct Facts<'a> {
    /// None of these is negative.
    known: Vec<Term<'a>>,
    /// Counts of trips, each with its last value.
    limits: Vec<[Term<'a>; 2]>,
    simplified: RefCell<FxHashMap<Term<'a>, Term<'a>>>,
}

impl<'a> Facts<'a> {
    /// The terms that are known not to be negative.
    pub fn known(&self) -> &[Term<'a>] {
        &self.known
    }

    /// These facts, and that none of `more` is negative.
    pub fn and(&self, more: &[Term<'a>]) -> Facts<'a> {
        let mut known = [&self.known, more].concat();
        known.retain(|fact| !fact.range.is_non_negative());
        Facts { known, limits: self.limits.clone(), ..Facts::default() }
    }

    /// These facts, and that `condition` holds.
    pub fn given(&self, condition: Term<'a>) -> Facts<'a> {
        match (condition.test(), &condition.operands[..]) {
            (Some(test), &[_, yes, no]) if no.is(0) => self.and(&test.evidence(true)).given(yes),
            (Some(test), &[_, yes, no]) if yes.is(0) => self.and(&test.evidence(false)).given(no),
            _ => self.and(&[condition - 1]),
        }
    }

    /// These facts, and that the variable `trip` is below `count`.
    pub fn within(&self, trip: Term<'a>, count: Term<'a>) -> Facts<'a> {
        let mut facts = self.and(&[count - 1 - trip]);
        facts.limits.push([trip, count - 1]);
        facts
    }

    /// Whether `claims` cannot all be non-negative. Only facts that are linked to them are used.
    fn exclude(&self, mut claims: Vec<Term<'a>>) -> bool {
        let mut unused = self.known.clone();
        loop {
            let (symbols, before) = (Symbols::of(&claims), claims.len());
            claims.extend(unused.extract_if(.., |fact| fact.mentions(symbols)));
            if claims.len() == before {
                return refute(claims);
            }
        }
    }

    /// Whether `term` is sure not to be negative.
    pub fn prove(&self, term: Term<'a>) -> bool {
        if term.range.is_non_negative() || self.exclude(vec![-term - 1]) {
            return true;
        }
        // The prover does not multiply, but a line is no lower than both its ends.
        self.limits.iter().rev().any(|&[trip, last]| {
            let scaled = |part: &Term| part.op == Op::Product && part.mentions(trip.symbols);
            term.numerator().parts.iter().any(|(part, _)| scaled(part))
                && term.degree(trip.symbols) == Some(1)
                && [trip.int(0), last].into_iter().all(|end| self.prove(term.at(trip, end)))
        })
    }

    pub fn imply(&self, condition: Term<'a>) -> bool {
        self.prove(condition - 1)
    }

    /// Whether `low <= term < low + count`.
    pub fn confine(&self, term: Term<'a>, low: Term<'a>, count: Term<'a>) -> bool {
        self.prove(term - low) && self.prove(low + count - 1 - term)
    }

    /// The answer to `test`, if there can be only one.
    pub fn decide(&self, test: Test<'a>) -> Option<bool> {
        [true, false].into_iter().find(|&answer| match test.evidence(!answer)[..] {
            [claim] => self.prove(-claim - 1),
            ref claims => self.exclude(claims.to_vec()),
        })
    }

    /// Simplifies a condition, to a constant if its tests together allow only one outcome.
    pub fn settle(&self, condition: Term<'a>) -> Term<'a> {
        let condition = self.simplify(condition);
        let is_compound = condition.operands.iter().skip(1).any(|arm| arm.as_int().is_none());
        match is_compound {
            true if self.imply(condition) => condition.int(1),
            true if self.prove(-condition) => condition.int(0),
            _ => condition,
        }
    }

    pub fn simplify_all(&self, terms: &[Term<'a>]) -> Vec<Term<'a>> {
        terms.iter().map(|&term| self.simplify(term)).collect()
    }

    /// An equal term, without the choices that are decided and the wrapping that cannot happen.
    pub fn simplify(&self, term: Term<'a>) -> Term<'a> {
        if term.operands.is_empty() || term.algebra.is_exhausted() {
            return term;
        }
        if let Some(&simple) = self.simplified.borrow().get(&term) {
            return simple;
        }
        let simple = match term.test() {
            Some(test) => {
                let test = Test { term: self.simplify(test.term), ..test };
                match self.decide(test).or_else(|| self.break_tie(test, term)) {
                    Some(answer) => self.simplify(term.operands[if answer { 1 } else { 2 }]),
                    None => {
                        let yes = self.simplify_arm(term.operands[1], test, true);
                        test.choose(yes, self.simplify_arm(term.operands[2], test, false))
                    }
                }
            }
            None => {
                let rebuilt = term.with(&self.simplify_all(&term.operands));
                match (&rebuilt.op, &rebuilt.operands[..]) {
                    (Op::Cleared, &[number, count]) if self.prove(count - number.ones()) => {
                        term.int(0)
                    }
                    // `(8a + b) / 8` has become `a + b / 8`, of which the last part is new.
                    (Op::Sum { .. }, parts) if term.op == Op::Quotient => {
                        let plain = |&part| self.without_division(part).unwrap_or(part);
                        rebuilt.with(&parts.iter().map(plain).collect::<Vec<_>>())
                    }
                    _ => self.without_division(rebuilt).unwrap_or(rebuilt),
                }
            }
        };
        self.simplified.borrow_mut().insert(term, simple);
        simple
    }

    /// `max(x, 0)` is `x` if `x >= 0`, although the test `x > 0` may go either way.
    fn break_tie(&self, test: Test<'a>, choice: Term<'a>) -> Option<bool> {
        let gap = self.simplify_all(&choice.operands[1..]);
        let gap = Some(gap[0] - gap[1]).filter(|_| test.relation == Relation::NonNegative)?;
        let vanishes = |edge: Term<'a>| (gap == edge || gap == -edge) && self.prove(edge);
        [(test.term + 1, true), (-test.term, false)]
            .into_iter()
            .find(|&(edge, _)| vanishes(edge))
            .map(|(_, answer)| answer)
    }

    /// In `x < cap ? x + 1 : x`, it is the test that keeps the arm from wrapping.
    fn simplify_arm(&self, arm: Term<'a>, test: Test<'a>, answer: bool) -> Term<'a> {
        let arm = self.simplify(arm);
        let guarded = matches!(arm.op, Op::Wrap(_)) && arm.mentions(test.term.symbols);
        let plain = guarded.then(|| self.and(&test.evidence(answer)).without_division(arm));
        plain.flatten().unwrap_or(arm)
    }

    fn without_division(&self, term: Term<'a>) -> Option<Term<'a>> {
        let division = term.division()?;
        let (dividend, divisor) = (division.dividend, division.divisor);
        // A constant that was reduced modulo the divisor may have moved the dividend by a lap.
        let moved = divisor.as_int().filter(|_| term.op != Op::Quotient);
        let moved = moved.map(|by| dividend.numerator().constant.div_euclid(by));
        let mut laps = [Whole::ZERO].into_iter().chain(moved.filter(|lap| !lap.is_zero()));
        let lap = laps.find(|lap| self.confine(dividend, divisor * lap.clone(), divisor))?;
        Some(term.given_division(term.int(lap.clone()), dividend - divisor * lap))
    }
}
