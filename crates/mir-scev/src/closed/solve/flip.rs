//! First flip: the first trip on which a condition holds.
//!
//! ```text
//! a + 3t >= b            a line:        (b - a - 1) / 3 + 1, unless it holds at once
//! wrap(a + 3t) == b      a congruence:  (b - a) * 3^-1
//! p(t) or q(t)           the earlier of the two
//! anything else          piece by piece, until it holds in one
//! ```

use mir_ir::Intrinsic;

use super::cut::Cut;
use super::digits;
use crate::closed::exact::{Facts, Format, Op, Relation, Term, Test};

/// How often a condition may be taken apart.
const MAX_DEPTH: u32 = 6;

#[derive(Clone, Copy)]
pub(crate) struct Flip<'a> {
    /// The number of the trip. It means nothing unless it `happens`.
    pub at: Term<'a>,
    pub happens: Term<'a>,
}

impl<'a> Flip<'a> {
    /// The flip of a condition that holds at once or never.
    pub(super) fn at_once(condition: Term<'a>) -> Self {
        Flip { at: condition.int(0), happens: condition }
    }

    /// The first trip `t` on which `start + step * t` is not negative.
    pub(super) fn of_line(facts: &Facts<'a>, [start, step]: [Term<'a>; 2]) -> Self {
        if facts.prove(-step) {
            return Flip::at_once(start.at_least(0)).simplified(facts);
        }
        let at = match facts.prove(step - 1 - start) {
            true => (step - 1 - start).quotient(step),
            false => start.if_non_negative(0, (-start - 1).quotient(step) + 1),
        };
        Flip { at, happens: step.at_least(1).or(start.at_least(0)) }.simplified(facts)
    }

    /// How many of `count` trips come before it.
    pub(super) fn capped(self, count: Term<'a>) -> Term<'a> {
        self.happens.select(count.lesser(self.at), count)
    }

    fn simplified(self, facts: &Facts<'a>) -> Self {
        let happens = facts.settle(self.happens);
        let at = match happens.as_int() {
            Some(_) => facts.simplify(self.at),
            None => facts.given(happens).simplify(self.at),
        };
        Flip { at, happens }
    }
}

pub(super) fn first<'a>(
    facts: &Facts<'a>,
    condition: Term<'a>,
    trip: Term<'a>,
) -> Option<Flip<'a>> {
    Search { facts, trip, depth: 0 }.first(condition)
}

/// The same for a test that needs no search.
pub(super) fn first_passing<'a>(
    facts: &Facts<'a>,
    test: Test<'a>,
    trip: Term<'a>,
) -> Option<Flip<'a>> {
    Some(Search { facts, trip, depth: 0 }.of_one_test(test.holds(true))?.simplified(facts))
}

#[derive(Clone, Copy)]
struct Search<'s, 'a> {
    facts: &'s Facts<'a>,
    trip: Term<'a>,
    depth: u32,
}

impl<'a> Search<'_, 'a> {
    fn first(self, condition: Term<'a>) -> Option<Flip<'a>> {
        if self.depth > MAX_DEPTH || !condition.algebra.spend(1) {
            return None;
        }
        let (condition, deeper) =
            (self.facts.settle(condition), Search { depth: self.depth + 1, ..self });
        if !condition.mentions(self.trip.symbols) {
            return Some(Flip::at_once(condition));
        }
        let ways = [Self::of_one_test, Self::of_either, Self::by_pieces, Self::unswitched];
        Some(ways.iter().find_map(|way| way(deeper, condition))?.simplified(self.facts))
    }

    fn of_one_test(self, condition: Term<'a>) -> Option<Flip<'a>> {
        let (test, answer) = (condition.test()?, condition.operands[1].is(1));
        if condition != test.holds(answer) {
            return None;
        }
        if let Some([start, step]) = test.term.affine(self.trip) {
            return Some(match (test.relation, answer) {
                (Relation::NonNegative, true) => Flip::of_line(self.facts, [start, step]),
                (Relation::NonNegative, false) => Flip::of_line(self.facts, [-start - 1, -step]),
                (Relation::Zero, true) => {
                    let at = step.if_non_negative(-start, start).quotient(step.abs());
                    let at = step.if_zero(0, at);
                    Flip { at, happens: at.at_least(0).and((start + step * at).equals(0)) }
                }
                (Relation::Zero, false) => {
                    Flip { at: start.equals(0), happens: !start.equals(0).and(step.equals(0)) }
                }
            });
        }
        let zero = zero_of(test, answer);
        let congruence = zero.and_then(|zero| self.of_congruence(zero));
        congruence.or_else(|| digits::first(self.facts, test, answer, self.trip))
    }

    /// A number nearer to zero than 2^w is zero if its low w bits are, and those lie on a line.
    fn of_congruence(self, term: Term<'a>) -> Option<Flip<'a>> {
        let format =
            Term::parts(&[term], self.trip.symbols).into_iter().rev().find_map(Term::wrapping)?;
        let [start, step] = term.modulo(&format.modulus(), None).affine(self.trip)?;
        if !self.facts.confine(
            term,
            term.int(-format.modulus() + 1),
            term.int(format.modulus() * 2 - 1),
        ) {
            return None;
        }
        let (width, bits) = (format.width, Format::unsigned(format.width));
        let is_odd = step.remainder(2).is(1);
        let zeros = if is_odd { step.int(0) } else { step.count_bits(Intrinsic::Cttz, width) };
        let two_to = |exponent: Term<'a>| exponent.exponential(&2.into());
        let [distance, step] = [-start, step].map(|term| term.wrap(bits).quotient(two_to(zeros)));
        let at = (distance * step.inverse(width)).remainder(two_to(-zeros + term.int(width)));
        Some(Flip { at, happens: start.remainder(two_to(zeros)).equals(0) })
    }

    /// Takes out one test that is enough to make the condition hold.
    fn of_either(self, condition: Term<'a>) -> Option<Flip<'a>> {
        let otherwise = self.facts.given(!condition);
        let parts = Term::parts(&[condition], condition.symbols);
        let mut tests: Vec<_> = parts.iter().filter_map(|part| part.test()).collect();
        // A plain test often shows that the others do not wrap before it.
        // Each degree is asked for once: the answer changes when the fuel runs out.
        tests.sort_by_cached_key(|test| test.term.degree(self.trip.symbols).is_none());
        tests.into_iter().find_map(|test| {
            let is_proper = condition != test.holds(true) && condition != test.holds(false);
            let answer = !is_proper.then(|| otherwise.decide(test))??;
            let one = self.first(test.holds(answer))?;
            let mut before = self.facts.and(&test.evidence(!answer));
            if one.happens.is(1) {
                before = before.within(self.trip, one.at);
            }
            let other = self.first(before.settle(test.decided(!answer, &[condition])[0]))?;
            let at = if other.happens.is(0) {
                one.at
            } else {
                one.happens.select(other.capped(one.at), other.at)
            };
            Some(Flip { at, happens: one.happens.or(other.happens) })
        })
    }

    fn by_pieces(self, condition: Term<'a>) -> Option<Flip<'a>> {
        let cuts = Cut::all(self.facts, &[condition], self.trip, None);
        cuts.first().and_then(|cut| self.search_pieces(cut, 0, self.trip.int(0)))
    }

    /// Searches from the piece numbered `index`, which starts on the trip `from`.
    fn search_pieces(self, cut: &Cut<'_, 'a>, index: u32, from: Term<'a>) -> Option<Flip<'a>> {
        if cut.repeats_from(index) {
            return Some(Flip::at_once(from.int(0)));
        }
        let (terms, line @ [start, step]) = cut.piece(index)?;
        let end = Flip::of_line(self.facts, line);
        let mut condition = terms[0].at(self.trip, self.trip + from);
        if end.happens.is(1) && Cut::all(self.facts, &[condition], self.trip, None).len() > 1 {
            condition = self.facts.within(self.trip, end.at - from).simplify(condition);
        }
        let here = self.first(condition)?;
        let at = from + here.at;
        let found = self.facts.settle(here.happens.and(!(start + step * at).at_least(0)));
        let goes_on = self.facts.settle((!found).and(end.happens));
        if goes_on.is(0) {
            return Some(Flip { at, happens: found });
        }
        let facts = &self.facts.given(goes_on);
        let later =
            Search { facts, ..self }.search_pieces(cut, index + 1, facts.simplify(end.at))?;
        let at = if later.happens.is(0) { at } else { found.select(at, later.at) };
        Some(Flip { at, happens: found.or(end.happens.and(later.happens)) })
    }

    /// Searches once for each answer to a test that is the same on every trip.
    fn unswitched(self, condition: Term<'a>) -> Option<Flip<'a>> {
        let parts = Term::parts(&[condition], self.trip.symbols);
        // Which way a shifted number moves depends on its sign.
        let sign = |part: &Term<'a>| {
            (part.op == Op::Quotient).then(|| part.operands[0].at_least(0).test())?
        };
        let mut tests = parts.iter().filter_map(|part| part.test().or_else(|| sign(part)));
        let test = tests.rfind(|&test| {
            !test.term.mentions(self.trip.symbols) && self.facts.decide(test).is_none()
        })?;
        let side = |answer| {
            let facts = &self.facts.and(&test.evidence(answer));
            Search { facts, ..self }.first(test.decided(answer, &[condition])[0])
        };
        let (yes, no) = (side(true)?, side(false)?);
        Some(Flip { at: test.choose(yes.at, no.at), happens: test.choose(yes.happens, no.happens) })
    }
}

/// A term that is zero exactly when `test` has `answer`, if the test is about one value.
fn zero_of<'a>(test: Test<'a>, answer: bool) -> Option<Term<'a>> {
    match test.relation {
        Relation::Zero => answer.then_some(test.term),
        Relation::NonNegative => {
            Some(-test.evidence(answer)[0]).filter(|term| term.range.min.is_zero())
        }
    }
}
