//! What turning any syntax tree into IR needs: the module's tables, errors, and spellings.
//!
//! Much of the IR is printed from its source text. While a tree is lowered, each part that must
//! not be copied leaves an [`Edit`], and [`Lower::spell`] then copies around them:
//!
//! ```text
//! call void @free(i8* nonnull %p)      the source
//! call void _(ptr nonnull _)           its spelling, with two holes and a modern type
//! ```

use std::borrow::Cow;
use std::iter::once;
use std::str::FromStr;

use bumpalo::collections::String as BumpString;
use mir_grammar::tree::{Item, Run};
use mir_grammar::{Bump, Parser, Phrase, Places, Span, Tokens};
use mir_ir::{Context, Diagnostic, Text, Type};

use crate::names::{canonical, nearest};
use crate::syntax::refusal;
use crate::tables::Tables;

const MAX_GUESSES: usize = 3;

/// Errors are boxed because they are rare and large.
pub(crate) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

pub(crate) fn place(Span { start, end }: Span) -> mir_ir::Span {
    mir_ir::Span { start, end }
}

#[cold]
pub(crate) fn error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(place(span), message)
}

#[cold]
pub(crate) fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(error(span, message).into())
}

/// Adds a guess at what `word` should have been. The candidates are written after `sigil`.
#[cold]
pub(crate) fn suggest<'a>(
    error: Diagnostic,
    sigil: &str,
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Box<Diagnostic> {
    let guesses = nearest(word, candidates).into_iter().take(MAX_GUESSES);
    Box::new(match one_of(guesses.map(|meant| format!("`{sigil}{meant}`")).collect()) {
        Some(meant) => error.with_help(format!("did you mean {meant}?")),
        None => error,
    })
}

/// `a, b or c`
pub(crate) fn one_of(mut options: Vec<String>) -> Option<String> {
    let last = options.pop()?;
    Some(if options.is_empty() { last } else { format!("{} or {last}", options.join(", ")) })
}

#[cold]
pub(crate) fn defined_twice(name: &str, span: Span, first: mir_ir::Span) -> Box<Diagnostic> {
    error(span, format!("`{name}` is defined twice"))
        .with_related(first, "first defined here")
        .into()
}

/// What stands in a spelling in place of some source text.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edit {
    Type(Type),
    Hole(char),
}

/// The state of lowering one item. Its methods are spread over the modules, by topic.
pub(crate) struct Lower<'r> {
    pub tables: &'r Tables<'r>,
    pub context: &'r Context,
    pub bump: &'r Bump,
    /// Where the tokens of the current phrase are.
    pub places: Places<'r>,
    pub edits: Vec<(Run, Edit)>,
}

impl<'r> Lower<'r> {
    pub(crate) fn new(tables: &'r Tables<'r>, bump: &'r Bump) -> Self {
        Self {
            tables,
            context: &tables.context,
            bump,
            places: Places::default(),
            edits: Vec::new(),
        }
    }

    /// Goes on to the top-level item at `span`.
    pub(crate) fn parse<'p: 'r>(
        &mut self,
        parser: &mut Parser<'p>,
        span: Span,
    ) -> Result<&'r Item<'r>> {
        let phrase = parser.item(span, self.bump);
        Ok(self.enter(&phrase.map_err(|fault| refusal(self.tables.text, span, fault))?))
    }

    /// Goes on to another phrase.
    #[inline]
    pub(crate) fn enter<T>(&mut self, phrase: &Phrase<'r, T>) -> &'r T {
        self.places = phrase.places;
        self.edits.clear();
        phrase.tree
    }

    #[inline]
    pub(crate) fn span(&self, at: Run) -> Span {
        self.places.of(at)
    }

    #[cold]
    pub(crate) fn error(&self, at: Run, message: impl Into<String>) -> Diagnostic {
        error(self.span(at), message)
    }

    #[cold]
    pub(crate) fn fail<T>(&self, at: Run, message: impl Into<String>) -> Result<T> {
        fail(self.span(at), message)
    }

    #[inline]
    pub(crate) fn text(&self, at: Run) -> &'r str {
        self.span(at).of(self.tables.text)
    }

    /// The name after a sigil.
    #[inline]
    pub(crate) fn name(&self, at: Run) -> Cow<'r, str> {
        canonical(&self.text(at)[1..])
    }

    /// A size, index or other number that is not a value.
    pub(crate) fn number<T: FromStr>(&self, at: Run) -> Result<T> {
        self.text(at).parse().or_else(|_| self.fail(at, "this number is out of range"))
    }

    /// An entry for [`Tables::respelled`], if the item at `span` needs one.
    pub(crate) fn respelling(&mut self, span: Span) -> Option<(u32, String)> {
        (!self.edits.is_empty()).then(|| (span.start, self.spell_from(0, span).into()))
    }

    /// The text of a run with the edits in it made. Those must be the latest, and are used up.
    pub(crate) fn spell(&mut self, at: Run) -> &'r str {
        let outside = |(edit, _): &(Run, Edit)| edit.start < at.start || edit.end > at.end;
        let first = self.edits.iter().rposition(outside).map_or(0, |last| last + 1);
        self.spell_from(first, self.span(at))
    }

    /// The text of `span`, with the edits from the `first` on.
    pub(crate) fn spell_from(&mut self, first: usize, span: Span) -> &'r str {
        let (text, source) = (self.tables.text, span.of(self.tables.text));
        // Without an early exit, these loops are vectorised.
        let is_tidy = source.bytes().fold(true, |tidy, byte| tidy & (byte >= b' '))
            || source
                .bytes()
                .fold(true, |tidy, byte| tidy & (byte >= b' ' || byte == b'\n') & (byte != b';'));
        if is_tidy && first == self.edits.len() {
            return source;
        }
        let (mut spelling, mut start) =
            (BumpString::with_capacity_in(source.len(), self.bump), span.start);
        let copy = |span: Span, out: &mut BumpString| match is_tidy {
            true => out.push_str(span.of(text)),
            false => tidy(text, span, out),
        };
        self.edits[first..].sort_unstable_by_key(|(edit, _)| edit.start);
        for (replaced, edit) in self.edits.drain(first..) {
            let replaced = self.places.of(replaced);
            // An aliasee borrows its type from an operand, so that type is read twice.
            if replaced.start < start {
                continue;
            }
            copy(Span { start, end: replaced.start }, &mut spelling);
            // `i1%x` and `i8*noalias` are two words each, and `i1true` and `ptrnoalias` would be one.
            if spelling.ends_with(|before| !" \n([{<,".contains(before)) {
                spelling.push(' ');
            }
            match edit {
                Edit::Type(ty) => spelling.push_str(&self.context.type_name(ty)),
                Edit::Hole(hole) => spelling.push(hole),
            }
            start = replaced.end;
            if (Span { start, ..span })
                .of(text)
                .starts_with(|after| after > ' ' && !"()]}>,".contains(after))
            {
                spelling.push(' ');
            }
        }
        copy(Span { start, end: span.end }, &mut spelling);
        spelling.into_bump_str()
    }
}

/// Copies tokens without comments, tabs and carriage returns, and escapes what looks like a hole.
fn tidy(text: &str, span: Span, out: &mut BumpString) {
    let mut start = span.start;
    let last = Span { start: span.end, end: span.end };
    for token in Tokens::new(text, span).map(|(_, token)| token).chain([last]) {
        let gap = Span { start, end: token.start }.of(text);
        match gap.rsplit_once('\n') {
            Some((_, indent)) => out.extend(once('\n').chain(indent.chars().map(|_| ' '))),
            None => out.extend(gap.chars().map(|_| ' ')),
        }
        for character in token.of(text).chars() {
            match character {
                Text::OPERAND => out.push_str("\\00"),
                Text::SUCCESSOR => out.push_str("\\01"),
                _ => out.push(character),
            }
        }
        start = token.end;
    }
}
