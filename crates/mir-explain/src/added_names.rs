//! Introducing the values that a remark names, but that no line of the input defines.
//!
//! ```text
//! note: %at: now comes from the counter {(-1 * %i.end),+,1}<%loop>
//!    = note: where `%i.end = zext i32 %n to i64`
//! ```
//!
//! A pass words some of its remarks itself, so the names are taken from the finished sentences.

use mir_ir::{Function, Type};
use rustc_hash::FxHashMap;

use crate::note::Note;
use crate::remarks::Remark;
use crate::words::brief;

/// The instruction behind each name that a pass has made up.
pub(crate) struct AddedNames(FxHashMap<String, String>);

impl AddedNames {
    /// For the remarks of the pass that turned `before` into `after`, in a module with this `text`.
    pub fn new(text: &str, [before, after]: [&Function; 2]) -> Self {
        let mut definitions = FxHashMap::default();
        // Remarks speak of the function as the pass found it, so that has the last word.
        for function in [after, before] {
            let names = function.names();
            for (value, _) in function.all_insts().filter(|it| function.ty(it.0) != Type::Void) {
                let (name, span) = (names.value(value), function.span(value));
                let line = text.get(span.start as usize..span.end as usize).unwrap_or_default();
                match name_at(line) == name {
                    true => definitions.remove(&name),
                    false => definitions.insert(name, brief(&names, value)),
                };
            }
        }
        Self(definitions)
    }

    /// Adds the definitions that `remark` needs. A subject such as `%i.0` explains itself.
    pub fn introduce(&self, mut remark: Remark) -> Remark {
        let subject = names_in(&remark.subject).next().unwrap_or_default();
        let is_number = subject.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        let mut sentences = vec![remark.text.as_str()];
        collect_sentences(&remark.notes, &mut sentences);
        let others = sentences.into_iter().flat_map(names_in).filter(|&name| name != subject);
        let mut notes = Vec::<Note>::new();
        for name in is_number.then_some(subject).into_iter().chain(others) {
            let note = self.0.get(name).map(|inst| Note::new("where", format!("`{inst}`")));
            notes.extend(note.filter(|note| notes.iter().all(|told| told.text != note.text)));
        }
        remark.notes.extend(notes);
        remark
    }
}

fn collect_sentences<'n>(notes: &'n [Note], sentences: &mut Vec<&'n str>) {
    for note in notes {
        sentences.push(&note.text);
        collect_sentences(&note.details, sentences);
    }
}

/// The names in `sentence`, but for the operands of the instructions that it quotes.
fn names_in(sentence: &str) -> impl Iterator<Item = &str> {
    let unquoted = sentence.split('`').step_by(2);
    unquoted.flat_map(|part| part.match_indices('%').map(|(at, _)| name_at(&part[at..])))
}

/// The local name with which `text` starts, if any.
fn name_at(text: &str) -> &str {
    let Some(rest) = text.strip_prefix('%') else { return "" };
    let length = match rest.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|end| end + 2),
        None => rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c)),
    };
    &text[..1 + length.unwrap_or(rest.len())]
}
