//! `cargo xtask closed-forms`: how many of the sample loops each compiler gets rid of.
//!
//! A function is solved if it is left with no loop, or with square-and-multiply alone. The family of
//! a function is the first word of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};
use mir_ir::{Function, Module};
use mir_ssa::Flow;
use mir_transforms::{Options, Pipeline};

use crate::tools;

/// Count the sample loops that mir-opt, LLVM and GCC solve; needs clang, opt, gcc and rustc
#[derive(clap::Args)]
pub struct ClosedForms {
    /// C and Rust files with one loop nest in each function
    #[arg(default_values = ["examples/closed-forms/loops.c", "examples/closed-forms/loops.rs"])]
    files: Vec<PathBuf>,
    /// List each function that mir-opt does not solve
    #[arg(short, long)]
    verbose: bool,
}

/// The names of the functions that there are, or of those that one compiler solves.
type Names = BTreeSet<String>;

const COLUMNS: [&str; 5] = ["functions", "mir-opt", "opt -O3", "in C", "gcc -O3"];

impl ClosedForms {
    pub fn run(self) -> Result<()> {
        let (opt, scratch) = (tools::find("opt", None)?, tempfile::tempdir()?);
        let ir = scratch.path().join("loops.ll");
        let mut families = BTreeMap::<String, [usize; COLUMNS.len()]>::new();
        for file in &self.files {
            let is_c = compile(file, &ir)?;
            let module = mir_parser::parse(&std::fs::read_to_string(&ir)?)?;
            let all: Names = module.functions().map(|function| function.name().into()).collect();
            let ours = solved_by_us(&module)?;
            let theirs =
                mir_parser::parse(&printed(Command::new(&opt).args(["-O3", "-S"]).arg(&ir))?)?;
            let llvm = theirs.functions().filter(|function| is_solved(function));
            let llvm = llvm.map(|function| function.name().into()).collect();
            let [in_c, gcc] =
                if is_c { [all.clone(), solved_by_gcc(file)?] } else { Default::default() };
            for name in all.difference(&ours).filter(|_| self.verbose) {
                println!("not solved: {name}");
            }
            for (column, names) in [all, ours, llvm, in_c, gcc].iter().enumerate() {
                for family in names.iter().filter_map(|name| name.split('_').next()) {
                    families.entry(family.into()).or_default()[column] += 1;
                }
            }
        }
        let total = std::array::from_fn(|at| families.values().map(|row| row[at]).sum());
        println!("{:12}{}", "", COLUMNS.map(|title| format!("{title:>10}")).concat());
        for (family, row) in families.into_iter().chain([("total".into(), total)]) {
            println!("{family:12}{}", row.map(|count| format!("{count:10}")).concat());
        }
        Ok(())
    }
}

/// Writes the IR of `source`, and returns whether it is C. Rust needs its iterators inlined, which
/// takes the lowest level of optimisation.
fn compile(source: &Path, ir: &Path) -> Result<bool> {
    let (compiler, flags, is_c) = match source.extension().and_then(|suffix| suffix.to_str()) {
        Some("c") => {
            (tools::find("clang", None)?, "-O0 -Xclang -disable-O0-optnone -S -emit-llvm", true)
        }
        Some("rs") => {
            ("rustc".into(), "--edition=2024 --crate-type=lib -Copt-level=1 --emit=llvm-ir", false)
        }
        _ => bail!("{} is neither a .c nor a .rs file", source.display()),
    };
    tools::output(Command::new(compiler).args(flags.split(' ')).arg(source).arg("-o").arg(ir))?;
    Ok(is_c)
}

fn printed(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(tools::output(command)?.stdout)?)
}

fn is_solved(function: &Function) -> bool {
    let (flow, names) = (Flow::new(function), function.names());
    flow.loops().all(|l| names.block(flow.header(l)).starts_with("%square"))
}

fn solved_by_us(module: &Module) -> Result<Names> {
    let (pipeline, mut solved) = ("default".parse::<Pipeline>()?, Names::new());
    for mut function in module.functions().cloned() {
        pipeline
            .run(&mut function, &Options::default(), &mut ())
            .map_err(|error| anyhow!("{error:?}"))?;
        solved.extend(is_solved(&function).then(|| function.name().into()));
    }
    Ok(solved)
}

/// GCC's last dump gives the loop depth of each block.
fn solved_by_gcc(source: &Path) -> Result<Names> {
    let flags = ["-O3", "-S", "-o-", "-fdump-tree-optimized-blocks=stderr"];
    let dump =
        String::from_utf8(tools::output(Command::new("gcc").args(flags).arg(source))?.stderr)?;
    let solved = dump.split(";; Function ").skip(1).filter(|text| !text.contains("loop depth 1"));
    Ok(solved.filter_map(|text| Some(text.split_once(' ')?.0.into())).collect())
}
