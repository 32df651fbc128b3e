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

/// What to do about a call that gave no usable reply.
pub enum Next {
    WaitUntil(Timestamp),
    /// With the reason, if it was the reply that would not do.
    AskAgain(Option<String>),
    GiveUp(Error),
}

/// The waits and the one further try for one reply.
pub struct RetryState<'a> {
    retry_policy: &'a RetryPolicy,
    stated: usize,
    pauses: usize,
    secs: u64,
    has_asked_again: bool,
}

impl<'a> RetryState<'a> {
    pub fn new(retry_policy: &'a RetryPolicy) -> Self {
        Self { retry_policy, stated: 0, pauses: 0, secs: 0, has_asked_again: false }
    }

    pub fn next(&mut self, error: &Error, time_left: Duration) -> Next {
        if let Some(until) = self.after(error, time_left) {
            return Next::WaitUntil(until);
        }
        let may_pass =
            error.code == Code::AdapterFailed || (error.code == Code::Outage && self.secs == 0);
        if std::mem::replace(&mut self.has_asked_again, true) || !(is_unfit(error) || may_pass) {
            return Next::GiveUp(explained(error.clone()));
        }
        Next::AskAgain(is_unfit(error).then(|| error.message.clone()))
    }

    /// When to call again after `error`, if at all.
    fn after(&mut self, error: &Error, time_left: Duration) -> Option<Timestamp> {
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
                u64::from(*self.retry_policy.pauses_secs.get(self.pauses - 1)?).max(1)
            }
            _ => return None,
        };
        self.secs = Some(self.secs.saturating_add(secs))
            .filter(|all| *all <= self.retry_policy.max_secs && secs < time_left.as_secs())?;
        Timestamp::from_second(now.saturating_add_unsigned(secs)).ok()
    }
}

/// Whether a reply came, and would not do.
pub fn is_unfit(error: &Error) -> bool {
    matches!(error.code, Code::UnreadableReply | Code::VerdictRefused)
}

/// Says why the wait for `error` was not made.
fn explained(mut error: Error) -> Error {
    if let Some(at) = error.resets_at.and_then(|at| Timestamp::from_second(at).ok()) {
        error.message +=
            &format!("\nIt is said to reset at {at}, which is past --max-wait or --max-time.");
    }
    error
}

/// By the wall clock, which goes on while the machine sleeps. Gives the time that it took.
pub fn sleep_until(until: Timestamp) -> Duration {
    let started = Timestamp::now();
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        std::thread::sleep(left.min(Duration::from_secs(30)));
    }
    Timestamp::now().duration_since(started).unsigned_abs()
}
