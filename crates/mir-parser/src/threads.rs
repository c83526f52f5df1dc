//! Spreading pieces of work over threads, so that the outcome does not depend on them.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mir_grammar::Bump;
use mir_ir::Diagnostic;

use crate::MAX_ERRORS;

/// Some threads to read with. This crate starts none of its own; `()` is just the calling one.
pub trait Threads {
    /// Calls `work` once on each thread, and returns when all are done.
    fn broadcast<T: Send>(&self, work: impl Fn() -> T + Sync) -> Vec<T>;
}

impl Threads for () {
    fn broadcast<T: Send>(&self, work: impl Fn() -> T + Sync) -> Vec<T> {
        vec![work()]
    }
}

/// Does `work` for each task, with an empty arena. Returns the results in the order of the tasks,
/// and adds the errors to `errors` in that order, until there are [`MAX_ERRORS`].
pub(crate) fn map<Task: Sync, T: Send>(
    threads: &impl Threads,
    tasks: &[Task],
    size: impl Fn(&Task) -> u32,
    errors: &mut Vec<Diagnostic>,
    work: impl Fn(&Task, &Bump) -> Result<T, Vec<Diagnostic>> + Sync,
) -> Vec<T> {
    // Starting with the largest leaves no thread working alone at the end.
    let mut queue = Vec::from_iter(0..tasks.len());
    queue.sort_by_cached_key(|&index| Reverse(size(&tasks[index])));
    let (taken, faults) = (AtomicUsize::new(0), AtomicUsize::new(errors.len()));
    let shares = threads.broadcast(|| {
        let (mut bump, mut share) = (Bump::new(), Vec::new());
        while faults.load(Relaxed) < MAX_ERRORS
            && let Some(&index) = queue.get(taken.fetch_add(1, Relaxed))
        {
            bump.reset();
            let outcome = work(&tasks[index], &bump);
            share.push((
                index,
                outcome.inspect_err(|found| _ = faults.fetch_add(found.len(), Relaxed)),
            ));
        }
        share
    });

    let mut outcomes = Vec::from_iter(tasks.iter().map(|_| None));
    shares.into_iter().flatten().for_each(|(index, outcome)| outcomes[index] = Some(outcome));
    let mut results = Vec::with_capacity(tasks.len());
    for (task, outcome) in tasks.iter().zip(outcomes) {
        if errors.len() >= MAX_ERRORS {
            break;
        }
        // The threads gave up on meeting enough errors, but those may not have been the first.
        match outcome.unwrap_or_else(|| work(task, &Bump::new())) {
            Ok(result) => results.push(result),
            Err(found) => errors.extend(found),
        }
    }
    results
}
