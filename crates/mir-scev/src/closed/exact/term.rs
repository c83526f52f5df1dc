//! Terms: shared, immutable trees over the integers, and the ways to walk and rewrite them.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{BitOr, Deref};

use mir_ir::{BinaryOp, Intrinsic, Sign, Value, Whole};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use typed_arena::Arena;

use super::Relation;
use super::bounds::{Interval, bounds};
use super::sample::Samples;

/// A deeper term uses up all the fuel, because the walks over terms recurse.
const MAX_DEPTH: u32 = 1000;

/// A way to read bits as a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    pub width: u32,
    pub sign: Sign,
}

impl Format {
    /// Holds any number of trips that the solver accepts.
    pub const TRIPS: Format = Format::unsigned(192);

    pub const fn unsigned(width: u32) -> Format {
        Format { width, sign: Sign::Unsigned }
    }

    pub fn modulus(self) -> Whole {
        Whole::ONE << self.width as usize
    }

    pub fn min(self) -> Whole {
        if self.sign == Sign::Signed { -(self.modulus() >> 1) } else { Whole::ZERO }
    }

    pub fn max(self) -> Whole {
        self.min() + self.modulus() - 1
    }

    /// Whether every value of `term` can be read this way.
    pub fn holds(self, term: Term) -> bool {
        self.min() <= term.range.min && term.range.max <= self.max()
    }
}

/// What a term computes from its operands.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// `(constant + weights · operands) / denominator`, which always divides exactly. With no
    /// operands it is a constant.
    Sum {
        weights: SmallVec<[Whole; 2]>,
        constant: Whole,
        denominator: Whole,
    },
    Product,
    /// A value from before the loop.
    Input(Value, Format),
    /// A header phi, or a number of trips.
    Variable(u32, Format),
    /// A value of the loop that is not integer arithmetic, such as a load, or else high bits that
    /// were not solved for.
    Unknown(Option<Value>, Format),
    /// The second operand if the first passes the test, and else the third.
    Choice(Relation),
    /// Rounds down. A divisor below 1 counts as 1.
    Quotient,
    /// What `Quotient` leaves over: never negative.
    Remainder,
    /// The number that the operand's low bits spell.
    Wrap(Format),
    /// `and`, `or` or `xor`, in two's complement.
    Bits(BinaryOp),
    /// This base to the power of the operand, which is clamped to `0..=MAX_EXPONENT`.
    Power(Whole),
    /// How many powers of this base are at most the operand.
    Digits(Whole),
    /// An intrinsic of this width on the operands' low bits, read as unsigned.
    Intrinsic(Intrinsic, u32),
    /// The inverse of an odd operand, modulo 2 to this width.
    Inverse(u32),
    /// A natural number, without as many of its lowest set bits as the second operand says. One
    /// that is negative, which only poison can be, counts as 0.
    Cleared,
    /// One row of `matrix^count · vector`, wrapped. The operands are the count, the vector and then
    /// the matrix by rows.
    Iterated {
        row: usize,
        rows: usize,
        format: Format,
    },
}

/// The leaves under a term: a bit for each variable, one for the unknowns, and 32 that inputs share.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Symbols(u128);

impl Symbols {
    const INPUTS: u32 = 32;
    pub const UNKNOWN: Symbols = Symbols(1 << Self::INPUTS);
    pub const VARIABLES: Symbols = Symbols(u128::MAX << (Self::INPUTS + 1));

    pub fn of(terms: &[Term]) -> Symbols {
        terms.iter().fold(Symbols(0), |all, term| all | term.symbols)
    }

    pub fn meets(self, other: Symbols) -> bool {
        self.0 & other.0 != 0
    }

    /// The number of the highest bit. There must be one.
    pub fn last(self) -> u32 {
        self.0.ilog2()
    }
}

impl BitOr for Symbols {
    type Output = Symbols;

    fn bitor(self, other: Symbols) -> Symbols {
        Symbols(self.0 | other.0)
    }
}

/// The store of the terms of one nest, and the budget for all work on them.
pub(crate) struct Algebra<'a> {
    nodes: Arena<Node<'a>>,
    /// Each term, under the hash of its operation and operands or else the next free number.
    known: RefCell<FxHashMap<u64, Term<'a>>>,
    /// What the prover has answered.
    pub(super) refuted: RefCell<FxHashMap<Vec<Term<'a>>, bool>>,
    inputs: Cell<u32>,
    variables: Cell<u32>,
    fuel: Cell<usize>,
}

pub(crate) struct Node<'a> {
    pub algebra: &'a Algebra<'a>,
    pub op: Op,
    pub operands: Vec<Term<'a>>,
    /// Holds whatever the leaves are.
    pub range: Interval,
    pub symbols: Symbols,
    /// The [`Term::bit`] of each term that a choice in it tests.
    pub(super) tested: u64,
    /// The number of nodes if none were shared, saturating.
    pub size: u32,
    /// The most operations on the way to a leaf.
    depth: u32,
    /// What the prover knows of it, once it has asked.
    pub(super) axioms: OnceCell<Vec<Term<'a>>>,
    /// Made when it is first sampled.
    pub(super) samples: OnceCell<Box<Samples>>,
    id: usize,
}

/// A whole number that depends on inputs and variables. A condition is 0 or 1.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a>(&'a Node<'a>);

impl<'a> Algebra<'a> {
    pub fn new(fuel: usize) -> Self {
        let (nodes, known, refuted, inputs) = Default::default();
        let (variables, fuel) = (Cell::new(Symbols::INPUTS), Cell::new(fuel));
        Algebra { nodes, known, refuted, inputs, variables, fuel }
    }

    /// Pays for `work`, and returns whether there was fuel for it. Once there is none, operations
    /// return anything, at once, and whatever was being solved must be thrown away.
    pub fn spend(&self, work: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(work));
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.fuel.get() == 0
    }

    /// The one term with this operation and these operands. It is not folded, unless it can have
    /// only one value.
    pub fn intern(&'a self, op: Op, operands: &[Term<'a>]) -> Term<'a> {
        if !self.spend(1 + operands.len()) && !operands.is_empty() {
            return self.int(0);
        }
        let mut key = FxBuildHasher.hash_one((&op, operands));
        while let Some(&term) = self.known.borrow().get(&key) {
            if term.op == op && term.operands == operands {
                return term;
            }
            key = key.wrapping_add(1);
        }
        let range = bounds(&op, operands);
        debug_assert!(range.min <= range.max);
        if range.min == range.max && !operands.is_empty() {
            return self.int(range.min);
        }
        let symbols = match op {
            Op::Input(..) => Symbols(1 << (self.inputs.replace(self.inputs.get() + 1) % 32)),
            Op::Variable(bit, _) => Symbols(1 << bit),
            Op::Unknown(..) => Symbols::UNKNOWN | Symbols::of(operands),
            _ => Symbols::of(operands),
        };
        let own = if let Op::Choice(_) = op { operands[0].bit() } else { 0 };
        let tested = operands.iter().fold(own, |bits, operand| bits | operand.tested);
        let size = operands.iter().fold(1, |size, operand| operand.size.saturating_add(size));
        let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            self.fuel.set(0);
        }
        let (id, operands) = (self.nodes.len(), operands.to_vec());
        let (axioms, samples) = Default::default();
        let node = Node {
            algebra: self,
            op,
            operands,
            range,
            symbols,
            tested,
            size,
            depth,
            axioms,
            samples,
            id,
        };
        let term = Term(self.nodes.alloc(node));
        self.known.borrow_mut().insert(key, term);
        term
    }

    pub fn int(&'a self, value: impl Into<Whole>) -> Term<'a> {
        let op =
            Op::Sum { weights: SmallVec::new(), constant: value.into(), denominator: Whole::ONE };
        self.intern(op, &[])
    }

    /// A value from before the loop. Both its readings are made, and share a symbol.
    pub fn input(&'a self, value: Value, format: Format) -> Term<'a> {
        let before = self.inputs.get();
        self.intern(Op::Input(value, Format { sign: format.sign.other(), ..format }), &[]);
        self.inputs.set(before);
        self.intern(Op::Input(value, format), &[])
    }

    /// A new variable.
    pub fn variable(&'a self, format: Format) -> Term<'a> {
        match self.variables.get() + 1 {
            u128::BITS => self.fuel.set(0),
            bit => self.variables.set(bit),
        }
        self.intern(Op::Variable(self.variables.get(), format), &[])
    }
}

impl<'a> Term<'a> {
    pub fn node(self) -> &'a Node<'a> {
        self.0
    }

    pub fn int(self, value: impl Into<Whole>) -> Term<'a> {
        self.algebra.int(value)
    }

    pub fn as_int(self) -> Option<&'a Whole> {
        (self.range.min == self.range.max).then_some(&self.0.range.min)
    }

    pub fn is(self, value: i32) -> bool {
        self.as_int().and_then(Whole::to_i128) == Some(value.into())
    }

    pub fn mentions(self, symbols: Symbols) -> bool {
        self.symbols.meets(symbols)
    }

    /// One of 64 bits, which terms share.
    pub(super) fn bit(self) -> u64 {
        1 << (self.id % 64)
    }

    /// The parts of `terms` that mention `symbols`, once each, operands before their users.
    pub fn parts(terms: &[Term<'a>], symbols: Symbols) -> Vec<Term<'a>> {
        Term::parts_where(terms, |part| part.mentions(symbols))
    }

    /// The same for the parts that are `wanted`. Nothing inside the others is looked at.
    pub(super) fn parts_where(
        terms: &[Term<'a>],
        wanted: impl Fn(Term<'a>) -> bool,
    ) -> Vec<Term<'a>> {
        /// Room for the parts of most terms.
        const USUAL: usize = 28;
        let (mut parts, mut stack) = (Vec::with_capacity(USUAL), Vec::with_capacity(USUAL));
        let mut seen = FxHashSet::with_capacity_and_hasher(USUAL, FxBuildHasher);
        stack.extend(terms.iter().rev().map(|&term| (term, false)));
        while let Some((term, finished)) = stack.pop() {
            if finished {
                parts.push(term);
            } else if wanted(term) && seen.insert(term) {
                stack.push((term, true));
                stack.extend(term.operands.iter().rev().map(|&operand| (operand, false)));
            }
        }
        parts
    }

    /// Rebuilds the parts that mention `symbols`, bottom up. `replace` sees each old part with its
    /// new operands, and may say what it becomes.
    pub fn rewrite(
        terms: &[Term<'a>],
        symbols: Symbols,
        replace: impl FnMut(Term<'a>, &[Term<'a>]) -> Option<Term<'a>>,
    ) -> Vec<Term<'a>> {
        Term::rewrite_where(terms, |part| part.mentions(symbols), replace)
    }

    /// The same for the parts that are `wanted`.
    pub(super) fn rewrite_where(
        terms: &[Term<'a>],
        wanted: impl Fn(Term<'a>) -> bool,
        mut replace: impl FnMut(Term<'a>, &[Term<'a>]) -> Option<Term<'a>>,
    ) -> Vec<Term<'a>> {
        if !terms.iter().any(|&term| wanted(term)) {
            return terms.to_vec();
        }
        let (mut changed, mut operands) = (FxHashMap::default(), Vec::new());
        let now = |changed: &FxHashMap<_, _>, term| *changed.get(&term).unwrap_or(&term);
        for part in Term::parts_where(terms, wanted) {
            operands.clear();
            operands.extend(part.operands.iter().map(|&operand| now(&changed, operand)));
            let new = replace(part, &operands).unwrap_or_else(|| part.with(&operands));
            if new != part {
                changed.insert(part, new);
            }
        }
        terms.iter().map(|&term| now(&changed, term)).collect()
    }

    /// Puts each of `new` in the place of the same one of `old`, all at once.
    pub fn substitute(terms: &[Term<'a>], old: &[Term<'a>], new: &[Term<'a>]) -> Vec<Term<'a>> {
        let replace = |part, _: &_| Some(new[old.iter().position(|&old| old == part)?]);
        Term::rewrite(terms, Symbols::of(old), replace)
    }

    /// The value when `old` is `new`.
    pub fn at(self, old: Term<'a>, new: Term<'a>) -> Term<'a> {
        Term::substitute(&[self], &[old], &[new])[0]
    }
}

impl<'a> Deref for Term<'a> {
    type Target = Node<'a>;

    fn deref(&self) -> &Node<'a> {
        self.0
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Term<'_> {}

impl Hash for Term<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// The order of making. It follows operands and edges, so the order of the text has no say in it.
impl Ord for Term<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl PartialOrd for Term<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
