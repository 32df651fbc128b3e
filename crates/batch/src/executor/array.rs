//! The folder through which a runner and the tasks of one Slurm array talk. Slurm forgets a job
//! after minutes, so each task writes its own results.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::text::{document, tail};
use countersign_core::{Error, FORMAT, IoContext, Result};
use countersign_files::{private_dir, write_atomically};
use countersign_session::new_id;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Attempt, End, Outcome};
use crate::slot::{Order, SlotEvent, SlotSpec, line};

/// It is written last, so a folder without it was never submitted.
pub(super) const HEADER: &str = "array.json";
pub(super) const STEERING: &str = "steering.json";
const SLURM_ID: &str = "slurm-id";
const HELD: &str = "held";

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    v: u32,
    job: usize,
    tasks: usize,
    pub(super) post: SlotSpec,
}

/// What a task looks at before each shard, and while one runs.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Steering {
    pub(super) paused: bool,
    pub(super) unwanted: Vec<Attempt>,
}

pub(super) struct Array {
    pub(super) dir: PathBuf,
    pub(super) job: usize,
    pub(super) slurm_id: Option<String>,
    pub(super) tasks: Vec<Task>,
}

pub(super) struct Task {
    /// The orders that have no last news yet.
    pub(super) open: VecDeque<Attempt>,
    /// How much of its news has been read, once it has begun.
    pub(super) read: Option<u64>,
    /// Slurm had it in its queue at the last look.
    pub(super) is_waiting: bool,
    /// Since when Slurm has not been running it, and what Slurm says.
    pub(super) gone: Option<(Instant, String)>,
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at("read", path)?).map_err(|error| {
        let hint = "Cancel its Slurm job, and remove its folder: those shards will run again.";
        Error::invalid(format!("{} is damaged: {error}", path.display()), hint)
    })
}

pub(super) fn orders_of(dir: &Path, task: usize) -> Result<Vec<Order>> {
    read(&dir.join(format!("{task}.orders")))
}

pub(super) fn news_path(dir: &Path, task: usize) -> PathBuf {
    dir.join(format!("{task}.news"))
}

impl Task {
    pub(super) fn of(orders: &[Order]) -> Self {
        Self {
            open: orders.iter().map(|order| order.attempt).collect(),
            read: None,
            is_waiting: false,
            gone: None,
        }
    }

    /// The news that is new in the file. A line that is not whole yet stays for the next time.
    pub(super) fn read_news(&mut self, path: &Path) -> Vec<SlotEvent> {
        let (Ok(mut file), mut all) = (File::open(path), Vec::new()) else { return Vec::new() };
        let (read, mut bytes) = (self.read.get_or_insert(0), Vec::new());
        let mut reader = file.seek(SeekFrom::Start(*read)).ok().map(|_| BufReader::new(file));
        while reader.as_mut().is_some_and(|it| it.read_until(b'\n', &mut bytes).is_ok())
            && bytes.ends_with(b"\n")
        {
            (*read, self.is_waiting) = (*read + bytes.len() as u64, false);
            let news = serde_json::from_slice::<SlotEvent>(&std::mem::take(&mut bytes)).ok();
            if let Some(news) = news.filter(|news| self.open.front() == Some(news.attempt())) {
                self.open.pop_front_if(|_| news.is_last());
                all.push(news);
            }
        }
        all
    }
}

impl Array {
    pub(super) fn create(parent: &Path, post: &SlotSpec, bundles: &[Vec<Order>]) -> Result<Self> {
        let (dir, job) = (parent.join(new_id()?.as_str()), bundles[0][0].attempt.job);
        private_dir(&dir)?;
        for (task, orders) in bundles.iter().enumerate() {
            write_atomically(&dir.join(format!("{task}.orders")), &line(orders))?;
        }
        let header = Header { v: FORMAT, job, tasks: bundles.len(), post: post.clone() };
        write_atomically(&dir.join(HEADER), document(&header).as_bytes())?;
        let tasks = bundles.iter().map(|orders| Task::of(orders)).collect();
        Ok(Self { dir, job, slurm_id: None, tasks })
    }

    /// One that an earlier runner made.
    pub(super) fn open(dir: PathBuf) -> Result<Self> {
        let Header { job, tasks, .. } = read(&dir.join(HEADER))?;
        let tasks =
            (0..tasks).map(|task| Ok(Task::of(&orders_of(&dir, task)?))).collect::<Result<_>>()?;
        Ok(Self { slurm_id: fs::read_to_string(dir.join(SLURM_ID)).ok(), dir, job, tasks })
    }

    /// By this Slurm finds it, even if its id was never written down.
    pub(super) fn name(&self) -> String {
        format!("countersign-{}", self.dir.file_name().unwrap_or_default().display())
    }

    pub(super) fn set_slurm_id(&mut self, id: &str) -> Result<()> {
        self.slurm_id = Some(id.to_owned());
        write_atomically(&self.dir.join(SLURM_ID), id.as_bytes())
    }

    /// Whether it was we who held it.
    pub(super) fn is_held(&self) -> bool {
        self.dir.join(HELD).exists()
    }

    pub(super) fn set_held(&self, is_held: bool) -> Result<()> {
        let path = self.dir.join(HELD);
        if is_held { fs::write(&path, "") } else { fs::remove_file(&path) }.at("write", &path)
    }

    pub(super) fn open_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.open.is_empty())
    }

    pub(super) fn steer(&self, steering: &Steering) -> Result<()> {
        let path = self.dir.join(STEERING);
        let is_so = read::<Steering>(&path).unwrap_or_default() == *steering;
        if is_so { Ok(()) } else { write_atomically(&path, &line(steering)) }
    }

    /// The news of a task that Slurm has ended before it was done. The shard that it was at is lost.
    pub(super) fn bury(&mut self, number: usize, why: &str) -> Vec<SlotEvent> {
        let log = fs::read(self.dir.join(format!("{number}.log"))).unwrap_or_default();
        let said =
            format!("{}\nerror: its Slurm task {why}", tail(&String::from_utf8_lossy(&log), 600));
        let task = &mut self.tasks[number];
        let was_submitted = self.slurm_id.is_some() || task.read.is_some();
        let lost = task.open.pop_front_if(|_| was_submitted);
        let lost = lost.map(|it| {
            SlotEvent::Ended(it, Outcome::new(End::Lost, Timestamp::now(), said.trim().into()))
        });
        lost.into_iter().chain(task.open.drain(..).map(SlotEvent::Returned)).collect()
    }
}
