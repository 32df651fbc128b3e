//! Detached jobs. Each has a private folder and a watcher, which holds the lock on `job.json` for
//! as long as it lives. So a job is running exactly while that file is locked, and to wait for the
//! job is to wait for the lock.

mod watcher;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use countersign_core::text::{document, excerpt, list};
use countersign_core::{Code, Error, FORMAT, IoContext, KEY_VARIABLE, Result, RunId};
use countersign_files::{private_dir, write_atomically};
use countersign_ledger::ids_in;
use serde::{Deserialize, Serialize};

use crate::ids::new_id;
use crate::session::Environment;

pub use self::watcher::watch;

/// The binary's hidden command that calls [`watch`].
pub const WATCH_COMMAND: &str = "watch-job";

const ORDER: &str = "job.json";
const INPUT: &str = "input";
const END: &str = "end.json";
const RESULT: &str = "result";
const LOG: &str = "stderr.log";
/// Its presence tells the watcher to end the job.
const REAP: &str = "reap";
/// Longer than a watcher takes to end a process that ignores SIGTERM.
const REAP_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobState {
    Running,
    Done,
    Failed,
    Timeout,
    DiedWithoutResult,
    NeverStarted,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub argv: Vec<String>,
    pub workdir: PathBuf,
    pub label: Option<String>,
    pub hard_secs: u64,
    pub idle_secs: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    v: u32,
    result_bytes: usize,
    #[serde(flatten)]
    order: Order,
}

#[derive(Serialize, Deserialize)]
pub struct End {
    pub state: JobState,
    pub exit_code: Option<i32>,
    pub detail: Option<String>,
}

#[derive(Serialize)]
pub struct JobStatus {
    pub id: RunId,
    #[serde(flatten)]
    pub end: End,
    pub label: Option<String>,
    pub argv: Vec<String>,
    pub dir: PathBuf,
}

impl End {
    fn of(state: JobState, detail: impl ToString) -> Self {
        Self { state, exit_code: None, detail: Some(detail.to_string()) }
    }

    fn publish(&self, dir: &Path) -> Result<()> {
        write_atomically(&dir.join(END), document(self).as_bytes())
    }
}

fn read_order(dir: &Path) -> Result<Stored> {
    let path = dir.join(ORDER);
    serde_json::from_slice(&fs::read(&path).at("read", &path)?).map_err(|error| {
        Error::invalid(
            format!("{} is damaged: {error}", path.display()),
            "Remove that job's folder.",
        )
    })
}

pub struct Jobs<'a>(pub &'a Environment);

impl Jobs<'_> {
    pub fn dir(&self, id: &RunId) -> PathBuf {
        self.0.jobs_dir.join(id.as_str())
    }

    /// The job gets our environment, but for the key. It is not contained.
    pub fn start(&self, id: Option<RunId>, order: Order, input: &[u8]) -> Result<JobStatus> {
        self.launch(id, order, input, None)
    }

    /// For a command of our own, which is a controller and so gets the key too.
    pub fn start_own(&self, order: Order) -> Result<JobStatus> {
        self.launch(None, order, &[], self.0.host.var(KEY_VARIABLE))
    }

    fn launch(
        &self,
        id: Option<RunId>,
        order: Order,
        input: &[u8],
        key: Option<&OsStr>,
    ) -> Result<JobStatus> {
        let (host, id) = (&self.0.host, id.map_or_else(new_id, Ok)?);
        let program = order.argv.first().map_or("", String::as_str);
        let found = host.find(program, &order.workdir);
        let stored = Stored { v: FORMAT, result_bytes: self.0.limits.reply_bytes, order };
        let (dir, text) = (self.dir(&id), document(&stored));
        if host.holds_key(text.as_bytes()) || host.holds_key(input) {
            return Err(countersign_core::registry::key_requested("the job"));
        }
        private_dir(&dir)?;
        // It gets its name only when it is whole and locked.
        let staged = dir.join("job.new");
        let write = || {
            fs::write(&staged, text)?;
            let lock = File::open(&staged)?;
            lock.lock()?;
            if !input.is_empty() {
                fs::write(dir.join(INPUT), input)?;
            }
            fs::rename(&staged, dir.join(ORDER)).map(|()| lock)
        };
        let lock = write().at("write in", &dir)?;
        let started = found.and_then(|_| {
            let watcher = host.users_own(&own_program()?, &dir).args([WATCH_COMMAND]).args([&dir]);
            watcher
                .envs(key.map(|key| (KEY_VARIABLE, key)))
                .detach(lock.try_clone().at("lock", &dir)?, None)
        });
        let end = match started {
            Ok(()) => End { state: JobState::Running, exit_code: None, detail: None },
            Err(error) => {
                let end = End::of(JobState::NeverStarted, error);
                end.publish(&dir).map(|()| end)?
            }
        };
        Ok(JobStatus { id, end, label: stored.order.label, argv: stored.order.argv, dir })
    }

    /// The latest first.
    pub fn all(&self) -> impl Iterator<Item = JobStatus> {
        self.ids().filter_map(|id| self.status(&id).ok())
    }

    fn ids(&self) -> impl Iterator<Item = RunId> + use<> {
        ids_in(&self.0.jobs_dir)
    }

    pub fn ended(&self) -> impl Iterator<Item = PathBuf> {
        self.all().filter(|job| job.end.state != JobState::Running).map(|job| job.dir)
    }

    /// `name` is a job's id, or the start of only one.
    pub fn find(&self, name: &str) -> Result<RunId> {
        if let Some(id) = name.parse().ok().filter(|id| self.dir(id).exists()) {
            return Ok(id);
        }
        let mut found: Vec<_> =
            self.ids().filter(|id| !name.is_empty() && id.as_str().starts_with(name)).collect();
        let message = match found.len() {
            0 => format!("there is no job `{name}`"),
            1 => return Ok(found.remove(0)),
            _ => format!("`{name}` could be {}", list(found, 5)),
        };
        Err(Error::new(Code::NoSuchJob, message, "`countersign jobs list` shows the jobs."))
    }

    pub fn status(&self, id: &RunId) -> Result<JobStatus> {
        let dir = self.dir(id);
        let Order { label, argv, .. } = read_order(&dir)?.order;
        // The lock first: a watcher publishes its end before it lets go.
        let is_watched = File::open(dir.join(ORDER)).at("open", &dir)?.try_lock_shared().is_err();
        let end = fs::read(dir.join(END)).ok().and_then(|end| serde_json::from_slice(&end).ok());
        let end = end.unwrap_or_else(|| match is_watched {
            true => End { state: JobState::Running, exit_code: None, detail: None },
            false => End::of(JobState::DiedWithoutResult, "its watcher died, which ended it"),
        });
        Ok(JobStatus { id: id.clone(), end, label, argv, dir })
    }

    /// Returns as soon as all of them have ended, or else after `limit`.
    pub fn wait(&self, ids: &[RunId], limit: Duration) -> Result<Vec<JobStatus>> {
        let (sender, ends) = mpsc::channel();
        let paths: Vec<_> = ids.iter().map(|id| self.dir(id).join(ORDER)).collect();
        std::thread::spawn(move || {
            // A file that cannot be opened is reported by `status`.
            paths.iter().for_each(|path| drop(File::open(path).and_then(|it| it.lock_shared())));
            let _ = sender.send(());
        });
        let _ = ends.recv_timeout(limit);
        ids.iter().map(|id| self.status(id)).collect()
    }

    /// Ends those that still run, with all that they started. The others stay as they are.
    pub fn reap(&self, ids: &[RunId]) -> Result<Vec<JobStatus>> {
        for id in ids {
            if self.status(id)?.end.state == JobState::Running {
                fs::write(self.dir(id).join(REAP), "").at("write in", &self.dir(id))?;
            }
        }
        self.wait(ids, REAP_WAIT)
    }

    /// The end of what it wrote to its standard error.
    pub fn last_words(&self, id: &RunId) -> Option<String> {
        Some(excerpt(&String::from_utf8_lossy(&fs::read(self.dir(id).join(LOG)).ok()?), 600))
    }

    /// What it printed, if it is done.
    pub fn result(&self, job: &JobStatus) -> Result<Option<Vec<u8>>> {
        let path = job.dir.join(RESULT);
        (job.end.state == JobState::Done).then(|| fs::read(&path).at("read", &path)).transpose()
    }
}

/// The running binary, which is also every job's watcher.
pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().at("find", Path::new("the countersign program"))
}
