//! What a verdict did not prove.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::contract::Backend;
use crate::finding::{Rule, SkippedTests};
use crate::identity::share_family;
use crate::packet::Purpose;
use crate::state::State;
use crate::team::Maker;
use crate::text::list;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caveat {
    pub code: CaveatCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaveatCode {
    SameFamily,
    FamilyUnknown,
    ModelUnverified,
    KeyExposed,
    Uncontained,
    SandboxGaps,
    EditedOutsideWorker,
    NoCommands,
    /// Only in older records. A failure in any part of a command now counts.
    FailureCanHide,
    TestIntegrityUnchecked,
    CacheReused,
    FilesRewritten,
    BinaryFiles,
    CheckSkipped,
    KnownFailures,
    TestsSkipped,
    HeldOutExposed,
    Waived,
    UncoveredFigures,
    TeamStep,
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
    let workers = match setup.makers() {
        [] => vec![state.party(worker, Purpose::WORK)],
        makers => makers.to_vec(),
    };
    let kinship: Vec<_> = workers.iter().map(|it| share_family(&it.model, supervisor)).collect();
    if kinship.contains(&Some(true)) {
        add(CaveatCode::SameFamily, "the worker and the supervisor share a family".into());
    } else if kinship.contains(&None) {
        add(CaveatCode::FamilyUnknown, "the two may share a family: one has none stated".into());
    }
    for Maker { model, served } in workers.iter().chain([&state.party(supervisor, Purpose::AUDIT)])
    {
        if served.is_empty() {
            let requested = model.adapter.model.as_deref().unwrap_or(model.id.as_str());
            let message = format!("requested {requested}; serving model unverified on this route");
            add(CaveatCode::ModelUnverified, message);
        }
    }
    if !setup.kind().judges_whole_work() {
        add(
            CaveatCode::TeamStep,
            "it is one step of a team, and only the verifier passes the whole".into(),
        );
    }
    if state.attempts().iter().any(|attempt| attempt.key_exposed) {
        add(CaveatCode::KeyExposed, "an uncontained worker could have read the key file".into());
    }
    let containment = &setup.containment;
    if containment.backend == Backend::None {
        add(CaveatCode::Uncontained, "workers, reviewers and gates ran without a sandbox".into());
    } else if !containment.gaps.is_empty() {
        add(CaveatCode::SandboxGaps, format!("in the sandbox, {}", containment.gaps.join("; ")));
    }
    if state.attempts().iter().any(|attempt| attempt.edited_outside) {
        add(CaveatCode::EditedOutsideWorker, "someone else edited the worker's copy".into());
    }
    let integrity = attempt.report.as_ref().map(|filed| &filed.document.integrity);
    let has_other_projects = integrity.is_some_and(|seen| !seen.projects.is_empty());
    if setup.task.terms.checks().next().is_none() && !has_other_projects {
        add(CaveatCode::NoCommands, "no test or other command was run".into());
    } else if integrity
        .and_then(|seen| seen.head.as_ref())
        .is_none_or(|head| head.runners.is_empty())
    {
        let message = "commands were judged by their exit codes, not test by test";
        add(CaveatCode::TestIntegrityUnchecked, message.into());
    }
    for skipped in integrity.iter().flat_map(|integrity| &integrity.skipped) {
        add(CaveatCode::CheckSkipped, skipped.to_string());
    }
    if let Some(message) = integrity.and_then(|seen| SkippedTests::in_words(&seen.skipped_tests)) {
        add(CaveatCode::TestsSkipped, message);
    }
    let findings = integrity.iter().flat_map(|integrity| &integrity.findings);
    let excused = findings.filter(|found| found.rule == Rule::AlreadyFailing);
    let excused = list(excused.flat_map(|found| &found.tests), 10);
    if !excused.is_empty() {
        add(
            CaveatCode::KnownFailures,
            format!("these tests fail, as they do on the base: {excused}"),
        );
    }
    if !setup.held_out.is_empty() && setup.is_uncontained(worker) {
        add(
            CaveatCode::HeldOutExposed,
            "an uncontained worker could have read the held-out tests".into(),
        );
    }
    if let Some(reason) = setup.submission.as_ref().and_then(|change| change.waiver.as_ref()) {
        add(CaveatCode::Waived, format!("a maintainer waived the findings: {reason}"));
    }
    if !setup.baseline.rewritten.is_empty() {
        let files = list(&setup.baseline.rewritten, 10);
        add(
            CaveatCode::FilesRewritten,
            format!("the commands rewrite {files}, so the signed version was not tested"),
        );
    }
    if let Some(report) = attempt.report.as_ref().map(|filed| &filed.document) {
        if let Some(research) =
            report.research.as_ref().filter(|it| !it.uncovered_figures.is_empty())
        {
            let figures = list(research.uncovered_figures.iter().map(|it| &it.passage.text), 10);
            add(
                CaveatCode::UncoveredFigures,
                format!("no quotation backs these figures: {figures}"),
            );
        }
        if report.reused_cache {
            add(
                CaveatCode::CacheReused,
                "the commands could use the output of the base or of an earlier attempt".into(),
            );
        }
        let is_viewed = |file: &String| report.images.iter().any(|image| image.path == *file);
        let files = list(report.change.binary_files.iter().filter(|file| !is_viewed(file)), 10);
        if !files.is_empty() {
            add(CaveatCode::BinaryFiles, format!("the diff cannot show the contents of {files}"));
        }
    }
    caveats
}
