//! `cargo xtask csmith`: whole C programs must print the same checksum after the passes.
//!
//! Clang only turns C into IR and IR into machine code, and optimises neither time. So the one
//! difference between the two executables is the work of mir-opt.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use mir_opt::{Status, Streams};
use rayon::prelude::*;
use wait_timeout::ChildExt;

/// A program that runs longer is taken not to end, and is skipped. Once optimised it gets more.
const PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE_AFTER: Duration = Duration::from_secs(20);
/// Clang's two kinds of unoptimised IR. The second has lifetimes and loop metadata.
const FRONT_ENDS: [&[&str]; 2] = [&["-O0"], &["-O2", "-Xclang", "-disable-llvm-passes"]];

/// Compare the output of random C programs before and after the passes; needs Csmith and clang
#[derive(clap::Args)]
pub struct Csmith {
    /// How many programs to compare; those that do not end are not counted
    #[arg(long, default_value_t = 300)]
    count: u64,
    /// The seed of the first; the others follow in order
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The pipeline to run
    #[arg(long, default_value = "default")]
    passes: String,
    /// The clang to use [default: clang-22 or clang]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The folder of csmith.h
    #[arg(long, default_value = "/usr/include/csmith")]
    include: PathBuf,
    /// Where the files of a failing program are kept
    #[arg(long, default_value = "target/csmith")]
    out: PathBuf,
}

enum Comparison {
    Same,
    Endless,
    Different(anyhow::Error),
}

impl Csmith {
    pub fn run(self) -> Result<()> {
        let clang = crate::tools::find("clang", self.clang.as_deref())?;
        let (mut same, mut endless, mut different) = (0, 0, 0);
        while let missing @ 1.. = self.count - same - different {
            let first = self.seed + same + endless + different;
            let seeds = (first..first + missing).into_par_iter();
            let results = seeds
                .map(|seed| self.compare(seed, &clang))
                .progress_with(ProgressBar::new(missing));
            for comparison in results.collect::<Result<Vec<_>>>()? {
                match comparison {
                    Comparison::Same => same += 1,
                    Comparison::Endless => endless += 1,
                    Comparison::Different(error) => {
                        println!("{error:#}");
                        different += 1;
                    }
                }
            }
        }
        println!("{same} programs print the same, {different} do not; {endless} more did not end");
        ensure!(different == 0, "the passes changed what a program does");
        Ok(())
    }

    fn compare(&self, seed: u64, clang: &Path) -> Result<Comparison> {
        let folder = self.out.join(format!("seed-{seed}"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let [source, before, after] =
            ["program.c", "before.ll", "after.ll"].map(|name| folder.join(name));
        // Csmith leaves a file in the folder where it runs.
        succeed(
            Command::new("csmith")
                .args(["--seed", &seed.to_string(), "-o", "program.c"])
                .current_dir(&folder),
        )?;
        succeed(
            Command::new(clang)
                .args(FRONT_ENDS[seed as usize % FRONT_ENDS.len()])
                .args(["-w", "-S", "-emit-llvm", "-I"])
                .args([&self.include, &source])
                .arg("-o")
                .arg(&before),
        )?;
        let comparison = match execute(clang, &before, PATIENCE)? {
            None => Comparison::Endless,
            Some(expected) => match self
                .optimise(&before, &after)
                .and_then(|()| execute(clang, &after, PATIENCE_AFTER))
            {
                Ok(Some(printed)) if printed == expected => Comparison::Same,
                other => {
                    let error = other.map_or_else(
                        |error| error,
                        |printed| anyhow::anyhow!("prints {printed:?}, not {expected:?}"),
                    );
                    return Ok(Comparison::Different(error.context(folder.display().to_string())));
                }
            },
        };
        fs::remove_dir_all(folder)?;
        Ok(comparison)
    }

    fn optimise(&self, before: &Path, after: &Path) -> Result<()> {
        let (mut input, mut output, mut errors) = (std::io::empty(), std::io::sink(), Vec::new());
        let flags =
            ["mir-opt", "-j1", "-verify-each", "-passes", &self.passes, "-o"].map(Path::new);
        let streams = Streams::new(&mut input, &mut output, &mut errors);
        let status = mir_opt::run(flags.into_iter().chain([after, before]), streams);
        ensure!(status == Status::Success, "{}", String::from_utf8_lossy(&errors));
        Ok(())
    }
}

/// Compiles and runs `ir`, and returns what it printed; `None` if it takes longer than `patience`.
fn execute(clang: &Path, ir: &Path, patience: Duration) -> Result<Option<String>> {
    let (program, log) = (ir.with_extension("exe"), ir.with_extension("txt"));
    succeed(Command::new(clang).args(["-O0", "-w", "-o"]).args([&program, ir]))?;
    let mut child =
        Command::new(&program).stdin(Stdio::null()).stdout(File::create(&log)?).spawn()?;
    match child.wait_timeout(patience)? {
        Some(status) if status.success() => Ok(Some(fs::read_to_string(log)?)),
        Some(status) => bail!("{} ended with {status}", program.display()),
        None => child.kill().and_then(|()| child.wait()).map(|_| None).map_err(Into::into),
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.output().with_context(|| format!("cannot run `{name}`; is it installed?"))?;
    ensure!(
        output.status.success(),
        "`{name}` failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
