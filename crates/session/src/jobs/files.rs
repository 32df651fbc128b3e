//! The files in a job's folder, through which the job's starter and its watcher communicate.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::document;
use countersign_core::{Error, FORMAT, IoContext, Result};
use countersign_files::write_atomically;
use countersign_ledger::newer_format;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The file with the job's [`StoredOrder`], which the watcher keeps locked.
pub(super) const ORDER: &str = "job.json";
/// The job's standard input, until the watcher has read it.
pub(super) const INPUT: &str = "input";
/// The standard output of a job that is done.
pub(super) const RESULT: &str = "result";
pub(super) const LOG: &str = "stderr.log";
/// The file whose presence tells the watcher to end the job.
pub(super) const REAP: &str = "reap";
const END: &str = "end.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JobState {
    Running,
    Done,
    Failed,
    Timeout,
    DiedWithoutResult,
    NeverStarted,
}

/// What a job is to run, and within which limits.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub argv: Vec<String>,
    pub workdir: PathBuf,
    pub label: Option<String>,
    /// The most time that the job may take.
    pub hard_secs: u64,
    /// The most time that the job may go without output.
    pub idle_secs: Option<u64>,
}

impl Order {
    pub(super) fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }
}

/// An order with what else the watcher must know.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrder {
    pub(super) v: u32,
    /// The most output that counts as a result.
    pub(super) result_bytes: usize,
    #[serde(flatten)]
    pub(super) order: Order,
}

impl StoredOrder {
    pub(super) fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(ORDER);
        let bytes = fs::read(&path).at("read", &path)?;
        let stored: Self = serde_json::from_slice(&bytes).map_err(|error| {
            let message = format!("{} is damaged: {error}", path.display());
            Error::invalid(message, "Remove that job's folder.")
        })?;
        if stored.v > FORMAT {
            return Err(newer_format(stored.v).within(path.display()));
        }
        Ok(stored)
    }
}

/// How a job has ended, or that it has not yet.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JobEnd {
    pub state: JobState,
    pub exit_code: Option<i32>,
    pub detail: Option<String>,
}

impl JobEnd {
    pub(super) const RUNNING: Self =
        Self { state: JobState::Running, exit_code: None, detail: None };

    pub(super) fn new(state: JobState, detail: impl ToString) -> Self {
        Self { state, exit_code: None, detail: Some(detail.to_string()) }
    }

    /// The end that has been published in the job's folder, if any.
    pub(super) fn read(dir: &Path) -> Option<Self> {
        let end = serde_json::from_slice(&fs::read(dir.join(END)).ok()?);
        end.inspect_err(|_| tracing::debug!(job = %dir.display(), "its end is damaged")).ok()
    }

    pub(super) fn publish(&self, dir: &Path) -> Result<()> {
        write_atomically(&dir.join(END), document(self).as_bytes())
    }
}
