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
    /// The names of its tests that pass on the base. All others fail there, or do not load.
    pub passing_on_base: Vec<String>,
}
