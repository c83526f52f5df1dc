//! The main mode: each function is read, optimised and printed by one thread, and then dropped.

use mir_ir::{Declarations, Diagnostic, Function, Item};

use crate::failure::Failure;
use crate::job::Job;
use crate::streams::Streams;
use crate::watchers::{Findings, Watchers};

/// What is kept of one part of the module.
#[derive(Default)]
struct Done {
    text: String,
    declarations: Declarations,
    findings: Findings,
}

pub(crate) fn run(job: &Job, streams: &mut Streams) -> Result<(), Failure> {
    let (_, parts) = job.map_items(job.source, |item| match item {
        Item::Function(mut function) => optimise(job, &mut function),
        Item::Text(text) => Ok(Done { text, ..Done::default() }),
        _ => unreachable!("the reader makes only functions and text"),
    })?;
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

fn optimise(job: &Job, function: &mut Function) -> Result<Done, Vec<Diagnostic>> {
    let mut watchers = Watchers::new(job);
    let report = job.run_passes(function, &mut watchers)?;
    let mut done = Done { findings: watchers.finish(report), ..Done::default() };
    if !job.arguments.disable_output {
        done.text.reserve(function.value_capacity() * 48);
        function.print(&mut done.text, &mut done.declarations);
        done.text.shrink_to_fit();
    }
    Ok(done)
}
