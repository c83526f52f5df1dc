//! What a check found, as data.

use std::collections::BTreeMap;
use std::fmt;

use mir_interp::{Input, Unsupported};
use mir_ir::{Diagnostic, Span};

/// The result of one check of one function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The inputs that showed nothing wrong.
    pub tally: Tally,
    /// The first input that did, shrunk.
    pub failure: Option<Box<Failure>>,
}

/// A count of inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// On how many the claim was seen to hold.
    pub judged: u64,
    /// How many could not be judged, by cause.
    pub unjudged: BTreeMap<Unjudged, u64>,
    /// Whether the claim holds on every input on which the function is defined.
    pub exhaustive: bool,
}

impl Tally {
    /// How many inputs were run.
    pub fn tried(&self) -> u64 {
        self.judged + self.unjudged.values().sum::<u64>()
    }

    /// Adds the counts of another check.
    #[doc(hidden)]
    pub fn add(&mut self, other: &Tally) {
        self.exhaustive = other.exhaustive && (self.exhaustive || self.tried() == 0);
        self.judged += other.judged;
        for (&cause, count) in &other.unjudged {
            *self.unjudged.entry(cause).or_default() += count;
        }
    }
}

/// `250 inputs judged (all there are); not judged: 7 with undefined behaviour`
impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.judged, self.exhaustive) {
            (0, _) => write!(out, "no input judged")?,
            (1, true) => write!(out, "1 input judged (all there are)")?,
            (1, false) => write!(out, "1 input judged (a sample)")?,
            (count, true) => write!(out, "{count} inputs judged (all there are)")?,
            (count, false) => write!(out, "{count} inputs judged (a sample)")?,
        }
        let mut separator = "; not judged:";
        for (cause, count) in &self.unjudged {
            write!(out, "{separator} {count} {cause}")?;
            separator = ",";
        }
        Ok(())
    }
}

/// Why an input proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Unjudged {
    #[error("with undefined behaviour")]
    Undefined,
    #[error("out of fuel")]
    OutOfFuel,
    #[error("depending on `undef` or `freeze`")]
    Choice,
    #[error("depending on a stack address")]
    StackAddress,
    #[error("with an unsupported {}", .0.noun())]
    Unsupported(Unsupported),
}

/// A counterexample.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// What kind of claim is untrue.
    pub breach: Breach,
    /// The input that shows it.
    pub input: Input,
    /// Its arguments, as [`parse_call`](crate::parse_call) reads them.
    pub call: String,
    /// What memory from outside held, unless that was zeros.
    pub world: Option<String>,
    /// What the original did, or what the analysis says.
    pub expected: String,
    /// What the rewrite did, or what the run showed.
    pub observed: String,
    /// The declared functions without effects whose results were made up for one version of a rewrite alone.
    pub made_up: Vec<String>,
    /// The instruction or loop that is nearest to blame; in the new version, for a rewrite.
    pub span: Span,
}

/// A way in which a rewrite or a fact can be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Breach {
    #[error("the result differs")]
    Result,
    #[error("the memory written differs")]
    Memory,
    #[error("the calls or volatile accesses differ")]
    Calls,
    #[error("undefined behaviour is introduced")]
    Undefined,
    #[error("one version ends and the other does not")]
    Termination,
    #[error("the new version runs far longer, and may never end")]
    Overrun,
    #[error("an expression is wrong")]
    Expression,
    #[error("a no-wrap flag is wrong")]
    NoWrap,
    #[error("a range is wrong")]
    Range,
    #[error("a trip count is wrong")]
    TripCount,
    #[error("a bound on a trip count is wrong")]
    TripBound,
    #[error("a trip multiple is wrong")]
    TripMultiple,
    #[error("an exit value is wrong")]
    ExitValue,
    #[error("a proved comparison is wrong")]
    Comparison,
}

impl Breach {
    /// What the expected and the observed outcome are called.
    fn labels(self) -> [&'static str; 2] {
        match self {
            Self::Result
            | Self::Memory
            | Self::Calls
            | Self::Undefined
            | Self::Termination
            | Self::Overrun => ["before:", "after:"],
            _ => ["claim:", "run:"],
        }
    }
}

impl Failure {
    /// A failure whose input the checker has yet to fill in.
    pub(crate) fn new(breach: Breach, [expected, observed]: [String; 2], span: Span) -> Box<Self> {
        let (input, call, world, made_up) = Default::default();
        Box::new(Failure { breach, input, call, world, expected, observed, made_up, span })
    }

    /// The failure as a message that starts with `heading`.
    pub fn diagnostic(&self, heading: impl fmt::Display) -> Diagnostic {
        let [expected, observed] = self.breach.labels();
        let world = self.world.as_ref().map(|world| format!(", with {world}")).unwrap_or_default();
        let mut diagnostic = Diagnostic::new(self.span, format!("{heading}: {}", self.breach))
            .with_note(format!("input:  {}{world}", self.call))
            .with_note(format!("{expected:7} {}", self.expected))
            .with_note(format!("{observed:7} {}", self.observed));
        diagnostic.notes.extend(self.made_up.iter().map(|callee| {
            format!("{callee} has no body, and on this input only one version got a made-up result from it")
        }));
        diagnostic
    }
}
