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

/// Why a fault is not waited for.
#[derive(Clone, Copy)]
pub(super) enum NoWait {
    /// It is of a kind that does not pass, or the policy's pauses are used up.
    NotPassing,
    TooManyResets,
    TooLong,
}

impl NoWait {
    /// Adds to `fault` why its stated reset, if it has one, was not waited for.
    pub(super) fn explain(self, mut fault: Error) -> Error {
        let reason = match self {
            Self::NotPassing => return fault,
            Self::TooManyResets => format!("but {MAX_WAITS} such resets have passed in vain"),
            Self::TooLong => "which is past --max-wait or --max-time".to_owned(),
        };
        if let Some(reset) = fault.resets_at.and_then(|at| Timestamp::from_second(at).ok()) {
            fault.message += &format!("\nIt is said to reset at {reset}, {reason}.");
        }
        fault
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

    /// Notes that the earlier faults have passed. Only the time that they took still counts.
    pub(super) fn note_recovery(&mut self) {
        self.stated_resets = 0;
        self.pauses = 0;
    }

    /// When to call again after `fault`, if it should pass within the policy and `time_left`.
    pub(super) fn next_try(
        &mut self,
        fault: &Error,
        time_left: Duration,
    ) -> Result<Timestamp, NoWait> {
        let now = Timestamp::now().as_second();
        let secs = match (fault.code, fault.resets_at) {
            (Code::Quota | Code::RateLimited | Code::Outage, Some(reset)) => {
                if self.stated_resets == MAX_WAITS {
                    return Err(NoWait::TooManyResets);
                }
                self.stated_resets += 1;
                reset.saturating_sub(now).max(1).unsigned_abs()
            }
            (Code::RateLimited | Code::Outage, None) => {
                let pause = self.policy.pauses_secs.get(self.pauses).ok_or(NoWait::NotPassing)?;
                self.pauses += 1;
                u64::from(*pause).max(1)
            }
            _ => return Err(NoWait::NotPassing),
        };
        let total_secs = self.total_secs.saturating_add(secs);
        if total_secs > self.policy.max_secs || secs >= time_left.as_secs() {
            tracing::debug!(secs, total_secs, "the wait would be too long");
            return Err(NoWait::TooLong);
        }
        self.total_secs = total_secs;
        Timestamp::from_second(now.saturating_add_unsigned(secs)).map_err(|_| NoWait::TooLong)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_that_names_one_reset_after_another_is_not_blamed_on_the_longest_wait() {
        let policy = RetryPolicy::default();
        let mut waits = RetryState::new(&policy);
        let resets_at = Some(Timestamp::now().as_second());
        let fault = Error { resets_at, ..Error::new(Code::RateLimited, "slow down", "") };
        for _ in 0..MAX_WAITS {
            assert!(waits.next_try(&fault, Duration::MAX).is_ok());
        }
        let why = waits.next_try(&fault, Duration::MAX).unwrap_err();
        assert!(
            why.explain(fault.clone()).message.ends_with("10 such resets have passed in vain.")
        );
        waits.note_recovery();
        assert!(waits.next_try(&fault, Duration::MAX).is_ok());
    }
}
