//! Follows one start of bubblewrap through the pipes that it is given.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::MemfdFlags;

use super::ports::Forwarder;
use crate::launch::BackendGuard;

/// How long to wait for bubblewrap to make its mounts.
const MOUNT_WAIT: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

pub(super) struct Watch {
    status: BufReader<PipeReader>,
    /// The command waits until this is closed.
    hold: Option<PipeWriter>,
    ports: Vec<u16>,
    /// Other programs' sockets, each of which gets a mount over it.
    hidden_sockets: Vec<PathBuf>,
    _forwarder: Option<Forwarder>,
}

impl Watch {
    /// Also gives the descriptors that bubblewrap gets, each with the option that names it.
    pub(super) fn new(
        filter: &[seccompiler::sock_filter],
        ports: Vec<u16>,
        hidden_sockets: Vec<PathBuf>,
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
            Self {
                status: BufReader::new(status),
                hold: Some(hold),
                ports,
                hidden_sockets,
                _forwarder: None,
            },
        ))
    }

    fn forward_ports(&mut self) -> io::Result<()> {
        if !self.ports.is_empty() {
            let mut first = String::new();
            self.status.read_line(&mut first)?;
            let first: serde_json::Value = serde_json::from_str(&first).unwrap_or_default();
            self._forwarder = first["child-pid"]
                .as_u64()
                .map(|pid| Forwarder::start(pid, &self.ports))
                .transpose()?;
        }
        Ok(())
    }
}

/// Lets the command start, and says whether bubblewrap ended before that. Once its mounts are
/// made, it reads one byte from `hold` and closes its end.
fn ends_before_the_command(mut hold: &PipeWriter) -> io::Result<bool> {
    if hold.write_all(&[0]).is_err() {
        return Ok(true);
    }
    let mut closed = [PollFd::new(&hold, PollFlags::empty())];
    let is_closed = rustix::io::retry_on_intr(|| poll(&mut closed, Some(&MOUNT_WAIT)))? > 0;
    Ok(is_closed && rustix::io::ioctl_fionread(hold)? > 0)
}

impl BackendGuard for Watch {
    fn attend(&mut self) -> io::Result<()> {
        let forwarded = self.forward_ports();
        // If the ports cannot be forwarded, the command stays held until it is ended.
        let hold = self.hold.take_if(|_| forwarded.is_ok());
        if self.hidden_sockets.is_empty() {
            return forwarded;
        }
        let has_failed = hold.as_ref().map_or(Ok(true), ends_before_the_command)?;
        // A socket that is removed meanwhile, as Slurm's are with each job, cannot be mounted over.
        if has_failed && self.hidden_sockets.iter().any(|socket| !socket.exists()) {
            let why = "sockets were removed while the sandbox was set up";
            return Err(io::Error::new(io::ErrorKind::Interrupted, why));
        }
        forwarded
    }

    fn has_started(&mut self) -> bool {
        let mut status = String::new();
        self.status.read_to_string(&mut status).is_ok() && status.contains("\"exit-code\"")
    }
}
