//! What a pass did and what it declined to do, as plain data.

use std::fmt;

use mir_ir::{Block, Function, Span, Value};

use crate::LoopCost;

/// One decision or refusal of a pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// The name of the pass.
    pub pass: &'static str,
    /// What it is about.
    pub subject: Subject,
    /// The subject's name or number at the time, without `%`; empty if it had neither.
    pub name: String,
    /// Where the subject is in the source.
    pub span: Span,
    /// What happened.
    pub outcome: Outcome,
}

impl Remark {
    pub(crate) fn new(
        pass: &'static str,
        function: &Function,
        subject: Subject,
        outcome: Outcome,
    ) -> Remark {
        let (name, span) = match subject {
            Subject::Value(value) => (function.kept_name(value), function.span(value)),
            Subject::Loop(header) => (function.kept_name(header), function.block_span(header)),
        };
        let name = name.map_or_else(String::new, |name| name[1..].into());
        Remark { pass, subject, name, span, outcome }
    }
}

/// What a remark is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// An instruction.
    Value(Value),
    /// The loop with this header.
    Loop(Block),
}

impl From<Value> for Subject {
    fn from(value: Value) -> Self {
        Subject::Value(value)
    }
}

impl From<Block> for Subject {
    fn from(header: Block) -> Self {
        Subject::Loop(header)
    }
}

/// Whether a pass acted.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It did.
    Done(Decision),
    /// It did not.
    Refused(Refusal),
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        Outcome::Done(decision)
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Outcome::Refused(refusal)
    }
}

/// Defines an enum in which each variant is documented and displayed by one sentence. A sentence
/// names each field of its variant in braces.
macro_rules! sentences {
    ($(#[$doc:meta])* $name:ident {
        $($variant:ident $({ $($field:ident: $ty:ty),* })? => $sentence:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the sentences explain the fields")]
        pub enum $name {
            $(#[doc = $sentence] $variant $({ $($field: $ty),* })?,)*
        }

        impl $name {
            /// The name of each variant.
            #[doc(hidden)]
            pub const KINDS: &[&str] = &[$(stringify!($variant)),*];

            /// The name of this one.
            pub fn kind(&self) -> &'static str {
                match self {
                    $($name::$variant { .. } => stringify!($variant),)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $($name::$variant $({ $($field),* })? => {
                        write!(out, $sentence $($(, $field = $field)*)?)
                    })*
                }
            }
        }
    };
}

sentences! {
    /// Something that a pass did to its subject.
    Decision {
        ComputedFromCounter { counter: String } =>
            "now comes from the counter {counter}, the cheapest of the chosen ones to make it from",
        TestsOtherCounter { counter: String, limit: String } =>
            "now compares the counter {counter} with {limit}, which gives the same answer on every trip",
        Reduced { counters: usize, before: LoopCost, after: LoopCost } =>
            "it costs less with {counters} new counter(s); before: {before}; after: {after}",
        Decided { answer: bool } => "it is always {answer}",
        SameOnEveryTrip => "every trip gives the answer of the first, so it is asked only once",
        Invariant => "it is the same on every trip, so it is computed before the loop",
        NeverNegative => "its operands are never negative, so their signs do not matter",
        NeedlessRemainder => "the dividend is always below the divisor",
        NeedlessCast => "casting the limit loses nothing, so the counter is compared as it is",
        AlwaysPicksOne => "it always picks the same operand",
        NeverOverflows => "it never overflows, so it needs no check",
        ProvedFlag { flag: &'static str } => "it never wraps, so it gains `{flag}`",
        ExitAlwaysTaken => "this exit is taken the first time that it is reached",
        ExitNeverTaken => "this exit is never taken",
        ExitChosenEarly => "the loop has no effects, so its counts choose the exit before it starts",
        ExitValue => "its last value is known, so it is computed without the loop",
        FirstTripValue => "its exit is taken on the first trip or never, so it is the start value",
        LaterTripValue => "the loop always repeats, and it is the same from the second trip on",
        AtOneExit { from: String, what: Box<Decision> } => "for the exit from {from}, {what}",
        Widened { width: u32 } =>
            "it never wraps, so it can count in i{width}, and its extensions leave the loop",
        ChangesNothing => "it always equals a value that it is computed from",
        PlainIncrement => "it matters only if the loop goes on, and then adds a fixed step",
        Merged { survivor: String } => "it moves in step with {survivor}, and is computed from it",
        PlainTest { counter: String } =>
            "the loop now ends when {counter} equals its last value, the plainest form of the test",
        ReplacedTest { counter: String, saved: usize } =>
            "the loop now ends when {counter} equals its last value; \
            that takes {saved} instruction(s) out of loops",
        Sunk => "only what follows the loop uses it, so it is computed there",
        DeletedLoop => "it has no effect, computes nothing that is used and ends in every defined run, \
            so it is deleted",
        EndlessIsUndefined => "it has no way out and no effect, yet is promised to end. \
            Entering it is undefined behaviour, so it becomes `unreachable`",
        NeverEntered => "a constant condition keeps it from ever being entered",
        NeverRepeats => "its back edge is never taken",
        ClosedForm { instructions: usize } =>
            "replaced by a formula for its results, {instructions} instruction(s) with no loop",
        SquareAndMultiply { instructions: usize } =>
            "each trip multiplies its state by one matrix, so square-and-multiply takes its \
             place: {instructions} instructions, and one trip for each bit of the count",
        Rotated => "its exit test moved to the bottom, behind a copy that guards the first trip",
        Hoisted { loops: u32 } => "moved out of {loops} loop(s) in which it does not change",
        Other { text: String } => "{text}",
    }
}

sentences! {
    /// Why a pass left its subject alone.
    Refusal {
        NoCounter => "it uses no counter of a native width that is seen to move by one chain of additions",
        NoCheaperCounters { before: LoopCost, after: LoopCost } =>
            "other counters would save too little: the best cost {after}, and these {before}",
        LittleToGain { cost: LoopCost } => "no counters could save enough, since these cost {cost}",
        LostInNest => "any gain is estimated to be so small a part of its nest's work \
            that a spill elsewhere would undo it",
        NotAvailable => "a value that the new code needs does not exist where it would stand",
        NotAnInteger => "the new code needs the address of a pointer that is not just a number",
        TooWide => "the new code needs an integer that is wider than the IR allows",
        MayBePoison => "a value that the new code needs may be poison or undef where this is not",
        TooCostly { cost: u32, budget: u32 } =>
            "the new code would cost {cost} additions' worth, and the gain justifies {budget}",
        TooLarge => "its exit value is too large to be worth computing while the loop stays",
        NeedsCount => "it has no exit value, because the number of trips is not known",
        Varies { culprit: String } =>
            "it has no exit value, because there is no formula for {culprit}",
        NotANumber => "it has no exit value, because it is neither an integer nor a pointer",
        MayWrap => "it stays narrow, because it may wrap; \
            help: `nsw` on its increment would let a `sext` pass through; \
            for a `zext` it must rise by `add nuw` or fall by `sub nuw`",
        NotNarrow => "it keeps its type, because only counters of 2 to 63 bits are widened",
        NoFixedSteps => "it stays narrow, because it is not seen to move by fixed steps alone",
        NoCount => "its number of trips is not known",
        WideningAddsCasts => "widening would put more casts in loops than it takes out",
        CounterMayRepeat => "the counter may take its last value early, by wrapping",
        TestAddsWork => "a new exit test would add more to the loops than it takes out",
        HasEffect => "it writes memory, or may throw or not come back",
        MayNotEnd => "it may run for ever, which can be observed; \
            help: `mustprogress` on the function would rule that out",
        ResultIsUsed => "a value that it computes is used after it",
        NoTestToReplace => "no exit outside its inner loops is a two-way branch on a test that changes",
        SeveralWaysOut => "what follows depends on the exit by which it is left",
        NotSimple => "the loop is not in simple form, because `loop-simplify` splits no edge \
            from `indirectbr` or `callbr`, or to an exception pad",
        HeaderTooLarge { size: usize, limit: usize } =>
            "rotating would copy {size} instructions, and the limit is {limit}",
        NoClosedForm { cause: mir_scev::NoClosedForm } => "no closed form, because {cause}",
        FormulaTooLong { instructions: usize, limit: usize } =>
            "its closed form takes {instructions} instructions, and the limit is {limit}",
        HoldsTooHard => "it is not tried, as a loop inside it took more work than is allowed",
        ShorterThanFormula { trips: mir_ir::Whole, cost: usize } =>
            "its at most {trips} trip(s) cost less than the {cost} operations of its closed form",
        HeaderPinned => "rotating would copy code that must stay unique",
        HeaderIsParallel => "rotating would move an access to another trip, and trips are promised to be independent",
        MayTrap => "it can trap, by its kind or its attributes, and so moves only from the header, \
            before any call that may not come back",
        MayBeOverwritten => "the pass cannot tell what the loop writes from what this reads",
        Other { text: String } => "{text}",
    }
}
