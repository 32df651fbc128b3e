//! Entries whose run has stopped for a person's word on a flag that points at cheating.

use std::path::PathBuf;

use countersign_run::records::Journal;

use super::Loop;
use super::backlog::Entry;
use super::history_line::Line;

pub(super) enum Waiting {
    /// Nobody has decided yet. The text says how to.
    ForAPerson(String),
    /// A person has accepted the flags, so the run in this folder is to be finished.
    Accepted(PathBuf),
}

impl Loop<'_> {
    /// `None` if the entry has no such run, or one that was rejected or is gone: it is done anew.
    pub(super) fn waiting(&self, history: &[Line], entry: &Entry) -> Option<Waiting> {
        let fingerprint = entry.fingerprint();
        let is_own = |line: &&Line| line.slice_id == entry.id && line.entry_sha256 == fingerprint;
        let dir = history.iter().rfind(is_own)?.waiting_run.as_ref()?;
        // The history is not signed, so only the run's ledger is believed.
        let journal = Journal::open(dir, &self.session.keys).ok()?;
        let state = journal.state();
        let setup = state.setup();
        let objective = self.session.environment.host.secrets.redact(entry.text.trim());
        if !setup.is_slice
            || setup.source != self.policy.source
            || setup.task.objective != objective
        {
            return None;
        }
        if let Some(blocker) = state.flag_blocker() {
            return Some(Waiting::ForAPerson(format!("{}. {}", blocker.message, blocker.hint)));
        }
        if state.supervisors_pass().is_some() && state.delivered_commit().is_none() {
            return Some(Waiting::Accepted(dir.clone()));
        }
        None
    }
}
