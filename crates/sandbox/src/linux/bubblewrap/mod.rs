//! The bubblewrap back end.

mod mounts;
mod ports;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use countersign_core::{Code, Error, Result};
use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::fs::MemfdFlags;
use rustix::io::FdFlags;

use self::ports::Forwarder;
use super::{seccomp, since};
use crate::launch::{Escort, Launch};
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
    let mut args = mounts::arguments(policy, &named);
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
        Watch::new(&filter, ports).map_err(|error| failed(error.to_string()))?;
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

struct Watch {
    status: BufReader<PipeReader>,
    /// The command waits until this is closed.
    hold: Option<PipeWriter>,
    ports: Vec<u16>,
    _forwarder: Option<Forwarder>,
}

impl Watch {
    /// Also gives the descriptors that bubblewrap gets, each with the option that names it.
    fn new(
        filter: &[seccompiler::sock_filter],
        ports: Vec<u16>,
    ) -> io::Result<(Vec<(&'static str, OwnedFd)>, Self)> {
        let ((status, status_end), (hold_end, hold)) = (io::pipe()?, io::pipe()?);
        let bytes = filter.iter().flat_map(|it| {
            [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat()
        });
        let program = File::from(rustix::fs::memfd_create(c"seccomp", MemfdFlags::CLOEXEC)?);
        program.write_all_at(&bytes.collect::<Vec<u8>>(), 0)?;
        let inherited = vec![
            ("--json-status-fd", status_end.into()),
            ("--block-fd", hold_end.into()),
            ("--add-seccomp-fd", program.into()),
        ];
        Ok((
            inherited,
            Self { status: BufReader::new(status), hold: Some(hold), ports, _forwarder: None },
        ))
    }
}

impl Escort for Watch {
    fn attend(&mut self) -> io::Result<()> {
        if !self.ports.is_empty() {
            let mut first = String::new();
            self.status.read_line(&mut first)?;
            let first: serde_json::Value = serde_json::from_str(&first).unwrap_or_default();
            self._forwarder = first["child-pid"]
                .as_u64()
                .map(|pid| Forwarder::start(pid, &self.ports))
                .transpose()?;
        }
        self.hold = None;
        Ok(())
    }

    fn has_started(&mut self) -> bool {
        let mut status = String::new();
        self.status.read_to_string(&mut status).is_ok() && status.contains("\"exit-code\"")
    }
}
