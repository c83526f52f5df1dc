//! `cargo xtask bench`: the time and memory of the whole command, beside `opt` if that is installed.

mod shapes;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wait_timeout::ChildExt;
use wait4::Wait4;

use crate::tools;

/// Time mir-opt beside opt, on the given files or on generated ones of two sizes
#[derive(clap::Args)]
pub struct Bench {
    /// The modules to optimise [default: one for each way in which an input can grow]
    files: Vec<PathBuf>,
    /// The pipeline, in a spelling that both commands know
    #[arg(long, default_value = "function(loop(indvars,loop-deletion),loop(loop-reduce))")]
    passes: String,
    /// How often to run each command; the median is shown
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The seconds after which a command is stopped
    #[arg(long, default_value_t = 10)]
    patience: u64,
    /// The opt to compare with [default: opt-22 or opt]
    #[arg(long)]
    opt: Option<PathBuf>,
}

enum Cost {
    Finished { time: Duration, bytes: u64 },
    TimedOut,
    Failed,
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cost::Finished { time, bytes } => {
                out.pad(&format!("{:.3} s {:4} MB", time.as_secs_f64(), bytes / 1_000_000))
            }
            Cost::TimedOut => out.pad("timed out"),
            Cost::Failed => out.pad("failed"),
        }
    }
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let (ours, opt) = (build_command()?, tools::find("opt", self.opt.as_deref()).ok());
        let scratch = tempfile::tempdir()?;
        let output = scratch.path().join("output.ir");
        let row = |name: &str, input: &Path| -> Result<()> {
            print!("{name:28} {:>18}", self.cost(&ours, input, &output)?);
            if let Some(opt) = &opt {
                print!(" {:>18}", self.cost(opt, input, &output)?);
            }
            println!();
            Ok(())
        };
        let peer = opt.as_ref().map(|opt| opt.display().to_string()).unwrap_or_default();
        println!("{:28} {:>18} {peer:>18}", "input", "mir-opt");
        for file in &self.files {
            row(&file.file_name().unwrap_or_default().to_string_lossy(), file)?;
        }
        for shape in shapes::SHAPES.iter().filter(|_| self.files.is_empty()) {
            for size in [shape.size / 10, shape.size] {
                let input = scratch.path().join("input.ir");
                std::fs::write(&input, (shape.text)(size))?;
                row(&format!("{}: {size}", shape.name), &input)?;
            }
        }
        Ok(())
    }

    fn cost(&self, tool: &Path, input: &Path, output: &Path) -> Result<Cost> {
        let mut command = Command::new(tool);
        command.arg(format!("-passes={}", self.passes)).arg("-S").arg(input).arg("-o").arg(output);
        command.stderr(Stdio::null());
        // A first run warms the caches, and shows whether it is safe to wait without a limit.
        let mut trial = command.spawn()?;
        match trial.wait_timeout(Duration::from_secs(self.patience))? {
            Some(status) if status.success() => {}
            Some(_) => return Ok(Cost::Failed),
            None => {
                trial.kill()?;
                trial.wait()?;
                return Ok(Cost::TimedOut);
            }
        }
        let mut costs = Vec::new();
        for _ in 0..self.runs {
            let start = Instant::now();
            let usage = command.spawn()?.wait4()?.rusage;
            costs.push((start.elapsed(), usage.maxrss));
        }
        costs.sort();
        let (time, bytes) = costs[costs.len() / 2];
        Ok(Cost::Finished { time, bytes })
    }
}

/// Builds the optimised command, which lands beside this one.
fn build_command() -> Result<PathBuf> {
    let status =
        Command::new(env!("CARGO")).args(["build", "--release", "-q", "-p", "mir-opt"]).status()?;
    ensure!(status.success(), "mir-opt did not build");
    let name = format!("mir-opt{}", std::env::consts::EXE_SUFFIX);
    Ok(std::env::current_exe()?.with_file_name("..").join("release").join(name))
}
