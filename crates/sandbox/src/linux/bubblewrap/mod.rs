//! The bubblewrap back end: a file system made of [mounts], new namespaces, and a seccomp filter.

mod guard;
mod layout;
mod mounts;
mod project_mount;

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use countersign_core::Result;
use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::io::FdFlags;

use self::guard::BubblewrapGuard;
use super::kernel::{landlock_version, restrict_self, setup_failed, since};
use super::seccomp::{self, Loopback};
use crate::launch::Launch;
use crate::links::real_path;
use crate::policy::{Network, Policy};

/// The options that every process gets, whatever its policy.
const FIXED_OPTIONS: [&str; 6] = [
    "--die-with-parent",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-cgroup-try",
    "--cap-drop",
    "ALL",
];

/// What this back end leaves open here, in words for a receipt.
pub(crate) fn gaps() -> Vec<String> {
    let mut gaps = vec![
        "a hidden file, or a socket outside /run and /tmp, that is made or replaced while a process runs can be reached",
    ];
    if abstract_socket_ruleset().is_none() {
        gaps.push("a process that has the network can reach abstract sockets, such as X11's");
    }
    gaps.into_iter().map(String::from).collect()
}

/// Abstract sockets belong to the network, so only Landlock can hide them. This ruleset does not
/// govern files, and so still lets bubblewrap mount. `None` means that the kernel cannot do it.
fn abstract_socket_ruleset() -> Option<OwnedFd> {
    if landlock_version().ok()? < since::SCOPES {
        return None;
    }
    Ruleset::default().scope(Scope::AbstractUnixSocket).ok()?.create().ok()?.into()
}

/// Puts `command` behind the bubblewrap `program`. `env_values` are the values of its variables.
pub(crate) fn wrap(
    command: Launch,
    program: &Path,
    policy: &Policy,
    env_values: &[&OsString],
) -> Result<Launch> {
    let seen = |path: &Path| match &policy.project_mount {
        Some(project_mount) => project_mount.seen(path),
        None => path.to_owned(),
    };
    let program_paths = [command.program.clone(), real_path(&command.program)].map(OsString::from);
    let words: Vec<&OsString> =
        program_paths.iter().chain(&command.args).chain(env_values.iter().copied()).collect();
    let (mut args, hidden_sockets) = layout::arguments(policy, &words);
    args.extend(FIXED_OPTIONS.map(OsString::from));
    args.extend(["--chdir".into(), seen(&command.dir).into()]);
    if policy.network != Network::Open {
        args.push("--unshare-net".into());
    }

    // The mounts do all that the newest Landlock would, so the filter need not stand in for it.
    let filter = seccomp::filter(policy, u32::MAX, Loopback::Private).map_err(setup_failed)?;
    let ports = policy.network.ports().to_vec();
    let (inherited, guard) =
        BubblewrapGuard::new(&filter, ports, hidden_sockets).map_err(setup_failed)?;
    for (option, fd) in &inherited {
        args.extend([option.into(), fd.as_raw_fd().to_string().into()]);
    }
    let ruleset = if policy.network == Network::Open { abstract_socket_ruleset() } else { None };
    let before_exec = move || {
        for (_, fd) in &inherited {
            rustix::io::fcntl_setfd(fd, FdFlags::empty())?;
        }
        if let Some(ruleset) = &ruleset {
            rustix::thread::set_no_new_privs(true)?;
            restrict_self(ruleset)?;
        }
        Ok(())
    };
    let command =
        Launch { program: seen(&command.program), ..command }.behind(program.to_owned(), args);
    // Bubblewrap itself is not contained, and a relative LD_LIBRARY_PATH must not lead to the copy.
    Ok(Launch {
        dir: "/".into(),
        before_exec: Box::new(before_exec),
        guard: Some(Box::new(guard)),
        ..command
    })
}
