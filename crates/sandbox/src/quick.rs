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

/// One child. Its standard output and error are one stream.
pub struct Quick {
    child: Child,
    output: Option<PipeReader>,
    exit: Option<OwnedFd>,
    /// Once it has been told to stop: when it is killed.
    doom: Option<Instant>,
}

/// Why [`Quick::follow`] has returned.
pub enum Heard {
    /// With this code, or with 128 and a signal's number. Nothing that it started is left.
    Exit(i32),
    /// The other descriptor can be read.
    Other,
    Nothing,
}

impl Quick {
    /// Call it once. The helper inherits its children's orphans, and they cannot look into it.
    pub fn prepare() -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{DumpableBehavior, getpid};
            rustix::process::set_child_subreaper(Some(getpid()))?;
            rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        }
        Ok(())
    }

    pub fn start(mut command: Command) -> io::Result<Self> {
        let (output, end) = io::pipe()?;
        command.stdin(Stdio::null()).stderr(end.try_clone()?).stdout(end).process_group(0);
        let child = command.spawn()?;
        #[cfg(target_os = "linux")]
        let exit = rustix::process::pidfd_open(
            Pid::from_child(&child),
            rustix::process::PidfdFlags::empty(),
        );
        #[cfg(not(target_os = "linux"))]
        let exit = Err::<OwnedFd, ()>(());
        Ok(Self { child, output: Some(output), exit: exit.ok(), doom: None })
    }

    /// Sends SIGTERM now, and SIGKILL after `grace`.
    pub fn stop(&mut self, grace: Duration) {
        if self.doom.is_none() {
            self.signal(Signal::TERM);
            self.doom = Some(Instant::now() + grace);
        }
    }

    fn signal(&self, signal: Signal) {
        // The group may be empty already.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// Waits for at most `patience`, and hands what the child has printed to `printed`.
    pub fn follow(
        &mut self,
        patience: Duration,
        other: Option<BorrowedFd>,
        buffer: &mut [u8],
        printed: &mut impl FnMut(&[u8]),
    ) -> io::Result<Heard> {
        let mut patience = if self.exit.is_some() { patience } else { patience.min(TICK) };
        if let Some(doom) = self.doom {
            patience = patience.min(doom.saturating_duration_since(Instant::now()).max(TICK));
            if Instant::now() >= doom {
                self.child.kill()?;
            }
        }
        let watched =
            [self.exit.as_ref().map(AsFd::as_fd), self.output.as_ref().map(AsFd::as_fd), other];
        let [has_ended, has_printed, other] = ready(watched, patience)?;
        if has_printed {
            self.read(buffer, printed);
        }
        let status = if has_ended || self.exit.is_none() { self.child.try_wait()? } else { None };
        let Some(status) = status else {
            return Ok(if other { Heard::Other } else { Heard::Nothing });
        };
        self.signal(Signal::KILL);
        reaper::kill_orphans();
        for _ in 0..LAST_READS {
            let Some(output) = &self.output else { break };
            if ready([Some(output.as_fd())], Duration::ZERO)? == [false] {
                break;
            }
            self.read(buffer, printed);
        }
        Ok(Heard::Exit(status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(125)))
    }

    fn read(&mut self, buffer: &mut [u8], printed: &mut impl FnMut(&[u8])) {
        match self.output.as_mut().map(|output| output.read(buffer)) {
            Some(Ok(length @ 1..)) => printed(&buffer[..length]),
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => self.output = None,
        }
    }
}

/// Which of the descriptors can be read, once one can or `patience` is over.
fn ready<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    patience: Duration,
) -> io::Result<[bool; N]> {
    let mut polled: Vec<_> =
        fds.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let patience = Timespec::try_from(patience.min(Duration::from_secs(3600))).unwrap_or_default();
    match poll(&mut polled, Some(&patience)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut answers = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && answers.next() == Some(true)))
}
