//! Steps that work at once.

use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};

use countersign_core::{Code, Error, Result};

use super::order::WorkItem;

/// Limits how many runs work at once.
pub(super) struct Slots {
    pub(super) count: usize,
    taken: Mutex<usize>,
    freed: Condvar,
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        Self { count, taken: Mutex::new(0), freed: Condvar::new() }
    }

    pub(super) fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let lock = || self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_while(lock(), |taken| *taken >= self.count);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        let result = work();
        *lock() -= 1;
        self.freed.notify_one();
        result
    }
}

/// Progress lines bear the thread's name.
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

pub(super) fn at_once<T: Send>(
    orders: Vec<WorkItem>,
    work: impl Fn(WorkItem) -> T + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads =
            orders.into_iter().map(|order| spawn(scope, &order.name.clone(), || work(order)));
        let threads = threads.collect::<Result<Vec<_>>>()?.into_iter();
        Ok(threads
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect())
    })
}
