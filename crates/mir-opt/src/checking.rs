//! `-check`, `-check-against` and `-run`: the modes that keep the whole module, to interpret it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use indicatif::{ParallelProgressIterator, ProgressBar};
use mir_check::{Check, Checker, Effort, PassChecker, Subject, Tally};
use mir_interp::Program;
use mir_ir::{Diagnostic, Function, Item, Module};
use mir_parser::{Colour, Source};
use mir_ssa::FlowCache;
use mir_transforms::Observer;
use rayon::prelude::*;

use crate::explaining::Inquiry;
use crate::failure::Failure;
use crate::job::Job;
use crate::optimise::{self, Done};
use crate::output::Output;
use crate::streams::{Stream, Streams};
use crate::{files, json, running};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running and checking")]
pub(crate) struct Flags {
    /// Run a call such as '@sum(10)', after the passes if any are named [default: @main]
    #[arg(long, value_name = "CALL", num_args = 0..=1, require_equals = true, default_missing_value = "@main")]
    pub run: Vec<String>,

    /// How many instructions a call of -run may execute
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    pub fuel: u64,

    /// Hold each pass and each scalar-evolution fact against runs
    #[arg(long)]
    pub check: bool,

    /// Check that the functions of FILE refine those of the input; no pass runs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["check", "passes", "output"])]
    pub check_against: Option<PathBuf>,

    /// How hard a check tries
    #[arg(long, value_name = "EFFORT", default_value = "thorough")]
    check_effort: Level,

    /// Picks the random inputs of a check
    #[arg(long, value_name = "N", default_value_t = 0)]
    check_seed: u64,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Level {
    Quick,
    Thorough,
}

impl Flags {
    /// Whether any of these modes is asked for.
    pub(crate) fn are_given(&self) -> bool {
        self.check || self.replace_output()
    }

    /// Whether their report is the main result, so that IR is written only to a file.
    pub(crate) fn replace_output(&self) -> bool {
        !self.run.is_empty() || self.check_against.is_some()
    }
}

pub(crate) fn run(job: &Job, streams: &mut Streams) -> Result<(), Failure> {
    let flags = &job.arguments.checking;
    let original = job.module(job.source)?;
    let program = Program::new(&original);
    let effort = match flags.check_effort {
        Level::Quick => Effort::QUICK,
        Level::Thorough => Effort::THOROUGH,
    };
    let mut checker = Checker::new(effort).with_seed(flags.check_seed);
    for call in &flags.run {
        let (function, input) = running::parse(call, &original, &program)?;
        checker.add_input(function, input, flags.fuel);
    }
    let inquiry = Inquiry::new(job, &original, &program)?;
    let session = Session { job, original: &original, program: &program, checker, inquiry };
    if let Some(path) = &flags.check_against {
        return session.compare_with(path, streams);
    }
    let (module, outputs) = session.optimise(streams)?;
    running::run(job, &module, streams)?;
    Output::commit_all(outputs, streams)
}

struct Session<'a> {
    job: &'a Job<'a>,
    original: &'a Module,
    program: &'a Program<'a>,
    checker: Checker,
    inquiry: Inquiry<'a>,
}

/// What was checked of one function, and on how many inputs.
pub(crate) struct Checked {
    pub function: String,
    /// A pass, or the analysis; `None` for the function as a whole.
    pub subject: Option<String>,
    pub tally: Tally,
}

impl Checked {
    fn new(function: &Function, subject: Option<&str>, tally: Tally) -> Self {
        Self { function: function.name().into(), subject: subject.map(Into::into), tally }
    }
}

type Lines = Vec<Checked>;

impl Session<'_> {
    /// Does `work` for each item in parallel. Its errors point into `source`.
    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        (source, streams): (&Source, &mut Streams),
        work: impl Fn(&I) -> Result<T, Vec<Diagnostic>> + Send + Sync,
    ) -> Result<Vec<T>, Failure> {
        let progress = match streams.errors_is_terminal {
            true => ProgressBar::new(items.len() as u64),
            false => ProgressBar::hidden(),
        };
        let results = items.par_iter().map(work).progress_with(progress.clone());
        let results: Vec<_> = self.job.threads.install(|| results.collect());
        progress.finish_and_clear();
        let errors: Vec<_> =
            results.iter().filter_map(|result| result.as_ref().err()).flatten().cloned().collect();
        if errors.is_empty() {
            return Ok(results.into_iter().flatten().collect());
        }
        if self.job.arguments.explaining.is_json() {
            streams.write(self.job.reports, &json::failure(source, &errors))?;
            if self.job.reports == Stream::Errors {
                return Err(Failure::Drawn(String::new()));
            }
        }
        Err(self.job.refuse(source, errors))
    }

    /// Runs the pipeline, checked and explained as is asked for, and returns the new module
    /// with the IR and the page, which wait until nothing more can fail.
    fn optimise(&self, streams: &mut Streams) -> Result<(Module, Vec<Output<'_>>), Failure> {
        let Self { job, inquiry, .. } = self;
        let is_checked = job.arguments.checking.check;
        let results = self.each(self.original.items(), (job.source, streams), |original| {
            let mut item = original.clone();
            let (Item::Function(input), Item::Function(function)) = (original, &mut item) else {
                let done = optimise::item(job, &mut item, FlowCache::default())?;
                return Ok((item, done, Lines::new(), None));
            };
            let (mut recorder, nobody) = (inquiry.recorder(input), &mut ());
            let observer = recorder.as_mut().map_or(nobody as &mut dyn Observer, |it| it);
            let (done, lines) = match is_checked && job.arguments.explaining.select(input) {
                true => self.checked(function, observer)?,
                false => (
                    optimise::function(job, function, FlowCache::default(), observer)?,
                    Lines::new(),
                ),
            };
            let answers = inquiry.answer([input, function], recorder);
            Ok((item, done, lines, answers))
        })?;
        let (items, parts, lines, answers): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            results.into_iter().collect();
        let answers: Vec<_> = answers.into_iter().flatten().collect();
        inquiry.check_name(&answers)?;
        let mut results = optimise::Results::new(job)?;
        parts.into_iter().for_each(|part| results.add(part));
        let page = inquiry.page(&answers)?;
        let ir = results.finish(job, streams)?;
        let lines: Lines = lines.into_iter().flatten().collect();
        let (checks, colour) = (is_checked.then_some(&lines[..]), streams.colour(job.reports));
        streams.write(job.reports, &inquiry.report(&answers, checks, colour))?;
        let mut module = Module::new(self.original.context().clone());
        items.into_iter().for_each(|item| module.push(item));
        Ok((module, page.into_iter().chain(ir).collect()))
    }

    fn checked(
        &self,
        function: &mut Function,
        recorder: &mut dyn Observer,
    ) -> Result<(Done, Lines), Vec<Diagnostic>> {
        let mut watcher =
            PassChecker::new(&self.checker, self.program, function, &self.job.options);
        watcher.check_all_facts()?;
        let done = optimise::function(
            self.job,
            function,
            FlowCache::default(),
            &mut (&mut watcher as &mut dyn Observer, recorder),
        )?;
        let (mut lines, mut facts) = (Lines::new(), Tally::default());
        for Check { subject, verdict, .. } in watcher.into_checks() {
            match subject {
                Subject::Pass(pass) => {
                    lines.push(Checked::new(function, Some(pass), verdict.tally))
                }
                _ => facts.add(&verdict.tally),
            }
        }
        if facts.tried() > 0 {
            lines.push(Checked::new(function, Some("scalar evolution"), facts));
        }
        Ok((done, lines))
    }

    fn compare_with(&self, path: &Path, streams: &mut Streams) -> Result<(), Failure> {
        let input = files::read(Some(path), streams)?;
        let source = Source::decode(&input.name, &input.bytes);
        let other = self.job.module(&source)?;
        let counterpart = self.program.counterpart(&other);
        let namesakes: rustc_hash::FxHashMap<_, _> =
            other.functions().map(|new| (new.name(), new)).collect();
        let selected = |function: &&Function| self.job.arguments.explaining.select(function);
        let functions: Vec<_> = self.original.functions().filter(selected).collect();
        if !functions.is_empty() && !functions.iter().any(|old| namesakes.contains_key(old.name()))
        {
            let message = format!(
                "{} defines none of the functions of {}",
                source.name(),
                self.job.source.name()
            );
            return Err(Failure::new(message, "functions are paired by name"));
        }
        let lines = self.each(&functions, (&source, streams), |old| {
            let Some(new) = namesakes.get(old.name()) else {
                let absent = format!("not defined in {}", source.name());
                return Ok(Checked::new(old, Some(&absent), Tally::default()));
            };
            let heading = format!("@{} does not refine the original", old.name());
            if signature(old) != signature(new) {
                let error =
                    Diagnostic::new(new.header().span, format!("{heading}: its type differs"));
                return Err(vec![error.with_note(format!("the original is `{}`", signature(old)))]);
            }
            let verdict = self.checker.rewrite(&self.program.load(old), &counterpart.load(new));
            match verdict.failure {
                Some(failure) => Err(vec![failure.diagnostic(heading)]),
                None => Ok(Checked::new(old, None, verdict.tally)),
            }
        })?;
        streams.write(self.job.reports, &self.inquiry.report(&[], Some(&lines), Colour::Off))
    }
}

/// `i32 (ptr, i64)`
fn signature(function: &Function) -> String {
    let name = |ty| function.context().type_name(ty);
    let parameters: Vec<_> =
        function.parameters().iter().map(|&value| name(function.ty(value))).collect();
    format!("{} ({})", name(function.header().returns), parameters.join(", "))
}

pub(crate) fn report(checks: &[Checked]) -> String {
    let (mut text, mut passed, mut unjudged) = (String::new(), 0, 0);
    for Checked { function, subject, tally } in checks {
        let subject = subject.as_ref().map(|subject| format!(": {subject}")).unwrap_or_default();
        _ = writeln!(text, "@{function}{subject}: {tally}");
        *(if tally.judged > 0 { &mut passed } else { &mut unjudged }) += 1;
    }
    text + &format!("checks: {passed} passed, {unjudged} not judged\n")
}
