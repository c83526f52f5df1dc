//! Drawing a diagnostic on the lines of source that it is about.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use mir_ir::{Diagnostic, Span};

use crate::{Position, Source};

/// The most bytes that are underlined on one line. A long line is trimmed only outside its mark.
const LONGEST_MARK: usize = 76;
/// The bytes of a long line that are kept on each side of the marks: more than can be shown.
const MARGIN: usize = 1000;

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

impl Source<'_> {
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
            None => group.element(Origin::path(self.name())),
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
            [1 + column - first.column, column].map(|at| format!("{}:{line}:{at}", self.name()));
        drawn.replacen(&counted, &real, 1)
    }

    /// A long line is trimmed well only round one mark, so the others become notes.
    fn drawable(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let is_on_long_line = |span| self.line_around(self.mark(span).start).len() > MARGIN;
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
        let [earliest, latest] = [all.start.saturating_sub(MARGIN), all.end + MARGIN]
            .map(|at| self.text().floor_char_boundary(at));
        self.line_around(all.start).start.max(earliest)..self.line_around(all.end).end.min(latest)
    }

    fn snippet<'a>(
        &'a self,
        diagnostic: &'a Diagnostic,
        shown: Range<usize>,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let related = diagnostic.related.iter();
        let local = |span| self.mark(span).start - shown.start..self.mark(span).end - shown.start;
        Snippet::source(&self.text()[shown.clone()])
            .path(self.name())
            .line_start(self.position_of(shown.start).line)
            .annotation(AnnotationKind::Primary.span(local(diagnostic.span)))
            .annotations(
                related
                    .map(|(span, label)| AnnotationKind::Context.span(local(*span)).label(label)),
            )
    }
}
