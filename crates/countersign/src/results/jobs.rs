//! The results of `jobs`.

use countersign_session::jobs::JobStatus;
use schemars::JsonSchema;
use serde::Serialize;

/// The jobs that a command concerns.
#[derive(Serialize, JsonSchema)]
pub(crate) struct JobsResult<'a> {
    /// If one job was named or started, its fields are at the top too.
    #[serde(flatten)]
    pub(crate) only: Option<&'a JobStatus>,
    pub(crate) jobs: &'a [JobStatus],
}

/// A job, with what it printed if it is done.
#[derive(Serialize, JsonSchema)]
pub(crate) struct JobOutputResult<'a> {
    #[serde(flatten)]
    pub(crate) job: &'a JobStatus,
    pub(crate) result: Option<&'a str>,
}
