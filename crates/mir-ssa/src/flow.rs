//! The order of a function's blocks, their predecessors and their dominators.
//!
//! The questions about loops are in `loops.rs`.

use std::sync::{Arc, OnceLock};

use mir_ir::{Block, BlockMap, Function, Uses, Value};

use crate::dominators::dominator_tree;
use crate::groups::Groups;
use crate::loops::{Forest, Loop};
use crate::search::Search;

/// What follows from the edges of a function: an order, dominators and loops.
///
/// Only the blocks that the entry reaches take part. No answer depends on ids or on the order of
/// the blocks in the text. A clone shares its tables.
#[derive(Clone, Debug)]
pub struct Flow<'f> {
    function: &'f Function,
    pub(crate) tables: Arc<Tables>,
    /// Unlike the tables, these last only for as long as the function is borrowed.
    uses: OnceLock<Uses>,
}

#[derive(Debug)]
pub(crate) struct Tables {
    pub facts: BlockMap<BlockFacts>,
    pub forest: Forest,
    order: Vec<Block>,
    /// The successors of each block of `order` in turn, each list closed by `None`.
    edges: Vec<Option<Block>>,
    /// By position, as is `dominated`.
    predecessors: Groups<Block>,
    /// Made on demand, since most functions are only verified.
    dominated: OnceLock<Groups<Block>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockFacts {
    position: u32,
    idom: Option<Block>,
    /// The first and last number of the block's subtree in a pre-order of the dominator tree.
    subtree: (u32, u32),
    pub innermost: Option<Loop>,
}

const UNREACHABLE: BlockFacts =
    BlockFacts { position: u32::MAX, idom: None, subtree: (u32::MAX, 0), innermost: None };

impl Tables {
    fn new(function: &Function) -> Tables {
        let search = Search::new(function);
        let tree = dominator_tree(&search);
        let (forest, places) = Forest::new(&search, &tree);

        let mut facts = BlockMap::filled(UNREACHABLE, function.block_capacity());
        let mut order = search.blocks.clone();
        for (node, (dominance, (position, innermost))) in tree.iter().zip(places).enumerate() {
            let block = search.blocks[node];
            let idom = (node != 0).then(|| search.blocks[dominance.parent]);
            let subtree = (dominance.subtree.start, dominance.subtree.end - 1);
            facts[block] = BlockFacts { position, idom, subtree, innermost };
            order[position as usize] = block;
        }

        let mut edges = Vec::with_capacity(order.len() * 3);
        let mut pairs = Vec::with_capacity(order.len() * 2);
        let mut last_source = vec![None; order.len()];
        for &block in &order {
            for &target in function.successors(block) {
                let position = facts[target].position;
                if last_source[position as usize].replace(block) != Some(block) {
                    pairs.push((position, block));
                }
                edges.push(Some(target));
            }
            edges.push(None);
        }
        let predecessors = Groups::new(order.len(), &pairs);
        Tables { facts, forest, order, edges, predecessors, dominated: OnceLock::new() }
    }

    /// Whether `function` has exactly the edges from which these tables were computed.
    fn describe(&self, function: &Function) -> bool {
        let mut old = self.edges.iter();
        function.entry() == self.order[0]
            && self.order.iter().all(|&block| {
                function.successors(block).iter().all(|&to| old.next() == Some(&Some(to)))
                    && old.next() == Some(&None)
            })
    }
}

/// Saves computing a [`Flow`] again after an edit that changed no edge.
///
/// It is never told of edits. It compares the edges each time, so it cannot go stale.
#[derive(Debug, Default)]
pub struct FlowCache(Option<Arc<Tables>>);

impl FlowCache {
    /// The same as [`Flow::new`].
    pub fn flow<'f>(&mut self, function: &'f Function) -> Flow<'f> {
        // A block's edges are compared only after an equal edge has led to it, so that tables of
        // another function never name a block that this one lacks.
        self.0.take_if(|tables| !tables.describe(function));
        let tables = self.0.get_or_insert_with(|| Arc::new(Tables::new(function)));
        Flow { function, tables: tables.clone(), uses: OnceLock::new() }
    }
}

impl<'f> Flow<'f> {
    /// Analyses `function`, which has at least one block.
    pub fn new(function: &'f Function) -> Flow<'f> {
        FlowCache::default().flow(function)
    }

    /// The function that this describes.
    #[inline]
    pub fn function(&self) -> &'f Function {
        self.function
    }

    /// The same as [`Uses::of`], from a table that all who ask this flow share.
    #[inline]
    #[doc(hidden)]
    pub fn users(&self, value: Value) -> &[Value] {
        self.uses.get_or_init(|| Uses::new(self.function)).of(value)
    }

    /// The reachable blocks in reverse post-order, each loop in one piece with its header first.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.tables.order
    }

    /// The index of `block` in [`Flow::order`]; `u32::MAX` if it is unreachable.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.tables.facts[block].position
    }

    /// Whether a path leads from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != UNREACHABLE.position
    }

    pub(crate) fn reaches_all(&self) -> bool {
        self.order().len() == self.function.blocks().count()
    }

    /// The reachable blocks with an edge to `block`, once each, by position.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.tables.predecessors[self.position(block)]
    }

    /// The nearest other block that dominates `block`; none for the entry or an unreachable block.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.tables.facts[block].idom
    }

    /// Whether every path from the entry to `b` passes through `a`. That holds if they are the
    /// same, and if `b` is unreachable.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (outer, inner) = (self.tables.facts[a].subtree, self.tables.facts[b].subtree);
        outer.0 <= inner.0 && inner.1 <= outer.1
    }

    /// The blocks whose immediate dominator is `block`, by position.
    #[inline]
    pub fn dominated(&self, block: Block) -> &[Block] {
        let dominated = self.tables.dominated.get_or_init(|| {
            let pair = |&block: &Block| Some((self.position(self.idom(block)?), block));
            Groups::new(self.order().len(), &Vec::from_iter(self.order().iter().filter_map(pair)))
        });
        &dominated[self.position(block)]
    }

    /// The nearest block that dominates both `a` and `b`.
    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        let (early, late) = if self.position(a) <= self.position(b) { (a, b) } else { (b, a) };
        let mut above = std::iter::successors(Some(early), |&block| self.idom(block));
        above.find(|&block| self.dominates(block, late)).unwrap_or(early)
    }
}
