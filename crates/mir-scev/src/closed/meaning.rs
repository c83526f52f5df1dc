//! What an instruction means as a whole number.
//!
//! The term equals the value wherever the value is not poison. So `add nsw` is plain addition, a
//! shift by too much is anything, and only arithmetic without a flag is wrapped.

use Sign::{Signed, Unsigned};
use mir_ir::{BinaryOp, CastOp, Flags, Inst, Intrinsic, Predicate, Sign, Value, Whole};

use super::exact::{Format, Symbols, Term};
use super::nest::Nest;

/// A term, and the sign with which it can be read without wrapping, if any.
type Reading<'a> = (Term<'a>, Option<Sign>);

impl<'a> Nest<'a, '_> {
    /// The result of `inst`, read in `format`. `None` if it is not integer arithmetic.
    pub(super) fn meaning(
        &mut self,
        value: Value,
        inst: &Inst,
        format: Format,
    ) -> Option<Term<'a>> {
        let function = self.flow.function();
        let operands = match *inst {
            Inst::ExtractValue(pair, _) => function.operands(pair),
            _ => inst.operands(),
        };
        operands.iter().try_for_each(|&operand| self.width(operand).map(drop))?;
        let (flags, sign) = (function.flags(value), format.sign);
        let mut read = Reader { nest: self, user: value, operands };
        let (term, exact) = match *inst {
            Inst::Binary(op, _) => read.binary(op, flags, format),
            Inst::ICmp(predicate, _) => {
                let sign = predicate.sign().filter(|_| !flags.contains(Flags::SAMESIGN));
                let [a, b] = read.pair(sign);
                (compare(predicate, a, b), None)
            }
            Inst::Cast(CastOp::ZExt, _) if flags.contains(Flags::NNEG) => {
                (read.one(0, None), Some(sign))
            }
            Inst::Cast(CastOp::ZExt, _) => (read.one(0, Some(Unsigned)), Some(sign)),
            Inst::Cast(CastOp::SExt, _) => (read.one(0, Some(Signed)), Some(Signed)),
            Inst::Cast(CastOp::Trunc, _) => {
                let exact = promised(flags, sign);
                (read.one(0, exact), exact)
            }
            Inst::Select(_) => {
                let condition = read.one(0, Some(Unsigned));
                (condition.select(read.one(1, Some(sign)), read.one(2, Some(sign))), Some(sign))
            }
            Inst::Intrinsic(intrinsic, ..) => read.intrinsic(intrinsic, format)?,
            Inst::ExtractValue(pair, member) => {
                let (op, sign) = function.inst(pair)?.checked_op()?;
                let (result, range) = (arithmetic(op, read.pair(Some(sign))), read.format(sign));
                let overflows = !result.at_least(range.min()).and((-result).at_least(-range.max()));
                (if member == 0 { result } else { overflows }, None)
            }
            _ => return None,
        };
        Some(if exact == Some(sign) { term } else { term.wrap(format) })
    }
}

/// The reading in which `flags` rule out wrapping; `wanted` if they do in both.
fn promised(flags: Flags, wanted: Sign) -> Option<Sign> {
    [wanted, wanted.other()].into_iter().find(|&sign| flags.contains(Flags::no_wrap(sign)))
}

fn arithmetic<'a>(op: BinaryOp, [a, b]: [Term<'a>; 2]) -> Term<'a> {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        _ => a * b,
    }
}

fn compare<'a>(predicate: Predicate, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    match predicate.truth_table() {
        [false, true, false] => a.equals(b),
        [true, false, true] => !a.equals(b),
        [true, or_equal, _] => b.at_least(a + i32::from(!or_equal)),
        [false, or_equal, _] => a.at_least(b + i32::from(!or_equal)),
    }
}

/// Reads the operands of one instruction.
struct Reader<'r, 'a, 'f> {
    nest: &'r mut Nest<'a, 'f>,
    user: Value,
    operands: &'r [Value],
}

impl<'a> Reader<'_, 'a, '_> {
    fn format(&self, sign: Sign) -> Format {
        Format { width: self.nest.width(self.operands[0]).unwrap_or(1), sign }
    }

    /// Where either reading will do, the one with fewer wrappings.
    fn easier(&mut self, indices: &[usize]) -> Sign {
        let mut size =
            |sign| indices.iter().map(|&at| u64::from(self.one(at, Some(sign)).size)).sum::<u64>();
        if size(Unsigned) <= size(Signed) { Unsigned } else { Signed }
    }

    fn one(&mut self, index: usize, sign: Option<Sign>) -> Term<'a> {
        let sign = sign.unwrap_or_else(|| self.easier(&[index]));
        self.nest.operand(self.user, self.operands[index], sign)
    }

    fn pair(&mut self, sign: Option<Sign>) -> [Term<'a>; 2] {
        let sign = sign.unwrap_or_else(|| self.easier(&[0, 1]));
        [0, 1].map(|index| self.one(index, Some(sign)))
    }

    /// Two to the power of the second operand.
    fn shift(&mut self, width: u32) -> Term<'a> {
        let amount = self.one(1, None);
        let is_fixed = !amount.mentions(Symbols::VARIABLES);
        if is_fixed { amount.lesser(Whole::from(width - 1)) } else { amount }.exponential(&2.into())
    }

    fn binary(&mut self, op: BinaryOp, flags: Flags, format: Format) -> Reading<'a> {
        let Format { width, sign } = format;
        let exact = promised(flags, sign);
        let reading = Some(exact.unwrap_or(sign));
        match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => {
                (arithmetic(op, self.pair(reading)), exact)
            }
            BinaryOp::Or if flags.contains(Flags::DISJOINT) => {
                (arithmetic(BinaryOp::Add, self.pair(reading)), reading)
            }
            BinaryOp::Shl => (self.one(0, reading) * self.shift(width), exact),
            BinaryOp::LShr => {
                (self.one(0, Some(Unsigned)).quotient(self.shift(width)), Some(Unsigned))
            }
            BinaryOp::AShr => (self.one(0, Some(Signed)).quotient(self.shift(width)), Some(Signed)),
            BinaryOp::UDiv | BinaryOp::URem | BinaryOp::SDiv | BinaryOp::SRem => {
                let [a, b] = self.pair(op.division_sign());
                let result = match op {
                    BinaryOp::UDiv => a.quotient(b),
                    BinaryOp::URem => a.remainder(b),
                    BinaryOp::SDiv => a.signed_quotient(b),
                    _ => a.signed_remainder(b),
                };
                (result, op.division_sign())
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => self.bitwise(op, format),
        }
    }

    fn bitwise(&mut self, op: BinaryOp, Format { width, sign }: Format) -> Reading<'a> {
        let sign = if width == 1 { Unsigned } else { sign };
        let ([a, b], bits) = (self.pair(Some(sign)), Format::unsigned(width));
        if op == BinaryOp::Xor && b.as_int() == Some(&bits.max()) {
            return (b - a, Some(sign));
        }
        let plain = a.bits(op, b);
        if a.as_int().is_some() || b.as_int().is_some() {
            let fields = self.nest.has_fields.then(|| plain.as_fields()).flatten();
            return (fields.unwrap_or(plain), Some(sign));
        }
        let same = |one: Term<'a>, other: Term<'a>| (one - other).wrap(bits).is(0);
        let cleared = |number: Term<'a>| number.wrap(bits).cleared(number.int(1));
        let on_lowest_bit = |[x, other]: [Term<'a>; 2]| match op {
            BinaryOp::And if same(other, x - 1) => Some(cleared(x)),
            BinaryOp::And if same(other, -x) => Some(x - cleared(x)),
            BinaryOp::Or if same(other, x + 1) => Some(-cleared(-x - 1) - 1),
            _ => None,
        };
        let orders = if a.size <= b.size { [[a, b], [b, a]] } else { [[b, a], [a, b]] };
        orders.into_iter().find_map(on_lowest_bit).map_or((plain, Some(sign)), |term| (term, None))
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, format: Format) -> Option<Reading<'a>> {
        if let Some(predicate) = intrinsic.picks() {
            let [a, b] = self.pair(predicate.sign());
            return Some((compare(predicate, a, b).select(a, b), predicate.sign()));
        }
        if let Some((op, sign)) = intrinsic.saturating_op().filter(|&(op, _)| op != BinaryOp::Shl) {
            let (result, range) = (arithmetic(op, self.pair(Some(sign))), self.format(sign));
            return Some((result.lesser(range.max()).greater(range.min()), Some(sign)));
        }
        Some(match intrinsic {
            Intrinsic::Abs => (self.one(0, Some(Signed)).abs(), Some(Unsigned)),
            Intrinsic::Expect => (self.one(0, Some(format.sign)), Some(format.sign)),
            Intrinsic::SCmp | Intrinsic::UCmp => {
                let [a, b] =
                    self.pair(Some(if intrinsic == Intrinsic::SCmp { Signed } else { Unsigned }));
                ((a - b).if_non_negative(a.at_least(b + 1), -1), Some(Signed))
            }
            Intrinsic::SShlSat | Intrinsic::UShlSat => return None,
            _ => {
                let count = intrinsic.arity() - usize::from(intrinsic.has_poison_switch());
                let operands: Vec<_> =
                    (0..count).map(|index| self.one(index, Some(Unsigned))).collect();
                (Term::intrinsic(intrinsic, format.width, &operands), None)
            }
        })
    }
}
