//! `-explain`, `-why` and the other questions. None of them changes the passes, the IR or where it
//! goes; they need the whole module, so they ride on the session of [`checking`](crate::checking).

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use mir_explain::{Detail, Explainer, Facts, Focus, History, Recorder, Trace};
use mir_interp::{Input, Program};
use mir_ir::{Function, Module};
use mir_parser::Colour;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::checking::Checked;
use crate::failure::Failure;
use crate::job::Job;
use crate::output::Output;
use crate::streams::Stream;
use crate::{json, running};

#[derive(Debug, clap::Args)]
#[group(id = "explaining")]
#[command(next_help_heading = "Explaining")]
pub(crate) struct Flags {
    /// Explain each loop, or one %value, after the passes if any are named
    #[arg(long, value_name = "%NAME", conflicts_with = "check_against", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    explain: Option<String>,

    /// Show what each pass decided or refused, and what that cost
    #[arg(long, conflicts_with = "check_against")]
    why: bool,

    /// Run a call such as '@sum(5)', and list each recurrence beside its formula
    #[arg(long, value_name = "CALL", conflicts_with = "check_against")]
    trace: Vec<String>,

    /// Show a diff for each pass
    #[arg(long, conflicts_with = "check_against")]
    print_changed: bool,

    /// Print the control-flow graph for Graphviz, after the passes if any are named
    #[arg(long, conflicts_with = "check_against")]
    dot_cfg: bool,

    /// Write a page that shows the passes, the graphs and the recurrences
    #[arg(long, value_name = "FILE", conflicts_with = "check_against", value_parser = PathBufValueParser::new().try_map(page_path))]
    html: Option<PathBuf>,

    /// Report only on these functions; the passes still run on all
    #[arg(long, value_name = "NAME,...")]
    func: Vec<String>,

    /// The form of explanations and check results
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Flags {
    pub(crate) fn are_given(&self) -> bool {
        self.ask_anything() || !self.func.is_empty() || self.is_json()
    }

    fn ask_anything(&self) -> bool {
        let of_passes = self.why || self.print_changed || self.html.is_some();
        of_passes || self.explain.is_some() || self.dot_cfg || !self.trace.is_empty()
    }

    pub(crate) fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Whether `-func` lets reports speak of `function`.
    pub(crate) fn select(&self, function: &Function) -> bool {
        self.func.is_empty() || self.functions().any(|name| name == bare(function.name()))
    }

    /// The names after `-func`. A comma in quotes is part of a name.
    fn functions(&self) -> impl Iterator<Item = &str> {
        self.func.iter().flat_map(|list| {
            let mut is_quoted = false;
            let separates = move |character| {
                is_quoted ^= character == '"';
                character == ',' && !is_quoted
            };
            list.split(separates).map(bare)
        })
    }
}

/// In `mir-opt -html sum.ll`, the page would take the place of what was meant to be the input.
/// Nor does a page go to standard output.
fn page_path(page: PathBuf) -> Result<PathBuf, &'static str> {
    let is_mistake =
        page.extension().is_some_and(|it| it == "ll" || it == "ir") || page == Path::new("-");
    if is_mistake { Err("this names the page to write, as in `-html=page.html`") } else { Ok(page) }
}

/// Where `path` leads, even if the file is not there yet.
fn resolve(path: &Path) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let path =
        std::iter::successors(std::path::absolute(path).ok(), follow).take(MAX_LINKS).last()?;
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder)
}

/// Whether writing `page` would destroy one of the `others`, or a file that is no markup.
fn is_in_the_way(page: &Path, others: [&Option<PathBuf>; 2]) -> bool {
    let first_byte = || {
        let mut first = [0];
        File::open(page).and_then(|mut file| file.read_exact(&mut first)).ok().map(|()| first[0])
    };
    let mut others = others.into_iter().flatten().filter_map(|other| resolve(other));
    others.any(|other| Some(other) == resolve(page))
        || page.is_file() && first_byte().is_some_and(|it| it != b'<')
}

fn bare(name: &str) -> &str {
    name.trim_start_matches('@').trim_matches('"')
}

/// The questions of the command line, about one module.
pub(crate) struct Inquiry<'a> {
    job: &'a Job<'a>,
    flags: &'a Flags,
    explainer: Explainer<'a>,
    /// The name after `-explain=`, with its `%`.
    name: Option<String>,
    calls: Vec<(&'a Function, Input)>,
    on_page: FxHashSet<&'a str>,
}

/// What was learnt of one function.
#[derive(Serialize)]
pub(crate) struct Answers {
    name: String,
    #[serde(flatten)]
    facts: Option<Facts>,
    #[serde(flatten)]
    history: Option<History>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    traces: Vec<Trace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dot: Option<String>,
    /// A value that is named after the one that `-explain` asks about.
    #[serde(skip)]
    namesake: Option<String>,
}

impl<'a> Inquiry<'a> {
    pub(crate) fn new(
        job: &'a Job,
        module: &'a Module,
        program: &'a Program,
    ) -> Result<Self, Failure> {
        let flags = &job.arguments.explaining;
        if let Some(page) = &flags.html
            && is_in_the_way(page, [&job.arguments.input, &job.arguments.output])
        {
            return Err(Failure::new(
                format!("the page would replace `{}`, which is no page", page.display()),
                "give it a name of its own, as in `-html=page.html`",
            ));
        }
        let names = || module.functions().map(|function| bare(function.name()));
        if let Some(name) = flags.functions().find(|&it| names().all(|name| name != it)) {
            return Err(running::no_function(name, module));
        }
        if flags.is_json() && !job.arguments.checking.run.is_empty() {
            return Err(Failure::usage(
                "`-run` has no JSON form",
                "`-trace` runs a call too, and has",
            ));
        }
        if flags.is_json() && job.arguments.time_passes && job.reports == Stream::Errors {
            return Err(Failure::usage(
                "the times and the JSON would both go to standard error",
                "give `-o FILE` or `-disable-output`",
            ));
        }
        let calls = flags.trace.iter().map(|call| running::parse(call, module, program));
        let calls: Vec<_> = calls.collect::<Result<_, _>>()?;
        if let Some((callee, _)) = calls.iter().find(|(callee, _)| !flags.select(callee)) {
            return Err(Failure::usage(
                format!("`-trace` calls `@{}`, which `-func` leaves out", callee.name()),
                "name it in `-func` too",
            ));
        }
        let selected = module.functions().filter(|it| flags.html.is_some() && flags.select(it));
        let name = flags.explain.as_deref().filter(|name| !name.is_empty());
        Ok(Self {
            job,
            flags,
            explainer: Explainer::new(job.source, program, &job.options),
            name: name.map(|name| match name.starts_with(['%', '@']) {
                true => name.into(),
                false => format!("%{name}"),
            }),
            calls,
            on_page: mir_explain::choose_for_page(&selected.collect::<Vec<_>>())
                .into_iter()
                .collect(),
        })
    }

    fn inputs(&self, function: &Function) -> impl Iterator<Item = &Input> {
        let calls = self.calls.iter().filter(|(callee, _)| callee.name() == function.name());
        calls.map(|(_, input)| input)
    }

    /// What is to watch the passes on `function`, if anything.
    pub(crate) fn recorder(&self, function: &Function) -> Option<Recorder<'_>> {
        let detail = match self.flags {
            flags if !flags.select(function) => return None,
            _ if self.on_page.contains(function.name()) => Detail::Versions,
            Flags { print_changed: true, .. } => Detail::Changes,
            Flags { why: true, .. } => Detail::Remarks,
            _ => return None,
        };
        Some(self.explainer.recorder(function, detail, self.inputs(function).next().cloned()))
    }

    /// The answers for a function that was read as `input`, and that the passes made `output`.
    pub(crate) fn answer(
        &self,
        [input, output]: [&Function; 2],
        recorder: Option<Recorder>,
    ) -> Option<Answers> {
        let (flags, arguments) = (self.flags, self.job.arguments);
        let function = if arguments.passes.is_empty() { input } else { output };
        let is_bare_json =
            flags.is_json() && !flags.ask_anything() && !arguments.checking.are_given();
        let focus = match &self.name {
            Some(name) => Some(Focus::Name(name)),
            None if flags.explain.is_none() && !is_bare_json => None,
            None if flags.is_json() => Some(Focus::Everything),
            None => Some(Focus::Loops),
        };
        flags.select(function).then(|| Answers {
            name: function.name().into(),
            facts: focus.map(|focus| self.explainer.facts(function, focus)),
            history: recorder.map(Recorder::finish),
            traces: self
                .inputs(function)
                .map(|input| self.explainer.trace(function, input))
                .collect(),
            dot: flags.dot_cfg.then(|| mir_explain::dot_cfg(function)),
            namesake: self.name.as_ref().and_then(|name| namesake(function, name)),
        })
    }

    /// Fails if `-explain` names something that no function has.
    pub(crate) fn check_name(&self, answers: &[Answers]) -> Result<(), Failure> {
        let Some(name) = self.name.as_ref().filter(|_| has_no_facts(answers)) else {
            return Ok(());
        };
        let message = format!("there is no value or loop `{name}`");
        if let Some(meant) = answers.iter().find_map(|answers| answers.namesake.as_ref()) {
            return Err(Failure::usage(message, format!("did you mean `{meant}`?")));
        }
        let help = match self.job.arguments.passes.is_empty() {
            _ if name.starts_with('@') => {
                "`-func` picks a function, and `-explain` alone lists its loops"
            }
            true => "`-explain` alone lists the loops; to ask about new code, name the passes",
            false => "names are looked up after the passes; `-print-changed` shows what those did",
        };
        Err(Failure::usage(message, help))
    }

    /// The page of `-html`, which is still to be committed.
    pub(crate) fn page(&self, answers: &[Answers]) -> Result<Option<Output<'a>>, Failure> {
        let Some(path) = &self.flags.html else { return Ok(None) };
        let (shown, left_out): (Vec<_>, Vec<_>) =
            answers.iter().partition(|answers| self.on_page.contains(&*answers.name));
        let histories: Vec<_> =
            shown.iter().filter_map(|answers| answers.history.as_ref()).collect();
        let left_out: Vec<_> = left_out.iter().map(|answers| &*answers.name).collect();
        let mut output = Output::new(Some(path))?;
        output.push(mir_explain::page(self.job.source.name(), &histories, &left_out));
        Ok(Some(output))
    }

    /// All that was asked for, in the form that was asked for.
    pub(crate) fn report(
        &self,
        answers: &[Answers],
        checks: Option<&[Checked]>,
        colour: Colour,
    ) -> String {
        if self.flags.is_json() {
            return json::report(self.job.source, answers, checks);
        }
        let mut text = String::new();
        for Answers { facts, history, traces, dot, .. } in answers {
            if let Some(history) = history {
                text.extend(self.flags.print_changed.then(|| history.render_changes(colour)));
                text.extend(
                    self.flags.why.then(|| history.render_remarks(self.job.source, colour)),
                );
            }
            text.extend(facts.iter().map(|facts| facts.render(colour)));
            text.extend(traces.iter().map(|trace| trace.render(colour)));
            text.extend(dot.as_deref());
        }
        if (self.flags.explain.is_some() || self.flags.why) && answers.is_empty() {
            text += "there is no function with a body to explain\n";
        } else if self.flags.explain.is_some() && has_no_facts(answers) {
            text += "there is no loop to explain; `-explain=%NAME` explains a value\n";
        }
        text + &checks.map(crate::checking::report).unwrap_or_default()
    }
}

/// The first value such as `%i.0`, which is what `mem2reg` makes of the variable `%i`.
fn namesake(function: &Function, name: &str) -> Option<String> {
    let (names, start) = (function.names(), format!("{name}."));
    function.all_insts().map(|(value, _)| names.value(value)).find(|it| it.starts_with(&start))
}

fn has_no_facts(answers: &[Answers]) -> bool {
    answers.iter().all(|answers| answers.facts.as_ref().is_none_or(Facts::is_empty))
}
