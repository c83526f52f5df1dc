//! The tokens of LLVM's text IR.
//!
//! A token has no payload: its text is the span it covers. Only words that shape the grammar are
//! keywords, and those with one shape share a token. Flags, predicates and attributes are all
//! [`Token::Word`], which the reader checks against lists, so that it can suggest a near miss.

use logos::{Lexer, Logos};

use crate::Span;

/// One kind of token.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[allow(missing_docs, reason = "a pattern, here or in `keyword`, says what each is")]
#[rustfmt::skip]
pub enum Token {
    #[regex(br#"%([-a-zA-Z$._0-9]+|"[^"]*")"#)] Local,
    #[regex(br#"@([-a-zA-Z$._0-9]+|"[^"]*")"#)] Global,
    #[regex(br#"\$([-a-zA-Z$._0-9]+|"[^"]*")"#)] Comdat,
    #[regex(br#"([-a-zA-Z$._0-9]+|"[^"]*"):"#)] Label,
    #[regex(br"![0-9]+")] MetadataId,
    #[regex(br"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")] MetadataName,
    #[regex(br"#[0-9]+")] AttributeGroup,
    #[regex(br"#dbg_[a-z_]+")] DebugRecord,
    #[regex(br"\^[0-9]+", rest_of_line)] Summary,

    #[regex(br"-?[0-9]+|[us]0x[0-9a-fA-F]+")] Integer,
    #[regex(br"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?|0x[KLMHR]?[0-9a-fA-F]+")] Float,
    #[regex(br#""[^"]*""#)] String,
    #[regex(br#"c"[^"]*""#)] Bytes,
    /// `true`, `null`, `undef` and the like
    Literal,
    #[regex(br"[a-zA-Z_][a-zA-Z_0-9]*", |lexer| keyword(lexer.slice()), priority = 0)] Word,

    #[regex(br"i[0-9]+")] IntegerType,

    // Keywords; see `keyword`.
    OtherType, Ptr, Void, LabelType, Metadata,
    Binary, Compare, Cast, Plain, Member, Write, Tail, Pad, Alloca, AtomicRmw, Br, Call, CallBr,
    CatchRet, CatchSwitch, CleanupRet, Fence, GetElementPtr, IndirectBr, Invoke, LandingPad, Load,
    Phi, Ret, Switch, Unreachable, VaArg,
    Variable, Alias, FunctionData, Clause, GlobalWrapper, ConstantWrapper, Numbered, UseListOrder,
    AddrSpace, Asm, Attributes, BlockAddress, Caller, Cleanup, Declare, Define, Distinct, From,
    InRange, Module, Opaque, SourceFilename, Target, To, Type, Unwind, VScale, Within, Times,

    #[regex(br"\*|addrspace\([0-9]+\) *\*")] Star,
    #[token(b"=")] Equals,
    #[token(b",")] Comma,
    #[token(b"|")] Bar,
    #[token(b"!")] Bang,
    #[token(b"...")] Ellipsis,
    #[token(b"(")] OpenParen,
    #[token(b")")] CloseParen,
    #[token(b"[")] OpenBracket,
    #[token(b"]")] CloseBracket,
    #[token(b"{")] OpenBrace,
    #[token(b"}")] CloseBrace,
    #[token(b"<")] OpenAngle,
    #[token(b"<{")] OpenPacked,
    #[token(b">")] CloseAngle,

    /// Stands for no text, and tells the grammar that statements start or end.
    InBody,
    /// `; ...` or `/* ... */`, which [`Tokens`] leaves out.
    #[token(b";", rest_of_line)] #[token(b"/*", block_comment)] Comment,
    /// Text that is no token, such as a stray character or a comment that never ends.
    Invalid,
}

/// The token that a word is. As patterns, keywords would make the automaton too large for the cache.
fn keyword(word: &[u8]) -> Token {
    match word {
        b"true" | b"false" | b"null" | b"undef" | b"poison" | b"zeroinitializer" | b"none" => {
            Token::Literal
        }
        b"half" | b"bfloat" | b"float" | b"double" | b"fp128" | b"x86_fp80" | b"ppc_fp128"
        | b"x86_mmx" | b"x86_amx" | b"token" => Token::OtherType,
        b"ptr" => Token::Ptr,
        b"void" => Token::Void,
        b"label" => Token::LabelType,
        b"metadata" => Token::Metadata,
        b"add" | b"fadd" | b"sub" | b"fsub" | b"mul" | b"fmul" | b"udiv" | b"sdiv" | b"fdiv"
        | b"urem" | b"srem" | b"frem" | b"shl" | b"lshr" | b"ashr" | b"and" | b"or" | b"xor" => {
            Token::Binary
        }
        b"icmp" | b"fcmp" => Token::Compare,
        b"trunc" | b"zext" | b"sext" | b"fptrunc" | b"fpext" | b"uitofp" | b"sitofp"
        | b"fptoui" | b"fptosi" | b"inttoptr" | b"ptrtoint" | b"ptrtoaddr" | b"bitcast"
        | b"addrspacecast" => Token::Cast,
        b"select" | b"freeze" | b"fneg" | b"extractelement" | b"insertelement"
        | b"shufflevector" | b"resume" => Token::Plain,
        b"extractvalue" | b"insertvalue" => Token::Member,
        b"store" | b"cmpxchg" => Token::Write,
        b"tail" | b"musttail" | b"notail" => Token::Tail,
        b"catchpad" | b"cleanuppad" => Token::Pad,
        b"alloca" => Token::Alloca,
        b"atomicrmw" => Token::AtomicRmw,
        b"br" => Token::Br,
        b"call" => Token::Call,
        b"callbr" => Token::CallBr,
        b"catchret" => Token::CatchRet,
        b"catchswitch" => Token::CatchSwitch,
        b"cleanupret" => Token::CleanupRet,
        b"fence" => Token::Fence,
        b"getelementptr" => Token::GetElementPtr,
        b"indirectbr" => Token::IndirectBr,
        b"invoke" => Token::Invoke,
        b"landingpad" => Token::LandingPad,
        b"load" => Token::Load,
        b"phi" => Token::Phi,
        b"ret" => Token::Ret,
        b"switch" => Token::Switch,
        b"unreachable" => Token::Unreachable,
        b"va_arg" => Token::VaArg,
        b"global" | b"constant" => Token::Variable,
        b"alias" | b"ifunc" => Token::Alias,
        b"prefix" | b"prologue" | b"personality" => Token::FunctionData,
        b"catch" | b"filter" => Token::Clause,
        b"dso_local_equivalent" | b"no_cfi" => Token::GlobalWrapper,
        b"splat" | b"ptrauth" => Token::ConstantWrapper,
        b"align" | b"cc" => Token::Numbered,
        b"uselistorder" | b"uselistorder_bb" => Token::UseListOrder,
        b"addrspace" => Token::AddrSpace,
        b"asm" => Token::Asm,
        b"attributes" => Token::Attributes,
        b"blockaddress" => Token::BlockAddress,
        b"caller" => Token::Caller,
        b"cleanup" => Token::Cleanup,
        b"declare" => Token::Declare,
        b"define" => Token::Define,
        b"distinct" => Token::Distinct,
        b"from" => Token::From,
        b"inrange" => Token::InRange,
        b"module" => Token::Module,
        b"opaque" => Token::Opaque,
        b"source_filename" => Token::SourceFilename,
        b"target" => Token::Target,
        b"to" => Token::To,
        b"type" => Token::Type,
        b"unwind" => Token::Unwind,
        b"vscale" => Token::VScale,
        b"within" => Token::Within,
        b"x" => Token::Times,
        _ => Token::Word,
    }
}

fn rest_of_line(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder();
    let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
    lexer.bump(line.trim_ascii_end().len());
}

fn block_comment(lexer: &mut Lexer<Token>) -> bool {
    let rest = lexer.remainder();
    let close = memchr::memmem::find(rest, b"*/");
    lexer.bump(close.map_or(rest.len(), |at| at + 2));
    close.is_some()
}

/// The tokens of a part of a text, with their places in the whole.
#[derive(Clone, Debug)]
pub struct Tokens<'t>(Lexer<'t, Token>);

impl<'t> Tokens<'t> {
    /// Starts at the beginning of `span`.
    pub fn new(text: &'t str, span: Span) -> Self {
        let mut lexer = Token::lexer(&text.as_bytes()[..span.end as usize]);
        lexer.bump(span.start as usize);
        Tokens(lexer)
    }

    /// The automaton reads bytes, so what it refuses may end inside a character.
    #[cold]
    fn invalid(&mut self) -> Token {
        let is_continuation = |byte: &&u8| matches!(byte, 0x80..0xC0);
        self.0.bump(self.0.remainder().iter().take_while(is_continuation).count());
        Token::Invalid
    }

    /// Goes on from `offset`, which must not be behind the last token.
    pub(crate) fn skip_to(&mut self, offset: usize) {
        self.0.bump(offset - self.0.span().end);
    }
}

impl Iterator for Tokens<'_> {
    type Item = (Token, Span);

    #[inline]
    fn next(&mut self) -> Option<(Token, Span)> {
        loop {
            // Blanks are cheaper to cross here than by restarting the automaton.
            let (text, mut start) = (self.0.source(), self.0.span().end);
            while text.get(start)?.is_ascii_whitespace() {
                start += 1;
            }
            self.0.bump(start - self.0.span().end);
            let token = self.0.next()?.unwrap_or_else(|()| self.invalid());
            if token != Token::Comment {
                return Some((token, Span { start: start as u32, end: self.0.span().end as u32 }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The automaton's states call each other, so a pattern may only repeat one class of bytes.
    #[test]
    fn a_long_token_needs_no_deep_stack() {
        for (before, repeated, after, expected) in [
            ("%", "a.1", "", Token::Local),
            ("@\"", "é\\\n", "\"", Token::Global),
            ("$", "a-", "", Token::Comdat),
            ("", "1a$", ":", Token::Label),
            ("!", "a\\1", "", Token::MetadataName),
            ("#dbg_", "a_", "", Token::DebugRecord),
            ("u0x", "9f", "", Token::Integer),
            ("1.", "01", "e5", Token::Float),
            ("c\"", "\\00", "\"", Token::Bytes),
            ("", "a_1", "", Token::Word),
            ("i", "12", "", Token::IntegerType),
            ("addrspace(1)", " ", "*", Token::Star),
        ] {
            let text = format!("{before}{}{after}", repeated.repeat(200_000));
            let span = Span { start: 0, end: text.len() as u32 };
            assert_eq!(Vec::from_iter(Tokens::new(&text, span)), [(expected, span)]);
        }
    }
}
