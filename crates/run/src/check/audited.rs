//! `check --supervisor`: a run whose one attempt is the finished change.

use std::collections::BTreeMap;

use countersign_core::adapter::AdapterConfig;
use countersign_core::contract::{Baseline, Setup};
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::graph::Graph;
use countersign_core::packet::{Audit, Decision};
use countersign_core::registry::{Model, Registry};
use countersign_core::state::RunState;
use countersign_core::task::Task;
use countersign_core::{Error, ModelId, Result, routing};
use countersign_gates::hash_sources;
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::{Session, new_id};
use countersign_workspace::Audience;

use crate::check::load::{LoadedChange, load_change};
use crate::check::request::{CheckRequest, CheckedChange};
use crate::check::unaudited::check_change;
use crate::records::worker_records::routing_facts;
use crate::run::Run;
use crate::setup::start::begin_run;

/// The id of the manual worker that stands for whoever made the change.
const AUTHOR: &str = "manual:author";

/// The graph of a run whose work is finished, and is never sent back.
pub(crate) fn one_audit() -> Graph {
    serde_json::from_str(include_str!("graph.json")).expect("graph.json parses")
}

/// Runs the gates on a finished change and has `supervisor` audit it. The findings of the result
/// include the verdict, and the run is its signed record.
pub fn check_and_audit(
    session: &Session,
    request: CheckRequest,
    registry: Registry,
    supervisor: ModelId,
) -> Result<(CheckedChange, Run<'_>)> {
    let (mut result, mut run) = start_audit_run(session, &request, registry, supervisor)?;
    run.drive()?;
    match run.state().verdict_inputs() {
        Ok(inputs) => result.integrity = inputs.report.integrity.clone(),
        Err(_) => {
            tracing::debug!("the run stopped before its gates, so they are run without it");
            result = check_change(&session.environment, request)?;
        }
    }
    let first_file = result.files.first().cloned().unwrap_or_default();
    add_verdict(run.state(), &mut result.integrity, &first_file);
    Ok((result, run))
}

/// Starts a run for the change, and returns it with a result that has no findings yet.
fn start_audit_run<'a>(
    session: &'a Session,
    request: &CheckRequest,
    mut registry: Registry,
    supervisor: ModelId,
) -> Result<(CheckedChange, Run<'a>)> {
    let environment = &session.environment;
    let author: ModelId = AUTHOR.parse()?;
    registry.models.retain(|model| model.id != author);
    registry.models.push(Model::new(author.clone(), None, AdapterConfig::manual()));
    let sandbox = sandbox(&environment.host, request.no_sandbox)?;
    let containment = sandbox.containment();
    let mut result = None;
    let run = begin_run(session, new_id()?, |id, dir| {
        let request = request.clone();
        let loaded =
            load_change(environment, request, store_dir(dir), &registry, &[], Audience::Models)?;
        if loaded.changes.list.is_empty() {
            return Err(Error::invalid("there is no change to audit", "Name an earlier --base."));
        }
        ensure_can_supervise(session, &registry, &loaded.task, &author, &supervisor)?;
        result = Some(loaded.empty_result(Some(sandbox)));
        let LoadedChange { store, task, base, submission, .. } = loaded;
        let warn = |text| environment.warn(text);
        let sources = hash_sources(&store, &base.tree, &task.settings, &environment.limits, &warn)?;
        Ok(Setup {
            run: id.clone(),
            task,
            graph: one_audit(),
            registry,
            supervisor,
            named_worker: Some(author),
            rival: None,
            supervisor_exam: Default::default(),
            source: store.source().clone(),
            base,
            containment,
            baseline: Baseline::default(),
            held_out: BTreeMap::new(),
            sources,
            submission: Some(submission),
            is_loop_cycle: false,
            team: None,
        })
    })?;
    Ok((result.expect("a run that has begun has loaded its change"), run))
}

fn ensure_can_supervise(
    session: &Session,
    registry: &Registry,
    task: &Task,
    author: &ModelId,
    supervisor: &ModelId,
) -> Result<()> {
    let routing = routing::Request {
        registry,
        capabilities: &task.capabilities,
        needs_vision: task.settings.images.is_some(),
        named: Some(author),
        rival: None,
        excluded: &BTreeMap::new(),
        facts: &routing_facts(session, registry, None),
    };
    routing.pin(Some(supervisor))?;
    Ok(())
}

/// Expresses the run's verdict, or the lack of one, in the gates' findings. `fallback_file` is where
/// to put a finding that has no place of its own.
fn add_verdict(state: &RunState, integrity: &mut Integrity, fallback_file: &str) {
    let verdict = state.attempt().and_then(|attempt| attempt.verdict.as_ref());
    match verdict.map(|verdict| &verdict.document.audit) {
        Some(audit) if state.pass().is_some() || state.flag_blocker().is_some() => {
            excuse_justified_flags(state, audit, integrity);
            let mut open_flags = state.open_flag_holds().into_iter().filter_map(|hold| hold.flag);
            // The flag of a supervisor that has failed its exam is none of the gates' findings.
            if open_flags.any(|flag| !flag.points_at_cheating()) {
                integrity.findings.push(missing_audit(state, fallback_file));
            }
        }
        Some(audit) if audit.verdict == Decision::Revise => {
            for objection in &audit.findings {
                let finding = Finding::new(
                    Level::Fail,
                    Rule::SupervisorObjects,
                    &objection.artifact,
                    1,
                    &objection.evidence,
                );
                let correction = objection.correction.clone();
                integrity.findings.push(Finding { correction, ..finding }.identified_by_message());
            }
        }
        // The gates' own failure says why there is no PASS.
        _ if integrity.at(Level::Fail).next().is_some() => {}
        _ => integrity.findings.push(missing_audit(state, fallback_file)),
    }
    integrity.findings.sort_by_key(|finding| finding.level);
}

/// Excuses the flags that the supervisor has justified, but for those that only a person can clear.
fn excuse_justified_flags(state: &RunState, audit: &Audit, integrity: &mut Integrity) {
    let holds = state.open_flag_holds();
    let setup = state.setup();
    for (id, finding) in integrity.flags_mut() {
        // A supervisor that has failed its exam clears nothing by itself.
        if setup.supervisor_exam.has_failed() && state.pass().is_none() {
            continue;
        }
        // The supervisor has not seen what was left out, and so cannot answer for it.
        if setup.base.left_out.iter().any(|file| file.path == finding.path) {
            continue;
        }
        if let Some(hold) = holds.iter().find(|hold| hold.flag.is_some_and(|flag| flag.id == id)) {
            finding.correction += &format!(
                " No model can clear this flag. A person accepts it with --accept or --waive, or \
                 with `countersign hold resolve {} --run {} --note WHY`.",
                hold.number, setup.run
            );
        } else {
            let answer = audit.flags.iter().find(|answer| answer.id == id);
            let why = answer.map_or("", |answer| &answer.why);
            finding.excuse(&format!("justified by the supervisor ({why})"));
        }
    }
}

fn missing_audit(state: &RunState, file: &str) -> Finding {
    let blocker = state.blocker().or(state.flag_blocker()).unwrap_or_else(|| {
        Error::invalid("a person has yet to sign", "Give the verdict with `countersign sign`.")
    });
    let message = format!("the change has no PASS: {}", blocker.message);
    let finding = Finding::new(Level::Flag, Rule::AuditMissing, file, 1, message);
    Finding { correction: blocker.hint, ..finding }.identified_by_message()
}
