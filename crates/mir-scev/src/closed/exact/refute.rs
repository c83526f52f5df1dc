//! The prover. It shows that some terms cannot all be non-negative.
//!
//! Each product, choice or division is taken as one more unknown, tied to its operands by linear
//! inequalities: `q = x / 7` gives `0 <= x - 7q <= 6`. Fourier-Motzkin elimination then removes one
//! unknown after another, by adding up each of its lower bounds with each upper one. If that ends
//! in `-1 >= 0`, there is no solution. If not, both answers to the test of one choice are tried.

use mir_ir::{Sign, Value, Whole};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::sample::has_example;
use super::{Format, Linear, Op, Term, Test};

const MAX_CASES: usize = 10;
const MAX_ROWS: usize = 120;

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
    let (mut rows, mut seen, mut open) = (claims.to_vec(), FxHashSet::default(), None);
    let mut next = 0;
    // Room for a few atoms from each claim saves growing the set step by step.
    seen.reserve(4 * claims.len());
    while let Some(&row) = rows.get(next) {
        if row.range.max.is_negative() || !row.algebra.spend(1) {
            return true;
        }
        for atom in row.atoms() {
            if seen.insert(atom) {
                open = open.or(atom.test());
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
    eliminate(rows.iter().map(|row| row.numerator()).collect())
        || open.filter(|_| case.len() < MAX_CASES).is_some_and(|test| {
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

fn eliminate<'a>(mut fresh: Vec<Linear<'a>>) -> bool {
    let mut rows: Vec<Linear> = Vec::new();
    loop {
        for row in fresh.drain(..).map(Linear::tightened) {
            let range = row.range();
            if range.max < Whole::ZERO {
                return true;
            }
            match rows.iter_mut().find(|other| other.parts == row.parts) {
                Some(other) => other.constant = row.constant.min(other.constant.clone()),
                None if !range.is_non_negative() => rows.push(row),
                None => {}
            }
        }
        let Some(unknown) = cheapest_unknown(&rows).filter(|_| rows.len() <= MAX_ROWS) else {
            return false;
        };
        let own =
            |weight: i32, constant| Linear { parts: smallvec![(unknown, weight.into())], constant };
        let (mut lower, mut upper) =
            (vec![own(1, -&unknown.range.min)], vec![own(-1, unknown.range.max.clone())]);
        for row in rows.extract_if(.., |row| row.weight(unknown).is_some()) {
            if row.weight(unknown) > Some(&Whole::ZERO) { &mut lower } else { &mut upper }
                .push(row);
        }
        if !unknown.algebra.spend(2 * lower.len() * upper.len()) {
            return false;
        }
        let weight = |row: &Linear<'a>| row.weight(unknown).cloned().unwrap_or_default();
        let pairs = lower.iter().flat_map(|low| upper.iter().map(move |high| (low, high)));
        // The first pair says only that the unknown's range is not empty.
        for (low, high) in pairs.skip(1) {
            fresh.push(low.times(&-weight(high)).plus(&weight(low), high));
        }
    }
}

/// The unknown that makes the fewest new rows. Those with large weights come last, because it is
/// rounding that decides them.
fn cheapest_unknown<'a>(rows: &[Linear<'a>]) -> Option<Term<'a>> {
    let mut uses: FxHashMap<Term, [usize; 3]> = FxHashMap::default();
    // Rows are short, so this seldom has to grow.
    uses.reserve(2 * rows.len());
    for (unknown, weight) in rows.iter().flat_map(|row| &row.parts) {
        let [lower, upper, heavy] = uses.entry(*unknown).or_default();
        *if *weight > Whole::ZERO { lower } else { upper } += 1;
        *heavy |= usize::from(*weight != weight.signum());
    }
    let costs =
        uses.into_iter().map(|(unknown, [lower, upper, heavy])| (heavy, lower * upper, unknown));
    costs.min().map(|(.., unknown)| unknown)
}
