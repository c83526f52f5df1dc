//! What one instruction simplifies to, given only its operands.

use mir_ir::{BinaryOp, CastOp, Constant, Function, GlobalKind, Inst, Int, Opcode, Phi, Predicate};
use mir_ir::{Shape, Sign, Type, Value, Whole};

/// What an instruction simplifies to.
pub(super) enum Simpler {
    Value(Value),
    Constant(Constant),
    /// Itself, without attributes.
    Bare,
    /// Another instruction in its place.
    Inst(Inst),
    /// The first or second integer, as a condition is true or false.
    Choice(Value, [Int; 2]),
}

pub(super) fn simplify(function: &Function, value: Value) -> Option<Simpler> {
    let (inst, ty) = (function.inst(value)?, function.ty(value));
    let by_rule = match *inst {
        Inst::Phi(ref phi) => return only_value(phi, value).map(Simpler::Value),
        Inst::Gep(_, ref operands) => {
            let is_zero = |&index: &Value| function.as_int(index).is_some_and(Int::is_zero);
            return operands[1..].iter().all(is_zero).then(|| Simpler::Value(operands[0]));
        }
        Inst::Load(pointer, access) if !access.volatile => {
            return constant_memory(function, pointer, ty).map(|int| Simpler::Constant(int.into()));
        }
        Inst::Select(operands) => return select(function, operands),
        // Its attributes only make it less defined, and keep it from being moved or shared.
        Inst::Intrinsic(..) if function.promises(value).has_unmodelled => {
            return Some(Simpler::Bare);
        }
        Inst::Binary(op, [a, b]) => binary(function, op, a, b)
            .or_else(|| op.is_commutative().then(|| binary(function, op, b, a))?),
        Inst::ICmp(predicate, [a, b]) => compare(function, predicate, a, b)
            .or_else(|| compare(function, predicate.swapped(), b, a)),
        Inst::Cast(op, operand) => cast(function, op, operand, ty),
        Inst::ExtractValue(aggregate, index) => {
            let member = inserted(function, aggregate, index).map(Simpler::Value);
            member.or_else(|| checked_identity(function, aggregate, index))
        }
        Inst::Freeze(operand) => {
            let is_frozen = matches!(function.inst(operand), Some(Inst::Freeze(_)));
            (is_frozen || function.promises(operand).noundef).then_some(Simpler::Value(operand))
        }
        Inst::Intrinsic(op, ref operands, _) => (op.picks().is_some()
            && operands[0] == operands[1])
            .then(|| Simpler::Value(operands[0])),
        _ => return None,
    };
    evaluate(function, value, inst).or(by_rule)
}

/// Computes an instruction whose operands are constants, or all but one that has only two values.
fn evaluate(function: &Function, value: Value, inst: &Inst) -> Option<Simpler> {
    let constant = |operand| function.as_constant(operand).cloned();
    let mut unknown =
        inst.operands().iter().filter(|&&operand| function.as_constant(operand).is_none());
    let operand = match (unknown.next(), unknown.next()) {
        (None, _) => {
            let result = function.evaluate(value, constant)?.ok()?;
            // A member of an aggregate may be a constant that only its spelling can print.
            let prints = matches!(result, Constant::Int(_) | Constant::Poison)
                || inst.checked_op().is_some();
            return prints.then_some(Simpler::Constant(result));
        }
        (Some(&operand), None) if !matches!(inst, Inst::Freeze(_)) => operand,
        _ => return None,
    };
    let (condition, cases) = two_values(function, operand)?;
    let [if_true, if_false] = cases.map(|case| {
        let known =
            |other| if other == operand { Some(case.clone().into()) } else { constant(other) };
        function.evaluate(value, known)?.ok()?.as_int().cloned()
    });
    let simpler = choose(condition, [if_true?, if_false?]);
    // A choice must be shorter than what it replaces: `zext i1 %c` is no worse than a `select`.
    let is_shorter = match &simpler {
        Simpler::Choice(_, [arm, _]) if arm.width() == 1 => {
            operand != condition || !matches!(inst, Inst::Binary(BinaryOp::Xor, _))
        }
        Simpler::Choice(..) => operand != condition && matches!(inst, Inst::Cast(..)),
        _ => true,
    };
    is_shorter.then_some(simpler)
}

/// The condition that decides `value`, and what `value` is if that is true and if it is false.
fn two_values(function: &Function, value: Value) -> Option<(Value, [Int; 2])> {
    let width = function.ty(value).int_width()?;
    let (condition, if_true) = match function.inst(value) {
        Some(&Inst::Select([condition, a, b])) => {
            let arms = function.as_int(a).zip(function.as_int(b));
            return arms.map(|(a, b)| (condition, [a.clone(), b.clone()]));
        }
        Some(&Inst::Cast(CastOp::ZExt, condition)) => (condition, 1),
        Some(&Inst::Cast(CastOp::SExt, condition)) => (condition, -1),
        _ => (value, 1),
    };
    (function.ty(condition) == Type::BOOL)
        .then(|| (condition, [if_true, 0].map(|n| Int::new(width, n))))
}

fn choose(condition: Value, arms: [Int; 2]) -> Simpler {
    match &arms {
        [a, b] if a == b => Simpler::Constant(a.clone().into()),
        [a, _] if a.width() == 1 && a.is_one() => Simpler::Value(condition),
        _ => Simpler::Choice(condition, arms),
    }
}

/// The one value of a phi other than itself. It reaches the phi on every path, so it dominates it.
fn only_value(phi: &Phi, itself: Value) -> Option<Value> {
    let mut others = phi.entries().map(|(_, value)| value).filter(|&value| value != itself);
    others.next().filter(|&first| others.all(|value| value == first))
}

fn select(function: &Function, [condition, a, b]: [Value; 3]) -> Option<Simpler> {
    let is_poison = |arm| function.as_constant(arm) == Some(&Constant::Poison);
    match function.as_int(condition) {
        Some(taken) => Some(Simpler::Value(if taken.is_one() { a } else { b })),
        None if a == b || is_poison(b) => Some(Simpler::Value(a)),
        None if is_poison(a) => Some(Simpler::Value(b)),
        None => {
            let arms = [function.as_int(a)?.clone(), function.as_int(b)?.clone()];
            (function.ty(a) == Type::BOOL).then(|| choose(condition, arms))
        }
    }
}

fn binary(function: &Function, op: BinaryOp, a: Value, b: Value) -> Option<Simpler> {
    use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
    let width = function.ty(a).int_width()?;
    let zero = || Simpler::Constant(Int::new(width, 0).into());
    let is = |test: fn(&Int) -> bool| function.as_int(b).is_some_and(test);
    Some(match (op, function.inst(a)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, _) if is(Int::is_zero) => Simpler::Value(a),
        (Mul | UDiv | SDiv, _) if is(Int::is_one) => Simpler::Value(a),
        (Mul | And, _) if is(Int::is_zero) => Simpler::Value(b),
        (URem | SRem, _) if is(Int::is_one) => zero(),
        (And, _) if a == b || is(Int::is_all_ones) => Simpler::Value(a),
        (Or, _) if a == b || is(Int::is_all_ones) => Simpler::Value(b),
        (Sub | Xor, _) if a == b => zero(),
        (Add, Some(&Inst::Binary(Sub, [x, y]))) if y == b => Simpler::Value(x),
        (Sub, Some(&Inst::Binary(Add, [x, y]))) | (Xor, Some(&Inst::Binary(Xor, [x, y])))
            if x == b || y == b =>
        {
            Simpler::Value(if y == b { x } else { y })
        }
        (Xor, Some(&Inst::ICmp(predicate, operands))) if is(Int::is_one) => {
            Simpler::Inst(Inst::ICmp(predicate.negated(), operands))
        }
        _ => return None,
    })
}

/// Decides a comparison of a value with itself, or with an end of its range.
fn compare(function: &Function, predicate: Predicate, a: Value, b: Value) -> Option<Simpler> {
    let [less, equal, greater] = predicate.truth_table();
    let is_end = |end: fn(u32, Sign) -> Int| {
        let bound = function.as_int(b).zip(predicate.sign());
        bound.is_some_and(|(bound, sign)| *bound == end(bound.width(), sign))
    };
    let is_decided =
        a == b || (equal == greater && is_end(Int::min)) || (equal == less && is_end(Int::max));
    is_decided.then(|| Simpler::Constant(Int::from(equal).into()))
}

fn cast(function: &Function, op: CastOp, operand: Value, ty: Type) -> Option<Simpler> {
    use CastOp::{BitCast, SExt, Trunc, ZExt};
    if op == BitCast {
        return Some(Simpler::Value(operand));
    }
    let &Inst::Cast(first, source) = function.inst(operand)? else { return None };
    let (from, to) = (function.ty(source).int_width()?, ty.int_width()?);
    let combined = match (first, op) {
        (ZExt | SExt, Trunc) if from == to => return Some(Simpler::Value(source)),
        (ZExt | SExt | Trunc, Trunc) if from > to => Trunc,
        (ZExt | SExt, Trunc) | (ZExt, ZExt | SExt) | (SExt, SExt) => first,
        _ => return None,
    };
    Some(Simpler::Inst(Inst::Cast(combined, source)))
}

/// The value that one of the last few `insertvalue`s put at `index`.
fn inserted(function: &Function, mut aggregate: Value, index: u32) -> Option<Value> {
    for _ in 0..8 {
        let Inst::Carried(insert) = function.inst(aggregate)? else { return None };
        match (insert.opcode, &insert.immediates[..]) {
            (Opcode::InsertValue, &[at]) if at == index => return Some(insert.operands[1]),
            (Opcode::InsertValue, &[at, ..]) if at != index => aggregate = insert.operands[0],
            _ => return None,
        }
    }
    None
}

/// A member of a `with.overflow` call that adds or subtracts zero, or multiplies by one.
fn checked_identity(function: &Function, pair: Value, index: u32) -> Option<Simpler> {
    let ((op, sign), &[a, b]) = (function.inst(pair)?.checked_op()?, function.operands(pair))
    else {
        return None;
    };
    // The signed `i1` with its bit set is -1.
    let identity = Whole::from(op == BinaryOp::Mul);
    let is_identity = |it| function.as_int(it).is_some_and(|int| int.to_big(sign) == identity);
    let kept = match op.is_commutative() && is_identity(a) {
        true => b,
        false => is_identity(b).then_some(a)?,
    };
    Some(if index == 0 { Simpler::Value(kept) } else { Simpler::Constant(Int::from(false).into()) })
}

/// The integer of type `wanted` that a constant global holds at `pointer`.
fn constant_memory(function: &Function, pointer: Value, wanted: Type) -> Option<Int> {
    let &Constant::Address(global, offset) = function.as_constant(pointer)? else { return None };
    let context = function.context();
    let GlobalKind::Variable(variable) = &context.global(global).kind else { return None };
    let mut part = variable.initializer.as_ref().filter(|_| variable.constant)?;
    let (mut ty, mut offset) = (variable.ty, u64::try_from(offset).ok()?);
    while let Constant::Aggregate(members) = part {
        let index = match *context.compound(ty)?.shape() {
            Shape::Array { element, .. } => offset.checked_div(context.size_of(element)?)?,
            Shape::Struct { .. } => context.field_at(ty, offset)?,
            _ => return None,
        };
        offset -= context.member_offset(ty, index)?;
        (part, ty) = (members.get(index as usize)?, context.member_type(ty, index)?);
    }
    let (width, end) = (wanted.int_width()?, offset.checked_add(context.store_size_of(wanted)?)?);
    match part {
        Constant::Int(int) if (ty, offset) == (wanted, 0) => Some(int.clone()),
        Constant::Zero if end <= context.store_size_of(ty)? => Some(Int::new(width, 0)),
        Constant::Bytes(bytes) if width % 8 == 0 => {
            let mut bytes = bytes.get(offset as usize..end as usize)?.to_vec();
            if !context.layout().is_big_endian() {
                bytes.reverse();
            }
            let push = |high: Int, &byte: &u8| &high.shl(8) | &Int::new(width, byte.into());
            Some(bytes.iter().fold(Int::new(width, 0), push))
        }
        _ => None,
    }
}
