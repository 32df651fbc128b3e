//! Reads how the user has set their own client up: its settings files, and the variables in them
//! and in the environment. Nothing here comes from a project.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use countersign_core::registry::key_requested;
use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::Host;
use serde_json::{Map, Value, json};

use super::keys;
use super::settings::ClientSettings;
use crate::vendor_tables::overlay;

/// The settings that the user's own client would start with, outside any project.
pub(super) struct UserSetup<'a> {
    pub(super) host: &'a Host,
    /// The folder of the client's login.
    pub(super) folder: Option<PathBuf>,
    /// The folder of the client's configuration.
    pub(super) config_folder: Option<PathBuf>,
    /// All of the configuration files, merged.
    pub(super) config: Value,
    /// The variables that the client takes from its own files, over those of the environment.
    from_files: BTreeMap<String, String>,
}

impl<'a> UserSetup<'a> {
    pub(super) fn read(host: &'a Host, settings: &ClientSettings) -> Result<Self> {
        let folder = client_folder(host, &settings.home, &settings.home_variable);
        let config_folder = match &settings.config_home {
            Some((usual, variable)) => client_folder(host, usual, variable),
            None => folder.clone(),
        };
        let config = merged_config(host, settings, config_folder.as_deref())?;
        let mut from_files = BTreeMap::new();
        let own_env_file = folder.as_ref().zip(settings.env_file.as_ref());
        let shared_env_file = host.home().zip(settings.shared_env_file.as_ref());
        let mut env_files = Vec::from_iter(own_env_file.map(|(folder, name)| folder.join(name)));
        env_files.extend(shared_env_file.map(|(home, name)| home.join(name)));
        if let Some(file) = env_files.iter().find(|file| file.is_file()) {
            from_files = parse_env_file(&read_text(file)?.unwrap_or_default());
            if !settings.env_file_wins {
                from_files.retain(|name, _| host.var(name).is_none());
            }
        }
        if let Some(key) = &settings.env_key {
            for (name, value) in config[key].as_object().into_iter().flatten() {
                from_files.insert(name.clone(), variable_text(value));
            }
        }
        Ok(Self { host, folder, config_folder, config, from_files })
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

    /// The file in which the client keeps what the user has told it through its own commands.
    pub(super) fn state(&self, settings: &ClientSettings) -> Result<Value> {
        let folder = self.host.path(&settings.home_variable).or_else(|| self.host.home());
        match folder.zip(settings.state_file.as_ref()) {
            Some((folder, name)) => read_config(&folder.join(name)),
            None => Ok(json!({})),
        }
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

/// Merges the system's, the user's and an administrator's configuration, in that order.
fn merged_config(host: &Host, settings: &ClientSettings, folder: Option<&Path>) -> Result<Value> {
    let mut files = settings.system_config_files.clone();
    if let Some(folder) = folder {
        files.extend(settings.config_files.iter().map(|name| folder.join(name)));
    }
    for path in settings.config_path_variables.iter().filter_map(|name| host.path(name)) {
        if path.is_dir() {
            let names = settings.config_files.iter().filter_map(|name| name.file_name());
            files.extend(names.map(|name| path.join(name)));
        } else {
            files.push(path);
        }
    }
    let mut config = json!({});
    for file in files {
        overlay(&mut config, &read_config(&file)?);
    }
    for (name, place) in &settings.config_text_variables {
        let Some(text) = host.export(name)? else { continue };
        let value: Value = json5::from_str(&text.to_string_lossy()).map_err(|error| {
            Error::invalid(format!("{name}: {error}"), "Correct that variable.")
        })?;
        let mut layer = json!({});
        keys::set(&mut layer, place, value);
        if layer.is_object() {
            overlay(&mut config, &layer);
        }
    }
    for file in &settings.managed_config_files {
        // The client reads these files in the sandbox too, and adds their rules to the user's.
        let mut managed = read_config(file)?;
        keys::remove(&mut managed, &settings.deny_rules);
        overlay(&mut config, &managed);
    }
    Ok(config)
}

/// The text of a file without its byte order mark, or `None` if there is no such file.
pub(super) fn read_text(file: &Path) -> Result<Option<String>> {
    match std::fs::read(file) {
        Ok(bytes) if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => {
            Err(Error::invalid(format!("{} is in UTF-16", file.display()), "Save it as UTF-8."))
        }
        Ok(bytes) => {
            Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()))
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error).at("read", file),
    }
}

/// A file of TOML, or of JSON with comments. One that is missing or blank has no settings. One that
/// is malformed is an error, as the client would otherwise connect to its vendor's usual address.
pub(super) fn read_config(file: &Path) -> Result<Value> {
    let text = read_text(file)?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    let malformed =
        |why: &str| Error::invalid(format!("{}: {why}", file.display()), "Correct that file.");
    let config: Map<String, Value> = if file.extension().is_some_and(|ending| ending == "toml") {
        toml::from_str(&text).map_err(|error| malformed(error.message()))?
    } else {
        serde_json::from_str(&text)
            .or_else(|_| json5::from_str(&text))
            .map_err(|error| malformed(&error.to_string()))?
    };
    Ok(config.into())
}

/// The variables that a `.env` file sets.
pub(super) fn parse_env_file(text: &str) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with('#')) {
        let Some((name, value)) = line.split_once(['=', ':']) else { continue };
        let name = name.split_whitespace().last().unwrap_or_default();
        let value = value.trim();
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'' | '`')) => value.split(quote).nth(1),
            _ => value.split(" #").next(),
        };
        variables.insert(name.to_owned(), value.unwrap_or_default().trim().to_owned());
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_is_read_as_people_save_it() {
        let text = "# A=no\r\nexport B = \"x # y\" # why\r\nC=http://h:1/#z # why\nD: 'q'\n\nE=\n";
        assert_eq!(
            json!(parse_env_file(text)),
            json!({"B": "x # y", "C": "http://h:1/#z", "D": "q", "E": ""})
        );
    }
}
