//! Puts the grammar's refusals into words.

use mir_grammar::{Bump, MAX_NESTING, Parser, Span, SyntaxError, Token, Tokens};
use mir_ir::Diagnostic;

use crate::lower::{error, one_of, place, suggest};
use crate::repair;
use crate::words::{self, LITERALS, OPCODES, TYPES};

/// The error for a `fault` in the top-level item at `span`.
pub(crate) fn refusal(text: &str, span: Span, fault: SyntaxError) -> Box<Diagnostic> {
    match fault {
        SyntaxError::TooDeep(bracket) => too_deep(bracket),
        SyntaxError::Unexpected { found, span: at, expected } => {
            let mut earlier = Tokens::new(text, Span { start: span.start, end: at.start });
            let error = repair::diagnose(text, span, at, &Vec::from_iter(keywords(&expected)))
                .or_else(|| unfinished_line(text, span, at))
                .unwrap_or_else(|| unexpected(text, earlier.clone().last(), found, at, &expected));
            // A lost quote turns the rest of the text inside out, and shows only on a later line.
            match earlier.find(|(_, token)| token.of(text).contains('\n')) {
                Some((_, Span { start, .. })) => {
                    let label = "a string starts here, and is not closed on this line";
                    error.with_related(place(Span { start, end: start + 1 }), label).into()
                }
                None => error,
            }
        }
    }
}

/// A line that ends too soon takes the `%x` of the next for its own, and the `=` is `refused`.
fn unfinished_line(text: &str, item: Span, refused: Span) -> Option<Box<Diagnostic>> {
    let last_before = |end| Tokens::new(text, Span { end, ..item }).last();
    let (_, name) = last_before(refused.start).filter(|it| it.0 == Token::Local)?;
    let (_, last) = last_before(name.start).filter(|_| refused.of(text) == "=")?;
    Span { start: last.end, end: name.start }.of(text).contains('\n').then_some(())?;
    let bump = Bump::new();
    match Parser::new(text, &bump).item(Span { end: last.end, ..item }, &bump) {
        Err(SyntaxError::Unexpected { expected, .. }) => {
            Some(error(last, format!("expected {} after this", describe(&expected))).into())
        }
        _ => None,
    }
}

pub(crate) fn too_deep(span: Span) -> Box<Diagnostic> {
    error(span, format!("this is nested deeper than the limit of {MAX_NESTING}")).into()
}

pub(crate) fn no_body(span: Span) -> Diagnostic {
    error(span, "this definition has no body")
        .with_help("a body starts with `{`; a function without one is introduced by `declare`")
}

/// Groups of tokens that all start one thing: the token that gives the group away, and its name.
const PHRASES: [(&str, &str); 7] = [
    ("\"define\"", "a definition or declaration"),
    ("\"phi\"", "an instruction"),
    ("IntegerType", "a type"),
    ("Float", "a value"),
    ("MetadataId", "metadata"),
    ("Variable", "`global` or `constant`"),
    ("Numbered", "an attribute"),
];

/// What the names of token classes are called in a message.
const CLASSES: [(&str, &str); 6] = [
    ("Local", "a name like `%x`"),
    ("Global", "a name like `@x`"),
    ("Integer", "a number"),
    ("String", "a string"),
    ("Word", "a word"),
    ("Group", "a name like `#0`"),
];

/// What a mistyped word may have been meant as, if this token was expected.
const MEANINGS: [(&str, &str); 4] = [
    ("\"phi\"", OPCODES),
    ("IntegerType", TYPES),
    ("Literal", LITERALS),
    ("Variable", "constant global"),
];

fn unexpected(
    text: &str,
    before: Option<(Token, Span)>,
    found: Option<Token>,
    span: Span,
    expected: &[String],
) -> Box<Diagnostic> {
    let expects = |token: &str| expected.iter().any(|expected| expected == token);
    let starts_line =
        |span: Span| text[..span.start as usize].trim_end_matches([' ', '\t']).ends_with('\n');
    let word = span.of(text);
    let unknown = |span: Span, what: &str, candidates: &str| {
        suggest(
            error(span, format!("unknown {what} `{}`", span.of(text))),
            "",
            span.of(text),
            candidates.split(' '),
        )
    };
    match (before, found) {
        (_, Some(Token::Invalid)) => return invalid(word, span).into(),
        (_, Some(Token::Word)) if text[span.start as usize..].starts_with("c\"") => {
            return invalid("c\"", span).into();
        }
        (_, Some(Token::Word)) if text[span.end as usize..].starts_with(" :") => {
            return invalid(":", Span { start: span.end + 1, end: span.end + 2 }).into();
        }
        (_, Some(Token::Word))
            if expects("\"phi\"") && (starts_line(span) || !expects("\",\"")) =>
        {
            return unknown(span, "instruction", OPCODES);
        }
        // The grammar took the word for one more attribute of the line above.
        (Some((Token::Word, first)), _)
            if starts_line(first) && !words::is_qualifier(first.of(text)) =>
        {
            return unknown(first, "word", &format!("{OPCODES} attributes declare define target"));
        }
        _ => {}
    }
    let wanted = describe(expected);
    let mut error = match (found, before) {
        (None, _) => {
            error(before.map_or(span, |(_, last)| last), format!("expected {wanted} after this"))
        }
        _ => error(
            span,
            format!("expected {wanted}, found `{}`", &word[..word.floor_char_boundary(40)]),
        ),
    };
    if let Some((_, last)) =
        before.filter(|_| found.is_some() && starts_line(span) && !expects("\"phi\""))
    {
        error = error.with_related(place(last), "something may be missing after this");
    }
    let meanings =
        MEANINGS.iter().filter(|(token, _)| expects(token)).flat_map(|(_, words)| words.split(' '));
    suggest(
        error,
        "",
        if found == Some(Token::Word) { word } else { "" },
        keywords(expected).chain(meanings),
    )
}

/// The keywords and punctuation among the `expected` tokens.
fn keywords(expected: &[String]) -> impl Iterator<Item = &str> {
    expected.iter().filter_map(|token| token.strip_prefix('"')?.strip_suffix('"'))
}

/// A short list of what may come: punctuation that goes on or closes, then the likeliest phrase.
fn describe(expected: &[String]) -> String {
    let expects = |token: &str| expected.iter().any(|expected| expected == token);
    let phrase = PHRASES.iter().find(|(token, _)| expects(token));
    // Old pointer and function types could go on after any type, which is seldom what was meant.
    let is_likely = |keyword: &&str| match phrase {
        Some(_) => [",", ")", "]", "}"].contains(keyword),
        None => !(expects("\"*\"") && ["*", "(", "addrspace"].contains(keyword)),
    };
    let mut options: Vec<_> =
        keywords(expected).filter(is_likely).map(|keyword| format!("`{keyword}`")).collect();
    let classes = CLASSES.iter().filter(|(token, _)| phrase.is_none() && expects(token));
    options.extend(phrase.into_iter().chain(classes).map(|&(_, name)| name.to_owned()));
    one_of(options).unwrap_or("the end of the item".into())
}

fn invalid(text: &str, span: Span) -> Diagnostic {
    let opening = |length| Span { start: span.start, end: span.start + length };
    match text.chars().next().unwrap_or(' ') {
        _ if text.starts_with("/*") => error(opening(2), "this comment is never closed"),
        _ if let Some(quote) = text.find('"') => {
            error(opening(quote as u32 + 1), "this string is never closed")
        }
        character => {
            let error = error(span, format!("unexpected character `{}`", character.escape_debug()));
            match character {
                '/' | '#' => error.with_help("a comment starts with `;`"),
                ':' => error.with_help("a colon follows its label or key without a space"),
                '\u{1b}' => {
                    error.with_help("this starts a colour code; save the text without colours")
                }
                '\u{80}'.. if character.is_alphanumeric() => {
                    error.with_help("a name that is not ASCII needs quotes, as in `%\"é\"`")
                }
                '\u{80}'.. => error.with_help("it is not ASCII; if it was pasted, type it again"),
                _ => error,
            }
        }
    }
}
