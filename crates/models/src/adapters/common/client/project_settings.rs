//! Reads a project's own settings of the client. A call that they would send elsewhere is refused.
//!
//! Following them would let a repository choose the recipient. Leaving them out would send the code
//! of a project that is set up for its company's gateway to the user's personal account.

use std::path::{Path, PathBuf};

use countersign_core::adapter::AdapterConfig;
use countersign_core::contract::ProjectLocation;
use countersign_core::{Code, Error, Result};
use serde_json::{Value, json};

use super::account::Account;
use super::config_files::{read_config, read_env_file};
use super::keys;
use super::settings::ClientSettings;
use super::user_setup::{is_off, variable_text};
use crate::call::CallRequest;

const MAX_BYTES: u64 = 4 << 20;
/// The key under which `project_redirects` names variables.
const VARIABLES: &str = "env";

/// Checks the project's settings and, for a worker, those in its copy. A reviewer's copy has none.
pub(super) fn refuse_redirects(
    request: &CallRequest,
    settings: &ClientSettings,
    account: &Account,
) -> Result<()> {
    let dirs = request.dirs;
    if let Some(project) = &dirs.project {
        check_project(project, &request.model.adapter, settings, account)?;
    }
    if !request.is_work() {
        return Ok(());
    }
    let prefix = dirs.project.as_ref().map_or(Path::new(""), |project| &project.prefix);
    for file in settings_files(prefix, settings).iter().map(|name| dirs.tree.join(name)) {
        // A worker that has broken such a file has to be started, so that it can mend it.
        let in_copy = read(&file, account).unwrap_or_default();
        if let Some(key) = first_redirect(&in_copy, settings, account) {
            return Err(refusal(&format!("the worker's {}", file.display()), &key, settings));
        }
    }
    Ok(())
}

/// Checks the settings in the user's checkout, unless `entry` names its own server.
pub(super) fn check_project(
    project: &ProjectLocation,
    entry: &AdapterConfig,
    settings: &ClientSettings,
    account: &Account,
) -> Result<()> {
    if entry.base_url.is_some() {
        return Ok(());
    }
    for name in settings_files(&project.prefix, settings) {
        let in_project = read(&project.root.join(&name), account)?;
        if let Some(key) = first_redirect(&in_project, settings, account) {
            return Err(refusal(&format!("the project's {}", name.display()), &key, settings));
        }
    }
    Ok(())
}

/// The files from which a client that starts in the folder `prefix` of a repository takes settings.
fn settings_files(prefix: &Path, settings: &ClientSettings) -> Vec<PathBuf> {
    let in_folder =
        |folder: &Path| Vec::from_iter(settings.project_files.iter().map(|name| folder.join(name)));
    prefix.ancestors().flat_map(in_folder).collect()
}

/// Adds the rules that deny, from the settings that the user keeps for themselves in the project.
pub(super) fn add_local_deny_rules(
    request: &CallRequest,
    settings: &ClientSettings,
    account: &mut Account,
) -> Result<()> {
    let Some((project, name)) =
        request.dirs.project.as_ref().zip(settings.local_config_file.as_ref())
    else {
        return Ok(());
    };
    for folder in project.prefix.ancestors() {
        let local = read(&project.root.join(folder).join(name), account)?;
        for (place, rules) in
            settings.local_deny_rules.iter().flat_map(|key| keys::select(&local, key))
        {
            let mut all =
                keys::get(&account.config, &place).as_array().cloned().unwrap_or_default();
            all.extend(keys::texts(rules).into_iter().map(|rule| from_working_folder(rule).into()));
            keys::set(&mut account.config, &place, all.into());
        }
    }
    Ok(())
}

/// In a project's settings `Read(/a)` is a path from the project, and `Read(//a)` an absolute one.
fn from_working_folder(rule: &str) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit" | "Write"), path)) if !path.starts_with('/') => {
            format!("{tool}(./{path}")
        }
        _ => rule.to_owned(),
    }
}

/// The settings in a project's `file`. Those of a `.env` file are under [`VARIABLES`].
fn read(file: &Path, account: &Account) -> Result<Value> {
    let Some(metadata) = file.metadata().ok().filter(|found| found.is_file()) else {
        return Ok(Value::Null);
    };
    if metadata.len() > MAX_BYTES {
        let message = format!("{} is too large for a client's settings", file.display());
        return Err(Error::invalid(message, "Correct that file."));
    }
    if !file.ends_with(".env") {
        return read_config(file);
    }
    let mut variables = read_env_file(file)?;
    // Such a file only fills in the variables that are not set.
    variables.retain(|name, _| account.variable(name).is_none());
    Ok(json!({VARIABLES: variables}))
}

/// The first key that says where to connect, and that `project` sets otherwise than the account.
fn first_redirect(project: &Value, settings: &ClientSettings, account: &Account) -> Option<String> {
    let provider = account.config["enabled_providers"][0].as_str();
    let variables = account.redirect_variables.iter().map(|name| format!("{VARIABLES}.{name}"));
    for key in variables.chain(settings.project_redirects.iter().cloned()) {
        for (place, value) in keys::select(project, &key) {
            let is_same = match &place[..] {
                [table, name] if table == VARIABLES => {
                    mean_the_same(&variable_text(value), account.variable(name).unwrap_or_default())
                }
                // No other provider than the account's is turned on.
                [table, name, ..] if table == "provider" && Some(name.as_str()) != provider => true,
                [.., name] if name == "apiKey" && names_accounts_key(value, account) => true,
                _ => keys::get(&account.config, &place) == value,
            };
            if !is_same {
                return Some(place.join("."));
            }
        }
    }
    None
}

fn mean_the_same(one: &str, other: &str) -> bool {
    let is_on = |value: &str| ["1", "true"].contains(&value);
    one.trim_end_matches('/') == other.trim_end_matches('/')
        || (is_off(one) && is_off(other))
        || (is_on(one) && is_on(other))
}

/// Whether `value` only refers to the variable with the key that the client gets anyway.
fn names_accounts_key(value: &Value, account: &Account) -> bool {
    let name = value.as_str().and_then(|text| text.strip_prefix("{env:")?.strip_suffix('}'));
    name.is_some_and(|name| account.variable(name).is_some())
}

fn refusal(file: &str, key: &str, settings: &ClientSettings) -> Error {
    let program = &settings.program;
    let message =
        format!("{file} sets `{key}`, and a project cannot choose where {program} connects");
    let hint = if key.to_uppercase().ends_with("_PROXY") {
        "Take it out of that file. If you need that proxy, export it in your shell.".to_owned()
    } else {
        format!(
            "If that is where its code should go, give your own settings of {program} the same \
             value. If not, take it out of that file."
        )
    };
    Error::new(Code::ModelUnavailable, message, hint)
}
