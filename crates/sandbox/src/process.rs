use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use countersign_core::{Code, Error, IoContext, Result};

use crate::{Captured, Policy, Sandbox, reaper};

/// How long a process may live on after it has printed its answer.
const ANSWER_GRACE: Duration = Duration::from_secs(3);
/// How long to wait for the reaper and the pipes once a process has been told to stop.
const STOP_WAIT: Duration = Duration::from_secs(10);

type Watcher = Box<dyn FnMut(&[u8]) -> bool + Send>;

/// A process to start. [`Host`](crate::Host) makes one.
pub struct Process {
    program: PathBuf,
    dir: PathBuf,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    input: Vec<u8>,
    timeout: Duration,
    keep: usize,
    merge: bool,
    watcher: Option<Watcher>,
    confinement: Option<(Sandbox, Policy)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// With this code, or with 128 and a signal's number.
    Exited(i32),
    /// It printed its answer and stayed alive, so it was ended.
    Answered,
    TimedOut(Duration),
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "exited with code {code}"),
            Self::Answered => write!(out, "was ended after its answer"),
            Self::TimedOut(limit) => write!(out, "was ended after {} s", limit.as_secs()),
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

impl Process {
    pub(crate) fn new(program: &Path, dir: &Path) -> Self {
        Self {
            program: program.to_owned(),
            dir: dir.to_owned(),
            args: Vec::new(),
            env: BTreeMap::new(),
            input: Vec::new(),
            timeout: Duration::from_secs(600),
            keep: 5 << 20,
            merge: false,
            watcher: None,
            confinement: None,
        }
    }

    pub(crate) fn confined(self, sandbox: Sandbox, policy: Policy) -> Self {
        Self { confinement: Some((sandbox, policy)), ..self }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn envs(
        self,
        pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        pairs.into_iter().fold(self, |process, (name, value)| process.env(name, value))
    }

    /// The value that it has been given for a variable.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// What to write to its standard input, which is then closed.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        // Further than this, a deadline could overflow the clock.
        Self { timeout: timeout.min(Duration::from_secs(u32::MAX.into())), ..self }
    }

    /// How many bytes to keep of each end of each stream.
    pub fn keep(self, keep: usize) -> Self {
        Self { keep, ..self }
    }

    /// Sends its standard error into its standard output.
    pub fn merge_streams(self) -> Self {
        Self { merge: true, ..self }
    }

    /// Shows `watcher` each piece of standard output. Once it says that the answer is complete,
    /// the process has a few seconds left.
    pub fn until(self, watcher: impl FnMut(&[u8]) -> bool + Send + 'static) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    pub fn run(self) -> Result<Output> {
        self.spawn().map(Running::wait)
    }

    pub fn spawn(self) -> Result<Running> {
        let confine = confiner(self.confinement.as_ref())?;
        std::fs::metadata(&self.dir).at("work in", &self.dir)?;
        let program = self.program.clone();
        self.start(confine).map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound => "Check that it, and any interpreter it names, exists.",
                _ => "Check that it is executable. If the sandbox hides it, grant it with `read`.",
            };
            let message = format!("cannot start {}: {error}", program.display());
            Error::new(Code::CommandCannotRun, message, hint)
        })
    }

    fn start(self, confine: Confiner) -> io::Result<Running> {
        let (lifeline_end, lifeline) = io::pipe()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        let stderr_end = if self.merge { stdout_end.try_clone()? } else { stderr_end };
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).stdout(stdout_end).stderr(stderr_end);
        // SAFETY: both calls make only system calls, on data that was prepared before the fork.
        unsafe {
            command
                .pre_exec(move || reaper::split(lifeline_end.as_raw_fd()).and_then(|()| confine()))
        };
        let started = Instant::now();
        let mut child = command.spawn()?;
        drop(command);

        let (sender, messages) = mpsc::channel();
        if let Some(mut stdin) = child.stdin.take().filter(|_| !self.input.is_empty()) {
            // A process is free not to read its input.
            thread::spawn(move || drop(stdin.write_all(&self.input)));
        }
        let stdout = drain(stdout, self.keep, self.watcher, sender.clone());
        let stderr = drain(stderr, self.keep, None, sender.clone());
        thread::spawn(move || {
            let status = child.wait().ok();
            let code =
                status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?)));
            drop(sender.send(Message::Exited(code.unwrap_or(125))));
        });
        let (lifeline, timeout) = (Some(lifeline), self.timeout);
        Ok(Running { lifeline, messages, stdout, stderr, started, timeout, code: None })
    }
}

type Confiner = Box<dyn Fn() -> io::Result<()> + Send + Sync>;

fn confiner(confinement: Option<&(Sandbox, Policy)>) -> Result<Confiner> {
    match confinement {
        None | Some((Sandbox::None, _)) => Ok(Box::new(|| Ok(()))),
        #[cfg(target_os = "linux")]
        Some((Sandbox::Landlock { abi, namespaces }, policy)) => {
            let compiled = crate::linux::Compiled::new(policy, *abi, *namespaces)?;
            Ok(Box::new(move || compiled.enter()))
        }
        #[cfg(not(target_os = "linux"))]
        Some(_) => Err(Error::new(Code::NoSandbox, "Landlock needs Linux", "Pass --no-sandbox.")),
    }
}

enum Message {
    Answered,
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
            if watcher.take_if(|watcher| watcher(piece)).is_some() {
                drop(sender.send(Message::Answered));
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
    timeout: Duration,
    code: Option<i32>,
}

impl Running {
    /// Whether it ends within `patience`.
    pub fn ends_within(&mut self, patience: Duration) -> bool {
        if let Ok(Message::Exited(code)) = self.messages.recv_timeout(patience) {
            self.code = Some(code);
        }
        self.code.is_some()
    }

    pub fn wait(mut self) -> Output {
        let mut deadline = self.started + self.timeout;
        let mut cut_short = Ending::TimedOut(self.timeout);
        while self.code.is_none() {
            match self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Message::Exited(code)) => self.code = Some(code),
                Ok(Message::Answered) => {
                    deadline = deadline.min(Instant::now() + ANSWER_GRACE);
                    cut_short = Ending::Answered;
                }
                Err(_) => break,
            }
        }
        let ending = self.code.map_or(cut_short, Ending::Exited);
        self.stop();
        let take = |stream: &Mutex<Captured>| {
            let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
            std::mem::take(&mut *stream)
        };
        let (stdout, stderr) = (take(&self.stdout), take(&self.stderr));
        Output { ending, stdout, stderr, elapsed: self.started.elapsed() }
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
