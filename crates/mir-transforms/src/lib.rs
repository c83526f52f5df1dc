//! Loop optimisations and clean-up passes for mir-ir.
