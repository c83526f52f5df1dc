//! No-wrap facts from poison.
//!
//! ```text
//! %next = add nsw i32 %i, 1
//! %p    = getelementptr float, ptr %a, i32 %next
//! %x    = load float, ptr %p                  ; undefined behaviour if %next is poison
//! ```
//!
//! `nsw` alone promises nothing: a wrapped `%next` is merely poison. But if the load runs on every
//! iteration that starts, then `%next` is never poison on a defined run, and its recurrence does not
//! wrap. If the load runs only before each back edge, the same holds for `%i`, but not for `%next`.

use mir_ir::{Block, Inst, Value};
use mir_ssa::Loop;

use crate::facts::Wraps;
use crate::{Expr, Scev, WhyNoWrap};

/// An instruction that would be undefined behaviour if some value of its iteration were poison.
/// That follows from the IR alone, so it stands in every stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Witness {
    user: Value,
    /// How many instructions of the loop's spine come before it.
    rank: u32,
}

impl Scev<'_> {
    pub(super) fn record_poison_facts(&mut self, l: Loop) {
        let phis: Vec<Value> = self.recurrence_phis(l).map(|(phi, _)| phi).collect();
        if phis.is_empty() {
            return;
        }
        self.note_end(l);
        let (function, spine, mut flagged) = (self.function, self.spine(l), Vec::new());
        self.loops[l].sure_to_run = self.sure_prefix(l, &spine);
        for (rank, (user, _)) in (0..).zip(spine.iter().flat_map(|&block| function.insts(block))) {
            self.forbid_poison(Witness { user, rank }, l);
            let is_integer = function.ty(user).int_width().is_some();
            flagged.extend((is_integer && !function.flags(user).is_empty()).then_some(user));
        }
        for &phi in &phis {
            // What comes round unpoisoned is what the phi holds on the next iteration.
            let by_increment = match self.phi_entries(phi, l).1[..] {
                [(_, value)] => {
                    self.witness(value, l).map(|it| WhyNoWrap::Poison { value, user: it.user })
                }
                _ => None,
            };
            self.record_steady(phi, l, by_increment.or(self.never_poison(phi, l)));
        }
        for value in flagged {
            self.record_steady(value, l, self.never_poison(value, l));
        }
    }

    /// Why `value` is not poison on any iteration of `l` that starts.
    pub(crate) fn never_poison(&self, value: Value, l: Loop) -> Option<WhyNoWrap> {
        let witness = self.witness(value, l).filter(|it| it.rank < self.loops[l].sure_to_run)?;
        Some(WhyNoWrap::Poison { value, user: witness.user })
    }

    /// The first witness for a value of `l`. It runs on each iteration that takes a back edge.
    fn witness(&self, value: Value, l: Loop) -> Option<Witness> {
        self.witnesses[value].filter(|_| self.loop_of(value) == Some(l))
    }

    /// The header's phis that are recurrences of `l`.
    pub(super) fn recurrence_phis(&self, l: Loop) -> impl Iterator<Item = (Value, Expr)> {
        self.function.phis(self.flow.header(l)).filter_map(move |(phi, _)| {
            let expr = self.header_phis.get(&phi)?.ok()?.expr;
            self.as_recurrence(expr, l).map(|_| (phi, expr))
        })
    }

    /// A witness in `l` says nothing of an outer recurrence, since some outer trips may skip `l`.
    fn record_steady(&mut self, value: Value, l: Loop, why: Option<WhyNoWrap>) {
        let Some(why) = why else { return };
        let info = self.info(value);
        if self.as_recurrence(info.expr, l).is_some() {
            self.record_wraps(info.expr, info.steady.because(why));
        }
    }

    pub(super) fn record_wraps(&mut self, e: Expr, wraps: Wraps) {
        if wraps.any().is_some() {
            let known = self.recorded_wraps.entry(e).or_default();
            *known = known.or(wraps);
            self.term(e).memo.forget_bounds();
        }
    }

    /// The blocks that run exactly once on each iteration that takes a back edge, in order.
    pub(super) fn spine(&self, l: Loop) -> Vec<Block> {
        let (flow, last) = (self.flow, self.last_common_block(l));
        // An inner loop is passed in one step.
        let above = |&block: &Block| {
            let inner = flow.loop_of(block).filter(|&own| own != l);
            flow.idom(inner.map_or(block, |inner| flow.header(inner)))
        };
        let upwards = std::iter::successors(Some(last), above);
        let mut spine: Vec<Block> = upwards.take_while(|&block| flow.contains(l, block)).collect();
        spine.retain(|&block| flow.loop_of(block) == Some(l));
        spine.reverse();
        spine
    }

    /// The latest block that every way round `l` passes.
    pub(super) fn last_common_block(&self, l: Loop) -> Block {
        let latches = self.flow.latches(l).iter().copied();
        latches.reduce(|a, b| self.flow.common_dominator(a, b)).unwrap_or(self.flow.header(l))
    }

    /// How many instructions of the `spine` are sure to run once an iteration has started.
    fn sure_prefix(&self, l: Loop, spine: &[Block]) -> u32 {
        let flow = self.flow;
        let first_exit = flow.exit_edges(l).first().map_or(u32::MAX, |edge| flow.position(edge.0));
        let (mut rest, mut spine, mut count) = (flow.blocks(l), spine.iter().peekable(), 0);
        while let Some(&block) = rest.first().filter(|&&block| flow.position(block) <= first_exit) {
            let inner = flow.loop_headed_by(block).filter(|&inner| inner != l);
            rest = &rest[inner.map_or(1, |inner| flow.blocks(inner).len())..];
            if let Some(inner) = inner {
                if self.has_abnormal_exit(inner)
                    || !(self.loops[l].effects.all_must_end || self.nest_ends(inner))
                {
                    break;
                }
                continue;
            }
            let is_on_spine = spine.next_if_eq(&&block).is_some();
            for (value, _) in self.function.insts(block) {
                count += u32::from(is_on_spine);
                if !self.function.effects(value).falls_through() {
                    return count;
                }
            }
            if flow.has_irreducible_cycle(l) {
                break;
            }
        }
        count
    }

    /// Notes `witness` for each value of this iteration whose poison would reach it.
    fn forbid_poison(&mut self, witness: Witness, l: Loop) {
        let mut pending = self.function.required_operands(witness.user);
        while let Some(value) = pending.pop() {
            if self.loop_of(value) == Some(l) && self.witnesses[value].is_none() {
                self.witnesses[value] = Some(witness);
                let sources = self.function.inst(value).map_or(&[][..], Inst::poison_sources);
                sources.iter().for_each(|&source| pending.push(source));
            }
        }
    }
}
