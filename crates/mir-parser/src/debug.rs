//! Debug information, decoded on demand: from an instruction's `!dbg !12` to `sum.c:4:9`.

use mir_grammar::tree::{Item, MetadataKind};
use mir_grammar::{Bump, Parser, Phrase, Span};
use mir_ir::unescape;
use rustc_hash::FxHashMap;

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
        let [line, column, scope] = self.fields(location, ["line:", "column:", "scope:"]);
        let [file] = self.fields(scope?, ["file:"]);
        let [name] = self.fields(file?, ["filename:"]);
        let (name, line) = (unescape(name?.trim_matches('"')), line.filter(|&line| line != "0")?);
        let name = String::from_utf8_lossy(&name).replace(upsets_a_line, "\u{FFFD}");
        Some(match column {
            Some(column) => format!("{name}:{line}:{column}"),
            None => format!("{name}:{line}"),
        })
    }

    /// The text of some fields of the node `name`.
    fn fields<const N: usize>(&self, name: &str, keys: [&str; N]) -> [Option<&'t str>; N] {
        let bump = Bump::new();
        let item =
            self.nodes.get(name).map(|&span| Parser::new(self.text, &bump).item(span, &bump));
        let Some(Ok(Phrase { tree: Item::Metadata { node, .. }, places })) = item else {
            return [None; N];
        };
        let MetadataKind::Specialised { fields, .. } = node.kind else { return [None; N] };
        keys.map(|key| {
            fields.iter().find_map(|field| match field.kind {
                MetadataKind::Field { name, value } if places.of(name).of(self.text) == key => {
                    Some(places.of(value.at).of(self.text))
                }
                _ => None,
            })
        })
    }
}

/// Whether `character` steers a terminal, or changes the direction of the text after it.
fn upsets_a_line(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
