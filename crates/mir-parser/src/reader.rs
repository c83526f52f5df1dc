//! The second pass: cuts a module into parts, each of which can be read alone.

use std::ops::Range;

use mir_grammar::{Bump, Parser, Piece, Token, tree};
use mir_ir::{Diagnostic, Item};

use crate::lower::{Lower, Result};
use crate::tables::Tables;
use crate::{MAX_ERRORS, body, syntax, words};

/// The most items in one part, which spreads a long run of metadata over the threads.
const ITEMS_PER_PART: usize = 256;

const SELECTIONS: &str = "any exactmatch largest nodeduplicate samesize";

/// A module whose declarations have been read.
pub(crate) struct Reader<'r> {
    pub tables: &'r Tables<'r>,
    pub pieces: &'r [Piece],
}

/// One function with its body, or some of the items between two of them.
pub(crate) struct Part(Range<usize>);

impl Reader<'_> {
    /// Each function is a part, and follows one of text, which may hold just a blank line.
    pub(crate) fn parts(&self) -> Vec<Part> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for (index, piece) in self.pieces.iter().enumerate() {
            if piece.first == Token::Define {
                parts.extend([Part(start..index), Part(index..index + 1)]);
                start = index + 1;
            } else if index - start == ITEMS_PER_PART {
                parts.push(Part(start..index));
                start = index;
            }
        }
        parts.push(Part(start..self.pieces.len()));
        parts
    }

    /// How many bytes a part covers.
    pub(crate) fn size(&self, part: &Part) -> u32 {
        self.pieces[part.0.clone()].iter().map(|piece| piece.span.end - piece.span.start).sum()
    }

    pub(crate) fn read(
        &self,
        part: &Part,
        parser: &mut Parser,
        bump: &Bump,
    ) -> std::result::Result<Item, Vec<Diagnostic>> {
        let pieces = &self.pieces[part.0.clone()];
        let mut lower = Lower::new(self.tables, bump);
        if let [piece @ Piece { first: Token::Define, .. }] = pieces {
            let refusal = |fault| vec![*syntax::refusal(self.tables.text, piece.span, fault)];
            let definition = parser.definition(piece, bump).map_err(refusal)?;
            return Ok(Item::Function(body::lower(lower, &definition, parser)?.into()));
        }
        let (mut text, mut errors) =
            (String::with_capacity(self.size(part) as usize + 2 * pieces.len()), Vec::new());
        for index in part.0.clone() {
            self.separate(index, &mut text);
            match self.copy(&self.pieces[index], parser, &mut lower, &mut text) {
                Err(_) if errors.len() == MAX_ERRORS => break,
                outcome => errors.extend(outcome.err().map(|error| *error)),
            }
        }
        if self.pieces.get(part.0.end).is_some_and(|next| next.first == Token::Define) {
            self.separate(part.0.end, &mut text);
        }
        if errors.is_empty() { Ok(Item::Text(text)) } else { Err(errors) }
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
    fn copy<'r, 'p: 'r>(
        &self,
        piece: &Piece,
        parser: &mut Parser<'p>,
        lower: &mut Lower<'r>,
        out: &mut String,
    ) -> Result<()> {
        use Token::{Attributes, Declare, Global, Local, Target};
        lower.edits.clear();
        if !matches!(piece.first, Attributes | Declare | Global | Local | Target) {
            match *lower.parse(parser, piece.span)? {
                tree::Item::Metadata { node, .. } => lower.check_metadata(node)?,
                tree::Item::Comdat { keyword, .. } if lower.text(keyword) != "comdat" => {
                    return lower.fail(keyword, "expected `comdat`");
                }
                tree::Item::Comdat { selection, .. }
                    if !words::contains(SELECTIONS, lower.text(selection)) =>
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
            None => out.push_str(lower.spell_from(0, piece.span)),
        }
        out.push('\n');
        Ok(())
    }
}
