//! The prover. It shows that some terms cannot all be non-negative.
//!
//! Each product, choice or division is taken as one more unknown, tied to its operands by linear
//! inequalities: `q = x / 7` gives `0 <= x - 7q <= 6`. If these rows contradict each other, there is
//! no solution. If not, a choice that they get wrong is taken apart: both answers to its test are
//! tried. Sound because every row follows from the claims, and the two answers cover all cases.

use mir_ir::{Sign, Value};
use rustc_hash::FxHashSet;

use super::eliminate::{Verdict, eliminate};
use super::point::Point;
use super::sample::has_example;
use super::{Format, Op, Term, Test};

const MAX_CASES: usize = 10;

/// Whether `claims` cannot all be non-negative. There is at least one.
pub(super) fn refute(claims: Vec<Term>) -> bool {
    let answers = &claims[0].algebra.refuted;
    if let Some(&answer) = answers.borrow().get(&claims) {
        return answer;
    }
    let answer = !has_example(&claims) && refute_in(&claims, &[]);
    answers.borrow_mut().insert(claims, answer);
    answer
}

/// The same, in the case that some tests have the given answers.
fn refute_in<'a>(claims: &[Term<'a>], case: &[(Test<'a>, bool)]) -> bool {
    let (mut rows, mut seen, mut choices) = (claims.to_vec(), FxHashSet::default(), Vec::new());
    let mut next = 0;
    // Room for a few atoms from each claim saves growing the set step by step.
    seen.reserve(4 * claims.len());
    while let Some(&row) = rows.get(next) {
        if row.range.max.is_negative() || !row.algebra.spend(1) {
            return true;
        }
        for atom in row.atoms() {
            if seen.insert(atom) {
                choices.extend(atom.test().map(|_| atom));
                let known = match atom.op {
                    Op::Input(value, format) => both_readings(atom, value, format, &seen),
                    _ => atom.axioms.get_or_init(|| axioms(atom)).clone(),
                };
                let in_case =
                    |known: Vec<_>, &(test, answer): &(Test<'a>, _)| test.decided(answer, &known);
                rows.extend(case.iter().fold(known, in_case));
            }
        }
        next += 1;
    }
    let culprit = match eliminate(rows.iter().map(|row| row.numerator()).collect()) {
        Verdict::Contradiction => return true,
        _ if choices.is_empty() || case.len() == MAX_CASES => None,
        Verdict::NoContradiction(steps) => Point::after(&steps).wrong_choice(&choices),
        Verdict::GaveUp => choices.first().copied(),
    };
    culprit.and_then(Term::test).is_some_and(|test| {
        [true, false].into_iter().all(|answer| {
            let mut claims = [test.decided(answer, claims), test.evidence(answer)].concat();
            claims.retain(|claim| !claim.range.is_non_negative());
            refute_in(&claims, &[case, &[(test, answer)]].concat())
        })
    })
}

/// Terms that are never negative, and tie `atom` to its operands.
fn axioms(atom: Term) -> Vec<Term> {
    if let Some(division) = atom.division() {
        let (dividend, divisor) = (division.dividend, division.divisor);
        let quotient = if atom.op == Op::Quotient { atom } else { dividend.quotient(divisor) };
        let rest = dividend - quotient * divisor;
        let gap = atom - atom.given_division(quotient, rest);
        let mut axioms = vec![rest, divisor - 1 - rest];
        axioms.extend([gap, -gap].into_iter().filter(|gap| !gap.is(0)));
        if atom.op == Op::Quotient && divisor.as_int().is_none() {
            let spare = divisor - 1;
            let toward_zero = [[atom, -atom - 1], [atom * spare, (-atom - 1) * spare]];
            axioms.extend(toward_zero.map(|[yes, no]| dividend.if_non_negative(yes, no)));
        }
        return axioms;
    }
    let (Some(test), &[_, yes, no]) = (atom.test(), &atom.operands[..]) else { return Vec::new() };
    match test.takes_greater(yes, no) {
        Some(true) => vec![atom - yes, atom - no],
        Some(false) => vec![yes - atom, no - atom],
        None => Vec::new(),
    }
}

/// Ties the signed reading of an input to the unsigned one, if both have been `seen`.
fn both_readings<'a>(
    input: Term<'a>,
    value: Value,
    format: Format,
    seen: &FxHashSet<Term<'a>>,
) -> Vec<Term<'a>> {
    let other = Op::Input(value, Format { sign: format.sign.other(), ..format });
    let Some(&other) = seen.iter().find(|term| term.op == other) else { return Vec::new() };
    let [signed, unsigned] =
        if format.sign == Sign::Signed { [input, other] } else { [other, input] };
    let gap = unsigned - signed - signed.if_non_negative(0, format.modulus());
    vec![gap, -gap]
}
