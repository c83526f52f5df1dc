//! Widening: counting at the width at which the counter is used, so that extensions leave the loop.
//!
//! ```text
//! %i    = phi i32 [ 0, %entry ], [ %next, %loop ]        %i    = phi i64 [ 0, %entry ], [ %next, %loop ]
//! %at   = sext i32 %i to i64                       =>
//! %next = add nsw i32 %i, 1                              %next = add nsw i64 %i, 1
//! %more = icmp slt i32 %next, %n                         %more = icmp slt i64 %next, sext(%n)
//! ```
//!
//! An extension passes through a phi, and through arithmetic that does not wrap. Pushing each one
//! back towards the counters marks a *web* of values, which may span a nest. Each gets a wide twin
//! that equals its extension unless it is poison, and whoever still wants it narrow truncates the
//! twin. A web is widened if that takes more casts out of loops than it puts in.
//!
//! This file finds the webs, and [`twins`] plans them.

mod twins;

use mir_ir::{BinaryOp, CastOp, Flags, Inst, Predicate, Sign, Type, Value, ValueMap};
use mir_scev::{Expr, NoWrap, Point};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Round;
use crate::Refusal;
use crate::expand::{has_room, header_entries, proved_flags};
use crate::plan::Operand;

/// How many values may lie on the cycle of a counter.
const MAX_CYCLE: usize = 32;

/// All the webs for one kind of extension.
struct Webs {
    sign: Sign,
    roles: ValueMap<Role>,
    /// The values that some member or reader cannot take wide.
    wanted_narrow: ValueMap<bool>,
    twins: FxHashMap<Value, Operand>,
}

/// What a value is to the webs.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Stranger,
    /// It is computed from counters by operations that can have a twin, but none is asked for.
    Derived,
    /// It is derived, and gets a twin.
    Member,
    /// A cast, comparison or address that uses twins, and reads them with this sign.
    Reader(Sign),
}

impl Webs {
    fn is_derived(&self, value: Value) -> bool {
        matches!(self.roles[value], Role::Derived | Role::Member)
    }

    fn is_member(&self, value: Value) -> bool {
        self.roles[value] == Role::Member
    }

    fn is_reader(&self, value: Value) -> bool {
        matches!(self.roles[value], Role::Reader(_))
    }

    fn holds(&self, value: Value) -> bool {
        self.is_member(value) || self.is_reader(value)
    }
}

impl Round<'_, '_> {
    pub(super) fn widen_counters(&mut self) {
        let evolving = &self.facts.evolving;
        let (mut widened, mut considered) = (self.no_values(), self.no_values());
        for sign in [Sign::Signed, Sign::Unsigned] {
            if !evolving.iter().any(|&v| !widened[v] && self.extends_to(v).is_some()) {
                return;
            }
            let mut webs = self.find_webs(sign, &widened);
            let mut order = ValueMap::filled(0_u32, self.function.value_capacity());
            evolving.iter().zip(0..).for_each(|(&value, index)| order[value] = index);
            let mut seen = self.no_values();
            for &phi in evolving {
                if webs.is_member(phi) && !seen[phi] && header_entries(self.flow, phi).is_some() {
                    let mut web = self.connected(phi, &webs, &mut seen);
                    web.sort_by_key(|&value| order[value]);
                    let extensions = web.iter().filter(|&&value| webs.is_reader(value));
                    if let Some(width) =
                        extensions.filter_map(|&value| self.extends_to(value)).max()
                        && self
                            .attempt(phi, |round, mark| round.widen(&web, width, &mut webs, mark))
                    {
                        web.into_iter().for_each(|value| widened[value] = true);
                    }
                }
            }
            evolving.iter().for_each(|&value| considered[value] |= webs.is_reader(value));
        }
        if self.cx.options().remarks {
            self.refuse_left_out(&widened, considered);
        }
    }

    fn no_values(&self) -> ValueMap<bool> {
        ValueMap::filled(false, self.function.value_capacity())
    }

    /// Says why a counter stays narrow, if no web has `considered` its extension.
    fn refuse_left_out(&mut self, widened: &ValueMap<bool>, mut considered: ValueMap<bool>) {
        for &cast in &self.facts.evolving {
            if let &[phi] = self.function.operands(cast)
                && self.extends_to(cast).is_some()
                && header_entries(self.flow, phi).is_some_and(|(l, _)| self.flow.is_simple(l))
                && !(widened[phi] || considered[cast] || considered[phi])
            {
                considered[phi] = true;
                let why = match self.increments(phi) {
                    _ if !self.has_narrow_type(phi) => Refusal::NotNarrow,
                    Some(_) => Refusal::MayWrap,
                    None => Refusal::NoFixedSteps,
                };
                self.refuse(phi, why);
            }
        }
    }

    /// The native width to which `value` extends a narrow operand, in a cast or as an index.
    fn extends_to(&self, value: Value) -> Option<u32> {
        let (function, layout) = (self.function, self.function.context().layout());
        let (operands, width) = match (function.inst(value)?, function.ty(value)) {
            (inst @ Inst::Cast(CastOp::ZExt | CastOp::SExt, _), Type::Int(to)) => {
                (inst.operands(), to)
            }
            (Inst::Gep(_, operands), Type::Ptr(space)) => {
                (&operands[1..], layout.index_width(space))
            }
            _ => return None,
        };
        let is_narrow =
            |&operand: &Value| self.facts.evolves[operand] && self.grows(operand, width);
        (layout.native_widths().contains(&width) && operands.iter().any(is_narrow)).then_some(width)
    }

    /// Whether `width` has room for `value` and a carry, in either reading.
    fn grows(&self, value: Value, width: u32) -> bool {
        self.function.ty(value).int_width().is_some_and(|own| own + 1 < width)
    }

    fn find_webs(&self, sign: Sign, widened: &ValueMap<bool>) -> Webs {
        let roles = ValueMap::filled(Role::Stranger, self.function.value_capacity());
        let (wanted_narrow, twins) = (self.no_values(), FxHashMap::default());
        let mut webs = Webs { sign, roles, wanted_narrow, twins };
        let mut pending = Vec::new();
        for &value in self.facts.evolving.iter().filter(|&&value| !widened[value]) {
            webs.roles[value] = match self.can_have_twin(value, &webs) {
                // With a twin, an exit phi is truncated after the loop and not in it.
                true if self.is_exit_phi(value) => Role::Member,
                true => Role::Derived,
                false => self.reading(value, &webs).map_or(Role::Stranger, Role::Reader),
            };
            pending.extend(webs.holds(value).then_some(value));
        }
        while let Some(user) = pending.pop() {
            for (operand, at) in self.operands_at(user) {
                if !webs.is_derived(operand) || !self.is_exact(operand, sign, at) {
                    webs.wanted_narrow[operand] = true;
                } else if !webs.is_member(operand) {
                    webs.roles[operand] = Role::Member;
                    pending.push(operand);
                }
            }
        }
        webs
    }

    fn is_exit_phi(&self, value: Value) -> bool {
        let (flow, block) = (self.flow, self.home(value));
        self.function.phi(value).is_some()
            && flow.loop_of(flow.predecessors(block)[0]).is_some_and(|l| !flow.contains(l, block))
    }

    /// Each operand of `user`, with the point at which it is used.
    fn operands_at(&self, user: Value) -> SmallVec<[(Value, Point); 4]> {
        let block = self.home(user);
        let Some(phi) = self.function.phi(user) else {
            return self.function.operands(user).iter().map(|&v| (v, Point::In(block))).collect();
        };
        let mut entries: SmallVec<[_; 4]> = phi.entries().collect();
        entries.sort_by_key(|&(from, _)| self.flow.position(from));
        entries.into_iter().map(|(from, value)| (value, Point::Edge(from, block))).collect()
    }

    fn has_narrow_type(&self, value: Value) -> bool {
        matches!(self.function.ty(value), Type::Int(2..64))
    }

    fn can_have_twin(&self, value: Value, webs: &Webs) -> bool {
        let (function, block) = (self.function, self.home(value));
        let is_derived = |&operand: &Value| webs.is_derived(operand);
        match function.inst(value) {
            _ if !self.has_narrow_type(value) => false,
            // The twin may need a cast after it, and one at the end of each predecessor.
            Some(Inst::Phi(phi))
                if !(has_room(self.flow, block)
                    && phi.entries().all(|it| has_room(self.flow, it.0))) =>
            {
                false
            }
            Some(Inst::Phi(_)) if self.flow.loop_headed_by(block).is_some() => {
                let is_exact = |(increment, at)| self.is_exact(increment, webs.sign, at);
                self.increments(value).is_some_and(|all| all.into_iter().all(is_exact))
            }
            Some(Inst::Phi(phi)) => {
                let is_fixed = |from, entry| {
                    function.as_int(entry).is_some()
                        || self.flow.loop_of(from).is_some_and(|l| {
                            self.flow.preheader(l).is_some() && !self.is_inside(entry, l)
                        })
                };
                phi.entries().any(|(_, entry)| is_derived(&entry))
                    && phi
                        .entries()
                        .all(|(from, entry)| is_derived(&entry) || is_fixed(from, entry))
            }
            Some(Inst::Binary(op, pair)) => {
                op.division_sign().is_none() && pair.iter().any(is_derived)
            }
            _ => false,
        }
    }

    /// The sums that move a header phi, each with its point of use, if they add only invariants and
    /// nothing else moves it.
    fn increments(&self, phi: Value) -> Option<SmallVec<[(Value, Point); 4]>> {
        let (l, _) = header_entries(self.flow, phi).filter(|&(l, _)| self.flow.is_simple(l))?;
        let (mut pending, mut seen) = (self.operands_at(phi), vec![phi]);
        let mut increments = SmallVec::new();
        // The first entry is the start.
        pending.remove(0);
        while let Some((value, at)) = pending.pop() {
            if seen.contains(&value) || !self.is_inside(value, l) {
                continue;
            }
            seen.push(value);
            let around = self.flow.loop_of(self.home(value)).unwrap_or(l);
            let mut moving = self.operands_at(value);
            match self.function.inst(value) {
                _ if seen.len() > MAX_CYCLE => return None,
                Some(Inst::Phi(_)) => {}
                Some(Inst::Binary(BinaryOp::Add | BinaryOp::Sub, _)) => {
                    moving.retain(|&mut (operand, _)| self.is_inside(operand, around));
                    if moving.len() != 1 {
                        return None;
                    }
                    increments.push((value, at));
                }
                _ => return None,
            }
            pending.extend(moving);
        }
        Some(increments)
    }

    /// The extension in which `user` could take its operands, if the twins agree with it.
    fn reading(&self, user: Value, webs: &Webs) -> Option<Sign> {
        let (function, block) = (self.function, self.home(user));
        let derived =
            || function.operands(user).iter().filter(|&&operand| webs.is_derived(operand));
        let &first = derived().next()?;
        let agrees = |sign| {
            sign == webs.sign
                || function.flags(user).contains(Flags::NNEG)
                || derived().all(|&operand| self.is_non_negative(operand, block))
        };
        let choices: &[Sign] = match *function.inst(user)? {
            Inst::Cast(CastOp::Trunc, _) => &[webs.sign],
            Inst::Cast(CastOp::ZExt, _) => &[Sign::Unsigned],
            Inst::Cast(CastOp::SExt, _) => &[Sign::Signed],
            Inst::Gep(..) if derived().count() == 1 => {
                self.extends_to(user).filter(|&width| self.grows(first, width))?;
                &[Sign::Signed]
            }
            Inst::ICmp(predicate, _) => match predicate.sign() {
                None => &[webs.sign],
                Some(Sign::Signed) => &[Sign::Signed],
                // Extending with the sign keeps the unsigned order too.
                Some(Sign::Unsigned) => &Sign::BOTH,
            },
            _ => &[],
        };
        let is_exact =
            || derived().all(|&operand| self.is_exact(operand, webs.sign, Point::In(block)));
        choices.iter().copied().find(|&sign| agrees(sign)).filter(|_| is_exact())
    }

    /// Whether `value` is an unsigned step down, which is written as adding a negative constant.
    fn steps_down(&self, value: Value, sign: Sign) -> bool {
        let function = self.function;
        sign == Sign::Unsigned
            && !function.flags(value).contains(Flags::NUW)
            && matches!(function.inst(value), Some(&Inst::Binary(BinaryOp::Add, [_, by]))
                if function.as_int(by).is_some_and(|by| by.is_negative()))
    }

    /// Whether the operation of `value` on extended operands gives its extension, as seen from `at`.
    fn is_exact(&self, value: Value, sign: Sign, at: Point) -> bool {
        use BinaryOp::{AShr, Add, LShr, Mul, Shl, Sub};
        let (scev, function, wanted) = (self.scev, self.function, Flags::no_wrap(sign));
        let Some(&Inst::Binary(op, pair)) = function.inst(value) else { return true };
        match op {
            Add | Sub | Mul | Shl if function.flags(value).contains(wanted) => true,
            Shl => proved_flags(scev, value, wanted) == wanted,
            Add | Sub | Mul => self.exprs(pair).is_some_and(|[a, b]| {
                let (op, by, kind) = match self.steps_down(value, sign) {
                    true => (Sub, scev.neg(b), NoWrap::Offset),
                    false => (op, b, sign.into()),
                };
                let takes_less_from_more = || {
                    (op, sign) == (Sub, Sign::Unsigned)
                        && scev.prove(Predicate::Uge, [a, by], at).is_some()
                };
                scev.cannot_wrap(op, sign, [a, by], at)
                    || takes_less_from_more()
                    || self.is_step_taken(value, [a, b], at) && scev.no_wrap(a, kind).is_some()
            }),
            AShr | LShr => {
                (op == AShr) == (sign == Sign::Signed)
                    || self.is_non_negative(pair[0], self.home(value))
            }
            _ => true,
        }
    }

    /// Whether `value` adds `step` to the header phi `counter`, and `at` is the back edge that
    /// brings the sum to that phi. What holds for each step of the recurrence then holds for it.
    fn is_step_taken(&self, value: Value, [counter, step]: [Expr; 2], at: Point) -> bool {
        let Some(&Inst::Binary(BinaryOp::Add, [phi, _])) = self.function.inst(value) else {
            return false;
        };
        header_entries(self.flow, phi).is_some_and(|(l, [_, back])| {
            back == value
                && matches!(at, Point::Edge(_, to) if to == self.flow.header(l))
                && self.scev.as_affine(counter, l).is_some_and(|[_, own]| own == step)
        })
    }

    /// The web of `phi`, all of which becomes `seen`.
    fn connected(&self, phi: Value, webs: &Webs, seen: &mut ValueMap<bool>) -> Vec<Value> {
        seen[phi] = true;
        let (mut web, mut next) = (vec![phi], 0);
        while let Some(&value) = web.get(next) {
            next += 1;
            let operands = self.function.operands(value).iter().filter(|&&v| webs.is_member(v));
            let users = if webs.is_member(value) { self.flow.users(value) } else { &[] };
            let neighbours = operands.chain(users.iter().filter(|&&user| webs.holds(user)));
            web.extend(neighbours.filter(|&&it| !std::mem::replace(&mut seen[it], true)));
        }
        web
    }
}
