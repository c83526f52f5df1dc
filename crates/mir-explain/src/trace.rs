//! Running a function, and noting what each recurrence predicts beside what the run computes.

use std::cmp::Reverse;
use std::mem::take;

use mir_check::{Describe, sample_inputs};
use mir_interp::{Datum, Executable, Fill, Input, Observer, Options, Outcome, Values};
use mir_ir::{Block, Constant, Function, GlobalId, Int, Sign, Value};
use mir_scev::{Expr, NoWrap, Valuation};
use mir_ssa::{Flow, Loop, LoopMap};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::notation::sign_name;
use crate::{Explainer, Narrator};

/// How many values of a loop are followed. Phis come first.
const MAX_COLUMNS: usize = 8;
/// How many trips with a mark are kept, besides the first trips and the last.
const MAX_MARKED: usize = 4;

/// A search for an input ends at a run that takes this much work, as by touching huge globals.
pub(crate) const MAX_WORK: u64 = 200_000;

/// How long a run may be, and how many of the first trips of each loop are kept.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    fuel: u64,
    trips: usize,
}

impl Extent {
    const TABLE: Self = Self { fuel: 10_000_000, trips: 16 };
    const PLOT: Self = Self { fuel: 20_000, trips: 48 };
}

/// The trips of one run, loop by loop.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    pub(crate) call: String,
    pub(crate) outcome: String,
    pub(crate) loops: Vec<LoopTrace>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct LoopTrace {
    pub header: String,
    /// What the formulas call the trip number.
    pub variable: String,
    pub entries: u64,
    pub trips: u64,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// How many rows were kept for their marks.
    #[serde(skip)]
    marked: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Column {
    pub name: String,
    pub formula: Option<String>,
    #[serde(skip)]
    previous: Option<(u64, Int, Datum)>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    /// Its number among all trips of the loop, over all entries.
    pub index: u64,
    pub trip: u64,
    /// `None` for a value that this trip did not compute.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Cell {
    pub predicted: Option<String>,
    pub observed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<String>,
}

/// How far each loop of a run has come.
pub(crate) struct Clock<'a> {
    narrator: &'a Narrator<'a>,
    /// The back edges since each loop was last entered.
    pub iterations: LoopMap<u64>,
    pub block: Block,
}

impl<'a> Clock<'a> {
    pub fn new(narrator: &'a Narrator<'a>) -> Self {
        let iterations = LoopMap::filled(0, narrator.flow.loops().len());
        Self { narrator, iterations, block: narrator.function.entry() }
    }

    /// Follows an edge, and returns the loop that starts a trip.
    pub fn enter(&mut self, from: Option<Block>, block: Block) -> Option<Loop> {
        self.block = block;
        let flow = self.narrator.flow;
        let l = flow.loop_headed_by(block)?;
        let is_back_edge = from.is_some_and(|from| flow.contains(l, from));
        self.iterations[l] = if is_back_edge { self.iterations[l] + 1 } else { 0 };
        Some(l)
    }

    /// What `e` is now, or would be if one loop were on another `trip`.
    pub fn evaluate(&self, e: Expr, values: Values, trip: Option<(Loop, u64)>) -> Option<Int> {
        self.narrator.scev.evaluate(e, &mut Moment { clock: self, values, trip })
    }
}

struct Moment<'a> {
    clock: &'a Clock<'a>,
    values: Values<'a>,
    trip: Option<(Loop, u64)>,
}

impl Valuation for Moment<'_> {
    fn value(&mut self, value: Value) -> Option<Int> {
        number(&self.values[value])
    }

    fn iteration(&mut self, l: Loop) -> Option<u64> {
        Some(self.trip.filter(|trip| trip.0 == l).map_or(self.clock.iterations[l], |trip| trip.1))
    }

    fn global(&mut self, global: GlobalId) -> Option<Int> {
        let Narrator { explainer, function, .. } = self.clock.narrator;
        let ty = function.context().global(global).ty;
        number(&explainer.program.constant(ty, &Constant::Address(global, 0)).ok()?)
    }
}

fn number(datum: &Datum) -> Option<Int> {
    match datum {
        Datum::Pointer(pointer) => Some(Int::new(64, pointer.address.into())),
        _ => datum.as_int().cloned(),
    }
}

/// Sample inputs, the shortest to tell first. Each is also tried with zeros in memory, as `-trace` runs it.
pub(crate) fn plain_inputs_first(executable: &Executable, count: usize) -> Vec<Input> {
    let inputs = sample_inputs(executable, count);
    let plain = inputs.iter().map(|input| Input::new(input.arguments.clone()));
    let filled = inputs.iter().filter(|input| input.world.fill != Fill::Zeros).cloned();
    let mut inputs: Vec<_> = plain.chain(filled).collect();
    let mut seen = FxHashSet::default();
    inputs.retain(|input| seen.insert(input.clone()));
    inputs.sort_by_cached_key(|input| full_call(&Describe::new(executable, input)).len());
    inputs
}

/// A call, and what memory holds if that is not zeros.
pub(crate) fn full_call(describe: &Describe) -> String {
    describe.call() + &describe.world().map(|world| format!(" with {world}")).unwrap_or_default()
}

impl Explainer<'_> {
    /// Calls `function` on `input`, for at most ten million instructions.
    pub fn trace(&self, function: &Function, input: &Input) -> Trace {
        let executable = self.program.load(function);
        self.narrate(function, |narrator| narrator.trace(&executable, input, Extent::TABLE))
    }

    /// An input on which `function` is defined, and that shows its loops well.
    pub(crate) fn showcase(&self, function: &Function) -> Option<Input> {
        let flow = Flow::new(function);
        flow.loops().next()?;
        let executable = self.program.load(function);
        let rate = |input: Input| {
            let mut tally = Tally { flow: &flow, loops: LoopMap::default() };
            let run = executable.observe(&input, Options::with_fuel(Extent::PLOT.fuel), &mut tally);
            let loops = flow.loops().map(|l| tally.loops[l]);
            let trips: u64 = loops.map(|(entries, trips)| trips.min(12 * entries.min(3))).sum();
            let merit = (matches!(run.outcome, Outcome::Returned(_)) && trips > 0, trips);
            (run.work < MAX_WORK).then_some((Reverse(merit), input))
        };
        // Of equals the first wins, and the first inputs are the plainest.
        let rated = plain_inputs_first(&executable, 24).into_iter().map_while(rate);
        rated.min_by_key(|&(merit, _)| merit).map(|(_, input)| input)
    }
}

/// Counts how often each loop is entered, and its trips.
struct Tally<'a> {
    flow: &'a Flow<'a>,
    loops: LoopMap<(u64, u64)>,
}

impl Observer for Tally<'_> {
    fn entered(&mut self, from: Option<Block>, block: Block, _: Values) {
        let Some(l) = self.flow.loop_headed_by(block) else { return };
        let (entries, trips) = &mut self.loops[l];
        *entries += u64::from(from.is_none_or(|from| !self.flow.contains(l, from)));
        *trips += 1;
    }
}

impl Narrator<'_> {
    pub(crate) fn plot(&self, input: &Input) -> Trace {
        self.trace(&self.explainer.program.load(self.function), input, Extent::PLOT)
    }

    fn trace(&self, executable: &Executable, input: &Input, extent: Extent) -> Trace {
        let mut tracer = Tracer {
            clock: Clock::new(self),
            describe: Describe::new(executable, input),
            extent,
            columns: FxHashMap::default(),
            loops: LoopMap::filled(LoopTrace::default(), self.flow.loops().len()),
        };
        for &block in self.flow.order() {
            let Some(l) = self.flow.loop_of(block) else { continue };
            for (value, _) in self.function.insts(block) {
                let (columns, is_recurrence) =
                    (&mut tracer.loops[l].columns, self.is_recurrence(value));
                if columns.len() < MAX_COLUMNS && (is_recurrence || self.is_header_phi(value)) {
                    let expr = self.scev.expr(value).filter(|_| is_recurrence);
                    tracer.columns.insert(value, (l, columns.len(), expr));
                    let (name, formula) = (self.names.value(value), expr.map(|e| self.formula(e)));
                    columns.push(Column { name, formula, previous: None });
                }
            }
        }
        let run = executable.observe(input, Options::with_fuel(extent.fuel), &mut tracer);
        let loops = self.flow.loops().map(|l| LoopTrace {
            header: self.loop_name(l),
            variable: self.iteration(l),
            ..take(&mut tracer.loops[l])
        });
        let (loops, describe) = (loops.collect(), &tracer.describe);
        Trace { call: full_call(describe), outcome: describe.outcome(&run), loops }
    }
}

struct Tracer<'a> {
    clock: Clock<'a>,
    describe: Describe<'a>,
    extent: Extent,
    /// The loop, column and recurrence of each value that is followed.
    columns: FxHashMap<Value, (Loop, usize, Option<Expr>)>,
    loops: LoopMap<LoopTrace>,
}

impl Observer for Tracer<'_> {
    fn entered(&mut self, from: Option<Block>, block: Block, _: Values) {
        let Some(l) = self.clock.enter(from, block) else { return };
        let (trace, trip) = (&mut self.loops[l], self.clock.iterations[l]);
        // Past the first trips, the row before the last goes unless it or the last has a mark.
        let has_mark = |row: &Row| row.cells.iter().flatten().any(|cell| cell.mark.is_some());
        if let Some([.., older, last]) = trace.rows.get(self.extent.trips..) {
            if (has_mark(older) || has_mark(last)) && trace.marked < 2 * MAX_MARKED {
                trace.marked += 1;
            } else {
                trace.rows.remove(trace.rows.len() - 2);
            }
        }
        trace.rows.push(Row { index: trace.trips, trip, cells: vec![None; trace.columns.len()] });
        trace.trips += 1;
        trace.entries += u64::from(trip == 0);
    }

    fn computed(&mut self, value: Value, values: Values) {
        let Some(&(l, column, expr)) = self.columns.get(&value) else { return };
        let (ty, observed) = (self.clock.narrator.function.ty(value), &values[value]);
        let predicted = expr.and_then(|e| self.clock.evaluate(e, values, None));
        let (trace, trip) = (&mut self.loops[l], self.clock.iterations[l]);
        let now = predicted.clone().map(|int| (trip, int, observed.clone()));
        let previous = std::mem::replace(&mut trace.columns[column].previous, now);
        let previous = previous.filter(|(then, ..)| then + 1 == trip);
        let was_poison = previous.as_ref().is_some_and(|(.., datum)| datum.origin().is_some());
        let mark = match (observed.origin(), &predicted, number(observed)) {
            (Some(origin), ..) => (!was_poison).then(|| format!("is poison: {}", origin.cause)),
            (_, Some(int), Some(real)) if real.resize(int.width(), Sign::Unsigned) != *int => {
                Some("differs from its formula".into())
            }
            (_, Some(int), _) => previous.and_then(|(_, before, _)| {
                // A run that heads for undefined behaviour may fall in spite of `nuw`.
                let nuw = self.clock.narrator.scev.value_no_wrap(value, NoWrap::Unsigned);
                let rises = before.to_big(Sign::Unsigned) < int.to_big(Sign::Unsigned);
                let is_unsigned = nuw.is_some() && rises || int.width() == 1;
                wrap(&before, int, if is_unsigned { Sign::Unsigned } else { Sign::Signed })
            }),
            _ => None,
        };
        let predicted = predicted.map(|int| match (observed, int.to_u64()) {
            (&Datum::Pointer(mut pointer), Some(address)) => {
                pointer.address = address;
                self.describe.datum(ty, &pointer.into())
            }
            _ => int.to_string(),
        });
        let cell = Cell { predicted, observed: self.describe.datum(ty, observed), mark };
        if let Some(row) = trace.rows.last_mut() {
            row.cells[column] = Some(cell);
        }
    }
}

/// How the step from `before` to `after`, read as `step_sign`, runs off the end of a range.
fn wrap(before: &Int, after: &Int, step_sign: Sign) -> Option<String> {
    let step = (after - before).to_big(step_sign);
    let wraps = |&sign: &Sign| before.to_big(sign) + &step != after.to_big(sign);
    // A step that no signed number holds says nothing of the signed range.
    let is_signed_too = step == (after - before).to_big(Sign::Signed);
    let sign =
        is_signed_too.then_some(Sign::Signed).into_iter().chain([Sign::Unsigned]).find(wraps)?;
    let [before, after] = [before, after].map(|int| int.to_big(sign));
    Some(format!("wraps as {}, from {before} to {after}", sign_name(sign)))
}
