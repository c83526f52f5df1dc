//! Which counters a loop could have, and which it should.
//!
//! Each counter has a cost of its own, and each group pays for the chosen counter that serves it
//! best. The search starts with a private counter for every group, and then makes whichever single
//! change saves most: one candidate more, one fewer, or one for another. Ties go to the earlier
//! candidate, and the old counters come first.

use mir_ir::{CastOp, Inst, Int};
use mir_scev::Expr;
use rustc_hash::FxHashSet;

use super::cost::{LoopCost, Rates};
use super::formula::{Formula, Model};
use super::uses::Group;
use super::web::Sequence;

/// Each source of candidates gives at most this many, which keeps the search linear in the uses.
const MOST_PER_SOURCE: usize = 12;
const MOST_CHANGES: usize = 12;

pub(super) struct Choice {
    /// The counter and the formula of each group.
    pub services: Vec<(Sequence, Formula)>,
    pub cost: LoopCost,
}

#[derive(Clone, Copy)]
struct Offer {
    counter: Sequence,
    formula: Formula,
    cost: LoopCost,
    /// The cost as one number.
    total: f32,
}

/// What each group can have: its private counter, paid in full, or a share in a candidate.
struct Offers {
    private: Vec<Offer>,
    /// One row of groups for each candidate, since a trial reads a few whole rows.
    shared: Vec<Option<Offer>>,
}

impl Offers {
    /// The offer that each group takes.
    fn best(&self, chosen: &[usize]) -> impl Iterator<Item = &Offer> {
        self.private.iter().enumerate().map(|(group, private)| {
            let share_in =
                |&candidate: &usize| self.shared[candidate * self.private.len() + group].as_ref();
            let shares = chosen.iter().filter_map(share_in);
            shares.fold(private, |best, offer| if offer.total < best.total { offer } else { best })
        })
    }
}

pub(super) fn choose(model: &Model, groups: &[Group], rates: Rates) -> Choice {
    let candidates = candidates(model, groups);
    let own_costs: Vec<LoopCost> = candidates.iter().map(|&c| model.counter_cost(c)).collect();
    let offer = |group: &Group, counter: Sequence, extra: LoopCost| {
        let offers = model.formulas(group, counter).map(|(formula, cost)| {
            let cost = cost + extra;
            Offer { counter, formula, cost, total: rates.total(cost) }
        });
        offers.min_by(|a, b| a.total.total_cmp(&b.total))
    };
    let private = |group: &Group| {
        offer(group, group.sequence, model.counter_cost(group.sequence))
            .expect("a sequence is one times itself")
    };
    let row =
        |&candidate| groups.iter().map(move |group| offer(group, candidate, LoopCost::default()));
    let mut shared = Vec::with_capacity(candidates.len() * groups.len());
    shared.extend(candidates.iter().flat_map(row));
    let offers = Offers { private: groups.iter().map(private).collect(), shared };
    let cost = |chosen: &[usize]| -> LoopCost {
        let served = offers.best(chosen).map(|offer| offer.cost);
        served.chain(chosen.iter().map(|&candidate| own_costs[candidate])).sum()
    };

    let chosen = descend(candidates.len(), |chosen| rates.total(cost(chosen)));
    let services = offers.best(&chosen).map(|offer| (offer.counter, offer.formula)).collect();
    Choice { services, cost: cost(&chosen) }
}

/// A set of the numbers below `candidates` that no single change makes cheaper.
fn descend(candidates: usize, total: impl Fn(&[usize]) -> f32) -> Vec<usize> {
    let (mut least, mut best, mut trial) = (total(&[]), Vec::new(), Vec::new());
    for _ in 0..MOST_CHANGES {
        let chosen = best.clone();
        for dropped in chosen.iter().copied().map(Some).chain([None]) {
            for added in (0..candidates).filter(|c| !chosen.contains(c)).map(Some).chain([None]) {
                trial.clear();
                trial.extend(chosen.iter().copied().filter(|&c| Some(c) != dropped).chain(added));
                let total = total(&trial);
                if total < least {
                    least = total;
                    best.clone_from(&trial);
                }
            }
        }
        if best == chosen {
            break;
        }
    }
    best
}

fn candidates(model: &Model, groups: &[Group]) -> Vec<Sequence> {
    let (web, scev) = (model.web, model.web.scev);
    let mut all = Vec::new();
    let mut take = |source: &mut dyn Iterator<Item = Sequence>| {
        let limit = all.len() + MOST_PER_SOURCE;
        for candidate in source {
            if all.len() < limit && !all.contains(&candidate) {
                all.push(candidate);
            }
        }
    };
    let number = |start: Expr, step: Expr| Sequence { start, step, base: None };

    // The old counters, as they are and widened.
    let old = web.members.iter().filter(|&&member| {
        let inst = web.function().inst(member);
        matches!(inst, Some(Inst::Phi(_) | Inst::Cast(CastOp::SExt | CastOp::ZExt, _)))
    });
    take(&mut old.map(|&member| web.sequence(member)));
    take(&mut groups.iter().map(|group| group.sequence));

    // Indices, in bytes and in elements, that start at zero or end there.
    let affine = groups.iter().filter(|group| web.is_affine(group.sequence));
    let steps = affine.flat_map(|group| {
        let step = group.sequence.step;
        let size = group.uses[0].access.filter(|size| matches!(size, 2 | 4 | 8));
        let bytes = scev.as_constant(step).and_then(Int::to_i64);
        let elements = bytes.zip(size).map(|(bytes, size)| (bytes, size as i64));
        let elements = elements.filter(|(bytes, size)| bytes % size == 0);
        let elements =
            elements.map(|(bytes, size)| scev.int(scev.width(step), (bytes / size).into()));
        elements.into_iter().chain([step])
    });
    let mut seen = FxHashSet::default();
    let steps: Vec<Expr> = steps.filter(|&step| seen.insert(step)).take(MOST_PER_SOURCE).collect();
    take(&mut steps.iter().map(|&step| number(scev.int(scev.width(step), 0), step)));
    for group in groups.iter().filter(|group| group.uses[0].is_late) {
        let Some(test) = &group.test else { continue };
        let Sequence { start, step, .. } = group.sequence;
        if let Some(bound) = web.input(test.bound).filter(|_| test.predicate.sign().is_none()) {
            let (start, back) = (scev.sub(start, bound), scev.neg(step));
            take(&mut [number(start, step), number(scev.neg(start), back)].into_iter());
        }
        if let Some(exit) = &test.exit {
            let down = scev.int(scev.width(step), -1);
            let steps = [down].into_iter().chain(steps.iter().copied());
            let steps = steps.filter(|&step| scev.as_constant(step).is_some());
            take(&mut steps.map(|step| number(model.distance(group, exit, step)[1], step)));
        }
    }
    all
}
