//! Arithmetic on whole numbers that never wrap.
//!
//! An [`Expr`](crate::Expr) is a number modulo 2^w, which suits sums and products. A closed form
//! also needs order and division: *when* does `i` pass `k`? So here a value is the whole number
//! that its bits spell, and wrapping is one more operation, which is proved away, stripped off or
//! split at.

mod bounds;
mod choice;
mod eliminate;
mod facts;
mod fold;
mod linear;
mod point;
mod polynomial;
mod refute;
mod sample;
mod term;

pub(super) use choice::{Relation, Test};
pub(super) use facts::Facts;
pub(super) use fold::{Division, MAX_EXPONENT};
pub(super) use linear::{Linear, Parts};
pub(super) use term::{Algebra, Format, Op, Symbols, Term};
