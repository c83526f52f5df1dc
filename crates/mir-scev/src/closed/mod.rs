//! Closed forms: what a loop computes, without running it.
//!
//! ```text
//! for (i = 0; i < n; i++)      i(t) = t                        linear state
//!     if (i < k) s += i;       count N = max(n, 0)             first flip
//!     else s -= 2;             K = min(N, max(k, 0))           splitting the trips
//!                              s(N) = K(K-1)/2 - 2(N - K)
//! ```
//!
//! [`nest`] turns the loop into terms over the whole numbers ([`exact`]), [`solve`] finds the count
//! and the results, and [`lower`] turns them back into operations on fixed widths.
//!
//! Sound because a term equals its value wherever the value is not poison, each mechanism is an
//! identity over the whole numbers, and wrapping is dropped only by proof.

mod count;
mod exact;
mod formula;
mod lower;
mod meaning;
mod nest;
mod reading;
mod screen;
mod solve;
mod tested;

use std::fmt;

use mir_ir::{Block, Sign, Value, Whole};
use mir_ssa::{Flow, Loop};

pub(crate) use count::FirstFlip;
use exact::{Algebra, Format};
pub use formula::{MatrixPower, Step, StepId};
use lower::Lowering;
use nest::Nest;
use screen::{MAX_NEST_SIZE, MAX_WIDTH};

/// The work that one nest may take, in operations on terms.
const FUEL: usize = 600_000;

/// Why a loop has no closed form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoClosedForm {
    /// It writes memory, or calls something that may not return.
    HasEffects,
    /// It, or a loop inside it, lacks a preheader, a single latch or exits of its own.
    NotSimple,
    /// It holds a cycle with two ways in.
    Irreducible,
    /// A value leaves it without an exit phi, so it is not in LCSSA form.
    NotClosed,
    /// It has too many instructions.
    TooLarge,
    /// A result or the exit test depends on something other than arithmetic on up to 128 bits.
    NotArithmetic,
    /// A loop inside it has no count.
    InnerLoop,
    /// No mechanism finds the first trip on which the exit test holds.
    NoCount,
    /// For some inputs it may run for ever.
    MayNotEnd,
    /// No trip takes an exit, whatever the inputs.
    NeverEnds,
    /// No mechanism solves one of its variables.
    NoFormula,
    /// Solving it took too much work, or too many bits.
    TooHard,
}

impl fmt::Display for NoClosedForm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::HasEffects => "it has side effects",
            Self::NotSimple => "it, or a loop inside it, is not in simple form",
            Self::Irreducible => "it holds a cycle with two ways in, which is no loop",
            Self::NotClosed => "a value leaves it without an exit phi, so it is not in LCSSA form",
            Self::TooLarge => return write!(out, "it has more than {MAX_NEST_SIZE} instructions"),
            Self::NotArithmetic => {
                return write!(out, "it is not all arithmetic on integers of up to {MAX_WIDTH} bits");
            }
            Self::InnerLoop => "a loop inside it has no count",
            Self::NoCount => "the first trip on which it exits is not known",
            Self::MayNotEnd => "it may run for ever; help: `mustprogress` would rule that out",
            Self::NeverEnds => "no trip takes an exit",
            Self::NoFormula => {
                "a variable is not seen to be linear, periodic or monotone on any piece of the trips"
            }
            Self::TooHard => "solving it took more work than is allowed for one nest",
        })
    }
}

/// One block that a loop may exit to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The block.
    pub block: Block,
    /// Whether the loop exits to it, if to no earlier one. The last has no condition.
    pub condition: Option<StepId>,
    /// What each of its phis then receives.
    pub results: Vec<(Value, StepId)>,
}

/// Code that does what a whole nest does, if it stands at the end of the preheader.
///
/// It relies on the tests that lead there, and on the run being defined. So it holds only for inputs
/// that reach the nest in such a run; for others it may give anything, even poison.
#[derive(Clone, Debug)]
pub struct ClosedForm {
    steps: Vec<Step>,
    outcomes: Vec<Outcome>,
    max_count: Whole,
}

impl ClosedForm {
    /// Solves `l` and the loops inside it. They must be in the forms that
    /// [`mir_ssa::simplify_loops`] and [`mir_ssa::close_loops`] give.
    pub fn of(flow: &Flow, l: Loop) -> Result<ClosedForm, NoClosedForm> {
        screen::whole_nest(flow, l)?;
        Self::within(FUEL, flow, l)
    }

    /// A value that makes `l` [`NoClosedForm::NotArithmetic`], if a look at its kind shows that.
    #[doc(hidden)]
    pub fn obstacle(flow: &Flow, l: Loop) -> Option<Value> {
        screen::obstacle(flow, l)
    }

    fn within(fuel: usize, flow: &Flow, l: Loop) -> Result<ClosedForm, NoClosedForm> {
        let algebra = Algebra::new(fuel);
        let mut nest = Nest::new(flow, &algebra, l);
        match Self::solve(&mut nest, l) {
            _ if algebra.is_exhausted() => Err(NoClosedForm::TooHard),
            Err(cause @ NoClosedForm::NotArithmetic) => Err(nest.inner_failure.unwrap_or(cause)),
            solved => solved,
        }
    }

    /// The code. Each step uses only earlier ones.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Where the loop exits to. There is at least one.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// A bound on the number of back edges that the outermost loop takes.
    pub fn max_count(&self) -> &Whole {
        &self.max_count
    }

    fn solve(nest: &mut Nest, l: Loop) -> Result<ClosedForm, NoClosedForm> {
        let function = nest.flow.function();
        nest.solution(l)?;
        let mut blocks = Vec::new();
        nest.exits(l).for_each(|(_, to)| blocks.extend((!blocks.contains(&to)).then_some(to)));

        // For each block, the condition and then the results.
        let mut all = Vec::new();
        for &block in &blocks {
            let mut terms = vec![(nest.leaves_by(l, |(_, to)| to == block), 1)];
            for (value, phi) in function.phis(block) {
                let width = nest.width(value).ok_or(NoClosedForm::NotArithmetic)?;
                let edges = nest.exits(l).filter(|&(_, to)| to == block);
                let arrival = |edge: nest::Edge| {
                    Some((edge, nest.seen_from(Some(l), phi.get(edge.0)?, Sign::Unsigned)))
                };
                let ends: Vec<_> = edges.filter_map(arrival).collect();
                terms.push((nest.outcome(l, nest.flow.header(l), &ends), width));
            }
            let last = |(term, width): (Option<_>, u32)| {
                let term = nest.solution(l)?.last(term.ok_or(NoClosedForm::NotArithmetic)?)?;
                Ok((term.modulo(&Format::unsigned(width).modulus(), None), width))
            };
            all.push(terms.into_iter().map(last).collect::<Result<Vec<_>, _>>()?);
        }

        let solution = nest.solution(l)?;
        let (mut lowering, mut outcomes) = (Lowering::new(&solution.facts), Vec::new());
        for (&block, terms) in blocks.iter().zip(&all) {
            let mut lower =
                |&(term, width)| lowering.lower(term, width).ok_or(NoClosedForm::TooHard);
            let condition =
                (blocks.last() != Some(&block)).then(|| lower(&terms[0])).transpose()?;
            let results = function
                .phis(block)
                .zip(&terms[1..])
                .map(|((phi, _), term)| Ok((phi, lower(term)?)));
            outcomes.push(Outcome {
                block,
                condition,
                results: results.collect::<Result<_, _>>()?,
            });
        }
        let max_count = solution.count().ok_or(NoClosedForm::NoCount)?.range.max.clone();
        Ok(ClosedForm { steps: lowering.steps, outcomes, max_count })
    }
}

#[cfg(test)]
mod tests {
    use super::NoClosedForm::TooHard;
    use super::*;

    #[test]
    fn a_choice_is_made_whatever_the_fuel() {
        for fuel in 0..100 {
            let algebra = Algebra::new(fuel);
            let [a, b, c] = [8; 3].map(|width| algebra.variable(Format::unsigned(width)));
            let (choice, apart) =
                ((a - 5).if_non_negative(b + c, b), (a - 5).if_non_negative(c, 0));
            assert!(choice == b + apart || algebra.is_exhausted());
        }
    }

    /// Taking 16 trips at a time, and then 16 of those, stacks the chain 256 high.
    #[test]
    fn a_deep_term_is_given_up_before_the_stack_is() {
        let link = |n| format!("%x{} = shl i32 %a, %x{n}\n", n + 1);
        let text = format!(
            "define i32 @f(i32 %a, i32 %n) {{
             entry:
               br label %loop
             loop:
               %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
               %x0 = phi i32 [ %a, %entry ], [ %mixed, %loop ]
               {chain}
               %square = mul i32 %i, %i
               %high = lshr i32 %square, 4
               %digit = and i32 %high, 15
               %mixed = xor i32 %x180, %digit
               %i.next = add i32 %i, 1
               %more = icmp ne i32 %i, %n
               br i1 %more, label %loop, label %exit
             exit:
               %last = phi i32 [ %x0, %loop ]
               ret i32 %last
             }}",
            chain = String::from_iter((0..180).map(link))
        );
        let module = mir_parser::parse(&text).unwrap();
        let flow = Flow::new(module.functions().next().unwrap());
        assert_eq!(ClosedForm::of(&flow, flow.loops().next().unwrap()).err(), Some(TooHard));
    }

    /// Once the fuel is gone the terms are nonsense, and the solver must still come back.
    #[test]
    fn fuel_may_run_out_at_any_point() {
        let module = mir_parser::parse(
            "define i8 @f(i8 %a, i8 %d, i8 %n) {
             entry:
               br label %loop
             loop:
               %i = phi i8 [ 0, %entry ], [ %i.next, %loop ]
               %s = phi i8 [ 0, %entry ], [ %s.next, %loop ]
               %rest = urem i8 %i, %d
               %is_odd = trunc i8 %a to i1
               %moved = add nuw i8 %rest, %a
               %term = select i1 %is_odd, i8 %moved, i8 %rest
               %s.next = add i8 %s, %term
               %i.next = add i8 %i, 1
               %more = icmp ult i8 %i, %n
               br i1 %more, label %loop, label %exit
             exit:
               %sum = phi i8 [ %s, %loop ]
               ret i8 %sum
             }",
        )
        .unwrap();
        let flow = Flow::new(module.functions().next().unwrap());
        let l = flow.loops().next().unwrap();
        let solve = |fuel| ClosedForm::within(fuel, &flow, l);
        let first = (0..FUEL).map(solve).find(|result| result.as_ref().err() != Some(&TooHard));
        assert_eq!(first.unwrap().unwrap().steps().len(), solve(FUEL).unwrap().steps().len());
    }
}
