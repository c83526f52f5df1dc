//! A plan: the edits that a pass has decided on, as plain data.
//!
//! ```text
//! new #0 = mul %n, 3     at the start of %exit
//! new #1 = add #0, %a    at the start of %exit
//! replace %last by #1
//! ```
//!
//! A plan holds no expression and borrows nothing, so the analyses are gone by the time that it is
//! applied. Its lists only grow, so rejecting a candidate is a truncation. It changes no edge.

use mir_ir::{BinaryOp, Block, CastOp, Constant, Flags, Function, Inst, Intrinsic, Place};
use mir_ir::{Predicate, Replacements, Text, Type, Value};
use mir_ssa::debugger;
use smallvec::SmallVec;

use crate::{Decision, PassContext, Subject, dce};

/// A value that exists, or that will once the plan is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Old(Value),
    /// An index into [`Plan::insts`].
    New(usize),
    /// An index into [`Plan::constants`].
    Constant(usize),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Operand::Old(value)
    }
}

/// What a new instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Binary(BinaryOp),
    ICmp(Predicate),
    Cast(CastOp, Type),
    Freeze,
    Intrinsic(Intrinsic),
    /// Steps over this type.
    Gep(Type),
}

impl Op {
    /// Roughly the time that it takes, in additions.
    pub fn cost(self) -> u32 {
        match self {
            Op::Freeze | Op::Cast(CastOp::Trunc | CastOp::PtrToInt, _) => 0,
            Op::Binary(op) if op.division_sign().is_some() => 4,
            _ => 1,
        }
    }

    fn inst(self, operands: &[Value]) -> Inst {
        match self {
            Op::Binary(op) => Inst::Binary(op, [operands[0], operands[1]]),
            Op::ICmp(predicate) => Inst::ICmp(predicate, [operands[0], operands[1]]),
            Op::Cast(op, _) => Inst::Cast(op, operands[0]),
            Op::Freeze => Inst::Freeze(operands[0]),
            Op::Intrinsic(which) => Inst::Intrinsic(which, operands.into(), Text::default()),
            Op::Gep(element) => Inst::Gep(element, operands.into()),
        }
    }
}

/// The gap just before an old instruction. What is planned for one gap keeps its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub block: Block,
    pub before: Value,
}

#[derive(Debug)]
pub(crate) struct NewInst {
    /// `None` for a phi, whose entries are [`Edit::Incoming`].
    pub op: Option<Op>,
    pub operands: SmallVec<[Operand; 3]>,
    pub ty: Type,
    pub flags: Flags,
    pub spot: Spot,
    pub name: String,
    /// The instruction whose source position it takes.
    pub origin: Option<Value>,
}

#[derive(Debug)]
pub(crate) enum Edit {
    /// In every old instruction.
    Replace(Value, Operand),
    ReplaceIn {
        user: Value,
        old: Value,
        new: Operand,
    },
    Incoming {
        phi: Operand,
        from: Block,
        value: Operand,
    },
    AddFlags(Operand, Flags),
    DropFlags(Value, Flags),
    Remark(Subject, Decision),
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub constants: Vec<(Type, Constant)>,
    pub insts: Vec<NewInst>,
    pub edits: Vec<Edit>,
}

/// The values that the operands of a plan have become.
pub(crate) struct Made {
    constants: Vec<Value>,
    insts: Vec<Value>,
}

impl Made {
    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Old(value) => value,
            Operand::New(index) => self.insts[index],
            Operand::Constant(index) => self.constants[index],
        }
    }

    fn inst(&self, new: &NewInst) -> Inst {
        let operands: SmallVec<[Value; 3]> = new.operands.iter().map(|&o| self.value(o)).collect();
        new.op.map_or_else(|| Inst::Phi(Box::default()), |op| op.inst(&operands))
    }
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// Whether it gives some instruction another operand, and does not just set flags.
    pub fn rewires(&self) -> bool {
        use Edit::{Incoming, Replace, ReplaceIn};
        self.edits
            .iter()
            .any(|edit| matches!(edit, Replace(..) | ReplaceIn { .. } | Incoming { .. }))
    }

    /// The reasons that were given.
    pub fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.edits
            .iter()
            .filter_map(|edit| if let Edit::Remark(_, why) = edit { Some(why) } else { None })
    }

    /// Makes the edits, removes what they leave dead, and returns whether there were any.
    pub fn apply(self, function: &mut Function, cx: &mut PassContext) -> bool {
        self.apply_with(function, cx, |_, _| {})
    }

    /// Like [`Plan::apply`], but lets `finish` add what a plan cannot say before dead code goes.
    pub fn apply_with(
        self,
        function: &mut Function,
        cx: &mut PassContext,
        finish: impl FnOnce(&mut Function, &Made),
    ) -> bool {
        if self.is_empty() {
            return false;
        }
        let openings =
            debugger::opening_records(function, self.insts.iter().map(|it| it.spot.block));
        let made = self.insert(function);
        let mut replacements = Replacements::default();
        for edit in &self.edits {
            match *edit {
                Edit::Remark(subject, ref decision) => {
                    cx.remark(function, subject, decision.clone())
                }
                Edit::Replace(old, new) => replacements.insert(old, made.value(new)),
                Edit::ReplaceIn { user, old, new } => {
                    let uses = function.inst_mut(user).operands_mut().iter_mut();
                    uses.filter(|used| **used == old).for_each(|used| *used = made.value(new));
                }
                Edit::AddFlags(operand, flags) => {
                    let value = made.value(operand);
                    function.set_flags(value, function.flags(value) | flags);
                }
                Edit::Incoming { .. } | Edit::DropFlags(..) => {}
            }
        }
        function.replace_uses(&mut replacements);
        debugger::follow_operands(function, openings);

        // New instructions keep the operands that they were given, so they form no cycle.
        for (new, &value) in self.insts.iter().zip(&made.insts) {
            *function.inst_mut(value) = made.inst(new);
        }
        for edit in &self.edits {
            match *edit {
                Edit::Incoming { phi, from, value } => {
                    let value = replacements.resolve(made.value(value));
                    match phi {
                        Operand::Old(phi) => function.phi_mut(phi).set(from, value),
                        // A new phi is given each entry once, so there is none to search for.
                        new => function.phi_mut(made.value(new)).extend([(from, value)]),
                    }
                }
                Edit::DropFlags(value, flags) => {
                    function.set_flags(value, function.flags(value) - flags);
                }
                _ => {}
            }
        }
        finish(function, &made);
        if self.rewires() || !self.insts.is_empty() {
            dce::run(function, cx);
        }
        for (new, &value) in self.insts.iter().zip(&made.insts) {
            // Naming comes last, so that the name of a value that has died is free again.
            if function.block_of(value).is_some() {
                function.set_name(value, &new.name);
            }
        }
        cx.keep_numbers(function);
        true
    }

    fn insert(&self, function: &mut Function) -> Made {
        let constants = self.constants.iter().map(|(ty, c)| function.constant(*ty, c.clone()));
        let mut made = Made { constants: constants.collect(), insts: Vec::new() };
        for new in &self.insts {
            let value = function.create(made.inst(new), new.ty);
            function.place(value, Place::Before(new.spot.before));
            function.set_flags(value, new.flags);
            function.inherit_position(value, new.origin.unwrap_or(new.spot.before));
            // A breakpoint on the line of its origin must not stop in another block.
            if new.origin.is_some_and(|origin| function.block_of(origin) != Some(new.spot.block)) {
                function.set_location(value, "");
            }
            made.insts.push(value);
        }
        for (new, &phi) in
            self.insts.iter().zip(&made.insts).rev().filter(|(new, _)| new.op.is_none())
        {
            function.place(phi, Place::Start(new.spot.block));
        }
        made
    }
}
