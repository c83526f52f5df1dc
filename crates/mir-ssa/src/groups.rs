//! Many short lists in one allocation.

use std::ops::Index;

/// A list of items for each key below a bound.
#[derive(Debug)]
pub(crate) struct Groups<T> {
    /// The items of key `k` are `items[starts[k]..starts[k + 1]]`.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Sorts `pairs` by key. The items of one key keep their order.
    pub fn new(keys: usize, pairs: &[(u32, T)]) -> Self {
        let Some(&(_, filler)) = pairs.first() else {
            return Self { starts: Vec::new(), items: Vec::new() };
        };
        let mut starts = vec![0; keys + 1];
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        (0..keys).for_each(|key| starts[key + 1] += starts[key]);
        let mut items = vec![filler; pairs.len()];
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Self { starts, items }
    }
}

/// A key past the bound has no items.
impl<T> Index<u32> for Groups<T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: u32) -> &[T] {
        match self.starts.get(key as usize..) {
            Some(&[start, end, ..]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
