//! Tokens, grammar and syntax tree of LLVM's text IR.
