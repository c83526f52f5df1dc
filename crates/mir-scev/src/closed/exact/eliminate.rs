//! Fourier-Motzkin elimination: whether some linear rows can all be non-negative.
//!
//! ```text
//! x - 5       x is at least 5
//! 2y - x      and at most 2y     their sum is 2y - 5, or in whole numbers y - 3
//! 2 - y       y is at most 2     adding that leaves -1: a contradiction
//! ```
//!
//! One unknown after another is removed, by adding up each of its lower bounds with each upper one.
//! Sound because a sum of non-negative rows is not negative.

use mir_ir::Whole;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Linear, Term};

const MAX_ROWS: usize = 120;
/// Reading this many parts of rows takes about as long as one unit of the solver's fuel.
const PARTS_PER_FUEL: usize = 8;
/// So does one part whose numbers have this many bits. The time grows with their square.
const BITS_PER_FUEL: usize = 512;

pub(super) enum Verdict<'a> {
    Contradiction,
    /// All rows were used up by these steps.
    NoContradiction(Vec<Eliminated<'a>>),
    /// There were too many rows, or too little fuel.
    GaveUp,
}

/// An unknown, with the rows that bound it in terms of those that were still left.
pub(super) struct Eliminated<'a> {
    pub unknown: Term<'a>,
    pub lower: Vec<Linear<'a>>,
    pub upper: Vec<Linear<'a>>,
}

pub(super) fn eliminate<'a>(mut fresh: Vec<Linear<'a>>) -> Verdict<'a> {
    let (mut rows, mut steps) = (Vec::<Linear>::new(), Vec::new());
    loop {
        for row in fresh.drain(..).map(Linear::tightened) {
            let range = row.range();
            if range.max < Whole::ZERO {
                return Verdict::Contradiction;
            }
            let cost = row.parts.len() * (range.bits() / BITS_PER_FUEL).pow(2);
            if cost > 0 && !row.parts[0].0.algebra.spend(cost) {
                return Verdict::GaveUp;
            }
            match rows.iter_mut().find(|other| other.parts == row.parts) {
                Some(other) => other.constant = row.constant.min(other.constant.clone()),
                None if !range.is_non_negative() => rows.push(row),
                None => {}
            }
        }
        if rows.len() > MAX_ROWS {
            return Verdict::GaveUp;
        }
        let Some(unknown) = cheapest_unknown(&rows) else { return Verdict::NoContradiction(steps) };
        let parts: usize = rows.iter().map(|row| row.parts.len()).sum();
        let own =
            |weight: i32, constant| Linear { parts: smallvec![(unknown, weight.into())], constant };
        let (mut lower, mut upper) =
            (vec![own(1, -&unknown.range.min)], vec![own(-1, unknown.range.max.clone())]);
        for row in rows.extract_if(.., |row| row.weight(unknown).is_some()) {
            if row.weight(unknown) > Some(&Whole::ZERO) { &mut lower } else { &mut upper }
                .push(row);
        }
        if !unknown.algebra.spend(2 * lower.len() * upper.len() + parts / PARTS_PER_FUEL) {
            return Verdict::GaveUp;
        }
        let weight = |row: &Linear<'a>| row.weight(unknown).cloned().unwrap_or_default();
        let pairs = lower.iter().flat_map(|low| upper.iter().map(move |high| (low, high)));
        // The first pair says only that the unknown's range is not empty.
        for (low, high) in pairs.skip(1) {
            fresh.push(low.times(&-weight(high)).plus(&weight(low), high));
        }
        steps.push(Eliminated { unknown, lower, upper });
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

#[cfg(test)]
mod tests {
    use super::super::{Algebra, Format};
    use super::*;

    /// Each of its 1,000 steps reads all that is left of the row.
    #[test]
    fn a_long_row_costs_fuel_for_its_length() {
        let algebra = Algebra::new(20_000);
        let parts = (0..1000).map(|_| (algebra.variable(Format::unsigned(8)), Whole::from(-1)));
        let row = Linear::new(parts.collect(), Whole::ZERO);
        assert!(matches!(eliminate(vec![row]), Verdict::GaveUp));
    }

    #[test]
    fn long_numbers_cost_more_fuel() {
        let gives_up = |bits| {
            let algebra = Algebra::new(500);
            let part = (algebra.variable(Format::unsigned(bits)), Whole::ONE);
            matches!(eliminate(vec![Linear::new(smallvec![part], Whole::NEG_ONE)]), Verdict::GaveUp)
        };
        assert_eq!([gives_up(128), gives_up(16_384)], [false, true]);
    }
}
