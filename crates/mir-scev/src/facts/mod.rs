//! What is known of an expression, in three layers that each use only those before them.
//!
//! 1. [`bounds`]: intervals, from the operands upwards, sharpened by [`guards`].
//! 2. [`linear`] and [`prover`]: inequalities between expressions, as true integers.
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

use std::cell::{Cell, RefCell};

pub(crate) use bounds::Bounds;
pub(crate) use condition::{Comparison, Condition, Side};
pub use guards::Point;
pub(crate) use guards::{Guard, Guards};
pub(crate) use linear::{Atom, Linear};
pub use no_wrap::NoWrap;
pub(crate) use no_wrap::Wraps;
pub(crate) use range::Interval;
pub use range::Range;

use crate::{Expr, WhyNoWrap};
use crate::loops::Stage;

/// The answers that were worked out for one term, each with the stage that its loop was in.
#[derive(Default)]
pub(crate) struct TermMemo {
    /// For a leaf, what its instruction shows; that has no stage.
    bounds: RefCell<Option<(Stage, Bounds)>>,
    proofs: [Cell<Option<Attempt>>; 3],
    /// The term without its constant part.
    pub varying: Cell<Option<Expr>>,
}

/// A try at showing that a term does not wrap.
type Attempt = (Stage, Option<WhyNoWrap>);

impl TermMemo {
    pub fn has_range(&self) -> bool {
        self.bounds.borrow().is_some()
    }

    pub fn set_leaf_range(&self, range: Range) {
        self.bounds.replace(Some((Stage::default(), Bounds { range, wraps: Wraps::default() })));
    }

    /// Lets a fact that was just recorded show before the stage is over.
    pub fn forget_bounds(&self) {
        self.bounds.take();
    }
}
