//! Debug information, decoded on demand: from an instruction's `!dbg !12` to `sum.c:4:9`.

use std::iter::successors;

use mir_grammar::tree::{Item, MetadataKind, Run};
use mir_grammar::{Bump, Parser, Phrase, Span};
use mir_ir::unescape;
use rustc_hash::FxHashMap;

/// How many inlined calls are followed outwards. Nothing keeps metadata from forming a cycle.
const MAX_INLINED: usize = 32;

/// The metadata nodes of a module's text, by name.
#[derive(Debug)]
pub struct DebugInfo<'t> {
    text: &'t str,
    nodes: FxHashMap<&'t str, Span>,
}

impl<'t> DebugInfo<'t> {
    /// Finds the nodes of `text`, and parses none yet.
    pub fn new(text: &'t str) -> Self {
        let node = |piece: mir_grammar::Piece| {
            let name = piece.span.of(text).split_once('=')?.0.trim_end();
            name.starts_with('!').then_some((name, piece.span))
        };
        Self { text, nodes: mir_grammar::pieces(text).into_iter().filter_map(node).collect() }
    }

    /// The file, line and column that a [`Function::location`](mir_ir::Function::location) names.
    pub fn position(&self, location: &str) -> Option<String> {
        let (line, column) = self.place(location)?;
        let [scope] = self.fields(location, ["scope:"]);
        let [file] = self.fields(scope?, ["file:"]);
        let [name] = self.fields(file?, ["filename:"]);
        let name = unescape(name?.trim_matches('"'));
        let name = String::from_utf8_lossy(&name).replace(upsets_a_line, "\u{FFFD}");
        Some(match column {
            Some(column) => format!("{name}:{line}:{column}"),
            None => format!("{name}:{line}"),
        })
    }

    /// The location at which a loop starts. Its `!llvm.loop` node names that right after itself.
    #[doc(hidden)]
    pub fn loop_start(&self, node: &str) -> Option<&'t str> {
        let start = self.read(node, |kind, text| match kind {
            MetadataKind::Tuple([_, start, ..]) => Some(text(start.at)),
            _ => None,
        });
        start.filter(|start| self.position(start).is_some())
    }

    /// The first of `locations` in the source, as seen from the innermost function that holds them and
    /// their `neighbours`: what was inlined into that function stands at its call.
    #[doc(hidden)]
    pub fn earliest(&self, locations: &[&'t str], neighbours: &[&'t str]) -> Option<&'t str> {
        let [stacks, others] = [locations, neighbours].map(|all| {
            let placed = all.iter().filter(|it| self.place(it).is_some());
            Vec::from_iter(placed.map(|it| self.call_stack(it)))
        });
        let first = stacks.first()?;
        let is_shared = |&depth: &usize| {
            let mut all = stacks.iter().chain(&others);
            all.all(|stack| depth + 1 < stack.len() && stack[depth] == first[depth])
        };
        let depth = (0..).take_while(is_shared).count();
        let placed = stacks.iter().filter_map(|it| Some((self.place(it[depth])?, it[depth])));
        placed.min().map(|(_, location)| location)
    }

    /// The calls through which `location` was inlined, the outermost first, and then itself.
    fn call_stack(&self, location: &'t str) -> Vec<&'t str> {
        let call = |&inlined: &&str| self.fields(inlined, ["inlinedAt:"])[0];
        let mut stack = Vec::from_iter(successors(Some(location), call).take(MAX_INLINED));
        stack.reverse();
        stack
    }

    /// The line and column of `location`. Line 0 is no line.
    fn place(&self, location: &str) -> Option<(u32, Option<u32>)> {
        let [line, column] = self.fields(location, ["line:", "column:"]).map(|it| it?.parse().ok());
        Some((line.filter(|&line| line != 0)?, column))
    }

    /// The text of some fields of the node `name`.
    fn fields<const N: usize>(&self, name: &str, keys: [&str; N]) -> [Option<&'t str>; N] {
        let found = self.read(name, |kind, text| {
            let MetadataKind::Specialised { fields, .. } = kind else { return None };
            Some(keys.map(|key| {
                fields.iter().find_map(|field| match field.kind {
                    MetadataKind::Field { name, value } if text(name) == key => {
                        Some(text(value.at))
                    }
                    _ => None,
                })
            }))
        });
        found.unwrap_or([None; N])
    }

    /// Parses the node `name`, and shows `look` its tree and the way to the text of its parts.
    fn read<T>(
        &self,
        name: &str,
        look: impl FnOnce(&MetadataKind, &dyn Fn(Run) -> &'t str) -> Option<T>,
    ) -> Option<T> {
        let bump = Bump::new();
        let item = Parser::new(self.text, &bump).item(*self.nodes.get(name)?, &bump);
        let Ok(Phrase { tree: Item::Metadata { node, .. }, places }) = item else { return None };
        look(&node.kind, &|run| places.of(run).of(self.text))
    }
}

/// Whether `character` steers a terminal, or changes the direction of the text after it.
fn upsets_a_line(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
