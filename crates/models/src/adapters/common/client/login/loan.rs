//! Lends all of a login to a client, and keeps the copy and the user's file alike while it runs.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_files::FileLock;
use countersign_sandbox::Secrets;
use serde_json::json;
use tempfile::TempPath;
use tracing::debug;

use super::super::home_file::HomeFile;
use super::refresh::has_token;
use super::{Login, parse_object};

/// The ending of a file that says whose login has been lent to a home folder.
const LOAN_SUFFIX: &str = ".loan";

/// The contents of a loan file: the login, the home folder, and the login's path in that folder.
type LoanRecord = (Login, PathBuf, PathBuf);

/// The start of the names of this process's home folders and loan files.
pub(in super::super) fn own_prefix() -> String {
    format!("{}-", std::process::id())
}

/// Takes back the logins that clients in `homes` have refreshed, for calls whose controller is gone.
/// If this process `is_leaving`, that includes its own calls.
pub fn return_logins(homes: &Path, is_leaving: bool) -> Result<()> {
    for entry in fs::read_dir(homes).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if !name.ends_with(LOAN_SUFFIX) {
            continue;
        }
        let is_over = matches!(FileLock::is_held(&path), Ok(false))
            || (is_leaving && name.starts_with(&own_prefix()));
        if !is_over {
            continue;
        }
        let bytes = fs::read(&path).unwrap_or_default();
        let Ok((login, home, login_file)) = serde_json::from_slice::<LoanRecord>(&bytes) else {
            debug!(path = %path.display(), "cannot read a loan file");
            continue;
        };
        // A login that cannot be written now must not stop every command. The next one tries again.
        if login.take_back(&home.join(login_file)).is_err() {
            debug!(path = %path.display(), "cannot return a login now");
            continue;
        }
        if let Err(error) = fs::remove_file(&path).and_then(|()| fs::remove_dir_all(home)) {
            debug!(path = %path.display(), %error, "a returned loan stays until the copies go");
        }
    }
    Ok(())
}

/// A client's copy of a whole login.
pub(in super::super) struct Loan {
    /// The login that the copy and the user last had in common.
    login: Login,
    first_bytes: Vec<u8>,
    copy: HomeFile,
    home: PathBuf,
    /// A file that says whose login is in `home`, in case we are killed.
    record: TempPath,
    /// The lock on `record`, which says that we are alive.
    lock: FileLock,
    secrets: Secrets,
}

impl Loan {
    /// Writes the copy as `name` in `home`, and the loan file beside `home`.
    pub(in super::super) fn lend(login: &Login, home: &Path, name: &Path) -> Result<Self> {
        let homes = home.parent().unwrap_or(home);
        let prefix = own_prefix();
        let mut builder = tempfile::Builder::new();
        let record = builder.prefix(&prefix).suffix(LOAN_SUFFIX).tempfile_in(homes);
        let record = record.at("write in", homes)?.into_temp_path();
        let lock = FileLock::for_writing(&record)?;
        let mut loan = Self {
            login: login.clone(),
            first_bytes: login.bytes.clone(),
            copy: HomeFile::create(home.join(name), &login.bytes)?,
            home: home.to_owned(),
            record,
            lock,
            secrets: Secrets::default(),
        };
        loan.agree_on(login.clone())?;
        Ok(loan)
    }

    /// Hands the client's refresh to the user, or the user's to the client.
    pub(in super::super) fn keep_fresh(&mut self) -> Result<()> {
        if let Some(newer) = self.login.take_back(self.copy.path())? {
            return self.agree_on(newer);
        }
        if let Some(current) = Login::read(self.login.original.clone(), self.login.provider.clone())
            && current.bytes != self.login.bytes
            && parse_object(&current.bytes).is_some_and(|fields| has_token(&fields))
        {
            self.copy.replace(&current.bytes)?;
            self.agree_on(current)?;
        }
        Ok(())
    }

    /// Whether there is another login than the one with which the client has started.
    pub(in super::super) fn has_changed(&self) -> bool {
        self.login.bytes != self.first_bytes
    }

    /// Every token that the login has had during the call.
    pub(in super::super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Leaves the loan file, so that the next command returns the login.
    pub(in super::super) fn leave_open(&mut self) {
        self.record.disable_cleanup(true);
    }

    fn agree_on(&mut self, login: Login) -> Result<()> {
        self.secrets.extend(&login.secrets());
        self.login = login;
        // Joined to the home folder, this absolute path is itself.
        let text = json!((&self.login, &self.home, self.copy.path())).to_string();
        let mut file = self.lock.file();
        file.rewind()
            .and_then(|()| file.write_all(text.as_bytes()))
            .and_then(|()| file.set_len(text.len() as u64))
            .at("write", &self.record)
    }
}
