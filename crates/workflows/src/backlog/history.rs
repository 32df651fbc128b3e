//! The history file, which says how earlier cycles ended in one line of JSON each.
//!
//! Other programs may write to the same file, so lines that are not ours are passed over. Each of
//! our lines also goes into the loop's signed `record`.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use countersign_core::finding::Rule;
use countersign_core::state::RunState;
use countersign_core::text::shorten;
use countersign_core::{IoContext, Result};
use countersign_run::Run;

use super::context::LoopContext;
use super::entries::BacklogEntry;
use super::evidence::{CycleEvidence, ExitReason};
use super::history_line::HistoryLine;
use super::own_files::create_parent_dir;
use super::policy::LoopPolicy;
use super::record::{self, LoopEvent};

/// Reads our lines of the history file, the oldest first.
pub(super) fn read(policy: &LoopPolicy) -> Vec<HistoryLine> {
    let bytes = fs::read(&policy.history).unwrap_or_else(|error| {
        tracing::debug!(path = %policy.history.display(), %error, "no history is read");
        Vec::new()
    });
    let lines = bytes.split(|byte| *byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// Adds how the cycle of `run` has ended to the history file and to the signed record.
pub(super) fn add_cycle(
    context: &LoopContext,
    entry: &BacklogEntry,
    run: &Run,
    evidence: &CycleEvidence,
) -> Result<()> {
    let state = run.state();
    let mut line = HistoryLine::new(entry);
    line.exit_reason = evidence.exit_reason;
    if evidence.exit_reason.is_some_and(is_fault_of_entry) {
        line.failure = evidence.refusals.first().map(|refusal| shorten(&refusal.message, 400));
        line.oracle_unreliable = had_flaky_tests(state);
    }
    if state.flag_blocker().is_some() {
        line.waiting_run = evidence.run_dir.clone();
    }
    append(&context.policy.history, &line)?;
    let event = LoopEvent::CycleEnded {
        history: line,
        run: state.setup().run.clone(),
        run_head: run.record().head().cloned(),
    };
    record::append(context.session, &context.policy.source.artifact_root(), event);
    Ok(())
}

/// Adds a `loop retry` of `entry` to the history file and to the signed record.
pub(super) fn add_retry(context: &LoopContext, entry: &BacklogEntry) -> Result<()> {
    let line = HistoryLine::new(entry);
    append(&context.policy.history, &line)?;
    let event = LoopEvent::Retried { history: line };
    record::append(context.session, &context.policy.source.artifact_root(), event);
    Ok(())
}

/// Whether a cycle that ends so counts towards `max_failures`. Outages and kill switches do not.
fn is_fault_of_entry(reason: ExitReason) -> bool {
    use ExitReason::{BudgetExceeded, ProtectedPath, ReviewFailed, VerifyFailed};
    matches!(reason, ProtectedPath | BudgetExceeded | VerifyFailed | ReviewFailed)
}

fn had_flaky_tests(state: &RunState) -> bool {
    let reports = state.attempts().iter().filter_map(|attempt| attempt.report.as_ref());
    reports
        .flat_map(|report| &report.document.integrity.findings)
        .any(|finding| finding.rule == Rule::FlakyTest)
}

fn append(path: &Path, line: &HistoryLine) -> Result<()> {
    create_parent_dir(path)?;
    let mut text = format!("{}\n", serde_json::json!(line));
    // A crash, or another program, may have left a line without its end.
    if fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n')) {
        text.insert(0, '\n');
    }
    let mut file = OpenOptions::new().create(true).append(true).open(path).at("write", path)?;
    file.write_all(text.as_bytes()).at("write", path)
}

/// Why `entry` is set aside, if it is: since its last `loop retry`, it has failed too often or has
/// touched a protected path.
pub(super) fn reason_to_set_aside(
    policy: &LoopPolicy,
    history: &[HistoryLine],
    entry: &BacklogEntry,
) -> Option<String> {
    let since_retry =
        HistoryLine::about(history, entry).take_while(|line| line.exit_reason.is_some());
    let failures: Vec<&HistoryLine> = since_retry.filter(|line| line.failure.is_some()).collect();
    let latest = failures.first()?;
    let touched_protected_path = latest.exit_reason == Some(ExitReason::ProtectedPath);
    if !touched_protected_path && failures.len() < policy.max_failures {
        return None;
    }
    Some(format!(
        "set aside after {} failed cycle(s), until it is rewritten or `countersign loop retry {}`: {}",
        failures.len(),
        entry.id,
        latest.failure.as_deref().unwrap_or_default()
    ))
}
