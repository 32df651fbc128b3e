//! The result of every command that concerns one run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::action::{ActionOutcome, Preconditions};
use countersign_core::budget::{Budget, Spent};
use countersign_core::caveat::Caveat;
use countersign_core::contract::Criterion;
use countersign_core::correction::Correction;
use countersign_core::event::RunEvent;
use countersign_core::exam::ExamStatus;
use countersign_core::finding::SkippedTests;
use countersign_core::flag::{AcceptedFlag, Flag};
use countersign_core::gate::GateReport;
use countersign_core::graph::NodeKind;
use countersign_core::identity::Call;
use countersign_core::left_out::LeftOut;
use countersign_core::proof::Proof;
use countersign_core::research::Research;
use countersign_core::routing::Route;
use countersign_core::state::{RunState, RunStatus, Transition};
use countersign_core::usage::Usage;
use countersign_core::verdict::Verdict;
use countersign_core::visual::{Image, Viewed};
use countersign_core::{Code, Digest, Error, ModelId, Oid, RunId};
use countersign_run::records::{EarlierAction, RunRecord, earlier_actions};
use countersign_session::Session;
use schemars::JsonSchema;
use serde::Serialize;

use super::next_command::{NextCommand, current_worker, next_commands};
use crate::words::events::describe_event;

/// Where a run stands, and what can be done next.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RunResult<'a> {
    pub(crate) status: RunStatus,
    /// What the tests have shown about the latest attempt. It is `null` until its commands have passed.
    pub(crate) proof: Option<&'a Proof>,
    /// How well the supervisor audits.
    pub(crate) supervisor_exam: &'a ExamStatus,
    pub(crate) run: &'a RunId,
    pub(crate) run_dir: String,
    pub(crate) objective: &'a str,
    /// Set if the run is only a step of that team, and its status not that of the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step_of_team: Option<&'a RunId>,
    node: &'a str,
    pub(crate) next: Vec<NextCommand>,
    pub(crate) attempts: usize,
    pub(crate) assignments: Assignments<'a>,
    exclusions: &'a BTreeMap<ModelId, String>,
    pub(crate) blockers: Vec<Error>,
    /// Why this command did nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refused: Option<Error>,
    pub(crate) criteria: &'a [Criterion],
    pub(crate) holds: Vec<HoldView>,
    route: Option<&'a Route>,
    /// Where the worker's files are, while the run goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<PathBuf>,
    tree: Option<&'a Oid>,
    pub(crate) findings: &'a [Correction],
    pub(crate) flags: &'a [Flag],
    pub(crate) accepted_flags: Vec<AcceptedFlag>,
    /// Files that no model has seen, and that were neither tested nor committed.
    pub(crate) left_out: &'a [LeftOut],
    /// The tests that fail on the base.
    failing_on_base: &'a [String],
    /// The tests that ran on neither side of the latest attempt.
    pub(crate) skipped_tests: &'a [SkippedTests],
    /// On PASS, what the verdict cites. Before it, what a verdict could cite.
    pub(crate) evidence_refs: Vec<String>,
    #[serde(flatten)]
    pub(crate) landing: Option<LandingView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) external_action: Option<Preconditions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) action: Option<ActionView<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<JudgedImage<'a>>,
    #[serde(flatten)]
    pub(crate) research: Option<&'a Research>,
    pub(crate) not_proved: &'a [Caveat],
    pub(crate) usage: Usage,
    budget: Budget,
    /// What is known to have been spent, even where `usage` is unknown.
    pub(crate) spent: Spent,
    /// Set while the last entry is a wait, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_until: Option<i64>,
    #[serde(flatten)]
    pub(crate) history: Option<RunHistory<'a>>,
}

/// A run whose change has been brought into the working tree.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ApplyResult<'a> {
    #[serde(flatten)]
    pub(crate) run: RunResult<'a>,
    /// The files that were written.
    pub(crate) files: Vec<String>,
    /// Whether the working tree is now the very tree that was tested, with any tests that were kept.
    pub(crate) exact: bool,
}

/// The models of a run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Assignments<'a> {
    pub(crate) supervisor: &'a ModelId,
    worker: Option<&'a ModelId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rival: Option<&'a ModelId>,
}

/// Something that a person must settle before the run can pass.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HoldView {
    pub(crate) number: usize,
    pub(crate) text: String,
    pub(crate) resolved: bool,
}

/// Where a passed run's commit is.
#[derive(Serialize, JsonSchema)]
pub(crate) struct LandingView<'a> {
    pub(crate) branch: &'a str,
    pub(crate) commit: &'a Oid,
    /// The repository that has the branch.
    pub(crate) repository: String,
    /// The user's uncommitted files that the branch carries beneath the run's commit.
    pub(crate) uncommitted: &'a [String],
    applied: bool,
    pub(crate) attestation: Option<PathBuf>,
}

/// A run's outside action, and how far it has come.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ActionView<'a> {
    pub(crate) name: &'a str,
    pub(crate) account: &'a str,
    pub(crate) command: String,
    pub(crate) content_sha256: Option<&'a Digest>,
    pub(crate) dry_run: Option<&'a str>,
    pub(crate) outcome: ActionOutcome,
    pub(crate) output: Option<&'a str>,
    /// The other runs that have started it with this account and content.
    pub(crate) performed_before: Vec<EarlierAction>,
}

/// An image that the supervisor must look at, and whether it has.
#[derive(Serialize, JsonSchema)]
pub(crate) struct JudgedImage<'a> {
    #[serde(flatten)]
    pub(crate) image: &'a Image,
    /// The very file that was judged.
    pub(crate) file: PathBuf,
    pub(crate) viewed: Option<Viewed>,
}

/// The fields that only `status` adds.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RunHistory<'a> {
    pub(crate) events: Vec<HistoryEntry>,
    path: &'a [Transition],
    calls: &'a [Call],
}

/// One entry of the ledger, in words.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HistoryEntry {
    pub(crate) seq: u64,
    at: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) text: String,
}

impl<'a> RunResult<'a> {
    pub(crate) fn new(record: &'a RunRecord, session: &Session) -> Self {
        let state = record.state();
        let setup = state.setup();
        let report = state.verdict_inputs().ok().map(|inputs| inputs.report);
        let verdict = state.attempt().and_then(|attempt| Some(&attempt.verdict.as_ref()?.document));
        // If the marks cannot be read, `action authorize` and `action perform` refuse and say why.
        let performed_before = earlier_actions(session, record).unwrap_or_default();
        let team = setup.team.as_ref().map(|part| &part.team);
        Self {
            status: state.status(),
            proof: state.proof(),
            supervisor_exam: &setup.supervisor_exam,
            run: &setup.run,
            run_dir: record.dir().display().to_string(),
            objective: &setup.task.objective,
            step_of_team: if setup.kind().judges_whole_work() { None } else { team },
            node: state.node(),
            next: next_commands(state, session, &performed_before),
            attempts: state.attempts().len(),
            assignments: Assignments {
                supervisor: &setup.supervisor,
                worker: state.worker().ok().map(|worker| &worker.id),
                rival: setup.rival.as_ref(),
            },
            exclusions: state.excluded(),
            blockers: state.blockers(),
            refused: None,
            criteria: state.contract().map_or(&[], |contract| &contract.document.criteria),
            holds: holds(state),
            route: state.route(),
            workspace: workspace(state, session),
            tree: state.attempt().and_then(|attempt| attempt.tree.as_ref()),
            findings: state.revision().map_or(&[], |revision| &revision.findings),
            flags: report.map_or(&[], |report| &report.flags),
            accepted_flags: state.accepted_flags(),
            left_out: record.left_out(),
            failing_on_base: &setup.baseline.failing_tests,
            skipped_tests: report.map_or(&[], |report| &report.integrity.skipped_tests),
            evidence_refs: evidence_refs(state, report, verdict),
            landing: landing(record),
            external_action: state.preconditions(),
            action: action(state, performed_before),
            images: report.map_or(Vec::new(), |report| images(record, report, verdict)),
            research: report.and_then(|report| report.research.as_ref()),
            not_proved: verdict.map_or(&[], |verdict| &verdict.not_proved),
            usage: total_usage(state.all_calls()),
            budget: state.budget(),
            spent: state.spent(),
            waiting_until: waiting_until(record),
            history: None,
        }
    }

    pub(crate) fn with_history(self, record: &'a RunRecord) -> Self {
        let state = record.state();
        let events = record.entries().iter().map(|entry| HistoryEntry {
            seq: entry.seq,
            at: entry.at.to_string(),
            kind: stored_type(&entry.event),
            text: describe_event(&entry.event, state).1,
        });
        let history =
            RunHistory { events: events.collect(), path: state.path(), calls: state.all_calls() };
        Self { history: Some(history), ..self }
    }

    /// Whether the run needs nothing but its next step.
    pub(crate) fn is_on_track(&self) -> bool {
        let needs_attention = matches!(
            self.status,
            RunStatus::Revise
                | RunStatus::PendingSupervisor
                | RunStatus::Blocked
                | RunStatus::Landing
        );
        let action_went_wrong = self.action.as_ref().is_some_and(|action| {
            matches!(action.outcome, ActionOutcome::Unknown | ActionOutcome::Failed)
        });
        self.refused.is_none() && !action_went_wrong && !needs_attention
    }
}

/// The `type` that an event has in the ledger.
fn stored_type(event: &RunEvent) -> String {
    let stored = serde_json::to_value(event).unwrap_or_default();
    stored["type"].as_str().unwrap_or_default().to_owned()
}

fn holds(state: &RunState) -> Vec<HoldView> {
    let holds = state.holds().into_iter();
    holds
        .map(|hold| HoldView { number: hold.number, text: hold.text, resolved: hold.is_resolved })
        .collect()
}

fn workspace(state: &RunState, session: &Session) -> Option<PathBuf> {
    if matches!(state.step(), NodeKind::Pass | NodeKind::Blocked) {
        None
    } else if current_worker(state)?.is_manual() {
        Some(state.setup().source.artifact_root())
    } else {
        Some(session.workspace(state))
    }
}

fn evidence_refs(
    state: &RunState,
    report: Option<&GateReport>,
    verdict: Option<&Verdict>,
) -> Vec<String> {
    match (verdict, report) {
        (Some(verdict), _) if state.pass().is_some() => verdict.audit.evidence_refs.clone(),
        (_, Some(report)) if state.step() == NodeKind::Audit => {
            report.evidence().map(|(reference, _)| reference.to_string()).collect()
        }
        _ => Vec::new(),
    }
}

fn landing(record: &RunRecord) -> Option<LandingView<'_>> {
    let state = record.state();
    let setup = state.setup();
    let landing = state.landing()?;
    let repository = if setup.source.in_git && setup.kind().makes_a_branch() {
        setup.source.root.display().to_string()
    } else {
        record.store_dir().display().to_string()
    };
    Some(LandingView {
        branch: &landing.branch,
        commit: &landing.commit,
        repository,
        uncommitted: &setup.base.uncommitted,
        applied: state.applied(),
        attestation: landing.attestation.as_ref().map(|_| record.dir().join("attestation.json")),
    })
}

fn action(state: &RunState, performed_before: Vec<EarlierAction>) -> Option<ActionView<'_>> {
    let action = state.action()?;
    Some(ActionView {
        name: &action.name,
        account: &action.account,
        command: action.command.to_string(),
        content_sha256: state.dry_run().map(|dry_run| &dry_run.content_sha256),
        dry_run: state.dry_run().map(|dry_run| dry_run.text.as_str()),
        outcome: state.action_outcome(),
        output: state.action_result().map(|ended| ended.text.as_str()),
        performed_before,
    })
}

fn images<'a>(
    record: &RunRecord,
    report: &'a GateReport,
    verdict: Option<&Verdict>,
) -> Vec<JudgedImage<'a>> {
    let viewings = verdict.map_or(&[][..], |verdict| &verdict.viewed);
    let mut images = Vec::new();
    for image in &report.images {
        let viewing = viewings.iter().find(|viewing| viewing.path == image.path);
        let file = record.dir().join(image.copy());
        images.push(JudgedImage { image, file, viewed: viewing.map(|viewing| viewing.how) });
    }
    images
}

fn waiting_until(record: &RunRecord) -> Option<i64> {
    match record.entries().last()?.event {
        RunEvent::Waiting { until, .. } => Some(until),
        _ => None,
    }
}

/// Adds up the calls. A total is unknown if any of its parts is.
fn total_usage(calls: &[Call]) -> Usage {
    let add = |sum: Option<u64>, more: Option<u64>| Some(sum?.saturating_add(more?));
    let mut total = Usage { input_tokens: Some(0), output_tokens: Some(0), cost_usd: Some(0.0) };
    for call in calls.iter().filter(|call| !was_turned_away(call)) {
        total.input_tokens = add(total.input_tokens, call.usage.input_tokens);
        total.output_tokens = add(total.output_tokens, call.usage.output_tokens);
        total.cost_usd = total.cost_usd.zip(call.usage.cost_usd).map(|(sum, more)| sum + more);
    }
    total
}

/// Whether the service refused a call, which then used nothing.
fn was_turned_away(call: &Call) -> bool {
    let code = call.error.as_ref().map(|error| error.code);
    call.usage == Usage::default()
        && matches!(code, Some(Code::Quota | Code::RateLimited | Code::Authentication))
}
