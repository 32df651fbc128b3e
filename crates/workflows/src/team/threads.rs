//! Threads for the steps that work at once, and the limit on their number.

use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};

use countersign_core::{Code, Error, Result};

use super::work_item::WorkItem;

/// A semaphore that limits how many runs work at once.
pub(super) struct Slots {
    pub(super) count: usize,
    taken: Mutex<usize>,
    freed: Condvar,
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        Self { count, taken: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits for a free slot, and holds it during `work`.
    pub(super) fn hold_one<T>(&self, work: impl FnOnce() -> T) -> T {
        let waited = self.freed.wait_while(self.lock_taken(), |taken| *taken >= self.count);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        let result = work();
        *self.lock_taken() -= 1;
        self.freed.notify_one();
        result
    }

    fn lock_taken(&self) -> MutexGuard<'_, usize> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Starts a thread for the step `name`. Lines of progress bear the name of their thread.
pub(super) fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 's,
) -> Result<ScopedJoinHandle<'s, T>> {
    let spawned = thread::Builder::new().name(name.to_owned()).spawn_scoped(scope, work);
    spawned.map_err(|error| {
        Error::new(Code::Io, format!("cannot start a thread: {error}"), "Lower `slots`.")
    })
}

/// Calls `work` for each item on a thread of its own, and returns the results in the same order.
pub(super) fn in_parallel<T: Send>(
    items: Vec<WorkItem>,
    work: impl Fn(WorkItem) -> T + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for item in items {
            let name = item.name.clone();
            threads.push(spawn(scope, &name, || work(item))?);
        }
        let mut results = Vec::new();
        for thread in threads {
            results.push(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        Ok(results)
    })
}
