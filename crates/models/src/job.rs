//! What every adapter is given, and what it gives back.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_core::Result;
use countersign_core::budget::{Budget, Spent};
use countersign_core::identity::Usage;
use countersign_core::packet::{Body, Packet, Purpose};
use countersign_core::registry::Model;
use countersign_core::visual::Picture;
use countersign_sandbox::{Output, Policy, Secrets};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub struct CallRequest<'a> {
    pub model: &'a Model,
    pub packet: &'a Packet,
    pub place: &'a CallDirs,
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
pub struct CallDirs {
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
pub(crate) struct Receipt {
    pub(crate) served_models: Vec<String>,
    pub(crate) usage: Usage,
    pub(crate) transcript: String,
    pub(crate) pictures: Vec<Picture>,
    /// Credentials that must not end up in the record.
    pub(crate) secrets: Secrets,
}

impl Receipt {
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

impl<'a> CallRequest<'a> {
    pub fn new(model: &'a Model, packet: &'a Packet, place: &'a CallDirs) -> Self {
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
    pub(crate) fn attachments(&self, notes: &mut Receipt) -> Vec<Attachment<'_>> {
        let Body::Audit(audit) = &self.packet.body else { return Vec::new() };
        let pictures = audit.pictures.iter().zip(self.pictures);
        notes.pictures = pictures.clone().map(|(picture, _)| picture.clone()).collect();
        pictures
            .map(|(picture, bytes)| Attachment { media_type: &picture.media_type, bytes })
            .collect()
    }

    /// Passes activity on, without the credentials that the call knows of by now.
    pub(crate) fn reporter(&self, notes: &Receipt) -> impl Fn(&str) + Send + use<> {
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
    pub(crate) fn priced(&self, usage: Usage) -> Usage {
        let tokens = usage.input_tokens.zip(usage.output_tokens);
        let priced = self.model.cost.zip(tokens).map(|(price, (input, output))| {
            (price.input * input as f64 + price.output * output as f64) / 1e6
        });
        Usage { cost_usd: priced.or(usage.cost_usd), ..usage }
    }

    /// Refuses if the call has used up the budget so far.
    pub(crate) fn may_go_on(&self, notes: &Receipt) -> Result<()> {
        self.budget.allows_more(self.spent.and(self.priced(notes.usage)))
    }
}
