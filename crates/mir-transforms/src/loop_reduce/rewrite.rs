//! Plans the chosen counters and formulas.
//!
//! A counter serves uses that never depended on its start or step, and a late use reads a step that
//! it did not. So every input that may be poison is frozen, and no new instruction has a flag: the
//! new values are never poison, and equal the old ones wherever those were not.

use std::collections::hash_map::Entry;

use mir_ir::{BinaryOp, CastOp, Int, Place, Sign, Type};
use mir_scev::Expr;
use rustc_hash::FxHashMap;

use super::formula::{Formula, Invariant, Linear};
use super::search::Choice;
use super::uses::{Needs, Use};
use super::web::{Sequence, Web};
use crate::Refusal;
use crate::expand::{Counter, Expander, Poison};
use crate::plan::{Op, Operand};

struct Rewriter<'a, 's> {
    web: &'a Web<'a>,
    ex: &'a mut Expander<'s>,
    before_loop: Place,
}

/// Returns the number of new counters.
pub(super) fn plan(
    ex: &mut Expander,
    web: &Web,
    needs: &Needs,
    choice: &Choice,
) -> Result<usize, Refusal> {
    let preheader = web.scev.flow().preheader(web.l).ok_or(Refusal::NotSimple)?;
    web.members.iter().for_each(|&member| ex.avoid(member));
    let bounds = needs.groups.iter().filter_map(|group| Some(group.test.as_ref()?.bound));
    ex.cancelling = web.own_leaves(bounds);
    let mut rewriter = Rewriter { web, ex, before_loop: Place::End(preheader) };
    // All the increments come first, as a use may share their place.
    let mut counters = FxHashMap::default();
    for &(sequence, _) in &choice.services {
        if let Entry::Vacant(entry) = counters.entry(sequence) {
            entry.insert(rewriter.counter(sequence, needs.increment_at)?);
        }
    }
    for (group, (sequence, formula)) in needs.groups.iter().zip(&choice.services) {
        let Counter { phi, next } = counters[sequence];
        for it in &group.uses {
            let counter = if it.is_late { next } else { phi };
            let new = match (*formula, &group.test) {
                (Formula::Value(linear), None) => rewriter.value(it, counter, linear)?,
                (Formula::Value(linear), Some(test)) => {
                    let value = rewriter.value(it, counter, linear)?;
                    rewriter.ex.icmp(test.predicate, value, test.bound, it.place)
                }
                (Formula::Limit(predicate, limit), _) => {
                    let limit = rewriter.invariant(limit)?;
                    rewriter.ex.icmp(predicate, counter, limit, it.place)
                }
            };
            rewriter.ex.name_after(new, it.value, ".lsr");
            rewriter.ex.replace(it.value, new);
        }
    }
    Ok(counters.len())
}

impl Rewriter<'_, '_> {
    fn counter(&mut self, sequence: Sequence, increment_at: Place) -> Result<Counter, Refusal> {
        let (recurrence, base) = (self.web.recurrence(sequence), sequence.base);
        let counter = self.ex.counter(recurrence, self.web.l, base, increment_at, Poison::Never)?;
        let name = if base.is_some() { "lsr.ptr" } else { "lsr.iv" };
        self.ex.name(counter.phi, name);
        self.ex.name(counter.next, &format!("{name}.next"));
        Ok(counter)
    }

    fn number(&mut self, e: Expr) -> Result<Operand, Refusal> {
        self.ex.expand(e, self.before_loop, Poison::Never)
    }

    fn invariant(&mut self, invariant: Invariant) -> Result<Operand, Refusal> {
        let Some(base) = invariant.base else { return self.number(invariant.value) };
        self.ex.expand_pointer(invariant.value, base, self.before_loop, Poison::Never)
    }

    /// The sum of two numbers, or of a pointer and a number.
    fn add(&mut self, a: Operand, b: Operand, place: Place) -> Operand {
        if self.ex.ty(a).is_ptr() {
            self.ex.emit(Op::Gep(Type::Int(8)), &[a, b], place)
        } else {
            self.ex.binary(BinaryOp::Add, a, b, place)
        }
    }

    fn value(
        &mut self,
        it: &Use,
        mut counter: Operand,
        linear: Linear,
    ) -> Result<Operand, Refusal> {
        let (scev, place) = (self.web.scev, it.place);
        let width = scev.width(linear.scale);
        if self.ex.ty(counter).is_ptr() && !self.web.function().ty(it.member).is_ptr() {
            counter = self.ex.emit(Op::Cast(CastOp::PtrToInt, Type::Int(width)), &[counter], place);
        } else if !self.ex.ty(counter).is_ptr() {
            counter = self.ex.resize(counter, width, Sign::Unsigned, place);
        }
        let rest = linear.rest.map(|rest| self.invariant(rest)).transpose()?;
        let is_based = linear.rest.is_some_and(|rest| rest.base.is_some());
        let sum = match (rest, scev.as_constant(linear.scale).and_then(Int::to_i64)) {
            (None, Some(1)) => counter,
            (Some(rest), Some(1)) if is_based => self.add(rest, counter, place),
            (Some(rest), Some(1)) => self.add(counter, rest, place),
            (Some(rest), Some(-1)) if !is_based => {
                self.ex.binary(BinaryOp::Sub, rest, counter, place)
            }
            (Some(rest), Some(size @ (2 | 4 | 8)))
                if is_based
                    && let element = Type::Int(8 * size as u32)
                    && self.web.function().context().size_of(element) == Some(size as u64) =>
            {
                self.ex.emit(Op::Gep(element), &[rest, counter], place)
            }
            _ => {
                let scale = self.number(linear.scale)?;
                let product = self.ex.binary(BinaryOp::Mul, counter, scale, place);
                rest.map_or(product, |rest| self.add(rest, product, place))
            }
        };
        let offset = self.ex.int(width, linear.offset.wrapping_add(it.offset).into());
        Ok(self.add(sum, offset, place))
    }
}
