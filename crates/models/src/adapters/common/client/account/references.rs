//! The variables and files that a client's settings refer to, and the credentials among them.

use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::{Host, Secrets, looks_like_credential};
use serde_json::Value;

use super::super::keys;
use super::super::user_setup::UserSetup;

/// How clients start the name of a variable within a string.
const OPENINGS: [&str; 3] = ["{env:", "${", "$"];
/// Keys whose strings are the names of variables.
const NAMING_KEYS: [&str; 4] = ["env", "env_vars", "env_http_headers", "bearer_token_env_var"];
/// Keys of tables whose entries may be credentials, going by their names.
const SECRET_TABLES: [&str; 6] =
    ["headers", "options.headers", "http_headers", "query_params", "env", "environment"];

/// The variables that `table` refers to or names.
pub(super) fn variables_in(table: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for text in keys::texts(table) {
        for rest in OPENINGS.iter().flat_map(|opening| text.split(opening).skip(1)) {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
            names.extend(name.filter(|name| !name.is_empty()).map(String::from));
        }
    }
    for key in NAMING_KEYS {
        // A table under `env` has values, and a list there has names.
        if key != "env" || table[key].is_array() {
            names.extend(keys::texts(&table[key]).into_iter().map(String::from));
        }
    }
    // The sandbox has its own values for these.
    names.retain(|name| !["HOME", "PATH", "TMPDIR"].contains(&name.as_str()));
    names
}

/// `text` with the values of the variables that it refers to.
pub(super) fn expand(text: &str, user: &UserSetup) -> String {
    let mut expanded = text.to_owned();
    for name in variables_in(&text.into()) {
        let value = user.var(&name);
        if let Some((before, rest)) = expanded.split_once(&format!("${{{name}:-"))
            && let Some((default, after)) = rest.split_once('}')
        {
            expanded = format!("{before}{}{after}", value.unwrap_or(default));
        }
        for reference in [format!("{{env:{name}}}"), format!("${{{name}}}"), format!("${name}")] {
            if let Some(value) = value {
                expanded = expanded.replace(&reference, value);
            }
        }
    }
    expanded
}

/// The path that `text` stands for, if it starts with `~/` or is relative to `folder`.
pub(super) fn path_from(folder: Option<&Path>, text: &str, host: &Host) -> PathBuf {
    match text.strip_prefix("~/").zip(host.home()) {
        Some((rest, home)) => home.join(rest),
        None => folder.unwrap_or(Path::new("/")).join(text),
    }
}

/// Puts the contents of the file in place of each `{file:PATH}`, as the sandbox would hide the file.
pub(super) fn insert_files(
    value: &mut Value,
    user: &UserSetup,
    secrets: &mut Secrets,
) -> Result<()> {
    match value {
        Value::String(text) => {
            let original = text.clone();
            for (path, _) in original.split("{file:").skip(1).filter_map(|it| it.split_once('}')) {
                let file = path_from(user.config_folder.as_deref(), path, user.host);
                user.host.check_grant(&file)?;
                let contents = std::fs::read_to_string(&file).at("read", &file)?;
                // An address is announced as the recipient, so only its password is a secret.
                if contents.starts_with("http") {
                    secrets.add_variable("URL", contents.trim());
                } else {
                    secrets.add(&contents);
                }
                *text = text.replace(&format!("{{file:{path}}}"), contents.trim());
            }
        }
        Value::Array(items) => {
            items.iter_mut().try_for_each(|item| insert_files(item, user, secrets))?;
        }
        Value::Object(table) => {
            table.values_mut().try_for_each(|item| insert_files(item, user, secrets))?;
        }
        _ => {}
    }
    Ok(())
}

/// Adds the credentials in the headers and variables of a provider's or a server's table.
pub(super) fn add_secrets_in(secrets: &mut Secrets, table: &Value, user: &UserSetup) {
    for key in SECRET_TABLES {
        for (place, value) in keys::select(table, &format!("{key}.*")) {
            if let Some((name, text)) = place.last().zip(value.as_str()) {
                add_header(secrets, name, &expand(text, user));
            }
        }
    }
    for (name, variable) in table["env_http_headers"].as_object().into_iter().flatten() {
        add_header(
            secrets,
            name,
            variable.as_str().and_then(|it| user.var(it)).unwrap_or_default(),
        );
    }
}

/// Adds a variable's value if it is a credential, or the credentials in its list of headers.
pub(super) fn add_secrets_of_variable(secrets: &mut Secrets, name: &str, value: &str) {
    secrets.add_variable(name, value);
    if name.ends_with("PASSPHRASE") {
        secrets.add(value);
    } else if name.ends_with("_HEADERS") {
        for (name, value) in value.split(['\n', ',']).filter_map(|line| line.split_once(':')) {
            add_header(secrets, name.trim(), value);
        }
    }
}

fn add_header(secrets: &mut Secrets, name: &str, value: &str) {
    let name = name.replace('-', "_").to_uppercase();
    let is_credential = looks_like_credential(&name) || name.ends_with("AUTHORIZATION");
    // The last word leaves out a scheme, such as `Bearer`.
    if let Some(word) = value.split_whitespace().last()
        && is_credential
        && !word.starts_with(['/', '$', '{'])
    {
        secrets.add(word);
    }
}
