//! Choosing a loop's exit before it starts.
//!
//! ```text
//! loop:                                         ; no effects; leaves after %n - 1 back edges
//!   %ok = icmp ult i64 %i, %len          =>     %ok = icmp ugt i64 %len, %n - 1
//!   br i1 %ok, label %body, label %panic
//! ```
//!
//! The exit with the least count is the one that is taken, and of equals the first. If the trips
//! before that cannot be observed, the loop may as well leave by it on the first.

use mir_ir::{BinaryOp, Block, BlockMap, Function, Intrinsic, Place, Predicate, Sign, Value};
use mir_scev::{ExitCount, LoopCounts, NoCount, Rule, Scev};
use mir_ssa::{Flow, Loop, debugger};

use super::{ExitBranch, Round};
use crate::expand::{Mark, Poison, only_entry};
use crate::plan::{Op, Operand};
use crate::{Decision, Refusal};

/// What choosing the exit may cost, for each exit of a loop that stays.
const BUDGET_PER_EXIT: u32 = 8;

/// Whether a loop has several exits, and each has a count or is never taken. The loop's own count is
/// not enough: it may be zero whichever exit is taken.
fn is_foreseen_choice(counts: &LoopCounts) -> bool {
    let is_foreseen = |exit: &ExitCount| matches!(exit.exact(), Ok(_) | Err(NoCount::NeverTaken));
    counts.exits().len() > 1 && counts.exits().iter().all(is_foreseen)
}

/// Whether some choice rests on a count from the solver, which a focused analysis would lose.
pub(super) fn needs_the_solver(scev: &Scev) -> bool {
    let choices = scev.flow().loops().map(|l| scev.counts(l)).filter(|it| is_foreseen_choice(it));
    choices
        .flat_map(LoopCounts::exits)
        .any(|exit| matches!(exit.rule(), Some(Rule::FirstFlip { .. })))
}

/// The debug records that are false once some loops may skip their trips.
pub(super) struct SkippedRecords {
    /// Those in each loop, with its preheader.
    inside: Vec<(Block, Vec<Value>)>,
    /// Those anywhere that name a value of such a loop.
    naming: Vec<Value>,
}

impl SkippedRecords {
    pub(super) fn find(flow: &Flow, loops: &[Loop]) -> Option<Self> {
        loops.first()?;
        let (function, mut is_skipped, mut inside) =
            (flow.function(), BlockMap::<bool>::default(), Vec::new());
        for &l in loops {
            // An inner loop goes with the one around it, which comes first.
            if !is_skipped[flow.header(l)] {
                flow.blocks(l).iter().for_each(|&block| is_skipped[block] = true);
                inside.extend(
                    flow.preheader(l)
                        .map(|it| (it, debugger::records_in(function, flow.blocks(l)))),
                );
            }
        }
        let is_false = |value, _| function.block_of(value).is_some_and(|home| is_skipped[home]);
        Some(Self { inside, naming: debugger::records_naming(function, is_false) })
    }

    pub(super) fn retire(self, function: &mut Function) {
        self.naming.into_iter().for_each(|record| debugger::forget(function, record));
        for (preheader, records) in self.inside {
            debugger::retire(function, &records, Place::End(preheader));
        }
    }
}

impl Round<'_, '_> {
    pub(super) fn predicate_exits(&mut self) {
        for l in self.simple_loops() {
            let counts = self.scev.counts(l);
            if is_foreseen_choice(counts)
                && self.does_the_exit_matter(l)
                && self.is_idle(l)
                && self.flow.is_closed(l)
                && self.attempt(self.flow.header(l), |round, mark| round.predicate(l, mark))
            {
                self.shortened.push(l);
            }
        }
    }

    /// Whether the exits of `l` lead to different blocks, or give a phi different values.
    pub(super) fn does_the_exit_matter(&self, l: Loop) -> bool {
        let edges = self.flow.exit_edges(l);
        edges.iter().any(|&(_, exit)| exit != edges[0].1)
            || self
                .function
                .phis(edges[0].1)
                .any(|(phi, _)| only_entry(self.function, phi).is_none())
    }

    /// Gives each exit that hands on nothing from the loop a test that does not change.
    fn predicate(&mut self, l: Loop, mark: Mark) -> Result<(), Refusal> {
        let (scev, function) = (self.scev, self.function);
        let counted =
            scev.counts(l).exits().iter().filter_map(|e| Some((e.block(), e.exact().ok()?)));
        let exits: Vec<_> = counted.collect();
        let width = exits.iter().map(|&(_, count)| scev.width(count)).max().unwrap_or(1);
        let Some(place) = exits.first().map(|&(block, _)| Place::End(block)) else { return Ok(()) };

        // Each exit with its count, and with the least count of the exits after it.
        let (mut rivals, mut later) = (Vec::new(), None);
        for &(block, count) in exits.iter().rev() {
            let count =
                self.ex.expand(scev.resize(count, width, Sign::Unsigned), place, Poison::Never)?;
            rivals.push((block, count, later));
            later = Some(self.least(later, count, place));
        }
        // The least count of the exits so far that keep their tests. The others have had their turn.
        let (mut earlier, mut outcome) = (None, Err(Refusal::NoTestToReplace));
        for (block, count, later) in rivals.into_iter().rev() {
            let mut branch =
                self.undecided_branch(l, block).filter(|it| self.is_inside(it.condition, l));
            let hands_on_a_result = |branch: &mut ExitBranch| {
                let mut entries = function.phis(branch.exit).filter_map(|(_, phi)| phi.get(block));
                entries.any(|entry| self.is_inside(entry, l))
            };
            if branch.take_if(hands_on_a_result).is_some() {
                outcome = outcome.or(Err(Refusal::ResultIsUsed));
            }
            let Some(ExitBranch { branch, condition, leaves_on, .. }) = branch else {
                earlier = Some(self.least(earlier, count, place));
                continue;
            };
            let tests =
                [(Predicate::Ult, earlier), (Predicate::Ule, later)].map(|(wins, rival)| {
                    Some(self.ex.icmp(
                        if leaves_on { wins } else { wins.negated() },
                        count,
                        rival?,
                        place,
                    ))
                });
            let both = if leaves_on { BinaryOp::And } else { BinaryOp::Or };
            let test = tests.into_iter().flatten().reduce(|a, b| self.ex.binary(both, a, b, place));
            let test = test.unwrap_or_else(|| self.ex.constant(leaves_on.into()));
            self.ex.name_after(test, condition, "");
            self.ex.replace_operand(branch, condition, test);
            self.ex.remark(branch, Decision::ExitChosenEarly);
            outcome = Ok(());
        }
        outcome?;
        // A loop that keeps none of its tests dies, which is worth any cost.
        let keeps_a_test = earlier.is_some();
        if keeps_a_test {
            self.within_budget(mark, BUDGET_PER_EXIT * scev.counts(l).exits().len() as u32)?;
        }
        Ok(())
    }

    fn least(&mut self, so_far: Option<Operand>, count: Operand, place: Place) -> Operand {
        so_far.map_or(count, |so_far| {
            self.ex.emit(Op::Intrinsic(Intrinsic::UMin), &[so_far, count], place)
        })
    }
}
