//! Compiles a policy to a Landlock ruleset.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::since;
use crate::{Network, Policy};

/// The rest of `/dev` is hidden: it has the disks, and the user's terminals.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub(super) fn ruleset(policy: &Policy, version: u32) -> Result<OwnedFd, String> {
    let ruleset = build(policy, version).map_err(|error| error.to_string())?;
    Option::from(ruleset).ok_or_else(|| "Landlock made no ruleset".to_owned())
}

fn build(policy: &Policy, version: u32) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(version as i32);
    let (all, tcp) = (AccessFs::from_all(abi), AccessNet::BindTcp | AccessNet::ConnectTcp);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if matches!(policy.network, Network::Ports(_)) {
        ruleset = ruleset.handle_access(tcp)?;
    }
    if version >= since::SCOPES {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    let devices = PathBuf::from("/dev");
    let hidden = policy.hidden.iter().chain(&policy.secret).chain([&devices]);
    let hidden = hidden.filter(|path| path.exists()).map(PathBuf::as_path).collect();
    let mut rules = Rules { ruleset: ruleset.create()?, abi, hidden };

    // Many tools list the folders above their own, so names stay visible everywhere.
    rules.grant(Path::new("/"), AccessFs::ReadDir.into())?;
    let read = AccessFs::ReadFile | AccessFs::Execute;
    let write = writing(abi);
    rules.grant_around_hidden(Path::new("/"), read)?;
    for (paths, access) in [
        (&policy.read, read),
        (&policy.write, write),
        (&policy.sockets, AccessFs::ResolveUnix.into()),
    ] {
        paths.iter().try_for_each(|path| rules.grant_around_hidden(path, access))?;
    }
    DEVICES.iter().try_for_each(|device| rules.grant(Path::new(device), write))?;
    if let Network::Ports(ports) = &policy.network {
        for port in ports {
            (&mut rules.ruleset).add_rule(NetPort::new(*port, tcp))?;
        }
    }
    Ok(rules.ruleset)
}

fn writing(abi: ABI) -> BitFlags<AccessFs> {
    AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

/// Makes `path` writable. It runs after a fork, and so must not allocate.
pub(super) fn add_own(ruleset: &OwnedFd, version: u32, path: &CStr) -> io::Result<()> {
    /// The kernel's `landlock_path_beneath_attr`: the rights, and the file that gets them.
    #[repr(C, packed)]
    struct Rule(u64, RawFd);
    const PATH_BENEATH: u32 = 1;

    let (abi, file) = (
        ABI::from(version as i32),
        rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?,
    );
    let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode).is_dir();
    let access = if is_folder { writing(abi) } else { AccessFs::from_file(abi) };
    let rule = Rule(access.bits(), file.as_raw_fd());
    // SAFETY: both descriptors are live, and the kernel only reads the rule.
    match unsafe {
        libc::syscall(
            libc::SYS_landlock_add_rule,
            ruleset.as_raw_fd(),
            PATH_BENEATH,
            &raw const rule,
            0,
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

struct Rules<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    hidden: Vec<&'a Path>,
}

impl Rules<'_> {
    /// A rule covers all that is beneath it. So where something hidden lies beneath `path`,
    /// the rules go on the siblings of each folder on the way down to it.
    fn grant_around_hidden(
        &mut self,
        path: &Path,
        access: BitFlags<AccessFs>,
    ) -> Result<(), RulesetError> {
        if !self.hidden.iter().any(|hidden| *hidden != path && hidden.starts_with(path)) {
            return self.grant(path, access);
        }
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            let child = entry.path();
            if !self.hidden.contains(&child.as_path()) {
                self.grant_around_hidden(&child, access)?;
            }
        }
        Ok(())
    }

    /// A path that is gone gets no rule. Nor does a link: its target has one, or is hidden.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        let access =
            match rustix::fs::fstat(&file).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
                Ok(FileType::Directory) => access,
                Ok(FileType::Symlink) | Err(_) => return Ok(()),
                Ok(_) => access & AccessFs::from_file(self.abi),
            };
        (&mut self.ruleset).add_rule(PathBeneath::new(file, access)).map(drop)
    }
}
