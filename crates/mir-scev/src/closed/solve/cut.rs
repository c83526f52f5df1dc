//! Where to cut the trips, so that the terms are simpler on each piece.
//!
//! ```text
//! a + t < k       true up to its first flip, and false from there on
//! wrap(a + t)     a + t up to the first wrap, then a + t - 2^w, and so on; likewise (a + t) % m
//! ```

use dashu_int::ops::{Gcd, UnsignedAbs};
use mir_ir::IBig;

use super::Flip;
use crate::closed::exact::{Division, Facts, Format, Op, Relation, Symbols, Term, Test};

/// How many times a counter is followed round its range.
const MAX_LAPS: u32 = 4;

pub(super) struct Cut<'a> {
    terms: Vec<Term<'a>>,
    trip: Term<'a>,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// A line, with its start and step, crosses zero.
    Threshold(Test<'a>, [Term<'a>; 2]),
    /// A line, with its start and step, passes a multiple of the divisor.
    Laps(Division<'a>, [Term<'a>; 2]),
    /// No cut yet: the terms were only spelled so that there is one.
    Respelled,
}

impl<'a> Cut<'a> {
    /// The cuts at the parts of `terms` that depend on `trip` and not on `state`, the best first.
    pub fn all(
        facts: &Facts<'a>,
        terms: &[Term<'a>],
        trip: Term<'a>,
        state: Option<Symbols>,
    ) -> Vec<Self> {
        let line = |term: Term<'a>| {
            let moves = term.mentions(trip.symbols) && !term.mentions(state.unwrap_or_default());
            moves.then(|| term.affine(trip)).flatten()
        };
        let cut = |part: Term<'a>| {
            let (mut terms, mut kind) = (terms.to_vec(), Kind::Respelled);
            if let Some(test) = part.test() {
                let line = line(test.term)?;
                if test.relation == Relation::Zero {
                    let between = |yes, no| {
                        test.term.if_non_negative((-test.term).if_non_negative(yes, no), no)
                    };
                    terms = rechoose(&terms, test, between);
                } else {
                    kind = Kind::Threshold(test, line);
                }
            } else if let Some(division) = part.division() {
                let fixed = !division.divisor.mentions(trip.symbols | state.unwrap_or_default());
                let divisor = facts.simplify(division.divisor);
                kind = Kind::Laps(
                    Division { divisor, ..division },
                    line(division.dividend).filter(|_| fixed)?,
                );
            } else {
                let fields =
                    part.as_fields().filter(|_| !part.mentions(state.unwrap_or_default()))?;
                terms = Term::substitute(&terms, &[part], &[fields]);
            }
            Some(Cut { terms, trip, kind })
        };
        let mut cuts: Vec<_> =
            Term::parts(terms, trip.symbols).into_iter().filter_map(cut).collect();
        cuts.sort_by_key(|cut| matches!(cut.kind, Kind::Laps(..)));
        cuts
    }

    /// The terms on the piece numbered `index`, and the trip on which the next piece starts.
    pub fn piece(&self, facts: &Facts<'a>, index: u32) -> Option<(Vec<Term<'a>>, Flip<'a>)> {
        let never = Flip::at_once(self.trip.int(0));
        match self.kind {
            Kind::Respelled => Some((self.terms.clone(), never)),
            Kind::Threshold(test, [start, step]) => {
                // The answer on the first piece. With a known slope it is constant, and the piece may be empty.
                let known =
                    [(step, 0), (-step, 1)].into_iter().find(|&(slope, _)| facts.prove(slope));
                let leading = known.map_or(start.at_least(0), |(_, answer)| start.int(answer));
                let answer = if index == 0 { leading } else { !leading };
                let terms = rechoose(&self.terms, test, |yes, no| answer.select(yes, no));
                let line = [leading.select(-start - 1, start), leading.select(-step, step)];
                Some((terms, if index == 0 { Flip::of_line(facts, line) } else { never }))
            }
            Kind::Laps(Division { divisor, .. }, [start, step]) => {
                let direction = [1, -1].into_iter().find(|&sign| facts.prove(step * sign))?;
                let laps = start.int(index) * direction;
                let offset = facts.simplify(start.remainder(divisor)) - laps * divisor;
                let terms =
                    self.divided(facts, start.quotient(divisor) + laps, offset + step * self.trip);
                let line =
                    if direction == 1 { [offset - divisor, step] } else { [-offset - 1, -step] };
                (index < MAX_LAPS).then(|| (terms, Flip::of_line(facts, line)))
            }
        }
    }

    /// The terms, given the quotient and the remainder of the division that is cut at.
    pub fn divided(
        &self,
        facts: &Facts<'a>,
        quotient: Term<'a>,
        remainder: Term<'a>,
    ) -> Vec<Term<'a>> {
        let Kind::Laps(Division { dividend, divisor }, _) = self.kind else {
            return self.terms.clone();
        };
        Term::rewrite(&self.terms, self.trip.symbols, |part, _| {
            let same = |other: &Division<'a>| {
                other.dividend == dividend && facts.simplify(other.divisor) == divisor
            };
            part.division().filter(same).map(|_| part.from_division(quotient, remainder))
        })
    }

    /// Whether the pieces from `index` on only repeat earlier ones.
    pub fn repeats_from(&self, index: u32) -> bool {
        let Kind::Laps(division, [_, step]) = self.kind else { return false };
        // After the partial first lap, the remainders come round in `step / gcd` laps.
        let laps = step.as_int().filter(|step| !step.is_zero()).map(|step| {
            step.unsigned_abs() / division.divisor.as_int().unwrap_or(&IBig::ONE).gcd(step)
        });
        laps.is_some_and(|laps| laps < index.into()) && {
            let stand_in = self.trip.algebra.variable(Format::TRIPS);
            let is_remainder = |part: Term<'a>| {
                part.op != Op::Quotient
                    && part.division().is_some_and(|other| other.dividend == division.dividend)
            };
            let mut remainders = Term::parts(&self.terms, self.trip.symbols);
            remainders.retain(|&part| is_remainder(part));
            let rest =
                Term::substitute(&self.terms, &remainders[..1.min(remainders.len())], &[stand_in]);
            remainders.len() == 1 && !Symbols::of(&rest).meets(self.trip.symbols)
        }
    }
}

/// Makes each choice on `test` by `choose` instead.
fn rechoose<'a>(
    terms: &[Term<'a>],
    test: Test<'a>,
    choose: impl Fn(Term<'a>, Term<'a>) -> Term<'a>,
) -> Vec<Term<'a>> {
    Term::rewrite(terms, test.term.symbols, |part, new| {
        (part.test()? == test).then(|| choose(new[1], new[2]))
    })
}
