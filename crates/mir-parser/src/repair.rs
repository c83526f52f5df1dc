//! Finds the slip behind a syntax error by mending it in several ways, and parsing again.
//!
//! ```text
//! br %loop            the grammar takes `%loop` for a type, and stops on the next line
//! br i32 %loop        stops there too
//! br label %loop      goes on, so `label` was missing
//! ```
//!
//! The repair that lets the grammar read furthest words the error. The input is refused either way.

use mir_grammar::{Bump, Parser, Span, SyntaxError, Token, Tokens};
use mir_ir::Diagnostic;

use crate::lower::{error, suggest};
use crate::names::closest;
use crate::words::{self, LITERALS, OPCODES, TYPES};

/// Each try parses at most this many bytes. In a longer function it starts a line or so back.
const LONGEST_TRY: u32 = 1 << 15;
/// How many tokens before the refused one may hold the slip.
const LOOK_BACK: usize = 3;
/// How many tokens a repair is followed for, from the refused one on.
const LOOK_AHEAD: usize = 6;

/// A kind of mistake. Of two that explain equally well, the earlier is taken.
#[derive(Clone, Copy)]
enum Slip {
    NoSigil(char),
    UnknownType,
    Misspelling,
    NoType,
    NoLabelKeyword,
    NoColon,
    SigilOnLabel,
    ExtraComma,
    NoBrace,
}

const SLIPS: [Slip; 10] = [
    Slip::NoSigil('%'),
    Slip::NoSigil('@'),
    Slip::UnknownType,
    Slip::Misspelling,
    Slip::NoType,
    Slip::NoLabelKeyword,
    Slip::NoColon,
    Slip::SigilOnLabel,
    Slip::ExtraComma,
    Slip::NoBrace,
];

/// The error for the item at `item`, if one slip explains why the token at `refused` is refused.
/// One of the `keywords` could have stood there.
pub(crate) fn diagnose(
    text: &str,
    item: Span,
    refused: Span,
    keywords: &[&str],
) -> Option<Box<Diagnostic>> {
    let ahead = Tokens::new(text, Span { start: refused.start, ..item }).take(LOOK_AHEAD);
    let ahead = Vec::from_iter(ahead.map(|(_, span)| span));
    let read = Vec::from_iter(Tokens::new(text, Span { end: refused.end, ..item }));
    let near = &read[read.len().saturating_sub(LOOK_BACK + 1)..];
    let (mut opening, mut tried) = ("", Span { end: ahead.last()?.end, ..item });
    if tried.end - tried.start > LONGEST_TRY {
        let line = text[..near.first()?.1.start as usize].rfind('\n')?;
        (opening, tried.start) = ("define void @f() {", line as u32);
        (tried.end - tried.start <= LONGEST_TRY).then_some(())?;
    }
    let suspects = near.iter().rev().map(|&(token, span)| Suspect::new(text, tried, token, span));
    let suspects = Vec::from_iter(suspects);
    let mut best = None;
    for slip in SLIPS {
        for suspect in &suspects {
            let Some(mended) = suspect.mended(slip, text, item, keywords) else { continue };
            let left = unread(&[opening, suspect.before, &mended, suspect.after].concat());
            let stop = tried.end.saturating_sub(left);
            // Getting over the mended token alone shows nothing.
            let is_progress = ahead.iter().any(|it| (suspect.span.end..stop).contains(&it.start));
            if is_progress && best.is_none_or(|(furthest, _, _)| stop > furthest) {
                best = Some((stop, slip, suspect));
            }
        }
    }
    best.and_then(|(_, slip, suspect)| suspect.error(slip))
}

/// How many bytes of `text` are left where the grammar stops.
fn unread(text: &str) -> u32 {
    let (bump, end) = (Bump::new(), text.len() as u32);
    match Parser::new(text, &bump).item(Span { start: 0, end }, &bump) {
        Ok(_) => 0,
        Err(SyntaxError::Unexpected { span, .. } | SyntaxError::TooDeep(span)) => end - span.start,
    }
}

/// A token that may be at fault, with the text that is tried around it.
struct Suspect<'t> {
    token: Token,
    span: Span,
    before: &'t str,
    written: &'t str,
    after: &'t str,
}

impl<'t> Suspect<'t> {
    fn new(text: &'t str, item: Span, token: Token, mut span: Span) -> Self {
        // Without a sigil, the lexer ends `i.next` at the dot.
        if matches!(token, Token::Word | Token::Times) {
            let rest = Span { start: span.end, ..item }.of(text);
            span.end += rest.bytes().take_while(|&byte| is_in_name(byte)).count() as u32;
        }
        let (before, after) = (Span { end: span.start, ..item }, Span { start: span.end, ..item });
        let [before, written, after] = [before, span, after].map(|part| part.of(text));
        Suspect { token, span, before, written, after }
    }

    /// What should stand in its place, if it can be the site of `slip` in the `item` of `text`.
    fn mended(&self, slip: Slip, text: &str, item: Span, keywords: &[&str]) -> Option<String> {
        use Token::*;
        let written = self.written;
        Some(match (slip, self.token) {
            (Slip::UnknownType, Word) if !words::is_qualifier(written) => "i32".into(),
            (Slip::Misspelling, Word) => {
                let others = [OPCODES, LITERALS].into_iter().flat_map(|list| list.split(' '));
                closest(written, keywords.iter().copied().chain(others))?.into()
            }
            (Slip::NoType, _) if self.starts_operand() => format!("i32 {written}"),
            (Slip::NoLabelKeyword, Local) => format!("label {written}"),
            (Slip::NoColon, Word | Times) if lost_colon(text, self.span).is_some() => {
                format!("{written}:")
            }
            // Nearly any word would parse with a sigil, so something must show that it is a name.
            (Slip::NoSigil('@'), Word | Times) => {
                let name = format!("@{written}");
                (self.after.starts_with('(') || is_used(text, &name)).then_some(name)?
            }
            (Slip::NoSigil(_), Word | Times)
                if self.names_type(text) || self.names_local(text, item) =>
            {
                format!("%{written}")
            }
            (Slip::SigilOnLabel, Local) if self.after.starts_with(':') => written[1..].into(),
            (Slip::ExtraComma, Comma) if ends_line(self.after) => " ".into(),
            (Slip::NoBrace, _) if self.starts_first_line_of_body() => format!("{{ {written}"),
            _ => return None,
        })
    }

    /// Whether the module defines a type by this word, here or elsewhere.
    fn names_type(&self, text: &str) -> bool {
        let name = format!("%{}", self.written);
        let rests = after_each_use(text, &name).chain([self.after]);
        let mut definitions = rests.filter_map(|rest| rest.trim_start().strip_prefix('='));
        definitions.any(|definition| definition.trim_start().starts_with("type"))
    }

    /// Whether this word names a value or block of the function that `item` starts.
    fn names_local(&self, text: &str, item: Span) -> bool {
        let word = self.written;
        let [local, label, global] = [format!("%{word}"), format!("{word}:"), format!("@{word}")];
        // `item` may be just the header, so look on to the end of the body.
        let closing = text[item.start as usize..].find("\n}");
        let end = closing.map_or(text.len() as u32, |length| item.start + length as u32);
        let mut words = Tokens::new(text, Span { end, ..item }).map(|(_, span)| span.of(text));
        item.of(text).starts_with("define")
            && !(self.after.starts_with('(') && is_used(text, &global))
            && (self.after.starts_with(" = ") || words.any(|word| word == local || word == label))
    }

    fn starts_first_line_of_body(&self) -> bool {
        let is_first = self.before.trim_end_matches([' ', '\t']).ends_with('\n');
        is_first && self.before.starts_with("define") && !self.before.trim_end().contains('\n')
    }

    fn starts_operand(&self) -> bool {
        match self.token {
            Token::Local => !self.after.trim_start().starts_with('='),
            Token::OpenBracket => self.before.trim_end().ends_with("phi"),
            token => {
                matches!(token, Token::Global | Token::Integer | Token::Float | Token::Literal)
            }
        }
    }

    /// None for a misspelling, which the grammar's own refusal describes.
    fn error(&self, slip: Slip) -> Option<Box<Diagnostic>> {
        let written = self.written;
        let (message, help) = match slip {
            Slip::Misspelling => return None,
            Slip::UnknownType => {
                let error = error(self.span, format!("`{written}` is no type"));
                let error = error.with_help("types are written like `i32`, `double` or `ptr`");
                return Some(suggest(error, "", written, TYPES.split(' ')));
            }
            Slip::NoType => (
                format!("expected a type before `{written}`"),
                "types are written like `i1`, `i32` or `ptr`".into(),
            ),
            Slip::NoLabelKeyword => {
                (format!("expected `label` before `{written}`"), format!("write `label {written}`"))
            }
            Slip::NoColon => (format!("unknown instruction `{written}`"), label_help(written)),
            Slip::NoSigil(sigil) => {
                (format!("a name starts with `{sigil}`"), format!("write `{sigil}{written}`"))
            }
            Slip::SigilOnLabel => (
                "a label has no `%` where it is defined".into(),
                format!("write `{}:`", &written[1..]),
            ),
            Slip::ExtraComma => {
                ("nothing follows this comma".into(), "remove it, or finish the list".into())
            }
            Slip::NoBrace => {
                (format!("expected `{{` before `{written}`"), "a body starts with `{`".into())
            }
        };
        Some(error(self.span, message).with_help(help).into())
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-$._".contains(&byte)
}

/// Whether a token with this text `after` it is the last on its line.
fn ends_line(after: &str) -> bool {
    after.trim_start_matches([' ', '\t']).starts_with(['\r', '\n', ';'])
}

/// Whether `name`, with its sigil, stands somewhere in `text`.
fn is_used(text: &str, name: &str) -> bool {
    after_each_use(text, name).next().is_some()
}

/// The rest of `text` after each place where `name` stands.
fn after_each_use<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = &'t str> {
    let rests = memchr::memmem::find_iter(text.as_bytes(), name).map(|at| &text[at + name.len()..]);
    rests.filter(|rest| rest.bytes().next().is_none_or(|next| !is_in_name(next)))
}

fn label_help(word: &str) -> String {
    format!("a label ends in a colon: `{word}:`")
}

/// Advice for the word at `span` if it may be a label without its colon. After a call, load or store
/// the grammar reads such a word as an attribute.
pub(crate) fn lost_colon(text: &str, span: Span) -> Option<String> {
    let (before, after) = (&text[..span.start as usize], &text[span.end as usize..]);
    let is_alone = before.trim_end_matches([' ', '\t']).ends_with('\n') && ends_line(after);
    let word = span.of(text);
    (is_alone && (word == "entry" || is_used(text, &format!("%{word}")))).then(|| label_help(word))
}

/// Advice for the word at `span` if it ends a parameter, where the grammar reads it as an attribute.
pub(crate) fn lost_sigil(text: &str, span: Span) -> Option<String> {
    let is_last = text[span.end as usize..].trim_start().starts_with([',', ')']);
    is_last.then(|| format!("a name starts with `%`, as in `%{}`", span.of(text)))
}
