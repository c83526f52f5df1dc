//! The first pass: decodes what functions share, so that each body can then be read alone.
//!
//! Anything may be used before it is defined, so the steps follow what depends on what: the target,
//! types, the names of globals and metadata, attribute groups, and then the globals themselves.
//! Bodies and metadata, which are most of a module, are not parsed here.

use std::borrow::Cow;
use std::sync::Arc;

use mir_grammar::tree::{self, Item, TypeKind};
use mir_grammar::{Bump, Parser, Phrase, Piece, Places, Span, Token, Tokens};
use mir_ir::{Context, Diagnostic, GlobalKind, Id, Shape, Type, respell};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::attributes::Conduct;
use crate::globals::attributes_in;
use crate::lower::{Lower, Result, defined_twice, error, fail, place};
use crate::names::{Numbered, canonical, group_number, unquoted};
use crate::words::Place;
use crate::{MAX_ERRORS, Threads, syntax, target, threads, types};

/// A name for a type that is no struct prints as that type, so a chain of them could double its
/// spelling at each step.
const LONGEST_ALIAS: usize = 4096;

/// What every part of a module can look up.
#[derive(Debug)]
pub(crate) struct Tables<'t> {
    pub text: &'t str,
    pub context: Arc<Context>,
    pub types: FxHashMap<Cow<'t, str>, Type>,
    pub groups: FxHashMap<&'t str, Conduct>,
    pub comdats: FxHashSet<Cow<'t, str>>,
    /// The item that defines each numbered node.
    pub nodes: Numbered<Span>,
    /// For each function, the names of blocks in the `blockaddress` constants that mention it.
    pub addressed_blocks: FxHashMap<Cow<'t, str>, Vec<Span>>,
    /// The items of this pass that print otherwise than they were written, by where they start.
    pub respelled: FxHashMap<u32, String>,
    /// Whether a module flag lets another library replace what this one exports.
    pub allows_interposition: bool,
}

impl<'t> Tables<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        let (context, types, groups, comdats, addressed_blocks, respelled) = Default::default();
        Self {
            text,
            context,
            types,
            groups,
            comdats,
            nodes: Numbered(Vec::new()),
            addressed_blocks,
            respelled,
            allows_interposition: false,
        }
    }

    fn context_mut(&mut self) -> &mut Context {
        Arc::get_mut(&mut self.context).expect("the context is shared only after the first pass")
    }

    fn name(&self, span: Span) -> Cow<'t, str> {
        canonical(&span.of(self.text)[1..])
    }

    /// Reads the target and the types. After an error here, other errors would only be echoes.
    pub(crate) fn read_foundations(&mut self, pieces: &[Piece]) -> Result<()> {
        let bump = Bump::new();
        let (mut layout, mut triple) = (None, Cow::Borrowed(""));
        let mut definitions = Vec::new();
        let is_wanted =
            |piece: &&Piece| piece.unclosed || matches!(piece.first, Token::Target | Token::Local);
        let mut parser = Parser::new(self.text, &bump);
        for (index, piece) in pieces.iter().enumerate().filter(|(_, piece)| is_wanted(piece)) {
            let refusal = |fault| match pieces[..index] {
                // Without its `{`, the lines of a body are taken for types.
                [.., Piece { first: Token::Define, braces: None, span, .. }]
                    if piece.first == Token::Local =>
                {
                    syntax::no_body(Span { end: span.start + "define".len() as u32, ..span }).into()
                }
                _ => syntax::refusal(self.text, piece.span, fault),
            };
            let Phrase { tree, places } = parser.item(piece.span, &bump).map_err(refusal)?;
            match *tree {
                Item::Target { key, value } => match places.of(key).of(self.text) {
                    "datalayout" => layout = Some(places.of(value)),
                    "triple" => triple = unquoted(places.of(value).of(self.text)),
                    _ => {
                        let lower = Lower { places, ..Lower::new(self, &bump) };
                        return Err(lower.not_among(
                            key,
                            "property of a target",
                            "datalayout triple",
                        ));
                    }
                },
                Item::Type { name, body } => {
                    definitions.push(TypeDefinition { span: piece.span, places, name, body })
                }
                _ => {}
            }
        }
        let written = layout.map(|layout| unquoted(layout.of(self.text))).unwrap_or_default();
        let parsed = target::layout(&written, &triple).parse();
        let parsed =
            parsed.or_else(|fault| fail(layout.unwrap_or(pieces[0].span), format!("{fault}")))?;
        self.context = Arc::new(Context::new(parsed, &triple));
        self.define_types(&definitions, &bump)
    }

    /// Defines each type after those that it holds, by a depth-first walk with a stack of its own.
    fn define_types(&mut self, definitions: &[TypeDefinition], bump: &Bump) -> Result<()> {
        let mut by_name = FxHashMap::default();
        for definition in definitions {
            let name = definition.name_span();
            if let Some(first) = by_name.insert(self.name(name), definition) {
                return Err(defined_twice(name.of(self.text), name, place(first.name_span())));
            }
        }
        let mut entered = FxHashSet::default();
        let mut stack: Vec<_> = definitions
            .iter()
            .rev()
            .map(|definition| (definition.name_span(), Visit::Enter))
            .collect();
        while let Some((span, visit)) = stack.pop() {
            let name = self.name(span);
            let Some(definition) = by_name.get(&name).filter(|_| !self.types.contains_key(&name))
            else {
                continue;
            };
            match visit {
                Visit::Enter if !entered.insert(name.clone()) => {
                    return fail(span, format!("`%{name}` contains itself"));
                }
                Visit::Enter => {
                    let mut members = Vec::new();
                    definition.body.inspect(|body| types::named_members(body, &mut members));
                    stack.push((span, Visit::Leave));
                    stack
                        .extend(members.iter().map(|&it| (definition.places.of(it), Visit::Enter)));
                }
                Visit::Leave => {
                    let mut lower = Lower { places: definition.places, ..Lower::new(self, bump) };
                    let (ty, respelling) =
                        (definition.lower(&mut lower)?, lower.respelling(definition.span));
                    self.respelled.extend(respelling);
                    self.types.insert(name, ty);
                }
            }
        }
        Ok(())
    }

    /// Reads everything else that is shared, and returns the errors in it.
    pub(crate) fn read_declarations(
        &mut self,
        pieces: &[Piece],
        threads: &impl Threads,
    ) -> Vec<Diagnostic> {
        let (bump, mut errors, mut names) = (Bump::new(), Vec::new(), Vec::new());
        let mut note = |result: Result<()>| {
            errors.extend(result.err().map(|error| *error));
            errors.len() < MAX_ERRORS
        };
        let mut parser = Parser::new(self.text, &bump);
        pieces.iter().all(|piece| note(self.declare(piece, &mut names, &bump)));
        note(self.sort_nodes());
        let mut groups = pieces.iter().filter(|piece| piece.first == Token::Attributes);
        groups.all(|piece| note(self.define_group(piece.span, &mut parser, &bump)));
        self.find_block_addresses(pieces);
        self.allows_interposition = self.has_module_flag(pieces, "SemanticInterposition");

        let headers = Vec::from_iter(pieces.iter().filter(|piece| is_global(piece)).map(header));
        let decode = |&span: &Span, parser: &mut Parser| {
            let bump = Bump::new();
            let mut lower = Lower::new(self, &bump);
            let global = lower.parse(parser, span).and_then(|item| lower.global_item(item));
            Ok((global.map_err(|error| vec![*error])?, lower.respelling(span)))
        };
        let size = |span: &Span| span.end - span.start;
        let mut decoded = Vec::with_capacity(headers.len());
        threads::for_each(
            threads,
            (self.text, &headers),
            size,
            decode,
            |global| decoded.push(global),
            &mut errors,
        );
        for ((id, global), respelling) in decoded {
            *self.context_mut().global_mut(id) = global;
            self.respelled.extend(respelling);
        }
        errors
    }

    /// Whether one of the nodes that `!llvm.module.flags` lists holds the string `key`.
    fn has_module_flag(&self, pieces: &[Piece], key: &str) -> bool {
        let words = |span, wanted| {
            let tokens = Tokens::new(self.text, span).filter(move |&(token, _)| token == wanted);
            tokens.map(|(_, word)| word.of(self.text))
        };
        let lists = pieces.iter().filter(|piece| {
            piece.first == Token::MetadataName
                && words(piece.span, Token::MetadataName).next().map(respell).as_deref()
                    == Some("!llvm.module.flags")
        });
        let listed = lists.flat_map(|list| words(list.span, Token::MetadataId));
        let numbers = FxHashSet::from_iter(listed.filter_map(|node| node[1..].parse().ok()));
        let flags = numbers.into_iter().filter_map(|number| self.nodes.get(number));
        flags.flat_map(|flag| words(flag, Token::String)).any(|string| unquoted(string) == key)
    }

    fn define_group(&mut self, span: Span, parser: &mut Parser, bump: &Bump) -> Result<()> {
        let mut lower = Lower::new(self, bump);
        if let Item::AttributeGroup { name, attributes } = *lower.parse(parser, span)? {
            let (name, conduct) = (lower.span(name), lower.conduct(Place::AfterCall, attributes)?);
            self.groups.insert(group_number(name.of(self.text)), conduct);
        }
        Ok(())
    }

    /// Makes the name of an item known. `names` holds where each global so far is named.
    fn declare(&mut self, piece: &Piece, names: &mut Vec<Span>, bump: &Bump) -> Result<()> {
        let mut tokens = Tokens::new(self.text, piece.span);
        if piece.first == Token::MetadataId {
            let digits = piece.span.of(self.text)[1..].split(|c: char| !c.is_ascii_digit()).next();
            let number = digits.and_then(|digits| digits.parse().ok());
            self.nodes.0.push((
                number.ok_or_else(|| error(piece.span, "this number is out of range"))?,
                piece.span,
            ));
        } else if piece.first == Token::Comdat {
            self.comdats.extend(tokens.next().map(|(_, span)| canonical(&span.of(self.text)[1..])));
        } else if is_global(piece)
            && let Some((_, span)) = tokens.find(|&(token, _)| token == Token::Global)
        {
            let name = self.name(span);
            if let Some(first) = self.context.find_global(&name) {
                return Err(defined_twice(span.of(self.text), span, place(names[first.index()])));
            }
            names.push(span);
            let global = self.context_mut().add_global(&name, GlobalKind::Alias(None));
            self.context_mut().global_mut(global).ty =
                self.address_type(piece, bump).unwrap_or(Type::PTR);
        }
        Ok(())
    }

    /// The type of a global's address, which initialisers need before the global itself is read.
    fn address_type(&self, piece: &Piece, bump: &Bump) -> Result<Type> {
        let mut lower = Lower::new(self, bump);
        let default = if piece.first == Token::Global { 0 } else { lower.code_space() };
        if !header(piece).of(self.text).contains("addrspace") {
            return Ok(Type::Ptr(default));
        }
        match lower.parse(&mut Parser::new(self.text, bump), header(piece))? {
            Item::Variable(tree::Variable { keyword, value: Some(aliasee), .. })
                if matches!(lower.text(*keyword), "alias" | "ifunc") =>
            {
                lower.ty(aliasee.ty)
            }
            Item::Variable(variable) => lower.pointer_type(variable.before, default),
            Item::Function(function) => lower.pointer_type(attributes_in(function.after), default),
            _ => Ok(Type::PTR),
        }
    }

    fn sort_nodes(&mut self) -> Result<()> {
        self.nodes.0.sort_by_key(|&(number, _)| number);
        match self.nodes.0.array_windows().find(|[a, b]| a.0 == b.0) {
            Some(&[(number, first), (_, second)]) => {
                Err(defined_twice(&format!("!{number}"), second, place(first)))
            }
            None => Ok(()),
        }
    }

    fn find_block_addresses(&mut self, pieces: &[Piece]) {
        let mentions = memchr::memmem::find_iter(self.text.as_bytes(), "blockaddress");
        let mut holders: Vec<_> = mentions
            .map(|at| pieces.partition_point(|piece| piece.span.end as usize <= at))
            .collect();
        holders.dedup();
        for piece in holders.into_iter().filter_map(|index| pieces.get(index)) {
            let mut tokens = Tokens::new(self.text, piece.span);
            while tokens.any(|(token, _)| token == Token::BlockAddress) {
                if let (Some((Token::Global, function)), Some((Token::Local, block))) =
                    (tokens.nth(1), tokens.nth(1))
                {
                    self.addressed_blocks.entry(self.name(function)).or_default().push(block);
                }
            }
        }
    }
}

fn is_global(piece: &Piece) -> bool {
    matches!(piece.first, Token::Global | Token::Declare | Token::Define)
}

/// An item without its body, if it has one.
fn header(piece: &Piece) -> Span {
    let body = piece.braces.filter(|_| piece.first == Token::Define);
    Span { end: body.unwrap_or(piece.span.end), ..piece.span }
}

enum Visit {
    Enter,
    Leave,
}

struct TypeDefinition<'a> {
    span: Span,
    places: Places<'a>,
    name: tree::Run,
    body: Option<&'a tree::Type<'a>>,
}

impl TypeDefinition<'_> {
    fn name_span(&self) -> Span {
        self.places.of(self.name)
    }

    /// A named struct is a type of its own. Any other name is short for its body.
    fn lower(&self, lower: &mut Lower) -> Result<Type> {
        let shape = match self.body {
            Some(body) if matches!(body.kind, TypeKind::Struct { .. }) => lower.shape(body)?,
            Some(body) if lower.text(body.at) == "void" => {
                return lower.fail(body.at, "only a function's result can be `void`");
            }
            Some(body) => {
                let ty = lower.ty(body)?;
                // The names in it are measured first, as the whole might not fit in memory.
                let mut members = Vec::new();
                types::named_members(body, &mut members);
                let length = |ty| lower.context.type_name(ty).len();
                let named =
                    members.iter().filter_map(|&it| lower.tables.types.get(&lower.name(it)));
                if named.map(|&it| length(it)).sum::<usize>() > LONGEST_ALIAS
                    || length(ty) > LONGEST_ALIAS
                {
                    return lower.fail(
                        self.name,
                        format!(
                            "spelled out, this is longer than the limit of {LONGEST_ALIAS} bytes"
                        ),
                    );
                }
                return Ok(ty);
            }
            None => Shape::Opaque,
        };
        let ty = lower.context.named_type(&format!("%{}", lower.name(self.name)), shape);
        lower.within_nesting_limit(ty, self.name)
    }
}
