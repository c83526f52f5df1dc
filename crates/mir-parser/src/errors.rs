//! What reading a module fails with.

use std::error::Error;
use std::fmt;
use std::ops::Deref;

use mir_ir::Diagnostic;

use crate::{Position, Source};

/// The errors of a text, in its order. It displays the first, with its line and column, and
/// [`Source::render`] draws any of them.
#[derive(Clone, Debug)]
pub struct ParseError {
    /// Never empty.
    diagnostics: Vec<Diagnostic>,
    first: Position,
}

impl ParseError {
    pub(crate) fn new(text: &str, diagnostics: Vec<Diagnostic>) -> Self {
        Self { first: Source::new("", text).position(diagnostics[0].span), diagnostics }
    }
}

impl Deref for ParseError {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<ParseError> for Vec<Diagnostic> {
    fn from(error: ParseError) -> Self {
        error.diagnostics
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}: {}", self.first.line, self.first.column, self[0])?;
        match self.len() - 1 {
            0 => Ok(()),
            more => write!(out, " (and {more} more)"),
        }
    }
}

impl Error for ParseError {}
