//! Reads and rewrites a settings file of an agent's, and keeps a copy of what it held.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::decode;
use countersign_core::{Error, Result};
use countersign_files::private_dir;
use countersign_sandbox::Host;
use countersign_session::Environment;
use countersign_session::input::read_bounded;
use countersign_workspace::create_file;

use crate::config::paths::absolute_utf8;
use crate::user_files::save_settings;

/// A settings file, as it was when it was read.
pub(super) struct SettingsFile {
    /// Its place with links followed, so that a file among the user's dotfiles stays one.
    pub(super) path: PathBuf,
    /// Its place as the agent knows it. Backups go there, and so not among the dotfiles.
    named_path: PathBuf,
    /// Its bytes, if it exists.
    original: Option<Vec<u8>>,
    pub(super) text: String,
}

/// The folder that an agent's `home_variable` names, or else `home` under the user's own.
pub(super) fn agent_folder(host: &Host, home_variable: &str, home: &Path) -> Result<PathBuf> {
    let folder = host.path(home_variable).or(host.home().map(|own| own.join(home)));
    folder.ok_or_else(|| Error::invalid("there is no home folder", "Set HOME, or pass --settings."))
}

impl SettingsFile {
    pub(super) fn read(environment: &Environment, named_path: PathBuf) -> Result<Self> {
        let path = absolute_utf8(&named_path)?;
        let original =
            if path.exists() { Some(read_bounded(&path, &environment.limits)?) } else { None };
        let text = decode(original.as_deref().unwrap_or_default());
        let text = text.map_err(|error| error.in_file(path.display()))?.into_owned();
        Ok(Self { path, named_path, original, text })
    }

    /// The error for contents that cannot be edited.
    pub(super) fn invalid(&self, problem: impl std::fmt::Display) -> Error {
        let hint = "Nothing was written. Correct it, then try again.";
        Error::invalid(format!("{}: {problem}", self.path.display()), hint)
    }

    /// Replaces the contents with `text`. Returns the backup of the old ones, if any were replaced.
    pub(super) fn save(&self, text: &str) -> Result<Option<PathBuf>> {
        let original = self.original.as_deref();
        if original == Some(text.as_bytes()) {
            return Ok(None);
        }
        private_dir(self.path.parent().unwrap_or(Path::new("/")))?;
        let backup = original.map(|bytes| self.back_up(bytes)).transpose()?;
        save_settings(&self.path, original, text)?;
        Ok(backup)
    }

    /// Puts `bytes` into the first free `NAME.backup-N`, unless an earlier one holds them.
    fn back_up(&self, bytes: &[u8]) -> Result<PathBuf> {
        let mut number = 1;
        loop {
            let backup = self.named_path.with_added_extension(format!("backup-{number}"));
            if backup.symlink_metadata().is_err() {
                // Settings may hold keys.
                create_file(&backup, bytes, 0o600)?;
                return absolute_utf8(&backup);
            }
            if backup.is_file() && fs::read(&backup).is_ok_and(|earlier| earlier == bytes) {
                return absolute_utf8(&backup);
            }
            number += 1;
        }
    }

    /// The sentence that tells the user what [`Self::save`] has done.
    pub(super) fn describe_saving(&self, backup: Option<&Path>) -> String {
        match backup {
            Some(backup) => {
                format!("Wrote {}. What it held is in {}.", self.path.display(), backup.display())
            }
            None => format!("Wrote {}.", self.path.display()),
        }
    }
}
