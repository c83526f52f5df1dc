//! Why an exit is never taken.
//!
//! `%i != 10` never fails for `%i = 0, 3, 6, ...` if the step has `nsw`. The notes quote the test,
//! say how its two sides miss each other, and name the flag, as without it a later lap would end.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Block, Inst, Value};
use mir_scev::{ExitCount, NoCount};
use mir_ssa::Loop;

use crate::Narrator;
use crate::needed_flags::{About, Claim, is_never_taken};
use crate::note::{Note, counted};

impl Narrator<'_> {
    /// What keeps `block` from ever leaving `l`.
    pub(crate) fn why_never_taken(&self, l: Loop, block: Block) -> Vec<Note> {
        let flags = self.needed_flags(Claim { l, block, about: About::Count });
        match self.lasting_comparison(l, block) {
            Some(comparison) => vec![comparison.with(flags)],
            None => flags,
        }
    }

    /// Why a pass has made `branch` stay in its loop.
    pub(crate) fn why_closed(&self, branch: Value) -> Option<Vec<Note>> {
        let (l, exit) = self.exit_at(branch)?;
        Some(match exit.exact() {
            // A count speaks only of defined runs, and there may be none that goes on for so long.
            Ok(count) => {
                let count = counted(self.reading(count, Unsigned), "back edge");
                let rival = self.rival(l, exit.block());
                let text = format!("that would take at least {count}, and {rival} comes first");
                vec![Note::because(text)]
            }
            Err(NoCount::NeverTaken) => self.why_never_taken(l, exit.block()),
            // Without a count, the pass closes only an exit whose test compares invariants.
            Err(_) => vec![self.lasting_comparison(l, exit.block())?],
        })
    }

    /// What to call the exit that outruns the one from `block`. Only one with a bound can.
    fn rival(&self, l: Loop, block: Block) -> String {
        let exits = self.scev.counts(l).exits().iter();
        let mut rivals = exits.filter(|it| it.block() != block && it.symbolic_max().is_some());
        match (rivals.next(), rivals.next()) {
            (Some(only), None) => format!("the exit from {}", self.names.block(only.block())),
            _ => "another exit".into(),
        }
    }

    /// The flags that give `test` this `answer`, if that is why an exit is never taken.
    pub(crate) fn flags_that_decide(&self, test: Value, answer: bool) -> Option<Vec<Note>> {
        let (l, exit) = self.exit_at(test).filter(|(_, exit)| is_never_taken(exit))?;
        let claim = Claim { l, block: exit.block(), about: About::Test };
        (self.staying_test(l, claim.block)? == (test, answer)).then(|| self.needed_flags(claim))
    }

    /// The innermost loop of `value`, and its exit from the block of `value`.
    fn exit_at(&self, value: Value) -> Option<(Loop, &ExitCount)> {
        let (l, block) = (self.loop_of(value)?, self.function.block_of(value)?);
        Some((l, self.scev.counts(l).exits().iter().find(|exit| exit.block() == block)?))
    }

    /// What `block` branches on, and the answer that stays in `l`.
    pub(crate) fn staying_test(&self, l: Loop, block: Block) -> Option<(Value, bool)> {
        let (_, &Inst::Branch(test, [if_true, _])) = self.function.terminator(block)? else {
            return None;
        };
        Some((test, self.flow.contains(l, if_true)))
    }

    /// Quotes the test of `block`, if that is one comparison.
    fn lasting_comparison(&self, l: Loop, block: Block) -> Option<Note> {
        let (test, answer) = self.staying_test(l, block)?;
        let &Inst::ICmp(predicate, sides) = self.function.inst(test)? else { return None };
        let stays_unequal = predicate.sign().is_none() && predicate.truth_table()[1] != answer;
        let gap = stays_unequal.then(|| self.striding_gap(sides, l)).flatten();
        let note = Note::because(format!("`{}` is always {answer}", self.brief(test)));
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
