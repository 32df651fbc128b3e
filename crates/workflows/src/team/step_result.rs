//! What a team keeps of one of its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::budget::Spent;
use countersign_core::caveat::Caveat;
use countersign_core::correction::Correction;
use countersign_core::event::Landing;
use countersign_core::flag::{AcceptedFlag, FlagAcceptance};
use countersign_core::gate::{GateReport, GateType};
use countersign_core::graph::NodeKind;
use countersign_core::identity::{Call, share_family};
use countersign_core::packet::Decision;
use countersign_core::purpose::Purpose;
use countersign_core::registry::Model;
use countersign_core::state::{RunState, RunStatus};
use countersign_core::team::{ServedModel, TeamRole};
use countersign_core::text::name;
use countersign_core::{Code, Digest, Error, ModelId, Oid, Result, RunId};
use countersign_models::are_independent;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Models by their ids, each with the names that its receipts say were served.
pub(super) type ServedModels = BTreeMap<ModelId, Vec<String>>;

/// A summary of one of a team's runs, as it stood when it stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// The name of the run's work item.
    pub step: String,
    pub role: TeamRole,
    pub run: RunId,
    pub status: StepEnding,
    /// The models that made the work.
    pub builders: ServedModels,
    pub supervisor: ModelId,
    /// How independent the supervisor is of the builders. It is `None` without a verdict.
    pub independence: Option<Independence>,
    pub base_tree: Oid,
    /// The tree of the last attempt.
    pub tree: Option<Oid>,
    /// The trees whose verdict was REVISE, or that a person has rejected.
    pub rejected: Vec<Oid>,
    /// The files that the last attempt has changed.
    pub files: Vec<String>,
    pub patch: Option<Patch>,
    pub checks: Vec<GateSummary>,
    pub findings: Vec<Correction>,
    pub not_proved: Vec<Caveat>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_flags: Vec<AcceptedFlag>,
    /// The flags that a person has accepted, in the form that a later run can rely on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_acceptances: Vec<FlagAcceptance>,
    pub blocker: Option<Error>,
    /// The model whose absence has stalled the run, if another may take its place.
    pub absent: Option<ModelId>,
    /// The branch that the run has made. Only the verifier's makes one.
    pub landing: Option<Landing>,
    pub spent: Spent,
    /// The part of `spent` that went on the worker's calls.
    pub spent_working: Spent,
    pub calls_of_unknown_cost: usize,
}

/// How one of a team's runs has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepEnding {
    Passed,
    GatesFailed,
    /// The last verdict was REVISE, or a person has rejected the work.
    Objected,
    /// A model said that it could not go on.
    Blocked,
    /// The run has not ended, and can go on from where it stands.
    Stalled,
}

/// The diff of a run that has passed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The path within the team's folder.
    pub file: PathBuf,
    pub sha256: Digest,
}

/// Whether one gate has passed. A command's gate is named by the command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateSummary {
    pub name: String,
    pub passed: bool,
}

/// How independent a checker is of those who made the work. The weakest comes first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Independence {
    SameFamily,
    Unknown,
    /// Only the registry says that the families differ.
    Declared,
    /// The receipts show that the families differ.
    Attested,
}

impl Independence {
    /// The weakest independence of `checker` from any of `makers`. `served` are the names in the
    /// checker's receipts.
    pub(super) fn of(
        session: &Session,
        checker: &Model,
        served: &[String],
        makers: &[ServedModel],
    ) -> Self {
        let models = session.models();
        let from_maker = |maker: &ServedModel| {
            let same_family = share_family(&maker.model, checker);
            if same_family == Some(true) {
                Self::SameFamily
            } else if are_independent(&models, (checker, served), (&maker.model, &maker.served)) {
                Self::Attested
            } else if same_family == Some(false) {
                Self::Declared
            } else {
                Self::Unknown
            }
        };
        makers.iter().map(from_maker).min().unwrap_or(Self::Unknown)
    }
}

impl StepResult {
    /// The id of the run's step in the plan, which a step's alternatives share.
    pub fn planned_step(&self) -> &str {
        self.step.split_once('.').map_or(&self.step, |(id, _)| id)
    }

    /// Sums up a run that has stopped. The caller adds the patch.
    pub(super) fn from_run(session: &Session, state: &RunState) -> Result<Self> {
        let setup = state.setup();
        let part =
            setup.team.as_ref().ok_or_else(|| state.illegal_step("this run is no team's"))?;
        // A run whose work was handed in has only a placeholder for a worker.
        let worker = if setup.submission.is_none() { setup.named_worker.as_ref() } else { None };
        let makers = match worker {
            Some(id) => {
                let model = setup.registry.get(id)?.clone();
                vec![ServedModel { model, served: served_names(state, id) }]
            }
            None => part.makers.clone(),
        };
        let supervisor = setup.supervisor()?;
        let attempt = state.attempt();
        let report = attempt.and_then(|attempt| Some(&attempt.report.as_ref()?.document));
        let verdict = attempt.and_then(|attempt| Some(&attempt.verdict.as_ref()?.document));
        let findings = match (rejection(state), verdict) {
            (Some(rejection), _) => vec![rejection_finding(rejection)],
            (None, Some(verdict)) => verdict.audit.findings.clone(),
            (None, None) => report.map(GateReport::findings).unwrap_or_default(),
        };
        let mut independence = None;
        if verdict.is_some() {
            let served = served_names(state, &supervisor.id);
            independence = Some(Independence::of(session, supervisor, &served, &makers));
        }
        let calls = state.all_calls();
        let work_calls = calls.iter().filter(|call| call.purpose == Purpose::WORK);
        Ok(Self {
            step: part.step.clone(),
            role: part.role,
            run: setup.run.clone(),
            status: ending(state, verdict.map(|verdict| verdict.audit.verdict), &findings),
            builders: makers.into_iter().map(|maker| (maker.model.id, maker.served)).collect(),
            supervisor: supervisor.id.clone(),
            independence,
            base_tree: setup.base.tree.clone(),
            tree: attempt.and_then(|attempt| attempt.tree.clone()),
            rejected: rejected_trees(state),
            files: report.map(|report| report.change.files.clone()).unwrap_or_default(),
            patch: None,
            checks: report.map(gate_summaries).unwrap_or_default(),
            findings,
            not_proved: verdict.map(|verdict| verdict.not_proved.clone()).unwrap_or_default(),
            accepted_flags: state.accepted_flags(),
            flag_acceptances: state.flag_acceptances().to_vec(),
            blocker: state.blockers().into_iter().next(),
            absent: absent_model(state, worker),
            landing: if setup.kind().makes_a_branch() { state.landing().cloned() } else { None },
            spent: state.spent(),
            spent_working: work_calls.map(Call::spent).sum(),
            calls_of_unknown_cost: calls
                .iter()
                .filter(|call| call.usage.cost_usd.is_none())
                .count(),
        })
    }

    /// Why the team cannot go on from this run, with a hint that names the team's commands.
    pub(super) fn error(&self) -> Error {
        let mut error = match &self.blocker {
            Some(blocker) => blocker.clone(),
            None => Error::new(Code::GraphEnded, "it has no PASS", ""),
        };
        if self.status != StepEnding::Stalled {
            error.hint = format!(
                "Finished steps are kept, and `countersign status {}` shows the attempts. \
                 `countersign team resume` tries again, with --note TEXT or fixed steps in --plan FILE.",
                self.run
            );
        } else if error.code == Code::HumanHold {
            error.hint += " Then run `countersign team resume`.";
        }
        error
    }
}

/// How the run has stopped, given the decision and the findings of its last attempt.
fn ending(state: &RunState, decision: Option<Decision>, findings: &[Correction]) -> StepEnding {
    if state.status() == RunStatus::Pass {
        StepEnding::Passed
    } else if state.step() != NodeKind::Blocked {
        StepEnding::Stalled
    } else if rejection(state).is_some() || decision == Some(Decision::Revise) {
        StepEnding::Objected
    } else if decision.is_none() && !findings.is_empty() {
        StepEnding::GatesFailed
    } else {
        StepEnding::Blocked
    }
}

/// The names that the receipts of `model` say were served, sorted.
fn served_names(state: &RunState, model: &ModelId) -> Vec<String> {
    let names: BTreeSet<_> = state.calls(model).flat_map(|call| &call.served_models).collect();
    names.into_iter().cloned().collect()
}

/// The run's blocker, if it says that a person has rejected the work.
fn rejection(state: &RunState) -> Option<Error> {
    state.blocker().filter(|blocker| blocker.code == Code::Rejected)
}

/// A person's rejection, as a finding for the builder that is to repair the work.
fn rejection_finding(rejection: Error) -> Correction {
    Correction {
        gate: name(&GateType::HumanHolds),
        artifact: ".".to_owned(),
        evidence: rejection.message,
        correction: "Do the work without what was rejected.".to_owned(),
        ..Correction::default()
    }
}

fn rejected_trees(state: &RunState) -> Vec<Oid> {
    let revised = state.attempts().iter().filter(|attempt| attempt.is_revised());
    let mut trees: Vec<Oid> = revised.filter_map(|attempt| attempt.tree.clone()).collect();
    if rejection(state).is_some() {
        trees.extend(state.attempt().and_then(|attempt| attempt.tree.clone()));
    }
    trees
}

fn gate_summaries(report: &GateReport) -> Vec<GateSummary> {
    let mut summaries = Vec::new();
    for gate in &report.gates {
        let name = match gate.details.first() {
            Some(detail) if gate.kind == GateType::Command => format!("`{}`", detail.artifact),
            _ => name(&gate.kind),
        };
        summaries.push(GateSummary { name, passed: gate.passed });
    }
    summaries
}

/// The model that has stalled the run, if another may take its place.
fn absent_model(state: &RunState, worker: Option<&ModelId>) -> Option<ModelId> {
    let code = state.blocker()?.code;
    match state.step() {
        NodeKind::Route | NodeKind::Work if is_away(code) || code == Code::UnreadableReply => {
            worker.cloned()
        }
        NodeKind::Audit if is_away(code) && !may_have_objected(state) => {
            Some(state.setup().supervisor.clone())
        }
        _ => None,
    }
}

/// Whether the supervisor has replied in the current audit. Any reply may be a REVISE, even one
/// that is unreadable or covers only a part, so no other model may then be asked instead. A reply
/// that turned out to come from the builder's own model does not count.
fn may_have_objected(state: &RunState) -> bool {
    let latest_first = state.all_calls().iter().rev();
    let mut audits = latest_first.take_while(|call| call.purpose == Purpose::AUDIT);
    let is_from_builder =
        |call| state.check_auditor(Some(call)).is_err_and(|error| error.code == Code::SameModel);
    audits.any(|call| call.error.is_none() && !is_from_builder(call))
}

/// Whether an error says that a model cannot be used, and nothing about the work.
pub(super) fn is_away(code: Code) -> bool {
    matches!(
        code,
        Code::NoWorker
            | Code::ModelUnavailable
            | Code::Authentication
            | Code::Quota
            | Code::RateLimited
            | Code::Outage
            | Code::AdapterFailed
            | Code::Timeout
            | Code::SameModel
    )
}
