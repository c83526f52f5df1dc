//! Expressions, and the folds that give equal values one spelling.
//!
//! `(%a + 1) * 2 - %a` and `2 + %a` are built by different calls and end as the same [`Expr`], so
//! comparing two ids compares two values. Every fold is an identity of arithmetic modulo 2^w, or
//! rests on a range or no-wrap fact that holds wherever the expression has a value.
//!
//! [`Expr`]: crate::Expr

mod cast;
mod divide;
mod evaluate;
mod extreme;
mod product;
mod recurrence;
mod sum;
mod term;

pub use evaluate::Valuation;
pub use term::{BitCount, Expr, Kind};
pub(crate) use term::{Exprs, Terms, signature_bit};
