//! A team's ledger: its events, and the order in which they may come.

use std::collections::BTreeSet;

use countersign_core::budget::Budget;
use countersign_core::channel::Channel;
use countersign_core::identity::Call;
use countersign_core::team::TeamRole;
use countersign_core::{Code, Digest, Error, Result, RunId};
use countersign_ledger::{Entry, Fold, Storage, Views};
use serde::{Deserialize, Serialize};

use super::dispute::Dispute;
use super::judgment::Judgment;
use super::outcome::{Collapse, Reassignment, TeamOutcome, TeamStatus};
use super::resolved_plan::ResolvedPlan;
use super::step_result::{StepEnding, StepResult};

/// The name of the report in a team's folder.
pub(super) const REPORT: &str = "report.md";

/// What the user adds on resuming.
#[derive(Clone, Serialize, Deserialize)]
pub struct Directions {
    /// Whether to release the steps that the plan's `unclear` holds.
    pub allow_external: bool,
    /// The ids of the objections to set aside.
    pub overrule: Vec<String>,
    /// A note for the builders that have yet to start.
    pub note: Option<String>,
    /// New limits for the whole team.
    pub budget: Budget,
    pub channel: Channel,
}

impl Directions {
    pub(super) fn is_empty(&self) -> bool {
        !self.allow_external
            && self.overrule.is_empty()
            && self.note.is_none()
            && self.budget.is_unset()
    }
}

/// An entry of a team's ledger.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum TeamEvent {
    /// The first entry of the ledger of `team run`.
    TeamStarted(Box<ResolvedPlan>),
    /// The first entry of the ledger of `team plan`.
    TeamProposed {
        goal: String,
    },
    Directed(Directions),
    Amended(Box<ResolvedPlan>),
    /// A run is about to start. It is recorded first, so that no run is lost in a crash.
    #[serde(rename = "commissioned")]
    RunStarting {
        /// The digest of the run's work item.
        #[serde(rename = "order")]
        work: Digest,
        step: String,
        run: RunId,
    },
    Reassigned(Reassignment),
    /// A run has stopped. A stalled run can go on, and so can stop more than once.
    Stopped(Box<StepResult>),
    /// A planner or a judge was called.
    Called(Box<Call>),
    Judged(Judgment),
    #[serde(rename = "settled")]
    ObjectionDecided(Box<Dispute>),
    Collapsed(Collapse),
    /// A command has taken the team as far as it could.
    Concluded {
        outcome: Box<TeamOutcome>,
        report: Digest,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum TeamStage {
    #[default]
    NotStarted,
    /// The record of `team plan`, which holds only calls.
    Proposal,
    /// Each resume adds to the record, until the team passes.
    Working,
    Passed,
}

/// What the order of a team's events is checked against.
#[derive(Clone, Default)]
pub(super) struct TeamState {
    stage: TeamStage,
    /// The runs that the team has started.
    started: BTreeSet<RunId>,
    /// The verifier's runs that have stopped with a PASS.
    verified: BTreeSet<RunId>,
}

impl TeamState {
    fn apply_while_working(&mut self, event: &TeamEvent) -> Result<()> {
        match event {
            TeamEvent::TeamStarted(_) | TeamEvent::TeamProposed { .. } => {
                return Err(out_of_order("the team has begun already"));
            }
            TeamEvent::RunStarting { run, .. } => {
                self.started.insert(run.clone());
            }
            TeamEvent::Stopped(result) => {
                if !self.started.contains(&result.run) {
                    return Err(out_of_order("it ends a run that the team did not start"));
                }
                if result.role == TeamRole::Verifier && result.status == StepEnding::Passed {
                    self.verified.insert(result.run.clone());
                }
            }
            TeamEvent::Concluded { outcome, .. } if outcome.status == TeamStatus::Pass => {
                if !outcome.verifier_run.as_ref().is_some_and(|run| self.verified.contains(run)) {
                    return Err(out_of_order("it passes the team without its verifier's PASS"));
                }
                self.stage = TeamStage::Passed;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Fold for TeamState {
    type Event = TeamEvent;

    const STORAGE: Storage<Self> = Storage::Exclusive;

    fn apply(&mut self, entry: &Entry<TeamEvent>) -> Result<()> {
        match (self.stage, &entry.event) {
            (TeamStage::NotStarted, TeamEvent::TeamStarted(_)) => self.stage = TeamStage::Working,
            (TeamStage::NotStarted, TeamEvent::TeamProposed { .. }) => {
                self.stage = TeamStage::Proposal
            }
            (TeamStage::NotStarted, _) => return Err(out_of_order("it does not begin a team")),
            (TeamStage::Proposal, TeamEvent::Called(_)) => {}
            (TeamStage::Proposal, _) => return Err(out_of_order("the team is only proposed")),
            (TeamStage::Working, event) => self.apply_while_working(event)?,
            (TeamStage::Passed, _) => return Err(out_of_order("the team has passed")),
        }
        Ok(())
    }

    fn blobs(event: &TeamEvent) -> Vec<Digest> {
        match event {
            TeamEvent::Called(call) => call.blobs().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn update_views(event: &TeamEvent, views: &mut Views) {
        match event {
            TeamEvent::Stopped(result) => {
                if let Some(patch) = &result.patch {
                    views.show(&patch.file, &patch.sha256);
                }
            }
            TeamEvent::Concluded { report, .. } => views.show(REPORT, report),
            _ => {}
        }
    }
}

fn out_of_order(message: &str) -> Error {
    Error::new(Code::IllegalStep, message, "Start another team with `countersign team run`.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(stage: TeamStage, event: TeamEvent) -> bool {
        let mut state = TeamState { stage, ..TeamState::default() };
        state.apply(&Entry { seq: 2, at: jiff::Timestamp::UNIX_EPOCH, event }).is_ok()
    }

    #[test]
    fn a_team_begins_once_and_works_only_until_it_has_passed() {
        use TeamStage::*;
        let proposal = || TeamEvent::TeamProposed { goal: "Win".into() };
        let work = || TeamEvent::Collapsed(Collapse { why: "Too dear".into(), kept: Vec::new() });
        let stages = [NotStarted, Proposal, Working, Passed];
        assert_eq!(stages.map(|stage| accepts(stage, proposal())), [true, false, false, false]);
        assert_eq!(stages.map(|stage| accepts(stage, work())), [false, false, true, false]);
    }
}
