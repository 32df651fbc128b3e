use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, Oid, Result, text};
use countersign_sandbox::{Host, Output, Process};

/// No listing or batch of files that we ask git for is this large.
const KEEP: usize = 1 << 31;

/// Settings under which git starts no other program and does no housekeeping.
const INERT: [&str; 6] =
    ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0"];

/// The git program.
#[derive(Clone)]
pub struct Git {
    host: Host,
    program: PathBuf,
}

impl Git {
    pub fn find(host: &Host) -> Result<Self> {
        Ok(Self { host: host.clone(), program: host.find("git", Path::new("/"))? })
    }

    /// Git in the user's own repository, with their configuration.
    pub(crate) fn user(&self, dir: &Path) -> Call {
        let names = [
            "HOME",
            "XDG_CONFIG_HOME",
            "GIT_CONFIG_GLOBAL",
            "GIT_CONFIG_NOSYSTEM",
            "GIT_CEILING_DIRECTORIES",
            "SUDO_UID",
        ];
        Call::new(self.host.trusted(&self.program, dir, &names)).env("GIT_OPTIONAL_LOCKS", "0")
    }

    /// Git as the user runs it, with their logins and their hooks, such as that of LFS.
    pub(crate) fn online(&self, dir: &Path) -> Call {
        let process = self.host.users_own(&self.program, dir).env("GIT_TERMINAL_PROMPT", "0");
        Call { process, verb: String::new() }
    }

    /// Git with no configuration but that of `git_dir`.
    pub(crate) fn isolated(&self, git_dir: &Path, dir: &Path) -> Call {
        Call::new(self.host.trusted(&self.program, dir, &[]))
            .env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_ATTR_NOSYSTEM", "1")
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }
}

/// One git command.
pub(crate) struct Call {
    process: Process,
    verb: String,
}

impl Call {
    fn new(process: Process) -> Self {
        let fixed =
            [("LC_ALL", "C"), ("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_REPLACE_OBJECTS", "1")];
        Self { process: process.args(INERT).envs(fixed).keep(KEEP), verb: String::new() }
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

    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { process: self.process.input(input), ..self }
    }

    /// Feeds it `paths`, each ended by a NUL.
    pub(crate) fn paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let ended =
            paths.into_iter().map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat());
        self.input(ended.flatten().collect::<Vec<u8>>())
    }

    /// For a command whose failure is an answer.
    pub(crate) fn attempt(self) -> Result<Output> {
        self.process.run()
    }

    pub(crate) fn run(self) -> Result<Vec<u8>> {
        let output = self.process.run()?;
        if output.succeeded() && output.stdout.total() <= KEEP as u64 {
            return Ok(output.stdout.bytes().into_owned());
        }
        Err(failure(&self.verb, &output))
    }

    pub(crate) fn oid(self) -> Result<Oid> {
        String::from_utf8_lossy(&self.run()?).trim().parse()
    }

    /// Its one line of output, or `None` if it fails.
    pub(crate) fn answer(self) -> Result<Option<String>> {
        let output = self.attempt()?;
        Ok(output.succeeded().then(|| output.stdout.text().trim_end_matches('\n').to_owned()))
    }

    /// Its output as a list of paths, for a command with `-z`.
    pub(crate) fn list(self) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run()?).map(path).collect())
    }
}

pub(crate) fn failure(verb: &str, output: &Output) -> Error {
    let said = text::excerpt(&output.stderr.text(), 1500);
    let message = format!("git {verb} {}: {said}", output.ending);
    Error::new(Code::Git, message, "Mend what git reports, then try again.")
}

pub(crate) fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(0, bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
        .filter(|record| !record.is_empty())
}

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
