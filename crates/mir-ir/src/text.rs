//! The names and carried spellings of one function, all in one string.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A piece of a function's text; see [`Function::text`](crate::Function::text). The default is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text {
    start: u32,
    end: u32,
}

impl Text {
    /// In a spelling, stands for the next operand, without its type.
    #[doc(hidden)]
    pub const OPERAND: char = '\0';
    /// In a spelling, stands for the next successor.
    #[doc(hidden)]
    pub const SUCCESSOR: char = '\u{1}';

    /// Whether there is no text.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Cuts `spelling` before each comma that is outside brackets and quotes.
    #[doc(hidden)]
    pub fn entries(spelling: &str) -> impl Iterator<Item = &str> {
        let (mut depth, mut is_quoted, mut start) = (0, false, 0);
        let commas = spelling.bytes().enumerate().filter_map(move |(at, byte)| {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'(' | b'[' | b'{' | b'<' if !is_quoted => depth += 1,
                b')' | b']' | b'}' | b'>' if !is_quoted => depth -= 1,
                _ => {}
            }
            (byte == b',' && depth == 0 && !is_quoted).then_some(at)
        });
        let ends = commas.chain([spelling.len()]);
        ends.map(move |end| &spelling[std::mem::replace(&mut start, end)..end])
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    text: String,
    /// The names in use. Built when the first name is invented, as most functions never need it.
    pub(crate) taken: Option<HashTable<Text>>,
    last_suffix: u32,
}

impl Pool {
    #[inline]
    pub(crate) fn get(&self, text: Text) -> &str {
        &self.text[text.start as usize..text.end as usize]
    }

    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.text.reserve(bytes);
    }

    #[inline]
    pub(crate) fn add<const N: usize>(&mut self, parts: [&str; N]) -> Text {
        let start = self.text.len() as u32;
        parts.into_iter().for_each(|part| self.text.push_str(part));
        Text { start, end: self.text.len() as u32 }
    }

    /// A name is stored as it prints, with its `%` and any quotes. Its escapes must be in order.
    pub(crate) fn add_name(&mut self, name: &str) -> Text {
        const PLAIN: [bool; 256] = {
            let (mut table, mut byte) = ([false; 256], 0_u8);
            while byte < 128 {
                table[byte as usize] =
                    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
                byte += 1;
            }
            table
        };
        let is_plain = |byte: u8| PLAIN[byte as usize];
        match name.as_bytes() {
            [] => Text::default(),
            [first, ..] if !first.is_ascii_digit() && name.bytes().all(is_plain) => {
                self.add(["%", name])
            }
            _ => self.add(["%\"", name, "\""]),
        }
    }

    pub(crate) fn name(&self, text: Text) -> &str {
        self.get(text).get(1..).unwrap_or("").trim_matches('"')
    }

    fn hash(&self, name: Text) -> u64 {
        FxBuildHasher.hash_one(self.get(name).as_bytes())
    }

    /// A table of distinct `names`, with `room` for so many.
    pub(crate) fn index(&self, names: impl Iterator<Item = Text>, room: usize) -> HashTable<Text> {
        let mut table = HashTable::with_capacity(room);
        for name in names.filter(|name| !name.is_empty()) {
            table.insert_unique(self.hash(name), name, |&name| self.hash(name));
        }
        table
    }

    /// Adds `wanted`, with a number after it if it is taken. A very long name becomes none.
    pub(crate) fn add_fresh_name(&mut self, wanted: &str) -> Text {
        /// LLVM reads 1,024 bytes of a name, so it would take two longer ones for the same.
        const LONGEST: usize = 1000;
        if wanted.len() > LONGEST {
            return Text::default();
        }
        let wanted = &*crate::respell(wanted);
        let (mut taken, mut name) = (self.taken.take().unwrap_or_default(), self.add_name(wanted));
        while taken.find(self.hash(name), |&other| self.get(other) == self.get(name)).is_some() {
            self.text.truncate(name.start as usize);
            self.last_suffix += 1;
            name = self.add_name(&[wanted, itoa::Buffer::new().format(self.last_suffix)].concat());
        }
        taken.insert_unique(self.hash(name), name, |&name| self.hash(name));
        self.taken = Some(taken);
        name
    }

    pub(crate) fn release_name(&mut self, name: Text) {
        if let Some(mut taken) = self.taken.take_if(|_| !name.is_empty()) {
            let entry = taken.find_entry(self.hash(name), |other| other.start == name.start);
            _ = entry.map(|entry| entry.remove());
            self.taken = Some(taken);
        }
    }
}
