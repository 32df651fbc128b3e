//! How long to wait for a quota, a rate limit or a passing fault.

use std::time::Duration;

use countersign_core::{Code, Error};
use jiff::Timestamp;
use serde::Deserialize;

/// A service that names one reset after another is not coming back.
const MAX_WAITS: usize = 10;

/// The `[waiting]` table of the user's configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patience {
    /// For all the waits for one reply. With 0 there are none.
    pub max_secs: u64,
    /// The pauses after a rate limit or a fault for which no reset is stated.
    pub pauses_secs: Vec<u32>,
}

impl Default for Patience {
    fn default() -> Self {
        // A subscription's short window is five hours.
        Self { max_secs: 6 * 3600, pauses_secs: vec![2, 6, 20] }
    }
}

/// The waits for one reply.
pub(crate) struct Waits<'a> {
    patience: &'a Patience,
    stated: usize,
    pauses: usize,
    secs: u64,
}

impl<'a> Waits<'a> {
    pub(crate) fn new(patience: &'a Patience) -> Self {
        Self { patience, stated: 0, pauses: 0, secs: 0 }
    }

    pub(crate) fn is_first(&self) -> bool {
        self.secs == 0
    }

    /// When to call again after `error`, if at all.
    pub(crate) fn after(&mut self, error: &Error, time_left: Duration) -> Option<Timestamp> {
        let now = Timestamp::now().as_second();
        let secs = match (error.code, error.resets_at) {
            (Code::Quota | Code::RateLimited | Code::Outage, Some(at))
                if self.stated < MAX_WAITS =>
            {
                self.stated += 1;
                at.saturating_sub(now).max(1).unsigned_abs()
            }
            (Code::RateLimited | Code::Outage, None) => {
                self.pauses += 1;
                u64::from(*self.patience.pauses_secs.get(self.pauses - 1)?).max(1)
            }
            _ => return None,
        };
        self.secs = Some(self.secs.saturating_add(secs))
            .filter(|all| *all <= self.patience.max_secs && secs < time_left.as_secs())?;
        Timestamp::from_second(now.saturating_add_unsigned(secs)).ok()
    }

    /// Says why the wait for `error` was not made.
    pub(crate) fn explain(&self, mut error: Error) -> Error {
        if let Some(at) = error.resets_at.and_then(|at| Timestamp::from_second(at).ok()) {
            error.message +=
                &format!("\nIt is said to reset at {at}, which is past --max-wait or --max-time.");
        }
        error
    }
}

/// By the wall clock, which goes on while the machine sleeps. Gives the time that it took.
pub(crate) fn sleep_until(until: Timestamp) -> Duration {
    let started = Timestamp::now();
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        std::thread::sleep(left.min(Duration::from_secs(30)));
    }
    Timestamp::now().duration_since(started).unsigned_abs()
}
