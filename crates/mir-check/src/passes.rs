//! Checking a function after each pass of a pipeline.

use std::fmt;

use mir_interp::Program;
use mir_ir::{Diagnostic, Function};
use mir_scev::Scev;
use mir_ssa::Flow;
use mir_transforms::{Observer, Options, Pass, PassResult};

use crate::{Checker, Verdict};

/// What a [`Check`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// The change that this pass made.
    Pass(&'static str),
    /// The scalar-evolution facts, after this pass or else of the input.
    Facts(Option<&'static str>),
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Pass(pass) => write!(out, "pass `{pass}`"),
            Subject::Facts(None) => write!(out, "scalar evolution"),
            Subject::Facts(Some(pass)) => write!(out, "scalar evolution after `{pass}`"),
        }
    }
}

/// One check of a function, with its verdict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What was checked.
    pub subject: Subject,
    /// What was found.
    pub verdict: Verdict,
}

/// Watches a pipeline run on one function, and ends it at the first pass that leaves the function
/// malformed, does not refine it, or changes it and says that it has not.
#[derive(Debug)]
pub struct PassChecker<'a> {
    checker: &'a Checker,
    program: &'a Program<'a>,
    options: &'a Options,
    previous: Function,
    /// The pass that made `previous`.
    last_pass: Option<&'static str>,
    checks_facts: bool,
    checks: Vec<Check>,
}

impl<'a> PassChecker<'a> {
    /// For a run that starts from `function`, whose calls go to `program`.
    pub fn new(
        checker: &'a Checker,
        program: &'a Program<'a>,
        function: &Function,
        options: &'a Options,
    ) -> Self {
        let previous = function.clone();
        Self {
            checker,
            program,
            options,
            previous,
            last_pass: None,
            checks_facts: false,
            checks: Vec::new(),
        }
    }

    /// Checks the facts of the function as it is now, and from now on after each change.
    pub fn check_all_facts(&mut self) -> Result<(), Vec<Diagnostic>> {
        self.checks_facts = true;
        self.check_facts()
    }

    /// The checks that were made, in order. Only the last can have failed.
    ///
    /// A pass that leaves malformed IR, or hides a change, is stopped before any check is made:
    /// only the pipeline's error tells of that.
    pub fn into_checks(self) -> Vec<Check> {
        self.checks
    }

    /// Checks the facts of the function as it is now.
    pub fn check_facts(&mut self) -> Result<(), Vec<Diagnostic>> {
        let flow = Flow::new(&self.previous);
        let scev = Scev::with_arith_depth(&flow, self.options.max_arith_depth);
        let verdict = self.checker.facts(&scev, &self.program.load(&self.previous));
        self.record(Subject::Facts(self.last_pass), verdict)
    }

    fn record(&mut self, subject: Subject, verdict: Verdict) -> Result<(), Vec<Diagnostic>> {
        let heading = || format!("{subject} is wrong for @{}", self.previous.name());
        let error = verdict.failure.as_ref().map(|failure| vec![failure.diagnostic(heading())]);
        self.checks.push(Check { subject, verdict });
        error.map_or(Ok(()), Err)
    }
}

impl Observer for PassChecker<'_> {
    fn after(
        &mut self,
        pass: &Pass,
        function: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        let errors = mir_ssa::verify(function);
        if !errors.is_empty() {
            let note = format!("pass `{}` left @{} malformed", pass.name(), function.name());
            return Err(errors.into_iter().map(|error| error.with_note(&note)).collect());
        }
        if !result.changed {
            let message = format!(
                "pass `{}` changed @{}, and says that it has not",
                pass.name(),
                function.name()
            );
            let is_same = function.to_string() == self.previous.to_string();
            return if is_same {
                Ok(())
            } else {
                Err(vec![Diagnostic::new(function.header().span, message)])
            };
        }
        let [before, after] = [&self.previous, function].map(|version| self.program.load(version));
        let verdict = self.checker.rewrite(&before, &after);
        (self.previous, self.last_pass) = (function.clone(), Some(pass.name()));
        self.record(Subject::Pass(pass.name()), verdict)?;
        if self.checks_facts { self.check_facts() } else { Ok(()) }
    }
}
