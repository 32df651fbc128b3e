//! Reads how the user has set their own client up: its settings files, and the variables in them
//! and in the environment. Nothing here comes from a project.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::registry::key_requested;
use countersign_sandbox::Host;
use serde_json::{Value, json};

use super::config_files::{merged_config, read_config, read_env_file};
use super::settings::ClientSettings;

/// The settings that the user's own client would start with, outside any project.
pub(super) struct UserSetup<'a> {
    pub(super) host: &'a Host,
    /// The folder of the client's login.
    pub(super) folder: Option<PathBuf>,
    /// The folder of the client's configuration.
    pub(super) config_folder: Option<PathBuf>,
    /// All of the configuration files, merged.
    pub(super) config: Value,
    /// What the user has told the client through its own commands.
    pub(super) state: Value,
    /// The variables that the client takes from its own files, over those of the environment.
    from_files: BTreeMap<String, String>,
}

impl<'a> UserSetup<'a> {
    /// `args` are the entry's arguments for the client, which may choose more settings.
    pub(super) fn read(host: &'a Host, settings: &ClientSettings, args: &[String]) -> Result<Self> {
        let folder = client_folder(host, &settings.home, &settings.home_variable);
        let config_folder = match &settings.config_home {
            Some((usual, variable)) => client_folder(host, usual, variable),
            None => folder.clone(),
        };
        let config = merged_config(host, settings, config_folder.as_deref(), args)?;
        let state = read_state(host, settings)?;
        let mut from_files = BTreeMap::new();
        let own_env_file = folder.as_ref().zip(settings.env_file.as_ref());
        let shared_env_file = host.home().zip(settings.shared_env_file.as_ref());
        let mut env_files = Vec::from_iter(own_env_file.map(|(folder, name)| folder.join(name)));
        env_files.extend(shared_env_file.map(|(home, name)| home.join(name)));
        if let Some(file) = env_files.iter().find(|file| file.is_file()) {
            from_files = read_env_file(file)?;
            if !settings.env_file_wins {
                from_files.retain(|name, _| host.var(name).is_none());
            }
        }
        if let Some(key) = &settings.env_key {
            for (name, value) in
                [&state, &config].iter().filter_map(|it| it[key].as_object()).flatten()
            {
                from_files.insert(name.clone(), variable_text(value));
            }
        }
        Ok(Self { host, folder, config_folder, config, state, from_files })
    }

    /// A variable's value as the client would have it, unless it is unset or empty.
    pub(super) fn var(&self, name: &str) -> Option<&str> {
        match self.from_files.get(name) {
            Some(value) if value.is_empty() => None,
            Some(value) => Some(value),
            None => self.host.var(name)?.to_str(),
        }
    }

    /// The value of the first of `names` that is set.
    pub(super) fn first_var(&self, names: &[String]) -> Option<&str> {
        names.iter().find_map(|name| self.var(name))
    }

    /// Whether a variable is set to anything that a client takes for a yes.
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.var(name).is_some_and(|value| !is_off(value))
    }

    /// Whether the user has set a variable for this client alone, in one of its files.
    pub(super) fn is_in_files(&self, name: &str) -> bool {
        self.from_files.get(name).is_some_and(|value| !value.is_empty())
    }

    /// Those of the variables `names` that are set. A name that ends in `*` stands for all that
    /// start with the rest of it.
    pub(super) fn variables(&self, names: &[impl AsRef<str>]) -> Result<Vec<(String, OsString)>> {
        let mut wanted = BTreeSet::new();
        for name in names.iter().map(AsRef::as_ref) {
            if let Some(prefix) = name.strip_suffix('*') {
                wanted.extend(self.host.names_from(&[prefix]).map(String::from));
                wanted.extend(self.from_files.keys().filter(|it| it.starts_with(prefix)).cloned());
            } else {
                wanted.insert(name.to_owned());
            }
        }
        let mut variables = Vec::new();
        for name in wanted {
            let Some(value) = self.var(&name) else { continue };
            if self.host.holds_key(value.as_bytes()) {
                return Err(key_requested(&format!("whatever names the variable {name}")));
            }
            variables.push((name, value.into()));
        }
        Ok(variables)
    }

    /// The user's machine with the variables of the client's files, for the user's own commands.
    pub(super) fn host_with_variables(&self) -> Host {
        let mut host = self.host.clone();
        for (name, value) in &self.from_files {
            host.set_var(name, value);
        }
        host
    }
}

fn read_state(host: &Host, settings: &ClientSettings) -> Result<Value> {
    let folder = host.path(&settings.home_variable).or_else(|| host.home());
    match folder.zip(settings.state_file.as_ref()) {
        Some((folder, name)) => read_config(&folder.join(name)),
        None => Ok(json!({})),
    }
}

/// Whether a client takes a variable with this value for a no.
pub(super) fn is_off(value: &str) -> bool {
    ["", "0", "false", "no", "off"].iter().any(|no| value.trim().eq_ignore_ascii_case(no))
}

/// A value of a settings file as a variable has it. People also write numbers and `true` there.
pub(super) fn variable_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The folder that `variable` names, or else the folder `usual` in the user's home.
fn client_folder(host: &Host, usual: &Path, variable: &str) -> Option<PathBuf> {
    host.path(variable).or_else(|| Some(host.home()?.join(usual)))
}
