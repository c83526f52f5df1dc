//! Which loops do nothing but compute: they have no effect, and they end.

use mir_ir::{Builtin, Function, Inst, Value};
use mir_scev::ends_if_idle;
use mir_ssa::{Flow, Loop, LoopMap};

use crate::Refusal;

/// For each loop, why it has to run; `None` if nothing says so.
pub(crate) type Business = LoopMap<Option<Refusal>>;

/// Whether an instruction matters apart from its result and from where it branches.
pub(crate) fn has_effect(function: &Function, value: Value, inst: &Inst) -> bool {
    match inst {
        _ if inst.is_terminator() || inst.is_exception_pad() => !inst.is_branch(),
        // Forgetting an assumption only makes more runs defined.
        _ if inst.builtin() == Some(Builtin::Assume) => false,
        _ => !function.effects(value).is_removable(),
    }
}

/// Finds the loops that have an effect.
pub(crate) fn find_effects(flow: &Flow) -> Business {
    let (function, mut business) = (flow.function(), Business::default());
    for &block in flow.order() {
        if flow.loop_of(block).is_some_and(|l| business[l].is_none())
            && function.insts(block).any(|(value, inst)| has_effect(function, value, inst))
        {
            for l in flow.loops_around(block) {
                if business[l].replace(Refusal::HasEffect).is_some() {
                    break;
                }
            }
        }
    }
    business
}

/// Adds the loops that may run for ever, in a cycle of their own or in one inside them.
///
/// `business` must hold all that [`find_effects`] finds. The other loops then do nothing observable,
/// so one that is promised to end does, and `is_finite` need not be asked.
pub(crate) fn add_endless(
    flow: &Flow,
    is_finite: impl Fn(Loop) -> bool,
    mut business: Business,
) -> Business {
    let must_progress = flow.function().header().must_progress;
    for l in flow.loops().rev() {
        let ends = || {
            flow.children(l).iter().all(|&inner| business[inner].is_none())
                && (ends_if_idle(flow, l) || is_finite(l))
                && (must_progress || !flow.has_irreducible_cycle(l))
        };
        if business[l].is_none() && !ends() {
            business[l] = Some(Refusal::MayNotEnd);
        }
    }
    business
}
