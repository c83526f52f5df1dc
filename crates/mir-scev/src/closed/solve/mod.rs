//! Solving one loop, which by now is only terms: what each phi starts as, what one trip makes of
//! it, and when the loop goes on.
//!
//! Phis that feed each other form a group. Each group is solved as a function of the number of
//! trips, after the groups that it reads. The count is the first trip on which the exit test holds.

mod bitwise;
mod cut;
mod digits;
mod ends;
mod flip;
mod linear;
mod phases;
mod shifts;
mod split;
mod system;
mod tally;

use mir_ir::Sign;

use super::NoClosedForm;
use super::exact::{Facts, Format, Op, Symbols, Term};
pub(super) use flip::Flip;
use system::{State, System};

/// A header phi.
#[derive(Clone, Copy)]
pub(super) struct Carried<'a> {
    pub variable: Term<'a>,
    pub start: Term<'a>,
    pub next: Term<'a>,
}

pub(super) struct Solution<'a> {
    carried: Vec<Carried<'a>>,
    /// For each phi that is solved, its value after `trips` back edges.
    solved: Vec<Option<Term<'a>>>,
    trips: Term<'a>,
    /// The number of back edges, once it is known.
    count: Option<Term<'a>>,
    /// What holds before the loop.
    pub facts: Facts<'a>,
    /// What holds of the phis on every trip.
    always: Facts<'a>,
    /// What holds of them on the trips that reach the back edge.
    staying: Facts<'a>,
}

impl<'a> Solution<'a> {
    pub fn new(carried: Vec<Carried<'a>>, stays: Term<'a>, facts: Facts<'a>) -> Self {
        let always = facts.and(&invariants(&carried, stays, &facts));
        let staying = always.given(always.simplify(stays));
        let (solved, trips) = (vec![None; carried.len()], stays.algebra.variable(Format::TRIPS));
        Solution { carried, solved, trips, count: None, facts, always, staying }
    }

    /// The first trip on which `condition` holds, if the loop gets that far.
    pub fn first(&mut self, condition: Term<'a>) -> Result<Flip<'a>, NoClosedForm> {
        let condition = self.by_trips(self.always.simplify(condition))?;
        let flip = flip::first(&self.facts, condition, self.trips);
        flip.filter(|flip| Format::TRIPS.max() > flip.at.range.max).ok_or(NoClosedForm::NoCount)
    }

    /// Takes `end` to happen, and to be the last trip.
    pub fn end_at(&mut self, end: Flip<'a>) {
        self.facts = self.facts.given(end.happens).and(&[end.at]);
        self.count = Some(end.at);
    }

    pub fn count(&self) -> Option<Term<'a>> {
        self.count
    }

    /// What `term` is on the last trip.
    pub fn last(&mut self, term: Term<'a>) -> Result<Term<'a>, NoClosedForm> {
        let count = self.count.ok_or(NoClosedForm::NoCount)?;
        let term = self.by_trips(self.always.simplify(term))?;
        Ok(self.facts.simplify(term.at(self.trips, count)))
    }

    fn by_trips(&mut self, term: Term<'a>) -> Result<Term<'a>, NoClosedForm> {
        let known = |term: Term<'a>| {
            (!term.mentions(Symbols::UNKNOWN)).then_some(term).ok_or(NoClosedForm::NotArithmetic)
        };
        self.read_by(known(term)?.symbols).into_iter().try_for_each(|phi| self.solve(phi))?;
        known(self.resolve(&[term], &[], self.trips)[0]).or(Err(NoClosedForm::NoFormula))
    }

    /// Puts the value on trip `trip` in the place of each solved phi, apart from `kept`.
    fn resolve(&self, terms: &[Term<'a>], kept: &[usize], trip: Term<'a>) -> Vec<Term<'a>> {
        let read = self.read_by(Symbols::of(terms)).into_iter().filter(|phi| !kept.contains(phi));
        let pair =
            |phi: usize| Some((self.carried[phi].variable, self.solved[phi]?.at(self.trips, trip)));
        let (old, new): (Vec<_>, Vec<_>) = read.filter_map(pair).unzip();
        Term::substitute(terms, &old, &new)
    }

    fn read_by(&self, symbols: Symbols) -> Vec<usize> {
        (0..self.carried.len())
            .filter(|&phi| self.carried[phi].variable.mentions(symbols))
            .collect()
    }

    fn next(&self, phi: usize) -> Term<'a> {
        self.staying.simplify(self.carried[phi].next)
    }

    /// `phi`, and every phi that it depends on.
    fn sources(&self, phi: usize) -> Vec<usize> {
        let (mut sources, mut done) = (vec![phi], 0);
        while let Some(&source) = sources.get(done) {
            let mut read = self.read_by(self.next(source).symbols);
            read.retain(|other| !sources.contains(other));
            sources.extend(read);
            done += 1;
        }
        sources
    }

    fn solve(&mut self, phi: usize) -> Result<(), NoClosedForm> {
        if self.solved[phi].is_some() {
            return Ok(());
        }
        let (group, earlier): (Vec<_>, Vec<_>) =
            self.sources(phi).into_iter().partition(|&other| self.sources(other).contains(&phi));
        let unknown = |&phi: &usize| Symbols::of(&[self.next(phi), self.carried[phi].start]);
        if group.iter().map(unknown).any(|symbols| symbols.meets(Symbols::UNKNOWN)) {
            return Err(NoClosedForm::NotArithmetic);
        }
        earlier.iter().try_for_each(|&other| self.solve(other))?;

        let widths = group.iter().map(|&phi| system::format(self.carried[phi].variable).width);
        let width = widths.max().unwrap_or(1);
        // A sum of powers is not a polynomial, but it is linear together with the powers.
        let mut powers = earlier;
        powers.retain(|&other| self.solved[other].is_some_and(linear::is_exponential));
        let values = (self.solve_group(&group, &[], width))
            .or_else(|| (!powers.is_empty()).then(|| self.solve_group(&group, &powers, width))?)
            .or_else(|| self.solve_low_bits(&group, width));
        for (phi, value) in group.into_iter().zip(values.ok_or(NoClosedForm::NoFormula)?) {
            self.solved[phi] = Some(value);
        }
        Ok(())
    }

    /// Narrow variables may live in wide phis, and be masked as they are written or as they are read.
    fn solve_low_bits(&self, group: &[usize], width: u32) -> Option<State<'a>> {
        let next: State = group.iter().map(|&phi| self.next(phi)).collect();
        let formats = Term::parts(&next, Symbols::VARIABLES).into_iter().filter_map(Term::wrapping);
        let low = formats.min_by_key(|format| format.width).filter(|low| low.width < width)?;
        let with_high_bits = |(value, &phi): (Term<'a>, &usize)| {
            if low.holds(self.next(phi)) {
                return self.trips.at_least(1).select(value.wrap(low), self.carried[phi].start);
            }
            let unknown = Op::Unknown(None, Format { sign: Sign::Signed, ..Format::TRIPS });
            value + value.algebra.intern(unknown, &[value.int(phi), self.trips]) * low.modulus()
        };
        let values = self.solve_group(group, &[], low.width)?;
        Some(values.into_iter().zip(group).map(with_high_bits).collect())
    }

    /// The low `width` bits of `group`, solved in one system with `helpers`.
    fn solve_group(&self, group: &[usize], helpers: &[usize], width: u32) -> Option<State<'a>> {
        let all = [group, helpers].concat();
        let bits = self.count.map(|count| count.range.bits().max(8) as u32);
        let trip = self.trips.algebra.variable(bits.map_or(Format::TRIPS, Format::unsigned));
        let next: Vec<_> = all.iter().map(|&phi| self.next(phi)).collect();
        let (state, start): (Vec<_>, Vec<_>) =
            all.iter().map(|&phi| (self.carried[phi].variable, self.carried[phi].start)).unzip();
        let system = System::new(state, self.resolve(&next, &all, trip), trip, width);
        if Symbols::of(&system.next).meets(Symbols::UNKNOWN) {
            return None;
        }

        let bounded = self.count.map(|count| self.facts.within(self.trips, count + 1));
        let facts = bounded.as_ref().unwrap_or(&self.facts);
        let start = self.facts.simplify_all(&start);
        if helpers.is_empty() && system.state.iter().all(|&phi| system::format(phi).width <= width)
        {
            return system.after(facts, &start, self.trips);
        }
        let low_bits = system.unwrapped()?;
        let values = low_bits.after(facts, &start, self.trips).or_else(|| {
            let (linear, start) = low_bits.with_products(start)?;
            linear.after(facts, &start, self.trips)
        })?;
        Some(system.wrapped(&values[..all.len()]))
    }
}

/// Inequalities that hold at the start, and that every trip keeps. The candidates are the exit test
/// as the trip before made it (`i < n` from `i + 1 < n`), and that a phi is never negative.
fn invariants<'a>(carried: &[Carried<'a>], stays: Term<'a>, facts: &Facts<'a>) -> Vec<Term<'a>> {
    let state = Symbols::of(&carried.iter().map(|phi| phi.variable).collect::<Vec<_>>());
    let tested = Facts::default().given(stays);
    let mut found = Vec::new();
    for &Carried { variable, start, next } in carried {
        if !Symbols::of(&[start, next]).meets(Symbols::UNKNOWN) && next.mentions(state) {
            let format = system::format(variable);
            for (&test, sign) in tested.known().iter().flat_map(|test| [(test, 1), (test, -1)]) {
                let bound = test - next * sign;
                // A start that is poison may lie outside the format, where no value of the phi does.
                let best = start.int(if sign == 1 { format.max() } else { format.min() });
                if !bound.mentions(state | Symbols::UNKNOWN)
                    && [start, best].iter().all(|&value| facts.prove(bound + value * sign))
                {
                    found.push(bound + variable * sign);
                }
            }
            let branches = |part: &Term| matches!(part.op, Op::Choice(_));
            if format.sign == Sign::Signed
                && Term::parts(&[next], variable.symbols).iter().any(branches)
                && facts.prove(start)
                && facts.given(stays).and(&[variable]).prove(next)
            {
                found.push(variable);
            }
        }
    }
    found
}
