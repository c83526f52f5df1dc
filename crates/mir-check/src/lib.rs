//! Holds rewrites and scalar-evolution facts against runs of the interpreter.
//!
//! A [`Checker`] picks inputs, runs them, and gives a [`Verdict`]: how many inputs were judged, why
//! the others were not, and a shrunk counterexample if there is one. A failure is a proof, unless
//! the new version only ran out of fuel; a success is one only if every input was judged.
//! [`PassChecker`] does this after each pass of a pipeline.
//!
//! ```
//! use mir_check::{Checker, Effort};
//! use mir_interp::Program;
//!
//! let module = mir_parser::parse(
//!     "define i8 @before(i8 %n) {
//!        %twice = add i8 %n, %n
//!        ret i8 %twice
//!      }
//!      define i8 @after(i8 %n) {
//!        %twice = shl nuw i8 %n, 1
//!        ret i8 %twice
//!      }",
//! ).unwrap();
//! let program = Program::new(&module);
//! let [before, after] = ["before", "after"].map(|name| program.load(module.function(name).unwrap()));
//!
//! let checker = Checker::new(Effort::THOROUGH);
//! assert!(checker.rewrite(&after, &before).tally.exhaustive);
//! let failure = checker.rewrite(&before, &after).failure.unwrap();
//! assert_eq!(failure.call, "@before(i8 -1)");
//! ```

mod call;
mod checker;
mod describe;
mod facts;
mod inputs;
mod passes;
mod refine;
mod rewrite;
mod verdict;

pub use call::{CallError, parse_call};
pub use checker::{Checker, Effort};
// These two serve `mir-explain` and the command, and may change.
#[doc(hidden)]
pub use describe::Describe;
#[doc(hidden)]
pub use inputs::sample_inputs;
pub use passes::{Check, PassChecker, Subject};
pub use verdict::{Breach, Failure, Tally, Unjudged, Verdict};
