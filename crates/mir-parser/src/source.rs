//! A file's text, and the lines and columns of places in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use mir_grammar::{Token, Tokens};
use mir_ir::{Diagnostic, Span};

use crate::lower::error;

/// The text of a module, and the name by which messages call it.
#[derive(Clone, Debug)]
pub struct Source<'t> {
    name: String,
    text: Cow<'t, str>,
    /// Whether some bytes were no text, and became U+FFFD.
    lossy: bool,
    /// Made when a position is first asked for.
    index: OnceLock<Index>,
}

/// What it takes to turn an offset into a line and a column, without reading the line.
#[derive(Clone, Debug)]
struct Index {
    line_starts: Vec<usize>,
    /// The bytes that go on with a character, and so take no column.
    continuations: Vec<u32>,
}

impl Index {
    fn new(text: &str) -> Index {
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
        let inside = (0..text.len() as u32).filter(|&at| !text.is_char_boundary(at as usize));
        Index {
            line_starts: [0].into_iter().chain(later).collect(),
            continuations: inside.collect(),
        }
    }

    /// The number of the line that holds `at`, and where it starts.
    fn line(&self, at: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|&start| start <= at);
        (line, self.line_starts[line - 1])
    }

    fn characters_before(&self, at: usize) -> usize {
        at - self.continuations.partition_point(|&inside| (inside as usize) < at)
    }
}

/// A place in a text, as an editor counts: from 1, and in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl<'t> Source<'t> {
    /// A text that is already decoded.
    pub fn new(name: &str, text: &'t str) -> Self {
        Self { name: name.into(), text: text.into(), lossy: false, index: OnceLock::new() }
    }

    /// Decodes UTF-8, or what a byte-order mark announces. See [`Source::check_encoding`].
    pub fn decode(name: &str, bytes: &'t [u8]) -> Self {
        let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
        Self { name: name.into(), text, lossy, index: OnceLock::new() }
    }

    /// Fails if decoding damaged anything but comments.
    pub fn check_encoding(&self) -> Result<(), Box<Diagnostic>> {
        let end = if self.lossy { self.text.len() as u32 } else { 0 };
        let tokens = Tokens::new(&self.text, mir_grammar::Span { start: 0, end });
        // The grammar refuses a stray character in its own words.
        let mut spans = tokens.filter(|&(token, _)| token != Token::Invalid).map(|(_, span)| span);
        let damaged =
            |span: &mir_grammar::Span| span.of(&self.text).contains(char::REPLACEMENT_CHARACTER);
        spans.find(damaged).map_or(Ok(()), |span| {
            let help = "save the file as UTF-8, or write each such byte as an escape like `\\E9`";
            Err(error(span, "this string holds bytes that are not UTF-8").with_help(help).into())
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, to which spans refer.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where `span` starts.
    pub fn position(&self, span: Span) -> Position {
        self.position_of(self.text.floor_char_boundary(span.start as usize))
    }

    pub(crate) fn position_of(&self, at: usize) -> Position {
        let (index, (line, start)) = (self.index(), self.index().line(at));
        Position { line, column: 1 + index.characters_before(at) - index.characters_before(start) }
    }

    /// The bytes of the line that holds `at`, with its line break.
    pub(crate) fn line_around(&self, at: usize) -> Range<usize> {
        let (line, start) = self.index().line(at);
        start..self.index().line_starts.get(line).copied().unwrap_or(self.text.len())
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(&self.text))
    }
}
