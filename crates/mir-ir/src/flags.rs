//! What an instruction promises, and what it may do besides computing its result.

use bitflags::bitflags;

use crate::{Int, Sign, Type};

bitflags! {
    /// The words after an opcode. The result is poison if one of them is untrue.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// An address stays within one allocation. Setting it on an instruction sets `NUSW` too.
        const INBOUNDS = 1;
        /// Adding a signed offset to an unsigned address does not wrap.
        const NUSW = 1 << 1;
        /// No unsigned wrap.
        const NUW = 1 << 2;
        /// No signed wrap.
        const NSW = 1 << 3;
        /// A division or right shift leaves no remainder.
        const EXACT = 1 << 4;
        /// The operands of an `or` share no set bit.
        const DISJOINT = 1 << 5;
        /// The operand of a `zext` is not negative.
        const NNEG = 1 << 6;
        /// The operands of an `icmp` have the same sign.
        const SAMESIGN = 1 << 7;
        /// Float operations may be regrouped.
        const REASSOC = 1 << 8;
        /// No float is a NaN.
        const NNAN = 1 << 9;
        /// No float is infinite.
        const NINF = 1 << 10;
        /// The sign of a float zero does not matter.
        const NSZ = 1 << 11;
        /// A division may use the reciprocal.
        const ARCP = 1 << 12;
        /// Float operations may be fused.
        const CONTRACT = 1 << 13;
        /// Float functions may be approximated.
        const AFN = 1 << 14;
        /// All seven float flags.
        const FAST = 0x7f << 8;
    }
}

impl Flags {
    /// Each word with the flags that it sets. A word that covers others comes before them.
    const WORDS: &[(&str, Flags)] = &[
        ("inbounds", Flags::INBOUNDS.union(Flags::NUSW)),
        ("nusw", Flags::NUSW),
        ("nuw", Flags::NUW),
        ("nsw", Flags::NSW),
        ("exact", Flags::EXACT),
        ("disjoint", Flags::DISJOINT),
        ("nneg", Flags::NNEG),
        ("samesign", Flags::SAMESIGN),
        ("fast", Flags::FAST),
        ("reassoc", Flags::REASSOC),
        ("nnan", Flags::NNAN),
        ("ninf", Flags::NINF),
        ("nsz", Flags::NSZ),
        ("arcp", Flags::ARCP),
        ("contract", Flags::CONTRACT),
        ("afn", Flags::AFN),
    ];

    /// `NUW` or `NSW`.
    pub fn no_wrap(sign: Sign) -> Flags {
        if sign == Sign::Signed { Flags::NSW } else { Flags::NUW }
    }

    /// The flags that `word` sets.
    pub fn from_keyword(word: &str) -> Option<Flags> {
        Self::WORDS.iter().find(|(keyword, _)| *keyword == word).map(|&(_, flags)| flags)
    }

    /// The fewest words that set these flags.
    pub fn keywords(mut self) -> impl Iterator<Item = &'static str> {
        let mut words = Self::WORDS.iter();
        std::iter::from_fn(move || {
            if self.is_empty() {
                return None;
            }
            let &(word, flags) = words.find(|&&(_, flags)| self.contains(flags))?;
            self.remove(flags);
            Some(word)
        })
    }
}

bitflags! {
    /// What an instruction may do besides computing its result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        /// Reads memory.
        const READS = 1;
        /// Writes memory, or is otherwise observable.
        const WRITES = 1 << 1;
        /// Throws an exception.
        const UNWINDS = 1 << 2;
        /// Never comes back: it loops for ever or ends the program.
        const DIVERGES = 1 << 3;
        /// Has undefined behaviour for some operands, so it must not run where it did not.
        const TRAPS = 1 << 4;
        /// Means something by where it stands, so it is never moved, copied or merged.
        const PINNED = 1 << 5;
    }
}

bitflags! {
    /// The memory that a callee may read, of that which its caller can write.
    #[doc(hidden)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Sight: u8 {
        /// What its arguments point to.
        const ARGUMENTS = 1;
        /// Every global, and whatever may have been stored in one.
        const GLOBALS = 1 << 1;
    }
}

impl Effects {
    /// Whether control is sure to reach the next instruction.
    pub fn falls_through(self) -> bool {
        !self.intersects(Effects::UNWINDS | Effects::DIVERGES)
    }

    /// Whether these effects let an instruction go when nothing uses its result. A terminator or an
    /// exception pad must stay whatever they are.
    pub fn is_removable(self) -> bool {
        self.falls_through() && !self.contains(Effects::WRITES)
    }
}

/// What attributes and metadata say of a value. A broken `nonnull`, `range` or `align` makes the
/// value poison; a broken `noundef` or `dereferenceable` is undefined behaviour.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Promises {
    /// It is neither `undef` nor poison.
    pub noundef: bool,
    /// It is not null.
    pub nonnull: bool,
    /// Memory that is reached through it, and written, is reached in no other way.
    pub noalias: bool,
    /// On a branch back to a loop's header: the loop ends, or does something observable.
    pub must_progress: bool,
    /// It is a multiple of this, unless this is zero.
    pub align: u64,
    /// This many bytes can be read through it.
    pub dereferenceable: u64,
    /// It points to a private copy of a value of this type.
    pub byval: Option<Type>,
    /// Unless there are none, it is in one of these half-open intervals, which may wrap.
    pub ranges: Box<[(Int, Int)]>,
    /// More is promised than the other fields say, as by `!fpmath`, a `!range` on a vector or an
    /// attribute on an intrinsic's argument. So it may trap, and stands in for no other value.
    pub has_unmodelled: bool,
}

impl Promises {
    /// Whether breaking them may be undefined behaviour.
    pub fn may_trap(&self) -> bool {
        self.noundef || self.has_unmodelled
    }

    /// Whether `value` keeps the promise of `ranges`.
    pub fn allows(&self, value: &Int) -> bool {
        let within =
            |(low, high): &(Int, Int)| (value - low).compare(&(high - low), Sign::Unsigned).is_lt();
        self.ranges.is_empty() || self.ranges.iter().any(within)
    }
}
