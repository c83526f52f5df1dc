//! The words for each cause of a missing fact, and for what would lift it.
//!
//! As in [`words`](crate::words), lints keep every cause out of the last arm of its `match`.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use mir_ir::{BinaryOp, Block, Flags, Inst, Sign, Value, Whole};
use mir_scev::{Expr, NoCount, NoExitValue, Opaque};
use mir_ssa::Loop;

use crate::Narrator;
use crate::notation::sign_name;
use crate::note::{Note, kind_of};

/// How many steps a chain of unknown values is followed.
const MAX_CHAIN: usize = 4;

pub(crate) const PROMOTE: &str = "mem2reg turns stack slots into values that the analysis can \
    follow, unless their address escapes: name it first in `-passes`";

impl Narrator<'_> {
    /// Why `l` has no count: the cause at its first exit that has none.
    pub(crate) fn why_no_count(&self, l: Loop) -> Option<Note> {
        let counts = self.scev.counts(l);
        let cause = counts.exact().err()?;
        let exit = counts.exits().iter().find(|exit| exit.exact() == Err(cause));
        Some(self.no_count(cause, l, exit.map_or(self.flow.header(l), |exit| exit.block())))
    }

    /// Why the exit from `block` has no count.
    pub(crate) fn no_count(&self, cause: NoCount, l: Loop, block: Block) -> Note {
        let name = |e| self.named(e, block, Sign::Signed);
        let must_progress = "`mustprogress` helps if the loop has one exit and no effects";
        let (text, details) = match cause {
            NoCount::NoExit | NoCount::NeverTaken | NoCount::OutOfFocus => {
                (cause.to_string(), vec![])
            }
            NoCount::NotEveryTrip => (
                cause.to_string(),
                vec![Note::help("only a test that is made on every trip is counted")],
            ),
            NoCount::NotAComparison => {
                (cause.to_string(), vec![Note::help("only a `br` or a small `switch` is counted")])
            }
            NoCount::NeedsBoth => (
                cause.to_string(),
                vec![Note::help("a loop that ends as soon as either test fails can be counted")],
            ),
            NoCount::Invariant if self.flow.exit_edges(l).len() > 1 => (
                "one test is the same on every trip, so its exit is taken on the first or never"
                    .into(),
                vec![],
            ),
            NoCount::Invariant => (
                "the test is the same on every trip, so the loop ends at once or never".into(),
                vec![Note::help(must_progress)],
            ),
            NoCount::Varies(value) => (
                format!("the test depends on {}, which has no formula", self.names.value(value)),
                self.why_unknown(value),
            ),
            NoCount::InInnerLoop(inner) => (
                format!("the test depends on how far the loop {} has come", self.loop_name(inner)),
                vec![Note::help("only a test on the loop's own counters is counted")],
            ),
            NoCount::NotAffine(e) => (
                format!("{} does not move by a fixed step", self.defined(e, block, Sign::Signed)),
                vec![Note::help("a test on a plain counter, `start + step*k`, can be counted")],
            ),
            NoCount::MayStall { counter } => (
                format!("the step of {} may be zero, or lead away from the bound", name(counter)),
                vec![Note::help("a test before the loop can fix the sign of the step")],
            ),
            NoCount::MayWrap { counter, bound, sign } => {
                let (bound, reading) = (self.named(bound, block, sign), sign_name(sign));
                let text = format!("{} may wrap before it passes {bound}", name(counter));
                let guard = format!("keep {bound} a step away from the end of the {reading} range");
                let flag = self.missing_flag(counter, sign, l, block);
                (
                    text,
                    vec![flag.unwrap_or(Note::help(format!("a test before the loop can {guard}")))],
                )
            }
            NoCount::MayMiss { counter, bound } => (
                format!("{} may step over {} and never equal it", name(counter), name(bound)),
                vec![Note::help(format!("test with `<` or `>` instead; or {must_progress}"))],
            ),
            _ => (kind_of(&cause), vec![]),
        };
        let test = self.function.terminator(block).and_then(|(test, _)| self.position(test));
        Note::because(text).at(test).with(self.witness(l, block)).with(details)
    }

    /// The flag that would keep `counter` from wrapping, on the instruction that lacks it.
    fn missing_flag(&self, counter: Expr, sign: Sign, l: Loop, block: Block) -> Option<Note> {
        let (increment, flag) = (self.increment(counter, l, block)?, Flags::no_wrap(sign));
        let [_, step] = self.scev.as_affine(counter, l)?;
        // With `nuw`, an addition can only go up and a subtraction only down.
        let steps = self.scev.range(step);
        let (rises, falls) = (steps.is_non_negative(), *steps.max(Sign::Signed) < Whole::ZERO);
        let name = self.names.value(increment);
        let remedy = match (self.function.inst(increment)?, sign) {
            (Inst::Binary(BinaryOp::Add | BinaryOp::Sub, _), Sign::Signed) => {
                format!("`nsw` on {name}")
            }
            (Inst::Binary(BinaryOp::Add, _) | Inst::Gep(..), Sign::Unsigned) if rises => {
                format!("`nuw` on {name}")
            }
            (Inst::Binary(BinaryOp::Sub, _), _) if falls => format!("`nuw` on {name}"),
            (Inst::Binary(BinaryOp::Sub, _), _) if rises => {
                format!("computing {name} by `add nuw`")
            }
            (Inst::Binary(BinaryOp::Add, _), _) if falls => {
                format!("computing {name} by `sub nuw`")
            }
            _ => return None,
        };
        let help = Note::help(format!("{remedy} would rule that out")).at(self.position(increment));
        (!self.function.flags(increment).contains(flag)).then_some(help)
    }

    /// The one instruction that moves `counter`, if that is a phi of `l` or its next value.
    fn increment(&self, counter: Expr, l: Loop, block: Block) -> Option<Value> {
        let latch = self.flow.latch(l)?;
        let in_header = |&value: &Value| self.function.block_of(value) == Some(self.flow.header(l));
        self.cone(block).into_iter().filter(in_header).find_map(|phi| {
            let next = self.function.phi(phi)?.get(latch)?;
            let is_tested = [phi, next].iter().any(|&it| self.scev.expr(it) == Some(counter));
            (is_tested && self.function.operands(next).contains(&phi)).then_some(next)
        })
    }

    /// `value` and the unknown values that it waits for, each with its cause.
    pub(crate) fn chain(&self, value: Value) -> Vec<(Value, Opaque)> {
        let (mut chain, mut next) = (Vec::new(), Some(value));
        while let Some(value) = next.filter(|_| chain.len() < MAX_CHAIN)
            && chain.iter().all(|&(seen, _)| seen != value)
            && let Some(why) = self.scev.why_opaque(value)
        {
            chain.push((value, why));
            next = if let Opaque::StepVaries(culprit) = why { Some(culprit) } else { None };
        }
        chain
    }

    /// Why `value` has no formula.
    pub(crate) fn why_unknown(&self, value: Value) -> Vec<Note> {
        let chain = self.chain(value);
        let help = chain.last().and_then(|&(root, why)| self.lift(root, why));
        let note = |&(value, why): &(Value, Opaque)| {
            Note::because(format!("{} {}", self.names.value(value), self.opaque(value, why)))
                .at(self.position(value))
        };
        chain.iter().map(note).chain(help.map(Note::help)).collect()
    }

    fn opaque(&self, value: Value, why: Opaque) -> String {
        match why {
            Opaque::Input => "is an input".into(),
            Opaque::Memory => "is loaded from memory".into(),
            Opaque::Call => "is the result of a call".into(),
            Opaque::Operation => {
                let text = self.brief(value);
                let operation =
                    text.strip_prefix(&(self.names.value(value) + " = ")).unwrap_or(&text);
                format!("is `{operation}`, for which the algebra has no term")
            }
            Opaque::Choice => "is one of several values, chosen as the program runs".into(),
            Opaque::LoopResult => "comes out of a loop, with an unknown or large exit value".into(),
            Opaque::StepVaries(culprit) if culprit == value => {
                "changes by an amount that depends on its own value".into()
            }
            Opaque::StepVaries(culprit) => {
                format!("takes its next value from {}", self.names.value(culprit))
            }
            Opaque::Lags => "has a value on the first trip that does not fit the later ones".into(),
            Opaque::Unsolved => "has a step that is no polynomial in the trip number".into(),
            Opaque::Irreducible => "lies on a cycle with two ways in, which is no loop".into(),
            Opaque::Undef => "uses `undef`, which may differ at each use".into(),
            Opaque::Unreachable => "is never reached".into(),
            Opaque::TooLarge => "would have an expression over the size limit".into(),
            Opaque::OutOfFocus => "is none of the phis that the analysis was asked about".into(),
            _ => kind_of(&why),
        }
    }

    fn lift(&self, value: Value, why: Opaque) -> Option<&'static str> {
        let Some(&Inst::Load(address, _)) = self.function.inst(value) else {
            let peel = "peeling the first trip off the loop would leave a regular value";
            return (why == Opaque::Lags).then_some(peel);
        };
        if matches!(self.function.inst(address), Some(Inst::Alloca(..))) {
            return Some(PROMOTE);
        }
        let l = self.flow.loop_of(self.function.block_of(value)?)?;
        let is_fixed = self.scev.is_invariant(self.scev.expr(address)?, l);
        is_fixed.then_some(
            "its address does not change; if its contents do not, load it before the loop",
        )
    }

    /// The exit value, with what its odd parts are for.
    pub(crate) fn exit_value_in_full(&self, value: Value, l: Loop) -> Note {
        let glossary = self.scev.exit_value(value, l).map(|e| self.glossary(e));
        self.exit_value(value, l).with(glossary.unwrap_or_default())
    }

    /// What `value` is when `l` ends, or why that is not known.
    pub(crate) fn exit_value(&self, value: Value, l: Loop) -> Note {
        let unknown = |why: String| Note::new("at exit", format!("unknown, as {why}"));
        match self.scev.exit_value(value, l) {
            Ok(e) => {
                Note::new("at exit", format!("{} = {}", self.names.value(value), self.formula(e)))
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
