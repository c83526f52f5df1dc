//! The dominator tree, its frontiers and the loops as text, in LLVM's layout.

use std::fmt::{self, Write};

use mir_ir::{Block, BlockMap};

use crate::Flow;

impl Flow<'_> {
    /// For each block, where its dominance ends: the blocks that it does not strictly dominate,
    /// though it dominates one of their predecessors. Each list is sorted by position.
    pub fn frontiers(&self) -> BlockMap<Vec<Block>> {
        let mut frontiers = BlockMap::<Vec<Block>>::default();
        for &join in self.order() {
            for &from in self.predecessors(join) {
                let above = std::iter::successors(Some(from), |&block| self.idom(block));
                for block in above.take_while(|&block| Some(block) != self.idom(join)) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                }
            }
        }
        frontiers
    }

    /// Writes the dominator tree: each block under its parent, with the times at which a walk of
    /// the tree enters and leaves it.
    #[doc(hidden)]
    pub fn write_dominators(&self, out: &mut impl Write) -> fmt::Result {
        let (function, names) = (self.function(), self.function().printed_names());
        writeln!(out, "DominatorTree for function: {}", function.name())?;
        writeln!(out, "{:=<29}{:-<32}\nInorder Dominator Tree: ", "", "")?;
        let mut sizes = BlockMap::filled(1, function.block_capacity());
        for &block in self.order().iter().rev() {
            sizes[block] += self.dominated(block).iter().map(|&child| sizes[child]).sum::<usize>();
        }
        let (mut stack, mut entered) = (vec![(function.entry(), 0)], 0);
        while let Some((block, level)) = stack.pop() {
            let (name, start) = (names.block(block), 2 * entered - level);
            let (indent, end) = ("  ".repeat(level + 1), start + 2 * sizes[block] - 1);
            writeln!(out, "{indent}[{}] {name} {{{start},{end}}} [{level}]", level + 1)?;
            stack.extend(self.dominated(block).iter().rev().map(|&child| (child, level + 1)));
            entered += 1;
        }
        writeln!(out, "Roots: {} ", names.block(function.entry()))
    }

    /// Writes each block's dominance frontier.
    #[doc(hidden)]
    pub fn write_frontiers(&self, out: &mut impl Write) -> fmt::Result {
        let (names, frontiers) = (self.function().printed_names(), self.frontiers());
        writeln!(out, "DominanceFrontier for function: {}", self.function().name())?;
        for &block in self.order() {
            write!(out, "  DomFrontier for BB {} is:\t", names.block(block))?;
            frontiers[block].iter().try_for_each(|&join| write!(out, " {}", names.block(join)))?;
            writeln!(out)?;
        }
        Ok(())
    }

    /// Writes each loop with its blocks, under the loop around it.
    #[doc(hidden)]
    pub fn write_loops(&self, out: &mut impl Write) -> fmt::Result {
        let (function, names) = (self.function(), self.function().printed_names());
        writeln!(out, "Loop info for function '{}':", function.name())?;
        for l in self.loops() {
            let (header, depth) = (self.header(l), self.depth(l));
            write!(out, "{}Loop at depth {depth} containing: ", "    ".repeat(depth as usize - 1))?;
            for &block in self.blocks(l) {
                let successors = function.successors(block);
                let marks = [
                    ("<header>", block == header),
                    ("<latch>", successors.contains(&header)),
                    ("<exiting>", successors.iter().any(|&to| !self.contains(l, to))),
                ];
                write!(out, "{}{}", if block == header { "" } else { "," }, names.block(block))?;
                marks.iter().filter(|mark| mark.1).try_for_each(|mark| out.write_str(mark.0))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
