//! The overseer, which looks at whether the repository is fit for a loop and writes a report.

use std::path::PathBuf;

use countersign_core::scope::Scope;
use countersign_core::task::{Grants, TaskFile};
use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::check::tests_pass;
use countersign_session::halt::{Halt, HaltScope};
use jiff::Timestamp;

use super::context::LoopContext;
use super::evidence::{ExitReason, Refusal};
use super::overseer_report::{
    FindingCounts, MAX_AGE, OverseerFinding, OverseerReport, Repo, SCHEMA_VERSION,
};
use super::own_files::write_json;
use super::policy::LoopPolicy;
use super::{history, lock};

/// Writes the report. The oracle runs only if there are `oracle_grants` and no kill switch is set.
pub(super) fn write_report(
    context: &LoopContext,
    oracle_grants: Option<Grants>,
    no_sandbox: bool,
) -> Result<OverseerReport> {
    let LoopContext { branches, policy, .. } = context;
    let head = branches.head()?;
    let switches = context.active_kill_switches();
    let mut findings: Vec<_> = switches.iter().map(kill_switch_finding).collect();
    let uncommitted = context.uncommitted_changes()?;
    findings.extend(check_uncommitted_changes(policy, &uncommitted)?);
    match oracle_grants {
        Some(grants) if switches.is_empty() => {
            findings.extend(check_oracle(context, grants, no_sandbox)?);
        }
        _ => findings.push(OverseerFinding::warning(
            "no_oracle_result",
            "the oracle was not run".into(),
            "Run `countersign loop oversee` with no kill switch set, and without --no-oracle.",
        )),
    }
    if lock::is_stale(&policy.lock) {
        findings.push(OverseerFinding::warning(
            "stale_lock",
            format!("{} is more than 90 minutes old", policy.lock.display()),
            "See whether a cycle hangs. If none runs, remove the file.",
        ));
    }
    let now = Timestamp::now();
    findings.extend(check_last_cycle(policy, now));

    let counts = FindingCounts::new(&findings, uncommitted.len());
    let root = policy.source.artifact_root().display().to_string();
    let report = OverseerReport {
        schema_version: SCHEMA_VERSION,
        emitted_at: now,
        repo: Repo { root, branch: branches.current()?, head },
        workflow_mode: counts.workflow_mode(),
        counts,
        halt_all: Halt::stopping(&policy.halt_files, HaltScope::LoopsOnly),
        findings,
    };
    write_json(&policy.overseer, &report)?;
    Ok(report)
}

fn kill_switch_finding(switch: &Refusal) -> OverseerFinding {
    let code = if switch.exit_reason == ExitReason::HaltAll { "halt_all" } else { "kill_switch" };
    OverseerFinding::block(code, switch.message.clone(), &switch.hint)
}

/// Reports the uncommitted changes to files that a producer would not be allowed to change.
fn check_uncommitted_changes(
    policy: &LoopPolicy,
    uncommitted: &[PathBuf],
) -> Result<Vec<OverseerFinding>> {
    let scope = Scope::new(&policy.allow, &policy.protect)?;
    let mut protected = Vec::new();
    let mut outside = Vec::new();
    for file in uncommitted {
        match file.strip_prefix(&policy.source.prefix) {
            Ok(in_project) if scope.protects(in_project) => protected.push(file),
            Ok(in_project) if scope.allows(in_project) => {}
            _ => outside.push(file),
        }
    }
    let mut findings = Vec::new();
    for (code, place, files) in [
        ("dirty_protected_path", "in a protected path", protected),
        ("dirty_outside_scope", "outside `allow_edit`", outside),
    ] {
        if !files.is_empty() {
            let files = list(files.iter().map(|file| file.display()), 10);
            let message = format!("there are uncommitted changes {place}: {files}");
            findings.push(OverseerFinding::block(code, message, "Commit or stash them."));
        }
    }
    Ok(findings)
}

fn check_oracle(
    context: &LoopContext,
    grants: Grants,
    no_sandbox: bool,
) -> Result<Option<OverseerFinding>> {
    let policy = &context.policy;
    let root = policy.source.artifact_root();
    let task = TaskFile {
        objective: Some("-".into()),
        artifact_root: Some(root.clone()),
        test: Some(policy.oracle.clone()),
        commands: Some(Vec::new()),
        sandbox: grants,
        ..TaskFile::default()
    };
    match tests_pass(&context.session.environment, task, &root, no_sandbox) {
        Ok(true) => Ok(None),
        Ok(false) => Ok(Some(OverseerFinding::block(
            "oracle_failing",
            format!("`{}` fails", policy.oracle),
            "Fix that first: a loop starts from a sound tree.",
        ))),
        Err(error) if error.code == Code::CommandCannotRun => {
            Ok(Some(OverseerFinding::warning("no_oracle_result", error.message, &error.hint)))
        }
        Err(error) => Err(error),
    }
}

/// Warns if the last cycle is recent, and failed with flaky tests.
fn check_last_cycle(policy: &LoopPolicy, now: Timestamp) -> Option<OverseerFinding> {
    let last = history::read(policy).pop()?;
    if !last.oracle_unreliable || now.duration_since(last.at) >= MAX_AGE {
        return None;
    }
    let id = last.slice_id;
    Some(OverseerFinding::warning(
        "oracle_unreliable",
        format!("the last cycle, on {id}, failed with an oracle that both passed and failed"),
        &format!("Fix the flaky tests, then run `countersign loop retry {id}`."),
    ))
}
