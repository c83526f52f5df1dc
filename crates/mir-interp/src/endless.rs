//! Proving that a run never ends.
//!
//! ```text
//! loop:
//!   %i    = phi i8 [ 0, %entry ], [ %next, %loop ]
//!   %sum  = phi i64 [ 0, %entry ], [ %more, %loop ]
//!   %more = add i64 %sum, 5
//!   %next = add i8 %i, 2
//!   %stop = icmp eq i8 %next, 7
//!   br i1 %stop, label %exit, label %loop
//! ```
//!
//! `%i` comes round after 128 trips. `%sum` does not, but it steers nothing: no branch, address or
//! divisor depends on it. When a block is entered twice with the same steering values and memory,
//! and the outside was not called in between, the same path repeats for ever.
//!
//! The state is saved whenever the number of steps has doubled (Brent's method), so a cycle is found
//! within a few times its length.

use mir_ir::{Block, BlockMap, Effects, Function, Inst, Value, ValueMap};
use mir_ssa::{Flow, Loop};

use crate::Datum;
use crate::machine::{BYTES_PER_STEP, Machine};
use crate::memory::Contents;
use crate::outcome::{Halt, Step};

/// So much memory may be compared on every trip.
const FREE_BYTES: u64 = 4096;

/// The part of a function's state that decides its path and whether it is defined.
#[derive(Debug)]
pub(crate) struct Steering {
    /// Phis come first, as they are the likeliest to differ.
    values: Vec<Value>,
    includes_memory: bool,
    /// The outermost loop around each block that promises progress.
    promises: BlockMap<Option<Loop>>,
}

impl Steering {
    fn new(function: &Function) -> Steering {
        let is_reader = |inst: &Inst| matches!(inst, Inst::Load(..) | Inst::Call(_));
        let includes_memory = function.all_insts().any(|(_, inst)| is_reader(inst));
        let mut pending = Vec::new();
        for (value, inst) in function.all_insts() {
            match inst {
                Inst::Return(_) => {}
                Inst::Store([_, pointer], _) if !includes_memory => pending.push(*pointer),
                Inst::Call(_) | Inst::Alloca(..) => pending.extend(inst.operands()),
                _ if function.effects(value).contains(Effects::TRAPS) => {
                    pending.extend(inst.operands());
                }
                _ => {}
            }
        }
        let (mut seen, mut values) = (ValueMap::default(), Vec::new());
        while let Some(value) = pending.pop() {
            if function.inst(value).is_some() && !std::mem::replace(&mut seen[value], true) {
                values.push(value);
                pending.extend(function.operands(value));
            }
        }
        values.sort_by_key(|&value| function.phi(value).is_none());
        Steering { values, includes_memory, promises: promising_loops(&Flow::new(function)) }
    }
}

fn promising_loops(flow: &Flow) -> BlockMap<Option<Loop>> {
    let mut around = BlockMap::<Option<Loop>>::default();
    for l in flow.loops() {
        if around[flow.header(l)].is_none() && flow.promises_progress(l) {
            flow.blocks(l).iter().for_each(|&block| around[block] = Some(l));
        }
    }
    around
}

pub(crate) struct Watch {
    next_save: u64,
    /// After much memory is compared in vain, the run takes as many steps before the next try.
    next_comparison: u64,
    saved: Option<State>,
}

impl Default for Watch {
    fn default() -> Self {
        Watch { next_save: 128, next_comparison: 0, saved: None }
    }
}

struct State {
    block: Block,
    step: u64,
    frame: u64,
    events: usize,
    values: Vec<Datum>,
    memory: Option<Contents>,
    /// A loop that promises progress, if the run has stayed in it since.
    promise: Option<Loop>,
}

impl Machine<'_> {
    /// Halts if a branch has led to `block` in the saved state.
    #[inline]
    pub(crate) fn watch_for_cycle(&mut self, block: Block) -> Step<()> {
        if let Some(saved) = &mut self.watch.saved
            && saved.frame == self.frame.started_at
        {
            let here = || self.frame.code.steering.get()?.promises[block];
            saved.promise.take_if(|&mut l| here() != Some(l));
            if saved.block == block {
                self.compare_with_saved()?;
            }
        }
        if self.steps >= self.watch.next_save {
            self.save(block);
        }
        Ok(())
    }

    fn steering(&self) -> &Steering {
        self.frame.code.steering.get_or_init(|| Steering::new(self.frame.function))
    }

    #[cold]
    fn save(&mut self, block: Block) {
        let steering = self.steering();
        let saved = State {
            block,
            step: self.steps,
            frame: self.frame.started_at,
            events: self.events.len(),
            values: steering.values.iter().map(|&value| self.get(value).clone()).collect(),
            memory: steering.includes_memory.then(|| self.memory.contents.clone()),
            promise: steering.promises[block],
        };
        self.watch = Watch { next_save: self.steps * 2, next_comparison: 0, saved: Some(saved) };
    }

    fn compare_with_saved(&mut self) -> Step<()> {
        let Some(saved) = &self.watch.saved else { return Ok(()) };
        let values = self.steering().values.iter().map(|&value| self.get(value));
        if self.steps < self.watch.next_comparison
            || saved.events != self.events.len()
            || values.ne(&saved.values)
        {
            return Ok(());
        }
        if let Some(old) = saved.memory.as_ref().filter(|old| !old.equals(&self.memory.contents)) {
            let cost = old.cost_of_comparing(&self.memory.contents).saturating_sub(FREE_BYTES);
            self.watch.next_comparison = self.steps + cost / BYTES_PER_STEP;
            return Ok(());
        }
        let mut headers =
            self.callers.iter().chain([&self.frame]).map(|frame| frame.function.header());
        let must_return = headers.any(|header| !header.effects.contains(Effects::DIVERGES));
        let must_progress = self.frame.function.header().must_progress;
        Err(Halt::Endless {
            period: self.steps - saved.step,
            must_progress: saved.promise.is_some() || must_progress || must_return,
        })
    }
}
