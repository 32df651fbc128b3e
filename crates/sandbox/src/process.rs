//! Describes a process, and starts it behind a [reaper] and inside its sandbox.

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
use tracing::debug;

use crate::backend::Sandbox;
use crate::confine::confine;
use crate::launch::Launch;
#[cfg(target_os = "linux")]
use crate::linux::vfork::PreparedCommand;
use crate::lists::LISTS;
use crate::network::proxy::Proxy;
use crate::policy::Policy;
use crate::reaper;
use crate::running::{AnswerWatcher, Ending, Output, RunLimits, Running};
use crate::secrets::Secrets;
use crate::temporary::ShortTemporary;
use crate::variables::Variables;

/// How often a sandbox is set up if the machine's files keep changing meanwhile.
const MAX_STARTS: usize = 50;
const HINT_IF_MISSING: &str = "Check that it, and any interpreter it names, exists. If the sandbox hides it, grant it with `read`.";
const HINT_IF_PRESENT: &str =
    "Check that it is executable. If the sandbox hides it, grant it with `read`.";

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
    merges_streams: bool,
    output_file: Option<File>,
    watcher: Option<AnswerWatcher>,
    confinement: Option<(Sandbox, Policy)>,
    secrets: Secrets,
    temporary: Option<ShortTemporary>,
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
            merges_streams: false,
            output_file: None,
            watcher: None,
            confinement: None,
            secrets: Secrets::default(),
            temporary: None,
        }
    }

    pub(crate) fn confined(self, sandbox: Sandbox, policy: Policy) -> Self {
        Self { confinement: Some((sandbox, policy)), ..self }
    }

    pub(crate) fn with_program(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    /// Has `folder` removed when the process has ended.
    pub(crate) fn owning(self, folder: ShortTemporary) -> Self {
        Self { temporary: Some(folder), ..self }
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
        mut self,
        pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        for (name, value) in pairs {
            self = self.env(name, value);
        }
        self
    }

    /// Takes out the variables that start with one of `prefixes`.
    pub fn without(mut self, prefixes: &[&str]) -> Self {
        self.env.retain(|name, _| {
            !prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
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

    /// The value that the process has been given for a variable.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Sets what is written to the process's standard input, which is then closed.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Sets the folder in which the process starts. That grants it nothing.
    pub fn starting_in(self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..self }
    }

    /// Sets how long the process may run. The default is ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        // Further than this, a deadline could overflow the clock.
        Self { timeout: timeout.min(Duration::from_secs(u32::MAX.into())), ..self }
    }

    /// Sets how long the process may go without printing anything.
    pub fn idle(self, idle: Option<Duration>) -> Self {
        Self { idle, ..self }
    }

    /// Sets how many bytes to keep of each end of each stream.
    pub fn keep(self, keep: usize) -> Self {
        Self { keep, ..self }
    }

    /// Sends the process's standard error into its standard output.
    pub fn merge_streams(self) -> Self {
        Self { merges_streams: true, ..self }
    }

    /// Sends the process's standard output into `file`, whole and with nothing redacted.
    pub fn output_to(self, file: File) -> Self {
        Self { output_file: Some(file), ..self }
    }

    /// Shows `watcher` each piece of standard output. Once the answer is complete, it returns the time
    /// that the process has left.
    pub fn until(self, watcher: impl FnMut(&[u8]) -> Option<Duration> + Send + 'static) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// Sets what is never to be seen in the process's output.
    pub(crate) fn redacting(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// Runs the process to its end. An exit code other than 0 is no error.
    pub fn run(self) -> Result<Output> {
        let program = self.program.clone();
        let mut running = self.spawn()?;
        let output = running.finish();
        // Bubblewrap exits with 1 when it cannot start the command.
        if output.ending == Ending::Exited(1) && !running.has_started() {
            let message = output.stdout.text() + &output.stderr.text();
            let hint =
                if message.contains("No such file") { HINT_IF_MISSING } else { HINT_IF_PRESENT };
            return Err(cannot_start(&program, message.trim(), hint));
        }
        Ok(output)
    }

    /// Starts the process, and leaves waiting for it to the caller.
    pub fn spawn(self) -> Result<Running> {
        self.spawn_with(None)
    }

    /// Starts the process, and gives its standard input and output to the caller.
    pub fn converse(self) -> Result<(Running, PipeWriter, PipeReader)> {
        let (its_input, input) = io::pipe().at("talk to", &self.program)?;
        let (output, its_output) = io::pipe().at("talk to", &self.program)?;
        Ok((self.spawn_with(Some((its_input, its_output)))?, input, output))
    }

    /// Starts the process, with `pipes` as its standard input and output if they are given.
    fn spawn_with(mut self, pipes: Option<(PipeReader, PipeWriter)>) -> Result<Running> {
        std::fs::metadata(&self.dir).at("work in", &self.dir)?;
        let proxy = self.start_proxy().at("start the proxy for", &self.program)?;
        if let Some((sandbox, policy)) = &self.confinement {
            debug!(program = %self.program.display(), dir = %self.dir.display(), ?sandbox, network = ?policy.network, write = ?policy.write, read = ?policy.read, hidden = policy.hidden.len() + policy.secret.len(), "starting a contained process");
        }
        let mut tries = 0;
        loop {
            tries += 1;
            let mut launch =
                Launch::plain(self.program.clone(), self.args.clone(), self.dir.clone());
            if let Some((sandbox, policy)) = &self.confinement {
                launch = confine(launch, *sandbox, policy, &Vec::from_iter(self.env.values()))?;
            }
            match self.start(launch, pipes.as_ref()) {
                Ok(running) => return Ok(running.behind(proxy)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted && tries < MAX_STARTS => {
                    debug!(tries, %error, "setting up the sandbox again");
                }
                Err(error) => {
                    let hint = if error.kind() == io::ErrorKind::NotFound {
                        HINT_IF_MISSING
                    } else {
                        HINT_IF_PRESENT
                    };
                    return Err(cannot_start(&self.program, &error, hint));
                }
            }
        }
    }

    /// Starts the proxy that the policy asks for, and points the process at it. The proxy follows
    /// the variables by which the process would have chosen a proxy of the user's.
    fn start_proxy(&mut self) -> io::Result<Option<Proxy>> {
        let Some((_, policy)) = &mut self.confinement else { return Ok(None) };
        let Some(rules) = policy.proxy.clone() else { return Ok(None) };
        let proxy =
            Proxy::start(rules, policy.network.ports().to_vec(), Variables(self.env.clone()))?;
        policy.network = policy.network.clone().with_ports([proxy.port()]);
        for name in &LISTS.proxies {
            self.env.remove(OsStr::new(name));
        }
        for (name, value) in proxy.variables() {
            self.env.insert(name.into(), value.into());
        }
        Ok(Some(proxy))
    }

    /// Starts one of our own watchers, which outlives us and keeps its own deadlines. It has `held`
    /// open for as long as it lives, and so keeps any lock on that file. Its errors go to `log`.
    pub fn detach(self, held: File, log: Option<File>) -> Result<()> {
        assert!(self.confinement.is_none(), "a contained process is never detached");
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).env_clear().envs(&self.env);
        command.stdin(held).stdout(Stdio::null()).stderr(log.map_or_else(Stdio::null, Stdio::from));
        // SAFETY: it makes only system calls.
        unsafe { command.pre_exec(reaper::start_new_session) };
        let mut child =
            command.spawn().map_err(|error| cannot_start(&self.program, error, HINT_IF_PRESENT))?;
        thread::spawn(move || drop(child.wait()));
        Ok(())
    }

    /// Makes one try at starting. The input and the watcher are used up only if it succeeds.
    fn start(
        &mut self,
        launch: Launch,
        pipes: Option<&(PipeReader, PipeWriter)>,
    ) -> io::Result<Running> {
        let Launch { program, args, dir, before_exec, mut guard } = launch;
        let (lifeline_end, lifeline) = io::pipe()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = if self.merges_streams {
            (None, stdout_end.try_clone()?)
        } else {
            let (stderr, stderr_end) = io::pipe()?;
            (Some(stderr), stderr_end)
        };
        let mut command = Command::new(&program);
        command.args(&args).current_dir(dir).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).stdout(stdout_end).stderr(stderr_end);
        if let Some(file) = &self.output_file {
            command.stdout(file.try_clone()?);
        }
        if let Some((input, output)) = pipes {
            command.stdin(input.try_clone()?).stdout(output.try_clone()?);
        }
        // This step never returns unless it fails, so it takes the place of the one that follows.
        #[cfg(target_os = "linux")]
        if self.confinement.is_none() && program.is_absolute() {
            let mut prepared =
                PreparedCommand::new(&program, &args, &self.env, reaper::become_child)?;
            let lifeline_end = lifeline_end.as_raw_fd();
            // SAFETY: it makes only system calls, on data that was prepared before the fork.
            unsafe { command.pre_exec(move || reaper::reap(&mut prepared, lifeline_end)) };
        }
        // SAFETY: both calls make only system calls, on data that was prepared before the fork.
        unsafe {
            command.pre_exec(move || {
                reaper::fork_reaper(lifeline_end.as_raw_fd()).and_then(|()| before_exec())
            })
        };
        let mut child = command.spawn()?;
        // The command holds our copies of the ends of the pipes that belong to the child.
        drop(command);
        if let Some(guard) = &mut guard
            && let Err(error) = guard.after_spawn()
        {
            drop(lifeline);
            child.wait()?;
            return Err(error);
        }
        let input = std::mem::take(&mut self.input);
        if let Some(mut stdin) = child.stdin.take()
            && !input.is_empty()
        {
            // A process is free not to read its input.
            thread::spawn(move || drop(stdin.write_all(&input)));
        }
        let limits = RunLimits {
            timeout: self.timeout,
            idle: self.idle,
            keep: self.keep,
            secrets: std::mem::take(&mut self.secrets),
        };
        let running = Running::new(child, lifeline, (stdout, stderr), self.watcher.take(), limits);
        Ok(running.holding(guard, self.temporary.take()))
    }
}

fn cannot_start(program: &Path, why: impl std::fmt::Display, hint: &str) -> Error {
    Error::new(Code::CommandCannotRun, format!("cannot start {}: {why}", program.display()), hint)
}
