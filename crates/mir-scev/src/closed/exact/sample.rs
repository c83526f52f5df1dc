//! Trying claims on a few sample values, before the prover is asked to refute them.
//!
//! Can `x - 5` and `y - x` both be non-negative? A sample with `x = 9` and `y = 200` says so at once,
//! where the prover would go through its cases to find no contradiction. Most questions are like that.
//!
//! Sound because a sample only ever stops a proof. And it stops none that could have succeeded, since
//! it is a counterexample.

use std::cell::OnceCell;

use fastrand::Rng;
use mir_ir::{BinaryOp, Int, Whole};

use super::fold::{digits, evaluate_intrinsic, power};
use super::{Format, Op, Relation, Symbols, Term};

/// More would take longer than the proofs that they save.
const SAMPLES: usize = 32;

/// The value of one term in each sample that has been tried.
pub(super) type Samples = [OnceCell<Option<Whole>>; SAMPLES];

/// Whether some sample makes none of `claims` negative.
pub(super) fn has_example(claims: &[Term]) -> bool {
    let holds = |claim: &Term, sample| claim.sampled(sample).is_some_and(|it| !it.is_negative());
    (0..SAMPLES).any(|sample| claims.iter().all(|claim| holds(claim, sample)))
}

impl<'a> Term<'a> {
    /// The value in the sample with this number, unless it needs one of the rare operations.
    fn sampled(self, sample: usize) -> Option<&'a Whole> {
        self.as_int().or_else(|| {
            let values = self.node().samples.get_or_init(Box::default);
            let leaf = |format| draw(self.symbols, format, sample);
            values[sample].get_or_init(|| self.evaluate(|part| part.sampled(sample), leaf)).as_ref()
        })
    }

    /// The value that follows from those of the operands; for a leaf, what `leaf` says.
    pub(super) fn evaluate<'v>(
        self,
        value: impl Fn(Term<'a>) -> Option<&'v Whole>,
        leaf: impl Fn(Format) -> Whole,
    ) -> Option<Whole> {
        let operand = |index: usize| value(self.operands[index]);
        let operands = (0..self.operands.len()).map(operand);
        let divisor = || Some(operand(1)?.clone().max(Whole::ONE));
        let arm = |passes: bool| operand(if passes { 1 } else { 2 }).cloned();
        Some(match &self.op {
            Op::Sum { weights, constant, denominator } => {
                let mut sum = constant.clone();
                for (weight, part) in weights.iter().zip(operands) {
                    sum.add_product(weight, part?);
                }
                sum / denominator
            }
            Op::Product => operands.map(Option::<&Whole>::cloned).product::<Option<_>>()?,
            &(Op::Input(_, format) | Op::Variable(_, format) | Op::Unknown(_, format)) => {
                leaf(format)
            }
            Op::Choice(Relation::NonNegative) => arm(!operand(0)?.is_negative())?,
            Op::Choice(Relation::Zero) => arm(operand(0)?.is_zero())?,
            Op::Quotient => operand(0)?.div_euclid(&divisor()?),
            Op::Remainder => operand(0)?.rem_euclid(&divisor()?),
            Op::Wrap(format) => Int::wrap(format.width, operand(0)?).to_big(format.sign),
            Op::Bits(BinaryOp::And) => operand(0)? & operand(1)?,
            Op::Bits(BinaryOp::Xor) => operand(0)? ^ operand(1)?,
            Op::Bits(_) => operand(0)? + operand(1)? - (operand(0)? & operand(1)?),
            Op::Power(base) => power(base, operand(0)?),
            Op::Digits(base) => digits(base, operand(0)?).into(),
            &Op::Intrinsic(intrinsic, width) => evaluate_intrinsic(intrinsic, width, operands)?,
            Op::Inverse(_) | Op::Cleared | Op::Iterated { .. } => return None,
        })
    }
}

/// The value of a leaf. Both readings of an input have one symbol, and so the same bits.
///
/// Guards let small numbers through and wrapping takes large ones, so every other sample is small.
fn draw(symbol: Symbols, format: Format, sample: usize) -> Whole {
    let mut random = Rng::with_seed(u64::from(symbol.last()) << 32 | sample as u64);
    let length = random.u32(0..=format.width.min(if sample.is_multiple_of(2) { 6 } else { 126 }));
    let size = random.i128(0..1 << length);
    let is_negative = format != Format::TRIPS && random.u8(0..4) == 0;
    Int::wrap(format.width, &if is_negative { !size } else { size }.into()).to_big(format.sign)
}

#[cfg(test)]
mod tests {
    use mir_ir::{Intrinsic, Sign};

    use super::super::{Algebra, Facts};
    use super::*;

    const BYTE: Format = Format { width: 8, sign: Sign::Signed };

    #[test]
    fn a_sample_agrees_with_folding() {
        let algebra = Algebra::new(usize::MAX);
        let leaves @ [x, y] = [BYTE; 2].map(|format| algebra.variable(format));
        let terms = [
            x.binomial(3) - x * y * 5,
            x.if_non_negative(y, 7) + y.if_zero(x, 1),
            x.quotient(y) * 1000 + x.remainder(y),
            (x * 9).wrap(BYTE),
            x.bits(BinaryOp::And, y),
            x.bits(BinaryOp::Or, y),
            x.bits(BinaryOp::Xor, y),
            x.exponential(&3.into()) + y.digits(&10.into()),
            x.count_bits(Intrinsic::Ctlz, 8),
        ];
        for sample in 0..SAMPLES {
            let values = leaves.map(|leaf| leaf.int(leaf.sampled(sample).unwrap().clone()));
            for (term, folded) in terms.iter().zip(Term::substitute(&terms, &leaves, &values)) {
                assert_eq!(term.sampled(sample), Some(folded.as_int().unwrap()));
            }
        }
    }

    #[test]
    fn both_readings_of_an_input_have_the_same_bits() {
        let module = mir_parser::parse("define void @f(i8 %x) {\n  ret void\n}").unwrap();
        let value = module.functions().next().unwrap().parameters()[0];
        let algebra = Algebra::new(usize::MAX);
        let [signed, unsigned] = [BYTE, Format::unsigned(8)].map(|it| algebra.input(value, it));
        assert!(has_example(&[unsigned - signed - 256]));
        assert!(!has_example(&[signed, (unsigned - signed).abs() - 1]));
    }

    #[test]
    fn a_false_claim_costs_the_prover_no_fuel() {
        let algebra = Algebra::new(1_000);
        let leaves = [BYTE; 8].map(|format| algebra.variable(format));
        let greatest = leaves.into_iter().reduce(|a, b| (a + b).wrap(BYTE).greater(b)).unwrap();
        assert!(!Facts::default().prove(greatest));
        assert!(!algebra.is_exhausted());
    }
}
