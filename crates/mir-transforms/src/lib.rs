//! Loop optimisations and clean-up passes for mir-ir.
//!
//! Each pass is a row of [`PASSES`]. A [`Pipeline`] is parsed from text and run on one function at
//! a time. A pass of your own joins in like any other:
//!
//! ```
//! use mir_ir::{Builder, Function, Type};
//! use mir_transforms::{Options, Pass, PassContext, Pipeline};
//!
//! fn count_loops(function: &mut Function, cx: &mut PassContext) -> bool {
//!     let loops = cx.flow(function).loops().len();
//!     cx.output().push_str(&format!("@{} has {loops} loops", function.name()));
//!     false
//! }
//!
//! let mut function = Function::new(Default::default(), "idle", Type::Void);
//! let entry = function.add_block("entry");
//! Builder::new(&mut function, entry).ret(None);
//!
//! let mine = Pass::new("count-loops", "print the number of loops", count_loops);
//! let pipeline = Pipeline::parse_with("default,count-loops", &[mine])?;
//! let report = pipeline.run(&mut function, &Options::default(), &mut ())?;
//! assert_eq!(report.output, "@idle has 0 loops");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod closed_form;
mod dce;
mod duplicate;
mod early_cse;
mod expand;
mod idle;
mod indvars;
mod instsimplify;
mod licm;
mod loop_deletion;
mod loop_reduce;
mod loop_rotate;
mod options;
mod pass;
mod pipeline;
mod plan;
mod remark;
mod runner;
mod simplifycfg;
mod table;

pub use loop_reduce::LoopCost;
pub use options::{Options, ReplaceExitValues};
pub use pass::{Form, Pass, PassContext};
pub use pipeline::{Pipeline, PipelineError};
pub use remark::{Decision, Outcome, Refusal, Remark, Subject};
pub use runner::{Observer, PassError, PassResult, Report};
pub use table::{DEFAULT_PIPELINE, PASSES};
