//! Linear state: one trip is `v <- M v + g(trip)`, with a fixed matrix and a polynomial `g`.
//!
//! ```text
//! a, b = b, 2b - a + k      (M - I)^2 = 0, so a is a polynomial in the number of trips
//! x = 2x + 1                2^n is zero from n = w on: a shift that saturates
//! a, b = b, a + b           M^n by square-and-multiply
//! ```

use mir_ir::{Sign, Whole};

use super::shifts::geometric;
use super::system::{Run, State, System};
use crate::closed::exact::{Format, Op, Symbols, Term};

const MAX_DEGREE: u32 = 10;
/// Squaring a matrix takes the cube of this many products.
const MAX_ROWS: usize = 6;

type Matrix<'a> = Vec<Vec<Term<'a>>>;

fn product<'a>(left: &Matrix<'a>, right: &Matrix<'a>) -> Matrix<'a> {
    let entry = |row: &[Term<'a>], column: usize| {
        row.iter().zip(right).fold(row[0].int(0), |sum, (&a, b)| sum + a * b[column])
    };
    left.iter().map(|row| (0..right[0].len()).map(|column| entry(row, column)).collect()).collect()
}

/// Whether some power of `M - I` is zero.
fn is_unipotent(matrix: &Matrix) -> bool {
    let mut change = matrix.clone();
    (0..change.len()).for_each(|index| change[index][index] = change[index][index] - 1);
    let power = (1..change.len()).fold(change.clone(), |power, _| product(&power, &change));
    power.iter().flatten().all(|entry| entry.is(0))
}

/// The first of `values`, the first of their differences, the first of the differences of those...
fn differences<'a>(values: impl Iterator<Item = Term<'a>>) -> Vec<Term<'a>> {
    let mut table: Vec<_> = values.collect();
    for order in 1..table.len() {
        (order..table.len()).rev().for_each(|index| table[index] = table[index] - table[index - 1]);
    }
    table
}

pub(super) fn is_exponential(term: Term) -> bool {
    let parts = Term::parts(&[term], Symbols::VARIABLES);
    parts.iter().any(|part| matches!(part.op, Op::Power(_) | Op::Iterated { .. }))
}

impl<'a> System<'a> {
    /// `M` and `g`, which may be any function of the trip.
    pub(super) fn linear_form(&self) -> Option<(Matrix<'a>, State<'a>)> {
        let is_linear = |next: &Term| next.degree(self.symbols()).is_some_and(|degree| degree <= 1);
        if self.state.len() > MAX_ROWS || !self.next.iter().all(is_linear) {
            return None;
        }
        let open = self.with(Term::expanded(&self.next, self.symbols()));
        let unit =
            |one| (0..self.state.len()).map(|at| self.trip.int(Some(at) == one)).collect::<State>();
        let forcing = open.step(&unit(None), self.trip);
        let columns: Matrix =
            (0..forcing.len()).map(|at| open.step(&unit(Some(at)), self.trip)).collect();
        let row = |row: usize| columns.iter().map(|column| column[row] - forcing[row]).collect();
        let matrix: Matrix = (0..forcing.len()).map(row).collect();
        matrix.iter().flatten().all(|&entry| self.is_fixed(entry)).then_some((matrix, forcing))
    }

    /// Gives each product of varying factors a variable of its own, and extends `start` to match.
    /// If `p <- r*p`, then `q = i*p` follows `q <- r*q + r*p`, so `s += i*p` becomes linear.
    pub(super) fn with_products(mut self, mut start: State<'a>) -> Option<(Self, State<'a>)> {
        let (own, trip, algebra) = (self.clone(), self.trip, self.trip.algebra);
        // What each variable stands for.
        let mut products = own.state.clone();
        let mut done = 0;
        while let Some(&next) = self.next.get(done) {
            let linear = Term::rewrite(&[next], own.symbols(), |part, _| {
                let (fixed, varying) = part.factors().iter().partition(|&&one| own.is_fixed(one));
                let product = Some(algebra.monomial(varying)).filter(|it| it.op == Op::Product)?;
                if !products.contains(&product) {
                    products.push(product);
                    self.state.push(algebra.variable(Format::unsigned(own.width)));
                    self.next.extend(own.evaluate(&[product], &own.next, trip + 1));
                    start.extend(own.evaluate(&[product], &start[..own.state.len()], trip.int(0)));
                }
                let index = products.iter().position(|&known| known == product)?;
                Some(self.state[index] * algebra.monomial(fixed))
            });
            self.next[done] = linear[0];
            done += 1;
            (products.len() <= MAX_ROWS.max(own.state.len())).then_some(())?;
        }
        // Only the low bits of the new variables are right, so nothing may divide them.
        Some((self.unwrapped().filter(|_| products != own.state)?, start))
    }

    fn degree(&self, forcing: &[Term<'a>]) -> Option<u32> {
        let most = forcing
            .iter()
            .try_fold(0, |most, term| Some(term.degree(self.trip.symbols)?.max(most)));
        most.filter(|&degree| degree < MAX_DEGREE)
    }

    /// The weights with which a polynomial is a sum of `C(trip, 0)`, `C(trip, 1)`, ...
    fn newton(&self, polynomial: Term<'a>, degree: u32) -> Vec<Term<'a>> {
        let open = Term::expanded(&[polynomial], self.trip.symbols)[0];
        differences((0..=degree).map(|trip| open.at(self.trip, open.int(trip))))
    }

    /// If `M - I` is nilpotent, the state is a polynomial, and its first few values determine it.
    pub(super) fn polynomial(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let (matrix, forcing) = self.linear_form()?;
        let degree = self.degree(&forcing).filter(|_| is_unipotent(&matrix))? + matrix.len() as u32;
        let open = self.with(Term::expanded(&self.next, self.symbols() | self.trip.symbols));
        let mut states = vec![run.start.to_vec()];
        for trip in 0..degree {
            states.push(open.step(&states[trip as usize], self.trip.int(trip)));
        }
        let value = |index: usize| {
            let weights = differences(states.iter().map(|state| state[index])).into_iter().zip(0..);
            let terms = weights.filter(|(weight, _)| !weight.is(0));
            terms.fold(self.trip.int(0), |sum, (weight, k)| sum + weight * run.count.binomial(k))
        };
        Some((0..self.state.len()).map(value).collect())
    }

    /// `x <- (x + g) % m` adds up first, and divides once. So does `x += g; if (x >= m) x -= m`.
    pub(super) fn modular(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let [x, next] = self.scalar()?;
        let is_remainder = |part: &Term| {
            part.op == Op::Remainder
                || part.wrapping().is_some_and(|format| format.sign == Sign::Unsigned)
        };
        let below =
            |modulus: Term<'a>| run.facts.within(self.trip, run.count).and(&[x, modulus - 1 - x]);
        let by_division = || {
            let modulus = run.facts.simplify(
                Term::parts(&[next], x.symbols)
                    .into_iter()
                    .rfind(is_remainder)?
                    .division()?
                    .divisor,
            );
            let division = Some(below(modulus).simplify(next)).filter(is_remainder)?.division()?;
            (run.facts.simplify(division.divisor) == modulus)
                .then_some([division.dividend, modulus])
        };
        let by_subtraction = || {
            let [one, other] = &self.cases()?[..] else { return None };
            let sides = [one.next[0], other.next[0]].map(|next| next.modulo(&self.modulus(), None));
            let modulus = run.facts.simplify((sides[0] - sides[1]).abs());
            let facts = below(modulus);
            let is_plain = [one, other]
                .iter()
                .zip(sides)
                .all(|(case, side)| facts.given(case.when).simplify(case.next[0]) == side);
            (is_plain && facts.confine(next, x.int(0), modulus)).then_some([sides[0], modulus])
        };
        let [dividend, modulus] =
            by_division().or_else(by_subtraction).filter(|&[_, modulus]| self.is_fixed(modulus))?;
        let sum = self.with(vec![dividend]);
        let is_reduced = |value| run.facts.confine(value, x.int(0), modulus);
        if is_reduced(run.start[0]) {
            return Some(vec![sum.polynomial(run)?[0].remainder(modulus)]);
        }
        let start = &Some(self.step(run.start, x.int(0))).filter(|first| is_reduced(first[0]))?;
        let rest = sum.skipping(x.int(1)).polynomial(Run { start, count: run.count - 1, ..run })?;
        Some(run.if_any(&[rest[0].remainder(modulus)]))
    }

    /// One variable that is multiplied by an even number, or that adds up the powers of one.
    pub(super) fn geometric(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let ([x, _], (matrix, forcing)) = (self.scalar()?, self.linear_form()?);
        let (ratio, forcing) = (matrix[0][0].as_int()?, forcing[0]);
        let is_even = |base: &Whole| *base > Whole::ONE && base.trailing_zeros() > Some(0);
        if ratio.is_one() {
            let parts = Term::parts(&[forcing], self.trip.symbols);
            let power = parts.into_iter().find(|part| matches!(part.op, Op::Power(_)))?;
            let rest = forcing.at(power, x.int(0));
            let (scale, base) = geometric(run.facts, forcing - rest, self.trip)
                .filter(|(_, base)| is_even(base))?;
            let sum =
                scale * (run.count.exponential(&base) - 1) * x.int(base - 1).inverse(self.width);
            let others = self.with(vec![x + rest]).after(run.facts, run.start, run.count)?;
            return Some(self.wrapped(&[others[0] + sum]));
        }
        // An odd ratio is never wrapped here only if a flag or a test keeps the powers small.
        if forcing.is(0) && (is_even(ratio) || *ratio > Whole::ONE && self.is_exact) {
            return Some(vec![run.start[0] * run.count.exponential(ratio)]);
        }
        // `ratio - 1` is odd, so it has an inverse, and some polynomial follows the same recurrence.
        let degree = self.degree(&[forcing]).filter(|_| is_even(ratio))?;
        let inverse = x.int(ratio - 1).inverse(self.width);
        let (mut follower, mut change, mut weight) = (x.int(0), forcing, -inverse);
        for _ in 0..=degree {
            follower = follower + change * weight;
            (change, weight) = (change.at(self.trip, self.trip + 1) - change, weight * inverse);
        }
        let gap = run.start[0] - follower.at(self.trip, x.int(0));
        Some(
            self.wrapped(&[follower.at(self.trip, run.count) + gap * run.count.exponential(ratio)]),
        )
    }

    pub(super) fn matrix_power(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let (mut matrix, forcing) =
            self.linear_form().filter(|(matrix, _)| !is_unipotent(matrix))?;
        // Signs that alternate and the like: a few trips together are a polynomial step.
        let mut power = matrix.clone();
        for period in
            (2..=6).take_while(|_| matrix.iter().flatten().all(|entry| entry.as_int().is_some()))
        {
            power = product(&power, &matrix);
            if is_unipotent(&power) {
                return self.by_residue(run, period);
            }
        }

        // The binomials `C(trip, k)` join the state. Each adds the one before it.
        let degree = self.degree(&forcing)?;
        let extra = if forcing.iter().all(|term| term.is(0)) { 0 } else { degree as usize + 1 };
        let (own, rows) = (matrix.len(), matrix.len() + extra);
        for (row, &forcing) in matrix.iter_mut().zip(&forcing) {
            row.extend(&self.newton(forcing, degree)[..extra]);
        }
        let pascal = |row: usize, at: usize| self.trip.int(at == row || at >= own && at + 1 == row);
        matrix.extend((own..rows).map(|row| (0..rows).map(|at| pascal(row, at)).collect()));
        let vector =
            [run.start, &(0..extra).map(|k| self.trip.int(k == 0)).collect::<State>()].concat();

        let (operands, format) =
            ([&[run.count], &vector[..], &matrix.concat()].concat(), Format::unsigned(self.width));
        let row = |row| self.trip.algebra.intern(Op::Iterated { row, rows, format }, &operands);
        (rows <= MAX_ROWS).then(|| self.wrapped(&(0..own).map(row).collect::<State>()))
    }
}
