//! Reads LLVM's text IR into [`mir_ir`].
//!
//! [`parse`] reads a whole module. A [`Reader`] reads one function at a time, on any thread. Both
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
mod globals;
mod instructions;
mod locals;
mod lower;
mod metadata;
mod names;
mod reader;
mod source;
mod syntax;
mod tables;
mod target;
mod types;
mod typing;
mod words;

use mir_ir::{Diagnostic, Module};
pub use names::closest;
pub use reader::{Part, Reader, Scratch};
pub use source::{Colour, Level, Position, Source};

/// The most bytes in a module's text.
pub const MAX_TEXT_BYTES: usize = 1 << 30;
/// The most bits in an integer type.
pub const MAX_INT_WIDTH: u32 = 1 << 16;
/// How deep types, constants and metadata may nest.
pub const MAX_NESTING: u32 = mir_grammar::MAX_NESTING;
/// Reading stops once it has found this many errors.
pub const MAX_ERRORS: usize = 50;

/// Reads a module, or returns the errors of all its parts in the order of the text.
pub fn parse(text: &str) -> Result<Module, Vec<Diagnostic>> {
    let (reader, mut errors) = Reader::new(text);
    let (mut module, mut scratch) = (Module::new(reader.context().clone()), Scratch::default());
    for part in reader.parts() {
        match reader.read(part, &mut scratch) {
            Ok(item) => module.push(item),
            Err(found) if errors.len() < MAX_ERRORS => errors.extend(found),
            Err(_) => break,
        }
    }
    Reader::sort_errors(&mut errors);
    if errors.is_empty() { Ok(module) } else { Err(errors) }
}
