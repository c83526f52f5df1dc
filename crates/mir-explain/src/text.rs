//! Facts, histories and traces as text for a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use mir_ir::Diagnostic;
use mir_parser::{Colour, Level, Source};
use rustc_hash::FxHashMap;
use textwrap::{WordSplitter, core::display_width};

use crate::diff::Change;
use crate::facts::ValueFacts;
use crate::history::{Cost, Step};
use crate::no_formula::PROMOTE;
use crate::note::{Note, Position, counted};
use crate::remarks::Remark;
use crate::trace::{LoopTrace, Row};
use crate::{Facts, History, Trace};

const WIDTH: usize = 100;
/// The room for text in a diagnostic, beside its margin and a label such as `= note: `.
const DIAGNOSTIC_WIDTH: usize = WIDTH - 18;
/// A table cuts a longer cell short.
const MAX_CELL: usize = 36;

/// A space at which no line breaks.
const GLUE: char = '\u{a0}';
/// The longest phrase that is kept on one line.
const MAX_GLUED: usize = 48;

/// What sets the rest of a long instruction apart from a new one.
const HANG: &str = "      ";

const BOLD: Style = Style::new().bold();
const TOPIC: Style = AnsiColor::Cyan.on_default();

/// Text that is wrapped as it is added.
struct Sheet {
    text: String,
    colour: Colour,
}

impl Sheet {
    fn new(colour: Colour) -> Self {
        Self { text: String::new(), colour }
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.colour == Colour::On { format!("{style}{text}{style:#}") } else { text.into() }
    }

    /// Adds `text` after `lead`, with its later lines under its first.
    fn line(&mut self, lead: &str, style: Style, text: &str) {
        let indent = " ".repeat(display_width(lead));
        for (index, line) in wrapped(text, WIDTH - indent.len()).lines().enumerate() {
            let line = self.paint(style, line);
            _ = writeln!(self.text, "{}{line}", if index == 0 { lead } else { &indent });
        }
    }

    fn notes(&mut self, notes: &[Note]) {
        for note in notes {
            let lead = format!("    {} ", self.paint(TOPIC, &format!("{:11}", note.topic)));
            self.line(&lead, Style::new(), &placed(&note.text, &note.position));
            for (depth, detail) in flattened(&note.details, 0) {
                let lead = format!("{:1$}- ", "", 16 + 2 * depth);
                self.line(&lead, Style::new(), &sentence(detail));
            }
        }
    }

    fn value(&mut self, value: &ValueFacts) {
        self.text.push('\n');
        self.line("  ", BOLD, &placed(&value.instruction, &value.position));
        self.notes(&value.notes);
    }
}

fn wrapped(text: &str, width: usize) -> String {
    let options = textwrap::Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&glued(text), options).replace(GLUE, " ")
}

/// `text` with no place to break inside short parentheses or quotations of code.
fn glued(text: &str) -> String {
    let (mut letters, mut open) = (Vec::from_iter(text.chars()), Vec::new());
    for at in 0..letters.len() {
        let opener = match letters[at] {
            ')' => Some('('),
            '`' => Some('`'),
            _ => None,
        };
        match open.pop_if(|&mut start| Some(letters[start]) == opener) {
            Some(start) if at - start <= MAX_GLUED => {
                letters[start..at].iter_mut().filter(|it| **it == ' ').for_each(|it| *it = GLUE);
            }
            None if matches!(letters[at], '(' | '`') => open.push(at),
            _ => {}
        }
    }
    letters.into_iter().collect()
}

/// `text (line 7, sum.c:3:5)`
fn placed(text: &str, position: &Option<Position>) -> String {
    match position {
        Some(Position { line, origin: Some(origin), .. }) => {
            format!("{text} (line {line}, {origin})")
        }
        Some(Position { line, .. }) => format!("{text} (line {line})"),
        None => text.into(),
    }
}

fn sentence(note: &Note) -> String {
    let joint = if matches!(note.topic, "because" | "where") { "" } else { ":" };
    format!("{}{joint} {}", note.topic, placed(&note.text, &note.position))
}

/// Each note before its details, with its depth.
fn flattened(notes: &[Note], depth: usize) -> Vec<(usize, &Note)> {
    let all = notes.iter().map(|note| (note, flattened(&note.details, depth + 1)));
    all.flat_map(|(note, details)| std::iter::once((depth, note)).chain(details)).collect()
}

impl Facts {
    /// Each loop and then its values, in at most 100 columns.
    pub fn render(&self, colour: Colour) -> String {
        let mut sheet = Sheet::new(colour);
        let mut by_loop = FxHashMap::<_, Vec<_>>::default();
        self.values
            .iter()
            .for_each(|value| by_loop.entry(value.header.as_ref()).or_default().push(value));
        for facts in &self.loops {
            let inside = facts.parent.as_ref().map(|parent| format!(", inside {parent}"));
            let title =
                format!("@{}: loop {}{}", self.function, facts.header, inside.unwrap_or_default());
            sheet.line("", BOLD, &placed(&title, &facts.position));
            sheet.notes(&facts.notes);
            by_loop
                .remove(&Some(&facts.header))
                .into_iter()
                .flatten()
                .for_each(|value| sheet.value(value));
            sheet.text.push('\n');
        }
        for value in self.values.iter().filter(|value| by_loop.contains_key(&value.header.as_ref()))
        {
            let title = format!("@{}: {}", self.function, value.instruction);
            sheet.line("", BOLD, &placed(&title, &value.position));
            sheet.notes(&value.notes);
            sheet.text.push('\n');
        }
        sheet.text
    }
}

impl History {
    /// The decisions and refusals as diagnostics, with what each pass cost or why it did nothing.
    pub fn render_remarks(&self, source: &Source, colour: Colour) -> String {
        let mut sheet = Sheet::new(colour);
        for step in self.steps.iter().filter(|step| step.idle.is_none()) {
            let effect =
                if step.changed { costs(step.before, step.after) } else { "no change".into() };
            sheet.line("", BOLD, &format!("@{}: {}: {effect}", self.function, step.pass));
            if step.changed && step.remarks.iter().all(|remark| !remark.done) {
                sheet.line("  ", Style::new(), &format!("its job is to {}", step.about));
            }
            for remark in &step.remarks {
                sheet.text.push('\n');
                sheet.text += &source.render(&self.diagnostic(remark), Level::Note, colour);
            }
            sheet.text.push('\n');
        }
        for (why, passes) in self.idle_passes() {
            let text = format!("@{}: no change from {}: {why}", self.function, passes.join(", "));
            sheet.line("", Style::new(), &text);
        }
        if !sheet.text.ends_with("\n\n") {
            sheet.text.push('\n');
        }
        sheet.text
    }

    /// The passes that never changed or said anything, grouped by why.
    fn idle_passes(&self) -> Vec<(&str, Vec<&str>)> {
        let busy = self.steps.iter().filter(|step| step.idle.is_none());
        let mut seen: Vec<_> = busy.map(|step| step.pass).collect();
        let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
        for Step { pass, idle, .. } in &self.steps {
            let Some(why) = idle.as_deref().filter(|_| !seen.contains(pass)) else { continue };
            seen.push(pass);
            match groups.iter_mut().find(|group| group.0 == why) {
                Some(group) => group.1.push(pass),
                None => groups.push((why, vec![pass])),
            }
        }
        groups
    }

    fn diagnostic(&self, remark: &Remark) -> Diagnostic {
        let fill = |text: &str| wrapped(text, DIAGNOSTIC_WIDTH);
        let position = remark.position.as_ref().or(self.position.as_ref());
        let verdict = if remark.done { "" } else { " is left alone" };
        let message = fill(&format!("{}{verdict}: {}", remark.subject, remark.text));
        let mut diagnostic =
            Diagnostic::new(position.map(|at| at.span).unwrap_or_default(), message);
        let origin = position.and_then(|position| position.origin.as_ref());
        diagnostic.notes.extend(origin.map(|origin| fill(&format!("from {origin}"))));
        for (_, note) in flattened(&remark.notes, 0) {
            match note.topic {
                Note::HELP => diagnostic.help = Some(fill(&placed(&note.text, &note.position))),
                "note" => diagnostic.notes.push(fill(&note.text)),
                _ => diagnostic.notes.push(fill(&sentence(note))),
            }
        }
        diagnostic
    }

    /// A diff for each pass that changed the function.
    pub fn render_changes(&self, colour: Colour) -> String {
        let mut sheet = Sheet::new(colour);
        for run in self.steps.chunk_by(|a, b| !a.changed && !b.changed) {
            let passes: Vec<_> = run.iter().map(|step| step.pass).collect();
            let (style, verb) =
                if run[0].changed { (BOLD, "changed by") } else { (TOPIC, "not changed by") };
            sheet.line("*** ", style, &format!("@{} {verb} {}", self.function, passes.join(", ")));
            let mut next = 0;
            for row in &run[0].diff {
                if std::mem::replace(&mut next, row.index + 1) != row.index {
                    sheet.line(" ", TOPIC, "...");
                }
                let (sign, style) = match row.change {
                    Change::Same => (" ", Style::new()),
                    Change::Removed => ("-", AnsiColor::Red.on_default()),
                    Change::Added => ("+", AnsiColor::Green.on_default()),
                };
                for (index, line) in wrapped(&row.text, WIDTH - 1 - HANG.len()).lines().enumerate()
                {
                    let hang = if index == 0 { "" } else { HANG };
                    sheet.line("", style, &format!("{sign}{hang}{line}"));
                }
            }
        }
        sheet.text
    }
}

/// The measures that differ, such as `instructions in loops 7 -> 5`.
fn costs(before: Cost, after: Cost) -> String {
    let measures = [
        ("instructions", before.instructions, after.instructions),
        ("in loops", before.in_loops, after.in_loops),
        ("loops", before.loops, after.loops),
        ("header phis", before.carried, after.carried),
    ];
    let shown =
        measures.iter().enumerate().filter(|&(index, (_, old, new))| index == 0 || old != new);
    let shown: Vec<_> =
        shown.map(|(_, (what, old, new))| format!("{what} {old} -> {new}")).collect();
    shown.join(", ")
}

impl Trace {
    /// A table for each loop that ran.
    pub fn render(&self, colour: Colour) -> String {
        let mut sheet = Sheet::new(colour);
        sheet.line("", BOLD, &format!("{} {}", self.call, self.outcome));
        for trace in self.loops.iter().filter(|trace| trace.trips > 0) {
            let mut title = format!("loop {}: {}", trace.header, counted(trace.trips, "trip"));
            title += &match trace.entries {
                1 => format!(", {}", counted(trace.trips - 1, "back edge")),
                entries => format!(" in all, entered {entries} times"),
            };
            sheet.text.push('\n');
            sheet.line("", BOLD, &title);
            match trace.columns[..] {
                [] => {
                    sheet.line("  ", Style::new(), &format!("it has no phi to follow; {PROMOTE}"))
                }
                _ => sheet.tables(trace),
            }
        }
        sheet.text
    }
}

impl Sheet {
    /// As many tables as it takes to fit the columns of `trace`.
    fn tables(&mut self, trace: &LoopTrace) {
        let trips = trace.rows.iter().map(|row| row.trip.to_string());
        let trips = aligned([String::new(), trace.variable.clone()].into_iter().chain(trips));
        let (mut lines, mut first) = (trips.clone(), 0);
        for index in 0..trace.columns.len() {
            let column = table_column(trace, index);
            if index > first && display_width(&lines[0]) + display_width(&column[0]) + 5 > WIDTH {
                self.table(trace, first..index, &lines);
                self.text.push('\n');
                (lines, first) = (trips.clone(), index);
            }
            lines.iter_mut().zip(column).for_each(|(line, cell)| *line += &format!(" | {cell}"));
        }
        self.table(trace, first..trace.columns.len(), &lines);
    }

    /// `lines` are two headings and then one for each row. The marks of `columns` go under their row.
    fn table(&mut self, trace: &LoopTrace, columns: std::ops::Range<usize>, lines: &[String]) {
        let plain = |sheet: &mut Self, style, line: &str| {
            let line = sheet.paint(style, line.trim_end());
            _ = writeln!(sheet.text, "  {line}");
        };
        lines[..2].iter().for_each(|line| plain(self, TOPIC, line));
        let mut next = 0;
        for (row, line) in trace.rows.iter().zip(&lines[2..]) {
            if let skipped @ 1.. = row.index - std::mem::replace(&mut next, row.index + 1) {
                plain(self, TOPIC, &format!("... {}", counted(skipped, "trip")));
            }
            plain(self, Style::new(), line);
            for index in columns.clone() {
                if let Some(mark) = row.cells[index].as_ref().and_then(|cell| cell.mark.as_ref()) {
                    let text = format!("{} {mark}", trace.columns[index].name);
                    self.line("      ^ ", AnsiColor::Yellow.on_default(), &text);
                }
            }
        }
    }
}

/// The headings and cells of one value, all equally wide.
fn table_column(trace: &LoopTrace, index: usize) -> Vec<String> {
    let column = &trace.columns[index];
    let half = |heading: &str, text: fn(&crate::trace::Cell) -> &str| {
        let cell = |row: &Row| row.cells[index].as_ref().map_or("", text).to_owned();
        aligned(std::iter::once(heading.into()).chain(trace.rows.iter().map(cell)))
    };
    let observed = half("observed", |cell| &cell.observed);
    let Some(formula) = &column.formula else {
        return aligned(std::iter::once(cut(&column.name)).chain(observed));
    };
    let predicted = half("predicted", |cell| cell.predicted.as_deref().unwrap_or("?"));
    let pairs = predicted.iter().zip(observed).map(|(left, right)| format!("{left}  {right}"));
    padded(std::iter::once(cut(&format!("{} = {formula}", column.name))).chain(pairs).collect())
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MAX_CELL) {
        Some(_) => text.chars().take(MAX_CELL - 3).chain("...".chars()).collect(),
        None => text.into(),
    }
}

fn aligned(cells: impl Iterator<Item = String>) -> Vec<String> {
    padded(cells.map(|cell| cut(&cell)).collect())
}

/// Pads each of the `cells` on the left to the width of the widest.
fn padded(cells: Vec<String>) -> Vec<String> {
    let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
    cells.iter().map(|cell| format!("{cell:>width$}")).collect()
}
