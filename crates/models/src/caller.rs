//! Hands calls and questions about a model to the adapter that its entry names.

use std::path::{Path, PathBuf};

use countersign_core::adapter::{AdapterConfig, ModelSource, Tools};
use countersign_core::contract::ProjectLocation;
use countersign_core::input::Limits;
use countersign_core::registry::{Model, Privacy};
use countersign_core::visual::ImageLimits;
use countersign_core::{Error, Result};
use countersign_sandbox::{Host, HostLog, Sandbox, Secrets, real_path};
use tracing::debug;

use crate::adapter::{Adapter, Credential, Credentials, Location, Route};
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallOutcome, CallRequest, Receipt};
use crate::context_window::{ContextWindow, estimate_tokens};
use crate::network;
use crate::question::Packet;
use crate::vendors::Vendors;

/// The diff that a model gets in one part, if nothing is known of its context.
const DIFF_PART_BYTES: usize = 200_000;

/// Calls models on one machine, in one sandbox.
pub struct Caller<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub vendors: &'a Vendors,
    pub limits: &'a Limits,
}

/// Whether a model can be called, as far as that shows without sending anything.
#[derive(Default)]
pub struct Readiness {
    pub problem: Option<String>,
    /// The credential that was found, but not tried. A model that needs none has `None`.
    pub credential: Option<Credential>,
    /// How to get a credential on this system.
    pub advice: String,
    pub version: Option<String>,
}

impl Caller<'_> {
    /// Makes one call. Every credential that the call knows of is taken out of its outcome.
    pub fn call(&self, request: &CallRequest) -> CallOutcome {
        let mut receipt = Receipt { secrets: self.host.secrets.clone(), ..Receipt::default() };
        let host_log = HostLog::default();
        let context = AdapterContext { host_log: Some(&host_log), ..self.context() };
        let reply = match self.send(&context, request, &mut receipt) {
            Ok(text) => Ok(receipt.secrets.redact(&text)),
            Err(error) => {
                debug!(model = %request.model.id, code = ?error.code, "the call failed");
                let error = Error { message: receipt.secrets.redact(&error.message), ..error };
                Err(network::explain_failure(error, self.is_behind_proxy(&request.model.adapter)))
            }
        };
        let (hosts_reached, hosts_refused) = network::record_hosts(&host_log, &mut receipt);
        CallOutcome {
            reply,
            served_models: receipt.served_models,
            usage: request.priced(receipt.usage),
            transcript: receipt.secrets.redact(&receipt.transcript),
            pictures: receipt.pictures,
            hosts_reached,
            hosts_refused,
        }
    }

    fn is_behind_proxy(&self, config: &AdapterConfig) -> bool {
        self.sandbox != Sandbox::None
            && !config.network
            && self.adapter(config).is_some_and(|adapter| network::takes_grants(adapter, config))
    }

    fn send(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let model = request.model;
        let adapter = self.vendors.adapter(&model.adapter)?;
        let purpose = request.packet.purpose();
        debug!(model = %model.id, kind = %model.adapter.kind, %purpose, "calling a model");
        // A bare model's adapter checks each request of the conversation against the context.
        if adapter.traits(&model.adapter).tools != Tools::Editor
            && let Some(window) = self.context_window(model)
        {
            window.ensure_fits(self.prompt_tokens(model, request.packet)?)?;
        }
        adapter.call(context, request, receipt)
    }

    pub(crate) fn context(&self) -> AdapterContext<'_> {
        AdapterContext {
            host: self.host,
            sandbox: self.sandbox,
            limits: self.limits,
            image_limits: &self.vendors.image_limits,
            host_log: None,
        }
    }

    /// The adapter for `config`. It is missing only for a record of a release that had more kinds;
    /// [`Self::obstacle`] and [`Self::call`] report that.
    fn adapter(&self, config: &AdapterConfig) -> Option<&dyn Adapter> {
        let adapter = self.vendors.adapter(config).ok();
        if adapter.is_none() {
            debug!(kind = %config.kind, "there is no adapter of this kind");
        }
        adapter
    }

    /// The size of the model's context, or `None` if the model looks after that itself.
    pub fn context_window(&self, model: &Model) -> Option<ContextWindow> {
        self.adapter(&model.adapter)?.context_window(&self.context(), &model.adapter)
    }

    /// About how many tokens `packet` takes, with its pictures, in the form that `model` gets.
    pub fn prompt_tokens(&self, model: &Model, packet: &Packet) -> Result<usize> {
        let text = self.vendors.adapter(&model.adapter)?.prompt_text(packet)?;
        Ok(estimate_tokens(&text) + self.picture_tokens(model, packet)?)
    }

    /// About how many tokens the pictures of `packet` take.
    pub fn picture_tokens(&self, model: &Model, packet: &Packet) -> Result<usize> {
        self.context().picture_tokens(&model.adapter, packet)
    }

    /// The most of a diff that the model is shown at a time.
    pub fn diff_part_bytes(&self, model: &Model) -> usize {
        let by_context = || self.context_window(model).map(|window| window.tokens);
        model.adapter.max_diff_bytes.or_else(by_context).unwrap_or(DIFF_PART_BYTES)
    }

    /// The largest pictures that reach the model as they are.
    pub fn image_limits(&self, model: &Model) -> Result<ImageLimits> {
        self.context().image_limits(&model.adapter)
    }

    /// The variable that must hold the entry's API key, if it needs one.
    pub fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        self.adapter(config)?.key_variable(config)
    }

    fn own_credentials(&self, config: &AdapterConfig) -> Option<Credentials> {
        self.adapter(config)?.own_credentials(&self.context(), config)
    }

    /// The credentials that calls to `model` can come by.
    pub fn secrets(&self, model: &Model) -> Secrets {
        let found = self.own_credentials(&model.adapter);
        let mut secrets = found.map(|credentials| credentials.secrets).unwrap_or_default();
        // A key that cannot be read is in no call either.
        if let Ok(Some(key)) = self.context().api_key(self.key_variable(&model.adapter)) {
            secrets.add(&key);
        }
        secrets
    }

    /// The [credentials](Self::secrets) of a `model` that has been called. They include a renewed
    /// login and a key helper's key, so this may run a command of the user's.
    pub fn secrets_after_call(&self, model: &Model) -> Result<Secrets> {
        let mut secrets = self.secrets(model);
        if let Some(adapter) = self.adapter(&model.adapter) {
            secrets.extend(&adapter.fetch_secrets(&self.context(), &model.adapter)?);
        }
        Ok(secrets)
    }

    /// The name of the program that a call starts, if it starts one.
    pub fn program(&self, config: &AdapterConfig) -> Option<String> {
        self.adapter(config)?.program(config)
    }

    /// The file of weights that each call to `model` loads, if it has one.
    pub fn model_file<'a>(&self, model: &'a Model) -> Option<&'a Path> {
        match self.adapter(&model.adapter)?.traits(&model.adapter).model_source {
            ModelSource::File => model.adapter.model.as_deref().map(Path::new),
            _ => None,
        }
    }

    /// Whether the model's own program or files are in `project`, where a copy that is mounted at
    /// the project's path would replace them.
    pub fn reaches_into(&self, model: &Model, project: &Path) -> bool {
        let config = &model.adapter;
        let mut paths: Vec<PathBuf> =
            argv(config).unwrap_or_default().into_iter().map(PathBuf::from).collect();
        if let Some(name) = self.program(config)
            && let Ok(program) = self.context().find_program(&name)
        {
            paths.push(program);
        }
        paths.iter().chain(&config.read).chain(&config.write).any(|path| {
            path.is_absolute()
                && (path.starts_with(project) || real_path(path).starts_with(project))
        })
    }

    /// The reason why the model cannot be called, as far as that shows without starting anything.
    pub fn obstacle(&self, model: &Model) -> Option<String> {
        let config = &model.adapter;
        let adapter = match self.vendors.adapter(config) {
            Ok(adapter) => adapter,
            Err(error) => return Some(error.message),
        };
        if let Some(name) = adapter.key_variable(config)
            && self.host.var(name).is_none()
        {
            return Some(format!("{name} is not set"));
        }
        if let Err(error) = network::check_allowlist(self.host, config) {
            return Some(error.message);
        }
        adapter.obstacle(&self.context(), config)
    }

    /// Refuses a project whose own settings would send the model's calls somewhere else.
    pub fn check_project(&self, model: &Model, project: &ProjectLocation) -> Result<()> {
        self.vendors.adapter(&model.adapter)?.check_project(
            &self.context(),
            &model.adapter,
            project,
        )
    }

    /// Looks for an [obstacle](Self::obstacle). If there is none, this runs the user's key helpers, and
    /// starts a client to see that it runs in the sandbox, with no network.
    pub fn readiness(&self, model: &Model) -> Readiness {
        let config = &model.adapter;
        let (credential, advice) = match (self.own_credentials(config), self.key_variable(config)) {
            (Some(found), _) if found.kind == Credential::NotNeeded => (None, String::new()),
            (Some(found), _) => (Some(found.kind), found.advice),
            (None, Some(name)) if self.host.var(name).is_some() => {
                (Some(Credential::Key), String::new())
            }
            (None, Some(name)) => (Some(Credential::None), format!("Export {name}.")),
            (None, None) => (None, String::new()),
        };
        let mut readiness =
            Readiness { problem: self.obstacle(model), credential, advice, version: None };
        if readiness.problem.is_none()
            && let Some(adapter) = self.adapter(config)
        {
            let context = self.context();
            match adapter
                .fetch_secrets(&context, config)
                .and_then(|_| adapter.version(&context, config))
            {
                Ok(version) => readiness.version = version,
                Err(error) => readiness.problem = Some(error.message),
            }
        }
        readiness
    }

    fn route(&self, model: &Model) -> Option<Route> {
        Some(self.adapter(&model.adapter)?.route(&self.context(), &model.adapter))
    }

    /// Where a packet for this model goes, to be announced before it is sent.
    pub fn recipient(&self, model: &Model) -> String {
        self.route(model).map_or_else(|| "nobody".to_owned(), |route| route.recipient)
    }

    /// The family of the only vendor that can answer on this model's route, if there is one.
    pub fn sole_vendor(&self, model: &Model) -> Option<String> {
        self.route(model)?.sole_vendor
    }

    /// Whether what the model is sent stays with the user, or `None` where that cannot be told.
    pub fn privacy(&self, model: &Model) -> Option<Privacy> {
        match self.route(model)?.location {
            Location::Vendor => Some(Privacy::External),
            Location::OtherMachine => model.privacy.or(Some(Privacy::External)),
            Location::ThisMachine => model.privacy.or(Some(Privacy::Local)),
            Location::Unknown => model.privacy,
        }
    }
}
