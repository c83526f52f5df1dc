//! The ways in which a run ends early.

use mir_parser::Colour;

use crate::streams::{Stream, Streams};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// All went well.
    Success = 0,
    /// The input was bad, a check failed, or a file could not be read or written.
    Failure = 1,
    /// The command line was wrong.
    Usage = 2,
}

impl Status {
    /// The exit code.
    pub fn code(self) -> u8 {
        self as u8
    }
}

/// Why a run stops.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Something with no place in the source.
    Plain { status: Status, message: String, help: String },
    /// Errors that are already drawn; see [`Job::refuse`](crate::Job::refuse).
    Drawn(String),
    /// A refusal by clap, or a request for help or the version.
    Clap(clap::Error),
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        Failure::Clap(error)
    }
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Failure::Plain { status: Status::Failure, message: message.into(), help: help.into() }
    }

    pub(crate) fn usage(message: impl Into<String>, help: impl Into<String>) -> Self {
        Failure::Plain { status: Status::Usage, message: message.into(), help: help.into() }
    }

    pub(crate) fn report(self, streams: &mut Streams) -> Status {
        let (status, stream, text) = match self {
            Failure::Plain { status, message, help } => {
                (status, Stream::Errors, format!("error: {message}\n  = help: {help}\n"))
            }
            Failure::Drawn(text) => (Status::Failure, Stream::Errors, text),
            Failure::Clap(error) => {
                let (status, stream) = if error.use_stderr() {
                    (Status::Usage, Stream::Errors)
                } else {
                    (Status::Success, Stream::Output)
                };
                let text = error.render();
                (
                    status,
                    stream,
                    if streams.colour(stream) == Colour::On {
                        text.ansi().to_string()
                    } else {
                        text.to_string()
                    },
                )
            }
        };
        // There is nowhere left to tell of a failure to write this.
        _ = streams.write(stream, &text);
        status
    }
}
