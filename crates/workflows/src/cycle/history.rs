//! How earlier cycles ended, a line each. Lines of other programs are passed over.

use std::fs::{self, OpenOptions};
use std::io::Write;

use countersign_core::{Error, IoContext, Result};
use countersign_run::Run;

use super::backlog::Entry;
use super::evidence::make_folder_for;
use super::history_line::Line;
use super::published::Freshness;
use super::record::{self, LoopEvent};
use super::{ExitReason, Loop};

impl Loop<'_> {
    /// Our lines of the history file, from the first.
    pub(super) fn history(&self) -> Vec<Line> {
        let bytes = fs::read(&self.policy.history).unwrap_or_else(|error| {
            tracing::debug!(path = %self.policy.history.display(), %error, "no history is read");
            Vec::new()
        });
        let lines = bytes.split(|byte| *byte == b'\n');
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Adds how the cycle of `run` has ended to the history file and to the signed record.
    pub(super) fn remember_cycle(&self, line: Line, run: &Run) -> Result<()> {
        self.append_history(&line)?;
        let event = LoopEvent::CycleEnded {
            history: line,
            run: run.state().setup().run.clone(),
            run_head: run.journal().head().cloned(),
        };
        record::append(self.session, &self.policy.source.artifact_root(), event);
        Ok(())
    }

    fn append_history(&self, line: &Line) -> Result<()> {
        let path = &self.policy.history;
        make_folder_for(path)?;
        let mut text = format!("{}\n", serde_json::json!(line));
        // A crash, or another program, may have left a line without its end.
        if fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n')) {
            text.insert(0, '\n');
        }
        let mut file = OpenOptions::new().create(true).append(true).open(path).at("write", path)?;
        file.write_all(text.as_bytes()).at("write", path)
    }

    /// Why the entry is set aside, if it is.
    pub(super) fn set_aside(&self, history: &[Line], entry: &Entry) -> Option<String> {
        let fingerprint = entry.fingerprint();
        let own = history
            .iter()
            .rev()
            .filter(|line| line.slice_id == entry.id && line.entry_sha256 == fingerprint);
        let failures: Vec<&Line> = own
            .take_while(|line| line.exit_reason.is_some())
            .filter(|line| line.failure.is_some())
            .collect();
        let last = failures.first()?;
        let is_for_the_operator = last.exit_reason == Some(ExitReason::ProtectedPath);
        if !is_for_the_operator && failures.len() < self.policy.max_failures {
            return None;
        }
        Some(format!(
            "set aside after {} failed cycle(s), until it is rewritten or `countersign loop retry {}`: {}",
            failures.len(),
            entry.id,
            last.failure.as_deref().unwrap_or_default()
        ))
    }

    /// Forgets an entry's failures.
    pub fn retry(&self, id: &str) -> Result<()> {
        let queue = self.queue(Freshness::LastFetch)?;
        let entry = queue.entries.iter().find(|entry| entry.id.eq_ignore_ascii_case(id));
        let entry = entry.ok_or_else(|| {
            Error::invalid(
                format!("the backlog has no entry `{id}`"),
                "`countersign loop preflight` lists those that are set aside.",
            )
        })?;
        let history = Line::about(entry);
        self.append_history(&history)?;
        let project = self.policy.source.artifact_root();
        record::append(self.session, &project, LoopEvent::Retried { history });
        Ok(())
    }
}
