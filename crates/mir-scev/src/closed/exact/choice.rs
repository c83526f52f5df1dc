//! Choices. Comparisons, logic, `select`, branches, `min` and `max` all become this one operation,
//! so the solver never sees how the source spelled them.

use std::ops::Not;

use mir_ir::Whole;

use super::polynomial::Operand;
use super::{Linear, Op, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    NonNegative,
    Zero,
}

/// A question about one term. Its first weight is positive, so a question has one spelling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Test<'a> {
    pub relation: Relation,
    pub term: Term<'a>,
}

impl<'a> Test<'a> {
    pub fn choose(self, yes: Term<'a>, no: Term<'a>) -> Term<'a> {
        match self.relation {
            Relation::NonNegative => self.term.if_non_negative(yes, no),
            Relation::Zero => self.term.if_zero(yes, no),
        }
    }

    /// The condition that the answer is `answer`.
    pub fn holds(self, answer: bool) -> Term<'a> {
        self.choose(self.term.int(answer), self.term.int(!answer))
    }

    /// Terms that are all non-negative exactly when the answer is `answer`.
    pub fn evidence(self, answer: bool) -> Vec<Term<'a>> {
        match (self.relation, answer) {
            (Relation::NonNegative, true) => vec![self.term],
            (Relation::NonNegative, false) => vec![-self.term - 1],
            (Relation::Zero, true) => vec![self.term, -self.term],
            (Relation::Zero, false) => vec![self.term.abs() - 1],
        }
    }

    /// What `terms` are where the answer is `answer`.
    pub fn decided(self, answer: bool, terms: &[Term<'a>]) -> Vec<Term<'a>> {
        self.rechosen(terms, |yes, no| if answer { yes } else { no })
    }

    /// What `terms` are if `choose` makes each choice on this test instead.
    pub fn rechosen(
        self,
        terms: &[Term<'a>],
        choose: impl Fn(Term<'a>, Term<'a>) -> Term<'a>,
    ) -> Vec<Term<'a>> {
        let may_ask = |part: Term| part.tested & self.term.bit() != 0;
        Term::rewrite_where(terms, may_ask, |part, new| {
            (part.test()? == self).then(|| choose(new[1], new[2]))
        })
    }

    /// Whether choosing between two terms by it takes the greater (`Some(true)`) or the lesser.
    pub fn takes_greater(self, yes: Term<'a>, no: Term<'a>) -> Option<bool> {
        let follows = |gap: Term<'a>| (gap - self.term).is_condition();
        let greater =
            [true, false].into_iter().zip([yes - no, no - yes]).find(|&(_, gap)| follows(gap));
        greater.filter(|_| self.relation == Relation::NonNegative).map(|(greater, _)| greater)
    }

    /// Skips the choices at the top of `arm` whose tests follow from this one having `answer`.
    fn within(self, answer: bool, arm: Term<'a>) -> Term<'a> {
        let Some(other) = arm.test().filter(|other| {
            other.relation == self.relation && other.term.symbols == self.term.symbols
        }) else {
            return arm;
        };
        let (mine, theirs) = (self.term.numerator(), other.term.numerator());
        let is_weaker =
            self.relation == Relation::NonNegative && (mine.constant < theirs.constant) == answer;
        match other == self || is_weaker && mine.parts == theirs.parts {
            true => self.within(answer, arm.operands[if answer { 1 } else { 2 }]),
            false => arm,
        }
    }

    /// What the arms share moves out: `c ? s + i : s` is `s + (c ? i : 0)`, which is linear in `s`.
    fn intern(self, yes: Term<'a>, no: Term<'a>) -> Term<'a> {
        let (yes, no, algebra) =
            (self.within(true, yes), self.within(false, no), self.term.algebra);
        if yes == no {
            return yes;
        }
        let (mut shared, other) = (yes.numerator().parts, no.numerator());
        shared.retain(|(part, weight)| other.weight(*part) == Some(weight));
        if shared.is_empty() || !yes.denominator().is_one() || !no.denominator().is_one() {
            return algebra.intern(Op::Choice(self.relation), &[self.term, yes, no]);
        }
        let shared = algebra.sum(Linear::new(shared, Whole::ZERO));
        let arms = [yes - shared, no - shared];
        // Without fuel the arms do not shrink.
        if algebra.is_exhausted() { yes } else { shared + self.intern(arms[0], arms[1]) }
    }
}

impl<'a> Term<'a> {
    /// The test of a choice.
    pub fn test(self) -> Option<Test<'a>> {
        let Op::Choice(relation) = self.op else { return None };
        Some(Test { relation, term: self.operands[0] })
    }

    pub fn is_condition(self) -> bool {
        self.range.is_non_negative() && self.range.max <= Whole::ONE
    }

    /// Applies `each` to both arms, if this is a constant plus a choice of which some arm will fold.
    pub(super) fn on_arms(self, each: impl Fn(Term<'a>) -> Term<'a>) -> Option<Term<'a>> {
        let [(choice, weight)] = &self.numerator().parts[..] else { return None };
        let (test, arms) = (choice.test()?, &choice.operands[1..]);
        let folds = choice.range.has_at_most(3) || arms.iter().any(|arm| arm.as_int().is_some());
        let arm = |arm: Term<'a>| each(self + (arm - *choice) * weight.clone());
        let worthwhile = folds && self.denominator().is_one() && self.algebra.spend(1);
        worthwhile.then(|| test.choose(arm(arms[0]), arm(arms[1])))
    }

    pub fn if_non_negative(self, yes: impl Operand<'a>, no: impl Operand<'a>) -> Term<'a> {
        let (yes, no) = (yes.term(self.algebra), no.term(self.algebra));
        if yes == no || self.range.is_non_negative() {
            return yes;
        }
        if self.range.max < Whole::ZERO {
            return no;
        }
        let tight = self.numerator().tightened();
        if tight.parts[0].1 < Whole::ZERO {
            return self.algebra.sum(tight.complement()).if_non_negative(no, yes);
        }
        if let [(part, _)] = tight.parts[..]
            && part.op == Op::Quotient
            && let Some(divisor) = part.operands[1].as_int()
        {
            return (part.operands[0] + tight.constant * divisor).if_non_negative(yes, no);
        }
        if let [(part, _)] = tight.parts[..]
            && let Some(bit) =
                (tight.constant == Whole::NEG_ONE).then(|| part.picked_bit()).flatten()
        {
            return (bit - 1).if_non_negative(yes, no);
        }
        let term = self.algebra.sum(tight);
        let test = Test { relation: Relation::NonNegative, term };
        term.on_arms(|arm| arm.if_non_negative(yes, no)).unwrap_or_else(|| test.intern(yes, no))
    }

    pub fn if_zero(self, yes: impl Operand<'a>, no: impl Operand<'a>) -> Term<'a> {
        let (yes, no) = (yes.term(self.algebra), no.term(self.algebra));
        if let Op::Wrap(format) = self.op
            && self.operands[0].range.bits() <= format.width as usize
            && self.operands[0].range.min != -format.modulus()
        {
            return self.operands[0].if_zero(yes, no);
        }
        if self.range.is_non_negative() {
            return (-self).if_non_negative(yes, no);
        }
        if self.range.max <= Whole::ZERO {
            return self.if_non_negative(yes, no);
        }
        let sum = self.numerator();
        if !(&sum.constant % sum.common_factor(&Whole::ZERO)).is_zero() {
            return no;
        }
        let term = self.algebra.sum(sum.times(&sum.parts[0].1.signum()).tightened());
        let test = Test { relation: Relation::Zero, term };
        term.on_arms(|arm| arm.if_zero(yes, no)).unwrap_or_else(|| test.intern(yes, no))
    }

    /// The first if this condition holds, and else the second.
    pub fn select(self, yes: impl Operand<'a>, no: impl Operand<'a>) -> Term<'a> {
        (self - 1).if_non_negative(yes, no)
    }

    pub fn at_least(self, other: impl Operand<'a>) -> Term<'a> {
        (self - other).if_non_negative(1, 0)
    }

    pub fn equals(self, other: impl Operand<'a>) -> Term<'a> {
        (self - other).if_zero(1, 0)
    }

    pub fn and(self, other: Term<'a>) -> Term<'a> {
        self.select(other, 0)
    }

    pub fn or(self, other: Term<'a>) -> Term<'a> {
        self.select(1, other)
    }

    pub fn greater(self, other: impl Operand<'a>) -> Term<'a> {
        let other = other.term(self.algebra);
        if self.range.max <= other.range.min {
            other
        } else {
            (self - other).if_non_negative(self, other)
        }
    }

    pub fn lesser(self, other: impl Operand<'a>) -> Term<'a> {
        let other = other.term(self.algebra);
        if self.range.max <= other.range.min {
            self
        } else {
            (self - other).if_non_negative(other, self)
        }
    }

    pub fn abs(self) -> Term<'a> {
        self.if_non_negative(self, -self)
    }
}

impl<'a> Not for Term<'a> {
    type Output = Term<'a>;

    fn not(self) -> Term<'a> {
        self.select(0, 1)
    }
}
