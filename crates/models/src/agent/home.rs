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

use super::account::Account;
use super::login::Login;
use crate::vendors::{Client, overlay};

const LOAN: &str = ".loan";

fn own_prefix() -> String {
    format!("{}-", std::process::id())
}

/// Takes back what clients in `homes` have refreshed, for calls whose controller is gone. With
/// `is_leaving`, for this process's calls too.
pub fn return_logins(homes: &Path, is_leaving: bool) -> Result<()> {
    for entry in fs::read_dir(homes).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_over = |file: &File| {
            file.try_lock().is_ok() || (is_leaving && name.starts_with(&own_prefix()))
        };
        let loan = name.ends_with(LOAN).then(|| File::open(&path).ok().filter(is_over)).flatten();
        let Some((login, dir, file)) = loan
            .and_then(|loan| serde_json::from_reader::<_, (Login, PathBuf, PathBuf)>(loan).ok())
        else {
            continue;
        };
        // A login that cannot be written now must not stop every command. The next one tries again.
        if login.take_back(&dir.join(file)).is_err() {
            continue;
        }
        // What stays goes with the run's copies.
        let _ = fs::remove_file(&path).and_then(|()| fs::remove_dir_all(dir));
    }
    Ok(())
}

pub(super) struct Home<'a> {
    dir: TempDir,
    /// Says whose login is in `dir`, in case we are killed. It is locked while we live.
    loan: Option<NamedTempFile>,
    client: &'a Client,
    account: Account,
}

impl<'a> Home<'a> {
    pub(super) fn prepare(
        homes: &Path,
        client: &'a Client,
        mut account: Account,
        is_work: bool,
    ) -> Result<Self> {
        fs::create_dir_all(homes).at("create", homes)?;
        let homes = &real_path(homes);
        let dir = tempfile::Builder::new()
            .prefix(&own_prefix())
            .tempdir_in(homes)
            .at("create a folder in", homes)?;
        let loan = account.login.as_ref().map(|login| {
            let mut loan =
                tempfile::Builder::new().prefix(&own_prefix()).suffix(LOAN).tempfile_in(homes)?;
            loan.as_file().lock()?;
            loan.write_all(json!((login, dir.path(), &client.login_file)).to_string().as_bytes())
                .map(|()| loan)
        });
        let loan = loan.transpose().at("write in", homes)?;
        overlay(&mut account.config, &client.config);
        if !is_work {
            overlay(&mut account.config, &client.review_config);
        }
        let home = Self { dir, loan, client, account };
        if let Some(login) = &home.account.login {
            home.write(&client.login_file, &login.bytes)?;
        }
        if let Some(name) = client.config_files.first() {
            let config = &home.account.config;
            let is_toml = name.extension().is_some_and(|ending| ending == "toml");
            let text = if is_toml {
                // Without its settings, the client would connect to its vendor's usual address.
                toml::to_string(config).map_err(|error| {
                    let message = format!("cannot write the client's {}: {error}", name.display());
                    Error::invalid(message, "Correct that client's settings, or [vendors].")
                })?
            } else {
                config.to_string()
            };
            let folder = client.config_home.as_ref().map_or("", |(_, variable)| variable);
            home.write(Path::new(folder).join(name), text)?;
        }
        Ok(home)
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn model(&self) -> Option<&str> {
        self.account.model.as_deref()
    }

    pub(super) fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.path().join(name);
        let written =
            file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, bytes));
        written.at("write", &file).map(|()| file)
    }

    pub(super) fn variables(&self) -> Vec<(String, OsString)> {
        let client = self.client;
        let others = client.config_home.iter().map(|(_, name)| name).chain(&client.state_variables);
        let folders = others
            .map(|name| (name, self.path().join(name)))
            .chain([(&client.home_variable, self.path().to_owned())]);
        folders
            .map(|(name, folder)| (name.clone(), folder.into()))
            .chain(self.account.variables.clone())
            .collect()
    }

    /// Returns a refreshed login, and gives every credential that the client has had.
    pub(super) fn close(mut self) -> Result<Secrets> {
        let mut secrets = self.account.secrets.clone();
        let Some(login) = &self.account.login else { return Ok(secrets) };
        match login.take_back(&self.path().join(&self.client.login_file)) {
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
