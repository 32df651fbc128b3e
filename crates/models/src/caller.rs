//! Hands a job to its adapter, and has what all adapters share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::input::Limits;
use countersign_core::registry::{Adapter, Kind, Model};
use countersign_core::visual::ImageLimits;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{
    Ending, Host, Network, Output, Policy, Process, Sandbox, Secrets, real_path,
};

use crate::job::{Answer, CallRequest, Receipt};
use crate::{Vendors, agent, chat, command};

/// The diff that an agent or a command gets in one part, unless its adapter says otherwise.
const DIFF_PART_BYTES: usize = 200_000;

pub struct Caller<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub vendors: &'a Vendors,
    pub limits: &'a Limits,
}

impl Caller<'_> {
    pub fn call(&self, job: &CallRequest) -> Answer {
        let mut notes = Receipt { secrets: self.host.secrets.clone(), ..Receipt::default() };
        let reply = self.send(job, &mut notes);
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

    fn send(&self, job: &CallRequest, notes: &mut Receipt) -> Result<String> {
        let kind = job.model.adapter.kind;
        if kind.is_chat_api() {
            // It checks each request of its conversation against the context.
            return chat::call(self, job, notes);
        }
        if let Some(window) = self.context_window(job.model) {
            window.ensure_fits(self.prompt_tokens(job.model, job.packet)?)?;
        }
        match kind {
            Kind::Command => command::call(self, job, notes),
            Kind::Cli => command::call_agent(self, job, notes),
            Kind::Manual => Err(failed("a manual model cannot be called".to_owned())),
            _ => agent::call(self, job, notes),
        }
    }

    /// The most of a diff that the model is shown at a time.
    pub fn diff_part_bytes(&self, model: &Model) -> usize {
        let by_context = || self.context_window(model).map(|window| window.tokens);
        model.adapter.max_diff_bytes.or_else(by_context).unwrap_or(DIFF_PART_BYTES)
    }

    /// The pictures that reach the model as they are.
    pub fn sight(&self, model: &Model) -> Result<ImageLimits> {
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

    /// What `program` needs of the hidden home folder, and what the adapter's arguments and
    /// variables name there.
    pub(crate) fn needs_in_home(&self, adapter: &Adapter, program: &Path) -> Vec<PathBuf> {
        let mut words = command::argv(adapter).unwrap_or_default();
        words.extend(adapter.args.iter().cloned());
        for value in adapter.env.iter().filter_map(|name| self.host.var(name)) {
            words.extend(std::env::split_paths(value).map(|path| path.display().to_string()));
        }
        let mut paths = self.host.home_paths_in_arguments(&words);
        paths.push(program.to_owned());
        self.host.grants_for(&paths)
    }

    /// A contained process for `job`, under `policy` and what every adapter gets: the network,
    /// its copy, and the paths and variables that it names.
    pub(crate) fn process(
        &self,
        job: &CallRequest,
        program: &Path,
        mut policy: Policy,
    ) -> Result<Process> {
        let (adapter, place) = (&job.model.adapter, &job.place);
        policy.network = Network::Open;
        policy.read.extend([program, &place.tree].map(Path::to_owned));
        policy.read.extend(place.policy.read.iter().chain(&adapter.read).cloned());
        policy.read.extend(self.needs_in_home(adapter, program));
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
    let hint =
        "Mend the cause, then run `countersign resume`. A change to the registry takes a new run.";
    Error::new(Code::AdapterFailed, message, hint)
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
