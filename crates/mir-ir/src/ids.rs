//! Four-byte ids, and side tables indexed by them.

use std::fmt;
use std::hint::cold_path;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use id_arena::ArenaBehavior;

/// A dense index. Ids tell nothing of program order, so no result may depend on how they compare.
pub trait Id: Copy {
    /// The position in a table.
    fn index(self) -> usize;
}

macro_rules! arena_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(NonZeroU32);

        impl Id for $name {
            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl ArenaBehavior for Compact<$name> {
            type Id = $name;

            #[inline]
            fn new_id(_: u32, index: usize) -> $name {
                $name(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(id: $name) -> usize {
                id.index()
            }

            #[inline]
            fn arena_id(_: $name) -> u32 {
                0
            }

            fn new_arena_id() -> u32 {
                0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "{}#{}", stringify!($name), self.index())
            }
        }
    };
}

/// Makes an arena hand out ids that hold an index and nothing else.
#[derive(Clone, Debug)]
pub(crate) struct Compact<I>(PhantomData<I>);

arena_id! {
    /// A parameter, constant or instruction of one function.
    Value
}

arena_id! {
    /// A basic block of one function.
    Block
}

/// An arena with four-byte ids. It is wrapped because the indexing of `id_arena` has an `assert_eq!`,
/// whose message is enough code to keep the smallest accessors from being inlined.
#[derive(Clone, Debug)]
pub(crate) struct Arena<I, T>(pub id_arena::Arena<T, Compact<I>>);

impl<I, T> Default for Arena<I, T>
where
    Compact<I>: ArenaBehavior,
{
    fn default() -> Self {
        Self(id_arena::Arena::new())
    }
}

impl<I, T> Index<I> for Arena<I, T>
where
    Compact<I>: ArenaBehavior<Id = I>,
{
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.0.get(id).unwrap_or_else(|| foreign_id())
    }
}

impl<I, T> IndexMut<I> for Arena<I, T>
where
    Compact<I>: ArenaBehavior<Id = I>,
{
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.0.get_mut(id).unwrap_or_else(|| foreign_id())
    }
}

#[cold]
#[inline(never)]
fn foreign_id() -> ! {
    panic!("the value or block belongs to another function")
}

/// A table with an entry for every id, the default until it is written.
#[derive(Clone, Debug)]
pub struct IdMap<K, T> {
    entries: Vec<T>,
    default: T,
    key: PhantomData<K>,
}

/// A table with an entry for every value.
pub type ValueMap<T> = IdMap<Value, T>;
/// A table with an entry for every block.
pub type BlockMap<T> = IdMap<Block, T>;

impl<K, T: Clone> IdMap<K, T> {
    /// A table in which every entry is `default`, with room for `capacity` ids.
    pub fn filled(default: T, capacity: usize) -> Self {
        Self { entries: vec![default.clone(); capacity], default, key: PhantomData }
    }

    /// Adds the entry of the next id, to a table that has one for each so far.
    #[inline]
    pub(crate) fn push(&mut self, entry: T) {
        self.entries.push(entry);
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        self.entries.resize((index + 1).next_power_of_two(), self.default.clone());
    }
}

impl<K, T: Default> IdMap<K, T> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), default: T::default(), key: PhantomData }
    }
}

impl<K, T: Clone + Default> Default for IdMap<K, T> {
    fn default() -> Self {
        Self::filled(T::default(), 0)
    }
}

impl<K: Id, T> Index<K> for IdMap<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        self.entries.get(key.index()).unwrap_or_else(|| {
            // As a branch, this does not make the load wait for the comparison.
            cold_path();
            &self.default
        })
    }
}

impl<K: Id, T: Clone> IndexMut<K> for IdMap<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        if key.index() >= self.entries.len() {
            self.grow(key.index());
        }
        &mut self.entries[key.index()]
    }
}
