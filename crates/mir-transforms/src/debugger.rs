//! Debug records of code that could run, and is removed.
//!
//! ```text
//!   #dbg_value(i32 7, !s)                   #dbg_value(i32 7, !s)
//! loop:                                     #dbg_value(i1 poison, !s)
//!   #dbg_value(i32 %next, !s)       to
//! exit:                                   exit:
//! ```
//!
//! A record holds until the next one for its variable. If the second simply went with its block, a
//! debugger would show 7 after the loop. With `poison` it shows that the value is gone.

use mir_ir::{Block, Constant, Function, Inst, Operands, Place, Text, Value};
use rustc_hash::FxHashSet;

/// The records in `blocks` that give a variable a value, one for each variable and source line.
pub(crate) fn find(function: &Function, blocks: &[Block]) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    let is_new = |&record: &Value| {
        Assignment::of(function, record)
            .is_some_and(|it| seen.insert((it.rest, function.location(record))))
    };
    let lines = blocks.iter().flat_map(|&block| function.lines(block));
    lines.map(|(record, _)| record).filter(is_new).collect()
}

/// Moves `records` to `place`, where they say that their variables have no known value.
pub(crate) fn retire(function: &mut Function, records: &[Value], place: Place) {
    for &record in records {
        let Some(Assignment { opening, rest }) = Assignment::of(function, record) else { continue };
        // A constant is no operand, so the value is replaced in the spelling.
        let wrapper = if opening.starts_with('#') { "" } else { "metadata " };
        let spelling = format!("{opening}({wrapper}i1 poison{rest}");
        let operands = function.operands(record);
        let addresses =
            Operands::from(&operands[operands.len() - rest.matches(Text::OPERAND).count()..]);
        let gone = addresses
            .iter()
            .map(|&it| function.constant(function.ty(it), Constant::Poison))
            .collect();
        *function.inst_mut(record) = Inst::Record(gone, function.add_text(&spelling));
        function.place(record, place);
    }
}

/// The spelling of a record that gives a variable a value, without that value.
struct Assignment<'f> {
    /// `#dbg_value`, or an older `call void @llvm.dbg.value`.
    opening: &'f str,
    /// From the comma after the value: the variable, and for `#dbg_assign` also its address.
    rest: &'f str,
}

impl<'f> Assignment<'f> {
    fn of(function: &'f Function, record: Value) -> Option<Self> {
        const KINDS: [&str; 4] = ["#dbg_value", "#dbg_assign", ".dbg.value", ".dbg.assign"];
        let &Inst::Record(_, spelling) = function.inst(record)? else { return None };
        let (opening, arguments) = function.text(spelling).split_once('(')?;
        let rest = &arguments[first_separator(arguments)?..];
        KINDS
            .iter()
            .any(|kind| opening.trim_end().ends_with(kind))
            .then_some(Self { opening, rest })
    }
}

/// Where the first comma outside brackets and quotes is.
fn first_separator(arguments: &str) -> Option<usize> {
    let (mut depth, mut is_quoted) = (0, false);
    arguments.bytes().position(|byte| {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'(' | b'[' | b'{' | b'<' if !is_quoted => depth += 1,
            b')' | b']' | b'}' | b'>' if !is_quoted => depth -= 1,
            _ => {}
        }
        byte == b',' && depth == 0 && !is_quoted
    })
}
