//! What a team keeps of one of its runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::budget::Spent;
use countersign_core::caveat::Caveat;
use countersign_core::event::Landing;
use countersign_core::flag::{AcceptedFlag, FlagAcceptance};
use countersign_core::gate::GateType;
use countersign_core::graph::Step;
use countersign_core::identity::{Call, share_family};
use countersign_core::packet::{Decision, Finding, Purpose};
use countersign_core::registry::Model;
use countersign_core::state::{State, Status};
use countersign_core::team::{Maker, TeamRole};
use countersign_core::{Code, Digest, Error, ModelId, Oid, Result, RunId};
use countersign_models::are_independent;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    pub step: String,
    pub role: TeamRole,
    pub run: RunId,
    pub status: Ending,
    /// Who made the work, each with what its receipts say was served.
    pub builders: BTreeMap<ModelId, Vec<String>>,
    pub supervisor: ModelId,
    /// `None` without a verdict.
    pub independence: Option<Independence>,
    pub base_tree: Oid,
    pub tree: Option<Oid>,
    /// The trees whose verdict was REVISE, or that a person has rejected.
    pub rejected: Vec<Oid>,
    pub files: Vec<String>,
    pub patch: Option<Patch>,
    pub checks: Vec<Checked>,
    pub findings: Vec<Finding>,
    pub not_proved: Vec<Caveat>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_flags: Vec<AcceptedFlag>,
    /// Those of them that a person has accepted, in the form that a later run can rely on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_acceptances: Vec<FlagAcceptance>,
    pub blocker: Option<Error>,
    /// The model whose absence has stalled it.
    pub absent: Option<ModelId>,
    pub landing: Option<Landing>,
    pub spent: Spent,
    pub spent_working: Spent,
    pub calls_of_unknown_cost: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed,
    GatesFailed,
    /// The last verdict was REVISE, or a person has rejected the work.
    Objected,
    /// A model said that it could not go on.
    Blocked,
    /// It can go on from where it stands.
    Stalled,
}

/// A file of the team's folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    pub file: PathBuf,
    pub sha256: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    pub name: String,
    pub passed: bool,
}

/// Of a check from all who made the work, from the weakest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Independence {
    SameFamily,
    Unknown,
    /// Only the registry says that the families differ.
    Declared,
    Attested,
}

impl Independence {
    pub(super) fn of(
        session: &Session,
        checker: &Model,
        served: &[String],
        makers: &[Maker],
    ) -> Self {
        let each = makers.iter().map(|maker| match share_family(&maker.model, checker) {
            Some(true) => Self::SameFamily,
            _ if are_independent(
                &session.models(),
                (checker, served),
                (&maker.model, &maker.served),
            ) =>
            {
                Self::Attested
            }
            Some(false) => Self::Declared,
            None => Self::Unknown,
        });
        each.min().unwrap_or(Self::Unknown)
    }
}

impl StepResult {
    /// The id of its step in the plan, which a step's alternatives share.
    pub fn planned_step(&self) -> &str {
        self.step.split_once('.').map_or(&self.step, |(id, _)| id)
    }

    /// With no patch yet.
    pub(super) fn of(session: &Session, state: &State) -> Result<Self> {
        let (setup, attempt) = (state.setup(), state.attempt());
        let part = setup.team.as_ref().ok_or_else(|| state.illegal("this run is no team's"))?;
        let served = |model: &ModelId| {
            let mut names: Vec<_> =
                state.calls(model).flat_map(|it| it.served_models.clone()).collect();
            names.sort();
            names.dedup();
            names
        };
        let worker = setup.named_worker.as_ref().filter(|_| setup.submission.is_none());
        let makers = match worker {
            Some(id) => vec![Maker { model: setup.registry.get(id)?.clone(), served: served(id) }],
            None => part.makers.clone(),
        };
        let report = attempt.and_then(|it| Some(&it.report.as_ref()?.document));
        let verdict = attempt.and_then(|it| Some(&it.verdict.as_ref()?.document));
        let failures = report.map(|it| it.findings()).unwrap_or_default();
        let rejection = state.blocker().filter(|blocker| blocker.code == Code::Rejected);
        let revised = state.attempts().iter().filter(|it| it.is_revised());
        let mut rejected: Vec<Oid> = revised.flat_map(|it| it.tree.clone()).collect();
        if rejection.is_some() {
            rejected.extend(attempt.and_then(|it| it.tree.clone()));
        }
        let status = match verdict.map(|it| it.audit.verdict) {
            _ if state.status() == Status::Pass => Ending::Passed,
            _ if state.step() != Step::Blocked => Ending::Stalled,
            _ if rejection.is_some() => Ending::Objected,
            Some(Decision::Revise) => Ending::Objected,
            None if !failures.is_empty() => Ending::GatesFailed,
            _ => Ending::Blocked,
        };
        let checks = report.iter().flat_map(|it| &it.gates).map(|gate| Checked {
            name: match gate.details.first().filter(|_| gate.kind == GateType::Command) {
                Some(seen) => format!("`{}`", seen.artifact),
                None => countersign_core::text::name(&gate.kind),
            },
            passed: gate.passed,
        });
        let absent = state.blocker().and_then(|blocker| match state.step() {
            Step::Route | Step::Work
                if is_away(blocker.code) || blocker.code == Code::UnreadableReply =>
            {
                worker.cloned()
            }
            Step::Audit if is_away(blocker.code) && !may_have_objected(state) => {
                Some(setup.supervisor.clone())
            }
            _ => None,
        });
        let (supervisor, calls) = (setup.supervisor()?, state.all_calls());
        Ok(Self {
            step: part.step.clone(),
            role: part.duty,
            run: setup.run.clone(),
            status,
            independence: verdict
                .map(|_| Independence::of(session, supervisor, &served(&supervisor.id), &makers)),
            builders: makers.into_iter().map(|it| (it.model.id, it.served)).collect(),
            supervisor: supervisor.id.clone(),
            base_tree: setup.base.tree.clone(),
            tree: attempt.and_then(|it| it.tree.clone()),
            rejected,
            files: report.map(|it| it.change.files.clone()).unwrap_or_default(),
            patch: None,
            checks: checks.collect(),
            findings: match rejection {
                Some(rejection) => vec![finding_of(rejection)],
                None => verdict.map_or(failures, |it| it.audit.findings.clone()),
            },
            accepted_flags: state.accepted_flags(),
            flag_acceptances: state.flag_acceptances().to_vec(),
            not_proved: verdict.map(|it| it.not_proved.clone()).unwrap_or_default(),
            blocker: state.blockers().into_iter().next(),
            absent,
            landing: state.landing().filter(|_| setup.kind().makes_a_branch()).cloned(),
            spent: state.spent(),
            spent_working: calls
                .iter()
                .filter(|it| it.purpose == Purpose::WORK)
                .map(Call::spent)
                .sum(),
            calls_of_unknown_cost: calls.iter().filter(|it| it.usage.cost_usd.is_none()).count(),
        })
    }

    /// Why the team cannot go on from this run.
    pub(super) fn obstacle(&self) -> Error {
        let unknown = || Error::new(Code::GraphEnded, "it has no PASS", "");
        let error = self.blocker.clone().unwrap_or_else(unknown);
        let hint = match self.status {
            Ending::Stalled if error.code == Code::HumanHold => {
                format!("{} Then run `countersign team resume`.", error.hint)
            }
            Ending::Stalled => error.hint,
            _ => format!(
                "Finished steps are kept, and `countersign status {}` shows the attempts. \
                 `countersign team resume` tries again, with --note TEXT or mended steps in --plan FILE.",
                self.run
            ),
        };
        Error { hint, ..error }
    }
}

/// A person's rejection, as a finding for the builder that is to repair the work.
fn finding_of(rejection: Error) -> Finding {
    Finding {
        gate: countersign_core::text::name(&GateType::HumanHolds),
        artifact: ".".to_owned(),
        evidence: rejection.message,
        correction: "Do the work without what was rejected.".to_owned(),
        ..Finding::default()
    }
}

/// Any reply in this audit may be a REVISE, if only of one part or unreadable, so that no other
/// model is asked instead. That of the builder's own model does not count.
fn may_have_objected(state: &State) -> bool {
    let mut audits = state.all_calls().iter().rev().take_while(|it| it.purpose == Purpose::AUDIT);
    let is_builders =
        |call| state.check_auditor(Some(call)).is_err_and(|it| it.code == Code::SameModel);
    audits.any(|call| call.error.is_none() && !is_builders(call))
}

pub(super) fn is_away(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        NoWorker
            | ModelUnavailable
            | Authentication
            | Quota
            | RateLimited
            | Outage
            | AdapterFailed
            | Timeout
            | SameModel
    )
}
