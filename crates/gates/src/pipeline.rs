//! The one way through the gates, for `check` and for every kind of run. What differs between those
//! is in the candidate's [`GatePolicy`].

use countersign_core::contract::Baseline;
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::proof::Proof;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::GateSettings;
use countersign_core::{BlobStore, Result};
use countersign_runners::TestResults;
use countersign_sandbox::Secrets;
use countersign_workspace::Changes;

use crate::candidate::{Candidate, GateContext, Revision};
use crate::checks::is_about_proof;
use crate::commands::fails_a_command;
use crate::commands::original_scripts::run_original_scripts;
use crate::dependency_changes::judge_dependency_changes;
use crate::executor::sandboxed::SandboxExecutor;
use crate::findings::finish_findings;
use crate::fixed_test_needed::missing_fixed_test;
use crate::ignored_files::explain_missing_output;
use crate::profiles::{DeliverableResults, judge_deliverables};
use crate::project_tests::test_project;
use crate::projects::test_other_projects;
use crate::proof_time::ProofTime;
use crate::reading::parsed::ParsedChange;
use crate::reading::roles::classify;
use crate::reading::{files, markers, read_change};
use crate::reproductions::gate_on_reproductions;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// Everything that the gates found about a candidate. `check` reports `integrity`, and a run turns
/// all of it into a [gate report](crate::gate_report).
pub struct GateResults {
    pub integrity: Integrity,
    /// A failure was allowed because of one on the base that may have had another cause. If the
    /// base's results came from a cache, they must be measured again.
    pub needs_fresh_base: bool,
    pub(crate) command_observations: Vec<Observation>,
    pub(crate) check_observations: Vec<Observation>,
    pub(crate) outside_scope: Vec<Observation>,
    pub(crate) unfinished_lines: Vec<Observation>,
    pub(crate) deliverables: DeliverableResults,
    pub(crate) reused_cache: bool,
    /// The test command's results on the candidate, if it ran.
    pub(crate) head: Option<SuiteResult>,
}

impl GateResults {
    /// The candidate's results, for a later check that has it as its base. It is `None` unless they
    /// are just what measuring that base would give: every command passed at once, with no output
    /// of another tree, and rewrote no file. `own_base` is the baseline that the gates were given.
    pub fn as_baseline(
        &self,
        own_base: &Baseline,
        blobs: &dyn BlobStore,
    ) -> Result<Option<Baseline>> {
        let Some(head) = &self.head else { return Ok(None) };
        let is_doubtful = |finding: &Finding| {
            finding.level == Level::Fail
                || matches!(
                    finding.rule,
                    Rule::CommandFailed | Rule::FlakyTest | Rule::FilesAltered
                )
        };
        let is_sound = head.exited_zero
            && head.flaky.is_empty()
            && !head.results.has_failures()
            && self.command_observations.iter().all(|command| command.exit_code == Some(0))
            && !self.reused_cache
            && own_base.rewritten.is_empty()
            && !self.integrity.findings.iter().any(is_doubtful);
        if !is_sound {
            return Ok(None);
        }
        Ok(Some(Baseline {
            tests_passed: Some(true),
            test_millis: head.millis,
            results: Some(head.store(blobs)?),
            ..Baseline::default()
        }))
    }
}

/// Runs the gates on a candidate.
pub fn run_gates(
    candidate: Candidate,
    executor: &SandboxExecutor,
    limits: &Limits,
    blobs: &dyn BlobStore,
) -> Result<GateResults> {
    let store = executor.store;
    let settings = executor.launcher.settings;
    let Candidate { revision, changes, policy, .. } = candidate;
    let base = Revision::of_base(executor.base);
    let proof_time = &ProofTime::new(settings, candidate.baseline);
    let context = GateContext { candidate, base, settings, store, blobs, proof_time };
    let base_listing = store.listing(base.tree)?;
    let base_tree = &Tree::new(store, base.tree, &base_listing);
    let head_listing = store.listing(revision.tree)?;
    let head_tree = &Tree::new(store, revision.tree, &head_listing);
    let base_suite = &SuiteResult::of_base(candidate.baseline, blobs)?;

    // Read the change.
    let classified = classify(changes, base_tree, &base_suite.results, settings)?;
    let pairing = classified.source.pairing();
    let change = &ParsedChange::new(store, changes, &classified, &pairing);
    let secrets = &executor.launcher.host.secrets;
    let mut read_findings = read_change(change, base_tree, settings, policy, secrets)?;
    read_findings.extend(files::missing_files(store, revision.tree, settings)?);
    read_findings.extend_from_slice(candidate.earlier_findings);

    // Run the task's commands and the checks, and then those of the other touched projects.
    let mut results =
        test_project(context, executor, head_tree, change, base_suite, &read_findings)?;
    let findings = &mut results.integrity.findings;
    let about_scripts = run_original_scripts(context, executor, base_tree, change, findings)?;
    findings.extend(about_scripts);
    findings.extend(explain_missing_output(context, executor, findings)?);
    findings.extend(judge_dependency_changes(changes, settings, &executor.base.borrowed));
    let trees = [base_tree, head_tree];
    test_other_projects(context, executor, trees, base_suite, &read_findings, &mut results)?;

    let mut integrity = results.integrity;
    if !integrity.findings.iter().any(fails_a_command) {
        gate_on_reproductions(executor, &candidate, &mut integrity)?;
        let (proof, edits) = (integrity.proof.as_ref(), &change.source.edits);
        integrity.findings.extend(missing_fixed_test(
            proof,
            policy.behaviour_change,
            edits,
            settings,
        ));
    }
    // Images and claims are not shown by tests, so an empty proof would only mislead.
    integrity.proof.take_if(|proof| settings.has_other_gates() && *proof == Proof::default());
    let mut findings = remaining_guesses(read_findings, &results.superseded, &integrity);
    findings.append(&mut integrity.findings);
    integrity.findings = finish_findings(findings, change, &base_suite.results, settings, policy);
    Ok(GateResults {
        integrity,
        needs_fresh_base: results.needs_fresh_base,
        command_observations: results.command_observations,
        check_observations: results.check_observations,
        outside_scope: files::outside_scope(changes, settings, policy)?,
        unfinished_lines: markers::unfinished_lines(changes, &settings.markers),
        deliverables: judge_deliverables(context, limits)?,
        reused_cache: results.reused_cache,
        head: results.head,
    })
}

/// Only the first stage of [`run_gates`], for `check --static`. It starts no command.
pub fn run_static_gates(
    changes: &Changes,
    base: &Tree,
    settings: &GateSettings,
    policy: &GatePolicy,
    secrets: &Secrets,
    earlier_findings: &[Finding],
) -> Result<Integrity> {
    let classified = classify(changes, base, &TestResults::default(), settings)?;
    let pairing = classified.source.pairing();
    let change = &ParsedChange::new(base.store, changes, &classified, &pairing);
    let mut findings = read_change(change, base, settings, policy, secrets)?;
    findings.extend_from_slice(earlier_findings);
    let findings = finish_findings(findings, change, &TestResults::default(), settings, policy);
    Ok(Integrity { findings, ..Integrity::default() })
}

/// The findings from reading the change that still stand, now that the tests have been run.
fn remaining_guesses(
    mut read_findings: Vec<Finding>,
    superseded: &[Finding],
    tested: &Integrity,
) -> Vec<Finding> {
    read_findings.retain(|finding| !superseded.contains(finding));
    let is_all_proved = !tested.ran.is_empty()
        && tested.skipped.iter().all(|skipped| is_about_proof(&skipped.check))
        && tested
            .findings
            .iter()
            .all(|finding| finding.level == Level::Note || finding.rule.is_about_proof());
    for finding in &mut read_findings {
        if is_all_proved && finding.rule == Rule::TestSetupChanged {
            finding.excuse("the same tests run, and can still fail");
        }
    }
    read_findings
}

#[cfg(test)]
#[path = "pipeline_tests.rs"]
mod tests;
