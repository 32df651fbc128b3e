//! What a check is asked to do, and what it reports.

use std::path::PathBuf;

use countersign_core::Oid;
use countersign_core::contract::Submission;
use countersign_core::finding::{Acceptance, Integrity};
use countersign_core::left_out::LeftOut;
use countersign_core::task::TaskFile;
use countersign_sandbox::Sandbox;
use countersign_workspace::Range;

/// The change to check, and how.
#[derive(Clone)]
pub struct CheckRequest {
    /// The user's own settings, which are laid over the base's policy.
    pub task: TaskFile,
    /// The folder that the command was given in.
    pub here: PathBuf,
    /// The two sides of the change. A quick range is only read, and nothing is run.
    pub range: Range,
    /// The commit of another solution, to compare the change with.
    pub rival: Option<String>,
    pub waiver: Option<Waiver>,
    pub acceptances: Vec<Acceptance>,
    /// Whether the base's test results may come from an earlier check.
    pub use_cache: bool,
    pub no_sandbox: bool,
}

/// A maintainer's acceptance of one commit. It never comes from the change itself.
#[derive(Clone)]
pub struct Waiver {
    pub commit: Oid,
    pub reason: String,
}

/// What a check has looked at, and what it has found.
pub struct CheckedChange {
    /// The commit that the change was compared with.
    pub base: Oid,
    pub submission: Submission,
    /// The artifact root, from the top of the repository.
    pub prefix: PathBuf,
    /// The changed files, relative to the artifact root.
    pub files: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// The test command, unless nothing was run or the artifact root has none of its own.
    pub test: Option<String>,
    /// The sandbox that the commands ran in, or `None` if the change was only read.
    pub sandbox: Option<Sandbox>,
    /// Whether the base's test results came from an earlier check.
    pub base_cached: bool,
    pub integrity: Integrity,
}

impl CheckedChange {
    /// What the tests lacked on this machine, and how to get a full sandbox.
    pub fn sandbox_remedy(&self) -> Option<String> {
        Some(self.sandbox?.shortfall()?.to_string())
    }
}
