//! From expressions to instructions.
//!
//! Each kind of term becomes the operation that computes it modulo 2^w, with no flags, so an
//! expansion is poison only if a leaf is. Only division, which can trap, needs more care.

use mir_ir::{BinaryOp, CastOp, Constant, Flags, Int, Intrinsic, Place, Sign, Type, Value};
use mir_scev::{BitCount, Expr, Kind};
use mir_ssa::Loop;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::poison::Tolerance;
use super::{Expander, Poison};
use crate::Refusal;
use crate::plan::{Op, Operand};

/// The largest expression that is walked as a tree.
const MAX_SEARCHED: u32 = 64;
/// How many phis of a header are tried for a recurrence.
const MAX_COUNTERS: usize = 8;

/// A new header phi and its increment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    pub phi: Operand,
    pub next: Operand,
}

/// One expansion. Terms form a DAG, so each is built once.
pub(super) struct Job {
    /// The whole expression, unless its value is used again and again, as a counter's step is.
    whole: Option<Expr>,
    pub tolerance: Tolerance,
    built: FxHashMap<Expr, Operand>,
}

impl Job {
    fn new(whole: Option<Expr>, tolerance: Tolerance) -> Job {
        Job { whole, tolerance, built: FxHashMap::default() }
    }

    pub fn place(&self) -> Place {
        Place::Before(self.tolerance.spot.before)
    }
}

pub(super) type Expansion = Result<Operand, Refusal>;

impl Expander<'_> {
    /// An integer that equals `expr` at `place`.
    pub fn expand(&mut self, expr: Expr, place: Place, poison: Poison) -> Expansion {
        let job = &mut Job::new(Some(expr), self.tolerance(place, poison));
        self.attempt(|ex| ex.term(expr, job))
    }

    /// A pointer with this address and the provenance of `base`.
    pub fn expand_pointer(
        &mut self,
        address: Expr,
        base: Value,
        place: Place,
        poison: Poison,
    ) -> Expansion {
        let job = &mut Job::new(None, self.tolerance(place, poison));
        self.attempt(|ex| ex.address(address, Some(base), job))
    }

    /// A value of `expr` that can stand in for `old`, be that an integer or a pointer.
    pub fn expand_like(&mut self, old: Value, expr: Expr, place: Place) -> Expansion {
        match self.scev.base(old) {
            Some(base) => self.expand_pointer(expr, base, place, Poison::Like(old)),
            None => self.expand(expr, place, Poison::Like(old)),
        }
    }

    /// A new counter for a recurrence of `l`: a pointer if it has a `base`. Its increment stands at
    /// `increment_at`, which dominates the latch.
    pub fn counter(
        &mut self,
        expr: Expr,
        l: Loop,
        base: Option<Value>,
        increment_at: Place,
        poison: Poison,
    ) -> Result<Counter, Refusal> {
        let (scev, flow) = (self.scev, self.flow);
        let (preheader, latch) = flow.preheader(l).zip(flow.latch(l)).ok_or(Refusal::NotSimple)?;
        let terms = scev.as_recurrence(expr, l).ok_or(Refusal::NotAvailable)?;
        let step = if let [_, step] = *terms { step } else { scev.recurrence(l, &terms[1..]) };
        let for_start = self.tolerance(Place::End(preheader), poison);
        let mut for_step = self.tolerance(increment_at, poison);
        for_step.dooming.extend(self.dooming_later(&for_start, l));

        self.attempt(|ex| {
            let start = ex.address(terms[0], base, &mut Job::new(None, for_start))?;
            let by = ex.term(step, &mut Job::new(None, for_step))?;
            let phi = ex.phi(flow.header(l), ex.ty(start));
            let op = if base.is_some() { Op::Gep(Type::Int(8)) } else { Op::Binary(BinaryOp::Add) };
            let next = ex.emit_here(op, &[phi, by], Flags::empty(), increment_at);
            ex.set_incoming(phi, preheader, start);
            ex.set_incoming(phi, latch, next);
            ex.provide(expr, base, phi);
            ex.provide(scev.add(expr, step), base, next);
            Ok(Counter { phi, next })
        })
    }

    fn address(&mut self, address: Expr, base: Option<Value>, job: &mut Job) -> Expansion {
        let Some(base) = base else { return self.term(address, job) };
        // An address has its base as a leaf. Once frozen, that may differ from what it was made of.
        let offset = self.scev.sub(address, self.scev.leaf(base).ok_or(Refusal::NotAvailable)?);
        if !self.scev.as_constant(offset).is_some_and(Int::is_zero)
            && let Some(found) = self.find(address, Some(base), &job.tolerance)
        {
            return Ok(found);
        }
        let operands = match self.function.as_constant(base) {
            // The leaf of a constant is its global, so a freeze of the constant would not cancel.
            // The global has the same provenance, and is never poison.
            Some(&Constant::Address(global, into)) if !self.is_tolerated(base, &job.tolerance) => {
                let into = self.scev.int(self.scev.width(offset), into.into());
                let global =
                    self.typed_constant(self.ty(base.into()), Constant::Address(global, 0));
                [global, self.term(self.scev.add(offset, into), job)?]
            }
            _ => [self.leaf(base, job)?, self.term(offset, job)?],
        };
        Ok(self.emit(Op::Gep(Type::Int(8)), &operands, job.place()))
    }

    fn leaf(&mut self, value: Value, job: &Job) -> Expansion {
        if !self.reaches(value.into(), job.tolerance.spot) {
            return Err(Refusal::NotAvailable);
        }
        // Used once, `undef` gives no result that the original could not.
        let is_harmless = job.tolerance.dooming.contains(&value)
            && self.may_be_undef()[value]
            && job.whole.is_some_and(|whole| self.occurs_once(value, whole));
        if is_harmless {
            Ok(self.current(value.into()))
        } else {
            self.tolerated(value, &job.tolerance)
        }
    }

    fn occurs_once(&self, leaf: Value, whole: Expr) -> bool {
        let (mut pending, mut count) = (vec![whole], 0);
        while let Some(expr) = pending.pop().filter(|_| self.scev.size(whole) <= MAX_SEARCHED) {
            count +=
                u32::from(matches!(self.scev.kind(expr), &Kind::Value(value) if value == leaf));
            pending.extend(self.scev.operands(expr));
        }
        count == 1
    }

    pub(super) fn term(&mut self, expr: Expr, job: &mut Job) -> Expansion {
        // A count or a sum may need more bits than its loop has.
        if self.scev.width(expr) > Type::MAX_WIDTH {
            return Err(Refusal::TooWide);
        }
        if let Some(int) = self.scev.as_constant(expr) {
            return Ok(self.constant(int.clone()));
        }
        if let Some(&built) = job.built.get(&expr) {
            return Ok(built);
        }
        let is_leaf = self.scev.operands(expr).is_empty();
        let found = if is_leaf { None } else { self.find(expr, None, &job.tolerance) };
        let built = found.map_or_else(|| self.build(expr, job), Ok)?;
        job.built.insert(expr, built);
        Ok(built)
    }

    fn build(&mut self, expr: Expr, job: &mut Job) -> Expansion {
        let (scev, place) = (self.scev, job.place());
        let (operands, width) = (scev.operands(expr), scev.width(expr));
        match *scev.kind(expr) {
            Kind::Constant(ref int) => Ok(self.constant(int.clone())),
            Kind::Value(value) => {
                let value = self.leaf(value, job)?;
                self.as_integer(value, width, place)
            }
            Kind::Global(global) => {
                let ty = self.function.context().global(global).ty;
                let address = self.typed_constant(ty, Constant::Address(global, 0));
                self.as_integer(address, width, place)
            }
            Kind::Trunc => self.resized(operands[0], width, Sign::Unsigned, job),
            Kind::Extend(sign) => self.resized(operands[0], width, sign, job),
            Kind::Add => self.sum(operands, job),
            Kind::Mul => self.product(operands, job),
            Kind::UDiv => self.divide(BinaryOp::UDiv, operands[0], operands[1], job),
            Kind::URem => self.divide(BinaryOp::URem, operands[0], operands[1], job),
            Kind::Max(Sign::Signed) => self.extreme(Intrinsic::SMax, operands, job),
            Kind::Max(Sign::Unsigned) => self.extreme(Intrinsic::UMax, operands, job),
            Kind::Min(Sign::Signed) => self.extreme(Intrinsic::SMin, operands, job),
            // Whatever could be poison in a later operand has been frozen.
            Kind::Min(Sign::Unsigned) | Kind::MinSeq => {
                self.extreme(Intrinsic::UMin, operands, job)
            }
            Kind::CountBits(count) => {
                let intrinsic = match count {
                    BitCount::Ones => Intrinsic::CtPop,
                    BitCount::LeadingZeros => Intrinsic::Ctlz,
                    BitCount::TrailingZeros => Intrinsic::Cttz,
                };
                let operands = [self.term(operands[0], job)?, self.int(1, 0)];
                Ok(self.emit(Op::Intrinsic(intrinsic), &operands[..intrinsic.arity()], place))
            }
            Kind::Recurrence(l) => self.recurrence(expr, l, job),
            _ => Err(Refusal::NotAvailable),
        }
    }

    /// An old counter that moves in step, plus the distance to it; or else a new counter.
    fn recurrence(&mut self, expr: Expr, l: Loop, job: &mut Job) -> Expansion {
        let (scev, header, width) = (self.scev, self.flow.header(l), self.scev.width(expr));
        let is_running = self.flow.dominates(header, job.tolerance.spot.block);
        let latch = self.flow.latch(l).filter(|_| is_running).ok_or(Refusal::NotAvailable)?;
        let integers = self.function.phis(header).filter(|&(phi, _)| scev.base(phi).is_none());
        for old in integers.take(MAX_COUNTERS).filter_map(|(phi, _)| scev.expr(phi)) {
            for sign in Sign::BOTH {
                let distance = scev.sub(expr, scev.resize(old, width, sign));
                if scev.is_invariant(distance, l)
                    && let Some(counter) = self.find(old, None, &job.tolerance)
                {
                    let counter = self.resize(counter, width, sign, job.place());
                    let distance = self.term(distance, job)?;
                    return Ok(self.binary(BinaryOp::Add, counter, distance, job.place()));
                }
            }
        }
        // Any later expansion may share this counter, so it suits the strictest.
        let Counter { phi, next } =
            self.counter(expr, l, None, Place::End(latch), Poison::Never)?;
        self.name(phi, "iv");
        self.name(next, "iv.next");
        Ok(phi)
    }

    fn as_integer(&mut self, value: Operand, width: u32, place: Place) -> Expansion {
        let Type::Ptr(space) = self.ty(value) else { return Ok(value) };
        if !self.function.context().layout().is_plain_address(space) {
            return Err(Refusal::NotAnInteger);
        }
        Ok(self.emit(Op::Cast(CastOp::PtrToInt, Type::Int(width)), &[value], place))
    }

    fn resized(&mut self, expr: Expr, width: u32, sign: Sign, job: &mut Job) -> Expansion {
        let value = self.term(expr, job)?;
        Ok(self.resize(value, width, sign, job.place()))
    }

    /// `terms` with those that change least often first, so that their partial results are hoisted.
    /// A constant comes last among the outermost.
    fn outermost_first(&self, terms: &[Expr]) -> SmallVec<[Expr; 4]> {
        let (scev, flow) = (self.scev, self.flow);
        let is_constant = |term| scev.as_constant(term).is_some();
        let depth = |term| flow.loop_of(scev.scope(term)).map_or(0, |l| flow.depth(l));
        let least = terms.iter().filter(|&&term| !is_constant(term)).map(|&term| depth(term)).min();
        let mut sorted = SmallVec::from(terms);
        sorted.sort_by_key(|&term| {
            (Some(depth(term)).max(least), is_constant(term), self.is_negated(term))
        });
        sorted
    }

    /// Whether `term` is a product with a negative constant, which is better subtracted.
    fn is_negated(&self, term: Expr) -> bool {
        let factor = || self.scev.as_constant(self.scev.operands(term)[0]);
        matches!(self.scev.kind(term), Kind::Mul) && factor().is_some_and(Int::is_negative)
    }

    fn sum(&mut self, terms: &[Expr], job: &mut Job) -> Expansion {
        let mut terms = self.outermost_first(terms);
        if self.is_negated(terms[0]) && !self.is_negated(terms[1]) {
            terms.swap(0, 1);
        }
        let first = self.term(terms[0], job)?;
        terms[1..].iter().try_fold(first, |total, &term| {
            let (op, term) = match self.is_negated(term) {
                true => (BinaryOp::Sub, self.scev.neg(term)),
                false => (BinaryOp::Add, term),
            };
            let term = self.term(term, job)?;
            Ok(self.binary(op, total, term, job.place()))
        })
    }

    fn product(&mut self, factors: &[Expr], job: &mut Job) -> Expansion {
        let factors = self.outermost_first(factors);
        let first = self.term(factors[0], job)?;
        factors[1..].iter().try_fold(first, |total, &factor| {
            let (width, constant) = (self.scev.width(factor), self.scev.as_constant(factor));
            let (op, a, b) = match constant.and_then(Int::exact_log2) {
                Some(shift) => (BinaryOp::Shl, total, self.int(width, shift.into())),
                None if constant.is_some_and(Int::is_all_ones) => {
                    (BinaryOp::Sub, self.int(width, 0), total)
                }
                None => (BinaryOp::Mul, total, self.term(factor, job)?),
            };
            Ok(self.binary(op, a, b, job.place()))
        })
    }

    fn extreme(&mut self, intrinsic: Intrinsic, terms: &[Expr], job: &mut Job) -> Expansion {
        if let Some((narrow, sign)) = self.before_extension(intrinsic, terms) {
            let picked = self.extreme(intrinsic, &narrow, job)?;
            return Ok(self.resize(picked, self.scev.width(terms[0]), sign, job.place()));
        }
        let terms = self.outermost_first(terms);
        let first = self.term(terms[0], job)?;
        terms[1..].iter().try_fold(first, |picked, &term| {
            let operands = [picked, self.term(term, job)?];
            Ok(self.emit(Op::Intrinsic(intrinsic), &operands, job.place()))
        })
    }

    /// What `terms` are extensions of, if extending keeps the order that `intrinsic` goes by.
    fn before_extension(&self, intrinsic: Intrinsic, terms: &[Expr]) -> Option<(Vec<Expr>, Sign)> {
        let (scev, sign) = (self.scev, intrinsic.picks()?.sign()?);
        let is_extension = |term: Expr| matches!(*scev.kind(term), Kind::Extend(by) if by == sign);
        let width = scev.width(scev.operands(*terms.iter().find(|&&term| is_extension(term))?)[0]);
        let narrowed = terms.iter().map(|&term| {
            let narrow = scev.resize(term, width, sign);
            let is_plain = is_extension(term) || scev.as_constant(term).is_some();
            (is_plain && scev.resize(narrow, scev.width(term), sign) == term).then_some(narrow)
        });
        Some((narrowed.collect::<Option<_>>()?, sign))
    }
}
