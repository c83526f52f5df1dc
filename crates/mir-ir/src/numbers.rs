//! Numbers that last, for speaking of unnamed values while passes run.
//!
//! ```text
//! the input              after `dce`, as IR     after `dce`, in a report
//! %1 = mul i8 %n, 3
//! %2 = add i8 %n, 1      %1 = add i8 %n, 1      %2 = add i8 %n, 1
//! ```
//!
//! IR must be numbered in rising order, so printing counts afresh. A report keeps each number, and
//! gives what is new the next that was never used. Ids are never reused, so neither is a number.

use rustc_hash::FxHashMap;

use crate::{Block, Function, Type, Value};

/// What `%name` or `%7` stands for. Values and blocks share one set of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Local {
    /// A parameter or an instruction.
    Value(Value),
    /// A block.
    Block(Block),
}

impl From<Value> for Local {
    fn from(value: Value) -> Self {
        Local::Value(value)
    }
}

impl From<Block> for Local {
    fn from(block: Block) -> Self {
        Local::Block(block)
    }
}

pub(crate) type Numbers = FxHashMap<Local, u32>;

impl Function {
    /// Makes the numbers of [`Function::names`] outlast later edits.
    #[doc(hidden)]
    pub fn keep_numbers(&mut self) {
        self.kept_numbers = self.lasting_numbers();
    }

    /// Keeps the numbers of a text that skips some.
    #[doc(hidden)]
    pub fn keep_number(&mut self, local: Local, number: u32) {
        self.kept_numbers.insert(local, number);
    }

    /// `%name` or `%7`, if `local` has a name or a kept number.
    #[doc(hidden)]
    pub fn kept_name(&self, local: impl Into<Local>) -> Option<String> {
        let local = local.into();
        match self.written_name(local) {
            "" => self.kept_numbers.get(&local).map(|number| format!("%{number}")),
            name => Some(name.into()),
        }
    }

    /// The kept numbers, and further ones for what has none, in the order of the text.
    pub(crate) fn lasting_numbers(&self) -> Numbers {
        let mut numbers = self.kept_numbers.clone();
        let mut unused = numbers.values().max().map_or(0, |last| last + 1)..;
        let results = |block| {
            let values = self.insts(block).map(|(value, _)| value);
            values.filter(|&value| self.ty(value) != Type::Void).map(Local::Value)
        };
        let body =
            self.blocks().flat_map(|it| std::iter::once(Local::Block(it)).chain(results(it)));
        for local in self.parameters.iter().copied().map(Local::Value).chain(body) {
            if self.written_name(local).is_empty() && !numbers.contains_key(&local) {
                numbers.extend(unused.next().map(|number| (local, number)));
            }
        }
        numbers
    }

    /// With its `%` and any quotes; empty if it is only numbered.
    fn written_name(&self, local: Local) -> &str {
        self.text(match local {
            Local::Value(value) => self.details[value].name,
            Local::Block(block) => self.blocks[block].name,
        })
    }
}
