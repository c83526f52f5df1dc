//! Watching a pipeline run: each pass, its remarks in words, its cost and its diff.

use mir_interp::Input;
use mir_ir::{Diagnostic, Function, Inst};
use mir_ssa::Flow;
use mir_transforms::{Form, Observer, Pass, PassResult};
use serde::Serialize;

use crate::added_names::AddedNames;
use crate::diff::{Change, Listing, Row, tie};
use crate::graph::{Node, nodes};
use crate::news::Told;
use crate::no_formula::{PROMOTE, promotable_loads};
use crate::note::Position;
use crate::remarks::{Remark, flagged};
use crate::{Explainer, Facts, Focus, Trace};

/// How many unchanged lines are kept on each side of a change.
const CONTEXT: usize = 3;

/// How much a [`History`] holds. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Detail {
    /// The remarks and costs of each pass.
    Remarks,
    /// The lines that it changed.
    Changes,
    /// Each version whole, with its facts, its graph and a run: what the page shows.
    Versions,
}

/// What each pass did to one function.
#[derive(Clone, Debug, Serialize)]
pub struct History {
    #[serde(skip)]
    pub(crate) function: String,
    #[serde(skip)]
    pub(crate) position: Option<Position>,
    #[serde(rename = "passes")]
    pub(crate) steps: Vec<Step>,
    /// The input, and the function after each step that changed it.
    #[serde(skip)]
    pub(crate) versions: Vec<Version>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Step {
    pub pass: &'static str,
    pub about: &'static str,
    pub changed: bool,
    pub before: Cost,
    pub after: Cost,
    pub remarks: Vec<Remark>,
    /// Why it changed nothing, if no remark says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<Row>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Cost {
    pub instructions: usize,
    /// Phis aside, as they take no time of their own.
    pub in_loops: usize,
    pub loops: usize,
    /// The phis of loop headers: counters, sums and the like.
    pub carried: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Version {
    parameters: Vec<String>,
    lines: Vec<String>,
    blocks: Vec<Node>,
    facts: Facts,
    trace: Option<Trace>,
}

/// An observer of a pipeline that writes a [`History`]. It has reasons, and numbers that last, only if
/// the run and the [`Explainer`] are given [`Options::remarks`](mir_transforms::Options::remarks).
pub struct Recorder<'a> {
    explainer: &'a Explainer<'a>,
    detail: Detail,
    /// The run to plot.
    input: Option<Input>,
    /// The function as the next pass will find it.
    current: Function,
    cost: Cost,
    told: Told,
    history: History,
}

impl<'a> Explainer<'a> {
    /// Starts the history of `function`. The page plots a run on `input`, or on one that it picks.
    pub fn recorder(
        &'a self,
        function: &Function,
        detail: Detail,
        input: Option<Input>,
    ) -> Recorder<'a> {
        let cost = cost(function);
        let is_plotted = detail == Detail::Versions;
        let input = input.or_else(|| is_plotted.then(|| self.showcase(function))?);
        let history = History {
            function: function.name().into(),
            position: self.position(function.header().span, ""),
            steps: Vec::new(),
            versions: Vec::new(),
        };
        let (current, told) = (function.clone(), Told::default());
        let mut recorder =
            Recorder { explainer: self, detail, input, current, cost, told, history };
        recorder.keep_version();
        recorder
    }
}

impl Observer for Recorder<'_> {
    fn after(
        &mut self,
        pass: &Pass,
        function: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        let news = self.told.news([&self.current, function], result.remarks);
        // Flags on one instruction are told together.
        let groups = || news.chunk_by(|a, b| flagged(a).is_some() && flagged(a) == flagged(b));
        let remarks = match news.is_empty() {
            true => Vec::new(),
            false => self.explainer.narrate(&self.current, |narrator| {
                let told = |group: &[_]| {
                    group.iter().map(|&remark| narrator.remark(remark)).reduce(Remark::and_flag)
                };
                let text = self.explainer.source.text();
                let added = AddedNames::new(text, [&self.current, function]);
                groups().filter_map(told).map(|remark| added.introduce(remark)).collect()
            }),
        };
        let mut step = Step {
            pass: pass.name(),
            about: pass.about(),
            changed: result.changed,
            before: self.cost,
            after: self.cost,
            idle: (!result.changed && news.is_empty()).then(|| self.why_idle(pass, result)),
            remarks,
            diff: Vec::new(),
        };
        if result.changed {
            self.cost = cost(function);
            step.after = self.cost;
            if self.detail >= Detail::Changes {
                step.diff = self.diff(function, &Vec::from_iter(groups().map(|group| group[0])));
            }
            self.current = function.clone();
            self.keep_version();
        }
        self.history.steps.push(step);
        Ok(())
    }
}

impl Recorder<'_> {
    /// The history so far.
    pub fn finish(self) -> History {
        self.history
    }

    fn diff(&self, function: &Function, remarks: &[&mir_transforms::Remark]) -> Vec<Row> {
        let mut rows = Listing::new(&self.current).diff(&Listing::new(function));
        tie(&mut rows, remarks, &Flow::new(&self.current));
        if self.detail < Detail::Versions {
            let changed: Vec<_> = rows.iter().map(|row| row.change != Change::Same).collect();
            rows.retain(|row| {
                let start = row.index.saturating_sub(CONTEXT);
                changed[start..changed.len().min(row.index + CONTEXT + 1)].contains(&true)
            });
        }
        rows
    }

    fn keep_version(&mut self) {
        if self.detail == Detail::Versions {
            let version = self.explainer.narrate(&self.current, |narrator| Version {
                parameters: self
                    .current
                    .parameters()
                    .iter()
                    .map(|&it| narrator.names.inst(it))
                    .collect(),
                lines: Listing::new(&self.current).into_lines(),
                blocks: nodes(narrator.flow),
                facts: narrator.facts(Focus::Everything),
                trace: self.input.as_ref().map(|input| narrator.plot(input)),
            });
            self.history.versions.push(version);
        }
    }

    fn why_idle(&self, pass: &Pass, result: &PassResult) -> String {
        let has_promoted = self.history.steps.iter().any(|step| step.pass == "mem2reg");
        let is_loop_pass = pass.needs() > Form::Any;
        if pass.name().starts_with("print<") {
            "it only reads. No analysis is kept from one pass to the next, so an answer depends on \
             the IR alone, and never on what was asked before"
                .into()
        } else if !self.explainer.options.remarks {
            "reasons are recorded only under `Options::remarks`".into()
        } else if !result.remarks.is_empty() {
            "its earlier refusals still hold".into()
        } else if is_loop_pass && self.cost.loops == 0 {
            "there is no loop".into()
        } else if is_loop_pass && !has_promoted && loads_a_slot_in_a_loop(&self.current) {
            format!("it cannot follow variables in memory; {PROMOTE}")
        } else {
            "there was nothing to do".into()
        }
    }
}

fn loads_a_slot_in_a_loop(function: &Function) -> bool {
    let flow = Flow::new(function);
    let mut homes = promotable_loads(function).into_iter().filter_map(|it| function.block_of(it));
    homes.any(|home| flow.loop_of(home).is_some())
}

fn insts_in_loops<'f>(flow: &'f Flow) -> impl Iterator<Item = &'f Inst> {
    let blocks = flow.order().iter().filter(|&&block| flow.loop_of(block).is_some());
    blocks.flat_map(|&block| flow.function().insts(block)).map(|(_, inst)| inst)
}

fn cost(function: &Function) -> Cost {
    let flow = Flow::new(function);
    Cost {
        instructions: function.all_insts().count(),
        in_loops: insts_in_loops(&flow).filter(|inst| !matches!(inst, Inst::Phi(_))).count(),
        loops: flow.loops().len(),
        carried: flow.loops().map(|l| function.phis(flow.header(l)).count()).sum(),
    }
}
