//! The conditions that hold at a point because every path there has tested them.
//!
//! ```text
//! entry:  br (icmp sgt %n, 0), label %loop, label %exit     ; in %loop, %n is at least 1
//! ```
//!
//! A guard comes from an edge that dominates the point, or from an `llvm.assume` that does. Its
//! leaves dominate it in turn, so none has changed since: no guard crosses a back edge. Branching on
//! poison is undefined behaviour, so the flags of what a guard compares are true too.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Block, Builtin, Inst, Predicate, Sign, Value, Whole};
use mir_ssa::Loop;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Comparison, Condition, Interval, Linear};
use crate::algebra::signature_bit;
use crate::loops::Stage;
use crate::{Expr, Kind, Range, Scev};

/// A point sees this many of the nearest guards, from at most this many dominators.
const MAX_GUARDS: usize = 24;
const MAX_DOMINATORS: usize = 128;

/// A place in the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Point {
    /// Anywhere in a block.
    In(Block),
    /// On the way from one block to another.
    Edge(Block, Block),
    /// On the way into a loop from outside it.
    Entering(Loop),
}

/// A comparison that is known to hold.
#[derive(Debug)]
pub(crate) struct Guard {
    pub comparison: Comparison,
    /// The branch or assumption that it comes from.
    pub source: Option<Value>,
    pub signature: u64,
    /// A bit for each expression that `arcs` and `alignment` are about.
    subjects: u64,
    /// Expressions without their constant part, each with an arc that it is in.
    arcs: SmallVec<[(Expr, Interval); 2]>,
    /// An expression with the number of its low bits that are zero.
    alignment: Option<(Expr, u32)>,
    /// Forms that are at least zero. Few guards are ever asked for them.
    inequalities: OnceCell<Vec<Linear>>,
}

impl Guard {
    pub fn inequalities(&self, scev: &Scev) -> &[Linear] {
        self.inequalities.get_or_init(|| scev.inequalities(self.comparison))
    }
}

pub(crate) type FewGuards = SmallVec<[Rc<Guard>; 2]>;

/// The guards at a point, the nearest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guards {
    list: Vec<Rc<Guard>>,
    signature: u64,
    subjects: u64,
    /// The ranges that they sharpen, as indices into `Scev::bounds`.
    pub(super) ranges: RefCell<FxHashMap<(Expr, Stage), Option<u32>>>,
}

impl Guards {
    pub fn iter(&self) -> impl Iterator<Item = &Guard> {
        self.list.iter().map(|guard| &**guard)
    }

    fn extend(&mut self, guards: &[Rc<Guard>]) {
        if self.list.is_empty() && !guards.is_empty() {
            self.list.reserve_exact(MAX_GUARDS);
        }
        for guard in guards.iter().take(MAX_GUARDS.saturating_sub(self.list.len())) {
            self.signature |= guard.signature;
            self.subjects |= guard.subjects;
            self.list.push(guard.clone());
        }
    }

    /// These guards and one more.
    pub fn assuming(&self, scev: &Scev, comparison: Comparison) -> Guards {
        let mut guards = Guards::default();
        guards.extend(&[scev.guard(comparison, None)]);
        guards.extend(&self.list);
        guards
    }

    pub fn may_concern(&self, scev: &Scev, e: Expr) -> bool {
        self.signature & scev.term(e).signature != 0
    }

    /// Whether a guard is about the recurrence `e` or a neighbour of it. Unlike
    /// [`Guards::may_concern`] this is exact, so a result may depend on it.
    pub fn mention(&self, scev: &Scev, e: Expr) -> bool {
        let mut operands = self.iter().flat_map(|guard| guard.comparison.operands());
        operands.any(|operand| {
            let mut found = false;
            if scev.term(operand).signature & scev.term(e).signature != 0 {
                scev.walk(operand, |part| {
                    found |= scev.kind(part) == scev.kind(e);
                    !found
                });
            }
            found
        })
    }

    /// `range` with the guards on `e` itself applied; if it is `None`, the usual range stands in
    /// for it as soon as there is such a guard.
    pub fn restrict(&self, scev: &Scev, e: Expr, mut range: Option<Range>) -> Option<Range> {
        let rest = scev.without_constant(e);
        let bits = signature_bit(rest) | signature_bit(e);
        if self.subjects & bits == 0 {
            return range;
        }
        // The farthest first: `%n != 0` tells more once `%n >= 0` is known.
        for guard in self.list.iter().rev().filter(|guard| guard.subjects & bits != 0) {
            for (_, arc) in guard.arcs.iter().filter(|(subject, _)| *subject == rest) {
                let arc = arc.shifted(&scev.constant_part(e).to_big(Signed));
                range.get_or_insert_with(|| scev.range(e).clone()).restrict(&arc);
            }
            if let Some((_, zeros)) = guard.alignment.filter(|(subject, _)| *subject == e) {
                range = Some(range.unwrap_or_else(|| scev.range(e).clone()).aligned(zeros));
            }
        }
        range
    }
}

impl Scev<'_> {
    pub(crate) fn guards_at(&self, point: Point) -> Rc<Guards> {
        if self.is_sweeping {
            return self.find_guards(point);
        }
        // Questions about one point can share the ranges that its guards sharpen.
        let known = self.guards_at_points.borrow().get(&point).cloned();
        known.unwrap_or_else(|| {
            let guards = self.find_guards(point);
            self.guards_at_points.borrow_mut().insert(point, guards.clone());
            guards
        })
    }

    fn find_guards(&self, point: Point) -> Rc<Guards> {
        let mut guards = Guards::default();
        let mut block = match point {
            Point::Entering(l) => self.flow.header(l),
            Point::In(block) => block,
            Point::Edge(from, to) => {
                guards.extend(&self.guards_between(from, Some(to)));
                from
            }
        };
        for _ in 0..MAX_DOMINATORS {
            if let Some(l) = self.flow.loop_headed_by(block).filter(|&l| self.is_studied(l)) {
                if guards.list.is_empty() {
                    return self.loops[l].entry.clone();
                }
                guards.extend(&self.loops[l].entry.list);
                break;
            }
            let Some(dominator) = self.flow.idom(block).filter(|_| guards.list.len() < MAX_GUARDS)
            else {
                break;
            };
            let mut ways_in = self.flow.predecessors(block).iter();
            let is_only_way =
                ways_in.all(|&from| from == dominator || self.flow.dominates(block, from));
            guards.extend(&self.guards_between(dominator, is_only_way.then_some(block)));
            block = dominator;
        }
        Rc::new(guards)
    }

    /// What is learnt by running through `from`, and then going straight `to` a block if one is given.
    fn guards_between(&self, from: Block, to: Option<Block>) -> FewGuards {
        let terminator = self.function.terminator(from);
        let to = to.filter(|_| match terminator {
            Some((_, &Inst::Branch(test, _))) => !self.is_isolated(test),
            Some((_, Inst::Switch(switch))) => !self.is_isolated(switch.value()),
            _ => false,
        });
        if to.is_none() && !self.has_assumptions {
            return FewGuards::new();
        }
        let stage = self.stage(self.flow.loop_of(from));
        if let Some((_, guards)) = self.guards.borrow().get(&(from, to)).filter(|it| it.0 == stage)
        {
            return guards.clone();
        }
        let mut guards = FewGuards::new();
        match terminator.zip(to) {
            Some(((source, &Inst::Branch(test, [yes, no])), to)) if yes != no => {
                self.collect_guards((test, to == yes), source, from, &mut guards);
            }
            Some(((source, Inst::Switch(switch)), to)) if switch.cases().len() <= MAX_GUARDS => {
                let tested = self.seen_from(switch.value(), from).expr;
                let is_default = to == switch.default();
                let mut cases = switch.cases().filter(|&(_, target)| (target == to) != is_default);
                let predicate = if is_default { Predicate::Ne } else { Predicate::Eq };
                if is_default || cases.clone().count() == 1 {
                    guards.extend(cases.by_ref().map(|(case, _)| {
                        let operands = [tested, self.constant(case.clone())];
                        self.guard(Comparison::new(predicate, operands), Some(source))
                    }));
                }
            }
            _ => {}
        }
        match to {
            // All the edges of a block share its assumptions.
            Some(_) => guards.extend(self.guards_between(from, None)),
            None => self.collect_assumptions(from, &mut guards),
        }
        self.guards.borrow_mut().insert((from, to), (stage, guards.clone()));
        guards
    }

    fn collect_assumptions(&self, block: Block, guards: &mut FewGuards) {
        for (source, inst) in self.function.insts(block) {
            if let Inst::Call(call) = inst
                && let (Some(Builtin::Assume | Builtin::Guard), &[test, ..]) =
                    (call.builtin, call.arguments())
                && guards.len() < MAX_GUARDS
            {
                self.collect_guards((test, true), source, block, guards);
            }
        }
    }

    /// Whether `value` comes only from constants and from loads and calls that nothing else uses. To
    /// test it says nothing of any other value. Most tests in real programs are like that.
    fn is_isolated(&self, mut value: Value) -> bool {
        const MAX_STEPS: usize = 16;
        let function = self.function;
        for _ in 0..MAX_STEPS {
            value = match function.inst(value) {
                _ if self.flow.users(value).len() != 1 => break,
                Some(Inst::Load(..) | Inst::Call(_)) => return true,
                Some(&Inst::Cast(_, source)) => source,
                Some(&(Inst::ICmp(_, [a, b]) | Inst::Binary(_, [a, b])))
                    if function.as_constant(b).is_some() =>
                {
                    a
                }
                _ => break,
            };
        }
        false
    }

    fn collect_guards(
        &self,
        test: (Value, bool),
        source: Value,
        block: Block,
        guards: &mut FewGuards,
    ) {
        let mut pending: SmallVec<[_; 4]> = smallvec![test];
        for _ in 0..MAX_GUARDS {
            let Some((value, truth)) = pending.pop() else { break };
            match self.condition(value, truth, block) {
                Condition::All(parts) => pending.extend(parts),
                Condition::Any(_) => {}
                Condition::Compare(known) => {
                    let both = [known].into_iter().chain(self.other_reading(value, known));
                    let new = both.map(|known| self.guard(known, Some(source)));
                    guards.extend(new.filter(|guard| guard.signature != 0));
                }
            }
        }
    }

    fn guard(&self, comparison: Comparison, source: Option<Value>) -> Rc<Guard> {
        let [a, b] = comparison.operands();
        let mut guard = Guard {
            comparison,
            source,
            signature: self.term(a).signature | self.term(b).signature,
            subjects: 0,
            arcs: SmallVec::new(),
            alignment: None,
            inequalities: OnceCell::new(),
        };
        let narrow = self.narrowed(comparison, &Guards::default());
        let both = [comparison, narrow];
        for known in &both[..if narrow.operands() == [a, b] { 1 } else { 2 }] {
            self.add_arcs(*known, &mut guard);
            self.add_arcs(known.swapped(), &mut guard);
        }
        let subjects = guard.arcs.iter().map(|arc| arc.0).chain(guard.alignment.map(|it| it.0));
        guard.subjects = subjects.fold(0, |bits, subject| bits | signature_bit(subject));
        // Reading flags looks at values, which a proof must not do: they may be waiting for it.
        if comparison.sides.iter().any(|side| side.value.is_some() && self.hides_sum(side.expr)) {
            guard.inequalities(self);
        }
        Rc::new(guard)
    }

    /// Notes what a comparison says of its left side.
    fn add_arcs(&self, known: Comparison, guard: &mut Guard) {
        let [a, b] = known.operands();
        if self.as_constant(a).is_some() {
            return;
        }
        // What bounds a maximum from above, or a minimum from below, bounds each of its operands.
        let bounds_each =
            match (self.kind(a), known.predicate.sign(), known.predicate.truth_table()) {
                (&Kind::Max(order), Some(sign), [less, ..]) => order == sign && less,
                (&Kind::Min(order), Some(sign), [less, ..]) => order == sign && !less,
                (Kind::Min(Unsigned), None, [_, equal, _]) => !equal && self.is_zero(b),
                _ => false,
            };
        let mut add = |subject: Expr, arc: &Interval| {
            let parts = if bounds_each { self.operands(subject) } else { &[] };
            for &subject in [subject].iter().chain(parts.iter().take(MAX_GUARDS)) {
                let (rest, constant) = self.split_constant(subject);
                guard.arcs.push((rest, arc.shifted(&-constant.to_big(Signed))));
            }
        };
        let (difference, shift) = match self.as_constant(b) {
            Some(number) => (Some(a), number.to_big(Signed)),
            None => (None, Whole::ZERO),
        };
        let difference = || difference.unwrap_or_else(|| self.sub(a, b));
        let all = Interval::full(self.width(a), known.predicate.sign().unwrap_or(Unsigned));
        let other = || self.range(b);
        match (known.predicate.sign(), known.predicate.truth_table()) {
            (Some(sign), [less, equal, _]) => {
                let gap = i32::from(!equal);
                let arc = match less {
                    true => Interval::new(all.low, other().max(sign) - gap),
                    false => Interval::new(other().min(sign) + gap, all.high),
                };
                if arc.low <= arc.high {
                    add(a, &arc);
                }
            }
            (None, [_, false, _]) => add(difference(), &Interval::new(1, all.high).shifted(&shift)),
            (None, _) => {
                add(difference(), &Interval::point(shift));
                if self.as_constant(b).is_none() {
                    Sign::BOTH.iter().for_each(|&sign| add(a, other().reading(sign)));
                } else if self.is_zero(b) && *self.kind(a) == Kind::Trunc {
                    guard.alignment = Some((self.operands(a)[0], self.width(a)));
                }
            }
        }
    }
}
