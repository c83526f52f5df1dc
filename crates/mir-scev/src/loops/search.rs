//! Counting by bisection, when the counter and its bound are all constants.
//!
//! `{0,+,1,+,2} ult 1000000` is `k*k < 1000000`. As a true integer the polynomial is monotonic on
//! each side of its turning point, so the first `k` at which it leaves the values that pass is found
//! by halving. If it has wrapped into those values again there, the search goes on from that trip.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Predicate, Whole};

use super::counts::Limit;
use super::exit::Test;
use crate::facts::Interval;
use crate::{Rule, Scev};

/// The counter may jump over the values that end the loop this often.
const MAX_LAPS: u32 = 16;
/// A count has at most this many bits, as each takes a step of the search.
const MAX_COUNT_BITS: u32 = 128;

impl Scev<'_> {
    pub(super) fn search_limit(&self, test: &Test) -> Option<Limit> {
        let (predicate, [mut counter, mut bound]) = (test.stay.predicate, test.stay.operands());
        if predicate.sign().is_none() {
            (counter, bound) = (self.sub(counter, bound), self.int(self.width(bound), 0));
        }
        let operands =
            self.as_recurrence(counter, test.l).filter(|operands| operands.len() <= 3)?;
        let coefficient = |index: usize| match operands.get(index) {
            Some(&operand) => self.as_constant(operand).map(|int| int.to_big(Signed)),
            None => Some(Whole::ZERO),
        };
        let (polynomial, bound) =
            ([coefficient(0)?, coefficient(1)?, coefficient(2)?], self.as_constant(bound)?);
        let (width, mut trip) = (bound.width(), Whole::ZERO);
        for _ in 0..MAX_LAPS {
            let exact = value_at(&polynomial, &trip);
            if !predicate.holds(&Int::wrap(width, &exact), bound) {
                let count = Int::fits(&trip, width, Unsigned).then(|| Int::wrap(width, &trip))?;
                return Some(self.counted(
                    test.l,
                    self.constant(count),
                    Rule::Bisection { counter },
                ));
            }
            trip =
                first_outside(&polynomial, trip, &passing_around(predicate, bound, exact), width)?;
        }
        None
    }
}

fn value_at([a, b, c]: &[Whole; 3], k: &Whole) -> Whole {
    a + b * k + c * (k * (k - 1) / 2)
}

/// The integers around `number` that all pass the test modulo 2^w, as `number` does.
fn passing_around(predicate: Predicate, bound: &Int, number: Whole) -> Interval {
    let (width, sign) = (bound.width(), predicate.sign().unwrap_or(Unsigned));
    let (all, bound) = (Interval::full(width, sign), bound.to_big(sign));
    let [less, equal, greater] = predicate.truth_table();
    let passing = match (less, greater) {
        (_, true) => Interval::new(bound + u8::from(!equal), all.high),
        (true, false) => Interval::new(all.low, bound - u8::from(!equal)),
        (false, false) => Interval::point(bound),
    };
    passing.plus(&Interval::point(-Interval::point(number).wrap_offset(width, sign)))
}

/// The first trip after `from` on which the polynomial is not `inside`, if it is within reach.
fn first_outside(
    polynomial: &[Whole; 3],
    from: Whole,
    inside: &Interval,
    width: u32,
) -> Option<Whole> {
    let (end, [_, b, c]) = (Whole::ONE << width.min(MAX_COUNT_BITS) as usize, polynomial);
    // The step `b + c*k` changes its sign at most once, within one trip of this.
    let turn = if *c == Whole::ZERO { Whole::ZERO } else { (-b / c).min(end.clone()) };
    let is_outside = |k: &Whole| !inside.contains(&value_at(polynomial, k));
    let mut low = from;
    for mut high in [turn.clone(), turn + 1, end] {
        if high > low && is_outside(&high) {
            while &high - &low > Whole::ONE {
                let middle = (&low + &high) / 2;
                if is_outside(&middle) { high = middle } else { low = middle }
            }
            return Some(high);
        }
        low = low.max(high);
    }
    None
}
