//! Who uses a value, and replacing uses.
//!
//! Values keep no lists of their users, which every edit would have to maintain. A pass that needs
//! them builds a table in one sweep, and makes all its replacements in another.

use crate::{Function, Id, Value, ValueMap};

/// The users of each value when the table was made. Debug records are not users.
#[derive(Clone, Debug)]
pub struct Uses {
    /// The users of value `i` are `users[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    users: Vec<Value>,
}

impl Uses {
    /// Finds every use in `function`.
    pub fn new(function: &Function) -> Uses {
        let mut starts = vec![0; function.value_capacity() + 2];
        let (mut edges, mut total) = (Vec::with_capacity(starts.len() * 2), 0);
        function.all_insts().for_each(|(user, inst)| {
            for operand in inst.operands() {
                starts[operand.index() + 2] += 1;
                edges.push((operand.index() as u32, user));
            }
        });
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users: Vec<Value> = edges.iter().map(|&(_, user)| user).collect();
        for (operand, user) in edges {
            let cursor = &mut starts[operand as usize + 1];
            users[*cursor as usize] = user;
            *cursor += 1;
        }
        Uses { starts, users }
    }

    /// The users of `value` in the order of the text, once for each use.
    #[inline]
    pub fn of(&self, value: Value) -> &[Value] {
        match self.starts.get(value.index()..value.index() + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Values that are to stand in for others.
#[derive(Clone, Debug, Default)]
pub struct Replacements {
    by: ValueMap<Option<Value>>,
    replaced: Vec<Value>,
}

impl Replacements {
    /// Has `new`, or whatever replaces it, stand in for `old`.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new && self.by[old].replace(new).is_none() {
            self.replaced.push(old);
        }
    }

    /// What stands in for `value` in the end: itself if it is not replaced.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.by[value] {
            // Halving the path keeps long chains cheap.
            self.by[value] = self.by[next].or(Some(next));
            value = self.by[next].unwrap_or(next);
        }
        value
    }

    /// The values that are replaced, in the order in which they were added.
    pub fn replaced(&self) -> &[Value] {
        &self.replaced
    }
}

impl Function {
    /// Makes all `replacements` in one sweep, in debug records too. The old values stay in place.
    ///
    /// # Panics
    /// If a value is replaced by one of another type.
    pub fn replace_uses(&mut self, replacements: &mut Replacements) {
        if replacements.replaced.is_empty() {
            return;
        }
        // The verifier cannot see this slip in a call, whose types are part of its spelling.
        let keeps_type = |&old| replacements.by[old].is_none_or(|new| self.ty(new) == self.ty(old));
        assert!(replacements.replaced.iter().all(keeps_type), "a replacement keeps the type");
        for (_, data) in self.values.0.iter_mut() {
            if let crate::Definition::Inst(inst) = &mut data.definition {
                for operand in inst.operands_mut() {
                    *operand = replacements.resolve(*operand);
                }
            }
        }
    }
}
