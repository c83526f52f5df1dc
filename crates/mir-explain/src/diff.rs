//! What a pass changed, line by line, and which of its remarks each change goes back to.
//!
//! Lines are matched by the instruction that they print and not by their text, so the renumbering of
//! `%7` to `%6` is no change.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use mir_ir::{Block, Function, Value};
use mir_ssa::Flow;
use mir_transforms::Subject;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

/// One version of a function, as lines.
pub(crate) struct Listing(Vec<Line>);

struct Line {
    /// `None` for a label.
    value: Option<Value>,
    block: Block,
    operands: Vec<Value>,
    text: String,
    /// Equal for a line that a pass has left alone.
    identity: u64,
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
    /// How an unchanged line read before, if renumbering has altered that.
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<String>,
    /// Which of the pass's remarks it goes back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<usize>,
    #[serde(skip)]
    pub value: Option<Value>,
    #[serde(skip)]
    pub block: Block,
    /// The values that it uses.
    #[serde(skip)]
    operands: Vec<Value>,
}

impl Listing {
    pub fn new(function: &Function) -> Self {
        let (names, mut lines) = (function.names(), Vec::new());
        for block in function.blocks() {
            let text = format!("{}:", &names.block(block)[1..]);
            let identity = FxBuildHasher.hash_one((block, function.block_name(block)));
            lines.push(Line { value: None, block, operands: Vec::new(), text, identity });
            for (value, inst) in function.insts(block) {
                let (text, operands) = (format!("  {}", names.inst(value)), inst.operands());
                let pieces =
                    text.split('%').map(|piece| piece.trim_start_matches(char::is_numeric));
                let wording: Vec<_> = pieces.collect();
                let identity =
                    FxBuildHasher.hash_one((value, block, operands, inst.successors(), wording));
                lines.push(Line {
                    value: Some(value),
                    block,
                    operands: operands.into(),
                    text,
                    identity,
                });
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
        let place: FxHashMap<_, _> =
            old.iter().enumerate().map(|(at, line)| (line.identity, at)).collect();
        let pairs =
            new.iter().enumerate().filter_map(|(at, line)| Some((*place.get(&line.identity)?, at)));
        let mut rows = Vec::new();
        let mut push = |change, line: &Line, was: Option<&String>| {
            let Line { value, block, .. } = *line;
            let (index, text, was) = (rows.len(), line.text.clone(), was.cloned());
            let operands = if change == Change::Same { Vec::new() } else { line.operands.clone() };
            rows.push(Row { change, index, text, was, remark: None, value, block, operands });
        };
        let mut done = (0, 0);
        for (before, now) in
            longest_rising(pairs.collect()).into_iter().chain([(old.len(), new.len())])
        {
            old[done.0..before].iter().for_each(|line| push(Change::Removed, line, None));
            new[done.1..now].iter().for_each(|line| push(Change::Added, line, None));
            if let Some(line) = new.get(now) {
                push(Change::Same, line, Some(&old[before].text).filter(|&was| *was != line.text));
            }
            done = (before + 1, now + 1);
        }
        rows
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

/// Ties each changed row to one of the `decisions`, which are numbered remarks with their subjects.
///
/// A change belongs to the nearest subject, going by uses among the changed rows: a replaced value
/// reaches its old users, and those reach the code that replaces it. What no value reaches goes to
/// a decision on a loop around it. `before` is the flow that the pass started from.
pub(crate) fn tie(rows: &mut [Row], decisions: &[(usize, Subject)], before: &Flow) {
    let mut defining = FxHashMap::<Value, Vec<usize>>::default();
    let mut using = FxHashMap::<Value, Vec<usize>>::default();
    for row in rows.iter().filter(|row| row.change != Change::Same) {
        row.value.iter().for_each(|&value| defining.entry(value).or_default().push(row.index));
        row.operands.iter().for_each(|&value| using.entry(value).or_default().push(row.index));
    }
    let mut spread = |rows: &mut [Row], mut queue: VecDeque<(Value, usize)>| {
        while let Some((value, remark)) = queue.pop_front() {
            // A value that did not change, such as a constant, does not join its users.
            let Some(own) = defining.remove(&value) else { continue };
            for index in own {
                let remark = *rows[index].remark.get_or_insert(remark);
                queue.extend(rows[index].operands.iter().map(|&operand| (operand, remark)));
            }
            let users = using.remove(&value).into_iter().flatten();
            queue.extend(users.filter_map(|user| Some((rows[user].value?, remark))));
        }
    };
    let (mut values, mut headers) = (VecDeque::new(), FxHashMap::default());
    for &(remark, subject) in decisions {
        match subject {
            Subject::Value(value) => values.push_back((value, remark)),
            Subject::Loop(header) => _ = headers.entry(header).or_insert(remark),
            _ => {}
        }
    }
    spread(rows, values);

    let is_old = |block| mir_ir::Id::index(block) < before.function().block_capacity();
    let mut in_loops = VecDeque::new();
    for row in rows.iter_mut().filter(|row| row.change != Change::Same && is_old(row.block)) {
        let mut around = before.loops_around(row.block);
        row.remark =
            row.remark.or_else(|| around.find_map(|l| headers.get(&before.header(l)).copied()));
        in_loops.extend(row.value.zip(row.remark));
    }
    spread(rows, in_loops);
}
