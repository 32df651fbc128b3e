//! Where things are kept, and the user's own configuration.

use std::env;
use std::path::{Path, PathBuf};

use countersign_core::graph::Graph;
use countersign_core::input::Limits;
use countersign_core::registry::Registry;
use countersign_core::task::Grants;
use countersign_core::{Error, IoContext, KEY_VARIABLE, Result};
use countersign_ledger::Keyring;
use countersign_models::Vendors;
use countersign_run::{Context, read_input, resolve_adapter};
use countersign_sandbox::Host;
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::args::Global;

const HOME_VARIABLE: &str = "COUNTERSIGN_HOME";

/// The user's `config.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    limits: Limits,
    sandbox: Grants,
    vendors: toml::Table,
}

pub(crate) struct Config<'a> {
    pub(crate) context: Context,
    /// The folder that the command was given in.
    pub(crate) here: PathBuf,
    /// What the user grants the gates of every project.
    pub(crate) grants: Grants,
    dir: PathBuf,
    global: &'a Global,
}

/// The platform's folders for configuration and for state.
fn default_dirs() -> Option<(PathBuf, PathBuf)> {
    let base = etcetera::base_strategy::choose_native_strategy().ok()?;
    let state = base.state_dir().unwrap_or_else(|| base.data_dir());
    let config = if base.state_dir().is_some() { base.config_dir() } else { base.data_dir() };
    Some((config.join("countersign"), state.join("countersign")))
}

/// An absolute path that can go into JSON.
pub(crate) fn usable(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).at("find", path)?;
    if path.to_str().is_some() {
        return Ok(path);
    }
    Err(Error::invalid(format!("{} is not a path in UTF-8", path.display()), "Use another folder."))
}

impl<'a> Config<'a> {
    pub(crate) fn load(global: &'a Global) -> Result<Self> {
        let moved = env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()).map(PathBuf::from);
        let (dir, state) =
            moved.map(|home| (home.clone(), home)).or_else(default_dirs).ok_or_else(|| {
                Error::invalid(
                    "there is no home folder to keep runs in",
                    format!("Set HOME or {HOME_VARIABLE}."),
                )
            })?;
        let (dir, state) = (usable(&dir)?, usable(&state)?);
        let file = dir.join("config.toml");
        let mut file =
            if file.exists() { read_input(&file, &Limits::default())?.0 } else { File::default() };

        let variable = env::var_os(KEY_VARIABLE).filter(|key| !key.is_empty());
        let keys = Keyring::open(
            &state.join("keys"),
            variable.as_ref().map(|key| key.as_encoded_bytes()),
        )?;
        // The usual place stays hidden even when the state has been moved.
        let states: Vec<PathBuf> =
            default_dirs().map(|dirs| dirs.1).into_iter().chain([state.clone()]).collect();
        let secret = states.iter().map(|state| state.join("keys")).collect();
        let mut host = Host::new(env::vars_os(), secret, keys.key().detector());
        for state in &states {
            ["runs", "work"].into_iter().for_each(|name| host.hide(state.join(name)));
        }

        let runs_dir = global.runs_dir.as_deref().map_or_else(|| Ok(state.join("runs")), usable)?;
        let own_dirs = ["keys", "runs", "work"]
            .map(|name| state.join(name))
            .into_iter()
            .chain([runs_dir.clone(), dir.clone()]);
        let context = Context {
            host,
            keys,
            limits: file.limits,
            vendors: Vendors::with(file.vendors)?,
            own_dirs: own_dirs.collect(),
            runs_dir,
            work_dir: state.join("work"),
            progress: Box::new(crate::progress::show),
        };
        context.resolve_grants(&mut file.sandbox, &dir)?;
        let here = env::current_dir().at("find", Path::new("the current folder"))?;
        Ok(Self { context, here, grants: file.sandbox, dir, global })
    }

    /// The file that the registry is in, or would be written to.
    pub(crate) fn registry_file(&self) -> PathBuf {
        let json = self.dir.join("registry.json");
        let own = if json.exists() { json } else { self.dir.join("registry.toml") };
        self.global.registry.clone().unwrap_or(own)
    }

    pub(crate) fn registry(&self) -> Result<Registry> {
        let (file, context) = (self.registry_file(), &self.context);
        if self.global.registry.is_none() && !file.exists() {
            return Ok(Registry::default());
        }
        let (mut registry, folder): (Registry, _) = read_input(&file, &context.limits)?;
        registry.check().map_err(|error| error.within(file.display()))?;
        for model in &mut registry.models {
            let resolved = resolve_adapter(&mut model.adapter, &folder, &context.host);
            resolved.map_err(|error| {
                error.within(format!("{}: model `{}`", file.display(), model.id))
            })?;
            model.family =
                model.family.take().or_else(|| context.models().default_family(&model.adapter));
        }
        Ok(registry)
    }

    pub(crate) fn graph(&self) -> Result<Graph> {
        let Some(file) = &self.global.graph else { return Ok(Graph::default()) };
        let (graph, _): (Graph, _) = read_input(file, &self.context.limits)?;
        graph.check().map_err(|error| error.within(file.display())).map(|()| graph)
    }
}
