//! The depth-first search that dominators and loops are computed from.
//!
//! It follows each terminator's successors and nothing else, so the text order of the blocks cannot
//! show in any result. The last successor is searched first, which puts `then` before `else` in
//! reverse post-order.

use mir_ir::{Block, BlockMap, Function};

use crate::groups::Groups;

/// A reachable block's number in pre-order. The entry is 0.
pub(crate) type Node = usize;

/// The reachable part of a function's graph.
pub(crate) struct Search {
    pub blocks: Vec<Block>,
    /// The node from which each was first reached.
    pub parents: Vec<Node>,
    pub post_order: Vec<Node>,
    /// The edges that go to an ancestor in the search. Every cycle has one.
    pub retreating: Vec<(Node, Node)>,
    predecessors: Groups<Node>,
}

impl Search {
    pub fn new(function: &Function) -> Search {
        let (entry, size) = (function.entry(), function.block_capacity());
        let (mut blocks, mut parents) = (Vec::with_capacity(size), Vec::with_capacity(size));
        let (mut post_order, mut retreating) = (Vec::with_capacity(size), Vec::new());
        let mut edges = Vec::with_capacity(size * 2);
        // For each block seen, its node and whether the search is still inside it.
        let mut seen = BlockMap::filled(None, size);
        let mut stack = Vec::with_capacity(size);
        let mut reached = Some((0, entry));
        loop {
            if let Some((parent, block)) = reached.take() {
                seen[block] = Some((blocks.len() as u32, true));
                stack.push((blocks.len(), function.successors(block).iter()));
                blocks.push(block);
                parents.push(parent);
            }
            let Some((node, successors)) = stack.last_mut() else { break };
            let node = *node;
            let Some(&target) = successors.next_back() else {
                seen[blocks[node]] = Some((node as u32, false));
                post_order.push(node);
                stack.pop();
                continue;
            };
            match seen[target] {
                None => reached = Some((node, target)),
                Some((ancestor, true)) => retreating.push((node, ancestor as Node)),
                Some(_) => {}
            }
            edges.push((seen[target].map_or(blocks.len() as u32, |(target, _)| target), node));
        }
        let predecessors = Groups::new(blocks.len(), &edges);
        Search { blocks, parents, post_order, retreating, predecessors }
    }

    /// The source of each edge to `node`.
    pub fn predecessors(&self, node: Node) -> &[Node] {
        &self.predecessors[node as u32]
    }
}
