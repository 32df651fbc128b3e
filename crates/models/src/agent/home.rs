//! A client's own folder, made anew for each call. It holds the user's login and the settings
//! that say where to connect, and nothing that an earlier call or a worker could have left.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::{Secrets, real_path};
use tempfile::TempDir;

use super::account::Account;
use crate::vendors::{Client, overlay};

pub(super) struct Home<'a> {
    dir: TempDir,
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
        // A controller that was killed in mid-call has left the only login that still works.
        for left in fs::read_dir(homes).at("read", homes)?.flatten() {
            if let Some(login) = account
                .login
                .as_mut()
                .filter(|login| left.file_name().to_string_lossy().starts_with(&login.tag()))
            {
                if let Some(newer) = login.take_back(&left.path().join(&client.login_file))? {
                    *login = newer;
                }
                // What stays goes with the run's copies.
                let _ = fs::remove_dir_all(left.path());
            }
        }
        let tag = account.login.as_ref().map(|login| login.tag()).unwrap_or_default();
        let dir = tempfile::Builder::new()
            .prefix(&tag)
            .tempdir_in(homes)
            .at("create a folder in", homes)?;
        overlay(&mut account.config, &client.config);
        if !is_work {
            overlay(&mut account.config, &client.review_config);
        }
        let home = Self { dir, client, account };
        if let Some(login) = &home.account.login {
            home.write(&client.login_file, &login.bytes)?;
        }
        if let Some(name) = client.config_files.first() {
            let config = &home.account.config;
            let is_toml = name.extension().is_some_and(|ending| ending == "toml");
            let text = if is_toml {
                toml::to_string(config).unwrap_or_default()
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
    pub(super) fn close(self) -> Result<Secrets> {
        let mut secrets = self.account.secrets.clone();
        if let Some(login) = &self.account.login {
            login
                .take_back(&self.path().join(&self.client.login_file))?
                .iter()
                .for_each(|newer| secrets.extend(&newer.secrets()));
        }
        Ok(secrets)
    }
}
