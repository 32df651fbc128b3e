//! An action in the outside world, such as a deployment, and its four preconditions.
//!
//! These are the types. [`crate::state`] decides whether the preconditions are met.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::command::CommandLine;
use crate::grants::Grants;
use crate::{Digest, Error, Result, RunId};

/// The hold of an action whose task names none.
pub(crate) const DEFAULT_HOLD: &str = "A person has read the content";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `name`, `account`, `dry_run` and `command`")]
pub struct Action {
    /// Such as `publish` or `deploy`.
    pub name: String,
    pub account: String,
    pub dry_run: CommandLine,
    pub command: CommandLine,
    #[serde(default = "one_day")]
    pub dry_run_valid_secs: u64,
    /// What `command` alone gets, beyond `[sandbox]` and the network.
    #[serde(default)]
    pub env: Vec<String>,
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub write: Vec<PathBuf>,
    #[serde(default)]
    pub sockets: Vec<PathBuf>,
}

fn one_day() -> u64 {
    24 * 3600
}

impl Action {
    /// What the action's command may reach, besides what the task's `[sandbox]` allows.
    pub fn grants(&self) -> Grants {
        let Self { env, read, write, sockets, .. } = self.clone();
        Grants { env, read, write, sockets, network: true, ports: Vec::new() }
    }

    /// Refuses settings that parse but make no sense.
    pub(crate) fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() || self.account.trim().is_empty() {
            return Err(Error::invalid("the action's `name` or `account` is empty", "Fill it in."));
        }
        if self.dry_run == self.command {
            return Err(Error::invalid(
                "the action's `dry_run` is its `command`, which would run before anyone allowed it",
                "Give `dry_run` the option that keeps it from acting.",
            ));
        }
        if self.dry_run_valid_secs == 0 {
            return Err(Error::invalid("`dry_run_valid_secs` is 0", "Give it at least 1."));
        }
        Ok(())
    }
}

/// The receipt of a dry run on one content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DryRun {
    pub content_sha256: Digest,
    pub passed: bool,
    /// How the command ended, and an excerpt of its output.
    pub text: String,
    /// The blob with the whole output.
    pub log: Digest,
}

/// A person's permission for one action, on one account, with one content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    pub action: String,
    pub account: String,
    pub content_sha256: Digest,
    pub note: Option<String>,
    pub channel: Channel,
    /// The runs that have performed the action before, which the person has chosen to repeat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<RunId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PreconditionState {
    Satisfied,
    Unresolved,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Preconditions {
    pub authority: PreconditionState,
    pub dry_run: PreconditionState,
    pub human_hold: PreconditionState,
    pub supervisor_audit: PreconditionState,
}

impl Preconditions {
    /// Each precondition with its name in JSON.
    pub fn named(self) -> [(&'static str, PreconditionState); 4] {
        [
            ("authority", self.authority),
            ("dry_run", self.dry_run),
            ("human_hold", self.human_hold),
            ("supervisor_audit", self.supervisor_audit),
        ]
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionOutcome {
    #[default]
    NotStarted,
    /// It was started, and it crashed, timed out or is still going.
    Unknown,
    Succeeded,
    Failed,
}

/// How the action's command ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionResult {
    pub outcome: ActionOutcome,
    /// How the command ended, and an excerpt of its output.
    pub text: String,
    /// The blob with the whole output.
    pub log: Digest,
}
