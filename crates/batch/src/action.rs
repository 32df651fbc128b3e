//! The seven actions that a person or a foreman can take on a campaign.

use countersign_core::text::name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Everything that `supervise` can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ControlAction {
    Status,
    Pause,
    Resume,
    Cancel,
    Requeue,
    Prune,
    Note,
}

impl ControlAction {
    pub(crate) const ALL: [Self; 7] = [
        Self::Status,
        Self::Pause,
        Self::Resume,
        Self::Cancel,
        Self::Requeue,
        Self::Prune,
        Self::Note,
    ];

    pub(crate) fn name(self) -> String {
        name(&self)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|action| action.name() == name)
    }

    /// Whether the action changes what the campaign does.
    pub(crate) fn acts(self) -> bool {
        !matches!(self, Self::Status | Self::Note)
    }
}

/// A call as it was made, whether or not it makes sense.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Request")]
pub struct ControlRequest {
    pub action: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

/// Everything that a granted request can do to a campaign.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum ControlEffect {
    None,
    Pause,
    Resume,
    Cancel { job: usize },
    Requeue { job: usize, unit: u64 },
    Prune { job: usize, variant: u64 },
}
