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
#[allow(missing_docs, reason = "the pattern above each variant says what it is")]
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
    #[regex(b"true|false|null|undef|poison|zeroinitializer|none")] Literal,
    #[regex(br"[a-zA-Z_][a-zA-Z_0-9]*", priority = 0)] Word,

    #[regex(br"i[0-9]+")] IntegerType,
    #[regex(b"half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|x86_mmx|x86_amx|token")] OtherType,
    #[token(b"ptr")] Ptr,
    #[token(b"void")] Void,
    #[token(b"label")] LabelType,
    #[token(b"metadata")] Metadata,
    #[regex(br"\*|addrspace\([0-9]+\) *\*")] Star,

    #[regex(b"f?add|f?sub|f?mul|[usf]div|[usf]rem|shl|[la]shr|and|x?or")] Binary,
    #[regex(b"[if]cmp")] Compare,
    #[regex(b"trunc|[zs]ext|fptrunc|fpext|[us]itofp|fpto[us]i")]
    #[regex(b"inttoptr|ptrtoint|ptrtoaddr|bitcast|addrspacecast")] Cast,
    #[regex(b"select|freeze|fneg|extractelement|insertelement|shufflevector|resume")] Plain,
    #[regex(b"extractvalue|insertvalue")] Member,
    #[regex(b"store|cmpxchg")] Write,
    #[regex(b"tail|musttail|notail")] Tail,
    #[regex(b"catchpad|cleanuppad")] Pad,
    #[token(b"alloca")] Alloca,
    #[token(b"atomicrmw")] AtomicRmw,
    #[token(b"br")] Br,
    #[token(b"call")] Call,
    #[token(b"callbr")] CallBr,
    #[token(b"catchret")] CatchRet,
    #[token(b"catchswitch")] CatchSwitch,
    #[token(b"cleanupret")] CleanupRet,
    #[token(b"fence")] Fence,
    #[token(b"getelementptr")] GetElementPtr,
    #[token(b"indirectbr")] IndirectBr,
    #[token(b"invoke")] Invoke,
    #[token(b"landingpad")] LandingPad,
    #[token(b"load")] Load,
    #[token(b"phi")] Phi,
    #[token(b"ret")] Ret,
    #[token(b"switch")] Switch,
    #[token(b"unreachable")] Unreachable,
    #[token(b"va_arg")] VaArg,

    #[regex(b"global|constant")] Variable,
    #[regex(b"alias|ifunc")] Alias,
    #[regex(b"prefix|prologue|personality")] FunctionData,
    #[regex(b"catch|filter")] Clause,
    #[regex(b"dso_local_equivalent|no_cfi")] GlobalWrapper,
    #[regex(b"splat|ptrauth")] ConstantWrapper,
    #[regex(b"align|cc")] Numbered,
    #[regex(b"uselistorder|uselistorder_bb")] UseListOrder,
    #[token(b"addrspace")] AddrSpace,
    #[token(b"asm")] Asm,
    #[token(b"attributes")] Attributes,
    #[token(b"blockaddress")] BlockAddress,
    #[token(b"caller")] Caller,
    #[token(b"cleanup")] Cleanup,
    #[token(b"declare")] Declare,
    #[token(b"define")] Define,
    #[token(b"distinct")] Distinct,
    #[token(b"from")] From,
    #[token(b"inrange")] InRange,
    #[token(b"module")] Module,
    #[token(b"opaque")] Opaque,
    #[token(b"source_filename")] SourceFilename,
    #[token(b"target")] Target,
    #[token(b"to")] To,
    #[token(b"type")] Type,
    #[token(b"unwind")] Unwind,
    #[token(b"vscale")] VScale,
    #[token(b"within")] Within,
    #[token(b"x")] Times,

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

    /// `; ...` or `/* ... */`, which [`Tokens`] leaves out.
    #[token(b";", rest_of_line)] #[token(b"/*", block_comment)] Comment,
    /// Text that is no token, such as a stray character or a comment that never ends.
    Invalid,
}

fn rest_of_line(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder();
    let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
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
            self.0.bump(self.0.remainder().iter().position(|byte| !byte.is_ascii_whitespace())?);
            let token = self.0.next()?.unwrap_or(Token::Invalid);
            if token != Token::Comment {
                let range = self.0.span();
                return Some((token, Span { start: range.start as u32, end: range.end as u32 }));
            }
        }
    }
}
