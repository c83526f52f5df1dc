//! Runs the generated parser on some text, within the limit on nesting.

use bumpalo::Bump;
use lalrpop_util::ParseError;

use crate::tree::Item;
use crate::{MAX_NESTING, Span, SyntaxError, Token, Tokens, ir};

/// What the text should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Item,
    /// A part of a body.
    Statements,
}

/// The tree of the text at `span`.
pub(crate) fn derive<'a>(
    goal: Goal,
    text: &str,
    span: Span,
    bump: &'a Bump,
) -> Result<&'a Item<'a>, SyntaxError> {
    let marker = (goal == Goal::Statements).then_some(Ok((0, Token::InBody, 0)));
    let mut depth = i64::from(marker.is_some());
    let tokens = (0..).zip(Tokens::new(text, span)).map(|(index, (token, place))| {
        depth += brackets_opened(token);
        if depth > MAX_NESTING.into() { Err(place) } else { Ok((index, token, index + 1)) }
    });
    let unexpected = |found: Option<(u32, Token, u32)>, expected| {
        let found = found.and_then(|(index, ..)| Tokens::new(text, span).nth(index as usize));
        let span = found.map_or(Span { start: span.end, ..span }, |it| it.1);
        SyntaxError::Unexpected { found: found.map(|it| it.0), span, expected }
    };
    let tree = ir::ItemParser::new().parse(bump, marker.into_iter().chain(tokens).chain(marker));
    tree.map_err(|error| match error {
        ParseError::User { error } => SyntaxError::TooDeep(error),
        ParseError::UnrecognizedToken { token, expected } => unexpected(Some(token), expected),
        ParseError::ExtraToken { token } => unexpected(Some(token), Vec::new()),
        ParseError::UnrecognizedEof { expected, .. } => unexpected(None, expected),
        ParseError::InvalidToken { .. } => unexpected(None, Vec::new()),
    })
}

fn brackets_opened(token: Token) -> i64 {
    use Token::*;
    match token {
        OpenParen | OpenBracket | OpenBrace | OpenAngle => 1,
        CloseParen | CloseBracket | CloseBrace | CloseAngle => -1,
        OpenPacked => 2,
        _ => 0,
    }
}
