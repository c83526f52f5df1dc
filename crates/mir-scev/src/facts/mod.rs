//! What is known of an expression, in three layers that each use only those before them.
//!
//! 1. [`bounds`]: intervals, from the operands upwards, sharpened by [`guards`].
//! 2. [`linear`], [`steps`] and [`prover`]: inequalities between expressions, as true integers.
//! 3. [`no_wrap`] and [`compare`]: the questions that passes ask.
//!
//! No layer calls a later one, so no fact can wait for itself, and none depends on who asked first.

mod bounds;
mod compare;
mod condition;
mod guards;
mod linear;
mod no_wrap;
mod prover;
mod range;
mod steps;

use std::cell::{Cell, OnceCell};

pub(crate) use bounds::Bounds;
pub(crate) use condition::{Comparison, Condition, Side};
pub use guards::Point;
pub(crate) use guards::{FewGuards, Guard, Guards};
pub(crate) use linear::{Atom, Linear};
pub use no_wrap::NoWrap;
pub(crate) use no_wrap::Wraps;
pub(crate) use range::Interval;
pub use range::Range;

use crate::Expr;
use crate::loops::Stage;

/// The answers that were worked out for one term.
#[derive(Default)]
pub(crate) struct TermMemo {
    /// An index into `Scev::bounds`, with the stage that the term's loop was in.
    /// For a leaf, what its instruction shows; that has no stage.
    bounds: Cell<Option<(Stage, u32)>>,
    /// The term without its constant part.
    pub varying: OnceCell<Expr>,
    pub negated: OnceCell<Expr>,
}

impl TermMemo {
    /// Lets a fact that was just recorded show before the stage is over.
    pub fn forget_bounds(&self) {
        self.bounds.take();
    }
}
