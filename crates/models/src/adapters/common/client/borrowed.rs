//! A client's account and home folder, for another adapter that starts the same program.

use std::ffi::OsString;

use countersign_core::Result;
use countersign_core::adapter::AdapterConfig;
use countersign_sandbox::{Policy, Secrets};
use serde_json::Value;

use super::account::Account;
use super::home::ClientHome;
use super::settings::ClientSettings;
use super::{Client, ClientAdapter};
use crate::adapter::Adapter;
use crate::adapter_context::AdapterContext;
use crate::call::CallRequest;
use crate::vendor_tables::{VendorTables, overlay};

/// A client's adapter in the hands of another adapter.
pub(crate) struct BorrowedClient(ClientAdapter);

/// What the client's process needs for one call. Close it when the process has ended.
pub(crate) struct ClientSetup<'a> {
    home: ClientHome<'a>,
    pub(crate) policy: Policy,
    pub(crate) variables: Vec<(String, OsString)>,
    /// The credentials that the client starts with.
    pub(crate) secrets: Secrets,
}

impl BorrowedClient {
    /// Loads the client with its own table, and with `more_config` for its configuration file.
    pub(crate) fn load(
        client: Client,
        tables: &mut VendorTables,
        more_config: &Value,
    ) -> Result<Self> {
        let mut settings: ClientSettings = tables.take(client.kind)?;
        overlay(&mut settings.config, more_config);
        Ok(Self(ClientAdapter { client, settings }))
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        &self.0
    }

    pub(crate) fn kind(&self) -> &'static str {
        self.0.client.kind
    }

    /// The usual name of the client's program.
    pub(crate) fn program(&self) -> &str {
        &self.0.settings.program
    }

    /// Makes the home folder for `request`. `entry` is its entry in the client's own terms.
    pub(crate) fn set_up(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        entry: &AdapterConfig,
    ) -> Result<ClientSetup<'_>> {
        let settings = &self.0.settings;
        let program = context.find_program(self.0.program_name(entry))?;
        let account = Account::find(context, settings, entry)?;
        let secrets = account.secrets.clone();
        let mut read = Vec::from_iter(self.0.installation(context.host, &program));
        read.extend_from_slice(&account.key_files);
        let home = ClientHome::prepare(request, settings, account)?;
        let policy = Policy { read, write: vec![home.path().to_owned()], ..Policy::default() };

        let review_env = settings.review_env.iter().filter(|_| !request.is_work());
        let fixed = settings.env.iter().chain(review_env);
        let mut variables = Vec::from_iter(fixed.map(|(name, value)| (name.clone(), value.into())));
        variables.extend_from_slice(&request.dirs.variables);
        variables.extend(home.variables());
        Ok(ClientSetup { home, policy, variables, secrets })
    }
}

impl ClientSetup<'_> {
    /// The model's name as the client is to be told it.
    pub(crate) fn model(&self) -> Option<&str> {
        self.home.model()
    }

    /// Hands a refreshed login back to the user, and returns every credential that the client had.
    pub(crate) fn close(self) -> Result<Secrets> {
        self.home.close()
    }
}
