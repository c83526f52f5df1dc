//! `-format=json`: one document for the whole run. `docs/explaining.md` has its schema.

use std::collections::BTreeMap;

use mir_ir::Diagnostic;
use mir_parser::Source;
use serde::Serialize;
use serde_json::{Value, json};

use crate::checking::Checked;
use crate::explaining::Answers;

/// It rises when a field changes its meaning or goes. New fields and kinds may appear without that.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    file: &'a str,
    functions: &'a [Answers],
    checks: Vec<Value>,
    errors: Vec<Value>,
}

impl Document<'_> {
    fn text(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }
}

pub(crate) fn report(source: &Source, functions: &[Answers], checks: Option<&[Checked]>) -> String {
    let check = |Checked { function, subject, tally }: &Checked| {
        let unjudged = tally.unjudged.iter().map(|(cause, count)| (cause.to_string(), count));
        json!({
            "function": function,
            "subject": subject,
            "judged": tally.judged,
            "exhaustive": tally.exhaustive,
            "unjudged": unjudged.collect::<BTreeMap<_, _>>(),
        })
    };
    let checks = checks.into_iter().flatten().map(check).collect();
    Document { version: VERSION, file: source.name(), functions, checks, errors: Vec::new() }.text()
}

/// The document of a run in which a check failed. The `errors` point into `source`.
pub(crate) fn failure(source: &Source, errors: &[Diagnostic]) -> String {
    let error = |error: &Diagnostic| {
        let at = (!error.span.is_nowhere()).then(|| source.position(error.span));
        let position = at.map(|at| json!({ "line": at.line, "column": at.column }));
        json!({ "message": error.message, "position": position, "notes": error.notes })
    };
    let errors = errors.iter().map(error).collect();
    Document { version: VERSION, file: source.name(), functions: &[], checks: Vec::new(), errors }
        .text()
}
