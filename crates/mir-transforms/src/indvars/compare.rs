//! Comparisons of a counter that are decided, or that never change their answer.
//!
//! ```text
//! loop:                                    ; %i is {%a,+,1}<nsw>
//!   %ok = icmp sge i32 %i, 0          =>   %ok = icmp sge i32 %a, 0      ; before the loop
//!   br i1 %ok, label %body, label %fail
//! ```
//!
//! If `%ok` fails on the first trip there is no second one, and if it holds it goes on holding. The
//! same is true of a test that could come to fail, but still holds on the last trip there can be.

use mir_ir::{Block, CastOp, Flags, Inst, Int, Place, Predicate, Sign, Value};
use mir_scev::{Expr, Point};
use mir_ssa::Loop;

use super::Round;
use super::users::Simpler;
use crate::Decision;
use crate::expand::Poison;

/// The most that the first trip's test may cost.
const BUDGET: u32 = 5;
/// How many exits of a loop are tried as a bound on its trips.
pub(super) const MAX_BOUNDS: usize = 4;
/// How many comparisons may share a cast that they can all do without.
const MAX_COMPARES: usize = 16;

/// `counter predicate limit`, where only the counter changes.
#[derive(Clone, Copy)]
struct Test {
    predicate: Predicate,
    counter: Value,
    limit: Expr,
}

impl Round<'_, '_> {
    /// The expressions of two values, if those say all about them.
    pub(super) fn exprs(&self, [a, b]: [Value; 2]) -> Option<[Expr; 2]> {
        self.scev.is_number(self.function.ty(a)).then_some(())?;
        Some([self.scev.expr(a)?, self.scev.expr(b)?])
    }

    /// The answer of a comparison in `block`, unless an operand is poison.
    pub(super) fn decide(
        &self,
        predicate: Predicate,
        pair: [Value; 2],
        block: Block,
    ) -> Option<bool> {
        let scev = self.scev;
        if let Some((answer, _)) = scev.decide(predicate, self.exprs(pair)?, Point::In(block)) {
            return Some(answer);
        }
        // These ranges also know the flags of a counter's own increment.
        let (a, b) = (scev.value_range(pair[0])?, scev.value_range(pair[1])?);
        let sign = predicate.sign().unwrap_or(Sign::Signed);
        let (less, greater) = (a.min(sign) < b.max(sign), a.max(sign) > b.min(sign));
        let equal = a.min(sign) <= b.max(sign) && a.max(sign) >= b.min(sign);
        let cases = [less, equal, greater].into_iter().zip(predicate.truth_table());
        let mut answers = cases.filter_map(|(is_possible, answer)| is_possible.then_some(answer));
        answers.next().filter(|&first| answers.all(|answer| answer == first))
    }

    /// Whether `value` is at least zero in `block`, unless it is poison.
    pub(super) fn is_non_negative(&self, value: Value, block: Block) -> bool {
        let scev = self.scev;
        scev.value_range(value).is_some_and(|range| range.is_non_negative())
            || scev.expr(value).is_some_and(|expr| {
                let pair = [expr, scev.int(scev.width(expr), 0)];
                scev.prove(Predicate::Sge, pair, Point::In(block)).is_some()
            })
    }

    pub(super) fn simplify_compare(
        &mut self,
        compare: Value,
        predicate: Predicate,
        [a, b]: [Value; 2],
    ) -> Simpler {
        let may_be_fixed = !self.is_counted_test(compare);
        if may_be_fixed && let Some(answer) = self.decide(predicate, [a, b], self.home(compare)) {
            return Some((self.ex.constant(answer.into()), Decision::Decided { answer }));
        }
        let sides = [(predicate, [a, b]), (predicate.swapped(), [b, a])];
        sides.into_iter().find_map(|(predicate, pair)| {
            let mark = self.ex.mark();
            may_be_fixed.then(|| self.first_answer(compare, predicate, pair)).flatten().or_else(
                || {
                    self.ex.rollback(mark);
                    self.uncast(compare, predicate, pair)
                },
            )
        })
    }

    /// Whether `compare` is the only exit test of its loop, and has a count that says all about it.
    fn is_counted_test(&self, compare: Value) -> bool {
        self.flow.loop_of(self.home(compare)).is_some_and(|l| match self.scev.counts(l).exits() {
            [only] if only.exact().is_ok() => {
                self.exit_branch(l, only.block()).is_some_and(|own| own.condition == compare)
            }
            _ => false,
        })
    }

    /// The comparison as it is on the first trip, if no other trip gives another answer.
    fn first_answer(
        &mut self,
        compare: Value,
        predicate: Predicate,
        [counter, limit]: [Value; 2],
    ) -> Simpler {
        let (scev, flow, place) = (self.scev, self.flow, Place::Before(compare));
        let l = flow.loop_of(self.home(compare)).filter(|_| predicate.sign().is_some())?;
        let [moving, limit] = self.exprs([counter, limit])?;
        let [start, _] = scev.as_affine(moving, l).filter(|_| scev.is_invariant(limit, l))?;
        let back_edge = Point::Edge(flow.latch(l)?, flow.header(l));
        [predicate, predicate.negated()].into_iter().find(|&predicate| {
            let test = Test { predicate, counter, limit };
            (self.only_gets_truer(test, l) || self.holds_to_the_end(test, l, compare, back_edge))
                && scev.prove(predicate, [moving, limit], back_edge).is_some()
        })?;

        let mark = self.ex.mark();
        let [first, limit] = match self.function.operands(compare) {
            &[a, b] if scev.base(a).is_some() => {
                let other = if a == counter { b } else { a };
                [(counter, start), (other, limit)]
                    .map(|(old, expr)| self.ex.expand_like(old, expr, place))
            }
            _ => [start, limit].map(|expr| self.ex.expand(expr, place, Poison::Like(compare))),
        };
        let new = self.ex.icmp(predicate, first.ok()?, limit.ok()?, place);
        self.within_budget(mark, BUDGET).ok()?;
        Some((new, Decision::SameOnEveryTrip))
    }

    /// Whether the counter moves only in the direction in which the test holds.
    fn only_gets_truer(&self, Test { predicate, counter, .. }: Test, l: Loop) -> bool {
        let (scev, [holds_below, ..]) = (self.scev, predicate.truth_table());
        let step =
            scev.expr(counter).and_then(|expr| scev.as_affine(expr, l)).map(|[_, step]| step);
        let Some((sign, step)) = predicate.sign().zip(step) else { return false };
        let direction = if holds_below { Predicate::Sle } else { Predicate::Sge };
        let zero = scev.int(scev.width(step), 0);
        let moves_that_way = match sign {
            Sign::Signed => scev.prove(direction, [step, zero], Point::Entering(l)).is_some(),
            Sign::Unsigned => !holds_below,
        };
        moves_that_way && scev.value_no_wrap(counter, sign.into()).is_some()
    }

    /// Whether the test holds on the last trip that another exit allows, and the counter gets there
    /// without wrapping. Then it holds on every trip if it does on the first.
    fn holds_to_the_end(&self, test: Test, l: Loop, compare: Value, back_edge: Point) -> bool {
        let (scev, block) = (self.scev, self.home(compare));
        let holds_for = |exiting: Block, bound: Expr| {
            let [start, step] = scev.as_affine(scev.expr(test.counter)?, l)?;
            let (width, by) = (scev.width(step), scev.as_constant(step)?);
            let mut trips =
                self.fitted(bound, width).filter(|_| by.is_one() || by.is_all_ones())?;
            if exiting != block && self.flow.dominates(exiting, block) {
                trips = scev.sub(trips, scev.int(width, 1));
            }
            let last = scev.add(start, scev.mul(step, trips));
            let ends = if by.is_one() { [start, last] } else { [last, start] };
            scev.prove(test.predicate, [last, test.limit], back_edge)?;
            scev.prove(Predicate::at_most(test.predicate.sign()?), ends, back_edge)
        };
        scev.counts(l).exits().iter().take(MAX_BOUNDS).any(|exit| {
            self.exit_branch(l, exit.block()).is_none_or(|own| own.condition != compare)
                && exit.symbolic_max().is_some_and(|bound| holds_for(exit.block(), bound).is_some())
        })
    }

    /// A count at another width, if it fits.
    pub(super) fn fitted(&self, count: Expr, width: u32) -> Option<Expr> {
        let fits = self.scev.width(count) <= width
            || Int::fits(self.scev.range(count).max(Sign::Unsigned), width, Sign::Unsigned);
        fits.then(|| self.scev.resize(count, width, Sign::Unsigned))
    }

    /// Compares what `cast` was made from, and casts the limit instead, if that loses nothing.
    fn uncast(
        &mut self,
        compare: Value,
        predicate: Predicate,
        [cast, limit]: [Value; 2],
    ) -> Simpler {
        let (scev, function, block) = (self.scev, self.function, self.home(compare));
        let &Inst::Cast(op, source) = function.inst(cast)? else { return None };
        self.flow
            .loop_of(block)
            .filter(|&l| self.is_inside(source, l) && !self.is_inside(limit, l))?;
        let width = function.ty(source).int_width()?;
        let is_compare = |&user: &Value| matches!(function.inst(user), Some(Inst::ICmp(..)));
        let is_limit_within = |sign| {
            let range = scev.expr(limit).map(|limit| scev.range_at(limit, Point::In(block)));
            range.is_some_and(|it| {
                [it.min(sign), it.max(sign)].iter().all(|n| Int::fits(n, width, sign))
            })
        };
        // Extending with the sign keeps both orders.
        let (predicate, sign) = match op {
            CastOp::Trunc => {
                let [short, long] = self.exprs([cast, source])?;
                let sign = Sign::BOTH.into_iter().find(|&sign| {
                    (sign == Sign::Signed || predicate.sign() != Some(Sign::Signed))
                        && (function.flags(cast).contains(Flags::no_wrap(sign))
                            || scev.resize(short, width, sign) == long)
                });
                (predicate, sign?)
            }
            CastOp::SExt if is_limit_within(Sign::Signed) => (predicate, Sign::Signed),
            CastOp::ZExt if is_limit_within(Sign::Unsigned) => {
                (predicate.with_sign(Sign::Unsigned), Sign::Unsigned)
            }
            _ => return None,
        };
        let users = self.flow.users(cast);
        (users.len() <= MAX_COMPARES && users.iter().all(is_compare)).then(|| {
            let place = Place::Before(compare);
            let limit = self.ex.resize(limit, width, sign, place);
            (self.ex.icmp(predicate, source, limit, place), Decision::NeedlessCast)
        })
    }
}
