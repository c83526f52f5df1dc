//! Which inputs of a formula must be frozen.
//!
//! ```text
//! for (i = 0; i < n; i++) s += k;      s + n * freeze(k)
//! ```
//!
//! With no trips the loop never reads `k`, so poison there must not reach the result. But poison in
//! `s` reaches it anyway, and poison in `n` makes the first test undefined. Those stay as they are,
//! since no analysis reads through a `freeze`, and one could keep the loop around this one.
//!
//! Sound because each place that an input can reach is put to the expander's rule: a result may be
//! poison only where the loop's is, and a divisor or the condition of a branch may never be.
//! What a literal `undef` reaches is always frozen; a load counts as one fixed value or poison.

use mir_ir::{Block, Place, Value};
use mir_scev::{ClosedForm, Scev, Step, StepId};
use mir_ssa::Flow;
use rustc_hash::FxHashSet;

use crate::expand::{Expander, OldFlags, Poison};

/// For each formula, given with the header of its loop, the inputs to freeze.
pub(super) fn inputs_to_freeze<'a>(
    flow: &Flow,
    formulas: impl Iterator<Item = (Block, &'a ClosedForm)>,
) -> Vec<FxHashSet<Value>> {
    // The rules for poison need no loop to be studied.
    let scev = Scev::focused(flow, Scev::DEFAULT_ARITH_DEPTH, |_| false);
    let mut ex = Expander::new(&scev);
    ex.old_flags = OldFlags::Keep;
    let harmful_inputs = |(header, form): (Block, &ClosedForm)| {
        let mut harmful = FxHashSet::default();
        for (steps, poison) in demands(flow, form) {
            // A loop without effects is sure to reach the end of its header.
            let tolerance = ex.tolerance(Place::End(header), poison);
            let inputs = inputs_behind(form.steps(), steps);
            harmful.extend(inputs.filter(|&input| !ex.is_tolerated(input, &tolerance)));
        }
        harmful
    };
    formulas.map(harmful_inputs).collect()
}

/// The steps in which poison would show, and when they may hold it.
fn demands(flow: &Flow, form: &ClosedForm) -> Vec<(Vec<StepId>, Poison)> {
    let mut vital = Vec::from_iter(form.outcomes().iter().filter_map(|outcome| outcome.condition));
    for step in form.steps() {
        match step {
            Step::Binary(op, [_, divisor]) if op.division_sign().is_some() => vital.push(*divisor),
            // Square-and-multiply branches on it.
            Step::Row(power, _) => vital.push(power.exponent),
            _ => {}
        }
    }
    let mut demands = vec![(vital, Poison::Never)];
    for &(phi, result) in form.outcomes().iter().flat_map(|outcome| &outcome.results) {
        let entries = flow.function().operands(phi);
        demands.extend(entries.iter().map(|&entry| (vec![result], Poison::Like(entry))));
    }
    demands
}

fn inputs_behind(steps: &[Step], mut pending: Vec<StepId>) -> impl Iterator<Item = Value> {
    let mut is_reached = vec![false; steps.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id], true) {
            pending.extend(steps[id].operands());
        }
    }
    steps.iter().zip(is_reached).filter_map(|step| match step {
        (&Step::Input(input), true) => Some(input),
        _ => None,
    })
}
