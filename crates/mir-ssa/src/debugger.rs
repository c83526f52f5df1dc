//! Keeping what a debugger shows true, when code is removed, skipped or moved.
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

/// The records in `blocks` that give a variable a value.
pub fn records_in(function: &Function, blocks: &[Block]) -> Vec<Value> {
    let lines = blocks.iter().flat_map(|&block| function.lines(block)).map(|(line, _)| line);
    lines.filter(|&line| Assignment::of(function, line).is_some()).collect()
}

/// The records that name a value which `is_false` in their block.
pub fn records_naming(function: &Function, is_false: impl Fn(Value, Block) -> bool) -> Vec<Value> {
    let mut records = Vec::new();
    for block in function.blocks() {
        let names_one = |(_, inst): &(Value, &Inst)| matches!(inst, Inst::Record(operands, _) if operands.iter().any(|&it| is_false(it, block)));
        records.extend(function.lines(block).filter(names_one).map(|(record, _)| record));
    }
    records
}

/// Moves `records` to `place`, where they say that their variables have no known value. One for each
/// variable and source line is enough.
pub fn retire(function: &mut Function, records: &[Value], place: Place) {
    let mut seen = FxHashSet::default();
    let (kept, spare): (Vec<Value>, Vec<Value>) = records.iter().partition(|&&record| {
        seen.insert((Assignment::of(function, record).map(|it| it.rest), function.location(record)))
    });
    spare.into_iter().for_each(|record| function.remove(record));
    for record in kept {
        forget(function, record);
        function.place(record, place);
    }
}

/// The records that directly follow the phis and pads of some `blocks`, each with the next instruction.
pub fn opening_records(
    function: &Function,
    blocks: impl Iterator<Item = Block>,
) -> Vec<(Value, Value)> {
    let (mut seen, mut found, mut records) = (FxHashSet::default(), Vec::new(), Vec::new());
    for block in blocks.filter(|&block| seen.insert(block)) {
        for (line, inst) in function.lines(block) {
            match inst {
                Inst::Record(..) => records.push(line),
                _ if inst.leads_block() => records.clear(),
                _ => {
                    found.extend(records.drain(..).map(|record| (record, line)));
                    break;
                }
            }
        }
    }
    found
}

/// Takes the [`opening_records`] from before an edit. One whose phi has become an instruction moves
/// behind that, and so do the later ones for its variable. The rest must hold during the new code too.
pub fn follow_operands(function: &mut Function, openings: Vec<(Value, Value)>) {
    let mut moved = FxHashSet::default();
    for (record, next) in openings {
        let comes_later = |&operand: &Value| {
            function.block_of(operand) == function.block_of(record)
                && function.inst(operand).is_some_and(|inst| !inst.leads_block())
        };
        let variable = Assignment::of(function, record).map(|it| it.variable().to_owned());
        let key = (next, variable);
        if function.operands(record).iter().any(comes_later) || moved.contains(&key) {
            function.place(record, Place::Before(next));
            moved.insert(key);
        }
    }
}

/// Moves each `#dbg_declare` of a stack slot out of `block`, which is about to go, and to its slot.
/// It holds there too. That of any other address holds only from where it stands, and goes with `block`.
pub fn save_declarations(function: &mut Function, block: Block) {
    let slot_of = |record| {
        home(function, record).filter(|&slot| {
            Assignment::of(function, record).is_none()
                && matches!(function.inst(slot), Some(Inst::Alloca(..)))
                && function.block_of(slot).is_some()
        })
    };
    let moves = function.lines(block).filter_map(|(line, _)| Some((line, slot_of(line)?)));
    for (record, slot) in Vec::from_iter(moves) {
        function.place(record, Place::After(slot));
    }
}

/// Makes `record` say that its variable has no known value.
pub fn forget(function: &mut Function, record: Value) {
    let Some(Assignment { opening, rest }) = Assignment::of(function, record) else { return };
    // A constant is no operand, so the value is replaced in the spelling.
    let wrapper = if opening.starts_with('#') { "" } else { "metadata " };
    let spelling = format!("{opening}({wrapper}i1 poison{rest}");
    let operands = function.operands(record);
    let addresses =
        Operands::from(&operands[operands.len() - rest.matches(Text::OPERAND).count()..]);
    let gone =
        addresses.iter().map(|&it| function.constant(function.ty(it), Constant::Poison)).collect();
    *function.inst_mut(record) = Inst::Record(gone, function.add_text(&spelling));
}

/// The memory in which `record` says that its variable lives.
pub(crate) fn home(function: &Function, record: Value) -> Option<Value> {
    let Inst::Record(operands, spelling) = function.inst(record)? else { return None };
    let names_one = match Assignment::of(function, record) {
        Some(assignment) => assignment.rest.contains(Text::OPERAND),
        None => function.text(*spelling).split('(').next()?.trim_end().ends_with("declare"),
    };
    operands.last().copied().filter(|_| names_one)
}

/// Takes the home from the variable of `record`. Later stores may have no record of their own, so
/// a value that it gave is forgotten too.
pub(crate) fn evict(function: &mut Function, record: Value) {
    match Assignment::of(function, record) {
        Some(_) => forget(function, record),
        None => function.remove(record),
    }
}

/// Moves an instruction to another block. It loses its source line, or a breakpoint on that line would
/// stop there. A call keeps it, since LLVM requires one of a call that may be inlined.
pub fn move_away(function: &mut Function, value: Value, place: Place) {
    function.place(value, place);
    if !matches!(function.inst(value), Some(Inst::Call(_))) {
        function.set_location(value, "");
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
        let rest = &arguments[Text::entries(arguments).next()?.len()..];
        let gives_value = KINDS.iter().any(|kind| opening.trim_end().ends_with(kind));
        (gives_value && !rest.is_empty()).then_some(Self { opening, rest })
    }

    fn variable(&self) -> &'f str {
        Text::entries(self.rest).nth(1).unwrap_or_default().trim_start_matches(',').trim()
    }
}
