//! Leaves, and what can still be said of their range.
//!
//! `and %x, %y` is no arithmetic that we can follow, but it is at most `%x` and at most `%y`. As with
//! `!range` metadata, the range holds whenever the value is not poison.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{BinaryOp, Block, GlobalId, GlobalKind, Inst, Int, Intrinsic, Type, Value, Whole};

use super::Info;
use crate::facts::Interval;
use crate::{Kind, Opaque, Range, Scev};

impl Scev<'_> {
    /// `value` as a leaf, which has its declared range unless `range` knows better. Folds may have
    /// used a range, so it only shrinks, even for a value that is always poison and so fits any.
    /// Once the sweep is over, it stays.
    pub(crate) fn opaque(
        &self,
        value: Value,
        why: Opaque,
        range: impl FnOnce() -> Option<Range>,
    ) -> Info {
        let (ty, known) = (self.function.ty(value), self.term_count());
        let expr = self.intern(Kind::Value(value), &[], self.width_of(ty).unwrap_or(1));
        if (self.is_sweeping || self.term_count() > known)
            && let Some(range) = range().filter(|range| !range.is_full())
        {
            if self.is_sweeping {
                self.ranged_leaves.borrow_mut()[value] = true;
            }
            self.remember_bounds(expr, self.range(expr).narrowed(&range).into());
        }
        Info { base: ty.is_ptr().then_some(value), opaque: Some(why), ..expr.into() }
    }

    pub(crate) fn global_range(&self, id: GlobalId, width: u32) -> Range {
        let global = self.function.context().global(id);
        let GlobalKind::Variable(variable) = &global.kind else { return Range::full(width) };
        let is_ours = !global.may_be_null && !global.replaceable;
        let size = self.function.context().size_of(variable.ty).filter(|_| is_ours);
        self.pointer_range(global.ty, width, size.unwrap_or(0), variable.align.unwrap_or(0))
    }

    /// The addresses of an object of `size` bytes, which neither holds null nor runs over the top.
    fn pointer_range(&self, ty: Type, width: u32, size: u64, align: u64) -> Range {
        let mut range = Range::full(width);
        let top = range.max(Unsigned) - size;
        if size > 0 && top > Whole::ZERO && ty == Type::PTR && self.is_number(ty) {
            range.restrict(&Interval::new(u8::from(!self.function.header().null_is_valid), top));
        }
        aligned_to(range, align)
    }

    /// What attributes and metadata promise of `value`.
    pub(crate) fn declared_range(&self, value: Value) -> Range {
        let (function, ty) = (self.function, self.function.ty(value));
        let (promises, width) = (function.promises(value), self.width_of(ty).unwrap_or(1));
        if let Some(&Inst::Alloca(element, count, access)) = function.inst(value) {
            let size = function.context().size_of(element).filter(|_| count.is_none());
            return self.pointer_range(ty, width, size.unwrap_or(0), access.align);
        }
        let arcs = promises.ranges.iter().map(|(first, end)| {
            let (low, span) = (first.to_big(Unsigned), &(end - first) - &Int::new(width, 1));
            Range::wrapping(width, &Interval::new(low.clone(), low + span.to_big(Unsigned)))
        });
        let mut range = arcs.reduce(|a, b| a.join(&b)).unwrap_or_else(|| Range::full(width));
        if promises.nonnull && self.is_number(ty) {
            range.restrict(&Interval::new(1, range.max(Unsigned).clone()));
        }
        aligned_to(range, promises.align)
    }

    pub(super) fn opaque_range(&self, value: Value, why: Opaque, width: u32) -> Option<Range> {
        let block = self.function.block_of(value);
        let block = block.filter(|_| !matches!(why, Opaque::Undef | Opaque::Unreachable))?;
        self.result_range(value, block, width)
    }

    /// The range of `value`, which may belong to a loop that the sweep has yet to enter.
    fn operand_range(&self, value: Value) -> Range {
        if self.is_reached(value) {
            self.value_range_or_full(value)
        } else {
            self.declared_range(value)
        }
    }

    fn result_range(&self, value: Value, block: Block, width: u32) -> Option<Range> {
        let range = |operand: Value| self.operand_range(operand);
        match self.function.inst(value)? {
            &Inst::Binary(op, operands) => binary_range(op, operands.map(range)),
            &Inst::Select([_, a, b]) => Some(range(a).join(&range(b))),
            Inst::Phi(_) if self.flow.loop_headed_by(block).is_some() => {
                self.phi_ranges.get(&value).cloned()
            }
            Inst::Phi(phi) => {
                let entries = self.forward_entries(phi, block)?;
                let mut ranges = entries.iter().map(|&(_, entry)| range(entry));
                let first = ranges.next()?;
                ranges.try_fold(first, |all, next| (!all.is_full()).then(|| all.join(&next)))
            }
            Inst::Intrinsic(Intrinsic::SCmp | Intrinsic::UCmp, ..) => {
                Some(Range::wrapping(width, &Interval::new(-1, 1)))
            }
            _ => None,
        }
    }
}

/// The multiples of `align` in `range`. If there are none the leaf is poison, and still needs a number.
fn aligned_to(range: Range, align: u64) -> Range {
    match align {
        0 | 1 => range,
        _ => range.narrowed(&Range::full(range.width()).aligned(align.trailing_zeros())),
    }
}

fn binary_range(op: BinaryOp, [a, b]: [Range; 2]) -> Option<Range> {
    let width = a.width();
    let up_to = |high: &Whole| Range::wrapping(width, &Interval::new(0, high.clone()));
    let (x, y) = (a.reading(Unsigned), b.reading(Unsigned));
    let (signed, zeros) = (a.reading(Signed), [a.trailing_zeros(), b.trailing_zeros()]);
    let [least_shift, most_shift] = [&y.low, &y.high]
        .map(|end| usize::try_from(end).unwrap_or(usize::MAX).min(width as usize - 1));
    let shifted = |by: usize, x: &Interval| Interval::new(&x.low >> by, &x.high >> by);
    let interval = match op {
        BinaryOp::And => {
            return Some(up_to((&x.high).min(&y.high)).aligned(zeros[0].max(zeros[1])));
        }
        BinaryOp::Or | BinaryOp::Xor => {
            let bits = width - Int::wrap(width, (&x.high).max(&y.high)).leading_zeros();
            let low = if op == BinaryOp::Or { (&x.low).max(&y.low).clone() } else { Whole::ZERO };
            let interval = Interval::new(low, (Whole::ONE << bits as usize) - 1);
            return Some(Range::wrapping(width, &interval).aligned(zeros[0].min(zeros[1])));
        }
        BinaryOp::Shl => {
            let interval = Interval::new(&x.low << least_shift, &x.high << most_shift);
            return Some(Range::wrapping(width, &interval).aligned(zeros[0] + least_shift as u32));
        }
        BinaryOp::LShr => shifted(most_shift, x).hull(&shifted(least_shift, x)),
        BinaryOp::AShr => shifted(most_shift, signed).hull(&shifted(least_shift, signed)),
        BinaryOp::SDiv if b.is_non_negative() => {
            let divided = |by: &Whole| Interval::new(&signed.low / by, &signed.high / by);
            divided(&b.as_divisor().low).hull(&divided(&b.as_divisor().high))
        }
        BinaryOp::SRem => {
            let most: Whole = (-b.min(Signed)).max(b.max(Signed).clone()) - 1;
            signed.hull(&Interval::point(0)).overlap(&Interval::new(-&most, most))?
        }
        _ => return None,
    };
    Some(Range::wrapping(width, &interval))
}
