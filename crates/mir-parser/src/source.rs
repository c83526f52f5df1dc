//! A file's text, and diagnostics drawn on it.

use std::borrow::Cow;
use std::sync::OnceLock;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use mir_grammar::{Token, Tokens};
use mir_ir::{Diagnostic, Span};

use crate::lower::error;

/// The most bytes that are underlined on one line. A long line is trimmed only outside its mark.
const LONGEST_MARK: usize = 76;

/// The text of a module, and the name by which messages call it.
#[derive(Clone, Debug)]
pub struct Source<'t> {
    name: String,
    text: Cow<'t, str>,
    /// Whether some bytes were no text, and became U+FFFD.
    lossy: bool,
    /// Where each line break is, once a position has been asked for.
    breaks: OnceLock<Vec<usize>>,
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
        Self { name: name.into(), text: text.into(), lossy: false, breaks: OnceLock::new() }
    }

    /// Decodes UTF-8, or what a byte-order mark announces. See [`Source::check_encoding`].
    pub fn decode(name: &str, bytes: &'t [u8]) -> Self {
        let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
        Self { name: name.into(), text, lossy, breaks: OnceLock::new() }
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
        let at = self.text.floor_char_boundary(span.start as usize);
        let breaks =
            self.breaks.get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect());
        let line = 1 + breaks.partition_point(|&newline| newline < at);
        Position { line, column: 1 + self.text[self.line_start(at)..at].chars().count() }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Draws a diagnostic with its lines of source, and ends with a line break.
    pub fn render(&self, diagnostic: &Diagnostic, level: Level, colour: Colour) -> String {
        use annotate_snippets::Level as Kind;
        let kind = match level {
            Level::Error => Kind::ERROR,
            Level::Warning => Kind::WARNING,
            Level::Note => Kind::NOTE,
        };
        let group = Group::with_title(kind.primary_title(&diagnostic.message));
        let group = match diagnostic.span.is_nowhere() {
            true => group.element(Origin::path(&self.name)),
            false => group.element(self.snippet(diagnostic)),
        };
        let notes = diagnostic.notes.iter().map(|note| Kind::NOTE.message(note));
        let group = group
            .elements(notes.chain(diagnostic.help.iter().map(|help| Kind::HELP.message(help))));
        let renderer = if colour == Colour::On { Renderer::styled() } else { Renderer::plain() };
        // A trimmed line comes out a few columns wider than is asked, and must fit in 100.
        renderer.term_width(96).render(&[group]) + "\n"
    }

    /// Only the lines that matter, since drawing takes time for each line that it is given.
    fn snippet<'a>(
        &'a self,
        diagnostic: &'a Diagnostic,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let text = self.text();
        let range = |span: Span| {
            let start = text.floor_char_boundary(span.start as usize);
            let end = text.ceil_char_boundary(span.end as usize);
            let is_cut = end - start > LONGEST_MARK && !text[start..end].contains('\n');
            start..if is_cut { text.floor_char_boundary(start + LONGEST_MARK) } else { end }
        };
        let related = diagnostic.related.iter().filter(|(span, _)| !span.is_nowhere());
        let all = related.clone().fold(range(diagnostic.span), |all, &(span, _)| {
            all.start.min(range(span).start)..all.end.max(range(span).end)
        });
        let start = self.line_start(all.start);
        let end = text[all.end..].find('\n').map_or(text.len(), |rest| all.end + rest + 1);
        let local = |span| range(span).start - start..range(span).end - start;
        Snippet::source(&text[start..end])
            .path(&self.name)
            .line_start(self.position(Span { start: start as u32, end: start as u32 }).line)
            .annotation(AnnotationKind::Primary.span(local(diagnostic.span)))
            .annotations(
                related
                    .map(|(span, label)| AnnotationKind::Context.span(local(*span)).label(label)),
            )
    }
}
