//! Tokens, grammar and syntax tree of LLVM's text IR.
//!
//! [`pieces`] cuts a module into top-level items, and a [`Parser`] turns one of them into a tree
//! that lives in a [`Bump`]. Items parse independently, in any order and on any thread. This crate knows
//! no names and no typing rules: those belong to `mir-parser`, for which it exists. Its items may
//! change in any release.
//!
//! ```
//! use mir_grammar::{Bump, Parser, pieces};
//!
//! let text = "@g = global i8 0  define void @f() { ret void }";
//! let bump = Bump::new();
//! let function = Parser::new(text, &bump).definition(&pieces(text)[1], &bump).unwrap();
//! assert_eq!(function.header.places.of(function.header.tree.name).of(text), "@f");
//! assert_eq!(function.body.unwrap().len(), 1);
//! ```

mod derive;
mod parser;
mod phrase;
mod scan;
mod token;
pub mod tree;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs, unreachable_pub)]
    ir
);

pub use bumpalo::Bump;
pub use parser::{Definition, Parser};
pub use phrase::{Phrase, Places};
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
