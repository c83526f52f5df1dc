//! `-time-passes`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use mir_ir::{Diagnostic, Function};
use mir_transforms::{Observer, Pass, PassResult};

/// What each pass cost, summed over functions and so over threads.
#[derive(Default)]
pub(crate) struct Times(BTreeMap<&'static str, Cost>);

#[derive(Clone, Copy, Default)]
struct Cost {
    time: Duration,
    runs: usize,
    changes: usize,
}

impl Times {
    fn add(&mut self, pass: &'static str, cost: Cost) {
        let sum = self.0.entry(pass).or_default();
        *sum = Cost {
            time: sum.time + cost.time,
            runs: sum.runs + cost.runs,
            changes: sum.changes + cost.changes,
        };
    }

    pub(crate) fn merge(&mut self, other: Times) {
        other.0.into_iter().for_each(|(pass, cost)| self.add(pass, cost));
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = Vec::from_iter(&self.0);
        rows.sort_by_key(|(_, cost)| Reverse(cost.time));
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let total = milliseconds(rows.iter().map(|(_, cost)| cost.time).sum());
        writeln!(out, "        ms   share     runs  changed  pass")?;
        for (pass, &Cost { time, runs, changes }) in rows {
            let (time, share) =
                (milliseconds(time), 100.0 * milliseconds(time) / total.max(f64::MIN_POSITIVE));
            writeln!(out, "{time:10.2} {share:6.1}% {runs:8} {changes:8}  {pass}")?;
        }
        writeln!(out, "{total:10.2}  in all passes, summed over threads")
    }
}

/// Times the passes on one function.
pub(crate) struct Stopwatch {
    started: Instant,
    times: Times,
}

impl Stopwatch {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now(), times: Times::default() }
    }

    pub(crate) fn finish(self) -> Times {
        self.times
    }
}

impl Observer for Stopwatch {
    fn before(&mut self, _: &Pass, _: &Function) {
        self.started = Instant::now();
    }

    fn after(
        &mut self,
        pass: &Pass,
        _: &Function,
        result: &PassResult,
    ) -> Result<(), Vec<Diagnostic>> {
        self.times.add(
            pass.name(),
            Cost { time: self.started.elapsed(), runs: 1, changes: result.changed.into() },
        );
        Ok(())
    }
}
