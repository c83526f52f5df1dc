//! Whether a loop can be left other than by an edge, and whether it must end.
//!
//! `while (i != n) i += 2;` in C must end, because it does nothing observable and is marked
//! `mustprogress`. With a call of `puts` in the body it may run for ever, or stop inside the call.

use mir_ir::{Builtin, Effects, Function, Inst, Value};
use mir_ssa::{Flow, Loop};

use crate::Scev;

/// A summary of a loop with all that is inside it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LoopEffects {
    /// An instruction that may throw or never return.
    pub abnormal: Option<Value>,
    is_observable: bool,
    /// Whether taking its back edges for ever is undefined behaviour.
    pub must_end: bool,
    /// Whether that is so of every cycle in it. The function can promise this; a loop speaks for itself.
    pub all_must_end: bool,
    /// Whether every cycle inside it is known to end.
    pub inside_ends: bool,
}

impl Scev<'_> {
    /// Whether a call in `l` may throw or never return, so that it stops without taking an exit.
    pub fn has_abnormal_exit(&self, l: Loop) -> bool {
        self.loops[l].effects.abnormal.is_some()
    }

    /// Whether each trip of `l` goes on to a back edge or an exit: no call stops it, and no cycle
    /// inside holds it for ever.
    #[doc(hidden)]
    pub fn trips_finish(&self, l: Loop) -> bool {
        !self.has_abnormal_exit(l) && self.loops[l].effects.inside_ends
    }

    /// Whether `l` takes its own back edges only finitely often on a run without undefined
    /// behaviour. The loops inside it have their own answers.
    pub fn is_finite(&self, l: Loop) -> bool {
        self.loops[l].effects.must_end || self.loops[l].counts.constant_max().is_some()
    }

    pub(super) fn nest_ends(&self, l: Loop) -> bool {
        self.is_finite(l) && self.loops[l].effects.inside_ends
    }

    /// Summarises `l`, after the loops inside it.
    pub(super) fn summarise_effects(&mut self, l: Loop) {
        let (flow, function) = (self.flow, self.function);
        let mut summary = LoopEffects::default();
        let mut rest = flow.blocks(l);
        while let Some(&block) = rest.first() {
            let inner = flow.loop_headed_by(block).filter(|&inner| inner != l);
            rest = &rest[inner.map_or(1, |inner| flow.blocks(inner).len())..];
            if let Some(inner) = inner.map(|inner| self.loops[inner].effects) {
                summary.abnormal = summary.abnormal.or(inner.abnormal);
                summary.is_observable |= inner.is_observable;
                continue;
            }
            if summary.abnormal.is_some() && summary.is_observable {
                // No other block can change either answer.
                break;
            }
            for (value, inst) in function.insts(block) {
                let effects = function.effects(value);
                summary.abnormal = summary.abnormal.or((!effects.falls_through()).then_some(value));
                summary.is_observable |=
                    !effects.is_removable() && !is_private_write(inst, effects);
            }
        }
        summary.all_must_end =
            must_return(function) || function.header().must_progress && !summary.is_observable;
        summary.must_end = summary.all_must_end || ends_if_idle(flow, l) && !summary.is_observable;
        self.loops[l].effects = summary;
        self.note_end(l);
    }

    pub(super) fn note_end(&mut self, l: Loop) {
        let children_end = self.flow.children(l).iter().all(|&inner| self.nest_ends(inner));
        let effects = &mut self.loops[l].effects;
        effects.inside_ends =
            effects.all_must_end || children_end && !self.flow.has_irreducible_cycle(l);
    }
}

fn must_return(function: &Function) -> bool {
    !function.header().effects.contains(Effects::DIVERGES)
}

/// Whether `l` is promised to end, provided that it does nothing observable. Branches,
/// assumptions and instructions that could be removed never count as that.
#[doc(hidden)]
pub fn ends_if_idle(flow: &Flow, l: Loop) -> bool {
    let function = flow.function();
    must_return(function) || function.header().must_progress || flow.promises_progress(l)
}

/// Whether a write does not count as progress, since nothing outside the program sees it.
fn is_private_write(inst: &Inst, effects: Effects) -> bool {
    let is_hint = matches!(
        inst.builtin(),
        Some(Builtin::Assume | Builtin::LifetimeStart | Builtin::LifetimeEnd)
    );
    effects.falls_through() && (is_hint || matches!(inst, Inst::Store(..)))
}
