//! A process that has been started, its deadlines, and the output that it leaves.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use tracing::debug;

use crate::capture::Captured;
use crate::launch::BackendGuard;
use crate::network::proxy::Proxy;
use crate::secrets::Secrets;
use crate::temporary::ShortTemporary;

/// How long a process may live on after it has printed its answer.
pub const ANSWER_GRACE: Duration = Duration::from_secs(3);
/// How long to wait for the reaper and the pipes once a process has been told to stop.
const STOP_WAIT: Duration = Duration::from_secs(10);
/// How often to look whether a process has fallen silent, or is no longer wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Is shown each piece of standard output. Once the answer is complete, it returns the time that
/// the process has left.
pub(crate) type AnswerWatcher = Box<dyn FnMut(&[u8]) -> Option<Duration> + Send>;

/// The bounds on one process's time and output.
pub(crate) struct RunLimits {
    pub(crate) timeout: Duration,
    /// How long the process may go without printing anything.
    pub(crate) idle: Option<Duration>,
    /// How many bytes to keep of each end of each stream.
    pub(crate) keep: usize,
    pub(crate) secrets: Secrets,
}

/// How a process came to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The process exited with this code, or with 128 plus a signal's number.
    Exited(i32),
    /// The process printed its answer and stayed alive, so it was ended.
    Answered,
    TimedOut(Duration),
    /// The process printed nothing for this long.
    Silent(Duration),
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "exited with code {code}"),
            Self::Answered => write!(out, "was ended after its answer"),
            Self::TimedOut(limit) => write!(out, "was ended after {} s", limit.as_secs()),
            Self::Silent(limit) => write!(out, "was ended after {} s of silence", limit.as_secs()),
        }
    }
}

/// What a process has left once it has ended, with known credentials redacted.
#[derive(Debug)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Captured,
    pub stderr: Captured,
    pub elapsed: Duration,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

/// What the threads that follow a process report.
enum ThreadMessage {
    /// The answer is complete, and the process has this much time left.
    Answered(Duration),
    Exited(i32),
}

/// Reads `pipe` to its end in a new thread. The thread holds `sender` until then, so the channel
/// closes only when all output has been read.
fn capture_in_thread(
    mut pipe: impl Read + Send + 'static,
    keep: usize,
    mut watcher: Option<AnswerWatcher>,
    sender: Sender<ThreadMessage>,
) -> Arc<Mutex<Captured>> {
    let captured = Arc::new(Mutex::new(Captured::new(keep)));
    let shared = Arc::clone(&captured);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let piece = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => break,
                Ok(length) => &buffer[..length],
            };
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(piece);
            if let Some(grace) = watcher.as_mut().and_then(|watcher| watcher(piece)) {
                watcher = None;
                drop(sender.send(ThreadMessage::Answered(grace)));
            }
        }
    });
    captured
}

/// A process that is running. Dropping it ends the process and all that it started.
pub struct Running {
    /// Closing this pipe has the reaper end the process.
    lifeline: Option<PipeWriter>,
    messages: Receiver<ThreadMessage>,
    stdout: Arc<Mutex<Captured>>,
    stderr: Arc<Mutex<Captured>>,
    started: Instant,
    limits: RunLimits,
    /// The exit code, once it is known.
    code: Option<i32>,
    guard: Option<Box<dyn BackendGuard>>,
    temporary: Option<ShortTemporary>,
    proxy: Option<Proxy>,
}

impl Running {
    pub(crate) fn new(
        mut reaper: Child,
        lifeline: PipeWriter,
        (stdout, stderr): (PipeReader, Option<PipeReader>),
        watcher: Option<AnswerWatcher>,
        limits: RunLimits,
    ) -> Self {
        let (sender, messages) = mpsc::channel();
        let stdout = capture_in_thread(stdout, limits.keep, watcher, sender.clone());
        let stderr = stderr
            .map(|pipe| capture_in_thread(pipe, limits.keep, None, sender.clone()))
            .unwrap_or_default();
        thread::spawn(move || {
            let status = reaper.wait().ok();
            let code =
                status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?)));
            drop(sender.send(ThreadMessage::Exited(code.unwrap_or(125))));
        });
        Self {
            lifeline: Some(lifeline),
            messages,
            stdout,
            stderr,
            started: Instant::now(),
            limits,
            code: None,
            guard: None,
            temporary: None,
            proxy: None,
        }
    }

    /// Keeps what must last as long as the process does.
    pub(crate) fn holding(
        mut self,
        guard: Option<Box<dyn BackendGuard>>,
        temporary: Option<ShortTemporary>,
    ) -> Self {
        self.guard = guard;
        self.temporary = temporary;
        self
    }

    /// Keeps the process's proxy open for as long as the process runs.
    pub(crate) fn behind(mut self, proxy: Option<Proxy>) -> Self {
        self.proxy = proxy;
        self
    }

    /// Whether the back end's launcher got as far as the command.
    pub(crate) fn has_started(&mut self) -> bool {
        self.guard.as_mut().is_none_or(|guard| guard.has_started())
    }

    /// Whether the process ends within `timeout`.
    pub fn ends_within(&mut self, timeout: Duration) -> bool {
        if let Ok(ThreadMessage::Exited(code)) = self.messages.recv_timeout(timeout) {
            self.code = Some(code);
        }
        self.code.is_some()
    }

    /// Waits until the process ends or a deadline passes, and ends all that it started.
    pub fn finish(&mut self) -> Output {
        self.finish_unless(None)
    }

    /// Like [`finish`](Self::finish), but once `is_unwanted` says so, the process is ended as if its
    /// time were up.
    pub fn finish_unless(&mut self, is_unwanted: Option<&dyn Fn() -> bool>) -> Output {
        let ending = self.wait(is_unwanted);
        if !matches!(ending, Ending::Exited(_)) {
            debug!(?ending, "ending a process that has not exited");
        }
        self.stop();
        let take = |stream: &Mutex<Captured>| {
            let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
            std::mem::take(&mut *stream).redacted(&self.limits.secrets)
        };
        let stdout = take(&self.stdout);
        let stderr = take(&self.stderr);
        Output { ending, stdout, stderr, elapsed: self.started.elapsed() }
    }

    /// Waits until the process has exited or is to be ended.
    fn wait(&mut self, is_unwanted: Option<&dyn Fn() -> bool>) -> Ending {
        let mut deadline = self.started + self.limits.timeout;
        let mut ending_at_deadline = Ending::TimedOut(self.limits.timeout);
        let mut idle_limit = self.limits.idle;
        let mut bytes_seen = 0;
        let mut last_printed = self.started;
        loop {
            if let Some(code) = self.code {
                return Ending::Exited(code);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let must_poll = (idle_limit.is_some() || is_unwanted.is_some()) && left > POLL_INTERVAL;
            match self.messages.recv_timeout(if must_poll { POLL_INTERVAL } else { left }) {
                Ok(ThreadMessage::Exited(code)) => self.code = Some(code),
                Ok(ThreadMessage::Answered(grace)) => {
                    deadline = deadline.min(Instant::now() + grace);
                    ending_at_deadline = Ending::Answered;
                    idle_limit = None;
                }
                Err(RecvTimeoutError::Timeout) if must_poll => {
                    let bytes = self.bytes_printed();
                    if bytes != bytes_seen {
                        bytes_seen = bytes;
                        last_printed = Instant::now();
                    }
                    if let Some(limit) = idle_limit
                        && last_printed.elapsed() >= limit
                    {
                        return Ending::Silent(limit);
                    }
                    if is_unwanted.is_some_and(|is_unwanted| is_unwanted()) {
                        return Ending::TimedOut(self.started.elapsed());
                    }
                }
                Err(_) => return ending_at_deadline,
            }
        }
    }

    fn bytes_printed(&self) -> u64 {
        let streams = [&self.stdout, &self.stderr].into_iter();
        streams.map(|stream| stream.lock().unwrap_or_else(PoisonError::into_inner).total()).sum()
    }

    /// Returns once the reaper has gone and both pipes are read to their end.
    fn stop(&mut self) {
        let Some(lifeline) = self.lifeline.take() else { return };
        drop(lifeline);
        let deadline = Instant::now() + STOP_WAIT;
        loop {
            match self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(_) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    debug!("gave up waiting for a stopped process to close its output");
                    return;
                }
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
