//! How the bits of a header phi are read as variables.
//!
//! Any reading is right, but one that matches the loop's own saves wrapping: `i < n` on signed
//! numbers wants a signed `i`. rustc also packs a small `RangeInclusive` into one integer:
//!
//! ```text
//! %range = phi i48              start: bits 0..16, end: bits 16..32, exhausted: bits 32..
//! %start = trunc %range to i16
//! %rest  = and %range, -65536   cleared, to be `or`ed with the new start
//! ```
//!
//! Each field of such a phi is a variable of its own.

use mir_ir::{BinaryOp, CastOp, Flags, Function, Inst, Sign, Type, Value, Whole};
use mir_ssa::{Flow, Loop};

use super::exact::{Algebra, Format, Term};
use super::screen::body;

const MAX_FIELDS: usize = 6;

/// Some adjacent bits of a phi.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub variable: Term<'a>,
    pub format: Format,
    /// What its lowest bit is worth.
    pub unit: Whole,
}

/// The fields of a phi of `l`, from the lowest. Most phis have one.
pub(super) fn fields<'a>(
    algebra: &'a Algebra<'a>,
    flow: &Flow,
    l: Loop,
    phi: Value,
    width: u32,
) -> Vec<Field<'a>> {
    let function = flow.function();
    let body = Body { function, insts: body(flow, l).collect() };
    let field = |low: u32, high: u32, sign: Option<Sign>| {
        let sign = sign.filter(|_| high - low > 1).unwrap_or(Sign::Unsigned);
        let format = Format { width: high - low, sign };
        Field { variable: algebra.variable(format), format, unit: Whole::ONE << low as usize }
    };
    if let Some(edges) = body.field_edges(phi, width) {
        let sign = |low| {
            body.extracts(phi)
                .find(|&(_, from)| from == low)
                .and_then(|(part, _)| body.sign(&[part]))
        };
        return edges.windows(2).map(|edge| field(edge[0], edge[1], sign(edge[0]))).collect();
    }
    let next = flow.latch(l).and_then(|latch| function.phi(phi)?.get(latch)).unwrap_or(phi);
    vec![field(0, width, body.only_flag(next).or_else(|| body.sign(&[phi, next])))]
}

struct Body<'f> {
    function: &'f Function,
    insts: Vec<(Value, &'f Inst)>,
}

impl Body<'_> {
    fn only_flag(&self, value: Value) -> Option<Sign> {
        match self.function.flags(value) & (Flags::NSW | Flags::NUW) {
            Flags::NSW => Some(Sign::Signed),
            Flags::NUW => Some(Sign::Unsigned),
            _ => None,
        }
    }

    /// The reading of the first user of `values` that has one.
    fn sign(&self, values: &[Value]) -> Option<Sign> {
        self.insts.iter().find_map(|&(user, inst)| match *inst {
            _ if !inst.operands().iter().any(|operand| values.contains(operand)) => None,
            Inst::ICmp(predicate, _) => predicate.sign(),
            Inst::Cast(CastOp::SExt, _) | Inst::Binary(BinaryOp::AShr, _) => Some(Sign::Signed),
            Inst::Cast(CastOp::ZExt, _) | Inst::Binary(BinaryOp::LShr, _) => Some(Sign::Unsigned),
            Inst::Binary(op, _) => op.division_sign().or(self.only_flag(user)),
            Inst::Intrinsic(intrinsic, ..) => {
                let saturating = intrinsic.saturating_op().or(intrinsic.checked_op());
                saturating.map(|(_, sign)| sign).or_else(|| intrinsic.picks()?.sign())
            }
            _ => None,
        })
    }

    /// The truncations of `phi`, shifted or not, each with the bit that it starts at.
    fn extracts(&self, phi: Value) -> impl Iterator<Item = (Value, u32)> {
        self.insts.iter().filter_map(move |&(part, inst)| match *inst {
            Inst::Cast(CastOp::Trunc, source) if source == phi => Some((part, 0)),
            Inst::Cast(CastOp::Trunc, source) => match *self.function.inst(source)? {
                Inst::Binary(BinaryOp::LShr, [shifted, by]) if shifted == phi => {
                    Some((part, self.function.as_int(by)?.to_u64()?.try_into().ok()?))
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// Where the fields start and the last ends, if `phi` is both taken apart and put together.
    fn field_edges(&self, phi: Value, width: u32) -> Option<Vec<u32>> {
        let ends = |(part, low): (Value, u32)| match self.function.ty(part) {
            Type::Int(width) => [low, low.saturating_add(width)],
            _ => [low; 2],
        };
        let mut edges: Vec<_> = self.extracts(phi).flat_map(ends).collect();
        let extracted = edges.len();
        let joins =
            self.insts.iter().filter(|(_, inst)| matches!(inst, Inst::Binary(BinaryOp::Or, _)));
        for &kept in joins.flat_map(|(_, inst)| inst.operands()) {
            if let Some(&Inst::Binary(BinaryOp::And, [whole, mask])) = self.function.inst(kept)
                && let Some(mask) = self.function.as_int(mask).filter(|_| whole == phi)
            {
                let mask = mask.to_big(Sign::Unsigned);
                let bit = |at: u32| (&mask >> at as usize) & Whole::ONE;
                edges.extend((1..width).filter(|&at| bit(at) != bit(at - 1)));
            }
        }
        let is_packed = 0 < extracted && extracted < edges.len();
        edges.retain(|&edge| edge < width);
        edges.extend([0, width]);
        edges.sort_unstable();
        edges.dedup();
        (is_packed && edges.len() <= MAX_FIELDS + 1).then_some(edges)
    }
}
