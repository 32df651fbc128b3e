//! The format of the user's `config.toml`.

use std::path::PathBuf;

use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::input::Limits;
use countersign_core::task::Grants;
use countersign_session::calls::RetryPolicy;
use schemars::JsonSchema;
use serde::Deserialize;

/// The user's `config.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ConfigFile {
    pub(super) limits: Limits,
    pub(super) sandbox: Grants,
    /// The only hosts that models may reach, besides their own services.
    pub(super) model_hosts: Vec<String>,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub(super) vendors: toml::Table,
    pub(super) budget: Budget,
    pub(super) waiting: RetryPolicy,
    pub(super) notify: Option<CommandLine>,
    pub(super) halt_all: Option<PathBuf>,
    pub(super) foreman: ForemanTable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ForemanTable {
    pub(super) instructions: Option<String>,
}
