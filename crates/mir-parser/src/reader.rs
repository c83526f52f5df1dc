//! Reading a module part by part, so that each thread can hold one function at a time.

use std::ops::Range;
use std::sync::Arc;

use mir_grammar::{Bump, Piece, Token, tree};
use mir_ir::{Context, Diagnostic, Item, Span};

use crate::lower::{Lower, Result, fail};
use crate::tables::Tables;
use crate::{MAX_ERRORS, MAX_TEXT_BYTES, body, syntax};

/// The most items in one part, which spreads a long run of metadata over the threads.
const ITEMS_PER_PART: usize = 1024;

/// A module whose declarations have been read, and whose parts can now be read in any order.
///
/// ```
/// use mir_ir::Item;
/// use mir_parser::{Reader, Scratch};
///
/// let (reader, errors) = Reader::new("@g = global i8 0  define ptr @f() { ret ptr @g }");
/// assert!(errors.is_empty());
/// let last = reader.parts().last().unwrap();
/// let Ok(Item::Function(function)) = reader.read(last, &mut Scratch::default()) else { panic!() };
/// assert_eq!(function.name(), "f");
/// ```
#[derive(Debug)]
pub struct Reader<'t> {
    tables: Tables<'t>,
    pieces: Vec<Piece>,
    parts: Vec<Part>,
}

/// One function with its body, or some of the text between two of them.
#[derive(Clone, Debug)]
pub struct Part(Range<usize>);

/// Memory for syntax trees, which one thread reuses from part to part.
#[derive(Debug, Default)]
pub struct Scratch(Bump);

impl<'t> Reader<'t> {
    /// Reads the declarations, and returns the errors in them too. The parts can be read even then,
    /// to find more errors.
    pub fn new(text: &'t str) -> (Self, Vec<Diagnostic>) {
        let mut reader =
            Reader { tables: Tables::new(text), pieces: Vec::new(), parts: Vec::new() };
        if text.len() > MAX_TEXT_BYTES {
            let message = format!("the module is longer than the limit of {MAX_TEXT_BYTES} bytes");
            return (reader, vec![Diagnostic::new(Span::default(), message)]);
        }
        reader.pieces = mir_grammar::pieces(text);
        if let Err(error) = reader.tables.read_foundations(&reader.pieces) {
            return (reader, vec![*error]);
        }
        let errors = reader.tables.read_declarations(&reader.pieces);
        reader.parts = parts(&reader.pieces);
        (reader, errors)
    }

    /// The target, types and globals.
    pub fn context(&self) -> &Arc<Context> {
        &self.tables.context
    }

    /// The parts, in the order of the text.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// About how many bytes of text a part covers.
    pub fn size(&self, part: &Part) -> usize {
        let pieces = &self.pieces[part.0.clone()];
        pieces
            .first()
            .zip(pieces.last())
            .map_or(0, |(first, last)| last.span.end - first.span.start) as usize
    }

    /// Reads one of [`Reader::parts`].
    pub fn read(
        &self,
        part: &Part,
        scratch: &mut Scratch,
    ) -> std::result::Result<Item, Vec<Diagnostic>> {
        scratch.0.reset();
        let (bump, pieces) = (&scratch.0, &self.pieces[part.0.clone()]);
        let mut lower = Lower::new(&self.tables, bump);
        if let [Piece { first: Token::Define, span, .. }] = *pieces {
            return match syntax::parse(self.tables.text, span, bump)
                .map_err(|error| vec![*error])?
            {
                tree::Item::Function(function) => {
                    Ok(Item::Function(body::lower(lower, function)?.into()))
                }
                _ => unreachable!("`define` starts a function"),
            };
        }
        let (mut text, mut errors) = (String::new(), Vec::new());
        for index in part.0.clone() {
            self.separate(index, &mut text);
            match self.copy(&self.pieces[index], &mut lower, &mut text) {
                Err(_) if errors.len() == MAX_ERRORS => break,
                outcome => errors.extend(outcome.err().map(|error| *error)),
            }
        }
        if self.pieces.get(part.0.end).is_some_and(|next| next.first == Token::Define) {
            self.separate(part.0.end, &mut text);
        }
        if errors.is_empty() { Ok(Item::Text(text)) } else { Err(errors) }
    }

    /// Puts errors from [`Reader::new`] and [`Reader::read`] in the order of the text, each once,
    /// and keeps the first [`MAX_ERRORS`].
    pub fn sort_errors(errors: &mut Vec<Diagnostic>) {
        errors.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        errors.dedup();
        errors.truncate(MAX_ERRORS);
    }

    /// A blank line stands around each function, and between items of different kinds.
    fn separate(&self, index: usize, out: &mut String) {
        let kind = |piece: &Piece| {
            if piece.first == Token::SourceFilename { Token::Target } else { piece.first }
        };
        if let [.., before, piece] = &self.pieces[..=index]
            && (kind(before) != kind(piece)
                || matches!(piece.first, Token::Define | Token::Declare))
        {
            out.push('\n');
        }
    }

    /// Checks an item unless the first pass has, and appends its text.
    fn copy(&self, piece: &Piece, lower: &mut Lower, out: &mut String) -> Result<()> {
        use Token::{Attributes, Declare, Global, Local, Target};
        if !matches!(piece.first, Attributes | Declare | Global | Local | Target) {
            lower.edits.clear();
            match *syntax::parse(self.tables.text, piece.span, lower.bump)? {
                tree::Item::Metadata { node, .. } => lower.check_metadata(node)?,
                tree::Item::Comdat { keyword, .. } if lower.text(keyword) != "comdat" => {
                    return fail(keyword, "expected `comdat`");
                }
                tree::Item::Comdat { selection, .. }
                    if !crate::words::contains(SELECTIONS, lower.text(selection)) =>
                {
                    return Err(lower.not_among(selection, "kind of comdat", SELECTIONS));
                }
                // The order of uses means nothing, and would be wrong after any change.
                tree::Item::UseListOrder => return Ok(()),
                _ => {}
            }
        }
        match self.tables.respelled.get(&piece.span.start) {
            Some(spelling) => out.push_str(spelling),
            None => out.push_str(lower.spell(piece.span)),
        }
        out.push('\n');
        Ok(())
    }
}

const SELECTIONS: &str = "any exactmatch largest nodeduplicate samesize";

/// Each function is a part, and follows one of text, which may hold just a blank line.
fn parts(pieces: &[Piece]) -> Vec<Part> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (index, piece) in pieces.iter().enumerate() {
        if piece.first == Token::Define {
            parts.extend([Part(start..index), Part(index..index + 1)]);
            start = index + 1;
        } else if index - start == ITEMS_PER_PART {
            parts.push(Part(start..index));
            start = index;
        }
    }
    parts.extend((start < pieces.len()).then_some(Part(start..pieces.len())));
    parts
}
