//! The flags that watch passes. Each has a field in [`Watchers`], which sees one function go through
//! the pipeline, and leaves what it learnt in [`Findings`].

use mir_ir::{Diagnostic, Function};
use mir_transforms::{Observer, Pass, PassResult, Report};

use crate::failure::Failure;
use crate::job::Job;
use crate::streams::{Stream, Streams};
use crate::timing::{Stopwatch, Times};

/// The observers that the command line asks for.
pub(crate) struct Watchers {
    stopwatch: Option<Stopwatch>,
    verifier: Option<Verifier>,
}

/// What was learnt of some functions, in the order of the text.
#[derive(Default)]
pub(crate) struct Findings {
    report: String,
    times: Times,
}

impl Watchers {
    pub(crate) fn new(job: &Job) -> Self {
        Self {
            stopwatch: job.arguments.time_passes.then(Stopwatch::new),
            verifier: job.arguments.verify_each.then_some(Verifier),
        }
    }

    /// The first is closest to the pass, so that the stopwatch does not time the others.
    fn each(&mut self) -> impl DoubleEndedIterator<Item = &mut dyn Observer> {
        fn observer(watcher: &mut Option<impl Observer>) -> Option<&mut dyn Observer> {
            watcher.as_mut().map(|watcher| watcher as _)
        }
        [observer(&mut self.stopwatch), observer(&mut self.verifier)].into_iter().flatten()
    }

    pub(crate) fn finish(self, report: Report) -> Findings {
        Findings {
            report: report.output,
            times: self.stopwatch.map(Stopwatch::finish).unwrap_or_default(),
        }
    }
}

impl Observer for Watchers {
    fn before(&mut self, pass: &Pass, function: &Function) {
        self.each().rev().for_each(|watcher| watcher.before(pass, function));
    }

    fn after(
        &mut self,
        pass: &Pass,
        function: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        self.each().try_for_each(|watcher| watcher.after(pass, function, result))
    }
}

impl Findings {
    /// Adds those of later functions.
    pub(crate) fn merge(&mut self, later: Findings) {
        self.report += &later.report;
        self.times.merge(later.times);
    }

    pub(crate) fn show(self, job: &Job, streams: &mut Streams) -> Result<(), Failure> {
        streams.write(job.reports, &self.report)?;
        if job.arguments.time_passes {
            streams.write(Stream::Errors, &self.times.to_string())?;
        }
        Ok(())
    }
}

/// `-verify-each`
struct Verifier;

impl Observer for Verifier {
    fn after(
        &mut self,
        _: &Pass,
        function: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        let errors = if result.changed { mir_ssa::verify(function) } else { Vec::new() };
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}
