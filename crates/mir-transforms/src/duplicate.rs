//! Giving one edge a private copy of the block that it enters.
//!
//! ```text
//!  from   other          from    other
//!     \   /               |        |
//!     block              copy    block
//!     /   \               | \    / |
//!    a     b              a   \/   b      (both go to both)
//! ```
//!
//! Rotating a loop copies its header for the way in. Threading a branch copies its block for an edge
//! that decides it. Sound because each path runs the same instructions on the same values, which is
//! also why the copies keep their flags.

use mir_ir::{Block, Function, Inst, Place, Value};
use mir_ssa::derived_name;
use rustc_hash::FxHashMap;

use crate::PassContext;

/// How many instructions a copy of `block` adds, apart from phis and the terminator. `None` if the
/// block must stay unique.
pub(crate) fn copy_size(function: &Function, block: Block) -> Option<usize> {
    let is_unique = function.is_address_taken(block) || function.uncopyable_in(block).is_some();
    let is_added = |inst: &Inst| !matches!(inst, Inst::Phi(_)) && !inst.is_branch();
    (!is_unique).then(|| function.insts(block).filter(|(_, inst)| is_added(inst)).count())
}

/// Copies blocks. The function is not in SSA form again until [`Copier::finish`].
#[derive(Default)]
pub(crate) struct Copier {
    /// Each original with a copy of it.
    copies: Vec<(Value, Value)>,
}

impl Copier {
    /// Makes the edges from `from` to `block` go to a copy of `block`, and returns that.
    pub fn copy(
        &mut self,
        function: &mut Function,
        from: Block,
        block: Block,
        suffix: &str,
    ) -> Block {
        let copy =
            function.add_block_before(block, &derived_name(function.block_name(block), suffix));
        let mut copy_of = FxHashMap::<Value, Value>::default();
        for original in function.lines(block).map(|(value, _)| value).collect::<Vec<_>>() {
            let value = function.duplicate(original);
            if function.phi(original).is_some() {
                let arriving = function.phi_mut(original).remove(from);
                *function.phi_mut(value) =
                    arriving.map(|arriving| (from, arriving)).into_iter().collect();
            } else {
                for operand in function.inst_mut(value).operands_mut() {
                    *operand = copy_of.get(operand).copied().unwrap_or(*operand);
                }
            }
            function.place(value, Place::End(copy));
            function.set_name(value, &derived_name(function.value_name(original), suffix));
            copy_of.insert(original, value);
            self.copies.push((original, value));
        }
        for target in function.successors(block).to_vec() {
            function.edit_phis(target, |phi| {
                if let Some(leaving) = phi.get(block) {
                    phi.set(copy, copy_of.get(&leaving).copied().unwrap_or(leaving));
                }
            });
        }
        function.redirect(from, block, copy);
        copy
    }

    /// Adds phis where originals and copies meet, and returns whether anything was copied.
    pub fn finish(self, function: &mut Function, cx: &mut PassContext) -> bool {
        if !self.copies.is_empty() {
            mir_ssa::merge_copies(function, &mut cx.flows, &self.copies);
        }
        !self.copies.is_empty()
    }
}
