//! A loop's *web*: its counters, and the arithmetic that makes other recurrences out of them.
//!
//! ```text
//! %i    = phi i64 [ 0, %entry ], [ %next, %loop ]    ; {0,+,1}
//! %row  = mul i64 %i, %n                             ; {0,+,%n}
//! %cell = getelementptr i32, ptr %a, i64 %row        ; {%a,+,4*%n}, based on %a
//! %next = add i64 %i, 1                              ; {1,+,1}
//! ```
//!
//! The pass replaces a web whole. Starts are written in the values that flow into the loop, such as
//! `%a`, and not in whatever those were made from, so that the new set-up keeps nothing else alive.
//! That is sound because a member is poison whenever one of its operands is: if the member matters,
//! each of those values equals its own expression. One that may be `undef` does not, as it can differ
//! at each use, so what is made from it is no member.

use std::iter::successors;

use mir_ir::{BinaryOp, Block, CastOp, Function, GepStep, Inst, Int, Predicate, Sign, Type};
use mir_ir::{Value, ValueMap};
use mir_scev::{Expr, Scev};
use mir_ssa::{Flow, Loop};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::survey::{needs_register, without_offset};
use super::target::Target;
use crate::expand::has_room;

/// A counter is stepped by a chain of at most this many additions.
const LONGEST_INCREMENT: usize = 16;
/// The most nodes in the start or the step of a member. Each squaring would double them.
const LARGEST_TERM: u32 = 64;

/// The numbers that a value goes through, trip by trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sequence {
    pub start: Expr,
    /// An invariant, or for a polynomial a recurrence of the same loop.
    pub step: Expr,
    /// For pointers, the one from before the loop whose provenance they have.
    pub base: Option<Value>,
}

pub(super) struct Web<'a> {
    pub scev: &'a Scev<'a>,
    pub l: Loop,
    pub latch: Block,
    /// Each comes after its operands, apart from the phis.
    pub members: Vec<Value>,
    sequences: FxHashMap<Value, Sequence>,
    /// What the rest of the loop uses, and so keeps in a register whatever becomes of the web.
    held: FxHashSet<Value>,
    /// The base and step of each address that the latch loads from or stores to.
    accessed: FxHashSet<(Option<Value>, Expr)>,
}

/// Whether adding to the header phi `phi` gives its next value.
pub(super) fn is_counter(flow: &Flow, latch: Block, phi: Value) -> bool {
    let function = flow.function();
    let before = |&value: &Value| match function.inst(value)? {
        &Inst::Binary(BinaryOp::Add | BinaryOp::Or, [a, b]) => {
            let position = |value| function.block_of(value).map(|block| flow.position(block));
            Some(if b == phi || position(b) > position(a) { b } else { a })
        }
        Inst::Binary(BinaryOp::Sub, _) | Inst::Gep(..) => Some(function.operands(value)[0]),
        _ => None,
    };
    let next = function.phi(phi).and_then(|phi| phi.get(latch));
    successors(next, before).take(LONGEST_INCREMENT + 1).any(|value| value == phi)
}

/// `a + factor * b`. Most of these are plain numbers, which need no algebra.
pub(super) fn plus_times(scev: &Scev, a: Expr, factor: &Int, b: Expr) -> Expr {
    match (scev.as_constant(a), scev.as_constant(b)) {
        (_, Some(b)) if b.is_zero() => a,
        (Some(a), Some(b)) => scev.constant(a + &(factor * b)),
        (_, Some(b)) => scev.add(a, scev.constant(factor * b)),
        (known, None) => {
            let b = if factor.is_one() { b } else { scev.mul(scev.constant(factor.clone()), b) };
            if known.is_some_and(Int::is_zero) { b } else { scev.add(a, b) }
        }
    }
}

impl<'a> Web<'a> {
    /// The web among `blocks`, which are those of the simple loop `l` itself.
    pub fn new(
        scev: &'a Scev<'a>,
        l: Loop,
        latch: Block,
        blocks: &[Block],
        may_be_undef: &ValueMap<bool>,
    ) -> Web<'a> {
        let (members, sequences, held, accessed) = Default::default();
        let mut web = Web { scev, l, latch, members, sequences, held, accessed };
        let is_small = |it: &Sequence| scev.size(it.start).max(scev.size(it.step)) <= LARGEST_TERM;
        for (value, inst) in blocks.iter().flat_map(|&block| scev.function().insts(block)) {
            if let Some(sequence) = web.derive(value, inst).filter(is_small)
                && !may_be_undef[value]
            {
                web.members.push(value);
                web.sequences.insert(value, sequence);
            } else if !matches!(inst, Inst::Phi(_)) && web.as_test(value).is_none() {
                if let Inst::Load(address, _) | Inst::Store([_, address], _) = inst
                    && let Some(&sequence) = web.sequences.get(address)
                    && web.function().block_of(value) == Some(latch)
                {
                    web.accessed.insert((sequence.base, sequence.step));
                }
                for &operand in inst.operands() {
                    if web.is_outside(operand) {
                        web.held.insert(without_offset(scev.function(), operand));
                    }
                }
            }
        }
        web
    }

    pub fn function(&self) -> &'a Function {
        self.scev.function()
    }

    pub fn contains(&self, value: Value) -> bool {
        self.sequences.contains_key(&value)
    }

    pub fn sequence(&self, member: Value) -> Sequence {
        self.sequences[&member]
    }

    pub fn recurrence(&self, sequence: Sequence) -> Expr {
        self.scev.recurrence(self.l, &[sequence.start, sequence.step])
    }

    pub fn is_affine(&self, sequence: Sequence) -> bool {
        self.scev.is_invariant(sequence.step, self.l)
    }

    pub fn is_outside(&self, value: Value) -> bool {
        let block = self.function().block_of(value);
        block.is_none_or(|block| !self.scev.flow().contains(self.l, block))
    }

    /// Each counter with the value that it has next.
    pub fn counters(&self) -> impl Iterator<Item = (Value, Value)> {
        let next = |&phi: &Value| Some((phi, self.function().phi(phi)?.get(self.latch)?));
        self.members.iter().map_while(next)
    }

    /// If `value` compares an affine member with something from outside: those two, in that order.
    pub fn as_test(&self, value: Value) -> Option<(Predicate, [Value; 2])> {
        let &Inst::ICmp(predicate, [a, b]) = self.function().inst(value)? else { return None };
        [(predicate, [a, b]), (predicate.swapped(), [b, a])].into_iter().find(|&(_, [a, b])| {
            self.sequences.get(&a).is_some_and(|&a| self.is_affine(a)) && self.is_outside(b)
        })
    }

    /// The expression that stands for a value from outside the loop, without looking into it.
    pub fn input(&self, value: Value) -> Option<Expr> {
        self.scev.leaf(value)
    }

    /// The inputs of the members and `bounds` that are leaves to this pass alone, so that the analysis
    /// has folded nothing by their ranges.
    pub fn own_leaves(&self, bounds: impl Iterator<Item = Value>) -> FxHashSet<Value> {
        let function = self.function();
        let operands = self.members.iter().flat_map(|&member| function.operands(member));
        let inputs = operands.map(|&operand| without_offset(function, operand)).chain(bounds);
        inputs.filter(|&it| self.is_outside(it) && !self.scev.may_be_leaf(it)).collect()
    }

    /// The sequence of an instruction, if it belongs to the web.
    fn derive(&self, value: Value, inst: &Inst) -> Option<Sequence> {
        let (scev, flow) = (self.scev, self.scev.flow());
        let may_belong = match inst {
            // Paths that computed the same sequence meet here.
            Inst::Phi(_) if self.function().block_of(value) != Some(flow.header(self.l)) => {
                let mut entries = inst.operands().iter().map(|entry| self.sequences.get(entry));
                let first = entries.next()??;
                let is_member = entries.all(|entry| entry == Some(first))
                    && has_room(flow, self.function().block_of(value)?);
                return is_member.then_some(*first);
            }
            Inst::Phi(_) => is_counter(flow, self.latch, value),
            Inst::Binary(..) | Inst::Cast(..) | Inst::Gep(..) => {
                inst.operands().iter().any(|&operand| self.contains(operand))
            }
            _ => false,
        };
        if !may_belong || !self.fits_register(value) {
            return None;
        }
        if let Inst::Gep(ty, operands) = inst {
            let address = self.address(self.sequence_of(operands[0])?, *ty, &operands[1..])?;
            return (!scev.as_constant(address.step).is_some_and(Int::is_zero)).then_some(address);
        }
        let operands = scev.as_recurrence(scev.expr(value)?, self.l)?;
        let (start, base) = match inst {
            // A sum of a counter is as cheap as it can be.
            Inst::Phi(_) if operands.len() > 2 => return None,
            Inst::Phi(phi) => {
                let first = self.sequence_of(phi.get(flow.preheader(self.l)?)?)?;
                (first.start, first.base)
            }
            _ if self.function().ty(value).is_ptr() => return None,
            _ => (self.first_result(inst, operands[0])?, None),
        };
        Some(Sequence { start, step: scev.recurrence(self.l, &operands[1..]), base })
    }

    fn fits_register(&self, value: Value) -> bool {
        let layout = self.function().context().layout();
        match self.function().ty(value) {
            Type::Int(width) => width <= 64 && layout.native_widths().contains(&width),
            Type::Ptr(space) => layout.is_plain_address(space) && layout.index_width(space) <= 64,
            _ => false,
        }
    }

    /// The sequence of a member, or of an invariant, whose step is zero.
    fn sequence_of(&self, operand: Value) -> Option<Sequence> {
        let (scev, is_pointer) = (self.scev, self.function().ty(operand).is_ptr());
        let fixed = |start, base| Sequence { start, step: scev.int(scev.width(start), 0), base };
        if let Some(&sequence) = self.sequences.get(&operand) {
            Some(sequence)
        } else if self.is_outside(operand) {
            let root = without_offset(self.function(), operand);
            let sequence = fixed(self.input(root)?, is_pointer.then_some(root));
            match self.function().inst(operand) {
                Some(Inst::Gep(ty, operands)) if root != operand => {
                    self.address(sequence, *ty, &operands[1..])
                }
                _ => Some(sequence),
            }
        } else if is_pointer {
            None
        } else {
            scev.expr(operand).filter(|&e| scev.is_invariant(e, self.l)).map(|e| fixed(e, None))
        }
    }

    /// The start of an integer whose recurrence starts at `analysed`.
    fn first_result(&self, inst: &Inst, analysed: Expr) -> Option<Expr> {
        let (scev, width) = (self.scev, self.scev.width(analysed));
        let starts = inst.operands().iter().map(|&operand| Some(self.sequence_of(operand)?.start));
        let starts: SmallVec<[Expr; 2]> = starts.collect::<Option<_>>()?;
        Some(match (inst, &starts[..]) {
            (Inst::Binary(BinaryOp::Add, _), &[a, b]) => scev.add(a, b),
            (Inst::Binary(BinaryOp::Sub, _), &[a, b]) => scev.sub(a, b),
            (Inst::Binary(BinaryOp::Mul, _), &[a, b]) => scev.mul(a, b),
            (Inst::Binary(BinaryOp::Shl, _), &[a, b])
                if let Some(by @ ..64) = scev.as_constant(b).and_then(|by| by.to_u64()) =>
            {
                scev.mul(a, scev.int(width, 1 << by))
            }
            (Inst::Cast(CastOp::Trunc | CastOp::PtrToInt, _), &[a]) if width <= scev.width(a) => {
                scev.resize(a, width, Sign::Unsigned)
            }
            _ => analysed,
        })
    }

    /// Where a `getelementptr` from `pointer` leads, trip by trip.
    fn address(&self, mut pointer: Sequence, ty: Type, indices: &[Value]) -> Option<Sequence> {
        let (scev, width) = (self.scev, self.scev.width(pointer.start));
        for step in self.function().gep_steps(ty, indices)? {
            match step {
                GepStep::Field(offset) => {
                    pointer.start = scev.add(pointer.start, scev.int(width, offset.into()));
                }
                GepStep::Element(index, size) => {
                    let ([start, step], size) =
                        (self.index(index, width)?, Int::new(width, size.into()));
                    pointer.start = plus_times(scev, pointer.start, &size, start);
                    pointer.step = plus_times(scev, pointer.step, &size, step);
                }
            }
        }
        Some(pointer)
    }

    /// The start and step of an index, at the width of an address.
    fn index(&self, index: Value, width: u32) -> Option<[Expr; 2]> {
        let (scev, Sequence { start, step, .. }) = (self.scev, self.sequence_of(index)?);
        if scev.width(start) >= width {
            return Some([start, step].map(|e| scev.resize(e, width, Sign::Signed)));
        }
        // How a narrow index extends is known only of its whole recurrence.
        let wide = scev.resize(scev.expr(index)?, width, Sign::Signed);
        match scev.as_recurrence(wide, self.l) {
            Some(terms) => Some([terms[0], scev.recurrence(self.l, &terms[1..])]),
            None => scev.is_invariant(wide, self.l).then(|| [wide, scev.int(width, 0)]),
        }
    }

    /// Whether using `input` in the web takes a register that would otherwise be free.
    pub fn costs_register(&self, input: Value) -> bool {
        needs_register(self.function(), input) && !self.held.contains(&input)
    }

    /// Whether an access can step a pointer counter. A back end joins the two only within a block.
    pub fn steps_for_free(&self, counter: Sequence, target: &Target) -> bool {
        let step = self.scev.as_constant(counter.step).and_then(Int::to_i64);
        step.is_some_and(|step| target.steps_for_free(step))
            && self.accessed.contains(&(counter.base, counter.step))
    }
}
