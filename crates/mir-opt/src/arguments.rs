//! The command line. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use mir_transforms::{Options, Pipeline, PipelineError, ReplaceExitValues};

use crate::failure::Failure;

const AFTER_HELP: &str = "\
Each flag takes one dash or two, and a pass may be named as a flag: -indvars.

Examples:
  mir-opt sum.ll                  optimise, and print the result
  mir-opt sum.ll -passes='loop(indvars,loop-deletion)' -o out.ll
  mir-opt sum.ll -passes='print<scalar-evolution>' -disable-output
  mir-opt sum.ll -explain -why -html=sum.html -disable-output

Exit codes: 0 success, 1 bad input or a failed check, 2 bad usage.";

/// Optimises the loops of LLVM's text IR
#[derive(Debug, Parser)]
#[command(name = "mir-opt", version, after_help = AFTER_HELP, args_override_self = true)]
#[command(next_line_help = true)]
pub(crate) struct Arguments {
    /// The module to read [default: standard input]
    #[arg(value_name = "FILE")]
    pub input: Option<PathBuf>,

    /// Where to write the IR [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Write no IR
    #[arg(long)]
    pub disable_output: bool,

    /// Write text, as is always done
    #[arg(short = 'S')]
    pub text: bool,

    /// How many threads to use [default: RAYON_NUM_THREADS, or one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL")]
    pub completions: Option<clap_complete::Shell>,

    /// The passes to run, such as mem2reg,loop(indvars) [default: default]
    #[arg(long, value_name = "PIPELINE", help_heading = "Passes")]
    pub passes: Vec<String>,

    /// List the passes
    #[arg(long, help_heading = "Passes")]
    pub print_passes: bool,

    /// When exit values are computed [default: cheap]
    #[arg(long, value_name = "WHEN", help_heading = "Passes")]
    pub replexitval: Option<ExitValues>,

    /// How deep scalar evolution distributes products; constants fold at any depth
    #[arg(long, value_name = "N", help_heading = "Passes")]
    pub scalar_evolution_max_arith_depth: Option<u32>,

    /// Verify each function after each pass that changes it
    #[arg(long, help_heading = "Passes")]
    pub verify_each: bool,

    /// Print the time that each pass took, on standard error
    #[arg(long, help_heading = "Passes")]
    pub time_passes: bool,

    #[command(flatten)]
    pub checking: crate::checking::Flags,

    #[command(flatten)]
    pub explaining: crate::explaining::Flags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ExitValues {
    Never,
    #[value(aliases = ["noharduse", "unusedindvarinloop"])]
    Cheap,
    Always,
}

impl Arguments {
    pub(crate) fn pipeline(&self) -> Result<Pipeline, Failure> {
        let text = match self.passes.join(",") {
            text if !self.passes.is_empty() => text,
            _ if self.checking.replace_output() && !self.checking.check => "verify".into(),
            _ => "default".into(),
        };
        text.parse().map_err(|error: PipelineError| {
            let guess = error.suggestion.map(|name| format!("did you mean `{name}`? "));
            Failure::usage(
                error.message,
                guess.unwrap_or_default() + "`-print-passes` lists the passes",
            )
        })
    }

    /// Whether IR is written at all.
    pub(crate) fn writes_ir(&self) -> bool {
        !self.disable_output && (self.output.is_some() || !self.checking.replace_output())
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        // With remarks, unnamed values keep the numbers of the input.
        options.remarks =
            self.explaining.are_given() || self.checking.are_given() || self.verify_each;
        options.max_arith_depth =
            self.scalar_evolution_max_arith_depth.unwrap_or(options.max_arith_depth);
        options.replace_exit_values = match self.replexitval {
            None => options.replace_exit_values,
            Some(ExitValues::Never) => ReplaceExitValues::Never,
            Some(ExitValues::Cheap) => ReplaceExitValues::Cheap,
            Some(ExitValues::Always) => ReplaceExitValues::Always,
        };
        options
    }
}
