//! Several models on one goal. `docs/team.md` has the rules.
//!
//! Every builder, reviewer and verifier is a supervised run, and only the verifier's PASS makes a
//! branch. Reviewers and the verifier are runs whose work is handed in finished, so a team needs
//! no way of its own to reach a PASS.
//!
//! A team resumes by starting from the top. Each work item has a digest of its task and its tree,
//! and finds its run in the ledger by that, so there is no second state to keep in step.
//!
//! [`Team`] is the entry point. The work passes through these modules, in order:
//!
//! 1. `resolved_plan` reads the plan file and captures the base. `plan_validation` and `plan_gate`
//!    refuse a plan that cannot work.
//! 2. `schedule` decides which step comes next, and `step_tasks` writes its `WorkItem`.
//! 3. `execute` finds or starts the item's run, for which `assign` picks the models and `handoff`
//!    writes what they are told. `contest` does so for a step with alternatives.
//! 4. `objections` decides each of a reviewer's findings, and `repair` has those that stand fixed.
//! 5. `conclude` sums up the outcome, and `report` shows it.

mod amend;
mod assign;
mod collapse;
mod combine;
mod conclude;
mod contest;
mod context;
mod digests;
mod dispute;
mod driver;
mod execute;
mod folder;
mod handoff;
mod history;
mod inventory;
mod judgment;
mod objections;
mod outcome;
mod plan;
mod plan_gate;
mod plan_validation;
mod planner_question;
mod progress;
mod propose;
mod record;
mod repair;
mod report;
mod resolved_plan;
mod run_spec;
mod schedule;
mod step_result;
mod step_tasks;
mod threads;
mod verifier_choice;
mod work_item;

pub use driver::Team;
pub use folder::{
    UnfinishedStatus, last_outcome, run_dir, team_of, unfinished_status, validate, verifier_dir,
};
pub use inventory::{Inventory, Member};
pub use outcome::{TeamOutcome, TeamStatus};
pub use plan::{Plan, Reason};
pub use propose::{Proposal, ProposalRequest, propose};
pub use record::Directions;
pub use report::{RunEvidence, page, report_file, summary};
pub use resolved_plan::TeamRequest;
