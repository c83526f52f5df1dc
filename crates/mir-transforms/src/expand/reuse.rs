//! Giving an old value a new user.
//!
//! ```text
//! %strict.next = add nsw i8 %strict, 1     ; poison on the last trip, where nobody reads it
//! %loose.next  = add i8 %loose, 1          ; -128 on the last trip, and read
//! ```
//!
//! The first can stand in for the second only without its `nsw`. A flag stays if the analysis
//! proves it, or if its poison could do no harm to the new user.

use mir_ir::{BinaryOp, Flags, Inst, Int, Place, Sign, Value, ValueMap};
use mir_scev::{Expr, Kind, Point, Scev};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::poison::{Reliance, Tolerance, header_entries};
use super::{Expander, Poison};
use crate::plan::Operand;

/// How many old values with the right expression are tried.
const TRIES: usize = 8;

/// Whether a value may lose flags in order to be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OldFlags {
    /// No: some edit of the plan may be right only because they make a value poison.
    Keep,
    MayDrop,
}

/// The old values of each expression, by the position of their blocks.
pub(super) type Candidates = FxHashMap<Expr, SmallVec<[Value; 2]>>;

/// Those no-wrap flags among `wanted` that hold for `value` whether or not it has them, as long as
/// each leaf under it keeps its range.
pub(crate) fn proved_flags(scev: &Scev, value: Value, wanted: Flags) -> Flags {
    let function = scev.function();
    let proved = || {
        let &Inst::Binary(op, [a, b]) = function.inst(value)? else { return None };
        let (op, b) = match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => (op, scev.expr(b)?),
            BinaryOp::Shl => {
                let amount = function.as_int(b)?;
                let shift = amount.to_u64().filter(|&by| by < u64::from(amount.width() - 1))?;
                (BinaryOp::Mul, scev.constant(Int::power_of_two(amount.width(), shift as u32)))
            }
            _ => return None,
        };
        let (operands, at) = ([scev.expr(a)?, b], Point::In(function.block_of(value)?));
        let signs = Sign::BOTH.into_iter().filter(|&sign| wanted.contains(Flags::no_wrap(sign)));
        Some(
            signs
                .filter(|&sign| scev.cannot_wrap(op, sign, operands, at))
                .map(Flags::no_wrap)
                .collect(),
        )
    };
    proved().unwrap_or_default()
}

/// What the counters and exit tests of the loops are computed from. The analysis has seen it all.
fn find_candidates(scev: &Scev) -> Candidates {
    let (flow, function) = (scev.flow(), scev.function());
    let (mut pending, mut seen) = (Vec::new(), ValueMap::filled(false, function.value_capacity()));
    for &block in flow.order() {
        let Some(l) = flow.loop_of(block) else { continue };
        if block == flow.header(l) {
            pending.extend(function.phis(block).map(|(phi, _)| phi));
        }
        if let Some((_, &Inst::Branch(condition, targets))) = function.terminator(block)
            && targets.iter().any(|&to| !flow.contains(l, to))
        {
            pending.push(condition);
        }
    }
    let mut candidates = Candidates::default();
    while let Some(value) = pending.pop() {
        let is_new = !std::mem::replace(&mut seen[value], true);
        let Some(inst) = function.inst(value).filter(|_| is_new) else { continue };
        if let Inst::ICmp(..) | Inst::Select(_) | Inst::Binary(BinaryOp::And | BinaryOp::Or, _) =
            inst
            && function.ty(value).int_width() == Some(1)
        {
            pending.extend(inst.operands());
        } else if let Some(expr) = scev.expr(value)
            && !matches!(scev.kind(expr), &Kind::Value(leaf) if leaf == value)
        {
            match header_entries(flow, value) {
                Some((_, entries)) => pending.extend(entries),
                // Using an exit phi would keep its loop alive.
                None if function.phi(value).is_some() => continue,
                None => pending.extend(inst.operands()),
            }
            // What stands in a loop without changing in it is better made anew outside.
            let around = function.block_of(value).and_then(|block| flow.loop_of(block));
            if around.is_none_or(|l| !scev.is_invariant(expr, l)) {
                candidates.entry(expr).or_default().push(value);
            }
        }
    }
    for values in candidates.values_mut() {
        values.sort_by_key(|&value| function.block_of(value).map(|block| flow.position(block)));
    }
    candidates
}

impl Expander<'_> {
    /// `value`, made fit for a new user at `place` that expects the value of its expression.
    pub fn reuse(&mut self, value: Value, place: Place, poison: Poison) -> Option<Operand> {
        let tolerance = self.tolerance(place, poison);
        self.reaches(value.into(), tolerance.spot)
            .then(|| self.adopt(value, &tolerance, self.old_flags))?
    }

    /// A value that is provided for `expr`, or an old one that computes it.
    pub(super) fn find(
        &mut self,
        expr: Expr,
        base: Option<Value>,
        tolerance: &Tolerance,
    ) -> Option<Operand> {
        let (scev, spot) = (self.scev, tolerance.spot);
        if let Some(&provided) = self.provided.get(&(expr, base)).find(|&&o| self.reaches(o, spot))
        {
            return Some(provided);
        }
        let all = self.candidates.get_or_init(|| find_candidates(scev)).get(&expr)?;
        let position = |block| self.flow.position(block);
        let earlier = all.partition_point(|&value| {
            self.function.block_of(value).map(position) <= Some(position(spot.block))
        });
        let mut fitting =
            SmallVec::<[Value; TRIES]>::from(&all[earlier.saturating_sub(TRIES)..earlier]);
        fitting.retain(|&mut value| {
            scev.base(value) == base
                && self.retired.get(&value).next().is_none()
                && self.is_at_hand(value.into(), spot)
        });
        // An instruction is cheap to repeat, and its flags are worth more. A counter is not.
        fitting.into_iter().find_map(|value| {
            let is_phi = self.function.phi(value).is_some();
            self.adopt(value, tolerance, if is_phi { self.old_flags } else { OldFlags::Keep })
        })
    }

    fn adopt(
        &mut self,
        value: Value,
        tolerance: &Tolerance,
        old_flags: OldFlags,
    ) -> Option<Operand> {
        let (scev, function) = (self.scev, self.function);
        let may_drop = old_flags == OldFlags::MayDrop && !scev.relies_on_flags(value);
        let mut doubtful = Vec::new();
        for (flagged, reliance) in self.flags_in_the_way(value, tolerance)? {
            let flags = function.flags(flagged);
            let unproved = flags - proved_flags(scev, flagged, flags);
            if !unproved.is_empty() {
                (may_drop && reliance == Reliance::Free).then_some(())?;
                doubtful.push((flagged, unproved));
            }
        }
        doubtful.into_iter().for_each(|(flagged, unproved)| self.drop_flags(flagged, unproved));
        Some(self.current(value.into()))
    }
}
