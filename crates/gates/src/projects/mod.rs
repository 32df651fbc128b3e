//! Tests every project that a change touches. The task's test command is one project's; a second
//! language, a sibling folder or a package of a monorepo gets the command that is detected for it.
//!
//! 1. `touched` finds the projects of the changed files, with `finder`, and the projects that use
//!    those, with `dependents`.
//! 2. `coverage` says which of them the commands that have run were able to test.
//! 3. `testing` tests each of the others in a copy of its own.
//! 4. Changed code that is still not covered gets one of the `findings`.

pub(crate) mod changed_file;
mod command_coverage;
mod coverage;
mod dependents;
mod finder;
mod findings;
mod manifests;
mod project;
mod testing;
#[cfg(test)]
mod tests;
mod touched;

use countersign_core::Result;
use countersign_core::finding::{Finding, ProjectTests};

use self::coverage::Coverage;
pub use self::coverage::runs_tests;
use self::project::TouchedProject;
use self::testing::{ProjectOutcome, test_in_own_copy};
use self::touched::{TouchedCode, find_touched_code};
use crate::candidate::GateContext;
use crate::checks::lines_not_run::restate_for_all_projects;
use crate::executor::sandboxed::SandboxExecutor;
use crate::project_tests::ProjectResults;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// One change has at most this many further projects tested.
const MAX_PROJECTS: usize = 25;

/// Tests the touched projects that the task's own commands did not cover, and flags the changed
/// code that no command covers. Everything is added to `results`, which are the own commands'.
pub(crate) fn test_other_projects(
    context: GateContext,
    executor: &SandboxExecutor,
    [base, head]: [&Tree; 2],
    base_suite: &SuiteResult,
    read_findings: &[Finding],
    results: &mut ProjectResults,
) -> Result<()> {
    let settings = context.settings;
    if settings.test.is_none() && settings.has_other_gates() {
        tracing::debug!("the task has other gates and no test command, so no project is tested");
        return Ok(());
    }
    let changes = context.candidate.changes;
    let TouchedCode { projects, mut loose_files, unreadable_policies } =
        find_touched_code(base, head, changes, settings, executor.launcher.host)?;
    for (file, reason) in unreadable_policies {
        results.integrity.findings.push(findings::unreadable_policy(&file, &reason));
    }
    let mut coverage = Coverage::of_task(base, settings, &both_suites(base_suite, results))?;

    for project in projects {
        let folder = &project.folder;
        if coverage.covers_project(&project, head)? {
            tracing::debug!(?folder, "the project is covered already");
            loose_files.extend(project.files_in_inner_packages(head));
            continue;
        }
        let outcome = if !project.may_have_tests(base)? && !project.may_have_tests(head)? {
            ProjectOutcome::HasNoTests
        } else if results.integrity.projects.len() < MAX_PROJECTS {
            test_in_own_copy(context, executor, &project, [base, head], read_findings)?
        } else {
            ProjectOutcome::CannotRun(format!("only {MAX_PROJECTS} projects are tested at once"))
        };
        match outcome {
            ProjectOutcome::Tested { base_suite, results: tested } => {
                coverage.add_project(base, &project, &both_suites(&base_suite, &tested))?;
                loose_files.extend(project.files_in_inner_packages(head));
                add_project_results(results, base, &project, *tested);
            }
            ProjectOutcome::HasNoTests => {
                tracing::debug!(?folder, "the project has no tests");
                if !project.is_dependent {
                    loose_files.extend(project.files);
                }
            }
            // Without a manifest it may be no project at all, but a part of the one around it.
            ProjectOutcome::CannotRun(_) if coverage.covers_as_plain_folder(&project, head)? => {
                tracing::debug!(?folder, "its command cannot run, but others cover its files");
            }
            ProjectOutcome::CannotRun(reason) => {
                results.integrity.findings.push(findings::cannot_be_tested(&project, &reason));
            }
        }
    }

    if !results.integrity.projects.is_empty() {
        restate_for_all_projects(context, &mut results.integrity, results.lines.clone());
    }
    if !settings.no_tests {
        let uncovered = coverage.uncovered_code(loose_files, head)?;
        if !uncovered.is_empty() {
            results.integrity.findings.push(findings::not_covered(&uncovered));
        }
    }
    Ok(())
}

/// A test command's results on the base and on the candidate, or none if it did not run.
fn both_suites<'a>(base: &'a SuiteResult, results: &'a ProjectResults) -> Vec<&'a SuiteResult> {
    match &results.head {
        Some(head) => vec![base, head],
        None => Vec::new(),
    }
}

/// Adds `tested`, which are the results of a further project, to those of the task's own.
fn add_project_results(
    results: &mut ProjectResults,
    base: &Tree,
    project: &TouchedProject,
    tested: ProjectResults,
) {
    let folder = base.store.relative(&project.folder).display().to_string();
    let summary = ProjectTests {
        folder: if folder.is_empty() { ".".into() } else { folder },
        test: project.command.to_string(),
        base_tests: tested.integrity.base.clone(),
        head_tests: tested.integrity.head.clone(),
    };
    results.integrity.add_project(summary, tested.integrity);
    results.command_observations.extend(tested.command_observations);
    results.check_observations.extend(tested.check_observations);
    results.superseded.extend(tested.superseded);
    results.lines.merge(tested.lines);
}
