//! What the user has trusted: a file for each trusted content of each project's settings.

use std::path::{Path, PathBuf};

use countersign_core::task::POLICY_FILE;
use countersign_core::text::document;
use countersign_core::{Code, Digest, Error, Oid, Result};
use countersign_files::{private_dir, write_atomically};
use countersign_workspace::remove_tree;
use serde::Serialize;
use serde_json::json;

use super::setting::{Setting, Use};

/// The command that records trust, as hints spell it.
const TRUST_COMMAND: &str = "countersign trust";

/// The record of what the user has trusted.
pub struct TrustStore {
    /// The folder of the record, which no contained process can read or write.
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
    pub fn trusts(&self, settings: &ProjectSettings) -> bool {
        self.trusts_everything || self.file_for(settings).is_file()
    }

    /// Trusts exactly these settings for their project.
    pub fn record(&self, settings: &ProjectSettings) -> Result<()> {
        private_dir(&self.dir)?;
        private_dir(&self.folder_for(&settings.project))?;
        write_atomically(&self.file_for(settings), document(settings).as_bytes())
    }

    /// Forgets all that was ever trusted for `project`.
    pub fn revoke(&self, project: &Path) -> Result<()> {
        remove_tree(&self.folder_for(project))
    }

    /// Whether the settings are trusted, or none of `uses` needs one.
    pub fn allows(&self, settings: &ProjectSettings, uses: &[Use]) -> bool {
        let is_needed = settings.settings.iter().any(|setting| uses.contains(&setting.used_for));
        if is_needed && !self.trusts(settings) {
            tracing::debug!(project = %settings.project.display(), ?uses, "trust is lacking");
            return false;
        }
        true
    }

    /// Refuses if one of `uses` needs a setting, and the settings are not trusted.
    pub fn require(&self, settings: &ProjectSettings, uses: &[Use]) -> Result<()> {
        if self.allows(settings, uses) { Ok(()) } else { Err(settings.refusal()) }
    }

    fn folder_for(&self, project: &Path) -> PathBuf {
        self.dir.join(Digest::of(project.as_os_str().as_encoded_bytes()).as_str())
    }

    fn file_for(&self, settings: &ProjectSettings) -> PathBuf {
        self.folder_for(&settings.project).join(format!("{}.json", settings.digest()))
    }
}

impl ProjectSettings {
    /// What trust is bound to. If this changes, users must trust their projects again.
    fn digest(&self) -> Digest {
        let pair = |setting: &Setting| json!({"key": setting.key, "value": setting.value});
        let settings: Vec<_> = self.settings.iter().map(pair).collect();
        Digest::of_document(&json!({"project": self.project, "settings": settings}))
    }

    /// The settings, one on each indented line.
    pub fn lines(&self) -> String {
        self.settings.iter().map(|setting| format!("\n  {setting}")).collect()
    }

    /// The error for a command that would use these settings without trust.
    pub fn refusal(&self) -> Error {
        self.refusal_naming(TRUST_COMMAND)
    }

    /// The refusal of settings that the commit `base` has, and the file on the disk does not.
    pub fn refusal_in_base(&self, base: &Oid) -> Error {
        let base = base.short();
        self.refusal_naming(&format!("{TRUST_COMMAND} --base {base}"))
            .within(format!("in the base, {base}"))
    }

    fn refusal_naming(&self, trust_command: &str) -> Error {
        let file = self.project.join(POLICY_FILE);
        let message =
            format!("{} has settings that you have not trusted:{}", file.display(), self.lines());
        let hint = format!(
            "If you accept them, run `{trust_command}` in {}. In CI, pass --trust. An agent must \
             leave this to its user.",
            self.project.display()
        );
        Error::new(Code::Untrusted, message, hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_in_the_base_names_the_command_that_trusts_the_base() {
        let base: Oid = "a".repeat(40).parse().unwrap();
        let settings = ProjectSettings { project: "/p".into(), settings: Vec::new() };
        let error = settings.refusal_in_base(&base);
        assert!(error.message.starts_with(&format!("in the base, {}", base.short())));
        assert!(
            error.hint.contains(&format!("`countersign trust --base {}` in /p.", base.short()))
        );
    }

    #[test]
    fn the_digest_of_trusted_settings_never_changes() {
        let setting = Setting { key: "setup".into(), value: json!("make"), used_for: Use::Setup };
        let settings = ProjectSettings { project: "/p".into(), settings: vec![setting] };
        let expected = "8c5a4b2196bf574feb2dad0f4f9b47f0e732c5e91db518c9ee892c0e32423ada";
        assert_eq!(settings.digest().as_str(), expected);
    }
}
