//! From whole numbers back to fixed widths.
//!
//! Sums, products and choices need only as many bits as are asked of them. A comparison or a
//! division needs its operands whole, in the narrowest width that is sure to hold them. `n(n-1)/2`
//! needs one bit more than its result, which the halving shifts out again, unless `n(n-1)` is known to fit.

use std::cmp::Reverse;

use Sign::{Signed, Unsigned};
use mir_ir::{BinaryOp, Int, Intrinsic, Predicate, Sign, Whole};
use rustc_hash::FxHashMap;

use super::exact::{Facts, Format, Linear, MAX_EXPONENT, Op, Parts, Relation, Term, Test};
use super::formula::{MatrixPower, Step, StepId};

const WIDTHS: [u32; 5] = [32, 64, 128, 192, MAX_EXPONENT];

/// The test and its answer, under which alone a term is used.
type Under<'a> = Option<(Test<'a>, bool)>;

pub(super) struct Lowering<'l, 'a> {
    facts: &'l Facts<'a>,
    pub steps: Vec<Step>,
    widths: Vec<u32>,
    ids: FxHashMap<Step, StepId>,
    lowered: FxHashMap<(Term<'a>, u32, Under<'a>), StepId>,
    tests: FxHashMap<Test<'a>, StepId>,
}

impl<'l, 'a> Lowering<'l, 'a> {
    pub fn new(facts: &'l Facts<'a>) -> Self {
        let (steps, widths, ids, lowered, tests) = Default::default();
        Lowering { facts, steps, widths, ids, lowered, tests }
    }

    fn push(&mut self, step: Step, width: u32) -> StepId {
        *self.ids.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.widths.push(width);
            self.steps.len() - 1
        })
    }

    fn constant(&mut self, value: &Whole, width: u32) -> StepId {
        self.push(Step::Constant(Int::wrap(width, value)), width)
    }

    fn binary(&mut self, op: BinaryOp, a: StepId, b: StepId) -> StepId {
        self.push(Step::Binary(op, [a, b]), self.widths[a])
    }

    fn with_constant(&mut self, op: BinaryOp, a: StepId, b: impl Into<Whole>) -> StepId {
        let b = self.constant(&b.into(), self.widths[a]);
        self.binary(op, a, b)
    }

    fn resize(&mut self, step: StepId, width: u32, sign: Sign) -> StepId {
        let sign = if width < self.widths[step] { Unsigned } else { sign };
        if width == self.widths[step] {
            step
        } else {
            self.push(Step::Resize(step, width, sign), width)
        }
    }

    fn assuming(&self, under: Under<'a>) -> Facts<'a> {
        self.facts.and(&under.map_or(Vec::new(), |(test, answer)| test.evidence(answer)))
    }

    /// The narrowest format that holds all of `terms`.
    fn format(&self, terms: &[Term<'a>], under: Under<'a>) -> Option<Format> {
        let facts = self.assuming(under);
        let formats = WIDTHS
            .into_iter()
            .flat_map(|width| [Unsigned, Signed].map(|sign| Format { width, sign }));
        let sure = formats.clone().find(|format| terms.iter().all(|&term| format.holds(term)));
        // Ranges alone often miss by a bit, and it is worth a proof to stay within a register.
        let fits = |format: &Format| {
            terms.iter().all(|&term| {
                facts.confine(term, term.int(format.min()), term.int(format.modulus()))
            })
        };
        formats
            .filter(|format| format.width == 64 && sure.is_none_or(|sure| sure.width > 64))
            .find(fits)
            .or(sure)
    }

    /// A width that holds `term`, which is not negative, as an unsigned number.
    fn natural_width(&self, term: Term<'a>, under: Under<'a>) -> Option<u32> {
        let sure =
            WIDTHS.into_iter().find(|&width| term.range.max <= Format::unsigned(width).max());
        let in_register = || self.assuming(under).prove(-term + Format::unsigned(64).max());
        if sure.is_none_or(|width| width > 64) && in_register() { Some(64) } else { sure }
    }

    /// All of `term`, which is not negative.
    pub fn natural(&mut self, term: Term<'a>) -> Option<StepId> {
        self.lower(term, self.natural_width(term, None)?)
    }

    /// The low `width` bits of `term`.
    pub fn lower(&mut self, term: Term<'a>, width: u32) -> Option<StepId> {
        self.lower_under(term, width, None)
    }

    fn lower_under(&mut self, term: Term<'a>, width: u32, under: Under<'a>) -> Option<StepId> {
        let divides = |atom: Term| matches!(atom.op, Op::Quotient | Op::Remainder);
        let under = under.filter(|_| term.atoms().any(divides));
        if let Some(&step) = self.lowered.get(&(term, width, under)) {
            return Some(step);
        }
        if width > MAX_EXPONENT || !term.algebra.spend(1) {
            return None;
        }
        let step = match term.op {
            Op::Sum { .. } | Op::Product => self.fraction(term, width, under),
            Op::Quotient | Op::Remainder => self.division(term, width, under),
            _ => self.atom(term, width),
        }?;
        self.lowered.insert((term, width, under), step);
        Some(step)
    }

    fn all(&mut self, terms: &[Term<'a>], width: u32) -> Option<Vec<StepId>> {
        terms.iter().map(|&term| self.lower(term, width)).collect()
    }

    /// An exact division shifts out the twos, and multiplies by the inverse of the rest.
    fn fraction(&mut self, term: Term<'a>, width: u32, under: Under<'a>) -> Option<StepId> {
        let denominator = term.denominator();
        let twos = denominator.trailing_zeros()?;
        let [mut whole, mut fractional] = term.numerator().multiples_of(&denominator);
        if denominator.is_one() {
            return self.polynomial(term.numerator(), width, under);
        }
        // Lifted to start at zero, the numerator may fit the result, and so lose no bits at the top.
        let range = fractional.range();
        let lift = -(range.min.min(Whole::ZERO).div_euclid(&denominator) * &denominator);
        let wide = if twos == 0 {
            width
        } else if twos < width as usize && Int::fits(&(range.max + &lift), width, Unsigned) {
            whole.constant -= &lift;
            fractional.constant += lift;
            width
        } else {
            (width + twos as u32).next_power_of_two().max(WIDTHS[0])
        };
        let mut step = self.polynomial(fractional, wide, under)?;
        if twos > 0 {
            step = self.with_constant(BinaryOp::LShr, step, twos);
        }
        step = self.resize(step, width, Unsigned);
        let inverse = Int::wrap(width, &(&denominator >> twos)).inverse()?;
        if !inverse.is_one() {
            step = self.with_constant(BinaryOp::Mul, step, inverse.to_big(Signed));
        }
        if whole.parts.is_empty() && whole.constant.is_zero() {
            return Some(step);
        }
        let whole = self.polynomial(whole.divided(&denominator), width, under)?;
        Some(self.binary(BinaryOp::Add, whole, step))
    }

    /// Horner's rule, with the commonest factor taken out first.
    fn polynomial(&mut self, mut sum: Linear<'a>, width: u32, under: Under<'a>) -> Option<StepId> {
        sum.parts.retain(|(_, weight)| !Int::wrap(width, weight).is_zero());
        // Each addend, and whether it is subtracted.
        let mut addends = Vec::new();
        while !sum.parts.is_empty() {
            let uses = |factor: Term<'a>| {
                sum.parts.iter().filter(|(part, _)| part.factors().contains(&factor)).count()
            };
            let factors = sum.parts.iter().flat_map(|(part, _)| part.factors()).copied();
            let factor = factors.max_by_key(|&factor| (uses(factor), Reverse(factor)))?;
            let mut cofactor = factor.int(0);
            let (multiples, rest): (Parts, Parts) =
                sum.parts.into_iter().partition(|(part, _)| part.factors().contains(&factor));
            sum.parts = rest;
            for (part, weight) in multiples {
                let mut others = part.factors().to_vec();
                others.remove(others.iter().position(|&other| other == factor)?);
                cofactor = cofactor + factor.algebra.monomial(others) * weight;
            }
            let subtract = cofactor
                .numerator()
                .parts
                .first()
                .map_or(cofactor.is(-1), |(_, weight)| *weight < Whole::ZERO);
            let cofactor = if subtract { -cofactor } else { cofactor };
            let mut step = self.lower_under(factor, width, under)?;
            if !cofactor.is(1) {
                let other = self.lower_under(cofactor, width, under)?;
                step = self.binary(BinaryOp::Mul, step, other);
            }
            addends.push((subtract, step));
        }
        if !Int::wrap(width, &sum.constant).is_zero()
            || addends.iter().all(|&(subtract, _)| subtract)
        {
            addends.push((false, self.constant(&sum.constant, width)));
        }
        let (_, first) = addends.remove(addends.iter().position(|&(subtract, _)| !subtract)?);
        let op = |subtract| if subtract { BinaryOp::Sub } else { BinaryOp::Add };
        Some(
            addends
                .into_iter()
                .fold(first, |sum, (subtract, step)| self.binary(op(subtract), sum, step)),
        )
    }

    fn division(&mut self, term: Term<'a>, width: u32, under: Under<'a>) -> Option<StepId> {
        let (dividend, divisor, is_quotient) =
            (term.operands[0], term.operands[1], term.op == Op::Quotient);
        // A power of two makes it a mask or a shift, whatever the sign.
        match divisor.binary_exponent() {
            Some(_) if !is_quotient => {
                return self.lower(dividend.bits(BinaryOp::And, divisor - 1), width);
            }
            Some(bits) => {
                let low = bits.as_int().and_then(|bits| u32::try_from(bits).ok());
                let low = low.map(|bits| Format::unsigned((width + bits).next_power_of_two()));
                let format = [self.format(&[dividend], under), low]
                    .into_iter()
                    .flatten()
                    .min_by_key(|format| format.width)?;
                let number = self.lower_under(dividend, format.width, under)?;
                let op = if format.sign == Signed { BinaryOp::AShr } else { BinaryOp::LShr };
                let shifted = self.shift(op, number, bits)?;
                return Some(self.resize(shifted, width, format.sign));
            }
            None => {}
        }
        // Once a power has passed the dividend, it need not grow further.
        let is_multiple = matches!(&divisor.op, Op::Sum { constant, .. } if constant.is_zero());
        let capped = Term::rewrite(&[divisor], divisor.symbols, |part, _| match &part.op {
            Op::Power(base) if part == divisor || is_multiple && divisor.operands == [part] => {
                let enough = dividend.abs().digits(base).range.max.clone();
                is_quotient.then(|| part.operands[0].lesser(enough).exponential(base))
            }
            _ => None,
        })[0];
        let divisor = if self.facts.prove(capped) { capped } else { capped.greater(1) };
        let is_natural = self.assuming(under).prove(dividend);
        if let Some(modulus) =
            divisor.as_int().filter(|_| !is_quotient && (!is_natural || dividend.range.bits() > 64))
            && let Some(smaller) = reduced_by_parts(dividend, modulus)
        {
            return self.lower(term.algebra.intern(Op::Remainder, &[smaller, divisor]), width);
        }
        // Rounding down is symmetric under complement.
        let magnitude =
            if is_natural { dividend } else { dividend.if_non_negative(dividend, -dividend - 1) };
        let own = self.natural_width(magnitude, under)?.max(self.natural_width(divisor, None)?);
        let (number, mut by) =
            (self.lower_under(magnitude, own, under)?, self.lower(divisor, own)?);
        if divisor.range.min < Whole::ONE || !Format::unsigned(own).holds(divisor) {
            let one = self.constant(&Whole::ONE, own);
            by = self.push(Step::Intrinsic(Intrinsic::UMax, vec![by, one]), own);
        }
        let result =
            self.binary(if is_quotient { BinaryOp::UDiv } else { BinaryOp::URem }, number, by);
        let result = self.resize(result, width, Unsigned);
        if is_natural {
            return Some(result);
        }
        let top =
            self.lower(if is_quotient { term.int(-1) } else { divisor.greater(1) - 1 }, width)?;
        let choice =
            [self.lower(dividend.at_least(0), 1)?, result, self.binary(BinaryOp::Sub, top, result)];
        Some(self.push(Step::Select(choice), width))
    }

    /// Shifts by any amount that is not negative.
    fn shift(&mut self, op: BinaryOp, number: StepId, amount: Term<'a>) -> Option<StepId> {
        let width = self.widths[number];
        let last = amount.int(width - 1);
        let by = self.lower(self.facts.simplify(amount.lesser(last)), width)?;
        let shifted = self.binary(op, number, by);
        let fits = self.facts.simplify(last.at_least(amount));
        if op == BinaryOp::AShr || fits.is(1) {
            return Some(shifted);
        }
        let (fits, zero) = (self.lower(fits, 1)?, self.constant(&Whole::ZERO, width));
        Some(self.push(Step::Select([fits, shifted, zero]), width))
    }

    fn atom(&mut self, term: Term<'a>, width: u32) -> Option<StepId> {
        let operands = &term.node().operands;
        let (step, sign) = match &term.node().op {
            &Op::Input(value, format) => (self.push(Step::Input(value), format.width), format.sign),
            &Op::Wrap(format) => (self.lower(operands[0], format.width.min(width))?, format.sign),
            Op::Choice(_) => return self.choice(term, width),
            &Op::Bits(op) => {
                let pair = self.all(operands, width)?;
                return Some(self.binary(op, pair[0], pair[1]));
            }
            Op::Power(base) => return self.power(base, operands[0], width),
            Op::Digits(base) => return self.lower(self.digits(base, operands[0])?, width),
            &Op::Intrinsic(intrinsic, own) => {
                let mut steps = self.all(operands, own)?;
                steps.extend(intrinsic.has_poison_switch().then(|| self.constant(&Whole::ZERO, 1)));
                (self.push(Step::Intrinsic(intrinsic, steps), own), Unsigned)
            }
            &Op::Inverse(own) => {
                // An odd number is its own inverse modulo 8, and Newton's step doubles the good bits.
                let (number, two) = (self.lower(operands[0], own)?, self.constant(&2.into(), own));
                let refine = |inverse, _| {
                    let product = self.binary(BinaryOp::Mul, number, inverse);
                    let correction = self.binary(BinaryOp::Sub, two, product);
                    self.binary(BinaryOp::Mul, inverse, correction)
                };
                ((0..).take_while(|round| 3 << round < own).fold(number, refine), Unsigned)
            }
            &Op::Iterated { row, rows, format } => {
                let (exponent, mut vector) =
                    (self.natural(operands[0])?, self.all(&operands[1..], format.width)?);
                let power = MatrixPower { matrix: vector.split_off(rows), exponent, vector };
                (self.push(Step::Row(power.into(), row), format.width), format.sign)
            }
            _ => return None,
        };
        Some(self.resize(step, width, sign))
    }

    fn power(&mut self, base: &Whole, exponent: Term<'a>, width: u32) -> Option<StepId> {
        let mut result = self.constant(&Whole::ONE, width);
        if let Some(bits) = exponent.exponential(base).binary_exponent() {
            return self.shift(BinaryOp::Shl, result, bits);
        }
        // Square-and-multiply, written out. An even base is zero after `width` factors.
        let most = if base.trailing_zeros() > Some(0) { width } else { MAX_EXPONENT };
        let exponent = self.facts.simplify(exponent.greater(0).lesser(Whole::from(most)));
        for bit in 0..exponent.range.bits().min(most.ilog2() as usize + 1) {
            let is_set = exponent.quotient(Whole::ONE << bit).remainder(2);
            let factor = self.lower(is_set.select(base.pow(1 << bit), 1), width)?;
            result = if bit == 0 { factor } else { self.binary(BinaryOp::Mul, result, factor) };
        }
        Some(result)
    }

    /// Digits of several bits come from `ctlz`, and others from comparing with each power.
    fn digits(&self, base: &Whole, number: Term<'a>) -> Option<Term<'a>> {
        let Some(bits) = number.int(base.clone()).log2() else {
            let most = usize::try_from(&number.digits(base).range.max).ok()?;
            return Some(
                (0..most).fold(number.int(0), |sum, power| sum + number.at_least(base.pow(power))),
            );
        };
        let number = self.facts.simplify(number.greater(0));
        let width = self.format(&[number], None)?.width;
        Some(
            (-number.count_bits(Intrinsic::Ctlz, width) + Whole::from(width + bits - 1))
                .quotient(Whole::from(bits)),
        )
    }

    fn choice(&mut self, term: Term<'a>, width: u32) -> Option<StepId> {
        let (test, yes, no) = (term.test()?, term.operands[1], term.operands[2]);
        let mut formats = WIDTHS
            .into_iter()
            .flat_map(|width| [Unsigned, Signed].map(|sign| Format { width, sign }));
        if let Some(own) = formats.find(|format| format.holds(term)).filter(|own| own.width < width)
        {
            let step = self.lower(term, own.width)?;
            return Some(self.resize(step, width, own.sign));
        }
        if let Some(greater) = test.takes_greater(yes, no)
            && let Some(format) =
                self.format(&[yes, no], None).filter(|format| format.width == width)
        {
            let intrinsics =
                [[Intrinsic::UMin, Intrinsic::UMax], [Intrinsic::SMin, Intrinsic::SMax]];
            let (intrinsic, mut arms) =
                (intrinsics[usize::from(format.sign == Signed)][usize::from(greater)], [yes, no]);
            arms.sort_by_key(|arm| arm.as_int().is_some());
            let arms = self.all(&arms, width)?;
            return Some(self.push(Step::Intrinsic(intrinsic, arms), width));
        }
        let condition = self.test(test)?;
        if yes.is(1) && no.is(0) {
            return Some(self.resize(condition, width, Unsigned));
        }
        let yes = self.lower_under(yes, width, Some((test, true)))?;
        let no = self.lower_under(no, width, Some((test, false)))?;
        Some(self.push(Step::Select([condition, yes, no]), width))
    }

    /// Compares the positive terms with the negative ones. The constant joins whichever side stays
    /// narrower with it.
    fn test(&mut self, test: Test<'a>) -> Option<StepId> {
        if let Some(&step) = self.tests.get(&test) {
            return Some(step);
        }
        let Linear { mut parts, constant } = test.term.numerator();
        parts.retain(|(_, weight)| *weight > Whole::ZERO);
        let left = test.term.algebra.sum(Linear::new(parts, Whole::ZERO));
        let (right, constant) = (left - test.term + constant.clone(), left.int(constant));
        let mut spellings = Vec::new();
        for (predicate, constant) in match test.relation {
            Relation::Zero => vec![(Predicate::Eq, constant)],
            Relation::NonNegative => {
                vec![(Predicate::Uge, constant), (Predicate::Ugt, constant + 1)]
            }
        } {
            spellings.extend(
                [[left, right - constant], [left + constant, right]]
                    .map(|sides| (predicate, sides)),
            );
        }
        let bits = |side: Term| side.range.bits() + usize::from(!side.range.is_non_negative());
        let cost = |&(_, [a, b]): &(_, [Term; 2])| {
            (bits(a).max(bits(b)).div_ceil(32), a.size.saturating_add(b.size))
        };
        let (predicate, sides) = spellings.into_iter().min_by_key(cost)?;
        let format = self.format(&sides, None)?;
        let sides = self.all(&sides, format.width)?;
        let step =
            self.push(Step::Compare(predicate.with_sign(format.sign), [sides[0], sides[1]]), 1);
        Some(*self.tests.entry(test).or_insert(step))
    }
}

/// A small number that is not negative, and congruent to a sum.
fn reduced_by_parts<'a>(sum: Term<'a>, modulus: &Whole) -> Option<Term<'a>> {
    let (Linear { parts, constant }, by) = (sum.numerator(), sum.int(modulus.clone()));
    let reduce = |number: Whole| sum.int(number).remainder(by);
    let add = |so_far: Term<'a>, (part, weight)| {
        so_far + sum.algebra.intern(Op::Remainder, &[part, by]) * reduce(weight)
    };
    let is_sum = matches!(sum.op, Op::Sum { .. })
        && sum.denominator().is_one()
        && *modulus < (1 << 24).into();
    is_sum.then(|| parts.into_iter().fold(reduce(constant), add))
}
