//! The adapter for any vendor's agent client that takes a prompt and prints events as JSON lines.
//!
//! A client's own file supplies a [`Client`], with an [`EventReader`] for its events, and a table of
//! [`ClientSettings`]. Each call runs the client in a fresh home folder that holds
//! only what it needs of the user's own set-up.

mod account;
mod config_files;
mod home;
mod home_file;
mod instructions;
mod invocation;
mod key_helper;
mod keys;
pub(crate) mod login;
mod project_settings;
mod run;
pub(crate) mod settings;
pub(crate) mod setup;
pub(crate) mod stream;
pub(crate) mod turn;
mod upkeep;
mod user_setup;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::contract::ProjectLocation;
use countersign_sandbox::{Host, Secrets};
use serde_json::Value;

use self::account::Account;
use self::key_helper::KeyHelper;
use self::settings::ClientSettings;
use self::turn::EventReader;
use super::http::service_location;
use crate::adapter::{Adapter, ConfigKeys, Credentials, DefaultFamily, Harness, Route, Shorthand};
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::prompt::prompt;
use crate::question::Packet;
use crate::vendor_tables::{VendorTables, overlay};

/// What is fixed about an agent client. The user's configuration cannot change any of it.
pub(crate) struct Client {
    pub(crate) kind: &'static str,
    /// The keys that an entry may have.
    pub(crate) keys: &'static [&'static str],
    pub(crate) pictures: Pictures,
    /// Whether its events name the model that served, and not only the one that was asked for.
    pub(crate) names_served_model: bool,
    /// Whether it prints events as it works, so that a long silence means that it hangs.
    pub(crate) reports_progress: bool,
    pub(crate) harness: Harness,
    pub(crate) new_reader: fn() -> Box<dyn EventReader>,
}

impl Client {
    /// Makes the client's adapter, with the settings in the table that is named for its kind.
    pub(crate) fn load(self, tables: &mut VendorTables) -> Result<Arc<dyn Adapter>> {
        Ok(Arc::new(ClientAdapter { settings: tables.take(self.kind)?, client: self }))
    }
}

pub(crate) struct ClientAdapter {
    client: Client,
    settings: ClientSettings,
}

impl ClientAdapter {
    /// Loads `client` with its own table, and with `more_config` for its configuration file.
    pub(crate) fn load_with_config(
        client: Client,
        tables: &mut VendorTables,
        more_config: &Value,
    ) -> Result<Self> {
        let mut settings: ClientSettings = tables.take(client.kind)?;
        overlay(&mut settings.config, more_config);
        Ok(Self { client, settings })
    }

    pub(crate) fn kind(&self) -> &'static str {
        self.client.kind
    }

    /// The name of the client's program, for an entry that names none.
    pub(crate) fn usual_program(&self) -> &str {
        &self.settings.program
    }

    fn program_name<'a>(&'a self, config: &'a AdapterConfig) -> &'a str {
        config.program.as_ref().unwrap_or(&self.settings.program)
    }

    /// The entry's account, or `None` if it cannot be read. [`Adapter::obstacle`] then says why.
    fn readable_account(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<Account> {
        Account::find(context, &self.settings, config)
            .inspect_err(|error| {
                tracing::debug!(kind = self.client.kind, code = ?error.code, "cannot read the account");
            })
            .ok()
    }

    /// The folder of `program`, if the client is installed where it could not read its own files.
    fn installation(&self, host: &Host, program: &Path) -> Option<PathBuf> {
        let folder = program.canonicalize().ok()?.parent()?.to_owned();
        let holds_login = folder.join(self.settings.login_file.file_name()?).exists();
        let is_needed = host.hides(&folder) || !host.is_in_home(&folder);
        if is_needed && !holds_login && !host.is_general_folder(&folder) {
            Some(folder)
        } else {
            None
        }
    }
}

impl Adapter for ClientAdapter {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys { required: &[], optional: self.client.keys }
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::Own,
            model_source: ModelSource::Service,
            names_served_model: self.client.names_served_model,
            pictures: self.client.pictures,
        }
    }

    fn route(&self, context: &AdapterContext, config: &AdapterConfig) -> Route {
        let account = self.readable_account(context, config);
        let account = account.as_ref();
        let destination = account.and_then(|account| account.destination.as_deref());
        let users_model = account.and_then(|it| it.model.as_ref().or(it.default_model.as_ref()));
        let model = config.model.as_ref().or(users_model).map(String::as_str);
        let recipient = match account {
            Some(account) => account.recipient(&self.settings),
            None => "a provider that cannot be used".to_owned(),
        };
        // Arguments, variables or another program could send the client anywhere.
        let is_plain = config.args.is_empty() && config.env.is_empty() && config.program.is_none();
        let is_direct = is_plain && account.is_some_and(Account::is_direct);
        Route {
            recipient: format!(
                "{} at {recipient}, through {}",
                model.unwrap_or("its default model"),
                self.settings.program
            ),
            location: service_location(destination),
            sole_vendor: if is_direct { self.settings.family.clone() } else { None },
        }
    }

    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        config.api_key_env.as_deref()
    }

    fn own_credentials(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<Credentials> {
        let account = self.readable_account(context, config)?;
        Some(Credentials {
            kind: account.credential,
            secrets: account.secrets,
            advice: account.advice,
        })
    }

    fn fetch_secrets(&self, context: &AdapterContext, config: &AdapterConfig) -> Result<Secrets> {
        if let Some(account) = self.readable_account(context, config) {
            for helper in account.key_helpers.iter().filter(|helper| !helper.has_run()) {
                helper.run(&account.host)?;
            }
        }
        Ok(KeyHelper::printed_so_far())
    }

    fn check_project(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        project: &ProjectLocation,
    ) -> Result<()> {
        match self.readable_account(context, config) {
            Some(account) => {
                project_settings::check_project(project, config, &self.settings, &account)
            }
            None => Ok(()),
        }
    }

    fn program(&self, config: &AdapterConfig) -> Option<String> {
        Some(self.program_name(config).to_owned())
    }

    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        if let Err(error) = context.find_program(self.program_name(config)) {
            return Some(error.message);
        }
        Account::find(context, &self.settings, config).err().map(|error| error.message)
    }

    fn context_window(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<ContextWindow> {
        ContextWindow::configured(config)
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt(packet)
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let entry = &request.model.adapter;
        let command = [self.program_name(entry).to_owned()];
        self.with_setup(context, request, entry, &command, receipt, |request, setup, receipt| {
            self.run(context, request, setup, receipt)
        })
    }

    fn version(&self, context: &AdapterContext, config: &AdapterConfig) -> Result<Option<String>> {
        let name = self.program_name(config);
        let installation = self.installation(context.host, &context.find_program(name)?);
        context.program_version(config, name, installation, &self.settings.env).map(Some)
    }

    fn default_family(&self, config: &AdapterConfig) -> DefaultFamily {
        if config.base_url.is_some() {
            return DefaultFamily::Unknown;
        }
        self.settings.family.clone().map_or(DefaultFamily::FromModelName, DefaultFamily::Known)
    }

    fn shorthands(&self, _: &AdapterContext) -> Vec<Shorthand> {
        let config = AdapterConfig::new(self.client.kind, None);
        vec![Shorthand { name: self.client.kind, family: self.default_family(&config), config }]
    }

    fn find_installed(&self, context: &AdapterContext, _: &mut Vec<String>) -> Vec<String> {
        match context.find_program(&self.settings.program) {
            Ok(_) => vec![self.client.kind.to_owned()],
            Err(_) => Vec::new(),
        }
    }

    fn pair(&self) -> Option<&[String; 2]> {
        self.settings.pair.as_ref()
    }

    fn harness(&self) -> Option<Harness> {
        Some(self.client.harness)
    }
}
