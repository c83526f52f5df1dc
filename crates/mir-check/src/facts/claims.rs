//! Everything that the analysis says of a function, filed by when a run can contradict it.

use mir_ir::{BinaryOp, Block, BlockMap, Inst, Predicate, Sign, Value, ValueMap};
use mir_scev::{Expr, Kind, NoCount, NoWrap, Point, Range, Scev};
use mir_ssa::{Flow, Loop, LoopMap};
use rustc_hash::FxHashMap;

/// Larger expressions are not evaluated.
const MAX_SIZE: u32 = 2000;
/// A value's exit values are checked for this many loops around it, and this many exits of each.
const MAX_DEPTH: usize = 4;
const MAX_EXITS: usize = 6;
/// With their negations, these are all the predicates.
const QUESTIONS: [Predicate; 5] =
    [Predicate::Eq, Predicate::Ult, Predicate::Ugt, Predicate::Slt, Predicate::Sgt];

/// One statement of the analysis. One about a value says nothing while that value is poison.
#[derive(Clone, Debug)]
pub(super) enum Claim {
    /// The value equals the expression.
    Equals(Value, Expr),
    /// The pointer reaches the same allocation as its base.
    Base(Value, Value),
    /// The value is in the range.
    ValueIn(Value, Range),
    /// The expression is in the range.
    In(Expr, Range),
    /// The operation gives the true result.
    Exact(BinaryOp, Sign, Vec<Expr>),
    /// The step that led to this iteration did not wrap.
    Step(Steps),
    /// No step so far has wrapped.
    ValueSteps(Value, Steps),
    /// The comparison holds.
    Holds(Predicate, [Expr; 2]),
    /// The loop takes no more back edges.
    AtMost(Loop, Expr),
    /// The loop has taken just so many back edges.
    Count(Loop, Expr),
    /// The loop has made a multiple of this many trips.
    Multiple(Loop, u32),
    /// The loop is not left from this block.
    NeverTaken(Loop, Block),
    /// The loop does not go round for ever.
    Finite(Loop),
    /// If the value ran on the loop's last iteration, it equals the expression.
    Last(Value, Loop, Expr),
}

/// The steps of a recurrence, read in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Steps {
    pub recurrence: Expr,
    pub step: Expr,
    pub of: Loop,
    pub kind: NoWrap,
}

#[derive(Default)]
pub(super) struct Claims {
    pub after_value: ValueMap<Vec<Claim>>,
    pub on_entering: BlockMap<Vec<Claim>>,
    /// By the source of an edge, each with its target.
    pub on_edge: BlockMap<Vec<(Block, Claim)>>,
    /// Bounds, which are evaluated when the loop is entered.
    pub bounds: LoopMap<Vec<Expr>>,
    pub on_leaving: LoopMap<Vec<Claim>>,
}

impl Claims {
    pub fn new(scev: &Scev) -> Claims {
        let (claims, lines, anchors) = Default::default();
        let mut collector = Collector { scev, flow: scev.flow(), claims, lines, anchors };
        for &block in scev.flow().order() {
            for (line, (value, inst)) in (0..).zip(scev.function().insts(block)) {
                collector.lines[value] = line;
                collector.value(value, block);
                collector.operands(value, inst, block);
            }
        }
        scev.flow().loops().for_each(|l| collector.counts(l));
        collector.claims
    }
}

struct Collector<'a> {
    scev: &'a Scev<'a>,
    flow: &'a Flow<'a>,
    claims: Claims,
    /// The place of each instruction in its block.
    lines: ValueMap<u32>,
    /// For each expression whose own facts are filed, its last leaf in the block of its scope.
    anchors: FxHashMap<Expr, Option<Value>>,
}

impl Collector<'_> {
    fn value(&mut self, value: Value, block: Block) {
        let scev = self.scev;
        let Some(e) = scev.expr(value) else { return };
        self.term(e);
        let mut claims = Vec::new();
        if *scev.kind(e) != Kind::Value(value) {
            claims.push(Claim::Equals(value, e));
        }
        claims.extend(
            scev.base(value).filter(|&base| base != value).map(|base| Claim::Base(value, base)),
        );
        let own_range = scev.value_range(value).filter(|range| range != scev.range(e));
        claims.extend(own_range.map(|range| Claim::ValueIn(value, range)));
        let is_own = |steps: &Steps| {
            scev.value_no_wrap(value, steps.kind).is_some() && scev.no_wrap(e, steps.kind).is_none()
        };
        claims.extend(self.steps(e).filter(is_own).map(|steps| Claim::ValueSteps(value, steps)));
        self.claims.after_value[value] = claims;

        for l in self.flow.loops_around(block).take(MAX_DEPTH).filter(|&l| !scev.is_invariant(e, l))
        {
            let is_small = |last: &Expr| scev.size(*last) <= MAX_SIZE;
            let common = scev.exit_value(value, l).ok().filter(is_small);
            self.claims.on_leaving[l].extend(common.map(|last| Claim::Last(value, l, last)));
            for &(from, to) in self.flow.exit_edges(l).iter().take(MAX_EXITS) {
                let own = scev
                    .exit_value_via(value, l, from)
                    .ok()
                    .filter(|last| is_small(last) && Some(*last) != common);
                self.claims.on_edge[from].extend(own.map(|last| (to, Claim::Last(value, l, last))));
            }
        }
    }

    /// The ways to read the steps of `e`; none unless it is a recurrence.
    fn steps(&self, e: Expr) -> impl Iterator<Item = Steps> + use<> {
        let parts = match *self.scev.kind(e) {
            Kind::Recurrence(l) => Some((l, self.scev.recurrence(l, &self.scev.operands(e)[1..]))),
            _ => None,
        };
        parts.into_iter().flat_map(move |(of, step)| {
            NoWrap::ALL.map(|kind| Steps { recurrence: e, step, of, kind })
        })
    }

    /// Files the facts of `e` and its parts, each at the first moment when it has a value. They belong
    /// to the expression, and so must hold even where no instruction computes it.
    fn term(&mut self, e: Expr) -> Option<Value> {
        if let Some(&anchor) = self.anchors.get(&e) {
            return anchor;
        }
        let (scev, scope) = (self.scev, self.scev.scope(e));
        let own = if let Kind::Value(leaf) = *scev.kind(e) { Some(leaf) } else { None };
        let leaves: Vec<_> =
            scev.operands(e).iter().filter_map(|&operand| self.term(operand)).chain(own).collect();
        let in_scope =
            leaves.into_iter().filter(|&leaf| scev.function().block_of(leaf) == Some(scope));
        let anchor = in_scope.max_by_key(|&leaf| self.lines[leaf]);
        self.anchors.insert(e, anchor);

        let mut claims = Vec::new();
        let range = scev.range(e);
        if scev.as_constant(e).is_none() && !range.is_full() {
            claims.push(Claim::In(e, range.clone()));
        }
        if let Kind::Add | Kind::Mul = scev.kind(e) {
            let op = if *scev.kind(e) == Kind::Add { BinaryOp::Add } else { BinaryOp::Mul };
            let signs =
                Sign::BOTH.into_iter().filter(|&sign| scev.no_wrap(e, sign.into()).is_some());
            claims.extend(signs.map(|sign| Claim::Exact(op, sign, scev.operands(e).into())));
        }
        claims.extend(
            self.steps(e).filter(|steps| scev.no_wrap(e, steps.kind).is_some()).map(Claim::Step),
        );
        match anchor {
            Some(leaf) => self.claims.after_value[leaf].extend(claims),
            None => self.claims.on_entering[scope].extend(claims),
        }
        anchor
    }

    /// The expressions of two operands, unless one comes out of a loop that has been left.
    fn pair(&self, operands: [Value; 2], block: Block) -> Option<[Expr; 2]> {
        let [a, b] = operands.map(|operand| {
            let home =
                self.scev.function().block_of(operand).and_then(|home| self.flow.loop_of(home));
            self.scev.expr(operand).filter(|_| home.is_none_or(|l| self.flow.contains(l, block)))
        });
        Some([a?, b?])
    }

    /// Asks what a pass might ask about the operands of an instruction, given the guards there.
    fn operands(&mut self, value: Value, inst: &Inst, block: Block) {
        let (scev, here) = (self.scev, Point::In(block));
        match *inst {
            Inst::ICmp(_, operands) if let Some(pair) = self.pair(operands, block) => {
                let claims = self.compared(pair, here);
                self.claims.after_value[value].extend(claims);
            }
            Inst::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), operands)
                if let Some(pair) = self.pair(operands, block) =>
            {
                let signs =
                    Sign::BOTH.into_iter().filter(|&sign| scev.cannot_wrap(op, sign, pair, here));
                self.claims.after_value[value]
                    .extend(signs.map(|sign| Claim::Exact(op, sign, pair.into())));
            }
            Inst::Branch(condition, targets)
                if let Some(&Inst::ICmp(_, operands)) = scev.function().inst(condition)
                    && let Some(pair) = self.pair(operands, block) =>
            {
                for to in targets {
                    let claims = self.compared(pair, Point::Edge(block, to));
                    self.claims.on_edge[block].extend(claims.into_iter().map(|claim| (to, claim)));
                }
            }
            _ => {}
        }
    }

    fn compared(&self, pair: [Expr; 2], point: Point) -> Vec<Claim> {
        let scev = self.scev;
        let ranges = pair
            .into_iter()
            .map(|e| (e, scev.range_at(e, point)))
            .filter(|(e, range)| range != scev.range(*e));
        let answers = QUESTIONS.into_iter().filter_map(|predicate| {
            let (holds, _) = scev.decide(predicate, pair, point)?;
            Some(Claim::Holds(if holds { predicate } else { predicate.negated() }, pair))
        });
        ranges.map(|(e, range)| Claim::In(e, range.clone())).chain(answers).collect()
    }

    fn counts(&mut self, l: Loop) {
        let (scev, counts) = (self.scev, self.scev.counts(l));
        let is_small = |count: &Expr| scev.size(*count) <= MAX_SIZE;
        let of_exits = counts
            .exits()
            .iter()
            .map(|exit| (exit.exact(), exit.symbolic_max(), exit.constant_max()));
        for (exact, symbolic, constant) in
            of_exits.chain([(counts.exact(), counts.symbolic_max(), counts.constant_max())])
        {
            let constant = constant.map(|most| scev.constant(most.clone()));
            self.claims.bounds[l]
                .extend([exact.ok(), symbolic, constant].into_iter().flatten().filter(is_small));
        }
        self.claims.bounds[l].dedup();
        let on_leaving = counts.exact().ok().filter(is_small).map(|count| Claim::Count(l, count));
        // A wrong count would show as wrong exit values too, so it is tested first.
        self.claims.on_leaving[l].splice(
            0..0,
            on_leaving.into_iter().chain([Claim::Multiple(l, scev.trip_multiple(l))]),
        );
        for exit in counts.exits() {
            let claim = match exit.exact() {
                Ok(count) if is_small(&count) => Claim::Count(l, count),
                Err(NoCount::NeverTaken) => Claim::NeverTaken(l, exit.block()),
                _ => continue,
            };
            let targets = scev
                .function()
                .successors(exit.block())
                .iter()
                .filter(|&&to| !self.flow.contains(l, to));
            self.claims.on_edge[exit.block()].splice(0..0, targets.map(|&to| (to, claim.clone())));
        }
    }
}
