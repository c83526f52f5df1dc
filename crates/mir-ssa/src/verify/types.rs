//! The types and flags that each modelled instruction allows.

use mir_ir::{BinaryOp, CastOp, Flags, Function, Inst, Intrinsic, Shape, Switch, Type, Value};
use rustc_hash::FxHashSet;

/// Says what is wrong with the instruction `value`, if anything.
pub(super) fn check(function: &Function, value: Value, inst: &Inst) -> Result<(), String> {
    let (rules, context, result) = (Rules { function }, function.context(), function.ty(value));
    let type_of = |operand| function.ty(operand);
    let stray = function.flags(value) - allowed_flags(inst, result);
    if !stray.is_empty() {
        let word = stray.keywords().next().unwrap_or_default();
        return Err(format!("`{word}` does not apply to this instruction"));
    }
    if let Type::Int(width) = result
        && !(1..=Type::MAX_WIDTH).contains(&width)
    {
        return Err(format!("an integer has from 1 to {} bits, and not {width}", Type::MAX_WIDTH));
    }
    if let Inst::Alloca(.., access) | Inst::Load(_, access) | Inst::Store(_, access) = inst
        && access.align.count_ones() > 1
    {
        return Err(format!("an alignment is a power of two, and not {}", access.align));
    }
    if matches!(inst, Inst::Store(..) | Inst::Return(_) | Inst::Unreachable) || inst.is_branch() {
        rules.exactly("the result", result, Type::Void)?;
    }
    match *inst {
        Inst::Binary(_, ref operands) => {
            rules.integer("an operand", result)?;
            rules.each("an operand", operands, result)
        }
        Inst::ICmp(_, [left, right]) => {
            let ty = type_of(left);
            let is_scalar = matches!(ty, Type::Int(_) | Type::Ptr(_));
            rules.require(is_scalar, "an operand", "an integer or a pointer", ty)?;
            rules.exactly("the second operand", type_of(right), ty)?;
            rules.exactly("the result", result, Type::BOOL)
        }
        Inst::Cast(op, operand) => rules.cast(op, type_of(operand), result),
        Inst::Select([condition, ref arms @ ..]) => {
            rules.exactly("the condition", type_of(condition), Type::BOOL)?;
            rules.choice("each choice", arms, result)
        }
        Inst::Phi(_) => rules.choice("each incoming value", inst.operands(), result),
        Inst::Freeze(operand) => rules.exactly("the operand", type_of(operand), result),
        Inst::Gep(element, ref operands) => rules.gep(element, operands, result),
        Inst::Alloca(element, count, _) => {
            count.map_or(Ok(()), |count| rules.integer("the count", type_of(count)))?;
            rules.sized("what is allocated", element)?;
            rules.pointer("the result", result)
        }
        Inst::Load(address, _) => {
            rules.pointer("the address", type_of(address))?;
            rules.sized("what is loaded", result)
        }
        Inst::Store([stored, address], _) => {
            rules.pointer("the address", type_of(address))?;
            rules.sized("what is stored", type_of(stored))
        }
        Inst::ExtractValue(aggregate, index) => {
            let is_inside = match rules.shape(type_of(aggregate)) {
                Some(&Shape::Array { len, .. }) => u64::from(index) < len,
                shape => matches!(shape, Some(Shape::Struct { .. })),
            };
            match context.member_type(type_of(aggregate), index.into()).filter(|_| is_inside) {
                Some(member) => rules.exactly("the result", result, member),
                None => Err(rules.no_member(type_of(aggregate), index.into())),
            }
        }
        Inst::Intrinsic(intrinsic, ref operands, _) => rules.intrinsic(intrinsic, operands, result),
        Inst::Call(ref call) => rules.pointer("the callee", type_of(call.callee())),
        Inst::Branch(condition, _) => {
            rules.exactly("the condition", type_of(condition), Type::BOOL)
        }
        Inst::Switch(ref switch) => rules.switch(switch),
        Inst::Return(returned) => {
            let ty = returned.map_or(Type::Void, type_of);
            rules.exactly("what this function returns", ty, function.header().returns)
        }
        _ => Ok(()),
    }
}

fn allowed_flags(inst: &Inst, result: Type) -> Flags {
    use BinaryOp::{AShr, Add, LShr, Mul, Or, SDiv, Shl, Sub, UDiv};
    match inst {
        Inst::Binary(Add | Sub | Mul | Shl, _) | Inst::Cast(CastOp::Trunc, _) => {
            Flags::NUW | Flags::NSW
        }
        Inst::Binary(UDiv | SDiv | LShr | AShr, _) => Flags::EXACT,
        Inst::Binary(Or, _) => Flags::DISJOINT,
        Inst::Cast(CastOp::ZExt, _) => Flags::NNEG,
        Inst::ICmp(..) => Flags::SAMESIGN,
        Inst::Gep(..) => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
        Inst::Carried(_) | Inst::Call(_) => Flags::all(),
        Inst::Phi(_) | Inst::Select(_) if matches!(result, Type::Float(_) | Type::Compound(_)) => {
            Flags::FAST
        }
        _ => Flags::empty(),
    }
}

struct Rules<'f> {
    function: &'f Function,
}

type Verdict = Result<(), String>;

impl Rules<'_> {
    fn name(&self, ty: Type) -> String {
        format!("`{}`", self.function.context().type_name(ty))
    }

    fn shape(&self, ty: Type) -> Option<&Shape> {
        self.function.context().compound(ty).map(|compound| compound.shape())
    }

    #[inline]
    fn require(&self, holds: bool, what: &str, kind: &str, found: Type) -> Verdict {
        if holds { Ok(()) } else { Err(format!("{what} must be {kind}, not {}", self.name(found))) }
    }

    #[inline]
    fn exactly(&self, what: &str, found: Type, wanted: Type) -> Verdict {
        if found == wanted { Ok(()) } else { self.require(false, what, &self.name(wanted), found) }
    }

    fn each(&self, what: &str, values: &[Value], wanted: Type) -> Verdict {
        values.iter().try_for_each(|&value| self.exactly(what, self.function.ty(value), wanted))
    }

    fn integer(&self, what: &str, ty: Type) -> Verdict {
        self.require(ty.int_width().is_some(), what, "an integer", ty)
    }

    fn pointer(&self, what: &str, ty: Type) -> Verdict {
        self.require(ty.is_ptr(), what, "a pointer", ty)
    }

    fn sized(&self, what: &str, ty: Type) -> Verdict {
        let has_size = !matches!(ty, Type::Void | Type::Label | Type::Token | Type::Metadata);
        self.require(has_size, what, "of a type with a size", ty)
    }

    fn choice(&self, what: &str, choices: &[Value], result: Type) -> Verdict {
        self.sized(what, result)?;
        self.each(what, choices, result)
    }

    fn no_member(&self, ty: Type, index: u64) -> String {
        format!("{} has no member {index}", self.name(ty))
    }

    fn cast(&self, op: CastOp, from: Type, to: Type) -> Verdict {
        let widths = from.int_width().zip(to.int_width());
        let (holds, rule) = match op {
            CastOp::Trunc => (widths.is_some_and(|(a, b)| a > b), "makes an integer narrower"),
            CastOp::ZExt | CastOp::SExt => {
                (widths.is_some_and(|(a, b)| a < b), "makes an integer wider")
            }
            CastOp::PtrToInt => {
                (from.is_ptr() && to.int_width().is_some(), "makes an integer of a pointer")
            }
            CastOp::IntToPtr => {
                (from.int_width().is_some() && to.is_ptr(), "makes a pointer of an integer")
            }
            CastOp::BitCast => (from == to, "keeps the width and the address space"),
        };
        if holds {
            return Ok(());
        }
        let (from, to) = (self.name(from), self.name(to));
        Err(format!("`{}` {rule}, so it cannot turn {from} into {to}", op.keyword()))
    }

    fn gep(&self, mut ty: Type, operands: &[Value], result: Type) -> Verdict {
        let [base, ref indices @ ..] = *operands else {
            return Err("`getelementptr` needs a base".into());
        };
        self.sized("what is indexed", ty)?;
        self.pointer("the base", self.function.ty(base))?;
        self.exactly("the result", result, self.function.ty(base))?;
        indices.iter().try_for_each(|&index| self.integer("an index", self.function.ty(index)))?;
        for &index in indices.iter().skip(1) {
            let member = match self.shape(ty) {
                Some(Shape::Struct { .. }) => (self.function.as_int(index))
                    .filter(|field| field.width() == 32)
                    .and_then(|field| field.to_u64())
                    .ok_or("an index into a struct must be an `i32` constant")?,
                Some(Shape::Array { .. } | Shape::Vector { .. }) => 0,
                _ => return Err(format!("{} has no members to index", self.name(ty))),
            };
            let inner = self.function.context().member_type(ty, member);
            ty = inner.ok_or_else(|| self.no_member(ty, member))?;
        }
        Ok(())
    }

    fn intrinsic(&self, intrinsic: Intrinsic, operands: &[Value], result: Type) -> Verdict {
        let (name, arity) = (intrinsic.keyword(), intrinsic.arity());
        if operands.len() != arity {
            return Err(format!("`llvm.{name}` takes {arity} arguments, not {}", operands.len()));
        }
        let ty = self.function.ty(operands[0]);
        self.integer("an argument", ty)?;
        let rest = if intrinsic.has_poison_switch() { Type::BOOL } else { ty };
        self.each("an argument", &operands[1..], rest)?;
        if intrinsic.has_poison_switch() && self.function.as_int(operands[1]).is_none() {
            return Err(format!("the last argument of `llvm.{name}` must be `true` or `false`"));
        }
        if intrinsic.checked_op().is_some() {
            let is_pair = matches!(self.shape(result),
                Some(Shape::Struct { fields, .. }) if **fields == [ty, Type::BOOL]);
            return self.require(is_pair, "the result", "the argument's type and an `i1`", result);
        }
        match intrinsic {
            Intrinsic::SCmp | Intrinsic::UCmp => {
                self.require(result.int_width() > Some(1), "the result", "two bits or more", result)
            }
            Intrinsic::BSwap if ty.int_width().is_some_and(|width| width % 16 != 0) => {
                self.require(false, "the argument", "an even number of bytes", ty)
            }
            _ => self.exactly("the result", result, ty),
        }
    }

    fn switch(&self, switch: &Switch) -> Verdict {
        let ty = self.function.ty(switch.value());
        self.integer("what is tested", ty)?;
        let mut seen = FxHashSet::default();
        for (case, _) in switch.cases() {
            self.exactly("each case", Type::Int(case.width()), ty)?;
            if !seen.insert(case) {
                return Err(format!("this switch has two cases for {case}"));
            }
        }
        Ok(())
    }
}
