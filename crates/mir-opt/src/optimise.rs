//! The main mode: each function is read, optimised and printed by one thread, and then dropped.

use mir_ir::{Declarations, Diagnostic, Function, Item};
use mir_transforms::Observer;

use crate::failure::Failure;
use crate::job::Job;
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
    let (_, parts) = job.map_items(job.source, |mut part| item(job, &mut part))?;
    finish(job, parts, streams)
}

/// Shows the reports and writes the IR.
pub(crate) fn finish(job: &Job, parts: Vec<Done>, streams: &mut Streams) -> Result<(), Failure> {
    let (mut texts, mut declarations, mut findings) =
        (Vec::new(), Declarations::default(), Findings::default());
    for part in parts {
        texts.push(part.text);
        declarations.merge(part.declarations);
        findings.merge(part.findings);
    }
    texts.push(declarations.to_string());
    findings.show(job, streams)?;
    job.write_ir(&texts, streams)
}

pub(crate) fn item(job: &Job, item: &mut Item) -> Result<Done, Vec<Diagnostic>> {
    match item {
        Item::Function(body) => function(job, body, &mut ()),
        Item::Text(text) => Ok(Done { text: std::mem::take(text), ..Done::default() }),
        _ => unreachable!("the reader makes only functions and text"),
    }
}

/// Optimises and prints one function, under the eyes of `checker` too.
pub(crate) fn function(
    job: &Job,
    function: &mut Function,
    checker: &mut dyn Observer,
) -> Result<Done, Vec<Diagnostic>> {
    let mut watchers = Watchers::new(job);
    let report = job.run_passes(function, &mut (&mut watchers as &mut dyn Observer, checker))?;
    let mut done = Done { findings: watchers.finish(report), ..Done::default() };
    if job.arguments.writes_ir() {
        done.text.reserve(function.value_capacity() * 48);
        function.print(&mut done.text, &mut done.declarations);
        done.text.shrink_to_fit();
    }
    Ok(done)
}
