//! The `[loop]` table of `countersign.toml`, as it is written.
//!
//! It is here only because a task file may hold it. The `workflows` crate gives it its meaning.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::command::CommandLine;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoopFile {
    pub baseline: Option<PathBuf>,
    pub domain: Option<String>,
    pub oracle: Option<CommandLine>,
    pub allow_edit: Vec<String>,
    pub protected_paths: Vec<String>,
    pub one_way_doors: Vec<String>,
    pub max_lines: Option<usize>,
    pub max_files: Option<usize>,
    pub max_failures: Option<usize>,
    pub backlog: Option<PathBuf>,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub remote: Option<String>,
    pub merge: Option<CommandLine>,
    pub kill_switches: Vec<PathBuf>,
    pub halt_all: Option<PathBuf>,
    pub overseer: Option<PathBuf>,
    pub evidence: Option<PathBuf>,
    pub lock_file: Option<PathBuf>,
    pub history_file: Option<PathBuf>,
}
