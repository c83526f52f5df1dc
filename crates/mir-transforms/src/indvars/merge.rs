//! Merging counters that move in step.
//!
//! ```text
//! %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]      ; {0,+,1}
//! %j = phi i64 [ 0, %entry ], [ %j.next, %loop ]      ; {0,+,1}    =>  %i
//! %k = phi i32 [ 0, %entry ], [ %k.next, %loop ]      ; {0,+,1}    =>  trunc %i
//! %m = phi i64 [ 7, %entry ], [ %m.next, %loop ]      ; {7,+,1}    =>  add %i, 7
//! ```
//!
//! Sound because the expressions are equal, and the survivor loses the flags that could make it
//! poison where the other was not.

use std::cmp::Reverse;

use mir_ir::{BinaryOp, Inst, Place, Sign, Type, Value};
use mir_scev::Expr;
use mir_ssa::Loop;
use rustc_hash::FxHashMap;

use super::Round;
use crate::expand::{Poison, has_room, header_entries};
use crate::plan::Op;
use crate::{Decision, Refusal};

/// The most that the distance between two counters may cost.
const OFFSET_BUDGET: u32 = 2;

/// A header phi that is a recurrence.
#[derive(Clone, Copy)]
pub(super) struct OldCounter {
    pub phi: Value,
    /// What comes round the back edge. On the last trip it need not be one step ahead.
    pub next: Value,
    pub expr: Expr,
}

impl Round<'_, '_> {
    pub(super) fn counters(&self, l: Loop) -> Vec<OldCounter> {
        let counters = self.function.phis(self.flow.header(l)).filter_map(|(phi, _)| {
            let (expr, (_, [_, next])) = (self.scev.expr(phi)?, header_entries(self.flow, phi)?);
            self.scev.as_recurrence(expr, l).map(|_| OldCounter { phi, next, expr })
        });
        counters.filter(|counter| self.is_inside(counter.next, l)).collect()
    }

    pub(super) fn merge_counters(&mut self) {
        let scev = self.scev;
        for l in self.simple_loops() {
            let mut counters = self.counters(l);
            counters.retain(|counter| !self.ex.is_replaced(counter.phi));
            if counters.len() < 2 || !has_room(self.flow, self.flow.header(l)) {
                continue;
            }
            // The earliest increment can stand in for the others.
            let place = |next| (self.flow.position(self.home(next)), self.ex.rank(next));
            counters.sort_by_key(|it| (Reverse(scev.width(it.expr)), place(it.next)));
            let mut widths: Vec<u32> = counters.iter().map(|it| scev.width(it.expr)).collect();
            widths.dedup();

            let mut survivors = FxHashMap::default();
            counters.retain(|&counter| {
                let base = scev.base(counter.phi);
                if survivors.get(&(counter.expr, base)).is_some_and(|&it| self.merge(counter, it)) {
                    return false;
                }
                for &width in widths.iter().filter(|&&width| width <= scev.width(counter.expr)) {
                    let low_bits = scev.resize(counter.expr, width, Sign::Unsigned);
                    survivors.entry((low_bits, base)).or_insert(counter);
                }
                true
            });
            self.merge_offsets(l, &counters);
        }
    }

    /// A counter that is compared stays, since a trip count may rest on its flags.
    fn merge_offsets(&mut self, l: Loop, counters: &[OldCounter]) {
        let (scev, mut groups, mut steps) =
            (self.scev, FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for &counter in counters {
            let Some([_, step]) = scev.as_affine(counter.expr, l) else { continue };
            let group = groups.entry((step, scev.base(counter.phi))).or_default();
            group.push(counter);
            steps.extend((group.len() == 2).then_some((step, scev.base(counter.phi))));
        }
        for key in steps {
            let (compared, others): (Vec<OldCounter>, Vec<_>) =
                groups[&key].iter().partition(|it| {
                    let mut users = self.flow.users(it.phi).iter().chain(self.flow.users(it.next));
                    users.any(|&user| matches!(self.function.inst(user), Some(Inst::ICmp(..))))
                });
            let survivor = *compared.first().unwrap_or(&groups[&key][0]);
            for counter in others.into_iter().filter(|it| it.phi != survivor.phi) {
                self.merge(counter, survivor);
            }
        }
    }

    fn merge(&mut self, counter: OldCounter, survivor: OldCounter) -> bool {
        let scev = self.scev;
        let width = scev.width(counter.expr);
        let offset = scev.sub(counter.expr, scev.resize(survivor.expr, width, Sign::Unsigned));
        self.attempt(counter.phi, |round, mark| {
            let header = Place::AfterPhis(round.home(counter.phi));
            let distance = round.ex.expand(offset, header, Poison::Like(counter.phi))?;
            round.within_budget(
                mark,
                if round.added_in_loops(mark) == 0 { OFFSET_BUDGET } else { 0 },
            )?;
            round.ex.avoid(counter.next);
            let mut follow = |old: Value, leader: Value, place: Place| {
                let mut new = round.ex.reuse(leader, place, Poison::Like(old))?;
                let mut op = Op::Gep(Type::Int(8));
                if scev.base(old).is_none() {
                    (new, op) = (
                        round.ex.resize(new, width, Sign::Unsigned, place),
                        Op::Binary(BinaryOp::Add),
                    );
                }
                new = round.ex.emit(op, &[new, distance], place);
                round.ex.name_after(new, old, "");
                round.ex.replace(old, new);
                Some(())
            };
            follow(counter.phi, survivor.phi, header).ok_or(Refusal::MayBePoison)?;
            let is_plain = scev.function().phi(counter.next).is_none();
            let [a, b] = [counter.next, survivor.next].map(|next| scev.expr(next));
            if is_plain
                && a.zip(b).is_some_and(|(a, b)| {
                    scev.sub(a, scev.resize(b, width, Sign::Unsigned)) == offset
                })
            {
                follow(counter.next, survivor.next, Place::Before(counter.next));
            }
            let survivor =
                round.function.kept_name(survivor.phi).unwrap_or_else(|| "another counter".into());
            round.ex.remark(counter.phi, Decision::Merged { survivor });
            Ok(())
        })
    }
}
