//! The `mir-opt` command.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use mir_opt::Streams;

fn main() -> ExitCode {
    let (mut input, mut output, mut errors) = (io::stdin(), io::stdout(), io::stderr());
    let terminals = (output.is_terminal(), errors.is_terminal());
    let mut streams = Streams::new(&mut input, &mut output, &mut errors);
    (streams.output_is_terminal, streams.errors_is_terminal) = terminals;
    mir_opt::run(std::env::args_os(), streams).code().into()
}
