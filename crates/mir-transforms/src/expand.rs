//! The expander: the one way in which a loop pass makes new code.
//!
//! ```text
//! expand (4 * %n) + {0,+,1}<%loop> before %use:
//!
//! preheader:  %a = shl %n, 2      ; hoisted, and with no flag that nobody has proved
//! loop:       %b = add %a, %i     ; %i is reused, since it is never poison here
//! ```
//!
//! It reads the analyses and appends to a [`Plan`]. This file holds what a pass records and takes
//! back; `emit` places instructions, `terms` and `divide` turn expressions into them, `reuse` finds
//! old values, and `poison` says what may be used where.

mod divide;
mod emit;
mod journal;
mod poison;
mod reuse;
mod terms;

use std::cell::{OnceCell, RefCell};

use mir_ir::{Block, Constant, Flags, Function, Inst, Type, Value};
use mir_scev::{Expr, Scev};
use mir_ssa::{Flow, derived_name};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::plan::{Edit, NewInst, Op, Operand, Plan};
use crate::{Decision, Subject};
use journal::Journal;
pub(crate) use poison::{Poison, find_undef, header_entries, only_entry};
pub(crate) use reuse::{OldFlags, proved_flags};
pub(crate) use terms::Counter;

/// Builds a [`Plan`] against one analysis.
pub(crate) struct Expander<'a> {
    scev: &'a Scev<'a>,
    flow: &'a Flow<'a>,
    function: &'a Function,
    plan: Plan,
    /// Whether reuse may take flags from old instructions.
    pub old_flags: OldFlags,
    /// The leaves that may be frozen to any number, since they cancel wherever they may be poison.
    pub cancelling: FxHashSet<Value>,
    constants: FxHashMap<(Type, Constant), Operand>,
    emitted: Journal<(Op, Flags, SmallVec<[Operand; 3]>), Operand>,
    /// By expression and, for a pointer, its base.
    provided: Journal<(Expr, Option<Value>), Operand>,
    /// The values that are meant to die, each with its replacement if it has one.
    retired: Journal<Value, Option<Operand>>,
    layout: RefCell<emit::Layout>,
    candidates: OnceCell<reuse::Candidates>,
    evidence: poison::Evidence,
}

/// A moment to which an [`Expander`] can go back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    insts: usize,
    edits: usize,
    emitted: usize,
    provided: usize,
    retired: usize,
}

impl<'a> Expander<'a> {
    pub fn new(scev: &'a Scev<'a>) -> Self {
        let (plan, constants, emitted, provided, retired, layout, candidates, evidence) =
            Default::default();
        Self {
            scev,
            flow: scev.flow(),
            function: scev.function(),
            plan,
            old_flags: OldFlags::MayDrop,
            cancelling: FxHashSet::default(),
            constants,
            emitted,
            provided,
            retired,
            layout,
            candidates,
            evidence,
        }
    }

    /// The plan so far.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn finish(self) -> Plan {
        self.plan
    }

    pub fn mark(&self) -> Mark {
        Mark {
            insts: self.plan.insts.len(),
            edits: self.plan.edits.len(),
            emitted: self.emitted.len(),
            provided: self.provided.len(),
            retired: self.retired.len(),
        }
    }

    /// Forgets everything that was planned since `mark`.
    pub fn rollback(&mut self, mark: Mark) {
        self.plan.insts.truncate(mark.insts);
        self.plan.edits.truncate(mark.edits);
        self.emitted.truncate(mark.emitted);
        self.provided.truncate(mark.provided);
        self.retired.truncate(mark.retired);
    }

    /// Keeps what `candidate` plans only if it succeeds.
    pub fn attempt<T, E>(
        &mut self,
        candidate: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let mark = self.mark();
        candidate(self).inspect_err(|_| self.rollback(mark))
    }

    /// Each instruction planned since `mark`, with its block. A phi has no operation.
    pub fn added_since(&self, mark: Mark) -> impl Iterator<Item = (Option<Op>, Block)> {
        self.plan.insts[mark.insts..].iter().map(|new| (new.op, new.spot.block))
    }

    pub fn cost_since(&self, mark: Mark) -> u32 {
        self.added_since(mark).filter_map(|(op, _)| op).map(Op::cost).sum()
    }

    /// Records why something was planned.
    pub fn remark(&mut self, subject: impl Into<Subject>, decision: Decision) {
        self.plan.edits.push(Edit::Remark(subject.into(), decision));
    }

    /// Makes every old user of `old` use `new`, which must dominate them.
    pub fn replace(&mut self, old: Value, new: impl Into<Operand>) {
        let new = self.current(new.into());
        self.retired.push(old, Some(new));
        self.plan.edits.push(Edit::Replace(old, new));
    }

    /// Makes one old instruction use `new` for `old`.
    pub fn replace_operand(&mut self, user: Value, old: Value, new: impl Into<Operand>) {
        self.plan.edits.push(Edit::ReplaceIn { user, old, new: new.into() });
    }

    /// Sets one entry of a phi, old or new.
    pub fn set_incoming(
        &mut self,
        phi: impl Into<Operand>,
        from: Block,
        value: impl Into<Operand>,
    ) {
        self.plan.edits.push(Edit::Incoming { phi: phi.into(), from, value: value.into() });
    }

    /// Adds flags that the caller has proved.
    pub fn add_flags(&mut self, operand: impl Into<Operand>, flags: Flags) {
        self.plan.edits.push(Edit::AddFlags(operand.into(), flags));
    }

    /// Takes flags away, whichever edit adds them.
    pub fn drop_flags(&mut self, value: Value, flags: Flags) {
        self.plan.edits.push(Edit::DropFlags(value, flags));
    }

    /// Keeps later expansions from reusing `value`.
    pub fn avoid(&mut self, value: Value) {
        self.retired.push(value, None);
    }

    /// Lets later expansions use `operand` for `expr`. The caller answers for its poison.
    pub fn provide(&mut self, expr: Expr, base: Option<Value>, operand: impl Into<Operand>) {
        self.provided.push((expr, base), operand.into());
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        self.current(value.into()) != value.into()
    }

    /// What stands for `operand` now: its replacement, or itself.
    pub fn current(&self, operand: Operand) -> Operand {
        let Operand::Old(value) = operand else { return operand };
        self.retired.get(&value).find_map(|&new| new).unwrap_or(operand)
    }

    /// Names `operand`, if it is a new instruction with no name yet.
    pub fn name(&mut self, operand: Operand, name: &str) {
        if let Some(new) = self.unnamed(operand) {
            new.name = name.into();
        }
    }

    /// Like [`Expander::name`], with the name and source position of `origin`.
    pub fn name_after(&mut self, operand: Operand, origin: Value, suffix: &str) {
        let name = self.function.value_name(origin);
        if let Some(new) = self.unnamed(operand) {
            (new.name, new.origin) = (derived_name(name, suffix), Some(origin));
        }
    }

    fn unnamed(&mut self, operand: Operand) -> Option<&mut NewInst> {
        let Operand::New(index) = operand else { return None };
        Some(&mut self.plan.insts[index]).filter(|new| new.name.is_empty())
    }
}

/// Whether new code can follow the phis of `block` and stand in for them. Nothing comes before an
/// exception pad, so one that ends the block or reads a phi leaves no room.
pub(crate) fn has_room(flow: &Flow, block: Block) -> bool {
    let function = flow.function();
    let way_in = flow.predecessors(block).first().and_then(|&from| function.terminator(from));
    let is_in_the_way = |(_, inst): (Value, &Inst)| {
        let is_own = |&operand: &Value| function.block_of(operand) == Some(block);
        inst.is_exception_pad() && (inst.is_terminator() || inst.operands().iter().any(is_own))
    };
    let after_phis = || function.insts(block).find(|(_, inst)| !matches!(inst, Inst::Phi(_)));
    way_in.is_none_or(|(_, inst)| inst.is_branch()) || !after_phis().is_some_and(is_in_the_way)
}
