//! The part of the user's configuration that needs no key. This is also where the sandbox is told
//! what to hide: our own folders, and the vendors' logins.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::task::Grants;
use countersign_core::{IoContext, Result};
use countersign_ledger::{Key, Keyring};
use countersign_models::{check_hosts, logins};
use countersign_sandbox::Host;
use countersign_session::Environment;
use countersign_session::trust::TrustStore;

use super::home::{Home, key_from_environment, platform_dirs};
use super::work_dir;
use crate::args::GlobalArgs;
use crate::terminal::{debug_log, progress};

/// The state folders that no grant can open to a contained process.
const SECRET_DIRS: [&str; 2] = ["keys", "trust"];
/// The state folders that a contained process does not see.
const HIDDEN_DIRS: [&str; 5] = ["runs", "work", "jobs", "foreman", "hooks"];
/// Every state folder.
const OWN_DIRS: [&str; 8] = ["keys", "runs", "work", "loops", "jobs", "foreman", "hooks", "trust"];

/// The user's configuration, for a command that needs no key.
pub(crate) struct KeylessConfig {
    pub(crate) environment: Environment,
    /// The folder that the command was given in.
    pub(crate) here: PathBuf,
    /// What the user grants the gates of every project.
    pub(crate) grants: Grants,
    pub(crate) runs_dir: PathBuf,
    /// The user's overrides of the vendors' facts.
    pub(crate) vendors: toml::Table,
}

impl KeylessConfig {
    /// Makes no key. One that exists is still kept from the processes that we start.
    pub(crate) fn load(global: &GlobalArgs) -> Result<Self> {
        let home = Home::find(global)?;
        let keys = Keyring::existing(&home.keys_dir(), key_from_environment().as_deref());
        Self::new(global, &home, keys.as_ref().map(Keyring::key))
    }

    /// `key` is used only to recognise it, and so to keep it out of environments and the log.
    pub(super) fn new(global: &GlobalArgs, home: &Home, key: Option<&Key>) -> Result<Self> {
        if let Some(key) = key {
            debug_log::hide_key(key);
        }
        check_hosts("model_hosts", &home.file.model_hosts)?;
        let state_dir = &home.state_dir;
        let mut host = host(home, key);
        let work_dir = work_dir::choose(state_dir, &mut host);
        let mut own_dirs = Vec::from(OWN_DIRS.map(|name| state_dir.join(name)));
        own_dirs.extend([&home.runs_dir, &home.config_dir, &work_dir].map(PathBuf::clone));
        let environment = Environment {
            host,
            limits: home.file.limits,
            own_dirs,
            work_dir,
            jobs_dir: state_dir.join("jobs"),
            trust: TrustStore { dir: state_dir.join("trust"), trusts_everything: global.trust },
            progress: Arc::new(progress::show),
        };
        let mut grants = home.file.sandbox.clone();
        environment.resolve_grants(&mut grants, &home.config_dir)?;
        Ok(Self {
            environment,
            here: env::current_dir().at("find", Path::new("the current folder"))?,
            grants,
            runs_dir: home.runs_dir.clone(),
            vendors: home.file.vendors.clone(),
        })
    }
}

/// This machine, with our own state hidden from the processes that we contain.
fn host(home: &Home, key: Option<&Key>) -> Host {
    // The usual place stays hidden even when the state has been moved.
    let mut state_dirs = Vec::new();
    if let Some((_, usual_state_dir)) = platform_dirs() {
        state_dirs.push(usual_state_dir);
    }
    state_dirs.push(home.state_dir.clone());

    let secret = state_dirs.iter().flat_map(|dir| SECRET_DIRS.map(|name| dir.join(name))).collect();
    let detector = key.map(Key::detector);
    let holds_key = move |bytes: &[u8]| detector.as_ref().is_some_and(|detect| detect(bytes));
    let mut host = Host::new(env::vars_os(), secret, &logins(), holds_key);
    for dir in &state_dirs {
        for name in HIDDEN_DIRS {
            host.hide(dir.join(name));
        }
    }
    host.hide(home.runs_dir.clone());
    host.model_hosts.clone_from(&home.file.model_hosts);
    host
}
