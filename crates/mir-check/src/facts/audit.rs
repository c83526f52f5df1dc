//! Watching one run for the first claim that it contradicts.

use mir_interp::{Area, Datum, Observer, Outcome, Program, Run, Values};
use mir_ir::{BinaryOp, Block, GlobalId, Int, Sign, Value, ValueMap, Whole};
use mir_scev::{Expr, Scev, Valuation};
use mir_ssa::{Loop, LoopMap};
use rustc_hash::FxHashMap;

use super::claims::{Claim, Claims, Steps};

/// A claim that a run has shown to be untrue.
pub(super) struct Contradiction {
    pub claim: Claim,
    /// The numbers that show it; [`Audit::refute`] says which.
    pub evidence: Vec<Whole>,
    /// The block that the run was in, and the iteration of the loop around that.
    pub block: Block,
    pub iteration: Option<u64>,
    pub step: u64,
}

/// How far a loop has come since it was last entered.
#[derive(Clone, Copy, Default)]
struct Progress {
    iteration: u64,
    /// The steps at which it was entered, and at which this iteration began.
    entered: u64,
    began: u64,
    /// The least of its bounds.
    limit: Option<(u64, Expr)>,
}

pub(super) struct Audit<'a> {
    scev: &'a Scev<'a>,
    claims: &'a Claims,
    program: &'a Program<'a>,
    block: Block,
    loops: LoopMap<Progress>,
    /// The step at which each value was last computed.
    computed_at: ValueMap<Option<u64>>,
    /// For the steps that some value speaks of: when their loop was entered, and up to which
    /// iteration they have been tested since.
    tested: FxHashMap<Steps, (u64, u64)>,
    tests: u64,
    found: Option<Contradiction>,
}

/// The present, or an earlier iteration of one loop.
#[derive(Clone, Copy)]
struct Moment<'a> {
    audit: &'a Audit<'a>,
    values: Values<'a>,
    rewound: Option<(Loop, u64)>,
}

impl Valuation for Moment<'_> {
    fn value(&mut self, value: Value) -> Option<Int> {
        match &self.values[value] {
            Datum::Int(int) => Some(int.clone()),
            Datum::Pointer(pointer) => {
                let function = self.audit.scev.function();
                Some(Int::new(
                    function.context().scalar_width(function.ty(value))?,
                    pointer.address.into(),
                ))
            }
            _ => None,
        }
    }

    fn iteration(&mut self, l: Loop) -> Option<u64> {
        Some(
            self.rewound
                .filter(|then| then.0 == l)
                .map_or(self.audit.loops[l].iteration, |then| then.1),
        )
    }

    fn global(&mut self, global: GlobalId) -> Option<Int> {
        let (context, address) =
            (self.audit.scev.function().context(), self.audit.program.address_of(global).address);
        // The interpreter has no room for a global behind a very narrow pointer.
        let width = context.scalar_width(context.global(global).ty)?;
        Int::fits(&address.into(), width, Sign::Unsigned).then(|| Int::new(64, address.into()))
    }
}

impl Moment<'_> {
    fn evaluate(mut self, e: Expr) -> Option<Int> {
        self.audit.scev.evaluate(e, &mut self)
    }

    /// The iteration, the value and the step, if the step after `iteration` wraps.
    fn wrap_after(self, steps: Steps, iteration: u64) -> Option<Vec<Whole>> {
        let then = Moment { rewound: Some((steps.of, iteration)), ..self };
        let (value, sign) = (then.evaluate(steps.recurrence)?, steps.kind.value_sign());
        let [from, by] =
            [value.to_big(sign), then.evaluate(steps.step)?.to_big(steps.kind.step_sign())];
        (!Int::fits(&(&from + &by), value.width(), sign)).then(|| vec![iteration.into(), from, by])
    }
}

impl<'a> Audit<'a> {
    pub fn new(scev: &'a Scev<'a>, claims: &'a Claims, program: &'a Program<'a>) -> Self {
        let (block, (loops, tested, tests, found)) = (scev.function().entry(), Default::default());
        let computed_at = ValueMap::filled(None, scev.function().value_capacity());
        Audit { scev, claims, program, block, loops, computed_at, tested, tests, found }
    }

    /// What the audit has cost, in about the unit of an instruction.
    pub fn work(&self) -> u64 {
        self.tests / 2
    }

    pub fn finish(mut self, run: &Run) -> Option<Contradiction> {
        if let Outcome::Endless { period, .. } = run.outcome {
            let cycle_start = run.steps - period;
            for l in self.scev.flow().loops_around(self.block) {
                let Progress { entered, began, .. } = self.loops[l];
                if entered <= cycle_start && cycle_start < began && self.scev.is_finite(l) {
                    self.note(&Claim::Finite(l), Vec::new(), run.steps);
                }
            }
        }
        self.found
    }

    fn note(&mut self, claim: &Claim, evidence: Vec<Whole>, step: u64) {
        let iteration = self.scev.flow().loop_of(self.block).map(|l| self.loops[l].iteration);
        self.found.get_or_insert_with(|| Contradiction {
            claim: claim.clone(),
            evidence,
            block: self.block,
            iteration,
            step,
        });
    }

    fn test<'c>(&mut self, claims: impl IntoIterator<Item = &'c Claim>, values: Values) {
        for claim in claims {
            self.tests += 1;
            if let Some(evidence) = self.refute(claim, values) {
                self.note(claim, evidence, values.steps());
            }
        }
    }

    /// The numbers that show `claim` to be untrue now. What was seen comes before what was claimed.
    fn refute(&mut self, claim: &Claim, values: Values) -> Option<Vec<Whole>> {
        let mut now = Moment { audit: self, values, rewound: None };
        let signed = |ints: &[&Int]| ints.iter().map(|int| int.to_big(Sign::Signed)).collect();
        match *claim {
            Claim::Last(value, l, _) if !self.ran_last(value, l) => None,
            Claim::Equals(value, e) | Claim::Last(value, _, e) => {
                let (seen, claimed) = (now.value(value)?, now.evaluate(e)?);
                (seen != claimed).then(|| signed(&[&seen, &claimed]))
            }
            Claim::Base(pointer, base) => match (&values[pointer], &values[base]) {
                (Datum::Pointer(a), Datum::Pointer(b)) => {
                    (a.region != b.region && b.region.area != Area::Any).then(Vec::new)
                }
                _ => None,
            },
            Claim::ValueIn(value, ref range) => {
                now.value(value).filter(|seen| !range.contains(seen)).map(|seen| signed(&[&seen]))
            }
            Claim::In(e, ref range) => {
                now.evaluate(e).filter(|seen| !range.contains(seen)).map(|seen| signed(&[&seen]))
            }
            Claim::Exact(op, sign, ref operands) => {
                let numbers = operands.iter().map(|&e| Some(now.evaluate(e)?.to_big(sign)));
                let exact = numbers.reduce(|a, b| match op {
                    BinaryOp::Add => Some(a? + b?),
                    BinaryOp::Sub => Some(a? - b?),
                    _ => Some(a? * b?),
                })??;
                (!Int::fits(&exact, self.scev.width(operands[0]), sign)).then(|| vec![exact])
            }
            Claim::Step(steps) => {
                now.wrap_after(steps, self.loops[steps.of].iteration.checked_sub(1)?)
            }
            Claim::ValueSteps(value, steps) => {
                now.value(value)?;
                let Progress { entered, iteration, .. } = self.loops[steps.of];
                let tested = self
                    .tested
                    .get(&steps)
                    .filter(|tested| tested.0 == entered)
                    .map_or(0, |tested| tested.1);
                let wrap = (tested..iteration).find_map(|earlier| now.wrap_after(steps, earlier));
                self.tested.insert(steps, (entered, iteration));
                wrap
            }
            Claim::Holds(predicate, [a, b]) => {
                let (a, b) = (now.evaluate(a)?, now.evaluate(b)?);
                (!predicate.holds(&a, &b)).then(|| signed(&[&a, &b]))
            }
            Claim::AtMost(l, count) | Claim::Count(l, count) => {
                let (seen, claimed) = (
                    Whole::from(self.loops[l].iteration),
                    now.evaluate(count)?.to_big(Sign::Unsigned),
                );
                let is_exact = matches!(claim, Claim::Count(..));
                (seen > claimed || (is_exact && seen != claimed)).then(|| vec![seen, claimed])
            }
            Claim::Multiple(l, factor) => {
                let trips = self.loops[l].iteration + 1;
                (!trips.is_multiple_of(factor.into())).then(|| vec![trips.into()])
            }
            Claim::NeverTaken(..) | Claim::Finite(_) => Some(Vec::new()),
        }
    }

    /// Whether `value` ran on the latest iteration of `l`, and of each loop between the two.
    fn ran_last(&self, value: Value, l: Loop) -> bool {
        let flow = self.scev.flow();
        let around = self
            .scev
            .function()
            .block_of(value)
            .into_iter()
            .flat_map(|block| flow.loops_around(block));
        let mut inside = around.take_while(|&inner| flow.encloses(l, inner));
        inside.all(|inner| self.computed_at[value] > Some(self.loops[inner].began))
    }

    fn start_iteration(&mut self, l: Loop, is_first: bool, values: Values) {
        let began = values.steps();
        if is_first {
            let now = Moment { audit: self, values, rewound: None };
            let bounds =
                self.claims.bounds[l].iter().filter_map(|&e| Some((now.evaluate(e)?.to_u64()?, e)));
            let limit = bounds.min_by_key(|bound| bound.0);
            self.loops[l] = Progress { iteration: 0, entered: began, began, limit };
            return;
        }
        let progress = &mut self.loops[l];
        (progress.iteration, progress.began) = (progress.iteration + 1, began);
        if let Some((_, bound)) = progress.limit.filter(|limit| limit.0 < progress.iteration) {
            self.test([&Claim::AtMost(l, bound)], values);
        }
    }
}

impl Observer for Audit<'_> {
    fn entered(&mut self, from: Option<Block>, block: Block, values: Values) {
        let (claims, flow) = (self.claims, self.scev.flow());
        if self.found.is_some() {
            return;
        }
        if let Some(from) = from {
            let on_edge = claims.on_edge[from].iter().filter(|(to, _)| *to == block);
            self.test(on_edge.map(|(_, claim)| claim), values);
            let left = flow.loops_around(from).take_while(|&l| !flow.contains(l, block));
            self.test(left.flat_map(|l| &claims.on_leaving[l]), values);
        }
        self.block = block;
        if let Some(l) = flow.loop_headed_by(block) {
            self.start_iteration(l, from.is_none_or(|from| !flow.contains(l, from)), values);
        }
        self.test(&claims.on_entering[block], values);
    }

    fn computed(&mut self, value: Value, values: Values) {
        if self.found.is_none() {
            self.computed_at[value] = Some(values.steps());
            self.test(&self.claims.after_value[value], values);
        }
    }
}
