//! The instructions that reserve, address and touch memory. Atomic ones are carried.

use mir_grammar::tree::{self, Attribute, Instruction, Shape, Suffix, Typed};
use mir_ir::{Access, Effects, Inst, Operands, Type, Value};

use crate::body::Body;
use crate::globals::attributes_in;
use crate::instructions::Lowered;
use crate::lower::Result;
use crate::repair::lost_colon;
use crate::words::{self, Place};

/// Other threads may see it or be seen through it, so it stays where it is.
pub(crate) const SYNCHRONISES: Effects =
    Effects::READS.union(Effects::WRITES).union(Effects::TRAPS).union(Effects::PINNED);

impl Body<'_> {
    /// Reads `volatile` and `align`, and refuses suffixes that the instruction does not take.
    #[inline]
    pub(crate) fn access(&self, written: &Instruction) -> Result<Access> {
        let mut access = Access::default();
        let mut has_metadata = false;
        for suffix in written.suffixes {
            let Suffix::Attribute(attribute) = suffix else {
                has_metadata = true;
                continue;
            };
            match (self.lower.text(attribute.name), &written.shape) {
                _ if has_metadata => {
                    return self.lower.fail(attribute.at, "this must come before the metadata");
                }
                ("align", Shape::Alloca(..) | Shape::Load { .. } | Shape::Write { .. }) => {
                    access.align = self.lower.alignment(attribute)?
                }
                ("addrspace", Shape::Alloca(..)) => {}
                (word, _) => {
                    return self.lower.fail(
                        attribute.at,
                        format!("`{}` takes no `{word}`", self.lower.text(written.opcode)),
                    );
                }
            }
        }
        access.volatile = self.lower.find(written.flags, "volatile").is_some();
        Ok(access)
    }

    pub(crate) fn pointer(&mut self, written: &Typed) -> Result<Value> {
        let (pointer, ty) = self.typed(written)?;
        if !ty.is_ptr() {
            self.lower.expect_type(written.ty.at, Type::PTR, ty)?;
        }
        Ok(pointer)
    }

    pub(crate) fn address(
        &mut self,
        written: &Instruction,
        element: &tree::Type,
        list: &[Typed],
    ) -> Lowered {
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

    pub(crate) fn alloca(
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
            return self.lower.fail(count.ty.at, "the number of elements is an integer");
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
            let error =
                self.lower.error(stray.at, format!("unexpected `{}`", self.lower.text(stray.at)));
            let help = lost_colon(self.lower.tables.text, self.lower.span(stray.at)).unwrap_or(
                "`align` needs a comma before it, and an ordering needs `atomic`".into(),
            );
            return Err(error.with_help(help).into());
        }
        self.lower.check_attributes(Place::Ordering, ordering)?;
        match (ordering, self.lower.find(written.flags, "atomic")) {
            ([], Some(atomic)) => {
                self.lower.fail(atomic.at, "an atomic access needs an ordering, such as `seq_cst`")
            }
            ([], None) => Ok(None),
            _ => Ok(Some(if access.volatile {
                SYNCHRONISES | Effects::DIVERGES
            } else {
                SYNCHRONISES
            })),
        }
    }

    pub(crate) fn load(
        &mut self,
        written: &Instruction,
        ty: &tree::Type,
        pointer: &Typed,
        ordering: &[Attribute],
        access: Access,
    ) -> Lowered {
        let (ty, pointer) = (self.lower.sized_type(ty)?, self.pointer(pointer)?);
        match self.atomic_effects(written, ordering, access)? {
            None => Ok((Inst::Load(pointer, access), ty)),
            Some(effects) => self.carry(written, [pointer][..].into(), effects, ty),
        }
    }

    pub(crate) fn write(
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
                self.lower.expect_type(new.ty.at, ty, found)?;
                let pair = mir_ir::Shape::Struct { fields: [ty, Type::BOOL].into(), packed: false };
                ([pointer, old, replacement][..].into(), self.lower.context.compound_type(pair))
            }
            ("atomicrmw", [pointer, value]) => {
                let update = written.flags[written.flags.len() - 1].at;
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
            None => {
                self.lower.fail(written.at, "an atomic access needs an ordering, such as `seq_cst`")
            }
        }
    }
}
