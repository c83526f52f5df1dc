//! What a pass changed, line by line, and which of its remarks each change goes back to.
//!
//! A name or a lasting number stands for one value, so a line is unchanged if it reads the same.

use std::collections::VecDeque;

use mir_ir::{Block, Function, Id, Value};
use mir_ssa::Flow;
use mir_transforms::{Decision, Outcome, Remark, Subject};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

/// One version of a function, as lines.
pub(crate) struct Listing(Vec<Line>);

struct Line {
    /// `None` for a label.
    value: Option<Value>,
    block: Block,
    operands: Vec<Value>,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Same,
    Removed,
    Added,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    pub change: Change,
    /// Its place in the whole diff, from zero.
    pub index: usize,
    pub text: String,
    /// Which of the pass's remarks it goes back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<usize>,
    #[serde(skip)]
    block: Block,
    /// The instructions that it stands for, if the pass has touched them, and their operands.
    #[serde(skip)]
    defines: Vec<Value>,
    #[serde(skip)]
    uses: Vec<Value>,
}

impl Listing {
    pub fn new(function: &Function) -> Self {
        let (names, mut lines) = (function.names(), Vec::new());
        for block in function.blocks() {
            let text = format!("{}:", &names.block(block)[1..]);
            lines.push(Line { value: None, block, operands: Vec::new(), text });
            for (value, inst) in function.insts(block) {
                let (text, operands) = (format!("  {}", names.inst(value)), inst.operands());
                lines.push(Line { value: Some(value), block, operands: operands.into(), text });
            }
        }
        Self(lines)
    }

    pub fn into_lines(self) -> Vec<String> {
        self.0.into_iter().map(|line| line.text).collect()
    }

    /// Every line of both versions, in an order that fits both.
    pub fn diff(&self, after: &Listing) -> Vec<Row> {
        let (old, new) = (&self.0, &after.0);
        let places = FxHashMap::from_iter(old.iter().map(Line::identity).zip(0..));
        let blocks = FxHashSet::from_iter(new.iter().map(|line| line.block));
        // A line that went to another block has moved, unless its own block was merged into that.
        let pairs = new.iter().zip(0..).filter_map(|(line, now)| {
            let before: usize = *places.get(&line.identity())?;
            let block = old[before].block;
            (block == line.block || !blocks.contains(&block)).then_some((before, now))
        });
        let (mut rows, mut done) = (Vec::new(), (0, 0));
        let end = (old.len(), new.len());
        for (before, now) in longest_rising(pairs.collect()).into_iter().chain([end]) {
            rows.extend(old[done.0..before].iter().map(|line| line.row(Change::Removed)));
            rows.extend(new[done.1..now].iter().map(|line| line.row(Change::Added)));
            rows.extend(new.get(now).map(|line| line.kept(&old[before])));
            done = (before + 1, now + 1);
        }
        rows.iter_mut().enumerate().for_each(|(index, row)| row.index = index);
        rows
    }
}

impl Line {
    /// Equal for a line that a pass has left alone. Two that define nothing may read the same.
    fn identity(&self) -> (&str, Option<Value>) {
        (&self.text, self.value.filter(|_| !self.text.starts_with("  %")))
    }

    fn row(&self, change: Change) -> Row {
        let (text, block) = (self.text.clone(), self.block);
        let (defines, uses) = (Vec::from_iter(self.value), self.operands.clone());
        Row { change, index: 0, text, remark: None, block, defines, uses }
    }

    /// The row of a line that reads like `old`. New values may have taken over the old names.
    fn kept(&self, old: &Line) -> Row {
        let mut row = self.row(Change::Same);
        if (self.value, &self.operands) == (old.value, &old.operands) {
            row.defines.clear();
        } else {
            row.defines.extend(old.value);
            row.uses.extend(&old.operands);
        }
        row
    }
}

/// The most `pairs` whose first parts rise, as their second parts do.
fn longest_rising(pairs: Vec<(usize, usize)>) -> Vec<(usize, usize)> {
    // `ends[n]` is the pair that ends the best run of n + 1 so far.
    let (mut ends, mut earlier) = (Vec::<usize>::new(), Vec::new());
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < pair.0);
        earlier.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let run = std::iter::successors(ends.last().copied(), |&index| earlier[index]);
    let mut run: Vec<_> = run.map(|index| pairs[index]).collect();
    run.reverse();
    run
}

/// Ties each changed row to one of the `remarks` of the pass, which started from the flow `before`.
///
/// A change belongs to the nearest subject of a decision, going by uses among the changed rows: a
/// replaced value reaches its old users, and those reach the code that replaces it. What no value
/// reaches goes to a decision on a loop around it.
pub(crate) fn tie(rows: &mut [Row], remarks: &[&Remark], before: &Flow) {
    let (mut values, mut headers, mut flags) = (VecDeque::new(), FxHashMap::default(), Vec::new());
    for (index, remark) in remarks.iter().enumerate() {
        match (&remark.outcome, remark.subject) {
            (Outcome::Refused(_), _) => {}
            (Outcome::Done(Decision::ProvedFlag { .. }), Subject::Value(value)) => {
                flags.push((value, index))
            }
            (_, Subject::Value(value)) => values.push_back((value, index)),
            (_, Subject::Loop(header)) => _ = headers.entry(header).or_insert(index),
            _ => {}
        }
    }
    let mut web = Web::default();
    for row in rows.iter().filter(|row| !row.defines.is_empty()) {
        row.defines.iter().for_each(|&it| web.defining.entry(it).or_default().push(row.index));
        row.uses.iter().for_each(|&it| web.using.entry(it).or_default().push(row.index));
    }
    // A new flag is a change of one line only.
    let flagged = |(value, remark)| Some((web.defining.get(&value)?.clone(), remark));
    let flags: Vec<_> = flags.into_iter().filter_map(flagged).collect();
    web.spread(rows, values);

    let is_old = |block: Block| block.index() < before.function().block_capacity();
    let mut in_loops = VecDeque::new();
    for row in rows.iter_mut().filter(|row| row.change != Change::Same && is_old(row.block)) {
        let mut around = before.loops_around(row.block);
        row.remark =
            row.remark.or_else(|| around.find_map(|l| headers.get(&before.header(l)).copied()));
        in_loops.extend(row.defines.first().copied().zip(row.remark));
    }
    web.spread(rows, in_loops);
    for (own, remark) in flags {
        own.into_iter().for_each(|index| rows[index].remark = Some(remark));
    }
    rows.iter_mut().filter(|row| row.change == Change::Same).for_each(|row| row.remark = None);
}

/// The touched rows that define and use each value that no remark has reached yet.
#[derive(Default)]
struct Web {
    defining: FxHashMap<Value, Vec<usize>>,
    using: FxHashMap<Value, Vec<usize>>,
}

impl Web {
    /// Hands on each remark of the `queue` from its value, breadth first.
    fn spread(&mut self, rows: &mut [Row], mut queue: VecDeque<(Value, usize)>) {
        while let Some((value, remark)) = queue.pop_front() {
            // A value that did not change, such as a constant, does not join its users.
            let Some(own) = self.defining.remove(&value) else { continue };
            for index in own {
                let remark = *rows[index].remark.get_or_insert(remark);
                let Row { defines, uses, .. } = &rows[index];
                queue.extend(defines.iter().chain(uses).map(|&next| (next, remark)));
            }
            let users = self.using.remove(&value).into_iter().flatten();
            queue.extend(users.map(|user| (rows[user].defines[0], remark)));
        }
    }
}
