//! A pass's remarks in words, each with the facts on which it rests.

use mir_ir::{Block, Id, Inst, Type, Value};
use mir_scev::{ClosedForm, NoClosedForm, NoExitValue};
use mir_ssa::{Flow, Loop};
use mir_transforms::{Decision, Outcome, Refusal, Subject};
use serde::Serialize;

use crate::Narrator;
use crate::note::{Note, Position, kind_of, with_plurals};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Remark {
    pub kind: String,
    pub done: bool,
    pub subject: String,
    pub text: String,
    pub position: Option<Position>,
    pub notes: Vec<Note>,
}

impl Remark {
    /// Joins two remarks whose sentences differ only in the flag that ends them.
    pub fn and_flag(mut self, other: Remark) -> Remark {
        self.text += &format!(" and {}", other.text.rsplit(' ').next().unwrap_or_default());
        let is_told = |note: &Note| self.notes.iter().any(|told| told.text == note.text);
        let news: Vec<_> = other.notes.into_iter().filter(|note| !is_told(note)).collect();
        self.notes.extend(news);
        self
    }
}

/// The instruction to which `remark` gives a flag.
pub(crate) fn flagged(remark: &mir_transforms::Remark) -> Option<Value> {
    match (&remark.outcome, remark.subject) {
        (Outcome::Done(Decision::ProvedFlag { .. }), Subject::Value(value)) => Some(value),
        _ => None,
    }
}

/// The one value that is to blame for a refusal of `l`, if there is such a value.
pub(crate) fn culprit(flow: &Flow, l: Loop, why: &Refusal) -> Option<Value> {
    match why {
        Refusal::NoClosedForm { cause: NoClosedForm::NotArithmetic } => {
            ClosedForm::obstacle(flow, l)
        }
        Refusal::HasEffect | Refusal::NoClosedForm { cause: NoClosedForm::HasEffects } => {
            let function = flow.function();
            let mut insts = flow.blocks(l).iter().flat_map(|&block| function.insts(block));
            // Hints such as `llvm.assume` only pretend to write.
            let (effect, _) = insts.find(|&(value, inst)| {
                !function.effects(value).is_removable() && inst.builtin().is_none()
            })?;
            Some(effect)
        }
        Refusal::HeaderPinned => flow.function().uncopyable_in(flow.header(l)),
        _ => None,
    }
}

/// A sentence without the labelled parts that end it, such as `; help: ...`, and those as notes.
fn split_asides(mut sentence: String) -> (String, Vec<Note>) {
    let mut asides = Vec::new();
    for topic in [Note::HELP, "after", "before"] {
        if let Some((head, aside)) = sentence.split_once(&format!("; {topic}: ")) {
            asides.insert(0, Note::new(topic, aside));
            sentence.truncate(head.len());
        }
    }
    (sentence, asides)
}

impl Narrator<'_> {
    /// Words a remark of the pass that ran on this version of the function.
    pub(crate) fn remark(&self, remark: &mir_transforms::Remark) -> Remark {
        let function = self.function;
        // A pass works in rounds, so its subject may be something that it made itself.
        let (value, l, subject, location) = match remark.subject {
            Subject::Value(value)
                if value.index() < function.value_capacity()
                    && let Some(block) = function.block_of(value) =>
            {
                (
                    Some(value),
                    self.flow.loop_of(block),
                    self.subject(value, block),
                    function.location(value),
                )
            }
            Subject::Loop(header)
                if header.index() < function.block_capacity() && function.has_block(header) =>
            {
                let subject = format!("loop {}", self.names.block(header));
                let l = self.flow.loop_headed_by(header);
                (None, l, subject, l.map_or("", |l| self.loop_location(l)))
            }
            _ if remark.name.is_empty() => (None, None, "new code".into(), ""),
            _ => (None, None, format!("the new %{}", remark.name), ""),
        };
        let (done, kind, sentence) = match &remark.outcome {
            Outcome::Done(decision) => (true, kind_of(decision), decision.to_string()),
            Outcome::Refused(refusal @ Refusal::Varies { .. })
                if let Some(culprit) = value.and_then(|value| self.name_of_varying_part(value)) =>
            {
                (false, kind_of(refusal), Refusal::Varies { culprit }.to_string())
            }
            Outcome::Refused(refusal) => (false, kind_of(refusal), refusal.to_string()),
        };
        let (text, asides) = split_asides(with_plurals(&sentence));
        let mut notes = self.background(&remark.outcome, value, l).unwrap_or_default();
        notes.extend(asides);
        Remark {
            kind,
            done,
            subject,
            text,
            position: self.explainer.position(remark.span, location),
            notes,
        }
    }

    /// What a remark calls the instruction `value` of `block`.
    fn subject(&self, value: Value, block: Block) -> String {
        if self.function.inst(value).is_some_and(Inst::is_terminator) {
            return format!("the branch in {}", self.names.block(block));
        }
        if self.function.ty(value) == Type::Void {
            return format!("`{}`", self.brief(value));
        }
        let written = self.as_written(value);
        let name = self.names.value(written);
        match self.carried_out(value).filter(|_| written != value) {
            None => name,
            Some((input, _)) if input == written => format!("{name} after its loop"),
            Some((_, outer)) => format!("{name} after the loop {}", self.loop_name(outer)),
        }
    }

    /// What `value` takes out of a loop, and that loop. Unless it is an exit's phi, that is itself.
    fn leaving(&self, value: Value) -> Option<(Value, Loop)> {
        self.carried_out(value).or(Some(value).zip(self.loop_of(value)))
    }

    /// The part without a formula that keeps `value` from having an exit value.
    fn varying_part(&self, value: Value) -> Option<Value> {
        let (inside, l) = self.leaving(value)?;
        match self.last_value(inside, l, value) {
            Err(NoExitValue::Varies(part)) => Some(part),
            _ => None,
        }
    }

    /// What a sentence about `value` calls that part.
    fn name_of_varying_part(&self, value: Value) -> Option<String> {
        let part = self.as_written(self.varying_part(value)?);
        Some(if part == self.as_written(value) { "it".into() } else { self.names.value(part) })
    }

    /// The block after the test becomes the header, and later remarks call the loop by it.
    fn name_after_rotation(&self, l: Loop) -> Option<Note> {
        let mut next = self.function.successors(self.flow.header(l)).iter();
        let header = self.names.block(*next.find(|&&block| self.flow.contains(l, block))?);
        Some(Note::new("after", format!("it is called loop {header}, as that is its header")))
    }

    /// The facts on which an outcome rests. It is about `value`, or else about the loop `l`.
    fn background(
        &self,
        outcome: &Outcome,
        value: Option<Value>,
        l: Option<Loop>,
    ) -> Option<Vec<Note>> {
        use {Decision as Did, Outcome::Done, Outcome::Refused};
        Some(match outcome {
            Done(Did::ExitValue) | Refused(Refusal::TooLarge | Refusal::TooCostly { .. }) => {
                let (inside, l) = self.leaving(value?)?;
                self.last_value(inside, l, value?).ok()?;
                vec![self.exit_value_in_full(inside, l, value?)]
            }
            &Done(Did::Decided { answer }) if let Some(why) = self.why_decided(value?, answer) => {
                let why = why.with(self.operand_ranges(value?));
                vec![why.with(self.flags_that_decide(value?, answer).unwrap_or_default())]
            }
            Done(
                Did::Decided { .. }
                | Did::NeverNegative
                | Did::NeedlessRemainder
                | Did::AlwaysPicksOne
                | Did::NeverOverflows,
            ) => self.operand_ranges_with_flags(value?),
            Refused(Refusal::Varies { .. }) => {
                self.why_unknown(self.varying_part(value?)?, Some(self.leaving(value?)?.1))
            }
            Done(Did::ExitNeverTaken) => self.why_closed(value?)?,
            Done(Did::Rotated) => vec![self.name_after_rotation(l?)?],
            Done(Did::Widened { .. }) => self.promises(value.filter(|&it| self.is_recurrence(it))?),
            Done(Did::ProvedFlag { flag }) => {
                let promises = self.promises(value.filter(|&it| self.is_recurrence(it))?);
                promises.into_iter().find(|note| note.topic == *flag)?.details
            }
            Done(Did::PlainTest { .. } | Did::ReplacedTest { .. }) => {
                self.scev.counts(l?).exact().ok()?;
                self.count_notes(l?)
            }
            Refused(Refusal::HeaderPinned)
                if self.function.is_address_taken(self.flow.header(l?)) =>
            {
                vec![Note::because("a `blockaddress` names its header")]
            }
            Refused(why @ Refusal::NoClosedForm { cause: NoClosedForm::NotArithmetic }) => {
                self.why_not_arithmetic(culprit(self.flow, l?, why)?, l?)
            }
            Refused(
                why @ (Refusal::HasEffect | Refusal::HeaderPinned | Refusal::NoClosedForm { .. }),
            ) => {
                let effect = culprit(self.flow, l?, why)?;
                let note = Note::because(format!("it holds `{}`", self.brief(effect)));
                vec![note.at(self.position(effect))]
            }
            Refused(Refusal::NoCount | Refusal::MayNotEnd) => vec![self.why_no_count(l?)?],
            _ => return None,
        })
    }
}
