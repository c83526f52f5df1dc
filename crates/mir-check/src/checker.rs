//! The search for a counterexample: trying inputs within a budget, and shrinking one that fails.

use mir_interp::{Executable, Input, Unsupported};
use mir_ir::Function;
use rustc_hash::FxHashSet;

use crate::{Describe, Failure, Unjudged, Verdict, inputs};

/// How many smaller inputs are tried in place of one that fails.
const MAX_SHRINKS: usize = 400;
/// With less fuel, hardly any loop could make 2^16 trips.
const FUEL_FOR_SQUARES: u64 = 1 << 20;

/// How hard a check tries.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Effort {
    /// How many inputs are drawn.
    pub samples: u32,
    /// If a function has no more inputs than this, all are tried.
    pub exhaustive_up_to: u64,
    /// The fuel of the first run. It halves whenever a run uses it up.
    pub most_fuel: u64,
    /// The fuel below which it does not fall.
    pub least_fuel: u64,
    /// No input is started once the longest runs of those before it have done this much
    /// [work](mir_interp::Run::work).
    pub budget: u64,
}

impl Effort {
    /// For a person who waits a moment.
    pub const THOROUGH: Effort = Effort {
        samples: 1000,
        exhaustive_up_to: 70_000,
        most_fuel: 1 << 21,
        least_fuel: 1 << 13,
        budget: 1 << 25,
    };

    /// For a test suite.
    pub const QUICK: Effort = Effort {
        samples: 200,
        exhaustive_up_to: 300,
        most_fuel: 1 << 16,
        least_fuel: 1 << 12,
        budget: 1 << 19,
    };
}

/// What one input showed.
pub(crate) enum Judgement {
    Held,
    Unjudged(Unjudged),
    Broken(Box<Failure>),
}

/// What the runs for one input took, and how far they speak for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Runs {
    /// That of the longest. Under another choice, a short run may become a long one.
    pub work: u64,
    /// Whether the same arguments could lead to a run that was not tried.
    pub are_some_of_many: bool,
}

/// Checks rewrites and facts. The same checker gives the same verdicts every time.
#[derive(Clone, Debug)]
pub struct Checker {
    effort: Effort,
    seed: u64,
    /// Inputs that come first, each with the name of its function and its fuel.
    given: Vec<(String, Input, u64)>,
}

impl Checker {
    /// A checker that tries this hard.
    pub fn new(effort: Effort) -> Checker {
        Checker { effort, seed: 0, given: Vec::new() }
    }

    /// The same, drawing other inputs.
    pub fn with_seed(self, seed: u64) -> Checker {
        Checker { seed, ..self }
    }

    /// Has every check of a function with this one's name try `input` first, with `fuel`.
    pub fn add_input(&mut self, function: &Function, input: Input, fuel: u64) {
        self.given.push((function.name().into(), input, fuel));
    }

    /// Has `judge` try inputs of `subject`, each with some fuel.
    pub(crate) fn search(
        &self,
        subject: &Executable,
        mut judge: impl FnMut(&Input, u64) -> (Judgement, Runs),
    ) -> Verdict {
        let Self { effort, seed, .. } = *self;
        let mut verdict = Verdict::default();
        let tally = &mut verdict.tally;
        let Some(space) = inputs::Space::new(subject) else {
            tally.unjudged.insert(Unjudged::Unsupported(Unsupported::Type), 1);
            return verdict;
        };
        let everything = space.all(effort.exhaustive_up_to);
        let mut is_complete = everything.is_some() && !space.needs_world();
        let given = self.given.iter().filter(|(name, ..)| name == subject.function().name());
        let given = given.map(|(_, input, fuel)| (input.clone(), Some(*fuel)));
        let long = space.overflowing_squares().filter(|_| effort.most_fuel >= FUEL_FOR_SQUARES);
        let drawn = long.chain(space.samples(seed)).take(effort.samples as usize);
        let made = drawn.chain(everything.into_iter().flatten()).map(|input| (input, None));

        let (mut seen, mut fuel, mut spent) = (FxHashSet::default(), effort.most_fuel, 0);
        for (input, own_fuel) in given.chain(made).filter(|(input, _)| seen.insert(input.clone())) {
            if spent > effort.budget {
                is_complete = false;
                break;
            }
            let (judgement, Runs { work, are_some_of_many }) =
                judge(&input, own_fuel.unwrap_or(fuel));
            is_complete &= !are_some_of_many;
            spent += if own_fuel.is_none() { work } else { 0 };
            match judgement {
                Judgement::Held => tally.judged += 1,
                Judgement::Unjudged(cause) => {
                    *tally.unjudged.entry(cause).or_default() += 1;
                    is_complete &= cause == Unjudged::Undefined;
                    if cause == Unjudged::OutOfFuel {
                        fuel = effort.least_fuel.max(fuel / 2);
                    }
                }
                Judgement::Broken(failure) => {
                    let fuel = effort.least_fuel.max(work * 2);
                    let failure = shrink(subject, input, failure, |input| judge(input, fuel).0);
                    return Verdict { failure: Some(failure), ..verdict };
                }
            }
        }
        tally.exhaustive = is_complete;
        verdict
    }
}

/// Takes any simpler input that still fails, until there is none.
fn shrink(
    subject: &Executable,
    mut input: Input,
    mut failure: Box<Failure>,
    mut judge: impl FnMut(&Input) -> Judgement,
) -> Box<Failure> {
    let mut attempts = 0..MAX_SHRINKS;
    while let Some(found) =
        inputs::simpler(input.clone()).zip(&mut attempts).find_map(|(candidate, _)| {
            match judge(&candidate) {
                Judgement::Broken(failure) => Some((candidate, failure)),
                _ => None,
            }
        })
    {
        (input, failure) = found;
    }
    let describe = Describe::new(subject, &input);
    (failure.call, failure.world) = (describe.call(), describe.world());
    failure.input = input;
    failure
}
