//! Finding and running LLVM's commands, which only some chores need.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// The `chosen` command, or else the LLVM tool of this `name`, version 22 for preference.
pub fn find(name: &str, chosen: Option<&Path>) -> Result<PathBuf> {
    let is_installed = |tool: &PathBuf| output(Command::new(tool).arg("--version")).is_ok();
    let usual = || [format!("{name}-22").into(), name.into()].into_iter().find(is_installed);
    chosen.map(Path::to_owned).or_else(usual).with_context(|| format!("{name} is not installed"))
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output)
}
