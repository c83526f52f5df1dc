//! Which values new code may use without spreading poison or `undef`.
//!
//! ```text
//! %sum = phi [ 0, %entry ], [ %next, %loop ]    ; 0 after no trips, even if %step is poison
//! %next = add %sum, %step                       ; so its exit value is %trips * freeze(%step)
//! ```
//!
//! Equal expressions are not interchangeable values: a replacement may be poison only where the
//! original is. So a value may be used as it is for one of three reasons. It *dooms* the original,
//! which is poison whenever it is. It is *vouched* for, since an instruction that has run would have
//! been undefined otherwise. Or it is made from such values by operations that create no poison.

use mir_ir::{BinaryOp, Block, Constant, Function, Inst, Int, Place, Value, ValueMap};
use mir_ssa::{Flow, Loop};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::terms::Expansion;
use super::{Expander, OldFlags};
use crate::Refusal;
use crate::plan::{Op, Spot};

/// How many values one walk over operands visits.
const FUEL: u32 = 64;
/// How many dominating blocks are asked to vouch for a value.
const WITNESSES: usize = 16;

/// When the result of an expansion may be poison.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Poison {
    /// On no defined run.
    Never,
    /// Only where this old value is.
    Like(Value),
}

/// What is known of poison in the old function, found on demand.
#[derive(Default)]
pub(super) struct Evidence {
    /// For each value whose poison makes a block undefined, the first instruction that it does so.
    demands: FxHashMap<Block, FxHashMap<Value, Value>>,
    may_be_undef: Option<ValueMap<bool>>,
}

/// Where a result will be used, and the values whose poison does no harm there.
pub(crate) struct Tolerance {
    pub spot: Spot,
    pub dooming: FxHashSet<Value>,
}

/// Whether a value that is made from an instruction equals its expression without that one's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reliance {
    /// It does: only arithmetic modulo 2^w lies between them.
    Free,
    /// It may not: a leaf or a fold between them has used ranges, which may rest on the flags.
    Needed,
}

/// The state of [`Expander::flags_in_the_way`].
struct Inquiry<'t> {
    tolerance: &'t Tolerance,
    flagged: Vec<(Value, Reliance)>,
    /// That of the value which is being examined.
    reliance: Reliance,
    /// What dooms the original on the trips that the back edges crossed so far lead to.
    later: Vec<Value>,
    /// The phis that are taken to be clean while their entries are examined, with their horizons.
    assumed: SmallVec<[(Value, Block, Reliance); 4]>,
    fuel: u32,
}

/// The operands whose poison always reaches `value`.
fn sources(flow: &Flow, value: Value, fuel: &mut u32) -> SmallVec<[Value; 4]> {
    let (function, Some(inst)) = (flow.function(), flow.function().inst(value)) else {
        return SmallVec::new();
    };
    match (inst, header_entries(flow, value)) {
        // Poison that enters a cycle stays in it.
        (_, Some((_, [start, back]))) if spreads(flow, value, back, fuel) => [start][..].into(),
        (Inst::Phi(_), _) => only_entry(function, value).into_iter().collect(),
        _ => inst.poison_sources().into(),
    }
}

/// Whether `to` is poison whenever the header phi `from` is.
fn spreads(flow: &Flow, from: Value, to: Value, fuel: &mut u32) -> bool {
    let position = |value| flow.function().block_of(value).map(|block| flow.position(block));
    if from == to || *fuel == 0 || position(to) < position(from) {
        return from == to;
    }
    *fuel -= 1;
    sources(flow, to, fuel).into_iter().any(|source| spreads(flow, from, source, fuel))
}

/// Visits `value` and what dooms it, nearest first. `is_new` prunes the walk.
fn visit_dooming(flow: &Flow, value: Value, mut is_new: impl FnMut(Value) -> bool) {
    let mut queue = SmallVec::<[Value; 16]>::from_slice(&[value]);
    let mut next = 0;
    while let Some(&value) = queue.get(next).filter(|_| next < FUEL as usize) {
        next += 1;
        if flow.function().as_int(value).is_none() && is_new(value) {
            queue.extend(sources(flow, value, &mut { FUEL }));
        }
    }
}

/// The one value that arrives at `phi` by every edge.
pub(crate) fn only_entry(function: &Function, phi: Value) -> Option<Value> {
    let (first, rest) = function.operands(phi).split_first()?;
    rest.iter().all(|other| other == first).then_some(*first)
}

/// The loop of a header phi, with what arrives from before it and from its latch.
pub(crate) fn header_entries(flow: &Flow, phi: Value) -> Option<(Loop, [Value; 2])> {
    let entries = flow.function().phi(phi)?;
    let l = flow.loop_headed_by(flow.function().block_of(phi)?)?;
    Some((l, [entries.get(flow.entering(l)?)?, entries.get(flow.latch(l)?)?]))
}

pub(super) fn is_safe_shift(amount: &Int) -> bool {
    amount.to_u64().is_some_and(|bits| bits < amount.width().into())
}

/// Whether `value` is poison only through an operand or a flag.
fn only_passes_poison_on(function: &Function, value: Value, inst: &Inst) -> bool {
    match *inst {
        Inst::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, [_, amount]) => {
            function.as_int(amount).is_some_and(is_safe_shift)
        }
        Inst::Binary(..) | Inst::ICmp(..) | Inst::Cast(..) | Inst::Gep(..) | Inst::Select(_) => {
            true
        }
        Inst::Intrinsic(intrinsic, ..) => {
            let promises = function.promises(value);
            intrinsic.picks().is_some() && promises.ranges.is_empty() && !promises.has_unmodelled
        }
        Inst::Phi(_) => function.operands(value).len() <= FUEL as usize,
        _ => false,
    }
}

/// The values that a literal `undef` can reach, and which may therefore differ at each use.
pub(crate) fn find_undef(flow: &Flow) -> ValueMap<bool> {
    let function = flow.function();
    if !function.may_have_undef() {
        return ValueMap::default();
    }
    let is_undef = |&value: &Value| function.as_constant(value).is_some_and(Constant::holds_undef);
    let operands = function.all_insts().flat_map(|(_, inst)| inst.operands());
    let mut pending: Vec<Value> = operands.copied().filter(is_undef).collect();
    let mut reached = ValueMap::default();
    while let Some(value) = pending.pop() {
        let fixes =
            matches!(function.inst(value), Some(Inst::Freeze(_) | Inst::Load(..) | Inst::Call(_)));
        if !fixes && !std::mem::replace(&mut reached[value], true) {
            pending.extend(flow.users(value));
        }
    }
    reached
}

impl Expander<'_> {
    /// Whether `value` can be used as it is.
    pub fn is_tolerated(&mut self, value: Value, tolerance: &Tolerance) -> bool {
        self.flags_in_the_way(value, tolerance).is_some_and(|flagged| flagged.is_empty())
    }

    /// The leaf `value`, frozen if it has to be.
    ///
    /// An expression is right for each number in the range of a poison leaf, since its folds may have
    /// used that range. A `freeze` can give a number outside it.
    pub(super) fn tolerated(&mut self, value: Value, tolerance: &Tolerance) -> Expansion {
        if self.is_tolerated(value, tolerance) {
            return Ok(self.current(value.into()));
        }
        let has_range = self.scev.leaf(value).is_some_and(|leaf| !self.scev.range(leaf).is_full());
        if has_range && !self.cancelling.contains(&value) {
            return Err(Refusal::MayBePoison);
        }
        let frozen = self.emit(Op::Freeze, &[value.into()], Place::Before(tolerance.spot.before));
        self.name_after(frozen, value, ".fixed");
        Ok(frozen)
    }

    pub fn tolerance(&self, place: Place, poison: Poison) -> Tolerance {
        let mut dooming = FxHashSet::default();
        if let Poison::Like(original) = poison {
            visit_dooming(self.flow, original, |value| dooming.insert(value));
        }
        Tolerance { spot: self.spot(place), dooming }
    }

    /// The values from outside `l` that doom the original from the second trip on, as a step does.
    pub(super) fn dooming_later(&self, tolerance: &Tolerance, l: Loop) -> FxHashSet<Value> {
        let (flow, mut later) = (self.flow, FxHashSet::default());
        let phis = tolerance.dooming.iter().filter_map(|&phi| header_entries(flow, phi));
        for (_, [_, back]) in phis.filter(|&(around, _)| around == l) {
            let mut seen = FxHashSet::default();
            visit_dooming(flow, back, |value| seen.insert(value));
            later.extend(seen);
        }
        later.retain(|&value| self.function.block_of(value).is_none_or(|b| !flow.contains(l, b)));
        later
    }

    /// The instructions whose flags alone can make `value` poison where that does harm. `None` if
    /// something else can too.
    pub(super) fn flags_in_the_way(
        &mut self,
        value: Value,
        tolerance: &Tolerance,
    ) -> Option<Vec<(Value, Reliance)>> {
        if self.may_be_undef()[value] {
            return None;
        }
        let mut inquiry = Inquiry {
            tolerance,
            flagged: Vec::new(),
            reliance: Reliance::Free,
            later: Vec::new(),
            assumed: SmallVec::new(),
            fuel: FUEL,
        };
        self.is_clean(value, tolerance.spot, None, &mut inquiry).then_some(inquiry.flagged)
    }

    /// Whether `value`, as seen from `spot`, does no harm once the flags found under it are gone.
    ///
    /// Behind a phi a value may belong to an earlier trip. `horizon` is the earliest block whose
    /// phi has been crossed, and only what precedes it is still what the tolerance speaks of.
    fn is_clean(
        &mut self,
        value: Value,
        spot: Spot,
        horizon: Option<Block>,
        inquiry: &mut Inquiry,
    ) -> bool {
        let (flow, function) = (self.flow, self.function);
        if let Some(constant) = function.as_constant(value) {
            return matches!(constant, Constant::Int(_) | Constant::Zero | Constant::Address(_, 0))
                || inquiry.tolerance.dooming.contains(&value);
        }
        let home = function.block_of(value);
        let is_current = home.zip(horizon).is_none_or(|(a, b)| a != b && flow.dominates(a, b));
        let dooms = is_current
            && (inquiry.tolerance.dooming.contains(&value) || inquiry.later.contains(&value));
        // Another edit may drop the flags under it, and the original is then no longer poison.
        let may_be_cured =
            inquiry.reliance == Reliance::Needed && self.old_flags == OldFlags::MayDrop;
        let is_never_poison = function.promises(value).noundef
            || matches!(function.inst(value), Some(Inst::Freeze(_) | Inst::Alloca(..)));
        let mut is_vouched_for = || {
            is_current && self.is_vouched_for(value, inquiry.tolerance.spot)
                || horizon.is_some() && self.is_vouched_for(value, spot)
        };
        if is_never_poison || dooms && !may_be_cured || is_vouched_for() {
            return true;
        }
        let Some((inst, home)) = function.inst(value).zip(home) else { return dooms };
        if !only_passes_poison_on(function, value, inst) {
            return dooms;
        }
        if inquiry.fuel == 0 {
            return false;
        }
        inquiry.fuel -= 1;

        let outer = inquiry.reliance;
        if !self.is_modular(value, inst) {
            inquiry.reliance = Reliance::Needed;
        }
        if !function.flags(value).is_empty() {
            inquiry.flagged.push((value, inquiry.reliance));
        }
        let is_clean = match inst {
            Inst::Phi(_) => self.is_clean_phi(value, home, horizon, inquiry),
            _ => inst
                .operands()
                .iter()
                .all(|&operand| self.is_clean(operand, spot, horizon, inquiry)),
        };
        inquiry.reliance = outer;
        is_clean
    }

    /// Whether the expression of `value` follows from those of its operands by sums and products.
    fn is_modular(&self, value: Value, inst: &Inst) -> bool {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let scev = self.scev;
        let Some(expr) = scev.expr(value).filter(|_| !scev.may_be_leaf(value)) else {
            return false;
        };
        let is_as_wide = |&operand: &Value| {
            self.function.as_int(operand).is_some()
                || scev.expr(operand).is_some_and(|own| scev.width(own) == scev.width(expr))
        };
        matches!(inst, Inst::Binary(Add | Sub | Mul | Shl, _) | Inst::Phi(_))
            || matches!(inst, Inst::Gep(_, operands) if operands.iter().all(is_as_wide))
    }

    fn is_clean_phi(
        &mut self,
        phi: Value,
        home: Block,
        horizon: Option<Block>,
        inquiry: &mut Inquiry,
    ) -> bool {
        let flow = self.flow;
        let horizon = horizon.map_or(home, |horizon| flow.common_dominator(horizon, home));
        if inquiry.assumed.contains(&(phi, horizon, inquiry.reliance)) {
            return true;
        }
        inquiry.assumed.push((phi, horizon, inquiry.reliance));
        let is_clean = flow.predecessors(home).iter().all(|&from| {
            let entry = self.function.phi(phi).and_then(|entries| entries.get(from));
            let spot = self.spot(Place::End(from));
            let Some(entry) = entry else { return false };
            // What comes round the back edge is used on a later trip, where a step dooms too.
            let known = inquiry.later.len();
            if let Some(l) =
                flow.loop_headed_by(home).filter(|&l| horizon == home && flow.contains(l, from))
            {
                inquiry.later.extend(self.dooming_later(inquiry.tolerance, l));
            }
            let is_clean = self.is_clean(entry, spot, Some(horizon), inquiry);
            inquiry.later.truncate(known);
            is_clean
        });
        // The verdict may rest on `later`, which holds only behind the back edges that led here.
        inquiry.assumed.pop();
        is_clean
    }

    /// Whether poison in `value` would be undefined behaviour by the instruction after `spot`.
    fn is_vouched_for(&mut self, value: Value, spot: Spot) -> bool {
        let (flow, function) = (self.flow, self.function);
        let born = function.block_of(value).map_or(0, |home| flow.position(home));
        let dominators = std::iter::successors(Some(spot.block), |&block| flow.idom(block));
        dominators.take(WITNESSES).take_while(|&block| flow.position(block) >= born).any(|block| {
            let demands = self.evidence.demands.entry(block).or_insert_with(|| {
                let mut demands = FxHashMap::default();
                for (user, _) in function.insts(block) {
                    for required in function.required_operands(user) {
                        visit_dooming(flow, required, |v| {
                            *demands.entry(v).or_insert(user) == user
                        });
                    }
                }
                demands
            });
            let witness = demands.get(&value).copied();
            witness.is_some_and(|user| {
                block != spot.block || self.rank(user) <= self.rank(spot.before)
            })
        })
    }

    /// The values that may differ at each use.
    pub fn may_be_undef(&mut self) -> &ValueMap<bool> {
        self.evidence.may_be_undef.get_or_insert_with(|| find_undef(self.flow))
    }
}
