//! Cuts a module into its top-level items without parsing them.
//!
//! ```text
//! @g = global [2 x i8] c"};"      an item starts at a keyword, or at a name before `=`
//! define void @f() { ret void }   brackets are jumped over, minding strings and comments
//! ```
//!
//! This is the one step that cannot run in parallel, so it looks only at tokens outside all
//! brackets and crosses the rest at the speed of `memchr`.

use memchr::{memchr, memchr2, memchr3, memmem, memrchr2};

use crate::{Span, Token, Tokens};

/// The text of one top-level item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The first token, which tells the kind of item.
    pub first: Token,
    /// From the first token to the last.
    pub span: Span,
    /// Where the braces that end the item open. For a definition, that is its body.
    pub braces: Option<u32>,
    /// Whether a bracket is never closed, so that the piece has swallowed the rest of the text.
    pub unclosed: bool,
}

/// The top-level items of `text`, in order. Faulty text lands in some piece, whose parse reports it.
pub fn pieces(text: &str) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut tokens = Tokens::new(text, Span { start: 0, end: text.len() as u32 });
    let mut brackets = Brackets::new(text.as_bytes());
    let mut outermost = std::iter::from_fn(|| {
        let (token, mut span) = tokens.next()?;
        let (open, close) = match token {
            Token::OpenParen => (b'(', b')'),
            Token::OpenBracket => (b'[', b']'),
            Token::OpenBrace | Token::OpenPacked => (b'{', b'}'),
            _ => return Some((token, span)),
        };
        let end = brackets.end(span.end as usize, open, close);
        tokens.skip_to(end);
        span.end = end as u32;
        Some((token, span))
    })
    .peekable();

    while let Some((token, span)) = outermost.next() {
        let braces = (token == Token::OpenBrace).then_some(span.start);
        let starts = starts_item(token, outermost.peek().map(|next| next.0));
        match pieces.last_mut() {
            Some(piece) if !starts && !ends_definition(piece, token) => {
                piece.span.end = span.end;
                piece.braces = braces;
            }
            _ => pieces.push(Piece { first: token, span, braces, unclosed: false }),
        }
    }
    if let Some(last) = pieces.last_mut() {
        last.unclosed = brackets.ran_out;
    }
    pieces
}

fn starts_item(token: Token, next: Option<Token>) -> bool {
    use Token::*;
    match token {
        Define | Declare | Attributes | Module | SourceFilename | Summary | UseListOrder => true,
        Local | Global | Comdat | MetadataId | MetadataName => next == Some(Equals),
        Target => next != Some(OpenParen),
        _ => false,
    }
}

/// A brace too many after a body is a fault of its own, and leaves the definition readable.
fn ends_definition(piece: &Piece, token: Token) -> bool {
    piece.first == Token::Define && piece.braces.is_some() && token == Token::CloseBrace
}

/// Finds closing brackets, moving only forwards.
struct Brackets<'t> {
    text: &'t [u8],
    /// The next `/*`, or the end of the text. They are rare, so one search serves many calls.
    block_comment: usize,
    ran_out: bool,
}

impl<'t> Brackets<'t> {
    fn new(text: &'t [u8]) -> Self {
        let block_comment = memmem::find(text, b"/*").unwrap_or(text.len());
        Brackets { text, block_comment, ran_out: false }
    }

    /// The place after the bracket that closes one opened just before `at`, or the end of the text.
    fn end(&mut self, mut at: usize, open: u8, close: u8) -> usize {
        let text = self.text;
        let after =
            |from: usize, found: Option<usize>, len| found.map_or(text.len(), |n| from + n + len);
        let mut depth = 1_usize;
        while depth > 0 {
            if self.block_comment < at {
                self.block_comment = after(at, memmem::find(&text[at..], b"/*"), 0);
            }
            let found = memchr3(open, close, b'"', &text[at..self.block_comment]);
            let hit = found.map_or(self.block_comment, |n| at + n);
            if hit == text.len() {
                self.ran_out = true;
                return hit;
            }
            // No string lies between `at` and `hit`, so a `;` on this line starts a comment.
            let line = memrchr2(b'\n', b'\r', &text[at..hit]).map_or(at, |n| at + n);
            at = hit + 1;
            if memchr(b';', &text[line..hit]).is_some() {
                at = after(at, memchr2(b'\n', b'\r', &text[at..]), 1);
                continue;
            }
            match text[hit] {
                b'"' => at = after(at, memchr(b'"', &text[at..]), 1),
                b'/' => at = after(at + 1, memmem::find(&text[at + 1..], b"*/"), 2),
                byte if byte == open => depth += 1,
                _ => depth -= 1,
            }
        }
        at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> Vec<&str> {
        pieces(text).iter().map(|piece| piece.span.of(text)).collect()
    }

    #[test]
    fn items_need_no_line_breaks() {
        let items =
            ["@a = external global i8", "@b = global ptr @a", "declare void @f()", "!0 = !{}"];
        assert_eq!(cut(&items.join(" ")), items);
    }

    #[test]
    fn braces_in_strings_and_comments_do_not_count() {
        let function = "define void @f() {\n ; } \"\n %\"};\" = alloca {} /* } \" */\n ret void }";
        assert_eq!(cut(&format!("{function} ; }}\n!0 = !{{}}")), [function, "!0 = !{}"]);
    }

    #[test]
    fn the_body_is_the_last_pair_of_braces() {
        let text = "define { i8 } @f() prefix { i8 } { i8 1 } { unreachable }";
        assert_eq!(&text[pieces(text)[0].braces.unwrap() as usize..], "{ unreachable }");
    }

    #[test]
    fn an_open_bracket_or_string_takes_the_rest() {
        for text in ["define void @f( @g = global i8 0", "define void @f() { \" }", "!0 = !{ /*"] {
            assert_eq!(cut(text), [text]);
            assert!(pieces(text)[0].unclosed);
        }
    }
}
