//! The user's whole configuration: the key, the registry, the graph and their defaults.

use std::path::{Path, PathBuf};

use countersign_batch::foreman::Foremen;
use countersign_core::adapter::AdapterConfig;
use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::graph::Graph;
use countersign_core::registry::Registry;
use countersign_core::task::Grants;
use countersign_core::{ModelId, Result};
use countersign_ledger::Keyring;
use countersign_models::{KnownKinds, Vendors, authorise};
use countersign_session::Session;
use countersign_session::calls::RetryPolicy;
use countersign_session::folders::return_logins;
use countersign_session::input::{read_input, resolve, resolve_adapter};

use super::file::ConfigFile;
use super::home::{Home, key_from_environment};
use super::keyless::KeylessConfig;
use super::paths::absolute_utf8;
use crate::args::GlobalArgs;

/// The user's configuration, for a command that needs the key.
pub(crate) struct Config<'a> {
    pub(crate) session: Session,
    /// The folder that the command was given in.
    pub(crate) here: PathBuf,
    /// What the user grants the gates of every project.
    pub(crate) grants: Grants,
    /// The budget of a task that sets none.
    pub(crate) budget: Budget,
    pub(crate) notify: Option<NotifyCommand>,
    /// The user's overrides of the vendors' facts.
    pub(crate) vendors: toml::Table,
    pub(crate) global: &'a GlobalArgs,
    foreman_instructions: Option<String>,
    config_dir: PathBuf,
    state_dir: PathBuf,
}

/// The user's `notify` command, with the folder that it runs in.
pub(crate) struct NotifyCommand {
    pub(crate) command: CommandLine,
    pub(crate) dir: PathBuf,
}

impl<'a> Config<'a> {
    pub(crate) fn load(global: &'a GlobalArgs) -> Result<Self> {
        Self::new(global, Home::find(global)?)
    }

    /// Loads the configuration for the team in `team_dir`. A team's runs are kept and hidden
    /// together with it, wherever it is.
    pub(crate) fn for_team(&self, team_dir: &Path) -> Result<Self> {
        let mut home = Home::find(self.global)?;
        if let Some(teams_dir) = team_dir.parent()
            && teams_dir.ends_with("teams")
            && let Some(runs_dir) = teams_dir.parent()
        {
            home.runs_dir = absolute_utf8(runs_dir)?;
        }
        Self::new(self.global, home)
    }

    fn new(global: &'a GlobalArgs, home: Home) -> Result<Self> {
        let keys = Keyring::open(&home.keys_dir(), key_from_environment().as_deref())?;
        let KeylessConfig { environment, here, grants, runs_dir, vendors: overrides } =
            KeylessConfig::new(global, &home, Some(keys.key()))?;
        return_logins(&environment.work_dir, false)?;
        let vendors = Vendors::with(&overrides)?;
        let Home { config_dir, state_dir, file, .. } = home;
        let ConfigFile { budget, waiting, notify, halt_all, foreman, .. } = file;

        let mut halt_files = vec![state_dir.join("HALT-ALL")];
        if let Some(path) = halt_all {
            halt_files.push(resolve(&path, &config_dir, &environment.host));
        }
        let retry_policy =
            RetryPolicy { max_secs: global.max_wait.unwrap_or(waiting.max_secs), ..waiting };
        let notify = match &global.notify {
            Some(command) => Some(NotifyCommand { command: command.clone(), dir: here.clone() }),
            None => notify.map(|command| NotifyCommand { command, dir: config_dir.clone() }),
        };
        Ok(Self {
            session: Session {
                environment,
                keys,
                vendors,
                retry_policy,
                halt_files,
                runs_dir,
                exams_dir: state_dir.join("exams"),
            },
            here,
            grants,
            budget,
            notify,
            vendors: overrides,
            global,
            foreman_instructions: foreman.instructions,
            config_dir,
            state_dir,
        })
    }

    /// Where backlog loops keep their own files.
    pub(crate) fn loops_dir(&self) -> PathBuf {
        self.state_dir.join("loops")
    }

    pub(crate) fn foremen(&self) -> Foremen<'_> {
        Foremen {
            session: &self.session,
            dir: self.state_dir.join("foreman"),
            instructions: self.foreman_instructions.clone(),
        }
    }

    /// The file that the registry is in, or would be written to.
    pub(crate) fn registry_file(&self) -> PathBuf {
        if let Some(file) = &self.global.registry {
            return file.clone();
        }
        let json = self.config_dir.join("registry.json");
        if json.exists() { json } else { self.config_dir.join("registry.toml") }
    }

    pub(crate) fn registry(&self) -> Result<Registry> {
        let file = self.registry_file();
        if self.global.registry.is_none() && !file.exists() {
            tracing::debug!(?file, "there is no registry");
            return Ok(Registry::default());
        }
        let environment = &self.session.environment;
        let (mut registry, folder): (Registry, _) = read_input(&file, &environment.limits)?;
        registry.check().map_err(|error| error.within(file.display()))?;
        for model in &mut registry.models {
            let place = format!("{}: model `{}`", file.display(), model.id);
            self.resolve_adapter(&mut model.adapter, &file, &folder, &place)?;
            if model.family.is_none() {
                model.family = self.session.vendors.default_family(&model.adapter);
            }
        }
        Ok(registry)
    }

    /// Reads a file that holds one adapter.
    pub(crate) fn read_adapter(&self, file: &Path) -> Result<AdapterConfig> {
        let (mut adapter, folder) = read_input(file, &self.session.environment.limits)?;
        self.resolve_adapter(&mut adapter, file, &folder, &file.display().to_string())?;
        Ok(adapter)
    }

    /// Checks an adapter from `file`, which is in `folder`. An error names `place`, or the line of an
    /// unknown kind.
    fn resolve_adapter(
        &self,
        adapter: &mut AdapterConfig,
        file: &Path,
        folder: &Path,
        place: &str,
    ) -> Result<()> {
        let Session { environment, vendors, .. } = &self.session;
        let Err(error) = resolve_adapter(adapter, folder, &environment.host, vendors) else {
            return Ok(());
        };
        // A pipe cannot be read again.
        if file.is_file() {
            read_input::<KnownKinds>(file, &environment.limits)?;
        }
        Err(error.within(place))
    }

    /// The registry with the models that are named on the command line, which must all be known.
    pub(crate) fn registry_with<'n>(
        &self,
        named: impl IntoIterator<Item = &'n ModelId>,
    ) -> Result<Registry> {
        let mut registry = self.registry()?;
        for id in named {
            authorise(&self.session.models(), &mut registry, id)?;
        }
        Ok(registry)
    }

    pub(crate) fn graph(&self) -> Result<Graph> {
        let Some(file) = &self.global.graph else { return Ok(Graph::default()) };
        let (graph, _): (Graph, _) = read_input(file, &self.session.environment.limits)?;
        graph.check().map_err(|error| error.within(file.display()))?;
        Ok(graph)
    }
}
