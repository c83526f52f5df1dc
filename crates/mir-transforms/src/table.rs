//! The one table of passes. It feeds the pipeline parser, the help text and the hints.

use mir_ir::Function;
use mir_scev::Scev;

use crate::{Form, Pass, PassContext, closed_form, indvars, loop_deletion};
use crate::{dce, early_cse, instsimplify, licm, loop_reduce, loop_rotate, simplifycfg};

/// What the name `default` stands for.
// `licm` runs before rotation, while the test is sure to run, and after it, when the body is.
// That hides arithmetic from the solver, so `closed-form` comes first, after `hoist-inputs` alone.
// It comes again once the loads of bodies and of inner bounds are out, and `indvars` has taken the
// nests that it can. The last `licm` takes such a formula out of the loop around it.
pub const DEFAULT_PIPELINE: &str = "mem2reg,instsimplify,simplifycfg,early-cse,instsimplify,dce,\
    simplifycfg,hoist-inputs,closed-form,licm,loop-rotate,instsimplify,licm,\
    loop(indvars,loop-deletion),instsimplify,simplifycfg,licm,closed-form,licm,\
    loop-reduce,early-cse,instsimplify,dce,simplifycfg,dce";

/// Every built-in pass.
pub const PASSES: &[Pass] = &[
    Pass::new("mem2reg", "turn stack slots into SSA values", |function, cx| {
        mir_ssa::promote_slots(function, &mut cx.flows)
    }),
    Pass::new("instsimplify", "fold constants and identities", instsimplify::run),
    Pass::new("early-cse", "reuse values and loads that are already at hand", early_cse::run),
    Pass::new("dce", "remove instructions that nothing observable needs", dce::run),
    Pass::new(
        "simplifycfg",
        "fold, thread and flatten branches, and join blocks",
        simplifycfg::run,
    ),
    LOOP_SIMPLIFY,
    LCSSA,
    Pass::new("loop-rotate", "move a loop's exit test to its bottom", loop_rotate::run)
        .needing(Form::SimpleLoops),
    Pass::new("licm", "compute what a loop does not change before it", licm::run)
        .needing(Form::SimpleLoops),
    Pass::new(
        "hoist-inputs",
        "hoist what keeps a loop from being integer arithmetic alone",
        licm::inputs::run,
    )
    .needing(Form::SimpleLoops),
    Pass::new(
        "indvars",
        "widen and merge counters, simplify tests, compute exit values",
        indvars::run,
    )
    .needing(Form::Lcssa),
    Pass::new("closed-form", "replace a loop that only computes by a formula", closed_form::run)
        .needing(Form::Lcssa),
    Pass::new(
        "loop-deletion",
        "remove loops that nothing needs or that never repeat",
        loop_deletion::run,
    )
    .needing(Form::SimpleLoops),
    Pass::new("loop-reduce", "choose the cheapest counters for each loop", loop_reduce::run)
        .needing(Form::Lcssa),
    Pass::new("verify", "check that the function is well formed", verify),
    Pass::new("print<domtree>", "print the dominator tree", |function, cx| {
        printed(cx.flow(function).write_dominators(cx.output()))
    }),
    Pass::new("print<domfrontier>", "print the dominance frontiers", |function, cx| {
        printed(cx.flow(function).write_frontiers(cx.output()))
    }),
    Pass::new("print<loops>", "print the loop forest", |function, cx| {
        printed(cx.flow(function).write_loops(cx.output()))
    }),
    Pass::new("print<scalar-evolution>", "print recurrences and trip counts", |function, cx| {
        let report =
            Scev::with_arith_depth(&cx.flow(function), cx.options().max_arith_depth).report();
        cx.output().push_str(&report);
        false
    }),
];

pub(crate) const LOOP_SIMPLIFY: Pass = Pass::new(
    "loop-simplify",
    "give each loop a preheader, one latch and exits of its own",
    |function, cx| mir_ssa::simplify_loops(function, &mut cx.flows),
);

pub(crate) const LCSSA: Pass =
    Pass::new("lcssa", "route values that leave a loop through exit phis", |function, cx| {
        mir_ssa::close_loops(function, &mut cx.flows)
    });

/// Other spellings that a pipeline accepts, each with the name in [`PASSES`].
pub(crate) const ALIASES: &[(&str, &str)] =
    &[("strength-reduce", "loop-reduce"), ("adce", "dce"), ("sroa", "mem2reg")];

fn verify(function: &mut Function, cx: &mut PassContext) -> bool {
    if cx.changed {
        cx.errors = cx.flow(function).verify();
    }
    false
}

/// A printer changes nothing, and writing to a string cannot fail.
fn printed(_: std::fmt::Result) -> bool {
    false
}
