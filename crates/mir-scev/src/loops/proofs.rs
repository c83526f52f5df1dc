//! No-wrap facts from the prover.
//!
//! ```text
//! for (i = lo; i <= hi; i++)      alone, this test lets `i` wrap if `hi` is the largest number
//!     if (i == INT_MAX) trap();   but no trip that goes round has that `i`
//! ```
//!
//! Proofs are slow, so the sweep asks for few and records the answers. Sound because a proof uses
//! only guards and counts that were established before it.

use mir_ssa::Loop;

use crate::facts::Wraps;
use crate::{Expr, NoCount, NoWrap, Scev};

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
            Err(NoCount::MayWrap { counter, bound, .. }) => Some([counter, bound]),
            _ => None,
        });
        let counters = feared.flatten().filter(|&e| self.as_recurrence(e, l).is_some());
        self.prove_and_record(l, counters.collect())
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
