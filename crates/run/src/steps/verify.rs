//! The gates step: tests the tree that was handed in, and records the report.
//!
//! The gates themselves are in `countersign_gates`. This module tells them about the run.

use std::time::Instant;

use countersign_core::budget::Budget;
use countersign_core::contract::Setup;
use countersign_core::event::RunEvent;
use countersign_core::gate::{GateReport, GateType, Observation, Subject};
use countersign_core::graph::NodeKind;
use countersign_core::packet::{WorkReply, WorkStatus};
use countersign_core::registry::Model;
use countersign_core::run_kind::GatePolicy;
use countersign_core::state::{Attempt, RivalWork, RunState};
use countersign_core::{Error, Oid, Result};
use countersign_gates::{Candidate, Revision, Rival, RunFacts, run_gates, write_gate_report};
use countersign_ledger::leak;
use countersign_session::Environment;
use countersign_workspace::{Changes, lists_dependencies};

use crate::run::Run;
use crate::steps::reread::take_work;
use crate::steps::rival::workspace_with_rival;
use crate::steps::work::{hand_in, open_attempt};

impl Run<'_> {
    /// Takes the work as it stands, and runs every gate on it. This is also how a manual
    /// worker's work is handed in, and how work is tested again after it has changed.
    pub fn verify(&mut self) -> Result<()> {
        self.step(|run| {
            let state = run.state();
            match state.step() {
                NodeKind::Work if has_manual_worker(state) => hand_in_manual_work(run)?,
                NodeKind::Gates => run.reread_if_changed()?,
                NodeKind::Audit => run.reread()?,
                NodeKind::Pass if state.can_reread() => run.reread_if_outdated()?,
                _ => return Err(state.illegal_step("there is no work to verify")),
            }
            if run.state().step() == NodeKind::Gates { run.run_gates() } else { Ok(()) }
        })
    }

    /// Runs every gate on the current attempt's tree. The state decides what follows the report.
    pub(crate) fn run_gates(&mut self) -> Result<()> {
        if let Some(worker) = self.state().attempt().map(|attempt| attempt.worker.clone()) {
            self.add_secrets_of(&worker)?;
        }
        let environment = &self.session.environment;
        let state = self.state();
        let setup = &self.setup;
        let has_rival = matches!(state.rival_work(), Some(RivalWork::Solution(_)));
        let with_rival = has_rival.then(|| workspace_with_rival(self)).transpose()?;
        let workspace = with_rival.as_ref().unwrap_or(&self.workspace);
        let supervisor = setup.supervisor()?;
        let Some(attempt @ Attempt { tree: Some(tree), .. }) = state.attempt() else {
            return Err(state.illegal_step("there is no work to verify"));
        };
        ensure_held_out_tests_were_taken(setup)?;
        // The gates call no model, so only the limit on time applies to them.
        Budget { secs: state.budget().secs, ..Budget::default() }.allows_more(state.spent())?;

        let changes = load_changes(self, tree)?;
        let contract = &state.contract()?.document;
        let finished_rival = setup.submission.as_ref().and_then(|change| change.rival.as_ref());
        let rival = match (state.rival_work(), finished_rival) {
            (Some(RivalWork::Solution(tree)), _) | (None, Some(tree)) => Rival::Solution(tree),
            (Some(RivalWork::GaveUp), _) => Rival::GaveUp,
            (None, None) => Rival::None,
        };
        let candidate = Candidate {
            revision: Revision { tree, commit: &self.workspace.store.kept(tree)? },
            changes: &changes,
            baseline: &setup.baseline,
            held_out: &setup.held_out,
            acceptance_tests: &contract.acceptance_tests,
            withdrawn_tests: &state.withdrawn_tests(),
            reproductions: &state.reproductions(),
            rival,
            sources: &setup.sources,
            earlier_findings: setup.users_change().map_or(&[], |change| &change.findings),
            policy: &GatePolicy::of_run(setup, contract.changes_behaviour),
        };
        let facts = run_facts(state, attempt, tree, supervisor)?;
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let executor = workspace.executor(&announce)?;
        let results = run_gates(candidate, &executor, &environment.limits, &self.record)?;
        let report = write_gate_report(results, candidate, facts, &executor, &self.record)?;

        // A failure that a full disk has caused must not count against the worker.
        let evidence: String = report.findings().into_iter().map(|found| found.evidence).collect();
        workspace.ensure_disk_space(&evidence)?;
        warn_of_new_dependencies(environment, &changes, &report);
        let report = self.record.put_document("the gate report", report)?;
        self.append(RunEvent::Gated(report))
    }
}

fn has_manual_worker(state: &RunState) -> bool {
    match state.open_attempt() {
        Some(attempt) => attempt.worker.is_manual(),
        None => state.worker().is_ok_and(|worker| worker.is_manual()),
    }
}

fn hand_in_manual_work(run: &mut Run) -> Result<()> {
    if run.state().open_attempt().is_none() {
        open_attempt(run, None)?;
    }
    let tree = take_work(run)?;
    hand_in(run, tree, WorkReply { status: WorkStatus::Done, summary: String::new() })
}

fn ensure_held_out_tests_were_taken(setup: &Setup) -> Result<()> {
    let needs_them = setup.kind().judges_whole_work() && !setup.task.settings.held_out.is_empty();
    if needs_them && setup.held_out.is_empty() {
        return Err(Error::invalid("this run never took its held-out tests", "Start a new run."));
    }
    Ok(())
}

/// The change from the base to `tree`, with no credential in its diff. It is refused if it holds
/// the key.
fn load_changes(run: &Run, tree: &Oid) -> Result<Changes> {
    let Environment { host, limits, .. } = &run.session.environment;
    let mut changes = run.workspace.store.changes(&run.setup.base.tree, tree, limits.diff_bytes)?;
    if host.holds_key(changes.diff.as_bytes())
        || changes.list.iter().any(|change| host.holds_key(changes.contents(&change.new)))
    {
        return Err(leak("the changed files"));
    }
    changes.diff = run.workspace.host.secrets.redact(&changes.diff);
    Ok(changes)
}

/// What the gates need to know that only the ledger can tell them.
fn run_facts(
    state: &RunState,
    attempt: &Attempt,
    tree: &Oid,
    supervisor: &Model,
) -> Result<RunFacts> {
    let calls = state.all_calls().iter();
    Ok(RunFacts {
        started: Instant::now(),
        subject: Subject {
            run: state.setup().run.clone(),
            attempt: attempt.number,
            tree: tree.clone(),
            contract_sha256: state.contract()?.sha256.clone(),
        },
        same_model: state.identity(&attempt.worker).same_as(&state.identity(supervisor)),
        parties: format!("worker {} and supervisor {}", attempt.worker.id, supervisor.id),
        open_holds: state.open_holds().into_iter().cloned().collect(),
        receipts: calls.flat_map(|call| [call.packet.clone(), call.transcript.clone()]).collect(),
        repetition: find_repetition(state, tree),
    })
}

/// The failure of the `progress` gate, if `tree` has already been turned down.
fn find_repetition(state: &RunState, tree: &Oid) -> Option<Observation> {
    if let Some(earlier) = state.repeated_attempt() {
        let mut findings = String::new();
        if let Some(verdict) = &earlier.verdict {
            for found in &verdict.document.audit.findings {
                findings +=
                    &format!("\n{}: {} {}", found.artifact, found.evidence, found.correction);
            }
        }
        return Some(no_progress(&format!("attempt {}", earlier.number), &findings));
    }
    if state.setup().team.as_ref().is_some_and(|step| step.rejected.contains(tree)) {
        return Some(no_progress("an earlier try at this step", ""));
    }
    None
}

fn no_progress(earlier: &str, findings: &str) -> Observation {
    let text = format!(
        "no progress: these are the very files of {earlier}, which was turned down{findings}"
    );
    Observation::fail(
        ".",
        text,
        "Change them as the findings say, or answer `blocked` and say why.",
    )
}

/// Names the likely cause when a command fails after a list of dependencies has changed.
fn warn_of_new_dependencies(environment: &Environment, changes: &Changes, report: &GateReport) {
    if let Some(manifest) = changes.list.iter().find(|change| lists_dependencies(&change.path))
        && report.failed().any(|gate| gate.kind == GateType::Command)
    {
        environment.warn(format!(
            "{} changed. A new dependency takes a `setup` command that may update the lock file, \
             such as `npm install`.",
            manifest.path.display()
        ));
    }
}
