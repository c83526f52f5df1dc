//! A file's text, and diagnostics drawn on it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use mir_grammar::{Token, Tokens};
use mir_ir::{Diagnostic, Span};

use crate::lower::error;

/// The most bytes that are underlined on one line. A long line is trimmed only outside its mark.
const LONGEST_MARK: usize = 76;
/// The bytes of a long line that are kept on each side of the marks: more than can be shown.
const MARGIN: usize = 1000;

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

/// The offsets that turn another into a line and a column, without reading the line.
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

/// How grave a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// The run fails.
    Error,
    /// Something is doubtful.
    Warning,
    /// Something is worth knowing.
    Note,
}

/// Whether to write a terminal's colour codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Colour {
    /// Plain text.
    #[default]
    Off,
    /// With colours.
    On,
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

    fn position_of(&self, at: usize) -> Position {
        let (index, (line, start)) = (self.index(), self.index().line(at));
        Position { line, column: 1 + index.characters_before(at) - index.characters_before(start) }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(&self.text))
    }

    /// Draws a diagnostic with its lines of source, and ends with a line break.
    pub fn render(&self, diagnostic: &Diagnostic, level: Level, colour: Colour) -> String {
        use annotate_snippets::Level as Kind;
        let kind = match level {
            Level::Error => Kind::ERROR,
            Level::Warning => Kind::WARNING,
            Level::Note => Kind::NOTE,
        };
        let diagnostic = &self.drawable(diagnostic);
        let group = Group::with_title(kind.primary_title(&diagnostic.message));
        let shown = (!diagnostic.span.is_nowhere()).then(|| self.surroundings(diagnostic));
        let group = match shown.clone() {
            None => group.element(Origin::path(&self.name)),
            Some(shown) => group.element(self.snippet(diagnostic, shown)),
        };
        let notes = diagnostic.notes.iter().map(|note| Kind::NOTE.message(note));
        let group = group
            .elements(notes.chain(diagnostic.help.iter().map(|help| Kind::HELP.message(help))));
        let renderer = if colour == Colour::On { Renderer::styled() } else { Renderer::plain() };
        // A trimmed line comes out a few columns wider than is asked, and must fit in 100.
        let drawn = renderer.term_width(96).render(&[group]) + "\n";
        // The renderer counts columns from the start of what it is given.
        let Position { line, column } = self.position(diagnostic.span);
        let first = shown.map(|shown| self.position_of(shown.start));
        let Some(first) = first.filter(|first| first.line == line) else { return drawn };
        let [counted, real] =
            [1 + column - first.column, column].map(|at| format!("{}:{line}:{at}", self.name));
        drawn.replacen(&counted, &real, 1)
    }

    /// A long line is trimmed well only round one mark, so the others become notes.
    fn drawable(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let is_on_long_line = |span| {
            let (line, start) = self.index().line(self.mark(span).start);
            self.index().line_starts.get(line).unwrap_or(&self.text.len()) - start > MARGIN
        };
        let mut drawable = diagnostic.clone();
        drawable.related.retain(|(span, _)| !span.is_nowhere());
        let is_apart = |(span, _): &mut (Span, String)| {
            is_on_long_line(*span) || is_on_long_line(diagnostic.span)
        };
        for (span, label) in drawable.related.extract_if(.., is_apart) {
            let Position { line, column } = self.position(span);
            drawable.notes.push(format!("line {line}, column {column}: {label}"));
        }
        drawable
    }

    /// The bytes that are underlined for `span`.
    fn mark(&self, span: Span) -> Range<usize> {
        let text = self.text();
        let start = text.floor_char_boundary(span.start as usize);
        let end = text.ceil_char_boundary(span.end as usize);
        let is_cut = end - start > LONGEST_MARK && !text[start..end].contains('\n');
        start..if is_cut { text.floor_char_boundary(start + LONGEST_MARK) } else { end }
    }

    /// Only the text around the marks, since drawing takes time for all that it is given.
    fn surroundings(&self, diagnostic: &Diagnostic) -> Range<usize> {
        let related = diagnostic.related.iter();
        let all = related
            .map(|&(span, _)| self.mark(span))
            .fold(self.mark(diagnostic.span), |a, b| a.start.min(b.start)..a.end.max(b.end));
        let (text, (_, line_start)) = (self.text(), self.index().line(all.start));
        let start = line_start.max(text.floor_char_boundary(all.start.saturating_sub(MARGIN)));
        let after = &text[all.end..text.floor_char_boundary(all.end + MARGIN)];
        start..all.end + after.find('\n').map_or(after.len(), |newline| newline + 1)
    }

    fn snippet<'a>(
        &'a self,
        diagnostic: &'a Diagnostic,
        shown: Range<usize>,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let related = diagnostic.related.iter();
        let local = |span| self.mark(span).start - shown.start..self.mark(span).end - shown.start;
        Snippet::source(&self.text[shown.clone()])
            .path(&self.name)
            .line_start(self.position_of(shown.start).line)
            .annotation(AnnotationKind::Primary.span(local(diagnostic.span)))
            .annotations(
                related
                    .map(|(span, label)| AnnotationKind::Context.span(local(*span)).label(label)),
            )
    }
}
