//! A nest of loops as terms.
//!
//! Inside a loop, a value is a function of the header phis around it. Branches become choices. Seen
//! from outside, a value is what it was on the last trip, so nests are solved from the inside out.

use mir_ir::{Block, Inst, Sign, Type, Value};
use mir_ssa::{Flow, Loop};
use rustc_hash::FxHashMap;

use super::NoClosedForm;
use super::exact::{Algebra, Facts, Format, Op, Term};
use super::reading::{Field, fields};
use super::screen::MAX_WIDTH;
use super::solve::{Carried, Solution};
use super::tested::Tested;
use crate::loops::ends_if_idle;

/// How far the arithmetic before the nest is followed, to relate its inputs to each other.
const MAX_DEPTH_OUTSIDE: u32 = 4;
/// How many dominators are searched for branches that guard a loop.
const MAX_GUARD_DISTANCE: usize = 12;
/// A `switch` with more ways is no guard: a loop on each of them would read them all.
const MAX_GUARD_WAYS: usize = 16;

pub(super) type Edge = (Block, Block);

pub(super) struct Nest<'a, 'f> {
    pub flow: &'f Flow<'f>,
    pub algebra: &'a Algebra<'a>,
    root: Loop,
    terms: FxHashMap<(Value, Sign), Term<'a>>,
    variables: FxHashMap<Value, Vec<Field<'a>>>,
    solutions: FxHashMap<Loop, Result<Solution<'a>, NoClosedForm>>,
    depth_outside: u32,
    /// Whether some phi has several fields, so that masks are best read as arithmetic.
    pub has_fields: bool,
    /// Why a result of an inner loop had to be left unknown, if one was.
    pub inner_failure: Option<NoClosedForm>,
}

impl<'a, 'f> Nest<'a, 'f> {
    /// Every loop of the nest must be in simple form, and hold no irreducible cycle.
    pub fn new(flow: &'f Flow<'f>, algebra: &'a Algebra<'a>, root: Loop) -> Self {
        let (terms, variables, solutions) = Default::default();
        Nest {
            flow,
            algebra,
            root,
            terms,
            variables,
            solutions,
            depth_outside: 0,
            has_fields: false,
            inner_failure: None,
        }
    }

    /// The width of an integer that is narrow enough.
    pub fn width(&self, value: Value) -> Option<u32> {
        if let Type::Int(width @ ..=MAX_WIDTH) = self.flow.function().ty(value) {
            Some(width)
        } else {
            None
        }
    }

    fn format(&self, value: Value, sign: Sign) -> Format {
        Format { width: self.width(value).unwrap_or(1), sign }
    }

    fn home(&self, value: Value) -> Option<Loop> {
        self.flow.loop_of(self.flow.function().block_of(value)?)
    }

    /// An integer operand, as the instruction `user` sees it.
    pub fn operand(&mut self, user: Value, value: Value, sign: Sign) -> Term<'a> {
        self.seen_from(self.home(user), value, sign)
    }

    /// An integer, after the loops that define it and do not hold `viewer` have ended.
    pub fn seen_from(&mut self, viewer: Option<Loop>, value: Value, sign: Sign) -> Term<'a> {
        let (flow, root) = (self.flow, self.root);
        let around = std::iter::successors(self.home(value), |&l| flow.parent(l));
        let is_left = |&l: &Loop| {
            flow.encloses(root, l) && !viewer.is_some_and(|viewer| flow.encloses(l, viewer))
        };
        let term = self.term(value, sign);
        let last =
            around.take_while(is_left).try_fold(term, |term, l| self.solution(l)?.last(term));
        self.inner_failure = self.inner_failure.or(last.err());
        last.unwrap_or_else(|_| self.unknown(value, sign))
    }

    fn unknown(&self, value: Value, sign: Sign) -> Term<'a> {
        self.algebra.intern(Op::Unknown(Some(value), self.format(value, sign)), &[])
    }

    fn term(&mut self, value: Value, sign: Sign) -> Term<'a> {
        let (flow, format) = (self.flow, self.format(value, sign));
        if let Some(int) = flow.function().as_int(value) {
            return self.algebra.int(int.to_big(sign));
        }
        if let Some(&term) = self.terms.get(&(value, sign)) {
            return term;
        }
        let inst = flow.function().inst(value).filter(|_| self.algebra.spend(1));
        let term = match (self.home(value), inst) {
            (Some(l), Some(inst)) if flow.encloses(self.root, l) => {
                let known = match inst {
                    Inst::Phi(_) => self.phi(l, value, format),
                    _ => self.meaning(value, inst, format),
                };
                known.unwrap_or_else(|| self.unknown(value, sign))
            }
            (home, Some(inst))
                if self.depth_outside < MAX_DEPTH_OUTSIDE
                    && !matches!(inst, Inst::Phi(_))
                    && home.is_none_or(|l| flow.encloses(l, self.root)) =>
            {
                self.depth_outside += 1;
                let known = self.meaning(value, inst, format);
                self.depth_outside -= 1;
                known.unwrap_or_else(|| self.algebra.input(value, format))
            }
            _ => self.algebra.input(value, format),
        };
        self.terms.insert((value, sign), term);
        term
    }

    fn phi(&mut self, l: Loop, value: Value, format: Format) -> Option<Term<'a>> {
        let (flow, function) = (self.flow, self.flow.function());
        let (block, phi) = (function.block_of(value)?, function.phi(value)?);
        if block == flow.header(l) {
            let add = |sum: Term<'a>, field: &Field<'a>| {
                sum + field.variable.wrap(Format::unsigned(field.format.width)) * field.unit.clone()
            };
            return Some(match &self.fields(l, value)[..] {
                [whole] => whole.variable.wrap(format),
                fields => fields.iter().fold(self.algebra.int(0), add).wrap(format),
            });
        }
        let arrival = |&from: &Block| {
            Some(((from, block), self.seen_from(Some(l), phi.get(from)?, format.sign)))
        };
        let ends: Vec<_> = flow.predecessors(block).iter().filter_map(arrival).collect();
        self.outcome(l, flow.idom(block)?, &ends)
    }

    fn fields(&mut self, l: Loop, phi: Value) -> Vec<Field<'a>> {
        let width = self.width(phi).unwrap_or(1);
        let fields = self
            .variables
            .entry(phi)
            .or_insert_with(|| fields(self.algebra, self.flow, l, phi, width));
        self.has_fields |= fields.len() > 1;
        fields.clone()
    }

    /// The term of whichever of `ends` a trip of `l` takes after `from`, provided that it takes one.
    pub fn outcome(&mut self, l: Loop, from: Block, ends: &[(Edge, Term<'a>)]) -> Option<Term<'a>> {
        let flow = self.flow;
        let last = ends.iter().map(|&((source, _), _)| flow.position(source)).max()?;
        // An inner loop stands for all its blocks, and branches to its exits.
        let inner = |block| flow.loops_around(block).take_while(|&around| around != l).last();
        let from = inner(from).map_or(from, |inner| flow.header(inner));
        let mut outcomes = FxHashMap::default();
        for &block in flow.order()[flow.position(from) as usize..=last as usize].iter().rev() {
            let inner = inner(block);
            let mut edges: Vec<Edge> = match inner {
                Some(inner) if flow.header(inner) == block => flow.exit_edges(inner).to_vec(),
                Some(_) => continue,
                None => flow.function().successors(block).iter().map(|&to| (block, to)).collect(),
            };
            edges.sort_by_key(|&(from, to)| (flow.position(from), flow.position(to)));
            edges.dedup();
            let arm = |edge: Edge| {
                let end = ends.iter().find(|(end, _)| *end == edge).map(|(_, term)| term);
                Some((edge, *end.or(outcomes.get(&edge.1))?))
            };
            let mut arms: Vec<_> = edges.into_iter().filter_map(arm).collect();
            let Some((_, mut outcome)) = arms.pop().filter(|_| flow.dominates(from, block)) else {
                continue;
            };
            for (edge, term) in arms.into_iter().rev() {
                if term != outcome {
                    outcome = self.takes(inner, edge)?.select(term, outcome);
                }
            }
            outcomes.insert(block, outcome);
        }
        outcomes.get(&from).copied()
    }

    /// The condition that the loop `inner` is left by `edge`, or else that the edge's source takes it.
    fn takes(&mut self, inner: Option<Loop>, edge @ (from, to): Edge) -> Option<Term<'a>> {
        if let Some(inner) = inner {
            let leaves = self.leaves_by(inner, |exit| exit == edge)?;
            return self.solution(inner).and_then(|solution| solution.last(leaves)).ok();
        }
        self.branches_to(from, |target| target == to)
    }

    /// The condition that `from` branches to a block that is `wanted`.
    pub fn branches_to(&mut self, from: Block, wanted: impl Fn(Block) -> bool) -> Option<Term<'a>> {
        match self.flow.function().terminator(from)? {
            (_, &Inst::Jump(to)) => Some(self.algebra.int(wanted(to))),
            (user, &Inst::Branch(condition, [yes, no])) => Some(
                self.operand(user, condition, Sign::Unsigned)
                    .select(i32::from(wanted(yes)), i32::from(wanted(no))),
            ),
            (user, Inst::Switch(switch)) => {
                let value = self
                    .width(switch.value())
                    .map(|_| self.operand(user, switch.value(), Sign::Signed))?;
                let case = |otherwise, (case, target): (&mir_ir::Int, Block)| {
                    value
                        .equals(case.to_big(Sign::Signed))
                        .select(i32::from(wanted(target)), otherwise)
                };
                Some(switch.cases().fold(value.int(wanted(switch.default())), case))
            }
            _ => None,
        }
    }

    /// The edges by which a defined run can leave `l`.
    pub fn exits(&self, l: Loop) -> impl Iterator<Item = Edge> + use<'f> {
        let function = self.flow.function();
        let first = move |block| {
            function.insts(block).map(|(_, inst)| inst).find(|inst| !matches!(inst, Inst::Phi(_)))
        };
        let is_trap = move |block| match first(block) {
            Some(&Inst::Jump(next)) => matches!(first(next), Some(Inst::Unreachable)),
            other => matches!(other, Some(Inst::Unreachable)),
        };
        self.flow.exit_edges(l).iter().copied().filter(move |&(_, to)| !is_trap(to))
    }

    /// The condition that a trip that leaves `l` does so by an edge that is `wanted`.
    pub fn leaves_by(&mut self, l: Loop, wanted: impl Fn(Edge) -> bool) -> Option<Term<'a>> {
        let ends: Vec<_> =
            self.exits(l).map(|edge| (edge, self.algebra.int(wanted(edge)))).collect();
        self.outcome(l, self.flow.header(l), &ends)
    }

    /// What the nearest branches above `l` say, once it is entered.
    fn guards(&mut self, l: Loop) -> Facts<'a> {
        let (flow, mut facts) = (self.flow, Facts::default());
        let dominators = std::iter::successors(flow.entering(l), |&block| flow.idom(block));
        for block in dominators.take(MAX_GUARD_DISTANCE) {
            if let &[from] = flow.predecessors(block)
                && flow.function().successors(from).len() <= MAX_GUARD_WAYS
                && flow.loop_of(from).is_none_or(|around| flow.encloses(around, l))
                && let Some(condition) = self.branches_to(from, |to| to == block)
            {
                facts = facts.given(condition);
            }
        }
        facts
    }

    /// The condition that a trip reaches the back edge.
    fn stays(&mut self, l: Loop) -> Option<Term<'a>> {
        let header = self.flow.header(l);
        let mut ends: Vec<_> = self.exits(l).map(|edge| (edge, self.algebra.int(0))).collect();
        ends.push(((self.flow.latch(l)?, header), self.algebra.int(1)));
        self.outcome(l, header, &ends)
    }

    /// Some `phis` of `l`, not yet solved. `stays` must hold on each trip that reaches the back edge.
    pub fn model(&mut self, l: Loop, phis: &[Value], stays: Term<'a>) -> Option<Solution<'a>> {
        let flow = self.flow;
        let (entering, latch) = (flow.entering(l)?, flow.latch(l)?);
        let is_nest = flow.children(l).iter().any(|inner| self.solutions.contains_key(inner));
        let tested = is_nest.then(|| Tested::new(flow, l, latch));
        let mut carried = Vec::new();
        for &value in phis {
            let (Some(phi), Some(width)) = (flow.function().phi(value), self.width(value)) else {
                continue;
            };
            for Field { variable, format, unit } in self.fields(l, value) {
                let mut read = |viewer, value| match format.width == width {
                    true => self.seen_from(viewer, value, format.sign),
                    false => {
                        let packed = self.seen_from(viewer, value, Sign::Unsigned);
                        packed.quotient(unit.clone()).wrap(format)
                    }
                };
                let mut start = read(flow.parent(l), phi.get(entering)?);
                let mut next = read(Some(l), phi.get(latch)?);
                // The term of poison may lie outside its format. An inner loop can leave before it
                // looks, but its formulas are right only for a variable that lies inside.
                if let Some(tested) = tested.as_ref().filter(|it| !it.on_each_trip.contains(&value))
                {
                    start = start.wrap(format);
                    if !tested.before_going_on.contains(&phi.get(latch)?) {
                        next = next.wrap(format);
                    }
                }
                carried.push(Carried { variable, start, next });
            }
        }
        Some(Solution::new(carried, stays, self.guards(l)))
    }

    /// `l` with its count. It must have no effects, because then `mustprogress` means that it ends.
    pub fn solution(&mut self, l: Loop) -> Result<&mut Solution<'a>, NoClosedForm> {
        if !self.solutions.contains_key(&l) {
            let solution = self.solve(l);
            self.solutions.insert(l, solution);
        }
        self.solutions.get_mut(&l).ok_or(NoClosedForm::NoCount)?.as_mut().map_err(|cause| *cause)
    }

    fn solve(&mut self, l: Loop) -> Result<Solution<'a>, NoClosedForm> {
        let (flow, function) = (self.flow, self.flow.function());
        for &inner in flow.children(l) {
            self.solution(inner).map_err(|_| NoClosedForm::InnerLoop)?;
        }
        let phis: Vec<_> = function.phis(flow.header(l)).map(|(phi, _)| phi).collect();
        let stays = self.stays(l).ok_or(NoClosedForm::NotArithmetic)?;
        let mut solution = self.model(l, &phis, stays).ok_or(NoClosedForm::NotArithmetic)?;
        let end = solution.first(!stays)?;
        if end.happens.is(0) {
            return Err(NoClosedForm::NeverEnds);
        }
        if !ends_if_idle(flow, l) && !end.happens.is(1) {
            return Err(NoClosedForm::MayNotEnd);
        }
        solution.end_at(end);
        Ok(solution)
    }
}
