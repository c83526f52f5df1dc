//! Instructions: what each computes, and from which values and blocks.
//!
//! The result's type, the flags, the name and the place are kept by the [`Function`]. What is not
//! modelled keeps a *spelling*: its text with a hole for each operand and successor, so that
//! `fadd fast float %a, %b` is the spelling `fadd fast float _, _` and the operands `[%a, %b]`.
//!
//! [`Function`]: crate::Function

use std::slice;

use smallvec::SmallVec;

use crate::{
    BinaryOp, Block, CastOp, Effects, Int, Intrinsic, Phi, Predicate, Promises, Sight, Sign,
};
use crate::{Text, Type, Value};

/// A list of operands, inline when it is short.
pub type Operands = SmallVec<[Value; 4]>;

/// One instruction. Arithmetic on vectors is all [`Inst::Carried`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Inst {
    /// Arithmetic on two integers.
    Binary(BinaryOp, [Value; 2]),
    /// Compares two integers or two pointers.
    ICmp(Predicate, [Value; 2]),
    /// Converts to the result's type.
    Cast(CastOp, Value),
    /// A condition, the result if it is true, and the result if it is false.
    Select([Value; 3]),
    /// Turns poison and `undef` into one arbitrary value.
    Freeze(Value),
    /// Picks a value by the edge that was taken.
    Phi(Box<Phi>),
    /// `getelementptr`: the type stepped over, then the base and the indices.
    Gep(Type, Operands),
    /// Reserves stack memory for this type, times a count if there is one.
    Alloca(Type, Option<Value>, Access),
    /// Reads through a pointer, not atomically.
    Load(Value, Access),
    /// Writes a value (first) through a pointer (second), not atomically.
    Store([Value; 2], Access),
    /// A member of an aggregate.
    ExtractValue(Value, u32),
    /// A call of a pure integer intrinsic, with its spelling if it was read from text.
    Intrinsic(Intrinsic, Operands, Text),
    /// Any other call.
    Call(Box<Call>),
    /// Goes to a block.
    Jump(Block),
    /// Goes to the first block if the condition is true, and else to the second.
    Branch(Value, [Block; 2]),
    /// Goes to the block of the matching case.
    Switch(Box<Switch>),
    /// Leaves the function.
    Return(Option<Value>),
    /// Is undefined behaviour.
    Unreachable,
    /// Anything else.
    Carried(Box<Carried>),
    /// A debug record with its spelling. Only the printer and the replacing of uses see it.
    Record(Operands, Text),
}

/// How memory is touched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The stated alignment in bytes, or zero for that of the type.
    pub align: u64,
    /// Whether the access is observable.
    pub volatile: bool,
}

/// A `switch`.
#[derive(Clone, Debug)]
pub struct Switch {
    value: Value,
    /// The default, then the block of each case.
    targets: Vec<Block>,
    cases: Vec<Int>,
}

impl Switch {
    /// A switch on `value`.
    pub fn new(
        value: Value,
        default: Block,
        cases: impl IntoIterator<Item = (Int, Block)>,
    ) -> Self {
        let mut lists = (Vec::new(), vec![default]);
        lists.extend(cases);
        Self { value, cases: lists.0, targets: lists.1 }
    }

    /// The value that is tested.
    pub fn value(&self) -> Value {
        self.value
    }

    /// Where control goes when no case matches.
    pub fn default(&self) -> Block {
        self.targets[0]
    }

    /// Each case with its block.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (&Int, Block)> + Clone {
        self.cases.iter().zip(self.targets[1..].iter().copied())
    }

    /// Where control goes for `value`.
    pub fn target(&self, value: &Int) -> Block {
        self.cases().find(|(case, _)| *case == value).map_or(self.default(), |(_, block)| block)
    }
}

crate::ops::keywords! {
    /// An intrinsic with effects that the analyses or the interpreter know, called as `@llvm.NAME`.
    #[non_exhaustive]
    Builtin {
        Assume "assume", Guard "experimental.guard", Trap "trap",
        LifetimeStart "lifetime.start", LifetimeEnd "lifetime.end",
        MemCopy "memcpy", MemMove "memmove", MemSet "memset",
    }
}

/// The name of an intrinsic without its prefix and types: `smax` for `llvm.smax.i32`.
#[doc(hidden)]
pub fn intrinsic_stem(callee: &str) -> Option<&str> {
    let name = callee.trim_matches('"').strip_prefix("llvm.")?;
    // The types start at the first part with a digit. Later parts may have none: `p0s_struct.Ss`.
    let is_type = |part: &&str| part.contains(|c: char| c.is_ascii_digit());
    let mut parts = name.split('.');
    let first = parts.next()?;
    let words = parts.take_while(|part| !is_type(part));
    Some(&name[..words.fold(first.len(), |end, word| end + 1 + word.len())])
}

/// A `call`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// Everything after `=`, up to the metadata.
    pub spelling: Text,
    /// The callee, the arguments, and then the operands of any bundles.
    pub operands: Operands,
    /// What the call site and the callee together promise of each argument.
    pub argument_promises: Vec<Promises>,
    /// What the call may do.
    pub effects: Effects,
    /// What the call may read, if its effects let it read at all.
    #[doc(hidden)]
    pub sight: Sight,
    /// Which known intrinsic is called, if any.
    pub builtin: Option<Builtin>,
}

impl Call {
    /// A call that may do anything, with one entry of `argument_promises` for each argument.
    #[doc(hidden)]
    pub fn new(spelling: Text, operands: Operands, argument_promises: Vec<Promises>) -> Self {
        Self {
            spelling,
            operands,
            argument_promises,
            effects: Effects::all(),
            sight: Sight::all(),
            builtin: None,
        }
    }

    /// What is called.
    pub fn callee(&self) -> Value {
        self.operands[0]
    }

    /// The arguments.
    pub fn arguments(&self) -> &[Value] {
        &self.operands[1..=self.argument_promises.len()]
    }
}

crate::ops::keywords! {
    /// The opcode of a carried instruction. `Other` covers the vector and atomic forms of modelled ones,
    /// and `Alloca` is one with `swifterror` or `inalloca`.
    #[non_exhaustive]
    Opcode {
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem", FNeg "fneg", FCmp "fcmp",
        FpTrunc "fptrunc", FpExt "fpext", FpToUi "fptoui", FpToSi "fptosi", UiToFp "uitofp",
        SiToFp "sitofp", BitCast "bitcast", InsertValue "insertvalue", ExtractValue "extractvalue",
        Invoke "invoke", CallBr "callbr", IndirectBr "indirectbr", Resume "resume",
        LandingPad "landingpad", CatchSwitch "catchswitch", CatchPad "catchpad",
        CleanupPad "cleanuppad", CatchRet "catchret", CleanupRet "cleanupret",
        Alloca "alloca", Other "",
    }
}

/// An instruction that is kept but not understood.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Carried {
    /// Its kind.
    pub opcode: Opcode,
    /// Everything after `=`, up to the metadata.
    #[doc(hidden)]
    pub spelling: Text,
    /// The values that it uses, in the order of their holes.
    pub operands: Operands,
    /// The blocks that it may go to, in the order of their holes.
    #[doc(hidden)]
    pub successors: SmallVec<[Block; 2]>,
    /// The indices of an `insertvalue` or `extractvalue`. For an `fcmp`, one mask of the outcomes
    /// for which it is true: 1 equal, 2 greater, 4 less, 8 unordered.
    #[doc(hidden)]
    pub immediates: SmallVec<[u32; 2]>,
    /// What it may do.
    pub effects: Effects,
}

impl Carried {
    /// An instruction with no successors or immediates yet.
    #[doc(hidden)]
    pub fn new(opcode: Opcode, spelling: Text, operands: Operands, effects: Effects) -> Self {
        let (successors, immediates) = Default::default();
        Self { opcode, spelling, operands, successors, immediates, effects }
    }
}

/// Lists operands and successors once, for both shared and mutable access.
macro_rules! parts {
    ($operands:ident, $successors:ident, $one:path, $optional:ident $(, $mutable:tt)?) => {
        /// The values that it uses. Those of a phi come in no meaningful order.
        #[inline]
        pub fn $operands(&$($mutable)? self) -> &$($mutable)? [Value] {
            match self {
                Inst::Binary(_, pair) | Inst::ICmp(_, pair) | Inst::Store(pair, _) => pair,
                Inst::Select(three) => three,
                Inst::Cast(_, one)
                | Inst::Freeze(one)
                | Inst::Load(one, _)
                | Inst::ExtractValue(one, _)
                | Inst::Branch(one, _) => $one(one),
                Inst::Gep(_, list) | Inst::Intrinsic(_, list, _) | Inst::Record(list, _) => list,
                Inst::Alloca(_, optional, _) | Inst::Return(optional) => optional.$optional(),
                Inst::Phi(phi) => &$($mutable)? phi.values,
                Inst::Call(call) => &$($mutable)? call.operands,
                Inst::Carried(carried) => &$($mutable)? carried.operands,
                Inst::Switch(switch) => $one(&$($mutable)? switch.value),
                Inst::Jump(_) | Inst::Unreachable => &$($mutable)? [],
            }
        }

        /// The blocks that it may go to, once for each edge.
        #[inline]
        pub fn $successors(&$($mutable)? self) -> &$($mutable)? [Block] {
            match self {
                Inst::Jump(target) => $one(target),
                Inst::Branch(_, targets) => targets,
                Inst::Switch(switch) => &$($mutable)? switch.targets,
                Inst::Carried(carried) => &$($mutable)? carried.successors,
                _ => &$($mutable)? [],
            }
        }
    };
}

impl Inst {
    parts!(operands, successors, slice::from_ref, as_slice);
    parts!(operands_mut, successors_mut, slice::from_mut, as_mut_slice, mut);

    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        use Opcode::{CallBr, CatchRet, CatchSwitch, CleanupRet, IndirectBr, Invoke, Resume};
        match self {
            Inst::Carried(carried) => matches!(
                carried.opcode,
                Invoke | CallBr | IndirectBr | Resume | CatchSwitch | CatchRet | CleanupRet
            ),
            Inst::Return(_) | Inst::Unreachable => true,
            _ => self.is_branch(),
        }
    }

    /// Whether it is a `br` or `switch`, whose edges can be redirected freely.
    #[inline]
    pub fn is_branch(&self) -> bool {
        matches!(self, Inst::Jump(_) | Inst::Branch(..) | Inst::Switch(_))
    }

    /// Whether it is a modelled operation on integers, or one that compares, casts or selects pointers.
    #[doc(hidden)]
    pub fn is_arithmetic(&self) -> bool {
        use Inst::{Binary, Cast, ExtractValue, ICmp, Intrinsic, Select};
        matches!(
            self,
            Binary(..) | ICmp(..) | Cast(..) | Select(_) | Intrinsic(..) | ExtractValue(..)
        )
    }

    /// Whether it catches exceptions, and so must come first in its block, after the phis.
    pub fn is_exception_pad(&self) -> bool {
        use Opcode::{CatchPad, CatchSwitch, CleanupPad, LandingPad};
        matches!(self, Inst::Carried(carried)
            if matches!(carried.opcode, LandingPad | CatchSwitch | CatchPad | CleanupPad))
    }

    /// Whether it is a phi or an exception pad, before which no other instruction may stand.
    #[doc(hidden)]
    pub fn leads_block(&self) -> bool {
        matches!(self, Inst::Phi(_)) || self.is_exception_pad()
    }

    /// The operation, if this calls a `with.overflow` intrinsic.
    pub fn checked_op(&self) -> Option<(BinaryOp, Sign)> {
        if let Inst::Intrinsic(intrinsic, ..) = self { intrinsic.checked_op() } else { None }
    }

    /// The known intrinsic with effects that this calls, if any.
    pub fn builtin(&self) -> Option<Builtin> {
        if let Inst::Call(call) = self { call.builtin } else { None }
    }

    /// Whether this starts or ends the lifetime of a stack slot.
    #[doc(hidden)]
    pub fn marks_lifetime(&self) -> bool {
        matches!(self.builtin(), Some(Builtin::LifetimeStart | Builtin::LifetimeEnd))
    }

    /// The operands that make the result poison whenever they are poison.
    #[inline]
    pub fn poison_sources(&self) -> &[Value] {
        match self {
            Inst::Binary(..) | Inst::ICmp(..) | Inst::Cast(..) | Inst::Gep(..) => self.operands(),
            Inst::Intrinsic(Intrinsic::FShl | Intrinsic::FShr, ..) => &[],
            Inst::Intrinsic(Intrinsic::Expect, ..) | Inst::Select(_) => &self.operands()[..1],
            Inst::Intrinsic(..) | Inst::ExtractValue(..) => self.operands(),
            _ => &[],
        }
    }
}
