//! The MCP servers of the user's own client that an entry names for its worker. A project's
//! definition of a server is never taken, as a server is granted variables, paths and a port.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use countersign_core::text::list;
use countersign_core::{Error, Result};
use countersign_sandbox::Secrets;
use serde_json::{Map, Value};

use super::super::keys;
use super::super::settings::ClientSettings;
use super::super::user_setup::UserSetup;
use super::references;
use crate::vendor_tables::overlay;

/// The named servers, and what they need in the sandbox.
#[derive(Default)]
pub(in super::super) struct McpServers {
    /// Each server's table, in the client's own form.
    pub(in super::super) tables: Map<String, Value>,
    pub(in super::super) variables: Vec<(String, OsString)>,
    /// The servers' programs and the paths in their arguments, where the sandbox would hide them.
    pub(in super::super) readable: Vec<PathBuf>,
    pub(super) addresses: Vec<String>,
    pub(super) secrets: Secrets,
}

impl McpServers {
    pub(super) fn find(
        user: &UserSetup,
        settings: &ClientSettings,
        names: &[String],
    ) -> Result<Self> {
        let mut servers = Self::default();
        if names.is_empty() {
            return Ok(servers);
        }
        let source = match settings.state_file {
            Some(_) => &user.state,
            None => &user.config,
        };
        for name in names {
            let mut table = settings.mcp_defaults.clone();
            overlay(&mut table, definition(source, settings, name)?);
            keys::remove(&mut table, &["enabled".to_owned()]);
            references::insert_files(&mut table, user, &mut servers.secrets)?;
            servers.add(user, name, table)?;
        }
        Ok(servers)
    }

    fn add(&mut self, user: &UserSetup, name: &str, table: Value) -> Result<()> {
        for (name, value) in user.variables(&references::variables_in(&table))? {
            references::add_secrets_of_variable(&mut self.secrets, &name, &value.to_string_lossy());
            self.variables.push((name, value));
        }
        references::add_secrets_in(&mut self.secrets, &table, user);
        for url in ["url", "httpUrl"].iter().filter_map(|key| table[key].as_str()) {
            self.addresses.push(references::expand(url, user));
        }
        let words = ["command", "args", "cwd"].iter().flat_map(|key| keys::texts(&table[key]));
        let words: Vec<String> = words.map(|word| references::expand(word, user)).collect();
        let mut paths = user.host.home_paths_in_arguments(&words);
        paths.extend(words.first().and_then(|it| user.host.find(it, Path::new("/")).ok()));
        self.readable.extend(user.host.grants_for(&paths));
        self.tables.insert(name.to_owned(), table);
        Ok(())
    }
}

/// The user's one definition of the server `name`, under the first of the client's keys that has it.
fn definition<'a>(source: &'a Value, settings: &ClientSettings, name: &str) -> Result<&'a Value> {
    let program = &settings.program;
    let mut known = Vec::new();
    for key in &settings.mcp_keys {
        let mut found = Vec::new();
        for (mut place, table) in keys::select(source, &format!("{key}.*")) {
            if place.last().is_some_and(|last| last == name) && table.is_object() {
                found.push(table);
            }
            known.extend(place.pop());
        }
        let Some(first) = found.first() else { continue };
        if found.iter().any(|other| other != first) {
            let message = format!("{program} has different MCP servers named `{name}`");
            return Err(Error::invalid(message, "Define it once, for all of your projects."));
        }
        return Ok(first);
    }
    let known = if known.is_empty() { "none".to_owned() } else { list(&known, 20) };
    let message =
        format!("your settings of {program} have no MCP server `{name}`; they have {known}");
    Err(Error::invalid(message, "Add it to your own settings of that client, or correct `mcp`."))
}
