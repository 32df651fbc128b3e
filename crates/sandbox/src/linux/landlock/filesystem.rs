//! Compiles a policy to a Landlock ruleset.
//!
//! The rules are added by a thread of the controller's, while the child makes its namespaces. The
//! child waits for that thread, and gives up if the controller has died.

use std::error::Error;
use std::ffi::{CStr, OsStr};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset,
    RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Dir, FileType, Mode, OFlags};
use rustix::io::retry_on_intr;
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use crate::links::real_path;
use crate::linux::kernel::since;
use crate::linux::seccomp::Loopback;
use crate::policy::Policy;

/// The devices that every process may use. The rest of `/dev` has the disks, and the user's terminals.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// How long a child waits for its rules.
const RULES_TIMEOUT: Timespec = Timespec { tv_sec: 120, tv_nsec: 0 };

/// A Landlock ruleset, to which a thread may still be adding the paths.
pub(super) struct FileRules {
    ruleset: Arc<OwnedFd>,
    abi: ABI,
    /// The pipe on which that thread reports its error number, or 0 when all went well.
    granted: PipeReader,
    /// A handle on our own process. The child holds the pipe open itself, so only this tells it
    /// that we have been killed.
    controller: Option<OwnedFd>,
}

impl FileRules {
    pub(super) fn new(
        policy: &Policy,
        version: u32,
        loopback: Loopback,
    ) -> Result<Self, Box<dyn Error>> {
        let abi = ABI::from(version as i32);
        let ports = if loopback == Loopback::Shared { policy.network.ports() } else { &[] };
        let ruleset = Arc::new(ruleset_without_paths(ports, version)?);
        let (granted, mut report) = io::pipe()?;
        let adder = RuleAdder { ruleset: Arc::clone(&ruleset), abi };
        let mut policy = policy.clone();
        if loopback == Loopback::Intercepted {
            // This makes new terminals, and opens none of the user's.
            policy.write.push(real_path(Path::new("/dev/ptmx")));
        }
        let granting = thread::Builder::new().spawn(move || {
            let errno = match adder.grant_all(&policy) {
                Ok(()) => 0,
                Err(error) => error.raw_os_error().unwrap_or(libc::EIO),
            };
            report.write_all(&errno.to_ne_bytes())
        })?;
        let controller = pidfd_open(getpid(), PidfdFlags::empty()).ok();
        if controller.is_none() {
            // The child could not tell that we had died, so it must have nothing to wait for.
            granting.join().map_err(|_| "the paths were not granted")??;
        }
        Ok(Self { ruleset, abi, granted, controller })
    }

    /// Makes `path` writable. It runs after a fork, and so must not allocate.
    pub(super) fn allow_writing(&self, path: &CStr) -> io::Result<()> {
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        add_rule(&self.ruleset, self.abi, &file, write_access(self.abi))
    }

    /// Waits for the last rule. It runs after a fork, and so must not allocate.
    pub(super) fn wait_until_complete(&self) -> io::Result<&OwnedFd> {
        if let Some(controller) = &self.controller {
            let mut either = [self.granted.as_fd(), controller.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut either, Some(&RULES_TIMEOUT)))?;
            if either[0].revents().is_empty() {
                return Err(io::Error::from_raw_os_error(libc::ETIMEDOUT));
            }
        }
        let mut error = [0; 4];
        (&self.granted).read_exact(&mut error)?;
        match i32::from_ne_bytes(error) {
            0 => Ok(&self.ruleset),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

/// A ruleset that denies all access to files, and has the rules for signals. If there are `ports`,
/// it keeps TCP to those.
fn ruleset_without_paths(ports: &[u16], version: u32) -> Result<OwnedFd, Box<dyn Error>> {
    let all = AccessFs::from_all(ABI::from(version as i32));
    let tcp = AccessNet::BindTcp | AccessNet::ConnectTcp;
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if !ports.is_empty() {
        ruleset = ruleset.handle_access(tcp)?;
    }
    if version >= since::SCOPES {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    let mut ruleset = ruleset.create()?;
    for port in ports {
        (&mut ruleset).add_rule(NetPort::new(*port, tcp))?;
    }
    Ok(Option::from(ruleset).ok_or("Landlock made no ruleset")?)
}

/// Every right to files but that of making devices.
fn write_access(abi: ABI) -> BitFlags<AccessFs> {
    AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

/// Grants `access` to `file` and all beneath it. A link gets no rule: its target has one, or is hidden.
fn add_rule(
    ruleset: &OwnedFd,
    abi: ABI,
    file: &OwnedFd,
    access: BitFlags<AccessFs>,
) -> io::Result<()> {
    /// The kernel's `landlock_path_beneath_attr`: the rights, and the file that gets them.
    #[repr(C, packed)]
    struct Rule(u64, RawFd);
    const PATH_BENEATH: u32 = 1;

    let access = match FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode) {
        FileType::Directory => access,
        FileType::Symlink => return Ok(()),
        _ => access & AccessFs::from_file(abi),
    };
    let ruleset = ruleset.as_raw_fd();
    let rule = Rule(access.bits(), file.as_raw_fd());
    // SAFETY: both descriptors are live, and the kernel only reads the rule.
    match unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Adds the rules for a policy's paths to a ruleset.
struct RuleAdder {
    ruleset: Arc<OwnedFd>,
    abi: ABI,
}

impl RuleAdder {
    fn grant_all(&self, policy: &Policy) -> io::Result<()> {
        let hidden = policy.hidden.iter().chain(&policy.secret).filter(|path| path.exists());
        let hidden: Vec<&Path> = hidden.map(AsRef::as_ref).chain([Path::new("/dev")]).collect();
        // Many tools list the folders above their own, so names stay visible everywhere.
        self.grant(CWD, "/", AccessFs::ReadDir.into())?;
        let read = AccessFs::ReadFile | AccessFs::Execute;
        let write = write_access(self.abi);
        self.grant_around(&hidden, Path::new("/"), read)?;
        // An older Landlock has no right for sockets. The controller then checks each connection.
        let connect = AccessFs::from_all(self.abi) & AccessFs::ResolveUnix;
        let sockets = if connect.is_empty() { &Vec::new() } else { &policy.sockets };
        for (paths, access) in [(&policy.read, read), (&policy.write, write), (sockets, connect)] {
            for path in paths {
                self.grant_around(&hidden, path, access)?;
            }
        }
        for device in DEVICES {
            self.grant(CWD, device, write)?;
        }
        Ok(())
    }

    /// A rule covers all that is beneath it. So where something `hidden` lies beneath `path`,
    /// the rules go on the siblings of each folder on the way down to it.
    fn grant_around(
        &self,
        hidden: &[&Path],
        path: &Path,
        access: BitFlags<AccessFs>,
    ) -> io::Result<()> {
        let on_the_way: Vec<&OsStr> = hidden
            .iter()
            .filter_map(|hidden| hidden.strip_prefix(path).ok()?.iter().next())
            .collect();
        if on_the_way.is_empty() {
            return self.grant(CWD, path, access);
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let Ok(folder) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        for entry in Dir::read_from(&folder)?.flatten() {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." || entry.file_type() == FileType::Symlink {
                continue;
            } else if !on_the_way.contains(&name) {
                self.grant(&folder, entry.file_name(), access)?;
            } else if !hidden.contains(&path.join(name).as_path()) {
                self.grant_around(hidden, &path.join(name), access)?;
            }
        }
        Ok(())
    }

    /// Grants `access` to `path` in `folder`. A path that cannot be opened gets no rule, and so stays closed.
    fn grant(
        &self,
        folder: impl AsFd,
        path: impl rustix::path::Arg,
        access: BitFlags<AccessFs>,
    ) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = rustix::fs::openat(folder, path, flags, Mode::empty());
        file.map_or(Ok(()), |file| add_rule(&self.ruleset, self.abi, &file, access))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_does_not_wait_for_the_rules_of_a_controller_that_is_gone() {
        let mut gone = std::process::Command::new("true").spawn().unwrap();
        let controller = pidfd_open(rustix::process::Pid::from_child(&gone), PidfdFlags::empty());
        gone.wait().unwrap();
        let (granted, held_by_the_child) = io::pipe().unwrap();
        let ruleset = Arc::new(held_by_the_child.into());
        let rules =
            FileRules { ruleset, abi: ABI::V2, granted, controller: Some(controller.unwrap()) };
        assert_eq!(rules.wait_until_complete().unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
