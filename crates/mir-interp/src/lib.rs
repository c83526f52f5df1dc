//! The meaning of mir-ir: an interpreter that knows poison, `undef` and undefined behaviour.
//!
//! A [`Program`] lays out the globals of a module and loads its functions. An [`Executable`] runs on
//! an [`Input`] and gives a [`Run`]: the [`Outcome`], the calls to the outside and the memory
//! written. An [`Observer`] can watch each block and value on the way.
//!
//! ```
//! use mir_interp::{Datum, Input, Options, Outcome, Program};
//! use mir_ir::{BinaryOp, Builder, Flags, Function, Int, Module, Type};
//!
//! let module = Module::default();
//! let mut function = Function::new(module.context().clone(), "twice", Type::Int(8));
//! let n = function.add_parameter(Type::Int(8), "n");
//! let entry = function.add_block("entry");
//! let mut build = Builder::new(&mut function, entry);
//! let sum = build.binary(BinaryOp::Add, Flags::NSW, [n, n], "sum");
//! build.ret(Some(sum));
//!
//! let program = Program::new(&module);
//! let twice = program.load(&function);
//! let run = |n| twice.run(&Input::new([Int::new(8, n).into()]), Options::with_fuel(100)).outcome;
//! assert_eq!(run(21), Outcome::Returned(Some(Int::new(8, 42).into())));
//! assert!(matches!(run(64), Outcome::Returned(Some(Datum::Poison(_)))));
//! ```

mod address;
mod bytes;
mod calls;
mod code;
mod compute;
mod datum;
mod endless;
mod float;
mod input;
mod machine;
mod memory;
mod outcome;
mod program;

pub use bytes::Byte;
pub use datum::{Area, Datum, Origin, Pointer, PoisonCause, Region, Site};
pub use input::{Choices, Fill, Input, Options, World};
pub use machine::{Observer, Values};
pub use memory::Written;
pub use outcome::{Event, EventKind, Fault, Freedom, Outcome, Run, Unsupported};
pub use program::{Executable, Program};
