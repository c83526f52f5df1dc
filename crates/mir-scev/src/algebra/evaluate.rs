//! What an expression means: its value, given those of its leaves.

use mir_ir::Sign::Unsigned;
use mir_ir::{GlobalId, Int, Value, Whole};
use mir_ssa::Loop;

use crate::{Expr, Kind, Scev};

/// A moment in a run. Each method may answer that it does not know.
pub trait Valuation {
    /// The latest result of `value`, or its address if it is a pointer.
    fn value(&mut self, value: Value) -> Option<Int>;

    /// How many back edges `l` has taken since it was last entered.
    fn iteration(&mut self, l: Loop) -> Option<u64>;

    /// The address of a global.
    fn global(&mut self, _global: GlobalId) -> Option<Int> {
        None
    }
}

impl Scev<'_> {
    /// The value of `e` at a moment; `None` if that needs something unknown.
    pub fn evaluate(&self, e: Expr, moment: &mut impl Valuation) -> Option<Int> {
        let (width, operands) = (self.width(e), self.operands(e));
        let first = match *self.kind(e) {
            Kind::Constant(ref int) => return Some(int.clone()),
            Kind::Value(value) => return Some(moment.value(value)?.resize(width, Unsigned)),
            Kind::Global(global) => return Some(moment.global(global)?.resize(width, Unsigned)),
            _ => self.evaluate(operands[0], moment)?,
        };
        let iteration = match *self.kind(e) {
            Kind::Trunc => return Some(first.resize(width, Unsigned)),
            Kind::Extend(sign) => return Some(first.resize(width, sign)),
            Kind::CountBits(count) => return Some(count.of(&first)),
            Kind::Recurrence(l) => moment.iteration(l)?,
            _ => u64::MAX,
        };
        let (mut result, mut binomial) = (first, Whole::ONE);
        for (k, &operand) in (0..iteration).zip(&operands[1..]) {
            if *self.kind(e) == Kind::MinSeq && result.is_zero() {
                break;
            }
            let next = self.evaluate(operand, moment)?;
            result = match *self.kind(e) {
                Kind::Add => &result + &next,
                Kind::Mul => &result * &next,
                Kind::UDiv => result.div_rem(&next, Unsigned).map_or(result, |both| both.0),
                Kind::URem => result.div_rem(&next, Unsigned).map_or(next, |both| both.1),
                Kind::Max(sign) => std::cmp::max_by(result, next, |a, b| a.compare(b, sign)),
                Kind::Min(sign) => std::cmp::min_by(result, next, |a, b| a.compare(b, sign)),
                Kind::MinSeq => std::cmp::min_by(result, next, |a, b| a.compare(b, Unsigned)),
                _ if operands.len() == 2 => &result + &(&next * &Int::new(width, iteration.into())),
                _ => {
                    binomial = binomial * (iteration - k) / (k + 1);
                    &result + &(&next * &Int::wrap(width, &binomial))
                }
            };
        }
        Some(result)
    }
}
