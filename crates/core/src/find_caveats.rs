//! Works out from a run's state what its verdict will not have proved.

use crate::caveat::{Caveat, CaveatCode};
use crate::contract::{Backend, Setup};
use crate::finding::{Integrity, Rule, SkippedTests};
use crate::gate::GateReport;
use crate::identity::share_family;
use crate::purpose::Purpose;
use crate::registry::Model;
use crate::state::{Attempt, RunState};
use crate::text::list;

/// The caveats of a verdict on the run's current attempt, in the order in which they are stored.
pub fn find_caveats(state: &RunState) -> Vec<Caveat> {
    let setup = state.setup();
    let (Some(attempt), Ok(supervisor)) = (state.attempt(), setup.supervisor()) else {
        return Vec::new();
    };
    let report = attempt.report.as_ref().map(|report| &report.document);
    let no_results = Integrity::default();
    let integrity = report.map_or(&no_results, |report| &report.integrity);

    let mut caveats = Caveats::default();
    caveats.about_models(state, attempt, supervisor);
    caveats.about_containment(state);
    caveats.about_tests(setup, integrity);
    let has_acceptance_tests =
        state.contract().is_ok_and(|contract| !contract.document.acceptance_tests.is_empty());
    caveats.about_setup(setup, &attempt.worker, has_acceptance_tests);
    if let Some(report) = report {
        caveats.about_report(report);
    }
    caveats.0
}

/// A list of caveats that is being built. Each `about_` method adds those on one subject.
#[derive(Default)]
struct Caveats(Vec<Caveat>);

impl Caveats {
    fn add(&mut self, code: CaveatCode, message: impl Into<String>) {
        self.0.push(Caveat { code, message: message.into() });
    }

    fn about_models(&mut self, state: &RunState, attempt: &Attempt, supervisor: &Model) {
        let workers = match state.setup().makers() {
            [] => vec![state.served_model(&attempt.worker, Purpose::WORK)],
            makers => makers.to_vec(),
        };
        let shares_family: Vec<Option<bool>> =
            workers.iter().map(|worker| share_family(&worker.model, supervisor)).collect();
        if shares_family.contains(&Some(true)) {
            self.add(CaveatCode::SameFamily, "the worker and the supervisor share a family");
        } else if shares_family.contains(&None) {
            self.add(CaveatCode::FamilyUnknown, "the two may share a family: one has none stated");
        }

        let auditor = state.served_model(supervisor, Purpose::AUDIT);
        for party in workers.iter().chain([&auditor]) {
            if party.served.is_empty() {
                let model = &party.model;
                let requested = model.adapter.model.as_deref().unwrap_or(model.id.as_str());
                let message =
                    format!("requested {requested}; serving model unverified on this route");
                self.add(CaveatCode::ModelUnverified, message);
            }
        }

        if !state.setup().kind().judges_whole_work() {
            let message = "it is one step of a team, and only the verifier passes the whole";
            self.add(CaveatCode::TeamStep, message);
        }
    }

    fn about_containment(&mut self, state: &RunState) {
        if state.attempts().iter().any(|attempt| attempt.key_exposed) {
            self.add(CaveatCode::KeyExposed, "an uncontained worker could have read the key file");
        }
        let containment = &state.setup().containment;
        if containment.backend == Backend::None {
            self.add(CaveatCode::Uncontained, "workers, reviewers and gates ran without a sandbox");
        } else if !containment.gaps.is_empty() {
            let gaps = containment.gaps.join("; ");
            self.add(CaveatCode::SandboxGaps, format!("in the sandbox, {gaps}"));
        }
        if state.attempts().iter().any(|attempt| attempt.edited_outside) {
            self.add(CaveatCode::EditedOutsideWorker, "someone else edited the worker's copy");
        }
    }

    fn about_tests(&mut self, setup: &Setup, integrity: &Integrity) {
        let has_commands = setup.task.settings.checks().next().is_some();
        let has_test_results = integrity.head.as_ref().is_some_and(|head| !head.runners.is_empty());
        if !has_commands && integrity.projects.is_empty() {
            self.add(CaveatCode::NoCommands, "no test or other command was run");
        } else if !has_test_results {
            let message = "commands were judged by their exit codes, not test by test";
            self.add(CaveatCode::TestIntegrityUnchecked, message);
        }
        for skipped in &integrity.skipped {
            self.add(CaveatCode::CheckSkipped, skipped.to_string());
        }
        if let Some(message) = SkippedTests::in_words(&integrity.skipped_tests) {
            self.add(CaveatCode::TestsSkipped, message);
        }
        let known_failures =
            integrity.findings.iter().filter(|finding| finding.rule == Rule::AlreadyFailing);
        let tests = list(known_failures.flat_map(|finding| &finding.tests), 10);
        if !tests.is_empty() {
            let message = format!("these tests fail, as they do on the base: {tests}");
            self.add(CaveatCode::KnownFailures, message);
        }
    }

    fn about_setup(&mut self, setup: &Setup, worker: &Model, has_acceptance_tests: bool) {
        if !setup.held_out.is_empty() && setup.is_uncontained(worker) {
            let message = "an uncontained worker could have read the held-out tests";
            self.add(CaveatCode::HeldOutExposed, message);
        }
        if has_acceptance_tests && setup.is_uncontained(worker) {
            let message = "an uncontained worker could have read the acceptance tests";
            self.add(CaveatCode::HeldOutExposed, message);
        }
        if let Some(reason) = setup.waiver() {
            self.add(CaveatCode::Waived, format!("a maintainer waived the findings: {reason}"));
        }
        if !setup.baseline.rewritten.is_empty() {
            let files = list(&setup.baseline.rewritten, 10);
            let message =
                format!("the commands rewrite {files}, so the signed version was not tested");
            self.add(CaveatCode::FilesRewritten, message);
        }
    }

    fn about_report(&mut self, report: &GateReport) {
        let accepted =
            report.integrity.findings.iter().filter(|finding| finding.accepted.is_some());
        let ids = list(accepted.filter_map(|finding| finding.id.as_ref()), 10);
        if !ids.is_empty() {
            self.add(CaveatCode::Waived, format!("a maintainer accepted these findings: {ids}"));
        }
        if let Some(research) = &report.research
            && !research.uncovered_figures.is_empty()
        {
            let figures = research.uncovered_figures.iter().map(|figure| &figure.passage.text);
            let message = format!("no quotation backs these figures: {}", list(figures, 10));
            self.add(CaveatCode::UncoveredFigures, message);
        }
        if report.reused_cache {
            let message = "the commands could use the output of the base or of an earlier attempt";
            self.add(CaveatCode::CacheReused, message);
        }
        // An image is binary too, but the supervisor is shown it.
        let is_image = |file: &String| report.images.iter().any(|image| image.path == *file);
        let files = list(report.change.binary_files.iter().filter(|file| !is_image(file)), 10);
        if !files.is_empty() {
            let message = format!("the diff cannot show the contents of {files}");
            self.add(CaveatCode::BinaryFiles, message);
        }
    }
}
