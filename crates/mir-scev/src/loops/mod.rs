//! The sweep over the loops, which is the only code that records facts.
//!
//! Trip counts need no-wrap facts, and no-wrap facts need trip counts. The sweep breaks that cycle
//! by taking each loop through a few *stages*, outer and earlier loops first:
//!
//! 1. Note the guards on the way in.
//! 2. Solve the header's phis from their increments.
//! 3. Record the no-wrap facts that follow from poison.
//! 4. Count the exits. If one is left without a count, try again with a bound on the trips or a proof
//!    that rules out a wrap. If a solved phi may help another, go back to 2.
//! 5. After the inner loops, try 2 to 4 once more, with their exit values.
//!
//! An answer is stamped with the stage of its loop, and worked out afresh in a later one. The old
//! answer was true, only weaker, so nothing is ever wrong for being stale. [`MAX_ROUNDS`] and
//! [`MAX_RECOUNTS`] see to it that nothing is worked out more than a fixed number of times.

mod brute_force;
mod counts;
mod effects;
mod exit;
mod exit_value;
mod going_on;
mod phi;
mod poison;
mod proofs;
mod search;
mod until_bound;
mod until_equal;

use std::rc::Rc;

use mir_ir::Value;
use mir_ssa::Loop;

pub use counts::{ExitCount, LoopCounts};
pub use effects::ends_if_idle;
pub(crate) use poison::Witness;

use crate::facts::{Guards, Interval, Linear};
use crate::{Opaque, Point, Scev};

/// Each round can solve phis of one more degree.
const MAX_ROUNDS: u32 = 10;
/// How often the exits are counted again within one round.
const MAX_RECOUNTS: u32 = 10;

/// How much has been recorded of a loop. It only grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stage(u32);

/// What is recorded of one loop.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoopState {
    stage: Stage,
    is_studied: bool,
    effects: effects::LoopEffects,
    /// The guards on the way in, and on the way round.
    pub entry: Rc<Guards>,
    pub latch: Rc<Guards>,
    /// How many instructions of its spine run on every iteration that starts.
    sure_to_run: u32,
    pub counts: LoopCounts,
    /// From zero to the constant maximum of `counts`.
    pub iterations: Option<Interval>,
    /// Forms that are at least zero on every iteration but the first.
    pub progress: Vec<Linear>,
}

impl Scev<'_> {
    pub(crate) fn stage(&self, l: Option<Loop>) -> Stage {
        l.map_or(Stage::default(), |l| self.loops[l].stage)
    }

    pub(crate) fn is_entered(&self, l: Loop) -> bool {
        self.loops[l].stage != Stage::default()
    }

    /// Whether the sweep has entered `l` and not passed it over.
    pub(crate) fn is_studied(&self, l: Loop) -> bool {
        self.loops[l].is_studied
    }

    fn advance(&mut self, l: Loop) {
        self.loops[l].stage.0 += 1;
    }

    pub(crate) fn sweep(&mut self, focus: Option<&dyn Fn(Value) -> bool>) {
        let flow = self.flow;
        flow.loops().rev().for_each(|l| self.summarise_effects(l));
        let mut open: Vec<Loop> = Vec::new();
        for l in flow.loops() {
            while let Some(done) = open.pop_if(|&mut last| !flow.encloses(last, l)) {
                self.leave(done);
            }
            let mut phis = Vec::new();
            for (phi, _) in self.function.phis(flow.header(l)) {
                match focus.is_none_or(|is_wanted| is_wanted(phi)) {
                    true => phis.push(phi),
                    false => _ = self.header_phis.insert(phi, Err(Opaque::OutOfFocus)),
                }
            }
            if focus.is_some() && phis.is_empty() {
                self.advance(l);
            } else {
                self.enter(l, phis);
            }
            open.push(l);
        }
        open.into_iter().rev().for_each(|l| self.leave(l));
        // A proof that failed may succeed with what has since been learnt of the loops around.
        self.no_wrap_proofs.get_mut().retain(|_, proof| proof.is_some());
        self.is_sweeping = false;
    }

    fn enter(&mut self, l: Loop, mut waiting: Vec<Value>) {
        let entry = self.guards_at(Point::In(self.flow.header(l)));
        (self.loops[l].entry, self.loops[l].latch) = (entry.clone(), entry);
        self.loops[l].is_studied = true;
        self.advance(l);
        for round in 0..MAX_ROUNDS {
            let solved_any = self.solve_phis(l, &mut waiting);
            if round > 0 && !solved_any {
                break;
            }
            self.learn(l);
        }
        self.bound_unsolved_phis(l);
        // One inner loop may use another's result, so drop the answers that were given without it.
        if self.flow.children(l).len() > 1 {
            self.advance(l);
        }
    }

    fn leave(&mut self, l: Loop) {
        let is_solved = self.counts(l).exact().is_ok() && self.unsolved_phis(l).next().is_none();
        let may_gain = self.is_studied(l) && !(self.is_focused && is_solved);
        if may_gain && !self.flow.children(l).is_empty() {
            self.advance(l);
            let mut waiting = self.unsolved_phis(l).collect();
            self.solve_phis(l, &mut waiting);
            self.learn(l);
        }
        self.note_end(l);
        self.prepare_runs(l);
    }

    /// Records what follows from the phis that are solved so far.
    fn learn(&mut self, l: Loop) {
        self.record_poison_facts(l);
        if let Some(latch) = self.flow.latch(l) {
            self.loops[l].latch = self.guards_at(Point::Edge(latch, self.flow.header(l)));
        }
        self.count_exits(l);
        let mut is_news = self.record_proofs_for_exits(l) || self.loops[l].counts.may_improve();
        // A new count may be what the proof for another test was waiting for.
        for _ in 0..MAX_RECOUNTS {
            if !is_news {
                break;
            }
            self.count_exits(l);
            is_news = self.record_proofs_for_exits(l);
        }
        if !self.is_focused {
            self.record_proofs(l);
        }
    }
}
