//! The Landlock and seccomp back end, and what bubblewrap shares with it.

pub(crate) mod bubblewrap;
mod descriptors;
mod filesystem;
mod metadata;
mod namespaces;
mod seccomp;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use countersign_core::{Code, Error, Result};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use self::namespaces::Namespaces;
use crate::{Network, Policy, Sandbox};

/// The Landlock versions that brought what this back end uses.
mod since {
    /// Without it no file can move between folders, and most builds fail.
    pub(super) const RENAME: u32 = 2;
    pub(super) const TRUNCATE: u32 = 3;
    pub(super) const TCP: u32 = 4;
    pub(super) const SCOPES: u32 = 6;
    pub(super) const UNIX_SOCKETS: u32 = 9;
}

/// What this kernel can enforce, or why it can enforce nothing.
pub(crate) fn detect() -> Result<Sandbox, String> {
    let abi = abi()?;
    // Lets tests run real programs as an older, stricter kernel would. Not in a release build.
    let pretended =
        std::env::var("COUNTERSIGN_TEST_LANDLOCK").ok().filter(|_| cfg!(debug_assertions));
    Ok(match pretended.and_then(|version| version.parse::<u32>().ok()) {
        Some(older) => {
            Sandbox::Landlock { abi: older.clamp(since::RENAME, abi), namespaces: false }
        }
        None => Sandbox::Landlock { abi, namespaces: *namespaces::AVAILABLE },
    })
}

fn abi() -> Result<u32, String> {
    seccomp::architecture()?;
    // SAFETY: with the flag 1, the call only reports the version and reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) };
    match u32::try_from(version) {
        Ok(version) if version >= since::RENAME => Ok(version.min(since::UNIX_SOCKETS)),
        Ok(version) => Err(format!("this kernel's Landlock, version {version}, is too old")),
        Err(_) => Err(format!("Landlock is off or forbidden ({})", io::Error::last_os_error())),
    }
}

pub(crate) fn gaps(abi: u32) -> Vec<String> {
    let children =
        crate::reaper::CHILDREN.to_str().is_ok_and(|path| std::fs::exists(path).is_ok_and(|e| e));
    let gaps = [
        (true, "the names of hidden files can be listed"),
        (!*metadata::AVAILABLE, "the modes and times of the user's other files can be changed"),
        (abi < since::SCOPES, "the user's other processes can be sent signals"),
        (!children, "a process that leaves its group can outlive its step"),
    ];
    gaps.into_iter().filter(|(open, _)| *open).map(|(_, gap)| gap.to_owned()).collect()
}

/// A policy in the form that the kernel takes, which a forked child can enter.
pub(crate) struct Compiled {
    rules: filesystem::Rules,
    filter: BpfProgram,
    guard: Option<metadata::Guard>,
    namespaces: Option<Namespaces>,
}

impl Compiled {
    pub(crate) fn new(policy: &Policy, abi: u32, namespaces: bool) -> Result<Self> {
        let refuse = |what: String, hint| Error::new(Code::NoSandbox, what, hint);
        if matches!(policy.network, Network::Ports(_)) && abi < since::TCP {
            let message = "this kernel cannot limit a process to some `ports`".to_owned();
            return Err(refuse(
                message,
                "Install bubblewrap, use Linux 6.7 or later, or grant `network = true`.",
            ));
        }
        if !policy.sockets.is_empty() && abi < since::UNIX_SOCKETS {
            let message = "this kernel cannot limit a process to some `sockets`".to_owned();
            return Err(refuse(
                message,
                "Install bubblewrap, use Linux 7.1 or later, or grant TCP `ports` instead.",
            ));
        }
        let failed = |why| refuse(format!("cannot set up the sandbox: {why}"), "Check the grants.");
        let guard = metadata::AVAILABLE.then(|| metadata::Guard::new(policy.clone()));
        Ok(Self {
            rules: filesystem::Rules::new(policy, abi)
                .map_err(|error| failed(error.to_string()))?,
            filter: seccomp::filter(policy, abi, namespaces).map_err(failed)?,
            namespaces: namespaces.then(|| Namespaces::new(policy)),
            guard: guard.transpose().map_err(|error| failed(error.to_string()))?,
        })
    }

    /// Confines the calling process. It runs after a fork, and so must not allocate.
    pub(crate) fn enter(&self) -> io::Result<()> {
        if let Some(namespaces) = &self.namespaces {
            namespaces.enter()?;
            // A rule is tied to a file system, so these can only be made now.
            namespaces.devices().try_for_each(|path| self.rules.add_own(path))?;
        }
        // With this, an empty permitted set stays empty when root runs another program.
        rustix::thread::set_no_new_privs(true)?;
        drop_capabilities()?;
        self.guard.iter().try_for_each(metadata::Guard::enter)?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        restrict(self.rules.whole()?)
    }
}

fn restrict(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: the descriptor is a live Landlock ruleset.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// For the calling thread only.
fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
