//! The folder through which a runner and the tasks of one Slurm array talk. Slurm forgets a job
//! after minutes, so each task writes its own results.
//!
//! The task with the number N reads its shards from `N.orders`, and appends its events to `N.news`.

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

use crate::event::{Attempt, ShardEnd, ShardOutcome};
use crate::slot::{ShardSpec, SlotEvent, SlotSpec, json_line};

/// The header is written last, so a folder without it was never submitted.
pub(super) const HEADER: &str = "array.json";
pub(super) const CONTROL: &str = "steering.json";
const SLURM_ID: &str = "slurm-id";
const HELD: &str = "held";

#[derive(Serialize, Deserialize)]
pub(super) struct ArrayHeader {
    v: u32,
    job: usize,
    tasks: usize,
    #[serde(rename = "post")]
    pub(super) spec: SlotSpec,
}

/// What the runner wants of the tasks. A task reads it before each shard, and while one runs.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ArrayControl {
    pub(super) paused: bool,
    pub(super) unwanted: Vec<Attempt>,
}

/// One job array, whose tasks all run shards of the same job.
pub(super) struct SlurmArray {
    pub(super) dir: PathBuf,
    pub(super) job: usize,
    pub(super) slurm_id: Option<String>,
    pub(super) tasks: Vec<ArrayTask>,
}

/// What the runner knows of one task of an array.
pub(super) struct ArrayTask {
    /// The attempts that have neither ended nor been returned, in the order in which they run.
    pub(super) open: VecDeque<Attempt>,
    /// How much of its file of events has been read, once that file exists.
    pub(super) bytes_read: Option<u64>,
    /// Whether the task was pending when Slurm was last asked.
    pub(super) is_waiting: bool,
    /// Since when Slurm has not been running it, and what Slurm says.
    pub(super) gone: Option<(Instant, String)>,
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at("read", path)?).map_err(|error| {
        let hint = "Cancel its Slurm job, and remove its folder: those shards will run again.";
        Error::invalid(format!("{} is damaged: {error}", path.display()), hint)
    })
}

pub(super) fn read_shards(dir: &Path, task: usize) -> Result<Vec<ShardSpec>> {
    read_json(&dir.join(format!("{task}.orders")))
}

pub(super) fn events_path(dir: &Path, task: usize) -> PathBuf {
    dir.join(format!("{task}.news"))
}

impl ArrayTask {
    pub(super) fn new(shards: &[ShardSpec]) -> Self {
        let open = shards.iter().map(|shard| shard.attempt).collect();
        Self { open, bytes_read: None, is_waiting: false, gone: None }
    }

    /// The events that are new in the file. A line that is not whole yet stays for the next time.
    /// One that is damaged, or is not about the task's current attempt, is skipped.
    pub(super) fn read_events(&mut self, path: &Path) -> Vec<SlotEvent> {
        let mut events = Vec::new();
        let Ok(mut file) = File::open(path) else { return events };
        let offset = self.bytes_read.get_or_insert(0);
        if file.seek(SeekFrom::Start(*offset)).is_err() {
            return events;
        }
        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            self.is_waiting = false;
            if let Ok(event) = serde_json::from_slice::<SlotEvent>(&line)
                && self.open.front() == Some(event.attempt())
            {
                if event.is_last() {
                    self.open.pop_front();
                }
                events.push(event);
            }
            line.clear();
        }
        events
    }
}

impl SlurmArray {
    pub(super) fn create(
        parent: &Path,
        spec: &SlotSpec,
        bundles: &[Vec<ShardSpec>],
    ) -> Result<Self> {
        let dir = parent.join(new_id()?.as_str());
        let job = bundles[0][0].attempt.job;
        private_dir(&dir)?;
        for (task, shards) in bundles.iter().enumerate() {
            write_atomically(&dir.join(format!("{task}.orders")), &json_line(shards))?;
        }
        let header = ArrayHeader { v: FORMAT, job, tasks: bundles.len(), spec: spec.clone() };
        write_atomically(&dir.join(HEADER), document(&header).as_bytes())?;
        let tasks = bundles.iter().map(|shards| ArrayTask::new(shards)).collect();
        Ok(Self { dir, job, slurm_id: None, tasks })
    }

    /// Opens an array that an earlier runner made.
    pub(super) fn open(dir: PathBuf) -> Result<Self> {
        let ArrayHeader { job, tasks, .. } = read_json(&dir.join(HEADER))?;
        let tasks = (0..tasks)
            .map(|task| Ok(ArrayTask::new(&read_shards(&dir, task)?)))
            .collect::<Result<_>>()?;
        Ok(Self { slurm_id: fs::read_to_string(dir.join(SLURM_ID)).ok(), dir, job, tasks })
    }

    /// The array's job name. Slurm finds it by this even if its id was never written down.
    pub(super) fn name(&self) -> String {
        format!("countersign-{}", self.dir.file_name().unwrap_or_default().display())
    }

    pub(super) fn set_slurm_id(&mut self, id: &str) -> Result<()> {
        self.slurm_id = Some(id.to_owned());
        write_atomically(&self.dir.join(SLURM_ID), id.as_bytes())
    }

    /// Whether a runner has held the array for a pause. A hold by anyone else is not ours to
    /// release.
    pub(super) fn is_held(&self) -> bool {
        self.dir.join(HELD).exists()
    }

    pub(super) fn set_held(&self, is_held: bool) -> Result<()> {
        let path = self.dir.join(HELD);
        let result = if is_held { fs::write(&path, "") } else { fs::remove_file(&path) };
        result.at("write", &path)
    }

    pub(super) fn open_tasks(&self) -> impl Iterator<Item = &ArrayTask> {
        self.tasks.iter().filter(|task| !task.open.is_empty())
    }

    pub(super) fn write_control(&self, control: &ArrayControl) -> Result<()> {
        let path = self.dir.join(CONTROL);
        if read_json::<ArrayControl>(&path).unwrap_or_default() == *control {
            return Ok(());
        }
        write_atomically(&path, &json_line(control))
    }

    /// The events for a task that Slurm has ended before it was done. The shard that it was at is
    /// lost, unless the array never reached Slurm, and the rest are returned.
    pub(super) fn abandon_task(&mut self, number: usize, why: &str) -> Vec<SlotEvent> {
        let log = fs::read(self.dir.join(format!("{number}.log"))).unwrap_or_default();
        let message =
            format!("{}\nerror: its Slurm task {why}", tail(&String::from_utf8_lossy(&log), 600));
        let task = &mut self.tasks[number];
        let was_submitted = self.slurm_id.is_some() || task.bytes_read.is_some();
        let mut events = Vec::new();
        if was_submitted && let Some(attempt) = task.open.pop_front() {
            let outcome =
                ShardOutcome::new(ShardEnd::Lost, Timestamp::now(), message.trim().into());
            events.push(SlotEvent::Ended(attempt, outcome));
        }
        events.extend(task.open.drain(..).map(SlotEvent::Returned));
        events
    }
}
