//! The JSON result of every command that concerns one run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::action::{ActionOutcome, Preconditions};
use countersign_core::budget::{Budget, Spent};
use countersign_core::caveat::Caveat;
use countersign_core::contract::Criterion;
use countersign_core::event::Event;
use countersign_core::finding::SkippedTests;
use countersign_core::flag::AcceptedFlag;
use countersign_core::gate::{EvidenceRef, Flag};
use countersign_core::graph::Step;
use countersign_core::identity::{Call, Usage};
use countersign_core::left_out::LeftOut;
use countersign_core::packet::Finding;
use countersign_core::research::Research;
use countersign_core::routing::Route;
use countersign_core::state::{Status, Transition};
use countersign_core::visual::{Image, Viewed};
use countersign_core::{Code, Digest, Error, ModelId, Oid, RunId};
use countersign_run::records::{EarlierAction, Journal, earlier_actions};
use countersign_session::Session;
use serde::Serialize;

use crate::next::{current_worker, next};

#[derive(Serialize)]
pub(crate) struct View<'a> {
    pub(crate) status: Status,
    pub(crate) run: &'a RunId,
    pub(crate) run_dir: String,
    pub(crate) objective: &'a str,
    /// Set if the run is only a step of that team, and its status not that of the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step_of_team: Option<&'a RunId>,
    pub(crate) node: &'a str,
    /// The commands that make sense now.
    pub(crate) next: Vec<&'static str>,
    pub(crate) attempts: usize,
    pub(crate) assignments: Assignments<'a>,
    pub(crate) exclusions: &'a BTreeMap<ModelId, String>,
    pub(crate) blockers: Vec<Error>,
    /// Why this command did nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refused: Option<Error>,
    pub(crate) criteria: &'a [Criterion],
    pub(crate) holds: Vec<Hold>,
    pub(crate) route: Option<&'a Route>,
    /// Where the worker's files are, while the run goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) tree: Option<&'a Oid>,
    pub(crate) findings: &'a [Finding],
    pub(crate) flags: &'a [Flag],
    pub(crate) accepted_flags: Vec<AcceptedFlag>,
    /// Files that no model has seen, and that were neither tested nor committed.
    pub(crate) left_out: &'a [LeftOut],
    /// The tests that fail on the base.
    pub(crate) failing_on_base: &'a [String],
    /// The tests that ran on neither side of the latest attempt.
    pub(crate) skipped_tests: &'a [SkippedTests],
    /// On PASS, what the verdict cites. Before it, what a verdict could cite.
    pub(crate) evidence_refs: Vec<String>,
    #[serde(flatten)]
    pub(crate) landing: Option<Landing<'a>>,
    /// The four rows, one by one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) external_action: Option<Preconditions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) action: Option<Action<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<Shown<'a>>,
    #[serde(flatten)]
    pub(crate) research: Option<&'a Research>,
    pub(crate) not_proved: &'a [Caveat],
    pub(crate) usage: Usage,
    pub(crate) budget: Budget,
    /// What is known of it, where `usage` is unknown.
    pub(crate) spent: Spent,
    /// Set while the last entry is a wait, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waiting_until: Option<i64>,
    #[serde(flatten)]
    pub(crate) history: Option<History<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Assignments<'a> {
    pub(crate) supervisor: &'a ModelId,
    pub(crate) worker: Option<&'a ModelId>,
}

#[derive(Serialize)]
pub(crate) struct Hold {
    pub(crate) number: usize,
    pub(crate) text: String,
    pub(crate) resolved: bool,
}

#[derive(Serialize)]
pub(crate) struct Landing<'a> {
    pub(crate) branch: &'a str,
    pub(crate) commit: &'a Oid,
    /// The repository that has the branch.
    pub(crate) repository: String,
    /// The user's uncommitted files that the branch carries beneath the run's commit.
    pub(crate) uncommitted: &'a [String],
    pub(crate) applied: bool,
    pub(crate) attestation: Option<PathBuf>,
}

#[derive(Serialize)]
pub(crate) struct Action<'a> {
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

#[derive(Serialize)]
pub(crate) struct Shown<'a> {
    #[serde(flatten)]
    pub(crate) image: &'a Image,
    /// The very file that was judged.
    pub(crate) file: PathBuf,
    pub(crate) viewed: Option<Viewed>,
}

#[derive(Serialize)]
pub(crate) struct History<'a> {
    pub(crate) events: Vec<Line>,
    path: &'a [Transition],
    calls: &'a [Call],
}

#[derive(Serialize)]
pub(crate) struct Line {
    pub(crate) seq: u64,
    pub(crate) at: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) text: String,
}

impl<'a> View<'a> {
    pub(crate) fn of(journal: &'a Journal, session: &Session) -> Self {
        let (state, setup) = (journal.state(), journal.state().setup());
        let attempt = state.attempt();
        let report = state.case().ok().map(|case| case.report);
        let verdict = attempt.and_then(|attempt| Some(&attempt.verdict.as_ref()?.document));
        let evidence_refs = match (state.pass().and(verdict), report) {
            (Some(verdict), _) => verdict.audit.evidence_refs.clone(),
            (_, Some(report)) if state.step() == Step::Audit => {
                report.evidence().map(|(reference, _)| EvidenceRef::to_string(reference)).collect()
            }
            _ => Vec::new(),
        };
        let worker =
            current_worker(state).filter(|_| !matches!(state.step(), Step::Pass | Step::Blocked));
        let workspace = worker.map(|w| {
            if w.is_manual() { setup.source.artifact_root() } else { session.workspace(state) }
        });
        // If the marks cannot be read, `action authorize` and `action perform` refuse and say why.
        let performed_before = earlier_actions(session, journal).unwrap_or_default();
        let mut next = next(state, session);
        if next.first() == Some(&"action perform")
            && performed_before.iter().any(|earlier| !earlier.is_known_to(state))
        {
            next[0] = "action authorize";
        }
        let holds = state.holds().into_iter();
        Self {
            status: state.status(),
            run: &setup.run,
            run_dir: journal.dir().display().to_string(),
            objective: &setup.task.objective,
            step_of_team: if setup.is_whole() {
                None
            } else {
                setup.team.as_ref().map(|it| &it.team)
            },
            node: state.node(),
            next,
            attempts: state.attempts().len(),
            assignments: Assignments {
                supervisor: &setup.supervisor,
                worker: state.worker().ok().map(|w| &w.id),
            },
            exclusions: state.excluded(),
            blockers: state.blockers(),
            refused: None,
            criteria: state.contract().map_or(&[], |contract| &contract.document.criteria),
            holds: holds
                .map(|it| Hold { number: it.number, text: it.text, resolved: it.is_resolved })
                .collect(),
            route: state.route(),
            workspace,
            tree: attempt.and_then(|attempt| attempt.tree.as_ref()),
            findings: state.revision().map_or(&[], |revision| &revision.findings),
            flags: report.map_or(&[], |report| &report.flags),
            accepted_flags: state.accepted_flags(),
            left_out: journal.left_out(),
            failing_on_base: &setup.baseline.failing_tests,
            skipped_tests: report
                .and_then(|report| report.integrity.as_ref())
                .map_or(&[], |integrity| &integrity.skipped_tests),
            evidence_refs,
            landing: state.landing().map(|landing| Landing {
                branch: &landing.branch,
                commit: &landing.commit,
                repository: match setup.source.in_git && !setup.lands_apart() {
                    true => setup.source.root.display().to_string(),
                    false => journal.store_dir().display().to_string(),
                },
                uncommitted: &setup.base.uncommitted,
                applied: state.applied(),
                attestation: landing
                    .attestation
                    .as_ref()
                    .map(|_| journal.dir().join("attestation.json")),
            }),
            external_action: state.rows(),
            action: state.action().map(|action| Action {
                name: &action.name,
                account: &action.account,
                command: action.command.to_string(),
                content_sha256: state.dry_run().map(|dry_run| &dry_run.content_sha256),
                dry_run: state.dry_run().map(|dry_run| dry_run.text.as_str()),
                outcome: state.action_outcome(),
                output: state.performance().map(|ended| ended.text.as_str()),
                performed_before,
            }),
            images: report
                .iter()
                .flat_map(|report| &report.images)
                .map(|image| {
                    let viewing =
                        verdict.iter().flat_map(|it| &it.viewed).find(|it| it.path == image.path);
                    Shown {
                        image,
                        file: journal.dir().join(image.copy()),
                        viewed: viewing.map(|it| it.how),
                    }
                })
                .collect(),
            research: report.and_then(|report| report.research.as_ref()),
            not_proved: verdict.map_or(&[], |verdict| &verdict.not_proved),
            usage: total(state.all_calls()),
            budget: state.budget(),
            spent: state.spent(),
            waiting_until: journal.entries().last().and_then(|entry| match entry.event {
                Event::Waiting { until, .. } => Some(until),
                _ => None,
            }),
            history: None,
        }
    }

    pub(crate) fn with_history(self, journal: &'a Journal) -> Self {
        let state = journal.state();
        let events = journal.entries().iter().map(|entry| Line {
            seq: entry.seq,
            at: entry.at.to_string(),
            kind: serde_json::json!(entry.event)["type"].as_str().unwrap_or_default().to_owned(),
            text: crate::progress::describe(&entry.event, state).1,
        });
        Self {
            history: Some(History {
                events: events.collect(),
                path: state.path(),
                calls: state.all_calls(),
            }),
            ..self
        }
    }

    /// Whether the run needs nothing but its next step.
    pub(crate) fn is_fine(&self) -> bool {
        let needs_more =
            [Status::Revise, Status::PendingSupervisor, Status::Blocked, Status::Landing];
        let went_wrong =
            |it: &Action| matches!(it.outcome, ActionOutcome::Unknown | ActionOutcome::Failed);
        self.refused.is_none()
            && !self.action.as_ref().is_some_and(went_wrong)
            && !needs_more.contains(&self.status)
    }
}

/// A total is unknown if any of its parts is. A call that the service turned away used nothing.
fn total(calls: &[Call]) -> Usage {
    let is_turned_away = |call: &Call| {
        call.usage == Usage::default()
            && call.error.as_ref().is_some_and(|it| {
                matches!(it.code, Code::Quota | Code::RateLimited | Code::Authentication)
            })
    };
    let calls: Vec<&Call> = calls.iter().filter(|call| !is_turned_away(call)).collect();
    let tokens = |of: fn(&Usage) -> Option<u64>| {
        calls.iter().try_fold(0, |sum: u64, call| Some(sum.saturating_add(of(&call.usage)?)))
    };
    Usage {
        input_tokens: tokens(|usage| usage.input_tokens),
        output_tokens: tokens(|usage| usage.output_tokens),
        cost_usd: calls.iter().try_fold(0.0, |sum, call| Some(sum + call.usage.cost_usd?)),
    }
}
