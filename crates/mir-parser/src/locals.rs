//! The names of one function. Values and blocks share them, and those with none are numbered.

use std::collections::hash_map::Entry;

use mir_grammar::{Bump, Span};
use mir_ir::{Block, Diagnostic, Function, Local, Value};
use rustc_hash::FxHashMap;

use crate::lower::{Result, defined_twice, error, fail, suggest};
use crate::names::{Numbered, canonical};

fn span_of(local: Local, function: &Function) -> mir_ir::Span {
    match local {
        Local::Value(value) => function.span(value),
        Local::Block(block) => function.block_span(block),
    }
}

/// A name, without its `%` or colon.
pub(crate) enum Name<'t> {
    /// None is written, so it gets the next number.
    Next,
    Number(u32),
    Word(&'t str),
}

impl<'t> Name<'t> {
    #[inline]
    pub(crate) fn new(written: &'t str, bump: &'t Bump) -> Self {
        match written.as_bytes() {
            [b'0'..=b'9', ..] => written.parse().map_or(Name::Word(written), Name::Number),
            b"\"\"" => Name::Next,
            [b'"', ..] => Name::quoted(written, bump),
            _ => Name::Word(written),
        }
    }

    #[cold]
    fn quoted(written: &str, bump: &'t Bump) -> Self {
        Name::Word(bump.alloc_str(&canonical(written)))
    }

    /// As the IR keeps it: without quotes, and empty for a number.
    pub(crate) fn bare(&self) -> &str {
        match *self {
            Name::Word(word) if word.starts_with('"') => &word[1..word.len() - 1],
            Name::Word(word) => word,
            _ => "",
        }
    }
}

pub(crate) struct Locals<'t> {
    numbered: Numbered<Local>,
    named: FxHashMap<&'t str, Local>,
    bump: &'t Bump,
}

impl<'t> Locals<'t> {
    pub(crate) fn with_capacity(capacity: usize, bump: &'t Bump) -> Self {
        let named = FxHashMap::with_capacity_and_hasher(capacity * 3 / 4, Default::default());
        Self { numbered: Numbered(Vec::with_capacity(capacity)), named, bump }
    }

    pub(crate) fn define(
        &mut self,
        name: Name<'t>,
        span: Span,
        local: Local,
        function: &Function,
    ) -> Result<()> {
        let next = self.numbered.0.last().map_or(0, |&(last, _)| last + 1);
        match name {
            Name::Next => self.numbered.0.push((next, local)),
            Name::Number(number) if number > i32::MAX as u32 => {
                return fail(span, "this number is out of range");
            }
            Name::Number(number) if number >= next => self.numbered.0.push((number, local)),
            Name::Number(number) => {
                let error =
                    error(span, format!("numbers must rise, so this must be `%{next}` or more"));
                return Err(Box::new(match self.numbered.get(number) {
                    Some(first @ Local::Value(_)) => {
                        error.with_related(span_of(first, function), format!("this is `%{number}`"))
                    }
                    Some(first) => error
                        .with_related(
                            span_of(first, function),
                            format!("block `%{number}` starts here"),
                        )
                        .with_note("a block without a label takes the next number"),
                    None => error,
                }));
            }
            Name::Word(word) => match self.named.entry(word) {
                Entry::Vacant(entry) => _ = entry.insert(local),
                Entry::Occupied(first) => {
                    return Err(defined_twice(
                        &format!("%{}", first.key()),
                        span,
                        span_of(*first.get(), function),
                    ));
                }
            },
        }
        Ok(())
    }

    /// Tells `function` the written numbers, unless counting gives the same.
    pub(crate) fn keep_numbers_with_gaps(&self, function: &mut Function) {
        let numbered = &self.numbered.0;
        if numbered.last().is_some_and(|&(last, _)| last as usize >= numbered.len()) {
            numbered.iter().for_each(|&(number, local)| function.keep_number(local, number));
        }
    }

    /// What `written`, with its `%`, stands for.
    #[inline]
    pub(crate) fn get(&self, written: &str) -> Option<Local> {
        match Name::new(&written[1..], self.bump) {
            Name::Next => None,
            Name::Number(number) => self.numbered.get(number),
            Name::Word(word) => self.named.get(word).copied(),
        }
    }

    pub(crate) fn block(&self, written: &str, span: Span, function: &Function) -> Result<Block> {
        match self.get(written) {
            Some(Local::Block(block)) => Ok(block),
            _ => Err(self.missing("block", written, span, function)),
        }
    }

    #[inline]
    pub(crate) fn value(&self, written: &str, span: Span, function: &Function) -> Result<Value> {
        match self.get(written) {
            Some(Local::Value(value)) => Ok(value),
            _ => Err(self.missing("value", written, span, function)),
        }
    }

    #[cold]
    fn missing(
        &self,
        noun: &str,
        written: &str,
        span: Span,
        function: &Function,
    ) -> Box<Diagnostic> {
        let noun_of = |local: &Local| if let Local::Value(_) = local { "value" } else { "block" };
        let error = error(span, format!("`@{}` has no {noun} `{written}`", function.name()));
        if let Some(other) = self.get(written) {
            let label = match other {
                Local::Value(_) => "this is a value",
                Local::Block(_) => "it is the block that starts here",
            };
            return error.with_related(span_of(other, function), label).into();
        }
        let candidates = self.named.iter().filter(|(_, local)| noun_of(local) == noun);
        suggest(error, "%", &written[1..], candidates.map(|(name, _)| *name))
    }
}
