//! What a contained process may do. Each back end compiles this one policy to its own form.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::task::Grants;
use countersign_core::{Code, Error, Result};

use crate::links::{PathResolver, links_on_the_way, real_path};
use crate::network::rules::ProxyRules;

/// How much of the network a process may use.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Network {
    #[default]
    Off,
    /// TCP to this machine's services on these ports.
    Ports(Vec<u16>),
    Open,
}

impl Network {
    /// The network that the user's `[sandbox]` settings allow.
    pub fn granted(grants: &Grants) -> Self {
        if grants.network {
            Self::Open
        } else if grants.ports.is_empty() {
            Self::Off
        } else {
            Self::Ports(grants.ports.clone())
        }
    }

    /// The ports of this machine that are granted one by one.
    pub fn ports(&self) -> &[u16] {
        match self {
            Self::Ports(ports) => ports,
            Self::Off | Self::Open => &[],
        }
    }

    /// This network, with more of this machine's ports.
    pub fn with_ports(self, more: impl IntoIterator<Item = u16>) -> Self {
        let ports: BTreeSet<u16> = self.ports().iter().copied().chain(more).collect();
        if self == Self::Open || ports.is_empty() {
            self
        } else {
            Self::Ports(Vec::from_iter(ports))
        }
    }
}

/// The rights of one process. Everything that is not hidden can be read, and nothing can be written unless it is granted.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Paths that can be read and written.
    pub write: Vec<PathBuf>,
    /// Paths that can be read although they are within a hidden one.
    pub read: Vec<PathBuf>,
    /// Paths that stay read-only within a folder that is written. Landlock cannot enforce this.
    pub frozen: Vec<PathBuf>,
    /// Unix sockets outside the writable folders that the process may connect to.
    pub sockets: Vec<PathBuf>,
    /// Paths that cannot be read, unless a grant opens them.
    pub hidden: Vec<PathBuf>,
    /// Hidden paths that no grant can open.
    pub secret: Vec<PathBuf>,
    pub network: Network,
    /// Lets a process whose network is not open reach other machines through a proxy of ours.
    pub proxy: Option<ProxyRules>,
    /// Threads work, but no other process can be started.
    pub single_process: bool,
    /// Has the process see a copy at the project's path. It takes a back end that
    /// [can do so](crate::Sandbox::can_mount_at_project_path).
    pub project_mount: Option<ProjectMount>,
    /// Writable folders that start with the contents of another. It takes a back end that
    /// [can do so](crate::Sandbox::can_overlay).
    pub overlays: Vec<Overlay>,
    pub temporary: TemporaryFolder,
    /// The links that lead to the grants, each with its target. They are found when the process is
    /// made, and can be followed even within a hidden folder.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

/// Where a process has its `TMPDIR`.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum TemporaryFolder {
    /// In its scratch folder, whose path may be long.
    #[default]
    InScratch,
    /// At a path that leaves room for the name of a Unix socket.
    Short,
    /// What bubblewrap makes of `Short`: this folder, mounted at a short path.
    Mounted(PathBuf),
}

/// A copy-on-write view of a folder.
#[derive(Debug, Clone, PartialEq)]
pub struct Overlay {
    /// The folder whose contents are seen. It is never written.
    pub lower: PathBuf,
    /// The folder that takes all that the process writes.
    pub upper: PathBuf,
    /// An empty folder for the kernel, on the file system of `upper`.
    pub work: PathBuf,
    /// Where the view is. It must be a folder, with no link on the way to it.
    pub target: PathBuf,
}

/// Shows a copy in the place of the project that it is a copy of.
#[derive(Debug, Clone, Default)]
pub struct ProjectMount {
    pub copy: PathBuf,
    pub project: PathBuf,
    /// Where the copy is seen once more, with the project's own `lent` folders in place of its.
    pub host_mount: PathBuf,
    /// The project's folders that the copy uses, such as its dependencies, from the project's top.
    pub lent: Vec<PathBuf>,
}

impl ProjectMount {
    /// The path under which a process sees `path`. Only paths in the copy differ.
    pub fn seen(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.copy) {
            Ok(inside) => self.project.join(inside).components().collect(),
            Err(_) => path.to_owned(),
        }
    }
}

/// What holds for a path and all beneath it, as far as no other layer says otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

impl Policy {
    /// Whether the process can download things.
    pub(crate) fn reaches_internet(&self) -> bool {
        self.network == Network::Open || self.proxy.is_some()
    }

    /// Every path that is granted, for whatever use.
    pub(crate) fn grants(&self) -> impl Iterator<Item = &PathBuf> {
        self.write.iter().chain(&self.read).chain(&self.sockets)
    }

    /// The paths at which access changes, each before those beneath it. `base` are more layers,
    /// over which the policy's own are laid.
    pub(crate) fn layers(&self, base: Vec<(PathBuf, Access)>) -> BTreeMap<PathBuf, Access> {
        let mut all = BTreeMap::from_iter(base);
        for (paths, access) in [
            (&self.hidden, Access::Hidden),
            (&self.read, Access::Read),
            (&self.write, Access::Write),
            (&self.secret, Access::Hidden),
        ] {
            all.extend(paths.iter().map(|path| (path.clone(), access)));
        }
        for path in &self.frozen {
            let around = path.ancestors().find_map(|above| all.get(above));
            if around == Some(&Access::Write) {
                all.insert(path.clone(), Access::Read);
            }
        }
        let mut layers = BTreeMap::new();
        for (path, access) in all {
            let around = path
                .ancestors()
                .find_map(|above| layers.get(above).copied())
                .unwrap_or(Access::Read);
            // A grant for reading takes nothing from a folder that is written. Only freezing does.
            let is_already_readable =
                access == Access::Read && around == Access::Write && !self.frozen.contains(&path);
            if access != around && !is_already_readable {
                layers.insert(path, access);
            }
        }
        layers
    }

    /// Whether a grant covers `path`, with nothing hidden between the two.
    #[cfg(target_os = "linux")]
    pub(crate) fn may_write(&self, path: &Path) -> bool {
        self.write.iter().filter(|grant| path.starts_with(grant)).any(|grant| {
            let mut hidden = self.hidden.iter().chain(&self.secret);
            !hidden.any(|hidden| path.starts_with(hidden) && !grant.starts_with(hidden))
        })
    }

    /// A copy of the policy with every link resolved. It refuses a grant inside a secret path.
    pub(crate) fn resolved(&self) -> Result<Self> {
        let mut resolver = PathResolver::default();
        let mut policy = Self {
            write: resolver.resolve_all(&self.write),
            read: resolver.resolve_all(&self.read),
            frozen: resolver.resolve_all(&self.frozen),
            sockets: resolver.resolve_all(&self.sockets),
            hidden: resolver.resolve_all(&self.hidden),
            secret: resolver.resolve_all(&self.secret),
            ..self.clone()
        };
        for grant in self.grants() {
            policy.links.extend(links_on_the_way(grant));
        }
        for grant in policy.grants() {
            check_grant(grant, &policy.secret)?;
        }
        Ok(policy)
    }
}

/// Refuses a grant that is within one of the folders that hold keys.
pub(crate) fn check_grant(grant: &Path, secrets: &[PathBuf]) -> Result<()> {
    let real = real_path(grant);
    if !secrets.iter().any(|secret| real.starts_with(real_path(secret))) {
        return Ok(());
    }
    let message =
        format!("{} is kept with the supervision key, and cannot be granted", grant.display());
    Err(Error::new(Code::KeyRequested, message, "Remove it from `read` or `write`."))
}
