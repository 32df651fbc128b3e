//! Questions about what a team has done so far, answered from its record.
//!
//! A round is the work of one `team run` or `team resume`, up to the outcome that it records.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::budget::Spent;
use countersign_core::identity::Call;
use countersign_core::team::TeamRole;
use countersign_core::{Digest, RunId};
use countersign_ledger::Record;

use super::dispute::Dispute;
use super::judgment::Judgment;
use super::outcome::{Collapse, Reassignment, TeamOutcome};
use super::record::{Directions, TeamEvent, TeamState};
use super::resolved_plan::ResolvedPlan;
use super::step_result::{StepEnding, StepResult};

/// Iterates over a value from each event of a record that matches a pattern, from the first.
macro_rules! matching {
    ($record:expr, $pattern:pat => $value:expr) => {
        $record.events().filter_map(|event| if let $pattern = event { Some($value) } else { None })
    };
}

/// A read-only view of a team's record. Its iterators go from the earliest event.
pub(super) struct TeamHistory<'a>(pub(super) &'a Record<TeamState>);

impl<'a> TeamHistory<'a> {
    /// The plan that the team began with, and each amendment. A mere proposal has none.
    pub(super) fn plans(&self) -> impl DoubleEndedIterator<Item = &'a ResolvedPlan> + use<'a> {
        matching!(self.0, TeamEvent::TeamStarted(plan) | TeamEvent::Amended(plan) => &**plan)
    }

    pub(super) fn is_amended(&self) -> bool {
        self.0.events().any(|event| matches!(event, TeamEvent::Amended(_)))
    }

    pub(super) fn directions(&self) -> impl Iterator<Item = &'a Directions> + use<'a> {
        matching!(self.0, TeamEvent::Directed(directions) => directions)
    }

    /// Whether the user has ever given `--allow-external`.
    pub(super) fn allows_external(&self) -> bool {
        self.directions().any(|directions| directions.allow_external)
    }

    /// The objections as they were decided, before any was overruled.
    pub(super) fn disputes(&self) -> impl Iterator<Item = &'a Dispute> + use<'a> {
        matching!(self.0, TeamEvent::ObjectionDecided(dispute) => &**dispute)
    }

    pub(super) fn judgments(&self) -> impl Iterator<Item = &'a Judgment> + use<'a> {
        matching!(self.0, TeamEvent::Judged(judgment) => judgment)
    }

    pub(super) fn reassignments(&self) -> impl Iterator<Item = &'a Reassignment> + use<'a> {
        matching!(self.0, TeamEvent::Reassigned(reassignment) => reassignment)
    }

    /// The model calls that the team has made outside its runs.
    pub(super) fn calls(&self) -> impl Iterator<Item = &'a Call> + use<'a> {
        matching!(self.0, TeamEvent::Called(call) => &**call)
    }

    pub(super) fn collapse(&self) -> Option<Collapse> {
        matching!(self.0, TeamEvent::Collapsed(collapse) => collapse.clone()).next()
    }

    /// How the team last ended, unless something has been recorded since.
    pub(super) fn outcome(&self) -> Option<&'a TeamOutcome> {
        match self.0.events().next_back() {
            Some(TeamEvent::Concluded { outcome, .. }) => Some(outcome),
            _ => None,
        }
    }

    /// The number of rounds, the current one included.
    pub(super) fn rounds(&self) -> usize {
        1 + self.0.events().filter(|event| matches!(event, TeamEvent::Concluded { .. })).count()
    }

    /// Whether the run `id` was started in the current round.
    pub(super) fn is_of_this_round(&self, id: &RunId) -> bool {
        for event in self.0.events().rev() {
            match event {
                TeamEvent::Concluded { .. } => return false,
                TeamEvent::RunStarting { run, .. } if run == id => return true,
                _ => {}
            }
        }
        false
    }

    /// Whether a run was started for the step `id`, or for one of its alternatives.
    pub(super) fn has_begun(&self, id: &str) -> bool {
        let mut names = matching!(self.0, TeamEvent::RunStarting { step, .. } => step);
        names.any(|name| name.split('.').next() == Some(id))
    }

    /// Each run as it last stopped. Ids begin with the time, so the earliest comes first.
    pub(super) fn runs(&self) -> BTreeMap<&'a RunId, &'a StepResult> {
        matching!(self.0, TeamEvent::Stopped(result) => (&result.run, &**result)).collect()
    }

    /// The ids of the runs that were started for the work item with this digest.
    pub(super) fn runs_for(&self, digest: &Digest) -> Vec<RunId> {
        let all = matching!(self.0, TeamEvent::RunStarting { work, run, .. } => (work, run));
        all.filter(|(work, _)| *work == digest).map(|(_, run)| run.clone()).collect()
    }

    /// The results of those runs of the work item with this digest that cannot go on.
    pub(super) fn ended_runs_for(&self, digest: &Digest) -> Vec<StepResult> {
        let results = self.runs();
        let mut ended = Vec::new();
        for id in self.runs_for(digest) {
            if let Some(&result) = results.get(&id)
                && result.status != StepEnding::Stalled
            {
                ended.push(result.clone());
            }
        }
        ended
    }

    /// What the team's runs and its own calls have spent, without the run `except`.
    pub(super) fn spent(&self, except: Option<&RunId>) -> Spent {
        let runs = self.runs().into_values().filter(|result| Some(&result.run) != except);
        runs.map(|result| result.spent).chain(self.calls().map(Call::spent)).sum()
    }

    /// What one worker and one verifier would not have spent. That is everything but the
    /// verifier's runs and the work of each step's first run that passed.
    pub(super) fn overhead(&self) -> Spent {
        let mut built_steps = BTreeSet::new();
        let mut extra: Vec<Spent> = Vec::new();
        for result in self.runs().into_values() {
            if result.role == TeamRole::Verifier {
                continue;
            }
            let is_passed_build =
                result.role == TeamRole::Builder && result.status == StepEnding::Passed;
            if is_passed_build && built_steps.insert(result.planned_step()) {
                extra.push(result.spent.less(result.spent_working));
            } else {
                extra.push(result.spent);
            }
        }
        extra.into_iter().chain(self.calls().map(Call::spent)).sum()
    }
}
