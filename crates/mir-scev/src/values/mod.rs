//! The expression of each value, worked out when it is first asked for.
//!
//! ```text
//! %twice = shl i32 %i, 1            ; %i is {0,+,1}, so this is {0,+,2}
//! %p     = getelementptr i32, ptr %a, i32 %twice    ; the address {%a,+,8}, with the base %a
//! ```
//!
//! An expression is what a value equals whenever it is not poison. It never mentions a recurrence of
//! a loop that has been left: seen from outside, such a value is its exit value or a leaf.

mod flagged;
mod instruction;
mod opaque;
mod select;

use mir_ir::{Block, Constant, Function, Inst, Type, Value, ValueMap};
use mir_ssa::Loop;
use smallvec::SmallVec;

use crate::facts::Wraps;
use crate::loops::Stage;
use crate::{Expr, Kind, NoWrap, Opaque, Range, Scev, WhyNoWrap};

/// A value whose expression would have more nodes than this is a leaf.
pub(crate) const MAX_SIZE: u32 = 160;
/// An exit value with more nodes than this is hidden from the code after the loop.
const MAX_EXIT_SIZE: u32 = 16;

/// Some entries of a phi.
pub(crate) type Entries = SmallVec<[(Block, Value); 4]>;

/// What is known of an integer or a pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Info {
    pub expr: Expr,
    /// The pointer that this one is derived from.
    pub base: Option<Value>,
    /// Whether the expression is right only because of some poison flag.
    pub relies_on_flags: bool,
    /// The ways in which its recurrence has not wrapped if the value has never been poison so far.
    /// That is about the trips of the recurrence's own loop.
    pub steady: Wraps,
    /// Whether it stays poison once it is, so that `steady` holds whenever it is not.
    pub remembers_poison: bool,
    pub opaque: Option<Opaque>,
}

impl From<Expr> for Info {
    fn from(expr: Expr) -> Self {
        let (base, steady, opaque) = Default::default();
        Self { expr, base, relies_on_flags: false, steady, remembers_poison: false, opaque }
    }
}

/// The values that have been worked out.
pub(crate) struct Values {
    /// Indices into `known`.
    places: ValueMap<u32>,
    known: Vec<Known>,
}

/// An answer, which stands for as long as a loop is in the same stage.
struct Known {
    info: Info,
    changes_with: Option<Loop>,
    stage: Stage,
}

impl Values {
    pub fn new(function: &Function, expected: usize) -> Self {
        let places = ValueMap::filled(u32::MAX, function.value_capacity());
        Self { places, known: Vec::with_capacity(expected) }
    }
}

impl Scev<'_> {
    /// What `value` equals whenever it is not poison; for a pointer, its address. `None` for a value
    /// of any other type.
    ///
    /// ```
    #[doc = include_str!("../doc_setup.txt")]
    /// let next = scev.expr(value("next")).unwrap();
    /// assert_eq!(scev.as_affine(next, l), Some([scev.int(32, 3), scev.int(32, 3)]));
    /// ```
    pub fn expr(&self, value: Value) -> Option<Expr> {
        self.try_info(value).map(|info| info.expr)
    }

    /// The pointer from which `value` is derived by `getelementptr`, which may be itself.
    pub fn base(&self, value: Value) -> Option<Value> {
        self.try_info(value)?.base
    }

    /// Whether `value` could differ from its expression if the poison flags of the instructions under
    /// it were dropped, as the `sext` of a counter with an `nsw` increment could.
    #[doc(hidden)]
    pub fn relies_on_flags(&self, value: Value) -> bool {
        self.try_info(value).is_some_and(|info| info.relies_on_flags)
    }

    /// Why the expression of `value` is just that value, if it is.
    pub fn why_opaque(&self, value: Value) -> Option<Opaque> {
        let why = self.try_info(value)?.opaque?;
        // A phi that stays unsolved is not analysed again, so the solver has the later word.
        Some(self.header_phis.get(&value).and_then(|solution| solution.err()).unwrap_or(why))
    }

    /// Whether some expression may have `value` as a leaf with a range. An inner loop keeps a value
    /// of the outer one as such a leaf, even if that value is solved afterwards.
    #[doc(hidden)]
    pub fn may_be_leaf(&self, value: Value) -> bool {
        self.why_opaque(value).is_some()
            || self.ranged_leaves.borrow()[value]
            || !self.function.promises(value).ranges.is_empty()
    }

    /// The values that `value` can have besides poison.
    pub fn value_range(&self, value: Value) -> Option<Range> {
        let expr = self.expr(value)?;
        Some(self.own_bounds(value).map_or_else(|| self.range(expr).clone(), |bounds| bounds.range))
    }

    /// Why the expression of `value` has not wrapped whenever `value` is not poison. That may be said
    /// of a counter and not of its twin, so it justifies rewriting the uses of this value alone.
    pub fn value_no_wrap(&self, value: Value, kind: NoWrap) -> Option<WhyNoWrap> {
        let shared = self.no_wrap(self.expr(value)?, kind);
        shared.or_else(|| self.own_bounds(value)?.wraps.get(kind))
    }

    fn own_bounds(&self, value: Value) -> Option<crate::facts::Bounds> {
        let info = self.info(value);
        let Kind::Recurrence(l) = *self.kind(info.expr) else { return None };
        info.steady.any()?;
        let own = match self.never_poison(value, l) {
            Some(why) => info.steady.because(why),
            None => info.remembers_poison.then_some(info.steady)?,
        };
        let is_news = !self.bounds(info.expr).wraps.includes(own);
        is_news.then(|| self.recurrence_bounds(info.expr, l, own))
    }

    /// The width of the expressions of this type.
    pub(crate) fn width_of(&self, ty: Type) -> Option<u32> {
        match ty {
            Type::Ptr(space) => Some(self.function.context().layout().index_width(space)),
            _ => ty.int_width(),
        }
    }

    fn try_info(&self, value: Value) -> Option<Info> {
        self.width_of(self.function.ty(value)).map(|_| self.info(value))
    }

    #[inline]
    fn known_info(&self, value: Value) -> Option<Info> {
        let values = self.values.borrow();
        let known = values.known.get(values.places[value] as usize)?;
        (known.stage == self.stage(known.changes_with)).then_some(known.info)
    }

    #[inline]
    fn is_known(&self, value: Value) -> bool {
        self.known_info(value).is_some()
    }

    fn remember_info(&self, value: Value, info: Info) {
        // No fact about a loop tells more of what is loaded in it.
        let is_final = matches!(info.opaque, Some(Opaque::Memory | Opaque::Call));
        let changes_with = self.loop_of(value).filter(|_| !is_final);
        let Values { places, known } = &mut *self.values.borrow_mut();
        places[value] = known.len() as u32;
        known.push(Known { info, changes_with, stage: self.stage(changes_with) });
    }

    /// What is known of `value`, an integer or pointer, where it is defined.
    #[inline]
    pub(crate) fn info(&self, value: Value) -> Info {
        self.known_info(value).unwrap_or_else(|| self.work_out(value))
    }

    /// Operands come first, on a stack of our own: a chain may be as long as the function.
    fn work_out(&self, value: Value) -> Info {
        let mut stack = SmallVec::<[(Value, bool); 16]>::new();
        let (mut next, mut is_ready) = (value, false);
        loop {
            if self.is_known(next) {
                // It was on the stack more than once.
            } else if !is_ready {
                stack.push((next, true));
                self.visit_inputs(next, |input| {
                    let is_number = || self.width_of(self.function.ty(input)).is_some();
                    if !self.is_known(input) && is_number() && self.is_reached(input) {
                        stack.push((input, false));
                    }
                });
            } else {
                self.remember_info(next, self.analyse(next));
            }
            let Some(waiting) = stack.pop() else { break };
            (next, is_ready) = waiting;
        }
        self.known_info(value).expect("the first on the stack is the last to be analysed")
    }

    /// Visits the values that [`Scev::analyse`] may ask about, the last first.
    fn visit_inputs(&self, value: Value, mut visit: impl FnMut(Value)) {
        let function = self.function;
        let Some(block) = function.block_of(value).filter(|&block| self.flow.is_reachable(block))
        else {
            return;
        };
        let (mut test, mut operands): (_, &[Value]) = (None, &[]);
        match function.inst(value) {
            Some(Inst::Phi(phi)) if self.flow.loop_headed_by(block).is_none() => {
                let entries = self.forward_entries(phi, block).unwrap_or_default();
                entries.iter().rev().for_each(|&(_, entry)| visit(entry));
                test = self.deciding_branch(&entries, block).map(|(test, _)| test);
            }
            Some(&Inst::ExtractValue(pair, 0))
                if function.inst(pair).and_then(Inst::checked_op).is_some() =>
            {
                operands = function.operands(pair)
            }
            Some(Inst::Select([condition, arms @ ..])) => {
                (test, operands) = (Some(*condition), arms)
            }
            Some(
                inst @ (Inst::Binary(..) | Inst::Cast(..) | Inst::Gep(..) | Inst::Intrinsic(..)),
            ) => operands = inst.operands(),
            _ => {}
        }
        operands.iter().rev().chain(&test).for_each(|&input| visit(input));
        if let Some([a, b]) = test.and_then(|test| self.compared_by(test)) {
            [b, a].into_iter().for_each(visit);
        }
    }

    /// Whether the sweep has come to the loop of `value`.
    pub(crate) fn is_reached(&self, value: Value) -> bool {
        self.loop_of(value).is_none_or(|l| self.is_entered(l))
    }

    fn analyse(&self, value: Value) -> Info {
        let function = self.function;
        let width = self.width_of(function.ty(value)).unwrap_or(1);
        let pointer = |expr: Expr| Info { base: Some(value), ..expr.into() };
        let translated = match (function.as_constant(value), function.block_of(value)) {
            (Some(Constant::Int(int)), _) => Ok(self.constant(int.clone()).into()),
            (Some(Constant::Zero), _) => Ok(pointer(self.int(width, 0))),
            (Some(&Constant::Address(global, offset)), _) => Ok(pointer(
                self.offset(self.intern(Kind::Global(global), &[], width), offset.into()),
            )),
            (_, None) => Err(Opaque::Input),
            (_, Some(block)) if !self.flow.is_reachable(block) => Err(Opaque::Unreachable),
            _ if self.function.has_undef_operand(value) => Err(Opaque::Undef),
            (_, Some(block)) => self.translate(value, block, width),
        };
        match translated {
            Ok(info) if self.size(info.expr) <= MAX_SIZE => info,
            Ok(info) => {
                self.opaque(value, Opaque::TooLarge, || Some(self.range(info.expr).clone()))
            }
            Err(why) => self.opaque(value, why, || self.opaque_range(value, why, width)),
        }
    }

    /// What is known of `value` where `block` uses it.
    pub(crate) fn seen_from(&self, value: Value, block: Block) -> Info {
        self.seen_via(value, block, None)
    }

    /// The same for a phi in `block` that takes `value` `via` a predecessor.
    pub(crate) fn seen_via(&self, value: Value, block: Block, via: Option<Block>) -> Info {
        if !self.is_reached(value) {
            return self.opaque(value, Opaque::LoopResult, || None);
        }
        let mut info = self.info(value);
        let is_left = |l: &Loop| !self.flow.contains(*l, block);
        if self.loop_of(value).filter(is_left).is_none() {
            return info;
        }
        let hidden = || match self.why_opaque(value) {
            Some(_) => self.info(value),
            None => self.opaque(value, Opaque::LoopResult, || self.value_range(value)),
        };
        if info.base.and_then(|base| self.loop_of(base)).filter(is_left).is_some() {
            return hidden();
        }
        while let Some(l) = self.term(info.expr).home.filter(is_left) {
            // With a symbolic step, `a + step * 0` could be poison where `a` is not.
            let is_safe = self
                .as_affine(info.expr, l)
                .is_some_and(|[_, step]| self.as_constant(step).is_some());
            let exiting = via.filter(|&via| self.flow.contains(l, via));
            match self.last_value(value, info.expr, l, exiting) {
                Ok(last) if self.size(last) <= if is_safe { MAX_EXIT_SIZE } else { 0 } => {
                    info.expr = last
                }
                Ok(last) if self.as_constant(last).is_some() => info.expr = last,
                _ => return hidden(),
            }
        }
        Info { base: info.base, relies_on_flags: info.relies_on_flags, ..info.expr.into() }
    }

    /// `value` as a leaf, whatever else is known of it.
    #[doc(hidden)]
    pub fn leaf(&self, value: Value) -> Option<Expr> {
        let info = self.try_info(value)?;
        if info.opaque.is_some() || self.function.as_constant(value).is_some() {
            return Some(info.expr);
        }
        Some(self.opaque(value, Opaque::LoopResult, || self.value_range(value)).expr)
    }

    pub(crate) fn value_range_or_full(&self, value: Value) -> Range {
        self.value_range(value).unwrap_or_else(|| Range::full(1))
    }

    pub(crate) fn loop_of(&self, value: Value) -> Option<Loop> {
        self.flow.loop_of(self.function.block_of(value)?)
    }
}
