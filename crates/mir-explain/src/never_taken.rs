//! Why an exit is never taken.
//!
//! `%i != 10` never fails for `%i = 0, 3, 6, ...` if the step has `nsw`, and does on a later lap if
//! it has not. To learn whether a flag is the reason, the function is analysed again without them.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Block, Inst, Value};
use mir_scev::{ExitCount, NoCount, Scev};
use mir_ssa::{Flow, Loop};
use rustc_hash::FxHashSet;

use crate::Narrator;
use crate::note::Note;
use crate::words::NO_WRAP_FLAGS;

impl Narrator<'_> {
    /// What keeps `block` from ever leaving `l`.
    pub(crate) fn why_never_taken(&self, l: Loop, block: Block) -> Vec<Note> {
        let closed = || self.closed_without_flags.get_or_init(|| self.closed_without_flags());
        let mut wraps = self.excluded_wraps(block);
        wraps.retain(|_| !closed().contains(&(l, block)));
        match self.lasting_comparison(l, block) {
            Some(comparison) => vec![comparison.with(wraps)],
            None => wraps,
        }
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
        skips.then(|| Note::because(format!("the two sides differ by {gap}, which is never 0")))
    }

    /// The exits that would never be taken even if every counter were free to wrap.
    fn closed_without_flags(&self) -> FxHashSet<(Loop, Block)> {
        let mut function = self.function.clone();
        let phis = self.flow.loops().flat_map(|l| self.function.phis(self.flow.header(l)));
        for &next in phis.flat_map(|(phi, _)| self.function.operands(phi)) {
            if function.inst(next).is_some() {
                function.set_flags(next, function.flags(next) - NO_WRAP_FLAGS);
            }
        }
        let flow = Flow::new(&function);
        let scev = &Scev::with_arith_depth(&flow, self.explainer.options.max_arith_depth);
        let closed = |l| {
            let exits = scev.counts(l).exits().iter().filter(move |exit| is_closed(scev, l, exit));
            exits.map(move |exit| (l, exit.block()))
        };
        flow.loops().flat_map(closed).collect()
    }
}

/// Whether `exit` is never taken, if only because another always comes first.
fn is_closed(scev: &Scev, l: Loop, exit: &ExitCount) -> bool {
    match (exit.exact(), scev.counts(l).constant_max()) {
        (Ok(count), Some(most)) => *scev.range(count).min(Unsigned) > most.to_big(Unsigned),
        (count, _) => count == Err(NoCount::NeverTaken),
    }
}
