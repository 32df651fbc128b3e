//! The clients that have an adapter of their own too. Over ACP they get the same login, provider
//! and private home folder as there, and count as the same model.

use std::collections::BTreeMap;

use countersign_core::adapter::{AdapterConfig, AdapterKind};
use countersign_core::command::Words;
use countersign_core::usage::Usage;
use countersign_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::adapter_context::argv;
use crate::adapters::common::client::{Client, ClientAdapter};
use crate::adapters::{gemini, opencode};
use crate::vendor_tables::{VendorTables, flag_values, invalid_override};

/// A table under `[acp.clients]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct KnownClientSettings {
    /// The name by which a launcher starts the client.
    package: String,
    /// The arguments that make it speak the protocol. An `argv` needs one of them.
    mode_args: Vec<String>,
    pub(super) args: Vec<String>,
    pub(super) work_args: Vec<String>,
    pub(super) review_args: Vec<String>,
    /// The flags that name its model. Without any, the model is chosen in the session.
    pub(super) model_flags: Vec<String>,
    /// Whether its count of output tokens leaves out those of thoughts, whatever its total suggests.
    pub(super) counts_thoughts_apart: bool,
    /// Whether it sends a `usage_update` after each whole reply of its model, and after no other.
    pub(super) reports_usage_after_reply: bool,
    /// A variable that gets a new random value in each call.
    pub(super) password_variable: Option<String>,
    /// The arguments that make it print the session whose id follows.
    pub(super) export_args: Vec<String>,
    /// How many messages with no tool between them show that it would go on for ever.
    pub(super) max_messages_in_a_row: Option<u32>,
    /// More settings for its configuration file.
    config: Value,
}

/// What a client's own export of a session says, where the protocol does not.
pub(crate) struct SessionExport {
    pub(crate) usage: Usage,
    /// Why the last request to the model gave no whole reply, if it did not.
    pub(crate) failure: Option<Error>,
}

/// A client that we know.
pub(super) struct KnownClient {
    /// The client as its own adapter has it.
    pub(super) own: ClientAdapter,
    pub(super) settings: KnownClientSettings,
    pub(super) read_export: fn(&str) -> Option<SessionExport>,
}

impl KnownClient {
    /// Loads each client, with its table among `all_settings`.
    pub(super) fn load_all(
        tables: &mut VendorTables,
        mut all_settings: BTreeMap<String, KnownClientSettings>,
    ) -> Result<Vec<Self>> {
        let mut load = |client: Client, read_export: fn(&str) -> _| {
            let settings = all_settings.remove(client.kind).unwrap_or_default();
            let own = ClientAdapter::load_with_config(client, tables, &settings.config)?;
            Ok::<_, Error>(Self { own, settings, read_export })
        };
        let clients =
            vec![load(gemini::CLIENT, |_| None)?, load(opencode::CLIENT, opencode::read_export)?];
        match all_settings.keys().next() {
            Some(kind) => Err(invalid_override(&format!("`{kind}` is no client of `acp`"))),
            None => Ok(clients),
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        self.own.kind()
    }

    /// Whether `argv` starts this client, by its program or else as a launcher's package.
    pub(super) fn is_started_by(&self, argv: &[String], has_launcher: bool) -> bool {
        if !has_launcher {
            let name = |path: &str| path.rsplit('/').next().map(String::from);
            return argv.first().is_some_and(|first| name(first) == name(self.own.usual_program()));
        }
        argv.iter().any(|word| {
            let version = word.strip_prefix(&self.settings.package);
            version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
        })
    }

    /// Writes into the entry which client and which model its `argv` starts.
    pub(super) fn complete(&self, config: &mut AdapterConfig) -> Result<()> {
        let argv = argv(config)?;
        // A wrapper, for which the user has named the client, may add the argument itself.
        if let Some(mode) = self.settings.mode_args.first()
            && config.client.is_none()
            && self.mode_position(&argv).is_none()
        {
            let message = format!("{} speaks ACP only with the argument `{mode}`", self.kind());
            return Err(Error::invalid(message, "Add it to `argv`."));
        }
        config.client = Some(AdapterKind::new(self.kind()));
        match (self.model_in(&argv).filter(|name| *name != "{model}"), &config.model) {
            (Some(name), None) => config.model = Some(name.to_owned()),
            (Some(name), Some(model)) if name != model => {
                let message = format!("`argv` asks for the model {name}, and `model` is {model}");
                return Err(Error::invalid(message, "Name the model in `model` alone."));
            }
            _ => {}
        }
        Ok(())
    }

    /// The position of the argument that makes the client speak the protocol.
    pub(super) fn mode_position(&self, argv: &[String]) -> Option<usize> {
        argv.iter().position(|word| self.settings.mode_args.contains(word))
    }

    /// The words that start the client for something other than the protocol. A wrapper that adds
    /// the protocol's argument itself cannot do that, so the usual program stands in for it.
    pub(super) fn plain_command(&self, argv: &[String]) -> Vec<String> {
        match self.mode_position(argv) {
            Some(position) if position > 0 => argv[..position].to_vec(),
            _ => vec![self.own.usual_program().to_owned()],
        }
    }

    /// The model that a flag in `argv` names.
    pub(super) fn model_in<'a>(&self, argv: &'a [String]) -> Option<&'a str> {
        flag_values(&self.settings.model_flags, argv).next()
    }

    /// An `acp` entry as the client's own adapter would have it.
    pub(super) fn own_entry(&self, config: &AdapterConfig) -> AdapterConfig {
        let mut words = config.argv.iter().flat_map(Words::split).flatten();
        let program = words.next().filter(|program| program != self.own.usual_program());
        let args = words.filter(|word| !self.settings.mode_args.contains(word)).collect();
        let kind = AdapterKind::new(self.kind());
        AdapterConfig { kind, program, args, argv: None, client: None, ..config.clone() }
    }
}
