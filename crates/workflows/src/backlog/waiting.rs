//! Finds an entry's earlier run that has stopped for a person to decide on a flag that points at
//! cheating.

use std::path::PathBuf;

use countersign_core::run_kind::RunKind;
use countersign_run::records::RunRecord;

use super::context::LoopContext;
use super::entries::BacklogEntry;
use super::history_line::HistoryLine;

/// An earlier cycle's run that was stopped by a flag, and may still be committed.
pub(super) enum WaitingRun {
    /// Nobody has decided yet. The text tells the user how to.
    Undecided(String),
    /// A person has accepted the flags, so the run in this folder is to be finished.
    Accepted(PathBuf),
}

impl WaitingRun {
    /// Finds the waiting run of `entry`. A run that was rejected or is gone does not count, and
    /// the entry is then done again.
    pub(super) fn find(
        context: &LoopContext,
        history: &[HistoryLine],
        entry: &BacklogEntry,
    ) -> Option<Self> {
        let dir = HistoryLine::about(history, entry).next()?.waiting_run.as_ref()?;
        // The history is not signed, so only the run's ledger is believed.
        let record = match RunRecord::open(dir, &context.session.keys) {
            Ok(record) => record,
            Err(error) => {
                tracing::debug!(dir = %dir.display(), code = ?error.code, "a waiting run does not open");
                return None;
            }
        };
        let state = record.state();
        let setup = state.setup();
        let objective = context.session.environment.host.secrets.redact(entry.text.trim());
        if setup.kind() != RunKind::LoopCycle
            || setup.source != context.policy.source
            || setup.task.objective != objective
        {
            tracing::debug!(dir = %dir.display(), "the history names a run of something else");
            return None;
        }
        if let Some(blocker) = state.flag_blocker() {
            return Some(Self::Undecided(format!("{}. {}", blocker.message, blocker.hint)));
        }
        if state.supervisors_pass().is_some() && state.delivered_commit().is_none() {
            return Some(Self::Accepted(dir.clone()));
        }
        None
    }
}
