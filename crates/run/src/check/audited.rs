//! `check --supervisor`: a run whose one attempt is the finished change.

use std::collections::BTreeMap;

use countersign_core::adapter::AdapterConfig;
use countersign_core::contract::{Baseline, Setup};
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::packet::Decision;
use countersign_core::registry::{Model, Registry};
use countersign_core::state::State;
use countersign_core::{Error, ModelId, Result, routing};
use countersign_gates::hash_sources;
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::{Session, new_id};
use countersign_workspace::Audience;

use super::{CheckRequest, Checked};
use crate::check::{check_change, load_change};
use crate::run::Run;
use crate::setup::start::{begin_run, facts};

/// Stands for whoever made the change.
const AUTHOR: &str = "manual:author";

pub fn check_and_audit(
    session: &Session,
    request: CheckRequest,
    mut registry: Registry,
    supervisor: ModelId,
) -> Result<(Checked, Run<'_>)> {
    let author: ModelId = AUTHOR.parse()?;
    registry.models.retain(|model| model.id != author);
    registry.models.push(Model::new(author.clone(), None, AdapterConfig::manual()));
    let containment = sandbox(&session.environment.host, request.no_sandbox)?.containment();
    let mut checked = None;
    let mut run = begin_run(session, new_id()?, |id, dir| {
        let taken = load_change(
            &session.environment,
            request.clone(),
            store_dir(dir),
            &registry,
            &[],
            Audience::Models,
        )?;
        if taken.changes.list.is_empty() {
            return Err(Error::invalid("there is no change to audit", "Name an earlier --base."));
        }
        let (capabilities, facts) = (&taken.task.capabilities, &facts(session, &registry, None));
        let routing = routing::Request {
            registry: &registry,
            capabilities,
            needs_vision: taken.task.terms.images.is_some(),
            named: Some(&author),
            excluded: &BTreeMap::new(),
            facts,
        };
        routing.pin(Some(&supervisor))?;
        checked = Some(taken.checked(Some(containment.backend)));
        let (limits, warn) = (&session.environment.limits, &|text| session.environment.warn(text));
        let sources =
            hash_sources(&taken.store, &taken.base.tree, &taken.task.terms, limits, warn)?;
        Ok(Setup {
            run: id.clone(),
            task: taken.task,
            graph: super::one_audit(),
            registry,
            supervisor,
            named_worker: Some(author),
            source: taken.store.source().clone(),
            base: taken.base,
            containment,
            baseline: Baseline::default(),
            held_out: BTreeMap::new(),
            sources,
            submission: Some(taken.submission),
            is_slice: false,
            team: None,
        })
    })?;
    run.drive()?;
    let integrity = run.state().case().ok().map(|case| case.report.integrity.clone());
    let mut checked = match checked.zip(integrity) {
        Some((checked, integrity)) => Checked { integrity, ..checked },
        // The supervisor could not even plan. The gates still have their say.
        None => check_change(&session.environment, request)?,
    };
    let file = checked.files.first().cloned().unwrap_or_default();
    add_verdict(run.state(), &mut checked.integrity, &file);
    Ok((checked, run))
}

/// `file` is where to put a finding that has no place of its own.
fn add_verdict(state: &State, integrity: &mut Integrity, file: &str) {
    let audit = state.attempt().and_then(|attempt| Some(&attempt.verdict.as_ref()?.document.audit));
    match audit {
        Some(audit) if state.pass().is_some() || state.flag_blocker().is_some() => {
            let held = state.open_flag_holds();
            for (id, found) in integrity.flags_mut() {
                // The supervisor has not seen what was left out, and so cannot answer for it.
                let left_out = &state.setup().base.left_out;
                if left_out.iter().any(|file| file.path == found.path) {
                    continue;
                }
                match held.iter().find(|hold| hold.flag.is_some_and(|flag| flag.id == id)) {
                    Some(hold) => {
                        found.correction += &format!(
                            " No model can clear this flag. A person accepts it with --waive, or \
                             with `countersign hold resolve {} --run {} --note WHY`.",
                            hold.number,
                            state.setup().run
                        );
                    }
                    None => {
                        let answer = audit.flags.iter().find(|answer| answer.id == id);
                        let why = answer.map_or("", |answer| &answer.why);
                        found.excuse(&format!("justified by the supervisor ({why})"));
                    }
                }
            }
        }
        Some(audit) if audit.verdict == Decision::Revise => {
            integrity.findings.extend(audit.findings.iter().map(|said| Finding {
                correction: said.correction.clone(),
                ..Finding::new(
                    Level::Fail,
                    Rule::SupervisorObjects,
                    &said.artifact,
                    1,
                    &said.evidence,
                )
            }))
        }
        _ if integrity.at(Level::Fail).next().is_some() => {}
        _ => {
            let waiting = || {
                Error::invalid(
                    "a person has yet to sign",
                    "Give the verdict with `countersign sign`.",
                )
            };
            let blocker = state.blocker().unwrap_or_else(waiting);
            let message = format!("the change has no PASS: {}", blocker.message);
            integrity.findings.push(Finding {
                correction: blocker.hint,
                ..Finding::new(Level::Flag, Rule::AuditMissing, file, 1, message)
            });
        }
    }
    integrity.findings.sort_by_key(|found| found.level);
}
