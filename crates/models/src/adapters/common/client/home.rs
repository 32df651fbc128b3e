//! A client's own folder, made anew for each call. It holds the user's login and the settings
//! that say where to connect, and nothing that an earlier call or a worker could have left.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::{Secrets, real_path};
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use tracing::debug;

use super::account::Account;
use super::login::Login;
use super::settings::ClientSettings;
use crate::call::CallRequest;
use crate::vendor_tables::overlay;

/// The ending of a file that says whose login has been lent to a home folder.
const LOAN_SUFFIX: &str = ".loan";

/// The contents of a loan file: the login, the home folder, and the login's path in that folder.
type Loan = (Login, PathBuf, PathBuf);

/// The start of the names of this process's home folders and loan files.
fn own_prefix() -> String {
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
        let Ok(file) = File::open(&path) else { continue };
        let is_over = file.try_lock().is_ok() || (is_leaving && name.starts_with(&own_prefix()));
        if !is_over {
            continue;
        }
        let Ok((login, home, login_file)) = serde_json::from_reader::<_, Loan>(file) else {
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

/// The home folder of one call to a client.
pub(super) struct ClientHome<'a> {
    dir: TempDir,
    /// A file that says whose login is in `dir`, in case we are killed. It is locked while we live.
    loan: Option<NamedTempFile>,
    settings: &'a ClientSettings,
    account: Account,
}

impl<'a> ClientHome<'a> {
    /// Makes the folder, with the account's login and the configuration for `request`.
    pub(super) fn prepare(
        request: &CallRequest,
        settings: &'a ClientSettings,
        mut account: Account,
    ) -> Result<Self> {
        fs::create_dir_all(&request.dirs.homes).at("create", &request.dirs.homes)?;
        let homes = &real_path(&request.dirs.homes);
        let dir = tempfile::Builder::new()
            .prefix(&own_prefix())
            .tempdir_in(homes)
            .at("create a folder in", homes)?;
        let mut loan = None;
        if let Some(login) = &account.login {
            let contents = json!((login, dir.path(), &settings.login_file)).to_string();
            loan = Some(write_loan(homes, &contents).at("write in", homes)?);
        }
        if !request.pictures.is_empty() {
            account.expect_pictures(settings);
        }
        overlay(&mut account.config, &settings.config);
        if !request.is_work() {
            overlay(&mut account.config, &settings.review_config);
        }
        let home = Self { dir, loan, settings, account };
        if let Some(login) = &home.account.login {
            home.write(&settings.login_file, &login.bytes)?;
        }
        home.write_config()?;
        Ok(home)
    }

    fn write_config(&self) -> Result<()> {
        let Some(name) = self.settings.config_files.first() else { return Ok(()) };
        let text = if name.extension().is_some_and(|extension| extension == "toml") {
            // Without its settings, the client would connect to its vendor's usual address.
            toml::to_string(&self.account.config).map_err(|error| {
                let message = format!("cannot write the client's {}: {error}", name.display());
                Error::invalid(message, "Correct that client's settings, or [vendors].")
            })?
        } else {
            self.account.config.to_string()
        };
        let folder = self.settings.config_home.as_ref().map_or("", |(_, variable)| variable);
        self.write(Path::new(folder).join(name), text)?;
        Ok(())
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The model's name as the client is to be told it.
    pub(super) fn model(&self) -> Option<&str> {
        self.account.model.as_deref()
    }

    /// Writes a file in the folder, and returns its full path.
    pub(super) fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.path().join(name);
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder).at("write", &file)?;
        }
        fs::write(&file, bytes).at("write", &file)?;
        Ok(file)
    }

    /// The variables that point the client at this folder, and those of its account.
    pub(super) fn variables(&self) -> Vec<(String, OsString)> {
        let config_variable = self.settings.config_home.iter().map(|(_, variable)| variable);
        let mut variables = Vec::new();
        for name in config_variable.chain(&self.settings.state_variables) {
            variables.push((name.clone(), self.path().join(name).into()));
        }
        variables.push((self.settings.home_variable.clone(), self.path().into()));
        variables.extend_from_slice(&self.account.variables);
        variables
    }

    /// Hands a refreshed login back to the user, and returns every credential that the client had.
    pub(super) fn close(mut self) -> Result<Secrets> {
        let mut secrets = self.account.secrets.clone();
        let Some(login) = &self.account.login else { return Ok(secrets) };
        match login.take_back(&self.path().join(&self.settings.login_file)) {
            Ok(Some(newer)) => secrets.extend(&newer.secrets()),
            Ok(None) => {}
            Err(error) => {
                // The copy may be the only login that still works. The next command returns it.
                self.dir.disable_cleanup(true);
                if let Some(loan) = &mut self.loan {
                    loan.disable_cleanup(true);
                }
                return Err(error);
            }
        }
        Ok(secrets)
    }
}

/// Creates a locked loan file in `homes`.
fn write_loan(homes: &Path, contents: &str) -> std::io::Result<NamedTempFile> {
    let mut loan =
        tempfile::Builder::new().prefix(&own_prefix()).suffix(LOAN_SUFFIX).tempfile_in(homes)?;
    loan.as_file().lock()?;
    loan.write_all(contents.as_bytes())?;
    Ok(loan)
}
