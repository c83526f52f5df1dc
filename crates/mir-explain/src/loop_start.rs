//! Where a loop starts in the source from which the IR was compiled.
//!
//! ```text
//! 4  for i in 0..n {          the outer loop's test, which rotation moves to its latch
//! 5      for x in a {         what its header then holds
//! ```
//!
//! The header is a poor guide, so the front end's own word comes first, and else the earliest branch.

use mir_ir::Block;
use mir_ssa::{Flow, Loop};

use crate::Narrator;

impl Narrator<'_> {
    /// The `!dbg` node that stands for `l`, or the empty string.
    pub(crate) fn loop_location(&self, l: Loop) -> &str {
        // LLVM can leave a loop's node on the latch of a loop inside it.
        let around = self.flow.parent(l).and_then(|parent| self.stated_start(parent));
        let stated = self.stated_start(l).filter(|&start| Some(start) != around);
        stated.or_else(|| self.earliest_location(l)).unwrap_or("")
    }

    fn stated_start(&self, l: Loop) -> Option<&str> {
        self.flow.latches(l).iter().find_map(|&latch| {
            let (branch, _) = self.function.terminator(latch)?;
            let (_, node) = self.function.loop_annotation(branch).split_once("!llvm.loop ")?;
            self.explainer.debug.loop_start(node)
        })
    }

    /// Among the header's first location and those of the loop's own branches.
    fn earliest_location(&self, l: Loop) -> Option<&str> {
        let function = self.function;
        let first = function
            .insts(self.flow.header(l))
            .filter(|&(value, _)| function.phi(value).is_none())
            .map(|(value, _)| function.location(value))
            .find(|node| !node.is_empty());
        let branches = own_blocks(self.flow, l)
            .filter_map(|block| Some(function.location(function.terminator(block)?.0)));
        // Those may all come from an iterator's `next`, and only the body from the loop's function.
        let body = own_blocks(self.flow, l).flat_map(|block| function.insts(block));
        let body = body.filter(|&(value, _)| function.phi(value).is_none());
        self.explainer.debug.earliest(
            &Vec::from_iter(first.into_iter().chain(branches)),
            &Vec::from_iter(body.map(|(value, _)| function.location(value))),
        )
    }
}

/// The blocks of `l` that lie in no loop inside it.
pub(crate) fn own_blocks(flow: &Flow, l: Loop) -> impl Iterator<Item = Block> {
    flow.blocks(l).iter().copied().filter(move |&block| flow.loop_of(block) == Some(l))
}
