//! Finds the user's Countersign folders, and reads their `config.toml`.

use std::env;
use std::path::PathBuf;

use countersign_core::input::Limits;
use countersign_core::{Error, KEY_VARIABLE, Result};
use countersign_session::input::read_input;
use etcetera::BaseStrategy;

use super::file::ConfigFile;
use super::paths::absolute_utf8;
use crate::args::GlobalArgs;

pub(crate) const HOME_VARIABLE: &str = "COUNTERSIGN_HOME";

/// The user's folders, with the contents of their `config.toml`.
pub(super) struct Home {
    pub(super) config_dir: PathBuf,
    pub(super) state_dir: PathBuf,
    pub(super) runs_dir: PathBuf,
    pub(super) file: ConfigFile,
}

/// The platform's folders for configuration and for state, in that order.
pub(super) fn platform_dirs() -> Option<(PathBuf, PathBuf)> {
    let base = etcetera::base_strategy::choose_native_strategy().ok()?;
    let (config, state) = match base.state_dir() {
        Some(state) => (base.config_dir(), state),
        None => (base.data_dir(), base.data_dir()),
    };
    Some((config.join("countersign"), state.join("countersign")))
}

/// The supervision key as the environment has it, if it does.
pub(super) fn key_from_environment() -> Option<Vec<u8>> {
    env::var_os(KEY_VARIABLE).filter(|key| !key.is_empty()).map(|key| key.into_encoded_bytes())
}

impl Home {
    pub(super) fn find(global: &GlobalArgs) -> Result<Self> {
        let dirs = match env::var_os(HOME_VARIABLE) {
            Some(home) if !home.is_empty() => Some((PathBuf::from(&home), PathBuf::from(&home))),
            _ => platform_dirs(),
        };
        let Some((config_dir, state_dir)) = dirs else {
            let hint = format!("Set HOME or {HOME_VARIABLE}.");
            return Err(Error::invalid("there is no home folder to keep runs in", hint));
        };
        let config_dir = absolute_utf8(&config_dir)?;
        let state_dir = absolute_utf8(&state_dir)?;
        let path = config_dir.join("config.toml");
        let file = if path.exists() {
            read_input(&path, &Limits::default())?.0
        } else {
            ConfigFile::default()
        };
        let runs_dir = match &global.runs_dir {
            Some(dir) => absolute_utf8(dir)?,
            None => state_dir.join("runs"),
        };
        tracing::debug!(?config_dir, ?state_dir, ?runs_dir, "found the user's folders");
        Ok(Self { config_dir, state_dir, runs_dir, file })
    }

    pub(super) fn keys_dir(&self) -> PathBuf {
        self.state_dir.join("keys")
    }
}
