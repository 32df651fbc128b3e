//! A client's own folder, made anew for each call. It holds the user's login and the settings
//! that say where to connect, and nothing that an earlier call or a worker could have left.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use countersign_core::registry::Adapter;
use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::Host;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use toml::Table;

use crate::caller::{Caller, Job, Notes};
use crate::vendors::{Client, overlay};

const MAX_LOGIN_BYTES: u64 = 1 << 20;

pub(super) struct Home {
    dir: TempDir,
    variables: Vec<(String, OsString)>,
    login: Option<Login>,
}

struct Login {
    original: PathBuf,
    copy: PathBuf,
    bytes: Vec<u8>,
}

fn users_folder(host: &Host, client: &Client) -> Option<PathBuf> {
    host.path(&client.home_variable).or_else(|| Some(host.home()?.join(&client.home)))
}

/// The part of the user's configuration for this client that carries over.
fn users_config(host: &Host, client: &Client) -> Result<Table> {
    let file = users_folder(host, client)
        .zip(client.config_file.as_ref())
        .map(|(dir, name)| dir.join(name));
    let Some((file, text)) =
        file.and_then(|file| Some((file.clone(), fs::read_to_string(file).ok()?)))
    else {
        return Ok(Table::new());
    };
    let mut config: Table = text.parse().map_err(|error: toml::de::Error| {
        Error::invalid(format!("{}: {}", file.display(), error.message()), "Correct that file.")
    })?;
    config.retain(|key, _| client.config_kept.iter().any(|kept| kept == key));
    Ok(config)
}

/// A setting of the model provider that `config` selects.
fn provider_setting(config: &Table, key: &str) -> Option<String> {
    let provider = config.get("model_providers")?.get(config.get("model_provider")?.as_str()?)?;
    provider.get(key)?.as_str().map(str::to_owned)
}

/// The address that the client will send to, where it is not its vendor's own.
pub(crate) fn destination(host: &Host, client: &Client, adapter: &Adapter) -> Option<String> {
    let by_variable =
        || Some(host.var(client.url_variable.as_ref()?)?.to_string_lossy().into_owned());
    let by_config = || {
        let config = users_config(host, client).ok()?;
        provider_setting(&config, "base_url")
            .or_else(|| Some(config.get("openai_base_url")?.as_str()?.into()))
    };
    adapter.base_url.clone().or_else(by_variable).or_else(by_config)
}

impl Home {
    pub(super) fn prepare(
        caller: &Caller,
        job: &Job,
        client: &Client,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (host, adapter, scratch) = (caller.host, &job.model.adapter, &job.place.scratch);
        let dir = tempfile::Builder::new()
            .prefix("client")
            .tempdir_in(scratch)
            .at("create a folder in", scratch)?;
        let mut variables = vec![(client.home_variable.clone(), dir.path().into())];
        let mut config = users_config(host, client)?;
        let key_variable = client.key_variables.first().cloned().unwrap_or_default();

        let mut login = None;
        if let Some(key) = caller.api_key(adapter, notes)? {
            variables.push((key_variable.clone(), key.into()));
        } else if adapter.base_url.is_none() {
            // The user's own credentials go only where their own client would send them.
            let original = users_folder(host, client).map(|folder| folder.join(&client.login_file));
            login = original.and_then(|original| {
                let (bytes, copy) =
                    (fs::read(&original).ok()?, dir.path().join(&client.login_file));
                Some(Login { original, copy, bytes })
            });
            let tokens = caller.variables(&client.login_variables, notes)?;
            if let Some(name) = provider_setting(&config, "env_key") {
                let pairs = caller.variables([&name], notes)?;
                notes
                    .secrets
                    .extend(pairs.iter().map(|(_, key)| key.to_string_lossy().into_owned()));
                variables.extend(pairs);
            } else if login.is_none() && tokens.is_empty() {
                // With a login, a key would replace it, and the user would pay twice.
                variables.extend(caller.variables(&client.key_variables, notes)?);
            }
            variables.extend(tokens);
        }
        if let Some(login) = &login {
            notes.secrets.extend(secrets_in(&login.bytes));
            fs::write(&login.copy, &login.bytes).at("write", &login.copy)?;
        }
        if let Some(name) = &client.url_variable {
            variables
                .extend(destination(host, client, adapter).map(|url| (name.clone(), url.into())));
        }

        if let Some(name) = &client.config_file {
            if let Some(url) = adapter.base_url.clone() {
                let mut provider =
                    toml::toml! { name = "countersign" base_url = url wire_api = "responses" };
                provider.extend(
                    adapter.api_key_env.as_ref().map(|_| ("env_key".into(), key_variable.into())),
                );
                let chosen = toml::toml! { model_provider = "countersign" model_providers.countersign = provider };
                config.extend(chosen);
            }
            overlay(&mut config, client.config.clone());
            if !job.is_work() {
                overlay(&mut config, client.review_config.clone());
            }
            let file = dir.path().join(name);
            fs::write(&file, config.to_string()).at("write", &file)?;
        }
        Ok(Self { dir, variables, login })
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&String, &OsString)> {
        self.variables.iter().map(|(name, value)| (name, value))
    }

    /// A client that refreshes its login voids the old one, so the new one has to go back. It
    /// does only if it has the shape of the old one, and the user's file has not changed.
    pub(super) fn return_login(&self) -> Result<()> {
        let Some(Login { original, copy, bytes }) = &self.login else { return Ok(()) };
        let is_plain =
            copy.symlink_metadata().is_ok_and(|m| m.is_file() && m.len() <= MAX_LOGIN_BYTES);
        let Some(new) = is_plain.then(|| fs::read(copy).ok()).flatten() else { return Ok(()) };
        let keys = |bytes| {
            Some(
                serde_json::from_slice::<Value>(bytes)
                    .ok()?
                    .as_object()?
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>(),
            )
        };
        let same_shape = keys(bytes)
            .zip(keys(&new))
            .is_some_and(|(old, new)| old.iter().all(|key| new.contains(key)));
        if new == *bytes || !same_shape || fs::read(original).ok().as_ref() != Some(bytes) {
            return Ok(());
        }
        let replace = || {
            let target = original.canonicalize()?;
            let mut file = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
            file.write_all(&new)?;
            file.persist(&target)?.sync_all()
        };
        replace().at("update the login in", original)
    }
}

/// The strings in a login file that are long enough to be tokens.
fn secrets_in(bytes: &[u8]) -> Vec<String> {
    let mut values = Vec::from_iter(serde_json::from_slice::<Value>(bytes));
    let mut secrets = Vec::new();
    while let Some(value) = values.pop() {
        match value {
            Value::Object(map) => values.extend(map.into_values()),
            Value::String(text) if text.len() >= 32 => secrets.push(text),
            _ => {}
        }
    }
    secrets
}
