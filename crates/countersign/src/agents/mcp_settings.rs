//! `mcp install`: puts our MCP server into the settings of an agent that withholds variables from
//! its servers. The entry names the variables to pass on, and never holds their values.

use std::collections::BTreeSet;

use countersign_core::text::list;
use countersign_core::{Code, Error, KEY_VARIABLE, Result};
use countersign_models::{McpClient, usual_key_variables};
use countersign_sandbox::Host;
use countersign_session::jobs::own_program;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::json_settings::{JsonSettings, object_at, property, set};
use super::settings_file::{SettingsFile, agent_folder};
use crate::args::{McpArgs, McpInstallArgs};
use crate::config::Config;
use crate::config::child_options::file_options;
use crate::config::home::HOME_VARIABLE;
use crate::config::paths::{absolute_utf8, has_extension};
use crate::output::CommandOutput;
use crate::results::setup::{HookStatus, McpInstallResult};

const SERVER_NAME: &str = "countersign";
/// A shell sets these for itself, so they say nothing of another process.
const SHELL_VARIABLES: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

/// How the agent is to start the server.
struct ServerEntry {
    program: String,
    args: Vec<String>,
    variables: BTreeSet<String>,
}

pub(crate) fn install(config: &Config, args: &McpInstallArgs) -> Result<CommandOutput> {
    let environment = &config.session.environment;
    let clients = &config.session.vendors.mcp_clients;
    let Some(client) = clients.get(&args.agent) else {
        let message = format!("the server cannot be installed for `{}`", args.agent);
        let hint = format!(
            "It can for: {}. In another agent, add `countersign mcp` as a server, as with \
             `claude mcp add countersign -- countersign mcp`.",
            list(clients.keys(), 9)
        );
        return Err(Error::new(Code::Usage, message, hint));
    };
    let path = match &args.settings {
        Some(path) => path.clone(),
        None => {
            agent_folder(&environment.host, &client.home_variable, &client.home)?.join(&client.file)
        }
    };
    let file = SettingsFile::read(environment, path)?;
    let mut entry = ServerEntry {
        program: absolute_utf8(&own_program()?)?.display().to_string(),
        args: server_arguments(config, &args.server)?,
        variables: variables_in_use(config)?,
    };
    let text = if has_extension(&client.file, "toml") {
        // A listed name that is not set is left out, where a reference to it would be passed on.
        entry.variables.extend(Host::inheritable_names().map(String::from));
        entry.variables.extend([HOME_VARIABLE, KEY_VARIABLE].map(String::from));
        with_toml_entry(&file, client, &entry)?
    } else {
        with_json_entry(&file, client, &entry)?
    };
    let backup = file.save(&text)?;
    let summary = format!(
        "{}\nFrom its next session on, {} starts the server with the variables that you have now. \
         Only their names were written. Run this again when you need another.",
        file.describe_saving(backup.as_deref()),
        args.agent
    );
    let variables = Vec::from_iter(entry.variables);
    let result =
        McpInstallResult { status: HookStatus::Installed, settings: &file.path, variables, backup };
    Ok(CommandOutput::new(&result, summary))
}

fn server_arguments(config: &Config, server: &McpArgs) -> Result<Vec<String>> {
    config.registry_with(server.worker.iter().chain(&server.supervisor))?;
    let mut words = vec!["mcp".to_owned()];
    words.extend(server.worker.iter().map(|id| format!("--worker={id}")));
    words.extend(server.supervisor.iter().map(|id| format!("--supervisor={id}")));
    words.extend(server.test.iter().map(|test| format!("--test={test}")));
    words.extend(file_options(config.global)?);
    Ok(words)
}

/// The variables that a command would have in this shell, and those that the user's models need.
fn variables_in_use(config: &Config) -> Result<BTreeSet<String>> {
    let host = &config.session.environment.host;
    let mut names: BTreeSet<String> = host.names_from(&[""]).map(String::from).collect();
    names.extend(usual_key_variables(&config.session.models()));
    names.extend(config.grants.env.iter().cloned());
    for model in config.registry()?.models {
        names.extend(model.adapter.variables().cloned());
    }
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    names.retain(|name| is_plain(name) && !SHELL_VARIABLES.contains(&name.as_str()));
    Ok(names)
}

fn unknown_shape(file: &SettingsFile, client: &McpClient) -> Error {
    file.invalid(format!("`{}` is not a table of servers as the agent writes it", client.servers))
}

/// The file's text with our entry. Other keys and variables of an earlier entry stay.
fn with_toml_entry(file: &SettingsFile, client: &McpClient, entry: &ServerEntry) -> Result<String> {
    let mut document: DocumentMut = file.text.parse().map_err(|error| file.invalid(error))?;
    let mut header_less = Table::new();
    header_less.set_implicit(true);
    let servers = document.entry(&client.servers).or_insert(Item::Table(header_less));
    let empty = if servers.is_inline_table() {
        value(toml_edit::InlineTable::new())
    } else {
        toml_edit::table()
    };
    let servers = servers.as_table_like_mut().ok_or_else(|| unknown_shape(file, client))?;
    let server = servers.entry(SERVER_NAME).or_insert(empty).as_table_like_mut();
    let server = server.ok_or_else(|| unknown_shape(file, client))?;
    server.insert("command", value(&entry.program));
    server.insert("args", value(Array::from_iter(&entry.args)));
    let names = server.entry(&client.variables).or_insert(value(Array::new())).as_array_mut();
    let names = names.ok_or_else(|| unknown_shape(file, client))?;
    for name in &entry.variables {
        if !names.iter().any(|known| known.as_str() == Some(name)) {
            names.push(name);
        }
    }
    let text = document.to_string();
    // The library writes every line's end as LF.
    Ok(if file.text.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text
    })
}

/// The file's text with our entry. Other keys and variables of an earlier entry stay.
fn with_json_entry(file: &SettingsFile, client: &McpClient, entry: &ServerEntry) -> Result<String> {
    let settings = JsonSettings::parse(file, true)?;
    let servers = object_at(&settings.top, &client.servers);
    let server = servers.and_then(|servers| object_at(&servers, SERVER_NAME));
    let server = server.ok_or_else(|| unknown_shape(file, client))?;
    set(&server, "command", entry.program.as_str().into());
    set(&server, "args", entry.args.clone().into());
    let references =
        object_at(&server, &client.variables).ok_or_else(|| unknown_shape(file, client))?;
    for name in &entry.variables {
        if property(&references, name).is_none() {
            references.append(name, format!("${name}").into());
        }
    }
    Ok(settings.text())
}
