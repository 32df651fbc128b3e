//! The extension point for a way to reach models.
//!
//! To add an adapter, write one file in `adapters/` that has an [`AdapterDefinition`], and add it to
//! the list in `adapters/mod.rs`. An agent client or a chat API need not implement [`Adapter`]
//! itself, as `adapters/common` has that for both. No method that safety depends on has a default.

use std::sync::Arc;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits};
use countersign_core::contract::ProjectLocation;
use countersign_sandbox::{Logins, Secrets};
use serde::Serialize;

use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::question::Packet;
use crate::vendor_tables::VendorTables;

/// One entry of the list of adapters: what is known of it before any configuration is read.
pub(crate) struct AdapterDefinition {
    /// The `kind` by which a registry names the adapter.
    pub(crate) kind: &'static str,
    /// The adapter's part of the `[vendors]` table, as TOML.
    pub(crate) data: &'static str,
    /// Where the vendor's own programs keep credentials. Every sandbox hides these, whether or not
    /// the adapter is in use, and the user's configuration cannot change them.
    pub(crate) logins: Logins,
    /// The files and folders of a project from which the agent takes instructions or settings.
    pub(crate) agent_files: &'static [&'static str],
    /// Makes the adapter from its tables, over which the user's overrides have been laid.
    pub(crate) load: fn(&mut VendorTables) -> Result<Arc<dyn Adapter>>,
}

/// A way to reach models. One value serves every entry of its kind, so each method is given the
/// entry's configuration.
pub trait Adapter: Send + Sync {
    /// The keys that an entry of this kind needs and takes.
    fn keys(&self) -> ConfigKeys;

    /// Fills in the keys that follow from an entry's others, and refuses keys that are at odds.
    fn complete(&self, _config: &mut AdapterConfig) -> Result<()> {
        Ok(())
    }

    /// The properties on which routing and verdicts depend. They are stored with each run.
    fn traits(&self, config: &AdapterConfig) -> AdapterTraits;

    /// Where a packet goes. Finding that out must send nothing.
    fn route(&self, context: &AdapterContext, config: &AdapterConfig) -> Route;

    /// The variable that must hold an API key, if the entry needs one.
    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str>;

    /// The credentials that a call can come by other than through [`Self::key_variable`], or `None`
    /// if the adapter has no login or settings of its own, or cannot read them.
    fn own_credentials(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<Credentials>;

    /// The credentials of a call that are in no file or variable. This runs the user's key helpers,
    /// unless they have already run in this process.
    fn fetch_secrets(&self, _: &AdapterContext, _: &AdapterConfig) -> Result<Secrets> {
        Ok(Secrets::default())
    }

    /// Refuses a project whose own settings would send the entry's calls somewhere else.
    fn check_project(
        &self,
        _: &AdapterContext,
        _: &AdapterConfig,
        _: &ProjectLocation,
    ) -> Result<()> {
        Ok(())
    }

    /// The name of the program that a call starts, if it starts one.
    fn program(&self, config: &AdapterConfig) -> Option<String>;

    /// The reason why a call would fail, as far as that shows without starting anything.
    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String>;

    /// The size of the model's context, or `None` if the model looks after that itself.
    fn context_window(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<ContextWindow>;

    /// The text that carries `packet` to the model, from which its size is estimated.
    fn prompt_text(&self, packet: &Packet) -> Result<String>;

    /// Makes one call, and returns the model's reply. What the call used and who served it go into
    /// `receipt`, even if the call fails.
    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String>;

    /// Starts the program to ask for its version, if that is known to do nothing else.
    fn version(
        &self,
        _context: &AdapterContext,
        _config: &AdapterConfig,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// The family of an entry that states none.
    fn default_family(&self, _config: &AdapterConfig) -> DefaultFamily {
        DefaultFamily::Unknown
    }

    /// The names by which the command line can use the adapter without a registry.
    fn shorthands(&self, _context: &AdapterContext) -> Vec<Shorthand> {
        Vec::new()
    }

    /// The shorthands, such as `NAME` or `NAME:MODEL`, of the models that are installed here.
    /// Whatever else the user should know goes into `notes`.
    fn find_installed(&self, _context: &AdapterContext, _notes: &mut Vec<String>) -> Vec<String> {
        Vec::new()
    }

    /// The worker and the supervisor for someone who has only this adapter.
    fn pair(&self) -> Option<&[String; 2]> {
        None
    }

    /// How to recognise the agent when it is the one that starts us. Only a client has this.
    fn harness(&self) -> Option<Harness> {
        None
    }
}

/// The keys of an adapter's table, besides `kind` and those that every kind takes.
#[derive(Clone, Copy)]
pub struct ConfigKeys {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

/// Where an entry sends its packets.
pub struct Route {
    /// The recipient in words, which is announced before anything is sent.
    pub recipient: String,
    pub location: Location,
    /// The family of the only vendor that can answer on this route, if there is such a vendor.
    pub sole_vendor: Option<String>,
}

/// Where a model runs, as far as its adapter can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// At the vendor's own service, whatever the registry says.
    Vendor,
    /// On another machine, which the registry may declare to be the user's own.
    OtherMachine,
    ThisMachine,
    /// Only the registry can say: a server on this machine may be a proxy, and a program may call
    /// anyone.
    Unknown,
}

/// The kind of credential that an entry would use.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Login,
    Key,
    /// The provider answers without one.
    NotNeeded,
    None,
}

/// The credentials that an adapter has found.
pub struct Credentials {
    pub kind: Credential,
    /// The values that must be kept out of logs and records.
    pub secrets: Secrets,
    /// How to get a credential on this system.
    pub advice: String,
}

/// How the family of a model is found when the user has not stated it.
#[derive(Clone)]
pub enum DefaultFamily {
    Known(String),
    FromModelName,
    Unknown,
}

/// What `NAME` or `NAME:MODEL` stands for on the command line.
pub struct Shorthand {
    pub name: &'static str,
    /// The configuration, without its `model`.
    pub config: AdapterConfig,
    pub family: DefaultFamily,
}

/// An agent client in its role as the program that has started us.
#[derive(Clone, Copy)]
pub struct Harness {
    /// The variables that the client sets for the commands that it runs.
    pub variables: &'static [&'static str],
    /// Whether the client may serve a model of another family than the one that was asked for.
    pub hides_family: bool,
}
