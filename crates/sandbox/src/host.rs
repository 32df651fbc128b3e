//! What the libraries know of the machine: the caller's environment, and the paths that are hidden.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use countersign_core::registry::key_requested;
use countersign_core::{Code, Error, Result};
use tracing::debug;

use crate::home::folders::{HomeFolders, UserHome, account_home, entries};
use crate::home::toolchains::{Toolchains, moved_by_xdg};
use crate::home::{named, private};
use crate::links::{real_path, real_paths};
use crate::lists::LISTS;
use crate::logins::{Logins, credential_paths};
use crate::policy::check_grant;
use crate::process::Process;
use crate::secrets::Secrets;
use crate::variables::Variables;

/// Says whether the supervision key is in some bytes.
type KeyDetector = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// What libraries know of the machine. They read the environment, and start processes, only through this.
#[derive(Clone)]
pub struct Host {
    pub(crate) variables: Variables,
    /// Credentials, and what was given to [`hide`](Self::hide).
    pub(crate) hidden: Vec<PathBuf>,
    /// The folders with keys, which no grant can open.
    pub(crate) secret: Vec<PathBuf>,
    home: Arc<HomeCache>,
    holds_key: KeyDetector,
    /// The credentials that are taken out of what each contained process prints.
    pub secrets: Secrets,
    /// The user's allowlist of hosts for every model. It is empty if there is none.
    pub model_hosts: Vec<String>,
}

/// The home folders, and what has been found out about them, which all clones of a host share.
struct HomeCache {
    folders: HomeFolders,
    toolchains: OnceLock<Toolchains>,
    git_config: OnceLock<String>,
}

impl Host {
    /// `secret` are the folders with keys, `logins` say where vendors keep theirs, and `holds_key`
    /// recognises the signing key in a value.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        secret: Vec<PathBuf>,
        logins: &[Logins],
        holds_key: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let variables = Variables(variables.into_iter().collect());
        let mut secrets = Secrets::default();
        for (name, value) in &variables.0 {
            // The key is not redacted, but looked for.
            if !holds_key(value.as_encoded_bytes()) {
                secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
            }
        }
        let mut homes: Vec<PathBuf> = variables.home().into_iter().chain(account_home()).collect();
        homes.dedup();
        let mut hidden = LISTS.hidden_absolute.clone();
        hidden.extend(credential_paths(&variables, &homes, logins));
        let home = Arc::new(HomeCache {
            folders: HomeFolders::new(&homes),
            toolchains: OnceLock::new(),
            git_config: OnceLock::new(),
        });
        let holds_key = Arc::new(holds_key);
        Self { variables, hidden, secret, home, holds_key, secrets, model_hosts: Vec::new() }
    }

    /// A variable's value, unless it is unset or empty.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name)
    }

    pub fn set_var(&mut self, name: &str, value: &str) {
        self.secrets.add_variable(name, value);
        self.variables.0.insert(name.into(), value.into());
    }

    /// The names of the variables that start with one of `prefixes`.
    pub fn names_from<'a>(&'a self, prefixes: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let names = self.variables.0.keys().filter_map(|name| name.to_str());
        names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// The names of the variables that a project's commands or a model may inherit, set or not.
    pub fn inheritable_names() -> impl Iterator<Item = &'static str> {
        let lists = [&LISTS.inherit, &LISTS.project_variables, &LISTS.search_paths, &LISTS.proxies];
        let toolchains = LISTS.toolchains.iter().map(|toolchain| &toolchain.variable);
        lists.into_iter().flatten().chain(toolchains).map(String::as_str)
    }

    /// A variable's value, if it is an absolute path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables.path(name)
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.variables.home()
    }

    /// A variable's value for handing on. Refused if the key is in it.
    pub fn export(&self, name: &str) -> Result<Option<&OsStr>> {
        match self.var(name) {
            Some(value) if self.holds_key(value.as_encoded_bytes()) => {
                Err(key_requested(&format!("whatever names the variable {name}")))
            }
            value => Ok(value),
        }
    }

    /// The user's variables for the project's own commands, such as `CI` and `PYTHONPATH`. Each
    /// folder on a search path goes through `relocate`.
    pub fn project_variables(
        &self,
        relocate: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<Vec<(String, OsString)>> {
        let mut variables = Vec::new();
        for name in &LISTS.project_variables {
            variables.extend(self.export(name)?.map(|value| (name.clone(), value.to_owned())));
        }
        for name in &LISTS.search_paths {
            if let Some(value) = self.export(name)? {
                let folders = std::env::split_paths(value).map(&relocate);
                let relocated = std::env::join_paths(folders).unwrap_or_else(|_| value.to_owned());
                variables.push((name.clone(), relocated));
            }
        }
        Ok(variables)
    }

    /// The Python environments that Poetry and its like keep in the home folder, for any project.
    pub fn python_environments(&self) -> Vec<PathBuf> {
        let Some(home) = self.home() else { return Vec::new() };
        let mut environments = Vec::new();
        for usual in &LISTS.python_environments {
            let moved = moved_by_xdg(self.user_home(), usual);
            environments.extend(entries(&moved.unwrap_or_else(|| home.join(usual))));
        }
        environments
    }

    /// Whether the supervision key is in `bytes`.
    pub fn holds_key(&self, bytes: &[u8]) -> bool {
        (self.holds_key)(bytes)
    }

    /// Refuses a path that no process may be granted.
    pub fn check_grant(&self, path: &Path) -> Result<()> {
        check_grant(path, &self.secret)
    }

    /// Hides `path` from every contained process that is not granted it.
    pub fn hide(&mut self, path: PathBuf) {
        self.hidden.push(path);
    }

    /// Whether `path` is hidden for another reason than being [in the home](Self::is_in_home).
    pub fn hides(&self, path: &Path) -> bool {
        let path = real_path(path);
        self.hidden.iter().chain(&self.secret).any(|hidden| path.starts_with(real_path(hidden)))
    }

    fn search_path(&self) -> &OsStr {
        self.var("PATH").unwrap_or(OsStr::new("/usr/local/bin:/usr/bin:/bin"))
    }

    /// Finds a program as a shell in `dir` would.
    pub fn find(&self, program: &str, dir: &Path) -> Result<PathBuf> {
        which::which_in(program, Some(self.search_path()), dir).map_err(|_| {
            let what = if program.contains('/') { "no executable file" } else { "not on PATH" };
            let message = format!("the program `{program}` is {what}");
            Error::new(Code::CommandCannotRun, message, "Install it, or correct its name.")
        })
    }

    /// One of our own tools, not contained. It still gets no more of the environment than
    /// `PATH` and `names`.
    pub fn trusted(&self, program: &Path, dir: &Path, names: &[&str]) -> Process {
        let inherited = names.iter().filter_map(|name| Some((name, self.var(name)?)));
        Process::new(program, dir).env("PATH", self.search_path()).envs(inherited)
    }

    /// A command of the user's own: not contained, and with all of their environment but the key.
    pub fn users_own(&self, program: &Path, dir: &Path) -> Process {
        let variables =
            self.variables.0.iter().filter(|(_, value)| !self.holds_key(value.as_encoded_bytes()));
        Process::new(program, dir).envs(variables)
    }

    /// Whether `path` is in a hidden home folder. It may still be part of a toolchain.
    pub fn is_in_home(&self, path: &Path) -> bool {
        self.home.folders.contain(path)
    }

    /// Whether `folder` is a home folder, or one such as `~/Documents` that holds unrelated things.
    pub fn is_general_folder(&self, folder: &Path) -> bool {
        self.home.folders.is_general(folder)
    }

    /// The paths in the home folder that `words` name, also within a line of shell or an option's
    /// value. A path that starts with `..` is taken from `dir`. A pattern or a placeholder stands
    /// for the folder before it.
    pub fn home_paths_in(&self, words: &[String], dir: &Path) -> Vec<PathBuf> {
        named::paths_in_command(self.user_home(), words, dir)
    }

    /// The paths in the home folder that an adapter's arguments name. Its prompts and inline scripts
    /// can mention any file, so within those only programs count.
    pub fn home_paths_in_arguments(&self, words: &[String]) -> Vec<PathBuf> {
        named::paths_in_arguments(self.user_home(), words)
    }

    /// What to grant for reading so that `paths` can be used: each of them, and for a program what
    /// it needs to run. It leaves out all that is hidden for another reason than being in the home
    /// folder, and all that can be read anyway.
    pub fn grants_for(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut grants = named::needs_of(self.user_home(), paths);
        if grants.is_empty() {
            return grants;
        }
        let hidden = real_paths(&[&self.hidden[..], &self.secret].concat());
        let readable = self.toolchains().readable(&hidden);
        grants.retain(|path| {
            let real = real_path(path);
            if hidden.iter().any(|hidden| real.starts_with(hidden)) {
                debug!(path = %path.display(), "stays hidden, although a command names it");
                return false;
            }
            let is_in_toolchain = readable.iter().any(|part| path.starts_with(&part.path));
            !is_in_toolchain || path.is_symlink()
        });
        grants
    }

    pub(crate) fn user_home(&self) -> UserHome<'_> {
        UserHome { folders: &self.home.folders, variables: &self.variables }
    }

    pub(crate) fn toolchains(&self) -> &Toolchains {
        self.home.toolchains.get_or_init(|| Toolchains::find(self.user_home()))
    }

    /// The text of a private home's git configuration. It is empty if git has nothing to copy.
    pub(crate) fn git_config(&self) -> &str {
        self.home.git_config.get_or_init(|| {
            let root = Path::new("/");
            let query = [
                "config",
                "--global",
                "--includes",
                "--null",
                "--get-regexp",
                private::GIT_SETTINGS,
            ];
            let variables = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
            match self
                .find("git", root)
                .and_then(|git| self.trusted(&git, root, &variables).args(query).run())
            {
                Ok(output) => private::git_config_text(&output.stdout.text()),
                Err(error) => {
                    debug!(code = ?error.code, "the private home gets no git settings");
                    String::new()
                }
            }
        })
    }
}
