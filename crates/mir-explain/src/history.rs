//! Watching a pipeline run: each pass, its remarks in words, its cost and its diff.

use mir_interp::Input;
use mir_ir::{Diagnostic, Function, Id, Inst, Value};
use mir_scev::NoExitValue;
use mir_ssa::{Flow, Loop};
use mir_transforms::{Decision, Form, Observer, Outcome, Pass, PassResult, Refusal, Subject};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::causes::PROMOTE;
use crate::diff::{Change, Listing, Row, tie};
use crate::graph::{Node, nodes};
use crate::note::{Note, Position, block_location, kind_of, with_plurals};
use crate::{Explainer, Facts, Focus, Narrator, Trace};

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
pub(crate) struct Remark {
    pub kind: String,
    pub done: bool,
    pub subject: String,
    pub text: String,
    pub position: Option<Position>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Version {
    parameters: Vec<String>,
    lines: Vec<String>,
    blocks: Vec<Node>,
    facts: Facts,
    trace: Option<Trace>,
}

/// An observer of a pipeline that writes a [`History`]. The run must collect remarks.
pub struct Recorder<'a> {
    explainer: &'a Explainer<'a>,
    detail: Detail,
    /// The run to plot.
    input: Option<Input>,
    /// The function as the next pass will find it.
    current: Function,
    cost: Cost,
    /// The refusals so far. A pass that runs again does not repeat them.
    refusals: FxHashSet<(&'static str, String, String)>,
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
        let (current, refusals) = (function.clone(), FxHashSet::default());
        let mut recorder =
            Recorder { explainer: self, detail, input, current, cost, refusals, history };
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
        let is_new = |remark: &&mir_transforms::Remark| match &remark.outcome {
            Outcome::Refused(why) => {
                self.refusals.insert((remark.pass, format!("{:?}", remark.subject), kind_of(why)))
            }
            Outcome::Done(_) => true,
        };
        let news: Vec<_> = result.remarks.iter().filter(is_new).collect();
        let remarks = match news.is_empty() {
            true => Vec::new(),
            false => self.explainer.narrate(&self.current, |narrator| {
                news.iter().map(|remark| narrator.remark(remark)).collect()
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
                step.diff = self.diff(function, &news);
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
        let is_slot = |(_, inst): (Value, &Inst)| matches!(inst, Inst::Alloca(..));
        let has_promoted = self.history.steps.iter().any(|step| step.pass == "mem2reg");
        let is_loop_pass = pass.needs() > Form::Any;
        if pass.name().starts_with("print<") {
            "it only reads. No analysis is kept from one pass to the next, so an answer depends on \
             the IR alone, and never on what was asked before"
                .into()
        } else if !result.remarks.is_empty() {
            "its earlier refusals still hold".into()
        } else if is_loop_pass && self.cost.loops == 0 {
            "there is no loop".into()
        } else if is_loop_pass && !has_promoted && self.current.all_insts().any(is_slot) {
            format!("it cannot follow variables in memory; {PROMOTE}")
        } else {
            "it found nothing to do".into()
        }
    }
}

fn cost(function: &Function) -> Cost {
    let flow = Flow::new(function);
    let in_loops = flow.order().iter().filter(|&&block| flow.loop_of(block).is_some());
    let in_loops = in_loops.flat_map(|&block| function.insts(block));
    Cost {
        instructions: function.all_insts().count(),
        in_loops: in_loops.filter(|(_, inst)| !matches!(inst, Inst::Phi(_))).count(),
        loops: flow.loops().len(),
        carried: flow.loops().map(|l| function.phis(flow.header(l)).count()).sum(),
    }
}

impl Narrator<'_> {
    /// Words a remark of the pass that ran on this version of the function.
    fn remark(&self, remark: &mir_transforms::Remark) -> Remark {
        let function = self.function;
        let (done, kind, sentence) = match &remark.outcome {
            Outcome::Done(decision) => (true, kind_of(decision), decision.to_string()),
            Outcome::Refused(refusal) => (false, kind_of(refusal), refusal.to_string()),
        };
        let sentence = with_plurals(&sentence);
        // A pass works in rounds, so its subject may be something that it made itself.
        let (value, l, subject, location) = match remark.subject {
            Subject::Value(value)
                if value.index() < function.value_capacity()
                    && let Some(block) = function.block_of(value) =>
            {
                let subject = match function.inst(value).is_some_and(Inst::is_terminator) {
                    true => format!("the branch in {}", self.names.block(block)),
                    false if function.ty(value) == mir_ir::Type::Void => {
                        format!("`{}`", self.brief(value))
                    }
                    false => self.names.value(value),
                };
                (Some(value), self.flow.loop_of(block), subject, function.location(value))
            }
            Subject::Loop(header)
                if header.index() < function.block_capacity() && function.has_block(header) =>
            {
                let subject = format!("loop {}", self.names.block(header));
                (None, self.flow.loop_headed_by(header), subject, block_location(function, header))
            }
            _ if remark.name.is_empty() => (None, None, "new code".into(), ""),
            _ => (None, None, format!("%{}", remark.name), ""),
        };
        let (text, help) = match sentence.split_once("; help: ") {
            Some((text, help)) => (text.into(), Some(Note::help(help))),
            None => (sentence, None),
        };
        let mut notes = self.background(&remark.outcome, value, l).unwrap_or_default();
        notes.extend(help);
        Remark {
            kind,
            done,
            subject,
            text,
            position: self.explainer.position(remark.span, location),
            notes,
        }
    }

    fn known_exit_value(&self, value: Value, l: Loop) -> Option<Note> {
        let e = self.scev.exit_value(value, l).ok()?;
        Some(self.exit_value(value, l).with(self.glossary(e)))
    }

    /// The facts on which an outcome rests. It is about `value`, or else about the loop `l`.
    fn background(
        &self,
        outcome: &Outcome,
        value: Option<Value>,
        l: Option<Loop>,
    ) -> Option<Vec<Note>> {
        use {Decision as Did, Outcome::Done, Outcome::Refused};
        let leaving = || self.carried_out(value?).or(value.zip(l));
        Some(match outcome {
            Done(Did::ExitValue) | Refused(Refusal::TooLarge | Refusal::TooCostly { .. }) => {
                let (inside, l) = leaving()?;
                vec![self.known_exit_value(inside, l)?]
            }
            Done(Did::ClosedForm { .. }) => {
                let (_, exit) = *self.flow.exit_edges(l?).first()?;
                let results = self.function.phis(exit).filter_map(|(phi, _)| self.carried_out(phi));
                results.filter_map(|(inside, l)| self.known_exit_value(inside, l)).collect()
            }
            Refused(Refusal::Varies { .. }) => {
                let (inside, l) = leaving()?;
                let Err(NoExitValue::Varies(culprit)) = self.scev.exit_value(inside, l) else {
                    return None;
                };
                self.why_unknown(culprit)
            }
            Done(Did::Widened { .. }) => self.promises(value.filter(|&it| self.is_recurrence(it))?),
            Done(Did::ProvedFlag { flag }) => {
                let promises = self.promises(value.filter(|&it| self.is_recurrence(it))?);
                promises.into_iter().find(|note| note.topic == *flag)?.details
            }
            Done(Did::ReplacedTest { .. }) => {
                self.scev.counts(l?).exact().ok()?;
                self.count_notes(l?)
            }
            Refused(Refusal::NoCount | Refusal::MayNotEnd) => vec![self.why_no_count(l?)?],
            _ => return None,
        })
    }
}
