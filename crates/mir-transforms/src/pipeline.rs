//! The text of a pipeline: `mem2reg,loop(indvars,loop-deletion),print<loops>`.
//!
//! `function(...)` only brackets its passes. `loop(...)` and `loop-mssa(...)` repeat theirs while
//! they make progress. `default` stands for [`DEFAULT_PIPELINE`].

use std::str::FromStr;

use crate::table::ALIASES;
use crate::{DEFAULT_PIPELINE, PASSES, Pass};

/// How deep groups may nest.
const MAX_NESTING: usize = 8;

/// Passes to run in order.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Once(Pass),
    Repeat(Vec<Step>),
}

/// Why some text is not a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct PipelineError {
    /// What is wrong, in one line.
    pub message: String,
    /// The name that was probably meant.
    pub suggestion: Option<&'static str>,
}

impl PipelineError {
    fn new(message: String) -> Self {
        Self { message, suggestion: None }
    }

    fn unknown(kind: &str, name: &str, known: impl Iterator<Item = &'static str>) -> Self {
        let scored =
            known.map(|known| (strsim::normalized_damerau_levenshtein(name, known), known));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|&(score, _)| score >= 0.5);
        Self { message: format!("unknown {kind} `{name}`"), suggestion: best.map(|best| best.1) }
    }
}

impl Pipeline {
    /// Reads a pipeline that may name `extra` passes as well as those of [`PASSES`]. An extra pass
    /// keeps its name even if that is taken, so a later release cannot displace it.
    pub fn parse_with(text: &str, extra: &[Pass]) -> Result<Pipeline, PipelineError> {
        let mut parser = Parser { rest: text, extra };
        let steps = parser.list(0)?;
        match parser.rest {
            "" => Ok(Pipeline { steps }),
            _ => Err(parser.expected("`,`")),
        }
    }
}

impl FromStr for Pipeline {
    type Err = PipelineError;

    fn from_str(text: &str) -> Result<Pipeline, PipelineError> {
        Pipeline::parse_with(text, &[])
    }
}

/// The pipeline that is named `default`.
impl Default for Pipeline {
    fn default() -> Pipeline {
        DEFAULT_PIPELINE.parse().expect("the default pipeline names only passes of the table")
    }
}

struct Parser<'a> {
    rest: &'a str,
    extra: &'a [Pass],
}

impl Parser<'_> {
    fn eat(&mut self, punctuation: char) -> bool {
        let after = self.rest.strip_prefix(punctuation);
        after.inspect(|after| self.rest = after.trim_start()).is_some()
    }

    fn expected(&self, what: &str) -> PipelineError {
        PipelineError::new(match self.rest {
            "" => format!("expected {what} at the end of the pipeline"),
            rest => format!("expected {what} before `{rest}`"),
        })
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Step>, PipelineError> {
        let mut steps = Vec::new();
        loop {
            let end = self.rest.find([',', '(', ')']).unwrap_or(self.rest.len());
            let name = self.rest[..end].trim();
            self.rest = &self.rest[end..];
            match name {
                "" => return Err(self.expected("the name of a pass")),
                _ if self.eat('(') => steps.extend(self.group(name, depth + 1)?),
                "default" if self.own_pass(name).is_none() => {
                    steps.extend(Pipeline::default().steps)
                }
                _ => steps.push(Step::Once(self.pass(name)?)),
            }
            if !self.eat(',') {
                return Ok(steps);
            }
        }
    }

    fn group(&mut self, name: &str, depth: usize) -> Result<Vec<Step>, PipelineError> {
        const GROUPS: [&str; 3] = ["function", "loop", "loop-mssa"];
        if !GROUPS.contains(&name) {
            return Err(PipelineError::unknown("group", name, GROUPS.into_iter()));
        }
        if depth > MAX_NESTING {
            return Err(PipelineError::new(format!("groups nest more than {MAX_NESTING} deep")));
        }
        let steps = self.list(depth)?;
        if !self.eat(')') {
            return Err(self.expected("`)`"));
        }
        Ok(if name == "function" { steps } else { vec![Step::Repeat(steps)] })
    }

    fn pass(&self, name: &str) -> Result<Pass, PipelineError> {
        let usual = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        let passes = || self.extra.iter().chain(PASSES);
        let found = self.own_pass(name).or_else(|| passes().find(|pass| pass.name() == usual));
        found.cloned().ok_or_else(|| {
            PipelineError::unknown("pass", name, passes().map(Pass::name).chain(["default"]))
        })
    }

    fn own_pass(&self, name: &str) -> Option<&Pass> {
        self.extra.iter().find(|pass| pass.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(steps: &[Step]) -> String {
        let show = |step: &Step| match step {
            Step::Once(pass) => pass.name().into(),
            Step::Repeat(steps) => format!("[{}]", outline(steps)),
        };
        steps.iter().map(show).collect::<Vec<String>>().join(" ")
    }

    #[test]
    fn only_loop_groups_repeat() {
        let pipeline: Pipeline =
            "function(lcssa, loop-mssa(lcssa,verify) ),verify".parse().unwrap();
        assert_eq!(outline(&pipeline.steps), "lcssa [lcssa verify] verify");
    }

    #[test]
    fn an_extra_pass_keeps_a_name_that_is_taken() {
        let extra = ["sroa", "default"].map(|name| Pass::new(name, "do nothing", |_, _| false));
        let pipeline = Pipeline::parse_with("sroa,default,adce", &extra).unwrap();
        assert_eq!(outline(&pipeline.steps), "sroa default dce");
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message, suggestion) in [
            ("lscsa", "unknown pass `lscsa`", Some("lcssa")),
            ("quux", "unknown pass `quux`", None),
            ("lop(lcssa)", "unknown group `lop`", Some("loop")),
            ("loop(lcssa", "expected `)` at the end of the pipeline", None),
            ("lcssa)", "expected `,` before `)`", None),
            ("lcssa,,verify", "expected the name of a pass before `,verify`", None),
            (&"loop(".repeat(100), "groups nest more than 8 deep", None),
        ] {
            let expected = PipelineError { message: message.into(), suggestion };
            assert_eq!(text.parse::<Pipeline>().unwrap_err(), expected);
        }
    }
}
