//! The SSA intermediate representation of mir-opt.
