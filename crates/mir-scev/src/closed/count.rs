//! The first flip of an exit test, as an ordinary trip count.
//!
//! ```text
//! while (x != 0) { *p++ = x; x &= x - 1; }      ctpop(%x) back edges
//! ```
//!
//! Only the phis that the test reads are solved, so the rest of the loop may do anything.

use mir_ir::Sign::Unsigned;
use mir_ir::{BinaryOp, Block, Int, Intrinsic, Predicate, Value, Whole};
use mir_ssa::{Flow, Loop};

use super::exact::Algebra;
use super::lower::Lowering;
use super::nest::Nest;
use super::screen::tested_phis;
use super::{Step, StepId};
use crate::facts::Comparison;
use crate::{BitCount, Expr, Rule, Scev};

/// The work that one test may take.
const FUEL: usize = 20_000;
/// The most nodes in a count. A larger one would help no pass and no reader.
const MAX_COUNT_SIZE: u32 = 100;

/// A number of back edges as code, with a bound on it.
#[derive(Debug)]
pub(crate) struct FirstFlip {
    steps: Vec<Step>,
    count: StepId,
    most: Whole,
    /// Whether the test is sure to flip. If not, the count means something only if it does.
    is_sure: bool,
}

impl Scev<'_> {
    /// How many back edges `l` takes before `block` leads out, a bound on that, and why. Every trip
    /// must pass `block`. With `must_leave`, staying for ever is undefined behaviour.
    pub(crate) fn first_flip(
        &self,
        l: Loop,
        block: Block,
        must_leave: bool,
    ) -> Option<(Expr, Whole, Rule)> {
        let phis = (!self.is_focused).then(|| tested_phis(self.flow, l, block))??;
        let mut flips = self.first_flips.borrow_mut();
        let flip = flips.entry((l, block)).or_insert_with(|| solve(self.flow, l, block, &phis));
        let flip = flip.as_ref().filter(|flip| flip.is_sure || must_leave)?;
        let mut exprs = Vec::new();
        for step in &flip.steps {
            let expr = self.needless_choice(step, &flip.steps, &exprs, l);
            let expr = expr.or_else(|| self.step_expr(step, &exprs, self.flow.header(l)));
            exprs.push(expr.filter(|&expr| self.size(expr) <= MAX_COUNT_SIZE)?);
        }
        Some((exprs[flip.count], flip.most.clone(), Rule::FirstFlip { is_sure: flip.is_sure }))
    }

    /// One arm of a choice, if the guards of `l` make the other equal it whenever that is chosen. After
    /// a test of `n != 0`, `n > 1 ? n - 1 : 0` is `n - 1`.
    fn needless_choice(
        &self,
        step: &Step,
        steps: &[Step],
        exprs: &[Expr],
        l: Loop,
    ) -> Option<Expr> {
        let &Step::Select([condition, yes, no]) = step else { return None };
        let Step::Compare(predicate, pair) = steps[condition] else { return None };
        let test = Comparison::new(predicate, pair.map(|id| exprs[id]));
        let gap = self.sub(exprs[yes], exprs[no]);
        let agree_if = |test| {
            let guards = self.loops[l].entry.assuming(self, test);
            self.range_under(gap, &guards).as_constant().is_some_and(|gap| gap.is_zero())
        };
        let arms = [(test.negated(), yes), (test, no)];
        arms.into_iter().find(|&(otherwise, _)| agree_if(otherwise)).map(|(_, arm)| exprs[arm])
    }

    /// `None` if the algebra has no such operation.
    fn step_expr(&self, step: &Step, exprs: &[Expr], header: Block) -> Option<Expr> {
        Some(match *step {
            Step::Input(value) => self.seen_from(value, header).expr,
            Step::Constant(ref int) => self.constant(int.clone()),
            Step::Resize(from, width, sign) => self.resize(exprs[from], width, sign),
            Step::Binary(op, pair) => self.binary_expr(op, pair.map(|id| exprs[id]))?,
            Step::Compare(predicate, pair) => self.truth(predicate, pair.map(|id| exprs[id])),
            Step::Select([condition, yes, no]) => {
                let taken = self.resize(exprs[condition], self.width(exprs[no]), Unsigned);
                self.add(exprs[no], self.mul(taken, self.sub(exprs[yes], exprs[no])))
            }
            Step::Intrinsic(intrinsic, ref operands) => {
                let operands: Vec<_> = operands.iter().map(|&id| exprs[id]).collect();
                match intrinsic {
                    Intrinsic::CtPop => self.count_bits(BitCount::Ones, operands[0]),
                    Intrinsic::Ctlz => self.count_bits(BitCount::LeadingZeros, operands[0]),
                    Intrinsic::Cttz => self.count_bits(BitCount::TrailingZeros, operands[0]),
                    Intrinsic::UMin | Intrinsic::SMin => {
                        self.min(intrinsic.picks()?.sign()?, &operands)
                    }
                    _ => self.max(intrinsic.picks()?.sign()?, &operands),
                }
            }
            Step::Row(..) => return None,
        })
    }

    fn binary_expr(&self, op: BinaryOp, [a, b]: [Expr; 2]) -> Option<Expr> {
        let (width, constant) = (self.width(a), self.as_constant(b));
        let power = || {
            let exponent = constant?.to_u64().filter(|&exponent| exponent < width.into())?;
            Some(self.constant(Int::wrap(width, &(Whole::ONE << exponent as usize))))
        };
        Some(match op {
            BinaryOp::Add => self.add(a, b),
            BinaryOp::Sub => self.sub(a, b),
            BinaryOp::Mul => self.mul(a, b),
            BinaryOp::UDiv => self.udiv(a, b),
            BinaryOp::URem => self.urem(a, b),
            BinaryOp::Shl => self.mul(a, power()?),
            BinaryOp::LShr => self.udiv(a, power()?),
            _ => return None,
        })
    }

    /// A comparison as one bit of arithmetic: `a < b` is `umin(1, max(a, b) - a)`.
    fn truth(&self, predicate: Predicate, [a, b]: [Expr; 2]) -> Expr {
        let [_, equal, greater] = predicate.truth_table();
        let gap = match predicate.sign() {
            None => self.sub(a, b),
            Some(sign) => self.sub(self.max(sign, &[a, b]), if greater == equal { a } else { b }),
        };
        let one = self.int(self.width(gap), 1);
        let differs = self.min(Unsigned, &[one, gap]);
        self.resize(if equal { self.sub(one, differs) } else { differs }, 1, Unsigned)
    }
}

fn solve(flow: &Flow, l: Loop, block: Block, phis: &[Value]) -> Option<FirstFlip> {
    let algebra = Algebra::new(FUEL);
    let mut nest = Nest::new(flow, &algebra, l);
    let stays = nest.branches_to(block, |to| flow.contains(l, to))?;
    let mut solution = nest.model(l, phis, stays)?;
    let end = solution.first(!stays).ok().filter(|end| !end.happens.is(0))?;
    solution.end_at(end);
    let mut lowering = Lowering::new(&solution.facts);
    let count = lowering.natural(end.at).filter(|_| !algebra.is_exhausted())?;
    let (most, is_sure) = (end.at.range.max.clone(), end.happens.is(1));
    Some(FirstFlip { steps: lowering.steps, count, most, is_sure })
}
