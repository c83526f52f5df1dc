//! A syntax tree together with the tokens that it is about.

use crate::Span;
use crate::tree::Run;

/// One item, or one statement of a body.
#[derive(Debug)]
pub struct Phrase<'a, T> {
    /// The tree, which other phrases with the same kinds of tokens may share.
    pub tree: &'a T,
    /// Where its tokens are.
    pub places: Places<'a>,
}

/// Where each token of a phrase is in the module's text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Places<'a>(pub(crate) &'a [Span]);

impl Places<'_> {
    /// From the first byte of `run` to its last.
    #[inline]
    pub fn of(self, run: Run) -> Span {
        Span { start: self.0[run.start as usize].start, end: self.0[run.end as usize - 1].end }
    }
}
