//! Instructions that compute a value, and the rules for poison, `undef` and `freeze`.
//!
//! `undef` stays `undef` while it is only copied. An instruction that computes with it picks some
//! bits, and the run notes that it could have gone otherwise. The arithmetic itself is mir-ir's.

use mir_ir::{BinaryOp, CastOp, Constant, Failure, Flags, Inst, Int, Opcode, Promises, Sign};
use mir_ir::{Type, Undefined, Value};
use smallvec::SmallVec;

use crate::code::Op;
use crate::machine::Machine;
use crate::outcome::{Halt, Step};
use crate::{Area, Choices, Datum, Fault, Origin, Pointer, PoisonCause, Unsupported, bytes};

impl Machine<'_> {
    #[inline]
    pub(crate) fn compute(&mut self, op: &Op) -> Step<Datum> {
        let result = match op.inst {
            Inst::Binary(binary, [a, b]) => match (self.get(a), self.get(b)) {
                (Datum::Int(a), Datum::Int(b)) => binary.evaluate(op.flags, a, b),
                _ => return self.evaluate(op),
            },
            Inst::ICmp(predicate, [a, b]) => match (self.get(a), self.get(b)) {
                (Datum::Int(a), Datum::Int(b)) => predicate.evaluate(op.flags, a, b),
                (&Datum::Pointer(left), &Datum::Pointer(right)) => {
                    let on_stack = [left, right].iter().any(|one| one.region.area == Area::Stack);
                    let related = left.region == right.region || right.address == 0;
                    self.freedom.saw_stack_address |= on_stack && !related;
                    predicate.evaluate(op.flags, &self.address(a, left), &self.address(b, right))
                }
                _ => return self.evaluate(op),
            },
            Inst::Cast(CastOp::BitCast, from) => return Ok(self.get(from).clone()),
            Inst::Cast(cast, from) => match (self.get(from), op.ty) {
                (Datum::Int(int), Type::Int(width)) => cast.evaluate(op.flags, int, width),
                (_, Type::Int(_)) => return self.evaluate(op),
                _ => return Ok(self.lift(op, |this, ints| this.scalar(op.ty, &ints[0]))),
            },
            _ => return self.compute_rest(op),
        };
        match result {
            Ok(int) => Ok(Datum::Int(int)),
            Err(Failure::Poison(flag)) => Ok(self.broken(flag)),
            Err(Failure::Undefined(cause)) => Err(Fault::Arithmetic(cause).into()),
        }
    }

    fn compute_rest(&mut self, op: &Op) -> Step<Datum> {
        Ok(match &op.inst {
            &Inst::Select([condition, if_true, if_false]) => match self.bits(condition) {
                Ok(taken) => self.get(if taken.is_one() { if_true } else { if_false }).clone(),
                Err(Datum::Unknown) => {
                    let is_defined = |arm| self.get(arm).undefined_part().is_none();
                    self.unknown(is_defined(if_true) && is_defined(if_false))
                }
                Err(poison) => poison,
            },
            &Inst::Freeze(operand) => self.freeze(self.get(operand).clone(), op.ty)?,
            &Inst::ExtractValue(from, index) => self.get(from).member(index as usize).clone(),
            Inst::Intrinsic(..) => self.evaluate(op)?,
            Inst::Gep(_, operands) => self.offset(op, operands[0])?,
            &Inst::Alloca(ty, count, access) => self.allocate(op, ty, count, access)?.into(),
            &Inst::Load(pointer, access) => self.load(op.ty, pointer, access)?,
            &Inst::Store(operands, access) => {
                self.store(operands, access).map(|()| Datum::Undef)?
            }
            Inst::Unreachable => return Err(Fault::Unreachable.into()),
            Inst::Carried(carried) => match (carried.opcode, &carried.operands[..]) {
                (Opcode::ExtractValue, &[from]) => {
                    let path = carried.immediates.iter();
                    path.fold(self.get(from), |datum, &index| datum.member(index as usize)).clone()
                }
                (Opcode::InsertValue, &[into, member]) => {
                    self.insert(self.get(into), op.ty, &carried.immediates, self.get(member))?
                }
                _ => self.float_instruction(op, carried)?,
            },
            _ => return Err(Unsupported::Instruction.into()),
        })
    }

    /// Computes an integer instruction whatever its operands hold.
    fn evaluate(&mut self, op: &Op) -> Step<Datum> {
        if let Inst::Binary(binary, [_, divisor]) = op.inst
            && binary.division_sign().is_some()
        {
            let cause = match self.get(divisor) {
                Datum::Poison(_) => Undefined::PoisonDivisor,
                _ => Undefined::DivisionByZero,
            };
            self.defined(divisor, Fault::Arithmetic(cause))?;
        }
        let operands: SmallVec<[_; 3]> =
            op.inst.operands().iter().map(|&operand| (operand, self.bits(operand))).collect();
        let known = |wanted| {
            let (_, bits) = operands.iter().find(|(operand, _)| *operand == wanted)?;
            Some(bits.as_ref().map_or(Constant::Poison, |int| int.clone().into()))
        };
        let blocked = self.blocked(op, operands.iter().filter_map(|(_, bits)| bits.as_ref().err()));
        let unsupported = || match self.frame.function.promises(op.value).has_unmodelled {
            true => Unsupported::Attribute,
            false => Unsupported::Instruction,
        };
        match self.frame.function.evaluate(op.value, known).ok_or_else(unsupported)? {
            Ok(Constant::Poison) => Ok(blocked.unwrap_or_else(|| self.broken(op.flags))),
            Ok(constant) => Ok(self.program.constant(op.ty, &constant)?),
            Err(cause) => {
                let origin = blocked.as_ref().and_then(Datum::origin);
                Err(Halt::Undefined(Fault::Arithmetic(cause), origin))
            }
        }
    }

    /// Applies `operation` to the bits of the operands, unless one of them has none.
    pub(crate) fn lift(
        &mut self,
        op: &Op,
        operation: impl FnOnce(&mut Self, &[Int]) -> Datum,
    ) -> Datum {
        let operands = match &op.inst {
            Inst::Call(call) => call.arguments(),
            inst => inst.operands(),
        };
        let bits: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.bits(operand)).collect();
        self.blocked(op, bits.iter().filter_map(|bits| bits.as_ref().err())).unwrap_or_else(|| {
            operation(self, &bits.into_iter().flatten().collect::<SmallVec<[Int; 3]>>())
        })
    }

    /// The result of `op`, if it has operands that are poison or unknown.
    pub(crate) fn blocked<'d>(
        &self,
        op: &Op,
        obstacles: impl Iterator<Item = &'d Datum>,
    ) -> Option<Datum> {
        let worst = obstacles.min_by_key(|datum| datum.origin().is_none())?;
        let is_total = match op.inst {
            Inst::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, [_, amount]) => {
                let bits = self.get(amount).as_int().and_then(Int::to_u64);
                bits.is_some_and(|bits| Some(bits) < op.ty.int_width().map(u64::from))
            }
            Inst::Binary(..) | Inst::ICmp(..) | Inst::Cast(..) | Inst::Gep(..) => true,
            _ => false,
        };
        Some(match worst {
            Datum::Unknown => self.unknown(is_total && op.flags.is_empty()),
            poison => poison.clone(),
        })
    }

    pub(crate) fn unknown(&self, is_defined: bool) -> Datum {
        if is_defined { Datum::Unknown } else { self.poison(PoisonCause::Choice) }
    }

    /// Poison that the current instruction makes.
    pub(crate) fn poison(&self, cause: PoisonCause) -> Datum {
        Datum::Poison(Origin { site: Some(self.site()), cause })
    }

    /// Poison from an untrue flag, or from an operand out of range if there is no flag.
    pub(crate) fn broken(&self, flag: Flags) -> Datum {
        self.poison(if flag.is_empty() { PoisonCause::OutOfRange } else { PoisonCause::Flag(flag) })
    }

    /// The integer that `value` holds; `fault` if it holds none.
    #[inline]
    pub(crate) fn defined(&self, value: Value, fault: Fault) -> Step<&Int> {
        let datum = self.get(value);
        datum.as_int().ok_or_else(|| Halt::Undefined(fault, datum.origin()))
    }

    /// The bits of a scalar at this use, or else the poison or unknown that stands in their way.
    #[inline]
    pub(crate) fn bits(&mut self, value: Value) -> Result<Int, Datum> {
        match *self.get(value) {
            Datum::Int(ref int) => Ok(int.clone()),
            Datum::Pointer(pointer) => {
                self.freedom.saw_stack_address |= pointer.region.area == Area::Stack;
                Ok(self.address(value, pointer))
            }
            Datum::Undef => {
                self.freedom.used_undef = true;
                let width = self.context.scalar_width(self.frame.function.ty(value)).unwrap_or(1);
                self.choose(width).ok_or_else(|| self.poison(PoisonCause::Choice))
            }
            ref other => Err(other.clone()),
        }
    }

    /// The address of `pointer`, which `value` holds.
    fn address(&self, value: Value, pointer: Pointer) -> Int {
        let width = self.context.scalar_width(self.frame.function.ty(value));
        Int::new(width.unwrap_or(64), pointer.address.into())
    }

    /// The scalar of type `ty` that has these bits.
    pub(crate) fn scalar(&self, ty: Type, bits: &Int) -> Datum {
        let bits = bits.resize(self.context.scalar_width(ty).unwrap_or(1), Sign::Unsigned);
        if ty.is_ptr() {
            Pointer::from_address(bits.to_u64().unwrap_or(0)).into()
        } else {
            bits.into()
        }
    }

    fn choose(&mut self, width: u32) -> Option<Int> {
        let Choices::Bits(pattern) = self.choices else { return None };
        self.choices = Choices::Bits(pattern.rotate_right(width));
        Some(Int::new(width, pattern.cast_signed().into()))
    }

    fn freeze(&mut self, datum: Datum, ty: Type) -> Step<Datum> {
        if datum.undefined_part().is_none() {
            return Ok(datum);
        }
        if let Some(width) = self.context.scalar_width(ty) {
            self.freedom.frozen_bits += u64::from(width);
            return Ok(self.choose(width).map_or(Datum::Unknown, |bits| self.scalar(ty, &bits)));
        }
        bytes::register_size_of(self.context, ty)?;
        let members = bytes::members(self.context, ty)?.enumerate();
        let frozen = members.map(|(index, (ty, _))| self.freeze(datum.member(index).clone(), ty));
        Ok(Datum::aggregate(frozen.collect::<Step<_>>()?))
    }

    fn insert(&self, into: &Datum, ty: Type, path: &[u32], new: &Datum) -> Step<Datum> {
        let Some((&position, rest)) = path.split_first() else { return Ok(new.clone()) };
        bytes::register_size_of(self.context, ty)?;
        let members = bytes::members(self.context, ty)?.enumerate().map(|(index, (ty, _))| {
            let old = into.member(index);
            if index == position as usize {
                self.insert(old, ty, rest, new)
            } else {
                Ok(old.clone())
            }
        });
        Ok(Datum::aggregate(members.collect::<Step<_>>()?))
    }

    /// Holds `datum` to what attributes or metadata promise of it.
    pub(crate) fn keep(&self, mut datum: Datum, promises: &Promises) -> Step<Datum> {
        let is_kept = match &datum {
            Datum::Int(int) => promises.allows(int),
            Datum::Pointer(Pointer { address, .. }) => {
                !(promises.nonnull && *address == 0)
                    && address.is_multiple_of(promises.align.max(1))
            }
            Datum::Undef | Datum::Unknown => {
                promises.ranges.is_empty() && !promises.nonnull && promises.align <= 1
            }
            _ => true,
        };
        if !is_kept {
            datum = self.poison(PoisonCause::Promise);
        }
        if promises.noundef
            && let Some(part) = datum.undefined_part()
        {
            return Err(Halt::Undefined(Fault::UndefinedOperand, part.origin()));
        }
        if promises.dereferenceable > 0 {
            self.check_readable(&datum, promises.dereferenceable)?;
        }
        Ok(datum)
    }
}
