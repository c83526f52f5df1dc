//! Reads LLVM's text IR into [`mir_ir`].
//!
//! [`parse`] reads a whole module. [`parse_each`] reads one function at a time, in parallel. Both
//! check syntax, names and the types that the text states, and leave dominance and the rest of SSA
//! form to the verifier in `mir-ssa`. A [`Source`] draws their diagnostics.
//!
//! ```
//! use mir_parser::{Colour, Level, Source, parse};
//!
//! let module = parse("define i8 @id(i8 %n) { ret i8 %n }").unwrap();
//! assert_eq!(module.to_string(), "define i8 @id(i8 %n) {\n  ret i8 %n\n}\n");
//!
//! let source = Source::new("id.ir", "define i8 @id(i8 %num) { ret i8 %nun }");
//! let errors = parse(source.text()).unwrap_err();
//! let report = source.render(&errors[0], Level::Error, Colour::Off);
//! assert!(report.contains("id.ir:1:33") && report.contains("did you mean `%num`?"));
//! ```

mod attributes;
mod body;
mod calls;
mod constants;
mod debug;
mod errors;
mod globals;
mod instructions;
mod locals;
mod lower;
mod memory;
mod metadata;
mod names;
mod reader;
mod render;
mod repair;
mod source;
mod syntax;
mod tables;
mod target;
mod threads;
mod types;
mod typing;
mod words;

use std::sync::Arc;

pub use debug::DebugInfo;
pub use errors::ParseError;
use mir_grammar::{Bump, Parser};
use mir_ir::{Context, Diagnostic, Item, Module, Span};
#[doc(hidden)]
pub use names::closest;
use reader::Reader;
pub use render::{Colour, Level};
pub use source::{Position, Source};
use tables::Tables;
pub use threads::Threads;

/// The most bytes in a module's text.
pub const MAX_TEXT_BYTES: usize = 1 << 30;
/// The most bits in an integer type.
pub const MAX_INT_WIDTH: u32 = mir_ir::Type::MAX_WIDTH;
/// How deep types, constants and metadata may nest.
pub const MAX_NESTING: u32 = mir_grammar::MAX_NESTING;
/// Reading stops once it has found this many errors.
pub const MAX_ERRORS: usize = 50;

/// Reads a module, or returns its first errors in the order of the text.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let mut items = Vec::new();
    let mut module = Module::new(parse_each(text, &(), Ok, |item| items.push(item))?);
    items.into_iter().for_each(|item| module.push(item));
    Ok(module)
}

/// Reads a module on several threads. Each function, and each stretch of text between functions,
/// is handed to `work` by the thread that read it, so the module is never in memory as a whole.
/// The results go to `sink`. They and the errors, also those of `work`, come in the order of the text.
///
/// ```
/// use mir_ir::Item;
///
/// let text = "define void @f() { ret void }  define void @g() { br label %1  ret void }";
/// let blocks = |item| Ok(if let Item::Function(function) = item { function.blocks().count() } else { 0 });
/// let mut total = 0;
/// mir_parser::parse_each(text, &(), blocks, |count| total += count).unwrap();
/// assert_eq!(total, 3);
/// ```
pub fn parse_each<T: Send>(
    text: &str,
    threads: &impl Threads,
    work: impl Fn(Item) -> Result<T, Vec<Diagnostic>> + Sync,
    sink: impl FnMut(T) + Send,
) -> Result<Arc<Context>, ParseError> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!("the module is longer than the limit of {MAX_TEXT_BYTES} bytes");
        return Err(ParseError::new("", vec![Diagnostic::new(Span::default(), message)]));
    }
    let (pieces, mut tables) = (mir_grammar::pieces(text), Tables::new(text));
    tables.read_foundations(&pieces).map_err(|error| ParseError::new(text, vec![*error]))?;
    let mut errors = tables.read_declarations(&pieces, threads);
    let reader = Reader { tables: &tables, pieces: &pieces };
    let read = |part: &_, parser: &mut Parser| {
        // The tokens are gone before `work` starts, which can then use their memory.
        let item = reader.read(part, parser, &Bump::new());
        item.and_then(&work)
    };
    threads::for_each(
        threads,
        (text, &reader.parts()),
        |part| reader.size(part),
        read,
        sink,
        &mut errors,
    );

    // A header is read in both passes, so its errors come twice.
    errors.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
    errors.dedup();
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(tables.context) } else { Err(ParseError::new(text, errors)) }
}
