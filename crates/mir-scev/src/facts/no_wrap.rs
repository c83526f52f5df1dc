//! Whether arithmetic wraps.
//!
//! In `for (i = a; i < n; i++)` the counter reaches at most `n`, so `{a,+,1}` never passes the top,
//! whatever the flags on the increment say. Such a fact belongs to the expression: it holds on every
//! iteration that starts, and for every value with that expression.

use mir_ir::{BinaryOp, Sign};
use mir_ssa::Loop;

use super::Linear;
use crate::{Expr, Kind, Point, Scev, WhyNoWrap};

/// A way in which a sum, a product or each step of a recurrence gives the true result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoWrap {
    /// With all operands unsigned: `nuw`.
    Unsigned,
    /// With all operands signed: `nsw`.
    Signed,
    /// With the value unsigned and the step signed, as in counting down to zero: `nusw`. Only a
    /// recurrence has it.
    Offset,
}

impl From<Sign> for NoWrap {
    fn from(sign: Sign) -> Self {
        if sign == Sign::Signed { Self::Signed } else { Self::Unsigned }
    }
}

impl NoWrap {
    /// Every way.
    pub const ALL: [NoWrap; 3] = [Self::Unsigned, Self::Signed, Self::Offset];

    /// How the value is read.
    pub fn value_sign(self) -> Sign {
        if self == Self::Signed { Sign::Signed } else { Sign::Unsigned }
    }

    /// How the step is read.
    pub fn step_sign(self) -> Sign {
        if self == Self::Unsigned { Sign::Unsigned } else { Sign::Signed }
    }

    /// The ways in which the value is read as `sign`, in order of preference.
    pub(crate) fn reading(sign: Sign) -> &'static [NoWrap] {
        if sign == Sign::Signed { &[Self::Signed] } else { &[Self::Offset, Self::Unsigned] }
    }
}

/// The ways in which something does not wrap, each with its reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wraps([Option<WhyNoWrap>; 3]);

impl Wraps {
    pub fn get(&self, kind: NoWrap) -> Option<WhyNoWrap> {
        self.0[kind as usize]
    }

    pub fn any(&self) -> Option<WhyNoWrap> {
        self.0.iter().find_map(|&why| why)
    }

    /// One of the ways in which the value is read as `sign`.
    pub fn under(&self, sign: Sign) -> Option<NoWrap> {
        NoWrap::reading(sign).iter().copied().find(|&kind| self.get(kind).is_some())
    }

    pub fn add_if(&mut self, holds: bool, kind: NoWrap, why: WhyNoWrap) {
        self.0[kind as usize] = self.get(kind).or(holds.then_some(why));
    }

    /// Gives each of two ways the reason of the other.
    pub fn share_if(&mut self, holds: bool, a: NoWrap, b: NoWrap) {
        if let Some(why) = self.get(a).or(self.get(b)) {
            self.add_if(holds, a, why);
            self.add_if(holds, b, why);
        }
    }

    pub fn includes(&self, other: Wraps) -> bool {
        NoWrap::ALL.iter().all(|&kind| self.get(kind).is_some() || other.get(kind).is_none())
    }

    pub fn or(self, other: Wraps) -> Wraps {
        Wraps(NoWrap::ALL.map(|kind| self.get(kind).or(other.get(kind))))
    }

    /// The same ways, for another reason.
    pub fn because(self, why: WhyNoWrap) -> Wraps {
        Wraps(self.0.map(|old| old.and(Some(why))))
    }
}

impl Scev<'_> {
    /// Why the sum, product or recurrence `e` does not wrap in the way `kind`, if that is known.
    pub fn no_wrap(&self, e: Expr, kind: NoWrap) -> Option<WhyNoWrap> {
        let by_ranges = || self.bounds(e).wraps.get(kind);
        let l = match *self.kind(e) {
            Kind::Add | Kind::Mul => return by_ranges(),
            Kind::Recurrence(l) => l,
            _ => return None,
        };
        by_ranges().or_else(|| {
            let question = (e, kind, self.stage(Some(l)));
            let known = self.no_wrap_proofs.borrow().get(&question).copied();
            known.unwrap_or_else(|| {
                let why = self.prove_no_wrap(e, l, kind);
                self.no_wrap_proofs.borrow_mut().insert(question, why);
                why
            })
        })
    }

    fn prove_no_wrap(&self, e: Expr, l: Loop, kind: NoWrap) -> Option<WhyNoWrap> {
        let (state, numbers) = (&self.loops[l], (self.width(e), kind.value_sign()));
        let step = self.step(e, l);
        if kind == NoWrap::Unsigned && self.range(step).is_non_negative() {
            return self.no_wrap(e, NoWrap::Offset);
        }
        if let Some(form) = self.read_steps(e, l, kind).filter(|_| !state.progress.is_empty())
            && self.prove_fits(&form, numbers, &state.entry).is_some()
        {
            return Some(WhyNoWrap::TripCount);
        }
        if state.latch.mention(self, e) {
            let stepped = self.read(e, numbers.1).plus(&self.read(step, kind.step_sign()));
            if let Some(proof) = self.prove_fits(&stepped, numbers, &state.latch) {
                return Some(WhyNoWrap::Room(proof));
            }
        }
        self.no_wrap_of_narrow_twin(e, l, kind)
    }

    /// The extension of a recurrence that does not wrap has still more room.
    fn no_wrap_of_narrow_twin(&self, e: Expr, l: Loop, kind: NoWrap) -> Option<WhyNoWrap> {
        let [_, step] = self.as_affine(e, l)?;
        let Kind::Extend(_) = self.kind(step) else { return None };
        let narrow = self.resize(e, self.width(self.operands(step)[0]), Sign::Unsigned);
        let usable = NoWrap::ALL.into_iter().filter(|&own| own == kind || kind == NoWrap::Signed);
        usable
            .filter(|&own| self.extend_recurrence(narrow, l, self.width(e), own) == Some(e))
            .find_map(|own| self.no_wrap(narrow, own))
    }

    /// Whether `add`, `sub` or `mul` gives the true result for these `operands` at `point`.
    pub fn cannot_wrap(&self, op: BinaryOp, sign: Sign, operands: [Expr; 2], point: Point) -> bool {
        let (guards, numbers) = (self.guards_at(point), (self.width(operands[0]), sign));
        let fits = |form: Linear| self.prove_fits(&form, numbers, &guards).is_some();
        let [a, b] = operands.map(|operand| self.read(operand, sign));
        match op {
            BinaryOp::Add => fits(a.plus(&b)),
            BinaryOp::Sub => fits(a.minus(&b)),
            BinaryOp::Mul if a.terms.is_empty() => fits(b.times(&a.constant)),
            BinaryOp::Mul if b.terms.is_empty() => fits(a.times(&b.constant)),
            BinaryOp::Mul => {
                let factor = self.range_under(operands[1], &guards);
                fits(a.times(factor.max(sign))) && fits(a.times(factor.min(sign)))
            }
            _ => false,
        }
    }
}
