//! Which remarks are worth telling, when passes run more than once.
//!
//! ```text
//! closed-form   refuses the loop: it loads @step        told
//! closed-form   refuses the loop: it loads @step        not told again
//! licm          moves that load out
//! closed-form   refuses the loop: it is not linear      told, as the grounds are new
//! ```

use std::cell::LazyCell;

use mir_ir::{Function, Span, Value};
use mir_ssa::{Flow, Loop};
use mir_transforms::{Outcome, Refusal, Remark, Subject};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::loop_start::own_blocks;
use crate::note::kind_of;
use crate::remarks::{culprit, flagged};

/// The refusals so far, by pass, subject and kind; their costs and sizes do not count. With each is
/// the place of the instruction that was blamed, if one was.
#[derive(Default)]
pub(crate) struct Told(FxHashMap<(&'static str, Subject, String), Option<Span>>);

impl Told {
    /// The news among the `remarks` of a pass that turned `before` into `after`.
    pub fn news<'r>(
        &mut self,
        [before, after]: [&Function; 2],
        remarks: &'r [Remark],
    ) -> Vec<&'r Remark> {
        let rewritten = FxHashSet::from_iter(remarks.iter().filter_map(rewritten_value));
        let flow = LazyCell::new(|| Flow::new(before));
        let is_new = |remark: &&Remark| match (&remark.outcome, remark.subject) {
            // A flag is no news on an instruction that the pass went on to remove.
            (Outcome::Done(_), _) => flagged(remark).is_none_or(|it| after.block_of(it).is_some()),
            // A value is not left alone if another attempt succeeded.
            (_, Subject::Value(value)) if rewritten.contains(&value) => false,
            (Outcome::Refused(why), Subject::Loop(header))
                if let Some(l) = flow.loop_headed_by(header) =>
            {
                self.tell_of_loop(remark.pass, &flow, l, why)
            }
            (Outcome::Refused(why), subject) => {
                self.0.insert((remark.pass, subject, kind_of(why)), None).is_none()
            }
        };
        remarks.iter().filter(is_new).collect()
    }

    /// Records a refusal of `l`, and returns whether it is news.
    fn tell_of_loop(&mut self, pass: &'static str, flow: &Flow, l: Loop, why: &Refusal) -> bool {
        let kind = match why {
            Refusal::NoClosedForm { cause } => kind_of(cause),
            _ => kind_of(why),
        };
        let (function, key) = (flow.function(), |block| (pass, Subject::Loop(block), kind.clone()));
        // Values are known by their places, which the copies that rotation makes have too.
        let holds = |place: Span| {
            let mut insts = flow.blocks(l).iter().flat_map(|&block| function.insts(block));
            insts.any(|(value, _)| function.span(value) == place)
        };
        let told = self.0.get(&key(flow.header(l)));
        let is_new = told.is_none_or(|blamed| blamed.is_some_and(|place| !holds(place)));
        if is_new {
            // A culprit from outside the loop cannot leave it, and so is no reason to tell again.
            let place = culprit(flow, l, why).map(|value| function.span(value));
            let blamed = place.filter(|&place| holds(place));
            // Rotation may make any block of a loop its header.
            self.0.extend(own_blocks(flow, l).map(|block| (key(block), blamed)));
        }
        is_new
    }
}

fn rewritten_value(remark: &Remark) -> Option<Value> {
    match (&remark.outcome, remark.subject) {
        (Outcome::Done(_), Subject::Value(value)) if flagged(remark).is_none() => Some(value),
        _ => None,
    }
}
