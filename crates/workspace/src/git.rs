//! Runs git, and reads the records that it prints.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use countersign_core::{Code, Error, Oid, Result, text};
use countersign_sandbox::{Host, Output, Process};
use tracing::debug;

use crate::git_version::GitVersion;

/// No listing or batch of files that we ask git for is this large.
const MAX_OUTPUT_BYTES: usize = 1 << 31;

/// Settings under which git starts no other program and does no housekeeping.
const INERT_SETTINGS: [&str; 6] =
    ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0"];

/// The variables through which git finds the user's configuration and repository.
const USER_VARIABLES: [&str; 6] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CEILING_DIRECTORIES",
    "SUDO_UID",
];

/// The git program.
#[derive(Clone)]
pub struct Git {
    host: Host,
    program: PathBuf,
}

impl Git {
    /// Finds git on the user's `PATH`, and refuses one that is too old.
    pub fn find(host: &Host) -> Result<Self> {
        let git = Self::find_any_version(host)?;
        git.ensure_version(GitVersion::OLDEST, "Countersign")?;
        Ok(git)
    }

    /// Finds git on the user's `PATH`, for a caller that only asks where a repository is.
    pub fn find_any_version(host: &Host) -> Result<Self> {
        Ok(Self { host: host.clone(), program: host.find("git", Path::new("/"))? })
    }

    /// The program's version, or `None` if it does not give one in the usual words.
    pub fn version(&self) -> Result<Option<GitVersion>> {
        // A process finds the same git many times, and asks it once.
        static KNOWN: OnceLock<(PathBuf, Option<GitVersion>)> = OnceLock::new();
        if let Some((_, version)) = KNOWN.get().filter(|(program, _)| *program == self.program) {
            return Ok(*version);
        }
        let process = self.host.trusted(&self.program, Path::new("/"), &USER_VARIABLES);
        let printed = GitCommand { process, verb: String::new() }.args(["--version"]).run()?;
        let version = GitVersion::parse(&String::from_utf8_lossy(&printed));
        KNOWN.get_or_init(|| (self.program.clone(), version));
        Ok(version)
    }

    /// Refuses a git that is known to be older than `needed`. `user` names what needs that.
    pub(crate) fn ensure_version(&self, needed: GitVersion, user: &str) -> Result<()> {
        match self.version()? {
            Some(version) => version.ensure_at_least(needed, user),
            None => Ok(()),
        }
    }

    /// A command in the user's own repository, with their configuration but without their hooks.
    pub(crate) fn user(&self, dir: &Path) -> GitCommand {
        GitCommand::inert(self.host.trusted(&self.program, dir, &USER_VARIABLES))
            .env("GIT_OPTIONAL_LOCKS", "0")
    }

    /// A command as the user runs it, with their logins and their hooks, such as that of LFS.
    pub(crate) fn online(&self, dir: &Path) -> GitCommand {
        let process = self.host.users_own(&self.program, dir).env("GIT_TERMINAL_PROMPT", "0");
        GitCommand { process, verb: String::new() }
    }

    /// A command with no configuration but that of `git_dir`.
    pub(crate) fn isolated(&self, git_dir: &Path, dir: &Path) -> GitCommand {
        GitCommand::inert(self.host.trusted(&self.program, dir, &[]))
            .env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_ATTR_NOSYSTEM", "1")
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }
}

/// One git command that is being put together.
pub(crate) struct GitCommand {
    process: Process,
    /// The first argument, such as `ls-tree`. Errors and the log name only this, as the others can
    /// hold a remote's address with a login in it.
    verb: String,
}

impl GitCommand {
    fn inert(process: Process) -> Self {
        let variables =
            [("LC_ALL", "C"), ("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_REPLACE_OBJECTS", "1")];
        let process = process.args(INERT_SETTINGS).envs(variables).keep(MAX_OUTPUT_BYTES);
        Self { process, verb: String::new() }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            if self.verb.is_empty() {
                self.verb = arg.as_ref().to_string_lossy().into_owned();
            }
            self.process = self.process.args([arg]);
        }
        self
    }

    pub(crate) fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { process: self.process.env(name, value), ..self }
    }

    /// Lets the command's paths be patterns. They are otherwise taken literally, which
    /// `check-ignore` refuses.
    pub(crate) fn with_patterns(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "0")
    }

    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { process: self.process.input(input), ..self }
    }

    /// Passes `paths` to the command on its standard input, each ended by a NUL.
    pub(crate) fn input_paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(path.as_ref().as_os_str().as_bytes());
            input.push(0);
        }
        self.input(input)
    }

    /// Runs a command whose exit code is an answer, and no error.
    pub(crate) fn output(self) -> Result<Output> {
        let output = self.process.run()?;
        debug!(ending = ?output.ending, millis = output.elapsed.as_millis(), "git {}", self.verb);
        Ok(output)
    }

    /// Runs the command, which must succeed, and returns all of its standard output.
    pub(crate) fn run(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        let output = self.output()?;
        if output.succeeded() && output.stdout.total() <= MAX_OUTPUT_BYTES as u64 {
            return Ok(output.stdout.bytes().into_owned());
        }
        Err(failure(&verb, &output))
    }

    /// Runs a command that prints one object's id.
    pub(crate) fn oid(self) -> Result<Oid> {
        String::from_utf8_lossy(&self.run()?).trim().parse()
    }

    /// Runs a query, and returns its output without the last line ending, or `None` if it fails.
    pub(crate) fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        if !output.succeeded() {
            return Ok(None);
        }
        Ok(Some(output.stdout.text().trim_end_matches('\n').to_owned()))
    }

    /// Runs a command that has `-z` and prints paths.
    pub(crate) fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run()?).map(path).collect())
    }
}

/// The error for a git command that has failed.
pub(crate) fn failure(verb: &str, output: &Output) -> Error {
    let stderr = text::excerpt(&output.stderr.text(), 1500);
    let message = format!("git {verb} {}: {stderr}", output.ending);
    Error::new(Code::Git, message, "Fix what git reports, then try again.")
}

/// The NUL-ended records that a command with `-z` has printed, without the empty ones.
pub(crate) fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(0, bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
        .filter(|record| !record.is_empty())
}

/// A path as git has printed it, in whatever encoding.
pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Splits a record of the form `WORD WORD...<tab>PATH`.
pub(crate) fn fields(record: &[u8]) -> (Vec<&str>, PathBuf) {
    let tab = record.iter().position(|byte| *byte == b'\t').unwrap_or(record.len());
    let words = std::str::from_utf8(&record[..tab]).unwrap_or_default().split_whitespace();
    (words.collect(), path(record.get(tab + 1..).unwrap_or_default()))
}

/// A record for `update-index --index-info`.
pub(crate) fn index_line(mode: &str, oid: &str, file: &Path) -> PathBuf {
    path(&[format!("{mode} {oid}\t").as_bytes(), file.as_os_str().as_bytes()].concat())
}
