//! A team's record: its events, the order in which they may come, and questions about them.
//!
//! A team resumes by starting from the top. Each work item has a digest of its task and its tree,
//! and finds its run in the ledger by that, so there is no second state to keep in step.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::budget::{Budget, Spent};
use countersign_core::identity::Call;
use countersign_core::team::TeamRole;
use countersign_core::verdict::Channel;
use countersign_core::{Code, Digest, Error, ModelId, Result, RunId};
use countersign_ledger::{Entry, Fold, Record, Storage, Views};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::charter::ResolvedPlan;
use super::dispute::Dispute;
use super::judge::Judgment;
use super::outcome::{Outcome, Status};
use super::ran::{Ending, StepResult};

pub(super) const REPORT: &str = "report.md";

/// What the user adds on resuming.
#[derive(Clone, Serialize, Deserialize)]
pub struct Directions {
    pub allow_external: bool,
    /// The ids of objections.
    pub overrule: Vec<String>,
    /// For the builders that have yet to start.
    pub note: Option<String>,
    pub budget: Budget,
    pub channel: Channel,
}

/// An entry of a team's ledger.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Event {
    TeamStarted(Box<ResolvedPlan>),
    /// The first entry of the ledger of `team plan`.
    TeamProposed {
        goal: String,
    },
    Directed(Directions),
    Amended(Box<ResolvedPlan>),
    /// A run is about to start. `order` is the same for the same work on the same tree.
    Commissioned {
        order: Digest,
        step: String,
        run: RunId,
    },
    Reassigned(Reassignment),
    Stopped(Box<StepResult>),
    Called(Box<Call>),
    Judged(Judgment),
    Settled(Box<Dispute>),
    Collapsed(Collapse),
    Concluded {
        outcome: Box<Outcome>,
        report: Digest,
    },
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
    commissioned: BTreeSet<RunId>,
    /// The verifier's runs that have stopped with a PASS.
    verified: BTreeSet<RunId>,
}

impl TeamState {
    fn apply_while_working(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::TeamStarted(_) | Event::TeamProposed { .. } => {
                return Err(out_of_order("the team has begun already"));
            }
            Event::Commissioned { run, .. } => {
                self.commissioned.insert(run.clone());
            }
            Event::Stopped(result) => {
                if !self.commissioned.contains(&result.run) {
                    return Err(out_of_order("it ends a run that the team did not start"));
                }
                if result.role == TeamRole::Verifier && result.status == Ending::Passed {
                    self.verified.insert(result.run.clone());
                }
            }
            Event::Concluded { outcome, .. } if outcome.status == Status::Pass => {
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
    type Event = Event;

    const STORAGE: Storage<Self> = Storage::Exclusive;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<()> {
        match (self.stage, &entry.event) {
            (TeamStage::NotStarted, Event::TeamStarted(_)) => self.stage = TeamStage::Working,
            (TeamStage::NotStarted, Event::TeamProposed { .. }) => self.stage = TeamStage::Proposal,
            (TeamStage::NotStarted, _) => return Err(out_of_order("it does not begin a team")),
            (TeamStage::Proposal, Event::Called(_)) => {}
            (TeamStage::Proposal, _) => return Err(out_of_order("the team is only proposed")),
            (TeamStage::Working, event) => self.apply_while_working(event)?,
            (TeamStage::Passed, _) => return Err(out_of_order("the team has passed")),
        }
        Ok(())
    }

    fn blobs(event: &Event) -> Vec<Digest> {
        match event {
            Event::Called(call) => call.blobs().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn update_views(event: &Event, views: &mut Views) {
        match event {
            Event::Stopped(result) => {
                if let Some(patch) = &result.patch {
                    views.show(&patch.file, &patch.sha256);
                }
            }
            Event::Concluded { report, .. } => views.show(REPORT, report),
            _ => {}
        }
    }
}

fn out_of_order(message: &str) -> Error {
    Error::new(Code::IllegalStep, message, "Start another team with `countersign team run`.")
}

/// Iterates over a value from each event that matches a pattern, from the first.
macro_rules! entries {
    ($book:expr, $pattern:pat => $value:expr) => {
        $book.events().filter_map(|event| if let $pattern = event { Some($value) } else { None })
    };
}
pub(super) use entries;

/// Answers questions about what a team has done so far, from its record.
pub(super) struct TeamHistory<'a>(pub(super) &'a Record<TeamState>);

impl<'a> TeamHistory<'a> {
    /// How often the team has been set going, this time included.
    pub(super) fn rounds(&self) -> usize {
        1 + entries!(self.0, Event::Concluded { .. } => ()).count()
    }

    /// Whether the run was started since the team was last set going.
    pub(super) fn is_of_this_round(&self, id: &RunId) -> bool {
        let mut round =
            self.0.events().rev().take_while(|event| !matches!(event, Event::Concluded { .. }));
        round.any(|event| matches!(event, Event::Commissioned { run, .. } if run == id))
    }

    /// The runs of the work item with this digest, from the first.
    pub(super) fn runs_for(&self, wanted: &Digest) -> Vec<RunId> {
        let all = entries!(self.0, Event::Commissioned { order, run, .. } => (order, run));
        all.filter(|(order, _)| *order == wanted).map(|(_, run)| run.clone()).collect()
    }

    /// Each run as it last stopped, in the order in which they began.
    pub(super) fn runs(&self) -> BTreeMap<&'a RunId, &'a StepResult> {
        entries!(self.0, Event::Stopped(ran) => (&ran.run, &**ran)).collect()
    }

    pub(super) fn has_begun(&self, id: &str) -> bool {
        let mut steps = entries!(self.0, Event::Commissioned { step, .. } => step);
        steps.any(|step| step.split('.').next() == Some(id))
    }

    pub(super) fn directions(&self) -> impl Iterator<Item = &'a Directions> + use<'a> {
        entries!(self.0, Event::Directed(given) => given)
    }

    pub(super) fn collapse(&self) -> Option<Collapse> {
        entries!(self.0, Event::Collapsed(collapse) => collapse.clone()).next()
    }

    /// How the team last ended, unless it has been set going again since.
    pub(super) fn outcome(&self) -> Option<&'a Outcome> {
        if let Some(Event::Concluded { outcome, .. }) = self.0.events().next_back() {
            Some(outcome)
        } else {
            None
        }
    }

    fn calls(&self) -> impl Iterator<Item = Spent> + use<'a> {
        entries!(self.0, Event::Called(call) => call.spent())
    }

    pub(super) fn spent(&self, except: Option<&RunId>) -> Spent {
        let runs = self.runs().into_values().filter(|ran| Some(&ran.run) != except);
        runs.map(|ran| ran.spent).chain(self.calls()).sum()
    }

    /// What one worker and one verifier would not have spent: all but the verifier's runs, and the
    /// work of each step's first run that passed.
    pub(super) fn overhead(&self) -> Spent {
        let mut built_steps = BTreeSet::new();
        let mut extra: Vec<Spent> = Vec::new();
        for result in self.runs().into_values() {
            if result.role == TeamRole::Verifier {
                continue;
            }
            let is_passed_build =
                result.role == TeamRole::Builder && result.status == Ending::Passed;
            if is_passed_build && built_steps.insert(result.planned_step()) {
                extra.push(result.spent.less(result.spent_working));
            } else {
                extra.push(result.spent);
            }
        }
        extra.into_iter().chain(self.calls()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(stage: TeamStage, event: Event) -> bool {
        let mut state = TeamState { stage, ..TeamState::default() };
        state.apply(&Entry { seq: 2, at: jiff::Timestamp::UNIX_EPOCH, event }).is_ok()
    }

    #[test]
    fn a_team_begins_once_and_works_only_until_it_has_passed() {
        use TeamStage::*;
        let proposal = || Event::TeamProposed { goal: "Win".into() };
        let work = || Event::Collapsed(Collapse { why: "Too dear".into(), kept: Vec::new() });
        let stages = [NotStarted, Proposal, Working, Passed];
        assert_eq!(stages.map(|stage| accepts(stage, proposal())), [true, false, false, false]);
        assert_eq!(stages.map(|stage| accepts(stage, work())), [false, false, true, false]);
    }
}
