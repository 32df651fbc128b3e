//! The results of `team`.

use std::path::{Path, PathBuf};

use countersign_workflows::team::{self, Member, Plan, Proposal, Reason, UnfinishedStatus};
use schemars::JsonSchema;
use serde::Serialize;

/// A team that has come to an end.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TeamResult<'a> {
    #[serde(flatten)]
    outcome: &'a team::TeamOutcome,
    run_dir: &'a Path,
    pub(crate) report: PathBuf,
    /// A result always has `accepted_flags`, but the stored outcome leaves an empty list out.
    #[serde(rename = "accepted_flags", skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    no_accepted_flags: Option<[(); 0]>,
}

impl<'a> TeamResult<'a> {
    pub(crate) fn new(outcome: &'a team::TeamOutcome, run_dir: &'a Path) -> Self {
        let no_accepted_flags = if outcome.accepted_flags.is_empty() { Some([]) } else { None };
        Self { outcome, run_dir, report: team::report_file(run_dir), no_accepted_flags }
    }
}

/// A team that is only proposed, is at work, or was interrupted.
#[derive(Serialize, JsonSchema)]
pub(crate) struct UnfinishedTeamResult<'a> {
    pub(crate) status: UnfinishedStatus,
    pub(crate) team: String,
    pub(crate) run_dir: &'a Path,
}

/// A plan that a planner has proposed, and the file that it was written to.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TeamPlanResult<'a> {
    #[schemars(extend("const" = "PROPOSED"))]
    status: &'static str,
    file: String,
    run_dir: &'a Path,
    reason: Reason,
    plan: &'a Plan,
}

impl<'a> TeamPlanResult<'a> {
    pub(crate) fn new(proposal: &'a Proposal, file: &Path) -> Self {
        Self {
            status: "PROPOSED",
            file: file.display().to_string(),
            run_dir: &proposal.dir,
            reason: proposal.plan.reason(),
            plan: &proposal.plan,
        }
    }
}

/// What each of the user's models can do, and how it has done.
#[derive(Serialize, JsonSchema)]
pub(crate) struct InventoryResult {
    pub(crate) models: Vec<Member>,
}
