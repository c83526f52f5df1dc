//! The SSA intermediate representation of mir-opt.
//!
//! A [`Function`] is a list of [`Block`]s, each a list of instructions. An instruction is the
//! [`Value`] that it computes. Integers, pointers and control flow are modelled by [`Inst`];
//! everything else is [`Carried`], with its spelling, operands and [`Effects`]. This crate knows no
//! analysis and reads no text. In every `mir-` crate, what these pages hide serves the others, and may
//! change.
//!
//! A target, globals, declarations and attributes come only from text. To build a function that has
//! them, parse a module that states them, and add to that. Only what the text declares or defines
//! can be called.
//!
//! ```
//! use mir_ir::{BinaryOp, Builder, Flags, Function, Type};
//!
//! let mut function = Function::new(Default::default(), "next", Type::Int(32));
//! let n = function.add_parameter(Type::Int(32), "n");
//! let entry = function.add_block("entry");
//! let mut build = Builder::new(&mut function, entry);
//! let one = build.int(32, 1);
//! let sum = build.binary(BinaryOp::Add, Flags::NSW, [n, one], "sum");
//! build.ret(Some(sum));
//!
//! assert_eq!(function.names().inst(sum), "%sum = add nsw i32 %n, 1");
//! ```

mod builder;
mod constant;
mod context;
mod diagnostic;
mod edit;
mod escapes;
mod eval;
mod flags;
mod function;
mod ids;
mod inst;
mod int;
mod layout;
mod module;
mod numbers;
mod ops;
mod phi;
mod print;
mod text;
mod types;
mod uses;
mod whole;

pub use builder::Builder;
pub use constant::Constant;
pub use context::{Context, Global, GlobalId, GlobalKind, Signature, Variable};
pub use diagnostic::{Diagnostic, Span};
pub use edit::Place;
#[doc(hidden)]
pub use escapes::{respell, unescape};
pub use eval::{Failure, Undefined};
pub use flags::{Effects, Flags, Promises, Sight};
#[doc(hidden)]
pub use function::GepStep;
pub use function::{Definition, Function, Header};
pub use ids::{Block, BlockMap, Id, IdMap, Value, ValueMap};
#[doc(hidden)]
pub use inst::intrinsic_stem;
pub use inst::{Access, Builtin, Call, Carried, Inst, Opcode, Operands, Switch};
pub use int::{Int, Sign};
pub use layout::{DataLayout, LayoutError};
pub use module::{Item, Module};
#[doc(hidden)]
pub use numbers::Local;
pub use ops::{BinaryOp, CastOp, Intrinsic, Predicate};
pub use phi::Phi;
pub use print::{Declarations, Names};
pub use text::Text;
pub use types::{Compound, CompoundId, FloatKind, Shape, Type};
pub use uses::{Replacements, Uses};
pub use whole::{Whole, WholeError};
