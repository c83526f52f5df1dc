//! The one evaluator of pure instructions, shared by folding, brute force and the interpreter.
//!
//! `add nsw i8 127, 1` is poison, `udiv i8 1, 0` is undefined behaviour, and `add i8 127, 1` is
//! -128. Since everything that computes a value asks this file, no two parts can disagree.

use crate::Whole;

use crate::Sign::{Signed, Unsigned};
use crate::{BinaryOp, CastOp, Constant, Flags, Function, Inst, Int, Intrinsic, Predicate};
use crate::{Sign, Value};

/// Why an operation on integers gives no integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The result is poison because this flag is untrue; with no flag, because an operand is out of
    /// range.
    Poison(Flags),
    /// The program has no meaning.
    Undefined(Undefined),
}

/// The undefined behaviour that a pure instruction can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Undefined {
    /// The divisor is zero.
    #[error("division by zero")]
    DivisionByZero,
    /// The least number is divided by -1.
    #[error("the quotient of the least number and -1 does not fit")]
    DivisionOverflow,
    /// The divisor is poison.
    #[error("division by poison")]
    PoisonDivisor,
}

/// Gives poison if `flag` is among `flags` and `broken`.
#[inline]
fn keep(flags: Flags, flag: Flags, broken: impl FnOnce() -> bool) -> Result<(), Failure> {
    if flags.contains(flag) && broken() { Err(Failure::Poison(flag)) } else { Ok(()) }
}

fn shift_amount(amount: &Int) -> Result<u32, Failure> {
    let valid = amount.to_u64().filter(|&bits| bits < amount.width().into());
    valid.map(|bits| bits as u32).ok_or(Failure::Poison(Flags::empty()))
}

impl BinaryOp {
    /// Computes `a op b`.
    #[inline]
    pub fn evaluate(self, flags: Flags, a: &Int, b: &Int) -> Result<Int, Failure> {
        let result = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.shl(shift_amount(b)?),
            Self::LShr | Self::AShr => {
                let amount = shift_amount(b)?;
                keep(flags, Flags::EXACT, || a.trailing_zeros() < amount)?;
                a.shr(amount, if self == Self::AShr { Signed } else { Unsigned })
            }
            Self::UDiv | Self::SDiv | Self::URem | Self::SRem => {
                let sign = self.division_sign().unwrap_or(Unsigned);
                if sign == Signed && b.is_all_ones() && *a == Int::min(a.width(), Signed) {
                    return Err(Failure::Undefined(Undefined::DivisionOverflow));
                }
                let (quotient, remainder) =
                    a.div_rem(b, sign).ok_or(Failure::Undefined(Undefined::DivisionByZero))?;
                keep(flags, Flags::EXACT, || !remainder.is_zero())?;
                if matches!(self, Self::UDiv | Self::SDiv) { quotient } else { remainder }
            }
        };
        keep(flags, Flags::DISJOINT, || !(a & b).is_zero())?;
        for sign in Sign::BOTH {
            keep(flags, Flags::no_wrap(sign), || self.wraps(a, b, sign))?;
        }
        Ok(result)
    }

    /// Whether the true sum, difference, product or left shift does not fit the operands' width.
    pub fn wraps(self, a: &Int, b: &Int, sign: Sign) -> bool {
        // The interpreter asks this on every trip, so the usual cases avoid big numbers.
        if let (..=64, Some(x), Some(y)) = (a.width(), a.to_i128(sign), b.to_i128(sign)) {
            let differs = |exact| Int::new(a.width(), exact).to_i128(sign) != Some(exact);
            match self {
                Self::Add => return differs(x + y),
                Self::Sub => return differs(x - y),
                Self::Mul => return x.checked_mul(y).is_none_or(differs),
                _ => {}
            }
        }
        self.exact(a, b, sign).is_some_and(|exact| !Int::fits(&exact, a.width(), sign))
    }

    fn exact(self, a: &Int, b: &Int, sign: Sign) -> Option<Whole> {
        let a = a.to_big(sign);
        match self {
            Self::Add => Some(a + b.to_big(sign)),
            Self::Sub => Some(a - b.to_big(sign)),
            Self::Mul => Some(a * b.to_big(sign)),
            Self::Shl => Some(a << shift_amount(b).ok()? as usize),
            _ => None,
        }
    }
}

impl Predicate {
    /// Whether `a` and `b` compare so.
    #[inline]
    pub fn holds(self, a: &Int, b: &Int) -> bool {
        let order = a.compare(b, self.sign().unwrap_or(Unsigned));
        self.truth_table()[(order as i8 + 1) as usize]
    }

    /// Computes an `icmp`.
    #[inline]
    pub fn evaluate(self, flags: Flags, a: &Int, b: &Int) -> Result<Int, Failure> {
        keep(flags, Flags::SAMESIGN, || a.is_negative() != b.is_negative())?;
        Ok(self.holds(a, b).into())
    }
}

impl CastOp {
    /// Converts an integer, or the address of a pointer, to `width` bits.
    #[inline]
    pub fn evaluate(self, flags: Flags, value: &Int, width: u32) -> Result<Int, Failure> {
        let result = value.resize(width, if self == Self::SExt { Signed } else { Unsigned });
        keep(flags, Flags::NNEG, || value.is_negative())?;
        for sign in Sign::BOTH {
            keep(flags, Flags::no_wrap(sign), || result.resize(value.width(), sign) != *value)?;
        }
        Ok(result)
    }
}

impl Intrinsic {
    /// Computes a result of `width` bits. For a `with.overflow` intrinsic that is the wrapped
    /// result; [`BinaryOp::wraps`] gives the other member.
    pub fn evaluate(self, operands: &[Int], width: u32) -> Result<Int, Failure> {
        let (a, b) = (&operands[0], &operands[operands.len().min(2) - 1]);
        if let Some((op, _)) = self.checked_op() {
            return op.evaluate(Flags::empty(), a, b);
        }
        if let Some((op, sign)) = self.saturating_op() {
            let exact = op.exact(a, b, sign).ok_or(Failure::Poison(Flags::empty()))?;
            let [min, max] = [Int::min, Int::max].map(|end| end(width, sign).to_big(sign));
            return Ok(Int::wrap(width, &exact.clamp(min, max)));
        }
        if let Some(predicate) = self.picks() {
            return Ok(if predicate.holds(a, b) { a } else { b }.clone());
        }
        let excluded = Int::min(a.width(), if self == Self::Abs { Signed } else { Unsigned });
        if self.has_poison_switch() && b.is_one() && *a == excluded {
            return Err(Failure::Poison(Flags::empty()));
        }
        let count = |bits: u32| Int::new(width, bits.into());
        Ok(match self {
            Self::Abs if a.is_negative() => -a,
            Self::SCmp => Int::new(width, a.compare(b, Signed) as i128),
            Self::UCmp => Int::new(width, a.compare(b, Unsigned) as i128),
            Self::CtPop => count(a.count_ones()),
            Self::Ctlz => count(a.leading_zeros()),
            Self::Cttz => count(a.trailing_zeros()),
            Self::BSwap => move_bits(a, |bit| width - 8 - bit / 8 * 8 + bit % 8),
            Self::BitReverse => move_bits(a, |bit| width - 1 - bit),
            Self::FShl | Self::FShr => {
                let amount = operands[2].to_big(Unsigned) % Whole::from(width);
                let amount = u32::try_from(amount).unwrap_or(0);
                let left = if self == Self::FShl { amount } else { width - amount };
                &a.shl(left) | &b.shr(width - left, Unsigned)
            }
            _ => a.clone(),
        })
    }
}

fn move_bits(value: &Int, target: impl Fn(u32) -> u32) -> Int {
    let width = value.width();
    let mut bytes = vec![0; width.div_ceil(8) as usize];
    for bit in (0..width).filter(|&bit| value.bit(bit)).map(target) {
        bytes[bit as usize / 8] |= 1 << (bit % 8);
    }
    Int::from_le_bytes(width, &bytes)
}

impl Function {
    /// Computes a pure instruction on integers, given the operands that are `known`. `None` if it
    /// is not one, or if an operand that matters is unknown or `undef`.
    pub fn evaluate(
        &self,
        value: Value,
        mut known: impl FnMut(Value) -> Option<Constant>,
    ) -> Option<Result<Constant, Undefined>> {
        let (inst, flags) = (self.inst(value)?, self.flags(value));
        let mut defined = |operand| {
            known(operand).filter(|constant| {
                !matches!(constant, Constant::Undef | Constant::Opaque | Constant::Unsteady)
            })
        };
        let result = match *inst {
            Inst::Select([condition, if_true, if_false]) => match defined(condition)? {
                Constant::Int(taken) => defined(if taken.is_one() { if_true } else { if_false })?,
                Constant::Poison => Constant::Poison,
                _ => return None,
            },
            Inst::Freeze(operand) => defined(operand)?.as_int()?.clone().into(),
            Inst::ExtractValue(aggregate, index) => match defined(aggregate)? {
                Constant::Aggregate(members) => members.get(index as usize)?.clone(),
                Constant::Poison => Constant::Poison,
                _ => return None,
            },
            Inst::Intrinsic(..) if self.promises(value).has_unmodelled => return None,
            Inst::Binary(..) | Inst::ICmp(..) | Inst::Cast(..) | Inst::Intrinsic(..) => {
                let mut ints = smallvec::SmallVec::<[Int; 3]>::new();
                let mut poisoned = false;
                // The second operand of `expect` is only a hint.
                let is_hinted = matches!(inst, Inst::Intrinsic(Intrinsic::Expect, ..));
                for &operand in if is_hinted { &inst.operands()[..1] } else { inst.operands() } {
                    match defined(operand)? {
                        Constant::Int(int) => ints.push(int),
                        Constant::Poison => poisoned = true,
                        _ => return None,
                    }
                }
                if poisoned {
                    return evaluate_on_poison(inst, defined);
                }
                let width = self.ty(value).int_width();
                let result = match *inst {
                    Inst::Binary(op, _) => op.evaluate(flags, &ints[0], &ints[1]),
                    Inst::ICmp(predicate, _) => predicate.evaluate(flags, &ints[0], &ints[1]),
                    Inst::Cast(op, _) => op.evaluate(flags, &ints[0], width?),
                    Inst::Intrinsic(op, ..) => op.evaluate(&ints, width.unwrap_or(ints[0].width())),
                    _ => return None,
                };
                match (result, inst.checked_op()) {
                    (Err(Failure::Undefined(cause)), _) => return Some(Err(cause)),
                    (Ok(int), Some((op, sign))) => {
                        let wrapped = Int::from(op.wraps(&ints[0], &ints[1], sign));
                        Constant::Aggregate([int.into(), wrapped.into()].into())
                    }
                    (Ok(int), None) if self.promises(value).allows(&int) => int.into(),
                    _ => Constant::Poison,
                }
            }
            _ => return None,
        };
        Some(Ok(result))
    }
}

/// Poison spreads to the result, except that a division must not be able to trap.
fn evaluate_on_poison(
    inst: &Inst,
    mut known: impl FnMut(Value) -> Option<Constant>,
) -> Option<Result<Constant, Undefined>> {
    let Inst::Binary(op, [_, divisor]) = *inst else { return Some(Ok(Constant::Poison)) };
    Some(match (op.division_sign(), known(divisor)?) {
        (Some(_), Constant::Poison) => Err(Undefined::PoisonDivisor),
        (Some(_), Constant::Int(int)) if int.is_zero() => Err(Undefined::DivisionByZero),
        (Some(Signed), Constant::Int(int)) if int.is_all_ones() => Err(Undefined::DivisionOverflow),
        _ => Ok(Constant::Poison),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn byte(value: impl Into<i128>) -> Int {
        Int::new(8, value.into())
    }

    #[test]
    fn bytes_behave_as_in_rust() {
        for (a, b) in (0..=255u8).flat_map(|a| (0..=255u8).map(move |b| (a, b))) {
            let (x, y, signed_a, signed_b) = (byte(a), byte(b), a as i8, b as i8);
            let binary = |op: BinaryOp, flags| op.evaluate(flags, &x, &y).ok();
            assert_eq!(binary(BinaryOp::Add, Flags::NUW), a.checked_add(b).map(byte));
            assert_eq!(binary(BinaryOp::Mul, Flags::NSW), signed_a.checked_mul(signed_b).map(byte));
            let none = Flags::empty();
            assert_eq!(binary(BinaryOp::SRem, none), signed_a.checked_rem(signed_b).map(byte));
            assert_eq!(binary(BinaryOp::AShr, none), signed_a.checked_shr(b.into()).map(byte));
            assert_eq!(Predicate::Sge.holds(&x, &y), signed_a >= signed_b);

            let call = |op: Intrinsic, operands: &[Int]| op.evaluate(operands, 8).unwrap();
            let (pair, rotation) = ([x.clone(), y.clone()], [x.clone(), x.clone(), y.clone()]);
            assert_eq!(call(Intrinsic::SSubSat, &pair), byte(signed_a.saturating_sub(signed_b)));
            assert_eq!(call(Intrinsic::FShr, &rotation), byte(a.rotate_right(b.into())));
            assert_eq!(call(Intrinsic::BitReverse, &pair[..1]), byte(a.reverse_bits()));
        }
    }
}
