//! Tokens, grammar and syntax tree of LLVM's text IR.
//!
//! [`pieces`] cuts a module into top-level items, and [`parse`] turns one of them into a tree that
//! lives in a [`Bump`]. Items parse independently, in any order and on any thread. This crate knows
//! no names and no typing rules: those belong to `mir-parser`, for which it exists. Its items may
//! change in any release.
//!
//! ```
//! use mir_grammar::{Bump, parse, pieces, tree::Item};
//!
//! let text = "@g = global i8 0  define void @f() { ret void }";
//! let bump = Bump::new();
//! let Ok(Item::Function(function)) = parse(text, pieces(text)[1].span, &bump) else { panic!() };
//! assert_eq!(function.name.of(text), "@f");
//! assert_eq!(function.body.unwrap().len(), 1);
//! ```

mod batches;
mod scan;
mod token;
pub mod tree;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs, unreachable_pub)]
    ir
);

use batches::Batches;
pub use bumpalo::Bump;
use lalrpop_util::ParseError;
pub use scan::{Piece, pieces};
pub use token::{Token, Tokens};

/// How deep brackets may nest. It bounds every recursion over a syntax tree.
pub const MAX_NESTING: u32 = 256;

/// A range of bytes in the module's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// The part of `text` that this covers.
    #[inline]
    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

/// Why a piece of text is not an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyntaxError {
    /// The grammar allows something else here.
    Unexpected {
        /// The token, or `None` if the item ends too soon.
        found: Option<Token>,
        /// Where it is.
        span: Span,
        /// What could come instead: keywords and punctuation in quotes, and names of token classes.
        expected: Vec<String>,
    },
    /// This bracket is nested deeper than [`MAX_NESTING`].
    TooDeep(Span),
}

/// Parses the top-level item that `span` covers. A definition may be cut off before its body.
pub fn parse<'a>(
    text: &str,
    span: Span,
    bump: &'a Bump,
) -> Result<&'a tree::Item<'a>, SyntaxError> {
    let tokens = Batches::new(text, span, bump);
    let unexpected = |found, start: u32, end: u32, expected| {
        // An invalid token may end inside a character.
        let end = text.ceil_char_boundary(end as usize) as u32;
        SyntaxError::Unexpected { found, span: Span { start, end }, expected }
    };
    ir::ItemParser::new().parse(bump, tokens).map_err(|error| match error {
        ParseError::User { error } => SyntaxError::TooDeep(error),
        ParseError::UnrecognizedToken { token: (start, token, end), expected } => {
            unexpected(Some(token), start, end, expected)
        }
        ParseError::ExtraToken { token: (start, token, end) } => {
            unexpected(Some(token), start, end, Vec::new())
        }
        ParseError::UnrecognizedEof { expected, .. } => {
            unexpected(None, span.end, span.end, expected)
        }
        ParseError::InvalidToken { location } => unexpected(None, location, location, Vec::new()),
    })
}
