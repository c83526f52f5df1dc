//! `indvars`: simplify what depends on a loop's counters.
//!
//! The pass is a list of steps, each with a file of its own. A step plans for every loop of the
//! function. Steps share one analysis until one of them rewires something; then the plan is applied
//! and the analysis is made anew, so no step sees a stale fact.
//!
//! Some edits are right only because the old value was poison: `sext (add nsw %i, 1)` may become a
//! wide addition, which does not wrap where the narrow one did. Dropping that `nsw` in the same plan,
//! to give the addition a new user, would be wrong. So only the last step may drop flags.

mod compare;
mod exit_test;
mod exit_values;
mod exits;
mod increment;
mod merge;
mod predicate;
mod sink;
mod users;
mod widen;

use std::cell::OnceCell;

use mir_ir::{Block, Function, Inst, Type, Value, ValueMap};
use mir_scev::Scev;
use mir_ssa::{Flow, Loop};

use crate::expand::{Expander, Mark, OldFlags, find_undef};
use crate::idle::{Business, add_endless, find_effects};
use crate::{Decision, PassContext, Refusal, Subject};

const STEPS: [fn(&mut Round); 4] = [
    |round| {
        round.refuse_uncounted();
        round.simplify_users();
        round.simplify_increments();
        round.fold_exits();
        round.rewrite_exit_values();
        round.strengthen_flags();
    },
    |round| round.predicate_exits(),
    |round| round.widen_counters(),
    |round| {
        round.strengthen_flags();
        round.ex.old_flags = OldFlags::MayDrop;
        round.merge_counters();
        round.replace_exit_tests();
    },
];

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let (mut steps, mut changed, mut has_settled) = (STEPS.iter(), false, true);
    let (mut in_vain, mut tried) = (None::<ValueMap<bool>>, ValueMap::default());
    while steps.len() > 0 {
        let flow = cx.flow(function);
        if flow.loops().len() == 0 {
            return false;
        }
        let depth = cx.options().max_arith_depth;
        let scev = match &in_vain {
            None => Scev::with_arith_depth(&flow, depth),
            Some(in_vain) => Scev::focused(&flow, depth, |phi| !in_vain[phi]),
        };
        let facts = Facts::new(&flow);
        if in_vain.is_none() && !predicate::needs_the_solver(&scev) {
            in_vain = Some(unsolved_phis(&scev));
        }
        let mut round = Round::new(&scev, &facts, &mut tried, cx);
        for step in steps.by_ref() {
            step(&mut round);
            if round.ex.plan().rewires() {
                break;
            }
        }
        let skipped = predicate::SkippedRecords::find(&flow, &round.shortened);
        let plan = round.ex.finish();
        drop(scev);
        has_settled &= !plan.decisions().any(changes_the_way_out);
        changed |= plan.apply(function, cx);
        skipped.into_iter().for_each(|records| records.retire(function));
    }
    (cx.has_settled, cx.has_folded_exits) = (has_settled, true);
    changed | sink::sink_invariants(function, cx)
}

/// Whether a decision may give a loop another count, so that a second run could do more.
fn changes_the_way_out(decision: &Decision) -> bool {
    use Decision::{ExitAlwaysTaken, ExitChosenEarly, ExitNeverTaken, SameOnEveryTrip};
    matches!(decision, ExitAlwaysTaken | ExitNeverTaken | ExitChosenEarly | SameOnEveryTrip)
}

/// What the steps know besides scalar evolution.
struct Facts {
    /// The integers and pointers that loops carry, and what is computed from them without going
    /// through memory, in order. Outside loops only phis are listed.
    evolving: Vec<Value>,
    evolves: ValueMap<bool>,
    business: OnceCell<Business>,
}

impl Facts {
    fn new(flow: &Flow) -> Facts {
        let function = flow.function();
        let mut evolves = ValueMap::filled(false, function.value_capacity());
        let (mut evolving, may_be_undef) = (Vec::new(), find_undef(flow));
        for &block in flow.order() {
            let around = flow.loop_of(block);
            let is_header = around.is_some_and(|l| flow.header(l) == block);
            for (value, inst) in function.insts(block) {
                evolves[value] = match inst {
                    Inst::Phi(_) if is_header => {
                        matches!(function.ty(value), Type::Int(_) | Type::Ptr(_))
                    }
                    Inst::Phi(_) => inst.operands().iter().any(|&entry| evolves[entry]),
                    _ if around.is_none() => break,
                    _ => {
                        (matches!(inst, Inst::Select(_)) || !inst.poison_sources().is_empty())
                            && inst.operands().iter().any(|&operand| evolves[operand])
                    }
                };
                // The analysis takes `%u - %u` for 0, so it would prove flags that `undef` can break.
                evolves[value] &= !may_be_undef[value];
                evolving.extend(evolves[value].then_some(value));
            }
        }
        Facts { evolving, evolves, business: OnceCell::new() }
    }
}

/// The header phis that are no recurrences. Later rounds need not try to solve them again, but
/// may still widen them, which takes only the flags of their increments.
fn unsolved_phis(scev: &Scev) -> ValueMap<bool> {
    let (flow, mut unsolved) = (scev.flow(), ValueMap::default());
    for (phi, _) in flow.loops().flat_map(|l| flow.function().phis(flow.header(l))) {
        unsolved[phi] = scev.expr(phi).is_none() || scev.why_opaque(phi).is_some();
    }
    unsolved
}

/// One analysis of the function, and the plan that is being made against it.
struct Round<'a, 'o> {
    scev: &'a Scev<'a>,
    flow: &'a Flow<'a>,
    function: &'a Function,
    facts: &'a Facts,
    /// The values whose flags this or an earlier round has tried to prove.
    tried: &'a mut ValueMap<bool>,
    /// The loops that now leave on their first trip, if by certain exits.
    shortened: Vec<Loop>,
    ex: Expander<'a>,
    cx: &'a mut PassContext<'o>,
}

impl<'a, 'o> Round<'a, 'o> {
    fn new(
        scev: &'a Scev<'a>,
        facts: &'a Facts,
        tried: &'a mut ValueMap<bool>,
        cx: &'a mut PassContext<'o>,
    ) -> Self {
        let mut ex = Expander::new(scev);
        ex.old_flags = OldFlags::Keep;
        Round {
            scev,
            flow: scev.flow(),
            function: scev.function(),
            facts,
            tried,
            shortened: Vec::new(),
            ex,
            cx,
        }
    }

    /// Whether `l` has no effect and ends.
    fn is_idle(&self, l: Loop) -> bool {
        let find = || add_endless(self.flow, |l| self.scev.is_finite(l), find_effects(self.flow));
        self.facts.business.get_or_init(find)[l].is_none()
    }

    fn simple_loops(&self) -> impl Iterator<Item = Loop> + use<'a> {
        let flow = self.flow;
        flow.loops().filter(|&l| flow.is_simple(l))
    }

    /// Says which loops most steps can do nothing for.
    fn refuse_uncounted(&mut self) {
        for l in self.flow.loops() {
            if !self.flow.is_simple(l) {
                self.refuse(self.flow.header(l), Refusal::NotSimple);
            } else if self.scev.counts(l).exact().is_err() {
                self.refuse(self.flow.header(l), Refusal::NoCount);
            }
        }
    }

    /// The block of an instruction.
    fn home(&self, value: Value) -> Block {
        self.function.block_of(value).expect("an instruction is in a block")
    }

    fn is_inside(&self, value: Value, l: Loop) -> bool {
        self.function.block_of(value).is_some_and(|block| self.flow.contains(l, block))
    }

    /// The branch of `block`, if it chooses between staying in `l` and leaving.
    fn exit_branch(&self, l: Loop, block: Block) -> Option<ExitBranch> {
        let (branch, &Inst::Branch(condition, targets)) = self.function.terminator(block)? else {
            return None;
        };
        let [if_true, if_false] = targets.map(|to| self.flow.contains(l, to));
        let exit = targets[if_true as usize];
        (if_true != if_false).then_some(ExitBranch { branch, condition, leaves_on: if_false, exit })
    }

    /// How many of the instructions planned since `mark` stand in a loop.
    fn added_in_loops(&self, mark: Mark) -> usize {
        self.ex.added_since(mark).filter(|&(_, block)| self.flow.loop_of(block).is_some()).count()
    }

    /// Keeps what `candidate` plans if it succeeds, and else records why not.
    fn attempt(
        &mut self,
        subject: impl Into<Subject>,
        candidate: impl FnOnce(&mut Self, Mark) -> Result<(), Refusal>,
    ) -> bool {
        let mark = self.ex.mark();
        let Err(refusal) = candidate(self, mark) else { return true };
        self.ex.rollback(mark);
        self.refuse(subject, refusal);
        false
    }

    fn refuse(&mut self, subject: impl Into<Subject>, refusal: Refusal) {
        self.cx.remark(self.function, subject, refusal);
    }

    fn within_budget(&self, mark: Mark, budget: u32) -> Result<(), Refusal> {
        let cost = self.ex.cost_since(mark);
        if cost <= budget { Ok(()) } else { Err(Refusal::TooCostly { cost, budget }) }
    }
}

#[derive(Clone, Copy)]
struct ExitBranch {
    branch: Value,
    condition: Value,
    /// The value of the condition that leaves the loop.
    leaves_on: bool,
    exit: Block,
}
