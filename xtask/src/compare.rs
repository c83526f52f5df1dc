//! `cargo xtask compare FILES`: how many of `opt`'s scalar-evolution facts we match or better.
//!
//! Both analyses read the same module, which `opt` has named and put into LCSSA form. A fact of
//! `opt`'s about a value counts if the value is a recurrence of a loop around it. Facts that mention
//! `undef` say nothing, and do not count.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use mir_ir::{Int, Names, Sign, Value, Whole};
use mir_scev::{Kind, Scev};
use mir_ssa::{Flow, Loop};
use rayon::prelude::*;
use regex::{Captures, Regex};

use crate::tools;

const KINDS: [&str; 6] =
    ["trip counts", "constant bounds", "recurrences", "no-wrap flags", "exit values", "ranges"];

static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let recurrence = r"\{.*?\}(?<flags>(?:<\w+>)*)<(?<loop>%[^<>]+)>";
    let rest = r"U: (?<unsigned>\S+) S: (?<signed>\S+).*Exits: (?<exit>.*?)\s+LoopDispositions";
    Regex::new(&format!(r"(?m)^  (?<name>%\S+) = .*\n  -->  (?<expr>{recurrence}) {rest}")).unwrap()
});
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let what = "(?:<multiple exits> )?(?<max>constant max )?backedge-taken count";
    Regex::new(&format!(r"(?m)^Loop (?<loop>%\S+): {what} is (?<count>.*)")).unwrap()
});

/// Show the share of opt's scalar-evolution facts that mir-opt finds too; needs opt
#[derive(clap::Args)]
pub struct Compare {
    /// The modules to analyse
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// List each fact that is missed
    #[arg(short, long)]
    verbose: bool,
    /// The opt to compare with [default: opt-22 or opt]
    #[arg(long)]
    opt: Option<PathBuf>,
}

/// One fact of opt's.
struct Verdict {
    kind: &'static str,
    is_matched: bool,
    place: String,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let opt = tools::find("opt", self.opt.as_deref())?;
        let verdicts = self.files.par_iter().map(|file| compare_file(&opt, file));
        let verdicts: Vec<Verdict> =
            verdicts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        for missed in verdicts.iter().filter(|verdict| self.verbose && !verdict.is_matched) {
            println!("{}: {}", missed.kind, missed.place);
        }
        for kind in KINDS {
            let all = verdicts.iter().filter(|verdict| verdict.kind == kind);
            let (matched, total) = (all.clone().filter(|it| it.is_matched).count(), all.count());
            let share = 100.0 * matched as f64 / total.max(1) as f64;
            println!("{kind:16} {matched:6} of {total:6}  {share:5.1}%");
        }
        Ok(())
    }
}

fn compare_file(opt: &Path, file: &Path) -> Result<Vec<Verdict>> {
    let passes = "-passes=instnamer,loop-simplify,lcssa,print<scalar-evolution>";
    let output = tools::output(Command::new(opt).args([passes, "-S"]).arg(file))?;
    let module = mir_parser::parse(&String::from_utf8_lossy(&output.stdout))
        .map_err(|error| anyhow!("{}: {error}", file.display()))?;
    let report = String::from_utf8_lossy(&output.stderr);
    let sections: HashMap<&str, &str> = report
        .split("Classifying expressions for: @")
        .filter_map(|text| text.split_once('\n'))
        .collect();
    let mut verdicts = Vec::new();
    for function in module.functions() {
        let (flow, names) = (Flow::new(function), function.names());
        let (scev, section) =
            (Scev::new(&flow), sections.get(function.name()).copied().unwrap_or(""));
        let mut judge = |line: &Captures, facts: Vec<(&'static str, bool)>| {
            let place = format!("{} @{} {}", file.display(), function.name(), line[0].trim());
            verdicts.extend(facts.into_iter().map(|(kind, is_matched)| Verdict {
                kind,
                is_matched,
                place: place.clone(),
            }));
        };
        let loops: HashMap<String, Loop> =
            flow.loops().map(|l| (names.block(flow.header(l)), l)).collect();
        for line in COUNT.captures_iter(section).filter(|line| !line["count"].contains("undef")) {
            judge(
                &line,
                loops.get(&line["loop"]).map_or(Vec::new(), |&l| loop_facts(&scev, l, &line)),
            );
        }
        let values = named_values(&scev, &names);
        for line in VALUE.captures_iter(section).filter(|line| !line["expr"].contains("undef")) {
            let found = values.get(&line["name"]).zip(loops.get(&line["loop"]));
            judge(
                &line,
                found
                    .and_then(|(&value, &l)| value_facts(&scev, value, l, &line))
                    .unwrap_or_default(),
            );
        }
    }
    Ok(verdicts)
}

fn named_values(scev: &Scev, names: &Names) -> HashMap<String, Value> {
    let values = scev.function().all_insts().map(|(value, _)| value);
    values
        .filter(|&value| scev.expr(value).is_some())
        .map(|value| (names.value(value), value))
        .collect()
}

fn loop_facts(scev: &Scev, l: Loop, line: &Captures) -> Vec<(&'static str, bool)> {
    let (counts, theirs) = (scev.counts(l), typed_number(&line["count"]));
    if line.name("max").is_some() {
        let ours = counts.constant_max().map(|most| most.to_big(Sign::Unsigned));
        return vec![(KINDS[1], ours.is_some() && ours <= theirs)];
    }
    let ours =
        counts.exact().map(|count| scev.as_constant(count).map(|int| int.to_big(Sign::Unsigned)));
    vec![(KINDS[0], ours.is_ok_and(|ours| theirs.is_none() || ours == theirs))]
}

fn value_facts(
    scev: &Scev,
    value: Value,
    l: Loop,
    line: &Captures,
) -> Option<Vec<(&'static str, bool)>> {
    let block = scev.function().block_of(value).filter(|&block| scev.flow().contains(l, block))?;
    let (kind, range) = (scev.kind(scev.expr(value)?), scev.value_range(value)?);
    let is_constant = matches!(kind, Kind::Constant(_));
    let mut facts = vec![(KINDS[2], is_constant || matches!(kind, Kind::Recurrence(_)))];

    let flags = [("<nuw>", Sign::Unsigned), ("<nsw>", Sign::Signed)];
    let mut flags = flags.iter().filter(|(flag, _)| line["flags"].contains(flag)).peekable();
    if flags.peek().is_some() {
        let is_known =
            |(_, sign): &(&str, Sign)| scev.value_no_wrap(value, (*sign).into()).is_some();
        facts.push((KINDS[3], is_constant || flags.all(is_known)));
    }
    if !line["exit"].contains("Unknown") && !line["exit"].contains("undef") {
        facts.push((KINDS[4], scev.exit_value(value, scev.flow().loop_of(block)?).is_ok()));
    }
    // A range of over three quarters of all numbers says little more than the alignment does.
    let spreads = [&line["unsigned"], &line["signed"]].map(|text| spread(text, range.width()));
    let theirs = spreads.into_iter().flatten().min();
    if let Some(theirs) =
        theirs.filter(|theirs| theirs * 4 <= Whole::from(3) << range.width() as usize)
    {
        facts.push((
            KINDS[5],
            Sign::BOTH.iter().any(|&sign| range.max(sign) - range.min(sign) < theirs),
        ));
    }
    Some(facts)
}

/// `i8 -1` as 255.
fn typed_number(text: &str) -> Option<Whole> {
    let (width, rest) = text.strip_prefix('i')?.split_once(' ')?;
    let number = rest.split(',').next()?.trim().replace("true", "1").replace("false", "0");
    Some(Int::wrap(width.parse().ok()?, &number.parse().ok()?).to_big(Sign::Unsigned))
}

/// How many numbers `[low,end)` holds.
fn spread(text: &str, width: u32) -> Option<Whole> {
    let (low, end) = text.strip_prefix('[')?.strip_suffix(')')?.split_once(',')?;
    let span = end.parse::<Whole>().ok()? - low.parse::<Whole>().ok()?;
    Some(Int::wrap(width, &span).to_big(Sign::Unsigned))
}
