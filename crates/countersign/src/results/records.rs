//! The results of the commands that list, check, attest and tidy records.

use std::path::{Path, PathBuf};

use countersign_core::attestation::Statement;
use countersign_core::flag::AcceptedFlag;
use countersign_core::packet::Decision;
use countersign_core::state::RunStatus;
use countersign_core::{Code, Error, Oid, RunId};
use countersign_ledger::Validation;
use countersign_run::records::Collection;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

/// The latest runs.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RunListResult {
    pub(crate) runs: Vec<ListedRun>,
}

/// One run in a list.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ListedRun {
    Valid {
        run: String,
        run_dir: PathBuf,
        status: RunStatus,
        #[schemars(with = "Option<String>")]
        blocker: Option<Code>,
        objective: String,
        artifact_root: PathBuf,
        #[schemars(with = "Option<String>")]
        started: Option<Timestamp>,
        attempts: usize,
        branch: Option<String>,
        applied: bool,
        team: Option<RunId>,
        step: Option<String>,
    },
    Invalid {
        run: String,
        #[serde(flatten)]
        record: InvalidRecord,
    },
}

/// A listed record that does not open.
#[derive(Serialize, JsonSchema)]
pub(crate) struct InvalidRecord {
    run_dir: PathBuf,
    #[schemars(extend("const" = "INVALID"))]
    status: &'static str,
    error: Error,
}

impl InvalidRecord {
    pub(crate) fn new(run_dir: PathBuf, error: Error) -> Self {
        Self { run_dir, status: "INVALID", error }
    }
}

/// A record that is intact. For one that is not, the result is an error.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ValidateResult<'a> {
    pub(crate) valid: bool,
    pub(crate) status: String,
    pub(crate) run_dir: String,
    #[serde(flatten)]
    pub(crate) record: ValidatedRecord,
    #[serde(flatten)]
    pub(crate) validation: &'a Validation,
}

/// The id of a validated record, in a field that is named after its kind.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ValidatedRecord {
    Run {
        run: RunId,
        blockers: Vec<Error>,
    },
    Review {
        review: String,
    },
    Team {
        team: String,
    },
    Campaign {
        campaign: RunId,
    },
    Loop {
        #[serde(rename = "loop")]
        id: String,
        cycles: u64,
    },
}

/// An attestation that holds for a commit.
#[derive(Serialize, JsonSchema)]
pub(crate) struct AttestationResult<'a> {
    pub(crate) valid: bool,
    pub(crate) status: Decision,
    pub(crate) run: &'a RunId,
    pub(crate) commit: &'a Oid,
    pub(crate) tree: &'a Oid,
    pub(crate) fingerprint: &'a str,
    pub(crate) base: &'a str,
    pub(crate) base_checked: bool,
    /// The accepted flags of this attestation, and of the earlier ones that it rests on.
    pub(crate) accepted_flags: Vec<AcceptedFlag>,
    pub(crate) notes: Vec<String>,
    pub(crate) statement: &'a Statement,
}

/// The git note that now holds a run's attestation.
#[derive(Serialize, JsonSchema)]
pub(crate) struct NoteResult<'a> {
    pub(crate) run: &'a RunId,
    pub(crate) commit: Oid,
    pub(crate) notes_ref: &'static str,
}

/// A report that has been written.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ReportResult<'a> {
    pub(crate) status: &'a str,
    pub(crate) run_dir: &'a Path,
    pub(crate) report: &'a Path,
}

/// What `gc` has removed and kept, or would.
#[derive(Serialize, JsonSchema)]
pub(crate) struct GcResult<'a> {
    pub(crate) dry_run: bool,
    #[serde(flatten)]
    pub(crate) collection: &'a Collection,
}
