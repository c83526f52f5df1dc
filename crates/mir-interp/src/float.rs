//! Arithmetic on `float` and `double`, which are held as their bits.
//!
//! Everything is computed as a `double`. Rounding that to a `float` gives the right sum, difference,
//! product, quotient and square root, as a `double` has more than twice the digits.

use mir_ir::{Carried, Flags, FloatKind, Inst, Int, Opcode, Sign, Type, Whole};

use crate::code::Op;
use crate::machine::Machine;
use crate::outcome::Step;
use crate::{Choices, Datum, PoisonCause, Unsupported};

/// The flags that allow a result other than the exact one.
const INEXACT: Flags = Flags::FAST.difference(Flags::NNAN).difference(Flags::NINF);

pub(crate) fn to_bits(number: f64, kind: FloatKind) -> Int {
    match kind {
        // A cast may change a NaN. The sign, the exponent and the top of the payload must stay.
        FloatKind::Float if number.is_nan() => {
            let bits = number.to_bits();
            let (sign, exponent, payload) = (bits >> 63, 0xff, bits >> 29 & 0x7f_ffff);
            Int::new(32, (sign << 31 | exponent << 23 | payload).into())
        }
        FloatKind::Float => Int::new(32, (number as f32).to_bits().into()),
        _ => Int::new(64, number.to_bits().into()),
    }
}

fn from_bits(bits: &Int) -> f64 {
    let word = bits.to_u64().unwrap_or(0);
    if bits.width() == 32 { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
}

/// Rounds towards zero; `None` if that does not fit.
fn to_int(number: f64, width: u32, sign: Sign) -> Option<Int> {
    let whole = Whole::from_f64(number)?;
    Int::fits(&whole, width, sign).then(|| Int::wrap(width, &whole))
}

fn from_int(int: &Int, sign: Sign, ty: Type) -> f64 {
    // Rounding twice could differ from rounding once.
    match ty {
        Type::Float(FloatKind::Float) => int.to_big(sign).to_f32().into(),
        _ => int.to_big(sign).to_f64(),
    }
}

impl Machine<'_> {
    pub(crate) fn float_instruction(&mut self, op: &Op, carried: &Carried) -> Step<Datum> {
        let signed = matches!(carried.opcode, Opcode::FpToSi | Opcode::SiToFp);
        let sign = if signed { Sign::Signed } else { Sign::Unsigned };
        self.check_scalars(op)?;
        Ok(match carried.opcode {
            Opcode::FAdd => self.arithmetic(op, |x| x[0] + x[1]),
            Opcode::FSub => self.arithmetic(op, |x| x[0] - x[1]),
            Opcode::FMul => self.arithmetic(op, |x| x[0] * x[1]),
            Opcode::FDiv => self.arithmetic(op, |x| x[0] / x[1]),
            Opcode::FRem => self.arithmetic(op, |x| x[0] % x[1]),
            Opcode::FNeg => self.with_sign(op, |bits| !bits[0].is_negative()),
            Opcode::FpTrunc | Opcode::FpExt => self.arithmetic(op, |x| x[0]),
            Opcode::BitCast => self.lift(op, |this, bits| this.scalar(op.ty, &bits[0])),
            Opcode::FCmp => self.lift(op, |this, bits| {
                let [a, b] = [&bits[0], &bits[1]].map(from_bits);
                let outcome =
                    a.partial_cmp(&b).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
                let holds = Int::from(carried.immediates[0] & outcome != 0);
                this.broken_by(op.flags, &[a, b]).unwrap_or(holds.into())
            }),
            Opcode::FpToSi | Opcode::FpToUi => self.lift(op, |this, bits| {
                let int = to_int(from_bits(&bits[0]), op.ty.int_width().unwrap_or(1), sign);
                int.map_or(this.poison(PoisonCause::OutOfRange), Datum::Int)
            }),
            Opcode::SiToFp | Opcode::UiToFp => self.lift(op, |this, bits| {
                if op.flags.contains(Flags::NNEG) && bits[0].is_negative() {
                    return this.broken(Flags::NNEG);
                }
                this.rounded(op, from_int(&bits[0], sign, op.ty))
            }),
            _ => return Err(Unsupported::Instruction.into()),
        })
    }

    /// Calls `@llvm.NAME`.
    pub(crate) fn float_intrinsic(&mut self, op: &Op, name: &str) -> Step<Datum> {
        let is_single = op.ty == Type::Float(FloatKind::Float);
        self.check_scalars(op)?;
        let operation: fn(&[f64; 3]) -> f64 = match name {
            "fabs" => return Ok(self.with_sign(op, |_| false)),
            "copysign" => {
                return Ok(self.with_sign(op, |bits| bits.last().is_some_and(Int::is_negative)));
            }
            "sqrt" => |x| x[0].sqrt(),
            "floor" => |x| x[0].floor(),
            "ceil" => |x| x[0].ceil(),
            "trunc" => |x| x[0].trunc(),
            "round" => |x| x[0].round(),
            "minnum" => |x| x[0].min(x[1]),
            "maxnum" => |x| x[0].max(x[1]),
            "fma" | "fmuladd" if is_single => {
                |x| (x[0] as f32).mul_add(x[1] as f32, x[2] as f32).into()
            }
            "fma" | "fmuladd" => |x| x[0].mul_add(x[1], x[2]),
            _ => return Err(Unsupported::Instruction.into()),
        };
        Ok(self.arithmetic(op, operation))
    }

    /// Refuses vectors, and floats other than `float` and `double`.
    fn check_scalars(&self, op: &Op) -> Step<()> {
        let callees = usize::from(matches!(op.inst, Inst::Call(_)));
        let operands = op.inst.operands().iter().skip(callees);
        let is_known =
            |ty| matches!(ty, Type::Int(_) | Type::Float(FloatKind::Float | FloatKind::Double));
        let known =
            operands.map(|&operand| self.frame.function.ty(operand)).chain([op.ty]).all(is_known);
        if known { Ok(()) } else { Err(Unsupported::Instruction.into()) }
    }

    fn arithmetic(&mut self, op: &Op, operation: fn(&[f64; 3]) -> f64) -> Datum {
        self.lift(op, |this, bits| {
            let numbers = std::array::from_fn(|index| bits.get(index).map_or(0.0, from_bits));
            this.broken_by(op.flags, &numbers)
                .unwrap_or_else(|| this.rounded(op, operation(&numbers)))
        })
    }

    /// The first operand with another sign bit. Unlike arithmetic, this keeps the rest of a NaN.
    fn with_sign(&mut self, op: &Op, is_negative: fn(&[Int]) -> bool) -> Datum {
        self.lift(op, |this, bits| {
            let Some(first) = bits.first() else { return Datum::Undef };
            let flip = u64::from(is_negative(bits) != first.is_negative()) << (first.width() - 1);
            let result = Int::new(first.width(), (first.to_u64().unwrap_or(0) ^ flip).into());
            let numbers = Vec::from_iter(bits.iter().map(from_bits));
            let open = op.flags.intersects(INEXACT).then(|| this.left_open()).flatten();
            this.broken_by(op.flags, &numbers).or(open).unwrap_or(result.into())
        })
    }

    fn rounded(&mut self, op: &Op, number: f64) -> Datum {
        let kind = if let Type::Float(kind) = op.ty { kind } else { FloatKind::Double };
        // Which NaN an operation gives is not fixed either.
        if (op.flags.intersects(INEXACT) || number.is_nan())
            && let Some(open) = self.left_open()
        {
            return open;
        }
        let bits = to_bits(if number.is_nan() { f64::NAN } else { number }, kind);
        self.broken_by(op.flags, &[from_bits(&bits)]).unwrap_or(bits.into())
    }

    /// Notes that a result is one of several, and gives what stands for all if choices are left open.
    fn left_open(&mut self) -> Option<Datum> {
        self.freedom.used_undef = true;
        (self.choices == Choices::Open).then(|| self.poison(PoisonCause::Choice))
    }

    /// Poison, if one of `numbers` is what `nnan` or `ninf` rules out.
    fn broken_by(&self, flags: Flags, numbers: &[f64]) -> Option<Datum> {
        let mut untrue = Flags::empty();
        untrue.set(Flags::NNAN, numbers.iter().any(|number| number.is_nan()));
        untrue.set(Flags::NINF, numbers.iter().any(|number| number.is_infinite()));
        flags.intersects(untrue).then(|| self.broken(flags & untrue))
    }
}
