//! Where a client is to connect and with which credential, as the registry's entry and the user's
//! own configuration of that client have it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::adapter::AdapterConfig;
use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::{Host, Secrets};
use serde_json::{Map, Value, json};

use super::login::Login;
use super::settings::ClientSettings;
use crate::adapter::Credential;
use crate::adapter_context::AdapterContext;
use crate::vendor_tables::{fill_settings, overlay};

/// The provider that stands for an entry's `base_url`.
const CUSTOM_PROVIDER: &str = "countersign";

/// The destination, the credential and the configuration with which a client makes its calls.
pub(super) struct Account {
    /// The model's name as the client is to be told it.
    pub(super) model: Option<String>,
    /// The address, where it is not the vendor's own.
    pub(super) destination: Option<String>,
    pub(super) credential: Credential,
    /// The contents of the client's configuration file.
    pub(super) config: Value,
    pub(super) variables: Vec<(String, OsString)>,
    pub(super) login: Option<Login>,
    pub(super) secrets: Secrets,
    /// The files in the home folder that the provider's settings name, as `{file:PATH}`.
    pub(super) key_files: Vec<PathBuf>,
}

/// The provider of models that a client is to use.
struct Provider {
    /// The provider's name, for a client that keeps several providers' logins in one file.
    name: Option<String>,
    /// The variables in which the provider's API key may be.
    key_variables: Vec<String>,
    /// The provider's table in the client's configuration, or null.
    table: Value,
}

impl Account {
    pub(super) fn find(
        context: &AdapterContext,
        settings: &ClientSettings,
        entry: &AdapterConfig,
    ) -> Result<Self> {
        let mut account = Self {
            model: entry.model.clone(),
            destination: None,
            credential: Credential::None,
            config: users_config(context.host, settings)?,
            variables: Vec::new(),
            login: None,
            secrets: Secrets::default(),
            key_files: Vec::new(),
        };
        let provider = account.choose_provider(settings, entry)?;
        account.destination = entry
            .base_url
            .clone()
            .or_else(|| account.users_destination(context.host, settings, &provider));
        account.variables = context.variables(&settings.variables)?;
        if let Some((name, url)) = settings.url_variable.as_ref().zip(account.destination.as_ref())
        {
            account.variables.push((name.clone(), url.into()));
        }
        let named_key = context.api_key(entry.api_key_env.as_deref())?;
        if named_key.is_some() || entry.base_url.is_some() {
            // The user's own credentials go only where their own client would send them.
            let key = OsString::from(named_key.unwrap_or("none".into()));
            let usual_variable = provider.key_variables.first().map(String::as_str);
            for name in usual_variable.into_iter().chain(provider.table["env_key"].as_str()) {
                account.add_key(name.to_owned(), key.clone());
            }
            overlay(&mut account.config, &settings.key_config);
        } else {
            account.use_users_credential(context, settings, provider)?;
        }
        tracing::debug!(program = settings.program, credential = ?account.credential, "found an account");
        Ok(account)
    }

    /// Whether the client talks to its own vendor.
    pub(super) fn is_direct(&self) -> bool {
        self.destination.is_none() && self.config["model_provider"].is_null()
    }

    /// Adds the settings without which the client would not pass pictures on to the model.
    pub(super) fn expect_pictures(&mut self, settings: &ClientSettings) {
        let (provider, model) =
            self.model.as_ref().and_then(|name| name.split_once('/')).unwrap_or_default();
        let values = [("provider", provider), ("model", model)];
        overlay(&mut self.config, &fill_settings(&settings.picture_config, &values));
    }

    /// Finds the provider in use, and takes the user's other providers out of the configuration.
    fn choose_provider(
        &mut self,
        settings: &ClientSettings,
        entry: &AdapterConfig,
    ) -> Result<Provider> {
        if let Some(url) = &entry.base_url {
            let values =
                [("base_url", url.as_str()), ("model", entry.model.as_deref().unwrap_or_default())];
            overlay(&mut self.config, &fill_settings(&settings.custom_config, &values));
        }
        let mut provider = Provider {
            name: None,
            key_variables: settings.key_variables.clone(),
            table: Value::Null,
        };
        if let Some(unusual_variables) = &settings.providers {
            if entry.base_url.is_some() {
                self.model = entry.model.as_ref().map(|name| format!("{CUSTOM_PROVIDER}/{name}"));
            } else if self.model.is_none() {
                self.model = self.config["model"].as_str().map(String::from);
            }
            let Some((name, _)) = self.model.as_ref().and_then(|model| model.split_once('/'))
            else {
                let message = format!("{} needs its model, as PROVIDER/MODEL", settings.program);
                return Err(Error::invalid(message, "Give the adapter a `model`."));
            };
            provider.key_variables = match unusual_variables.get(name) {
                Some(variables) => variables.clone(),
                None => vec![format!("{}_API_KEY", name.to_uppercase().replace('-', "_"))],
            };
            provider.name = Some(name.to_owned());
            self.config["enabled_providers"] = json!([name]);
        }
        let chosen = provider.name.as_deref().or(self.config["model_provider"].as_str());
        let chosen = chosen.unwrap_or_default().to_owned();
        for key in ["provider", "model_providers"] {
            if let Some(tables) = self.config.get_mut(key).and_then(Value::as_object_mut) {
                tables.retain(|name, _| *name == chosen);
                provider.table = tables.get(&chosen).cloned().unwrap_or_default();
            }
        }
        Ok(provider)
    }

    /// The address that the user has set for their own client, in a variable or in its configuration.
    fn users_destination(
        &self,
        host: &Host,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Option<String> {
        let from_variable =
            settings.url_variable.as_ref().and_then(|name| host.var(name)?.to_str());
        let url = from_variable
            .or(provider.table["base_url"].as_str())
            .or(provider.table["options"]["baseURL"].as_str())
            .or(self.config["openai_base_url"].as_str());
        url.map(String::from)
    }

    fn add_key(&mut self, variable: String, key: OsString) {
        self.secrets.add(&key.to_string_lossy());
        self.variables.push((variable, key));
        self.credential = Credential::Key;
    }

    fn add_keys(&mut self, keys: Vec<(String, OsString)>) {
        for (variable, key) in keys {
            self.add_key(variable, key);
        }
    }

    /// Takes the credential that the user's own client would: the one that the provider's settings
    /// name, or else a login, or else an API key.
    fn use_users_credential(
        &mut self,
        context: &AdapterContext,
        settings: &ClientSettings,
        provider: Provider,
    ) -> Result<()> {
        let host = context.host;
        let home = client_folder(host, &settings.home, &settings.home_variable);
        let wants_login = !contradicts(&self.config, &settings.login_config);
        if wants_login && let Some(home) = &home {
            self.login = Login::read(home.join(&settings.login_file), provider.name);
        }
        let login_tokens = context.variables(&settings.login_variables)?;

        let table = &provider.table;
        self.key_files =
            host.grants_for(&host.home_paths_in_arguments(&references(table, "{file:")));
        for file in &self.key_files {
            self.secrets.add(&fs::read_to_string(file).at("read", file)?);
        }
        if let Some(key) =
            table["options"]["apiKey"].as_str().or(table["experimental_bearer_token"].as_str())
        {
            self.secrets.add(key);
            self.credential = Credential::Key;
        }
        let mut named_variables = references(table, "{env:");
        named_variables.extend(table["env_key"].as_str().map(String::from));

        if !named_variables.is_empty() {
            self.add_keys(context.variables(&named_variables)?);
        } else if self.login.is_some() || !login_tokens.is_empty() {
            // A key would replace the login, and the user would pay twice.
            self.add_keys(login_tokens);
            self.credential = Credential::Login;
            overlay(&mut self.config, &settings.login_config);
        } else {
            if let Some((home, file)) = home.zip(settings.env_file.as_ref()) {
                self.add_keys(keys_in_env_file(&home.join(file), &provider.key_variables));
            }
            self.add_keys(context.variables(&provider.key_variables)?);
            if wants_login {
                overlay(&mut self.config, &settings.key_config);
            }
        }
        if let Some(login) = &self.login {
            self.secrets.extend(&login.secrets());
        }
        Ok(())
    }
}

/// The folder that `variable` names, or else the folder `usual` in the user's home.
fn client_folder(host: &Host, usual: &Path, variable: &str) -> Option<PathBuf> {
    host.path(variable).or_else(|| Some(host.home()?.join(usual)))
}

/// The part of the user's configuration for this client that carries over.
fn users_config(host: &Host, settings: &ClientSettings) -> Result<Value> {
    let folder = match &settings.config_home {
        Some((usual, variable)) => client_folder(host, usual, variable),
        None => client_folder(host, &settings.home, &settings.home_variable),
    };
    let Some(folder) = folder else { return Ok(json!({})) };
    let mut files = settings.config_files.iter().map(|name| folder.join(name));
    let Some(file) = files.find(|file| file.exists()) else { return Ok(json!({})) };
    // Without these settings, the client would connect to its vendor's usual address.
    let text = fs::read_to_string(&file).at("read", &file)?;
    let malformed =
        |why: &str| Error::invalid(format!("{}: {why}", file.display()), "Correct that file.");
    let mut config: Map<String, Value> =
        if file.extension().is_some_and(|extension| extension == "toml") {
            toml::from_str(&text).map_err(|error| malformed(error.message()))?
        } else {
            json5::from_str(&text).map_err(|error| malformed(&error.to_string()))?
        };
    config.retain(|key, _| settings.config_kept.contains(key));
    Ok(config.into())
}

/// Whether `config` gives one of `settings` another value.
fn contradicts(config: &Value, settings: &Value) -> bool {
    match settings {
        Value::Object(settings) => {
            settings.iter().any(|(key, inner)| contradicts(&config[key], inner))
        }
        _ => !config.is_null() && !settings.is_null() && config != settings,
    }
}

/// Each `NAME` that occurs in `table` between `opening` and a closing brace, as in `{env:NAME}`.
fn references(table: &Value, opening: &str) -> Vec<String> {
    let text = table.to_string();
    text.split(opening)
        .skip(1)
        .filter_map(|rest| rest.split('}').next())
        .map(String::from)
        .collect()
}

/// Those of the variables `names` that the `.env` file at `path` sets.
fn keys_in_env_file(path: &Path, names: &[String]) -> Vec<(String, OsString)> {
    let mut keys = Vec::new();
    // Most users have no such file.
    for line in fs::read_to_string(path).unwrap_or_default().lines() {
        if let Some((name, key)) = line.trim_start_matches("export ").split_once('=')
            && names.iter().any(|known| known == name)
        {
            keys.push((name.to_owned(), key.trim().trim_matches(['"', '\'']).into()));
        }
    }
    keys
}
