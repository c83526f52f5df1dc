//! Ways up the dominator tree, each with the blocks that a path down it may pass.
//!
//! ```text
//! position  0  entry       from `after` up to `loop` passes 2..3
//!           1  loop <-+    from `loop` up to `entry` passes 1..3, the whole loop
//!           2  latch -+    from `after` up to `entry` passes 1..3 too
//!           3  after
//! ```
//!
//! Only a retreating edge leads to an earlier position. So a path from a dominator to a block, that
//! does not come to the dominator again, goes no further than the end of a cycle around some block
//! of the tree between them.
//!
//! Each block has a step to its immediate dominator, and a leap whose length is a skew-binary number:
//! two leaps of one length and a step make the next. Any dominator is then O(log n) moves away.

use std::ops::Range;

use mir_ir::Block;

use crate::Flow;

/// A way from a block up to one of its dominators.
#[derive(Clone)]
pub(crate) struct Climb {
    pub to: Block,
    /// The positions that a path may pass after it last leaves `to`, until it last enters the block.
    pub passes: Range<u32>,
    height: u32,
}

/// By position, the leap and the step of each block but the entry.
pub(crate) struct Ladder(Vec<Option<[Climb; 2]>>);

impl Ladder {
    pub fn new(flow: &Flow) -> Ladder {
        let mut ladder = Ladder(Vec::with_capacity(flow.order().len()));
        let mut tangles = irreducible_spans(flow).into_iter().peekable();
        for (position, &block) in (0..).zip(flow.order()) {
            tangles.next_if(|tangle| tangle.end == position);
            let tangle = tangles.peek().filter(|tangle| tangle.contains(&position));
            let end = flow.own_loop(block).end.max(tangle.map_or(0, |tangle| tangle.end));
            ladder.0.push(flow.idom(block).map(|to| {
                let step = Climb { to, passes: flow.position(to) + 1..end, height: 1 };
                [ladder.double_leap(flow, &step).unwrap_or_else(|| step.clone()), step]
            }));
        }
        ladder
    }

    /// `step` and the two leaps after it, if they are of one length.
    fn double_leap(&self, flow: &Flow, step: &Climb) -> Option<Climb> {
        let [first, _] = self.climbs(flow, step.to)?;
        let [second, _] = self.climbs(flow, first.to)?;
        let end = step.passes.end.max(first.passes.end).max(second.passes.end);
        let (passes, height) = (second.passes.start..end, 2 * first.height + 1);
        (first.height == second.height).then_some(Climb { to: second.to, passes, height })
    }

    /// The ways up from `block`, the longer first. The entry has none, nor has an unreachable block.
    pub fn climbs(&self, flow: &Flow, block: Block) -> Option<&[Climb; 2]> {
        self.0.get(flow.position(block) as usize)?.as_ref()
    }
}

/// The positions that irreducible edges go back over, in order, joined where they overlap. An edge
/// out of a loop may follow any part of that loop, so it spans the whole.
fn irreducible_spans(flow: &Flow) -> Vec<Range<u32>> {
    let mut spans = Vec::<Range<u32>>::new();
    for &block in flow.order().iter().filter(|_| flow.is_irreducible()) {
        let Some(from) = flow.last_irreducible_source(block) else { continue };
        let left = flow.loops_around(from).take_while(|&l| !flow.contains(l, block)).last();
        let end = left.map_or(flow.position(from) + 1, |l| flow.own_loop(flow.header(l)).end);
        match spans.last_mut().filter(|last| last.contains(&flow.position(block))) {
            Some(last) => last.end = last.end.max(end),
            None => spans.push(flow.position(block)..end),
        }
    }
    spans
}
