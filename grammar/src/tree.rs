//! The syntax tree. It holds no text, only runs of tokens, and borrows all its parts from a `Bump`.

#![allow(missing_docs, reason = "each node is documented by the syntax that it stands for")]

use crate::Bump;

/// One or more tokens in a row, counted from the first of their [`Phrase`](crate::Phrase).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first token.
    pub start: u32,
    /// The token after the last.
    pub end: u32,
}

/// A top-level item.
#[derive(Debug)]
pub enum Item<'a> {
    /// `target triple = "..."`, `target datalayout = "..."`
    Target { key: Run, value: Run },
    /// `%name = type { i32 }`, or `type opaque` with no body
    Type { name: Run, body: Option<&'a Type<'a>> },
    /// `$name = comdat any`
    Comdat { name: Run, keyword: Run, selection: Run },
    /// `@name = internal constant i32 7, align 4`, and aliases
    Variable(Variable<'a>),
    /// `declare ...`, `define ... { ... }`
    Function(Function<'a>),
    /// `attributes #0 = { nounwind }`
    AttributeGroup { name: Run, attributes: &'a [Attribute<'a>] },
    /// `!0 = !{...}`, `!name = !{...}`
    Metadata { name: Run, node: &'a Metadata<'a> },
    /// `source_filename = "..."`, `module asm "..."`, `^0 = ...`
    Text,
    /// `uselistorder ptr @g, { 1, 0 }`
    UseListOrder,
    /// A part of a function's body, which is no item of a module.
    Statements(&'a [Statement<'a>]),
}

/// A global variable, alias or ifunc.
#[derive(Debug)]
pub struct Variable<'a> {
    pub name: Run,
    pub before: &'a [Attribute<'a>],
    /// `global`, `constant`, `alias` or `ifunc`
    pub keyword: Run,
    pub ty: &'a Type<'a>,
    /// The initialiser, or what an alias stands for.
    pub value: Option<Typed<'a>>,
    pub after: &'a [Suffix<'a>],
}

/// A declaration or definition.
#[derive(Debug)]
pub struct Function<'a> {
    /// The attachments of a declaration, which come first.
    pub attachments: &'a [Attachment<'a>],
    pub before: &'a [Attribute<'a>],
    pub returns: &'a Type<'a>,
    pub name: Run,
    pub parameters: &'a List<'a, Parameter<'a>>,
    pub after: &'a [Suffix<'a>],
    pub body: Option<&'a [Statement<'a>]>,
}

/// A list in parentheses that may end in `...`.
#[derive(Debug)]
pub struct List<'a, T> {
    /// With the parentheses.
    pub at: Run,
    pub items: &'a [T],
    pub variadic: bool,
}

/// `ptr noundef %p`
#[derive(Debug)]
pub struct Parameter<'a> {
    pub ty: &'a Type<'a>,
    pub attributes: &'a [Attribute<'a>],
    pub name: Option<Run>,
}

/// One of the things that end an instruction, a global or a function's header.
#[derive(Debug)]
pub enum Suffix<'a> {
    Attribute(&'a Attribute<'a>),
    Attachment(&'a Attachment<'a>),
    /// `personality ptr @f`, and `prefix` and `prologue` data
    Data(Typed<'a>),
}

/// A word that qualifies something: an attribute, flag, predicate, linkage or ordering.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub at: Run,
    /// A word, a quoted key or `#0`.
    pub name: Run,
    pub argument: Argument<'a>,
}

impl Attribute<'_> {
    pub(crate) fn bare(name: Run) -> Self {
        Attribute { at: name, name, argument: Argument::None }
    }
}

/// What follows the name of an [`Attribute`].
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    None,
    /// `byval(%struct.S)`
    Type(&'a Type<'a>),
    /// `range(i8 0, 10)`
    Range(&'a (&'a Type<'a>, Run, Run)),
    /// The tokens of `align 8` or `memory(argmem: read)`, less commas and parentheses.
    Atoms(&'a [Run]),
}

/// `!dbg !7`
#[derive(Debug)]
pub struct Attachment<'a> {
    pub name: Run,
    pub node: &'a Metadata<'a>,
}

/// A type as written.
#[derive(Debug)]
pub struct Type<'a> {
    pub at: Run,
    pub kind: TypeKind<'a>,
}

#[derive(Debug)]
pub enum TypeKind<'a> {
    Integer,
    /// `ptr` or `i8*`, with the text that holds its address space.
    Pointer(Option<Run>),
    /// `void`, `float`, `token`, `metadata` and the like
    Keyword,
    Named,
    Array {
        length: Run,
        element: &'a Type<'a>,
    },
    Vector {
        scalable: bool,
        length: Run,
        element: &'a Type<'a>,
    },
    Struct {
        packed: bool,
        fields: &'a [&'a Type<'a>],
    },
    Function {
        returns: &'a Type<'a>,
        parameters: &'a List<'a, Parameter<'a>>,
    },
    /// `target("spirv.Event")`
    Target,
}

/// `i32 %x`
#[derive(Clone, Copy, Debug)]
pub struct Typed<'a> {
    pub ty: &'a Type<'a>,
    pub value: &'a Value<'a>,
}

/// A value as written, without its type.
#[derive(Debug)]
pub struct Value<'a> {
    pub at: Run,
    pub kind: ValueKind<'a>,
}

#[derive(Debug)]
pub enum ValueKind<'a> {
    Local,
    Global,
    Integer,
    Float,
    /// `true`, `null`, `undef`, `zeroinitializer` and the like
    Literal,
    /// `c"text"`
    Bytes,
    /// An array, vector or struct; the first character tells which.
    Aggregate(&'a [Typed<'a>]),
    /// `blockaddress(@f, %block)`
    BlockAddress {
        function: Run,
        block: Run,
    },
    /// `no_cfi @f`, `dso_local_equivalent @f`
    Wrapped(Run),
    Expression(&'a Expression<'a>),
    /// `asm sideeffect "nop", ""`
    Assembly(&'a [Attribute<'a>]),
    /// The value of an argument of type `metadata`.
    Metadata(&'a Metadata<'a>),
}

/// `getelementptr inbounds (i8, ptr @g, i64 4)`, `ptrtoint (ptr @g to i64)`, `splat (i8 1)`
#[derive(Debug)]
pub struct Expression<'a> {
    pub opcode: Run,
    pub flags: &'a [Attribute<'a>],
    /// What a `getelementptr` steps over, or what a cast gives.
    pub ty: Option<&'a Type<'a>>,
    pub operands: &'a [Typed<'a>],
}

/// Metadata, or a part of a specialised node.
#[derive(Debug)]
pub struct Metadata<'a> {
    pub at: Run,
    pub kind: MetadataKind<'a>,
}

#[derive(Debug)]
pub enum MetadataKind<'a> {
    /// `!7`
    Reference,
    /// `!"text"`
    String,
    /// `!{...}`, or flags joined by `|`
    Tuple(&'a [&'a Metadata<'a>]),
    /// `!DILocation(...)`
    Specialised { name: Run, fields: &'a [&'a Metadata<'a>] },
    /// `line: 3`
    Field { name: Run, value: &'a Metadata<'a> },
    /// `DW_TAG_member`
    Word,
    /// A number, a quoted string, `null`, `true` or `false`.
    Scalar,
    /// `i32 7`
    Value(Typed<'a>),
}

/// One line of a function's body.
#[derive(Clone, Copy, Debug)]
pub enum Statement<'a> {
    /// `entry:`
    Label(Run),
    Instruction(&'a Instruction<'a>),
    Record(&'a Record<'a>),
}

/// `#dbg_value(i32 %x, !5, !DIExpression(), !6)`
#[derive(Debug)]
pub struct Record<'a> {
    pub at: Run,
    pub name: Run,
    pub operands: &'a [&'a Metadata<'a>],
}

/// `%x = load i32, ptr %p, align 4, !tbaa !1`
#[derive(Debug)]
pub struct Instruction<'a> {
    pub result: Option<Run>,
    /// From the opcode up to the suffixes.
    pub at: Run,
    pub opcode: Run,
    /// The words that follow the opcode.
    pub flags: &'a [Attribute<'a>],
    pub shape: Shape<'a>,
    pub suffixes: &'a [Suffix<'a>],
}

/// An instruction that still lacks its name, its end and its suffixes.
#[inline]
pub(crate) fn operation<'a>(
    bump: &'a Bump,
    opcode: Run,
    flags: &'a [Attribute<'a>],
    shape: Shape<'a>,
) -> &'a mut Instruction<'a> {
    bump.alloc(Instruction { result: None, at: opcode, opcode, flags, shape, suffixes: &[] })
}

/// The operands of an instruction. Opcodes with one syntax share a shape, and blocks are `%name`s.
#[derive(Debug)]
pub enum Shape<'a> {
    Binary(&'a Type<'a>, &'a Value<'a>, &'a Value<'a>),
    Compare(&'a Type<'a>, &'a Value<'a>, &'a Value<'a>),
    Cast(Typed<'a>, &'a Type<'a>),
    /// `select`, `freeze`, `fneg`, `resume`, `unreachable` and the vector instructions
    Plain(&'a [Typed<'a>]),
    /// `extractvalue` and `insertvalue`, with their indices
    Member(&'a [Typed<'a>], &'a [Run]),
    Phi(&'a Type<'a>, &'a [(&'a Value<'a>, Run)]),
    GetElementPtr(&'a Type<'a>, &'a [Typed<'a>]),
    Alloca(&'a Type<'a>, Option<Typed<'a>>),
    Load {
        ty: &'a Type<'a>,
        pointer: Typed<'a>,
        ordering: &'a [Attribute<'a>],
    },
    /// `store`, `cmpxchg`, `atomicrmw` and `fence`
    Write {
        operands: &'a [Typed<'a>],
        ordering: &'a [Attribute<'a>],
    },
    VaArg(Typed<'a>, &'a Type<'a>),
    /// `call`, and `invoke` and `callbr` with their successors
    Call {
        tail: Option<Run>,
        call: &'a Call<'a>,
        successors: &'a [Run],
    },
    Return(Option<Typed<'a>>),
    Jump(Run),
    Branch(Typed<'a>, Run, Run),
    Switch {
        value: Typed<'a>,
        default: Run,
        cases: &'a [(Typed<'a>, Run)],
    },
    IndirectBranch(Typed<'a>, &'a [Run]),
    LandingPad(&'a Type<'a>, &'a [Typed<'a>]),
    /// `catchswitch`, `catchpad`, `cleanuppad`, `catchret` and `cleanupret`
    Funclet {
        pad: &'a Value<'a>,
        operands: &'a [Typed<'a>],
        successors: &'a [Run],
    },
}

/// `i32 @f(ptr noundef %p) #0 [ "deopt"(i32 1) ]`
#[derive(Debug)]
pub struct Call<'a> {
    /// The type of the result, or of the whole function.
    pub ty: &'a Type<'a>,
    pub callee: &'a Value<'a>,
    pub arguments: &'a List<'a, CallArgument<'a>>,
    pub attributes: &'a [Attribute<'a>],
    pub bundles: Option<&'a Bundles<'a>>,
}

/// `ptr noundef %p`
#[derive(Debug)]
pub struct CallArgument<'a> {
    pub operand: Typed<'a>,
    pub attributes: &'a [Attribute<'a>],
}

/// `[ "deopt"(i32 1), "funclet"(token %pad) ]`
#[derive(Debug)]
pub struct Bundles<'a> {
    pub at: Run,
    pub operands: &'a [&'a [Typed<'a>]],
}
