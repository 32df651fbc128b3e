//! The errors that every adapter can end in.

use std::time::Duration;

use countersign_core::{Code, Error, Result};
use countersign_sandbox::{Ending, Output};

/// The error for a failure that is neither a quota, nor a login, nor an outage.
pub(crate) fn adapter_failed(message: impl Into<String>) -> Error {
    let hint =
        "Fix the cause, then run `countersign resume`. A change to the registry takes a new run.";
    Error::new(Code::AdapterFailed, message, hint)
}

pub(crate) fn timed_out(limit: Duration) -> Error {
    let message = format!("no answer came within {} s", limit.as_secs());
    let hint = "Run `countersign resume`, or raise the adapter's `timeout_secs`.";
    Error::new(Code::Timeout, message, hint)
}

/// Refuses the output of a process that was stopped for taking too long or for being silent.
pub(crate) fn ensure_in_time(output: &Output) -> Result<()> {
    match output.ending {
        Ending::TimedOut(limit) | Ending::Silent(limit) => Err(timed_out(limit)),
        _ => Ok(()),
    }
}
