//! Positions in the source text, and complaints tied to them.

/// A range of bytes in the module's text. The default is nowhere: IR that was built, not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// Whether this points at no text.
    pub fn is_nowhere(self) -> bool {
        self == Self::default()
    }
}

/// Something to tell the user about a place in the source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// Where.
    pub span: Span,
    /// What, in one line.
    pub message: String,
    /// Other places that matter, each with its label.
    pub related: Vec<(Span, String)>,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A message at `span`. One that quotes a huge name or type loses its middle.
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        const KEPT_AT_EACH_END: usize = 500;
        let mut message: String = message.into();
        if message.len() > 3 * KEPT_AT_EACH_END {
            let [head, tail] = [KEPT_AT_EACH_END, message.len() - KEPT_AT_EACH_END]
                .map(|at| message.floor_char_boundary(at));
            message = format!("{} ... {}", &message[..head], &message[tail..]);
        }
        Self { span, message, related: Vec::new(), notes: Vec::new(), help: None }
    }

    /// Points at a second place too.
    pub fn with_related(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    /// Adds a fact.
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Suggests a fix.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}
