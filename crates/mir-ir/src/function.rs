//! A function, and the ways to read it. The ways to change it are in `edit.rs`.
//!
//! Values and blocks live in arenas, and are threaded on doubly linked lists that give their order.
//! Removing one only unlinks it, so an id never dangles and is never reused.

use std::iter::successors;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::Arena;
use crate::numbers::Numbers;
use crate::text::Pool;
use crate::{
    Block, Constant, Context, Effects, Flags, GlobalId, Inst, Int, Operands, Phi, Promises, Shape,
};
use crate::{CastOp, Opcode, Sign, Span, Text, Type, Value, ValueMap};

/// A function with a body, in SSA form.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) context: Arc<Context>,
    pub(crate) header: Header,
    pub(crate) parameters: Vec<Value>,
    pub(crate) values: Arena<Value, ValueData>,
    pub(crate) details: ValueMap<Details>,
    pub(crate) blocks: Arena<Block, BlockData>,
    pub(crate) order: Ends<Block>,
    pub(crate) constants: FxHashMap<(Type, Constant), Value>,
    pub(crate) pool: Pool,
    pub(crate) kept_numbers: Numbers,
    /// Whether a literal `undef` was ever made, even if it is no longer used.
    pub(crate) has_undef: bool,
}

/// What the `define` line says, apart from the parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Header {
    /// The name as it is written after `@`, in quotes if it needs them.
    pub name: String,
    /// The type of the result.
    pub returns: Type,
    /// What is promised of the result.
    pub promises: Promises,
    /// What the attributes allow a call to do.
    pub effects: Effects,
    /// Whether it takes further arguments.
    pub variadic: bool,
    /// Whether every loop ends, or does something observable.
    pub must_progress: bool,
    /// Whether memory may live at address zero.
    pub null_is_valid: bool,
    /// The words before the result's type, each followed by a space.
    #[doc(hidden)]
    pub before: Text,
    /// The words after the parameters, each after a space.
    #[doc(hidden)]
    pub after: Text,
    /// Where the name is.
    pub span: Span,
}

/// Where a value comes from.
#[derive(Clone, Debug)]
pub enum Definition {
    /// The parameter with this index.
    Parameter(usize),
    /// A constant.
    Constant(Constant),
    /// An instruction.
    Inst(Inst),
}

#[derive(Clone, Debug)]
pub(crate) struct ValueData {
    pub definition: Definition,
    pub ty: Type,
    pub flags: Flags,
    pub block: Option<Block>,
    pub links: Links<Value>,
}

/// What analyses seldom ask of a value. Kept apart, it leaves a [`ValueData`] in one cache line.
#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    /// A name, or the spelling of a constant.
    pub name: Text,
    /// The attributes of a parameter, or the metadata of an instruction other than `!dbg`.
    pub annotations: Text,
    pub location: Text,
    pub promises: Option<Box<Promises>>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub insts: Ends<Value>,
    pub links: Links<Block>,
    pub placed: bool,
    pub address_taken: bool,
    pub fixed_number: Option<u32>,
    pub name: Text,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Links<I> {
    pub previous: Option<I>,
    pub next: Option<I>,
}

/// A list is the links of an imagined node that lies after its last and before its first.
pub(crate) type Ends<I> = Links<I>;

impl<I> Default for Links<I> {
    fn default() -> Self {
        Self { previous: None, next: None }
    }
}

/// One index of a `getelementptr`, as a number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GepStep {
    /// The offset of a struct's field.
    Field(u64),
    /// A signed index, and the size of the elements.
    Element(Value, u64),
}

impl Function {
    /// The target, types and globals.
    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// What the `define` line says.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The name as it is written after `@`.
    pub fn name(&self) -> &str {
        &self.header.name
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Value] {
        &self.parameters
    }

    /// How many values were ever made: the size for a table of them.
    pub fn value_capacity(&self) -> usize {
        self.values.0.len()
    }

    /// How many blocks were ever made: the size for a table of them.
    pub fn block_capacity(&self) -> usize {
        self.blocks.0.len()
    }

    /// The first block. Panics if there is none yet.
    pub fn entry(&self) -> Block {
        self.order.next.expect("a function has a block")
    }

    /// The blocks, in the order of the text.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone + '_ {
        successors(self.order.next, |&block| self.blocks[block].links.next)
    }

    /// Whether `block` is in the function, and not removed.
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks[block].placed
    }

    /// Whether a `blockaddress` names `block`, so that it must stay.
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block].address_taken
    }

    /// The instructions and debug records of `block`, in order.
    #[inline]
    pub fn lines(&self, block: Block) -> impl Iterator<Item = (Value, &Inst)> + Clone {
        let mut cursor = self.blocks[block].insts.next;
        std::iter::from_fn(move || {
            let value = cursor?;
            let data = &self.values[value];
            cursor = data.links.next;
            if let Definition::Inst(inst) = &data.definition { Some((value, inst)) } else { None }
        })
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = (Value, &Inst)> + Clone {
        self.lines(block).filter(|(_, inst)| !matches!(inst, Inst::Record(..)))
    }

    /// The instructions of every block, in the order of the text.
    pub fn all_insts(&self) -> impl Iterator<Item = (Value, &Inst)> + Clone {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The phis at the start of `block`.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = (Value, &Phi)> + Clone {
        self.lines(block).map_while(|(value, inst)| match inst {
            Inst::Phi(phi) => Some((value, &**phi)),
            _ => None,
        })
    }

    /// The instruction that follows `value` in its block, debug records aside.
    pub fn inst_after(&self, value: Value) -> Option<Value> {
        let mut later = successors(self.values[value].links.next, |&it| self.values[it].links.next);
        later.find(|&it| !matches!(self.inst(it), Some(Inst::Record(..))))
    }

    /// The instruction that ends `block`, unless the block is unfinished.
    #[inline]
    pub fn terminator(&self, block: Block) -> Option<(Value, &Inst)> {
        let last = self.blocks[block].insts.previous?;
        self.inst(last).filter(|inst| inst.is_terminator()).map(|inst| (last, inst))
    }

    /// Where `block` may go, once for each edge.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        let last = self.blocks[block].insts.previous;
        last.and_then(|last| self.inst(last)).map_or(&[], Inst::successors)
    }

    /// Where `value` comes from.
    #[inline]
    pub fn definition(&self, value: Value) -> &Definition {
        &self.values[value].definition
    }

    /// The instruction, if `value` is one.
    #[inline]
    pub fn inst(&self, value: Value) -> Option<&Inst> {
        if let Definition::Inst(inst) = self.definition(value) { Some(inst) } else { None }
    }

    /// The phi, if `value` is one.
    #[inline]
    pub fn phi(&self, value: Value) -> Option<&Phi> {
        if let Inst::Phi(phi) = self.inst(value)? { Some(phi) } else { None }
    }

    /// The constant, if `value` is one.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Definition::Constant(constant) = self.definition(value) {
            Some(constant)
        } else {
            None
        }
    }

    /// Whether an operand of `value` holds a literal `undef`. Most functions have none at all.
    #[inline]
    #[doc(hidden)]
    pub fn has_undef_operand(&self, value: Value) -> bool {
        let is_undef =
            |&operand: &Value| self.as_constant(operand).is_some_and(Constant::holds_undef);
        self.has_undef && self.operands(value).iter().any(is_undef)
    }

    /// Whether a literal `undef` was ever made for this function.
    #[inline]
    #[doc(hidden)]
    pub fn may_have_undef(&self) -> bool {
        self.has_undef
    }

    /// Whether no phi may hold `value`: a token, a value of a target's own type, which may be as
    /// unfit, or a stack slot of a calling convention, such as `alloca swifterror`.
    #[doc(hidden)]
    #[inline]
    pub fn fits_no_phi(&self, value: Value) -> bool {
        let ty = self.ty(value);
        ty == Type::Token
            || self.context().compound(ty).is_some_and(|it| matches!(it.shape(), Shape::Opaque))
            || matches!(self.inst(value), Some(Inst::Carried(it)) if it.opcode == Opcode::Alloca)
    }

    /// What a copy of `block` would have to repeat and may not. Its phis and branch are made anew.
    #[doc(hidden)]
    pub fn uncopyable_in(&self, block: Block) -> Option<Value> {
        let repeated =
            self.insts(block).filter(|(_, it)| !matches!(it, Inst::Phi(_)) && !it.is_branch());
        let mut values = repeated.map(|(value, _)| value);
        values
            .find(|&value| self.effects(value).contains(Effects::PINNED) || self.fits_no_phi(value))
    }

    /// The integer, if `value` is a constant one.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<&Int> {
        self.as_constant(value)?.as_int()
    }

    /// The global, if `value` is its address.
    pub fn as_global(&self, value: Value) -> Option<GlobalId> {
        if let Constant::Address(global, 0) = self.as_constant(value)? {
            Some(*global)
        } else {
            None
        }
    }

    /// The values that `value` uses; none unless it is an instruction.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        self.inst(value).map_or(&[], Inst::operands)
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The flags of an instruction.
    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        self.values[value].flags
    }

    /// What attributes or metadata promise of `value`.
    #[inline]
    pub fn promises(&self, value: Value) -> &Promises {
        static NONE: LazyLock<Promises> = LazyLock::new(Promises::default);
        self.details[value].promises.as_deref().unwrap_or_else(|| &NONE)
    }

    /// The block of an instruction; `None` for a parameter, a constant or a removed instruction.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.values[value].block
    }

    /// The name of `value` without `%` and quotes; empty if it is only numbered.
    pub fn value_name(&self, value: Value) -> &str {
        if self.as_constant(value).is_some() {
            ""
        } else {
            self.pool.name(self.details[value].name)
        }
    }

    /// The name of `block` without `%` and quotes; empty if it is only numbered.
    pub fn block_name(&self, block: Block) -> &str {
        self.pool.name(self.blocks[block].name)
    }

    /// Where `value` is in the source.
    pub fn span(&self, value: Value) -> Span {
        self.details[value].span
    }

    /// Where `block` starts in the source.
    pub fn block_span(&self, block: Block) -> Span {
        self.blocks[block].span
    }

    /// The `!dbg` node of an instruction, such as `!12`; empty if it has none.
    pub fn location(&self, value: Value) -> &str {
        self.text(self.details[value].location)
    }

    /// The characters of `text`.
    #[inline]
    pub fn text(&self, text: Text) -> &str {
        self.pool.get(text)
    }

    /// What `value` may do besides computing its result.
    pub fn effects(&self, value: Value) -> Effects {
        let volatile = Effects::all() - Effects::UNWINDS;
        match self.inst(value) {
            Some(&Inst::Binary(op, [_, divisor])) if op.division_sign().is_some() => {
                let overflows =
                    |int: &Int| op.division_sign() == Some(Sign::Signed) && int.is_all_ones();
                let safe =
                    self.as_int(divisor).is_some_and(|int| !int.is_zero() && !overflows(int));
                if safe { Effects::empty() } else { Effects::TRAPS }
            }
            Some(Inst::Intrinsic(..) | Inst::Cast(CastOp::IntToPtr, _))
                if self.promises(value).may_trap() =>
            {
                Effects::TRAPS
            }
            Some(Inst::Load(_, access)) if access.volatile => volatile - Effects::DIVERGES,
            Some(Inst::Store(_, access)) if access.volatile => volatile,
            Some(Inst::Load(..)) => Effects::READS | Effects::TRAPS,
            Some(Inst::Store(..)) => Effects::WRITES | Effects::TRAPS,
            // Metadata such as `!noundef` promises as much as an attribute.
            Some(Inst::Call(call))
                if !call.effects.contains(Effects::TRAPS) && self.promises(value).may_trap() =>
            {
                call.effects | Effects::TRAPS
            }
            Some(Inst::Call(call)) => call.effects,
            Some(Inst::Carried(carried)) => carried.effects,
            Some(Inst::Alloca(..) | Inst::Phi(_)) => Effects::PINNED,
            Some(inst) if inst.is_terminator() => Effects::PINNED | Effects::TRAPS,
            _ => Effects::empty(),
        }
    }

    /// The operands that make the instruction `value` undefined behaviour if they are poison.
    pub fn required_operands(&self, value: Value) -> Operands {
        let Some(inst) = self.inst(value) else { return SmallVec::new() };
        match inst {
            Inst::Binary(op, [_, divisor]) if op.division_sign().is_some() => [*divisor][..].into(),
            Inst::Store([_, pointer], _) => [*pointer][..].into(),
            Inst::Load(..) | Inst::Branch(..) | Inst::Switch(_) => inst.operands().into(),
            Inst::Return(_) if self.header.promises.noundef => inst.operands().into(),
            Inst::Intrinsic(..) if self.promises(value).noundef => inst.poison_sources().into(),
            Inst::Call(call) => {
                let arguments = call.arguments().iter().zip(&call.argument_promises);
                let required = arguments.filter(|(_, promises)| promises.noundef);
                required.map(|(&argument, _)| argument).chain([call.callee()]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// What each index of a `getelementptr` over `ty` adds; `None` if a size is not a constant.
    #[doc(hidden)]
    pub fn gep_steps(&self, mut ty: Type, indices: &[Value]) -> Option<SmallVec<[GepStep; 3]>> {
        let (context, mut steps) = (&self.context, SmallVec::new());
        for &index in indices {
            let shape = context.compound(ty).map(|compound| compound.shape());
            if steps.is_empty() {
                steps.push(GepStep::Element(index, context.size_of(ty)?));
            } else if let Some(Shape::Struct { .. }) = shape {
                let field = self.as_int(index)?.to_u64()?;
                steps.push(GepStep::Field(context.member_offset(ty, field)?));
                ty = context.member_type(ty, field)?;
            } else {
                steps.push(GepStep::Element(index, context.member_offset(ty, 1)?));
                ty = context.member_type(ty, 0)?;
            }
        }
        Some(steps)
    }
}
