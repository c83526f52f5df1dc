//! Standard input, output and error, which a test replaces by buffers.

use std::io::{self, BufWriter, ErrorKind, Read, Write};

use mir_parser::Colour;

use crate::failure::Failure;

/// Where a run reads and writes.
#[non_exhaustive]
pub struct Streams<'a> {
    pub(crate) input: &'a mut dyn Read,
    output: &'a mut dyn Write,
    errors: &'a mut dyn Write,
    /// Whether a person watches standard output, so that it may have colours.
    pub output_is_terminal: bool,
    /// Whether a person watches standard error, so that it may have colours and show progress.
    pub errors_is_terminal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Output,
    Errors,
}

impl<'a> Streams<'a> {
    /// Streams of which none is a terminal.
    pub fn new(
        input: &'a mut dyn Read,
        output: &'a mut dyn Write,
        errors: &'a mut dyn Write,
    ) -> Self {
        Self { input, output, errors, output_is_terminal: false, errors_is_terminal: false }
    }

    pub(crate) fn colour(&self, stream: Stream) -> Colour {
        let is_terminal = if stream == Stream::Output {
            self.output_is_terminal
        } else {
            self.errors_is_terminal
        };
        let is_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        if is_terminal && is_allowed { Colour::On } else { Colour::Off }
    }

    pub(crate) fn write(&mut self, stream: Stream, text: &str) -> Result<(), Failure> {
        self.write_all(stream, &[text])
    }

    pub(crate) fn write_all(
        &mut self,
        stream: Stream,
        texts: &[impl AsRef<str>],
    ) -> Result<(), Failure> {
        let sink = if stream == Stream::Output { &mut *self.output } else { &mut *self.errors };
        write_all(sink, texts).map_err(|error| {
            Failure::new(format!("cannot write the output: {error}"), "name a file with `-o`")
        })
    }
}

/// A closed pipe is no failure: whoever read it has seen enough, and the run's own result stands.
pub(crate) fn write_all(sink: &mut dyn Write, texts: &[impl AsRef<str>]) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    let written = texts.iter().try_for_each(|text| sink.write_all(text.as_ref().as_bytes()));
    match written.and_then(|()| sink.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
