//! The one error type, which every command reports as a code, a message and a hint.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// What went wrong, in lower case and without a full stop.
    pub message: String,
    /// What the user can do about it, in whole sentences.
    pub hint: String,
    /// When a quota or a rate limit is said to lift, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<i64>,
}

/// The kind of an error, a refusal or a blocker. Programs match on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    Usage,
    InvalidInput,
    InvalidGraph,
    LimitExceeded,
    Io,
    Git,
    InvalidKey,
    KeyRequested,
    KeyLeaked,
    Tampered,
    NoSuchRun,
    RunBusy,
    NoSandbox,
    CommandCannotRun,
    ModelUnavailable,
    Authentication,
    Quota,
    RateLimited,
    /// A fault of the service or the network, which may pass.
    Outage,
    BudgetExceeded,
    Halted,
    Aborted,
    AdapterFailed,
    Timeout,
    UnreadableReply,
    NoWorker,
    SameModel,
    SupervisorChanged,
    WorkerBlocked,
    SupervisorBlocked,
    HumanHold,
    /// A loop's cycle waits for a review or for a person.
    Held,
    /// A second reviewer or a person has turned the work down.
    Rejected,
    NoAuthority,
    NoDryRun,
    NoAudit,
    AuthorityRefused,
    ActionStarted,
    NotAttested,
    ChangedAfterGates,
    GraphEnded,
    IllegalStep,
    VerdictRefused,
    Conflict,
    NoSuchJob,
    ControlRefused,
    NotEarned,
    NotIsolated,
    Scheduler,
    /// A repository's settings wait for `countersign trust`.
    Untrusted,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), resets_at: None }
    }

    /// An error in what the user has given us.
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message, hint)
    }

    /// Puts the place where the error arose in front of its message.
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

/// Turns an I/O error into one that names the action and the path.
pub trait IoContext<T> {
    /// Words an error as "cannot ACTION PATH".
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let hint = match error.kind() {
                ErrorKind::NotFound => "Check the path.",
                ErrorKind::AlreadyExists => "Choose another name, or remove that file first.",
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    "Free some disk space, then try again."
                }
                _ => "Check the path and its permissions.",
            };
            Error::new(Code::Io, format!("cannot {action} {}: {error}", path.display()), hint)
        })
    }
}
