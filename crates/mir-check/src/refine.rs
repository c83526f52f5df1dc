//! When one run may stand in for another.
//!
//! | The original | The rewrite must |
//! |---|---|
//! | returns | make the same calls, write the same memory and return the same |
//! | never ends | make the same calls and never end |
//! | stops, is undefined or is cut short | make the same calls, up to the last that might not return |
//!
//! "The same" goes one way: poison may become anything, and `undef` anything but poison.

use mir_interp::{Area, Byte, Datum, Event, Outcome, Region, Run, Written};

use crate::Unjudged;

/// Why a new run is not shown to refine an old one.
pub(crate) enum Mismatch {
    Unjudged(Unjudged),
    Differs(Difference),
}

/// The first place where two runs part.
pub(crate) enum Difference {
    Outcome,
    /// The event with this index, which one of the runs may lack.
    Event(usize),
    Memory {
        /// The index of the call that sees it; `None` at the end of the run.
        event: Option<usize>,
        region: Region,
        offset: usize,
        bytes: [Byte; 2],
    },
}

/// Why the end of `run` binds nobody, if it does not.
pub(crate) fn excuse(run: &Run) -> Option<Unjudged> {
    match run.outcome {
        Outcome::Undefined { .. } | Outcome::Endless { must_progress: true, .. } => {
            Some(Unjudged::Undefined)
        }
        Outcome::OutOfFuel => Some(Unjudged::OutOfFuel),
        Outcome::Unsupported(_, what) => Some(Unjudged::Unsupported(what)),
        _ => None,
    }
}

/// The events of `run` that any rewrite must repeat.
pub(crate) fn binding_events(run: &Run) -> &[Event] {
    let last = run.events.iter().rposition(|event| event.may_stop);
    if excuse(run).is_some() { &run.events[..last.map_or(0, |last| last + 1)] } else { &run.events }
}

pub(crate) fn refines(old: &Run, new: &Run) -> Result<(), Mismatch> {
    let rules = Rules { same_stack: old.freedom.stack_layout == new.freedom.stack_layout };
    let differs = |difference| match old.freedom.saw_stack_address && !rules.same_stack {
        true => Mismatch::Unjudged(Unjudged::StackAddress),
        false => Mismatch::Differs(difference),
    };
    let binding = binding_events(old);
    for (index, (old, new)) in binding.iter().zip(&new.events).enumerate() {
        if old.kind != new.kind || !rules.data(&old.arguments, &new.arguments) {
            return Err(differs(Difference::Event(index)));
        }
        let [old, new] = seen_by_both([old, new]);
        rules.memory(&old, &new, Some(index)).map_err(differs)?;
    }
    let common = binding.len().min(new.events.len());
    match (&old.outcome, &new.outcome) {
        // The rewrite has done all that it must, so how it ends says nothing.
        _ if let Some(cause) = excuse(old).filter(|_| common == binding.len()) => {
            Err(Mismatch::Unjudged(cause))
        }
        (_, &Outcome::Unsupported(_, what)) => Err(Mismatch::Unjudged(Unjudged::Unsupported(what))),
        (Outcome::Returned(_), Outcome::OutOfFuel) => Err(differs(Difference::Outcome)),
        (_, Outcome::OutOfFuel) => {
            Err(Mismatch::Unjudged(excuse(old).unwrap_or(Unjudged::OutOfFuel)))
        }
        (_, Outcome::Undefined { .. }) if common < binding.len() => {
            Err(differs(Difference::Outcome))
        }
        _ if common < binding.len() => Err(differs(Difference::Event(common))),
        (Outcome::Stopped, _) => Ok(()),
        _ if common < new.events.len() => Err(differs(Difference::Event(common))),
        (Outcome::Endless { .. }, Outcome::Endless { must_progress: false, .. }) => Ok(()),
        (Outcome::Returned(a), Outcome::Returned(b)) if rules.data(a.as_slice(), b.as_slice()) => {
            rules.memory(&old.written, &new.written, None).map_err(differs)
        }
        _ => Err(differs(Difference::Outcome)),
    }
}

/// The memory of each event, less what one of the callees cannot read. A rewrite may give a pointer
/// in place of poison, drop an attribute, or know enough of a library function to add one.
fn seen_by_both(events: [&Event; 2]) -> [Vec<Written>; 2] {
    let is_shared = |it: &&Written| {
        it.region.area == Area::Stack || events.iter().all(|event| event.sees(it.region))
    };
    events.map(|event| event.memory.iter().filter(is_shared).cloned().collect())
}

struct Rules {
    /// Whether stack addresses of the two runs can be compared.
    same_stack: bool,
}

impl Rules {
    fn data(&self, old: &[Datum], new: &[Datum]) -> bool {
        old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.datum(old, new))
    }

    fn datum(&self, old: &Datum, new: &Datum) -> bool {
        match (old, new) {
            (Datum::Aggregate(old), Datum::Aggregate(new)) => self.data(old, new),
            (Datum::Aggregate(members), _) | (_, Datum::Aggregate(members)) => {
                (0..members.len()).all(|index| self.datum(old.member(index), new.member(index)))
            }
            (Datum::Poison(_), _) => true,
            (Datum::Undef, _) => new.origin().is_none(),
            (Datum::Unknown, _) => matches!(new, Datum::Int(_) | Datum::Pointer(_)),
            (Datum::Pointer(old), Datum::Pointer(new)) => {
                old.address == new.address
                    || (old.region.area == Area::Stack && !self.same_stack && new.address != 0)
            }
            _ => old == new,
        }
    }

    fn byte(&self, old: Byte, new: Byte) -> bool {
        match old {
            Byte::Poison(_) => true,
            Byte::Undef => !matches!(new, Byte::Poison(_)),
            Byte::Unknown => new.bits().is_some(),
            Byte::Pointer(_, Area::Stack, _) if !self.same_stack => new.bits().is_some(),
            _ => old.bits() == new.bits(),
        }
    }

    /// What only one run wrote still has its first contents in the other. Both lists go by region.
    fn memory(
        &self,
        old: &[Written],
        new: &[Written],
        event: Option<usize>,
    ) -> Result<(), Difference> {
        for Written { region, initial, .. } in old.iter().chain(new) {
            let [old, new] = [old, new].map(|side| {
                let place = side.binary_search_by_key(region, |written| written.region);
                place.map_or(initial, |place| &side[place].bytes)
            });
            let mut pairs = old.iter().zip(new.iter());
            if let Some(offset) = pairs.position(|(&old, &new)| old != new && !self.byte(old, new))
            {
                let bytes = [old[offset], new[offset]];
                return Err(Difference::Memory { event, region: *region, offset, bytes });
            }
        }
        Ok(())
    }
}
