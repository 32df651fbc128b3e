//! Where the kernel allows it, gives a process a loopback, shared memory and terminals of its
//! own. Many test suites need those, and Landlock could only grant the machine's.
//!
//! Containment does not depend on this. Without it, the controller [stands in](super::intercept)
//! for them as far as it can.

use std::ffi::CStr;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions, getegid, geteuid};
use rustix::thread::{CapabilitySet, UnshareFlags};

use crate::policy::{Network, Policy};

/// What is mounted anew: where, which file system, and with which options.
const MOUNTS: [(&CStr, &CStr, &CStr); 2] =
    [(c"/dev/shm", c"tmpfs", c"mode=1777"), (c"/dev/pts", c"devpts", c"newinstance,ptmxmode=0666")];

/// Whether namespaces work here. Containers and AppArmor often forbid them, so a child tries them once.
pub(super) static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
    let trial = Namespaces::new(&Policy::default());
    // SAFETY: the child makes only system calls, and leaves without returning.
    let child = match unsafe { libc::fork() } {
        // SAFETY: as above.
        0 => unsafe { libc::_exit(trial.enter().is_err().into()) },
        child => Pid::from_raw(child.max(0)),
    };
    let ended =
        child.and_then(|child| rustix::process::waitpid(Some(child), WaitOptions::empty()).ok()?);
    ended.is_some_and(|(_, status)| status.exit_status() == Some(0))
});

/// The namespaces that a process is to get, prepared before the fork.
pub(super) struct Namespaces {
    /// The lines that map our user and group to themselves, if it takes a user namespace.
    identity: Option<[String; 2]>,
    own_network: bool,
    own_devices: bool,
}

impl Namespaces {
    pub(super) fn new(policy: &Policy) -> Self {
        let needed = CapabilitySet::SYS_ADMIN | CapabilitySet::NET_ADMIN;
        let privileged =
            rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(needed));
        let identity = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        // Whoever grants one of the machine's own wants that one.
        let mut grants = policy.grants();
        let granted = grants
            .any(|path| ["/dev/shm", "/dev/pts"].iter().any(|folder| path.starts_with(folder)));
        Self {
            identity: if privileged { None } else { Some(identity) },
            own_network: policy.network != Network::Open,
            own_devices: !granted,
        }
    }

    /// The paths that are the process's own once it has entered.
    pub(super) fn private_devices(&self) -> &'static [&'static CStr] {
        if self.own_devices { &[MOUNTS[0].0, MOUNTS[1].0, c"/dev/ptmx"] } else { &[] }
    }

    /// Moves the calling process into the namespaces. It runs after a fork, and so must not allocate.
    pub(super) fn enter(&self) -> io::Result<()> {
        let mut flags = UnshareFlags::NEWNS;
        flags.set(UnshareFlags::NEWUSER, self.identity.is_some());
        flags.set(UnshareFlags::NEWNET, self.own_network);
        // SAFETY: the process has one thread, and its file descriptors are not unshared.
        unsafe { rustix::thread::unshare_unsafe(flags) }?;
        if let Some([user, group]) = &self.identity {
            let files = [
                (c"/proc/self/setgroups", "deny"),
                (c"/proc/self/uid_map", user),
                (c"/proc/self/gid_map", group),
            ];
            for (file, line) in files {
                let file = rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, line.as_bytes())?;
            }
        }
        // First, so that no mount of ours can spread to the machine's.
        rustix::mount::mount_change(
            c"/",
            MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
        )?;
        if self.own_devices {
            for (path, kind, options) in MOUNTS {
                rustix::mount::mount(kind, path, kind, MountFlags::NOSUID, options)?;
            }
        }
        if self.own_network { raise_loopback() } else { Ok(()) }
    }
}

/// Brings up the loopback, which is down in a new network namespace.
fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid `ifreq`, and the call reads just that.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
