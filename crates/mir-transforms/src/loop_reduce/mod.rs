//! `loop-reduce`: gives a loop the counters that serve it at least cost.
//!
//! ```text
//! loop:                                      loop:
//!   %i    = phi [ 0 ], [ %next ]               %p    = phi [ %a ], [ %p.next ]
//!   %row  = mul %i, %stride                    %left = phi [ %n ], [ %left.next ]
//!   %cell = getelementptr i8, %a, %row         store 0, %p
//!   store 0, %cell                             %p.next    = getelementptr i8, %p, %stride
//!   %next = add %i, 1                          %left.next = add %left, -1
//!   %more = icmp ne %next, %n                  %more      = icmp ne %left.next, 0
//! ```
//!
//! For each loop, outermost first:
//!
//! 1. [`web`] finds the counters and the arithmetic on them, and [`uses`] what is needed of those.
//! 2. [`current`] prices the web as it stands, by the table in [`target`].
//! 3. [`search`] picks the cheapest counters, by the costs of the formulas in [`formula`].
//! 4. If that is a clear gain, [`rewrite`] plans them, and the old web is left dead.
//!
//! Last, [`scaffolding`] removes the preheaders and exits that were added for nothing.
//!
//! The prices only steer. Soundness rests on `web`, `formula`, `rewrite` and the counts in `uses`.

mod cost;
mod current;
mod formula;
mod rewrite;
mod scaffolding;
mod search;
mod survey;
mod target;
mod uses;
mod web;

use mir_ir::{Block, Function, Names};
use mir_scev::Scev;
use mir_ssa::{Flow, Loop};

pub use self::cost::LoopCost;
use self::cost::Rates;
use self::formula::{Formula, Model};
use self::search::Choice;
use self::survey::Survey;
use self::target::Target;
use self::uses::Needs;
use self::web::Web;
use crate::expand::Expander;
use crate::{Decision, PassContext, Refusal};

/// The trips expected of a loop that runs to its count, and of one that searches.
const COUNTED_TRIPS: f32 = 10.0;
const SEARCH_TRIPS: f32 = 4.0;
/// A gain below this share of the loop, or of its nest, is lost among the register allocator's own
/// choices: any new value may change what it spills in the loops next door.
const LEAST_GAIN: f32 = 0.02;

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    reduce_all(function, cx) | scaffolding::take_down(function, cx)
}

fn reduce_all(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let mut loops = Vec::new();
    for l in flow.loops() {
        match latch_of_counting_loop(&flow, l) {
            Ok(latch) => loops.push((l, latch)),
            Err(refusal) => cx.remark(function, flow.header(l), refusal),
        }
    }
    if loops.is_empty() {
        return false;
    }
    let scev = Scev::focused(&flow, cx.options().max_arith_depth, |phi| {
        let latch = function.block_of(phi).and_then(|header| flow.latch(flow.loop_of(header)?));
        latch.is_some_and(|latch| web::is_counter(&flow, latch, phi))
    });
    let survey = Survey::new(&flow);
    let names = cx.options().remarks.then(|| function.names());
    let mut ex = Expander::new(&scev);
    for (l, latch) in loops {
        let web = Web::new(&scev, l, latch, &survey.bodies[l].blocks, ex.may_be_undef());
        if let Err(refusal) = ex.attempt(|ex| reduce(ex, &web, &survey, names.as_ref())) {
            cx.remark(function, flow.header(l), refusal);
        }
    }
    let plan = ex.finish();
    drop(scev);
    // It has chosen the best counters that it can see, and would choose them again.
    cx.has_settled = true;
    plan.apply(function, cx)
}

/// Rules out, before anything is analysed, the loops that have nothing to offer.
fn latch_of_counting_loop(flow: &Flow, l: Loop) -> Result<Block, Refusal> {
    let latch = flow.latch(l).filter(|_| flow.is_simple(l)).ok_or(Refusal::NotSimple)?;
    let mut phis = flow.function().phis(flow.header(l));
    phis.any(|(phi, _)| web::is_counter(flow, latch, phi))
        .then_some(latch)
        .ok_or(Refusal::NoCounter)
}

fn reduce(
    ex: &mut Expander,
    web: &Web,
    survey: &Survey,
    names: Option<&Names>,
) -> Result<(), Refusal> {
    let needs = Needs::new(web, survey, ex.may_be_undef());
    if needs.groups.is_empty() {
        return Err(Refusal::NoCounter);
    }
    let target = Target::of(web.function().context().triple());
    let before = current::cost(web, &needs.groups, survey, target);

    let body = &survey.bodies[web.l];
    let registers =
        if body.calls { target.preserved + survey::TEMPORARIES } else { target.registers };
    let spare_registers = (registers + before.registers).saturating_sub(body.pressure);
    let rates = Rates { trips: expected_trips(web.scev, web.l), spare_registers };
    let judge = |after: LoopCost, too_little: Refusal| {
        let gain = rates.total(before) - rates.total(after);
        if after.per_trip >= before.per_trip || gain <= LEAST_GAIN * body.length * rates.trips {
            return Err(too_little);
        }
        if gain > LEAST_GAIN * body.surroundings { Ok(()) } else { Err(Refusal::LostInNest) }
    };
    let model = Model::new(web, target);
    judge(model.floor(&needs.groups), Refusal::LittleToGain { cost: before })?;
    let choice = search::choose(&model, &needs.groups, rates);
    let after = choice.cost;
    judge(after, Refusal::NoCheaperCounters { before, after })?;
    let counters = rewrite::plan(ex, web, &needs, &choice)?;
    ex.remark(web.scev.flow().header(web.l), Decision::Reduced { counters, before, after });
    if let Some(names) = names {
        explain(ex, web, &needs, &choice, names);
    }
    Ok(())
}

/// Records which counter serves each use.
fn explain(ex: &mut Expander, web: &Web, needs: &Needs, choice: &Choice, names: &Names) {
    let shown = |e| web.scev.display(e, names).to_string();
    for (group, &(sequence, formula)) in needs.groups.iter().zip(&choice.services) {
        let counter = web.recurrence(sequence);
        for it in &group.uses {
            let decision = match formula {
                Formula::Value(_) => Decision::ComputedFromCounter { counter: shown(counter) },
                Formula::Limit(_, limit) => {
                    let tested =
                        if it.is_late { web.scev.add(counter, sequence.step) } else { counter };
                    Decision::TestsOtherCounter {
                        counter: shown(tested),
                        limit: shown(limit.value),
                    }
                }
            };
            ex.remark(it.value, decision);
        }
    }
}

fn expected_trips(scev: &Scev, l: Loop) -> f32 {
    let counts = scev.counts(l);
    let most = counts.constant_max().and_then(|max| max.to_u64());
    let most = most.map_or(f32::INFINITY, |back_edges| back_edges as f32 + 1.0);
    most.min(match counts.exact() {
        Ok(count) if scev.as_constant(count).is_some() => 1000.0,
        Ok(_) => COUNTED_TRIPS,
        Err(_) => SEARCH_TRIPS,
    })
}
