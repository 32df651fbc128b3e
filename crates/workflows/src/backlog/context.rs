//! What every part of the loop works with, and the two questions that most of them ask of it.

use std::path::PathBuf;

use countersign_core::Result;
use countersign_session::Session;
use countersign_session::halt::{Halt, HaltScope};
use countersign_workspace::Branches;

use super::evidence::{ExitReason, Refusal};
use super::policy::LoopPolicy;

/// The session, the repository and the policy of one loop.
pub(super) struct LoopContext<'a> {
    pub(super) session: &'a Session,
    pub(super) branches: Branches,
    pub(super) policy: LoopPolicy,
}

impl LoopContext<'_> {
    /// A refusal for each kill switch that is set now, with HALT-ALL first.
    pub(super) fn active_kill_switches(&self) -> Vec<Refusal> {
        let mut switches = Vec::new();
        if let Some(halt) = Halt::stopping(&self.policy.halt_files, HaltScope::LoopsOnly) {
            switches.push(ExitReason::HaltAll.because_of(halt.error()));
        }
        for file in &self.policy.stop_files {
            if file.symlink_metadata().is_ok() {
                switches.push(ExitReason::StopMarker.because(
                    format!("the kill switch {} is there", file.display()),
                    "Remove it to let the loop go on.",
                ));
            }
        }
        switches
    }

    /// The files with uncommitted changes, relative to the top of the repository. Kill switches
    /// and the files that Countersign itself writes do not count.
    pub(super) fn uncommitted_changes(&self) -> Result<Vec<PathBuf>> {
        let mut ignored = self.policy.own_files().to_vec();
        ignored.extend(&self.policy.stop_files);
        ignored.extend(&self.policy.halt_files);
        ignored.extend(&self.session.environment.own_dirs);
        let mut files = self.branches.uncommitted_files()?;
        files.retain(|file| {
            let path = self.policy.source.root.join(file);
            !ignored.iter().any(|ignored| path.starts_with(ignored))
        });
        Ok(files)
    }
}
