//! Choices: `select`, and phis that join branches.
//!
//! `%a > %b ? %a + 1 : %b + 1` is `1 + smax(%a, %b)`: each arm is one compared value plus the same
//! offset. A phi that joins the two sides of a branch is read as the same `select`.

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Inst, Phi, Predicate, Value};
use smallvec::SmallVec;

use super::{Entries, Info};
use crate::facts::Comparison;
use crate::{Expr, Opaque, Scev};

impl Scev<'_> {
    /// The operands of `test`, if it compares integers.
    pub(super) fn compared_by(&self, test: Value) -> Option<[Value; 2]> {
        let Some(&Inst::ICmp(_, operands)) = self.function.inst(test) else { return None };
        (self.function.ty(operands[0]).int_width().is_some()
            && !self.function.has_undef_operand(test))
        .then_some(operands)
    }

    /// The entries of a phi that come from reachable blocks, in the order of those.
    #[inline]
    pub(crate) fn reachable_entries(&self, phi: &Phi) -> Entries {
        let mut entries = Entries::new();
        for entry in phi.entries().filter(|&(from, _)| self.flow.is_reachable(from)) {
            entries.push(entry);
        }
        if !entries.is_sorted_by_key(|&(from, _)| self.flow.position(from)) {
            entries.sort_unstable_by_key(|&(from, _)| self.flow.position(from));
        }
        entries
    }

    /// The same for a phi in `block`, unless one of them closes a cycle.
    pub(crate) fn forward_entries(&self, phi: &Phi, block: Block) -> Option<Entries> {
        let entries = self.reachable_entries(phi);
        (self.flow.position(entries.last()?.0) < self.flow.position(block)).then_some(entries)
    }

    /// A phi that does not head a loop.
    pub(super) fn merge(&self, phi: &Phi, block: Block) -> Result<Info, Opaque> {
        let entries = self.forward_entries(phi, block).ok_or(Opaque::Irreducible)?;
        let seen = |(from, value): (Block, Value)| self.seen_via(value, block, Some(from));
        let mut infos = SmallVec::<[Info; 4]>::new();
        for info in entries.iter().copied().map(seen) {
            let homes = [self.term(info.expr).home, info.base.and_then(|base| self.loop_of(base))];
            // The phi is the better leaf: it is the only way out of the loop for that value.
            if homes.into_iter().flatten().any(|l| !self.flow.contains(l, block)) {
                return Err(Opaque::LoopResult);
            }
            infos.push(info);
        }
        if let Some(same) = self.common(infos.iter().copied()) {
            return Ok(same);
        }
        let (test, arms) = self.deciding_branch(&entries, block).ok_or(Opaque::Choice)?;
        let arms = arms.map(seen);
        let is_available = |arm: &Info| self.flow.dominates(self.scope(arm.expr), block);
        arms.iter().all(is_available).then_some(()).ok_or(Opaque::Choice)?;
        self.choice(test, arms, block)
    }

    /// What `infos` have in common, if they are all the same value.
    pub(crate) fn common(&self, mut infos: impl Iterator<Item = Info>) -> Option<Info> {
        let first = infos.next()?;
        let plain =
            Info { base: first.base, relies_on_flags: first.relies_on_flags, ..first.expr.into() };
        infos.try_fold(plain, |all, next| {
            let relies_on_flags = all.relies_on_flags || next.relies_on_flags;
            ((all.expr, all.base) == (next.expr, next.base))
                .then_some(Info { relies_on_flags, ..all })
        })
    }

    /// The condition that picks between two `entries`, and the entries for true and for false.
    pub(super) fn deciding_branch(
        &self,
        entries: &[(Block, Value)],
        block: Block,
    ) -> Option<(Value, [(Block, Value); 2])> {
        let (&[a, b], fork) = (entries, self.flow.idom(block)?) else { return None };
        let (_, &Inst::Branch(test, targets)) = self.function.terminator(fork)? else {
            return None;
        };
        let leads = |target: Block, from: Block| match target == block {
            true => from == fork,
            false => self.flow.predecessors(target) == [fork] && self.flow.dominates(target, from),
        };
        let arms = [[a, b], [b, a]]
            .into_iter()
            .find(|arms| leads(targets[0], arms[0].0) && leads(targets[1], arms[1].0));
        arms.filter(|_| self.flow.loop_of(fork) == self.flow.loop_of(block))
            .map(|arms| (test, arms))
    }

    /// The first of two `arms` if `test` is true, and else the second.
    pub(super) fn choice(
        &self,
        test: Value,
        arms: [Info; 2],
        block: Block,
    ) -> Result<Info, Opaque> {
        let condition = self.seen_from(test, block);
        let picked = self.as_constant(condition.expr).map(|bit| usize::from(bit.is_zero()));
        let candidates = picked.map_or(&arms[..], |index| &arms[index..=index]);
        let mut relies_on_flags =
            [condition, arms[0], arms[1]].iter().any(|info| info.relies_on_flags);
        if let Some(same) = self.common(candidates.iter().copied()) {
            return Ok(Info { relies_on_flags, ..same });
        }
        let exprs = arms.map(|arm| arm.expr);
        let by_comparison = || {
            let Some(&Inst::ICmp(predicate, _)) = self.function.inst(test) else { return None };
            let operands = self.compared_by(test)?.map(|operand| self.seen_from(operand, block));
            relies_on_flags |= operands.iter().any(|info| info.relies_on_flags);
            self.compared_choice(Comparison::new(predicate, operands.map(|info| info.expr)), exprs)
        };
        let expr = arms[0].base.is_none().then(by_comparison).flatten();
        let expr = expr.or_else(|| self.boolean_choice(condition.expr, exprs));
        Ok(Info { relies_on_flags, ..expr.ok_or(Opaque::Choice)?.into() })
    }

    fn compared_choice(&self, test: Comparison, [yes, no]: [Expr; 2]) -> Option<Expr> {
        let (test, width) = (test.ascending(), self.width(yes));
        if self.width(test.sides[0].expr) > width {
            return None;
        }
        let Some(sign) = test.predicate.sign() else {
            // `x == 0 ? y + 1 : y + x` is `y + umax(x, 1)`.
            let [if_zero, otherwise] =
                if test.predicate == Predicate::Eq { [yes, no] } else { [no, yes] };
            let x = self.resize(self.sub(test.sides[0].expr, test.sides[1].expr), width, Unsigned);
            let y = self.sub(otherwise, x);
            let floor = self.sub(if_zero, y);
            let is_small = self.as_constant(floor)?.to_u64()? <= 1;
            return is_small.then(|| self.add(y, self.max(Unsigned, &[x, floor])));
        };
        let [low, high] = test.operands().map(|operand| self.resize(operand, width, sign));
        // `x < 5` is also `x <= 4`, and a clamp may be written with either number.
        let nudge = if test.predicate.truth_table()[1] { 1 } else { -1 };
        let moved = |e: Expr, by: i128| {
            let moved = self.as_constant(e)?.to_big(sign) + by;
            mir_ir::Int::fits(&moved, width, sign).then(|| self.offset(e, by))
        };
        let pairs = [
            Some([low, high]),
            moved(high, nudge).map(|high| [low, high]),
            moved(low, -nudge).map(|low| [low, high]),
        ];
        pairs.into_iter().flatten().find_map(|pair @ [low, high]| {
            let offset =
                |first, second| Some(self.sub(yes, first)).filter(|&by| by == self.sub(no, second));
            let least = offset(low, high).map(|by| self.add(by, self.min(sign, &pair)));
            least.or_else(|| offset(high, low).map(|by| self.add(by, self.max(sign, &pair))))
        })
    }

    /// `c ? x : false` is `c umin_seq x`, and the other choices with a constant bit are its kin.
    fn boolean_choice(&self, test: Expr, [yes, no]: [Expr; 2]) -> Option<Expr> {
        let (test, free, fixed) =
            match (self.width(yes), self.as_constant(yes), self.as_constant(no)) {
                (1, _, Some(_)) => (test, yes, no),
                (1, Some(_), _) => (self.not(test), no, yes),
                _ => return None,
            };
        Some(self.add(fixed, self.min_seq(&[test, self.sub(free, fixed)])))
    }
}
