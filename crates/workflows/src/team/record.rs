//! A team's ledger. The work is done again from the top on each resume, and whatever the ledger
//! holds is taken from there.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::budget::{Budget, Spent};
use countersign_core::identity::Call;
use countersign_core::team::TeamRole;
use countersign_core::verdict::Channel;
use countersign_core::{Digest, ModelId, RunId};
use countersign_session::records::{Logbook, Logged};
use serde::{Deserialize, Serialize};

use super::charter::ResolvedPlan;
use super::dispute::Dispute;
use super::judge::Judgment;
use super::outcome::Outcome;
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

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Event {
    TeamStarted(Box<ResolvedPlan>),
    /// Begins the ledger of `team plan`.
    TeamProposed {
        goal: String,
    },
    Directed(Directions),
    Amended(Box<ResolvedPlan>),
    /// Before the run is started. `order` is the same for the same work on the same tree.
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reassignment {
    pub step: String,
    pub from: ModelId,
    pub to: ModelId,
    pub why: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Collapse {
    pub why: String,
    /// The steps that were finished by then.
    pub kept: Vec<String>,
}

impl Logged for Event {
    fn files(&self) -> Vec<(PathBuf, Digest)> {
        match self {
            Self::Stopped(ran) => {
                Vec::from_iter(ran.patch.iter().map(|it| (it.file.clone(), it.sha256.clone())))
            }
            Self::Concluded { report, .. } => vec![(REPORT.into(), report.clone())],
            _ => Vec::new(),
        }
    }

    fn blobs(&self) -> Vec<Digest> {
        if let Self::Called(call) = self { call.blobs().cloned().collect() } else { Vec::new() }
    }
}

/// The events of one kind, from the first.
macro_rules! entries {
    ($book:expr, $pattern:pat => $value:expr) => {
        $book
            .events()
            .iter()
            .filter_map(|event| if let $pattern = event { Some($value) } else { None })
    };
}
pub(super) use entries;

/// Questions to the ledger.
pub(super) struct TeamHistory<'a>(pub(super) &'a Logbook<Event>);

impl<'a> TeamHistory<'a> {
    /// How often the team has been set going, this time included.
    pub(super) fn rounds(&self) -> usize {
        1 + entries!(self.0, Event::Concluded { .. } => ()).count()
    }

    pub(super) fn is_of_this_round(&self, id: &RunId) -> bool {
        let mut round =
            self.0.events().iter().rev().take_while(|it| !matches!(it, Event::Concluded { .. }));
        round.any(|event| matches!(event, Event::Commissioned { run, .. } if run == id))
    }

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

    pub(super) fn outcome(&self) -> Option<&'a Outcome> {
        if let Some(Event::Concluded { outcome, .. }) = self.0.events().last() {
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
        let mut built = Vec::new();
        let others = self.runs().into_values().filter(|ran| ran.role != TeamRole::Verifier);
        let extra = others.map(|ran| {
            let step = ran.planned_step();
            let is_needed = ran.role == TeamRole::Builder
                && ran.status == Ending::Passed
                && !built.contains(&step);
            built.extend(is_needed.then_some(step));
            if is_needed { ran.spent.less(ran.spent_working) } else { ran.spent }
        });
        extra.chain(self.calls()).sum()
    }
}
