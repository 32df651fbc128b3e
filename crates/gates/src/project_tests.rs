//! Tests one project of a change: first its commands, and then the checks that test its tests.

use std::hash::{BuildHasher, RandomState};

use countersign_core::Result;
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::gate::Observation;
use countersign_runners::{LinesRequest, MeasuredLines, TestId};

use crate::candidate::GateContext;
use crate::checks::CHECKS;
use crate::checks::check::CheckInput;
use crate::checks::lines_not_run::ChangedCode;
use crate::checks::outcomes::{CheckResults, Obstacle, run_checks, skip_checks};
use crate::commands::{AllowedFailures, run_commands};
use crate::comparison::differences::Comparison;
use crate::comparison::original_tests::run_original_tests;
use crate::executor::TestExecutor;
use crate::executor::sandboxed::SandboxExecutor;
use crate::reading::parsed::ParsedChange;
use crate::suite::SuiteResult;
use crate::tree::Tree;
use crate::withheld::{count_skipped, explain_failed_commands, flag_untested};

/// What the commands and the checks found in one project.
pub(crate) struct ProjectResults {
    pub(crate) integrity: Integrity,
    /// One for each time that a command was run on the candidate.
    pub(crate) command_observations: Vec<Observation>,
    pub(crate) check_observations: Vec<Observation>,
    /// Findings from reading the change that running the tests has answered.
    pub(crate) superseded: Vec<Finding>,
    /// The commands could use build output that the base or an earlier candidate had left.
    pub(crate) reused_cache: bool,
    /// A failure was allowed because of one on the base that may have had another cause. A cached
    /// result of the base is then not good enough.
    pub(crate) needs_fresh_base: bool,
    /// The test command's results on the candidate, if it ran.
    pub(crate) head: Option<SuiteResult>,
    /// What is known of the changed lines.
    pub(crate) lines: MeasuredLines,
    /// The tests that fail on both sides without the user having accepted that.
    failing_on_both: Vec<TestId>,
}

/// Tests the project whose commands are in `context.settings`, and flags the tests that the sandbox
/// may have kept from judging the change. `base` is how its tests did on the base.
pub(crate) fn test_project(
    context: GateContext,
    executor: &SandboxExecutor,
    head_tree: &Tree,
    change: &ParsedChange,
    base: &SuiteResult,
    read_findings: &[Finding],
) -> Result<ProjectResults> {
    let mut results = run_commands_and_checks(context, executor, change, base, read_findings)?;
    let integrity = &mut results.integrity;
    explain_failed_commands(executor, head_tree, &mut integrity.findings)?;
    if let Some(head) = &results.head {
        let failing = &results.failing_on_both;
        integrity.findings.extend(flag_untested(executor, head_tree, base, head, failing)?);
        integrity.skipped_tests = count_skipped(base, head);
    }
    Ok(results)
}

/// The part of [`test_project`] that needs no real sandbox.
pub(crate) fn run_commands_and_checks(
    context: GateContext,
    executor: &dyn TestExecutor,
    change: &ParsedChange,
    base: &SuiteResult,
    read_findings: &[Finding],
) -> Result<ProjectResults> {
    let candidate = context.candidate;
    let known = &context.settings.known_failures;
    let allowed = AllowedFailures { base, known, base_failures: candidate.policy.base_failures };
    let watched = LinesRequest { files: ChangedCode::of(change).watched, is_own_run: false };
    let commands = run_commands(context, executor, &allowed, &watched)?;

    let checks = match &commands.tests {
        None => skip_checks(CHECKS, &candidate, Obstacle::TestsDidNotRun),
        Some(_) if commands.has_failed_command() => {
            skip_checks(CHECKS, &candidate, Obstacle::CommandFailed)
        }
        Some(head) => test_the_tests(context, executor, change, base, head, read_findings)?,
    };

    let mut needs_fresh_base = (commands.findings.iter())
        .any(|finding| finding.rule == Rule::CommandFailed && finding.level == Level::Flag);
    let mut failing_on_both = Vec::new();
    let mut integrity = checks.integrity;
    integrity.findings = [commands.findings, integrity.findings].concat();
    let mut lines = checks.lines;
    if let Some(head) = &commands.tests {
        if lines.files.is_empty() {
            // No check was made, but another project must not say that these lines did not run.
            lines = head.results.lines.clone();
        }
        needs_fresh_base |= allowed.failure_differs(head);
        failing_on_both = allowed.untested(head);
        integrity.base = Some(base.results.tally());
        integrity.head = Some(head.results.tally());
        (integrity.changes, integrity.more_changes) = head.results.changes_from(&base.results);
    }
    Ok(ProjectResults {
        integrity,
        command_observations: commands.observations,
        check_observations: checks.observations,
        superseded: checks.superseded,
        reused_cache: commands.reused_cache,
        needs_fresh_base,
        head: commands.tests,
        lines,
        failing_on_both,
    })
}

/// Gathers what the checks need, and runs them.
fn test_the_tests(
    context: GateContext,
    executor: &dyn TestExecutor,
    change: &ParsedChange,
    base: &SuiteResult,
    head: &SuiteResult,
    read_findings: &[Finding],
) -> Result<CheckResults> {
    let originals = &run_original_tests(context, executor, change, base, head)?;
    let evaded_failure = context.candidate.policy.evaded_failure;
    let differences = &Comparison::new(base, head, originals, change, evaded_failure).differences();
    // The standard library seeds each `RandomState` from the operating system.
    let seed = RandomState::new().hash_one("seed") as u32;
    let input =
        CheckInput { context, change, read_findings, base, head, originals, differences, seed };
    let mut results = run_checks(CHECKS, &input, executor)?;
    // That no check has anything to show is a result too.
    results.integrity.proof.get_or_insert_default();
    Ok(results)
}
