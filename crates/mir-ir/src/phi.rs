//! A phi is a map from predecessor to value.
//!
//! `[ 0, %entry ], [ %next, %loop ]` and `[ %next, %loop ], [ 0, %entry ]` are the same phi, and
//! nothing here takes a position. A block with several edges to the phi's block has one entry.

use smallvec::SmallVec;

use crate::{Block, Value};

/// The value that arrives from each predecessor.
#[derive(Clone, Debug, Default)]
pub struct Phi {
    blocks: SmallVec<[Block; 4]>,
    pub(crate) values: SmallVec<[Value; 4]>,
    pub(crate) written_order: Box<[Block]>,
}

impl Phi {
    fn position(&self, from: Block) -> Option<usize> {
        self.blocks.iter().position(|&block| block == from)
    }

    /// The value that arrives `from` a predecessor.
    pub fn get(&self, from: Block) -> Option<Value> {
        self.position(from).map(|index| self.values[index])
    }

    /// Makes `value` arrive `from` a predecessor, new or old.
    pub fn set(&mut self, from: Block, value: Value) {
        match self.position(from) {
            Some(index) => self.values[index] = value,
            None => self.extend([(from, value)]),
        }
    }

    /// Forgets a predecessor, and returns what came from it.
    pub fn remove(&mut self, from: Block) -> Option<Value> {
        let index = self.position(from)?;
        self.blocks.remove(index);
        Some(self.values.remove(index))
    }

    /// Makes what came from `old` come from `new`, which has no entry yet.
    pub fn rename(&mut self, old: Block, new: Block) {
        if let Some(index) = self.position(old) {
            self.blocks[index] = new;
        }
    }

    /// Keeps the entries for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(Block, Value) -> bool) {
        *self = self.entries().filter(|&(from, value)| keep(from, value)).collect();
    }

    /// Remembers how the text listed the edges. That is only for printing, where the entries for
    /// several edges from one block need not stand together.
    #[doc(hidden)]
    pub fn set_written_order(&mut self, edges: Box<[Block]>) {
        self.written_order = edges;
    }

    /// The entries, in an order that no result may depend on.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (Block, Value)> + Clone + '_ {
        self.blocks.iter().copied().zip(self.values.iter().copied())
    }
}

/// Adds entries for predecessors that have none yet.
impl Extend<(Block, Value)> for Phi {
    fn extend<I: IntoIterator<Item = (Block, Value)>>(&mut self, entries: I) {
        for (from, value) in entries {
            self.blocks.push(from);
            self.values.push(value);
        }
    }
}

/// Collects entries for distinct predecessors.
impl FromIterator<(Block, Value)> for Phi {
    fn from_iter<I: IntoIterator<Item = (Block, Value)>>(entries: I) -> Self {
        let mut phi = Phi::default();
        phi.extend(entries);
        phi
    }
}
