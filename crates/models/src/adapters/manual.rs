//! The `manual` adapter, which stands for a person and is never called.

use std::sync::Arc;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterKind, AdapterTraits};
use countersign_sandbox::Logins;

use crate::adapter::{
    Adapter, AdapterDefinition, ConfigKeys, Credentials, DefaultFamily, Location, Route, Shorthand,
};
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::errors::adapter_failed;
use crate::prompt::prompt;
use crate::question::Packet;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: AdapterKind::MANUAL,
    data: "",
    logins: Logins::NONE,
    agent_files: &[],
    load: |_| Ok(Arc::new(Manual)),
};

struct Manual;

impl Adapter for Manual {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys { required: &[], optional: &["model"] }
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits::PERSON
    }

    fn route(&self, _: &AdapterContext, _: &AdapterConfig) -> Route {
        Route { recipient: "a person".to_owned(), location: Location::Unknown, sole_vendor: None }
    }

    fn key_variable(&self, _: &AdapterConfig) -> Option<&str> {
        None
    }

    fn own_credentials(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<Credentials> {
        None
    }

    fn program(&self, _: &AdapterConfig) -> Option<String> {
        None
    }

    fn obstacle(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<String> {
        None
    }

    fn context_window(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<ContextWindow> {
        ContextWindow::configured(config)
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt(packet)
    }

    fn call(&self, _: &AdapterContext, _: &CallRequest, _: &mut Receipt) -> Result<String> {
        Err(adapter_failed("a manual model cannot be called"))
    }

    fn shorthands(&self, _: &AdapterContext) -> Vec<Shorthand> {
        let config = AdapterConfig::manual();
        vec![Shorthand { name: ADAPTER.kind, config, family: DefaultFamily::Unknown }]
    }
}
