//! A multimap that can forget its latest entries.

use std::hash::Hash;
use std::iter::successors;

use rustc_hash::FxHashMap;

/// How many entries of one key a look-up sees. Missing an older one only costs a second copy.
const REACH: usize = 8;

pub(super) struct Journal<K, V> {
    /// Each with the index of the entry before it that has the same key.
    entries: Vec<(K, V, Option<usize>)>,
    latest: FxHashMap<K, Option<usize>>,
}

impl<K, V> Default for Journal<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), latest: FxHashMap::default() }
    }
}

impl<K: Clone + Eq + Hash, V> Journal<K, V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn push(&mut self, key: K, value: V) {
        let earlier = self.latest.insert(key.clone(), Some(self.len())).flatten();
        self.entries.push((key, value, earlier));
    }

    /// The values of `key`, latest first.
    pub fn get(&self, key: &K) -> impl Iterator<Item = &V> + use<'_, K, V> {
        let indices = successors(self.latest.get(key).copied().flatten(), |&i| self.entries[i].2);
        indices.take(REACH).map(|index| &self.entries[index].1)
    }

    pub fn truncate(&mut self, len: usize) {
        for (key, _, earlier) in self.entries.drain(len..).rev() {
            self.latest.insert(key, earlier);
        }
    }
}
