//! Scalar evolution: how the integers and addresses of a function change as its loops go round.
//!
//! ```
//! use mir_scev::Scev;
//! use mir_ssa::Flow;
//!
//! let module = mir_parser::parse(
//!     "define void @f(i32 %n) {
//!      entry:
//!        br label %loop
//!      loop:
//!        %i = phi i32 [ 0, %entry ], [ %next, %loop ]
//!        %next = add i32 %i, 1
//!        %more = icmp ne i32 %next, %n
//!        br i1 %more, label %loop, label %exit
//!      exit:
//!        ret void
//!      }",
//! )
//! .unwrap();
//! let function = module.functions().next().unwrap();
//! let flow = Flow::new(function);
//! let scev = Scev::new(&flow);
//!
//! let l = flow.loops().next().unwrap();
//! let back_edges = scev.counts(l).exact().unwrap();
//! assert_eq!(scev.display(back_edges, &function.names()).to_string(), "(-1 + %n)");
//! ```
//!
//! | To learn | Ask |
//! |---|---|
//! | what a value is | [`Scev::expr`], [`Scev::why_opaque`] |
//! | how often a loop goes round, or why that is unknown | [`Scev::counts`] |
//! | a value on some iteration, or at the end | [`Scev::at_iteration`], [`Scev::exit_value`] |
//! | its range, and whether it wraps | [`Scev::range`], [`Scev::no_wrap`] |
//! | whether a comparison holds | [`Scev::prove`] |
//!
//! The crate `mir-explain` puts these answers and their reasons in words.
//!
//! Every fact holds on each run without undefined behaviour. A leaf that is poison counts as some
//! number in its range. A fact about a recurrence holds on each iteration that starts.
//!
//! The analysis borrows the function, so an answer cannot outlive an edit:
//!
//! ```compile_fail,E0502
//! fn stale(function: &mut mir_ir::Function, value: mir_ir::Value) {
//!     let flow = mir_ssa::Flow::new(function);
//!     let scev = mir_scev::Scev::new(&flow);
//!     function.remove(value);
//!     scev.expr(value);
//! }
//! ```

mod algebra;
mod closed;
mod facts;
mod loops;
mod print;
mod reason;
mod shelf;
mod values;

use std::cell::RefCell;
use std::rc::Rc;

use mir_ir::{Block, Function, Int, Value, ValueMap};
use mir_ssa::{Flow, LoopMap};
use rustc_hash::FxHashMap;

pub use algebra::{BitCount, Expr, Kind, Valuation};
pub use closed::{ClosedForm, MatrixPower, NoClosedForm, Outcome, Step, StepId};
pub use facts::{NoWrap, Point, Range};
pub use loops::{ExitCount, LoopCounts, ends_if_idle};
pub use reason::{Evidence, NoCount, NoExitValue, Opaque, Proof, Rule, WhyNoWrap};

use crate::facts::{Bounds, FewGuards, Guards, Wraps};
use crate::loops::{LoopState, Stage, Witness};
use crate::shelf::Shelf;
use crate::values::{Info, Values};

/// The guards of one edge, with the stage in which they were read.
type EdgeGuards = (Stage, FewGuards);

/// The scalar evolution of one function.
///
/// Making it sweeps over the loops and records what it finds. A query takes `&self`, so it can
/// record nothing: it only fills caches with what follows from those records, and no answer depends
/// on what was asked before.
pub struct Scev<'f> {
    flow: &'f Flow<'f>,
    function: &'f Function,
    arith_depth: u32,
    has_assumptions: bool,
    is_focused: bool,

    // What the sweep records.
    is_sweeping: bool,
    loops: LoopMap<LoopState>,
    header_phis: FxHashMap<Value, Result<Info, Opaque>>,
    phi_ranges: FxHashMap<Value, Range>,
    ranged_leaves: RefCell<ValueMap<bool>>,
    recorded_wraps: FxHashMap<Expr, Wraps>,
    /// The ways in which a counter has not wrapped whenever an exiting block tests it.
    wraps_at_exits: FxHashMap<(Block, Expr), Wraps>,
    witnesses: ValueMap<Option<Witness>>,

    // Caches.
    terms: algebra::Terms,
    bounds: Shelf<Bounds>,
    values: RefCell<Values>,
    /// The place of each instruction in its block, from one.
    lines: RefCell<ValueMap<u32>>,
    guards: RefCell<FxHashMap<(Block, Option<Block>), EdgeGuards>>,
    guards_at_points: RefCell<FxHashMap<Point, Rc<Guards>>>,
    no_wrap_proofs: RefCell<FxHashMap<(Expr, NoWrap, Stage), Option<WhyNoWrap>>>,
    /// What a value is after so many back edges, as found by running its loop.
    runs: RefCell<FxHashMap<(Value, u64, Stage), Option<Int>>>,
    first_flips: RefCell<FxHashMap<(mir_ssa::Loop, Block), Option<closed::FirstFlip>>>,
}

impl<'f> Scev<'f> {
    /// The depth to which [`Scev::new`] multiplies out sums and recurrences.
    pub const DEFAULT_ARITH_DEPTH: u32 = 32;

    /// Analyses the function of `flow`.
    pub fn new(flow: &'f Flow<'f>) -> Self {
        Self::with_arith_depth(flow, Self::DEFAULT_ARITH_DEPTH)
    }

    /// The same, but a sum or recurrence nested deeper than `arith_depth` is not multiplied out.
    pub fn with_arith_depth(flow: &'f Flow<'f>, arith_depth: u32) -> Self {
        Self::sweeping(flow, arith_depth, None)
    }

    /// A quicker analysis, for a pass that cares only for some of the loops' phis. The others are
    /// leaves, and a loop without any that is `wanted` is not counted. Some ranges are wider,
    /// and no count comes from the solver for closed forms.
    pub fn focused(flow: &'f Flow<'f>, arith_depth: u32, wanted: impl Fn(Value) -> bool) -> Self {
        Self::sweeping(flow, arith_depth, Some(&wanted))
    }

    fn sweeping(
        flow: &'f Flow<'f>,
        arith_depth: u32,
        focus: Option<&dyn Fn(Value) -> bool>,
    ) -> Self {
        /// What a loop of a real program needs, roughly.
        const TERMS_PER_LOOP: usize = 48;
        let (function, expected) = (flow.function(), TERMS_PER_LOOP * flow.loops().len());
        let is_declared = |name| function.context().find_global(name).is_some();
        let mut scev = Self {
            flow,
            function,
            arith_depth,
            has_assumptions: is_declared("llvm.assume") || is_declared("llvm.experimental.guard"),
            is_focused: focus.is_some(),
            is_sweeping: true,
            loops: LoopMap::filled(LoopState::default(), flow.loops().len()),
            header_phis: FxHashMap::with_capacity_and_hasher(expected / 24, Default::default()),
            phi_ranges: Default::default(),
            ranged_leaves: Default::default(),
            recorded_wraps: FxHashMap::with_capacity_and_hasher(expected / 24, Default::default()),
            wraps_at_exits: Default::default(),
            witnesses: ValueMap::filled(None, function.value_capacity()),
            terms: algebra::Terms::with_capacity(expected),
            bounds: Shelf::default(),
            values: Values::new(function, expected).into(),
            lines: Default::default(),
            guards: FxHashMap::with_capacity_and_hasher(expected / 8, Default::default()).into(),
            guards_at_points: Default::default(),
            no_wrap_proofs: Default::default(),
            runs: Default::default(),
            first_flips: Default::default(),
        };
        scev.sweep(focus);
        scev
    }

    /// The control flow that this was made from.
    pub fn flow(&self) -> &'f Flow<'f> {
        self.flow
    }

    /// The function that this describes.
    pub fn function(&self) -> &'f Function {
        self.function
    }
}
