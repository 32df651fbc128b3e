//! Where a client is to connect and with which credential, as the registry's entry and the user's
//! own configuration of that client have it.

mod cloud;
mod credential;
mod mcp;
mod provider;
mod references;

use std::ffi::OsString;
use std::path::PathBuf;

use countersign_core::adapter::AdapterConfig;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{Host, Secrets};
use serde_json::Value;

pub(super) use self::mcp::McpServers;
use super::key_helper::KeyHelper;
use super::keys;
use super::login::Login;
use super::settings::ClientSettings;
use super::user_setup::UserSetup;
use crate::adapter::Credential;
use crate::adapter_context::AdapterContext;
use crate::vendor_tables::{fill_settings, overlay};

/// The destination, the credential and the configuration with which a client makes its calls.
pub(super) struct Account {
    /// The model's name as the client is to be told it.
    pub(super) model: Option<String>,
    /// The model that the user's own settings choose, for a client that is told none.
    pub(super) default_model: Option<String>,
    /// The address, where it is not the vendor's own.
    pub(super) destination: Option<String>,
    /// The name of the service, such as a cloud, that serves the model in the vendor's place.
    pub(super) service: Option<String>,
    pub(super) credential: Credential,
    /// How to get a credential on this system.
    pub(super) advice: String,
    /// The contents of the client's configuration file.
    pub(super) config: Value,
    /// What a worker gets of the user's configuration besides.
    pub(super) work_config: Value,
    pub(super) mcp: McpServers,
    pub(super) variables: Vec<(String, OsString)>,
    pub(super) login: Option<Login>,
    pub(super) key_helpers: Vec<KeyHelper>,
    /// Keys and certificates of which the client gets a copy.
    pub(super) files: Vec<CopiedFile>,
    pub(super) secrets: Secrets,
    /// The user's machine, on which key helpers and the renewal of a login run.
    pub(super) host: Host,
    /// The user's folder with the client's configuration and instructions.
    pub(super) config_folder: Option<PathBuf>,
    /// The variables with which a project could send this account's calls elsewhere.
    pub(super) redirect_variables: Vec<String>,
    /// The addresses that the client calls besides `destination` and those of MCP servers.
    other_addresses: Vec<String>,
}

/// A file of the user's that is copied into the client's home folder.
pub(super) struct CopiedFile {
    pub(super) original: PathBuf,
    /// The copy's path in the home folder.
    pub(super) name: PathBuf,
    /// The variable that tells the client where the copy is.
    pub(super) variable: Option<String>,
}

impl Account {
    /// Reads the user's settings. It sends nothing and runs no key helper. A provider that is set
    /// and cannot be carried over is an error.
    pub(super) fn find(
        context: &AdapterContext,
        settings: &ClientSettings,
        entry: &AdapterConfig,
    ) -> Result<Self> {
        let user = UserSetup::read(context.host, settings, &entry.args)?;
        let mut account = Self {
            model: entry.model.clone(),
            default_model: None,
            destination: entry.base_url.clone(),
            service: None,
            credential: Credential::None,
            advice: credential::login_advice(context.host, settings),
            config: keys::only(&user.config, &settings.config_kept),
            work_config: keys::only(&user.config, &settings.work_config_kept),
            mcp: McpServers::find(&user, settings, &entry.mcp)?,
            variables: Vec::new(),
            login: None,
            key_helpers: Vec::new(),
            files: Vec::new(),
            secrets: Secrets::default(),
            host: user.host_with_variables(),
            config_folder: user.config_folder.clone(),
            redirect_variables: Vec::new(),
            other_addresses: Vec::new(),
        };
        account.secrets.extend(&account.mcp.secrets);
        account.add_variables(user.variables(&settings.variables)?);
        account.copy_files_in(&user, &settings.file_variables);
        let provider = account.choose_provider(&user, settings, entry)?;
        account.redirect_variables = provider::redirect_variables(&user, settings, &provider);
        references::insert_files(&mut account.work_config, &user, &mut Secrets::default())?;

        let named_key = context.api_key(entry.api_key_env.as_deref())?;
        if named_key.is_some() || entry.base_url.is_some() {
            // The user's own credentials go only where their own client would send them.
            account.use_named_key(settings, &provider, named_key)?;
        } else {
            account.use_users_credential(&user, settings, &provider)?;
        }
        account.note_addresses(&user, settings);
        tracing::debug!(program = settings.program, credential = ?account.credential, "found an account");
        Ok(account)
    }

    /// Whether the client talks to its own vendor.
    pub(super) fn is_direct(&self) -> bool {
        self.destination.is_none()
            && self.service.is_none()
            && self.config["model_provider"].is_null()
    }

    /// Every URL that the client is set up to call: its gateway, cloud or vendor, its token
    /// endpoint, and the named MCP servers.
    pub(super) fn addresses(&self) -> Vec<String> {
        let all = self.destination.iter().chain(&self.other_addresses).chain(&self.mcp.addresses);
        all.cloned().collect()
    }

    /// Who gets the packets, in words.
    pub(super) fn recipient(&self, settings: &ClientSettings) -> String {
        let recipient = match (&self.destination, &self.service) {
            (Some(url), Some(service)) => format!("{url} for {service}"),
            (Some(name), None) | (None, Some(name)) => name.clone(),
            (None, None) => settings.service.clone(),
        };
        self.secrets.redact(&recipient)
    }

    /// Adds the settings without which the client would not pass pictures on to the model.
    pub(super) fn expect_pictures(&mut self, settings: &ClientSettings) {
        let (provider, model) =
            self.model.as_ref().and_then(|name| name.split_once('/')).unwrap_or_default();
        let values = [("provider", provider), ("model", model)];
        overlay(&mut self.config, &fill_settings(&settings.picture_config, &values));
    }

    /// The value that the client gets for a variable.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|(known, _)| known == name)?.1.to_str()
    }

    fn note_addresses(&mut self, user: &UserSetup, settings: &ClientSettings) {
        if self.destination.is_none() && self.service.is_none() {
            self.other_addresses.extend_from_slice(&settings.addresses);
        }
        if self.credential != Credential::Login {
            return;
        }
        if let Some(url) = user.first_var(&settings.login_url_variables) {
            self.destination = Some(url.to_owned());
        }
        self.other_addresses.extend_from_slice(&settings.login_addresses);
        self.other_addresses.extend(user.first_var(&settings.token_url_variables).map(Into::into));
        let in_config = keys::first_text(&self.config, &settings.login_url_keys);
        self.other_addresses.extend(in_config.map(String::from));
    }

    fn add_variables(&mut self, variables: Vec<(String, OsString)>) {
        for (name, value) in variables {
            references::add_secrets_of_variable(&mut self.secrets, &name, &value.to_string_lossy());
            self.variables.push((name, value));
        }
    }

    /// Has the files that the variables `names` point at copied for the client.
    fn copy_files_in(&mut self, user: &UserSetup, names: &[String]) {
        for name in names {
            let Some(path) = user.var(name) else { continue };
            // A relative path would otherwise be taken from the project.
            let original = references::path_from(user.host.home().as_deref(), path, user.host);
            if original.is_file() {
                let variable = Some(name.clone());
                self.files.push(CopiedFile { original, name: name.into(), variable });
            }
        }
    }
}

/// The error for a provider that the user has set up, and that a call cannot use.
fn cannot_carry(what: &str, way_round: &str) -> Error {
    Error::new(
        Code::ModelUnavailable,
        format!("{what}, so nothing is sent. {way_round}"),
        way_round,
    )
}
