//! No-wrap facts from the prover.
//!
//! ```text
//! for (i = lo; i <= hi; i++)      alone, this test lets `i` wrap if `hi` is the largest number
//!     if (i == INT_MAX) trap();   but no trip that goes round has that `i`
//! ```
//!
//! If the loop tests `i + 1` at its end instead, that recurrence does wrap, on the trip that traps.
//! But that trip never comes to the test, so the fact is recorded for this exit alone.
//!
//! Proofs are slow, so the sweep asks for few and records the answers. Sound because a proof uses
//! only guards and counts that were established before it.

use mir_ir::Block;
use mir_ssa::Loop;

use crate::facts::{Linear, Wraps};
use crate::{Expr, NoCount, NoWrap, Point, Scev, WhyNoWrap};

impl Scev<'_> {
    /// Records what the prover shows of the header's phis, so that their ranges can use it. A phi
    /// that is known not to wrap in one way has such a range already.
    pub(super) fn record_proofs(&mut self, l: Loop) {
        let phis = self.recurrence_phis(l).map(|(_, expr)| expr);
        self.prove_and_record(l, phis.filter(|&e| self.bounds(e).wraps.any().is_none()).collect());
    }

    /// The same for the sides of a test that has no count for fear of a wrap, which the tests on
    /// the way round may rule out. Says whether that gave anything new.
    pub(super) fn record_proofs_for_exits(&mut self, l: Loop) -> bool {
        let feared = self.counts(l).exits().iter().filter_map(|exit| match exit.exact() {
            Err(NoCount::MayWrap { counter, bound, .. }) => {
                Some([counter, bound].map(|e| (exit.block(), e)))
            }
            _ => None,
        });
        let sides: Vec<_> =
            feared.flatten().filter(|&(_, e)| self.as_recurrence(e, l).is_some()).collect();
        let mut is_news = self.prove_and_record(l, sides.iter().map(|&(_, e)| e).collect());
        for (block, e) in sides {
            let (anywhere, mut wraps) = (self.bounds(e).wraps, Wraps::default());
            for kind in NoWrap::ALL.into_iter().filter(|&kind| anywhere.get(kind).is_none()) {
                self.room_before(block, e, l, kind).inspect(|&why| wraps.add_if(true, kind, why));
            }
            let known = self.wraps_at_exits.entry((block, e)).or_default();
            is_news |= !known.includes(wraps);
            *known = known.or(wraps);
        }
        is_news
    }

    /// Why the step to the present value of `e` has not wrapped whenever `block` is reached. Every
    /// earlier trip has passed that block too, so the same goes for all the steps so far.
    fn room_before(&self, block: Block, e: Expr, l: Loop, kind: NoWrap) -> Option<WhyNoWrap> {
        let ([_, step], sign) = (self.as_affine(e, l)?, kind.value_sign());
        let (before, guards) = (self.previous(e, l)?, self.guards_at(Point::In(block)));
        let step = self.read(step, kind.step_sign());
        let fits =
            |form: Linear| self.prove_fits(&form.plus(&step), (self.width(e), sign), &guards);
        // Taken apart, it meets the guards that compare it; taken whole, those that bound its range.
        let proof = fits(self.read(before, sign)).or_else(|| fits(self.atom(before, sign).into()));
        proof.map(WhyNoWrap::RoomBeforeTest)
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
