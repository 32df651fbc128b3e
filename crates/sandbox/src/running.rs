//! A process that has been started, and what it leaves.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::launch::BackendGuard;
use crate::{Captured, Secrets};

/// How long a process may live on after it has printed its answer.
pub const ANSWER_GRACE: Duration = Duration::from_secs(3);
/// How long to wait for the reaper and the pipes once a process has been told to stop.
const STOP_WAIT: Duration = Duration::from_secs(10);
/// How often to look whether a process has fallen silent, or is no longer wanted.
const LOOK: Duration = Duration::from_millis(50);

pub(crate) type Watcher = Box<dyn FnMut(&[u8]) -> Option<Duration> + Send>;

pub(crate) struct Bounds {
    pub(crate) timeout: Duration,
    pub(crate) idle: Option<Duration>,
    pub(crate) keep: usize,
    pub(crate) secrets: Secrets,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// With this code, or with 128 and a signal's number.
    Exited(i32),
    /// It printed its answer and stayed alive, so it was ended.
    Answered,
    TimedOut(Duration),
    /// It printed nothing for this long.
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

enum Message {
    /// With the time that it has left.
    Answered(Duration),
    Exited(i32),
}

fn drain(
    mut pipe: impl Read + Send + 'static,
    keep: usize,
    mut watcher: Option<Watcher>,
    sender: Sender<Message>,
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
                drop(sender.send(Message::Answered(grace)));
            }
        }
    });
    captured
}

/// A process that is running. Dropping it ends the process and all that it started.
pub struct Running {
    lifeline: Option<PipeWriter>,
    messages: Receiver<Message>,
    stdout: Arc<Mutex<Captured>>,
    stderr: Arc<Mutex<Captured>>,
    started: Instant,
    bounds: Bounds,
    code: Option<i32>,
    escort: Option<Box<dyn BackendGuard>>,
}

impl Running {
    pub(crate) fn new(
        mut reaper: Child,
        lifeline: PipeWriter,
        (stdout, stderr): (PipeReader, Option<PipeReader>),
        watcher: Option<Watcher>,
        bounds: Bounds,
    ) -> Self {
        let (sender, messages) = mpsc::channel();
        let stdout = drain(stdout, bounds.keep, watcher, sender.clone());
        let stderr =
            stderr.map(|pipe| drain(pipe, bounds.keep, None, sender.clone())).unwrap_or_default();
        thread::spawn(move || {
            let status = reaper.wait().ok();
            let code =
                status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?)));
            drop(sender.send(Message::Exited(code.unwrap_or(125))));
        });
        let (lifeline, started) = (Some(lifeline), Instant::now());
        Self { lifeline, messages, stdout, stderr, started, bounds, code: None, escort: None }
    }

    pub(crate) fn escorted(mut self, escort: Option<Box<dyn BackendGuard>>) -> Self {
        self.escort = escort;
        self
    }

    pub(crate) fn has_started(&mut self) -> bool {
        self.escort.as_mut().is_none_or(|escort| escort.has_started())
    }

    /// Whether it ends within `patience`.
    pub fn ends_within(&mut self, patience: Duration) -> bool {
        if let Ok(Message::Exited(code)) = self.messages.recv_timeout(patience) {
            self.code = Some(code);
        }
        self.code.is_some()
    }

    pub fn finish(&mut self) -> Output {
        self.finish_unless(None)
    }

    /// Once `is_unwanted` says so, the process is ended as if its time were up.
    pub fn finish_unless(&mut self, is_unwanted: Option<&dyn Fn() -> bool>) -> Output {
        let mut deadline = self.started + self.bounds.timeout;
        let mut cut_short = Ending::TimedOut(self.bounds.timeout);
        let (mut idle, mut heard) = (self.bounds.idle, (0, self.started));
        while self.code.is_none() {
            let left = deadline.saturating_duration_since(Instant::now());
            let looks = (idle.is_some() || is_unwanted.is_some()) && left > LOOK;
            match self.messages.recv_timeout(if looks { LOOK } else { left }) {
                Ok(Message::Exited(code)) => self.code = Some(code),
                Ok(Message::Answered(grace)) => {
                    deadline = deadline.min(Instant::now() + grace);
                    (cut_short, idle) = (Ending::Answered, None);
                }
                Err(RecvTimeoutError::Timeout) if looks => {
                    if self.printed() != heard.0 {
                        heard = (self.printed(), Instant::now());
                    }
                    if let Some(limit) = idle.filter(|limit| heard.1.elapsed() >= *limit) {
                        cut_short = Ending::Silent(limit);
                        break;
                    } else if is_unwanted.is_some_and(|is_unwanted| is_unwanted()) {
                        cut_short = Ending::TimedOut(self.started.elapsed());
                        break;
                    }
                }
                Err(_) => break,
            }
        }
        let ending = self.code.map_or(cut_short, Ending::Exited);
        self.stop();
        let take = |stream: &Mutex<Captured>| {
            let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
            std::mem::take(&mut *stream).without(&self.bounds.secrets)
        };
        let (stdout, stderr) = (take(&self.stdout), take(&self.stderr));
        Output { ending, stdout, stderr, elapsed: self.started.elapsed() }
    }

    fn printed(&self) -> u64 {
        let streams = [&self.stdout, &self.stderr].into_iter();
        streams.map(|it| it.lock().unwrap_or_else(PoisonError::into_inner).total()).sum()
    }

    /// Returns once the reaper has gone and both pipes are read to their end.
    fn stop(&mut self) {
        if self.lifeline.take().is_some() {
            let deadline = Instant::now() + STOP_WAIT;
            let left = || deadline.saturating_duration_since(Instant::now());
            while !matches!(
                self.messages.recv_timeout(left()),
                Err(RecvTimeoutError::Disconnected | RecvTimeoutError::Timeout)
            ) {}
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
