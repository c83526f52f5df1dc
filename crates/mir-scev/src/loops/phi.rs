//! Solving the phis of a loop's header.
//!
//! ```text
//! %i    = phi i32 [ 0, %entry ], [ %next, %loop ]
//! %next = add i32 %i, 3
//! ```
//!
//! With `%i` as a leaf, `%next` is `3 + %i`. The difference does not mention `%i`, so by induction on
//! the trips `%i` is `{0,+,3}`. Which entry is the start is told by its block, never by its position.

use mir_ir::Sign::Unsigned;
use mir_ir::{BinaryOp, Inst, Sign, Value};
use mir_ssa::Loop;
use smallvec::SmallVec;

use crate::facts::{Interval, Wraps};
use crate::values::{Entries, Info};
use crate::{Kind, Opaque, Range, Scev};

/// The way from a phi to its increment is followed through this many instructions.
const MAX_INCREMENT: u32 = 16;
/// It is not followed through a phi with more entries than this, which many ways may share.
const MAX_MERGED: usize = 256;

impl Scev<'_> {
    /// What a phi of `l`'s header takes from outside and what from inside, in the order of blocks.
    pub(crate) fn phi_entries(&self, phi: Value, l: Loop) -> (Entries, Entries) {
        let (mut outside, mut inside) = (Entries::new(), Entries::new());
        let Some(phi) = self.function.phi(phi) else { return (outside, inside) };
        for &entry in &self.reachable_entries(phi) {
            if self.flow.contains(l, entry.0) { &mut inside } else { &mut outside }.push(entry);
        }
        (outside, inside)
    }

    /// Tries each `waiting` phi, keeps those that may yet be solved, and says whether any was.
    pub(super) fn solve_phis(&mut self, l: Loop, waiting: &mut Vec<Value>) -> bool {
        waiting.retain(|&phi| self.expr(phi).is_some() && !self.function.has_undef_operand(phi));
        let solutions: Vec<_> = waiting.iter().map(|&phi| (phi, self.solve_phi(phi, l))).collect();
        let solved_any = solutions.iter().any(|(_, solution)| solution.is_ok());
        let header = self.flow.header(l);
        waiting.clear();
        waiting.extend(solutions.iter().filter_map(|&(phi, solution)| match solution {
            Err(Opaque::StepVaries(culprit)) if culprit != phi => {
                let may_unfold = self.function.block_of(culprit) == Some(header)
                    && self.function.phi(culprit).is_some();
                (may_unfold || self.why_opaque_if_reached(culprit) == Some(Opaque::Operation))
                    .then_some(phi)
            }
            Err(Opaque::Unsolved) => Some(phi),
            _ => None,
        }));
        self.header_phis.extend(solutions);
        if solved_any {
            self.advance(l);
        }
        solved_any
    }

    fn why_opaque_if_reached(&self, value: Value) -> Option<Opaque> {
        self.is_reached(value).then(|| self.why_opaque(value))?
    }

    fn solve_phi(&self, phi: Value, l: Loop) -> Result<Info, Opaque> {
        let header = self.flow.header(l);
        let (outside, inside) = self.phi_entries(phi, l);
        let agreed = |entries: &Entries| {
            let infos =
                entries.iter().map(|&(from, value)| self.seen_via(value, header, Some(from)));
            self.common(infos).ok_or(Opaque::Choice)
        };
        let (start, back) = (agreed(&outside)?, agreed(&inside)?);
        self.solve_from(phi, l, [start, back], &inside).or_else(|why| {
            let back = self.when_going_on(phi, inside[0].1, l).ok_or(why)?;
            self.solve_from(phi, l, [start, back], &inside)
        })
    }

    /// Solves `phi` from its first value and from what the entries `inside` bring round.
    fn solve_from(
        &self,
        phi: Value,
        l: Loop,
        [start, back]: [Info; 2],
        inside: &Entries,
    ) -> Result<Info, Opaque> {
        let own = self.info(phi);
        let relies_on_flags = start.relies_on_flags || back.relies_on_flags;
        let step = self.sub(back.expr, own.expr);
        if back.base == own.base && self.as_polynomial(&step, l).is_some() {
            let expr = self.recurrence(l, &[start.expr, step]);
            // With a step of zero it is its start, whose wrapping in an outer loop is another matter.
            if self.as_recurrence(expr, l).is_none() {
                return Ok(Info { relies_on_flags, ..start });
            }
            let steady = Sign::BOTH.iter().fold(Wraps::default(), |wraps, &sign| {
                let stride = self.true_increment(phi, inside, sign);
                wraps.or(self.wraps_by_stride(stride, self.width(expr), sign, inside[0].1))
            });
            return Ok(Info { expr, relies_on_flags, steady, remembers_poison: true, ..start });
        }
        // A phi that lags one trip behind something known, and starts where that would have been.
        let earlier = self.previous(back.expr, l).filter(|_| back.base == start.base);
        match earlier.filter(|&earlier| self.at_start(earlier, l) == Some(start.expr)) {
            Some(expr) => Ok(Info { expr, relies_on_flags, ..start }),
            None => Err(match self.varying_part(step, l).map(|part| self.kind(part)) {
                Some(&Kind::Value(culprit)) if culprit != phi => Opaque::StepVaries(culprit),
                _ if self.varying_part(back.expr, l).is_none() => Opaque::Lags,
                Some(_) => self
                    .other_varying_leaf(step, phi, l)
                    .map_or(Opaque::StepVaries(phi), Opaque::StepVaries),
                None => Opaque::Unsolved,
            }),
        }
    }

    fn other_varying_leaf(&self, e: crate::Expr, phi: Value, l: Loop) -> Option<Value> {
        let mut found = None;
        self.walk(e, |part| {
            let varies = !self.is_invariant(part, l);
            if let Kind::Value(leaf) = *self.kind(part) {
                found = found.or((varies && leaf != phi).then_some(leaf));
            }
            varies
        });
        found
    }

    /// By how much the values that come round truly exceed `phi`, unless they are poison.
    fn true_increment(&self, phi: Value, inside: &Entries, sign: Sign) -> Option<Interval> {
        let mut budget = MAX_INCREMENT;
        let gains = inside.iter().map(|&(_, back)| self.gain(back, phi, sign, &mut budget));
        gains.reduce(|a, b| Some(a?.hull(&b?)))?
    }

    fn gain(&self, value: Value, phi: Value, sign: Sign, budget: &mut u32) -> Option<Interval> {
        if value == phi {
            return Some(Interval::point(0));
        }
        *budget = budget.checked_sub(1)?;
        let block =
            self.function.block_of(value).filter(|_| self.loop_of(value) == self.loop_of(phi))?;
        let arms: SmallVec<[Value; 4]> = match self.function.inst(value)? {
            Inst::Phi(merge) if merge.entries().len() > MAX_MERGED => return None,
            Inst::Phi(merge) => {
                self.forward_entries(merge, block)?.iter().map(|entry| entry.1).collect()
            }
            Inst::Select([_, arms @ ..]) => arms[..].into(),
            _ => {
                let sum = self.flagged_sum(value, sign)?;
                let is_carrier = |term: &&(mir_ir::Whole, Value, Sign)| {
                    term.0 == 1.into()
                        && term.2 == sign
                        && self.function.ty(term.1) == self.function.ty(phi)
                };
                let (carrier, gain) =
                    sum.terms.iter().enumerate().filter(|(_, term)| is_carrier(term)).find_map(
                        |(index, term)| Some((index, self.gain(term.1, phi, sign, budget)?)),
                    )?;
                let others = sum.terms.iter().enumerate().filter(|&(index, _)| index != carrier);
                return Some(others.fold(
                    gain.plus(&Interval::point(sum.constant.clone())),
                    |gain, (_, term)| {
                        let range = self.range(self.seen_from(term.1, block).expr);
                        gain.plus(&range.reading(term.2).scaled(&term.0))
                    },
                ));
            }
        };
        arms.iter()
            .map(|&arm| self.gain(arm, phi, sign, budget))
            .reduce(|a, b| Some(a?.hull(&b?)))?
    }

    /// The phis of `l`'s header that were tried in vain.
    pub(super) fn unsolved_phis(&self, l: Loop) -> impl Iterator<Item = Value> {
        self.function.phis(self.flow.header(l)).map(|(phi, _)| phi).filter(
            |phi| matches!(self.header_phis.get(phi), Some(&Err(why)) if why != Opaque::OutOfFocus),
        )
    }

    /// Gives a range to each integer phi that is no recurrence.
    pub(super) fn bound_unsolved_phis(&mut self, l: Loop) {
        let unsolved =
            self.unsolved_phis(l).filter(|&phi| self.function.ty(phi).int_width().is_some());
        let ranges = unsolved.filter_map(|phi| Some((phi, self.phi_range(phi, l)?)));
        let ranges: Vec<_> = ranges.filter(|(_, range)| !range.is_full()).collect();
        if ranges.is_empty() {
            return;
        }
        self.phi_ranges.extend(ranges.iter().cloned());
        self.advance(l);
        // A leaf learns its range when its value is analysed again.
        ranges.iter().for_each(|&(phi, _)| _ = self.info(phi));
    }

    fn phi_range(&self, phi: Value, l: Loop) -> Option<Range> {
        let ((outside, inside), state) = (self.phi_entries(phi, l), &self.loops[l]);
        let either = |entries: &Entries, guards| {
            let exprs = entries
                .iter()
                .map(|&(from, value)| self.seen_via(value, self.flow.header(l), Some(from)).expr);
            exprs.map(|e| self.range_under(e, guards).clone()).reduce(|a, b| a.join(&b))
        };
        let start = either(&outside, &state.entry)?;
        let mut range = start.join(&either(&inside, &state.latch)?);
        for sign in Sign::BOTH {
            let Some(gain) = self.true_increment(phi, &inside, sign) else { continue };
            let all = Interval::full(range.width(), sign);
            let most = state
                .counts
                .constant_max()
                .map_or(&all.high - &all.low, |most| most.to_big(Unsigned));
            let reach = start.reading(sign).plus(&gain.times(&Interval::new(0, most)));
            reach.overlap(&all).inspect(|reach| range.restrict(reach));
        }
        if let [(_, back)] = inside[..]
            && let Some(&Inst::Binary(BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::And, [shrunk, _])) =
                self.function.inst(back)
            && shrunk == phi
        {
            range.restrict(&Interval::new(0, start.max(Unsigned).clone()));
        }
        Some(range)
    }
}
