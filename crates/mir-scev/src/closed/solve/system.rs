//! A group of phis, and the one question that every mechanism answers: what is its state after a
//! number of trips?

use mir_ir::Whole;

use crate::closed::exact::{Facts, Format, Op, Symbols, Term, Test};

/// How often a system may be split into simpler ones.
const MAX_DEPTH: u32 = 8;

#[derive(Clone)]
pub(super) struct System<'a> {
    pub state: Vec<Term<'a>>,
    /// What one trip makes of each variable of the state.
    pub next: Vec<Term<'a>>,
    /// The variable that numbers the trips, from 0.
    pub trip: Term<'a>,
    pub width: u32,
    /// Whether the state always fits its format, or else is poison. If not, only its low bits count.
    pub is_exact: bool,
    depth: u32,
}

/// The state to start from, the number of trips, and what is known of both.
#[derive(Clone, Copy)]
pub(super) struct Run<'r, 'a> {
    pub facts: &'r Facts<'a>,
    pub start: &'r [Term<'a>],
    pub count: Term<'a>,
}

pub(super) type State<'a> = Vec<Term<'a>>;

pub(super) fn format(variable: Term) -> Format {
    if let Op::Variable(_, format) = variable.op { format } else { Format::TRIPS }
}

/// The first state if `condition` holds, and else the second.
pub(super) fn select<'a>(condition: Term<'a>, yes: &[Term<'a>], no: &[Term<'a>]) -> State<'a> {
    yes.iter().zip(no).map(|(&yes, &no)| condition.select(yes, no)).collect()
}

impl<'a> Run<'_, 'a> {
    /// `state`, unless there are no trips.
    pub fn if_any(self, state: &[Term<'a>]) -> State<'a> {
        select(self.count.at_least(1), state, self.start)
    }
}

impl<'a> System<'a> {
    pub fn new(state: State<'a>, next: State<'a>, trip: Term<'a>, width: u32) -> Self {
        System { state, next, trip, width, is_exact: true, depth: 0 }
    }

    /// The same state with another step.
    pub fn with(&self, next: State<'a>) -> Self {
        System { next, state: self.state.clone(), depth: self.depth + 1, ..*self }
    }

    /// The state after `count` trips, which is not negative. The `facts` are applied to every trip,
    /// so neither they nor `start` may speak of the state's own variables.
    pub fn after(
        &self,
        facts: &Facts<'a>,
        start: &[Term<'a>],
        count: Term<'a>,
    ) -> Option<State<'a>> {
        if self.depth > MAX_DEPTH || !count.algebra.spend(1) {
            return None;
        }
        debug_assert!(!(Symbols::of(facts.known()) | Symbols::of(start)).meets(self.symbols()));
        if count.is(0) {
            return Some(start.to_vec());
        }
        let run = Run { facts, start, count };
        let next = facts.within(self.trip, count).simplify_all(&self.next);
        let system = System { next, ..self.clone() };
        // A rewrite may have folded by the state's range, which only an exact system keeps to.
        (self.is_exact || system.keeps_low_bits()).then_some(())?;
        let state = match system.wraps().then(|| system.unwrapped()).flatten() {
            _ if system.next == system.state => return Some(start.to_vec()),
            _ if self.depth > 0 && facts.prove(-count + 1) => {
                run.if_any(&system.step(start, count.int(0)))
            }
            Some(unwrapped) => self.wrapped(&unwrapped.solve(run)?),
            None => system.solve(run)?,
        };
        Some(facts.simplify_all(&state))
    }

    /// Tries each mechanism, those with the shortest results first.
    fn solve(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let mechanisms = [
            Self::overwritten,
            Self::polynomial,
            Self::shifted,
            Self::modular,
            Self::extremum,
            Self::clamped,
            Self::in_phases,
            Self::cyclic,
            Self::tallied,
            Self::over_range,
            Self::with_one_exception,
            Self::split,
            Self::settled,
            Self::unswitched,
            Self::geometric,
            Self::matrix_power,
        ];
        mechanisms.iter().find_map(|mechanism| mechanism(self, run))
    }

    /// What the trip numbered `trip` makes of `state`.
    pub fn step(&self, state: &[Term<'a>], trip: Term<'a>) -> State<'a> {
        self.evaluate(&self.next, state, trip)
    }

    /// What `terms` are in `state`, on the trip numbered `trip`.
    pub fn evaluate(&self, terms: &[Term<'a>], state: &[Term<'a>], trip: Term<'a>) -> State<'a> {
        let (old, new) = ([&self.state[..], &[self.trip]].concat(), [state, &[trip]].concat());
        Term::substitute(terms, &old, &new)
    }

    /// The same system without its first `trips` trips.
    pub fn skipping(&self, trips: Term<'a>) -> Self {
        self.with(self.step(&self.state, self.trip + trips))
    }

    pub fn symbols(&self) -> Symbols {
        Symbols::of(&self.state)
    }

    /// Whether `term` is the same on every trip.
    pub fn is_fixed(&self, term: Term<'a>) -> bool {
        !term.mentions(self.symbols() | self.trip.symbols)
    }

    /// Whether every trip does the same.
    pub fn is_steady(&self) -> bool {
        !Symbols::of(&self.next).meets(self.trip.symbols)
    }

    /// The variable and its next value, if there is only one.
    pub fn scalar(&self) -> Option<[Term<'a>; 2]> {
        (self.state.len() == 1).then(|| [self.state[0], self.next[0]])
    }

    /// The outermost test in `terms` that looks at the state.
    pub fn state_test(&self, terms: &[Term<'a>]) -> Option<Test<'a>> {
        let parts = Term::parts(terms, self.symbols());
        parts
            .iter()
            .rev()
            .filter_map(|part| part.test())
            .find(|test| test.term.mentions(self.symbols()))
    }

    pub fn modulus(&self) -> Whole {
        Format::unsigned(self.width).modulus()
    }

    fn format(&self, index: usize) -> Format {
        Format { width: self.width, ..format(self.state[index]) }
    }

    pub fn wrapped(&self, state: &[Term<'a>]) -> State<'a> {
        state.iter().enumerate().map(|(index, term)| term.wrap(self.format(index))).collect()
    }

    fn wraps(&self) -> bool {
        let parts = Term::parts(&self.next, self.symbols() | self.trip.symbols);
        parts.iter().any(|part| matches!(part.op, Op::Wrap(format) if format.width >= self.width))
    }

    /// The system without its wrapping, if low bits depend only on low bits. It is then enough to
    /// wrap once, at the end.
    pub fn unwrapped(&self) -> Option<Self> {
        let reduce = |(index, next): (usize, &Term<'a>)| {
            next.modulo(&self.modulus(), Some(self.format(index)))
        };
        let next = self.next.iter().enumerate().map(reduce).collect();
        Some(System { next, is_exact: false, ..self.clone() }).filter(System::keeps_low_bits)
    }

    /// Whether the low bits of the next state depend only on the low bits of this one.
    fn keeps_low_bits(&self) -> bool {
        Term::parts(&self.next, self.symbols()).iter().all(|part| match &part.op {
            Op::Variable(..) | Op::Product | Op::Bits(_) => true,
            Op::Sum { denominator, .. } => {
                let [_, fractional] = part.numerator().multiples_of(denominator);
                fractional.parts.iter().all(|(term, _)| !term.mentions(self.symbols()))
            }
            Op::Choice(_) => !part.operands[0].mentions(self.symbols()),
            _ => false,
        })
    }
}
