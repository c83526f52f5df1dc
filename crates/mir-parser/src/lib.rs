//! Reads LLVM's text IR into mir-ir.
