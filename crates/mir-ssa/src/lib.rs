//! Dominators, loops, the verifier and SSA forms for mir-ir.
//!
//! [`Flow`] is everything that follows from a function's edges: the order of its blocks, its
//! dominator tree and its loops.
//!
//! ```
//! use mir_ir::{Builder, Function, Type};
//!
//! let mut function = Function::new(Default::default(), "spin", Type::Void);
//! let [entry, body] = ["entry", "body"].map(|name| function.add_block(name));
//! Builder::new(&mut function, entry).jump(body);
//! Builder::new(&mut function, body).jump(body);
//! assert!(mir_ssa::verify(&function).is_empty());
//!
//! let flow = mir_ssa::Flow::new(&function);
//! assert!(flow.dominates(entry, body));
//! assert_eq!(flow.preheader(flow.loop_of(body).unwrap()), Some(entry));
//! ```
//!
//! It borrows the function, so it cannot outlive an edit:
//!
//! ```compile_fail,E0502
//! fn stale(function: &mut mir_ir::Function) -> usize {
//!     let flow = mir_ssa::Flow::new(function);
//!     function.remove_block(flow.order()[1]);
//!     flow.loops().len()
//! }
//! ```
//!
//! [`promote_slots`], [`simplify_loops`] and [`close_loops`] bring a function into the forms that
//! loop passes expect. This crate knows nothing of what values are.

#[doc(hidden)]
pub mod debugger;
mod dominators;
mod flow;
mod groups;
mod ladder;
#[doc(hidden)]
pub mod lifetimes;
mod loops;
mod print;
mod promote;
mod prune;
mod reaching;
mod repair;
mod search;
mod simplify;
mod verify;

pub use flow::{Flow, FlowCache};
pub use loops::{Loop, LoopMap};
pub use promote::promote_slots;
pub use prune::remove_unreachable;
pub use repair::close_loops;
#[doc(hidden)]
pub use repair::merge_copies;
pub use simplify::{can_have_preheader, simplify_loops};
pub use verify::verify;

/// The name for something made from the value or block `name`. What was numbered stays numbered.
#[doc(hidden)]
pub fn derived_name(name: &str, suffix: &str) -> String {
    if name.is_empty() { String::new() } else { [name, suffix].concat() }
}
