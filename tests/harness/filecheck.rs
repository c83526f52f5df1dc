//! The part of LLVM's FileCheck that the tests use.
//!
//! | Line | Its pattern must match |
//! |---|---|
//! | `CHECK:` | after the last match |
//! | `CHECK-NEXT:`, `CHECK-SAME:` | on the next line, or on the same line |
//! | `CHECK-DAG:` | after the last match, in any order with the `-DAG` lines beside it |
//! | `CHECK-NOT:` | nowhere between the matches around it |
//! | `CHECK-LABEL:` | after the last label; no other match crosses it |
//!
//! A pattern is text, in which a run of blanks equals any other. It may hold `{{regex}}`,
//! `[[NAME:regex]]` to name what matched, `[[NAME]]` to match that again, and `[[@LINE+1]]`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Next,
    Same,
    Dag,
    Not,
    Label,
}

struct Directive<'a> {
    kind: Kind,
    pattern: String,
    line: &'a str,
    number: usize,
}

/// Whether `text` has a line with this prefix.
pub fn mentions(text: &str, prefix: &str) -> bool {
    !directives(text, &[prefix]).is_ok_and(|found| found.is_empty())
}

/// Holds `input` against the lines of `text` that have one of the `prefixes`.
pub fn check(text: &str, prefixes: &[&str], input: &str) -> Result<(), String> {
    if let Some(unused) = prefixes.iter().find(|prefix| !mentions(text, prefix)) {
        return Err(format!("there is no `{unused}:` line"));
    }
    let input = squeeze(input);
    let mut matcher = Matcher { input: &input, names: HashMap::new() };
    let mut start = 0;
    for section in directives(text, prefixes)?.split_inclusive(|line| line.kind == Kind::Label) {
        let (body, end) = match section {
            [body @ .., label] if label.kind == Kind::Label => {
                (body, matcher.expect(label, start..input.len())?)
            }
            _ => (section, input.len()..input.len()),
        };
        matcher.section(body, start..end.start)?;
        start = end.end;
    }
    Ok(())
}

fn directives<'a>(text: &'a str, prefixes: &[&str]) -> Result<Vec<Directive<'a>>, String> {
    let mut found = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let comment = line.split_once(';').map_or("", |(_, comment)| comment);
        let Some((word, pattern)) = comment.trim_start_matches([';', ' ', '\t']).split_once(':')
        else {
            continue;
        };
        let suffixes = || prefixes.iter().filter_map(|prefix| word.strip_prefix(prefix));
        let Some(suffix) = suffixes().min_by_key(|suffix| suffix.len()) else { continue };
        let kind = match suffix {
            "" => Kind::Plain,
            "-NEXT" => Kind::Next,
            "-SAME" => Kind::Same,
            "-DAG" => Kind::Dag,
            "-NOT" => Kind::Not,
            "-LABEL" => Kind::Label,
            // Another prefix, which some RUN line names.
            _ if text.lines().any(|run| run.contains("RUN:") && run.contains(stem(word))) => {
                continue;
            }
            _ => return Err(format!("line {number}: `{word}` is no directive")),
        };
        if pattern.trim().is_empty() {
            return Err(format!("line {number}: the pattern is empty"));
        }
        found.push(Directive { kind, pattern: squeeze(pattern.trim()), line, number });
    }
    Ok(found)
}

/// A directive's prefix.
fn stem(word: &str) -> &str {
    let suffixes = ["-NEXT", "-SAME", "-DAG", "-NOT", "-LABEL"];
    suffixes.iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word)
}

fn squeeze(text: &str) -> String {
    static BLANKS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[ \t]+").unwrap());
    BLANKS.replace_all(text, " ").into_owned()
}

struct Matcher<'a> {
    input: &'a str,
    names: HashMap<String, &'a str>,
}

impl Matcher<'_> {
    /// Matches the lines between two labels.
    fn section(
        &mut self,
        lines: &[Directive],
        Range { start: mut at, end }: Range<usize>,
    ) -> Result<(), String> {
        let mut forbidden: &[Directive] = &[];
        for group in
            lines.chunk_by(|a, b| a.kind == b.kind && matches!(a.kind, Kind::Dag | Kind::Not))
        {
            let first = &group[0];
            let matched = match first.kind {
                Kind::Not => {
                    forbidden = group;
                    continue;
                }
                Kind::Dag => self.in_any_order(group, at..end)?,
                _ => self.expect(first, at..end)?,
            };
            match (first.kind, self.input[at..matched.start].matches('\n').count()) {
                (Kind::Next, 0 | 2..) => {
                    return Err(self.failure(first, "is not on the next line", at));
                }
                (Kind::Same, 1..) => {
                    return Err(self.failure(first, "is not on the same line", at));
                }
                _ => self.forbid(std::mem::take(&mut forbidden), at..matched.start)?,
            }
            at = matched.end;
        }
        self.forbid(forbidden, at..end)
    }

    /// Gives each line a match of its own, and returns the range that covers them all.
    fn in_any_order(
        &mut self,
        lines: &[Directive],
        within: Range<usize>,
    ) -> Result<Range<usize>, String> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for line in lines {
            let mut found = self.expect(line, within.clone())?;
            while let Some(other) =
                taken.iter().find(|other| other.start < found.end && found.start < other.end)
            {
                found = self.expect(line, other.end..within.end)?;
            }
            taken.push(found);
        }
        Ok(taken
            .into_iter()
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(within))
    }

    fn forbid(&mut self, lines: &[Directive], within: Range<usize>) -> Result<(), String> {
        for line in lines {
            if let Some(found) = self.find(line, within.clone())? {
                return Err(self.failure(line, "matches", found.start));
            }
        }
        Ok(())
    }

    fn expect(&mut self, line: &Directive, within: Range<usize>) -> Result<Range<usize>, String> {
        self.find(line, within.clone())?
            .ok_or_else(|| self.failure(line, "does not match", within.start))
    }

    /// The first match, whose names are then defined.
    fn find(
        &mut self,
        line: &Directive,
        within: Range<usize>,
    ) -> Result<Option<Range<usize>>, String> {
        let (regex, groups) =
            self.compile(line).map_err(|error| format!("line {}: {error}", line.number))?;
        let (input, mut at) = (&self.input[..within.end], within.start);
        while let Some(captures) = regex.captures_at(input, at) {
            let whole = captures.get_match();
            let texts = (0..groups.len())
                .map(|n| captures.name(&format!("g{n}")).map_or("", |group| group.as_str()));
            let named: Vec<_> = groups.iter().cloned().zip(texts).collect();
            // The regex crate has no back-references, so a name used twice on a line is compared here.
            if named.iter().all(|a| named.iter().all(|b| a.0 != b.0 || a.1 == b.1)) {
                self.names.extend(named);
                return Ok(Some(whole.range()));
            }
            at = input.ceil_char_boundary(whole.start() + 1);
        }
        Ok(None)
    }

    /// The pattern as a regex, with the name that each of its groups `g0`, `g1`, ... defines.
    fn compile(&self, line: &Directive) -> Result<(Regex, Vec<String>), String> {
        static HOLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{(.+?\}*)\}\}|\[\[@LINE([-+]\d+)?\]\]|\[\[(\w+)(?::((?:\[.*?\]|\\.|[^\]])+))?\]\]").unwrap()
        });
        let (mut source, mut at) = (String::from("(?m)"), 0);
        let mut groups: Vec<(String, &str)> = Vec::new();
        for hole in HOLE.captures_iter(&line.pattern) {
            source += &regex::escape(&line.pattern[at..hole.get_match().start()]);
            at = hole.get_match().end();
            let part = |n| hole.get(n).map(|part| part.as_str());
            if let Some(regex) = part(1) {
                source += &format!("(?:{regex})");
            } else if let Some(name) = part(3) {
                let earlier = groups.iter().find(|group| group.0 == name).map(|group| group.1);
                if let Some(regex) = part(4).or(earlier) {
                    source += &format!("(?<g{}>{regex})", groups.len());
                    groups.push((name.to_owned(), regex));
                } else {
                    source += &regex::escape(
                        self.names.get(name).ok_or(format!("`{name}` is not defined"))?,
                    );
                }
            } else {
                let offset = part(2)
                    .map_or(Ok(0), str::parse::<isize>)
                    .map_err(|error| error.to_string())?;
                source += &line.number.saturating_add_signed(offset).to_string();
            }
        }
        source += &regex::escape(&line.pattern[at..]);
        let regex = Regex::new(&source).map_err(|error| error.to_string())?;
        Ok((regex, groups.into_iter().map(|group| group.0).collect()))
    }

    fn failure(&self, line: &Directive, what: &str, at: usize) -> String {
        let start = self.input[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let excerpt: Vec<_> = self.input[start..].lines().take(40).collect();
        format!(
            "line {} {what}:\n{}\nthe output, from there:\n{}",
            line.number,
            line.line.trim(),
            excerpt.join("\n")
        )
    }
}
