//! Detached jobs. Each has a private folder and a watcher, which holds the lock on `job.json` for
//! as long as it lives. So a job is running exactly while that file is locked, and to wait for the
//! job is to wait for the lock. No process id is ever trusted.

mod files;
mod watcher;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use countersign_core::registry::key_requested;
use countersign_core::text::{excerpt, list, try_document};
use countersign_core::{Code, Error, FORMAT, IoContext, KEY_VARIABLE, Result, RunId};
use countersign_files::{FileLock, private_dir};
use countersign_ledger::ids_in;
use schemars::JsonSchema;
use serde::Serialize;

use self::files::{INPUT, LOG, ORDER, REAP, RESULT, StoredOrder};
use crate::environment::Environment;
use crate::ids::new_id;

pub use self::files::{JobEnd, JobState, Order};
pub use self::watcher::watch;

/// The binary's hidden command that calls [`watch`].
pub const WATCH_COMMAND: &str = "watch-job";

/// Longer than a watcher takes to end a process that ignores SIGTERM.
const REAP_WAIT: Duration = Duration::from_secs(15);

/// A job, and where it stands.
#[derive(Serialize, JsonSchema)]
pub struct JobStatus {
    pub id: RunId,
    #[serde(flatten)]
    pub end: JobEnd,
    pub label: Option<String>,
    pub argv: Vec<String>,
    pub dir: PathBuf,
}

/// The jobs in an environment's jobs folder.
pub struct Jobs<'a>(pub &'a Environment);

impl Jobs<'_> {
    pub fn dir(&self, id: &RunId) -> PathBuf {
        self.0.jobs_dir.join(id.as_str())
    }

    /// Starts a job, which gets our environment but for the key. It is not contained.
    pub fn start(&self, id: Option<RunId>, order: Order, input: &[u8]) -> Result<JobStatus> {
        self.launch(id, order, input, None)
    }

    /// Starts a command of our own, which is a controller and so gets the key too.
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
        let host = &self.0.host;
        let id = match id {
            Some(id) => id,
            None => new_id()?,
        };
        let dir = self.dir(&id);
        let stored = StoredOrder { v: FORMAT, result_bytes: self.0.limits.reply_bytes, order };
        let text = try_document(&stored)?;
        if host.holds_key(text.as_bytes()) || host.holds_key(input) {
            return Err(key_requested("the job"));
        }
        private_dir(&dir)?;
        let lock = write_locked_order(&dir, &text, input)?;
        let end = match self.start_watcher(&stored.order, &dir, &lock, key) {
            Ok(()) => JobEnd::RUNNING,
            Err(error) => {
                let end = JobEnd::new(JobState::NeverStarted, error);
                end.publish(&dir)?;
                end
            }
        };
        Ok(JobStatus { id, end, label: stored.order.label, argv: stored.order.argv, dir })
    }

    /// Detaches the watcher, which inherits `lock`.
    fn start_watcher(
        &self,
        order: &Order,
        dir: &Path,
        lock: &FileLock,
        key: Option<&OsStr>,
    ) -> Result<()> {
        let host = &self.0.host;
        // A program that is missing is reported at once, and not by the watcher.
        host.find(order.program(), &order.workdir)?;
        host.users_own(&own_program()?, dir)
            .args([WATCH_COMMAND])
            .args([dir])
            .envs(key.map(|key| (KEY_VARIABLE, key)))
            .detach(lock.file().try_clone().at("lock", dir)?, None)
    }

    /// The jobs whose folders can be read, the latest first.
    pub fn all(&self) -> impl Iterator<Item = JobStatus> {
        self.ids().filter_map(|id| {
            let status = self.status(&id);
            status.inspect_err(|error| tracing::debug!(%id, ?error.code, "job not listed")).ok()
        })
    }

    fn ids(&self) -> impl Iterator<Item = RunId> + use<> {
        ids_in(&self.0.jobs_dir)
    }

    /// The folders of the jobs that no longer run.
    pub fn ended(&self) -> impl Iterator<Item = PathBuf> {
        self.all().filter(|job| job.end.state != JobState::Running).map(|job| job.dir)
    }

    /// The job whose id is `name`, or the only one whose id starts with it.
    pub fn find(&self, name: &str) -> Result<RunId> {
        if let Ok(id) = name.parse()
            && self.dir(&id).exists()
        {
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
        let Order { label, argv, .. } = StoredOrder::read(&dir)?.order;
        // The lock is looked at first, since a watcher publishes its end before it lets go.
        let is_watched = FileLock::is_held(&dir.join(ORDER))?;
        let end = match JobEnd::read(&dir) {
            Some(end) => end,
            None if is_watched => JobEnd::RUNNING,
            None => JobEnd::new(JobState::DiedWithoutResult, "its watcher died, which ended it"),
        };
        Ok(JobStatus { id: id.clone(), end, label, argv, dir })
    }

    /// Waits until all the jobs have ended, or `limit` has passed.
    pub fn wait(&self, ids: &[RunId], limit: Duration) -> Result<Vec<JobStatus>> {
        let (sender, ends) = mpsc::channel();
        let paths: Vec<_> = ids.iter().map(|id| self.dir(id).join(ORDER)).collect();
        std::thread::spawn(move || {
            for path in paths {
                // A file that cannot be opened is reported by `status`.
                let _ = FileLock::for_reading(&path);
            }
            // Nobody listens once the limit has passed.
            let _ = sender.send(());
        });
        if ends.recv_timeout(limit).is_err() {
            tracing::debug!(jobs = ids.len(), ?limit, "not all jobs ended in time");
        }
        ids.iter().map(|id| self.status(id)).collect()
    }

    /// Ends the jobs that still run, with all that they started. The others stay as they are.
    pub fn reap(&self, ids: &[RunId]) -> Result<Vec<JobStatus>> {
        for id in ids {
            if self.status(id)?.end.state == JobState::Running {
                fs::write(self.dir(id).join(REAP), "").at("write in", &self.dir(id))?;
            }
        }
        self.wait(ids, REAP_WAIT)
    }

    /// An excerpt of the job's standard error, if it wrote any.
    pub fn last_words(&self, id: &RunId) -> Option<String> {
        Some(excerpt(&String::from_utf8_lossy(&fs::read(self.dir(id).join(LOG)).ok()?), 600))
    }

    /// The job's standard output, if it is done.
    pub fn result(&self, job: &JobStatus) -> Result<Option<Vec<u8>>> {
        if job.end.state != JobState::Done {
            return Ok(None);
        }
        let path = job.dir.join(RESULT);
        fs::read(&path).map(Some).at("read", &path)
    }
}

/// Writes a job's order and input, and returns the order's lock. The order gets its name only
/// when it is whole and locked, so that nobody takes a new job for a dead one.
fn write_locked_order(dir: &Path, order: &str, input: &[u8]) -> Result<FileLock> {
    let staged = dir.join("job.new");
    fs::write(&staged, order).at("write in", dir)?;
    let lock = FileLock::for_writing(&staged)?;
    if !input.is_empty() {
        fs::write(dir.join(INPUT), input).at("write in", dir)?;
    }
    fs::rename(&staged, dir.join(ORDER)).at("write in", dir)?;
    Ok(lock)
}

/// The running binary, which is also every job's watcher.
pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().at("find", Path::new("the countersign program"))
}
