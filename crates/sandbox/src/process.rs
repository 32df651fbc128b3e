use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use countersign_core::{Code, Error, IoContext, Result};

use crate::launch::Launch;
use crate::running::{Bounds, Watcher};
use crate::{Ending, Output, Policy, Running, Sandbox, Secrets, reaper};

/// How often a sandbox is set up if the machine's files keep changing meanwhile.
const MAX_STARTS: usize = 50;

/// A process to start. [`Host`](crate::Host) makes one.
pub struct Process {
    program: PathBuf,
    dir: PathBuf,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    input: Vec<u8>,
    timeout: Duration,
    idle: Option<Duration>,
    keep: usize,
    merge: bool,
    watcher: Option<Watcher>,
    confinement: Option<(Sandbox, Policy)>,
    secrets: Secrets,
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
            idle: None,
            keep: 5 << 20,
            merge: false,
            watcher: None,
            confinement: None,
            secrets: Secrets::default(),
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

    /// Takes out the variables that start with one of `prefixes`.
    pub fn without(mut self, prefixes: &[&str]) -> Self {
        self.env.retain(|name, _| {
            !prefixes.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        });
        self
    }

    /// Takes the relative and the empty entries out of `PATH`, `LD_LIBRARY_PATH` and the like.
    pub fn with_absolute_search_paths(mut self) -> Self {
        self.env.retain(|name, value| {
            if !name.as_encoded_bytes().ends_with(b"PATH") {
                return true;
            }
            *value = std::env::join_paths(
                std::env::split_paths(value).filter(|folder| folder.is_absolute()),
            )
            .unwrap_or_default();
            !value.is_empty()
        });
        self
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

    /// How long it may go without printing anything.
    pub fn idle(self, idle: Option<Duration>) -> Self {
        Self { idle, ..self }
    }

    /// How many bytes to keep of each end of each stream.
    pub fn keep(self, keep: usize) -> Self {
        Self { keep, ..self }
    }

    /// Sends its standard error into its standard output.
    pub fn merge_streams(self) -> Self {
        Self { merge: true, ..self }
    }

    /// Shows `watcher` each piece of standard output. Once the answer is complete, it gives the time
    /// that the process has left.
    pub fn until(self, watcher: impl FnMut(&[u8]) -> Option<Duration> + Send + 'static) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// What is never to be seen in its output.
    pub(crate) fn redacting(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    pub fn run(self) -> Result<Output> {
        let program = self.program.clone();
        let mut running = self.spawn()?;
        let output = running.finish();
        if output.ending == Ending::Exited(1) && !running.has_started() {
            let said = output.stdout.text() + &output.stderr.text();
            return Err(cannot_start(&program, said.trim(), said.contains("No such file")));
        }
        Ok(output)
    }

    pub fn spawn(self) -> Result<Running> {
        self.spawn_with(None)
    }

    /// Starts one of our own helpers, and gives its standard input and output to the caller.
    pub fn converse(self) -> Result<(Running, PipeWriter, PipeReader)> {
        let pipes = io::pipe().and_then(|input| Ok((input, io::pipe()?)));
        let ((its_input, input), (output, its_output)) = pipes.at("talk to", &self.program)?;
        Ok((self.spawn_with(Some((its_input, its_output)))?, input, output))
    }

    fn spawn_with(mut self, talk: Option<(PipeReader, PipeWriter)>) -> Result<Running> {
        std::fs::metadata(&self.dir).at("work in", &self.dir)?;
        let mut tries = 0;
        loop {
            tries += 1;
            let mut launch =
                Launch::plain(self.program.clone(), self.args.clone(), self.dir.clone());
            if let Some((sandbox, policy)) = &self.confinement {
                launch = launch.confined(*sandbox, policy, &Vec::from_iter(self.env.values()))?;
            }
            match self.start(launch, talk.as_ref()) {
                Ok(running) => return Ok(running),
                Err(error) if error.kind() == io::ErrorKind::Interrupted && tries < MAX_STARTS => {}
                Err(error) => {
                    let is_missing = error.kind() == io::ErrorKind::NotFound;
                    return Err(cannot_start(&self.program, &error, is_missing));
                }
            }
        }
    }

    /// Starts one of our own watchers, which outlives us and keeps its own deadlines. It has `held`
    /// open for as long as it lives, and so keeps any lock on that file. Its errors go to `log`.
    pub fn detach(self, held: File, log: Option<File>) -> Result<()> {
        assert!(self.confinement.is_none(), "a contained process is never detached");
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).env_clear().envs(&self.env);
        command.stdin(held).stdout(Stdio::null()).stderr(log.map_or_else(Stdio::null, Stdio::from));
        // SAFETY: it makes only system calls.
        unsafe { command.pre_exec(reaper::stand_alone) };
        let mut child =
            command.spawn().map_err(|error| cannot_start(&self.program, error, false))?;
        thread::spawn(move || drop(child.wait()));
        Ok(())
    }

    /// The input and the watcher are taken only if it succeeds.
    fn start(
        &mut self,
        launch: Launch,
        talk: Option<&(PipeReader, PipeWriter)>,
    ) -> io::Result<Running> {
        let Launch { program, args, dir, confine, mut escort } = launch;
        let (lifeline_end, lifeline) = io::pipe()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = (!self.merge).then(io::pipe).transpose()?.unzip();
        let stderr_end = stderr_end.map_or_else(|| stdout_end.try_clone(), Ok)?;
        let mut command = Command::new(program);
        command.args(args).current_dir(dir).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).stdout(stdout_end).stderr(stderr_end);
        if let Some((input, output)) = talk {
            command.stdin(input.try_clone()?).stdout(output.try_clone()?);
        }
        // SAFETY: both calls make only system calls, on data that was prepared before the fork.
        unsafe {
            command
                .pre_exec(move || reaper::split(lifeline_end.as_raw_fd()).and_then(|()| confine()))
        };
        let mut child = command.spawn()?;
        drop(command);
        if let Err(error) = escort.iter_mut().try_for_each(|escort| escort.attend()) {
            drop(lifeline);
            child.wait()?;
            return Err(error);
        }
        let input = std::mem::take(&mut self.input);
        if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
            // A process is free not to read its input.
            thread::spawn(move || drop(stdin.write_all(&input)));
        }
        let limits = Bounds {
            timeout: self.timeout,
            idle: self.idle,
            keep: self.keep,
            secrets: std::mem::take(&mut self.secrets),
        };
        let running = Running::new(child, lifeline, (stdout, stderr), self.watcher.take(), limits);
        Ok(running.escorted(escort))
    }
}

fn cannot_start(program: &Path, why: impl std::fmt::Display, is_missing: bool) -> Error {
    let hint = match is_missing {
        true => {
            "Check that it, and any interpreter it names, exists. If the sandbox hides it, grant it with `read`."
        }
        false => "Check that it is executable. If the sandbox hides it, grant it with `read`.",
    };
    Error::new(Code::CommandCannotRun, format!("cannot start {}: {why}", program.display()), hint)
}
