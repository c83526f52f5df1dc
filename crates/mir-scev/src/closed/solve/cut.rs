//! Where to cut the trips, so that the terms are simpler on each piece.
//!
//! ```text
//! a + t < k       true up to its first flip, and false from there on
//! wrap(a + t)     a + t up to the first wrap, then a + t - 2^w, and so on; likewise (a + t) % m
//! ```

use mir_ir::Whole;

use super::system::select;
use crate::closed::exact::{Division, Facts, Format, Op, Relation, Symbols, Term, Test};

/// How many times a counter is followed round its range.
const MAX_LAPS: u32 = 4;

pub(super) struct Cut<'s, 'a> {
    /// What is known of all the pieces. Knowing more of one, it could order them otherwise.
    facts: &'s Facts<'a>,
    terms: Vec<Term<'a>>,
    trip: Term<'a>,
    /// The part of the terms that it removes.
    part: Term<'a>,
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

impl<'s, 'a> Cut<'s, 'a> {
    /// The cuts at the parts of `terms` that depend on `trip` and not on `state`, the best first.
    pub fn all(
        facts: &'s Facts<'a>,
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
                    terms = test.rechosen(&terms, between);
                } else {
                    kind = Kind::Threshold(test, line);
                }
            } else if let Some(division) = part.division() {
                // Outside its range a number is shifted by a whole lap, and a power is no line.
                if let Some(format) =
                    part.wrapping().filter(|_| state.is_none() && line(division.dividend).is_none())
                {
                    let lap = Some(division.dividend.quotient(division.divisor))
                        .filter(|lap| lap.range.has_at_most(2))?;
                    let [low, high] = [&lap.range.min, &lap.range.max].map(|lap| {
                        Term::substitute(
                            &terms,
                            &[part],
                            &[part.operands[0] - lap * format.modulus()],
                        )
                    });
                    return Some(Cut {
                        facts,
                        terms: select(lap.at_least(lap.range.max.clone()), &high, &low),
                        trip,
                        part,
                        kind,
                    });
                }
                let fixed = !division.divisor.mentions(trip.symbols | state.unwrap_or_default());
                let divisor = facts.simplify(division.divisor);
                let [start, mut step] = line(division.dividend).filter(|_| fixed)?;
                // Only the low bits of a step matter to a wrapping.
                if let Some(format) = part.wrapping().filter(|_| {
                    !facts.confine(step, -divisor, divisor)
                        && !facts.confine(step, step.int(0), divisor)
                }) {
                    step = step.wrap(Format::unsigned(format.width));
                }
                kind = Kind::Laps(Division { divisor, ..division }, [start, step]);
            } else {
                let fields =
                    part.as_fields().filter(|_| !part.mentions(state.unwrap_or_default()))?;
                terms = Term::substitute(&terms, &[part], &[fields]);
            }
            Some(Cut { facts, terms, trip, part, kind })
        };
        let mut cuts: Vec<_> =
            Term::parts(terms, trip.symbols).into_iter().filter_map(cut).collect();
        cuts.sort_by_key(|cut| {
            (cut.part.division().is_some(), matches!(cut.kind, Kind::Respelled))
        });
        cuts
    }

    /// The terms on the piece numbered `index`, and the start and the step of a line that is
    /// negative until the next piece starts.
    pub fn piece(&self, index: u32) -> Option<(Vec<Term<'a>>, [Term<'a>; 2])> {
        let (facts, for_ever) = (self.facts, [self.trip.int(-1), self.trip.int(0)]);
        match self.kind {
            Kind::Respelled => Some((self.terms.clone(), for_ever)),
            Kind::Threshold(test, [start, step]) => {
                // With a known slope the first piece has a constant answer, and may be empty.
                let known =
                    [(step, 0), (-step, 1)].into_iter().find(|&(slope, _)| facts.prove(slope));
                let leading = known.map_or(start.at_least(0), |(_, answer)| start.int(answer));
                let answer = if index == 0 { leading } else { !leading };
                let terms = test.rechosen(&self.terms, |yes, no| answer.select(yes, no));
                let end = [leading.select(-start - 1, start), leading.select(-step, step)];
                Some((terms, if index == 0 { end } else { for_ever }))
            }
            Kind::Laps(division @ Division { divisor, .. }, [start, step]) => {
                (index < 2 || self.laps_to_repeat().is_some_and(|laps| laps < MAX_LAPS))
                    .then_some(())?;
                let direction = [1, -1].into_iter().find(|&sign| facts.prove(step * sign))?;
                let laps = start.int(index) * direction;
                let offset = facts.simplify(division.remainder_of(start)) - laps * divisor;
                let terms = self.divided(start.quotient(divisor) + laps, offset + step * self.trip);
                let end =
                    if direction == 1 { [offset - divisor, step] } else { [-offset - 1, -step] };
                (index < MAX_LAPS).then_some((terms, end))
            }
        }
    }

    /// The terms, given the quotient and the remainder of the division that is cut at.
    pub fn divided(&self, quotient: Term<'a>, remainder: Term<'a>) -> Vec<Term<'a>> {
        let Kind::Laps(Division { dividend, divisor, .. }, _) = self.kind else {
            return self.terms.clone();
        };
        Term::rewrite(&self.terms, self.trip.symbols, |part, _| {
            let same = |other: &Division<'a>| {
                other.format == self.part.wrapping()
                    && other.dividend == dividend
                    && self.facts.simplify(other.divisor) == divisor
            };
            part.division().filter(same).map(|_| part.given_division(quotient, remainder))
        })
    }

    /// After the partial first lap, the remainders come round in `step / gcd` laps.
    fn laps_to_repeat(&self) -> Option<u32> {
        let Kind::Laps(division, [_, step]) = self.kind else { return None };
        let step = step.as_int().filter(|step| !step.is_zero())?;
        (step.abs() / division.divisor.as_int().unwrap_or(&Whole::ONE).gcd(step)).try_into().ok()
    }

    /// Whether the pieces from `index` on only repeat earlier ones.
    pub fn repeats_from(&self, index: u32) -> bool {
        self.part.op != Op::Quotient && self.laps_to_repeat().is_some_and(|laps| laps < index) && {
            // Substituting folds by range, so the stand-in must be able to be whatever the part is.
            let any = self.trip.algebra.variable(self.part.wrapping().unwrap_or(Format::TRIPS));
            let rest = Term::substitute(&self.terms, &[self.part], &[any]);
            !Symbols::of(&rest).meets(self.trip.symbols)
        }
    }
}
