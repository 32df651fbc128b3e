//! Which models there are on this machine, and what a model's name stands for.

use std::path::Path;

use countersign_core::registry::{Adapter, Kind, Model, Registry, Role};
use countersign_core::text::name;
use countersign_core::{Error, ModelId, Result};

use crate::Caller;
use crate::chat::get_json;

/// What `setup` found.
#[derive(Default)]
pub struct Installed {
    pub models: Vec<Model>,
    pub notes: Vec<String>,
}

impl Caller<'_> {
    /// The model that a name such as `claude`, `codex:MODEL` or `ollama:MODEL` stands for.
    pub fn shorthand(&self, id: &ModelId) -> Result<Option<Model>> {
        let (vendor, model) = match id.as_str().split_once(':') {
            Some((vendor, model)) => (vendor, Some(model.to_owned())),
            None => (id.as_str(), None),
        };
        let kind = Kind::CLIENTS.into_iter().chain(Kind::APIS).find(|kind| name(kind) == vendor);
        let mut adapter = match (kind, vendor) {
            (Some(kind), _) => Adapter::new(kind, model),
            (_, "manual") => Adapter::new(Kind::Manual, model),
            (_, "ollama") => Adapter::new(Kind::Openai, model),
            _ => return Ok(None),
        };
        if adapter.kind.is_chat_api() && adapter.model.is_none() {
            return Err(Error::invalid(
                format!("`{vendor}` needs a model"),
                format!("Write it as {vendor}:MODEL."),
            ));
        }
        let mut family = self.default_family(&adapter);
        if vendor == "ollama" {
            family = adapter.model.as_ref().and_then(|model| self.vendors.family_from_name(model));
            (adapter.base_url, adapter.context_tokens) =
                (Some(self.ollama_url()), Some(self.vendors.ollama.context_tokens));
        } else if let Some(api) =
            self.vendors.api(adapter.kind).filter(|_| adapter.kind == Kind::Openai)
        {
            (adapter.base_url, adapter.api_key_env) =
                (Some(api.base_url.clone()), Some(api.key_variable.clone()));
            adapter.context_tokens = Some(api.context_tokens);
        }
        adapter.check().map_err(|error| error.within(id))?;
        Ok(Some(Model::new(id.clone(), family, adapter)))
    }

    /// Adds a model that is named on the command line and needs no entry, such as `claude`.
    pub fn authorise(&self, registry: &mut Registry, id: &ModelId) -> Result<()> {
        if registry.get(id).is_err() {
            registry.models.extend(self.shorthand(id)?);
        }
        Ok(())
    }

    /// The worker and the supervisor for someone who has only the client called `id`.
    pub fn pair(&self, id: &ModelId) -> Option<[ModelId; 2]> {
        let client = self
            .vendors
            .client(Kind::CLIENTS.into_iter().find(|kind| name(kind) == id.as_str())?)?;
        let [worker, supervisor] =
            client.pair.as_ref()?.each_ref().map(|model| format!("{id}:{model}").parse().ok());
        Some([worker?, supervisor?])
    }

    /// The family of a client's or an API's own vendor, where the adapter does not point it
    /// elsewhere. For a client of many vendors, that of its model.
    pub fn default_family(&self, adapter: &Adapter) -> Option<String> {
        let by_name = || self.vendors.family_from_name(adapter.model.as_ref()?);
        match self.vendors.client(adapter.kind) {
            _ if adapter.base_url.is_some() => None,
            Some(client) => client.family.clone().or_else(by_name),
            None => self.vendors.api(adapter.kind).map(|api| api.family.clone()),
        }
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
        let clients = Kind::CLIENTS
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
            found.models.push(Model::new(
                stem.parse()?,
                self.vendors.family_from_name(&stem),
                adapter,
            ));
        }
        Ok(found)
    }
}
