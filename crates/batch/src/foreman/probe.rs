//! The result of testing what an unattended foreman's user can reach, as a ledger stores it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One claim about the foreman's user, tried as that user.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub(crate) claim: String,
    /// How many paths it was tried on, and the first for which it does not hold.
    pub(crate) tried: u64,
    pub(crate) broken_by: Option<PathBuf>,
}
