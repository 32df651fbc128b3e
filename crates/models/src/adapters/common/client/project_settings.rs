//! Refuses a call that a project's own settings of the client would send somewhere else.
//!
//! Following them would let a repository choose the recipient. Leaving them out would send the code
//! of a project that is set up for its company's gateway to the user's personal account.

use std::path::Path;

use countersign_core::{Code, Error, Result};
use serde_json::{Value, json};

use super::account::Account;
use super::keys;
use super::settings::{ClientSettings, Cloud};
use super::user_setup::{is_off, parse_env_file, read_config, read_text, variable_text};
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
    let mut tops = Vec::new();
    if request.model.adapter.base_url.is_none() {
        tops.extend(dirs.project.as_ref().map(|project| &project.root));
    }
    if request.is_work() {
        tops.push(&dirs.tree);
    }
    let prefix = dirs.project.as_ref().map_or(Path::new(""), |project| &project.prefix);
    for top in tops {
        for folder in prefix.ancestors() {
            for name in settings.project_files.iter().map(|name| folder.join(name)) {
                let project = read(&top.join(&name), account)?;
                if let Some(key) = first_redirect(&project, settings, account) {
                    return Err(refusal(&name, &key, &settings.program));
                }
            }
        }
    }
    Ok(())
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
    let mut variables = parse_env_file(&read_text(file)?.unwrap_or_default());
    // Such a file only fills in the variables that are not set.
    variables.retain(|name, _| account.variable(name).is_none());
    Ok(json!({VARIABLES: variables}))
}

/// The first key that says where to connect, and that `project` sets otherwise than the account.
fn first_redirect(project: &Value, settings: &ClientSettings, account: &Account) -> Option<String> {
    let provider = account.config["enabled_providers"][0].as_str();
    let mut variables = Vec::from_iter(&settings.url_variable);
    variables.extend(&settings.unsupported_variables);
    for service in settings.services.values() {
        // A service that the settings choose is not chosen by a project's variable.
        variables.extend(service.switch.iter().filter(|_| service.config.is_null()));
        variables.extend(&service.url_variables);
        // Azure's location is a resource, which anybody can have.
        if matches!(service.cloud, Some(Cloud::Azure)) {
            variables.extend(&service.location_variables);
        }
    }
    let variables = variables.into_iter().map(|name| format!("{VARIABLES}.{name}"));
    for key in variables.chain(settings.project_redirects.iter().cloned()) {
        for (place, value) in keys::select(project, &key) {
            let is_same = match &place[..] {
                [table, name] if table == VARIABLES => {
                    mean_the_same(&variable_text(value), account.variable(name).unwrap_or_default())
                }
                // No other provider than the account's is turned on.
                [table, name, ..] if table == "provider" && Some(name.as_str()) != provider => true,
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

fn refusal(file: &Path, key: &str, program: &str) -> Error {
    let message = format!(
        "the project's {} sets `{key}`, and a project cannot choose where {program} connects",
        file.display()
    );
    let hint = format!(
        "If that is where its code should go, give your own settings of {program} the same value. \
         If not, take it out of that file."
    );
    Error::new(Code::ModelUnavailable, message, hint)
}
