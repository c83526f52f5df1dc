//! A point at which the prover's rows hold. It shows which choice is worth taking apart.
//!
//! To the rows, `c = x < 9 ? x : 0` is just one more unknown. If they hold at `x = 3, c = 7`, they
//! have got that choice wrong, and deciding `x < 9` rules the point out. If they get every choice
//! right, the point lies in one of the cases, and going through those would seldom help.
//!
//! Sound because a point only steers the search. Every proof still ends in contradictions.

use mir_ir::Whole;
use rustc_hash::{FxHashMap, FxHashSet};

use super::eliminate::Eliminated;
use super::{Linear, Term};

#[derive(Default)]
pub(super) struct Point<'a> {
    values: FxHashMap<Term<'a>, Whole>,
}

impl<'a> Point<'a> {
    /// Goes through `steps` backwards, and gives each unknown the value nearest to zero that its
    /// bounds allow. If no whole number lies between them, the point is a little off.
    pub fn after(steps: &[Eliminated<'a>]) -> Self {
        let mut point = Point::default();
        for &Eliminated { unknown, ref lower, ref upper } in steps.iter().rev() {
            let raised =
                lower.iter().map(|row| -point.room(row, unknown)).fold(Whole::ZERO, Ord::max);
            let value = upper.iter().map(|row| point.room(row, unknown)).fold(raised, Ord::min);
            point.values.insert(unknown, within_range(unknown, value));
        }
        point
    }

    /// How far `unknown` can go from zero, in the direction that `row` limits.
    fn room(&mut self, row: &Linear<'a>, unknown: Term<'a>) -> Whole {
        let (mut rest, mut pace) = (row.constant.clone(), Whole::ONE);
        for &(part, ref weight) in &row.parts {
            if part == unknown {
                pace = weight.abs();
            } else {
                // An unknown whose rows all went with another's is free.
                let free = || within_range(part, Whole::ZERO);
                rest.add_product(weight, self.values.entry(part).or_insert_with(free));
            }
        }
        rest.div_euclid(&pace)
    }

    /// The first of `choices` whose value is not that of the arm that its test picks.
    pub fn wrong_choice(mut self, choices: &[Term<'a>]) -> Option<Term<'a>> {
        let mut wrong = FxHashSet::default();
        for part in Term::parts_where(choices, |part| part.as_int().is_none()) {
            let value = |operand: Term<'a>| operand.as_int().or(self.values.get(&operand));
            match (self.values.get(&part), part.evaluate(value, |_| Whole::ZERO)) {
                (Some(given), due) if Some(given) != due.as_ref() => _ = wrong.insert(part),
                (None, Some(due)) => _ = self.values.insert(part, due),
                _ => {}
            }
        }
        choices.iter().copied().find(|choice| wrong.contains(choice))
    }
}

fn within_range(term: Term, value: Whole) -> Whole {
    value.clamp(term.range.min.clone(), term.range.max.clone())
}

#[cfg(test)]
mod tests {
    use super::super::eliminate::{Verdict, eliminate};
    use super::super::{Algebra, Facts, Format};
    use super::*;

    const BYTE: Format = Format::unsigned(8);

    fn point_of<'a>(rows: &[Term<'a>]) -> Point<'a> {
        match eliminate(rows.iter().map(|row| row.numerator()).collect()) {
            Verdict::NoContradiction(steps) => Point::after(&steps),
            _ => panic!("the rows can hold"),
        }
    }

    #[test]
    fn a_point_meets_the_rows() {
        let algebra = Algebra::new(usize::MAX);
        let [x, y] = [BYTE; 2].map(|format| algebra.variable(format));
        let point = point_of(&[x - 6, y * 2 - x, -y + 3]);
        assert_eq!([x, y].map(|leaf| point.values[&leaf].to_i128()), [Some(6), Some(3)]);
    }

    #[test]
    fn a_choice_is_wrong_only_if_its_test_picks_another_value() {
        let algebra = Algebra::new(usize::MAX);
        let x = algebra.variable(BYTE);
        let choice = (x - 9).if_non_negative(0, x);
        let is_wrong_at = |value: i32| {
            let point = point_of(&[x - 3, -x + 3, choice - value, -choice + value]);
            point.wrong_choice(&[choice]).is_some()
        };
        assert_eq!([3, 7].map(is_wrong_at), [false, true]);
    }

    /// Taken in order, the twelve would use up the prover's cases before the one that matters.
    #[test]
    fn choices_that_do_not_matter_are_not_taken_apart() {
        let algebra = Algebra::new(20_000);
        let idle = [BYTE; 12].map(|format| (algebra.variable(format) - 100).if_non_negative(7, 0));
        let x = algebra.variable(BYTE);
        let low = (x - 9).if_non_negative(0, x);
        let sum = idle.into_iter().fold(x - low, |sum, choice| sum + choice);
        assert!(Facts::default().prove(sum) && !algebra.is_exhausted());
    }
}
