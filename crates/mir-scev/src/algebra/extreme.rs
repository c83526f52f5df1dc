//! Minima, maxima and bit counts.
//!
//! `smax(0, smax(%n, 5))` becomes `smax(5, %n)`: an operand goes if its range shows that another is
//! always at least as good.

use mir_ir::Sign::Unsigned;
use mir_ir::{Inst, Sign, Value};
use rustc_hash::FxHashSet;

use super::Exprs;
use crate::{BitCount, Expr, Kind, Scev};

impl Scev<'_> {
    /// The greatest of one or more `operands`.
    pub fn max(&self, sign: Sign, operands: &[Expr]) -> Expr {
        self.extreme(Kind::Max(sign), operands, |e| self.range(e).reading(sign).clone())
    }

    /// The least of one or more `operands`.
    pub fn min(&self, sign: Sign, operands: &[Expr]) -> Expr {
        self.extreme(Kind::Min(sign), operands, |e| self.range(e).reading(sign).negated())
    }

    /// The operand with the highest `score`.
    fn extreme(
        &self,
        kind: Kind,
        operands: &[Expr],
        score: impl Fn(Expr) -> crate::facts::Interval,
    ) -> Expr {
        self.expect_one_width(operands);
        let mut operands = self.flatten(operands, &kind);
        self.sort(&mut operands);
        operands.dedup();
        let best = operands.iter().map(|&e| (score(e), e));
        let best =
            best.reduce(|a, b| if (&b.0.low, &b.0.high) > (&a.0.low, &a.0.high) { b } else { a });
        if let Some((floor, best)) = best {
            operands.retain(|&mut e| e == best || score(e).high > floor.low);
        }
        self.join(kind, operands)
    }

    /// The unsigned minimum of one or more `operands`, where those after a zero may be poison.
    pub fn min_seq(&self, operands: &[Expr]) -> Expr {
        let operands = self.flatten(operands, &Kind::MinSeq);
        // An operand that can be poison only if the first is need not wait for its turn.
        let shared = self.surely_read(operands[0]);
        let (eager, mut waiting): (Exprs, Exprs) = (operands.iter().copied())
            .partition(|&e| e == operands[0] || !self.may_be_poison(e, &shared));
        let first = self.min(Unsigned, &eager);
        let mut seen = FxHashSet::from_iter([first]);
        waiting.retain(|e| seen.insert(*e));
        waiting.insert(0, first);
        if waiting.len() == 1 || self.is_zero(first) {
            return first;
        }
        if waiting.len() == 2 && self.range(first).min(Unsigned) > &0.into() {
            return self.min(Unsigned, &waiting);
        }
        self.intern(Kind::MinSeq, &waiting, self.width(first))
    }

    /// The parts whose poison always reaches `e`. A step is not read on the first trip.
    pub(crate) fn surely_read(&self, e: Expr) -> FxHashSet<Expr> {
        let (mut pending, mut parts) = (Exprs::from_slice(&[e]), FxHashSet::default());
        while let Some(part) = pending.pop() {
            if parts.insert(part) {
                pending.extend_from_slice(match self.kind(part) {
                    Kind::MinSeq | Kind::Recurrence(_) => &self.operands(part)[..1],
                    _ => self.operands(part),
                });
            }
        }
        parts
    }

    /// Whether a leaf of `e` may be poison though none of `sound` is.
    pub(crate) fn may_be_poison(&self, e: Expr, sound: &FxHashSet<Expr>) -> bool {
        let mut found = false;
        self.walk(e, |part| {
            let doubtful = !sound.contains(&part);
            found |=
                doubtful && matches!(*self.kind(part), Kind::Value(v) if !self.is_never_poison(v));
            doubtful && !found
        });
        found
    }

    fn is_never_poison(&self, value: Value) -> bool {
        self.function.promises(value).noundef
            || matches!(self.function.inst(value), Some(Inst::Freeze(_) | Inst::Alloca(..)))
    }

    /// How many bits of `e` are of the kind `count`, in as many bits as `e` has.
    pub fn count_bits(&self, count: BitCount, e: Expr) -> Expr {
        match self.as_constant(e) {
            Some(int) => self.constant(count.of(int)),
            None => self.intern(Kind::CountBits(count), &[e], self.width(e)),
        }
    }
}
