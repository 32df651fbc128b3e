//! The bubblewrap back end.

mod mounts;
mod ports;
mod watch;

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use countersign_core::{Code, Error, Result};
use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::io::FdFlags;

use self::watch::Watch;
use super::{seccomp, since};
use crate::launch::Launch;
use crate::{Host, Network, Policy, Sandbox};

const ALWAYS: [&str; 6] = [
    "--die-with-parent",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-cgroup-try",
    "--cap-drop",
    "ALL",
];

/// AppArmor and containers often forbid what it needs, so it is tried, once.
pub(crate) fn detect(host: &Host) -> Result<Sandbox, String> {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    static TRIED: OnceLock<Result<(), String>> = OnceLock::new();
    let found = host.find("bwrap", Path::new("/")).map_err(|error| error.message)?;
    let sandbox = Sandbox::Bubblewrap(PROGRAM.get_or_init(|| found));
    TRIED.get_or_init(|| sandbox.trial(host)).clone().map(|()| sandbox)
}

pub(crate) fn gaps() -> Vec<String> {
    let late = "a hidden file, or a socket outside /run and /tmp, that is made or replaced while a process runs can be reached";
    let scoped = "a process that has the network can reach abstract sockets, such as X11's";
    [late].into_iter().chain(scope().is_none().then_some(scoped)).map(String::from).collect()
}

/// Abstract sockets belong to the network, so only Landlock can hide them. This ruleset does not
/// govern files, and so still lets bubblewrap mount.
fn scope() -> Option<OwnedFd> {
    super::abi().ok().filter(|abi| *abi >= since::SCOPES)?;
    Ruleset::default().scope(Scope::AbstractUnixSocket).ok()?.create().ok()?.into()
}

pub(crate) fn wrap(
    command: Launch,
    program: &Path,
    policy: &Policy,
    values: &[&OsString],
) -> Result<Launch> {
    let failed = |why: String| {
        Error::new(
            Code::NoSandbox,
            format!("cannot set up the sandbox: {why}"),
            "Check the grants.",
        )
    };
    let seen =
        |path: &Path| policy.stage.as_ref().map_or(path.to_owned(), |stage| stage.seen(path));
    let named = [command.program.clone(), crate::real_path(&command.program)].map(OsString::from);
    let named: Vec<&OsString> =
        named.iter().chain(&command.args).chain(values.iter().copied()).collect();
    let (mut args, hidden_sockets) = mounts::arguments(policy, &named);
    args.extend(ALWAYS.map(OsString::from));
    args.extend(["--chdir".into(), seen(&command.dir).into()]);
    args.extend((policy.network != Network::Open).then(|| "--unshare-net".into()));

    let (ports, network) = match &policy.network {
        Network::Ports(ports) => (ports.clone(), Network::Off),
        other => (Vec::new(), other.clone()),
    };
    let filter =
        seccomp::filter(&Policy { network, ..policy.clone() }, u32::MAX, true).map_err(failed)?;
    let (inherited, watch) =
        Watch::new(&filter, ports, hidden_sockets).map_err(|error| failed(error.to_string()))?;
    for (option, fd) in &inherited {
        args.extend([option.into(), fd.as_raw_fd().to_string().into()]);
    }
    let scope = scope().filter(|_| policy.network == Network::Open);
    let confine = move || {
        inherited.iter().try_for_each(|(_, fd)| rustix::io::fcntl_setfd(fd, FdFlags::empty()))?;
        scope.iter().try_for_each(|ruleset| {
            rustix::thread::set_no_new_privs(true)?;
            super::restrict(ruleset)
        })
    };
    let command =
        Launch { program: seen(&command.program), ..command }.behind(program.to_owned(), args);
    // Bubblewrap itself is not contained, and a relative LD_LIBRARY_PATH must not lead to the copy.
    Ok(Launch {
        dir: "/".into(),
        confine: Box::new(confine),
        escort: Some(Box::new(watch)),
        ..command
    })
}
