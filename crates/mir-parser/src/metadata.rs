//! Metadata: checks its words and references, and decodes the few attachments that make promises.

use std::borrow::Cow;

use mir_grammar::tree::{Attachment, Item, Metadata, MetadataKind, Run, Suffix, Typed, ValueKind};
use mir_grammar::{Parser, Phrase, Span};
use mir_ir::{Int, Promises, Type, respell};
use smallvec::SmallVec;

use crate::lower::{Lower, Result};
use crate::names::is_bare;
use crate::words::{self, Place};

/// A node is parsed again for each instruction that needs it, so a longer one goes unread.
const LONGEST_DECODED_NODE: u32 = 1024;

impl<'r> Lower<'r> {
    /// Checks metadata in which no value of a function may stand.
    pub(crate) fn check_metadata(&mut self, node: &Metadata) -> Result<()> {
        let mut locals = Vec::new();
        self.check_with_locals(node, &mut locals)?;
        locals.first().map_or(Ok(()), |local| self.typed_constant(local).map(drop))
    }

    /// Checks the node of an attachment, and spells it.
    #[inline]
    pub(crate) fn attached(&mut self, &Attachment { node, .. }: &Attachment) -> Result<&'r str> {
        match node.kind {
            MetadataKind::Reference => self.definition_of(node.at).map(|_| self.text(node.at)),
            _ => self.check_metadata(node).map(|()| self.spell(node.at)),
        }
    }

    /// Checks metadata, and leaves the values of the function that it names to the caller.
    pub(crate) fn check_with_locals<'a>(
        &mut self,
        node: &Metadata<'a>,
        locals: &mut impl Extend<Typed<'a>>,
    ) -> Result<()> {
        let members = match node.kind {
            MetadataKind::Reference => return self.definition_of(node.at).map(drop),
            MetadataKind::String | MetadataKind::Scalar => return Ok(()),
            MetadataKind::Word if words::is_debug_constant(self.text(node.at)) => return Ok(()),
            MetadataKind::Word => {
                return Err(self.not_among(
                    node.at,
                    "constant of debug information",
                    words::DEBUG_CONSTANTS,
                ));
            }
            MetadataKind::Value(typed) if matches!(typed.value.kind, ValueKind::Local) => {
                locals.extend([typed]);
                return Ok(());
            }
            MetadataKind::Value(typed) => return self.typed_constant(&typed).map(drop),
            MetadataKind::Field { name, value } => {
                self.check_word(Place::Field, name, self.text(name).trim_end_matches(':'))?;
                return self.check_with_locals(value, locals);
            }
            MetadataKind::Tuple(members) => members,
            MetadataKind::Specialised { name, fields } => {
                self.check_word(Place::Node, name, &self.text(name)[1..])?;
                fields
            }
        };
        members.iter().try_for_each(|member| self.check_with_locals(member, locals))
    }

    /// The item that defines a node like `!7`.
    fn definition_of(&self, reference: Run) -> Result<Span> {
        let text = self.text(reference);
        let found = text[1..].parse().ok().and_then(|number| self.tables.nodes.get(number));
        found.map_or_else(|| self.fail(reference, format!("there is no metadata `{text}`")), Ok)
    }

    /// The members of a tuple, or of the one that `node` refers to, and what to read them with.
    fn members<'a, 'p: 'r>(
        &self,
        node: &'a Metadata<'a>,
        parser: &mut Parser<'p>,
    ) -> (Lower<'r>, &'a [&'a Metadata<'a>])
    where
        'r: 'a,
    {
        let (places, members) = match node.kind {
            MetadataKind::Tuple(members) => (self.places, members),
            MetadataKind::Reference
                if let Ok(item) = self.definition_of(node.at)
                    && item.end - item.start <= LONGEST_DECODED_NODE
                    && let Ok(Phrase { tree: Item::Metadata { node, .. }, places }) =
                        parser.item(item, self.bump)
                    && let MetadataKind::Tuple(members) = node.kind =>
            {
                (places, members)
            }
            _ => (self.places, &[][..]),
        };
        (Lower { places, ..Lower::new(self.tables, self.bump) }, members)
    }

    /// The members of a tuple that holds only integers of this width.
    fn integers<'p: 'r>(
        &self,
        node: &Metadata,
        width: u32,
        parser: &mut Parser<'p>,
    ) -> Option<Vec<Int>> {
        let (mut lower, members) = self.members(node, parser);
        let integer = |member: &&Metadata| match member.kind {
            MetadataKind::Value(typed) => {
                let (ty, constant) = lower.typed_constant(&typed).ok()?;
                constant.as_int().filter(|_| ty == Type::Int(width)).cloned()
            }
            _ => None,
        };
        members.iter().map(integer).collect()
    }

    /// Whether the options of a loop include `mustprogress`.
    fn demands_progress<'p: 'r>(&self, node: &Metadata, parser: &mut Parser<'p>) -> bool {
        let (lower, members) = self.members(node, parser);
        // A node describes a loop only if it starts with itself.
        let [itself, options @ ..] = members else { return false };
        lower.text(itself.at) == self.text(node.at)
            && options.iter().any(|option| lower.is_progress_option(option, parser))
    }

    fn is_progress_option<'p: 'r>(&self, option: &Metadata, parser: &mut Parser<'p>) -> bool {
        const PROGRESS: &str = "!\"llvm.loop.mustprogress\"";
        /// Room for that name in a tuple, with any likely spacing.
        const LONGEST_OPTION: usize = 128;
        let text = match option.kind {
            MetadataKind::Reference if let Ok(item) = self.definition_of(option.at) => {
                item.of(self.tables.text)
            }
            _ => self.text(option.at),
        };
        // Parsing each option for each loop would cost more than the text is long.
        if text.len() > LONGEST_OPTION || !text.contains(PROGRESS) {
            return false;
        }
        let (lower, members) = self.members(option, parser);
        matches!(members, [name] if lower.text(name.at) == PROGRESS)
    }

    /// The attachments among `suffixes`, in order. Of several with one name, only the last counts,
    /// and the others are checked here.
    pub(crate) fn attachments<'a>(
        &mut self,
        suffixes: &'a [Suffix<'a>],
    ) -> Result<SmallVec<[&'a Attachment<'a>; 4]>> {
        let mut found = SmallVec::<[&Attachment; _]>::new();
        for suffix in suffixes.iter().rev() {
            if let Suffix::Attachment(attachment) = *suffix {
                self.check_spelling(attachment.name)?;
                found.push(attachment);
            }
        }
        if found.len() > 1 {
            found.sort_by_key(|it| self.text(it.name));
            for [later, earlier] in found.array_windows() {
                if self.text(later.name) == self.text(earlier.name) {
                    self.attached(earlier)?;
                }
            }
            found.dedup_by_key(|it| self.text(it.name));
            found.sort_by_key(|it| it.name.start);
        }
        Ok(found)
    }

    /// An attachment is known by its text, so no escape may hide a name like `!range`.
    pub(crate) fn check_spelling(&self, name: Run) -> Result<()> {
        match respell(&self.text(name)[1..]) {
            Cow::Owned(plain) if is_bare(&plain) => {
                self.fail(name, format!("write this name without escapes, as `!{plain}`"))
            }
            _ => Ok(()),
        }
    }

    /// Adds what an attachment says of an instruction whose result has type `ty`.
    pub(crate) fn decode<'p: 'r>(
        &self,
        attachment: &Attachment,
        ty: Type,
        promises: &mut Option<Promises>,
        parser: &mut Parser<'p>,
    ) {
        let mut size =
            || self.integers(attachment.node, 64, parser).and_then(|sizes| sizes.first()?.to_u64());
        match (self.text(attachment.name), ty) {
            ("!noundef", _) => promises.get_or_insert_default().noundef = true,
            ("!nonnull", Type::Ptr(_)) => promises.get_or_insert_default().nonnull = true,
            ("!align", Type::Ptr(_)) if let Some(align) = size() => {
                promises.get_or_insert_default().align = align
            }
            ("!dereferenceable", Type::Ptr(_)) => {
                let promises = promises.get_or_insert_default();
                (promises.dereferenceable, promises.noundef) = (size().unwrap_or(0), true);
            }
            ("!range", Type::Int(width))
                if let Some(bounds) = self.integers(attachment.node, width, parser)
                    && let (pairs @ [_, ..], []) = bounds.as_chunks()
                    && pairs.iter().all(|[low, high]| low != high) =>
            {
                let promises = promises.get_or_insert_default();
                // A `range` attribute holds as well, but there is room for only one of them.
                promises.has_unmodelled |= !promises.ranges.is_empty();
                promises.ranges = pairs.iter().cloned().map(Into::into).collect();
            }
            ("!align" | "!dereferenceable_or_null" | "!fpmath" | "!nofree" | "!range", _) => {
                promises.get_or_insert_default().has_unmodelled = true
            }
            ("!llvm.loop", _) if self.demands_progress(attachment.node, parser) => {
                promises.get_or_insert_default().must_progress = true
            }
            _ => {}
        }
    }
}
