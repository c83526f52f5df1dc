//! Spreading pieces of work over threads, so that the outcome does not depend on them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};

use mir_grammar::{Bump, Parser};
use mir_ir::Diagnostic;

use crate::MAX_ERRORS;

/// A task is large if this many like it would make up all the work.
const LARGE: u32 = 128;

/// Some threads to read with. This crate starts none of its own; `()` is just the calling one.
pub trait Threads {
    /// Calls `work` once on each thread, and returns when all are done.
    fn broadcast(&self, work: impl Fn() + Sync);
}

impl Threads for () {
    fn broadcast(&self, work: impl Fn() + Sync) {
        work();
    }
}

/// Does `work` for each task, with a parser for `text`. In the order of the
/// tasks, each result goes to `sink` and each error to `errors`, until there are [`MAX_ERRORS`].
pub(crate) fn for_each<Task: Sync, T: Send>(
    threads: &impl Threads,
    (text, tasks): (&str, &[Task]),
    size: impl Fn(&Task) -> u32,
    work: impl Fn(&Task, &mut Parser) -> Result<T, Vec<Diagnostic>> + Sync,
    mut sink: impl FnMut(T) + Send,
    errors: &mut Vec<Diagnostic>,
) {
    // Large tasks go first, so that no thread is left alone with one at the end. The others keep
    // their order, so that few results wait for their turn.
    let small = tasks.iter().map(&size).sum::<u32>() / LARGE;
    let mut queue = Vec::from_iter(0..tasks.len());
    queue.sort_by_cached_key(|&index| Reverse(size(&tasks[index]).max(small)));

    let (taken, faults) = (AtomicUsize::new(0), AtomicUsize::new(errors.len()));
    let (done, arrivals) = mpsc::channel::<(usize, Result<T, Vec<Diagnostic>>)>();
    let (mut waiting, mut turn) = (BTreeMap::new(), 0);
    // Returns the task whose result is due next, unless there are enough errors.
    let hand_in = Mutex::new(move || {
        waiting.extend(arrivals.try_iter());
        while errors.len() < MAX_ERRORS {
            match waiting.remove(&turn) {
                Some(Ok(result)) => sink(result),
                Some(Err(found)) => errors.extend(found),
                None => return Some(turn).filter(|&turn| turn < tasks.len()),
            }
            turn += 1;
        }
        None
    });

    threads.broadcast(|| {
        let trees = Bump::new();
        let mut parser = Parser::new(text, &trees);
        while faults.load(Relaxed) < MAX_ERRORS
            && let Some(&index) = queue.get(taken.fetch_add(1, Relaxed))
        {
            let outcome = work(&tasks[index], &mut parser);
            faults.fetch_add(outcome.as_ref().err().map_or(0, Vec::len), Relaxed);
            _ = done.send((index, outcome));
            // No thread waits for the sink. What it leaves, the next to get there hands in.
            _ = hand_in.try_lock().map(|mut hand_in| hand_in());
        }
    });
    // The threads give up on meeting enough errors, but those may not be the first.
    let mut hand_in = hand_in.into_inner().unwrap_or_else(PoisonError::into_inner);
    while let Some(index) = hand_in() {
        _ = done.send((index, work(&tasks[index], &mut Parser::new(text, &Bump::new()))));
    }
}
