//! A whole module in memory.

use std::fmt;
use std::sync::Arc;

use crate::{Context, Declarations, Function};

/// Functions, and the text between them.
#[derive(Clone, Debug, Default)]
pub struct Module {
    context: Arc<Context>,
    items: Vec<Item>,
}

/// A part of a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Item {
    /// Whole lines that print as they are: globals, declarations, attributes and metadata.
    Text(String),
    /// A function with a body.
    Function(Box<Function>),
}

impl Module {
    /// An empty module.
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, items: Vec::new() }
    }

    /// The target, types and globals.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Adds a last item. A function must be built on this module's context, under a name that is free.
    ///
    /// # Panics
    /// If it is built on another context, where its types and globals mean something else.
    pub fn push(&mut self, item: Item) {
        if let Item::Function(function) = &item {
            assert!(
                Arc::ptr_eq(function.context(), &self.context),
                "the function is of another module"
            );
        }
        self.items.push(item);
    }

    /// The items, in order.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The functions that have a body, in order.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(&**function),
            Item::Text(_) => None,
        })
    }

    /// The functions that have a body, to be changed.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.items.iter_mut().filter_map(|item| match item {
            Item::Function(function) => Some(&mut **function),
            Item::Text(_) => None,
        })
    }

    /// The function that is written `@name`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions().find(|function| function.name() == name)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut text, mut declarations) = (String::new(), Declarations::default());
        for item in &self.items {
            match item {
                Item::Text(lines) => text.push_str(lines),
                Item::Function(function) => function.print(&mut text, &mut declarations),
            }
        }
        write!(out, "{text}{declarations}")
    }
}
