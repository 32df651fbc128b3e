//! Chooses the credential that the user's own client would send to its provider.

use std::ffi::OsString;
use std::path::Path;

use countersign_core::Result;
use countersign_sandbox::Host;
use serde_json::Value;

use super::super::key_helper::KeyHelper;
use super::super::keys;
use super::super::login::{Login, keychain};
use super::super::settings::ClientSettings;
use super::super::user_setup::UserSetup;
use super::provider::Provider;
use super::{Account, CopiedFile, cannot_carry, references};
use crate::adapter::Credential;
use crate::vendor_tables::overlay;

impl Account {
    /// Takes the key that the registry's entry names, or none, and nothing of the user's client.
    pub(super) fn use_named_key(
        &mut self,
        settings: &ClientSettings,
        provider: &Provider,
        key: Option<String>,
    ) -> Result<()> {
        let mut variables = Vec::from_iter(provider.key_variables.first().cloned());
        if let Some(service) = provider.service.filter(|service| service.cloud.is_some()) {
            let (program, service) = (&settings.program, &service.name);
            let what = format!("{program} is set up for {service}, and the adapter names a key");
            return Err(cannot_carry(&what, "Remove its `api_key_env`, or give it a `base_url`."));
        }
        keys::remove(&mut self.config, &settings.key_helpers);
        variables.extend(named_key_variables(&provider.table));
        let has_key = key.is_some();
        // Clients do not start without a key, even for a server that takes none.
        let key = OsString::from(key.unwrap_or("none".into()));
        self.add_keys(variables.into_iter().map(|name| (name, key.clone())).collect());
        if !has_key {
            self.credential = Credential::NotNeeded;
        }
        overlay(&mut self.config, &settings.key_config);
        Ok(())
    }

    /// Takes the credential that the provider's settings name, or else a login, or else an API key.
    pub(super) fn use_users_credential(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Result<()> {
        let has_own_credential = self.use_providers_credential(user, settings, provider)?;
        if let Some(service) = provider.service
            && let Some(cloud) = service.cloud
        {
            // Only a login that was made for this very provider may stand in for the cloud's own.
            if !has_own_credential && provider.name.is_some() {
                self.use_login(user, settings, provider)?;
            }
            return self.use_cloud(user, settings, provider, service, cloud);
        }
        if has_own_credential {
            return Ok(());
        }
        let takes_no_login = provider.name.is_none()
            && (provider.service.is_some() || provider.table.is_object())
            && provider.table["requires_openai_auth"] != true;
        if takes_no_login {
            self.credential = Credential::NotNeeded;
            return Ok(());
        }

        let allows_login = !contradicts(&self.config, &settings.login_config);
        let login_would_stray = self.destination.is_some() && settings.login_ignores_url;
        if allows_login && !login_would_stray && !self.prefers_key(user, settings, provider) {
            self.use_login(user, settings, provider)?;
        }
        // A key would replace the login, and the user would pay twice.
        if self.credential != Credential::Login {
            self.use_key(user, settings, provider)?;
            if allows_login {
                overlay(&mut self.config, &settings.key_config);
            }
        }
        let is_open_server =
            self.destination.is_some() || provider.service.is_some_and(|service| service.is_open);
        if self.credential == Credential::None && provider.name.is_some() && is_open_server {
            self.credential = Credential::NotNeeded;
        }
        Ok(())
    }

    pub(super) fn add_keys(&mut self, keys: Vec<(String, OsString)>) {
        for (variable, key) in keys {
            self.secrets.add(&key.to_string_lossy());
            self.variables.push((variable, key));
            self.credential = Credential::Key;
        }
    }

    /// Adds the user's commands that the settings `keys` hold.
    pub(super) fn add_key_helpers(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        keys: &[String],
    ) {
        let lifetime = user.first_var(&settings.key_lifetime_variables);
        for (place, setting) in keys.iter().flat_map(|key| keys::select(&self.config, key)) {
            if let Some(helper) = KeyHelper::from_setting(place, setting, lifetime) {
                self.key_helpers.push(helper);
                self.secrets.extend(&KeyHelper::printed_so_far());
                self.credential = Credential::Key;
            }
        }
    }

    /// Takes a key helper, or a key that the provider's table has or names. Returns whether the
    /// settings call for one of those, even if it is missing.
    fn use_providers_credential(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Result<bool> {
        // A helper gives the vendor's or a gateway's key, which a cloud does not take.
        let calls_cloud = provider.service.is_some_and(|service| {
            service.cloud.is_some()
                && !service.skip_login_variable.as_ref().is_some_and(|name| user.is_on(name))
        });
        if calls_cloud {
            keys::remove(&mut self.config, &settings.key_helpers);
        }
        self.add_key_helpers(user, settings, &settings.key_helpers);
        if !self.key_helpers.is_empty() && provider.service.is_none() {
            self.add_keys(user.variables(&settings.gateway_key_variables)?);
        }
        let table = &provider.table;
        let variables = named_key_variables(table);
        if !variables.is_empty() {
            self.add_keys(user.variables(&variables)?);
            self.advice = format!("Export {}.", variables.join(" and "));
            return Ok(true);
        }
        if let Some(key) =
            table["options"]["apiKey"].as_str().or(table["experimental_bearer_token"].as_str())
        {
            self.secrets.add(key);
            self.credential = Credential::Key;
        }
        Ok(self.credential == Credential::Key)
    }

    /// Whether the user has a key that is meant for this client or its gateway, and that their own
    /// client would send in place of a login.
    fn prefers_key(
        &self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> bool {
        if user.first_var(&settings.gateway_key_variables).is_some() {
            return true;
        }
        let has_chosen_login = !settings.login_config.is_null()
            && super::provider::has_settings(&self.config, &settings.login_config);
        let Some(name) = provider.key_variables.first() else { return false };
        let is_for_gateway = self.destination.is_some() && user.var(name).is_some();
        provider.name.is_none() && !has_chosen_login && (is_for_gateway || user.is_in_files(name))
    }

    fn use_login(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Result<()> {
        self.login = Login::find(user, settings, provider.name.clone());
        let tokens = user.variables(&settings.login_variables)?;
        if self.login.is_none() && tokens.is_empty() {
            return Ok(());
        }
        if let Some(login) = &self.login {
            self.secrets.extend(&login.secrets());
        }
        self.add_keys(tokens);
        self.add_variables(user.variables(&settings.login_url_variables)?);
        self.add_variables(user.variables(&settings.token_url_variables)?);
        self.credential = Credential::Login;
        overlay(&mut self.config, &settings.login_config);
        Ok(())
    }

    /// Takes an API key from a variable, or else the one that the client has stored.
    fn use_key(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
    ) -> Result<()> {
        self.add_keys(user.variables(&provider.key_variables)?);
        self.add_keys(user.variables(&settings.gateway_key_variables)?);
        let Some(variable) = provider.key_variables.first() else { return Ok(()) };
        self.advice = self.advice.replace("{key_variable}", variable);
        if self.credential == Credential::Key {
            return Ok(());
        }
        let mut stored_key = keychain::find_key(user, settings);
        if stored_key.is_none() {
            stored_key = keys::first_text(&user.state, &settings.stored_keys).map(String::from);
        }
        if let Some(key) = stored_key.filter(|key| !key.is_empty()) {
            self.add_keys(vec![(variable.clone(), key.into())]);
        } else if let Some((folder, name)) = user.folder.as_ref().zip(settings.key_file.as_ref())
            && folder.join(name).is_file()
        {
            let original = folder.join(name);
            self.files.push(CopiedFile { original, name: name.clone(), variable: None });
            self.credential = Credential::Key;
        }
        Ok(())
    }
}

/// How to get a credential for the client on this system.
pub(super) fn login_advice(host: &Host, settings: &ClientSettings) -> String {
    let mut programs = settings.keychain.iter().filter_map(|item| item.command.first());
    let has_keychain = programs.any(|program| host.find(program, Path::new("/")).is_ok());
    let mut advice = settings.login_advice.clone();
    if has_keychain && !settings.use_keychain {
        advice = format!("{} {advice}", settings.keychain_advice);
    }
    match settings.key_variables.first() {
        Some(variable) => advice.replace("{key_variable}", variable),
        None => advice,
    }
}

/// The variables from which a provider's table takes its key.
fn named_key_variables(table: &Value) -> Vec<String> {
    let mut variables = references::variables_in(&table["options"]["apiKey"]);
    variables.extend(table["env_key"].as_str().map(String::from));
    variables
}

/// Whether `config` gives one of `settings` another value.
pub(super) fn contradicts(config: &Value, settings: &Value) -> bool {
    match settings {
        Value::Object(settings) => {
            settings.iter().any(|(key, inner)| contradicts(&config[key], inner))
        }
        _ => !config.is_null() && !settings.is_null() && config != settings,
    }
}
