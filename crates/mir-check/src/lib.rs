//! Holds facts and rewrites of mir-ir against runs.
