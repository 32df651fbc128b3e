//! The user's machine and settings, without the supervision key.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::command::CommandLine;
use countersign_core::input::Limits;
use countersign_core::left_out::{LeftOut, explain};
use countersign_models::Activity;
use countersign_sandbox::Host;

use crate::progress::Progress;
use crate::trust::TrustStore;

/// What the binary has found out about the user and the machine. It holds no key, so keyless
/// commands such as `check` need nothing more.
pub struct Environment {
    pub host: Host,
    pub limits: Limits,
    /// Where private copies go.
    pub work_dir: PathBuf,
    /// Every folder of ours, to be left out of snapshots should one lie in a project.
    pub own_dirs: Vec<PathBuf>,
    /// Where detached jobs are kept.
    pub jobs_dir: PathBuf,
    pub trust: TrustStore,
    /// Shows the user what is happening.
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Environment {
    pub fn warn(&self, text: String) {
        (self.progress)(Progress::Warning(text));
    }

    /// Tells the user of the files that a snapshot does not hold.
    pub fn announce_left_out(&self, files: &[LeftOut], in_git: bool) {
        for text in explain(files, in_git) {
            self.warn(format!("Left out: {text}"));
        }
    }

    /// A callback that shows what a model does during a call that this thread makes.
    pub fn activity(&self) -> Activity {
        let progress = Arc::clone(&self.progress);
        let caller = std::thread::current().id();
        let host = self.host.clone();
        Arc::new(move |text| {
            if !host.holds_key(text.as_bytes()) {
                progress(Progress::Activity(caller, text));
            }
        })
    }

    /// Tells the user that `command` is about to run.
    pub fn announce(&self, command: &CommandLine, purpose: &str) {
        (self.progress)(Progress::Command(command, purpose));
    }
}
