//! This package only owns `tests/`, `snapshots/` and `examples/`; the code is in `crates/`.
