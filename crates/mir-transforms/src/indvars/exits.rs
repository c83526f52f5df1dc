//! Exits that are never taken, or taken the first time that they are reached.
//!
//! ```text
//! loop:                                         ; the latch leaves after 9 back edges
//!   %ok = icmp ne i8 %i, 20                     ; this would after 20
//!   br i1 %ok, label %body, label %fail   =>    br i1 true, label %body, label %fail
//! ```
//!
//! Sound because the exit with the least count is the one that is taken, and of equals the first.

use mir_ir::{Block, Inst, Int, Predicate, Sign};
use mir_scev::{Expr, NoCount, Point};
use mir_ssa::Loop;

use super::compare::MAX_BOUNDS;
use super::{ExitBranch, Round};
use crate::Decision;

impl Round<'_, '_> {
    pub(super) fn fold_exits(&mut self) {
        for l in self.simple_loops() {
            for (index, exit) in self.scev.counts(l).exits().iter().enumerate() {
                let Some(branch) = self.undecided_branch(l, exit.block()) else { continue };
                let Some(is_taken) = self.is_taken(l, index, branch) else { continue };
                let answer = self.ex.constant((is_taken == branch.leaves_on).into());
                let decision =
                    if is_taken { Decision::ExitAlwaysTaken } else { Decision::ExitNeverTaken };
                self.ex.replace_operand(branch.branch, branch.condition, answer);
                self.ex.remark(branch.branch, decision);
            }
        }
    }

    /// An exit branch of `l` itself, whose condition is not a constant.
    pub(super) fn undecided_branch(&self, l: Loop, block: Block) -> Option<ExitBranch> {
        self.exit_branch(l, block).filter(|branch| {
            let condition = self.ex.current(branch.condition.into());
            self.flow.loop_of(block) == Some(l) && self.ex.as_int(condition).is_none()
        })
    }

    /// Whether the exit at `index` is taken whenever it is reached, or never.
    fn is_taken(&self, l: Loop, index: usize, branch: ExitBranch) -> Option<bool> {
        let (scev, exits) = (self.scev, self.scev.counts(l).exits());
        let is_latch = self.flow.latch(l) == Some(exits[index].block());
        let most =
            if is_latch { scev.counts(l).constant_max() } else { exits[index].constant_max() };
        let count = match exits[index].exact() {
            _ if most.is_some_and(Int::is_zero) => return Some(true),
            Ok(count) => count,
            Err(NoCount::NeverTaken) => return Some(false),
            // A test of counters has been tried already.
            Err(_) => match *self.function.inst(branch.condition)? {
                Inst::ICmp(predicate, pair)
                    if !pair.iter().any(|&side| self.is_inside(side, l)) =>
                {
                    let answer = self.decide(predicate, pair, exits[index].block())?;
                    return Some(answer == branch.leaves_on);
                }
                _ => return None,
            },
        };
        let earlier =
            (index.saturating_sub(MAX_BOUNDS)..index).map(|other| (other, Predicate::Ule));
        let later =
            (index + 1..exits.len()).rev().take(MAX_BOUNDS).map(|other| (other, Predicate::Ult));
        let mut rivals = earlier.chain(later).filter_map(|(other, wins)| {
            Some((wins, self.equally_wide([exits[other].symbolic_max()?, count])))
        });
        rivals
            .any(|(wins, pair)| scev.prove(wins, pair, Point::Entering(l)).is_some())
            .then_some(false)
    }

    fn equally_wide(&self, counts: [Expr; 2]) -> [Expr; 2] {
        let width = self.scev.width(counts[0]).max(self.scev.width(counts[1]));
        counts.map(|count| self.scev.resize(count, width, Sign::Unsigned))
    }
}
