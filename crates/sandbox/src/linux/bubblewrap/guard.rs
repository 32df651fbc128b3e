//! Follows one start of bubblewrap through the pipes that it is given.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::MemfdFlags;

use crate::launch::BackendGuard;
use crate::linux::ports::PortForwarder;

/// How long to wait for bubblewrap to make its mounts.
const MOUNT_WAIT: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// Holds the command back until its ports are forwarded, and finds out whether it ever started.
pub(super) struct BubblewrapGuard {
    /// The pipe on which bubblewrap reports, with one JSON object to a line.
    status: BufReader<PipeReader>,
    /// The command waits until this is closed.
    hold: Option<PipeWriter>,
    ports: Vec<u16>,
    /// Other programs' sockets, each of which gets a mount over it.
    hidden_sockets: Vec<PathBuf>,
    /// The forwarding lasts for as long as this is kept.
    forwarder: Option<PortForwarder>,
}

impl BubblewrapGuard {
    /// Makes the guard, and the descriptors that bubblewrap inherits, each with the option that names it.
    pub(super) fn new(
        filter: &[seccompiler::sock_filter],
        ports: Vec<u16>,
        hidden_sockets: Vec<PathBuf>,
    ) -> io::Result<(Vec<(&'static str, OwnedFd)>, Self)> {
        let (status, status_end) = io::pipe()?;
        let (hold_end, hold) = io::pipe()?;
        let bytes = filter.iter().flat_map(|instruction| {
            [
                &instruction.code.to_ne_bytes()[..],
                &[instruction.jt, instruction.jf],
                &instruction.k.to_ne_bytes(),
            ]
            .concat()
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
                forwarder: None,
            },
        ))
    }

    fn forward_ports(&mut self) -> io::Result<()> {
        if self.ports.is_empty() {
            return Ok(());
        }
        let mut first_line = String::new();
        self.status.read_line(&mut first_line)?;
        // If bubblewrap has failed, it reports no child, and there is nothing to forward to.
        let report: serde_json::Value = serde_json::from_str(&first_line).unwrap_or_default();
        if let Some(pid) = report["child-pid"].as_u64() {
            self.forwarder = Some(PortForwarder::into_process(pid, &self.ports)?);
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

impl BackendGuard for BubblewrapGuard {
    fn after_spawn(&mut self) -> io::Result<()> {
        let forwarded = self.forward_ports();
        // If the ports cannot be forwarded, the command stays held until it is ended.
        let hold = if forwarded.is_ok() { self.hold.take() } else { None };
        if self.hidden_sockets.is_empty() {
            return forwarded;
        }
        let has_failed = match &hold {
            Some(hold) => ends_before_the_command(hold)?,
            None => true,
        };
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
