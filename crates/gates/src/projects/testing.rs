//! Runs the commands and the checks of one further project, on the base and on the candidate.

use std::collections::BTreeMap;

use countersign_core::contract::Baseline;
use countersign_core::finding::Finding;
use countersign_core::task::GateSettings;
use countersign_core::{Code, Result};

use super::project::TouchedProject;
use crate::baseline::{CommandsOnBase, WithheldNeeds, measure_base, tests_can_run_on};
use crate::candidate::{Candidate, GateContext};
use crate::executor::sandboxed::SandboxExecutor;
use crate::project_tests::{ProjectResults, test_project};
use crate::reading::parsed::ParsedChange;
use crate::reading::roles::classify;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// What came of trying to test a further project.
pub(super) enum ProjectOutcome {
    Tested {
        base_suite: SuiteResult,
        results: Box<ProjectResults>,
    },
    /// The project has no test on either side.
    HasNoTests,
    /// The project's command cannot run, for this reason.
    CannotRun(String),
}

/// Tests `project` with its own command, in copies that are removed afterwards.
pub(super) fn test_in_own_copy(
    context: GateContext,
    executor: &SandboxExecutor,
    project: &TouchedProject,
    trees: [&Tree; 2],
    read_findings: &[Finding],
) -> Result<ProjectOutcome> {
    tracing::debug!(folder = ?project.folder, "testing a further project");
    let settings = &GateSettings {
        test: Some(project.command.clone()),
        commands: Vec::new(),
        clean_run: None,
        ..context.settings.clone()
    };
    let executor = executor.for_project(settings);
    executor.reused_copy.wipe()?;
    let outcome =
        test_both_sides(GateContext { settings, ..context }, &executor, trees, read_findings);
    executor.reused_copy.wipe()?;
    outcome
}

fn test_both_sides(
    context: GateContext,
    executor: &SandboxExecutor,
    [base_tree, head_tree]: [&Tree; 2],
    read_findings: &[Finding],
) -> Result<ProjectOutcome> {
    let baseline = match measure_base(
        executor,
        context.blobs,
        CommandsOnBase::MustRun,
        WithheldNeeds::GoOn,
        &|_| {},
    ) {
        Ok(baseline) => baseline,
        Err(error) if error.code != Code::CommandCannotRun => return Err(error),
        // The change may be what brings the project.
        Err(_) if tests_can_run_on(executor, context.candidate.revision)? => Baseline::default(),
        Err(error) => return Ok(ProjectOutcome::CannotRun(error.message)),
    };
    let held_out = &BTreeMap::new();
    let candidate =
        Candidate { baseline: &baseline, held_out, acceptance_tests: &[], ..context.candidate };
    let context = GateContext { candidate, ..context };
    let base = SuiteResult::of_base(&baseline, context.blobs)?;

    // A file's role depends on the command, so the change is parsed again.
    let classified = classify(candidate.changes, base_tree, &base.results, context.settings)?;
    let pairing = classified.source.pairing();
    let change = ParsedChange::new(context.store, candidate.changes, &classified, &pairing);
    let results = test_project(context, executor, head_tree, &change, &base, read_findings)?;

    let found_no_tests = results.head.as_ref().is_some_and(|head| {
        head.results.is_readable() && head.results.tests.is_empty() && base.results.tests.is_empty()
    });
    if found_no_tests {
        return Ok(ProjectOutcome::HasNoTests);
    }
    Ok(ProjectOutcome::Tested { base_suite: base, results: Box::new(results) })
}
