//! Feeds the parser tokens that are lexed many at a time, which is faster than taking turns with
//! it: the branches of each loop stay predictable. The limit on nesting is enforced on the way.

use bumpalo::Bump;

use crate::{MAX_NESTING, Span, Token, Tokens};

const BATCH: usize = 512;

/// How many brackets each token opens.
const NESTING: [i8; 256] = {
    use Token::*;
    let mut table = [0; 256];
    (table[OpenParen as usize], table[CloseParen as usize]) = (1, -1);
    (table[OpenBracket as usize], table[CloseBracket as usize]) = (1, -1);
    (table[OpenBrace as usize], table[CloseBrace as usize]) = (1, -1);
    (table[OpenAngle as usize], table[CloseAngle as usize]) = (1, -1);
    table[OpenPacked as usize] = 2;
    table
};

pub(crate) struct Batches<'t, 'a> {
    tokens: Tokens<'t>,
    /// The batch is what lies from `next` to `end`.
    room: &'a mut [(u32, Token, u32)],
    next: usize,
    end: usize,
    depth: i32,
    too_deep: Option<Span>,
}

impl<'t, 'a> Batches<'t, 'a> {
    pub(crate) fn new(text: &'t str, span: Span, bump: &'a Bump) -> Self {
        let size = BATCH.min((span.end - span.start) as usize / 4 + 1);
        let room = bump.alloc_slice_fill_copy(size, (0, Token::Invalid, 0));
        Self { tokens: Tokens::new(text, span), room, next: 0, end: 0, depth: 0, too_deep: None }
    }

    #[inline(never)]
    fn refill(&mut self) {
        let (mut count, mut depth) = (0, self.depth);
        for (slot, (token, span)) in self.room.iter_mut().zip(&mut self.tokens) {
            depth += NESTING[token as usize] as i32;
            if depth > MAX_NESTING as i32 {
                self.too_deep = Some(span);
                break;
            }
            *slot = (span.start, token, span.end);
            count += 1;
        }
        (self.next, self.end, self.depth) = (0, count, depth);
    }
}

impl Iterator for Batches<'_, '_> {
    /// A token between its start and end, or a bracket that is nested too deep.
    type Item = Result<(u32, Token, u32), Span>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.next == self.end && self.too_deep.is_none() {
            self.refill();
        }
        if self.next == self.end {
            return self.too_deep.map(Err);
        }
        self.next += 1;
        Some(Ok(self.room[self.next - 1]))
    }
}
