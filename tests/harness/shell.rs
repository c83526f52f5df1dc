//! Runs `RUN` lines in this process.
//!
//! | Syntax | Meaning |
//! |---|---|
//! | `mir-opt ARGS` | must exit with 0, and do so under `-check` too |
//! | `not mir-opt ARGS` | must fail; the snapshot records the exit code |
//! | `FileCheck %s` | checks its input; takes `--check-prefix=A` and `--check-prefixes=A,B` |
//! | `cat FILE` | prints a file |
//! | `a \| b`, `< FILE`, `2>&1` | as in a shell, with spaces around them |
//! | `%s`, `%t` | the test's file, and a scratch file that its `RUN` lines share |

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use crate::filecheck;

/// Runs the `RUN` lines of the test at `path`, and returns all that they printed.
pub fn run_file(path: &str, text: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let scratch = folder.path().join("scratch").to_string_lossy().into_owned();
    let mut shell = Shell { text, transcript: String::new(), prefixes: BTreeSet::new() };

    for (_, line) in text.lines().filter_map(|line| line.split_once("; RUN:")) {
        let line = line.trim();
        let words =
            shlex::split(line).ok_or_else(|| format!("a quote is not closed in `{line}`"))?;
        let words: Vec<_> =
            words.iter().map(|word| word.replace("%s", path).replace("%t", &scratch)).collect();
        _ = writeln!(shell.transcript, "$ {line}");
        shell.pipeline(&words).map_err(|error| format!("{path}: RUN: {line}\n{error}"))?;
        shell.transcript.push('\n');
    }
    if shell.transcript.is_empty() {
        return Err(format!("{path} has no RUN line"));
    }
    if !shell.prefixes.contains("CHECK") && filecheck::mentions(text, "CHECK") {
        return Err(format!("{path} has CHECK lines that no RUN line gives to FileCheck"));
    }
    Ok(shell.transcript.replace(&scratch, "%t"))
}

struct Shell<'a> {
    /// The test's file.
    text: &'a str,
    transcript: String,
    /// The check prefixes that have been used.
    prefixes: BTreeSet<String>,
}

impl Shell<'_> {
    fn pipeline(&mut self, words: &[String]) -> Result<(), String> {
        let mut pipe = Vec::new();
        for stage in words.split(|word| word == "|") {
            pipe = self.stage(stage, pipe)?;
        }
        self.transcript += &String::from_utf8_lossy(&pipe);
        Ok(())
    }

    /// Runs one command on `input`, and returns what it hands on.
    fn stage(&mut self, words: &[String], mut input: Vec<u8>) -> Result<Vec<u8>, String> {
        let read = |path: &str| fs::read(path).map_err(|error| format!("{path}: {error}"));
        let (mut command, mut merged) = (Vec::new(), false);
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "<" => input = read(words.next().ok_or("`<` needs a file")?)?,
                "2>&1" => merged = true,
                _ => command.push(word),
            }
        }
        match &command[..] {
            ["mir-opt", ..] | ["not", "mir-opt", ..] => self.mir_opt(&command, &input, merged),
            ["cat", path] => read(path),
            ["FileCheck", options @ ..] => {
                let prefixes = prefixes(options)?;
                filecheck::check(self.text, &prefixes, &String::from_utf8_lossy(&input))?;
                self.prefixes.extend(prefixes.into_iter().map(String::from));
                Ok(input)
            }
            _ => Err(format!("the harness cannot run `{}`", command.join(" "))),
        }
    }

    fn mir_opt(
        &mut self,
        command: &[&str],
        mut input: &[u8],
        merged: bool,
    ) -> Result<Vec<u8>, String> {
        let must_fail = command[0] == "not";
        if !must_fail
            && !command.iter().any(|word| word.trim_start_matches('-').starts_with("check"))
        {
            check(command, input)?;
        }
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let streams = mir_opt::Streams::new(&mut input, &mut output, &mut errors);
        let code = mir_opt::run(&command[usize::from(must_fail)..], streams).code();
        let complaints = String::from_utf8_lossy(&errors);
        if must_fail != (code != 0) {
            return Err(format!("mir-opt exited with {code}\n{complaints}"));
        }
        if code != 0 {
            _ = writeln!(self.transcript, "[exit {code}]");
        }
        if merged {
            return Ok([errors, output].concat());
        }
        if !errors.is_empty() {
            _ = write!(self.transcript, "[stderr]\n{complaints}[stdout]\n");
        }
        Ok(output)
    }
}

/// Runs a command under `-check`, so that no snapshot can record a miscompilation or a false fact.
fn check(command: &[&str], mut input: &[u8]) -> Result<(), String> {
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let streams = mir_opt::Streams::new(&mut input, &mut output, &mut errors);
    let flags = ["mir-opt", "-check", "-check-effort=quick", "-disable-output"];
    match mir_opt::run(flags.iter().chain(&command[1..]), streams).code() {
        0 => Ok(()),
        code => {
            Err(format!("mir-opt -check exited with {code}\n{}", String::from_utf8_lossy(&errors)))
        }
    }
}

fn prefixes<'a>(options: &[&'a str]) -> Result<Vec<&'a str>, String> {
    let mut prefixes = Vec::new();
    let mut options = options.iter().copied();
    while let Some(option) = options.next() {
        let (name, value) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        if matches!(name.trim_start_matches('-'), "check-prefix" | "check-prefixes") {
            prefixes
                .extend(value.or_else(|| options.next()).ok_or("a prefix is missing")?.split(','));
        } else if !option.ends_with(".ir") {
            return Err(format!("the harness's FileCheck has no option `{option}`"));
        }
    }
    Ok(if prefixes.is_empty() { vec!["CHECK"] } else { prefixes })
}
