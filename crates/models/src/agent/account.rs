//! Where a client is to connect and with which credential, as the adapter and the user's own
//! settings for that client have it.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use countersign_core::registry::Adapter;
use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::{Host, Secrets};
use serde_json::{Value, json};

use super::login::Login;
use crate::Credential;
use crate::caller::Caller;
use crate::vendors::{Client, fill_settings, overlay};

/// The provider that stands for an adapter's `base_url`.
const CUSTOM: &str = "countersign";

pub(crate) struct Account {
    /// As the client is to be told it.
    pub(crate) model: Option<String>,
    /// The address, where it is not the vendor's own.
    pub(crate) destination: Option<String>,
    pub(crate) credential: Credential,
    pub(super) config: Value,
    pub(super) variables: Vec<(String, OsString)>,
    pub(super) login: Option<Login>,
    pub(super) secrets: Secrets,
    /// The files in the home folder that the provider's settings name, as `{file:PATH}`.
    pub(super) key_files: Vec<PathBuf>,
}

fn folder(host: &Host, usual: &PathBuf, variable: &str) -> Option<PathBuf> {
    host.path(variable).or_else(|| Some(host.home()?.join(usual)))
}

/// The part of the user's configuration for this client that carries over.
fn users_config(host: &Host, client: &Client) -> Result<Value> {
    let (usual, variable) = client
        .config_home
        .as_ref()
        .map_or((&client.home, &client.home_variable), |(usual, name)| (usual, name));
    let mut files = folder(host, usual, variable)
        .into_iter()
        .flat_map(|dir| client.config_files.iter().map(move |name| dir.join(name)));
    let Some(file) = files.find(|file| file.exists()) else { return Ok(json!({})) };
    // Without these settings, the client would connect to its vendor's usual address.
    let text = fs::read_to_string(&file).at("read", &file)?;
    let parsed: Result<serde_json::Map<_, _>, _> =
        match file.extension().is_some_and(|ending| ending == "toml") {
            true => toml::from_str(&text).map_err(|error| error.message().to_owned()),
            false => json5::from_str(&text).map_err(|error| error.to_string()),
        };
    let mut config = parsed.map_err(|why| {
        Error::invalid(format!("{}: {why}", file.display()), "Correct that file.")
    })?;
    config.retain(|key, _| client.config_kept.contains(key));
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

impl Account {
    pub(crate) fn of(caller: &Caller, client: &Client, adapter: &Adapter) -> Result<Self> {
        let host = caller.host;
        let (mut config, mut model) = (users_config(host, client)?, adapter.model.clone());
        if let Some(url) = &adapter.base_url {
            overlay(
                &mut config,
                &fill_settings(
                    &client.custom_config,
                    &[("base_url", url), ("model", model.as_deref().unwrap_or_default())],
                ),
            );
            model = model.map(|name| {
                if client.providers.is_some() { format!("{CUSTOM}/{name}") } else { name }
            });
        }
        let (mut key_variables, mut provider) = (client.key_variables.clone(), None);
        if let Some(unusual) = &client.providers {
            model = model.or(config["model"]
                .as_str()
                .filter(|_| adapter.base_url.is_none())
                .map(String::from));
            let (name, _) =
                model.as_ref().and_then(|model| model.split_once('/')).ok_or_else(|| {
                    Error::invalid(
                        format!("{} needs its model, as PROVIDER/MODEL", client.program),
                        "Give the adapter a `model`.",
                    )
                })?;
            let usual = || vec![format!("{}_API_KEY", name.to_uppercase().replace('-', "_"))];
            key_variables = unusual.get(name).cloned().unwrap_or_else(usual);
            config["enabled_providers"] = json!([name]);
            provider = Some(name.to_owned());
        }
        // Of the user's providers, only the one in use comes along.
        let chosen = provider
            .clone()
            .or(config["model_provider"].as_str().map(String::from))
            .unwrap_or_default();
        let mut settings = Value::Null;
        for table in ["provider", "model_providers"] {
            if let Some(all) = config.get_mut(table).and_then(Value::as_object_mut) {
                all.retain(|name, _| *name == chosen);
                settings = all.get(&chosen).cloned().unwrap_or_default();
            }
        }
        let configured =
            [&settings["base_url"], &settings["options"]["baseURL"], &config["openai_base_url"]]
                .into_iter()
                .find_map(Value::as_str);
        let by_variable = client.url_variable.as_ref().and_then(|name| host.var(name)?.to_str());
        let destination =
            adapter.base_url.as_deref().or(by_variable).or(configured).map(String::from);

        let mut variables = caller.variables(&client.variables)?;
        variables.extend(client.url_variable.clone().zip(destination.clone().map(OsString::from)));
        let (credential, login, secrets) = (Credential::None, None, Secrets::default());
        let mut account = Self {
            model,
            destination,
            credential,
            config,
            variables,
            login,
            secrets,
            key_files: Vec::new(),
        };
        let named = caller.api_key(adapter)?;
        if named.is_some() || adapter.base_url.is_some() {
            // The user's own credentials go only where their own client would send them.
            let key = OsString::from(named.unwrap_or("none".into()));
            let names = key_variables
                .into_iter()
                .take(1)
                .chain(settings["env_key"].as_str().map(String::from));
            account.use_keys(names.map(|name| (name, key.clone())).collect());
            overlay(&mut account.config, &client.key_config);
        } else {
            account.find_credential(caller, client, &settings, &key_variables, provider)?;
        }
        Ok(account)
    }

    /// Whether the client talks to its own vendor.
    pub(crate) fn is_direct(&self) -> bool {
        self.destination.is_none() && self.config["model_provider"].is_null()
    }

    pub(super) fn expect_pictures(&mut self, client: &Client) {
        let (provider, model) =
            self.model.as_ref().and_then(|name| name.split_once('/')).unwrap_or_default();
        overlay(
            &mut self.config,
            &fill_settings(&client.picture_config, &[("provider", provider), ("model", model)]),
        );
    }

    fn use_keys(&mut self, keys: Vec<(String, OsString)>) {
        for (name, key) in keys {
            self.secrets.add(&key.to_string_lossy());
            self.variables.push((name, key));
            self.credential = Credential::Key;
        }
    }

    /// `settings` are those of the provider in use.
    fn find_credential(
        &mut self,
        caller: &Caller,
        client: &Client,
        settings: &Value,
        key_variables: &[String],
        provider: Option<String>,
    ) -> Result<()> {
        let home = folder(caller.host, &client.home, &client.home_variable);
        let wants_login = !contradicts(&self.config, &client.login_config);
        if let Some(home) = home.as_ref().filter(|_| wants_login) {
            self.login = Login::read(home.join(&client.login_file), provider);
        }
        let tokens = caller.variables(&client.login_variables)?;
        let text = settings.to_string();
        let files = text.split("{file:").skip(1).filter_map(|rest| rest.split('}').next());
        let files = caller.host.home_paths_in_arguments(&Vec::from_iter(files.map(String::from)));
        self.key_files = caller.host.grants_for(&files);
        for file in &self.key_files {
            self.secrets.add(&fs::read_to_string(file).at("read", file)?);
        }
        let referred = text.split("{env:").skip(1).filter_map(|rest| rest.split('}').next());
        let named: Vec<String> =
            referred.chain(settings["env_key"].as_str()).map(String::from).collect();
        if let Some(key) = settings["options"]["apiKey"]
            .as_str()
            .or(settings["experimental_bearer_token"].as_str())
        {
            self.secrets.add(key);
            self.credential = Credential::Key;
        }
        if !named.is_empty() {
            self.use_keys(caller.variables(&named)?);
        } else if self.login.is_some() || !tokens.is_empty() {
            // A key would replace the login, and the user would pay twice.
            self.use_keys(tokens);
            self.credential = Credential::Login;
            overlay(&mut self.config, &client.login_config);
        } else {
            let file = client
                .env_file
                .as_ref()
                .and_then(|name| fs::read_to_string(home.as_ref()?.join(name)).ok())
                .unwrap_or_default();
            let stored =
                file.lines().filter_map(|line| line.trim_start_matches("export ").split_once('='));
            let stored = stored.filter(|(name, _)| key_variables.iter().any(|known| known == name));
            self.use_keys(
                stored
                    .map(|(name, key)| (name.into(), key.trim().trim_matches(['"', '\'']).into()))
                    .collect(),
            );
            self.use_keys(caller.variables(key_variables)?);
            if wants_login {
                overlay(&mut self.config, &client.key_config);
            }
        }
        self.login.iter().for_each(|login| self.secrets.extend(&login.secrets()));
        Ok(())
    }
}
