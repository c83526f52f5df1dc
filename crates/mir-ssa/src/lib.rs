//! Dominators, loops, the verifier and SSA forms for mir-ir.
//!
//! [`Flow`] is everything that follows from a function's edges: the order of its blocks, its
//! dominator tree and its loops. It borrows the function, so it cannot outlive an edit.

mod dominators;
mod flow;
mod groups;
mod loops;
mod search;

pub use flow::{Flow, FlowCache};
pub use loops::{Loop, LoopMap};
