//! Which remarks are worth telling, when passes run more than once.
//!
//! ```text
//! closed-form   refuses the loop: it loads @step        told
//! closed-form   refuses the loop: it loads @step        not told again
//! licm          moves that load out
//! closed-form   refuses the loop: it is not linear      told, as the grounds are new
//! ```

use std::cell::LazyCell;

use mir_ir::{Block, Function, Span, Value};
use mir_scev::{ClosedForm, NoClosedForm};
use mir_ssa::Flow;
use mir_transforms::{Decision, Outcome, Refusal, Remark, Subject};
use rustc_hash::FxHashSet;

use crate::note::kind_of;
use crate::remarks::flagged;

/// The refusals so far, each with the name of its pass.
#[derive(Default)]
pub(crate) struct Told(FxHashSet<(&'static str, Subject, Grounds)>);

/// What two refusals share if the second adds nothing. Their costs and sizes may differ.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Grounds {
    kind: String,
    /// Where the value is that keeps a loop from a closed form. A copy of it has the same place.
    obstacle: Option<Span>,
}

impl Told {
    /// The news among the `remarks` of a pass that turned `before` into `after`.
    pub fn news<'r>(
        &mut self,
        [before, after]: [&Function; 2],
        remarks: &'r [Remark],
    ) -> Vec<&'r Remark> {
        let rewritten = FxHashSet::from_iter(remarks.iter().filter_map(rewritten_value));
        let flow = LazyCell::new(|| Flow::new(before));
        let mut with_exit_value = FxHashSet::default();
        let is_new = |remark: &&Remark| {
            let why = match &remark.outcome {
                Outcome::Refused(why) => why,
                // A phi gets one for each exit that leads to it.
                Outcome::Done(Decision::ExitValue) => {
                    return with_exit_value.insert(remark.subject);
                }
                // A flag is no news on an instruction that the pass went on to remove.
                _ => return flagged(remark).is_none_or(|it| after.block_of(it).is_some()),
            };
            let grounds = match (why, remark.subject) {
                (&Refusal::NoClosedForm { cause }, Subject::Loop(header)) => {
                    Grounds { kind: kind_of(&cause), obstacle: obstacle(&flow, header, cause) }
                }
                _ => Grounds { kind: kind_of(why), obstacle: None },
            };
            let mut tell = |about| self.0.insert((remark.pass, about, grounds.clone()));
            match remark.subject {
                // A value is not left alone if another attempt succeeded.
                Subject::Value(value) if rewritten.contains(&value) => false,
                subject if !tell(subject) => false,
                // Rotation may make any block of a loop its header.
                Subject::Loop(header) => {
                    own_blocks(&flow, header).for_each(|block| _ = tell(Subject::Loop(block)));
                    true
                }
                _ => true,
            }
        };
        remarks.iter().filter(is_new).collect()
    }
}

fn obstacle(flow: &Flow, header: Block, cause: NoClosedForm) -> Option<Span> {
    let l = flow.loop_headed_by(header).filter(|_| cause == NoClosedForm::NotArithmetic)?;
    Some(flow.function().span(ClosedForm::obstacle(flow, l)?))
}

/// The blocks of the loop at `header` that lie in no loop inside it.
fn own_blocks(flow: &Flow, header: Block) -> impl Iterator<Item = Block> {
    let l = flow.loop_headed_by(header);
    let blocks = l.into_iter().flat_map(|l| flow.blocks(l));
    blocks.copied().filter(move |&block| flow.loop_of(block) == l)
}

fn rewritten_value(remark: &Remark) -> Option<Value> {
    match (&remark.outcome, remark.subject) {
        (Outcome::Done(_), Subject::Value(value)) if flagged(remark).is_none() => Some(value),
        _ => None,
    }
}
