//! The README and the pages under `docs/` show what the commands really print.
//!
//! Each `$` line of a `console` block is run in this process, and what follows it must be its output,
//! standard error first. `UPDATE_DOCS=1 cargo test --test docs` rewrites the outputs instead.
//!
//! | In a block | Meaning |
//! |---|---|
//! | `mir-opt ARGS`, `cargo run -p mir-opt -- ARGS` | the command |
//! | `cargo run --example own_pass`, `cat FILE` | as in a shell |
//! | `\| head -N`, `\| grep [-AN] PATTERN` | as in a shell; a pattern is a regular expression |
//! | a last line `...` | the output goes on |
//! | a line that starts with `error` | the command must fail; an update never changes which do |

#[allow(dead_code, reason = "its `main` only prints the report")]
#[path = "../examples/own_pass.rs"]
mod own_pass;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use mir_opt::{Status, Streams};
use regex::Regex;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn files(root: &str, suffix: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect()
}

fn pages() -> Vec<PathBuf> {
    [files("README.md", ".md"), files("docs", ".md")].concat()
}

/// Matches the blocks of code in `language`. Its one group is the code.
fn blocks(language: &str) -> Regex {
    Regex::new(&format!("(?ms)^```{language}\n(.*?)^```$")).unwrap()
}

/// What a command line has printed so far.
#[derive(Default)]
struct Printed {
    errors: String,
    output: String,
    has_failed: bool,
}

impl Printed {
    fn by(line: &str) -> Result<Self> {
        let words = shlex::split(line).ok_or("a quote is not closed")?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut printed = Self::default();
        for stage in words.split(|&word| word == "|") {
            printed.output = printed.pipe_through(stage)?;
        }
        Ok(printed)
    }

    fn pipe_through(&mut self, command: &[&str]) -> Result<String> {
        Ok(match command {
            ["mir-opt", arguments @ ..]
            | ["cargo", "run", "-p", "mir-opt", "--", arguments @ ..] => {
                let (mut input, mut output, mut errors) = (self.output.as_bytes(), vec![], vec![]);
                let streams = Streams::new(&mut input, &mut output, &mut errors);
                let status = mir_opt::run(["mir-opt"].iter().chain(arguments), streams);
                self.has_failed |= status != Status::Success;
                self.errors += str::from_utf8(&errors)?;
                String::from_utf8(output)?
            }
            ["cargo", "run", "--example", "own_pass"] => own_pass::report()?,
            ["cat", path] => fs::read_to_string(path)?,
            ["head", count] => {
                self.output.split_inclusive('\n').take(number(count, "-")?).collect()
            }
            ["grep", pattern] => grep(&self.output, pattern, None)?,
            ["grep", after, pattern] => grep(&self.output, pattern, Some(number(after, "-A")?))?,
            _ => return Err("this test does not know the command".into()),
        })
    }
}

fn number(option: &str, prefix: &str) -> Result<usize> {
    Ok(option.strip_prefix(prefix).ok_or("this test does not know the option")?.parse()?)
}

fn grep(text: &str, pattern: &str, after: Option<usize>) -> Result<String> {
    let (pattern, mut found, mut last_match) = (Regex::new(pattern)?, String::new(), None);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if pattern.is_match(line) {
            let is_apart = last_match.zip(after).is_some_and(|(at, after)| index > at + after + 1);
            found += if is_apart { "--\n" } else { "" };
            last_match = Some(index);
        }
        if last_match.is_some_and(|at| index <= at + after.unwrap_or(0)) {
            found += line;
        }
    }
    if found.is_empty() { Err("`grep` finds nothing".into()) } else { Ok(found) }
}

/// What should stand under the command `line`, where `shown` stands now.
fn real_output(line: &str, shown: &str) -> Result<String> {
    let Printed { errors, output, has_failed } = Printed::by(line)?;
    if has_failed != shown.lines().any(|line| line.starts_with("error")) {
        let outcome = if has_failed { "fails" } else { "succeeds" };
        return Err(format!("it {outcome}, unlike what the page shows\n{errors}").into());
    }
    let all = errors + &output;
    let mut lines: Vec<_> = all.trim_end().lines().map(str::trim_end).collect();
    if shown.lines().last() == Some("...") && lines.len() >= shown.lines().count() {
        lines.truncate(shown.lines().count() - 1);
        lines.push("...");
    }
    Ok(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

#[test]
fn commands_print_what_is_shown() {
    let is_update = std::env::var_os("UPDATE_DOCS").is_some();
    let (console, prompt) = (blocks("console"), Regex::new(r"(?m)^\$ ").unwrap());
    let (mut faults, mut commands) = (Vec::new(), 0);
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let mut renew = |exchange: &str| {
            let (line, shown) = exchange.split_once('\n').unwrap();
            let mut blame = |fault| faults.push(format!("{}: $ {line}\n{fault}", page.display()));
            let real = real_output(line, shown).unwrap_or_else(|error| {
                blame(error.to_string());
                shown.into()
            });
            if real != shown && !is_update {
                blame(format!("shows:\n{shown}but prints (UPDATE_DOCS=1 records it):\n{real}"));
            }
            commands += 1;
            format!("$ {line}\n{real}")
        };
        let renewed = console.replace_all(&text, |block: &regex::Captures| {
            assert!(block[1].starts_with("$ "), "{}: a block has no command", page.display());
            let exchanges: String = prompt.split(&block[1]).skip(1).map(&mut renew).collect();
            format!("```console\n{exchanges}```")
        });
        if is_update && renewed != text {
            fs::write(&page, &*renewed).unwrap();
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert_ne!(commands, 0);
}

#[test]
fn the_guide_quotes_the_examples_exactly() {
    let examples = [files("examples", ".ir"), files("examples", ".rs")].concat();
    let examples: Vec<_> = examples.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    for page in files("docs/guide", ".md") {
        for block in blocks("(?:llvm|rust)").captures_iter(&fs::read_to_string(&page).unwrap()) {
            let is_quoted = examples.iter().any(|example| example.contains(&block[1]));
            assert!(is_quoted, "{}: no example has\n{}", page.display(), &block[1]);
        }
    }
}

#[test]
fn links_of_the_guide_lead_to_files() {
    let link = Regex::new(r"\]\(([^)#:]+)[)#]").unwrap();
    for page in files("docs/guide", ".md") {
        for target in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let path = Path::new("docs/guide").join(&target[1]);
            assert!(path.exists(), "{}: there is no {}", page.display(), &target[1]);
        }
    }
}

/// What `-check-against` says of each attempt whose name ends in `suffix`.
fn grades(suffix: &str) -> Vec<Printed> {
    let grade = |attempt: &PathBuf| {
        let attempt = attempt.to_string_lossy().replace('\\', "/");
        let exercise = attempt.replace(suffix, ".ir");
        Printed::by(&format!("mir-opt {exercise} -check-against={attempt}")).unwrap()
    };
    files("examples/exercises", suffix).iter().map(grade).collect()
}

#[test]
fn each_chapter_has_a_solution_that_is_right_on_every_input() {
    let grades = grades(".solution.ir");
    assert_eq!(grades.len(), files("docs/guide", ".md").len() - 1, "one for each but the index");
    for Printed { errors, output, .. } in grades {
        assert!(output.contains("(all there are)"), "{errors}{output}");
    }
}

#[test]
fn wrong_attempts_get_a_counterexample() {
    let grades = grades(".wrong.ir");
    assert!(!grades.is_empty());
    for Printed { errors, output, .. } in grades {
        assert!(errors.contains("does not refine the original"), "{errors}{output}");
    }
}
