//! The words for what a value is when its loop ends.
//!
//! As in [`words`](crate::words), lints keep every cause out of the last arm of its `match`.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use mir_ir::{Block, Value};
use mir_scev::{Expr, NoExitValue};
use mir_ssa::Loop;

use crate::Narrator;
use crate::note::{Note, kind_of};

impl Narrator<'_> {
    /// What `value` is when it leaves `l` for `phi`, with what the odd parts are for.
    pub(crate) fn exit_value_in_full(&self, value: Value, l: Loop, phi: Value) -> Note {
        let last = self.last_value(value, l, phi);
        self.exit_value(value, last).with(last.map(|e| self.glossary(e)).unwrap_or_default())
    }

    /// If just one exit leads to `phi`, the count of that exit is enough.
    pub(crate) fn last_value(
        &self,
        value: Value,
        l: Loop,
        phi: Value,
    ) -> Result<Expr, NoExitValue> {
        match self.function.block_of(phi).map(|it| self.flow.predecessors(it)) {
            Some(&[from]) => self.scev.exit_value_via(value, l, from),
            _ => self.scev.exit_value(value, l),
        }
    }

    /// What `value` is on the last trip of its own loop `l`, which may leave before computing it.
    pub(crate) fn on_last_trip(&self, value: Value, l: Loop) -> Note {
        let (flow, home) = (self.flow, self.function.block_of(value));
        let comes_after =
            |&(from, _): &(Block, Block)| home.is_some_and(|it| flow.dominates(it, from));
        let comes_before = |&(from, _): &(Block, Block)| {
            home.is_some_and(|it| it != from && flow.dominates(from, it))
        };
        let (exits, last) = (flow.exit_edges(l), self.scev.exit_value(value, l));
        let Ok(e) = last else { return self.exit_value(value, last) };
        if exits.iter().all(comes_before) {
            return Note::new("at exit", "none: the last trip leaves before computing it");
        }
        let mut note = self.exit_value(value, last);
        if !exits.iter().all(comes_after) {
            note.text += ", if the last trip computes it";
        }
        // The loop's own notes explain the parts that come from its count.
        let known =
            self.scev.counts(l).exact().map(|count| self.glossary(count)).unwrap_or_default();
        let is_news = |note: &Note| known.iter().all(|old| old.text != note.text);
        note.with(self.glossary(e).into_iter().filter(is_news))
    }

    /// Words the `last` value of `value`, or why that is not known.
    fn exit_value(&self, value: Value, last: Result<Expr, NoExitValue>) -> Note {
        let unknown = |why: String| Note::new("at exit", format!("unknown, as {why}"));
        match last {
            Ok(e) => {
                Note::new("at exit", format!("{} = {}", self.written_name(value), self.formula(e)))
            }
            Err(cause) => unknown(match cause {
                NoExitValue::NotANumber => "it is neither an integer nor a pointer".into(),
                NoExitValue::NoCount(l, _) => format!("{} has no trip count", self.loop_name(l)),
                NoExitValue::Varies(culprit) => {
                    format!("{} has no formula", self.names.value(culprit))
                }
                NoExitValue::TooLarge => "its expression would be over the size limit".into(),
                _ => kind_of(&cause),
            }),
        }
    }
}
