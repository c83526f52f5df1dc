//! Parsing each sequence of token kinds only once.
//!
//! ```text
//! %a = load i32, ptr %p, align 4       Local = load IntegerType , ptr Local , Numbered Integer
//! %b = load i8, ptr %next, align 1     the same kinds, and so the same tree
//! ```
//!
//! The grammar sees only the kinds of tokens, and a tree points at tokens by counting them. A real
//! module has a few thousand such sequences, however long it is, so nearly every tree is looked up.
//!
//! For that a body is cut where statements seem to start. A wrong cut can do no harm. Parts that
//! each parse as statements add up to a body, and the grammar is unambiguous, so that is the one
//! reading of the whole. If a part does not parse, the grammar gets the definition in one piece.

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;
use rustc_hash::FxHashMap;

use crate::derive::{Goal, derive};
use crate::phrase::{Phrase, Places};
use crate::tree::{Function, Item, Statement};
use crate::{Piece, Span, SyntaxError, Token, Tokens};

/// A longer sequence seldom comes again. With the second limit, this bounds the memory for trees.
const LONGEST_REMEMBERED: usize = 96;
const MOST_REMEMBERED: usize = 1 << 14;

/// A function with its body, unless the text lacks one.
#[derive(Debug)]
pub struct Definition<'a> {
    /// The `define` line.
    pub header: Phrase<'a, Function<'a>>,
    /// The labels, instructions and debug records.
    pub body: Option<&'a [Phrase<'a, Statement<'a>>]>,
}

/// Parses parts of one text, and remembers trees for as long as their arena lives.
#[derive(Debug)]
pub struct Parser<'p> {
    text: &'p str,
    arena: &'p Bump,
    /// For each goal, the tree of each sequence of kinds.
    trees: [FxHashMap<&'p [u8], &'p Item<'p>>; 2],
    /// How many more parses, failed ones included, may use the arena.
    room: usize,
}

impl<'p> Parser<'p> {
    /// A parser that keeps the trees that it remembers in `arena`.
    pub fn new(text: &'p str, arena: &'p Bump) -> Self {
        Self { text, arena, trees: Default::default(), room: MOST_REMEMBERED }
    }

    /// Parses the top-level item that `span` covers. A definition may be cut off before its body.
    pub fn item<'a>(
        &mut self,
        span: Span,
        bump: &'a Bump,
    ) -> Result<Phrase<'a, Item<'a>>, SyntaxError>
    where
        'p: 'a,
    {
        let Lexed { kinds, places, .. } = lex(self.text, span, bump);
        Ok(Phrase { tree: self.tree(Goal::Item, kinds, span, bump)?, places: Places(places) })
    }

    /// Parses a piece that starts with `define`.
    pub fn definition<'a>(
        &mut self,
        piece: &Piece,
        bump: &'a Bump,
    ) -> Result<Definition<'a>, SyntaxError>
    where
        'p: 'a,
    {
        if let Some(definition) = self.in_parts(piece, bump) {
            return Ok(definition);
        }
        let Phrase { tree: Item::Function(tree), places } = self.item(piece.span, bump)? else {
            unreachable!("`define` starts a function")
        };
        let phrases = |body: &'a [_]| body.iter().map(move |tree| Phrase { tree, places });
        let body = tree.body.map(|body| &*bump.alloc_slice_fill_iter(phrases(body)));
        Ok(Definition { header: Phrase { tree, places }, body })
    }

    fn in_parts<'a>(&mut self, piece: &Piece, bump: &'a Bump) -> Option<Definition<'a>>
    where
        'p: 'a,
    {
        let open = piece.braces.filter(|_| !piece.unclosed)?;
        let header = self.item(Span { end: open, ..piece.span }, bump).ok()?;
        let Item::Function(tree @ Function { body: None, .. }) = header.tree else { return None };

        let inside = Span { start: open + 1, end: piece.span.end - 1 };
        let Lexed { kinds, places, cuts } = lex(self.text, inside, bump);
        let (mut body, mut start) = (BumpVec::with_capacity_in(cuts.len(), bump), 0);
        for end in cuts.iter().map(|&cut| cut as usize) {
            let (own_kinds, own) = (&kinds[start..end], &places[start..end]);
            let span = Span { start: own.first()?.start, end: own.last()?.end };
            start = end;
            let Ok(Item::Statements(trees)) = self.tree(Goal::Statements, own_kinds, span, bump)
            else {
                return None;
            };
            trees.iter().for_each(|tree| body.push(Phrase { tree, places: Places(own) }));
        }
        let (header, body) = (Phrase { tree, places: header.places }, body.into_bump_slice());
        (!body.is_empty()).then_some(Definition { header, body: Some(body) })
    }

    /// The tree of the text at `span`, whose tokens are of these `kinds`.
    fn tree<'a>(
        &mut self,
        goal: Goal,
        kinds: &[u8],
        span: Span,
        bump: &'a Bump,
    ) -> Result<&'a Item<'a>, SyntaxError>
    where
        'p: 'a,
    {
        let trees = &mut self.trees[goal as usize];
        if let Some(tree) = trees.get(kinds) {
            return Ok(tree);
        }
        if kinds.len() > LONGEST_REMEMBERED || self.room == 0 {
            return derive(goal, self.text, span, bump);
        }
        self.room -= 1;
        let tree = derive(goal, self.text, span, self.arena)?;
        trees.insert(self.arena.alloc_slice_copy(kinds), tree);
        Ok(tree)
    }
}

/// The tokens of some text.
struct Lexed<'a> {
    /// As bytes, which hash and compare many at a time.
    kinds: &'a [u8],
    places: &'a [Span],
    /// How many tokens come before each statement that is seen to start, and last how many in all.
    cuts: &'a [u32],
}

fn lex<'a>(text: &str, span: Span, bump: &'a Bump) -> Lexed<'a> {
    use Token::*;
    let expected = ((span.end - span.start) as usize / 3).min(1 << 20);
    let mut kinds = BumpVec::with_capacity_in(expected, bump);
    let mut places = BumpVec::with_capacity_in(expected, bump);
    let (mut cuts, mut previous) = (BumpVec::with_capacity_in(expected / 4 + 1, bump), None);
    for (token, place) in Tokens::new(text, span) {
        let index = places.len() as u32;
        match (previous, token) {
            // `%x =` starts a statement, and needs no cut if that is the first.
            (Some(Local), Equals) if index > 1 => cuts.push(index - 1),
            // Nothing starts in `%x = call`, `tail call`, `(line: 1` or `, line: 1`.
            (None | Some(Equals | Tail | Comma | OpenParen), _) => {}
            (_, Label | DebugRecord | Write | Tail | Call | Invoke)
            | (_, Br | Switch | Ret | Unreachable) => cuts.push(index),
            _ => {}
        }
        kinds.push(token as u8);
        places.push(place);
        previous = Some(token);
    }
    cuts.push(places.len() as u32);
    Lexed {
        kinds: kinds.into_bump_slice(),
        places: places.into_bump_slice(),
        cuts: cuts.into_bump_slice(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pieces;

    /// The address of the tree of each instruction in `body`, and the text of its opcode.
    fn instructions(body: &str) -> Vec<(usize, String)> {
        let (text, bump) = (format!("define void @f() {{ {body} }}"), Bump::new());
        let definition = Parser::new(&text, &bump).definition(&pieces(&text)[0], &bump).unwrap();
        let describe = |phrase: &Phrase<Statement>| match *phrase.tree {
            Statement::Instruction(it) => {
                Some((std::ptr::from_ref(it).addr(), phrase.places.of(it.opcode).of(&text).into()))
            }
            _ => None,
        };
        definition.body.unwrap().iter().filter_map(describe).collect()
    }

    #[test]
    fn statements_of_one_shape_share_a_tree_but_not_their_text() {
        let found = instructions("%a = add i8 %x, 1  next:  %b = mul i64 %long, -22  ret void");
        assert_eq!(found[0].0, found[1].0);
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.1)), ["add", "mul", "ret"]);
    }

    #[test]
    fn a_missed_or_wrong_cut_changes_nothing() {
        for (body, opcodes) in [
            ("add i8 1, 2  sub i8 3, 4  ret void", ["add", "sub", "ret"]),
            (
                "call void @g() memory(read argmem: none)  fence seq_cst  ret void",
                ["call", "fence", "ret"],
            ),
        ] {
            assert_eq!(Vec::from_iter(instructions(body).into_iter().map(|it| it.1)), opcodes);
        }
    }
}
