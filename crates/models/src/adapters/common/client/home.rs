//! A client's own folder, made anew for each call. It holds the user's credential, the settings that
//! say where to connect and what is denied, and for a worker the user's instructions and skills. It
//! holds nothing that an earlier call or a worker could have left.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::{Secrets, real_path};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::account::{Account, McpServers};
use super::home_file::HomeFile;
use super::key_helper::{Delivery, line_that_prints, replace_command};
use super::login::loan::{Loan, own_prefix};
use super::login::renewal::SharedLogin;
use super::settings::ClientSettings;
use super::upkeep::{HelperOutput, LiveCredentials, Upkeep};
use super::{instructions, keys, project_settings};
use crate::call::CallRequest;
use crate::vendor_tables::overlay;

/// The home folder of one call to a client.
pub(super) struct ClientHome<'a> {
    /// This comes first, so that it has stopped before `dir` is removed.
    upkeep: Upkeep,
    dir: TempDir,
    settings: &'a ClientSettings,
    account: Account,
    /// The user's files that the folder has links to.
    linked: Vec<PathBuf>,
}

impl<'a> ClientHome<'a> {
    /// Makes the folder, with the account's credential and the configuration for `request`. It refuses
    /// a project whose own settings would send the call elsewhere. `command` starts the user's own client.
    pub(super) fn prepare(
        request: &CallRequest,
        settings: &'a ClientSettings,
        mut account: Account,
        command: &[String],
    ) -> Result<Self> {
        project_settings::refuse_redirects(request, settings, &account)?;
        project_settings::add_local_deny_rules(request, settings, &mut account)?;
        fs::create_dir_all(&request.dirs.homes).at("create", &request.dirs.homes)?;
        let homes = &real_path(&request.dirs.homes);
        let dir = tempfile::Builder::new()
            .prefix(&own_prefix())
            .tempdir_in(homes)
            .at("create a folder in", homes)?;
        if !request.pictures.is_empty() {
            account.expect_pictures(settings);
        }
        configure_role(request, settings, &mut account);
        let linked = instructions::provide(request, settings, &account, dir.path())?;
        let credentials = lend_credentials(settings, &mut account, command, dir.path())?;
        let home = Self { upkeep: Upkeep::start(credentials), dir, settings, account, linked };
        home.write_config()?;
        Ok(home)
    }

    fn write_config(&self) -> Result<()> {
        let mut config = self.account.config.clone();
        let servers = &self.account.mcp.tables;
        if let Some(key) = self.settings.mcp_keys.first().filter(|_| !servers.is_empty()) {
            match &self.settings.mcp_file {
                Some(name) => drop(self.write(name, json!({key: servers}).to_string())?),
                None => config[key] = servers.clone().into(),
            }
        }
        let Some(file) = self.config_file() else { return Ok(()) };
        let text = if file.extension().is_some_and(|extension| extension == "toml") {
            // Without its settings, the client would connect to its vendor's usual address.
            toml::to_string(&config).map_err(|error| {
                let message = format!("cannot write the client's {}: {error}", file.display());
                Error::invalid(message, "Correct that client's settings, or [vendors].")
            })?
        } else {
            config.to_string()
        };
        self.write(file, text)?;
        Ok(())
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The client's configuration file in this folder.
    pub(super) fn config_file(&self) -> Option<PathBuf> {
        Some(self.settings.config_folder_in(self.path()).join(self.settings.config_files.last()?))
    }

    /// The model's name as the client is to be told it.
    pub(super) fn model(&self) -> Option<&str> {
        self.account.model.as_deref()
    }

    /// The names of the MCP servers that the client is given.
    pub(super) fn mcp_servers(&self) -> impl Iterator<Item = &String> {
        self.account.mcp.tables.keys()
    }

    /// The URLs that the client is set up to call in this role.
    pub(super) fn addresses(&self) -> Vec<String> {
        self.account.addresses()
    }

    /// What the client must be granted for reading: the user's skills, and its MCP servers' files.
    pub(super) fn readable(&self) -> Vec<PathBuf> {
        [&self.linked[..], &self.account.mcp.readable].concat()
    }

    /// Writes a file in the folder before the client starts, and returns its full path.
    pub(super) fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        Ok(HomeFile::create(self.path().join(name), bytes.as_ref())?.path().to_owned())
    }

    /// The variables that point the client at this folder, and those of its account.
    pub(super) fn variables(&self) -> Vec<(String, OsString)> {
        let mut variables = self.account.mcp.variables.clone();
        let config_variable = self.settings.config_home.iter().map(|(_, variable)| variable);
        for name in config_variable.chain(&self.settings.state_variables) {
            variables.push((name.clone(), self.path().join(name).into()));
        }
        variables.push((self.settings.home_variable.clone(), self.path().into()));
        if let Some(name) = &self.settings.pinned_config_variable {
            let pinned = keys::only(&self.account.config, &self.settings.pinned_keys);
            variables.push((name.clone(), pinned.to_string().into()));
        }
        variables.extend_from_slice(&self.account.variables);
        variables
    }

    /// Every credential that the client has had so far.
    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = self.upkeep.credentials().secrets();
        secrets.extend(&self.account.secrets);
        secrets
    }

    /// Has the credential renewed after the service has refused it. Returns whether there is another
    /// one now, with which a new call could succeed.
    pub(super) fn renew_refused_credential(&self) -> Result<bool> {
        self.upkeep.credentials().renew_refused()
    }

    /// Hands a lent login back to the user, and returns every credential that the client had.
    pub(super) fn close(mut self) -> Result<Secrets> {
        self.upkeep.stop();
        if let Some(loan) = &mut self.upkeep.credentials().loan
            && let Err(error) = loan.keep_fresh()
        {
            // The copy may be the only login that still works. The next command returns it.
            self.dir.disable_cleanup(true);
            loan.leave_open();
            return Err(error);
        }
        Ok(self.secrets())
    }
}

/// Completes the account's configuration for a worker or a reviewer.
fn configure_role(request: &CallRequest, settings: &ClientSettings, account: &mut Account) {
    overlay(&mut account.config, &settings.config);
    if request.is_work() {
        overlay(&mut account.config, &account.work_config);
        return;
    }
    account.mcp = McpServers::default();
    // The user's rules may take more from a reviewer, and may give it nothing.
    let users_rules = denials(&keys::only(&account.config, &settings.deny_rules));
    keys::remove(&mut account.config, &settings.deny_rules);
    overlay(&mut account.config, &settings.review_config);
    overlay(&mut account.config, &users_rules);
}

/// `rules` without the entries that allow something or ask about it.
fn denials(rules: &Value) -> Value {
    match rules {
        Value::Object(table) => {
            let kept = table.iter().map(|(name, rule)| (name.clone(), denials(rule)));
            let kept: serde_json::Map<_, _> = kept.filter(|(_, rule)| !rule.is_null()).collect();
            if kept.is_empty() { Value::Null } else { kept.into() }
        }
        Value::Array(_) | Value::Bool(false) => rules.clone(),
        Value::String(action) if action == "deny" => rules.clone(),
        _ => Value::Null,
    }
}

/// Puts the account's login, files and helpers' keys into `home`, and points the account at them.
fn lend_credentials(
    settings: &ClientSettings,
    account: &mut Account,
    command: &[String],
    home: &Path,
) -> Result<LiveCredentials> {
    let mut credentials = LiveCredentials::default();
    for file in &account.files {
        account.host.check_grant(&file.original)?;
        let bytes = fs::read(&file.original).at("read", &file.original)?;
        let copy = HomeFile::create(home.join(&file.name), &bytes)?;
        account.variables.extend(file.variable.clone().map(|name| (name, copy.path().into())));
    }
    for (number, helper) in (1..).zip(&account.key_helpers) {
        let first = helper.run(&account.host)?;
        let file = HomeFile::create(home.join(format!("helper-{number}")), first.as_bytes())?;
        match &helper.delivery {
            Delivery::Setting(place) => replace_command(&mut account.config, place, file.path()),
            Delivery::Variable(name) => account.variables.push((name.clone(), (&first).into())),
            Delivery::AwsProfile => {
                let text =
                    format!("[default]\ncredential_process = {}\n", line_that_prints(file.path()));
                let config = HomeFile::create(home.join("aws-config"), text.as_bytes())?;
                account.variables.push(("AWS_CONFIG_FILE".into(), config.path().into()));
                account.variables.push(("AWS_PROFILE".into(), "default".into()));
            }
        }
        let (helper, host, last_run) = (helper.clone(), account.host.clone(), Instant::now());
        credentials.helper_outputs.push(HelperOutput { helper, host, file, first, last_run });
    }
    let Some(login) = &account.login else { return Ok(credentials) };
    let path = home.join(&settings.login_file);
    if let Some(renewal) = &settings.renewal {
        credentials.shared_login =
            Some(SharedLogin::lend(login, path, renewal, settings, account, command)?);
    } else if settings.returns_login {
        credentials.loan = Some(Loan::lend(login, home, &settings.login_file)?);
    } else {
        HomeFile::create(path, &login.bytes)?;
    }
    Ok(credentials)
}
