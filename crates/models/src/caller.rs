//! What every adapter is given, and what it gives back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_core::budget::{Budget, Spent};
use countersign_core::identity::Usage;
use countersign_core::input::Limits;
use countersign_core::packet::{Body, Packet, Purpose};
use countersign_core::registry::{Adapter, Kind, Model};
use countersign_core::visual::{Picture, Sight};
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{
    Ending, Host, Network, Output, Policy, Process, Sandbox, Secrets, real_path,
};
use serde::{Deserialize, Serialize};

use crate::{Vendors, agent, chat, command};

/// The diff that an agent or a command gets in one part, unless its adapter says otherwise.
const DIFF_PART_BYTES: usize = 200_000;

pub struct Caller<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub vendors: &'a Vendors,
    pub limits: &'a Limits,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub model: &'a Model,
    pub packet: &'a Packet,
    pub place: &'a Place,
    /// For a bare model that works, and has no shell of its own.
    pub tests: Option<&'a Tests<'a>>,
    /// The bytes of each of an audit packet's pictures.
    pub pictures: &'a [&'a [u8]],
    /// The run's budget, and what it had spent before this call.
    pub budget: Budget,
    pub spent: Spent,
    /// How long a program that reports as it goes may be silent.
    pub idle: Option<Duration>,
    pub activity: Option<&'a Activity>,
}

/// Is told what a model is doing, as it does it.
pub type Activity = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

/// The copy that a model looks at. Only a worker can write it.
pub struct Place {
    pub tree: PathBuf,
    pub workdir: PathBuf,
    /// A folder of the controller's, in which the model's private folders are made.
    pub scratch: PathBuf,
    /// What the copy refers to outside itself, and for a worker what it takes to run the tests.
    pub policy: Policy,
    pub variables: Vec<(String, OsString)>,
    /// A folder for clients' homes, which lasts from call to call.
    pub homes: PathBuf,
    /// The files under `workdir` that are not ignored.
    pub files: Vec<PathBuf>,
}

pub struct Tests<'a> {
    /// Runs the test command in the worker's copy.
    pub run: &'a dyn Fn() -> Result<Output>,
    /// Quick enough to run unasked after every edit.
    pub quick: bool,
}

/// How a call went. All but `reply` are worth recording even if it failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub reply: Result<String>,
    pub served_models: Vec<String>,
    pub usage: Usage,
    pub transcript: String,
    pub pictures: Vec<Picture>,
}

/// What an adapter has learnt so far in a call.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) served_models: Vec<String>,
    pub(crate) usage: Usage,
    pub(crate) transcript: String,
    pictures: Vec<Picture>,
    /// Credentials that must not end up in the record.
    pub(crate) secrets: Secrets,
}

impl Notes {
    pub(crate) fn served(&mut self, name: &str) {
        if !name.trim().is_empty() && !self.served_models.iter().any(|known| known == name) {
            self.served_models.push(name.to_owned());
        }
    }

    pub(crate) fn log(&mut self, heading: &str, text: &str) {
        if !text.is_empty() {
            self.transcript += &format!("--- {heading}\n{}\n", text.trim_end());
        }
    }

    pub(crate) fn log_output(&mut self, output: &Output) {
        self.log("stdout", &output.stdout.text());
        self.log("stderr", &output.stderr.text());
        self.log("end", &output.ending.to_string());
    }
}

/// A picture on its way into a request.
pub(crate) struct Attachment<'a> {
    pub(crate) media_type: &'a str,
    pub(crate) bytes: &'a [u8],
}

impl Attachment<'_> {
    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(self.bytes)
    }
}

impl<'a> Job<'a> {
    pub fn new(model: &'a Model, packet: &'a Packet, place: &'a Place) -> Self {
        Self {
            model,
            packet,
            place,
            tests: None,
            pictures: &[],
            budget: Budget::default(),
            spent: Spent::default(),
            idle: None,
            activity: None,
        }
    }

    /// The call's receipt names these, so an adapter that takes them must send them all.
    pub(crate) fn attachments(&self, notes: &mut Notes) -> Vec<Attachment<'_>> {
        let Body::Audit(audit) = &self.packet.body else { return Vec::new() };
        let pictures = audit.pictures.iter().zip(self.pictures);
        notes.pictures = pictures.clone().map(|(picture, _)| picture.clone()).collect();
        pictures
            .map(|(picture, bytes)| Attachment { media_type: &picture.media_type, bytes })
            .collect()
    }

    /// Passes activity on, without the credentials that the call knows of by now.
    pub(crate) fn reporter(&self, notes: &Notes) -> impl Fn(&str) + Send + use<> {
        let (activity, secrets) = (self.activity.cloned(), notes.secrets.clone());
        move |text| activity.iter().for_each(|report| report(&secrets.redact(text)))
    }

    pub(crate) fn is_work(&self) -> bool {
        self.packet.purpose() == Purpose::Work
    }

    pub(crate) fn timeout(&self) -> Duration {
        let default = if self.is_work() { 3600 } else { 1200 };
        Duration::from_secs(self.model.adapter.timeout_secs.unwrap_or(default))
            .min(self.budget.time_left(self.spent))
    }

    /// With the cost at the registry's price, if it has one.
    fn priced(&self, usage: Usage) -> Usage {
        let tokens = usage.input_tokens.zip(usage.output_tokens);
        let priced = self.model.cost.zip(tokens).map(|(price, (input, output))| {
            (price.input * input as f64 + price.output * output as f64) / 1e6
        });
        Usage { cost_usd: priced.or(usage.cost_usd), ..usage }
    }

    /// Refuses if the call has used up the budget so far.
    pub(crate) fn may_go_on(&self, notes: &Notes) -> Result<()> {
        self.budget.allows_more(self.spent.and(self.priced(notes.usage)))
    }
}

impl Caller<'_> {
    pub fn call(&self, job: &Job) -> Answer {
        let mut notes = Notes { secrets: self.host.secrets.clone(), ..Notes::default() };
        let reply = match job.model.adapter.kind {
            Kind::Command => command::call(self, job, &mut notes),
            Kind::Cli => command::call_agent(self, job, &mut notes),
            Kind::Manual => Err(failed("a manual model cannot be called".to_owned())),
            kind if kind.is_bare() => chat::call(self, job, &mut notes),
            _ => agent::call(self, job, &mut notes),
        };
        let usage = job.priced(notes.usage);
        let reply = (reply.map(|text| notes.secrets.redact(&text)))
            .map_err(|error| Error { message: notes.secrets.redact(&error.message), ..error });
        let transcript = notes.secrets.redact(&notes.transcript);
        Answer {
            reply,
            served_models: notes.served_models,
            usage,
            transcript,
            pictures: notes.pictures,
        }
    }

    /// How much of a diff the model can be shown at a time.
    pub fn diff_part_bytes(&self, model: &Model) -> usize {
        let adapter = &model.adapter;
        let by_context = adapter.kind.is_bare().then(|| chat::context_tokens(self, adapter));
        adapter.max_diff_bytes.or(by_context).unwrap_or(DIFF_PART_BYTES)
    }

    /// The pictures that reach the model as they are.
    pub fn sight(&self, model: &Model) -> Result<Sight> {
        let mut sight = self.vendors.sight(model.adapter.kind)?.clone();
        if let Some(edge) = model.adapter.image_edge {
            (sight.long_edge, sight.short_edge, sight.pixels) =
                (edge, edge, u64::from(edge).pow(2));
        }
        Ok(sight)
    }

    /// The variables that an adapter names, with their values.
    pub(crate) fn variables<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<Vec<(String, OsString)>> {
        let mut pairs = Vec::new();
        for name in names {
            if let Some(value) = self.host.export(name)? {
                pairs.push((name.clone(), value.to_owned()));
            }
        }
        Ok(pairs)
    }

    /// The credential that the adapter names, if it names one.
    pub(crate) fn api_key(&self, adapter: &Adapter) -> Result<Option<String>> {
        let Some(name) = self.key_variable(adapter) else { return Ok(None) };
        let key = self.host.export(name)?.ok_or_else(|| {
            Error::new(Code::ModelUnavailable, format!("{name} is not set"), "Export it.")
        })?;
        Ok(Some(key.to_string_lossy().trim().to_owned()))
    }

    /// A vendor's usual variable is read only for that vendor's own address.
    pub fn key_variable<'a>(&'a self, adapter: &'a Adapter) -> Option<&'a String> {
        let usual = self
            .vendors
            .api(adapter.kind)
            .filter(|_| adapter.base_url.is_none())
            .map(|api| &api.key_variable);
        adapter.api_key_env.as_ref().or(usual)
    }

    /// The credentials that calls to `model` can come by.
    pub fn secrets(&self, model: &Model) -> Secrets {
        let mut secrets = agent::secrets(self, &model.adapter);
        self.api_key(&model.adapter).into_iter().flatten().for_each(|key| secrets.add(&key));
        secrets
    }

    /// Whether its own program or files are in `project`, where a staged copy would replace them.
    pub fn reaches_into(&self, model: &Model, project: &Path) -> bool {
        let adapter = &model.adapter;
        let words = command::argv(adapter).unwrap_or_default().into_iter().map(PathBuf::from);
        let program =
            self.program(adapter).and_then(|name| self.host.find(&name, Path::new("/")).ok());
        let mut paths =
            words.chain(program).chain(adapter.read.iter().chain(&adapter.write).cloned());
        paths.any(|path| {
            path.is_absolute()
                && (path.starts_with(project) || real_path(&path).starts_with(project))
        })
    }

    /// A contained process for `job`, under `policy` and what every adapter gets: the network,
    /// its copy, and the paths and variables that it names.
    pub(crate) fn process(&self, job: &Job, program: &Path, mut policy: Policy) -> Result<Process> {
        let (adapter, place) = (&job.model.adapter, &job.place);
        policy.network = Network::Open;
        policy.read.extend([program, &place.tree].map(Path::to_owned));
        policy.read.extend(place.policy.read.iter().chain(&adapter.read).cloned());
        policy.write.extend(place.policy.write.iter().chain(&adapter.write).cloned());
        (policy.sockets, policy.stage) = (place.policy.sockets.clone(), place.policy.stage.clone());
        let process =
            self.host.contained(self.sandbox, policy, program, &place.workdir, &place.scratch)?;
        let process = process
            .envs(self.variables(&adapter.env)?)
            .timeout(job.timeout())
            .idle(job.idle.filter(|_| !matches!(adapter.kind, Kind::LlamaCpp | Kind::Grok)))
            .keep(self.limits.log_bytes);
        // A relative folder on a search path, or files laid out as a bare repository, would let the
        // candidate run inside its reviewer.
        Ok(if job.is_work() {
            process
        } else {
            process.with_absolute_search_paths().env("GIT_DIR", "/dev/null")
        })
    }
}

pub(crate) fn failed(message: String) -> Error {
    Error::new(Code::AdapterFailed, message, "Mend the cause, then run `countersign resume`.")
}

pub(crate) fn timed_out(limit: Duration) -> Error {
    let message = format!("no answer came within {} s", limit.as_secs());
    Error::new(
        Code::Timeout,
        message,
        "Run `countersign resume`, or raise the adapter's `timeout_secs`.",
    )
}

pub(crate) fn in_time(output: &Output) -> Result<()> {
    match output.ending {
        Ending::TimedOut(limit) | Ending::Silent(limit) => Err(timed_out(limit)),
        _ => Ok(()),
    }
}
