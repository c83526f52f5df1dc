//! One instruction: models it if it belongs to the integer core, and else carries it with a safe
//! guess at its effects.

use mir_grammar::tree::{self, Instruction, Run, Shape, Typed};
use mir_ir::{BinaryOp, Carried, CastOp, Effects, Inst, Opcode, Operands, Phi, Predicate};
use mir_ir::{Switch, Type, Value};
use rustc_hash::FxHashSet;

use crate::body::Body;
use crate::globals::attributes_in;
use crate::lower::Result;
use crate::memory::SYNCHRONISES;
use crate::typing::Class;
use crate::words;

/// An instruction, and the type of its result.
pub(crate) type Lowered = Result<(Inst, Type)>;

impl Body<'_> {
    pub(crate) fn operation(&mut self, value: Value, written: &Instruction) -> Lowered {
        let opcode = self.lower.text(written.opcode);
        let flags = match written.shape {
            Shape::Call { .. } => &[],
            Shape::Compare(..) => &written.flags[..written.flags.len() - 1],
            Shape::Write { .. } if opcode == "atomicrmw" => {
                &written.flags[..written.flags.len() - 1]
            }
            _ => written.flags,
        };
        if !flags.is_empty() {
            self.function
                .set_flags(value, self.lower.flags(opcode, flags, words::flags_of(opcode))?);
        }
        let access = self.access(written)?;
        match written.shape {
            Shape::Binary(ty, a, b) => self.binary(written, ty, [a, b]),
            Shape::Compare(ty, a, b) => self.compare(written, ty, [a, b]),
            Shape::Cast(from, to) => self.cast(written, &from, to),
            Shape::Plain(operands) => self.plain(written, operands),
            Shape::Member(operands, indices) => self.member(written, operands, indices),
            Shape::Phi(ty, entries) => self.phi(value, ty, entries),
            Shape::GetElementPtr(element, operands) => self.address(written, element, operands),
            Shape::Alloca(element, count) => self.alloca(written, element, count, access),
            Shape::Load { ty, pointer, ordering } => {
                self.load(written, ty, &pointer, ordering, access)
            }
            Shape::Write { operands, ordering } => self.write(written, operands, ordering, access),
            Shape::Call { tail, call, successors } => {
                self.call(value, written, tail, call, successors)
            }
            Shape::Return(result) => self.ret(written, result),
            Shape::Jump(target) => Ok((Inst::Jump(self.block(target)?), Type::Void)),
            Shape::Branch(test, yes, no) => {
                let (condition, ty) = self.typed(&test)?;
                self.lower.expect_type(test.ty.at, Type::BOOL, ty)?;
                Ok((Inst::Branch(condition, [self.block(yes)?, self.block(no)?]), Type::Void))
            }
            Shape::Switch { value, default, cases } => self.switch(&value, default, cases),
            Shape::VaArg(list, ty) => {
                let (list, ty) = (self.pointer(&list)?, self.lower.ty(ty)?);
                self.carry(written, [list][..].into(), SYNCHRONISES, ty)
            }
            Shape::IndirectBranch(address, targets) => {
                let address = self.pointer(&address)?;
                self.carry_control(written, [address][..].into(), targets, Type::Void)
            }
            Shape::LandingPad(ty, clauses) => {
                let (ty, (clauses, _)) = (self.lower.ty(ty)?, self.typed_list(clauses)?);
                self.carry_control(written, clauses, &[], ty)
            }
            Shape::Funclet { pad, operands, successors } => {
                let (pad, (mut operands, _)) =
                    (self.operand(Type::Token, pad)?, self.typed_list(operands)?);
                operands.insert(0, pad);
                self.carry_control(
                    written,
                    operands,
                    successors,
                    if opcode.ends_with("ret") { Type::Void } else { Type::Token },
                )
            }
        }
    }

    /// Makes a carried instruction, once all its operands have been read.
    fn carried(
        &mut self,
        written: &Instruction,
        operands: Operands,
        effects: Effects,
        ty: Type,
    ) -> Carried {
        let end = attributes_in(written.suffixes).last().map_or(written.at.end, |last| last.at.end);
        let spelling = self.spell(Run { end, ..written.at });
        let is_vector = matches!(
            written.shape,
            Shape::Binary(..) | Shape::Compare(..) | Shape::Cast(..) | Shape::Plain(_)
        ) && self.lower.lanes(ty).1.is_some();
        let opcode = Opcode::from_keyword(self.lower.text(written.opcode)).filter(|_| !is_vector);
        Carried::new(opcode.unwrap_or(Opcode::Other), spelling, operands, effects)
    }

    pub(crate) fn carry(
        &mut self,
        written: &Instruction,
        operands: Operands,
        effects: Effects,
        ty: Type,
    ) -> Lowered {
        Ok((Inst::Carried(self.carried(written, operands, effects, ty).into()), ty))
    }

    /// Carries an instruction that transfers control or receives it, and so may do anything.
    pub(crate) fn carry_control(
        &mut self,
        written: &Instruction,
        operands: Operands,
        successors: &[Run],
        ty: Type,
    ) -> Lowered {
        let successors = successors.iter().map(|&at| self.block(at)).collect::<Result<_>>()?;
        let mut carried = self.carried(written, operands, Effects::all(), ty);
        carried.successors = successors;
        Ok((Inst::Carried(carried.into()), ty))
    }

    fn pair(
        &mut self,
        class: Class,
        written: &tree::Type,
        [a, b]: [&tree::Value; 2],
    ) -> Result<(Type, [Value; 2])> {
        let ty = self.lower.ty(written)?;
        self.lower.expect_class(written.at, class, ty)?;
        Ok((ty, [self.operand(ty, a)?, self.operand(ty, b)?]))
    }

    fn binary(
        &mut self,
        written: &Instruction,
        ty: &tree::Type,
        operands: [&tree::Value; 2],
    ) -> Lowered {
        let op = BinaryOp::from_keyword(self.lower.text(written.opcode));
        let (ty, operands) =
            self.pair(if op.is_some() { Class::Integer } else { Class::Float }, ty, operands)?;
        let effects = match (op, ty) {
            (Some(op), Type::Int(_)) => return Ok((Inst::Binary(op, operands), ty)),
            (Some(op), _) if op.division_sign().is_some() => Effects::TRAPS,
            _ => Effects::empty(),
        };
        self.carry(written, operands[..].into(), effects, ty)
    }

    fn compare(
        &mut self,
        written: &Instruction,
        ty: &tree::Type,
        operands: [&tree::Value; 2],
    ) -> Lowered {
        let at = written.flags[written.flags.len() - 1].at;
        let word = self.lower.text(at);
        let (class, predicate, outcomes) = if self.lower.text(written.opcode) == "icmp" {
            let unknown = || {
                self.lower.not_among(
                    at,
                    "predicate of `icmp`",
                    "eq ne sge sgt sle slt uge ugt ule ult",
                )
            };
            (
                Class::IntegerOrPointer,
                Some(Predicate::from_keyword(word).ok_or_else(unknown)?),
                None,
            )
        } else {
            let unknown =
                || self.lower.not_among(at, "predicate of `fcmp`", words::FLOAT_PREDICATES);
            let outcomes = words::FLOAT_PREDICATES
                .split(' ')
                .position(|known| known == word)
                .ok_or_else(unknown)?;
            (Class::Float, None, Some(outcomes as u32))
        };
        let (ty, operands) = self.pair(class, ty, operands)?;
        let result = self.lower.with_lanes(Type::BOOL, self.lower.lanes(ty).1);
        if let (Some(predicate), Type::BOOL) = (predicate, result) {
            return Ok((Inst::ICmp(predicate, operands), result));
        }
        let mut carried = self.carried(written, operands[..].into(), Effects::empty(), result);
        carried.immediates.extend(outcomes);
        Ok((Inst::Carried(carried.into()), result))
    }

    fn cast(&mut self, written: &Instruction, from: &Typed, to: &tree::Type) -> Lowered {
        let ((operand, from), to) = (self.typed(from)?, self.lower.ty(to)?);
        self.lower.check_cast(written.opcode, from, to)?;
        match CastOp::from_keyword(self.lower.text(written.opcode)) {
            Some(op)
                if matches!(to, Type::Int(_) | Type::Ptr(_))
                    && (op != CastOp::BitCast || from == to) =>
            {
                Ok((Inst::Cast(op, operand), to))
            }
            _ => self.carry(written, [operand][..].into(), Effects::empty(), to),
        }
    }

    fn plain(&mut self, written: &Instruction, list: &[Typed]) -> Lowered {
        let (operands, types) = self.typed_list(list)?;
        let (lower, opcode) = (&self.lower, self.lower.text(written.opcode));
        let same =
            |index: usize, expected| lower.expect_type(list[index].ty.at, expected, types[index]);
        let vector = |index: usize| match lower.lanes(types[index]) {
            (_, None) => self.lower.fail(list[index].ty.at, "expected a vector type"),
            parts => Ok(parts),
        };
        let integer = |index: usize| {
            types[index].int_width().map_or_else(|| same(index, Type::Int(32)), |_| Ok(()))
        };
        let ty = match (opcode, &types[..]) {
            ("unreachable", []) => return Ok((Inst::Unreachable, Type::Void)),
            ("resume", [_]) => return self.carry_control(written, operands, &[], Type::Void),
            ("freeze", &[ty]) => return Ok((Inst::Freeze(operands[0]), ty)),
            ("select", &[condition, ty, _]) => {
                same(2, ty)?;
                if condition == Type::BOOL {
                    return Ok((Inst::Select([operands[0], operands[1], operands[2]]), ty));
                }
                same(0, lower.with_lanes(Type::BOOL, lower.lanes(ty).1)).map(|()| ty)?
            }
            ("fneg", &[ty]) => lower.expect_class(list[0].ty.at, Class::Float, ty).map(|_| ty)?,
            ("extractelement", [_, _]) => integer(1).and(vector(0))?.0,
            ("insertelement", &[ty, _, _]) => same(1, vector(0)?.0).and(integer(2)).map(|()| ty)?,
            ("shufflevector", &[ty, _, _]) => {
                let (element, lanes) = (vector(0)?.0, vector(2)?.1);
                same(1, ty).and(same(2, lower.with_lanes(Type::Int(32), lanes)))?;
                lower.with_lanes(element, lanes)
            }
            _ => return self.wrong_count(written, list),
        };
        self.carry(written, operands, Effects::empty(), ty)
    }

    pub(crate) fn wrong_count(&self, written: &Instruction, list: &[Typed]) -> Lowered {
        let how_many =
            if list.len() == 1 { "one operand".into() } else { format!("{} operands", list.len()) };
        self.lower.fail(
            written.at,
            format!("`{}` cannot have {how_many}", self.lower.text(written.opcode)),
        )
    }

    fn member(&mut self, written: &Instruction, list: &[Typed], runs: &[Run]) -> Lowered {
        let (operands, types) = self.typed_list(list)?;
        let (mut member, mut indices) = (types[0], smallvec::SmallVec::new());
        for &at in runs {
            let index: u32 = self.lower.number(at)?;
            let outer = match self.lower.shape_of(member) {
                Some(mir_ir::Shape::Array { len, .. }) if u64::from(index) < *len => member,
                Some(mir_ir::Shape::Struct { .. }) => member,
                _ => {
                    return self.lower.fail(
                        at,
                        format!("`{}` has no such member", self.lower.context.type_name(member)),
                    );
                }
            };
            member = self.lower.member(outer, index.into(), at)?;
            indices.push(index);
        }
        let ty = match (self.lower.text(written.opcode), &types[..], &indices[..]) {
            ("extractvalue", [_], &[index]) => {
                return Ok((Inst::ExtractValue(operands[0], index), member));
            }
            ("extractvalue", [_], _) => member,
            ("insertvalue", &[ty, new], _) => {
                self.lower.expect_type(list[1].ty.at, member, new).map(|()| ty)?
            }
            _ => return self.wrong_count(written, list),
        };
        let mut carried = self.carried(written, operands, Effects::empty(), ty);
        carried.immediates = indices;
        Ok((Inst::Carried(carried.into()), ty))
    }

    fn phi(&mut self, phi: Value, ty: &tree::Type, entries: &[(&tree::Value, Run)]) -> Lowered {
        let (ty, mut distinct) = (self.lower.ty(ty)?, Box::<Phi>::default());
        for &(written, label) in entries {
            let (value, from) = (self.operand(ty, written)?, self.block(label)?);
            match self.last_entries[from].replace((phi, value)) {
                Some(earlier) if earlier == (phi, value) => {
                    *self.repeated_entries.entry((phi, from)).or_default() += 1
                }
                Some((owner, _)) if owner == phi => {
                    return self.lower.fail(
                        written.at,
                        format!(
                            "the phi has another value for `{}` already",
                            self.lower.text(label)
                        ),
                    );
                }
                _ => distinct.extend([(from, value)]),
            }
        }
        if distinct.entries().len() < entries.len() {
            let order = entries.iter().map(|&(_, label)| self.block(label));
            distinct.set_written_order(order.collect::<Result<_>>()?);
        }
        Ok((Inst::Phi(distinct), ty))
    }

    fn ret(&mut self, written: &Instruction, result: Option<Typed>) -> Lowered {
        let operand = result.map(|result| self.typed(&result)).transpose()?;
        let (at, found) = (
            result.map_or(written.at, |result| result.ty.at),
            operand.map_or(Type::Void, |(_, ty)| ty),
        );
        let header = self.function.header();
        if found != header.returns {
            let label =
                format!("this function returns `{}`", self.lower.context.type_name(header.returns));
            return Err(self
                .lower
                .mismatch(at, header.returns, found)
                .with_related(header.span, label)
                .into());
        }
        Ok((Inst::Return(operand.map(|(operand, _)| operand)), Type::Void))
    }

    fn switch(&mut self, tested: &Typed, default: Run, cases: &[(Typed, Run)]) -> Lowered {
        let ((value, ty), default) = (self.typed(tested)?, self.block(default)?);
        let (mut seen, mut targets) = (FxHashSet::default(), Vec::with_capacity(cases.len()));
        if ty.int_width().is_none() {
            return self.lower.fail(tested.ty.at, "a `switch` tests an integer");
        }
        for (case, target) in cases {
            let (found, constant) = self.lower.typed_constant(case)?;
            self.lower.expect_type(case.ty.at, ty, found)?;
            match constant.as_int() {
                Some(int) if seen.insert(int.clone()) => {
                    targets.push((int.clone(), self.block(*target)?))
                }
                Some(_) => {
                    return self.lower.fail(case.value.at, "the `switch` has this case already");
                }
                None => return self.lower.fail(case.value.at, "a case is a number"),
            }
        }
        Ok((Inst::Switch(Switch::new(value, default, targets).into()), Type::Void))
    }
}
