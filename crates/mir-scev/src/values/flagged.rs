//! What poison flags say, as arithmetic on true integers.
//!
//! Unless `add nsw %i, %k` is poison, it is exactly `%i + %k`. So if `%i` has moved by 1 on each trip
//! without wrapping, and the sum has not been poison on any of them, the sum has done the same. We
//! call it *steady*. That is a fact about one value and its past, not about its expression.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{BinaryOp, Block, CastOp, Flags, GepStep, Inst, Sign, Value, Whole};
use mir_ssa::Loop;
use smallvec::{SmallVec, smallvec};

use crate::facts::{Interval, Wraps};
use crate::{Expr, Kind, NoWrap, Scev, WhyNoWrap};

/// A constant plus multiples of values, each under its own reading.
pub(crate) struct FlaggedSum {
    pub constant: Whole,
    pub terms: SmallVec<[(Whole, Value, Sign); 2]>,
}

impl Scev<'_> {
    /// The number that `value` stands for unless it is poison, in terms of its operands.
    pub(crate) fn flagged_sum(&self, value: Value, sign: Sign) -> Option<FlaggedSum> {
        let (function, flags) = (self.function, self.function.flags(value));
        let term = |factor: i32, operand: Value| (Whole::from(factor), operand, sign);
        let terms = match *function
            .inst(value)
            .filter(|_| !self.function.has_undef_operand(value))?
        {
            Inst::Binary(op, [a, b])
                if flags.intersects(Flags::no_wrap(sign) | Flags::DISJOINT) =>
            {
                match op {
                    BinaryOp::Add | BinaryOp::Or => smallvec![term(1, a), term(1, b)],
                    BinaryOp::Sub => smallvec![term(1, a), term(-1, b)],
                    BinaryOp::Mul => {
                        let (factor, other) = function
                            .as_int(b)
                            .map(|b| (b, a))
                            .or(function.as_int(a).map(|a| (a, b)))?;
                        smallvec![(factor.to_big(sign), other, sign)]
                    }
                    _ => {
                        let amount =
                            function.as_int(b).filter(|b| b.to_u64() < Some(b.width().into()))?;
                        smallvec![(Whole::ONE << amount.to_u64()? as usize, a, sign)]
                    }
                }
            }
            Inst::Cast(CastOp::ZExt, a) if flags.contains(Flags::NNEG) => {
                smallvec![(Whole::ONE, a, Signed)]
            }
            Inst::Cast(CastOp::ZExt, a) => smallvec![(Whole::ONE, a, Unsigned)],
            Inst::Cast(CastOp::SExt, a) if sign == Signed => smallvec![term(1, a)],
            Inst::Cast(CastOp::Trunc, a) if flags.contains(Flags::no_wrap(sign)) => {
                smallvec![term(1, a)]
            }
            Inst::Gep(ty, ref operands)
                if sign == Unsigned && flags.intersects(Flags::NUSW | Flags::NUW) =>
            {
                let width = self.width_of(function.ty(value))?;
                let reading = if flags.contains(Flags::NUSW) { Signed } else { Unsigned };
                let mut sum =
                    FlaggedSum { constant: Whole::ZERO, terms: smallvec![term(1, operands[0])] };
                for step in function.gep_steps(ty, &operands[1..])? {
                    let (GepStep::Field(bytes) | GepStep::Element(_, bytes)) = step;
                    mir_ir::Int::fits(&bytes.into(), width, Signed).then_some(())?;
                    match step {
                        GepStep::Field(_) => sum.constant += bytes,
                        GepStep::Element(index, _) => {
                            (reading == Signed || self.width_of(function.ty(index))? >= width)
                                .then_some(())?;
                            sum.terms.push((bytes.into(), index, reading));
                        }
                    }
                }
                return Some(sum);
            }
            _ => return None,
        };
        Some(FlaggedSum { constant: Whole::ZERO, terms })
    }

    /// The ways in which `value`, whose expression is `e`, is steady.
    pub(super) fn steadiness(&self, value: Value, e: Expr, block: Block) -> Wraps {
        let mut wraps = Wraps::default();
        if let Kind::Recurrence(l) = *self.kind(e)
            && !self.function.flags(value).is_empty()
            && self.flow.loop_of(block) == Some(l)
        {
            for sign in Sign::BOTH {
                let stride = self.true_stride(value, sign, l, block);
                wraps = wraps.or(self.wraps_by_stride(stride, self.width(e), sign, value));
            }
        }
        wraps
    }

    /// A number that truly moves by `stride` does not wrap if its step, as written, says the same.
    pub(crate) fn wraps_by_stride(
        &self,
        stride: Option<Interval>,
        width: u32,
        sign: Sign,
        flagged: Value,
    ) -> Wraps {
        let mut wraps = Wraps::default();
        for &kind in NoWrap::reading(sign) {
            let fits = stride.as_ref().is_some_and(|stride| stride.fits(width, kind.step_sign()));
            wraps.add_if(fits, kind, WhyNoWrap::Flag(flagged));
        }
        wraps
    }

    /// By how much `value` truly changes from one iteration of `l` to the next.
    fn true_stride(&self, value: Value, sign: Sign, l: Loop, block: Block) -> Option<Interval> {
        let stride_of = |operand: Value, sign: Sign| {
            let info = self.seen_from(operand, block);
            if self.as_recurrence(info.expr, l).is_none() {
                return self.is_invariant(info.expr, l).then(|| Interval::point(0));
            }
            let kind = self.wrap_under(info.expr, l, info.steady, sign)?;
            Some(self.range(self.step(info.expr, l)).reading(kind.step_sign()).clone())
        };
        if let Some(&Inst::Binary(BinaryOp::Mul, [a, b])) = self.function.inst(value)
            && self.function.flags(value).contains(Flags::no_wrap(sign))
        {
            let (factor, other) = [[a, b], [b, a]]
                .iter()
                .map(|&[factor, other]| (self.seen_from(factor, block).expr, other))
                .find(|&(factor, _)| self.is_invariant(factor, l))?;
            return Some(stride_of(other, sign)?.times(self.range(factor).reading(sign)));
        }
        self.flagged_sum(value, sign)?.terms.iter().try_fold(
            Interval::point(0),
            |sum, (factor, operand, sign)| {
                Some(sum.plus(&stride_of(*operand, *sign)?.scaled(factor)))
            },
        )
    }
}
