//! How long to wait for a quota, a rate limit or a passing fault.

use std::time::Duration;

use countersign_core::{Code, Error};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A service that names one reset after another is not coming back.
const MAX_WAITS: usize = 10;

/// The `[waiting]` table of the user's configuration.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetryPolicy {
    /// For all the waits for one reply. With 0 there are none.
    pub max_secs: u64,
    /// The pauses after a rate limit or a fault for which no reset is stated.
    pub pauses_secs: Vec<u32>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        // A subscription's short window is five hours.
        Self { max_secs: 6 * 3600, pauses_secs: vec![2, 6, 20] }
    }
}

/// The waits that have been made for one reply.
pub(super) struct RetryState<'a> {
    policy: &'a RetryPolicy,
    /// How many waits were for a reset whose time a service had stated.
    stated_resets: usize,
    /// How many of the policy's pauses are used up.
    pauses: usize,
    total_secs: u64,
}

impl<'a> RetryState<'a> {
    pub(super) fn new(policy: &'a RetryPolicy) -> Self {
        Self { policy, stated_resets: 0, pauses: 0, total_secs: 0 }
    }

    pub(super) fn has_waited(&self) -> bool {
        self.total_secs > 0
    }

    /// When to call again after `fault`, or `None` if it will not pass within the policy and
    /// `time_left`.
    pub(super) fn next_try(&mut self, fault: &Error, time_left: Duration) -> Option<Timestamp> {
        let now = Timestamp::now().as_second();
        let secs = match (fault.code, fault.resets_at) {
            (Code::Quota | Code::RateLimited | Code::Outage, Some(reset))
                if self.stated_resets < MAX_WAITS =>
            {
                self.stated_resets += 1;
                reset.saturating_sub(now).max(1).unsigned_abs()
            }
            (Code::RateLimited | Code::Outage, None) => {
                self.pauses += 1;
                u64::from(*self.policy.pauses_secs.get(self.pauses - 1)?).max(1)
            }
            _ => return None,
        };
        let total_secs = self.total_secs.saturating_add(secs);
        if total_secs > self.policy.max_secs || secs >= time_left.as_secs() {
            tracing::debug!(secs, total_secs, "the wait would be too long");
            return None;
        }
        self.total_secs = total_secs;
        Timestamp::from_second(now.saturating_add_unsigned(secs)).ok()
    }
}

/// Sleeps by the wall clock, which goes on while the machine sleeps, and returns the time it took.
pub(super) fn sleep_until(until: Timestamp) -> Duration {
    let started = Timestamp::now();
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        std::thread::sleep(left.min(Duration::from_secs(30)));
    }
    Timestamp::now().duration_since(started).unsigned_abs()
}
