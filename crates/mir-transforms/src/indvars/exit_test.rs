//! Test replacement: leaving when a counter that the loop needs anyway reaches its last value.
//!
//! ```text
//! %left.next = add i32 %left, -1
//! %i.next    = add i64 %i, 1
//! %more      = icmp sgt i32 %left.next, 0      =>   %more = icmp ne i64 %i.next, %trips
//! ```
//!
//! `%left` then dies. Sound because the count of the exit is exact, the counter takes no value twice
//! within that many trips, and it loses the flags that could make the new test poison.

use std::cmp::Reverse;

use mir_ir::{Inst, Int, Place, Predicate, Sign, Value};
use mir_scev::{Expr, NoWrap, Point};
use mir_ssa::Loop;

use super::merge::OldCounter;
use super::{ExitBranch, Round};
use crate::expand::{Mark, OldFlags, Poison};
use crate::{Decision, Refusal};

/// The most that the counter's last value may cost.
const BUDGET: u32 = 6;
/// How many counters of a loop are considered, and how many instructions of an old test.
const REACH: usize = 8;

/// A counter that the exit might test.
struct Candidate {
    counter: OldCounter,
    /// Something besides the test uses it, so it stays in any case.
    is_needed: bool,
    is_tested: bool,
    /// The test is already an equality on it.
    is_in_place: bool,
}

impl Round<'_, '_> {
    pub(super) fn replace_exit_tests(&mut self) {
        for l in self.simple_loops() {
            let exits = self.scev.counts(l).exits();
            if exits.iter().all(|exit| exit.exact().is_err()) {
                continue;
            }
            let mut counters = self.counters(l);
            counters.retain(|&it| self.step(it, l).is_some() && !self.ex.is_replaced(it.next));
            counters.truncate(REACH);
            for exit in exits {
                if let (Ok(count), Some(branch)) =
                    (exit.exact(), self.undecided_branch(l, exit.block()))
                    && self.is_inside(branch.condition, l)
                    && self.function.phi(branch.condition).is_none()
                {
                    self.replace_exit_test(l, branch, count, &counters);
                }
            }
        }
    }

    pub(super) fn step(&self, counter: OldCounter, l: Loop) -> Option<&Int> {
        self.scev.as_constant(self.scev.as_affine(counter.expr, l)?[1])
    }

    fn replace_exit_test(
        &mut self,
        l: Loop,
        branch: ExitBranch,
        count: Expr,
        counters: &[OldCounter],
    ) {
        let function = self.function;
        let is_equality_on = |counter: &OldCounter| match function.inst(branch.condition) {
            Some(&Inst::ICmp(Predicate::Eq | Predicate::Ne, [a, b])) => {
                [[a, b], [b, a]].iter().any(|&[side, limit]| {
                    [counter.phi, counter.next].contains(&side) && !self.is_inside(limit, l)
                })
            }
            _ => false,
        };
        if matches!(counters, [only] if is_equality_on(only)) || counters.is_empty() {
            return;
        }
        let test = self.only_for(branch, l);
        let is_tested = |counter: &OldCounter| {
            let mut operands =
                test.iter().chain([&branch.condition]).flat_map(|&v| function.operands(v));
            operands.any(|&operand| operand == counter.phi || operand == counter.next)
        };
        let is_needed = |counter: &OldCounter| {
            let mut users =
                self.flow.users(counter.phi).iter().chain(self.flow.users(counter.next));
            users.any(|user| ![counter.phi, counter.next].contains(user) && !test.contains(user))
        };
        let spares_a_counter = counters.iter().any(|it| is_tested(it) && !is_needed(it));
        let candidate = |&counter: &OldCounter| Candidate {
            counter,
            is_needed: is_needed(&counter),
            is_tested: is_tested(&counter),
            is_in_place: is_equality_on(&counter),
        };
        let remaining = counters.iter().filter(|it| !self.ex.is_replaced(it.phi));
        let mut ranked = Vec::from_iter(remaining.map(candidate));
        ranked.sort_by_key(|it| {
            Reverse((it.is_needed, it.is_tested, self.scev.base(it.counter.phi).is_none()))
        });

        for Candidate { counter, is_needed, is_tested, is_in_place } in ranked {
            if is_in_place || test.is_empty() {
                return;
            }
            // A counter that is spared takes its phi and its increment with it.
            let freed = test.len() + if spares_a_counter && is_needed { 2 } else { 0 };
            let is_unit = self.step(counter, l).is_some_and(|by| by.is_one() || by.is_all_ones());
            let native = function.context().layout().native_widths();
            let fits_register = native.iter().any(|&it| it >= self.scev.width(counter.expr));
            // With nothing to gain, only the plainest test is worth putting in its usual form.
            // Across several registers, an equality takes longer than an order.
            if (freed > 1 || is_tested && is_unit && fits_register)
                && (is_tested || is_needed && fits_register)
                && self.attempt(branch.branch, |round, mark| {
                    round.test_counter(l, branch, count, counter, freed, mark)
                })
            {
                return;
            }
        }
    }

    /// The instructions of `l` that exist only for the condition of `branch`, counters aside.
    fn only_for(&self, branch: ExitBranch, l: Loop) -> Vec<Value> {
        let (function, mut test, mut next) = (self.function, vec![branch.branch], 0);
        while let Some(&user) = test.get(next).filter(|_| next < REACH) {
            next += 1;
            for &operand in function.operands(user) {
                // The phi of a merged counter is about to go, and keeps nothing alive.
                let goes = |&user: &Value| test.contains(&user) || self.ex.is_replaced(user);
                if self.is_inside(operand, l)
                    && function.effects(operand).is_empty()
                    && !test.contains(&operand)
                    && self.flow.users(operand).iter().all(goes)
                {
                    test.push(operand);
                }
            }
        }
        test.split_off(1)
    }

    /// Whether `counter` takes no value twice in `count` back edges.
    fn is_distinct(&self, counter: OldCounter, count: Expr, l: Loop) -> bool {
        let scev = self.scev;
        let period = self.step(counter, l).map_or(0, |by| by.width() - by.trailing_zeros());
        let never_wraps = |kind| scev.no_wrap(counter.expr, kind).is_some();
        Int::fits(scev.range(count).max(Sign::Unsigned), period, Sign::Unsigned)
            || scev.counts(l).exact().is_ok_and(|total| total == count)
                && scev.trips_finish(l)
                && [NoWrap::Unsigned, NoWrap::Signed, NoWrap::Offset].into_iter().any(never_wraps)
    }

    /// A count `n - 1` grows to `zext n - 1` if `n` cannot be zero, so that the counter's last step
    /// cancels the `- 1`.
    fn count_at_width(&self, count: Expr, width: u32, l: Loop) -> Expr {
        let (scev, own) = (self.scev, self.scev.width(count));
        let trips = scev.add(count, scev.int(own, 1));
        if own < width
            && scev.size(trips) < scev.size(count)
            && scev.prove(Predicate::Ne, [trips, scev.int(own, 0)], Point::Entering(l)).is_some()
        {
            return scev.sub(scev.resize(trips, width, Sign::Unsigned), scev.int(width, 1));
        }
        scev.resize(count, width, Sign::Unsigned)
    }

    fn test_counter(
        &mut self,
        l: Loop,
        ExitBranch { branch, condition, leaves_on, .. }: ExitBranch,
        count: Expr,
        counter: OldCounter,
        freed: usize,
        mark: Mark,
    ) -> Result<(), Refusal> {
        let (scev, place, poison) = (self.scev, Place::Before(branch), Poison::Like(condition));
        if !self.is_distinct(counter, count, l) {
            return Err(Refusal::CounterMayRepeat);
        }
        // `inbounds` cannot be proved again, so a pointer keeps its flags or is not used.
        let base = scev.base(counter.phi);
        self.ex.old_flags = if base.is_some() { OldFlags::Keep } else { OldFlags::MayDrop };
        let tested = [counter.next, counter.phi].into_iter().find_map(|value| {
            let expr = scev.expr(value).filter(|&expr| scev.as_affine(expr, l).is_some())?;
            Some((value, self.ex.reuse(value, place, poison)?, expr))
        });
        self.ex.old_flags = OldFlags::MayDrop;
        let (value, tested, expr) = tested.ok_or(Refusal::MayBePoison)?;

        let count = self.count_at_width(count, scev.width(expr), l);
        let last = scev.at_iteration(expr, l, count).ok_or(Refusal::NotAvailable)?;
        let limit = match base {
            Some(base) => self.ex.expand_pointer(last, base, place, poison)?,
            None => self.ex.expand(last, place, poison)?,
        };
        self.ex.name_after(limit, counter.phi, ".end");
        self.within_budget(mark, BUDGET)?;
        let test = self.ex.icmp(
            if leaves_on { Predicate::Eq } else { Predicate::Ne },
            tested,
            limit,
            place,
        );
        if self.added_in_loops(mark) > freed {
            return Err(Refusal::TestAddsWork);
        }
        self.ex.name_after(test, condition, "");
        self.ex.replace_operand(branch, condition, test);
        let counter = self.function.kept_name(value).unwrap_or_else(|| "a counter".into());
        let decision = match freed - self.added_in_loops(mark) {
            0 => Decision::PlainTest { counter },
            saved => Decision::ReplacedTest { counter, saved },
        };
        self.ex.remark(branch, decision);
        Ok(())
    }
}
