//! Checking what scalar evolution says against runs.
//!
//! [`claims`] asks the analysis every question once, and files each answer under the moment at which
//! it can be tested. [`audit`] then watches a run and tests them as those moments come.
//!
//! A fact is promised only for runs without undefined behaviour. So a contradiction counts once the
//! run has ended well, or has since made a call that need not return.

mod audit;
mod claims;
mod words;

use mir_interp::{Executable, Options};
use mir_scev::Scev;

use crate::checker::{Judgement, Runs};
use crate::refine::{binding_events, excuse};
use crate::{Checker, Unjudged, Verdict};
use audit::Audit;
use claims::Claims;

impl Checker {
    /// Checks the facts of `scev` on runs of `subject`, which is the function that it analysed.
    pub fn facts(&self, scev: &Scev, subject: &Executable) -> Verdict {
        let claims = Claims::new(scev);
        self.search(subject, |input, fuel| {
            // The runs that prove nothing are the longest, and a plain run is far cheaper than an audit.
            let plain = subject.run(input, Options::with_fuel(fuel));
            let are_some_of_many = plain.freedom.saw_outside || plain.freedom.made_choices();
            if let Some(cause) = excuse(&plain).filter(|_| binding_events(&plain).is_empty()) {
                return (Judgement::Unjudged(cause), Runs { work: plain.work, are_some_of_many });
            }
            let mut audit = Audit::new(scev, &claims, subject.program());
            let run = subject.observe(input, Options::with_fuel(fuel), &mut audit);
            let work = run.work + audit.work();
            let could_end_after =
                |step| run.events.iter().any(|event| event.may_stop && event.step > step);
            let judgement = match (audit.finish(&run), excuse(&run)) {
                (Some(_), _) if run.freedom.used_undef => Judgement::Unjudged(Unjudged::Choice),
                (Some(found), cause) if cause.is_none() || could_end_after(found.step) => {
                    Judgement::Broken(words::failure(scev, &found))
                }
                (_, Some(cause)) => Judgement::Unjudged(cause),
                (_, None) => Judgement::Held,
            };
            (judgement, Runs { work, are_some_of_many })
        })
    }
}
