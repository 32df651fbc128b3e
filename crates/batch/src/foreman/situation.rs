//! What a foreman is shown of a campaign.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A bounded account of a campaign at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// The pause that a campaign is in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Paused {
    /// Who has paused it: `owner`, `foreman` or `runner`.
    pub by: String,
    pub minutes: u64,
    pub reason: String,
    pub may_lift: bool,
}

/// The counts of one job's shards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobLine {
    pub name: String,
    pub succeeded: u64,
    pub failed: u64,
    pub left: u64,
}

/// The shards that have failed in one way, and the latest of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// A shard that has run for much longer than the others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slow {
    pub job: String,
    pub shard: u64,
    pub variant: Option<String>,
    pub secs: u64,
    pub usual_secs: u64,
}

/// A variant for which a declared rule holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prunable {
    pub job: String,
    pub variant: String,
    pub rule: String,
}
