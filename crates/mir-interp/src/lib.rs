//! An interpreter for mir-ir that knows poison and undefined behaviour.
