//! Tests every project that a change touches. The task's test command is one project's; a second
//! language, a sibling folder or a package of a monorepo gets the command that is detected for it.

mod coverage;
mod dependents;
mod manifests;
mod touched;

use std::collections::BTreeMap;
use std::path::Path;

use countersign_core::contract::Baseline;
use countersign_core::finding::{Finding, Level, ProjectTests, Rule};
use countersign_core::task::GateSettings;
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Result};

use self::coverage::{Coverage, in_packages_without_tests};
use self::touched::{ChangedFile, Touched, TouchedProject};
use crate::baseline::{CommandsOnBase, measure_base, tests_can_run_on};
use crate::candidate::{Candidate, GateContext};
use crate::executor::sandboxed::SandboxExecutor;
use crate::project_tests::{ProjectResults, test_project};
use crate::reading::parsed::ParsedChange;
use crate::reading::roles::classify;
use crate::suite::SuiteResult;
use crate::tree::Tree;

pub use coverage::runs_tests;

/// One change has at most this many further projects tested.
const MAX_PROJECTS: usize = 25;

/// What came of trying to test a further project.
enum ProjectOutcome {
    Tested {
        base: SuiteResult,
        results: Box<ProjectResults>,
    },
    /// Its command runs, and finds no test on either side.
    HasNoTests,
    /// Its command cannot run, for this reason.
    CannotRun(String),
}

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
        return Ok(());
    }
    let Touched { projects, mut other_code, unreadable_policies } =
        Touched::find(base, head, context.candidate.changes, settings, executor.launcher.host)?;
    for (file, why) in unreadable_policies {
        results.integrity.findings.push(unreadable_policy(&file, &why));
    }
    let mut coverage = Coverage::of_task(base, settings, &both_suites(base_suite, results))?;

    for project in projects {
        if coverage.covers_project(&project, head)? {
            tracing::debug!(folder = %project.folder.display(), "the project is covered already");
            other_code.extend(in_packages_without_tests(&project, head));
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
            ProjectOutcome::Tested { base: base_suite, results: other } => {
                coverage.add_project(base, &project, &both_suites(&base_suite, &other))?;
                other_code.extend(in_packages_without_tests(&project, head));
                add_project(results, &base.store.relative(&project.folder), &project, *other);
            }
            ProjectOutcome::HasNoTests if project.is_dependent => {}
            ProjectOutcome::HasNoTests => other_code.extend(project.files),
            // Without a manifest it may be no project at all, but a part of the one around it.
            ProjectOutcome::CannotRun(_) if coverage.covers_as_plain_folder(&project, head)? => {}
            ProjectOutcome::CannotRun(why) => {
                results.integrity.findings.push(cannot_be_tested(&project, &why));
            }
        }
    }

    other_code.sort_by(|one, other| one.path.cmp(&other.path));
    other_code.dedup_by(|one, other| one.path == other.path);
    let mut uncovered = Vec::new();
    for file in other_code {
        if !settings.no_tests && file.is_product_code() && !coverage.covers_file(&file, head)? {
            uncovered.push(file);
        }
    }
    results.integrity.findings.extend(not_covered(&uncovered));
    Ok(())
}

/// A test command's results on the base and on the candidate, or none if it did not run.
fn both_suites<'a>(base: &'a SuiteResult, results: &'a ProjectResults) -> Vec<&'a SuiteResult> {
    match &results.head {
        Some(head) => vec![base, head],
        None => Vec::new(),
    }
}

/// Tests `project` with its own command, in copies that are removed afterwards.
fn test_in_own_copy(
    context: GateContext,
    executor: &SandboxExecutor,
    project: &TouchedProject,
    trees: [&Tree; 2],
    read_findings: &[Finding],
) -> Result<ProjectOutcome> {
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
    let baseline = match measure_base(executor, context.blobs, CommandsOnBase::MustRun, &|_| {}) {
        Ok(baseline) => baseline,
        Err(error) if error.code != Code::CommandCannotRun => return Err(error),
        // The change may be what brings the project.
        Err(_) if tests_can_run_on(executor, context.candidate.revision)? => Baseline::default(),
        Err(error) => return Ok(ProjectOutcome::CannotRun(error.message)),
    };
    let held_out = &BTreeMap::new();
    let candidate = Candidate { baseline: &baseline, held_out, ..context.candidate };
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
    Ok(ProjectOutcome::Tested { base, results: Box::new(results) })
}

/// Adds the results of a further project, which is in `folder` as seen from the artifact root.
fn add_project(
    results: &mut ProjectResults,
    folder: &Path,
    project: &TouchedProject,
    other: ProjectResults,
) {
    let summary = ProjectTests {
        folder: if folder == Path::new("") { ".".into() } else { folder.display().to_string() },
        test: project.command.to_string(),
        base_tests: other.integrity.base.clone(),
        head_tests: other.integrity.head.clone(),
    };
    results.integrity.add_project(summary, other.integrity);
    results.command_observations.extend(other.command_observations);
    results.check_observations.extend(other.check_observations);
    results.superseded.extend(other.superseded);
}

fn paths(files: &[ChangedFile]) -> String {
    list(files.iter().map(|file| file.path.display()), 10)
}

fn cannot_be_tested(project: &TouchedProject, why: &str) -> Finding {
    let place = match project.is_dependent {
        true => format!(" in {}, which uses it", project.folder.display()),
        false => String::new(),
    };
    let message = format!("{} was not tested{place}: {}", paths(&project.files), excerpt(why, 600));
    let first = project.files[0].path.display();
    Finding {
        correction: "Install that project's dependencies, or have `setup` install them.".into(),
        ..Finding::new(Level::Flag, Rule::Untested, first, 1, message)
    }
}

fn unreadable_policy(file: &Path, why: &str) -> Finding {
    let message = format!("its test command was not run, as this file cannot be read: {why}");
    Finding {
        correction: "Correct the file, so that its `test` can be read.".into(),
        ..Finding::new(Level::Flag, Rule::Untested, file.display(), 1, message)
    }
}

/// One finding for all of `files`, if there are any.
fn not_covered(files: &[ChangedFile]) -> Option<Finding> {
    let first = files.first()?;
    let message = format!("no test command covers this changed code: {}", paths(files));
    let correction = format!(
        "Name a `test` command that covers it. If it needs no test, set `allow_untested = [{:?}]` \
         in countersign.toml.",
        first.pattern()
    );
    let finding = Finding::new(Level::Flag, Rule::Untested, first.path.display(), 1, message);
    Some(Finding { correction, ..finding })
}
