//! What a contained process may do, and the back end that enforces it.

use std::path::{Path, PathBuf};

use countersign_core::contract::{Backend, Containment};
use countersign_core::{Code, Error, Result};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Network {
    #[default]
    Off,
    /// TCP on these ports, to and from any host.
    Ports(Vec<u16>),
    Open,
}

/// Everything that is not hidden can be read; nothing can be written unless it is granted.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub write: Vec<PathBuf>,
    /// Opens a hidden path, or a part of one, for reading.
    pub read: Vec<PathBuf>,
    /// Unix sockets outside the writable folders that it may connect to.
    pub sockets: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Hidden, and no grant can open it.
    pub secret: Vec<PathBuf>,
    pub network: Network,
    /// Threads work, but no other process can be started.
    pub single_process: bool,
}

impl Policy {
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
        let resolve = |paths: &[PathBuf]| paths.iter().map(|path| real_path(path)).collect();
        let policy = Self {
            write: resolve(&self.write),
            read: resolve(&self.read),
            sockets: resolve(&self.sockets),
            hidden: resolve(&self.hidden),
            secret: resolve(&self.secret),
            ..self.clone()
        };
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
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

/// A way of enforcing a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sandbox {
    /// Landlock at this ABI version, with seccomp. With `namespaces`, each process has its own
    /// shared memory and terminals, and its own loopback if it has no network.
    Landlock { abi: u32, namespaces: bool },
    /// Nothing is enforced but the deadline, the output cap and the environment.
    None,
}

impl Sandbox {
    /// The best back end that works here.
    pub fn detect() -> Result<Self> {
        #[cfg(target_os = "linux")]
        let found = crate::linux::detect();
        #[cfg(not(target_os = "linux"))]
        let found = Err("this release has a sandbox for Linux only".to_owned());
        found.map_err(|why| {
            Error::new(
                Code::NoSandbox,
                format!("no sandbox is available: {why}"),
                "Use Linux 5.19 or later with Landlock enabled. Or pass --no-sandbox, which lets \
                 models and tests do whatever you can, and which the verdict records.",
            )
        })
    }

    /// The back end's name, and what it leaves open on this machine.
    pub fn containment(self) -> Containment {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { abi, .. } => {
                Containment { backend: Backend::Landlock, gaps: crate::linux::gaps(abi) }
            }
            _ => Containment { backend: Backend::None, gaps: Vec::new() },
        }
    }
}
