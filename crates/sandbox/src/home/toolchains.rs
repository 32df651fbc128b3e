//! Finds the toolchains and package caches in the home folder, which every process may read.

use std::fs;
use std::path::{Path, PathBuf};

use tracing::debug;

use super::folders::{UserHome, entries};
use super::{jvm, programs};
use crate::links::{links_on_the_way, real_path};
use crate::lists::{LISTS, Toolchain};
use crate::secrets::looks_like_credential;

/// A file or folder that a toolchain needs.
pub(crate) struct ToolchainPath {
    pub(crate) path: PathBuf,
    real: PathBuf,
    /// Where tools look for it, from `$HOME`, if an XDG variable has moved it from there.
    pub(crate) usual_place: Option<PathBuf>,
    /// The real path of the folder on `PATH`, or of the variable's value, that led to it, and the
    /// links on the way there. It is empty for what `host.toml` lists.
    found_through: Vec<PathBuf>,
    /// The real paths of the files in it that stay hidden.
    pub(crate) private_files: Vec<PathBuf>,
}

/// All that the toolchains in the home folder need, which is found once.
#[derive(Default)]
pub(crate) struct Toolchains {
    parts: Vec<ToolchainPath>,
    /// Variables that the user has not set, and that lead a tool to its real folder.
    pub(crate) variables: Vec<(String, PathBuf)>,
}

impl Toolchains {
    pub(crate) fn find(user: UserHome) -> Self {
        let mut toolchains = Self::default();
        // `$HOME` as it is spelled comes first, and wins where two homes have the same folder.
        let mut homes = Vec::from_iter(user.variables.home());
        for home in &user.folders.paths {
            if !homes.iter().any(|known| real_path(known) == *home) {
                homes.push(home.clone());
            }
        }
        if let Some(repository) = jvm::moved_maven_repository(user) {
            toolchains.add(user, repository, Some(".m2/repository".into()));
        }
        for home in &homes {
            toolchains.add_listed(user, home);
        }
        for toolchain in &LISTS.toolchains {
            toolchains.add_toolchain(user, toolchain, &homes);
        }
        for name in LISTS.readable_by_variable.iter().chain(&LISTS.search_paths) {
            for path in paths_in_variable(user, name) {
                toolchains.add_all(programs::needs_of_variable(user.folders, &path), &path);
            }
        }
        for folder in paths_in_variable(user, "PATH") {
            if !toolchains.covers(&folder) {
                toolchains.add_all(programs::needs_of_search_folder(user, &folder), &folder);
            }
        }
        debug!(paths = toolchains.parts.len(), "found the toolchains in the home folder");
        toolchains
    }

    /// The parts that are not within one of the real paths `hidden`. A program in a hidden folder,
    /// such as the project's own `bin`, opens nothing.
    pub(crate) fn readable(&self, hidden: &[PathBuf]) -> Vec<&ToolchainPath> {
        let is_hidden = |path: &PathBuf| hidden.iter().any(|hidden| path.starts_with(hidden));
        let is_open = |part: &&ToolchainPath| {
            !is_hidden(&part.real) && !part.found_through.iter().any(is_hidden)
        };
        self.parts.iter().filter(is_open).collect()
    }

    /// Whether `path` is within a toolchain that `host.toml` lists.
    fn covers(&self, path: &Path) -> bool {
        // Many of these hold links to programs that are installed elsewhere.
        if path.ends_with(".local/bin") || path.ends_with(".cargo/bin") {
            return false;
        }
        let real = real_path(path);
        self.parts.iter().any(|part| part.found_through.is_empty() && real.starts_with(&part.real))
    }

    /// Adds the paths in `home` that `host.toml` lists one by one.
    fn add_listed(&mut self, user: UserHome, home: &Path) {
        for usual in LISTS.readable.iter().chain(&LISTS.settings) {
            let is_users_home = user.variables.home().as_deref() == Some(home);
            let moved = if is_users_home { moved_by_xdg(user, usual) } else { None };
            let path = moved.clone().unwrap_or_else(|| home.join(usual));
            if !LISTS.settings.contains(usual) || is_free_of_credentials(&path) {
                self.add(user, path, moved.map(|_| usual.clone()));
            }
        }
        for usual in &LISTS.browsers {
            let folder = moved_by_xdg(user, usual).unwrap_or_else(|| home.join(usual));
            for browser in entries(&folder).into_iter().filter(|path| is_browser(path)) {
                let place = usual.join(browser.file_name().unwrap_or_default());
                self.add(user, browser, Some(place));
            }
        }
    }

    /// Adds an entry of `toolchains` in `host.toml`, wherever its folder is.
    fn add_toolchain(&mut self, user: UserHome, toolchain: &Toolchain, homes: &[PathBuf]) {
        let mut folders = Vec::new();
        for folder in paths_in_variable(user, &toolchain.variable) {
            folders.push((folder, None));
        }
        let moved = moved_by_xdg(user, &toolchain.folder);
        if let Some(folder) = &moved {
            folders.push((folder.clone(), Some(toolchain.folder.clone())));
        }
        folders.extend(homes.iter().map(|home| (home.join(&toolchain.folder), None)));

        for (folder, usual) in folders.into_iter().filter(|(folder, _)| folder.exists()) {
            if toolchain.parts.is_empty() {
                self.add(user, folder.clone(), usual);
            }
            for part in &toolchain.parts {
                self.add(user, folder.join(part), None);
            }
            for file in toolchain.settings.iter().map(|name| folder.join(name)) {
                if is_free_of_credentials(&file) {
                    self.add(user, file, None);
                }
            }
        }
        let usual = moved.or_else(|| Some(user.variables.home()?.join(&toolchain.folder)));
        if toolchain.always_set
            && user.variables.get(&toolchain.variable).is_none()
            && let Some(folder) = usual.filter(|folder| folder.exists())
        {
            self.variables.push((toolchain.variable.clone(), folder));
        }
    }

    fn add(&mut self, user: UserHome, path: PathBuf, usual_place: Option<PathBuf>) {
        let is_known = self.parts.iter().any(|part| part.path == path);
        if !is_known && path.exists() && !user.folders.is_general(&path) {
            let real = real_path(&path);
            let is_own_programs = path.ends_with("bin");
            let private_files =
                if is_own_programs { programs::private_files_in(&real, 0) } else { Vec::new() };
            let found_through = Vec::new();
            self.parts.push(ToolchainPath {
                path,
                real,
                usual_place,
                found_through,
                private_files,
            });
        }
    }

    /// Adds the `paths` that a variable needs, whose value is or holds `origin`.
    fn add_all(&mut self, paths: Vec<PathBuf>, origin: &Path) {
        let mut found_through = Vec::from_iter(links_on_the_way(origin).into_keys());
        found_through.push(real_path(origin));
        for path in paths {
            let real = real_path(&path);
            let found_through = found_through.clone();
            let private_files = programs::private_files_in(&real, 0);
            self.parts.push(ToolchainPath {
                path,
                real,
                usual_place: None,
                found_through,
                private_files,
            });
        }
    }
}

fn paths_in_variable(user: UserHome, name: &str) -> Vec<PathBuf> {
    let paths = user.variables.get(name).into_iter().flat_map(std::env::split_paths);
    paths.filter(|path| path.is_absolute()).collect()
}

/// Where `usual`, a path from the home folder, is if an XDG variable moves it.
pub(crate) fn moved_by_xdg(user: UserHome, usual: &Path) -> Option<PathBuf> {
    let bases = [
        (".config", "XDG_CONFIG_HOME"),
        (".local/share", "XDG_DATA_HOME"),
        (".local/state", "XDG_STATE_HOME"),
        (".cache", "XDG_CACHE_HOME"),
    ];
    for (base, variable) in bases {
        if let Ok(rest) = usual.strip_prefix(base) {
            return Some(user.variables.path(variable)?.join(rest)).filter(|moved| moved.exists());
        }
    }
    None
}

/// Whether `path` is an installed browser, which has its version in its name. Profiles, which hold cookies, have none.
fn is_browser(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_version = name.rsplit('-').next().is_some_and(|end| end.parse::<u32>().is_ok());
    (has_version && !name.starts_with("mcp-")) || name.starts_with("chrome")
}

/// Whether a file of settings can be read, and has neither a login in an address nor a value for
/// a key such as `token`.
fn is_free_of_credentials(file: &Path) -> bool {
    let Ok(text) = fs::read_to_string(file) else { return false };
    let has_credential = text.lines().any(|line| {
        let has_login = line.split("://").skip(1).any(|address| {
            let authority = address.split('/').next().unwrap_or_default();
            authority.contains('@') && !authority.starts_with("git@")
        });
        let key = line.split_once(['=', ':']).map(|(key, _)| key.trim().trim_matches('"'));
        has_login || key.is_some_and(looks_like_credential)
    });
    if has_credential {
        debug!(path = %file.display(), "these settings stay hidden, as they hold a credential");
    }
    !has_credential
}
