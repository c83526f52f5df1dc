//! What a pass did and what it declined to do, as plain data.

use std::fmt;

use mir_ir::{Block, Function, Span, Value};

/// One decision or refusal of a pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// The name of the pass.
    pub pass: &'static str,
    /// What it is about.
    pub subject: Subject,
    /// The subject's name at the time, without `%`; empty if it was only numbered.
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
            Subject::Value(value) => (function.value_name(value), function.span(value)),
            Subject::Loop(header) => (function.block_name(header), function.block_span(header)),
        };
        Remark { pass, subject, name: name.into(), span, outcome }
    }
}

/// What a remark is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        Rotated => "its exit test moved to the bottom, behind a copy that guards the first trip",
        Hoisted { loops: u32 } => "moved out of {loops} loop(s) in which it does not change",
    }
}

sentences! {
    /// Why a pass left its subject alone.
    Refusal {
        NotSimple => "an edge of the loop cannot be split, so it is not in simple form",
        HeaderTooLarge { size: usize, limit: usize } =>
            "rotating would copy {size} instructions, and the limit is {limit}",
        HeaderPinned => "rotating would copy an instruction that must stay unique",
        MayTrap => "it can trap, and the loop might not have run it",
        MayBeOverwritten => "the loop may write the memory that it reads",
    }
}
