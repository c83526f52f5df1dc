//! Plans the wide twins of one web, and hands its readers over to them.

use mir_ir::{BinaryOp, Block, CastOp, Flags, Inst, Place, Sign, Type, Value};
use mir_scev::Point;

use super::{Role, Webs};
use crate::expand::{Mark, header_entries, proved_flags};
use crate::indvars::Round;
use crate::plan::{Op, Operand};
use crate::{Decision, Refusal};

impl Round<'_, '_> {
    /// Plans one web, whose values come in program order.
    pub(super) fn widen(
        &mut self,
        web: &[Value],
        width: u32,
        webs: &mut Webs,
        mark: Mark,
    ) -> Result<(), Refusal> {
        let mut saved = 0;
        for &value in web {
            match webs.roles[value] {
                Role::Reader(reading) => self.plan_reader(value, reading, width, webs),
                _ => self.plan_twin(value, width, webs),
            }
            if let Some(Inst::Cast(..)) = self.function.inst(value) {
                saved += self.weight(self.home(value));
            }
        }
        for &phi in web.iter().filter(|&&value| self.function.phi(value).is_some()) {
            for (entry, at) in self.operands_at(phi) {
                let Point::Edge(from, _) = at else { continue };
                let wide = self.wide(entry, webs.sign, width, at, Place::End(from), webs);
                self.ex.set_incoming(webs.twins[&phi], from, wide);
            }
            if header_entries(self.flow, phi).is_some() {
                self.ex.remark(phi, Decision::Widened { width });
            }
        }
        let casts = self.ex.added_since(mark).filter(|(op, _)| matches!(op, Some(Op::Cast(..))));
        let added: u64 = casts.map(|(_, block)| self.weight(block)).sum();
        if added <= saved { Ok(()) } else { Err(Refusal::WideningAddsCasts) }
    }

    /// A guess at how often `block` runs, counting nothing outside loops.
    fn weight(&self, block: Block) -> u64 {
        self.flow.loop_of(block).map_or(0, |l| 1 << (2 * self.flow.depth(l).min(16)))
    }

    /// The extension of `value` for a use `at` a point: its twin if that is exact there.
    fn wide(
        &mut self,
        value: Value,
        sign: Sign,
        width: u32,
        at: Point,
        place: Place,
        webs: &Webs,
    ) -> Operand {
        if webs.is_member(value) && self.is_exact(value, webs.sign, at) {
            return webs.twins[&value];
        }
        let wide = self.ex.resize(value, width, sign, place);
        self.ex.name_after(wide, value, ".wide");
        wide
    }

    fn plan_twin(&mut self, value: Value, width: u32, webs: &mut Webs) {
        let (function, block, sign) = (self.function, self.home(value), webs.sign);
        let is_exact = self.is_exact(value, sign, Point::In(block));
        let (twin, place) = match function.inst(value) {
            Some(&Inst::Binary(op, [a, b])) => {
                let (at, place) = (Point::In(block), Place::Before(value));
                let second = if self.steps_down(value, sign) { Sign::Signed } else { sign };
                let operands = [(a, sign), (b, second)]
                    .map(|(v, sign)| self.wide(v, sign, width, at, place, webs));
                let flags = self.twin_flags(value, op, sign, is_exact);
                (self.ex.emit_at(Op::Binary(op), &operands, flags, place), place)
            }
            _ => (self.ex.phi(block, Type::Int(width)), Place::AfterPhis(block)),
        };
        webs.twins.insert(value, twin);
        let is_wanted = webs.wanted_narrow[value]
            || !self.flow.users(value).iter().all(|&user| webs.holds(user));
        self.ex.name_after(twin, value, if is_wanted { ".wide" } else { "" });
        if is_wanted {
            let flags = if is_exact { Flags::no_wrap(sign) } else { Flags::empty() };
            let narrow = self.ex.emit_here(
                Op::Cast(CastOp::Trunc, function.ty(value)),
                &[twin],
                flags,
                place,
            );
            self.ex.name_after(narrow, value, "");
            self.ex.replace(value, narrow);
        }
    }

    fn twin_flags(&self, value: Value, op: BinaryOp, sign: Sign, is_exact: bool) -> Flags {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let own = self.function.flags(value);
        match op {
            // There is room for the carry.
            Add | Sub if !is_exact || self.steps_down(value, sign) => Flags::NSW,
            _ if !is_exact => Flags::empty(),
            Add | Sub | Mul | Shl if sign == Sign::Unsigned => Flags::NUW | Flags::NSW,
            Add | Sub | Mul | Shl => {
                own | Flags::NSW | proved_flags(self.scev, value, Flags::NUW - own)
            }
            _ => own,
        }
    }

    fn plan_reader(&mut self, user: Value, reading: Sign, width: u32, webs: &Webs) {
        let (function, at, place) =
            (self.function, Point::In(self.home(user)), Place::Before(user));
        let new = match (function.inst(user), function.ty(user)) {
            (Some(&Inst::Cast(_, operand)), Type::Int(to)) => {
                self.ex.resize(webs.twins[&operand], to, reading, place)
            }
            (Some(&Inst::ICmp(predicate, pair)), _) => {
                let operands = pair.map(|side| self.wide(side, reading, width, at, place, webs));
                self.ex.emit_here(Op::ICmp(predicate), &operands, function.flags(user), place)
            }
            _ => {
                for &index in function.operands(user).iter().filter(|&&v| webs.is_member(v)) {
                    // The flags of an address also speak of truncating an index that is too wide.
                    let own_width = self.extends_to(user).unwrap_or(width);
                    let wide = self.ex.resize(webs.twins[&index], own_width, reading, place);
                    self.ex.replace_operand(user, index, wide);
                }
                return;
            }
        };
        self.ex.name_after(new, user, "");
        self.ex.replace(user, new);
    }
}
