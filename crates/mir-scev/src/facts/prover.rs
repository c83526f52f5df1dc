//! Bounding a linear form by eliminating its atoms one at a time.
//!
//! Is `%i + 1 <= %len`, given the guards `%i < %n` and `%n <= %len`? The form `%len - %i - 1` loses
//! `%i` to the first guard and becomes `%len - %n`, which loses both to the second and becomes 0.
//!
//! Each step subtracts a multiple of a form that is known to be at least zero, so what is left is
//! never greater than what was there: any bound that the search finds is true. The search is cut off
//! by a fixed amount of work, which makes it incomplete but not unsound.

use std::ops::Range;

use mir_ir::{Sign, Value, Whole};
use smallvec::{SmallVec, smallvec};

use super::steps::{Aim, Forms, Step, StepFinder, Steps};
use super::{Atom, Guards, Interval, Linear};
use crate::{Proof, Scev};

/// A proof chains at most this many facts, and tries at most this many.
const MAX_CHAIN: u32 = 5;
const MAX_TRIES: u32 = 12;

struct Search<'a> {
    scev: &'a Scev<'a>,
    guards: &'a Guards,
    forms: &'a Forms,
    tries: u32,
    /// The atoms that were eliminated on the way here. Bringing one back would go round in circles.
    gone: SmallVec<[Atom; MAX_CHAIN as usize]>,
    /// Which of the `steps` serve each aim. Most searches meet an aim again and again.
    aims: SmallVec<[(Aim, Range<usize>); 8]>,
    steps: Steps<'a>,
    used: Option<Value>,
}

impl Scev<'_> {
    fn search<'a>(&'a self, guards: &'a Guards, forms: &'a Forms) -> Search<'a> {
        let (gone, aims, steps) = Default::default();
        Search { scev: self, guards, forms, tries: MAX_TRIES, gone, aims, steps, used: None }
    }

    /// Shows that `form` is at least zero wherever `guards` hold.
    pub(crate) fn prove_non_negative(&self, form: &Linear, guards: &Guards) -> Option<Proof> {
        self.search(guards, &Forms::default()).prove(&mut form.clone())
    }

    /// Shows that `form` is a number of this width.
    pub(crate) fn prove_fits(
        &self,
        form: &Linear,
        (width, sign): (u32, Sign),
        guards: &Guards,
    ) -> Option<Proof> {
        let (all, forms) = (Interval::full(width, sign), Forms::default());
        let mut search = self.search(guards, &forms);
        let below_top = search.prove(&mut form.negated().offset(all.high))?;
        let above_bottom = search.prove(&mut form.clone().offset(-all.low))?;
        Some(if below_top == Proof::Arithmetic { above_bottom } else { below_top })
    }

    /// A number that `form` does not exceed wherever `guards` hold.
    pub(crate) fn upper_bound(&self, form: &Linear, guards: &Guards) -> Whole {
        -self.search(guards, &Forms::default()).least(&mut form.negated(), None, MAX_CHAIN)
    }
}

impl Search<'_> {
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
            for index in self.steps_for(Aim { atom, is_from_above: factor.is_negative() }) {
                let step = self.steps[index];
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
        step: Step,
        form: &Linear,
        atom: Atom,
        enough: Option<&Whole>,
        chain: u32,
        best: &Whole,
    ) -> Option<Whole> {
        let weight = form.factor_of(atom)?.abs();
        let mut worst: Option<Whole> = None;
        for fact in step.cases {
            let scale = fact.factor_of(atom)?.abs();
            let mut reduced = form.times(&scale);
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
        if let Some(condition) = step.provided {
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

    /// Where the steps for `aim` are.
    fn steps_for(&mut self, aim: Aim) -> Range<usize> {
        if let Some((_, known)) = self.aims.iter().find(|known| known.0 == aim) {
            return known.clone();
        }
        let (scev, guards, forms, first) = (self.scev, self.guards, self.forms, self.steps.len());
        StepFinder { scev, guards, forms, aim, steps: &mut self.steps, first }.find();
        self.aims.push((aim, first..self.steps.len()));
        first..self.steps.len()
    }
}
