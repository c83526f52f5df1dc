//! Dominators, loops, the verifier and SSA forms for mir-ir.
