//! One test case: a random function and pipeline, how it is examined, and how a finding is written.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use mir_check::{Check, Checker, Effort, Failure, PassChecker, Subject};
use mir_interp::Program;
use mir_ir::{Diagnostic, Function, Module};
use mir_transforms::{Observer, Options, Outcome, PASSES, Pass, Pipeline, ReplaceExitValues};

use super::generate::{self, weighted};
use super::reduce::reduce;

/// The fuel for the input of a finding while it is reduced.
const REPLAY_FUEL: u64 = 1 << 15;

thread_local! {
    /// Where this thread last panicked, and why.
    pub static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// What is checked.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Focus {
    /// Each pass, the facts before the pipeline, and for every fourth function those after it
    All,
    /// Each pass
    Passes,
    /// The facts of the function as generated
    Facts,
}

pub struct Case {
    pub seed: u64,
    module: Module,
    pub function: Function,
    pub passes: String,
    /// Passes that `passes` may name besides those of the table.
    extra: Vec<Pass>,
    options: Options,
    checker: Checker,
    focus: Focus,
}

/// What became of a case.
#[derive(Default)]
pub struct Report {
    pub checks: Vec<Check>,
    /// How many loops there were before and after.
    pub loops: [usize; 2],
    /// The kinds of rewrite that were made.
    pub decisions: BTreeSet<&'static str>,
    pub finding: Option<Finding>,
}

pub struct Finding {
    /// The same for findings that are probably one fault.
    pub kind: String,
    details: Vec<String>,
    failure: Option<Box<Failure>>,
}

impl Case {
    /// The case with this seed; its pipeline is random unless `passes` is given.
    pub fn new(seed: u64, passes: Option<&str>, focus: Focus) -> Case {
        let mut rng = Rng::with_seed(seed);
        let text = generate::module(rng.fork());
        let module = mir_parser::parse(&text).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
        let mut function = module.function("f").expect("the module defines @f").clone();
        assert_eq!(mir_ssa::verify(&function), [], "{text}");
        let mut options = Options::default();
        options.remarks = true;
        if rng.u8(..3) == 0 {
            options.replace_exit_values = ReplaceExitValues::Always;
        }
        let passes = passes.map_or_else(|| random_pipeline(&mut rng), String::from);
        let promotes = passes.starts_with("default") || passes.starts_with("mem2reg");
        if focus == Focus::Facts || !promotes || rng.u8(..8) > 0 {
            mir_ssa::promote_slots(&mut function, &mut Default::default());
        }
        let passes = if focus == Focus::Facts { "verify".into() } else { passes };
        let mut effort = Effort::QUICK;
        (effort.samples, effort.exhaustive_up_to) = (24, 0);
        (effort.most_fuel, effort.least_fuel, effort.budget) = (1 << 12, 1 << 9, 1 << 14);
        Case {
            seed,
            module,
            function,
            passes,
            extra: Vec::new(),
            options,
            checker: Checker::new(effort).with_seed(seed),
            focus,
        }
    }

    fn pipeline(&self, passes: &str) -> Pipeline {
        Pipeline::parse_with(passes, &self.extra).expect("the pipeline was checked")
    }

    pub fn examine(&self) -> Report {
        self.examine_version(&self.function, &self.passes)
    }

    fn examine_version(&self, function: &Function, passes: &str) -> Report {
        catch_unwind(AssertUnwindSafe(|| self.run(function.clone(), passes))).unwrap_or_else(|_| {
            let message = LAST_PANIC.take();
            let mut lines = message.lines().map(String::from);
            let kind = lines.next().unwrap_or("panic".into());
            let finding = Finding { kind, details: lines.collect(), failure: None };
            Report { finding: Some(finding), ..Report::default() }
        })
    }

    fn run(&self, mut function: Function, passes: &str) -> Report {
        let count_loops = |function: &Function| mir_ssa::Flow::new(function).loops().len();
        let pipeline = self.pipeline(passes);
        let (program, loops_before) = (Program::new(&self.module), count_loops(&function));
        let mut watcher = PassChecker::new(&self.checker, &program, &function, &self.options);
        let facts = |watcher: &mut PassChecker| match self.focus {
            Focus::Passes => Ok(()),
            _ => watcher.check_facts().map_err(|errors| ("scalar evolution", errors)),
        };
        let mut decisions = BTreeSet::new();
        let result = facts(&mut watcher).and_then(|()| {
            let run = pipeline.run(&mut function, &self.options, &mut watcher);
            let run = run.map_err(|error| (error.pass, error.diagnostics))?;
            decisions.extend(run.remarks.iter().filter_map(|remark| match &remark.outcome {
                Outcome::Done(decision) => Some(decision.kind()),
                Outcome::Refused(_) => None,
            }));
            if run.changed {
                // Facts cost more than all the passes, and most shapes survive them.
                if self.seed.is_multiple_of(4) {
                    facts(&mut watcher)?;
                }
                mir_parser::parse(&self.text_of(&function))
                    .map_err(|errors| ("printing", errors.into()))?;
            }
            Ok(count_loops(&function))
        });
        let checks = watcher.into_checks();
        let loops = [loops_before, *result.as_ref().unwrap_or(&loops_before)];
        let finding =
            result.err().map(|(culprit, errors)| Finding::new(culprit, &errors[0], checks.last()));
        Report { checks, loops, decisions, finding }
    }

    /// The module's text with `function` in it, less the lines that it does not need.
    pub fn text_of(&self, function: &Function) -> String {
        let mut module = self.module.clone();
        module.functions_mut().for_each(|old| *old = function.clone());
        let (text, body) = (module.to_string(), function.to_string());
        let is_needed = |line: &&str| match line.split(['@', '(', ' ']).next() {
            Some("declare" | "")
                if let Some((_, name)) =
                    line.split_once('@').filter(|_| !line.starts_with(' ')) =>
            {
                body.contains(&format!("@{}", name.split(['(', ' ']).next().unwrap_or(name)))
            }
            Some("!0" | "!1") => body.contains("!llvm.loop"),
            _ => !line.ends_with("= \"\""),
        };
        let mut lines: Vec<_> = text.lines().filter(is_needed).collect();
        lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
        format!("{}\n", lines.join("\n").trim())
    }

    /// Narrows the case to one pass and a small function, and gives it as a test file.
    pub fn reduced(mut self, finding: Finding) -> String {
        if let Some(failure) = &finding.failure {
            self.checker.add_input(&self.function, failure.input.clone(), REPLAY_FUEL);
        }
        let recurs = |function: &Function, passes: &str| {
            self.examine_version(function, passes)
                .finding
                .filter(|other| other.kind == finding.kind)
        };
        let mut stages = Stages::default();
        let pipeline = self.pipeline(&format!("{},verify", self.passes));
        _ = catch_unwind(AssertUnwindSafe(|| {
            pipeline.run(&mut self.function.clone(), &self.options, &mut stages)
        }));
        let stages =
            stages.0.into_iter().filter(|(function, _)| mir_ssa::verify(function).is_empty());
        let (mut function, passes) = stages
            .flat_map(|(function, pass)| [(function.clone(), "verify"), (function, pass)])
            .find(|(function, pass)| recurs(function, pass).is_some())
            .unwrap_or((self.function.clone(), &self.passes));
        reduce(&mut function, |smaller| recurs(smaller, passes).is_some());

        let Finding { kind, details, failure } = &recurs(&function, passes).unwrap_or(finding);
        let always = self.options.replace_exit_values == ReplaceExitValues::Always;
        let option = if always { " -replexitval=always" } else { "" };
        let input =
            failure.as_ref().map(|failure| format!(" -run='{}'", failure.call)).unwrap_or_default();
        let details: String = details.iter().map(|line| format!(";   {line}\n")).collect();
        format!(
            "; Seed {}: {kind}\n{details}; RUN: mir-opt %s -passes='{passes}'{option} -check{input}\n\n{}",
            self.seed,
            self.text_of(&function)
        )
    }
}

impl Finding {
    fn new(culprit: &str, error: &Diagnostic, last: Option<&Check>) -> Finding {
        let failure = last.and_then(|check| check.verdict.failure.clone());
        let what =
            failure.as_ref().map_or("malformed IR".into(), |failure| failure.breach.to_string());
        let details = [&error.message].into_iter().chain(&error.notes).cloned().collect();
        Finding { kind: format!("{culprit}: {what}"), details, failure }
    }
}

impl Report {
    /// The passes that changed the function.
    pub fn changes(&self) -> impl Iterator<Item = &'static str> {
        self.checks.iter().filter_map(|check| match check.subject {
            Subject::Pass(pass) => Some(pass),
            _ => None,
        })
    }
}

/// The function as each pass found it.
#[derive(Default)]
struct Stages(Vec<(Function, &'static str)>);

impl Observer for Stages {
    fn before(&mut self, pass: &Pass, function: &Function) {
        self.0.push((function.clone(), pass.name()));
    }
}

fn random_pipeline(rng: &mut Rng) -> String {
    let transforms = PASSES
        .iter()
        .map(Pass::name)
        .filter(|name| !name.starts_with("print") && *name != "verify");
    let weight =
        |name| if matches!(name, "indvars" | "loop-reduce" | "closed-form") { 5 } else { 1 };
    let table: Vec<_> = transforms.map(|name| (weight(name), name)).collect();
    let length = weighted(rng, &[(3, 0), (3, 1), (2, 2), (1, 3), (1, 6)]);
    let list = (0..length).map(|_| weighted(rng, &table)).collect::<Vec<_>>().join(",");
    match length {
        0 => "default".into(),
        2 | 3 if rng.bool() => format!("loop({list})"),
        _ => list,
    }
}

#[cfg(test)]
mod tests {
    use mir_ir::{BinaryOp, Flags, Inst};

    use super::*;

    #[test]
    fn a_wrong_pass_is_found_and_reduced() {
        let reckless = Pass::new("reckless", "says that no sum wraps", |function, _| {
            let sums = function
                .all_insts()
                .filter(|(_, inst)| matches!(inst, Inst::Binary(BinaryOp::Add, _)));
            for sum in sums.map(|(sum, _)| sum).collect::<Vec<_>>() {
                function.set_flags(sum, Flags::NSW);
            }
            true
        });
        let cases = (0..20).map(|seed| Case {
            extra: vec![reckless.clone()],
            ..Case::new(seed, Some("lcssa,reckless,dce"), Focus::Passes)
        });
        let files: Vec<_> = cases
            .filter_map(|case| Some((case.examine().finding?, case)))
            .map(|(finding, case)| case.reduced(finding))
            .collect();
        assert!(files.len() >= 5, "{} findings", files.len());
        let size = |file: &&String| {
            let module = mir_parser::parse(file).unwrap();
            module.function("f").unwrap().all_insts().count()
        };
        assert!(
            files.iter().all(|file| file.contains("-passes='reckless'") && size(&file) <= 20),
            "{}",
            files.concat()
        );
        assert!(size(&files.iter().min_by_key(size).unwrap()) <= 5, "{}", files.concat());
    }
}
