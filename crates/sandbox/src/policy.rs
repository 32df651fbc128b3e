//! What a contained process may do, and the back end that enforces it.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use countersign_core::task::Grants;
use countersign_core::{Code, Error, Result};

use crate::links::links_on_the_way;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Network {
    #[default]
    Off,
    /// TCP to this machine's services on these ports. Landlock cannot tell one host from another.
    Ports(Vec<u16>),
    Open,
}

impl Network {
    pub fn granted(grants: &Grants) -> Self {
        match &grants.ports[..] {
            _ if grants.network => Self::Open,
            [] => Self::Off,
            ports => Self::Ports(ports.to_vec()),
        }
    }
}

/// Everything that is not hidden can be read; nothing can be written unless it is granted.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub write: Vec<PathBuf>,
    /// Opens a hidden path, or a part of one, for reading.
    pub read: Vec<PathBuf>,
    /// Stays read-only within a folder that is written. Landlock cannot enforce this.
    pub frozen: Vec<PathBuf>,
    /// Unix sockets outside the writable folders that it may connect to.
    pub sockets: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Hidden, and no grant can open it.
    pub secret: Vec<PathBuf>,
    pub network: Network,
    /// Threads work, but no other process can be started.
    pub single_process: bool,
    /// Only for a back end that [can stage](crate::Sandbox::can_stage).
    pub stage: Option<ProjectMount>,
    /// The links that lead to the grants, each with its target. They are found when the process is
    /// made, and can be followed even within a hidden folder.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

/// Shows a copy in the place of the project that it is a copy of.
#[derive(Debug, Clone, Default)]
pub struct ProjectMount {
    pub copy: PathBuf,
    pub project: PathBuf,
    /// Where the copy is seen once more, with the project's own `lent` folders in place of its.
    pub host_mount: PathBuf,
    /// From the top of the project.
    pub lent: Vec<PathBuf>,
}

impl ProjectMount {
    /// What a path in the copy is called on the stage.
    pub fn seen(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.copy)
            .map_or(path.to_owned(), |inside| self.project.join(inside).components().collect())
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
        let frozen = |path: &PathBuf| self.frozen.contains(path);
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
            if access != around
                && ((access, around) != (Access::Read, Access::Write) || frozen(&path))
            {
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

    /// The same policy with every link resolved. Refuses a grant inside a secret path.
    pub(crate) fn resolved(&self) -> Result<Self> {
        let mut known = HashMap::new();
        let mut resolve =
            |paths: &[PathBuf]| paths.iter().map(|path| real_path_with(path, &mut known)).collect();
        let mut policy = Self {
            write: resolve(&self.write),
            read: resolve(&self.read),
            frozen: resolve(&self.frozen),
            sockets: resolve(&self.sockets),
            hidden: resolve(&self.hidden),
            secret: resolve(&self.secret),
            ..self.clone()
        };
        for grant in self.write.iter().chain(&self.read).chain(&self.sockets) {
            policy.links.extend(links_on_the_way(grant));
        }
        let mut grants = policy.write.iter().chain(&policy.read).chain(&policy.sockets);
        grants.try_for_each(|grant| check_grant(grant, &policy.secret))?;
        Ok(policy)
    }
}

pub(crate) fn check_grant(grant: &Path, secrets: &[PathBuf]) -> Result<()> {
    let real = real_path(grant);
    if !secrets.iter().any(|secret| real.starts_with(real_path(secret))) {
        return Ok(());
    }
    let message =
        format!("{} is kept with the supervision key, and cannot be granted", grant.display());
    Err(Error::new(Code::KeyRequested, message, "Remove it from `read` or `write`."))
}

/// `path` without links, even where its last parts do not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    real_path_with(path, &mut HashMap::new())
}

/// The [`real_path`] of each of `paths`.
pub(crate) fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut known = HashMap::new();
    paths.iter().map(|path| real_path_with(path, &mut known)).collect()
}

/// Most hidden paths are missing from the same few folders, which `known` remembers.
fn real_path_with(path: &Path, known: &mut HashMap<PathBuf, PathBuf>) -> PathBuf {
    let real = path.exists().then(|| path.canonicalize().ok()).flatten();
    real.unwrap_or_else(|| {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return path.to_owned();
        };
        if !known.contains_key(parent) {
            let real = real_path_with(parent, known);
            known.insert(parent.to_owned(), real);
        }
        known[parent].join(name)
    })
}
