//! The seven actions that a person or a foreman can take on a campaign.

use countersign_core::text::name;
use serde::{Deserialize, Serialize};

/// All that `supervise` can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Status,
    Pause,
    Resume,
    Cancel,
    Requeue,
    Prune,
    Note,
}

impl Action {
    pub(crate) const ALL: [Self; 7] = {
        use Action::*;
        [Status, Pause, Resume, Cancel, Requeue, Prune, Note]
    };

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
