//! Expressions as sums of true integers, where nothing wraps.
//!
//! The signed reading of `{%a,+,2}<nsw>` is exactly `%a + 2k`, with `k` the loop's iteration number.
//! That of `1 + %n` is `%n + 1` only if `%n` is not the greatest number; until that is shown, the
//! whole sum is one unknown, an *atom*.

use std::sync::LazyLock;

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Predicate, Sign, Whole};
use mir_ssa::Loop;
use smallvec::SmallVec;

use super::{Comparison, Guards, Interval, Side};
use crate::{Expr, Kind, NoWrap, Scev};

/// An expression with more nodes than this is an atom.
const MAX_SIZE: u32 = 32;
/// Flags are followed through this many instructions.
const MAX_FLAGGED: u32 = 3;

/// The iterations that a counter of 128 bits can make without wrapping.
static ENDLESS: LazyLock<Interval> = LazyLock::new(|| Interval::full(128, Unsigned));

/// An integer that a linear form does not look into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atom {
    /// The number that an expression's bits stand for.
    Read(Expr, Sign),
    /// How many back edges a loop has taken.
    Iteration(Loop),
}

/// A constant plus multiples of distinct atoms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Linear {
    pub constant: Whole,
    pub terms: SmallVec<[(Atom, Whole); 3]>,
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Self {
        let mut form = Self::default();
        form.terms.push((atom, Whole::ONE));
        form
    }
}

impl Linear {
    pub fn number(constant: impl Into<Whole>) -> Self {
        Self { constant: constant.into(), terms: SmallVec::new() }
    }

    pub fn factor_of(&self, atom: Atom) -> Option<&Whole> {
        self.terms.iter().find(|term| term.0 == atom).map(|term| &term.1)
    }

    #[inline]
    pub fn offset(mut self, by: impl Into<Whole>) -> Self {
        self.constant += by.into();
        self
    }

    #[inline]
    pub fn plus_times(mut self, factor: &Whole, other: &Linear) -> Self {
        self.add(factor, other);
        self
    }

    #[inline]
    pub fn plus(self, other: &Linear) -> Self {
        self.plus_times(&Whole::ONE, other)
    }

    #[inline]
    pub fn minus(self, other: &Linear) -> Self {
        self.plus_times(&Whole::NEG_ONE, other)
    }

    #[inline]
    pub fn times(&self, factor: &Whole) -> Self {
        if factor.is_zero() {
            return Self::default();
        }
        let mut product = self.clone();
        if !factor.is_one() {
            product.constant *= factor;
            product.terms.iter_mut().for_each(|term| term.1 *= factor);
        }
        product
    }

    #[inline]
    pub fn negated(&self) -> Self {
        self.times(&Whole::NEG_ONE)
    }

    /// Adds `factor * other`. Forms are large, so the busiest callers build them in place.
    pub fn add(&mut self, factor: &Whole, other: &Linear) {
        if !other.constant.is_zero() {
            self.constant.add_product(factor, &other.constant);
        }
        other.terms.iter().for_each(|(atom, own)| self.add_term(*atom, factor * own));
    }

    #[inline]
    fn add_term(&mut self, atom: Atom, factor: Whole) {
        match self.terms.iter().position(|term| term.0 == atom) {
            _ if factor.is_zero() => {}
            None => self.terms.push((atom, factor)),
            Some(index) => {
                self.terms[index].1 += factor;
                if self.terms[index].1.is_zero() {
                    self.terms.remove(index);
                }
            }
        }
    }

    /// The form with `atom` set to zero.
    pub fn without(mut self, atom: Atom) -> Self {
        self.terms.retain(|term| term.0 != atom);
        self
    }
}

impl Scev<'_> {
    /// The number that `e` stands for.
    pub(crate) fn read(&self, e: Expr, sign: Sign) -> Linear {
        match *self.kind(e) {
            Kind::Constant(ref int) => return Linear::number(int.to_big(sign)),
            Kind::Extend(inner) if inner == sign || inner == Unsigned => {
                return self.read(self.operands(e)[0], inner);
            }
            _ if self.size(e) > MAX_SIZE => {}
            Kind::Recurrence(l) => {
                let wraps = self.bounds(e).wraps;
                let exact = wraps.under(sign).and_then(|kind| self.read_steps(e, l, kind));
                if let Some(form) = exact {
                    return form;
                }
            }
            Kind::Add | Kind::Mul | Kind::Trunc => {
                let form = self.congruent(e, sign);
                let interval = self.interval(&form, &Guards::default());
                let offset = interval.wrap_offset(self.width(e), sign);
                if interval.shifted(&offset).fits(self.width(e), sign) {
                    return form.offset(offset);
                }
            }
            _ => {}
        }
        self.atom(e, sign).into()
    }

    /// `start + step * k`, if the step of `e` is a constant.
    pub(crate) fn read_steps(&self, e: Expr, l: Loop, kind: NoWrap) -> Option<Linear> {
        // Even with no bound on the loop, `k` then fits in 128 bits for as long as `e` does not wrap.
        let is_bounded =
            self.width(e) <= u128::BITS || self.loops[l].counts.constant_max().is_some();
        let [start, step] = self.as_affine(e, l).filter(|_| is_bounded)?;
        let step = self.as_constant(step)?.to_big(kind.step_sign());
        let mut form = self.read(start, kind.value_sign());
        form.add_term(Atom::Iteration(l), step);
        Some(form)
    }

    pub(crate) fn atom(&self, e: Expr, sign: Sign) -> Atom {
        Atom::Read(
            e,
            if sign == Signed && self.range(e).is_non_negative() { Unsigned } else { sign },
        )
    }

    /// A form that differs from `e` by a multiple of 2^w.
    pub(crate) fn congruent(&self, e: Expr, sign: Sign) -> Linear {
        let mut form = Linear::default();
        self.add_congruent(&mut form, &Whole::ONE, e, sign);
        form
    }

    fn add_congruent(&self, form: &mut Linear, factor: &Whole, e: Expr, sign: Sign) {
        let operands = self.operands(e);
        match *self.kind(e) {
            Kind::Constant(ref int) => form.constant += factor * int.to_big(Signed),
            Kind::Extend(inner) => form.add(factor, &self.read(operands[0], inner)),
            _ if self.size(e) > MAX_SIZE => form.add_term(self.atom(e, sign), factor.clone()),
            Kind::Trunc | Kind::Add => {
                operands.iter().for_each(|&term| self.add_congruent(form, factor, term, sign))
            }
            Kind::Mul if let Some(own) = self.as_constant(operands[0]) => {
                let factor = factor * own.to_big(Signed);
                self.add_congruent(form, &factor, self.without_coefficient(e), sign)
            }
            Kind::Recurrence(l)
                if let &[start, step] = operands
                    && let Some(step) = self.as_constant(step)
                    && self.loops[l].counts.constant_max().is_some() =>
            {
                self.add_congruent(form, factor, start, sign);
                form.add_term(Atom::Iteration(l), factor * step.to_big(Signed));
            }
            _ => form.add_term(self.atom(e, sign), factor.clone()),
        }
    }

    /// Whether a flag could tell more of `e` than its own form does.
    pub(super) fn hides_sum(&self, e: Expr) -> bool {
        match self.kind(e) {
            Kind::Extend(_) | Kind::Trunc => self.hides_sum(self.operands(e)[0]),
            kind => matches!(kind, Kind::Add | Kind::Mul | Kind::Recurrence(_)),
        }
    }

    /// A better form than the `plain` one, from taking the flags of instructions at their word.
    fn read_through(&self, side: Side, sign: Sign, plain: &Linear, depth: u32) -> Option<Linear> {
        let is_compound =
            |term: &(Atom, Whole)| matches!(term.0, Atom::Read(e, _) if self.hides_sum(e));
        let may_gain =
            depth > 0 && self.hides_sum(side.expr) && plain.terms.iter().any(is_compound);
        let value = side.value.filter(|_| may_gain)?;
        let block = self.function.block_of(value)?;
        if let Some(l) =
            self.flow.loop_headed_by(block).filter(|_| self.function.phi(value).is_some())
            && let Some(kind) = self.info(value).steady.under(sign)
        {
            return self.read_steps(side.expr, l, kind);
        }
        let sum = self.flagged_sum(value, sign)?;
        Some(sum.terms.iter().fold(
            Linear::number(sum.constant),
            |form, &(ref factor, operand, sign)| {
                let side = Side { expr: self.seen_from(operand, block).expr, value: Some(operand) };
                let plain = self.read(side.expr, sign);
                form.plus_times(
                    factor,
                    &self.read_through(side, sign, &plain, depth - 1).unwrap_or(plain),
                )
            },
        ))
    }

    /// The distinct ways to read `b - a`: plainly, and by the flags of either side or of both.
    pub(crate) fn differences(&self, [a, b]: [Side; 2], sign: Sign) -> Vec<Linear> {
        let readings = |side: Side| {
            let plain = self.read(side.expr, sign);
            let flagged = self.read_through(side, sign, &plain, MAX_FLAGGED);
            [Some(plain), flagged]
        };
        let (from, mut forms) = (readings(a), Vec::new());
        for to in readings(b).iter().flatten() {
            for form in from.iter().flatten().map(|from| to.clone().minus(from)) {
                if !forms.contains(&form) {
                    forms.push(form);
                }
            }
        }
        forms
    }

    /// Forms that are at least zero if `known` holds.
    pub(super) fn inequalities(&self, known: Comparison) -> Vec<Linear> {
        let (known, [a, b]) = (known.ascending(), known.operands());
        let is_a_range = |a, b| self.as_constant(a).is_some() && self.operands(b).is_empty();
        if is_a_range(a, b) || is_a_range(b, a) {
            return Vec::new();
        }
        let gap = -i32::from(!known.predicate.truth_table()[1]);
        let mut forms = match (known.predicate, known.predicate.sign()) {
            (_, Some(sign)) => self.differences(known.sides, sign),
            (Predicate::Eq, _) => {
                let ways = [known.sides, known.swapped().sides].into_iter();
                let directions = ways.flat_map(|sides| Sign::BOTH.map(|sign| (sides, sign)));
                directions.flat_map(|(sides, sign)| self.differences(sides, sign)).collect()
            }
            _ => Vec::new(),
        };
        forms.iter_mut().for_each(|form| form.constant += gap);
        forms
    }

    /// The values of `form` if its atoms were independent.
    pub(crate) fn interval(&self, form: &Linear, guards: &Guards) -> Interval {
        let mut sum = Interval::point(form.constant.clone());
        for (atom, factor) in &form.terms {
            let Interval { low, high } = self.atom_interval(*atom, guards);
            let (low, high) = if factor.is_negative() { (high, low) } else { (low, high) };
            sum.low.add_product(low, factor);
            sum.high.add_product(high, factor);
        }
        sum
    }

    pub(super) fn atom_interval(&self, atom: Atom, guards: &Guards) -> &Interval {
        match atom {
            Atom::Read(e, sign) => self.range_under(e, guards).reading(sign),
            Atom::Iteration(l) => self.loops[l].iterations.as_ref().unwrap_or(&ENDLESS),
        }
    }
}
