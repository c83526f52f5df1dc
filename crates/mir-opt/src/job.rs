//! What every mode of the command builds on: reading functions in parallel, running the pipeline on
//! one, and writing results.
//!
//! Results are gathered in the order of the text, so nothing depends on the number of threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mir_ir::{Context, Diagnostic, Function, Item, Module};
use mir_parser::{Colour, Level, MAX_ERRORS, Source, Threads};
use mir_ssa::FlowCache;
use mir_transforms::{Observer, Options, Pipeline, Report};
use textwrap::WordSplitter;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::files;
use crate::streams::{Stream, Streams};

/// What is left of 100 columns beside a margin and `= note: `.
const NOTE_WIDTH: usize = 86;

/// One run of the command on one input.
pub(crate) struct Job<'a> {
    pub arguments: &'a Arguments,
    pub source: &'a Source<'a>,
    pub pipeline: Pipeline,
    pub options: Options,
    /// Where reports go: to standard output, unless the IR does.
    pub reports: Stream,
    pub threads: rayon::ThreadPool,
    error_colour: Colour,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        arguments: &'a Arguments,
        pipeline: Pipeline,
        source: &'a Source,
        threads: rayon::ThreadPool,
        streams: &Streams,
    ) -> Self {
        let prints_ir =
            arguments.writes_ir() && files::named(arguments.output.as_deref()).is_none();
        let reports = if prints_ir { Stream::Errors } else { Stream::Output };
        let (options, error_colour) = (arguments.options(), streams.colour(Stream::Errors));
        Self { arguments, source, pipeline, options, reports, threads, error_colour }
    }

    /// Reads each part of `source`, verifies it if it is a function, and hands it to `work` with the
    /// verifier's flow, all on some thread. The results go to `sink` in order.
    pub(crate) fn each_item<T: Send>(
        &self,
        source: &Source,
        work: impl Fn(Item, FlowCache) -> Result<T, Vec<Diagnostic>> + Sync,
        sink: impl FnMut(T) + Send,
    ) -> Result<Arc<Context>, Failure> {
        source.check_encoding().map_err(|error| self.refuse(source, vec![*error]))?;
        let verified = |item| {
            let mut flows = FlowCache::default();
            let errors = match &item {
                // A flow needs a block, and the grammar allows no body without one.
                Item::Function(function) => flows.flow(function).verify(),
                _ => Vec::new(),
            };
            if errors.is_empty() { work(item, flows) } else { Err(errors) }
        };
        // Woken from outside the pool, all its threads tend to start on one core and take turns.
        let parse = || mir_parser::parse_each(source.text(), self, verified, sink);
        self.threads.install(parse).map_err(|errors| {
            files::source_code_advice(source.name(), source.text())
                .unwrap_or_else(|| self.refuse(source, errors.into()))
        })
    }

    /// Reads and verifies all of `source`, and keeps it.
    pub(crate) fn module(&self, source: &Source) -> Result<Module, Failure> {
        let mut items = Vec::new();
        let mut module =
            Module::new(self.each_item(source, |item, _| Ok(item), |item| items.push(item))?);
        items.into_iter().for_each(|item| module.push(item));
        Ok(module)
    }

    /// Runs the pipeline on one function. A crash becomes an error that names the function.
    pub(crate) fn run_passes(
        &self,
        function: &mut Function,
        flows: FlowCache,
        observer: &mut dyn Observer,
    ) -> Result<Report, Vec<Diagnostic>> {
        match catch_unwind(AssertUnwindSafe(|| {
            self.pipeline.run_with(function, flows, &self.options, observer)
        })) {
            Ok(Ok(report)) => Ok(report),
            Ok(Err(error)) => {
                let note = format!("found in `@{}` at the pass `{}`", function.name(), error.pass);
                Err(error
                    .diagnostics
                    .into_iter()
                    .map(|diagnostic| diagnostic.with_note(&note))
                    .collect())
            }
            Err(_) => {
                let error = Diagnostic::new(
                    function.header().span,
                    "internal error: a pass crashed on this function",
                );
                Err(vec![
                    error.with_help("this is a fault in mir-opt; please report it with the input"),
                ])
            }
        }
    }

    /// Draws errors in `source`.
    pub(crate) fn refuse(&self, source: &Source, mut errors: Vec<Diagnostic>) -> Failure {
        let room = textwrap::Options::new(NOTE_WIDTH).word_splitter(WordSplitter::NoHyphenation);
        for note in errors.iter_mut().flat_map(|error| &mut error.notes) {
            *note = textwrap::fill(note, &room);
        }
        let mut drawn: Vec<_> = errors
            .iter()
            .map(|error| source.render(error, Level::Error, self.error_colour))
            .collect();
        drawn.extend(
            (errors.len() == MAX_ERRORS)
                .then(|| format!("error: stopped after {MAX_ERRORS} errors\n")),
        );
        Failure::Drawn(drawn.join("\n"))
    }
}

pub(crate) fn start_threads(arguments: &Arguments) -> Result<rayon::ThreadPool, Failure> {
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.unwrap_or(0).into())
        .start_handler(|_| make_room_on_the_heap())
        .stack_size(16 << 20);
    threads.build().map_err(|error| {
        Failure::new(format!("cannot start threads: {error}"), "ask for fewer with `-j`")
    })
}

/// glibc grows a thread's heap by one system call for every few pages, and soon gives them back.
/// Freeing one large block tells it to keep that much, and a second makes the heap so large at once.
/// Neither is touched, so they take no memory.
fn make_room_on_the_heap() {
    for _ in 0..2 {
        let mut block = Vec::<u8>::new();
        _ = block.try_reserve_exact(8 << 20);
        std::hint::black_box(block);
    }
}

impl Threads for Job<'_> {
    fn broadcast(&self, work: impl Fn() + Sync) {
        self.threads.broadcast(|_| work());
    }
}
