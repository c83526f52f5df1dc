//! `cargo xtask fuzz-text`: feeds mutated files to the reader, and whatever verifies to the passes.
//!
//! Any text must end in errors that can be drawn, or in a module that prints as valid IR before and
//! after the default pipeline. A panic, a hang or invalid output is a finding.

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use fastrand::Rng;
use mir_ir::{Diagnostic, Module};
use mir_parser::{Colour, Level, Source};
use mir_transforms::{Options, Pipeline};

/// A case that takes longer than this hangs.
const PATIENCE: Duration = Duration::from_secs(20);

/// Words at the edges of what is allowed, each of which replaces one that starts the same way.
const EDGES: &str = "0 1 -1 2 63 64 127 128 255 -128 2147483647 -2147483648 4294967296 9223372036854775807 \
    -9223372036854775808 18446744073709551616 i1 i2 i7 i64 i65 i128 i1000 undef poison null zeroinitializer";

/// Mutates valid files, and looks for crashes, hangs and invalid output
#[derive(clap::Args)]
pub struct FuzzText {
    /// Files or folders of IR to start from
    #[arg(default_value = "tests")]
    samples: Vec<PathBuf>,
    /// How long to go on
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The first case; each has its own number
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl FuzzText {
    pub fn run(self) -> anyhow::Result<()> {
        let samples = load(&self.samples)?;
        // The cases run on a thread of their own, so that this one can notice a hang.
        let ((cases, inbox), (outbox, verdicts)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        std::thread::spawn(move || inbox.iter().try_for_each(|case| outbox.send(judge(&case))));

        let (start, mut seed, mut valid) = (Instant::now(), self.seed, 0);
        while start.elapsed().as_secs() < self.seconds {
            let case = mutant(&samples, seed);
            cases.send(case.clone())?;
            match verdicts.recv_timeout(PATIENCE).unwrap_or(Err(anyhow!("it hangs"))) {
                Ok(verdict) => valid += u64::from(verdict == Verdict::Optimised),
                Err(finding) => {
                    let path = format!("target/fuzz-text-{seed}.ir");
                    fs::write(&path, case)?;
                    bail!("{path}: {finding:#}");
                }
            }
            seed += 1;
        }
        println!("no finding in {} cases, of which {valid} were valid", seed - self.seed);
        Ok(())
    }
}

/// The files under `roots` without their comments, which there is no point in mutating.
fn load(roots: &[impl AsRef<Path>]) -> anyhow::Result<Vec<String>> {
    let mut samples = Vec::new();
    for entry in roots.iter().flat_map(|root| walkdir::WalkDir::new(root).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "ir" || extension == "ll") {
            let bytes = fs::read(&path)?;
            samples.extend(
                read(Source::decode("", &bytes).text()).ok().map(|module| module.to_string()),
            );
        }
    }
    samples.retain(|sample| !sample.is_empty());
    ensure!(!samples.is_empty(), "there is no valid `.ir` or `.ll` file to start from");
    Ok(samples)
}

/// Words and the single characters between them.
fn split(text: &str) -> Vec<&[u8]> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!#._-".contains(byte);
    text.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b)).collect()
}

fn mutant(samples: &[String], seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let [mut words, other] = [(); 2].map(|()| split(&samples[rng.usize(..samples.len())]));
    let edges = split(EDGES);
    for _ in 0..rng.usize(1..=3) {
        if !words.is_empty() {
            mutate(&mut words, [&other, &edges][rng.usize(..2)], &mut rng);
        }
    }
    let mut bytes = words.concat();
    if rng.u8(..20) == 0 {
        bytes.insert(rng.usize(..=bytes.len()), rng.u8(..));
    }
    bytes
}

fn mutate<'a>(words: &mut Vec<&'a [u8]>, foreign: &[&'a [u8]], rng: &mut Rng) {
    let at = rng.usize(..words.len());
    let old = words[at];
    let kind = |word: &[u8]| match *word {
        [b'0'..=b'9' | b'-', ..] => b'0',
        [b'i', b'0'..=b'9', ..] => b'i',
        [b'a'..=b'z', ..] => b'a',
        _ => word[0],
    };
    // A word of the same kind often leaves the file valid, and so gets further.
    let alike = |pool: &[&'a [u8]], rng: &mut Rng| {
        rng.choice(Vec::from_iter(pool.iter().copied().filter(|word| kind(word) == kind(old))))
            .unwrap_or(old)
    };
    let line_start = words[..at].iter().rposition(|word| *word == b"\n").map_or(0, |end| end + 1);
    let line = line_start
        ..words[at..]
            .iter()
            .position(|word| *word == b"\n")
            .map_or(words.len(), |end| at + end + 1);
    match rng.u8(..20) {
        0..6 => words[at] = alike(&words[at.saturating_sub(200)..words.len().min(at + 200)], rng),
        6..10 => words[at] = alike(foreign, rng),
        10..14 => {
            let new = alike(foreign, rng);
            words.iter_mut().filter(|word| **word == old).for_each(|word| *word = new);
        }
        14 => _ = words.remove(at),
        15 => words.insert(at, foreign[rng.usize(..foreign.len())]),
        16 => words.truncate(at),
        17 => _ = words.drain(line),
        _ => {
            let moved = Vec::from_iter(words.drain(line));
            let next = words[line_start..]
                .iter()
                .position(|word| *word == b"\n")
                .map_or(line_start, |end| line_start + end + 1);
            words.splice(next..next, moved);
        }
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Refused,
    Optimised,
}

fn read(text: &str) -> Result<Module, Vec<Diagnostic>> {
    let module = mir_parser::parse(text)?;
    let errors = Vec::from_iter(module.functions().flat_map(mir_ssa::verify));
    if errors.is_empty() { Ok(module) } else { Err(errors) }
}

fn judge(bytes: &[u8]) -> anyhow::Result<Verdict> {
    let reread = |module: &Module| read(&module.to_string()).map_err(|mut errors| errors.remove(0));
    let judge = || {
        let source = Source::decode("case", bytes);
        let mut module = match source
            .check_encoding()
            .map_err(|error| vec![*error])
            .and_then(|()| read(source.text()))
        {
            Ok(module) => module,
            Err(errors) => {
                for error in errors {
                    let drawn = source.render(&error, Level::Error, Colour::Off);
                    ensure!(drawn.contains("--> case:"), "an error has no position: {drawn}");
                }
                return Ok(Verdict::Refused);
            }
        };
        reread(&module).context("it prints as invalid IR")?;
        for function in module.functions_mut() {
            Pipeline::default().run(function, &Options::default(), &mut ())?;
        }
        reread(&module).context("the passes make it invalid")?;
        Ok(Verdict::Optimised)
    };
    catch_unwind(judge).unwrap_or_else(|_| bail!("it panics"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutants_are_refused_or_stay_valid() {
        let samples = load(&[concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/syntax")]).unwrap();
        let verdict = |seed| {
            judge(&mutant(&samples, seed))
                .unwrap_or_else(|finding| panic!("case {seed}: {finding:#}"))
        };
        let valid = (0..3000).map(verdict).filter(|verdict| *verdict == Verdict::Optimised).count();
        assert!((300..2700).contains(&valid), "{valid} were valid");
    }
}
