//! Which models there are on this machine, whether each can be reached, and where it sends.

use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use countersign_core::registry::{Adapter, Kind, Model, Role};
use countersign_core::text::name;
use countersign_core::{Error, ModelId, Result};
use ureq::http::Uri;

use crate::chat::{get_json, is_loopback};
use crate::{Caller, agent, command};

/// What `setup` found.
#[derive(Default)]
pub struct Installed {
    pub models: Vec<Model>,
    pub notes: Vec<String>,
}

const CLIENTS: [Kind; 2] = [Kind::Claude, Kind::Codex];

/// `Qwen2.5-coder:7b` is of the family `qwen`.
fn family_from_name(model: &str) -> Option<String> {
    let name = model.rsplit('/').next()?.to_lowercase();
    name.split(|c: char| !c.is_ascii_alphabetic())
        .next()
        .filter(|word| !word.is_empty())
        .map(Into::into)
}

impl Caller<'_> {
    /// The model that a name such as `claude`, `codex:MODEL` or `ollama:MODEL` stands for.
    pub fn shorthand(&self, id: &ModelId) -> Result<Option<Model>> {
        let (vendor, model) = match id.as_str().split_once(':') {
            Some((vendor, model)) => (vendor, Some(model.to_owned())),
            None => (id.as_str(), None),
        };
        let (family, adapter) =
            match (CLIENTS.into_iter().find(|kind| name(kind) == vendor), vendor) {
                (Some(kind), _) => {
                    (self.vendors.client(kind).map(|c| c.family.clone()), Adapter::new(kind, model))
                }
                (_, "manual") => (None, Adapter::new(Kind::Manual, model)),
                (_, "ollama") => {
                    let missing =
                        || Error::invalid("`ollama` needs a model", "Write it as ollama:MODEL.");
                    let model = model.ok_or_else(missing)?;
                    let (family, mut adapter) =
                        (family_from_name(&model), Adapter::new(Kind::Openai, Some(model)));
                    adapter.base_url = Some(self.ollama_url());
                    adapter.context_tokens = Some(self.vendors.ollama.context_tokens);
                    (family, adapter)
                }
                _ => return Ok(None),
            };
        adapter.check().map_err(|error| error.within(id))?;
        Ok(Some(Model::new(id.clone(), family, adapter)))
    }

    /// The worker and the supervisor for someone who has only the client called `id`.
    pub fn pair(&self, id: &ModelId) -> Option<[ModelId; 2]> {
        let client =
            self.vendors.client(CLIENTS.into_iter().find(|kind| name(kind) == id.as_str())?)?;
        let [worker, supervisor] =
            client.pair.each_ref().map(|model| format!("{id}:{model}").parse().ok());
        Some([worker?, supervisor?])
    }

    /// The family of a client's own vendor, where the adapter does not point it elsewhere.
    pub fn default_family(&self, adapter: &Adapter) -> Option<String> {
        let client = self.vendors.client(adapter.kind).filter(|_| adapter.base_url.is_none());
        client.map(|client| client.family.clone())
    }

    fn ollama_url(&self) -> String {
        let ollama = &self.vendors.ollama;
        let set = self.host.var(&ollama.url_variable).map(|value| value.to_string_lossy());
        let url = match set.as_deref().map(|url| url.trim_end_matches('/')) {
            None => ollama.base_url.clone(),
            Some(url) if url.contains("://") => url.to_owned(),
            Some(address) if address.contains(':') => format!("http://{address}"),
            Some(host) => {
                format!("http://{host}:{}", ollama.base_url.rsplit(':').next().unwrap_or_default())
            }
        };
        format!("{url}/v1")
    }

    /// Looks for clients on `PATH`, and asks Ollama, if that is installed, for its models.
    pub fn installed(&self, gguf_files: &[std::path::PathBuf]) -> Result<Installed> {
        let has = |program: &str| self.host.find(program, Path::new("/")).is_ok();
        let mut found = Installed::default();
        let clients = CLIENTS
            .iter()
            .filter(|kind| self.vendors.client(**kind).is_some_and(|c| has(&c.program)));
        let mut ids: Vec<ModelId> =
            clients.map(|kind| name(kind).parse()).collect::<Result<_>>()?;
        if has(&self.vendors.ollama.program) {
            match get_json(self.host, &format!("{}/models", self.ollama_url()), "ollama") {
                Some(listing) => {
                    let names = listing["data"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(|m| m["id"].as_str());
                    let chat_models = names.filter(|name| !name.contains("embed"));
                    ids.extend(
                        chat_models.filter_map(|name| format!("ollama:{name}").parse().ok()),
                    );
                }
                None => found.notes.push(
                    "Ollama is installed but not running, so its models are left out.".into(),
                ),
            }
        }
        let pair = ids
            .first()
            .filter(|_| ids.len() == 1 && gguf_files.is_empty())
            .and_then(|id| self.pair(id));
        if let Some(pair) = &pair {
            found.notes.push("There is one vendor, so two of its models check each other.".into());
            ids = pair.to_vec();
        }
        for id in &ids {
            found.models.extend(self.shorthand(id)?);
        }
        if let Some(worker) = found.models.first_mut().filter(|_| pair.is_some()) {
            worker.roles = Some(vec![Role::Worker]);
        }
        for file in gguf_files {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let adapter = Adapter::new(Kind::LlamaCpp, Some(file.to_string_lossy().into_owned()));
            found.models.push(Model::new(stem.parse()?, family_from_name(&stem), adapter));
        }
        Ok(found)
    }

    /// Why the model cannot be called, as far as that shows without sending anything.
    pub fn obstacle(&self, model: &Model) -> Option<String> {
        let adapter = &model.adapter;
        if let Some(name) =
            adapter.api_key_env.as_ref().filter(|name| self.host.var(name).is_none())
        {
            return Some(format!("{name} is not set"));
        }
        let program = match adapter.kind {
            Kind::Manual => return None,
            Kind::Openai => return closed_port(adapter.base_url.as_deref()?),
            Kind::Command => command::argv(adapter).ok()?.remove(0),
            Kind::LlamaCpp if !Path::new(adapter.model.as_ref()?).is_file() => {
                return Some(format!("there is no file {}", adapter.model.as_ref()?));
            }
            Kind::LlamaCpp => {
                adapter.program.as_ref().unwrap_or(&self.vendors.llama_cpp.program).clone()
            }
            kind => adapter.program.as_ref().unwrap_or(&self.vendors.client(kind)?.program).clone(),
        };
        self.host.find(&program, Path::new("/")).err().map(|error| error.message)
    }

    /// Where a packet for this model goes, to be announced before it is sent.
    pub fn recipient(&self, model: &Model) -> String {
        let adapter = &model.adapter;
        let requested = adapter.model.as_deref().unwrap_or("its default model");
        match (adapter.kind, self.vendors.client(adapter.kind)) {
            (_, Some(client)) => {
                let service = agent::destination(self.host, client, adapter)
                    .unwrap_or(client.service.clone());
                format!("{requested} at {service}, through {}", client.program)
            }
            (Kind::Openai, _) => {
                format!("{requested} at {}", adapter.base_url.as_deref().unwrap_or_default())
            }
            (Kind::LlamaCpp, _) => format!("{requested}, on this machine"),
            (Kind::Command, _) => {
                format!("the program {}", command::argv(adapter).unwrap_or_default().join(" "))
            }
            _ => "a person".to_owned(),
        }
    }
}

/// Only a server on this machine is tried, as nothing may leave it unannounced.
fn closed_port(url: &str) -> Option<String> {
    let uri = url.parse::<Uri>().ok().filter(is_loopback)?;
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let mut addresses = (uri.host()?.trim_matches(['[', ']']), port).to_socket_addrs().ok()?;
    let open = addresses
        .any(|address| TcpStream::connect_timeout(&address, Duration::from_secs(2)).is_ok());
    (!open).then(|| format!("nothing is listening at {url}"))
}
