//! How a team has ended. These types are both stored in its ledger and printed as its result.

use countersign_core::budget::Spent;
use countersign_core::correction::Correction;
use countersign_core::flag::AcceptedFlag;
use countersign_core::left_out::LeftOut;
use countersign_core::team::TeamRole;
use countersign_core::{Error, ModelId, Oid, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dispute::Dispute;
use super::judgment::Judgment;
use super::plan::{Reason, Role};
use super::plan_gate::PlanGateRow;
use super::step_result::StepResult;

/// The verdict on a team's work as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TeamStatus {
    Pass,
    /// A finished change goes back to its author.
    Revise,
    Blocked,
}

/// Where a team stands at the end of a command, and all that was decided on the way.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TeamOutcome {
    pub status: TeamStatus,
    pub team: RunId,
    pub goal: String,
    pub owner: Option<String>,
    pub reason: Reason,
    pub why: Option<String>,
    pub collapsed: Option<Collapse>,
    pub branch: Option<String>,
    pub commit: Option<Oid>,
    /// The user's files that no model has seen, and that the branch lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// The user's uncommitted files that the branch carries beneath the team's work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
    /// The run whose verdict is the team's.
    pub verifier_run: Option<RunId>,
    pub blockers: Vec<Error>,
    /// What the author of a finished change must fix.
    pub findings: Vec<Correction>,
    /// The flags accepted in the verifier's run, and in the builders' runs whose work was taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_flags: Vec<AcceptedFlag>,
    pub plan_gate: Vec<PlanGateRow>,
    pub steps: Vec<StepSummary>,
    pub runs: Vec<StepResult>,
    pub reassignments: Vec<Reassignment>,
    pub judgments: Vec<Judgment>,
    pub disagreements: Vec<Dispute>,
    pub open_risks: Vec<String>,
    pub follow_ups: Vec<String>,
    pub spent: Spent,
    /// The part of `spent` that one worker and one verifier would not have spent.
    pub overhead: Spent,
    /// The number of calls whose cost is in neither `spent` nor `overhead`.
    pub calls_of_unknown_cost: usize,
    /// How long the last command took, by the clock.
    pub elapsed_millis: u64,
}

impl TeamOutcome {
    /// Whether the team has built anything. If not, it has only verified the user's own change.
    pub fn is_built_here(&self) -> bool {
        self.runs.iter().any(|result| result.role == TeamRole::Builder)
    }
}

/// What has become of one step of the plan.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct StepSummary {
    pub id: String,
    pub role: Role,
    pub status: StepStatus,
    pub model: Option<ModelId>,
    pub run: Option<RunId>,
}

/// How far a step of the plan has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Done,
    Stopped,
    /// The step waits for a person's decision.
    Held,
    /// The team collapsed before the step.
    Skipped,
    Waiting,
}

/// A step that went to another model than the one first chosen.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Reassignment {
    pub step: String,
    pub from: ModelId,
    pub to: ModelId,
    pub why: String,
}

/// The decision to leave the rest of a team's work to one worker.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Collapse {
    pub why: String,
    /// The steps that were finished by then.
    pub kept: Vec<String>,
}
