//! Finds the provider that the user's own client would call: its vendor, a gateway or a cloud.

use countersign_core::adapter::AdapterConfig;
use countersign_core::{Error, Result};
use serde_json::{Value, json};

use super::super::config_files::read_config;
use super::super::keys;
use super::super::settings::{ClientSettings, Cloud, Service};
use super::super::user_setup::UserSetup;
use super::credential::contradicts;
use super::{Account, cannot_carry, references};
use crate::vendor_tables::{fill_settings, overlay};

/// The provider that stands for an entry's `base_url`.
const CUSTOM_PROVIDER: &str = "countersign";
/// The keys under which clients keep a table for each provider.
const PROVIDER_TABLES: [&str; 2] = ["provider", "model_providers"];
const NAME_A_SERVER: &str =
    "Give the adapter a `base_url` and an `api_key_env`, or use an API key.";

/// The provider of models that a client is to use.
pub(super) struct Provider<'a> {
    /// The provider's name, for a client that keeps several providers' logins in one file.
    pub(super) name: Option<String>,
    /// The variables in which the provider's API key may be.
    pub(super) key_variables: Vec<String>,
    /// The provider's table in the client's configuration, or null.
    pub(super) table: Value,
    /// What is known of the provider, if it is not the client's own vendor.
    pub(super) service: Option<&'a Service>,
}

impl Account {
    /// Finds the provider in use, and takes the user's other providers out of the configuration.
    pub(super) fn choose_provider<'a>(
        &mut self,
        user: &UserSetup,
        settings: &'a ClientSettings,
        entry: &AdapterConfig,
    ) -> Result<Provider<'a>> {
        if let Some(url) = &entry.base_url {
            let values =
                [("base_url", url.as_str()), ("model", entry.model.as_deref().unwrap_or_default())];
            overlay(&mut self.config, &fill_settings(&settings.custom_config, &values));
        }
        let mut provider = Provider {
            name: None,
            key_variables: settings.key_variables.clone(),
            table: Value::Null,
            service: None,
        };
        self.choose_by_model_name(user, settings, entry, &mut provider)?;
        let chosen = provider.name.as_deref().or(self.config["model_provider"].as_str());
        let chosen = chosen.unwrap_or_default().to_owned();
        for key in PROVIDER_TABLES {
            if let Some(Value::Object(tables)) = self.config.get_mut(key) {
                tables.retain(|name, _| *name == chosen);
                if let Some(table) = tables.get_mut(&chosen) {
                    references::insert_files(table, user, &mut self.secrets)?;
                    provider.table = table.clone();
                }
            }
        }
        if entry.base_url.is_none() {
            provider.service = choose_service(user, settings, &chosen)?;
            self.follow_users_provider(user, settings, &provider)?;
        }
        let uses_url_variable = provider.service.is_none();
        if uses_url_variable && let Some(name) = &settings.url_variable {
            self.add_variables(Vec::from_iter(
                self.destination.as_ref().map(|url| (name.clone(), url.into())),
            ));
        }
        let default_model = settings.model_variables.iter().find_map(|name| self.variable(name));
        let default_model = default_model.or(keys::first_text(&self.config, &settings.model_keys));
        self.default_model = default_model.map(String::from);
        Ok(provider)
    }

    /// Takes the provider from a model that is named PROVIDER/MODEL, for a client that has those.
    fn choose_by_model_name(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        entry: &AdapterConfig,
        provider: &mut Provider,
    ) -> Result<()> {
        let Some(unusual_variables) = &settings.providers else { return Ok(()) };
        if entry.base_url.is_some() {
            self.model = entry.model.as_ref().map(|name| format!("{CUSTOM_PROVIDER}/{name}"));
        } else if self.model.is_none() {
            self.model = self.config["model"].as_str().map(|name| references::expand(name, user));
        }
        let Some((name, _)) = self.model.as_ref().and_then(|model| model.split_once('/')) else {
            let message = format!("{} needs its model, as PROVIDER/MODEL", settings.program);
            return Err(Error::invalid(message, "Give the adapter a `model`."));
        };
        let lists = |key: &str| user.config[key].as_array().map(|all| all.contains(&name.into()));
        let is_denied =
            lists("disabled_providers") == Some(true) || lists("enabled_providers") == Some(false);
        if is_denied && entry.base_url.is_none() {
            let what =
                format!("your settings of {} turn the provider {name} off", settings.program);
            return Err(cannot_carry(&what, "Name a model of another provider."));
        }
        provider.key_variables = match unusual_variables.get(name) {
            Some(variables) => variables.clone(),
            None => vec![format!("{}_API_KEY", name.to_uppercase().replace('-', "_"))],
        };
        provider.name = Some(name.to_owned());
        self.config["enabled_providers"] = json!([name]);
        Ok(())
    }

    /// Carries over the address, the headers and the certificates of the user's provider.
    fn follow_users_provider(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Result<()> {
        refuse_unsupported(user, settings, &self.config)?;
        self.add_variables(user.variables(&settings.provider_variables)?);
        self.add_variables(user.variables(&references::variables_in(&provider.table))?);
        references::add_secrets_in(&mut self.secrets, &provider.table, user);
        self.copy_files_in(user, &settings.provider_file_variables);

        let in_config = keys::first_text(&self.config, &settings.url_keys);
        let in_config = in_config.map(|url| references::expand(url, user));
        let Some(service) = provider.service else {
            let in_variable = settings.url_variable.as_ref().and_then(|name| user.var(name));
            self.destination = in_variable.map(String::from).or(in_config);
            return Ok(());
        };
        let in_variable = user.first_var(&service.url_variables).map(String::from);
        self.destination = in_config.or(in_variable).or(service.url.clone());
        for names in [&service.variables, &service.url_variables, &service.location_variables] {
            self.add_variables(user.variables(names)?);
        }
        if let Some(name) = &service.switch {
            self.variables.push((
                name.clone(),
                user.var(name).filter(|_| user.is_on(name)).unwrap_or("true").into(),
            ));
        }
        overlay(&mut self.config, &service.config);
        if service.cloud.is_none() {
            self.service = Some(service.name.clone());
            self.other_addresses.extend_from_slice(&service.addresses);
        }
        Ok(())
    }
}

/// The service that the user's variables, settings or the name of their provider choose.
fn choose_service<'a>(
    user: &UserSetup,
    settings: &'a ClientSettings,
    provider: &str,
) -> Result<Option<&'a Service>> {
    let mut chosen = Vec::new();
    for service in settings.services.values() {
        let is_switched_on = service.switch.as_ref().is_some_and(|name| user.is_on(name))
            && !contradicts(&user.config, &service.config);
        let is_selected = !service.config.is_null() && has_settings(&user.config, &service.config);
        if is_switched_on || is_selected || service.providers.iter().any(|name| name == provider) {
            chosen.push(service);
        }
    }
    match chosen[..] {
        [] => Ok(None),
        [service] => Ok(Some(service)),
        [first, second, ..] => {
            let (program, first, second) = (&settings.program, &first.name, &second.name);
            let what = format!("{program} is set up for both {first} and {second}");
            Err(cannot_carry(&what, "Turn one of them off."))
        }
    }
}

/// The variables that would take the client away from `provider` if a project set them.
pub(super) fn redirect_variables(
    user: &UserSetup,
    settings: &ClientSettings,
    provider: &Provider,
) -> Vec<String> {
    let mut names = Vec::from_iter(&settings.url_variable);
    names.extend(&settings.unsupported_variables);
    // A choice in the user's settings wins over any variable.
    for service in settings.services.values() {
        if !contradicts(&user.config, &service.config) {
            names.extend(&service.switch);
        }
    }
    if let Some(service) = provider.service {
        names.extend(&service.url_variables);
        // Azure's location is a resource, which anybody can have.
        if matches!(service.cloud, Some(Cloud::Azure)) {
            names.extend(&service.location_variables);
        }
    }
    names.into_iter().cloned().collect()
}

/// The first place in `config` that one of `unsupported` names, as `KEY` or `KEY=VALUE`.
fn find_key(config: &Value, unsupported: &[String]) -> Option<String> {
    for key in unsupported {
        let (key, wanted) = key.split_once('=').unwrap_or((key, ""));
        for (place, value) in keys::select(config, key) {
            if wanted.is_empty() || value == wanted {
                return Some(format!("{} {wanted}", place.join(".")).trim_end().to_owned());
            }
        }
    }
    None
}

/// Refuses a way to connect that cannot work in the sandbox. Leaving it out would send the packet to
/// somebody else.
fn refuse_unsupported(user: &UserSetup, settings: &ClientSettings, config: &Value) -> Result<()> {
    let program = &settings.program;
    let mut found = settings.unsupported_variables.iter().find(|name| user.is_on(name)).cloned();
    found = found.or(find_key(config, &settings.unsupported_keys));
    if let Some(folder) = user.folder.as_ref().filter(|_| !settings.unsupported_logins.is_empty()) {
        let logins = read_config(&folder.join(&settings.login_file))?;
        found = found.or(find_key(&logins, &settings.unsupported_logins));
    }
    if let Some(name) = found {
        let what = format!("{program} is set up with {name}, which cannot work in the sandbox");
        return Err(cannot_carry(&what, NAME_A_SERVER));
    }
    for name in ["HTTPS_PROXY", "https_proxy"] {
        let exported = [name.to_uppercase(), name.to_lowercase()].map(|it| user.host.var(&it));
        if user.is_in_files(name) && !exported.contains(&user.var(name).map(AsRef::as_ref)) {
            let what = format!("the settings of {program} have a proxy of their own");
            return Err(cannot_carry(&what, &format!("Export the same {name} in your shell.")));
        }
    }
    Ok(())
}

/// Whether `config` has each of `settings`.
pub(super) fn has_settings(config: &Value, settings: &Value) -> bool {
    match settings {
        Value::Object(settings) => {
            settings.iter().all(|(key, inner)| has_settings(&config[key], inner))
        }
        _ => config == settings,
    }
}
