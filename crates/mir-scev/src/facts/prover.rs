//! Bounding a linear form by eliminating its atoms one at a time.
//!
//! Is `%i + 1 <= %len`, given the guards `%i < %n` and `%n <= %len`? The form `%len - %i - 1` loses
//! `%i` to the first guard and becomes `%len - %n`, which loses both to the second and becomes 0.
//!
//! Each step subtracts a multiple of a form that is known to be at least zero, so what is left is
//! never greater than what was there: any bound that the search finds is true. The search is cut off
//! by a fixed amount of work, which makes it incomplete but not unsound.

use std::borrow::Cow;
use std::rc::Rc;
use std::slice;

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Sign, Value, Whole};
use smallvec::{SmallVec, smallvec};

use super::{Atom, Guards, Interval, Linear};
use crate::algebra::signature_bit;
use crate::{Expr, Kind, Proof, Scev};

/// A proof chains at most this many facts, and tries at most this many.
const MAX_CHAIN: u32 = 5;
const MAX_TRIES: u32 = 12;

/// One way to get rid of an atom. Forms are large, so it borrows those of guards.
struct Step<'a> {
    /// At least one of these is at least zero.
    cases: Cow<'a, [Linear]>,
    /// That is so if this is at least zero.
    provided: Option<Box<Linear>>,
    source: Option<Value>,
}

impl Step<'_> {
    fn any_of(cases: Vec<Linear>) -> Self {
        Self { cases: cases.into(), provided: None, source: None }
    }
}

impl From<Linear> for Step<'_> {
    fn from(fact: Linear) -> Self {
        Self::any_of(vec![fact])
    }
}

/// `None` saves allocating for an atom of which nothing is known.
type Steps<'a> = Option<Rc<Vec<Step<'a>>>>;

/// An atom, and whether it is to be bounded from above.
type Aim = (Atom, bool);

struct Search<'a, 'f> {
    scev: &'a Scev<'f>,
    guards: &'a Guards,
    tries: u32,
    /// The atoms that were eliminated on the way here. Bringing one back would go round in circles.
    gone: SmallVec<[Atom; MAX_CHAIN as usize]>,
    /// The steps for each atom and direction, which most searches meet again and again.
    steps: SmallVec<[(Aim, Steps<'a>); 8]>,
    used: Option<Value>,
}

impl Scev<'_> {
    fn search<'a>(&'a self, guards: &'a Guards) -> Search<'a, 'a> {
        let (gone, steps) = Default::default();
        Search { scev: self, guards, tries: MAX_TRIES, gone, steps, used: None }
    }

    /// Shows that `form` is at least zero wherever `guards` hold.
    pub(crate) fn prove_non_negative(&self, form: &Linear, guards: &Guards) -> Option<Proof> {
        self.search(guards).prove(&mut form.clone())
    }

    /// Shows that `form` is a number of this width.
    pub(crate) fn prove_fits(
        &self,
        form: &Linear,
        (width, sign): (u32, Sign),
        guards: &Guards,
    ) -> Option<Proof> {
        let (all, mut search) = (Interval::full(width, sign), self.search(guards));
        let below_top = search.prove(&mut Linear::number(all.high).minus(form))?;
        let above_bottom = search.prove(&mut form.clone().offset(-all.low))?;
        Some(if below_top == Proof::Arithmetic { above_bottom } else { below_top })
    }

    /// A number that `form` does not exceed wherever `guards` hold.
    pub(crate) fn upper_bound(&self, form: &Linear, guards: &Guards) -> Whole {
        -self.search(guards).least(&mut form.times(&Whole::NEG_ONE), None, MAX_CHAIN)
    }
}

impl<'a> Search<'a, '_> {
    fn prove(&mut self, form: &mut Linear) -> Option<Proof> {
        (self.tries, self.used) = (MAX_TRIES, None);
        let holds = !self.least(form, Some(&Whole::ZERO), MAX_CHAIN).is_negative();
        holds.then(|| self.used.map_or(Proof::Arithmetic, Proof::Guard))
    }

    /// A lower bound on `form`: the best that is found, or the first that is `enough`. The form is
    /// used up.
    fn least(&mut self, form: &mut Linear, enough: Option<&Whole>, chain: u32) -> Whole {
        // No fact can lift the bound above the greatest value that the form has.
        let Interval { low: mut best, high: mut ceiling } = self.scev.interval(form, self.guards);
        let is_over = |best: &Whole, ceiling: &Whole| match enough {
            Some(enough) => best >= enough || ceiling < enough,
            None => best >= ceiling,
        };
        if chain == 0 || is_over(&best, &ceiling) {
            return best;
        }
        form.terms.sort_by_key(|term| self.birth(term.0));
        // The youngest atom goes first, as what is known of it is stated in terms of older ones.
        while let Some((atom, factor)) = form.terms.last().cloned() {
            for step in self.steps(atom, &factor).as_deref().into_iter().flatten() {
                let mut atoms = step.cases.iter().flat_map(|fact| &fact.terms);
                if atoms.any(|term| self.gone.contains(&term.0)) {
                    continue;
                }
                if self.tries == 0 {
                    return best;
                }
                self.tries -= 1;
                if let Some(bound) = self.take(step, form, atom, enough, chain, &best) {
                    best = bound;
                    self.used = step.source.or(self.used);
                    if is_over(&best, &ceiling) {
                        return best;
                    }
                }
            }
            let Interval { low, high } = self.scev.atom_interval(atom, self.guards).scaled(&factor);
            form.terms.pop();
            ceiling -= high - &low;
            form.constant += low;
            if is_over(&best, &ceiling) {
                break;
            }
        }
        best
    }

    /// The bound that `step` leads to, if it is better than `best`.
    fn take(
        &mut self,
        step: &Step,
        form: &Linear,
        atom: Atom,
        enough: Option<&Whole>,
        chain: u32,
        best: &Whole,
    ) -> Option<Whole> {
        let weight = form.factor_of(atom)?.abs();
        let mut worst: Option<Whole> = None;
        for fact in step.cases.iter() {
            let scale = fact.factor_of(atom)?.abs();
            let mut reduced = Linear::default();
            reduced.add(&scale, form);
            reduced.add(&-&weight, fact);
            // The form is a whole number, so a fraction rounds up.
            let scaled_enough = enough.map(|enough| (enough - Whole::ONE) * &scale + Whole::ONE);
            self.gone.push(atom);
            let bound = self.least(&mut reduced, scaled_enough.as_ref(), chain - 1);
            self.gone.pop();
            let bound = -(-bound).div_euclid(&scale);
            if bound <= *best || enough.is_some_and(|enough| bound < *enough) {
                return None;
            }
            worst = Some(worst.map_or(bound.clone(), |worst| worst.min(bound)));
        }
        if let Some(condition) = step.provided.as_deref() {
            let gone = std::mem::replace(&mut self.gone, smallvec![atom]);
            let holds =
                self.least(&mut condition.clone(), Some(&Whole::ZERO), chain - 1) >= Whole::ZERO;
            self.gone = gone;
            return worst.filter(|_| holds);
        }
        worst
    }

    fn birth(&self, atom: Atom) -> (u32, u32) {
        let scev = self.scev;
        match atom {
            Atom::Read(e, _) => (scev.term(e).scope, scev.size(e)),
            Atom::Iteration(l) => (scev.flow.position(scev.flow.header(l)), 0),
        }
    }

    /// The steps that bound `atom` from below if `factor` is positive, and else from above.
    fn steps(&mut self, atom: Atom, factor: &Whole) -> Steps<'a> {
        let key = (atom, factor.is_negative());
        let index = self.steps.iter().position(|known| known.0 == key).unwrap_or_else(|| {
            let found = self.find_steps(atom, factor);
            self.steps.push((key, (!found.is_empty()).then(|| found.into())));
            self.steps.len() - 1
        });
        self.steps[index].1.clone()
    }

    fn find_steps(&self, atom: Atom, factor: &Whole) -> Vec<Step<'a>> {
        let scev = self.scev;
        let (mut steps, mut is_read_otherwise) = (Vec::new(), false);
        let signature = match atom {
            Atom::Read(e, _) => scev.term(e).signature,
            Atom::Iteration(l) => signature_bit(l),
        };
        let helps = |fact: &Linear| {
            fact.factor_of(atom).is_some_and(|own| own.is_negative() == factor.is_negative())
        };
        for guard in self.guards.iter().filter(|guard| guard.signature & signature != 0) {
            for fact in guard.inequalities(scev) {
                if helps(fact) {
                    let cases = slice::from_ref(fact).into();
                    steps.push(Step { cases, provided: None, source: guard.source });
                } else if let Atom::Read(e, sign) = atom {
                    is_read_otherwise |= fact.factor_of(Atom::Read(e, sign.other())).is_some();
                }
            }
        }
        match atom {
            Atom::Iteration(l) => steps.extend(scev.loops[l].progress.iter().map(|passed| {
                let is_first = Linear::default().minus(&atom.into());
                Step::any_of(vec![passed.clone(), is_first])
            })),
            Atom::Read(e, sign) => {
                if !scev.operands(e).is_empty() || is_read_otherwise {
                    self.operation_steps(e, sign, &mut steps);
                    let [own, other] = [sign, sign.other()].map(|sign| scev.congruent(e, sign));
                    steps.extend(self.unwrapping_step(e, sign, &own, factor));
                    if other != own {
                        steps.extend(self.unwrapping_step(e, sign, &other, factor));
                    }
                }
            }
        }
        steps.retain(|step| step.cases.iter().all(helps));
        steps.dedup_by(|a, b| a.cases == b.cases);
        steps
    }

    /// Wrapping round the top makes a number smaller. So `e` is at least its unwrapped form if that
    /// is not above the top, and at most that form if it is not below the bottom.
    fn unwrapping_step(
        &self,
        e: Expr,
        sign: Sign,
        form: &Linear,
        factor: &Whole,
    ) -> Option<Step<'a>> {
        let atom = Atom::Read(e, sign);
        // Something that cannot be unwrapped is its own form.
        if form.factor_of(atom).is_some() {
            return None;
        }
        let own = Linear::from(atom);
        let all = Interval::full(self.scev.width(e), sign);
        let (fact, provided) = match *factor > Whole::ZERO {
            true => (own.minus(form), Linear::number(all.high).minus(form)),
            false => (form.clone().minus(&own), form.clone().offset(-all.low)),
        };
        Some(Step { provided: Some(provided.into()), ..fact.into() })
    }

    /// What the operation at the root of `e` says of its size.
    fn operation_steps(&self, e: Expr, sign: Sign, steps: &mut Vec<Step>) {
        let (scev, own) = (self.scev, Linear::from(Atom::Read(e, sign)));
        let operands = scev.operands(e);
        let reads_as = |other: Sign| other == sign || scev.range(e).is_non_negative();
        let mut extreme = |order: Sign, direction: Whole| {
            if reads_as(order) {
                let gaps = operands.iter().map(|&operand| {
                    own.clone().minus(&scev.read(operand, order)).times(&direction)
                });
                steps.extend(gaps.clone().take(4).map(Step::from));
                if operands.len() <= 4 {
                    let cases = gaps.map(|gap| gap.times(&Whole::NEG_ONE));
                    steps.push(Step::any_of(Vec::from_iter(cases)));
                }
            }
        };
        match *scev.kind(e) {
            Kind::Max(order) => extreme(order, Whole::ONE),
            Kind::Min(order) => extreme(order, Whole::NEG_ONE),
            Kind::MinSeq => extreme(Unsigned, Whole::NEG_ONE),
            Kind::UDiv | Kind::URem if reads_as(Unsigned) => {
                let [dividend, divisor] = [0, 1].map(|index| scev.read(operands[index], Unsigned));
                let by = scev.range_under(operands[1], self.guards);
                if *scev.kind(e) == Kind::URem {
                    steps.push(dividend.minus(&own).into());
                    steps.extend(by.is_non_zero().then(|| divisor.minus(&own).offset(-1).into()));
                } else {
                    let Interval { low: least, high: most } = &by.as_divisor();
                    steps.push(dividend.clone().minus(&own.times(least)).into());
                    steps.push(own.offset(1).times(most).offset(-1).minus(&dividend).into());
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
                    steps.push(travelled.into());
                } else if *step.max(Signed) <= Whole::ZERO {
                    steps.push(travelled.times(&Whole::NEG_ONE).into());
                }
            }
            _ => {}
        }
    }
}
