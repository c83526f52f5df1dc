//! Feeds the parser tokens that are lexed many at a time, which is faster than taking turns with
//! it: the branches of each loop stay predictable. The limit on nesting is enforced on the way.

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;

use crate::{MAX_NESTING, Span, Token, Tokens};

const BATCH: usize = 512;

pub(crate) struct Batches<'t, 'a> {
    tokens: Tokens<'t>,
    batch: BumpVec<'a, (u32, Token, u32)>,
    next: usize,
    depth: i32,
    too_deep: Option<Span>,
}

impl<'t, 'a> Batches<'t, 'a> {
    pub(crate) fn new(text: &'t str, span: Span, bump: &'a Bump) -> Self {
        let batch =
            BumpVec::with_capacity_in(BATCH.min((span.end - span.start) as usize / 2), bump);
        Self { tokens: Tokens::new(text, span), batch, next: 0, depth: 0, too_deep: None }
    }

    #[inline(never)]
    fn refill(&mut self) {
        self.batch.clear();
        self.next = 0;
        for (token, span) in self.tokens.by_ref().take(BATCH) {
            use Token::*;
            let opens = matches!(token, OpenParen | OpenBracket | OpenBrace | OpenAngle);
            let closes = matches!(token, CloseParen | CloseBracket | CloseBrace | CloseAngle);
            self.depth += i32::from(opens) + 2 * i32::from(token == OpenPacked) - i32::from(closes);
            if self.depth > MAX_NESTING as i32 {
                self.too_deep = Some(span);
                break;
            }
            self.batch.push((span.start, token, span.end));
        }
    }
}

impl Iterator for Batches<'_, '_> {
    /// A token between its start and end, or a bracket that is nested too deep.
    type Item = Result<(u32, Token, u32), Span>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.next == self.batch.len() && self.too_deep.is_none() {
            self.refill();
        }
        let Some(&token) = self.batch.get(self.next) else { return self.too_deep.map(Err) };
        self.next += 1;
        Some(Ok(token))
    }
}
