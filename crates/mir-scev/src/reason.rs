//! Why a fact holds, and why one is missing. These are plain data, which `mir-explain` puts in
//! words.

use mir_ir::{Predicate, Sign, Value};
use mir_ssa::Loop;

use crate::Expr;

/// Why a value is a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Opaque {
    /// It is a parameter, or a constant that is no number.
    Input,
    /// It is loaded from memory.
    Memory,
    /// It is the result of a call.
    Call,
    /// Its operation is not arithmetic that the algebra has, at least on these operands.
    Operation,
    /// It is one of several different values.
    Choice,
    /// It comes out of a loop, and its exit value is unknown or large.
    LoopResult,
    /// It is a phi of a loop's header whose step depends on this value, which may be the phi itself.
    StepVaries(Value),
    /// It is a phi of a loop's header that follows something known, but starts out of step with it.
    Lags,
    /// It is a phi of a loop's header whose step is no small polynomial in the iteration number.
    Unsolved,
    /// It is a phi in a cycle that is no loop.
    Irreducible,
    /// It uses `undef`, which may differ at each use.
    Undef,
    /// No path reaches it.
    Unreachable,
    /// Its expression would be over the size limit.
    TooLarge,
    /// It is a phi that a [focused](crate::Scev::focused) analysis was not asked about.
    OutOfFocus,
}

/// Why a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proof {
    /// Both sides are the same expression.
    Identical,
    /// The ranges of the two sides decide it.
    Ranges,
    /// It follows from the form of the two sides, and from ranges and trip counts.
    Arithmetic,
    /// It follows from the condition of this branch or assumption, maybe with others.
    Guard(Value),
    /// It holds when this loop is entered, and each back edge keeps it.
    Induction(Loop),
}

/// Why arithmetic does not wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhyNoWrap {
    /// The ranges of the operands, and the most trips that the loop can make, leave room.
    Ranges,
    /// The loop's count stops it in time.
    TripCount,
    /// The back edge is taken only while there is room for another step.
    Room(Proof),
    /// Other tests or assumptions leave room for the step to a tested value on each trip that the test
    /// decides. On another trip the value may wrap, so this speaks for the count of that exit alone.
    RoomBeforeTest(Proof),
    /// A wrap would make a value poison, and that would be undefined behaviour on the same trip.
    Poison {
        /// The value that would be poison.
        value: Value,
        /// The instruction that would be undefined.
        user: Value,
    },
    /// A flag of this instruction makes it poison instead. That says nothing of other values.
    Flag(Value),
}

/// Why a counter cannot miss the bound that ends its loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// It moves by one, and so takes every value.
    UnitStep,
    /// Every power of two in its step divides the distance.
    Divides,
    /// The bound is far enough from the end of the range.
    Room,
    /// It does not wrap.
    NoWrap(WhyNoWrap),
    /// Missing it would mean running for ever, which is undefined behaviour here.
    MustEnd,
}

/// How an exit was counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Rule {
    /// The exit is taken the first time that it is tested.
    AtOnce,
    /// The test never changes, and passing it for ever is undefined behaviour.
    MustEnd,
    /// The loop goes on until `counter` equals `bound`.
    ReachesValue { counter: Expr, bound: Expr, evidence: Evidence },
    /// The loop goes on while `counter` equals `bound`.
    LeavesValue { counter: Expr, bound: Expr },
    /// The loop goes on while `counter predicate bound`.
    PassesBound { counter: Expr, bound: Expr, predicate: Predicate, evidence: Evidence },
    /// `counter` is made of constants, and bisection found the first trip that fails.
    Bisection { counter: Expr },
    /// This phi is shifted until no bit of it is left.
    ShiftsOut(Value),
    /// The loop was run on its constants.
    BruteForce,
    /// The phis that the test reads have closed forms, and this is its first flip. Unless that
    /// `is_sure` to come, the count rests on the promise that the loop ends.
    FirstFlip { is_sure: bool },
    /// It is the earliest of several tests.
    Earliest,
    /// It needs two tests to fail, and they first do so on the same trip.
    Together,
}

/// Why an exit or a loop has no exact count. It displays without the names of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum NoCount {
    /// No edge leaves the loop.
    #[error("no edge leaves the loop")]
    NoExit,
    /// The exit is never taken.
    #[error("the test never leads out")]
    NeverTaken,
    /// Some ways round the loop do not pass the exit's test.
    #[error("some ways round the loop skip this test")]
    NotEveryTrip,
    /// The exit is not decided by a few comparisons: it is an exception's edge, or a wide `switch`.
    #[error("an exception, a computed jump or too many cases decide this exit")]
    NotAComparison,
    /// The exit needs two tests to fail on the same trip.
    #[error("the loop ends only when two tests fail on the same trip")]
    NeedsBoth,
    /// The test does not change, so the loop ends at once or never.
    #[error("the test is the same on every trip")]
    Invariant,
    /// The test depends on this value, which changes in a way that is not known.
    #[error("the test depends on a value that has no formula")]
    Varies(Value),
    /// The test depends on how far this inner loop has come.
    #[error("the test depends on how far an inner loop has come")]
    InInnerLoop(Loop),
    /// The test is on this expression, which does not move by a fixed step.
    #[error("what is tested does not move by a fixed step")]
    NotAffine(Expr),
    /// The step of `counter` may be zero, or may not bring it nearer to the bound.
    #[error("the counter's step may be zero, or lead away from the bound")]
    MayStall { counter: Expr },
    /// `counter`, read as `sign`, may wrap before it passes `bound`.
    #[error("the counter may wrap before it passes its bound")]
    MayWrap { counter: Expr, bound: Expr, sign: Sign },
    /// `counter` may step over `bound` without ever equalling it.
    #[error("the counter may step over its bound and never equal it")]
    MayMiss { counter: Expr, bound: Expr },
    /// A [focused](crate::Scev::focused) analysis has passed the loop over.
    #[error("the analysis was asked about other loops")]
    OutOfFocus,
}

/// Why a value has no exit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoExitValue {
    /// It is neither an integer nor a pointer.
    NotANumber,
    /// This loop has no count, for this cause.
    NoCount(Loop, NoCount),
    /// It depends on this value, which changes in a way that is not known.
    Varies(Value),
    /// The expression would be over the size limit.
    TooLarge,
}
