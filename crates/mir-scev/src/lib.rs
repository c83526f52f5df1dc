//! Scalar evolution for mir-ir: recurrences, ranges and trip counts, each with its reason.
