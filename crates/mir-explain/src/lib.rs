//! Puts the reasons of mir-opt into words and pictures.
//!
//! Scalar evolution keeps a reason beside each fact, and a pass leaves a remark for each decision.
//! This crate only reads those. It decides nothing, so asking cannot change a result.
//!
//! ```
//! use mir_explain::{Explainer, Focus};
//! use mir_parser::{Colour, Source};
//!
//! let source = Source::new(
//!     "evens.ir",
//!     "define void @f(i8 %n) {
//!      entry:
//!        br label %loop
//!      loop:
//!        %i = phi i8 [ 0, %entry ], [ %next, %loop ]
//!        %next = add i8 %i, 2
//!        %more = icmp ule i8 %next, %n
//!        br i1 %more, label %loop, label %exit
//!      exit:
//!        ret void
//!      }",
//! );
//! let module = mir_parser::parse(source.text()).unwrap();
//! let (program, options) = (mir_interp::Program::new(&module), Default::default());
//! let explainer = Explainer::new(&source, &program, &options);
//!
//! let text = explainer.facts(module.function("f").unwrap(), Focus::Loops).render(Colour::Off);
//! assert!(text.contains("%next may wrap before it passes %n"));
//! assert!(text.contains("`nuw` on %next would rule that out (line 6)"));
//! ```
//!
//! | To learn | Ask | And get |
//! |---|---|---|
//! | what is known of loops and values | [`Explainer::facts`] | [`Facts`] |
//! | what the passes did | [`Explainer::recorder`] | [`History`] |
//! | how a run compares with the formulas | [`Explainer::trace`] | [`Trace`] |
//! | how the blocks are joined | [`dot_cfg`] | Graphviz text |
//!
//! Each answer renders as text, serialises as JSON, and feeds the [`page`].

mod added_names;
mod diff;
mod exit_values;
mod facts;
mod graph;
mod history;
mod loop_start;
mod needed_flags;
mod never_taken;
mod news;
mod no_count;
mod no_formula;
mod notation;
mod note;
mod page;
mod remarks;
mod text;
mod trace;
mod witness;
mod words;

use std::cell::OnceCell;

use mir_interp::Program;
use mir_ir::{Function, Names, Value};
use mir_parser::{DebugInfo, Source};
use mir_scev::{Expr, Scev};
use mir_ssa::Flow;
use mir_transforms::Options;
use rustc_hash::FxHashSet;

pub use facts::{Facts, Focus};
pub use graph::dot_cfg;
pub use history::{Detail, History, Recorder};
pub use page::{choose_for_page, page};
pub use trace::Trace;

/// Answers questions about the functions of one module, and about what passes make of them.
#[derive(Debug)]
pub struct Explainer<'a> {
    source: &'a Source<'a>,
    debug: DebugInfo<'a>,
    program: &'a Program<'a>,
    options: &'a Options,
}

impl<'a> Explainer<'a> {
    /// For the module that was read from `source`, and is laid out as `program`.
    pub fn new(source: &'a Source<'a>, program: &'a Program<'a>, options: &'a Options) -> Self {
        Self { source, debug: DebugInfo::new(source.text()), program, options }
    }

    /// Lends `tell` the analysis of `function`, which is the one that a pass would see.
    fn narrate<T>(&self, function: &Function, tell: impl FnOnce(&Narrator) -> T) -> T {
        let flow = Flow::new(function);
        let scev = &Scev::with_arith_depth(&flow, self.options.max_arith_depth);
        tell(&Narrator {
            explainer: self,
            function,
            flow: &flow,
            scev,
            names: function.names(),
            witnesses: OnceCell::new(),
            added_by_bounds: OnceCell::new(),
            promotable: OnceCell::new(),
            experiments: Default::default(),
        })
    }
}

/// One version of one function, with all that it takes to speak of it.
struct Narrator<'a> {
    explainer: &'a Explainer<'a>,
    function: &'a Function,
    flow: &'a Flow<'a>,
    scev: &'a Scev<'a>,
    names: Names<'a>,
    witnesses: OnceCell<witness::Witnesses>,
    added_by_bounds: OnceCell<FxHashSet<Expr>>,
    /// The loads that `mem2reg` would remove.
    promotable: OnceCell<FxHashSet<Value>>,
    experiments: needed_flags::Experiments,
}
