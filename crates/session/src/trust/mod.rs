//! A repository grants itself nothing: its [settings] that reach outside the sandbox take effect
//! only once the user has trusted them.
//!
//! Trust is bound to the project's path and to the content of those settings. Each content that was
//! trusted stays so, since `check` reads the base's policy and `run` reads the one on the disk.

mod home_paths;
mod settings;

use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::task::{POLICY_FILE, TaskFile};
use countersign_core::text::document;
use countersign_core::{Code, Digest, Error, Result};
use countersign_files::{private_dir, write_atomically};
use countersign_workspace::remove_tree;
use serde::Serialize;

use crate::session::Environment;

pub use self::home_paths::{gate_commands, grant_named_paths, words_of};
pub use self::settings::{Setting, Use};

/// The command that records trust, as hints spell it.
pub const TRUST_COMMAND: &str = "countersign trust";

/// The record of what the user has trusted.
pub struct TrustStore {
    /// No contained process can read or write it.
    pub dir: PathBuf,
    /// Set by `--trust`, under which everything counts as trusted and nothing is recorded.
    pub trusts_everything: bool,
}

/// The settings of one `countersign.toml` that take trust.
#[derive(Serialize)]
pub struct ProjectSettings {
    /// The real path of the folder with the file.
    pub project: PathBuf,
    pub settings: Vec<Setting>,
}

impl TrustStore {
    pub fn trusts(&self, found: &ProjectSettings) -> bool {
        self.trusts_everything || self.file_for(found).is_file()
    }

    pub fn record(&self, found: &ProjectSettings) -> Result<()> {
        private_dir(&self.dir)?;
        private_dir(&self.folder_for(&found.project))?;
        write_atomically(&self.file_for(found), document(found).as_bytes())
    }

    /// Forgets all that was ever trusted for `project`.
    pub fn revoke(&self, project: &Path) -> Result<()> {
        remove_tree(&self.folder_for(project))
    }

    /// Refuses if one of `uses` needs a setting, and the settings are not trusted.
    pub fn require(&self, found: &ProjectSettings, uses: &[Use]) -> Result<()> {
        let is_needed = found.settings.iter().any(|setting| uses.contains(&setting.used_for));
        if is_needed && !self.trusts(found) { Err(found.refusal()) } else { Ok(()) }
    }

    fn folder_for(&self, project: &Path) -> PathBuf {
        self.dir.join(Digest::of(project.as_os_str().as_encoded_bytes()).as_str())
    }

    fn file_for(&self, found: &ProjectSettings) -> PathBuf {
        self.folder_for(&found.project).join(format!("{}.json", Digest::of_document(found)))
    }
}

impl ProjectSettings {
    /// The settings, one on each indented line.
    pub fn lines(&self) -> String {
        self.settings.iter().map(|setting| format!("\n  {setting}")).collect()
    }

    /// The error for a command that would use these settings without trust.
    pub fn refusal(&self) -> Error {
        let file = self.project.join(POLICY_FILE);
        let message =
            format!("{} has settings that you have not trusted:{}", file.display(), self.lines());
        let hint = format!(
            "If you accept them, run `{TRUST_COMMAND}` in {}. In CI, pass --trust. An agent must \
             leave this to its user.",
            self.project.display()
        );
        Error::new(Code::Untrusted, message, hint)
    }
}

impl Environment {
    /// The settings of `policy`, which is the `countersign.toml` in the artifact root of `source`.
    pub fn settings_to_trust(&self, policy: &TaskFile, source: &Source) -> ProjectSettings {
        let settings = settings::of_policy(self, policy, source);
        let project = source.artifact_root().components().collect();
        ProjectSettings { project, settings }
    }
}
