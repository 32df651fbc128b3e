//! What an adapter is given for one call, and what comes back from it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_core::budget::{Budget, Spent};
use countersign_core::contract::ProjectLocation;
use countersign_core::registry::Model;
use countersign_core::usage::Usage;
use countersign_core::visual::Picture;
use countersign_core::{Error, Result};
use countersign_sandbox::{Output, Policy, Secrets};
use serde::{Deserialize, Serialize};

use crate::question::{Packet, ProjectAccess};

const WORK_TIMEOUT: Duration = Duration::from_secs(3600);
const REVIEW_TIMEOUT: Duration = Duration::from_secs(1200);

/// One packet for one model, with the folders and the limits of the call.
#[derive(Clone, Copy)]
pub struct CallRequest<'a> {
    pub model: &'a Model,
    pub packet: &'a Packet,
    pub dirs: &'a CallDirs,
    /// The project's tests, for a worker that has no shell to run them with.
    pub tests: Option<&'a Tests<'a>>,
    /// The bytes of each of the packet's pictures.
    pub pictures: &'a [&'a [u8]],
    pub budget: Budget,
    /// What had been spent of the budget before this call.
    pub spent: Spent,
    /// How long a program that reports as it goes may be silent.
    pub idle: Option<Duration>,
    pub activity: Option<&'a Activity>,
    /// Lets an adapter that holds a conversation repeat one request of it. Without this, any fault
    /// ends the call.
    pub wait_to_resend: Option<WaitToResend<'a>>,
}

/// A function that returns once a failed request may be sent again, or refuses to wait for that.
pub type WaitToResend<'a> = &'a dyn Fn(&FailedRequest) -> Result<()>;

/// A request of a conversation that has met a fault which may pass.
pub struct FailedRequest {
    pub fault: Error,
    /// Whether this very request has failed before.
    pub is_repeat: bool,
    /// What has been spent of the budget, including this call so far.
    pub spent: Spent,
}

/// A function that is told what a model is doing, as it does it.
pub type Activity = Arc<dyn Fn(&str) + Send + Sync>;

/// The copy that a model looks at, and the other folders of its call. Only a worker can write the
/// copy.
pub struct CallDirs {
    pub tree: PathBuf,
    pub workdir: PathBuf,
    /// The user's project, if the copy is of one.
    pub project: Option<ProjectLocation>,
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

impl CallDirs {
    /// The path by which the model's program sees `workdir`.
    pub(crate) fn workdir_in_sandbox(&self) -> PathBuf {
        match &self.policy.project_mount {
            Some(project_mount) => project_mount.seen(&self.workdir),
            None => self.workdir.clone(),
        }
    }
}

/// A way to run the project's test command in the worker's copy.
pub struct Tests<'a> {
    pub run: &'a dyn Fn() -> Result<Output>,
    /// Whether the tests are quick enough to run unasked after every edit.
    pub quick: bool,
}

/// How a call went. The fields other than `reply` are worth recording even if it failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallOutcome {
    pub reply: Result<String>,
    pub served_models: Vec<String>,
    pub usage: Usage,
    pub transcript: String,
    pub pictures: Vec<Picture>,
    #[serde(default)]
    pub hosts_reached: Vec<String>,
    #[serde(default)]
    pub hosts_refused: BTreeMap<String, String>,
}

/// What an adapter has learnt so far in a call.
#[derive(Default)]
pub struct Receipt {
    pub(crate) served_models: Vec<String>,
    pub(crate) usage: Usage,
    pub(crate) transcript: String,
    pub(crate) pictures: Vec<Picture>,
    /// Credentials that must not end up in the record.
    pub(crate) secrets: Secrets,
}

impl Receipt {
    /// Notes that the model `name` has served the call. A blank name is ignored.
    pub fn add_served_model(&mut self, name: &str) {
        if !name.trim().is_empty() && !self.served_models.iter().any(|known| known == name) {
            self.served_models.push(name.to_owned());
        }
    }

    /// Adds the tokens of one request, as far as they are known.
    pub(crate) fn add_tokens(&mut self, input: Option<u64>, output: Option<u64>) {
        let add = |total: &mut Option<u64>, more: Option<u64>| {
            if let Some(more) = more {
                *total = Some(total.unwrap_or_default().saturating_add(more));
            }
        };
        add(&mut self.usage.input_tokens, input);
        add(&mut self.usage.output_tokens, output);
    }

    /// Adds a section to the transcript.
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
    /// A request with no tests, no pictures and no budget.
    pub fn new(model: &'a Model, packet: &'a Packet, dirs: &'a CallDirs) -> Self {
        Self {
            model,
            packet,
            dirs,
            tests: None,
            pictures: &[],
            budget: Budget::default(),
            spent: Spent::default(),
            idle: None,
            activity: None,
            wait_to_resend: None,
        }
    }

    /// The pictures to send. They go into `receipt` as sent, so an adapter that takes them must
    /// send them all.
    pub(crate) fn attachments(&self, receipt: &mut Receipt) -> Vec<Attachment<'_>> {
        receipt.pictures.clear();
        let mut attachments = Vec::new();
        for (picture, bytes) in self.packet.pictures().iter().zip(self.pictures) {
            receipt.pictures.push(picture.clone());
            attachments.push(Attachment { media_type: &picture.media_type, bytes });
        }
        attachments
    }

    /// A function that passes activity on, without the credentials that the call knows of by now.
    pub(crate) fn reporter(&self, receipt: &Receipt) -> impl Fn(&str) + Send + use<> {
        let activity = self.activity.cloned();
        let secrets = receipt.secrets.clone();
        move |text| {
            if let Some(report) = &activity {
                report(&secrets.redact(text));
            }
        }
    }

    /// Whether the model is asked to change files.
    pub(crate) fn is_work(&self) -> bool {
        matches!(self.packet.access(), ProjectAccess::Edit { .. })
    }

    /// The longest that the call may take, which is never more than the budget has left.
    pub(crate) fn timeout(&self) -> Duration {
        let default = if self.is_work() { WORK_TIMEOUT } else { REVIEW_TIMEOUT };
        let configured = self.model.adapter.timeout_secs.map(Duration::from_secs);
        configured.unwrap_or(default).min(self.budget.time_left(self.spent))
    }

    /// `usage` with its cost at the registry's price, if the entry has a price.
    pub(crate) fn priced(&self, mut usage: Usage) -> Usage {
        if let Some(price) = self.model.cost
            && let Some(input) = usage.input_tokens
            && let Some(output) = usage.output_tokens
        {
            usage.cost_usd =
                Some((price.input * input as f64 + price.output * output as f64) / 1e6);
        }
        usage
    }

    /// Refuses to go on once the call itself has used up the budget.
    pub(crate) fn ensure_within_budget(&self, receipt: &Receipt) -> Result<()> {
        self.budget.allows_more(self.spent.and(self.priced(receipt.usage)))
    }
}
