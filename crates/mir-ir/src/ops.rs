//! The modelled operations. Their meaning is in `eval.rs`.

use crate::Sign::{self, Signed, Unsigned};

/// Defines an enum in which each variant is written as one word.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// How it is written.
            pub fn keyword(self) -> &'static str {
                match self {
                    $($name::$variant => $word,)*
                }
            }

            /// The variant that is written `word`.
            pub fn from_keyword(word: &str) -> Option<$name> {
                match word {
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use keywords;

keywords! {
    /// An operation on two integers of one width.
    BinaryOp {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor",
    }
}

impl BinaryOp {
    /// Whether the operands can be swapped.
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// How a division or remainder reads its operands; `None` for other operations.
    pub fn division_sign(self) -> Option<Sign> {
        match self {
            Self::UDiv | Self::URem => Some(Unsigned),
            Self::SDiv | Self::SRem => Some(Signed),
            _ => None,
        }
    }
}

keywords! {
    /// A conversion among integers and pointers. A modelled `bitcast` keeps the type.
    CastOp {
        Trunc "trunc", ZExt "zext", SExt "sext",
        PtrToInt "ptrtoint", IntToPtr "inttoptr", BitCast "bitcast",
    }
}

impl CastOp {
    /// `zext` or `sext`.
    pub fn extension(sign: Sign) -> CastOp {
        if sign == Signed { CastOp::SExt } else { CastOp::ZExt }
    }
}

keywords! {
    /// What an `icmp` asks.
    Predicate {
        Eq "eq", Ne "ne", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
        Slt "slt", Sle "sle", Sgt "sgt", Sge "sge",
    }
}

impl Predicate {
    /// `ult` or `slt`.
    pub fn less(sign: Sign) -> Predicate {
        Self::Ult.with_sign(sign)
    }

    /// `ule` or `sle`.
    pub fn at_most(sign: Sign) -> Predicate {
        Self::Ule.with_sign(sign)
    }

    /// How the operands are read; `None` for `eq` and `ne`.
    pub fn sign(self) -> Option<Sign> {
        match self {
            Self::Eq | Self::Ne => None,
            Self::Ult | Self::Ule | Self::Ugt | Self::Uge => Some(Unsigned),
            Self::Slt | Self::Sle | Self::Sgt | Self::Sge => Some(Signed),
        }
    }

    /// Whether it holds when the left operand is less than, equal to and greater than the right.
    pub fn truth_table(self) -> [bool; 3] {
        match self {
            Self::Eq => [false, true, false],
            Self::Ne => [true, false, true],
            Self::Ult | Self::Slt => [true, false, false],
            Self::Ule | Self::Sle => [true, true, false],
            Self::Ugt | Self::Sgt => [false, false, true],
            Self::Uge | Self::Sge => [false, true, true],
        }
    }

    fn from_truth_table(table: [bool; 3], sign: Option<Sign>) -> Predicate {
        let [unsigned, signed] = match table {
            [false, _, false] => return Self::Eq,
            [true, _, true] => return Self::Ne,
            [true, false, false] => [Self::Ult, Self::Slt],
            [true, true, false] => [Self::Ule, Self::Sle],
            [false, false, true] => [Self::Ugt, Self::Sgt],
            [false, true, true] => [Self::Uge, Self::Sge],
        };
        if sign == Some(Signed) { signed } else { unsigned }
    }

    /// The same question under another reading.
    pub fn with_sign(self, sign: Sign) -> Predicate {
        Self::from_truth_table(self.truth_table(), Some(sign))
    }

    /// The opposite question: `slt` becomes `sge`.
    pub fn negated(self) -> Predicate {
        Self::from_truth_table(self.truth_table().map(|holds| !holds), self.sign())
    }

    /// The same question with the operands swapped: `slt` becomes `sgt`.
    pub fn swapped(self) -> Predicate {
        let [less, equal, greater] = self.truth_table();
        Self::from_truth_table([greater, equal, less], self.sign())
    }
}

keywords! {
    /// A pure function of integers, called as `@llvm.NAME.TYPE`.
    #[non_exhaustive]
    Intrinsic {
        SMax "smax", SMin "smin", UMax "umax", UMin "umin", Abs "abs", SCmp "scmp", UCmp "ucmp",
        CtPop "ctpop", Ctlz "ctlz", Cttz "cttz", BSwap "bswap", BitReverse "bitreverse",
        FShl "fshl", FShr "fshr", Expect "expect",
        SAddSat "sadd.sat", UAddSat "uadd.sat", SSubSat "ssub.sat", USubSat "usub.sat",
        SShlSat "sshl.sat", UShlSat "ushl.sat",
        SAddOverflow "sadd.with.overflow", UAddOverflow "uadd.with.overflow",
        SSubOverflow "ssub.with.overflow", USubOverflow "usub.with.overflow",
        SMulOverflow "smul.with.overflow", UMulOverflow "umul.with.overflow",
    }
}

impl Intrinsic {
    /// The operation of a `with.overflow` intrinsic, which returns its result and whether it wrapped.
    pub fn checked_op(self) -> Option<(BinaryOp, Sign)> {
        Some(match self {
            Self::SAddOverflow => (BinaryOp::Add, Signed),
            Self::UAddOverflow => (BinaryOp::Add, Unsigned),
            Self::SSubOverflow => (BinaryOp::Sub, Signed),
            Self::USubOverflow => (BinaryOp::Sub, Unsigned),
            Self::SMulOverflow => (BinaryOp::Mul, Signed),
            Self::UMulOverflow => (BinaryOp::Mul, Unsigned),
            _ => return None,
        })
    }

    /// The operation of a `sat` intrinsic, which stops at the end of the range instead of wrapping.
    pub fn saturating_op(self) -> Option<(BinaryOp, Sign)> {
        Some(match self {
            Self::SAddSat => (BinaryOp::Add, Signed),
            Self::UAddSat => (BinaryOp::Add, Unsigned),
            Self::SSubSat => (BinaryOp::Sub, Signed),
            Self::USubSat => (BinaryOp::Sub, Unsigned),
            Self::SShlSat => (BinaryOp::Shl, Signed),
            Self::UShlSat => (BinaryOp::Shl, Unsigned),
            _ => return None,
        })
    }

    /// The comparison that holds between the operand that a min or max picks and the other one.
    pub fn picks(self) -> Option<Predicate> {
        Some(match self {
            Self::SMax => Predicate::Sge,
            Self::SMin => Predicate::Sle,
            Self::UMax => Predicate::Uge,
            Self::UMin => Predicate::Ule,
            _ => return None,
        })
    }

    /// Whether the last operand is an `i1` constant that makes one input poison.
    pub fn has_poison_switch(self) -> bool {
        matches!(self, Self::Abs | Self::Ctlz | Self::Cttz)
    }

    /// The number of operands.
    pub fn arity(self) -> usize {
        match self {
            Self::CtPop | Self::BSwap | Self::BitReverse => 1,
            Self::FShl | Self::FShr => 3,
            _ => 2,
        }
    }
}
