//! Writes a run's gate report: the [`GateResults`] about the change, and the gates that are about
//! the run itself. A verdict cites this report, and a PASS needs every gate in it to have passed.

use std::time::Instant;

use countersign_core::action::{Action, DryRun};
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::flag::Flag;
use countersign_core::gate::{ChangeSummary, GateReport, GateType, Observation, Subject};
use countersign_core::task::GateSettings;
use countersign_core::text::list;
use countersign_core::{BlobStore, Digest, Result};

use crate::candidate::Candidate;
use crate::executor::sandboxed::SandboxExecutor;
use crate::pipeline::GateResults;
use crate::profiles::action::dry_run;
use crate::reading::files::manifest;

/// A gate names this many failures, and counts the rest.
const MAX_FAILURES: usize = 30;

/// What the gates are told about the run that a candidate belongs to.
pub struct RunFacts {
    pub subject: Subject,
    /// Why the worker and the supervisor count as one model, if they do.
    pub same_model: Option<String>,
    /// The worker and the supervisor, in words.
    pub parties: String,
    /// The task's holds that no person has resolved.
    pub open_holds: Vec<String>,
    /// The stored packets and replies that led to this candidate.
    pub receipts: Vec<Digest>,
    /// The failure to report if this very tree was turned down before.
    pub repetition: Option<Observation>,
    /// When the gates started on this candidate.
    pub started: Instant,
}

/// Each gate of a report, with what it observed.
type Gates = Vec<(GateType, Vec<Observation>)>;

/// Makes the report. If every gate passes and the task has an outside action, this also makes the
/// action's dry run.
pub fn write_gate_report(
    results: GateResults,
    candidate: Candidate,
    facts: RunFacts,
    executor: &SandboxExecutor,
    blobs: &dyn BlobStore,
) -> Result<GateReport> {
    let run_dry_run = |action: &Action| dry_run(executor, action, candidate, blobs);
    make_report(results, candidate, facts, executor.launcher.settings, blobs, run_dry_run)
}

/// The part of [`write_gate_report`] that needs no real sandbox.
fn make_report(
    results: GateResults,
    candidate: Candidate,
    facts: RunFacts,
    settings: &GateSettings,
    blobs: &dyn BlobStore,
    run_dry_run: impl FnOnce(&Action) -> Result<DryRun>,
) -> Result<GateReport> {
    let (mut gates, change) = list_gates(&results, candidate, &facts, settings, blobs)?;

    let mut action_dry_run = None;
    if let Some(action) = &settings.action
        && gates.iter().flat_map(|(_, observations)| observations).all(|seen| seen.passed)
    {
        let run = run_dry_run(action)?;
        let text = format!(
            "the content to {} on {} has the SHA-256 {}",
            action.name, action.account, run.content_sha256
        );
        gates.push(gate(GateType::ActionContent, Vec::new(), text));
        action_dry_run = Some(run);
    }

    let flags = results.integrity.flags().map(|(id, finding)| Flag::of(id, finding)).collect();
    Ok(GateReport {
        millis: facts.started.elapsed().as_millis() as u64,
        integrity: results.integrity,
        images: results.deliverables.images,
        research: results.deliverables.research,
        dry_run: action_dry_run,
        ..GateReport::new(facts.subject, gates, flags, change, results.reused_cache)
    })
}

/// Every gate but the action's, in the report's order. The diff and the list of changed files are
/// stored on the way, and the returned summary refers to the diff.
fn list_gates(
    results: &GateResults,
    candidate: Candidate,
    facts: &RunFacts,
    settings: &GateSettings,
    blobs: &dyn BlobStore,
) -> Result<(Gates, ChangeSummary)> {
    let integrity = &results.integrity;
    let checksums = manifest(candidate.changes);
    let checksums = blobs.put("the list of changed files", checksums.as_bytes())?;
    let change = summarize_change(candidate, blobs)?;
    let observations = results.command_observations.iter().chain(&results.check_observations);
    let mut evidence: Vec<&Digest> = observations.filter_map(|seen| seen.blob.as_ref()).collect();
    evidence.extend(&facts.receipts);
    evidence.extend([&checksums, &change.diff_sha256]);

    let mut gates = vec![
        role_separation_gate(facts),
        change_gate(&change, integrity),
        gate(GateType::AllowedPaths, results.outside_scope.clone(), "every change is in scope"),
        findings_gate(GateType::ProtectedPaths, integrity, "no protected path changed".to_owned()),
    ];
    gates.extend(command_gates(results, settings));
    let required = format!("all {} required file(s) exist", settings.required_files.len());
    gates.extend([
        test_integrity_gate(results),
        findings_gate(GateType::RequiredFiles, integrity, required),
        markers_gate(results, settings),
        hashes_gate(candidate, integrity, &checksums),
        evidence_gate(&evidence, blobs),
        holds_gate(facts, settings),
    ]);
    if let Some(failure) = &facts.repetition {
        gates.push((GateType::Progress, vec![failure.clone()]));
    }
    for (kind, observations) in &results.deliverables.gates {
        gates.push((*kind, shortened(observations.clone())));
    }
    Ok((gates, change))
}

fn summarize_change(candidate: Candidate, blobs: &dyn BlobStore) -> Result<ChangeSummary> {
    let changes = candidate.changes;
    let mut files = Vec::new();
    let mut binary_files = Vec::new();
    for file in &changes.list {
        files.push(file.path.display().to_string());
        if changes.is_binary(file) {
            binary_files.push(file.path.display().to_string());
        }
    }
    let diff = changes.diff.as_bytes();
    let diff_sha256 = blobs.put("the diff", diff)?;
    Ok(ChangeSummary { files, binary_files, diff_sha256, diff_bytes: diff.len() })
}

fn role_separation_gate(facts: &RunFacts) -> (GateType, Vec<Observation>) {
    let mut failures = Vec::new();
    if let Some(why) = &facts.same_model {
        let text = format!("the worker and the supervisor are the same model: {why}");
        failures.push(Observation::fail(&facts.parties, text, "Another model must do the work."));
    }
    gate(GateType::RoleSeparation, failures, format!("{} differ", facts.parties))
}

fn change_gate(change: &ChangeSummary, integrity: &Integrity) -> (GateType, Vec<Observation>) {
    let mut observations = observe_findings(GateType::Change, integrity);
    if change.files.is_empty() {
        observations.push(Observation::fail(
            ".",
            "no file was changed",
            "Make the change in the workspace (ignored files do not count), or answer `blocked`.",
        ));
    }
    gate(GateType::Change, observations, format!("{} file(s) changed", change.files.len()))
}

/// One gate for each run of a command. The failed tests are named beside the first test command
/// that failed.
fn command_gates(results: &GateResults, settings: &GateSettings) -> Gates {
    let integrity = &results.integrity;
    let mut test_commands = Vec::from_iter(settings.test.iter().map(ToString::to_string));
    test_commands.extend(integrity.projects.iter().map(|project| project.test.clone()));
    let mut failed_tests = observe_findings(GateType::Command, integrity);
    let mut gates = Vec::new();
    for command in &results.command_observations {
        let mut observations = vec![command.clone()];
        if !command.passed && test_commands.contains(&command.artifact) {
            observations.append(&mut failed_tests);
        }
        gates.push((GateType::Command, shortened(observations)));
    }
    gates
}

fn test_integrity_gate(results: &GateResults) -> (GateType, Vec<Observation>) {
    let integrity = &results.integrity;
    let mut proved = String::new();
    if let Some(head) = integrity.head.as_ref().filter(|head| !head.runners.is_empty()) {
        proved = format!(
            "{} tests passed, {} failed and {} were skipped; ",
            head.passed, head.failed, head.skipped
        );
    }
    if integrity.ran.is_empty() {
        proved += "no check that runs tests could be made";
    } else {
        proved += &format!("these checks ran: {}", list(&integrity.ran, 10));
    }
    let (kind, mut observations) = findings_gate(GateType::TestIntegrity, integrity, proved);
    observations.extend_from_slice(&results.check_observations);
    (kind, observations)
}

fn markers_gate(results: &GateResults, settings: &GateSettings) -> (GateType, Vec<Observation>) {
    let proved = if settings.markers.is_empty() {
        "no markers are looked for"
    } else {
        "no added line is marked as unfinished"
    };
    gate(GateType::UnfinishedMarkers, results.unfinished_lines.clone(), proved)
}

/// The gate that says that what was tested is the tree that will be signed.
fn hashes_gate(
    candidate: Candidate,
    integrity: &Integrity,
    checksums: &Digest,
) -> (GateType, Vec<Observation>) {
    let mut proved = format!("the files tested are those of tree {}", candidate.revision.tree);
    let rewritten = &candidate.baseline.rewritten;
    if !rewritten.is_empty() {
        proved +=
            &format!(", but that the commands rewrite {}, as on the base", list(rewritten, 10));
    }
    let (kind, mut observations) = findings_gate(GateType::Hashes, integrity, proved);
    observations[0].blob = Some(checksums.clone());
    (kind, observations)
}

/// The gate that reads each piece of stored `evidence` back.
fn evidence_gate(evidence: &[&Digest], blobs: &dyn BlobStore) -> (GateType, Vec<Observation>) {
    let mut failures = Vec::new();
    for digest in evidence {
        if blobs.get(digest).is_err() {
            failures.push(Observation::fail(
                format!("blobs/{digest}"),
                "this receipt is missing or changed",
                "Nothing in the workspace fixes this: answer `blocked`.",
            ));
        }
    }
    let proved = format!("all {} stored receipts match their digests", evidence.len());
    gate(GateType::EvidenceRefs, failures, proved)
}

fn holds_gate(facts: &RunFacts, settings: &GateSettings) -> (GateType, Vec<Observation>) {
    // With an outside action, the holds stop the action and not the verdict.
    if settings.action.is_some() {
        let text = "the holds are left to the action's own row";
        return gate(GateType::HumanHolds, Vec::new(), text);
    }
    let mut failures = Vec::new();
    for hold in &facts.open_holds {
        let text = "no person has resolved this hold";
        failures.push(Observation::fail(hold, text, "A person must resolve it."));
    }
    let proved = format!("all {} hold(s) are resolved", settings.holds.len());
    gate(GateType::HumanHolds, failures, proved)
}

/// The gate in which a finding of `rule` is reported.
fn gate_of(rule: Rule) -> GateType {
    match rule {
        Rule::TestFailed | Rule::CommandFailed => GateType::Command,
        Rule::UntestableChange | Rule::CredentialAdded => GateType::Change,
        Rule::ProtectedPath => GateType::ProtectedPaths,
        Rule::RequiredFile => GateType::RequiredFiles,
        Rule::FilesAltered => GateType::Hashes,
        _ => GateType::TestIntegrity,
    }
}

/// A gate that consists of the findings that belong to it.
fn findings_gate(
    kind: GateType,
    integrity: &Integrity,
    proved: String,
) -> (GateType, Vec<Observation>) {
    gate(kind, observe_findings(kind, integrity), proved)
}

/// The findings that belong to the gate `kind`, as its observations.
fn observe_findings(kind: GateType, integrity: &Integrity) -> Vec<Observation> {
    let is_about_tests = matches!(kind, GateType::TestIntegrity | GateType::Command);
    let mut observations = Vec::new();
    for finding in &integrity.findings {
        let Finding { level, rule, path, message, correction, .. } = finding;
        // A failed command has an observation already, with its log.
        if gate_of(*rule) != kind || *rule == Rule::CommandFailed {
            continue;
        }
        if *level == Level::Fail {
            let place = if is_about_tests { finding.place() } else { path.clone() };
            observations.push(Observation::fail(place, message, correction));
        } else if !is_about_tests {
            // A gate about files must not claim that all is well if a waiver has lifted a finding.
            observations.push(Observation::pass(path, message));
        }
    }
    observations
}

/// A gate with `observations`. If there are none, it passes and says what it has `proved`.
fn gate(
    kind: GateType,
    observations: Vec<Observation>,
    proved: impl Into<String>,
) -> (GateType, Vec<Observation>) {
    if observations.is_empty() {
        return (kind, vec![Observation::pass(".", proved)]);
    }
    (kind, shortened(observations))
}

/// Replaces the end of a failed gate's long list with one failure that names the places.
fn shortened(mut observations: Vec<Observation>) -> Vec<Observation> {
    if observations.len() > MAX_FAILURES && observations.iter().any(|seen| !seen.passed) {
        let rest = observations.split_off(MAX_FAILURES);
        let places = list(rest.iter().map(|seen| &seen.artifact), 20);
        let summary = Observation::fail(places, "these fail in the same way", "Fix them likewise.");
        observations.push(summary);
    }
    observations
}

#[cfg(test)]
#[path = "gate_report_tests.rs"]
mod tests;
