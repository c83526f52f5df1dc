//! How often a loop goes round, from how soon each of its exits is taken.
//!
//! With one exit after `%n` back edges and a later one after `%m`, the loop takes `%n umin_seq %m`.
//! The minimum is sequential because `%m` may be poison on a run that never comes to the second
//! test. If some exit has no count, the others still give a maximum.

use mir_ir::Sign::Unsigned;
use mir_ir::{Block, Int, Whole};
use mir_ssa::Loop;

use crate::algebra::Exprs;
use crate::facts::{Atom, Interval, Linear};
use crate::{Evidence, Expr, NoCount, NoWrap, Rule, Scev, WhyNoWrap};

/// The prover sees the progress of this many exits.
const MAX_PROGRESS: usize = 6;

/// How many back edges are taken before a test leads out, if nothing else does first.
#[derive(Clone, Debug)]
pub(super) struct Limit {
    pub exact: Result<Expr, NoCount>,
    pub symbolic_max: Option<Expr>,
    pub constant_max: Option<Int>,
    pub rule: Option<Rule>,
    /// Forms that are at least zero on the iteration after one that passed the test.
    pub progress: Vec<Linear>,
    /// The sides of every part of the test that has no count for fear of a wrap.
    pub may_wrap: Vec<Expr>,
}

impl From<NoCount> for Limit {
    fn from(cause: NoCount) -> Self {
        let may_wrap = match cause {
            NoCount::MayWrap { counter, bound, .. } => vec![counter, bound],
            _ => Vec::new(),
        };
        Self {
            exact: Err(cause),
            symbolic_max: None,
            constant_max: None,
            rule: None,
            progress: Vec::new(),
            may_wrap,
        }
    }
}

impl Limit {
    /// Notes that the count is at most `most`, a number of this `width` if it is to be of use.
    pub fn cap(&mut self, most: &Whole, width: u32) {
        let most = &most.clone().max(Whole::ZERO);
        let is_better = self.constant_max.as_ref().is_none_or(|old| *most < old.to_big(Unsigned));
        if is_better && Int::fits(most, width, Unsigned) {
            self.constant_max = Some(Int::wrap(width, most));
        }
    }

    /// Why the counter cannot miss its bound, if there is a count and it is of that kind.
    fn evidence(&self) -> Option<Evidence> {
        match self.rule? {
            Rule::ReachesValue { evidence, .. } | Rule::PassesBound { evidence, .. } => {
                self.exact.is_ok().then_some(evidence)
            }
            _ => None,
        }
    }

    /// An `earlier` bound on the same test still holds, and a new count may not imply it.
    fn keep_bound_of(&mut self, earlier: &Limit) {
        if let (Some(own), Some(most)) = (&self.constant_max, &earlier.constant_max) {
            self.cap(&most.to_big(Unsigned), own.width());
        }
    }

    /// A count that rests on an `earlier` count of the same test has that one's reason.
    fn keep_reason_of(&mut self, earlier: &Limit) {
        if let Some(Evidence::NoWrap(WhyNoWrap::Ranges | WhyNoWrap::TripCount)) = self.evidence()
            && earlier.evidence().is_some()
        {
            self.rule = earlier.rule;
        }
    }
}

/// The count of one exiting block.
#[derive(Clone, Debug)]
pub struct ExitCount {
    block: Block,
    limit: Limit,
}

impl ExitCount {
    /// The block whose terminator leaves the loop.
    pub fn block(&self) -> Block {
        self.block
    }

    /// How many back edges are taken before this exit is, unless another is taken first. A leaf may
    /// be poison if the run never uses it, like a step that is never added or the arm of a `select`
    /// that is never chosen. Code that computes the count must replace such a leaf by a number from
    /// the leaf's range.
    pub fn exact(&self) -> Result<Expr, NoCount> {
        self.limit.exact
    }

    /// A number of back edges that this exit does not let the loop exceed.
    pub fn constant_max(&self) -> Option<&Int> {
        self.limit.constant_max.as_ref()
    }

    /// The same as an expression, which is the exact count if there is one. Its leaves may be
    /// poison, as in [`ExitCount::exact`].
    pub fn symbolic_max(&self) -> Option<Expr> {
        self.limit.symbolic_max
    }

    /// How the count, or else the maximum, was found.
    pub fn rule(&self) -> Option<Rule> {
        self.limit.rule
    }
}

/// How many back edges a loop takes, which is one less than its trips.
///
/// Each figure holds once the loop is entered, on a run without undefined behaviour.
#[derive(Clone, Debug)]
pub struct LoopCounts {
    limit: Limit,
    exits: Vec<ExitCount>,
}

impl Default for LoopCounts {
    fn default() -> Self {
        Self { limit: NoCount::OutOfFocus.into(), exits: Vec::new() }
    }
}

impl LoopCounts {
    /// The number of back edges if the loop is left by an exit, or why that is not known. Its leaves
    /// may be poison, as in [`ExitCount::exact`].
    pub fn exact(&self) -> Result<Expr, NoCount> {
        self.limit.exact
    }

    /// A number of back edges that is never exceeded.
    pub fn constant_max(&self) -> Option<&Int> {
        self.limit.constant_max.as_ref()
    }

    /// The same as an expression, which is the exact count if there is one. Its leaves may be
    /// poison, as in [`ExitCount::exact`].
    pub fn symbolic_max(&self) -> Option<Expr> {
        self.limit.symbolic_max
    }

    /// Each block with an edge out of the loop, in reverse post-order.
    pub fn exits(&self) -> &[ExitCount] {
        &self.exits
    }

    /// What may wrap and so leaves a test without a count, each with the block of that test.
    pub(super) fn feared_wraps(&self) -> impl Iterator<Item = (Block, Expr)> {
        self.exits.iter().flat_map(|exit| exit.limit.may_wrap.iter().map(|&e| (exit.block, e)))
    }

    /// Whether an exit without a count may get one now that the loop has a bound.
    pub(super) fn may_improve(&self) -> bool {
        let is_waiting = |exit: &ExitCount| {
            matches!(exit.exact(), Err(NoCount::NotAffine(_) | NoCount::MayWrap { .. }))
        };
        self.constant_max().is_some() && self.exits.iter().any(is_waiting)
    }
}

impl Scev<'_> {
    /// How many back edges `l` takes.
    ///
    /// ```
    #[doc = include_str!("../doc_setup.txt")]
    /// // for (i = 0; i + 3 < 10; i += 3)
    /// assert_eq!(scev.counts(l).exact(), Ok(scev.int(32, 3)));
    /// ```
    pub fn counts(&self, l: Loop) -> &LoopCounts {
        &self.loops[l].counts
    }

    /// A number that divides the number of trips.
    pub fn trip_multiple(&self, l: Loop) -> u32 {
        let Ok(count) = self.counts(l).exact() else { return 1 };
        let known = self
            .as_constant(count)
            .and_then(|count| u32::try_from(count.to_big(Unsigned) + 1).ok());
        known.unwrap_or_else(|| {
            1 << self
                .range_under(self.offset(count, 1), &self.loops[l].entry)
                .trailing_zeros()
                .min(31)
        })
    }

    pub(super) fn count_exits(&mut self, l: Loop) {
        let edges = self.flow.exit_edges(l).chunk_by(|a, b| a.0 == b.0);
        let (is_only, last) = (edges.clone().nth(1).is_none(), self.last_common_block(l));
        let mut exits: Vec<ExitCount> = edges
            .map(|edges| ExitCount {
                block: edges[0].0,
                limit: self.exit_limit(l, edges[0].0, last, is_only),
            })
            .collect();
        let room = self.room(l);
        for exit in exits.iter_mut().filter(|exit| self.comes_too_late(l, &exit.limit, &room)) {
            exit.limit = NoCount::NeverTaken.into();
        }
        for (exit, earlier) in exits.iter_mut().zip(&self.counts(l).exits) {
            exit.limit.keep_bound_of(&earlier.limit);
            exit.limit.keep_reason_of(&earlier.limit);
        }
        let mut limit = self.earliest(exits.iter().map(|exit| &exit.limit));
        if let Some(room) = &room.constant_max {
            limit.cap(&room.to_big(Unsigned), limit.constant_max.as_ref().unwrap_or(room).width());
        }
        if let Some(most) = limit.constant_max.as_ref().filter(|most| most.is_zero()) {
            limit.exact = Ok(self.constant(most.clone()));
            limit.symbolic_max = limit.exact.ok();
        }
        limit.symbolic_max =
            limit.symbolic_max.or(limit.constant_max.clone().map(|most| self.constant(most)));
        let state = &mut self.loops[l];
        let is_news = limit.constant_max != state.counts.limit.constant_max
            || limit.progress != state.progress;
        state.progress = std::mem::take(&mut limit.progress);
        state.iterations =
            limit.constant_max.as_ref().map(|it| Interval::new(0, it.to_big(Unsigned)));
        state.counts = LoopCounts { limit, exits };
        if is_news {
            self.advance(l);
        }
    }

    /// Whether a test could fail only after the `room` is used up, which no defined run lives to see.
    fn comes_too_late(&self, l: Loop, test: &Limit, room: &Limit) -> bool {
        let (Ok(count), Some(room)) = (test.exact, &room.constant_max) else { return false };
        *self.range_under(count, &self.loops[l].entry).min(Unsigned) > room.to_big(Unsigned)
    }

    /// A counter that never wraps runs out of room after so many trips.
    fn room(&self, l: Loop) -> Limit {
        let mut limit = Limit::from(NoCount::NoExit);
        for (phi, e) in self.recurrence_phis(l) {
            let increment = self.phi_entries(phi, l).1.first().and_then(|back| self.expr(back.1));
            for e in [Some(e), increment].into_iter().flatten() {
                let (Some(wraps), Some([start, step])) =
                    (self.recorded_wraps.get(&e), self.as_affine(e, l))
                else {
                    continue;
                };
                let [start, step] =
                    [start, step].map(|e| self.range_under(e, &self.loops[l].entry));
                for kind in NoWrap::ALL.into_iter().filter(|&kind| wraps.get(kind).is_some()) {
                    let all = Interval::full(self.width(e), kind.value_sign());
                    let (start, step) =
                        (start.reading(kind.value_sign()), step.reading(kind.step_sign()));
                    let width = limit.constant_max.as_ref().map_or(self.width(e), Int::width);
                    if step.low > Whole::ZERO {
                        limit.cap(&((all.high - &start.low) / &step.low), width);
                    } else if step.high < Whole::ZERO {
                        limit.cap(&((all.low - &start.high) / &step.high), width);
                    }
                }
            }
        }
        limit
    }

    /// The limit of several tests, made in this order, of which any leads out.
    pub(super) fn earliest<'a>(&self, limits: impl Iterator<Item = &'a Limit> + Clone) -> Limit {
        let Some(first) = limits.clone().next() else { return NoCount::NoExit.into() };
        let live = limits.filter(|limit| limit.exact != Err(NoCount::NeverTaken));
        match live.clone().take(2).collect::<smallvec::SmallVec<[_; 2]>>()[..] {
            [] => return first.clone(),
            [only] => return only.clone(),
            _ => {}
        }
        let least = |counts: Exprs| {
            let width = counts.iter().map(|&count| self.width(count)).max()?;
            Some(self.min_seq(
                &counts.iter().map(|&count| self.resize(count, width, Unsigned)).collect::<Exprs>(),
            ))
        };
        let symbolic_max = least(live.clone().filter_map(|limit| limit.symbolic_max).collect());
        let cause = live.clone().find_map(|limit| limit.exact.err());
        let maxima = live.clone().filter_map(|limit| limit.constant_max.as_ref());
        let width = maxima.clone().map(Int::width).max().unwrap_or(1);
        Limit {
            exact: cause.map_or(symbolic_max.ok_or(NoCount::NoExit), Err),
            symbolic_max,
            constant_max: maxima
                .map(|most| most.to_big(Unsigned))
                .min()
                .map(|most| Int::wrap(width, &most)),
            rule: symbolic_max.map(|_| Rule::Earliest),
            may_wrap: live.clone().flat_map(|limit| &limit.may_wrap).copied().collect(),
            progress: live.flat_map(|limit| &limit.progress).take(MAX_PROGRESS).cloned().collect(),
        }
    }

    /// The limit of a test whose `count` is known.
    pub(super) fn counted(&self, l: Loop, count: Expr, rule: Rule) -> Limit {
        let mut limit = self.bounded(l, count, rule, NoCount::NoExit);
        limit.exact = limit.symbolic_max.ok_or(NoCount::NoExit);
        limit
    }

    /// The limit of a test that lets at `most` so many back edges be taken.
    pub(super) fn bounded(&self, l: Loop, most: Expr, rule: Rule, cause: NoCount) -> Limit {
        let range = self.range_under(most, &self.loops[l].entry);
        let is_symbolic = self.as_constant(most).is_none();
        let progress =
            is_symbolic.then(|| self.read(most, Unsigned).minus(&Atom::Iteration(l).into()));
        Limit {
            symbolic_max: Some(range.as_constant().map_or(most, |only| self.constant(only))),
            constant_max: Some(Int::wrap(range.width(), range.max(Unsigned))),
            rule: Some(rule),
            progress: progress.into_iter().collect(),
            ..cause.into()
        }
    }
}
