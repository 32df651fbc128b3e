//! The marks beside the key that show which outside actions have been started on this machine.
//! They are kept there so that copying or restoring a run's folder cannot repeat its action.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use countersign_core::{Error, IoContext, Result};
use countersign_files::{FileLock, private_dir, read_optional, sync_parent, write_atomically};

use super::keyring::Keyring;

/// The file that exists once the action has been claimed.
const STARTED: &str = "started";
/// The file that says what the action was. It is written first, so that no crash leaves a claim
/// without it.
const DESCRIPTION: &str = "description.json";

/// An action that has been started.
pub struct ActionClaim {
    /// The id of the ledger whose action it is.
    pub ledger: String,
    /// What the action was, or `None` if the release that made the claim did not keep that.
    pub description: Option<Vec<u8>>,
}

impl Keyring {
    fn actions_dir(&self) -> PathBuf {
        self.dir().join("actions")
    }

    /// Makes this the one place at which the ledger's action can be claimed.
    pub fn expect_action(&self, ledger: &str) -> Result<()> {
        let dir = self.actions_dir().join(ledger);
        private_dir(&dir)?;
        sync_parent(&dir).at("create", &dir)
    }

    /// Locks the claims for as long as the result is kept. Hold the lock from looking at the
    /// claims until making one.
    pub fn lock_action_claims(&self) -> Result<FileLock> {
        FileLock::acquire(&self.dir().join("actions.lock"))
    }

    /// Claims the ledger's action. This returns `true` only once for each ledger, whatever copies
    /// of it there are.
    pub fn claim_action(&self, ledger: &str, description: &[u8]) -> Result<bool> {
        let dir = self.actions_dir().join(ledger);
        if !dir.is_dir() {
            return Err(Error::invalid(
                "the run began on another machine, so nothing here shows whether its action was performed",
                "Perform it there, or with the same COUNTERSIGN_HOME.",
            ));
        }
        let path = dir.join(STARTED);
        if !path.exists() {
            write_atomically(&dir.join(DESCRIPTION), description)?;
        }
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error).at("create", &path),
            Ok(_) => {
                sync_parent(&path).at("create", &path)?;
                Ok(true)
            }
        }
    }

    /// Every action that has been claimed, in the order of the ledgers' ids.
    pub fn action_claims(&self) -> Result<Vec<ActionClaim>> {
        let dir = self.actions_dir();
        let entries = match fs::read_dir(&dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.at("read", &dir)?,
        };
        let mut claims = Vec::new();
        for entry in entries {
            let entry = entry.at("read", &dir)?;
            let folder = entry.path();
            if folder.is_dir() && read_optional(&folder.join(STARTED))?.is_some() {
                claims.push(ActionClaim {
                    ledger: entry.file_name().to_string_lossy().into_owned(),
                    description: read_optional(&folder.join(DESCRIPTION))?,
                });
            }
        }
        claims.sort_by(|a, b| a.ledger.cmp(&b.ledger));
        Ok(claims)
    }
}
