//! Exit values: computing a loop's results without running it.
//!
//! ```text
//! loop:
//!   %i    = phi i32 [ 0, %entry ], [ %next, %loop ]    ; {0,+,5}
//!   %next = add i32 %i, 5
//!   ...                                                ; %n back edges
//! exit:
//!   %last = phi i32 [ %i, %loop ]                  =>  %last = mul i32 %n, 5
//! ```
//!
//! Sound because the count is exact. It pays if the loop then dies, or stops computing the value;
//! otherwise it only repeats work, and must be nearly free.

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Inst, Int, Place, Value, ValueMap};
use mir_scev::{ExitCount, Expr, NoExitValue, Point};
use mir_ssa::Loop;

use super::Round;
use crate::expand::{Mark, has_room, header_entries, only_entry};
use crate::idle::has_effect;
use crate::plan::Operand;
use crate::{Decision, Refusal, ReplaceExitValues};

/// What an exit value may cost if the loop stays, but no longer has to compute it.
const SPARED_BUDGET: u32 = 8;
/// The same when it is paid on each trip of a loop around that one.
const NESTED_BUDGET: u32 = 4;
/// What one trip is taken to spend on a value.
const COST_PER_TRIP: u32 = 2;
/// What it may cost, outside every loop, if the loop computes it anyway.
const REPEATED_BUDGET: u32 = 2;
/// An expression of more terms than this is over both budgets, and is not even expanded.
const MAX_CHEAP_SIZE: u32 = 64;

/// A value that leaves a loop for a phi.
#[derive(Clone, Copy)]
struct Departure {
    phi: Value,
    value: Value,
    /// The exiting block; `None` if the phi gets this value by every edge.
    from: Option<Block>,
}

impl Round<'_, '_> {
    pub(super) fn rewrite_exit_values(&mut self) {
        let setting = self.cx.options().replace_exit_values;
        let mut needed = None;
        for l in self.simple_loops().filter(|_| setting != ReplaceExitValues::Never) {
            let mut departures = self.departures(l);
            departures.retain(|&it| !self.hand_over_entry(it, l));
            let exprs: Vec<_> = departures.iter().map(|&it| self.final_value(it, l)).collect();
            let dies =
                || exprs.iter().all(Result::is_ok) && self.is_idle(l) && self.has_known_exit(l);
            let at_any_cost = !exprs.is_empty() && (setting == ReplaceExitValues::Always || dies());
            for (departure, expr) in departures.into_iter().zip(exprs) {
                self.attempt(departure.phi, |round, mark| {
                    let expr = expr?;
                    if !at_any_cost && round.scev.size(expr) > MAX_CHEAP_SIZE {
                        return Err(Refusal::TooLarge);
                    }
                    let Departure { phi, value, from } = departure;
                    let place = from.map_or(Place::AfterPhis(round.home(phi)), Place::End);
                    let new = round.ex.expand_like(value, expr, place)?;
                    let is_free = round.ex.added_since(mark).next().is_none();
                    if !(at_any_cost || is_free || round.frees_a_check(departure, l)) {
                        let is_needed =
                            needed.get_or_insert_with(|| round.needed_in_loops())[value];
                        round.within_budget(mark, round.budget(l, is_needed, mark))?;
                    }
                    round.hand_over(departure, new, Decision::ExitValue);
                    Ok(())
                });
            }
        }
    }

    /// Whether the value only goes into the report of a failed check. Without it the check can be
    /// made before `l`, and what it costs to fail does not matter.
    fn frees_a_check(&self, Departure { phi, from, .. }: Departure, l: Loop) -> bool {
        matches!(self.function.terminator(self.home(phi)), Some((_, Inst::Unreachable)))
            && from.is_none()
            && self.scev.counts(l).exact().is_ok()
            && self.is_idle(l)
    }

    /// What the exit value planned since `mark` may cost, when `l` stays.
    fn budget(&self, l: Loop, is_needed: bool, mark: Mark) -> u32 {
        let budget = match (is_needed, self.added_in_loops(mark) > 0) {
            (false, false) => SPARED_BUDGET,
            (false, true) => NESTED_BUDGET,
            (true, false) => REPEATED_BUDGET,
            (true, true) => 0,
        };
        let most = self.scev.counts(l).constant_max().and_then(Int::to_u64);
        let back_edges = most.unwrap_or(u64::MAX).min(budget.into()) as u32;
        budget.min(COST_PER_TRIP * (back_edges + 1))
    }

    fn hand_over(&mut self, Departure { phi, from, .. }: Departure, new: Operand, why: Decision) {
        self.ex.name_after(new, phi, "");
        let Some(from) = from else {
            self.ex.remark(phi, why);
            return self.ex.replace(phi, new);
        };
        let name = self.function.kept_name(from).unwrap_or_else(|| "an unnamed block".into());
        self.ex.remark(phi, Decision::AtOneExit { from: name, what: why.into() });
        self.ex.set_incoming(phi, from, new);
    }

    /// What leaves `l` by the edges that leave no loop around it.
    fn departures(&self, l: Loop) -> Vec<Departure> {
        let (flow, function) = (self.flow, self.function);
        let mut departures = Vec::new();
        for &(first, exit) in flow.exit_edges(l) {
            let is_outermost = flow.parent(l).is_none_or(|around| flow.contains(around, exit));
            if !is_outermost || flow.predecessors(exit)[0] != first || !has_room(self.flow, exit) {
                continue;
            }
            for (phi, entries) in function.phis(exit) {
                let is_uniform =
                    entries.entries().len() == 1 || self.scev.counts(l).exact().is_ok();
                match only_entry(function, phi).filter(|_| is_uniform) {
                    Some(value) => departures.push(Departure { phi, value, from: None }),
                    None => {
                        let mut entries: Vec<_> = entries.entries().collect();
                        entries.sort_by_key(|&(from, _)| flow.position(from));
                        let each = entries.into_iter();
                        departures.extend(each.map(|(from, value)| Departure {
                            phi,
                            value,
                            from: Some(from),
                        }));
                    }
                }
            }
        }
        departures.retain(|it| {
            self.is_inside(it.value, l) && it.from.is_none_or(|from| has_room(self.flow, from))
        });
        departures
    }

    /// The one block from which a value departs, if there is one.
    fn exiting(&self, departure: Departure) -> Option<Block> {
        match self.flow.predecessors(self.home(departure.phi)) {
            &[only] => Some(only),
            _ => departure.from,
        }
    }

    fn final_value(&self, departure: Departure, l: Loop) -> Result<Expr, Refusal> {
        let (scev, value) = (self.scev, departure.value);
        let last = match self.exiting(departure) {
            Some(from) => scev.exit_value_via(value, l, from),
            None => scev.exit_value(value, l),
        };
        last.map_err(|cause| match cause {
            NoExitValue::NoCount(..) => Refusal::NeedsCount,
            NoExitValue::Varies(culprit) => Refusal::Varies {
                culprit: self
                    .function
                    .kept_name(culprit)
                    .unwrap_or_else(|| "an unnamed value".into()),
            },
            NoExitValue::TooLarge => Refusal::TooLarge,
            _ => Refusal::NotANumber,
        })
    }

    /// Hands over an entry of a header phi that comes from outside `l`, if the phi must hold it.
    fn hand_over_entry(&mut self, departure: Departure, l: Loop) -> bool {
        let entries = header_entries(self.flow, departure.value).filter(|&(own, _)| own == l);
        let Some((_, [start, back])) = entries else { return false };
        if self.leaves_at_once_or_never(departure, l) {
            self.hand_over(departure, start.into(), Decision::FirstTripValue);
        } else if !self.is_inside(back, l) && self.always_repeats(l) {
            self.hand_over(departure, back.into(), Decision::LaterTripValue);
        } else {
            return false;
        }
        true
    }

    /// Whether every trip makes the same test for this way out.
    fn leaves_at_once_or_never(&self, departure: Departure, l: Loop) -> bool {
        self.exiting(departure).zip(self.flow.latch(l)).is_some_and(|(from, latch)| {
            self.exit_branch(l, from).is_some_and(|branch| !self.is_inside(branch.condition, l))
                && self.flow.dominates(from, latch)
        })
    }

    /// Whether `l` is never left on its first trip.
    fn always_repeats(&self, l: Loop) -> bool {
        let scev = self.scev;
        scev.counts(l).exact().is_ok_and(|count| {
            !scev.range_at(count, Point::Entering(l)).contains(&Int::new(scev.width(count), 0))
        })
    }

    /// Whether it can be told, without running `l`, where it leads and with which values.
    fn has_known_exit(&self, l: Loop) -> bool {
        let (scev, counts) = (self.scev, self.scev.counts(l));
        let comes_too_late = |count| {
            let range = scev.range_at(count, Point::Entering(l));
            counts.constant_max().is_some_and(|most| *range.min(Unsigned) > most.to_big(Unsigned))
        };
        // Only a branch can be given a test that chooses its exit on the first trip.
        let is_no_obstacle = |exit: &ExitCount| {
            self.exit_branch(l, exit.block()).is_some()
                || exit.exact().ok().is_none_or(comes_too_late)
        };
        counts.exact().is_ok() && counts.exits().iter().all(is_no_obstacle)
            || !self.does_the_exit_matter(l)
    }

    /// The values that the effects, loads and branches of their own loops depend on.
    fn needed_in_loops(&self) -> ValueMap<bool> {
        let (flow, function) = (self.flow, self.function);
        let looping = flow.order().iter().filter(|&&block| flow.loop_of(block).is_some());
        let insts = looping.flat_map(|&block| function.insts(block));
        let roots = insts.filter(|&(value, inst)| {
            inst.is_terminator()
                || matches!(inst, Inst::Load(..))
                || has_effect(function, value, inst)
        });
        let mut pending: Vec<Value> = roots.map(|(value, _)| value).collect();
        let mut needed = ValueMap::filled(false, function.value_capacity());
        while let Some(user) = pending.pop() {
            for &operand in function.operands(user) {
                let around = function.block_of(operand).and_then(|block| flow.loop_of(block));
                if around.is_some_and(|l| self.is_inside(user, l))
                    && !std::mem::replace(&mut needed[operand], true)
                {
                    pending.push(operand);
                }
            }
        }
        needed
    }
}
