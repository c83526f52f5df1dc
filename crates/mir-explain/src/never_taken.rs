//! Why an exit is never taken.
//!
//! `%i != 10` never fails for `%i = 0, 3, 6, ...` if the step has `nsw`. The notes quote the test,
//! say how its two sides miss each other, and name the flag, as without it a later lap would end.

use mir_ir::Sign::Signed;
use mir_ir::{Block, Inst, Value};
use mir_ssa::Loop;

use crate::Narrator;
use crate::needed_flags::is_never_taken;
use crate::note::Note;

impl Narrator<'_> {
    /// What keeps `block` from ever leaving `l`.
    pub(crate) fn why_never_taken(&self, l: Loop, block: Block) -> Vec<Note> {
        let flags = self.needed_flags((l, block));
        match self.lasting_comparison(l, block) {
            Some(comparison) => vec![comparison.with(flags)],
            None => flags,
        }
    }

    /// The flags behind an exit that is never taken, if `value` is the branch or the test of one.
    pub(crate) fn flags_that_close(&self, value: Value) -> Option<Vec<Note>> {
        let (l, block) = (self.loop_of(value)?, self.function.block_of(value)?);
        let (branch, &Inst::Branch(test, _)) = self.function.terminator(block)? else {
            return None;
        };
        let exit = self.scev.counts(l).exits().iter().find(|exit| exit.block() == block)?;
        let is_closed = [branch, test].contains(&value) && is_never_taken(exit);
        is_closed.then(|| self.needed_flags((l, block)))
    }

    /// Quotes the test of `block`, if that is one comparison.
    fn lasting_comparison(&self, l: Loop, block: Block) -> Option<Note> {
        let (_, &Inst::Branch(test, [if_true, _])) = self.function.terminator(block)? else {
            return None;
        };
        let &Inst::ICmp(predicate, sides) = self.function.inst(test)? else { return None };
        let (text, answer) = (self.brief(test), self.flow.contains(l, if_true));
        let stays_unequal = predicate.sign().is_none() && predicate.truth_table()[1] != answer;
        let gap = stays_unequal.then(|| self.striding_gap(sides, l)).flatten();
        let note = Note::because(format!("`{text}` is always {answer}"));
        Some(note.with(gap).with(self.operand_ranges(test)))
    }

    /// Ranges do not show why a counter that skips values misses its bound.
    fn striding_gap(&self, [a, b]: [Value; 2], l: Loop) -> Option<Note> {
        let gap = self.scev.sub(self.scev.expr(a)?, self.scev.expr(b)?);
        let [_, step] = self.scev.as_affine(gap, l)?;
        let skips = !self.scev.as_constant(step)?.to_big(Signed).abs().is_one();
        let gap = self.reading(gap, Signed);
        let text = format!("the two sides differ by {gap}, which is not 0 on any trip");
        skips.then(|| Note::because(text))
    }
}
