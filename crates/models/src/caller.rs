//! What every adapter is given, and what it gives back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_core::identity::Usage;
use countersign_core::input::Limits;
use countersign_core::packet::{Body, Packet, Purpose};
use countersign_core::registry::{Adapter, Kind, Model};
use countersign_core::visual::{Picture, Sight};
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{
    Ending, Host, Network, Output, Policy, Process, Sandbox, looks_like_credential,
};

use crate::{Vendors, agent, chat, command};

/// The diff that an agent or a command gets in one part, unless its adapter says otherwise.
const DIFF_PART_BYTES: usize = 200_000;

pub struct Caller<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub vendors: &'a Vendors,
    pub limits: &'a Limits,
}

pub struct Job<'a> {
    pub model: &'a Model,
    pub packet: &'a Packet,
    pub place: &'a Place,
    /// For a bare model that works, and has no shell of its own.
    pub tests: Option<&'a Tests<'a>>,
    /// The bytes of each of an audit packet's pictures.
    pub pictures: &'a [&'a [u8]],
}

/// The copy that a model looks at. Only a worker can write it.
pub struct Place {
    pub tree: PathBuf,
    pub workdir: PathBuf,
    /// A folder of the controller's, in which the model's private folders are made.
    pub scratch: PathBuf,
    /// What the copy refers to outside itself.
    pub shared: Vec<PathBuf>,
    /// The variables that a working agent needs in order to run the tests.
    pub imports: Vec<(&'static str, OsString)>,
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
    pub(crate) secrets: Vec<String>,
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

    fn redact(&self, text: &str) -> String {
        // A short value, as made-up keys for local servers are, would match ordinary words.
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= 12);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[credential removed]"))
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
        Self { model, packet, place, tests: None, pictures: &[] }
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

    pub(crate) fn is_work(&self) -> bool {
        self.packet.purpose() == Purpose::Work
    }

    pub(crate) fn timeout(&self) -> Duration {
        let default = if self.is_work() { 3600 } else { 1200 };
        Duration::from_secs(self.model.adapter.timeout_secs.unwrap_or(default))
    }
}

impl Caller<'_> {
    pub fn call(&self, job: &Job) -> Answer {
        let mut notes = Notes::default();
        let reply = match job.model.adapter.kind {
            Kind::Command => command::call(self, job, &mut notes),
            Kind::Claude | Kind::Codex => agent::call(self, job, &mut notes),
            Kind::Openai | Kind::LlamaCpp => chat::call(self, job, &mut notes),
            Kind::Manual => Err(failed("a manual model cannot be called".to_owned())),
        };
        let mut usage = notes.usage;
        let tokens = usage.input_tokens.zip(usage.output_tokens);
        let priced = job.model.cost.zip(tokens).map(|(price, (input, output))| {
            (price.input * input as f64 + price.output * output as f64) / 1e6
        });
        usage.cost_usd = priced.or(usage.cost_usd);
        let reply = (reply.map(|text| notes.redact(&text)))
            .map_err(|error| Error { message: notes.redact(&error.message), ..error });
        let transcript = notes.redact(&notes.transcript);
        Answer {
            reply,
            served_models: notes.served_models,
            usage,
            transcript,
            pictures: notes.pictures,
        }
    }

    /// Whether the model is an agent client, whose last message may well be prose.
    pub fn is_agent(&self, model: &Model) -> bool {
        self.vendors.client(model.adapter.kind).is_some()
    }

    /// How much of a diff the model can be shown at a time.
    pub fn diff_part_bytes(&self, model: &Model) -> usize {
        let adapter = &model.adapter;
        let by_context = matches!(adapter.kind, Kind::Openai | Kind::LlamaCpp)
            .then(|| chat::context_tokens(self, adapter));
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
        notes: &mut Notes,
    ) -> Result<Vec<(String, OsString)>> {
        let mut pairs = Vec::new();
        for name in names {
            if let Some(value) = self.host.export(name)? {
                if looks_like_credential(name) {
                    notes.secrets.push(value.to_string_lossy().into_owned());
                }
                pairs.push((name.clone(), value.to_owned()));
            }
        }
        Ok(pairs)
    }

    /// The credential that the adapter names, if it names one.
    pub(crate) fn api_key(&self, adapter: &Adapter, notes: &mut Notes) -> Result<Option<String>> {
        let Some(name) = &adapter.api_key_env else { return Ok(None) };
        let key = self.host.export(name)?.ok_or_else(|| {
            Error::new(Code::ModelUnavailable, format!("{name} is not set"), "Export it.")
        })?;
        let key = key.to_string_lossy().trim().to_owned();
        notes.secrets.push(key.clone());
        Ok(Some(key))
    }

    /// A contained process for `job`, under `policy` and what every adapter gets: the network,
    /// its copy, and the paths and variables that it names.
    pub(crate) fn process(
        &self,
        job: &Job,
        program: &Path,
        mut policy: Policy,
        notes: &mut Notes,
    ) -> Result<Process> {
        let (adapter, place) = (&job.model.adapter, &job.place);
        policy.network = Network::Open;
        policy.read.extend([program, &place.tree].map(Path::to_owned));
        policy.read.extend(place.shared.iter().chain(&adapter.read).cloned());
        policy.write.extend(adapter.write.iter().cloned());
        policy.write.extend(job.is_work().then(|| place.tree.clone()));
        let mut process =
            self.host.contained(self.sandbox, policy, program, &place.workdir, &place.scratch)?;
        if !job.is_work() {
            // A relative folder on PATH, or files laid out as a bare repository, would let the
            // candidate run inside its reviewer.
            let folders = self.host.var("PATH").into_iter().flat_map(std::env::split_paths);
            let path = std::env::join_paths(folders.filter(|folder| folder.is_absolute())).ok();
            process = process
                .envs(path.filter(|path| !path.is_empty()).map(|path| ("PATH", path)))
                .env("GIT_DIR", "/dev/null");
        }
        Ok(process
            .envs(self.variables(&adapter.env, notes)?)
            .timeout(job.timeout())
            .keep(self.limits.log_bytes))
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

/// A failure with the HTTP status that caused it, if that is known.
pub(crate) fn failed_with(status: Option<u64>, message: String) -> Error {
    match status {
        Some(401 | 403) => Error::new(
            Code::Authentication,
            message,
            "Log in to that client or set its key, then run `countersign resume`.",
        ),
        _ => failed(message),
    }
}

pub(crate) fn in_time(output: &Output) -> Result<()> {
    match output.ending {
        Ending::TimedOut(limit) => Err(timed_out(limit)),
        _ => Ok(()),
    }
}
