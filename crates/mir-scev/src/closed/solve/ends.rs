//! End points: results that depend only on the first and the last trip.
//!
//! ```text
//! last = i                  the last trip decides
//! m = max(m, a + b*i)       a line is greatest at one of its ends
//! x = clamp(x + d, lo, hi)  once x is between the bounds, all the steps can be taken at once
//! ```

use mir_ir::Sign;

use super::system::{Run, State, System};
use crate::closed::exact::{Format, Symbols, Term};

impl<'a> System<'a> {
    pub(super) fn overwritten(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let forgets = !Symbols::of(&self.next).meets(self.symbols());
        forgets.then(|| run.if_any(&self.step(run.start, run.count - 1)))
    }

    /// The first trip makes a state that no later one changes, as in `if (found < 0) found = i`.
    pub(super) fn settled(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        self.state_test(&self.next).filter(|_| !self.is_steady())?;
        let state = run.facts.simplify_all(&self.step(run.start, self.trip.int(0)));
        let later =
            run.facts.within(self.trip, run.count).simplify_all(&self.step(&state, self.trip));
        (later == state).then(|| run.if_any(&state))
    }

    /// `x <- max(x + d, g(trip))`, or the same with `min`. Each `g` reaches the end with the steps
    /// that follow it added.
    pub(super) fn extremum(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let ([x, next], test) = (self.scalar()?, self.state_test(&self.next)?);
        let [yes, no] = [true, false].map(|answer| test.decided(answer, &[next])[0]);
        let best = if test.takes_greater(yes, no)? { Term::greater } else { Term::lesser };
        let (step, rival) = if no.mentions(x.symbols) { (no - x, yes) } else { (yes - x, no) };
        let (trip, last) = (self.trip, run.count - 1);
        let arriving = rival + (last - trip) * step;
        let is_monotone = || {
            let (change, inside) =
                (arriving.at(trip, trip + 1) - arriving, run.facts.within(trip, last));
            arriving.affine(trip).is_some() || inside.prove(change) || inside.prove(-change)
        };
        (self.is_fixed(step) && !rival.mentions(x.symbols) && is_monotone()).then(|| {
            let rival = best(arriving.at(trip, x.int(0)), arriving.at(trip, last));
            run.if_any(&[best(run.start[0] + step * run.count, rival)])
        })
    }

    /// A step that never falls or jumps as `x` rises, and rises only where it is `x + d`, is a clamp,
    /// however it is spelled.
    pub(super) fn clamped(&self, run: Run<'_, 'a>) -> Option<State<'a>> {
        let [x, next] = self.scalar().filter(|_| self.is_steady())?;
        let cases = self.cases()?;
        let moving: Vec<_> = cases.iter().filter(|case| !self.is_fixed(case.next[0])).collect();
        let &[case] = &moving[..] else { return None };
        let step = Some(case.next[0] - x).filter(|&step| self.is_fixed(step))?;
        let any = x.algebra.variable(Format { width: 2 * Format::TRIPS.width, sign: Sign::Signed });
        let rise = next.at(x, any + 1) - next.at(x, any);
        let detour = next.at(x, any) - any - step;
        let is_clamp = run.facts.confine(rise, x.int(0), x.int(2))
            && run.facts.and(&[rise - 1]).confine(detour, x.int(0), x.int(1));
        is_clamp.then(|| {
            let first = next.at(x, run.start[0]);
            run.if_any(&[next.at(x, first + step * (run.count - 2))])
        })
    }
}
