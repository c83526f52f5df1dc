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
use rustc_hash::FxHashMap;

use crate::facts::Wraps;
use crate::{Expr, NoWrap, Scev, WhyNoWrap};

/// Values that are not poison, each with an instruction that would be undefined otherwise.
type Witnesses = FxHashMap<Value, Value>;

impl Scev<'_> {
    pub(super) fn record_poison_facts(&mut self, l: Loop) {
        let phis: Vec<Value> = self.recurrence_phis(l).map(|(phi, _)| phi).collect();
        if phis.is_empty() {
            return;
        }
        self.note_end(l);
        let mut witnesses = Witnesses::with_capacity_and_hasher(24, Default::default());
        let mut flagged = Vec::new();
        let spine = self.spine(l);
        let sure = self.sure_prefix(l, &spine);
        let mut insts =
            spine.iter().flat_map(|&block| self.function.insts(block)).map(|(value, _)| value);
        for user in insts.by_ref().take(sure) {
            self.forbid_poison(user, l, &mut witnesses);
            let is_integer = self.function.ty(user).int_width().is_some();
            flagged.extend((is_integer && !self.function.flags(user).is_empty()).then_some(user));
        }
        let always = witnesses.clone();
        insts.for_each(|user| self.forbid_poison(user, l, &mut witnesses));
        self.loops[l].never_poison = always;
        for &phi in &phis {
            // What comes round unpoisoned is what the phi holds on the next iteration.
            let by_increment = match self.phi_entries(phi, l).1[..] {
                [(_, value)] => {
                    witnesses.get(&value).map(|&user| WhyNoWrap::Poison { value, user })
                }
                _ => None,
            };
            self.record_steady(phi, by_increment.or(self.never_poison(phi, l)));
        }
        for value in flagged {
            self.record_steady(value, self.never_poison(value, l));
        }
    }

    /// Why `value` is not poison on any iteration of `l` that starts.
    pub(crate) fn never_poison(&self, value: Value, l: Loop) -> Option<WhyNoWrap> {
        self.loops[l].never_poison.get(&value).map(|&user| WhyNoWrap::Poison { value, user })
    }

    /// The header's phis that are recurrences of `l`.
    pub(super) fn recurrence_phis(&self, l: Loop) -> impl Iterator<Item = (Value, Expr)> {
        self.function.phis(self.flow.header(l)).filter_map(move |(phi, _)| {
            let expr = self.header_phis.get(&phi)?.ok()?.expr;
            self.as_recurrence(expr, l).map(|_| (phi, expr))
        })
    }

    fn record_steady(&mut self, value: Value, why: Option<WhyNoWrap>) {
        if let Some(why) = why {
            let info = self.info(value);
            self.record_wraps(info.expr, info.steady.because(why));
        }
    }

    fn record_wraps(&mut self, e: Expr, wraps: Wraps) {
        if wraps.any().is_some() {
            let known = self.recorded_wraps.entry(e).or_default();
            *known = known.or(wraps);
            self.term(e).memo.forget_bounds();
        }
    }

    /// Records what the prover shows of the header's phis, so that their ranges can use it. A phi
    /// that is known not to wrap in one way has such a range already.
    pub(super) fn record_proofs(&mut self, l: Loop) {
        let phis: Vec<Expr> = self.recurrence_phis(l).map(|(_, expr)| expr).collect();
        let mut is_news = false;
        for e in phis {
            if self.bounds(e).wraps.any().is_some() {
                continue;
            }
            let mut wraps = Wraps::default();
            for kind in NoWrap::ALL {
                self.no_wrap(e, kind).inspect(|&why| wraps.add_if(true, kind, why));
            }
            self.record_wraps(e, wraps);
            is_news |= wraps.any().is_some();
        }
        if is_news {
            self.advance(l);
        }
    }

    /// The blocks that run exactly once on each iteration that takes a back edge, in order.
    pub(super) fn spine(&self, l: Loop) -> Vec<Block> {
        let last = self.last_common_block(l);
        let upwards = std::iter::successors(Some(last), |&block| self.flow.idom(block));
        let mut spine: Vec<Block> =
            upwards.take_while(|&block| self.flow.contains(l, block)).collect();
        spine.retain(|&block| self.flow.loop_of(block) == Some(l));
        spine.reverse();
        spine
    }

    /// The latest block that every way round `l` passes.
    pub(super) fn last_common_block(&self, l: Loop) -> Block {
        let latches = self.flow.latches(l).iter().copied();
        latches.reduce(|a, b| self.flow.common_dominator(a, b)).unwrap_or(self.flow.header(l))
    }

    /// How many instructions of the `spine` are sure to run once an iteration has started.
    fn sure_prefix(&self, l: Loop, spine: &[Block]) -> usize {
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
                count += usize::from(is_on_spine);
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

    /// Adds the values of this iteration whose poison would make `user` undefined behaviour.
    fn forbid_poison(&self, user: Value, l: Loop, witnesses: &mut Witnesses) {
        let mut pending = self.function.required_operands(user);
        while let Some(value) = pending.pop() {
            if self.loop_of(value) == Some(l) && !witnesses.contains_key(&value) {
                witnesses.insert(value, user);
                pending
                    .extend_from_slice(self.function.inst(value).map_or(&[], Inst::poison_sources));
            }
        }
    }
}
