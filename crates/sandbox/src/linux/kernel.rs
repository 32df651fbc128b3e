//! What this kernel offers, and the system calls with which both back ends give up rights.

use std::fmt::Display;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use countersign_core::{Code, Error};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::TargetArch;

/// The Landlock versions that brought what we use.
pub(super) mod since {
    /// Without this version no file can move between folders, and most builds fail.
    pub(crate) const RENAME: u32 = 2;
    pub(crate) const TRUNCATE: u32 = 3;
    pub(crate) const TCP: u32 = 4;
    pub(crate) const SCOPES: u32 = 6;
    pub(crate) const UNIX_SOCKETS: u32 = 9;
}

/// This machine's architecture, if a seccomp filter can be compiled for it.
pub(super) fn architecture() -> Result<TargetArch, String> {
    let name = std::env::consts::ARCH;
    name.try_into().map_err(|_| format!("there is no seccomp filter for {name}"))
}

/// The newest Landlock version that both the kernel and we know, or why Landlock cannot be used.
pub(super) fn landlock_version() -> Result<u32, String> {
    architecture()?;
    // SAFETY: with the flag 1, the call only reports the version and reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) };
    match u32::try_from(version) {
        Ok(version) if version >= since::RENAME => Ok(version.min(since::UNIX_SOCKETS)),
        Ok(version) => Err(format!("this kernel's Landlock, version {version}, is too old")),
        Err(_) => Err(format!("Landlock is off or forbidden ({})", io::Error::last_os_error())),
    }
}

/// Puts the calling thread under a Landlock ruleset. It runs after a fork, and so must not allocate.
pub(super) fn restrict_self(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: the descriptor is a live Landlock ruleset.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Takes every capability from the calling thread, and from no other.
pub(super) fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// The error for a policy that the kernel has refused.
pub(super) fn setup_failed(why: impl Display) -> Error {
    Error::new(Code::NoSandbox, format!("cannot set up the sandbox: {why}"), "Check the grants.")
}
