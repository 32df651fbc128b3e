//! The caller's environment, and the part of it that a contained process may have.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use countersign_core::registry::key_requested;
use countersign_core::{Code, Error, IoContext, Result};
use serde::Deserialize;

use crate::home::{Homes, Toolchain, account_home};
use crate::links::real_path;
use crate::policy::check_grant;
use crate::{Network, Policy, Process, Sandbox, Secrets};

/// The contents of `host.toml`, which explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lists {
    inherit: Vec<String>,
    proxies: Vec<String>,
    registries: Vec<String>,
    hidden: Vec<PathBuf>,
    hidden_by_variable: Vec<String>,
    hidden_absolute: Vec<PathBuf>,
    moved_by: Vec<(PathBuf, String)>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) settings: Vec<PathBuf>,
    pub(crate) browsers: Vec<PathBuf>,
    pub(crate) toolchains: Vec<Toolchain>,
    pub(crate) readable_by_variable: Vec<String>,
    pub(crate) shared_folders: Vec<PathBuf>,
    pub(crate) personal_folders: Vec<PathBuf>,
    pub(crate) system_folders: Vec<PathBuf>,
}

pub(crate) static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("host.toml")).expect("host.toml parses"));

/// Where one vendor's programs keep credentials, to be hidden like those in `host.toml`.
#[derive(Debug, Clone, Copy)]
pub struct Logins {
    /// Files and folders, relative to the home folder.
    pub paths: &'static [&'static str],
    /// Variables whose value is such a file or folder.
    pub variables: &'static [&'static str],
    /// Folders, relative to the home folder, each with a variable that moves all that it holds.
    pub moved_by: &'static [(&'static str, &'static str)],
}

impl Logins {
    pub const NONE: Self = Self { paths: &[], variables: &[], moved_by: &[] };
}

type Detector = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// What libraries know of the machine. They read the environment only through this.
#[derive(Clone)]
pub struct Host {
    variables: BTreeMap<OsString, OsString>,
    hidden: Vec<PathBuf>,
    secret: Vec<PathBuf>,
    pub(crate) homes: Arc<Homes>,
    holds_key: Detector,
    /// They are taken out of what each contained process prints.
    pub secrets: Secrets,
}

impl Host {
    /// A host that knows of no vendor's logins. A host that contains a model or a project's code is
    /// made with [`Self::with_logins`].
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        secret: Vec<PathBuf>,
        holds_key: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::with_logins(variables, secret, &[], holds_key)
    }

    /// `secret` are the folders with keys, and `holds_key` recognises the key in a value.
    pub fn with_logins(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        secret: Vec<PathBuf>,
        logins: &[Logins],
        holds_key: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (variables, holds_key) = (variables.into_iter().collect(), Arc::new(holds_key));
        let mut host = Self {
            variables,
            hidden: LISTS.hidden_absolute.clone(),
            secret,
            homes: Arc::default(),
            holds_key,
            secrets: Secrets::default(),
        };
        // The key is not redacted, but looked for.
        for (name, value) in
            host.variables.iter().filter(|(_, value)| !(host.holds_key)(value.as_encoded_bytes()))
        {
            host.secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        let mut homes: Vec<PathBuf> = host.home().into_iter().chain(account_home()).collect();
        homes.dedup();
        host.hidden.extend(host.credential_paths(&homes, logins));
        host.homes = Arc::new(Homes::new(&homes));
        host
    }

    /// The credentials of `host.toml` and of `logins`, in each of `homes` and wherever a variable has
    /// moved them.
    fn credential_paths(&self, homes: &[PathBuf], logins: &[Logins]) -> Vec<PathBuf> {
        let mut in_home: Vec<&Path> = LISTS.hidden.iter().map(PathBuf::as_path).collect();
        let mut variables: Vec<&str> =
            LISTS.hidden_by_variable.iter().map(String::as_str).collect();
        let mut moved_by: Vec<(&Path, &str)> =
            LISTS.moved_by.iter().map(|(folder, name)| (folder.as_path(), name.as_str())).collect();
        for vendor in logins {
            in_home.extend(vendor.paths.iter().map(Path::new));
            variables.extend(vendor.variables);
            moved_by
                .extend(vendor.moved_by.iter().map(|(folder, name)| (Path::new(folder), *name)));
        }
        let mut paths = Vec::new();
        for home in homes {
            paths.extend(in_home.iter().map(|path| home.join(path)));
        }
        for (usual_folder, name) in moved_by {
            let Some(folder) = self.path(name) else { continue };
            let within = in_home.iter().filter_map(|path| path.strip_prefix(usual_folder).ok());
            paths.extend(within.map(|rest| folder.join(rest)));
        }
        paths.extend(variables.into_iter().filter_map(|name| self.path(name)));
        paths
    }

    /// A variable's value, unless it is unset or empty.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|v| !v.is_empty())
    }

    pub fn set_var(&mut self, name: &str, value: &str) {
        self.secrets.add_variable(name, value);
        self.variables.insert(name.into(), value.into());
    }

    /// The names of the variables that start with one of `prefixes`.
    pub fn names_from<'a>(&'a self, prefixes: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let names = self.variables.keys().filter_map(|name| name.to_str());
        names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// A variable's value, if it is an absolute path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.var(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.path("HOME")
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

    pub fn holds_key(&self, bytes: &[u8]) -> bool {
        (self.holds_key)(bytes)
    }

    /// Refuses a path that no process may be granted.
    pub fn check_grant(&self, path: &Path) -> Result<()> {
        check_grant(path, &self.secret)
    }

    pub fn hide(&mut self, path: PathBuf) {
        self.hidden.push(path);
    }

    /// All that is hidden wherever it lies: credentials, our own folders, and what was given to
    /// [`hide`](Self::hide).
    pub(crate) fn hidden_paths(&self) -> Vec<PathBuf> {
        [&self.hidden[..], &self.secret].concat()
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
            self.variables.iter().filter(|(_, value)| !self.holds_key(value.as_encoded_bytes()));
        Process::new(program, dir).envs(variables)
    }

    /// A process under `policy`, with this host's hidden paths and the home folder hidden. Its own
    /// home, its temporary files and its caches are three folders in `scratch`, which it may write.
    pub fn contained(
        &self,
        sandbox: Sandbox,
        mut policy: Policy,
        program: &Path,
        dir: &Path,
        scratch: &Path,
    ) -> Result<Process> {
        let mut process = Process::new(program, dir).env("PATH", self.search_path());
        let online = policy.network == Network::Open;
        let toolchains = LISTS.toolchains.iter().map(|toolchain| &toolchain.variable);
        let proxies = LISTS.proxies.iter().filter(|_| online);
        for name in LISTS.inherit.iter().chain(toolchains).chain(proxies) {
            process = process.envs(self.export(name)?.map(|value| (name, value)));
        }
        for name in LISTS.registries.iter().filter(|_| online) {
            let has_no_login = |value: &&OsStr| !value.as_encoded_bytes().contains(&b'@');
            process =
                process.envs(self.export(name)?.filter(has_no_login).map(|value| (name, value)));
        }
        if !online {
            process = process.env("CARGO_NET_OFFLINE", "true");
        }
        let (temporary, cache) = (scratch.join("tmp"), scratch.join("cache"));
        process = process.env("TMPDIR", &temporary).env("XDG_CACHE_HOME", &cache);
        process = process
            .env("npm_config_cache", cache.join("npm"))
            .env("pnpm_config_store_dir", cache.join("pnpm"));
        for folder in [temporary, cache] {
            std::fs::create_dir_all(&folder).at("create", &folder)?;
            policy.write.push(folder);
        }
        policy.hidden.extend(self.hidden.iter().cloned());
        policy.secret.extend(self.secret.iter().cloned());
        if sandbox != Sandbox::None {
            process = process.envs(self.hide_home(&mut policy, scratch)?);
        }
        let policy = policy.resolved()?;
        // A folder that does not exist cannot be hidden, and the process could make its own.
        for folder in &policy.secret {
            if !folder.exists() && policy.write.iter().any(|grant| folder.starts_with(grant)) {
                let mut builder = std::fs::DirBuilder::new();
                builder.recursive(true).mode(0o700).create(folder).at("create", folder)?;
            }
        }
        let quiet = [("NO_COLOR", "1"), ("TERM", "dumb"), ("npm_config_update_notifier", "false")];
        Ok(process.envs(quiet).redacting(self.secrets.clone()).confined(sandbox, policy))
    }
}
