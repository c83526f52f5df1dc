//! The settings that passes read.

/// The settings of a run. Start from the default and assign to the fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// When a value that leaves a loop is computed after it instead.
    pub replace_exit_values: ReplaceExitValues,
    /// How deep scalar evolution distributes products. Constants fold at any depth.
    pub max_arith_depth: u32,
    /// Whether to collect a [`Remark`](crate::Remark) for each decision and refusal. The numbers of
    /// [`Function::names`](mir_ir::Function::names) then last through the run.
    pub remarks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { replace_exit_values: ReplaceExitValues::Cheap, max_arith_depth: 32, remarks: false }
    }
}

/// When a value that leaves a loop is computed after it instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplaceExitValues {
    /// Not at all.
    Never,
    /// When that costs little, or lets the loop die.
    Cheap,
    /// Whenever it is possible.
    Always,
}
