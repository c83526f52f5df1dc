//! Running a pipeline on a function.
//!
//! One loop serves every pass: it establishes the form that the pass needs, runs it, and tells the
//! observer. It trusts no pass to keep a form. After any change it checks again, which costs a sweep.

use mir_ir::{Diagnostic, Function};
use mir_ssa::{FlowCache, lifetimes};

use crate::pipeline::Step;
use crate::table::{LCSSA, LOOP_SIMPLIFY};
use crate::{Form, Options, Pass, PassContext, Pipeline, Remark};

/// How often a `loop(...)` group runs at most.
const MAX_ROUNDS: usize = 4;

/// Watches each pass of a run, those that establish a form included. `()` watches nothing.
pub trait Observer {
    /// Called just before `pass` runs.
    fn before(&mut self, _pass: &Pass, _function: &Function) {}

    /// Called just after `pass` has run. An error ends the run.
    fn after(
        &mut self,
        _pass: &Pass,
        _function: &Function,
        _result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        Ok(())
    }
}

impl Observer for () {}

/// Two observers, of which the first is closer to the pass.
impl Observer for (&mut dyn Observer, &mut dyn Observer) {
    fn before(&mut self, pass: &Pass, function: &Function) {
        self.1.before(pass, function);
        self.0.before(pass, function);
    }

    fn after(
        &mut self,
        pass: &Pass,
        function: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        self.0.after(pass, function, result)?;
        self.1.after(pass, function, result)
    }
}

/// What one pass did.
#[derive(Debug)]
#[non_exhaustive]
pub struct PassResult<'a> {
    /// Whether it changed the function.
    pub changed: bool,
    /// Its remarks, if [`Options::remarks`] asks for them.
    pub remarks: &'a [Remark],
}

/// What a whole run did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// Whether it changed the function.
    pub changed: bool,
    /// What the printers wrote.
    pub output: String,
    /// The remarks of every pass in turn, if [`Options::remarks`] asks for them.
    pub remarks: Vec<Remark>,
}

/// A run that `verify` or the observer ended.
#[derive(Debug, thiserror::Error)]
#[error("a check failed at pass `{pass}`{}", first_cause(diagnostics))]
#[non_exhaustive]
pub struct PassError {
    /// The last pass that ran.
    pub pass: &'static str,
    /// What was found.
    pub diagnostics: Vec<Diagnostic>,
}

fn first_cause(diagnostics: &[Diagnostic]) -> String {
    diagnostics.first().map(|first| format!(": {first}")).unwrap_or_default()
}

impl Pipeline {
    /// Runs the passes on `function`, which [`mir_ssa::verify`] must accept.
    pub fn run(
        &self,
        function: &mut Function,
        options: &Options,
        observer: &mut dyn Observer,
    ) -> Result<Report, PassError> {
        self.run_with(function, FlowCache::default(), options, observer)
    }

    /// The same, for a caller that has computed the flow of `function` already.
    #[doc(hidden)]
    pub fn run_with(
        &self,
        function: &mut Function,
        flows: FlowCache,
        options: &Options,
        observer: &mut dyn Observer,
    ) -> Result<Report, PassError> {
        let (cx, has_stray_marker) =
            (PassContext::new(options), lifetimes::has_stray_marker(function));
        let mut runner = Runner { function, cx, observer, form: Form::Any, has_stray_marker };
        runner.cx.flows = flows;
        runner.cx.keep_numbers(runner.function);
        runner.steps(&self.steps)?;
        let PassContext { changed, output, remarks, .. } = runner.cx;
        Ok(Report { changed, output, remarks })
    }
}

struct Runner<'a> {
    function: &'a mut Function,
    cx: PassContext<'a>,
    observer: &'a mut dyn Observer,
    /// The form that the function is known to be in.
    form: Form,
    /// Any edit may tie such a lifetime marker to a slot, so the first edit removes them all.
    has_stray_marker: bool,
}

impl Runner<'_> {
    /// Returns whether the steps made progress. Establishing a form is not progress.
    fn steps(&mut self, steps: &[Step]) -> Result<bool, PassError> {
        let mut progress = false;
        for step in steps {
            match step {
                Step::Once(pass) => {
                    self.cx.blocks_before_forms = self.function.block_capacity();
                    self.establish(pass.needs())?;
                    progress |= self.pass(pass)? & !std::mem::take(&mut self.cx.has_settled);
                }
                Step::Repeat(group) => {
                    self.cx.loop_groups += 1;
                    for _ in 0..MAX_ROUNDS {
                        if !self.steps(group)? {
                            break;
                        }
                        progress = true;
                    }
                    self.cx.loop_groups -= 1;
                }
            }
        }
        Ok(progress)
    }

    fn establish(&mut self, wanted: Form) -> Result<(), PassError> {
        for (form, pass) in [(Form::SimpleLoops, &LOOP_SIMPLIFY), (Form::Lcssa, &LCSSA)] {
            if self.form < form && form <= wanted {
                self.pass(pass)?;
                self.form = form;
            }
        }
        Ok(())
    }

    fn pass(&mut self, pass: &Pass) -> Result<bool, PassError> {
        let earlier = self.cx.remarks.len();
        self.cx.pass = pass.name();
        self.observer.before(pass, self.function);
        let changed = pass.run(self.function, &mut self.cx);
        if changed {
            (self.cx.changed, self.form) = (true, Form::Any);
            if std::mem::take(&mut self.has_stray_marker) {
                lifetimes::remove_markers(self.function);
            }
            self.cx.keep_numbers(self.function);
        }
        let result = PassResult { changed, remarks: &self.cx.remarks[earlier..] };
        let verdict = match std::mem::take(&mut self.cx.errors) {
            errors if errors.is_empty() => self.observer.after(pass, self.function, &result),
            errors => Err(errors),
        };
        verdict.map_err(|diagnostics| PassError { pass: pass.name(), diagnostics })?;
        Ok(changed)
    }
}
