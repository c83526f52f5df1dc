//! A loop optimiser for LLVM's text IR that checks and explains its work.
