//! Making IR without text.

use crate::{Access, BinaryOp, Block, CastOp, Flags, Function, Inst, Int, Intrinsic, Place};
use crate::{Builtin, Promises, Signature, intrinsic_stem};
use crate::{Call, Constant, Effects, GlobalId, GlobalKind, Predicate, Shape, Text, Type, Value};

/// Adds instructions at the end of a block, working out their types. An empty name leaves the result
/// numbered.
#[derive(Debug)]
pub struct Builder<'f> {
    function: &'f mut Function,
    block: Block,
}

impl<'f> Builder<'f> {
    /// Starts at the end of `block`, before its terminator if it has one.
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block }
    }

    /// Goes on at the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// The function that is being built.
    pub fn function(&mut self) -> &mut Function {
        self.function
    }

    /// Adds any instruction.
    pub fn inst(&mut self, inst: Inst, ty: Type, flags: Flags, name: &str) -> Value {
        let value = self.function.insert(Place::End(self.block), inst, ty, name);
        self.function.set_flags(value, flags);
        value
    }

    fn plain(&mut self, inst: Inst, ty: Type, name: &str) -> Value {
        self.inst(inst, ty, Flags::empty(), name)
    }

    /// An integer constant.
    pub fn int(&mut self, width: u32, value: i128) -> Value {
        self.function.int(Int::new(width, value))
    }

    /// Arithmetic on two integers.
    pub fn binary(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        operands: [Value; 2],
        name: &str,
    ) -> Value {
        self.inst(Inst::Binary(op, operands), self.function.ty(operands[0]), flags, name)
    }

    /// A comparison.
    pub fn icmp(&mut self, predicate: Predicate, operands: [Value; 2], name: &str) -> Value {
        self.plain(Inst::ICmp(predicate, operands), Type::BOOL, name)
    }

    /// A conversion to `ty`.
    pub fn cast(&mut self, op: CastOp, value: Value, ty: Type, name: &str) -> Value {
        self.plain(Inst::Cast(op, value), ty, name)
    }

    /// The first of `arms` if `condition` is true, and else the second.
    pub fn select(&mut self, condition: Value, arms: [Value; 2], name: &str) -> Value {
        self.plain(Inst::Select([condition, arms[0], arms[1]]), self.function.ty(arms[0]), name)
    }

    /// A call of a pure intrinsic, whose result is as wide as its first operand.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value], name: &str) -> Value {
        let mut ty = self.function.ty(operands[0]);
        if intrinsic.checked_op().is_some() {
            let pair = Shape::Struct { fields: [ty, Type::BOOL].into(), packed: false };
            ty = self.function.context().compound_type(pair);
        }
        self.plain(Inst::Intrinsic(intrinsic, operands.into(), Text::default()), ty, name)
    }

    /// A call of the function `callee`, by the C convention and with no attributes of its own.
    /// Panics if the `arguments` do not fit it.
    pub fn call(&mut self, callee: GlobalId, arguments: &[Value], name: &str) -> Value {
        let context = self.function.context().clone();
        let global = context.global(callee);
        let GlobalKind::Function(signature) = &global.kind else {
            panic!("only a function can be called")
        };
        let types = Vec::from_iter(arguments.iter().map(|&argument| self.function.ty(argument)));
        let fixed = Vec::from_iter(signature.parameters.iter().map(|&(ty, _)| ty));
        let fits = if signature.variadic { types.starts_with(&fixed) } else { types == fixed };
        assert!(fits, "the arguments of a call have the types of its parameters");

        let (result, promised) = signature.result.clone();
        let inst = match intrinsic_stem(&global.name).and_then(Intrinsic::from_keyword) {
            Some(intrinsic) if matches!(types[..], [Type::Int(_), ..]) => {
                Inst::Intrinsic(intrinsic, arguments.into(), Text::default())
            }
            _ => Inst::Call(self.call_of(callee, signature, arguments).into()),
        };
        let value = self.plain(inst, result, name);
        self.function.annotate(value, "", (promised != Promises::default()).then_some(promised));
        value
    }

    fn call_of(&mut self, callee: GlobalId, signature: &Signature, arguments: &[Value]) -> Call {
        let context = self.function.context().clone();
        let global = context.global(callee);
        let types = Vec::from_iter(arguments.iter().map(|&argument| self.function.ty(argument)));
        let list = |types: &[Type], after: &str| {
            String::from_iter(types.iter().map(|&ty| format!("{}{after}, ", context.type_name(ty))))
        };
        let (result, hole) = (signature.result.0, Text::OPERAND);
        // Only a variadic call states the type of its callee: `call i32 (ptr, ...) @printf(ptr %text)`.
        let stated = signature
            .variadic
            .then(|| format!(" ({}...)", list(&types[..signature.parameters.len()], "")));
        let spelling = format!(
            "call {}{} {hole}({})",
            context.type_name(result),
            stated.unwrap_or_default(),
            list(&types, &format!(" {hole}")).trim_end_matches(", "),
        );

        let address = self.function.constant(global.ty, Constant::Address(callee, 0));
        let operands = [address].into_iter().chain(arguments.iter().copied()).collect();
        let mut promises = Vec::from_iter(signature.parameters.iter().map(|(_, it)| it.clone()));
        promises.resize(arguments.len(), Default::default());
        let mut call = Call::new(self.function.add_text(&spelling), operands, promises);
        // What is promised of a result or an argument can make any call undefined.
        call.effects = signature.effects | Effects::TRAPS;
        call.sight = signature.sight;
        if let Some(stem) = intrinsic_stem(&global.name) {
            call.builtin = Builtin::from_keyword(stem);
            // An intrinsic has attributes that its declaration need not show.
            call.effects |= Effects::PINNED;
        }
        call
    }

    /// A phi with no entries yet; see [`Builder::set_incoming`].
    pub fn phi(&mut self, ty: Type, name: &str) -> Value {
        let last = self.function.phis(self.block).last();
        let place = last.map_or(Place::Start(self.block), |(phi, _)| Place::After(phi));
        self.function.insert(place, Inst::Phi(Box::default()), ty, name)
    }

    /// Makes `value` arrive at `phi` `from` a predecessor.
    pub fn set_incoming(&mut self, phi: Value, from: Block, value: Value) {
        self.function.phi_mut(phi).set(from, value);
    }

    /// The address `index` elements of type `element` past `base`.
    pub fn gep(
        &mut self,
        element: Type,
        flags: Flags,
        base: Value,
        index: Value,
        name: &str,
    ) -> Value {
        self.inst(Inst::Gep(element, [base, index][..].into()), self.function.ty(base), flags, name)
    }

    /// Stack memory for one `ty`.
    pub fn alloca(&mut self, ty: Type, name: &str) -> Value {
        self.plain(Inst::Alloca(ty, None, Access::default()), Type::PTR, name)
    }

    /// Reads a `ty` through `pointer`.
    pub fn load(&mut self, ty: Type, pointer: Value, name: &str) -> Value {
        self.plain(Inst::Load(pointer, Access::default()), ty, name)
    }

    /// Writes `value` through `pointer`.
    pub fn store(&mut self, value: Value, pointer: Value) -> Value {
        self.plain(Inst::Store([value, pointer], Access::default()), Type::Void, "")
    }

    /// Ends the block by going to `target`.
    pub fn jump(&mut self, target: Block) -> Value {
        self.plain(Inst::Jump(target), Type::Void, "")
    }

    /// Ends the block by going to the first of `targets` if `condition` is true, else to the second.
    pub fn branch(&mut self, condition: Value, targets: [Block; 2]) -> Value {
        self.plain(Inst::Branch(condition, targets), Type::Void, "")
    }

    /// Ends the block by leaving the function.
    pub fn ret(&mut self, result: Option<Value>) -> Value {
        self.plain(Inst::Return(result), Type::Void, "")
    }
}
