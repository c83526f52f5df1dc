//! The `mir-opt` command, as a function. This is the one crate that touches files and threads.
//!
//! ```
//! use mir_opt::{Status, Streams, run};
//!
//! let mut input = "define i8 @f() { %slot = alloca i8  ret i8 7 }".as_bytes();
//! let (mut output, mut errors) = (Vec::new(), Vec::new());
//! let status = run(["mir-opt", "-passes=mem2reg"], Streams::new(&mut input, &mut output, &mut errors));
//!
//! assert_eq!(status, Status::Success);
//! assert_eq!(output, b"define i8 @f() {\n  ret i8 7\n}\n");
//! ```

mod arguments;
mod checking;
mod explaining;
mod failure;
mod files;
mod job;
mod json;
mod optimise;
mod output;
mod running;
mod spellings;
mod streams;
mod timing;
mod watchers;

use std::ffi::OsString;
use std::fmt::Write;

use clap::CommandFactory;
use mir_parser::Source;
use mir_transforms::{DEFAULT_PIPELINE, PASSES};

use crate::arguments::Arguments;
use crate::failure::Failure;
pub use crate::failure::Status;
use crate::job::Job;
use crate::streams::Stream;
pub use crate::streams::Streams;

/// Runs the command. The first of the `arguments` is its name.
pub fn run(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    mut streams: Streams,
) -> Status {
    let outcome = spellings::parse(arguments.into_iter().map(Into::into));
    match outcome.and_then(|arguments| execute(&arguments, &mut streams)) {
        Ok(()) => Status::Success,
        Err(failure) => failure.report(&mut streams),
    }
}

fn execute(arguments: &Arguments, streams: &mut Streams) -> Result<(), Failure> {
    if arguments.print_passes {
        return streams.write(Stream::Output, &list_of_passes());
    }
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "mir-opt", &mut script);
        return streams.write(Stream::Output, &String::from_utf8_lossy(&script));
    }
    let pipeline = arguments.pipeline()?;
    // The threads get ready while the file is read.
    let threads = job::start_threads(arguments)?;
    let input = files::read(arguments.input.as_deref(), streams)?;
    let source = Source::decode(&input.name, &input.bytes);
    let job = Job::new(arguments, pipeline, &source, threads, streams);

    // Each mode is a module with one entry point.
    if arguments.checking.are_given() || arguments.explaining.are_given() {
        return checking::run(&job, streams);
    }
    optimise::run(&job, streams)
}

fn list_of_passes() -> String {
    let width = PASSES.iter().map(|pass| pass.name().len()).max().unwrap_or(0);
    let mut list = String::new();
    for pass in PASSES {
        _ = writeln!(list, "{:width$}  {}", pass.name(), pass.about());
    }
    list + &format!("\ndefault = {DEFAULT_PIPELINE}\n")
}
