//! Starts short processes one after another, each for the price of one `posix_spawn`.
//!
//! It is for a small helper of ours that was itself started as a [`Process`](crate::Process).
//! The children inherit that helper's sandbox, and its reaper ends them if it dies.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::reaper;

/// How often to look at a child whose end cannot be waited for.
const TICK: Duration = Duration::from_millis(5);
/// A pipe that nobody can write any more holds no more than this many reads.
const LAST_READS: usize = 64;

/// A child of a helper that is already contained. Its standard output and error are one stream.
pub struct ShortProcess {
    child: Child,
    output: Option<PipeReader>,
    /// A descriptor that becomes readable when the child ends, where the system has those.
    exit_fd: Option<OwnedFd>,
    /// When the child is to be killed, once it has been told to stop.
    kill_at: Option<Instant>,
}

/// Why [`ShortProcess::poll_once`] has returned.
pub enum PollResult {
    /// The child has ended with this code, or with 128 plus a signal's number. Nothing that it started is left.
    Exit(i32),
    /// The other descriptor can be read.
    OtherIsReadable,
    /// The child is still running.
    Nothing,
}

impl ShortProcess {
    /// Prepares the helper, once: it inherits its children's orphans, and they cannot look into it.
    pub fn prepare() -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{DumpableBehavior, getpid};
            rustix::process::set_child_subreaper(Some(getpid()))?;
            rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        }
        Ok(())
    }

    /// Starts `command` in a process group of its own, with no input.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (output, end) = io::pipe()?;
        command.stdin(Stdio::null()).stderr(end.try_clone()?).stdout(end).process_group(0);
        let child = command.spawn()?;
        #[cfg(target_os = "linux")]
        let exit_fd = rustix::process::pidfd_open(
            Pid::from_child(&child),
            rustix::process::PidfdFlags::empty(),
        );
        #[cfg(not(target_os = "linux"))]
        let exit_fd = Err::<OwnedFd, ()>(());
        Ok(Self { child, output: Some(output), exit_fd: exit_fd.ok(), kill_at: None })
    }

    /// Sends SIGTERM now, and SIGKILL after `grace`.
    pub fn stop(&mut self, grace: Duration) {
        if self.kill_at.is_none() {
            self.signal(Signal::TERM);
            self.kill_at = Some(Instant::now() + grace);
        }
    }

    fn signal(&self, signal: Signal) {
        // The group may be empty already.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// Waits for at most `timeout`, and hands what the child has printed to `on_output`.
    pub fn poll_once(
        &mut self,
        timeout: Duration,
        other: Option<BorrowedFd>,
        buffer: &mut [u8],
        on_output: &mut impl FnMut(&[u8]),
    ) -> io::Result<PollResult> {
        let mut timeout = if self.exit_fd.is_some() { timeout } else { timeout.min(TICK) };
        if let Some(kill_at) = self.kill_at {
            timeout = timeout.min(kill_at.saturating_duration_since(Instant::now()).max(TICK));
            if Instant::now() >= kill_at {
                self.child.kill()?;
            }
        }
        let watched =
            [self.exit_fd.as_ref().map(AsFd::as_fd), self.output.as_ref().map(AsFd::as_fd), other];
        let [has_ended, has_printed, is_other_readable] = poll_readable(watched, timeout)?;
        if has_printed {
            self.read(buffer, on_output);
        }
        let status =
            if has_ended || self.exit_fd.is_none() { self.child.try_wait()? } else { None };
        let Some(status) = status else {
            return Ok(if is_other_readable {
                PollResult::OtherIsReadable
            } else {
                PollResult::Nothing
            });
        };
        self.signal(Signal::KILL);
        reaper::kill_orphans();
        for _ in 0..LAST_READS {
            let Some(output) = &self.output else { break };
            if poll_readable([Some(output.as_fd())], Duration::ZERO)? == [false] {
                break;
            }
            self.read(buffer, on_output);
        }
        Ok(PollResult::Exit(
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(125),
        ))
    }

    fn read(&mut self, buffer: &mut [u8], on_output: &mut impl FnMut(&[u8])) {
        match self.output.as_mut().map(|output| output.read(buffer)) {
            Some(Ok(length @ 1..)) => on_output(&buffer[..length]),
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => self.output = None,
        }
    }
}

/// Which of the descriptors can be read, once one can or `timeout` is over.
fn poll_readable<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    timeout: Duration,
) -> io::Result<[bool; N]> {
    let mut polled: Vec<_> =
        fds.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let timeout = Timespec::try_from(timeout.min(Duration::from_secs(3600))).unwrap_or_default();
    match poll(&mut polled, Some(&timeout)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut answers = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && answers.next() == Some(true)))
}
