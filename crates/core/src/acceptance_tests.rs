//! The tests that a supervisor writes with its plan, and that the worker never sees.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// A file of acceptance tests, as the supervisor writes it and is later shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WrittenFile {
    /// Where the project's test command will find it, from the artifact root.
    pub path: PathBuf,
    pub content: String,
}

/// A file of acceptance tests, as a contract has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AcceptanceFile {
    pub path: PathBuf,
    /// The blob with its contents.
    pub sha256: Digest,
    /// The names of its tests that were seen to fail on the base, or its path if it fails as a whole.
    pub failing_on_base: Vec<String>,
}

impl AcceptanceFile {
    pub fn fails_on_base(&self, test: &str) -> bool {
        self.failing_on_base
            .iter()
            .any(|name| name == test || self.path.as_os_str() == name.as_str())
    }
}
