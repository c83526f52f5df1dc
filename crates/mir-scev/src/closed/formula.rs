//! Straight-line code on fixed widths: the form in which a solution leaves the analysis.

use mir_ir::{BinaryOp, Int, Intrinsic, Predicate, Sign, Value};

/// The index of a step in [`ClosedForm::steps`](super::ClosedForm::steps).
pub type StepId = usize;

/// One operation on earlier steps. Where the [`ClosedForm`](super::ClosedForm) holds, none can trap or
/// give poison, provided that its inputs are frozen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// A value from before the loop.
    Input(Value),
    /// A number.
    Constant(Int),
    /// Arithmetic that wraps. A division is unsigned.
    Binary(BinaryOp, [StepId; 2]),
    /// A comparison.
    Compare(Predicate, [StepId; 2]),
    /// A condition, the result if it is true, and the result if it is false.
    Select([StepId; 3]),
    /// Truncates or extends to a width.
    Resize(StepId, u32, Sign),
    /// A call of an intrinsic.
    Intrinsic(Intrinsic, Vec<StepId>),
    /// One row of a matrix power, which takes a loop of logarithmic length.
    Row(Box<MatrixPower>, usize),
}

impl Step {
    /// The steps that this one reads.
    #[doc(hidden)]
    pub fn operands(&self) -> Vec<StepId> {
        match self {
            Step::Input(_) | Step::Constant(_) => Vec::new(),
            Step::Binary(_, pair) | Step::Compare(_, pair) => pair.into(),
            Step::Select(operands) => operands.into(),
            Step::Resize(from, ..) => vec![*from],
            Step::Intrinsic(_, operands) => operands.clone(),
            Step::Row(power, _) => [&power.matrix[..], &power.vector, &[power.exponent]].concat(),
        }
    }
}

/// `matrix^exponent · vector`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixPower {
    /// A square matrix, row by row.
    pub matrix: Vec<StepId>,
    /// It is read as unsigned, and has a width of its own.
    pub exponent: StepId,
    /// As many entries as the matrix has rows.
    pub vector: Vec<StepId>,
}
