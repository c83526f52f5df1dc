//! What a pass is, and what it is given.

use std::fmt;
use std::sync::Arc;

use mir_ir::{Diagnostic, Function};
use mir_ssa::{Flow, FlowCache};

use crate::{Options, Outcome, Remark, Subject};

/// A shape of the IR that a pass can ask for. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Form {
    /// Whatever the verifier accepts.
    Any,
    /// Each loop has a preheader, one latch and exits of its own, unless an edge that cannot be
    /// split prevents it: ask [`Flow::is_simple`]. A function with a loop has no unreachable code.
    SimpleLoops,
    /// Besides, a value that is defined in a loop is used outside it only by the phis of its exits.
    /// Tokens and the types of a target, which a phi may be unable to hold, are the exception.
    Lcssa,
}

/// A named transformation or printer.
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    about: &'static str,
    needs: Form,
    body: Body,
}

/// A plain function can stand in a constant, and a closure cannot.
#[derive(Clone)]
enum Body {
    Plain(fn(&mut Function, &mut PassContext) -> bool),
    Closure(Arc<Closure>),
}

type Closure = dyn Fn(&mut Function, &mut PassContext) -> bool + Send + Sync;

impl fmt::Debug for Pass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Pass").field(&self.name).finish()
    }
}

impl Pass {
    /// A pass that takes any function. `run` returns whether it changed it. The pipeline and its
    /// `verify` trust that answer; `PassChecker` in `mir-check` tests it.
    pub const fn new(
        name: &'static str,
        about: &'static str,
        run: fn(&mut Function, &mut PassContext) -> bool,
    ) -> Pass {
        Pass { name, about, needs: Form::Any, body: Body::Plain(run) }
    }

    /// The same, for a closure that holds settings or state.
    pub fn from_closure(
        name: &'static str,
        about: &'static str,
        run: impl Fn(&mut Function, &mut PassContext) -> bool + Send + Sync + 'static,
    ) -> Pass {
        Pass { name, about, needs: Form::Any, body: Body::Closure(Arc::new(run)) }
    }

    /// The same pass, run only once the function is in `form`.
    pub const fn needing(mut self, form: Form) -> Pass {
        self.needs = form;
        self
    }

    /// Its name in a pipeline.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn about(&self) -> &'static str {
        self.about
    }

    /// The form that is established before it runs.
    pub fn needs(&self) -> Form {
        self.needs
    }

    pub(crate) fn run(&self, function: &mut Function, cx: &mut PassContext) -> bool {
        match &self.body {
            Body::Plain(run) => run(function, cx),
            Body::Closure(run) => run(function, cx),
        }
    }
}

/// What a pass can use besides the function.
#[derive(Debug)]
pub struct PassContext<'a> {
    options: &'a Options,
    pub(crate) flows: FlowCache,
    pub(crate) pass: &'static str,
    pub(crate) output: String,
    pub(crate) remarks: Vec<Remark>,
    /// Whether any pass has changed the function, which was well formed at the start.
    pub(crate) changed: bool,
    pub(crate) errors: Vec<Diagnostic>,
    /// How many `loop(...)` groups are around the pass.
    pub(crate) loop_groups: u32,
    /// How many blocks there had ever been when the form for this pass was not yet established.
    pub(crate) blocks_before_forms: usize,
    /// Set by a pass whose change is no reason to run its group again.
    pub(crate) has_settled: bool,
    /// Set by `indvars`, which turns each count of zero into a constant branch. `loop-deletion` takes
    /// it as leave not to count the loops again.
    pub(crate) has_folded_exits: bool,
}

impl<'a> PassContext<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        let (flows, pass, output, remarks, changed, errors, loop_groups) = Default::default();
        let (has_settled, has_folded_exits) = (false, false);
        Self {
            options,
            flows,
            pass,
            output,
            remarks,
            changed,
            errors,
            loop_groups,
            blocks_before_forms: 0,
            has_settled,
            has_folded_exits,
        }
    }

    /// The settings of the run.
    pub fn options(&self) -> &'a Options {
        self.options
    }

    /// The flow of `function`. It is computed again only if an edge has changed.
    pub fn flow<'f>(&mut self, function: &'f Function) -> Flow<'f> {
        self.flows.flow(function)
    }

    /// Whether a clean-up should spare preheaders, exits and their phis. In a `loop(...)` group they
    /// would be put back, and removing them again would look like progress.
    pub(crate) fn keeps_loop_forms(&self) -> bool {
        self.loop_groups > 0
    }

    /// Numbers what is new for good, as all remarks must call an unnamed value the same.
    pub(crate) fn keep_numbers(&self, function: &mut Function) {
        if self.options.remarks {
            function.keep_numbers();
        }
    }

    /// Where a printer writes.
    pub fn output(&mut self) -> &mut String {
        &mut self.output
    }

    /// Records a decision or a refusal, if remarks are wanted. Call it before `subject` is edited.
    /// A pass of your own speaks through [`Decision::Other`](crate::Decision::Other) and
    /// [`Refusal::Other`](crate::Refusal::Other).
    #[inline]
    pub fn remark(
        &mut self,
        function: &Function,
        subject: impl Into<Subject>,
        outcome: impl Into<Outcome>,
    ) {
        if self.options.remarks {
            self.remarks.push(Remark::new(self.pass, function, subject.into(), outcome.into()));
        }
    }
}
