//! The unit of every explanation: a sentence, its place in the source, and the sentences behind it.

use std::fmt::Debug;

use mir_ir::{Span, Value};
use mir_ssa::Loop;
use serde::Serialize;

use crate::{Explainer, Narrator};

/// A place in the input.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
    /// The place in the C or Rust source, if there is debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Note {
    pub topic: &'static str,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Note>,
}

impl Note {
    pub const HELP: &str = "help";

    pub fn new(topic: &'static str, text: impl Into<String>) -> Self {
        Self { topic, text: text.into(), position: None, details: Vec::new() }
    }

    pub fn because(text: impl Into<String>) -> Self {
        Self::new("because", text)
    }

    /// What would lift a refusal.
    pub fn help(text: impl Into<String>) -> Self {
        Self::new(Self::HELP, text)
    }

    pub fn at(self, position: Option<Position>) -> Self {
        Self { position, ..self }
    }

    pub fn with(mut self, details: impl IntoIterator<Item = Note>) -> Self {
        self.details.extend(details);
        self
    }
}

/// `may-wrap` for `MayWrap { .. }`: how JSON names a reason.
pub(crate) fn kind_of(variant: &impl Debug) -> String {
    let mut kind = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        kind.extend((letter.is_ascii_uppercase() && !kind.is_empty()).then_some('-'));
        kind.push(letter.to_ascii_lowercase());
    }
    kind
}

/// `1 trip`, `2 trips`
pub(crate) fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// `1 loop(s)` as `1 loop`, and `2 loop(s)` as `2 loops`.
pub(crate) fn with_plurals(sentence: &str) -> String {
    let settled = |piece: &str| {
        let Some(stem) = piece.strip_suffix("(s)") else { return piece.into() };
        let number = stem.rsplit(' ').find(|word| word.starts_with(char::is_numeric));
        format!("{stem}{}", if number == Some("1") { "" } else { "s" })
    };
    sentence.split_inclusive("(s)").map(settled).collect()
}

impl Explainer<'_> {
    /// `location` is a `!dbg` node, or empty.
    pub(crate) fn position(&self, span: Span, location: &str) -> Option<Position> {
        let start = (!span.is_nowhere()).then(|| self.source.position(span))?;
        let origin = self.debug.position(location);
        Some(Position { line: start.line, column: start.column, origin, span })
    }
}

impl Narrator<'_> {
    pub(crate) fn position(&self, value: Value) -> Option<Position> {
        self.explainer.position(self.function.span(value), self.function.location(value))
    }

    pub(crate) fn loop_position(&self, l: Loop) -> Option<Position> {
        let span = self.function.block_span(self.flow.header(l));
        self.explainer.position(span, self.loop_location(l))
    }
}
