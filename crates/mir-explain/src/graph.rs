//! The control-flow graph, as data for the page and as Graphviz text.

use std::fmt::Write;

use mir_ir::{Block, Function, Inst};
use mir_ssa::{Flow, Loop};
use serde::Serialize;

/// A reachable block. Blocks refer to each other by their place in reverse post-order.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Node {
    name: String,
    successors: Vec<u32>,
    /// Whether the successors are those for true and for false.
    conditional: bool,
    idom: Option<u32>,
    /// The header of the innermost loop around it, which may be itself.
    header: Option<u32>,
    /// For a header, that of the next loop around it.
    parent: Option<u32>,
}

pub(crate) fn nodes(flow: &Flow) -> Vec<Node> {
    let (function, names) = (flow.function(), flow.function().names());
    let header = |l: Loop| flow.position(flow.header(l));
    let node = |&block: &Block| Node {
        name: names.block(block),
        successors: function.successors(block).iter().map(|&to| flow.position(to)).collect(),
        conditional: is_conditional(function, block),
        idom: flow.idom(block).map(|idom| flow.position(idom)),
        header: flow.loop_of(block).map(header),
        parent: flow.loop_headed_by(block).and_then(|l| flow.parent(l)).map(header),
    };
    flow.order().iter().map(node).collect()
}

/// The reachable blocks of `function` for Graphviz, with loops as clusters and back edges dashed.
pub fn dot_cfg(function: &Function) -> String {
    let (flow, names) = (Flow::new(function), function.names());
    let mut out = format!("digraph \"@{}\" {{\n", escaped(function.name()));
    out += "  node [shape=box, fontname=monospace];\n";
    let mut open: Vec<Loop> = Vec::new();
    for (id, &block) in flow.order().iter().enumerate() {
        while open.pop_if(|&mut l| !flow.contains(l, block)).is_some() {
            out += "  }\n";
        }
        let name = escaped(&names.block(block));
        if let Some(l) = flow.loop_headed_by(block) {
            _ = writeln!(out, "  subgraph cluster_{id} {{ label=\"loop {name}\"; style=rounded;");
            open.push(l);
        }
        let lines = function.insts(block).map(|(value, _)| escaped(&names.inst(value)));
        let lines: String = lines.map(|line| format!("  {line}\\l")).collect();
        _ = writeln!(out, "  b{id} [label=\"{}:\\l{lines}\"];", &name[1..]);
    }
    out += &"  }\n".repeat(open.len());
    for (id, &block) in flow.order().iter().enumerate() {
        for (index, &to) in function.successors(block).iter().enumerate() {
            let label = if is_conditional(function, block) { ["true", "false"][index] } else { "" };
            let style = if flow.dominates(to, block) { "dashed" } else { "solid" };
            let to = flow.position(to);
            _ = writeln!(out, "  b{id} -> b{to} [label=\"{label}\", style={style}];");
        }
    }
    out + "}\n"
}

fn is_conditional(function: &Function, block: Block) -> bool {
    matches!(function.terminator(block), Some((_, Inst::Branch(..))))
}

/// `text` for a quoted label, where Graphviz reads backslashes and HTML entities.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l")
}
