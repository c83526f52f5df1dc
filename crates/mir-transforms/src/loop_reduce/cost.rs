//! The three things that a loop's counters cost, and the one number that they add up to.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;

use mir_scev::{Expr, Kind, Scev};

/// What it takes to keep a loop's counters and to compute what depends on them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopCost {
    pub(super) per_trip: f32,
    pub(super) set_up: f32,
    pub(super) registers: u32,
}

impl LoopCost {
    pub(super) const REGISTER: LoopCost = LoopCost { per_trip: 0.0, set_up: 0.0, registers: 1 };

    /// Machine instructions on an average trip.
    pub fn per_trip(&self) -> f32 {
        self.per_trip
    }

    /// Machine instructions before and after the loop.
    pub fn set_up(&self) -> f32 {
        self.set_up
    }

    /// Registers that stay occupied throughout the loop.
    pub fn registers(&self) -> u32 {
        self.registers
    }

    /// So many instructions, each run `how_often`.
    pub(super) fn of(instructions: u8, how_often: Frequency) -> LoopCost {
        let instructions = f32::from(instructions);
        match how_often {
            Frequency::Once => LoopCost { set_up: instructions, ..LoopCost::default() },
            Frequency::PerTrip(share) => {
                LoopCost { per_trip: instructions * share, ..LoopCost::default() }
            }
        }
    }

    /// Computing `e` before the loop, and holding it in a register.
    pub(super) fn holding(scev: &Scev, e: Expr) -> LoopCost {
        LoopCost { set_up: instructions_for(scev, e), ..LoopCost::REGISTER }
    }
}

/// About how many instructions compute `e`.
fn instructions_for(scev: &Scev, e: Expr) -> f32 {
    const LARGE: u32 = 32;
    const DIVISION: f32 = 12.0;
    if scev.size(e) > LARGE {
        return scev.size(e) as f32;
    }
    let operands = scev.operands(e);
    let is_shift = |by: Expr| scev.as_constant(by).is_some_and(|by| by.exact_log2().is_some());
    let own = match scev.kind(e) {
        Kind::Constant(_) | Kind::Value(_) | Kind::Global(_) | Kind::Trunc => 0.0,
        Kind::Add | Kind::Mul => operands.len() as f32 - 1.0,
        Kind::Extend(_) => 1.0,
        Kind::UDiv | Kind::URem if is_shift(operands[1]) => 1.0,
        Kind::UDiv | Kind::URem => DIVISION,
        _ => 3.0,
    };
    own + operands.iter().map(|&operand| instructions_for(scev, operand)).sum::<f32>()
}

impl Add for LoopCost {
    type Output = LoopCost;

    fn add(self, other: LoopCost) -> LoopCost {
        LoopCost {
            per_trip: self.per_trip + other.per_trip,
            set_up: self.set_up + other.set_up,
            registers: self.registers + other.registers,
        }
    }
}

impl Sum for LoopCost {
    fn sum<I: Iterator<Item = LoopCost>>(costs: I) -> LoopCost {
        costs.fold(LoopCost::default(), Add::add)
    }
}

impl fmt::Display for LoopCost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LoopCost { per_trip, set_up, registers } = self;
        write!(out, "{per_trip:.1} instructions a trip, {set_up} once, {registers} register(s)")
    }
}

/// How often an instruction runs each time that the loop is entered.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Frequency {
    Once,
    /// On this share of the trips.
    PerTrip(f32),
}

impl Frequency {
    pub const EVERY_TRIP: Frequency = Frequency::PerTrip(1.0);
}

/// The rates at which one loop trades trips, set-up and registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    pub trips: f32,
    /// The registers that the rest of the loop leaves over.
    pub spare_registers: u32,
}

impl Rates {
    /// The instructions that one run of the loop is expected to spend. A register has to be saved
    /// and restored, and one too many is loaded again on every trip.
    pub fn total(self, cost: LoopCost) -> f32 {
        let spilled = cost.registers.saturating_sub(self.spare_registers) as f32;
        (cost.per_trip + spilled) * self.trips + cost.set_up + cost.registers as f32
    }
}
