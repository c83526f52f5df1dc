//! The main mode: each function is read, optimised and printed by one thread, and then dropped.

use mir_ir::{Declarations, Diagnostic, Function, Item};
use mir_ssa::FlowCache;
use mir_transforms::Observer;

use crate::failure::Failure;
use crate::files;
use crate::job::Job;
use crate::output::Output;
use crate::streams::Streams;
use crate::watchers::{Findings, Watchers};

/// What is kept of one part of the module.
#[derive(Default)]
pub(crate) struct Done {
    text: String,
    declarations: Declarations,
    findings: Findings,
}

pub(crate) fn run(job: &Job, streams: &mut Streams) -> Result<(), Failure> {
    let mut results = Results::new(job)?;
    job.each_item(
        job.source,
        |mut part, flows| item(job, &mut part, flows),
        |done| results.add(done),
    )?;
    results.finish(job, streams)?.map_or(Ok(()), |ir| ir.commit(streams))
}

/// What is left of the parts that are done.
pub(crate) struct Results<'a> {
    ir: Option<Output<'a>>,
    declarations: Declarations,
    findings: Findings,
}

impl<'a> Results<'a> {
    pub(crate) fn new(job: &Job<'a>) -> Result<Self, Failure> {
        let path = files::named(job.arguments.output.as_deref());
        let ir = job.arguments.writes_ir().then(|| Output::new(path)).transpose()?;
        Ok(Self { ir, declarations: Declarations::default(), findings: Findings::default() })
    }

    /// Adds the next part in the order of the text.
    pub(crate) fn add(&mut self, done: Done) {
        if let Some(ir) = &mut self.ir {
            ir.push(done.text);
        }
        self.declarations.merge(done.declarations);
        self.findings.merge(done.findings);
    }

    /// Shows the reports, and returns the IR, which is still to be committed.
    pub(crate) fn finish(
        mut self,
        job: &Job,
        streams: &mut Streams,
    ) -> Result<Option<Output<'a>>, Failure> {
        self.findings.show(job, streams)?;
        if let Some(ir) = &mut self.ir {
            ir.push(self.declarations.to_string());
        }
        Ok(self.ir)
    }
}

pub(crate) fn item(job: &Job, item: &mut Item, flows: FlowCache) -> Result<Done, Vec<Diagnostic>> {
    match item {
        Item::Function(body) => function(job, body, flows, &mut ()),
        Item::Text(text) => Ok(Done { text: std::mem::take(text), ..Done::default() }),
        _ => unreachable!("the reader makes only functions and text"),
    }
}

/// Optimises and prints one function, under the eyes of `checker` too.
pub(crate) fn function(
    job: &Job,
    function: &mut Function,
    flows: FlowCache,
    checker: &mut dyn Observer,
) -> Result<Done, Vec<Diagnostic>> {
    let mut watchers = Watchers::new(job);
    let mut report =
        job.run_passes(function, flows, &mut (&mut watchers as &mut dyn Observer, checker))?;
    let explaining = &job.arguments.explaining;
    if explaining.is_json() || !explaining.select(function) {
        report.output.clear();
    }
    let mut done = Done { findings: watchers.finish(report), ..Done::default() };
    if job.arguments.writes_ir() {
        done.text.reserve(function.value_capacity() * 64);
        function.print(&mut done.text, &mut done.declarations);
    }
    Ok(done)
}
