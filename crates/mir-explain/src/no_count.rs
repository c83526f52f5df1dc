//! The words for each cause of a missing trip count, and for what would lift it.
//!
//! As in [`words`](crate::words), lints keep every cause out of the last arm of its `match`.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use mir_ir::{BinaryOp, Block, Flags, Inst, Predicate, Sign, Value, Whole};
use mir_scev::{Expr, Kind, NoCount, NoWrap, Point, ends_if_idle};
use mir_ssa::Loop;

use crate::Narrator;
use crate::notation::sign_name;
use crate::note::{Note, kind_of};

impl Narrator<'_> {
    /// Why `l` has no count: the cause at its first exit that has none.
    pub(crate) fn why_no_count(&self, l: Loop) -> Option<Note> {
        let counts = self.scev.counts(l);
        let cause = counts.exact().err()?;
        let exit = counts.exits().iter().find(|exit| exit.exact() == Err(cause));
        Some(self.no_count(cause, l, exit.map_or(self.flow.header(l), |exit| exit.block())))
    }

    /// Blames a bound without a formula rather than a wrap, as ruling that out would give no count.
    pub(crate) fn bound_before_wrap(&self, cause: NoCount, l: Loop) -> NoCount {
        let NoCount::MayWrap { bound, .. } = cause else { return cause };
        let varies = |part| {
            let &Kind::Value(leaf) = self.scev.kind(part) else { return None };
            (!self.scev.is_invariant(part, l)).then_some(NoCount::Varies(leaf))
        };
        self.parts(bound).into_iter().find_map(varies).unwrap_or(cause)
    }

    /// Why the exit from `block` has no count.
    pub(crate) fn no_count(&self, cause: NoCount, l: Loop, block: Block) -> Note {
        let cause = self.bound_before_wrap(cause, l);
        let test = self.function.terminator(block).and_then(|(test, _)| self.position(test));
        let name = |e| self.named(e, block, Sign::Signed);
        let must_progress = (!ends_if_idle(self.flow, l))
            .then_some("`mustprogress` helps if the loop has one exit and no effects");
        let (text, details) = match cause {
            NoCount::NoExit | NoCount::OutOfFocus => (cause.to_string(), vec![]),
            NoCount::NeverTaken => (cause.to_string(), self.why_never_taken(l, block)),
            NoCount::NotEveryTrip => (
                cause.to_string(),
                vec![Note::help("only a test that is made on every trip is counted")],
            ),
            NoCount::NotAComparison => {
                let help =
                    "a `br` can be counted, or a `switch` on which few cases leave or one stays";
                (cause.to_string(), vec![Note::help(help)])
            }
            NoCount::NeedsBoth => (
                cause.to_string(),
                vec![Note::help("a loop that ends as soon as either test fails can be counted")],
            ),
            NoCount::Invariant if self.flow.exit_edges(l).len() > 1 || self.joins_tests(block) => (
                "one test is the same on every trip, so it leads out on the first or never".into(),
                vec![],
            ),
            NoCount::Invariant => (
                "the test is the same on every trip, so the loop ends at once or never".into(),
                Vec::from_iter(must_progress.map(Note::help)),
            ),
            NoCount::Varies(value) => (
                format!("the test depends on {}, which has no formula", self.written_name(value)),
                self.why_unknown(value, Some(l)),
            ),
            NoCount::InInnerLoop(inner) => (
                format!("the test depends on how far the loop {} has come", self.loop_name(inner)),
                vec![Note::help("only a test on the loop's own counters is counted")],
            ),
            NoCount::NotAffine(e) => (
                format!("{} does not move by a fixed step", self.defined(e, block, Sign::Signed)),
                vec![Note::help("a test on a plain counter, `start + step*k`, can be counted")],
            ),
            NoCount::MayStall { counter } if self.has_known_direction(counter, l, block) => {
                (format!("{} may never gain on its bound", name(counter)), vec![])
            }
            NoCount::MayStall { counter } => (
                format!("the step of {} may be zero, or lead away from the bound", name(counter)),
                vec![Note::help("a test before the loop can fix the sign of the step")],
            ),
            NoCount::MayWrap { counter, bound, sign }
                if self.only_recedes([counter, bound], sign, l) =>
            {
                let text = format!(
                    "{} moves away from {} and cannot wrap, so that test fails on the first trip or \
                     never",
                    name(counter),
                    self.named(bound, block, sign)
                );
                return Note::because(text).at(test);
            }
            NoCount::MayWrap { counter, bound, sign }
                if let Some(increment) = self.flagged_increment(counter, sign, l, block) =>
            {
                let (end, step) = (self.named(bound, block, sign), self.brief(increment));
                let text = format!(
                    "the flag of `{step}` helps only if that is seen to lead towards {end}"
                );
                let rule = (sign == Sign::Unsigned).then(|| {
                    Note::new("note", "with `nuw`, an `add` only rises and a `sub` only falls")
                });
                (text, Vec::from_iter(rule))
            }
            NoCount::MayWrap { counter, bound, sign } => {
                let end = self.named(bound, block, sign);
                let help = self
                    .moving_away([counter, bound], sign, l)
                    .or_else(|| self.missing_flag(counter, sign, l, block))
                    .or_else(|| self.missing_guard([counter, bound], sign, l, block));
                (format!("{} may wrap before it passes {end}", name(counter)), Vec::from_iter(help))
            }
            NoCount::MayMiss { counter, bound } => {
                let help = match must_progress {
                    _ if !self.has_constant_step(self.scev.sub(counter, bound), l) => {
                        "a step that is no constant is counted only if the counter cannot wrap, \
                         and nothing else can end the loop"
                            .into()
                    }
                    Some(promise) => format!("test with `<` or `>` instead; or {promise}"),
                    None => "test with `<` or `>` instead".into(),
                };
                let text =
                    format!("{} may step over {} and never equal it", name(counter), name(bound));
                (text, vec![Note::help(help)])
            }
            _ => (kind_of(&cause), vec![]),
        };
        Note::because(text).at(test).with(self.witness(l, block)).with(details)
    }

    /// Whether `block` branches on an `and` or `or` of several tests.
    fn joins_tests(&self, block: Block) -> bool {
        let Some((_, &Inst::Branch(test, _))) = self.function.terminator(block) else {
            return false;
        };
        matches!(self.function.inst(test), Some(Inst::Binary(..) | Inst::Select(_)))
    }

    fn has_constant_step(&self, e: Expr, l: Loop) -> bool {
        self.scev.as_affine(e, l).is_some_and(|[_, step]| self.scev.as_constant(step).is_some())
    }

    /// Whether the step of `e` is a constant, or else known to be positive or negative.
    fn has_known_direction(&self, e: Expr, l: Loop, block: Block) -> bool {
        self.scev.as_affine(e, l).is_some_and(|[_, step]| {
            let range = self.scev.range_at(step, Point::In(block));
            let [least, most] = [range.min(Sign::Signed), range.max(Sign::Signed)];
            least == most || *least > Whole::ZERO || most.is_negative()
        })
    }

    /// Says so if `counter` falls while it is below a fixed `bound`, or rises while it is above.
    /// No flag or test helps then, as wrapping is how the loop ends.
    fn moving_away(&self, [counter, bound]: [Expr; 2], sign: Sign, l: Loop) -> Option<Note> {
        let [_, step] = self.scev.as_affine(counter, l)?;
        let step = self.scev.as_constant(step).filter(|_| self.scev.is_invariant(bound, l))?;
        let below = Predicate::at_most(sign);
        let side = if step.is_negative() { below } else { below.swapped() };
        let going_round = Point::Edge(self.flow.latch(l)?, self.flow.header(l));
        let holds = |side| self.scev.prove(side, [counter, bound], going_round).is_some();
        // If both hold, the counter starts at the bound, and the test may point either way.
        if !holds(side) || holds(side.swapped()) {
            return None;
        }
        let step = step.to_big(Sign::Signed);
        Some(Note::because(format!(
            "its step of {step} leads away from the bound, which only a wrap passes"
        )))
    }

    /// Whether `counter` moves away from `bound`, and no wrap can bring it back.
    fn only_recedes(&self, [counter, bound]: [Expr; 2], sign: Sign, l: Loop) -> bool {
        let kind = if sign == Sign::Signed { NoWrap::Signed } else { NoWrap::Offset };
        self.scev.no_wrap(counter, kind).is_some()
            && self.moving_away([counter, bound], sign, l).is_some()
    }

    /// What a test before the loop could do to keep `counter` from wrapping on its way to `bound`.
    fn missing_guard(
        &self,
        [counter, bound]: [Expr; 2],
        sign: Sign,
        l: Loop,
        block: Block,
    ) -> Option<Note> {
        let remedy = match self.scev.as_constant(bound) {
            _ if !self.scev.is_invariant(bound, l) => return None,
            Some(_) if self.has_constant_step(counter, l) => return None,
            Some(_) => "keep the step small".into(),
            None => {
                let (bound, reading) = (self.named(bound, block, sign), sign_name(sign));
                format!("keep {bound} a step away from the end of the {reading} range")
            }
        };
        Some(Note::help(format!("a test before the loop can {remedy}")))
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

    /// The increment of `counter`, if it has the flag, and `block` tests it or its phi and no twin.
    pub(crate) fn flagged_increment(
        &self,
        counter: Expr,
        sign: Sign,
        l: Loop,
        block: Block,
    ) -> Option<Value> {
        let (increment, tested) =
            (self.increment(counter, l, block)?, self.tested(counter, block)?);
        let is_own = tested == increment || self.function.operands(tested).contains(&increment);
        (is_own && self.function.flags(increment).contains(Flags::no_wrap(sign)))
            .then_some(increment)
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
}
