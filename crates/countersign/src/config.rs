//! Where things are kept, and the user's own configuration.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use countersign_batch::foreman::Foremen;
use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::graph::Graph;
use countersign_core::input::Limits;
use countersign_core::registry::Registry;
use countersign_core::task::Grants;
use countersign_core::{Error, IoContext, KEY_VARIABLE, ModelId, Result};
use countersign_ledger::Keyring;
use countersign_models::Vendors;
use countersign_sandbox::Host;
use countersign_session::calls::RetryPolicy;
use countersign_session::folders::return_logins;
use countersign_session::input::{read_input, resolve, resolve_adapter};
use countersign_session::trust::TrustStore;
use countersign_session::{Environment, Session};
use etcetera::BaseStrategy;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::args::Global;
use crate::debug_log;

const HOME_VARIABLE: &str = "COUNTERSIGN_HOME";

/// The user's `config.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    limits: Limits,
    sandbox: Grants,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    vendors: toml::Table,
    budget: Budget,
    waiting: RetryPolicy,
    notify: Option<CommandLine>,
    halt_all: Option<PathBuf>,
    foreman: ForemanTable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ForemanTable {
    instructions: Option<String>,
}

pub(crate) struct Config<'a> {
    pub(crate) session: Session,
    /// The folder that the command was given in.
    pub(crate) here: PathBuf,
    /// What the user grants the gates of every project.
    pub(crate) grants: Grants,
    /// Where loops keep their own files.
    pub(crate) loops_dir: PathBuf,
    /// For a task that sets none.
    pub(crate) budget: Budget,
    /// With the folder that it runs in.
    pub(crate) notify: Option<(CommandLine, PathBuf)>,
    /// The user's overrides.
    pub(crate) vendors: toml::Table,
    pub(crate) global: &'a Global,
    foreman: (PathBuf, ForemanTable),
    dir: PathBuf,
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

/// The options that say where the user's files are, for another process of ours.
pub(crate) fn file_options(global: &Global) -> Result<Vec<String>> {
    let given =
        [("registry", &global.registry), ("graph", &global.graph), ("runs-dir", &global.runs_dir)];
    let given = given.into_iter().filter_map(|(name, path)| Some((name, path.as_deref()?)));
    given.map(|(name, path)| Ok(format!("--{name}={}", usable(path)?.display()))).collect()
}

/// The same, with `--trust` if it was given. These last only as long as the other process.
pub(crate) fn child_options(global: &Global) -> Result<Vec<String>> {
    let mut options = file_options(global)?;
    if global.trust {
        options.push("--trust".to_owned());
    }
    Ok(options)
}

/// The user's configuration, for a command that needs no key.
pub(crate) struct Keyless {
    pub(crate) environment: Environment,
    pub(crate) here: PathBuf,
    pub(crate) grants: Grants,
    pub(crate) runs_dir: PathBuf,
    /// The user's overrides.
    pub(crate) vendors: toml::Table,
}

/// The user's folders and files.
struct Home {
    dir: PathBuf,
    state: PathBuf,
    runs_dir: PathBuf,
    file: File,
    trusts_everything: bool,
}

fn key_variable() -> Option<OsString> {
    env::var_os(KEY_VARIABLE).filter(|key| !key.is_empty())
}

impl Home {
    fn find(global: &Global) -> Result<Self> {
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
        let file =
            if file.exists() { read_input(&file, &Limits::default())?.0 } else { File::default() };
        let runs_dir = global.runs_dir.as_deref().map_or_else(|| Ok(state.join("runs")), usable)?;
        Ok(Self { dir, state, runs_dir, file, trusts_everything: global.trust })
    }

    /// `holds_key` recognises the key in a value.
    fn settle(&self, holds_key: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Result<Keyless> {
        let Self { dir, state, runs_dir, file, trusts_everything } = self;
        // The usual place stays hidden even when the state has been moved.
        let states: Vec<PathBuf> =
            default_dirs().map(|dirs| dirs.1).into_iter().chain([state.clone()]).collect();
        let secret =
            states.iter().flat_map(|state| [state.join("keys"), state.join("trust")]).collect();
        let mut host = Host::new(env::vars_os(), secret, holds_key);
        for state in &states {
            ["runs", "work", "jobs", "foreman", "hooks"]
                .into_iter()
                .for_each(|name| host.hide(state.join(name)));
        }
        host.hide(runs_dir.clone());
        let own_dirs = ["keys", "runs", "work", "loops", "jobs", "foreman", "hooks", "trust"]
            .map(|name| state.join(name))
            .into_iter();
        let environment = Environment {
            host,
            limits: file.limits,
            own_dirs: own_dirs.chain([runs_dir.clone(), dir.clone()]).collect(),
            work_dir: state.join("work"),
            jobs_dir: state.join("jobs"),
            trust: TrustStore { dir: state.join("trust"), trusts_everything: *trusts_everything },
            progress: std::sync::Arc::new(crate::progress::show),
        };
        let mut grants = file.sandbox.clone();
        environment.resolve_grants(&mut grants, dir)?;
        let here = env::current_dir().at("find", Path::new("the current folder"))?;
        Ok(Keyless {
            environment,
            here,
            grants,
            runs_dir: runs_dir.clone(),
            vendors: file.vendors.clone(),
        })
    }
}

impl Keyless {
    /// It makes no key. One that exists is still kept from the commands.
    pub(crate) fn load(global: &Global) -> Result<Self> {
        let home = Home::find(global)?;
        let variable = key_variable();
        let keys = Keyring::existing(
            &home.state.join("keys"),
            variable.as_ref().map(|key| key.as_encoded_bytes()),
        );
        if let Some(keys) = &keys {
            debug_log::hide_key(keys.key());
        }
        let detector = keys.map(|keys| keys.key().detector());
        home.settle(move |bytes| detector.as_ref().is_some_and(|holds_key| holds_key(bytes)))
    }
}

impl<'a> Config<'a> {
    pub(crate) fn load(global: &'a Global) -> Result<Self> {
        Self::open(global, Home::find(global)?)
    }

    /// For the team in `dir`, whose runs are kept and hidden together, wherever that is.
    pub(crate) fn for_team(&self, dir: &Path) -> Result<Self> {
        let home = Home::find(self.global)?;
        let beside = dir.parent().filter(|teams| teams.ends_with("teams")).and_then(Path::parent);
        let runs_dir = beside.map_or(Ok(home.runs_dir.clone()), usable)?;
        Self::open(self.global, Home { runs_dir, ..home })
    }

    fn open(global: &'a Global, home: Home) -> Result<Self> {
        let variable = key_variable();
        let keys = Keyring::open(
            &home.state.join("keys"),
            variable.as_ref().map(|key| key.as_encoded_bytes()),
        )?;
        debug_log::hide_key(keys.key());
        let Keyless { environment, here, grants, runs_dir, vendors: overrides } =
            home.settle(keys.key().detector())?;
        return_logins(&environment.work_dir, false)?;
        let vendors = Vendors::with(&overrides)?;
        let File { budget, waiting, notify, halt_all, foreman, .. } = home.file;
        let halt_files = [home.state.join("HALT-ALL")]
            .into_iter()
            .chain(halt_all.map(|path| resolve(&path, &home.dir, &environment.host)))
            .collect();
        let retry_policy =
            RetryPolicy { max_secs: global.max_wait.unwrap_or(waiting.max_secs), ..waiting };
        let notify = global
            .notify
            .clone()
            .map(|command| (command, here.clone()))
            .or(notify.map(|command| (command, home.dir.clone())));
        let session = Session { environment, keys, vendors, retry_policy, halt_files, runs_dir };
        Ok(Self {
            session,
            here,
            grants,
            loops_dir: home.state.join("loops"),
            budget,
            notify,
            vendors: overrides,
            foreman: (home.state.join("foreman"), foreman),
            dir: home.dir,
            global,
        })
    }

    pub(crate) fn foremen(&self) -> Foremen<'_> {
        let (dir, instructions) = (self.foreman.0.clone(), self.foreman.1.instructions.clone());
        Foremen { session: &self.session, dir, instructions }
    }

    /// A machine of its own, for another thread.
    pub(crate) fn keyless(&self) -> Result<Keyless> {
        Keyless::load(self.global)
    }

    /// The file that the registry is in, or would be written to.
    pub(crate) fn registry_file(&self) -> PathBuf {
        let json = self.dir.join("registry.json");
        let own = if json.exists() { json } else { self.dir.join("registry.toml") };
        self.global.registry.clone().unwrap_or(own)
    }

    pub(crate) fn registry(&self) -> Result<Registry> {
        let (file, session) = (self.registry_file(), &self.session);
        if self.global.registry.is_none() && !file.exists() {
            return Ok(Registry::default());
        }
        let (mut registry, folder): (Registry, _) = read_input(&file, &session.environment.limits)?;
        registry.check().map_err(|error| error.within(file.display()))?;
        for model in &mut registry.models {
            let resolved = resolve_adapter(&mut model.adapter, &folder, &session.environment.host);
            resolved.map_err(|error| {
                error.within(format!("{}: model `{}`", file.display(), model.id))
            })?;
            model.family =
                model.family.take().or_else(|| session.models().default_family(&model.adapter));
        }
        Ok(registry)
    }

    /// With the models that are `named` on the command line, each of which must be known.
    pub(crate) fn registry_with<'n>(
        &self,
        named: impl IntoIterator<Item = &'n ModelId>,
    ) -> Result<Registry> {
        let mut registry = self.registry()?;
        for id in named {
            self.session.models().authorise(&mut registry, id)?;
            registry.get(id)?;
        }
        Ok(registry)
    }

    pub(crate) fn graph(&self) -> Result<Graph> {
        let Some(file) = &self.global.graph else { return Ok(Graph::default()) };
        let (graph, _): (Graph, _) = read_input(file, &self.session.environment.limits)?;
        graph.check().map_err(|error| error.within(file.display())).map(|()| graph)
    }
}
