//! One instruction as arithmetic on the expressions of its operands.
//!
//! `and %x, 12` keeps bits 2 and 3, so it is `4 * zext(trunc(%x /u 4) to i2)`. Each case is an
//! identity on every input for which the instruction gives a number.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{BinaryOp, Block, CastOp, Flags, GepStep, Inst, Int, Intrinsic, Sign, Type, Value};

use super::Info;
use crate::algebra::Exprs;
use crate::facts::Wraps;
use crate::{BitCount, Expr, Kind, NoWrap, Opaque, Scev};

impl Scev<'_> {
    pub(super) fn translate(&self, value: Value, block: Block, width: u32) -> Result<Info, Opaque> {
        let function = self.function;
        let relies = std::cell::Cell::new(false);
        let operand = |operand: Value| {
            let info = self.seen_from(operand, block);
            relies.set(relies.get() || info.relies_on_flags);
            info.expr
        };
        let trusting = |expr: Expr| {
            relies.set(true);
            expr
        };
        let expr = match function.inst(value).ok_or(Opaque::Input)? {
            &Inst::Binary(op, operands) => {
                let operands = operands.map(operand);
                let is_disjoint = function.flags(value).contains(Flags::DISJOINT);
                self.binary(op, operands)
                    .or_else(|| is_disjoint.then(|| trusting(self.sum(&operands))))
            }
            &Inst::Cast(CastOp::BitCast, source) if function.ty(source) == function.ty(value) => {
                return Ok(Info { opaque: None, ..self.seen_from(source, block) });
            }
            &Inst::Cast(op @ (CastOp::ZExt | CastOp::SExt), source) => {
                let sign = if op == CastOp::SExt { Signed } else { Unsigned };
                let narrow = self.seen_from(source, block);
                let wide = self.extended(narrow, width, sign);
                let is_either = function.flags(value).contains(Flags::NNEG);
                let other = (is_either && *self.kind(wide.expr) == Kind::Extend(sign)).then(|| {
                    Info { relies_on_flags: true, ..self.extended(narrow, width, Signed) }
                });
                let other =
                    other.filter(|other| matches!(self.kind(other.expr), Kind::Recurrence(_)));
                return Ok(other.unwrap_or(wide));
            }
            &Inst::Cast(CastOp::Trunc | CastOp::PtrToInt, source) => (self
                .is_number(function.ty(source)))
            .then(|| self.resize(operand(source), width, Unsigned)),
            Inst::Gep(ty, operands) => {
                let info = self.address(*ty, operands, block, width).ok_or(Opaque::Operation)?;
                return Ok(Info { steady: self.steadiness(value, info.expr, block), ..info });
            }
            Inst::Intrinsic(intrinsic, operands, _) => {
                let switch = intrinsic.has_poison_switch().then(|| function.as_int(operands[1]));
                let is_strict = switch.is_some_and(|switch| switch.is_none_or(Int::is_one));
                let expr = self.intrinsic(
                    *intrinsic,
                    &operands.iter().copied().map(operand).collect::<Exprs>(),
                );
                expr.map(|expr| if is_strict { trusting(expr) } else { expr })
            }
            &Inst::ExtractValue(pair, 0) if !self.function.has_undef_operand(pair) => {
                let checked = function.inst(pair).and_then(Inst::checked_op);
                checked.and_then(|(op, _)| {
                    self.binary(op, [0, 1].map(|i| operand(function.operands(pair)[i])))
                })
            }
            &Inst::Select([test, a, b]) => {
                return self.choice(test, [a, b].map(|arm| self.seen_from(arm, block)), block);
            }
            Inst::Phi(phi) => {
                return match self.flow.loop_headed_by(block) {
                    Some(_) => {
                        self.header_phis.get(&value).copied().unwrap_or(Err(Opaque::Unsolved))
                    }
                    None => self.merge(phi, block),
                };
            }
            Inst::Load(..) => return Err(Opaque::Memory),
            Inst::Call(_) => return Err(Opaque::Call),
            _ => None,
        };
        let expr = expr.ok_or(Opaque::Operation)?;
        let steady = self.steadiness(value, expr, block);
        Ok(Info { relies_on_flags: relies.get(), steady, ..expr.into() })
    }

    /// An extension, which may lean on the flags of a counter's own increment.
    fn extended(&self, narrow: Info, width: u32, sign: Sign) -> Info {
        let wide = self.resize(narrow.expr, width, sign);
        let plain = Info { relies_on_flags: narrow.relies_on_flags, ..wide.into() };
        let trusted = (narrow.remembers_poison
            && !matches!(self.kind(wide), Kind::Recurrence(_))
            && width > self.width(narrow.expr))
        .then(|| self.extend_steady(narrow.expr, narrow.steady, width, sign));
        trusted.flatten().map_or(plain, |(wide, steady)| Info {
            relies_on_flags: true,
            steady,
            remembers_poison: true,
            ..wide.into()
        })
    }

    /// The extension of a recurrence that is `steady`, and the ways in which that is steady.
    pub(crate) fn extend_steady(
        &self,
        e: Expr,
        steady: Wraps,
        width: u32,
        sign: Sign,
    ) -> Option<(Expr, Wraps)> {
        let Kind::Recurrence(l) = *self.kind(e) else { return None };
        let why = steady.any()?;
        let kind = self.wrap_under(e, l, steady, sign)?;
        let mut wraps = Wraps::default();
        [kind, NoWrap::Signed].into_iter().for_each(|kind| wraps.add_if(true, kind, why));
        Some((self.extend_recurrence(e, l, width, kind)?, wraps))
    }

    /// A `getelementptr`, which extends the sign of each index.
    fn address(&self, ty: Type, operands: &[Value], block: Block, width: u32) -> Option<Info> {
        let base = self.seen_from(operands[0], block);
        let (mut terms, mut relies_on_flags) =
            (Exprs::from_slice(&[base.expr]), base.relies_on_flags);
        for step in self.function.gep_steps(ty, &operands[1..])? {
            terms.push(match step {
                GepStep::Field(offset) => self.int(width, offset.into()),
                GepStep::Element(index, size) => {
                    let index = self.extended(self.seen_from(index, block), width, Signed);
                    relies_on_flags |= index.relies_on_flags;
                    self.scale(Int::new(width, size.into()), index.expr)
                }
            });
        }
        Some(Info { base: base.base, relies_on_flags, ..self.sum(&terms).into() })
    }

    fn binary(&self, op: BinaryOp, [a, b]: [Expr; 2]) -> Option<Expr> {
        let width = self.width(a);
        let [a, b] =
            if op.is_commutative() && self.as_constant(a).is_some() { [b, a] } else { [a, b] };
        let constant = self.as_constant(b);
        if let (Some(x), Some(y)) = (self.as_constant(a), constant) {
            return Some(self.constant(op.evaluate(Flags::empty(), x, y).ok()?));
        }
        let shift =
            || constant?.to_u64().filter(|&bits| bits < width.into()).map(|bits| bits as u32);
        let power = || Some(self.constant(Int::power_of_two(width, shift()?)));
        let is_natural = |e: Expr| self.range(e).is_non_negative();
        Some(match op {
            BinaryOp::Add => self.add(a, b),
            BinaryOp::Sub => self.without_remainder(a, b).unwrap_or_else(|| self.sub(a, b)),
            BinaryOp::Mul => self.mul(a, b),
            BinaryOp::UDiv => self.udiv(a, b),
            BinaryOp::URem => self.urem(a, b),
            BinaryOp::SDiv if is_natural(a) && is_natural(b) => self.udiv(a, b),
            BinaryOp::SRem if is_natural(a) && is_natural(b) => self.urem(a, b),
            BinaryOp::Shl => self.mul(a, power()?),
            BinaryOp::LShr => self.udiv(a, power()?),
            BinaryOp::AShr if is_natural(a) => self.udiv(a, power()?),
            BinaryOp::AShr => self.exact_signed_shift(a, shift()?)?,
            BinaryOp::And if width == 1 => self.min(Unsigned, &[a, b]),
            BinaryOp::And => self.masked(a, constant?)?,
            BinaryOp::Or if width == 1 => self.max(Unsigned, &[a, b]),
            BinaryOp::Or | BinaryOp::Xor if self.lies_below(a, b) || self.lies_below(b, a) => {
                self.add(a, b)
            }
            BinaryOp::Xor if width == 1 || constant == Some(&Int::min(width, Signed)) => {
                self.add(a, b)
            }
            BinaryOp::Xor => {
                // Flipping bits that are all set in `b` borrows nothing.
                let ones =
                    constant.filter(|mask| (&Int::new(width, 1) + mask).count_ones() <= 1)?;
                (*self.range(a).max(Unsigned) <= ones.to_big(Unsigned)).then(|| self.sub(b, a))?
            }
            _ => return None,
        })
    }

    /// Whether every bit of `low` is below every bit of `high`.
    fn lies_below(&self, low: Expr, high: Expr) -> bool {
        self.range(low).reading(Unsigned).fits(self.range(high).trailing_zeros(), Unsigned)
    }

    /// `a - a % n` as a multiple of `n`.
    fn without_remainder(&self, a: Expr, remainder: Expr) -> Option<Expr> {
        let divisor = match (self.kind(remainder), self.operands(remainder)) {
            (Kind::URem, &[_, divisor]) => divisor,
            (Kind::Extend(Unsigned), &[low]) => {
                self.constant(Int::power_of_two(self.width(a), self.width(low)))
            }
            _ => return None,
        };
        (self.range(divisor).is_non_zero() && self.urem(a, divisor) == remainder)
            .then(|| self.mul(self.udiv(a, divisor), divisor))
    }

    /// `e & mask`, if the bits of the mask that matter are next to each other.
    fn masked(&self, e: Expr, mask: &Int) -> Option<Expr> {
        let (width, range) = (self.width(e), self.range(e));
        let low_zeros = !&Int::new(width, -1).shl(range.trailing_zeros());
        let run = [mask | &low_zeros, mask & &!&low_zeros].into_iter().find(|mask| {
            mask.is_zero()
                || mask.leading_zeros() + mask.count_ones() + mask.trailing_zeros() == width
        })?;
        let unit = self.constant(Int::power_of_two(width, run.trailing_zeros()));
        Some(self.mul(unit, self.low_bits(self.udiv(e, unit), run.count_ones())))
    }

    /// `(x << 8) >> 8` extends the sign of `x`'s low bits, and so does any shift that drops only zeros.
    fn exact_signed_shift(&self, e: Expr, amount: u32) -> Option<Expr> {
        let width = self.width(e);
        let zeros = self.range(e).trailing_zeros().min(width - 1);
        [amount, zeros].into_iter().filter(|&bits| bits >= amount).find_map(|bits| {
            let quotient = self.exact_quotient(e, &Int::power_of_two(width, bits))?;
            let kept = self.resize(self.resize(quotient, width - bits, Signed), width, Signed);
            Some(self.scale(Int::power_of_two(width, bits - amount), kept))
        })
    }

    fn intrinsic(&self, intrinsic: Intrinsic, operands: &[Expr]) -> Option<Expr> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        Some(match intrinsic {
            Intrinsic::SMax => self.max(Signed, operands),
            Intrinsic::UMax => self.max(Unsigned, operands),
            Intrinsic::SMin => self.min(Signed, operands),
            Intrinsic::UMin => self.min(Unsigned, operands),
            Intrinsic::Abs => self.max(Signed, &[a, self.neg(a)]),
            Intrinsic::USubSat => self.sub(a, self.min(Unsigned, operands)),
            Intrinsic::UAddSat => self.add(self.min(Unsigned, &[a, self.not(b)]), b),
            Intrinsic::CtPop => self.count_bits(BitCount::Ones, a),
            Intrinsic::Ctlz => self.count_bits(BitCount::LeadingZeros, a),
            Intrinsic::Cttz => self.count_bits(BitCount::TrailingZeros, a),
            Intrinsic::Expect => a,
            _ => return None,
        })
    }
}
