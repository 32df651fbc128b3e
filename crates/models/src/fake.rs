//! An adapter for other crates' tests, whose replies come from a function in the test.

use std::sync::{Arc, Mutex};

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::registry::Model;

use crate::adapter::{Adapter, ConfigKeys, Credentials, Location, Route};
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::prompt::prompt;
use crate::question::Packet;
use crate::vendors::Vendors;

/// The tokens that each call to a [`FakeAdapter`] uses.
pub const TOKENS_PER_CALL: u64 = 100;

/// An adapter that starts no process. Its function may write in the request's working folder.
pub struct FakeAdapter<F>(Mutex<F>);

impl<F: FnMut(&CallRequest) -> Result<String> + Send + 'static> FakeAdapter<F> {
    /// Adds an adapter of the kind `name` to `vendors`, and returns a model of that name which uses it.
    pub fn install(vendors: &mut Vendors, name: &'static str, reply: F) -> Model {
        vendors.add_adapter(name, Arc::new(Self(Mutex::new(reply))));
        let mut config = AdapterConfig::new(name, None);
        vendors.check(&mut config).expect("the adapter needs no keys");
        Model::new(name.parse().expect("the name is an id"), Some(name.to_owned()), config)
    }
}

impl<F: FnMut(&CallRequest) -> Result<String> + Send> Adapter for FakeAdapter<F> {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys { required: &[], optional: &[] }
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::None,
            model_source: ModelSource::Service,
            names_served_model: true,
            pictures: Pictures::NotCarried,
        }
    }

    fn route(&self, _: &AdapterContext, _: &AdapterConfig) -> Route {
        Route {
            recipient: "the test".to_owned(),
            location: Location::ThisMachine,
            sole_vendor: None,
        }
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

    fn context_window(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<ContextWindow> {
        None
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt(packet)
    }

    fn call(
        &self,
        _: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        receipt.log("user", &prompt(request.packet)?);
        receipt.add_served_model(request.model.adapter.kind.as_str());
        receipt.usage.input_tokens = Some(TOKENS_PER_CALL);
        self.0.lock().expect("no earlier call has panicked")(request)
    }
}
