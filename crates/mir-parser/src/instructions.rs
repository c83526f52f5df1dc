//! One instruction: models it if it belongs to the integer core, and else carries it with a safe
//! guess at its effects.

use mir_grammar::Span;
use mir_grammar::tree::{self, Attribute, Instruction, Shape, Suffix, Typed};
use mir_ir::{Access, BinaryOp, Carried, CastOp, Effects, Inst, Opcode, Operands, Phi, Predicate};
use mir_ir::{Switch, Type, Value};
use rustc_hash::FxHashSet;

use crate::body::Body;
use crate::globals::attributes_in;
use crate::lower::{Result, error, fail};
use crate::typing::Class;
use crate::words::{self, Place};

/// An instruction, and the type of its result.
pub(crate) type Lowered = Result<(Inst, Type)>;

/// Other threads may see it or be seen through it, so it stays where it is.
const SYNCHRONISES: Effects =
    Effects::READS.union(Effects::WRITES).union(Effects::TRAPS).union(Effects::PINNED);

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
                let (ty, pointer) = (self.lower.sized_type(ty)?, self.pointer(&pointer)?);
                match self.atomic_effects(written, ordering, access)? {
                    None => Ok((Inst::Load(pointer, access), ty)),
                    Some(effects) => self.carry(written, [pointer][..].into(), effects, ty),
                }
            }
            Shape::Write { operands, ordering } => self.write(written, operands, ordering, access),
            Shape::Call { tail, call, successors } => {
                self.call(value, written, tail, call, successors)
            }
            Shape::Return(result) => {
                let operand = result.map(|result| self.typed(&result)).transpose()?;
                let (span, found) = (
                    result.map_or(written.span, |result| result.ty.span),
                    operand.map_or(Type::Void, |(_, ty)| ty),
                );
                let header = self.function.header();
                if found != header.returns {
                    let label = format!(
                        "this function returns `{}`",
                        self.lower.context.type_name(header.returns)
                    );
                    return Err(self
                        .lower
                        .mismatch(span, header.returns, found)
                        .with_related(header.span, label)
                        .into());
                }
                Ok((Inst::Return(operand.map(|(operand, _)| operand)), Type::Void))
            }
            Shape::Jump(target) => Ok((Inst::Jump(self.block(target)?), Type::Void)),
            Shape::Branch(test, yes, no) => {
                let (condition, ty) = self.typed(&test)?;
                self.lower.expect_type(test.ty.span, Type::BOOL, ty)?;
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

    /// Reads `volatile` and `align`, and refuses suffixes that the instruction does not take.
    #[inline]
    fn access(&self, written: &Instruction) -> Result<Access> {
        let mut access = Access::default();
        let mut has_metadata = false;
        for suffix in written.suffixes {
            let Suffix::Attribute(attribute) = suffix else {
                has_metadata = true;
                continue;
            };
            match (self.lower.text(attribute.name), &written.shape) {
                _ if has_metadata => {
                    return fail(attribute.span, "this must come before the metadata");
                }
                ("align", Shape::Alloca(..) | Shape::Load { .. } | Shape::Write { .. }) => {
                    access.align = self.lower.alignment(attribute)?
                }
                ("addrspace", Shape::Alloca(..)) => {}
                (word, _) => {
                    return fail(
                        attribute.span,
                        format!("`{}` takes no `{word}`", self.lower.text(written.opcode)),
                    );
                }
            }
        }
        access.volatile = self.lower.find(written.flags, "volatile").is_some();
        Ok(access)
    }

    /// Makes a carried instruction, once all its operands have been read.
    fn carried(
        &mut self,
        written: &Instruction,
        operands: Operands,
        effects: Effects,
        ty: Type,
    ) -> Carried {
        let end =
            attributes_in(written.suffixes).last().map_or(written.span.end, |last| last.span.end);
        let spelling = self.spell(Span { end, ..written.span });
        let is_vector = matches!(
            written.shape,
            Shape::Binary(..) | Shape::Compare(..) | Shape::Cast(..) | Shape::Plain(_)
        ) && self.lower.lanes(ty).1.is_some();
        let opcode = Opcode::from_keyword(self.lower.text(written.opcode)).filter(|_| !is_vector);
        Carried::new(opcode.unwrap_or(Opcode::Other), spelling, operands, effects)
    }

    fn carry(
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
        successors: &[Span],
        ty: Type,
    ) -> Lowered {
        let successors = successors.iter().map(|&span| self.block(span)).collect::<Result<_>>()?;
        let mut carried = self.carried(written, operands, Effects::all(), ty);
        carried.successors = successors;
        Ok((Inst::Carried(carried.into()), ty))
    }

    fn pointer(&mut self, written: &Typed) -> Result<Value> {
        let (pointer, ty) = self.typed(written)?;
        if !ty.is_ptr() {
            self.lower.expect_type(written.ty.span, Type::PTR, ty)?;
        }
        Ok(pointer)
    }

    fn pair(
        &mut self,
        class: Class,
        written: &tree::Type,
        [a, b]: [&tree::Value; 2],
    ) -> Result<(Type, [Value; 2])> {
        let ty = self.lower.ty(written)?;
        self.lower.expect_class(written.span, class, ty)?;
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
        let span = written.flags[written.flags.len() - 1].span;
        let word = self.lower.text(span);
        let (class, predicate, outcomes) = if self.lower.text(written.opcode) == "icmp" {
            let unknown = || {
                self.lower.not_among(
                    span,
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
                || self.lower.not_among(span, "predicate of `fcmp`", words::FLOAT_PREDICATES);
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
            |index: usize, expected| lower.expect_type(list[index].ty.span, expected, types[index]);
        let vector = |index: usize| match lower.lanes(types[index]) {
            (_, None) => fail(list[index].ty.span, "expected a vector type"),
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
            ("fneg", &[ty]) => lower.expect_class(list[0].ty.span, Class::Float, ty).map(|_| ty)?,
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

    fn wrong_count(&self, written: &Instruction, list: &[Typed]) -> Lowered {
        let how_many =
            if list.len() == 1 { "one operand".into() } else { format!("{} operands", list.len()) };
        fail(written.span, format!("`{}` cannot have {how_many}", self.lower.text(written.opcode)))
    }

    fn member(&mut self, written: &Instruction, list: &[Typed], spans: &[Span]) -> Lowered {
        let (operands, types) = self.typed_list(list)?;
        let (mut member, mut indices) = (types[0], smallvec::SmallVec::new());
        for &span in spans {
            let index: u32 = self.lower.number(span)?;
            let outer = match self.lower.shape_of(member) {
                Some(mir_ir::Shape::Array { len, .. }) if u64::from(index) < *len => member,
                Some(mir_ir::Shape::Struct { .. }) => member,
                _ => {
                    return fail(
                        span,
                        format!("`{}` has no such member", self.lower.context.type_name(member)),
                    );
                }
            };
            member = self.lower.member(outer, index.into(), span)?;
            indices.push(index);
        }
        let ty = match (self.lower.text(written.opcode), &types[..], &indices[..]) {
            ("extractvalue", [_], &[index]) => {
                return Ok((Inst::ExtractValue(operands[0], index), member));
            }
            ("extractvalue", [_], _) => member,
            ("insertvalue", &[ty, new], _) => {
                self.lower.expect_type(list[1].ty.span, member, new).map(|()| ty)?
            }
            _ => return self.wrong_count(written, list),
        };
        let mut carried = self.carried(written, operands, Effects::empty(), ty);
        carried.immediates = indices;
        Ok((Inst::Carried(carried.into()), ty))
    }

    fn phi(&mut self, phi: Value, ty: &tree::Type, entries: &[(&tree::Value, Span)]) -> Lowered {
        let (ty, mut distinct) = (self.lower.ty(ty)?, Box::<Phi>::default());
        for &(written, label) in entries {
            let (value, from) = (self.operand(ty, written)?, self.block(label)?);
            match self.last_entries[from].replace((phi, value)) {
                Some(earlier) if earlier == (phi, value) => {
                    *self.repeated_entries.entry((phi, from)).or_default() += 1
                }
                Some((owner, _)) if owner == phi => {
                    return fail(
                        written.span,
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

    fn address(&mut self, written: &Instruction, element: &tree::Type, list: &[Typed]) -> Lowered {
        let element =
            if list.len() > 1 { self.lower.sized_type(element) } else { self.lower.ty(element) }?;
        let (operands, types) = self.typed_list(list)?;
        let parts = (0..list.len())
            .map(|index| (&list[index], types[index], self.function.as_constant(operands[index])));
        match self.lower.address_type(element, parts)? {
            ty @ Type::Ptr(_) => Ok((Inst::Gep(element, operands), ty)),
            ty => self.carry(written, operands, Effects::empty(), ty),
        }
    }

    fn alloca(
        &mut self,
        written: &Instruction,
        element: &tree::Type,
        count: Option<Typed>,
        access: Access,
    ) -> Lowered {
        let element = self.lower.sized_type(element)?;
        let (operands, types) = self.typed_list(count.as_slice())?;
        if let Some(count) = count
            && types[0].int_width().is_none()
        {
            return fail(count.ty.span, "the number of elements is an integer");
        }
        let ty = self.lower.pointer_type(attributes_in(written.suffixes), 0)?;
        match written.flags {
            [] => Ok((Inst::Alloca(element, operands.first().copied(), access), ty)),
            _ => self.carry(written, operands, SYNCHRONISES, ty),
        }
    }

    /// The effects of an access to memory, if it is atomic.
    #[inline]
    fn atomic_effects(
        &mut self,
        written: &Instruction,
        ordering: &[Attribute],
        access: Access,
    ) -> Result<Option<Effects>> {
        if ordering.is_empty() && written.flags.is_empty() {
            return Ok(None);
        }
        if let Some(stray) = ordering.first()
            && self.lower.find(written.flags, "atomic").is_none()
            && matches!(self.lower.text(written.opcode), "load" | "store")
        {
            let error = error(stray.span, format!("unexpected `{}`", self.lower.text(stray.span)));
            return Err(error
                .with_help("`align` needs a comma before it, and an ordering needs `atomic`")
                .into());
        }
        self.lower.check_attributes(Place::Ordering, ordering)?;
        match (ordering, self.lower.find(written.flags, "atomic")) {
            ([], Some(atomic)) => {
                fail(atomic.span, "an atomic access needs an ordering, such as `seq_cst`")
            }
            ([], None) => Ok(None),
            _ => Ok(Some(if access.volatile {
                SYNCHRONISES | Effects::DIVERGES
            } else {
                SYNCHRONISES
            })),
        }
    }

    fn write(
        &mut self,
        written: &Instruction,
        list: &[Typed],
        ordering: &[Attribute],
        access: Access,
    ) -> Lowered {
        let effects = self.atomic_effects(written, ordering, access)?;
        let (operands, ty): (Operands, _) = match (self.lower.text(written.opcode), list) {
            ("store", [value, pointer]) => {
                let ty = self.lower.sized_type(value.ty)?;
                let operands = [self.operand(ty, value.value)?, self.pointer(pointer)?];
                if effects.is_none() {
                    return Ok((Inst::Store(operands, access), Type::Void));
                }
                (operands[..].into(), Type::Void)
            }
            ("cmpxchg", [pointer, old, new]) => {
                let (pointer, (old, ty), (replacement, found)) =
                    (self.pointer(pointer)?, self.typed(old)?, self.typed(new)?);
                self.lower.expect_type(new.ty.span, ty, found)?;
                let pair = mir_ir::Shape::Struct { fields: [ty, Type::BOOL].into(), packed: false };
                ([pointer, old, replacement][..].into(), self.lower.context.compound_type(pair))
            }
            ("atomicrmw", [pointer, value]) => {
                let update = written.flags[written.flags.len() - 1].span;
                if !words::contains(words::UPDATES, self.lower.text(update)) {
                    return Err(self.lower.not_among(
                        update,
                        "operation of `atomicrmw`",
                        words::UPDATES,
                    ));
                }
                let (pointer, (value, ty)) = (self.pointer(pointer)?, self.typed(value)?);
                ([pointer, value][..].into(), ty)
            }
            ("fence", []) => (Operands::new(), Type::Void),
            _ => return self.wrong_count(written, list),
        };
        match effects {
            Some(effects) => self.carry(written, operands, effects, ty),
            None => fail(written.span, "an atomic access needs an ordering, such as `seq_cst`"),
        }
    }

    fn switch(&mut self, tested: &Typed, default: Span, cases: &[(Typed, Span)]) -> Lowered {
        let ((value, ty), default) = (self.typed(tested)?, self.block(default)?);
        let (mut seen, mut targets) = (FxHashSet::default(), Vec::with_capacity(cases.len()));
        if ty.int_width().is_none() {
            return fail(tested.ty.span, "a `switch` tests an integer");
        }
        for (case, target) in cases {
            let (found, constant) = self.lower.typed_constant(case)?;
            self.lower.expect_type(case.ty.span, ty, found)?;
            match constant.as_int() {
                Some(int) if seen.insert(int.clone()) => {
                    targets.push((int.clone(), self.block(*target)?))
                }
                Some(_) => return fail(case.value.span, "the `switch` has this case already"),
                None => return fail(case.value.span, "a case is a number"),
            }
        }
        Ok((Inst::Switch(Switch::new(value, default, targets).into()), Type::Void))
    }
}
