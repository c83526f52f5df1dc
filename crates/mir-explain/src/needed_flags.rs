//! Which no-wrap flags keep an exit from ever being taken.
//!
//! ```text
//! %i.next = add nsw i8 %i, 1      ; leaves room for 128 trips
//! %j.next = add nsw i16 %j, 2     ; `%j == 300` would take 150
//! ```
//!
//! The test reads `%j`, yet only the flag of `%i.next` closes the exit. Such a reason is found by
//! experiment: take the flags off one step after another, analyse again, and put them back if the
//! exit opens. The steps that keep theirs are named, so each was seen to matter.

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Flags, Value};
use mir_scev::{ExitCount, NoCount, Scev};
use mir_ssa::{Flow, Loop};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Narrator;

/// The flags by which a step promises not to wrap.
const NO_WRAP_FLAGS: Flags = Flags::NSW.union(Flags::NUW).union(Flags::NUSW).union(Flags::INBOUNDS);

/// Each experiment analyses the whole function, so only this many of its exits are looked into.
const MAX_EXITS: usize = 8;

/// How many steps are tried for one exit.
const MAX_SUSPECTS: usize = 8;

/// How many of the values behind a phi are searched for steps.
const MAX_SOURCES: usize = 16;

/// A loop, and a block with an edge out of it.
type Exit = (Loop, Block);

/// The steps on whose flags each exit's "never taken" rests.
pub(crate) type NeededFlags = FxHashMap<Exit, Vec<Value>>;

impl Narrator<'_> {
    /// The steps without whose flags `exit` might be taken.
    pub(crate) fn needed_flags(&self, exit: Exit) -> &[Value] {
        let all = self.needed_flags.get_or_init(|| self.find_needed_flags());
        all.get(&exit).map_or(&[], Vec::as_slice)
    }

    fn find_needed_flags(&self) -> NeededFlags {
        // Most exits need no flag, and one experiment shows that for all of them.
        let phis = self.flow.loops().flat_map(|l| self.header_phis(l));
        let closed_anyway = self.closed_without(self.steps_of(phis));
        let never_taken = exits(self.scev, |_, exit| exit.exact() == Err(NoCount::NeverTaken));
        let in_doubt = never_taken.filter(|exit| !closed_anyway.contains(exit));
        in_doubt.take(MAX_EXITS).map(|exit| (exit, self.guilty_steps(exit))).collect()
    }

    /// If either of two steps is enough, the likelier suspect is tried last, and so is kept.
    fn guilty_steps(&self, exit: Exit) -> Vec<Value> {
        let (mut innocent, mut guilty) = (Vec::new(), Vec::new());
        for step in self.suspects(exit).into_iter().rev() {
            match self.closed_without(innocent.iter().copied().chain([step])).contains(&exit) {
                true => innocent.push(step),
                false => guilty.insert(0, step),
            }
        }
        guilty
    }

    /// The flagged steps of the counters that the test reads, and then of those around it.
    fn suspects(&self, (_, block): Exit) -> Vec<Value> {
        let around = self.flow.loops_around(block).flat_map(|l| self.header_phis(l));
        self.steps_of(self.cone(block).into_iter().chain(around)).take(MAX_SUSPECTS).collect()
    }

    /// The flagged steps of the counters that the test of `block` reads.
    pub(crate) fn tested_steps(&self, block: Block) -> impl Iterator<Item = Value> {
        self.steps_of(self.cone(block).into_iter())
    }

    /// The flagged steps of the header phis among `values`, each once.
    fn steps_of(&self, values: impl Iterator<Item = Value>) -> impl Iterator<Item = Value> {
        let mut seen = FxHashSet::default();
        let phis = values.filter(|&value| self.loop_carrying(value).is_some());
        phis.flat_map(|phi| self.flagged_steps(phi)).filter(move |&step| seen.insert(step))
    }

    /// The instructions with no-wrap flags that compute the next value of a header `phi`.
    fn flagged_steps(&self, phi: Value) -> Vec<Value> {
        let (own, mut sources) = (self.loop_carrying(phi), vec![phi]);
        let is_step = |&value: &Value| {
            let place = own.zip(self.function.block_of(value));
            place.is_some_and(|(l, block)| self.flow.contains(l, block))
                && self.loop_carrying(value) != own
        };
        for next in 0..MAX_SOURCES {
            let Some(&value) = sources.get(next) else { break };
            let operands = self.function.operands(value).iter().take(MAX_SOURCES);
            sources.extend(operands.copied().filter(is_step));
        }
        sources.retain(|&value| self.function.flags(value).intersects(NO_WRAP_FLAGS));
        sources
    }

    fn header_phis(&self, l: Loop) -> impl Iterator<Item = Value> {
        self.function.phis(self.flow.header(l)).map(|(phi, _)| phi)
    }

    /// The loop of which `value` is a header phi.
    fn loop_carrying(&self, value: Value) -> Option<Loop> {
        self.function.phi(value)?;
        self.flow.loop_headed_by(self.function.block_of(value)?)
    }

    /// The exits that would never be taken even if these `steps` were free to wrap.
    fn closed_without(&self, steps: impl Iterator<Item = Value>) -> FxHashSet<Exit> {
        let mut function = self.function.clone();
        for step in steps {
            function.set_flags(step, function.flags(step) - NO_WRAP_FLAGS);
        }
        let flow = Flow::new(&function);
        let scev = Scev::with_arith_depth(&flow, self.explainer.options.max_arith_depth);
        exits(&scev, |l, exit| is_closed(&scev, l, exit)).collect()
    }
}

/// The exits of all loops that are `wanted`, in the order of the loops.
fn exits<'a>(
    scev: &'a Scev,
    wanted: impl Fn(Loop, &ExitCount) -> bool + Copy + 'a,
) -> impl Iterator<Item = Exit> {
    scev.flow().loops().flat_map(move |l| {
        let exits = scev.counts(l).exits().iter().filter(move |exit| wanted(l, exit));
        exits.map(move |exit| (l, exit.block()))
    })
}

/// Whether `exit` is never taken, if only because another always comes first.
fn is_closed(scev: &Scev, l: Loop, exit: &ExitCount) -> bool {
    match (exit.exact(), scev.counts(l).constant_max()) {
        (Ok(count), Some(most)) => *scev.range(count).min(Unsigned) > most.to_big(Unsigned),
        (count, _) => count == Err(NoCount::NeverTaken),
    }
}
