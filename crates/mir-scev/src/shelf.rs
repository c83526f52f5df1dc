//! A list that grows through a shared reference, so that a query can add to a cache and lend it out.
//!
//! Items are kept in blocks that never move. A box for each item would do too, but takes a tenth of
//! the analysis's time to allocate and free.

use std::cell::{Cell, OnceCell};
use std::ops::Index;

use elsa::FrozenVec;

const BLOCK: usize = 32;

pub(crate) struct Shelf<T> {
    blocks: FrozenVec<Box<[OnceCell<T>; BLOCK]>>,
    len: Cell<u32>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { blocks: FrozenVec::new(), len: Cell::new(0) }
    }
}

impl<T> Shelf<T> {
    pub fn len(&self) -> u32 {
        self.len.get()
    }

    /// Adds `item`, and returns its index.
    #[inline]
    pub fn push(&self, item: T) -> u32 {
        let index = self.len.replace(self.len() + 1);
        if self.blocks.len() == index as usize / BLOCK {
            self.grow();
        }
        _ = self.slot(index).unwrap_or_else(|| never_pushed()).set(item);
        index
    }

    #[cold]
    fn grow(&self) {
        let block: Box<[_]> = (0..BLOCK).map(|_| OnceCell::new()).collect();
        self.blocks.push(block.try_into().ok().expect("it has the length of a block"));
    }

    #[inline]
    fn slot(&self, index: u32) -> Option<&OnceCell<T>> {
        Some(&self.blocks.get(index as usize / BLOCK)?[index as usize % BLOCK])
    }
}

impl<T> Index<u32> for Shelf<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.slot(index).and_then(OnceCell::get).unwrap_or_else(|| never_pushed())
    }
}

#[cold]
#[inline(never)]
fn never_pushed() -> ! {
    panic!("an index comes from `push`")
}
