//! `cargo xtask fuzz`: random loops through random pipelines, with every step checked.
//!
//! A case follows from its seed alone, so `--seed N --count 1` runs it again.

mod bodies;
mod case;
mod controls;
mod generate;
mod operands;
mod reduce;
mod writer;

use std::collections::BTreeMap;

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::{Context, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use mir_check::{Tally, Unjudged};
use mir_transforms::{Decision, Pipeline};
use rayon::prelude::*;

use case::{Case, Focus, LAST_PANIC};

/// How many findings of one kind are reduced and written.
const EXAMPLES_PER_KIND: usize = 3;
/// A case that takes longer is taken to hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Check the passes and the analysis on random loops
#[derive(clap::Args)]
pub struct Fuzz {
    /// How many functions to try
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// The seed of the first; the others follow in order
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The pipeline to run, in place of a random one for each function
    #[arg(long)]
    passes: Option<String>,
    /// What to check
    #[arg(long, value_enum, default_value_t = Focus::All)]
    only: Focus,
    /// Where reduced findings go
    #[arg(long, default_value = "target/fuzz")]
    out: PathBuf,
    /// Print the functions instead of checking them
    #[arg(long)]
    print: bool,
}

#[derive(Default)]
struct Summary {
    tally: Tally,
    loops: [usize; 2],
    changes: BTreeMap<&'static str, u64>,
    /// For each kind of rewrite, the functions in which it was made.
    decisions: BTreeMap<&'static str, u64>,
    /// The seeds that gave each kind of finding.
    findings: BTreeMap<String, Vec<u64>>,
}

impl Summary {
    fn of(case: &Case) -> Summary {
        let report = case.examine();
        let mut summary = Summary { loops: report.loops, ..Summary::default() };
        report.checks.iter().for_each(|check| summary.tally.add(&check.verdict.tally));
        summary.changes = report.changes().map(|pass| (pass, 1)).collect();
        summary.decisions = report.decisions.iter().map(|&kind| (kind, 1)).collect();
        summary.findings.extend(report.finding.map(|finding| (finding.kind, vec![case.seed])));
        summary
    }

    fn merge(mut self, other: Summary) -> Summary {
        self.tally.add(&other.tally);
        self.loops = [0, 1].map(|index| self.loops[index] + other.loops[index]);
        for (pass, count) in other.changes {
            *self.changes.entry(pass).or_default() += count;
        }
        for (kind, count) in other.decisions {
            *self.decisions.entry(kind).or_default() += count;
        }
        for (kind, seeds) in other.findings {
            self.findings.entry(kind).or_default().extend(seeds);
        }
        self
    }

    /// The percentage of runs without undefined behaviour.
    fn defined_share(&self) -> f64 {
        let undefined = self.tally.unjudged.get(&Unjudged::Undefined).copied().unwrap_or(0);
        100.0 - 100.0 * undefined as f64 / self.tally.tried().max(1) as f64
    }
}

impl Fuzz {
    fn case(&self, seed: u64) -> Case {
        Case::new(seed, self.passes.as_deref(), self.only)
    }

    /// Examines a case on a thread with its name, so that a stack overflow or a hang shows its seed.
    fn watched(&self, seed: u64) -> Summary {
        let (case, (sender, receiver)) = (self.case(seed), mpsc::channel());
        let thread = thread::Builder::new().name(format!("seed {seed}"));
        thread
            .spawn(move || sender.send(Summary::of(&case)).is_ok())
            .expect("a thread can be started");
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            eprintln!("error: seed {seed} has run for {PATIENCE:?}; `--print` shows it");
            process::exit(1)
        })
    }

    fn sweep(&self, progress: ProgressBar) -> Summary {
        let seeds = (0..self.count).into_par_iter().map(|index| self.seed.wrapping_add(index));
        seeds
            .map(|seed| self.watched(seed))
            .progress_with(progress)
            .reduce(Summary::default, Summary::merge)
    }

    pub fn run(self) -> anyhow::Result<()> {
        self.passes.as_deref().map(str::parse::<Pipeline>).transpose()?;
        if self.print {
            for case in (0..self.count).map(|index| self.case(self.seed.wrapping_add(index))) {
                println!(
                    "; Seed {}: -passes='{}'\n{}",
                    case.seed,
                    case.passes,
                    case.text_of(&case.function)
                );
            }
            return Ok(());
        }
        std::panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string())));
        let start = Instant::now();
        let summary = self.sweep(ProgressBar::new(self.count));
        let Summary { tally, loops: [before, after], changes, decisions, findings } = &summary;
        let changes: Vec<_> =
            changes.iter().map(|(pass, count)| format!("{pass} {count}")).collect();
        println!(
            "{} functions in {:.1?}: {before} loops before, {after} after",
            self.count,
            start.elapsed()
        );
        println!(
            "functions changed: {}",
            if changes.is_empty() { "none".into() } else { changes.join(", ") }
        );
        let reached = |kind: &&str| format!("{kind} {}", decisions.get(kind).unwrap_or(&0));
        let built_in = Decision::KINDS.iter().filter(|&&kind| kind != "Other");
        let reached: Vec<_> = built_in.map(reached).collect();
        println!("functions by rewrite: {}", reached.join(", "));
        println!("{tally}");
        println!("{:.1}% of runs have no undefined behaviour", summary.defined_share());
        for (kind, seeds) in findings {
            println!("{} x {kind}", seeds.len());
            for &seed in seeds.iter().take(EXAMPLES_PER_KIND) {
                let (case, path) = (self.case(seed), self.out.join(format!("seed-{seed}.ir")));
                let finding = case.examine().finding.context("a finding did not recur")?;
                let text = case.reduced(finding);
                let written = fs::create_dir_all(&self.out).and_then(|()| fs::write(&path, text));
                written.with_context(|| format!("cannot write {}", path.display()))?;
                println!("    {}", path.display());
            }
        }
        ensure!(
            findings.is_empty(),
            "{} functions failed",
            findings.values().map(Vec::len).sum::<usize>()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_run_finds_nothing() {
        let (passes, out, print) = Default::default();
        let fuzz = Fuzz { count: 300, seed: 0, passes, only: Focus::All, out, print };
        let summary = fuzz.sweep(ProgressBar::hidden());
        assert_eq!(
            summary.findings,
            BTreeMap::new(),
            "`cargo xtask fuzz --count 300` reduces these"
        );
        assert!(summary.tally.judged * 2 > summary.tally.tried(), "{}", summary.tally);
    }
}
