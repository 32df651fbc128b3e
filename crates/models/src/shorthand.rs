//! Models that need no entry in a registry: those that are named by a shorthand such as `CLIENT` or
//! `API:MODEL`, and those that are found on this machine.

use std::path::{Path, PathBuf};

use countersign_core::adapter::{AdapterConfig, ModelSource};
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::{Error, ModelId, Result};

use crate::caller::Caller;
use crate::vendors::Vendors;

/// The models that are installed on this machine, and what the user should know about the search.
#[derive(Default)]
pub struct Installed {
    pub models: Vec<Model>,
    pub notes: Vec<String>,
}

/// The model that `id` names: the registry's entry, or else what it stands for as a shorthand.
pub fn find_model(caller: &Caller, registry: &Registry, id: &ModelId) -> Result<Model> {
    if let Ok(model) = registry.get(id) {
        return Ok(model.clone());
    }
    expand(caller, id)?.ok_or_else(|| registry.unknown_model(id, &describe_shorthands(caller)))
}

/// Makes sure that `registry` has the model that the user has named on the command line.
pub fn authorise(caller: &Caller, registry: &mut Registry, id: &ModelId) -> Result<()> {
    if registry.get(id).is_err() {
        let model = find_model(caller, registry, id)?;
        registry.models.push(model);
    }
    Ok(())
}

/// The model that `id` stands for, if it is a shorthand.
fn expand(caller: &Caller, id: &ModelId) -> Result<Option<Model>> {
    let (name, model) = match id.as_str().split_once(':') {
        Some((name, model)) => (name, Some(model.to_owned())),
        None => (id.as_str(), None),
    };
    for (_, adapter) in caller.vendors.adapters() {
        let mut shorthands = adapter.shorthands(&caller.context()).into_iter();
        let Some(shorthand) = shorthands.find(|shorthand| shorthand.name == name) else { continue };
        if model.is_none() && adapter.keys().required.contains(&"model") {
            let hint = format!("Write it as {name}:MODEL.");
            return Err(Error::invalid(format!("`{name}` needs a model"), hint));
        }
        let mut config = AdapterConfig { model, ..shorthand.config };
        caller.vendors.check(&mut config).map_err(|error| error.within(id))?;
        let family = caller.vendors.resolve_family(shorthand.family, &config);
        return Ok(Some(Model::new(id.clone(), family, config)));
    }
    Ok(None)
}

/// A sentence that lists every shorthand, for the hint of an error.
fn describe_shorthands(caller: &Caller) -> String {
    let mut clients = Vec::new();
    let mut others = Vec::new();
    for (_, adapter) in caller.vendors.adapters() {
        for shorthand in adapter.shorthands(&caller.context()) {
            if adapter.harness().is_some() {
                clients.push(shorthand.name);
            } else if adapter.keys().required.contains(&"model") {
                others.push(format!("{}:MODEL", shorthand.name));
            } else {
                others.push(shorthand.name.to_owned());
            }
        }
    }
    let last = others.pop().unwrap_or_default();
    format!(
        "A client ({}), CLIENT:MODEL, {} and {last} need no registry; `countersign setup` writes one.",
        clients.join(", "),
        others.join(", ")
    )
}

/// The variables that hold the keys of the APIs which need no registry.
pub fn usual_key_variables(caller: &Caller) -> Vec<String> {
    let mut names = Vec::new();
    for (_, adapter) in caller.vendors.adapters() {
        for shorthand in adapter.shorthands(&caller.context()) {
            names.extend(adapter.key_variable(&shorthand.config).map(String::from));
        }
    }
    names
}

/// The worker and the supervisor for someone who has only the client called `id`.
pub fn pair(vendors: &Vendors, id: &ModelId) -> Option<[ModelId; 2]> {
    let (_, adapter) = vendors.adapters().find(|(kind, _)| *kind == id.as_str())?;
    let [worker, supervisor] = adapter.pair()?;
    Some([format!("{id}:{worker}").parse().ok()?, format!("{id}:{supervisor}").parse().ok()?])
}

/// Asks each adapter what is installed, and adds an entry for each of `model_files`.
pub fn find_installed(caller: &Caller, model_files: &[PathBuf]) -> Result<Installed> {
    let mut found = Installed::default();
    let mut ids: Vec<ModelId> = Vec::new();
    for (kind, adapter) in caller.vendors.adapters() {
        for name in adapter.find_installed(&caller.context(), &mut found.notes) {
            match name.parse() {
                Ok(id) => ids.push(id),
                Err(_) => tracing::debug!(kind, name, "left out a model whose name is no id"),
            }
        }
    }
    if let ([only], []) = (&ids[..], model_files)
        && let Some([worker, supervisor]) = pair(caller.vendors, only)
    {
        found.notes.push("There is one vendor, so two of its models check each other.".into());
        if let Some(model) = expand(caller, &worker)? {
            found.models.push(Model { roles: Some(vec![Role::Worker]), ..model });
        }
        ids = vec![supervisor];
    }
    for id in &ids {
        found.models.extend(expand(caller, id)?);
    }
    for file in model_files {
        found.models.push(model_for_file(caller.vendors, file)?);
    }
    Ok(found)
}

/// An entry for a file of weights, with the first adapter that serves such files.
fn model_for_file(vendors: &Vendors, file: &Path) -> Result<Model> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    for (kind, adapter) in vendors.adapters() {
        let mut config = AdapterConfig::new(kind, Some(file.to_string_lossy().into_owned()));
        if adapter.traits(&config).model_source == ModelSource::File {
            vendors.check(&mut config)?;
            return Ok(Model::new(stem.parse()?, vendors.family_from_name(&stem), config));
        }
    }
    Err(Error::invalid(format!("no adapter serves {}", file.display()), "Leave that file out."))
}
