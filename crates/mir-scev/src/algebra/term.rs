//! The table of terms. Each is stored once and never changes.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use mir_ir::{Block, Definition, GlobalId, Id, Int, Intrinsic, Sign, Value};
use mir_ssa::Loop;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::Scev;
use crate::facts::TermMemo;
use crate::shelf::Shelf;

/// An integer modulo 2^w, as a function of some values and of how far some loops have come.
///
/// It means something only to the [`Scev`] that made it. Equal ids are equal expressions. Ids have
/// no order, since that would tell which was asked for first; see [`Scev::order`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expr(u32);

impl Id for Expr {
    fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) type Exprs = SmallVec<[Expr; 4]>;

/// A copy of a few expressions, without the call of `memcpy` that copying a slice takes.
#[inline]
pub(super) fn exprs(items: &[Expr]) -> Exprs {
    match *items {
        [] => Exprs::new(),
        [a] => Exprs::from_buf_and_len([a; 4], 1),
        [a, b] => Exprs::from_buf_and_len([a, b, b, b], 2),
        _ => Exprs::from_slice(items),
    }
}

/// The operation at the root of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A number.
    Constant(Int),
    /// A value that is not looked into. A pointer stands for its address.
    Value(Value),
    /// The address of a global.
    Global(GlobalId),
    /// The low bits of the operand.
    Trunc,
    /// The operand in more bits.
    Extend(Sign),
    /// The sum of two or more operands. A constant comes first.
    Add,
    /// The product of two or more operands. A constant comes first.
    Mul,
    /// The unsigned quotient. A divisor of zero counts as one.
    UDiv,
    /// The remainder of [`Kind::UDiv`].
    URem,
    /// The greatest operand.
    Max(Sign),
    /// The least operand.
    Min(Sign),
    /// The least operand, unsigned, where those after a zero may be poison.
    MinSeq,
    /// A count of the operand's bits.
    CountBits(BitCount),
    /// `{a,+,b,+,c}`: on iteration `k` of the loop, `a + b*k + c*k*(k-1)/2`. No operand varies in it.
    Recurrence(Loop),
}

/// Which bits are counted. Zero has as many leading and trailing zeros as it has bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BitCount {
    /// `ctpop`
    Ones,
    /// `ctlz`
    LeadingZeros,
    /// `cttz`
    TrailingZeros,
}

impl BitCount {
    /// The intrinsic that counts them.
    pub fn intrinsic(self) -> Intrinsic {
        match self {
            Self::Ones => Intrinsic::CtPop,
            Self::LeadingZeros => Intrinsic::Ctlz,
            Self::TrailingZeros => Intrinsic::Cttz,
        }
    }

    pub(crate) fn of(self, int: &Int) -> Int {
        let count = match self {
            Self::Ones => int.count_ones(),
            Self::LeadingZeros => int.leading_zeros(),
            Self::TrailingZeros => int.trailing_zeros(),
        };
        Int::new(int.width(), count.into())
    }
}

/// An expression, with what is worked out once when it is made.
pub(crate) struct Term {
    kind: Kind,
    operands: Exprs,
    width: u32,
    size: u32,
    pub height: u32,
    /// The position of the block from which on it has a value.
    pub scope: u32,
    /// The innermost loop in which it varies.
    pub home: Option<Loop>,
    /// A bit for each leaf and loop in it. Terms with no bit in common have no part in common.
    pub signature: u64,
    pub memo: TermMemo,
}

pub(crate) fn signature_bit(id: impl Id) -> u64 {
    1 << (id.index() % 64)
}

pub(crate) struct Terms {
    terms: Shelf<Term>,
    ids: RefCell<HashTable<(u64, Expr)>>,
    /// What the sums and the products of two operands have folded to.
    folds: [RefCell<FxHashMap<[Expr; 2], Expr>>; 2],
}

impl Terms {
    pub fn with_capacity(terms: usize) -> Self {
        let folds = || RefCell::new(FxHashMap::with_capacity_and_hasher(terms / 3, FxBuildHasher));
        Self {
            terms: Shelf::default(),
            ids: HashTable::with_capacity(terms).into(),
            folds: [folds(), folds()],
        }
    }
}

impl Scev<'_> {
    #[inline]
    pub(crate) fn term(&self, e: Expr) -> &Term {
        &self.terms.terms[e.0]
    }

    pub(crate) fn term_count(&self) -> u32 {
        self.terms.terms.len()
    }

    /// The term with exactly these parts, which is no constant. The caller has done the folding.
    pub(crate) fn intern(&self, kind: Kind, operands: &[Expr], width: u32) -> Expr {
        let hash = FxBuildHasher.hash_one((&kind, operands, width));
        let is_same = |term: &Term| {
            term.kind == kind && term.width == width && term.operands.iter().eq(operands)
        };
        self.find(hash, is_same).unwrap_or_else(|| self.add_term(hash, kind, operands, width))
    }

    #[inline]
    fn find(&self, hash: u64, is_same: impl Fn(&Term) -> bool) -> Option<Expr> {
        let ids = self.terms.ids.borrow();
        ids.find(hash, |&(other, e)| other == hash && is_same(self.term(e))).map(|&(_, e)| e)
    }

    fn add_term(&self, hash: u64, kind: Kind, operands: &[Expr], width: u32) -> Expr {
        let (block, signature) = match kind {
            Kind::Value(value) => (self.function.block_of(value), signature_bit(value)),
            Kind::Global(global) => (None, signature_bit(global)),
            Kind::Recurrence(l) => (Some(self.flow.header(l)), signature_bit(l)),
            _ => (None, 0),
        };
        let mut term = Term {
            kind,
            operands: exprs(operands),
            width,
            size: 1,
            height: 1,
            scope: block.map_or(0, |block| self.flow.position(block)),
            home: block.and_then(|block| self.flow.loop_of(block)),
            signature,
            memo: TermMemo::default(),
        };
        for operand in operands.iter().map(|&operand| self.term(operand)) {
            term.size = term.size.saturating_add(operand.size);
            term.height = term.height.max(operand.height + 1);
            term.signature |= operand.signature;
            if operand.scope > term.scope {
                (term.scope, term.home) = (operand.scope, operand.home);
            }
        }
        let e = Expr(self.terms.terms.push(term));
        self.terms.ids.borrow_mut().insert_unique(hash, (hash, e), |&(hash, _)| hash);
        e
    }

    /// The sum or product that `fold` makes of `operands`. It uses no fact, so it never changes.
    #[inline]
    pub(super) fn remembered(
        &self,
        kind: Kind,
        operands: [Expr; 2],
        fold: impl FnOnce() -> Expr,
    ) -> Expr {
        let folds = &self.terms.folds[usize::from(matches!(kind, Kind::Mul))];
        let known = folds.borrow().get(&operands).copied();
        known.unwrap_or_else(|| {
            assert_eq!(self.width(operands[0]), self.width(operands[1]), "operands have one width");
            let folded = fold();
            folds.borrow_mut().insert(operands, folded);
            folded
        })
    }

    /// The operation at the root of `e`.
    #[inline]
    pub fn kind(&self, e: Expr) -> &Kind {
        &self.term(e).kind
    }

    /// The operands of that operation.
    #[inline]
    pub fn operands(&self, e: Expr) -> &[Expr] {
        &self.term(e).operands
    }

    /// The number of bits in `e`.
    #[inline]
    pub fn width(&self, e: Expr) -> u32 {
        self.term(e).width
    }

    /// The number of nodes in `e`, written out as a tree.
    #[doc(hidden)]
    pub fn size(&self, e: Expr) -> u32 {
        self.term(e).size
    }

    /// The number, if `e` is a constant.
    #[inline]
    pub fn as_constant(&self, e: Expr) -> Option<&Int> {
        if let Kind::Constant(int) = self.kind(e) { Some(int) } else { None }
    }

    pub(crate) fn is_zero(&self, e: Expr) -> bool {
        self.as_constant(e).is_some_and(Int::is_zero)
    }

    /// The expression for a number.
    pub fn constant(&self, int: Int) -> Expr {
        // Half of all lookups are for numbers, which need no look at operands.
        let (hash, width) = (FxBuildHasher.hash_one(&int), int.width());
        self.find(hash, |term| matches!(&term.kind, Kind::Constant(own) if *own == int))
            .unwrap_or_else(|| self.add_term(hash, Kind::Constant(int), &[], width))
    }

    /// The expression for `value` modulo 2^width.
    pub fn int(&self, width: u32, value: i128) -> Expr {
        self.constant(Int::new(width, value))
    }

    /// The latest block that defines a leaf of `e` or heads a loop of it; else the entry.
    #[doc(hidden)]
    pub fn scope(&self, e: Expr) -> Block {
        let order = self.flow.order();
        *order.get(self.term(e).scope as usize).unwrap_or(&order[0])
    }

    /// Whether `e` has its value before `l` is entered, and so keeps it throughout. `e` must be
    /// usable in `l`: for a value on a path that never gets there, the answer means nothing.
    ///
    /// One comparison decides, since the leaves of an expression dominate its use and a loop's
    /// blocks follow its header.
    #[inline]
    pub fn is_invariant(&self, e: Expr, l: Loop) -> bool {
        self.term(e).scope < self.flow.position(self.flow.header(l))
    }

    /// In a debug build, panics unless the `operands` of one operation have one width.
    #[inline]
    pub(crate) fn expect_one_width(&self, operands: &[Expr]) {
        debug_assert!(
            operands.array_windows().all(|&[a, b]| self.width(a) == self.width(b)),
            "the operands have one width"
        );
    }

    /// Calls `visit` on each part of `e`, and looks inside those for which it says so.
    pub(crate) fn walk(&self, e: Expr, mut visit: impl FnMut(Expr) -> bool) {
        /// Up to this size, visiting a shared part twice is quicker than remembering it.
        const SMALL: u32 = 16;
        let (mut stack, mut seen) = (Exprs::from_slice(&[e]), FxHashSet::default());
        let is_small = self.size(e) <= SMALL;
        while let Some(part) = stack.pop() {
            if visit(part) {
                let operands = self.operands(part).iter().rev().copied();
                stack.extend(operands.filter(|&e| is_small || seen.insert(e)));
            }
        }
    }

    /// The order of operands: by kind, then by place in the program, and never by id.
    #[doc(hidden)]
    pub fn order(&self, a: Expr, b: Expr) -> Ordering {
        if a == b {
            return Ordering::Equal;
        }
        let (x, y) = (self.term(a), self.term(b));
        let outside = (self.rank(&x.kind), x.width).cmp(&(self.rank(&y.kind), y.width));
        outside.then_with(|| match (&x.kind, &y.kind) {
            (Kind::Constant(x), Kind::Constant(y)) => x.compare(y, Sign::Unsigned),
            (&Kind::Value(x), &Kind::Value(y)) => self.place(x).cmp(&self.place(y)),
            _ => match x.operands.iter().zip(&y.operands).find(|(x, y)| x != y) {
                Some((&x, &y)) => self.order(x, y),
                None => x.operands.len().cmp(&y.operands.len()),
            },
        })
    }

    pub(crate) fn sort(&self, operands: &mut [Expr]) {
        operands.sort_unstable_by(|&a, &b| self.order(a, b));
    }

    fn rank(&self, kind: &Kind) -> (u8, usize) {
        match *kind {
            Kind::Constant(_) => (0, 0),
            Kind::Trunc => (1, 0),
            Kind::Extend(sign) => (2, sign as usize),
            Kind::Add => (3, 0),
            Kind::Mul => (4, 0),
            Kind::UDiv => (5, 0),
            Kind::URem => (5, 1),
            Kind::Recurrence(l) => (6, l.index()),
            Kind::Max(sign) => (7, sign as usize),
            Kind::Min(sign) => (8, sign as usize),
            Kind::MinSeq => (9, 0),
            Kind::CountBits(count) => (10, count as usize),
            Kind::Value(value) => (11, self.function.ty(value).is_ptr().into()),
            Kind::Global(global) => (12, global.index()),
        }
    }

    /// Where `value` is defined: constants by their spelling, then parameters, then instructions.
    fn place(&self, value: Value) -> (u64, u32, String) {
        match (self.function.definition(value), self.function.block_of(value)) {
            (&Definition::Parameter(index), _) => (1, index as u32, String::new()),
            (_, Some(block)) => {
                let mut lines = self.lines.borrow_mut();
                if lines[value] == 0 {
                    for (line, (inst, _)) in (1..).zip(self.function.insts(block)) {
                        lines[inst] = line;
                    }
                }
                (2 + u64::from(self.flow.position(block)), lines[value], String::new())
            }
            _ => (0, 0, self.function.spell_constant(value)),
        }
    }

    /// The operands of those `items` that are of this `kind`, and the other items themselves.
    pub(crate) fn flatten(&self, items: &[Expr], kind: &Kind) -> Exprs {
        let mut flat = Exprs::new();
        for &item in items {
            if self.kind(item) == kind {
                flat.extend_from_slice(self.operands(item));
            } else {
                flat.push(item);
            }
        }
        flat
    }

    /// Joins folded `operands` by a commutative operation; one alone stands for itself.
    pub(crate) fn join(&self, kind: Kind, mut operands: Exprs) -> Expr {
        self.sort(&mut operands);
        self.join_sorted(kind, &operands)
    }

    /// The same for `operands` that are in order.
    pub(super) fn join_sorted(&self, kind: Kind, operands: &[Expr]) -> Expr {
        match *operands {
            [only] => only,
            _ => self.intern(kind, operands, self.width(operands[0])),
        }
    }
}
