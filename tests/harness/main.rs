//! Runs every `.ir` file under `tests/`.
//!
//! ```text
//! ; RUN: mir-opt -passes=dce %s | FileCheck %s
//! ; CHECK-NOT: add
//! ```
//!
//! A file passes if its `RUN` lines succeed (see [`shell`]), its `CHECK` lines hold (see
//! [`filecheck`]) and all that it printed equals its snapshot: `tests/a/b.ir` has
//! `snapshots/a/b.snap`. The snapshot is compared last, so accepting one cannot silence a `CHECK`.

mod filecheck;
mod self_test;
mod shell;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    // Messages name files relative to the root, so that snapshots are the same in every checkout.
    std::env::set_current_dir(env!("CARGO_MANIFEST_DIR")).expect("the package's folder exists");
    let mut trials = self_test::trials();
    trials.push(Trial::test("harness/every_snapshot_has_a_test", every_snapshot_has_a_test));
    for name in files("tests", "ir") {
        trials.push(Trial::test(slashed(&name), move || test_file(&name)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn test_file(name: &Path) -> Result<(), Failed> {
    let path = format!("tests/{}", slashed(name));
    let transcript = shell::run_file(&path, &String::from_utf8_lossy(&fs::read(&path)?))?;

    let snapshot = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots").join(name);
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(snapshot.parent().ok_or("a test lies in a folder")?);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.set_input_file(&path);
    let stem = name.file_stem().ok_or("a test has a name")?.to_string_lossy();
    settings.bind(|| insta::assert_snapshot!(&*stem, transcript));
    Ok(())
}

fn every_snapshot_has_a_test() -> Result<(), Failed> {
    let mut orphans = files("snapshots", "snap");
    orphans.retain(|name| !Path::new("tests").join(name).with_extension("ir").exists());
    if orphans.is_empty() {
        Ok(())
    } else {
        Err(format!("delete from snapshots/: {orphans:?}").into())
    }
}

/// The files with this extension anywhere under `root`, relative to it and sorted.
fn files(root: &str, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    entries
        .map(|entry| entry.expect("the folder is readable").into_path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .map(|path| path.components().skip(1).collect())
        .collect()
}

fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}
