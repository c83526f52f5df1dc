//! The loop forest.
//!
//! An edge from a *latch* to a *header* that dominates it is a back edge. The header's loop is every
//! block that reaches one of its latches without passing through it. Two loops are disjoint or
//! nested. A cycle with two ways in has no header: it is *irreducible*, and is not a loop.
//!
//! ```text
//! preheader -> header <------+       position   0  preheader
//!               |    \       |                  1  header  -+
//!               |     body -> latch             2  body     | the loop is 1..4
//!              exit                             3  latch   -+
//!                                               4  exit
//! ```
//!
//! Blocks are laid out so that each loop is a range of positions, which makes membership a
//! comparison however deep the nest.

use std::ops::Range;
use std::sync::OnceLock;

use mir_ir::{Block, Id, IdMap, Inst};

use crate::Flow;
use crate::dominators::Dominance;
use crate::groups::Groups;
use crate::search::{Node, Search};

/// A loop of one [`Flow`]. Loops compare as the positions of their headers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);

impl Id for Loop {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A table with an entry for every loop.
pub type LoopMap<T> = IdMap<Loop, T>;

#[derive(Debug)]
struct LoopFacts {
    header: Block,
    positions: Range<u32>,
    parent: Option<Loop>,
    depth: u32,
    has_irreducible_cycle: bool,
}

#[derive(Debug)]
pub(crate) struct Forest {
    loops: Vec<LoopFacts>,
    children: Groups<Loop>,
    is_irreducible: bool,
    latches: OnceLock<Groups<Block>>,
    /// Made on demand, since an edge that leaves many loops is listed for each.
    exit_edges: OnceLock<Groups<(Block, Block)>>,
}

/// How a node sits in the forest.
#[derive(Clone, Copy)]
struct Nesting {
    /// The header of the innermost loop around the node, other than its own.
    around: Option<Node>,
    /// A step towards the outermost such header found so far, or the node itself.
    outer: Node,
    /// The blocks and loops that the node stands for: its whole loop if it is a header.
    blocks: u32,
    loops: u32,
}

/// Finds the loops inside out. A finished loop counts as its header, so no block is visited twice.
fn nest(search: &Search, tree: &[Dominance]) -> Vec<Nesting> {
    let alone = |node| Nesting { around: None, outer: node, blocks: 1, loops: 0 };
    let mut nodes: Vec<Nesting> = (0..tree.len()).map(alone).collect();
    let mut pending: Vec<Node> = Vec::new();
    let mut headers = Vec::from_iter(search.retreating.iter().map(|&(_, target)| target));
    headers.sort_unstable();
    headers.dedup();
    for header in headers.into_iter().rev() {
        let is_latch = |&&from: &&Node| tree[header].dominates(&tree[from]);
        pending.extend(search.predecessors(header).iter().filter(is_latch));
        nodes[header].loops = u32::from(!pending.is_empty());
        while let Some(mut node) = pending.pop() {
            while nodes[node].outer != node {
                nodes[node].outer = nodes[nodes[node].outer].outer;
                node = nodes[node].outer;
            }
            if node != header {
                (nodes[node].around, nodes[node].outer) = (Some(header), header);
                nodes[header].blocks += nodes[node].blocks;
                nodes[header].loops += nodes[node].loops;
                pending.extend(search.predecessors(node));
            }
        }
    }
    nodes
}

impl Forest {
    /// The loops, and for each node its position and its innermost loop.
    pub fn new(search: &Search, tree: &[Dominance]) -> (Forest, Vec<(u32, Option<Loop>)>) {
        let nodes = nest(search, tree);
        let mut places = vec![(0, None); nodes.len()];
        let mut loops = Vec::new();
        // The next free position and loop number: inside each header's loop, and last outside all.
        let mut free = vec![(0, 0); nodes.len() + 1];
        for &node in search.post_order.iter().rev() {
            let nesting = nodes[node];
            let room = &mut free[nesting.around.unwrap_or(nodes.len())];
            let (position, number) = *room;
            *room = (position + nesting.blocks, number + nesting.loops);
            let parent = nesting.around.and_then(|header| places[header].1);
            places[node] = (position, if nesting.loops > 0 { Some(Loop(number)) } else { parent });
            if nesting.loops > 0 {
                free[node] = (position + 1, number + 1);
                let positions = position..position + nesting.blocks;
                loops.push(LoopFacts {
                    header: search.blocks[node],
                    positions,
                    parent,
                    depth: 1,
                    has_irreducible_cycle: false,
                });
            }
        }
        loops.sort_unstable_by_key(|facts| facts.positions.start);

        let mut pairs = Vec::new();
        for number in 0..loops.len() {
            if let Some(parent) = loops[number].parent {
                loops[number].depth += loops[parent.index()].depth;
                pairs.push((parent.0, Loop(number as u32)));
            }
        }
        let mut is_irreducible = false;
        for &(from, to) in &search.retreating {
            if !tree[to].dominates(&tree[from]) {
                is_irreducible = true;
                let mut around = nodes[to].around.and_then(|header| places[header].1);
                while let Some(facts) = around.map(|around| &mut loops[around.index()]) {
                    let known = std::mem::replace(&mut facts.has_irreducible_cycle, true);
                    around = facts.parent.filter(|_| !known);
                }
            }
        }
        let children = Groups::new(loops.len(), &pairs);
        let (latches, exit_edges) = Default::default();
        (Forest { loops, children, is_irreducible, latches, exit_edges }, places)
    }
}

impl Flow<'_> {
    #[inline]
    fn facts(&self, l: Loop) -> &LoopFacts {
        &self.tables.forest.loops[l.index()]
    }

    /// Every loop by the position of its header, so each comes before those inside it.
    pub fn loops(
        &self,
    ) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + Clone + use<> {
        (0..self.tables.forest.loops.len() as u32).map(Loop)
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.tables.facts[block].innermost
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block).filter(|&l| self.header(l) == block)
    }

    /// The only block by which `l` is entered.
    #[inline]
    pub fn header(&self, l: Loop) -> Block {
        self.facts(l).header
    }

    /// The loop directly around `l`.
    #[inline]
    pub fn parent(&self, l: Loop) -> Option<Loop> {
        self.facts(l).parent
    }

    /// The loops that hold `block`, from the innermost outwards.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.loop_of(block), |&l| self.parent(l))
    }

    /// The loops directly inside `l`, in order.
    pub fn children(&self, l: Loop) -> &[Loop] {
        &self.tables.forest.children[l.0]
    }

    /// How many loops enclose `l`, itself included.
    #[inline]
    pub fn depth(&self, l: Loop) -> u32 {
        self.facts(l).depth
    }

    /// The blocks of `l` and of the loops inside it: a slice of [`Flow::order`].
    #[inline]
    pub fn blocks(&self, l: Loop) -> &[Block] {
        let Range { start, end } = self.facts(l).positions;
        &self.order()[start as usize..end as usize]
    }

    /// The positions of the loop that `block` heads; if it heads none, the empty range at its own.
    pub(crate) fn own_loop(&self, block: Block) -> Range<u32> {
        let position = self.position(block);
        self.loop_headed_by(block).map_or(position..position, |l| self.facts(l).positions.clone())
    }

    /// The latest block with an edge back to `block` that is no back edge of a loop.
    pub(crate) fn last_irreducible_source(&self, block: Block) -> Option<Block> {
        let last = self.predecessors(block).last().copied();
        last.filter(|&from| self.position(from) >= self.own_loop(block).end)
    }

    /// Whether `block` is in `l` or in a loop inside it.
    #[inline]
    pub fn contains(&self, l: Loop, block: Block) -> bool {
        self.facts(l).positions.contains(&self.position(block))
    }

    /// Whether some loop holds `from` but not `to`.
    #[inline]
    pub fn leaves_loop(&self, from: Block, to: Block) -> bool {
        self.loop_of(from).is_some_and(|l| !self.contains(l, to))
    }

    /// Whether `inner` is `outer` or lies inside it.
    #[inline]
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        self.facts(outer).positions.contains(&self.facts(inner).positions.start)
    }

    /// The blocks of `l` with an edge to its header, by position.
    pub fn latches(&self, l: Loop) -> &[Block] {
        &self.tables.forest.latches.get_or_init(|| self.find_latches())[l.0]
    }

    fn find_latches(&self) -> Groups<Block> {
        let mut pairs = Vec::with_capacity(self.loops().len());
        for l in self.loops() {
            let sources = self.predecessors(self.header(l)).iter();
            pairs.extend(sources.filter(|&&from| self.contains(l, from)).map(|&from| (l.0, from)));
        }
        Groups::new(self.loops().len(), &pairs)
    }

    /// Whether every latch of `l` is marked `llvm.loop.mustprogress`.
    #[doc(hidden)]
    pub fn promises_progress(&self, l: Loop) -> bool {
        let function = self.function();
        self.latches(l).iter().all(|&latch| {
            let branch = function.terminator(latch);
            branch.is_some_and(|(branch, _)| function.promises(branch).must_progress)
        })
    }

    /// The only latch.
    pub fn latch(&self, l: Loop) -> Option<Block> {
        if let [latch] = *self.latches(l) { Some(latch) } else { None }
    }

    /// The only predecessor of the header that is outside `l`.
    pub fn entering(&self, l: Loop) -> Option<Block> {
        let sources = self.predecessors(self.header(l));
        (sources.len() == self.latches(l).len() + 1).then(|| sources[0])
    }

    /// The entering block, if it ends in a plain jump: what stands there runs once before `l`.
    pub fn preheader(&self, l: Loop) -> Option<Block> {
        let jumps =
            |&block: &Block| matches!(self.function().terminator(block), Some((_, Inst::Jump(_))));
        self.entering(l).filter(jumps)
    }

    /// The edges that leave `l`, once each, by the position of their source and then their target.
    pub fn exit_edges(&self, l: Loop) -> &[(Block, Block)] {
        &self.tables.forest.exit_edges.get_or_init(|| self.find_exit_edges())[l.0]
    }

    fn find_exit_edges(&self) -> Groups<(Block, Block)> {
        let (mut pairs, mut targets) = (Vec::new(), Vec::new());
        for &from in self.order() {
            let Some(innermost) = self.loop_of(from) else { continue };
            let successors = self.function().successors(from).iter().copied();
            targets.extend(successors.filter(|&to| !self.contains(innermost, to)));
            targets.sort_unstable_by_key(|&to| self.position(to));
            targets.dedup();
            for to in targets.drain(..) {
                let left = self.loops_around(from).take_while(|&l| !self.contains(l, to));
                pairs.extend(left.map(|l| (l.0, (from, to))));
            }
        }
        Groups::new(self.loops().len(), &pairs)
    }

    /// Whether `exit` is reached only from inside `l`.
    pub fn is_dedicated_exit(&self, l: Loop, exit: Block) -> bool {
        let sources = self.predecessors(exit);
        [sources.first(), sources.last()].into_iter().flatten().all(|&from| self.contains(l, from))
    }

    /// Whether the values of `l` leave it only through the phis of dedicated exits. LCSSA form does
    /// not promise that, as no phi can hold a token.
    pub fn is_closed(&self, l: Loop) -> bool {
        let function = self.function();
        let values = self.blocks(l).iter().flat_map(|&block| function.insts(block));
        values.flat_map(|(value, _)| self.users(value)).all(|&user| {
            function.block_of(user).is_some_and(|home| {
                self.contains(l, home)
                    || function.phi(user).is_some() && self.is_dedicated_exit(l, home)
            })
        })
    }

    /// Whether `l` has a preheader, one latch and only dedicated exits.
    pub fn is_simple(&self, l: Loop) -> bool {
        self.preheader(l).is_some()
            && self.latch(l).is_some()
            && self.exit_edges(l).iter().all(|&(_, exit)| self.is_dedicated_exit(l, exit))
    }

    /// Whether some cycle of the function is not a loop.
    pub fn is_irreducible(&self) -> bool {
        self.tables.forest.is_irreducible
    }

    /// Whether a cycle that is not a loop lies inside `l`, at any depth.
    pub fn has_irreducible_cycle(&self, l: Loop) -> bool {
        self.facts(l).has_irreducible_cycle
    }
}
