//! The environment variables that steer the peer's pass. `docs/review.md` says what each does.

use countersign_core::{Error, Result};
use countersign_sandbox::Host;

pub(super) const HOST_HARNESS: &str = "CROSS_MODEL_HOST_HARNESS";
pub(super) const ALLOWLIST: &str = "CROSS_MODEL_PEERS";
pub(super) const FIXED_ROUTE: &str = "CROSS_MODEL_FIXED_ROUTE";
pub(super) const OVERRIDE: &str = "CROSS_MODEL_MODEL_OVERRIDE";
pub(super) const OVERRIDE_TARGET: &str = "CROSS_MODEL_MODEL_OVERRIDE_TARGET";
pub(super) const HARD_SECS: &str = "CROSS_MODEL_HARD_SECS";
pub(super) const IDLE_SECS: &str = "CROSS_MODEL_IDLE_SECS";

/// The trimmed value of the variable `name`. A blank one counts as unset.
pub(super) fn text<'a>(host: &'a Host, name: &str) -> Option<&'a str> {
    host.var(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
}

/// The positive number of seconds in the variable `name`, or `default` if it is unset.
pub(super) fn seconds(host: &Host, name: &str, default: u64) -> Result<u64> {
    let Some(value) = text(host, name) else { return Ok(default) };
    match value.parse::<u32>() {
        Ok(seconds) if seconds > 0 => Ok(u64::from(seconds)),
        _ => Err(Error::invalid(
            format!("{name} is `{value}`"),
            "Set it to a whole number of seconds, or unset it.",
        )),
    }
}
