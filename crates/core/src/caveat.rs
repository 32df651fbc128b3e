//! What a verdict did not prove.

use serde::{Deserialize, Serialize};

use crate::contract::Backend;
use crate::identity::share_family;
use crate::packet::Purpose;
use crate::state::State;
use crate::text::list;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Caveat {
    pub code: Doubt,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    SameFamily,
    FamilyUnknown,
    ModelUnverified,
    KeyExposed,
    Uncontained,
    SandboxGaps,
    EditedOutsideWorker,
    NoCommands,
    FailureCanHide,
    TestIntegrityUnchecked,
    CacheReused,
    FilesRewritten,
    BinaryFiles,
}

/// The caveats of a verdict on the run's current attempt.
pub fn of(state: &State) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let mut add = |code, message: String| caveats.push(Caveat { code, message });
    let setup = state.setup();
    let (Some(attempt), Ok(supervisor)) = (state.attempt(), setup.supervisor()) else {
        return caveats;
    };
    let worker = &attempt.worker;
    match share_family(worker, supervisor) {
        Some(false) => {}
        Some(true) => add(Doubt::SameFamily, "the worker and the supervisor share a family".into()),
        None => add(Doubt::FamilyUnknown, "the two may share a family: one has none stated".into()),
    }
    for (model, purpose) in [(worker, Purpose::Work), (supervisor, Purpose::Audit)] {
        let last = state.calls(&model.id).filter(|call| call.purpose == purpose).last();
        if last.is_none_or(|call| call.served_models.is_empty()) {
            let requested = model.adapter.model.as_deref().unwrap_or(model.id.as_str());
            let message = format!("requested {requested}; serving model unverified on this route");
            add(Doubt::ModelUnverified, message);
        }
    }
    if state.attempts().iter().any(|attempt| attempt.key_exposed) {
        add(Doubt::KeyExposed, "an uncontained worker could have read the key file".into());
    }
    let containment = &setup.containment;
    if containment.backend == Backend::None {
        add(Doubt::Uncontained, "workers, reviewers and gates ran without a sandbox".into());
    } else if !containment.gaps.is_empty() {
        add(Doubt::SandboxGaps, format!("in the sandbox, {}", containment.gaps.join("; ")));
    }
    if state.attempts().iter().any(|attempt| attempt.edited_outside) {
        add(Doubt::EditedOutsideWorker, "someone else edited the worker's copy".into());
    }
    if setup.task.terms.checks().next().is_none() {
        add(Doubt::NoCommands, "no test or other command was run".into());
    } else {
        let message = "commands were judged by their exit codes, not test by test";
        add(Doubt::TestIntegrityUnchecked, message.into());
    }
    for command in setup.task.terms.checks().filter(|command| command.can_hide_failure()) {
        add(Doubt::FailureCanHide, format!("`{command}` can exit 0 although a part of it failed"));
    }
    if !setup.baseline.rewritten.is_empty() {
        let files = list(&setup.baseline.rewritten, 10);
        add(
            Doubt::FilesRewritten,
            format!("the commands rewrite {files}, so the signed version was not tested"),
        );
    }
    if let Some(report) = attempt.report.as_ref().map(|filed| &filed.document) {
        if report.reused_cache {
            add(
                Doubt::CacheReused,
                "the commands could use the output of the base or of an earlier attempt".into(),
            );
        }
        if !report.change.binary_files.is_empty() {
            let files = list(&report.change.binary_files, 10);
            add(Doubt::BinaryFiles, format!("the diff cannot show the contents of {files}"));
        }
    }
    caveats
}
