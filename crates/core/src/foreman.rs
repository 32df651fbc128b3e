//! What a campaign's foreman is shown, and what it may answer.

use serde::{Deserialize, Serialize};

/// All that `supervise` can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Status,
    Pause,
    Resume,
    Cancel,
    Requeue,
    Prune,
    Note,
}

impl Action {
    pub const ALL: [Self; 7] = {
        use Action::*;
        [Status, Pause, Resume, Cancel, Requeue, Prune, Note]
    };

    pub fn name(self) -> String {
        crate::text::name(&self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|action| action.name() == name)
    }

    /// Whether it changes what the campaign does.
    pub fn acts(self) -> bool {
        !matches!(self, Self::Status | Self::Note)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ForemanBody {
    pub report: Briefing,
    /// The owner's standing instructions.
    pub instructions: Option<String>,
}

/// A bounded account of a campaign at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Briefing {
    pub paused: Option<Paused>,
    pub jobs: Vec<JobLine>,
    /// How many of the latest shards have failed in a row.
    pub streak: u64,
    pub failures: Vec<Failure>,
    pub slow: Vec<Slow>,
    pub prunable: Vec<Prunable>,
    /// Spot checks that gave another result.
    pub mismatches: u64,
    /// The latest actions, the oldest first.
    pub actions: Vec<String>,
    pub requeues_used_up: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paused {
    /// `owner`, `foreman` or `runner`.
    pub by: String,
    pub minutes: u64,
    pub reason: String,
    pub may_lift: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobLine {
    pub name: String,
    pub succeeded: u64,
    pub failed: u64,
    pub left: u64,
}

/// The shards that have failed in one way, and the latest of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub job: String,
    pub count: u64,
    pub shard: u64,
    pub variant: Option<String>,
    #[serde(default)]
    pub was_requeued: bool,
    pub ending: String,
    /// Untrusted: the end of what the shard printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slow {
    pub job: String,
    pub shard: u64,
    pub variant: Option<String>,
    pub secs: u64,
    pub usual_secs: u64,
}

/// A variant for which a declared rule holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prunable {
    pub job: String,
    pub variant: String,
    pub rule: String,
}
