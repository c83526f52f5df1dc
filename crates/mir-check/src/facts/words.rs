//! A contradiction in words.

use mir_ir::{Sign, Value};
use mir_scev::{Expr, NoWrap, Range, Scev};
use mir_ssa::Loop;

use super::audit::Contradiction;
use super::claims::Claim;
use crate::{Breach, Failure};

pub(super) fn failure(scev: &Scev, found: &Contradiction) -> Box<Failure> {
    let (function, names) = (scev.function(), scev.function().names());
    let expr = |e: Expr| scev.display(e, &names).to_string();
    let value = |value: Value| names.value(value);
    let header = |l: Loop| names.block(scev.flow().header(l));
    let number = |index: usize| found.evidence.get(index).cloned().unwrap_or_default();
    let [first, second, third] = [0, 1, 2].map(number);
    let wrapping = format!("it goes from {second} by {third} after iteration {first}");
    let too_many = format!("it takes {first}, and the claim comes to {second}");

    let (breach, claim, run) = match found.claim {
        Claim::Equals(subject, e) => (
            Breach::Expression,
            format!("{} is {}", value(subject), expr(e)),
            format!("it is {first}, and the claim comes to {second}"),
        ),
        Claim::Base(pointer, base) => (
            Breach::Expression,
            format!("{} is derived from {}", value(pointer), value(base)),
            "it points into another allocation".into(),
        ),
        Claim::ValueIn(subject, ref range) => {
            (Breach::Range, within(value(subject), range), format!("it is {first}"))
        }
        Claim::In(e, ref range) => {
            (Breach::Range, within(expr(e), range), format!("it is {first}"))
        }
        Claim::Exact(op, sign, ref operands) => {
            let operands: Vec<_> = operands.iter().map(|&e| expr(e)).collect();
            let claim = format!(
                "the {} of {} is {}",
                op.keyword(),
                operands.join(" and "),
                flag(sign.into())
            );
            (Breach::NoWrap, claim, format!("the true result is {first}"))
        }
        Claim::Step(steps) => (
            Breach::NoWrap,
            format!("{} is {}", expr(steps.recurrence), flag(steps.kind)),
            wrapping,
        ),
        Claim::ValueSteps(subject, steps) => {
            let claim = format!(
                "{} is {} unless {} is poison",
                expr(steps.recurrence),
                flag(steps.kind),
                value(subject)
            );
            (Breach::NoWrap, claim, wrapping)
        }
        Claim::Holds(predicate, [a, b]) => (
            Breach::Comparison,
            format!("{} {} {}", expr(a), predicate.keyword(), expr(b)),
            format!("they are {first} and {second}"),
        ),
        Claim::AtMost(l, bound) => {
            let breach = if scev.counts(l).exact() == Ok(bound) {
                Breach::TripCount
            } else {
                Breach::TripBound
            };
            (breach, format!("{} takes at most {} back edges", header(l), expr(bound)), too_many)
        }
        Claim::Count(l, count) => {
            (Breach::TripCount, format!("{} takes {} back edges", header(l), expr(count)), too_many)
        }
        Claim::Multiple(l, factor) => (
            Breach::TripMultiple,
            format!("{} makes a multiple of {factor} trips", header(l)),
            format!("it makes {first}"),
        ),
        Claim::NeverTaken(l, exiting) => {
            let claim = format!("{} is never left from {}", header(l), names.block(exiting));
            (Breach::TripCount, claim, "it is".into())
        }
        Claim::Finite(l) => {
            (Breach::TripBound, format!("{} ends", header(l)), "it goes round for ever".into())
        }
        Claim::Last(subject, l, e) => (
            Breach::ExitValue,
            format!("{} leaves {} as {}", value(subject), header(l), expr(e)),
            format!("it is {first}, and the claim comes to {second}"),
        ),
    };
    let span = match found.claim {
        Claim::Equals(subject, _)
        | Claim::Base(subject, _)
        | Claim::ValueIn(subject, _)
        | Claim::ValueSteps(subject, _)
        | Claim::Last(subject, ..) => function.span(subject),
        _ => function.block_span(found.block),
    };
    let iteration =
        found.iteration.map(|count| format!(" on iteration {count}")).unwrap_or_default();
    let run = format!("in {}{iteration}, {run}", names.block(found.block));
    Failure::new(
        breach,
        [claim, run],
        if span.is_nowhere() { function.header().span } else { span },
    )
}

fn within(subject: String, range: &Range) -> String {
    let [unsigned, signed] =
        Sign::BOTH.map(|sign| format!("{}..={}", range.min(sign), range.max(sign)));
    let zeros = match range.trailing_zeros() {
        0 => String::new(),
        count => format!(", with {count} low zero bits"),
    };
    format!("{subject} is in {unsigned} unsigned and {signed} signed{zeros}")
}

fn flag(kind: NoWrap) -> &'static str {
    match kind {
        NoWrap::Unsigned => "nuw",
        NoWrap::Signed => "nsw",
        NoWrap::Offset => "nusw",
    }
}
