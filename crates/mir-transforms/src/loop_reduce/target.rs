//! What each machine does for free, and what it charges for the rest.
//!
//! Everything that the pass builds has the shape `base + scale * counter + offset`:
//!
//! | Target  | Free in an address                   | `dec` and branch |
//! |---------|--------------------------------------|------------------|
//! | x86     | all of it, for scales 1, 2, 4 and 8  | saves the `cmp`  |
//! | AArch64 | an index of the access's size, or an offset | saves the `cmp` |
//! | RISC-V  | an offset                            | saves a register |

/// `base + scale * register + offset`, where the base is a second register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub has_base: bool,
    /// `None` if it is only known when the program runs.
    pub scale: Option<i64>,
    pub offset: i64,
}

/// The instructions that a shape takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Price {
    /// Those that serve every shape that differs only in its offset.
    pub shared: u8,
    pub own: u8,
}

/// How an address can use a second register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Indexing {
    Never,
    /// Times one or the size of the access, and with no offset.
    BySize,
    /// Times 1, 2, 4 or 8, and with an offset. One instruction also computes such an address.
    Scaled,
}

/// One row of the table.
#[derive(Debug)]
pub(super) struct Target {
    /// How its triples start.
    families: &'static [&'static str],
    indexing: Indexing,
    /// An offset fits an instruction if it is smaller than this.
    offset_limit: u64,
    /// Whether a load or store can step its own pointer.
    steps_pointers: bool,
    /// Whether an instruction overwrites an operand, so that one still needed is copied first.
    pub overwrites: bool,
    /// The instructions that a comparison adds to a branch.
    pub compare: u8,
    /// The integer registers that a loop can use, and those of them that survive a call.
    pub registers: u32,
    pub preserved: u32,
}

const X86_64: Target = Target {
    families: &["x86_64", "amd64"],
    indexing: Indexing::Scaled,
    offset_limit: 1 << 31,
    steps_pointers: false,
    overwrites: true,
    compare: 1,
    registers: 15,
    preserved: 6,
};

const X86: Target =
    Target { families: &["i386", "i486", "i586", "i686"], registers: 7, preserved: 4, ..X86_64 };

const AARCH64: Target = Target {
    families: &["aarch64", "arm64"],
    indexing: Indexing::BySize,
    offset_limit: 1 << 8,
    steps_pointers: true,
    overwrites: false,
    compare: 1,
    registers: 28,
    preserved: 10,
};

const RISC_V: Target = Target {
    families: &["riscv"],
    indexing: Indexing::Never,
    offset_limit: 1 << 11,
    steps_pointers: false,
    overwrites: false,
    compare: 0,
    registers: 27,
    preserved: 12,
};

impl Target {
    /// The row for a triple. None at all means x86-64, and an unknown one the plainest machine.
    pub fn of(triple: &str) -> &'static Target {
        let is_named = |row: &&Target| row.families.iter().any(|name| triple.starts_with(name));
        let otherwise = if triple.is_empty() { &X86_64 } else { &RISC_V };
        [&X86_64, &X86, &AARCH64, &RISC_V].into_iter().find(is_named).unwrap_or(otherwise)
    }

    /// Whether an instruction can hold `offset`.
    pub fn fits(&self, offset: i64) -> bool {
        offset.unsigned_abs() < self.offset_limit
    }

    /// Whether an offset costs nothing beside a base and an index.
    pub fn has_free_offset(&self, offset: i64) -> bool {
        self.indexing == Indexing::Scaled && self.fits(offset)
    }

    /// Whether the access through a pointer can also add this step to it.
    pub fn steps_for_free(&self, step: i64) -> bool {
        self.steps_pointers && self.fits(step)
    }

    /// The price of `shape` as the address of an `access` of so many bytes, or else as a value.
    pub fn price(&self, shape: Shape, access: Option<u64>) -> Price {
        let Shape { has_base, scale, offset } = shape;
        let far = u8::from(!self.fits(offset));
        let adds_offset = if access.is_some() { far } else { u8::from(offset != 0) + far };
        if scale == Some(1) && !has_base {
            return Price { shared: 0, own: adds_offset };
        }
        match (self.indexing, scale, access) {
            (Indexing::Scaled, Some(1 | 2 | 4 | 8), _) => {
                Price { shared: 0, own: u8::from(access.is_none()) + far }
            }
            (Indexing::Scaled, Some(-1), None) => {
                Price { shared: 2, own: adds_offset * u8::from(has_base) }
            }
            (Indexing::Scaled, ..) => {
                let adds = access.is_none() && (has_base || offset != 0);
                Price { shared: self.multiply(scale), own: u8::from(adds) + far }
            }
            (Indexing::BySize, Some(scale), Some(size))
                if offset == 0 && (scale == 1 || scale as u64 == size) =>
            {
                Price::default()
            }
            // One instruction both shifts or multiplies, and adds.
            (Indexing::BySize, ..) => Price { shared: 1, own: adds_offset },
            (Indexing::Never, ..) => {
                Price { shared: self.multiply(scale) + u8::from(has_base), own: adds_offset }
            }
        }
    }

    /// The instructions that multiply a register which is still needed.
    pub fn multiply(&self, factor: Option<i64>) -> u8 {
        match factor {
            Some(1) => 0,
            _ if !self.overwrites => 1,
            Some(2..=5 | 8 | 9) => 1,
            // A constant that takes more than two shifts and additions gets a multiplication.
            Some(factor) => 1 + u8::from(factor < 32 || factor >> factor.trailing_zeros() == 1),
            None => 2,
        }
    }
}
