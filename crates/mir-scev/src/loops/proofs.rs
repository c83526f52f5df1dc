//! No-wrap facts from the prover.
//!
//! ```text
//! for (i = lo; i <= hi; i++)      alone, this test lets `i` wrap if `hi` is the largest number
//!     if (i == INT_MAX) trap();   but no trip that goes round has that `i`
//! ```
//!
//! If the loop tests `i + 1` at its end instead, that recurrence does wrap, on the trip that traps.
//! But the test does not decide that trip, so the fact is recorded for this exit alone.
//!
//! Proofs are slow, so the sweep asks for few and records the answers. Sound because a proof uses
//! only guards and counts that were established before it.

use std::rc::Rc;

use mir_ir::{Block, Inst, Predicate};
use mir_ssa::Loop;

use crate::facts::{Comparison, Guards, Linear, Wraps};
use crate::{Expr, Kind, NoWrap, Point, Scev, WhyNoWrap};

impl Scev<'_> {
    /// Records what the prover shows of the header's phis, so that their ranges can use it. A phi
    /// that is known not to wrap in one way has such a range already.
    pub(super) fn record_proofs(&mut self, l: Loop) {
        let phis = self.recurrence_phis(l).map(|(_, expr)| expr);
        self.prove_and_record(l, phis.filter(|&e| self.bounds(e).wraps.any().is_none()).collect());
    }

    /// Tries to rule out each wrap for fear of which a test has no count: on every trip, or else on
    /// those that the test decides. Says whether that gave anything new.
    pub(super) fn record_proofs_for_exits(&mut self, l: Loop) -> bool {
        let feared = self.counts(l).feared_wraps();
        let sides: Vec<_> = feared.filter(|&(_, e)| self.as_recurrence(e, l).is_some()).collect();
        let mut is_news = self.prove_and_record(l, sides.iter().map(|&(_, e)| e).collect());
        for (block, e) in sides {
            let wraps = self.prove_wraps_at_exit(l, block, e).unwrap_or_default();
            let known = self.wraps_at_exits.entry((block, e)).or_default();
            is_news |= !known.includes(wraps);
            *known = known.or(wraps);
        }
        is_news
    }

    /// The ways in which the step to the present value of `e` has room whenever it matters to the
    /// exit from `block`. Only a block on every way round is counted, so earlier steps had room too.
    fn prove_wraps_at_exit(&self, l: Loop, block: Block, e: Expr) -> Option<Wraps> {
        let ([_, step], before) = (self.as_affine(e, l)?, self.previous(e, l)?);
        let (guards, mut wraps) = (self.shields(l, block), Wraps::default());
        for kind in NoWrap::ALL.into_iter().filter(|&kind| self.bounds(e).wraps.get(kind).is_none())
        {
            let (sign, step) = (kind.value_sign(), self.read(step, kind.step_sign()));
            let fits =
                |form: Linear| self.prove_fits(&form.plus(&step), (self.width(e), sign), &guards);
            // Taken apart, it meets the guards that compare it; taken whole, those that bound its range.
            let proof =
                fits(self.read(before, sign)).or_else(|| fits(self.atom(before, sign).into()));
            if let Some(proof) = proof {
                wraps.add_if(true, kind, WhyNoWrap::RoomBeforeTest(proof));
            }
        }
        Some(wraps)
    }

    /// What may be assumed while the test of `block` is counted: all that holds before its branch,
    /// and some of what that branch needs in order to stay in `l`.
    fn shields(&self, l: Loop, block: Block) -> Rc<Guards> {
        let mut shields = self.guards_at(Point::In(block));
        let Some((branch, &Inst::Branch(_, [yes, no]))) = self.function.terminator(block) else {
            return shields;
        };
        let staying = Point::Edge(block, if self.flow.contains(l, yes) { yes } else { no });
        for guard in self.guards_at(staying).iter() {
            let shield = match guard.source {
                Some(source) if source == branch => self.shield_in_test(guard.comparison, l),
                Some(assumption) if self.function.block_of(assumption) == Some(block) => {
                    Some(guard.comparison)
                }
                _ => None,
            };
            if let Some(shield) = shield {
                shields = Rc::new(shields.assuming(self, shield));
            }
        }
        shields
    }

    /// One `part` of a test, if the other parts may be counted as though it held.
    ///
    /// On the trip where it fails their counts may be too high, so its own must be right whatever
    /// wraps. A `!=` among several parts is counted modulo 2^w, which is so. An order is not: two of
    /// those could each rule out the other's wrap, and then both wrap on the same trip.
    fn shield_in_test(&self, part: Comparison, l: Loop) -> Option<Comparison> {
        // The branch may ignore this part on the last trip, so its flags say nothing.
        let plain = Comparison::new(part.predicate, part.operands());
        // Yet a counter that stays under an extension is counted by its flags.
        let hides_counter = |e: Expr| {
            matches!(self.kind(e), Kind::Extend(_))
                && self.as_recurrence(self.operands(e)[0], l).is_some()
        };
        let sides = self.narrowed(plain, &Guards::default()).operands();
        (part.predicate == Predicate::Ne && !sides.into_iter().any(hides_counter)).then_some(plain)
    }

    fn prove_and_record(&mut self, l: Loop, recurrences: Vec<Expr>) -> bool {
        let mut is_news = false;
        for e in recurrences {
            let (known, mut wraps) = (self.bounds(e).wraps, Wraps::default());
            for kind in NoWrap::ALL {
                self.no_wrap(e, kind).inspect(|&why| wraps.add_if(true, kind, why));
            }
            self.record_wraps(e, wraps);
            is_news |= !known.includes(wraps);
        }
        if is_news {
            self.advance(l);
        }
        is_news
    }
}
