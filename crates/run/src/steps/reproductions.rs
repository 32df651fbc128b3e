//! Runs the reproductions of a REVISE on the work that it is about.

use std::time::Duration;

use countersign_core::Result;
use countersign_core::correction::Correction;
use countersign_core::packet::{Audit, Decision};
use countersign_core::reproduction::{MAX_REPRODUCTIONS, Reproduction};
use countersign_core::team::TeamRole;
use countersign_gates::{Revision, try_reproduction};

use crate::run::Run;

/// The reproductions of one audit, by what came of them.
#[derive(Default)]
pub(super) struct TriedReproductions {
    /// Those that have failed or hung, and so become gates.
    pub(super) confirmed: Vec<Reproduction>,
    /// Those that showed no fault, each as its finding, its command and its output.
    pub(super) unconfirmed: Vec<String>,
}

/// Runs each reproduction of `audit`, but for those that are `known` to fail on this very work.
pub(super) fn try_reproductions(
    run: &Run,
    audit: &Audit,
    known: &[Reproduction],
) -> Result<TriedReproductions> {
    let mut tried = TriedReproductions { confirmed: known.to_vec(), unconfirmed: Vec::new() };
    // A team runs those of its reviewers itself, as it decides on each finding by its kind.
    let is_for_team = run.setup.kind().team_role().is_some_and(|role| role != TeamRole::Builder);
    if audit.verdict != Decision::Revise || is_for_team {
        return Ok(tried);
    }
    let environment = &run.session.environment;
    let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
    let tree = &run.state().verdict_inputs()?.report.subject.tree;
    let commands = audit
        .findings
        .iter()
        .filter_map(|finding| Some((finding, finding.reproduction_command()?)));
    let suite_time = Duration::from_millis(run.setup.baseline.test_millis);
    for (finding, command) in commands.take(MAX_REPRODUCTIONS) {
        if tried.confirmed.iter().any(|known| known.command == command) {
            continue;
        }
        let revision = Revision { tree, commit: &run.workspace.store.kept(tree)? };
        let executor = run.workspace.executor(&announce)?;
        let trial = try_reproduction(&executor, revision, &command, suite_time)?;
        if trial.shows_a_fault() {
            tried.confirmed.push(Reproduction { command, trial });
        } else {
            tried.unconfirmed.push(format!("{}\n{command}\n{}", finding.evidence, trial.output));
        }
    }
    Ok(tried)
}

/// The audit that stands after the auditor has been asked again. That question was only about the
/// reproductions which showed no fault, so all other objections of the `first` stay.
pub(super) fn keep_other_findings(
    first: Audit,
    mut second: Audit,
    confirmed: &[Reproduction],
) -> Audit {
    let stands = |finding: &Correction| match finding.reproduction_command() {
        Some(command) => confirmed.iter().any(|known| known.command == command),
        None => true,
    };
    if !first.findings.iter().any(stands) {
        return second;
    }
    second.verdict = second.verdict.max(Decision::Revise);
    second.flags.extend(first.flags.into_iter().filter(|answer| !answer.justified));
    for finding in first.findings.into_iter().filter(stands) {
        if !second.findings.contains(&finding) {
            second.findings.push(finding);
        }
    }
    second
}
