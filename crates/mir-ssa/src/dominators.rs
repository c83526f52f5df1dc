//! The dominator tree: `a` dominates `b` if every path from the entry to `b` passes through `a`.
//!
//! This is Lengauer and Tarjan's algorithm with path compression, which takes O(m log n) time on
//! every graph. The *semidominator* of `w` is the earliest node with a path to `w` that runs only
//! through nodes later than `w`. Among the nodes on the search path from there to `w`, take the one
//! whose semidominator is earliest. If that is no earlier than `w`'s, the semidominator is `w`'s
//! immediate dominator; otherwise the two nodes have the same immediate dominator.

use std::ops::Range;

use crate::search::{Node, Search};

/// A node's place in the dominator tree.
#[derive(Clone, Default)]
pub(crate) struct Dominance {
    /// The immediate dominator; for the entry, itself.
    pub parent: Node,
    /// The numbers of the subtree in a pre-order of the tree, the node's own first.
    pub subtree: Range<u32>,
}

impl Dominance {
    pub fn dominates(&self, other: &Dominance) -> bool {
        self.subtree.contains(&other.subtree.start)
    }
}

#[derive(Clone, Copy)]
struct State {
    semi: Node,
    /// An ancestor in the search, ever higher as paths are compressed.
    ancestor: Node,
    /// The node with the earliest semidominator from here up to `ancestor`, which is left out.
    best: Node,
    /// The first node that waits for this one as its semidominator, and the next in this one's
    /// own queue. The entry waits for nothing, so 0 ends a queue.
    first_waiting: Node,
    next_waiting: Node,
}

/// The node with the earliest semidominator among `node` and its ancestors later than `limit`.
fn best_above(states: &mut [State], node: Node, limit: Node, path: &mut Vec<Node>) -> Node {
    let mut top = node;
    while states[top].ancestor > limit {
        path.push(top);
        top = states[top].ancestor;
    }
    while let Some(below) = path.pop() {
        let State { ancestor, best, .. } = states[top];
        if states[best].semi < states[states[below].best].semi {
            states[below].best = best;
        }
        states[below].ancestor = ancestor;
        top = below;
    }
    states[node].best
}

/// The place of each node of `search`.
pub(crate) fn dominator_tree(search: &Search) -> Vec<Dominance> {
    let start = |(node, &ancestor)| State {
        semi: node,
        ancestor,
        best: node,
        first_waiting: 0,
        next_waiting: 0,
    };
    let mut states: Vec<State> = search.parents.iter().enumerate().map(start).collect();
    let mut tree = vec![Dominance { parent: 0, subtree: 0..1 }; states.len()];
    let path = &mut Vec::new();

    for node in (0..states.len()).rev() {
        let mut waiting = states[node].first_waiting;
        while waiting != 0 {
            let best = best_above(&mut states, waiting, node, path);
            tree[waiting].parent = if states[best].semi < node { best } else { node };
            waiting = states[waiting].next_waiting;
        }
        let mut semi = search.parents[node];
        for &from in search.predecessors(node) {
            let best = if from > node { best_above(&mut states, from, node, path) } else { from };
            semi = semi.min(states[best].semi);
        }
        states[node].semi = semi;
        states[node].next_waiting = std::mem::replace(&mut states[semi].first_waiting, node);
    }
    for node in 1..tree.len() {
        if tree[node].parent != states[node].semi {
            tree[node].parent = tree[tree[node].parent].parent;
        }
    }
    number_subtrees(&mut tree);
    tree
}

/// A parent is an earlier node than its children, so two plain loops do the work of a walk.
fn number_subtrees(tree: &mut [Dominance]) {
    // Number each subtree relative to its parent...
    for node in (1..tree.len()).rev() {
        let Dominance { parent, subtree: Range { end: size, .. } } = tree[node];
        let offset = tree[parent].subtree.end;
        tree[node].subtree = offset..offset + size;
        tree[parent].subtree.end += size;
    }
    // ...and then relative to the root.
    for node in 1..tree.len() {
        let base = tree[tree[node].parent].subtree.start;
        tree[node].subtree.start += base;
        tree[node].subtree.end += base;
    }
}
