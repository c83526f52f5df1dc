//! The facts by which the prover can get rid of an atom.
//!
//! To bound `smax(%a, %b)` from below, it may use that `smax(%a, %b) - %a` is at least zero. From
//! above there are two cases, one for each operand that the maximum may be. Every fact here comes
//! from a guard, from a test that the loop has passed, or from the meaning of one operation.

use std::cell::LazyCell;
use std::slice;

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Sign, Value, Whole};
use smallvec::SmallVec;
use typed_arena::Arena;

use super::{Atom, Guards, Interval, Linear};
use crate::algebra::signature_bit;
use crate::{Expr, Kind, Scev};

/// A maximum or minimum is compared with this many of its operands.
const MAX_OPERANDS: usize = 4;

/// An atom, and the side from which it is to be bounded.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Aim {
    pub atom: Atom,
    pub is_from_above: bool,
}

/// One way to get rid of an atom.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    /// At least one of these is at least zero.
    pub cases: &'a [Linear],
    /// That is so if this is at least zero.
    pub provided: Option<&'a Linear>,
    pub source: Option<Value>,
}

#[derive(PartialEq)]
enum Extreme {
    Max,
    Min,
}

pub(super) type Steps<'a> = SmallVec<[Step<'a>; 16]>;

/// Holds the forms that are made for the steps of one search. Most searches make none.
pub(super) type Forms = LazyCell<Arena<Linear>>;

pub(super) struct StepFinder<'a, 's> {
    pub scev: &'a Scev<'a>,
    pub guards: &'a Guards,
    pub forms: &'a Forms,
    pub aim: Aim,
    pub steps: &'s mut Steps<'a>,
    /// Where the steps for this aim begin; earlier ones are for other aims.
    pub first: usize,
}

impl<'a> StepFinder<'a, '_> {
    /// Adds the steps for the aim, those from guards first.
    pub fn find(&mut self) {
        let (scev, atom, mut is_read_otherwise) = (self.scev, self.aim.atom, false);
        let signature = match atom {
            Atom::Read(e, _) => scev.term(e).signature,
            Atom::Iteration(l) => signature_bit(l),
        };
        for guard in self.guards.iter().filter(|guard| guard.signature & signature != 0) {
            for fact in guard.inequalities(scev) {
                if self.helps(fact) {
                    let cases = slice::from_ref(fact);
                    self.push(Step { cases, provided: None, source: guard.source });
                } else if let Atom::Read(e, sign) = atom {
                    is_read_otherwise |= fact.factor_of(Atom::Read(e, sign.other())).is_some();
                }
            }
        }
        match atom {
            // A test that was passed limits how far the loop has come, so only from above.
            Atom::Iteration(l) if self.aim.is_from_above => {
                for passed in &scev.loops[l].progress {
                    let is_first = Linear::from(atom).negated();
                    self.offer_any([passed.clone(), is_first]);
                }
            }
            Atom::Read(e, sign) if !scev.operands(e).is_empty() || is_read_otherwise => {
                self.look_into(e, sign);
                let [own, other] = [sign, sign.other()].map(|sign| scev.congruent(e, sign));
                self.unwrap_to(&own, scev.width(e), sign);
                if other != own {
                    self.unwrap_to(&other, scev.width(e), sign);
                }
            }
            _ => {}
        }
    }

    /// Whether `fact` bounds the atom from the side that is aimed at.
    fn helps(&self, fact: &Linear) -> bool {
        fact.factor_of(self.aim.atom).is_some_and(|own| own.is_negative() == self.aim.is_from_above)
    }

    /// Adds a step that is known to help, unless it repeats the last one.
    fn push(&mut self, step: Step<'a>) {
        if self.steps[self.first..].last().is_none_or(|last| last.cases != step.cases) {
            self.steps.push(step);
        }
    }

    /// Adds a true `fact` as a step, if it helps.
    fn offer(&mut self, fact: Linear) {
        if self.helps(&fact) {
            self.offer_any([fact]);
        }
    }

    /// Adds a step that splits into `cases`, one of which is true, if every one helps.
    fn offer_any(&mut self, cases: impl IntoIterator<Item = Linear>) {
        let cases = self.forms.alloc_extend(cases);
        if cases.iter().all(|fact| self.helps(fact)) {
            self.push(Step { cases, provided: None, source: None });
        }
    }

    /// Wrapping round the top makes a number smaller. So the atom is at least its unwrapped `form` if
    /// that is not above the top, and at most that form if it is not below the bottom.
    fn unwrap_to(&mut self, form: &Linear, width: u32, sign: Sign) {
        // Something that cannot be unwrapped is its own form.
        if form.factor_of(self.aim.atom).is_some() {
            return;
        }
        let (own, all) = (Linear::from(self.aim.atom), Interval::full(width, sign));
        let (fact, provided) = match self.aim.is_from_above {
            false => (own.minus(form), form.negated().offset(all.high)),
            true => (form.clone().minus(&own), form.clone().offset(-all.low)),
        };
        let cases = slice::from_ref(self.forms.alloc(fact));
        self.push(Step { cases, provided: Some(self.forms.alloc(provided)), source: None });
    }

    /// A maximum is at least every operand and at most some operand; a minimum is the reverse.
    fn compare_with(&mut self, operands: &[Expr], order: Sign, extreme: Extreme) {
        let (scev, Aim { atom, is_from_above }) = (self.scev, self.aim);
        let gaps = operands.iter().map(|&operand| {
            let excess = Linear::from(atom).minus(&scev.read(operand, order));
            if is_from_above { excess.negated() } else { excess }
        });
        let every_operand_bounds = is_from_above == (extreme == Extreme::Min);
        if every_operand_bounds {
            gaps.take(MAX_OPERANDS).for_each(|gap| self.offer(gap));
        } else if operands.len() <= MAX_OPERANDS {
            // No case may be left out: it could be the one that holds.
            self.offer_any(gaps);
        }
    }

    /// What the operation at the root of `e` says of its size.
    fn look_into(&mut self, e: Expr, sign: Sign) {
        let (scev, own) = (self.scev, Linear::from(self.aim.atom));
        let operands = scev.operands(e);
        let reads_as = |other: Sign| other == sign || scev.range(e).is_non_negative();
        match *scev.kind(e) {
            Kind::Max(order) if reads_as(order) => self.compare_with(operands, order, Extreme::Max),
            Kind::Min(order) if reads_as(order) => self.compare_with(operands, order, Extreme::Min),
            Kind::MinSeq if reads_as(Unsigned) => {
                self.compare_with(operands, Unsigned, Extreme::Min);
            }
            Kind::UDiv | Kind::URem if reads_as(Unsigned) => {
                let [dividend, divisor] = [0, 1].map(|index| scev.read(operands[index], Unsigned));
                let by = scev.range_under(operands[1], self.guards);
                if *scev.kind(e) == Kind::URem {
                    self.offer(dividend.minus(&own));
                    if by.is_non_zero() {
                        self.offer(divisor.minus(&own).offset(-1));
                    }
                } else {
                    let Interval { low: least, high: most } = &by.as_divisor();
                    self.offer(dividend.clone().minus(&own.times(least)));
                    self.offer(own.offset(1).times(most).offset(-1).minus(&dividend));
                }
            }
            Kind::Recurrence(l) => {
                let Some(kind) = scev.bounds(e).wraps.under(sign) else {
                    return;
                };
                // A guard on a step that varies speaks of this trip, and not of those before it.
                let step = match *operands {
                    [_, fixed] => scev.range_under(fixed, self.guards),
                    _ => scev.range(scev.step(e, l)),
                };
                let travelled = own.minus(&scev.read(operands[0], sign));
                if *step.min(kind.step_sign()) >= Whole::ZERO {
                    self.offer(travelled);
                } else if *step.max(Signed) <= Whole::ZERO {
                    self.offer(travelled.negated());
                }
            }
            _ => {}
        }
    }
}
