//! Compiles a policy to a Landlock ruleset.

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

use super::since;
use crate::{Network, Policy};

/// The rest of `/dev` is hidden: it has the disks, and the user's terminals.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// How long a child waits for its rules.
const PATIENCE: Timespec = Timespec { tv_sec: 120, tv_nsec: 0 };

/// Its paths are granted by a thread, while the child makes its namespaces.
pub(super) struct Rules {
    ruleset: Arc<OwnedFd>,
    abi: ABI,
    /// Gets the thread's error number, or 0.
    granted: PipeReader,
    /// The child holds that pipe open itself, so only this tells it that we have been killed.
    controller: Option<OwnedFd>,
}

impl Rules {
    pub(super) fn new(policy: &Policy, version: u32) -> Result<Self, Box<dyn Error>> {
        let abi = ABI::from(version as i32);
        let (ruleset, (granted, mut tell)) =
            (Arc::new(without_paths(policy, version)?), io::pipe()?);
        let (grants, policy) = (Grants { ruleset: Arc::clone(&ruleset), abi }, policy.clone());
        let granting = thread::Builder::new().spawn(move || {
            let error = grants.all(&policy).err().map(|it| it.raw_os_error().unwrap_or(libc::EIO));
            tell.write_all(&error.unwrap_or(0).to_ne_bytes())
        })?;
        let controller = pidfd_open(getpid(), PidfdFlags::empty()).ok();
        if controller.is_none() {
            granting.join().map_err(|_| "the paths were not granted")??;
        }
        Ok(Self { ruleset, abi, granted, controller })
    }

    /// Makes `path` writable. It runs after a fork, and so must not allocate.
    pub(super) fn add_own(&self, path: &CStr) -> io::Result<()> {
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        add(&self.ruleset, self.abi, &file, writing(self.abi))
    }

    /// Waits for the last rule. It runs after a fork, and so must not allocate.
    pub(super) fn whole(&self) -> io::Result<&OwnedFd> {
        if let Some(controller) = &self.controller {
            let mut either = [self.granted.as_fd(), controller.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut either, Some(&PATIENCE)))?;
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

fn without_paths(policy: &Policy, version: u32) -> Result<OwnedFd, Box<dyn Error>> {
    let all = AccessFs::from_all(ABI::from(version as i32));
    let tcp = AccessNet::BindTcp | AccessNet::ConnectTcp;
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if matches!(policy.network, Network::Ports(_)) {
        ruleset = ruleset.handle_access(tcp)?;
    }
    if version >= since::SCOPES {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    let mut ruleset = ruleset.create()?;
    if let Network::Ports(ports) = &policy.network {
        for port in ports {
            (&mut ruleset).add_rule(NetPort::new(*port, tcp))?;
        }
    }
    Ok(Option::from(ruleset).ok_or("Landlock made no ruleset")?)
}

fn writing(abi: ABI) -> BitFlags<AccessFs> {
    AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

/// A link gets no rule: its target has one, or is hidden.
fn add(ruleset: &OwnedFd, abi: ABI, file: &OwnedFd, access: BitFlags<AccessFs>) -> io::Result<()> {
    /// The kernel's `landlock_path_beneath_attr`: the rights, and the file that gets them.
    #[repr(C, packed)]
    struct Rule(u64, RawFd);
    const PATH_BENEATH: u32 = 1;

    let access = match FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode) {
        FileType::Directory => access,
        FileType::Symlink => return Ok(()),
        _ => access & AccessFs::from_file(abi),
    };
    let (ruleset, rule) = (ruleset.as_raw_fd(), Rule(access.bits(), file.as_raw_fd()));
    // SAFETY: both descriptors are live, and the kernel only reads the rule.
    match unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

struct Grants {
    ruleset: Arc<OwnedFd>,
    abi: ABI,
}

impl Grants {
    fn all(&self, policy: &Policy) -> io::Result<()> {
        let hidden = policy.hidden.iter().chain(&policy.secret).filter(|path| path.exists());
        let hidden: Vec<&Path> = hidden.map(AsRef::as_ref).chain([Path::new("/dev")]).collect();
        // Many tools list the folders above their own, so names stay visible everywhere.
        self.grant(CWD, "/", AccessFs::ReadDir.into())?;
        let (read, write) = (AccessFs::ReadFile | AccessFs::Execute, writing(self.abi));
        self.grant_around(&hidden, Path::new("/"), read)?;
        for (paths, access) in [
            (&policy.read, read),
            (&policy.write, write),
            (&policy.sockets, AccessFs::ResolveUnix.into()),
        ] {
            paths.iter().try_for_each(|path| self.grant_around(&hidden, path, access))?;
        }
        DEVICES.iter().try_for_each(|device| self.grant(CWD, *device, write))
    }

    /// A rule covers all that is beneath it. So where something `hidden` lies beneath `path`,
    /// the rules go on the siblings of each folder on the way down to it.
    fn grant_around(
        &self,
        hidden: &[&Path],
        path: &Path,
        access: BitFlags<AccessFs>,
    ) -> io::Result<()> {
        let on_the_way: Vec<&OsStr> =
            hidden.iter().filter_map(|it| it.strip_prefix(path).ok()?.iter().next()).collect();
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

    /// A path that is gone gets no rule.
    fn grant(
        &self,
        folder: impl AsFd,
        path: impl rustix::path::Arg,
        access: BitFlags<AccessFs>,
    ) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = rustix::fs::openat(folder, path, flags, Mode::empty());
        file.map_or(Ok(()), |file| add(&self.ruleset, self.abi, &file, access))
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
        let rules = Rules { ruleset, abi: ABI::V2, granted, controller: Some(controller.unwrap()) };
        assert_eq!(rules.whole().unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
