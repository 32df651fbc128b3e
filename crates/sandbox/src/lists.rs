//! The lists in `host.toml`: which variables a process inherits, and which paths are hidden or open.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;

/// The contents of `host.toml`, which explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostLists {
    pub(crate) inherit: Vec<String>,
    pub(crate) project_variables: Vec<String>,
    pub(crate) search_paths: Vec<String>,
    pub(crate) proxies: Vec<String>,
    pub(crate) registries: Vec<String>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) hidden_by_variable: Vec<String>,
    pub(crate) hidden_absolute: Vec<PathBuf>,
    pub(crate) moved_by: Vec<(PathBuf, String)>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) settings: Vec<PathBuf>,
    pub(crate) installed_in_cache: Vec<PathBuf>,
    pub(crate) python_environments: Vec<PathBuf>,
    pub(crate) browsers: Vec<PathBuf>,
    pub(crate) toolchains: Vec<Toolchain>,
    pub(crate) readable_by_variable: Vec<String>,
    pub(crate) shared_folders: Vec<PathBuf>,
    pub(crate) personal_folders: Vec<PathBuf>,
    pub(crate) system_folders: Vec<PathBuf>,
}

/// An entry of `toolchains` in `host.toml`, which explains the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Toolchain {
    pub(crate) variable: String,
    pub(crate) folder: PathBuf,
    #[serde(default)]
    pub(crate) parts: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) settings: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) always_set: bool,
}

pub(crate) static LISTS: LazyLock<HostLists> =
    LazyLock::new(|| toml::from_str(include_str!("host.toml")).expect("host.toml parses"));
