//! The executor that runs shards as the tasks of Slurm job arrays.
//!
//! Results come from the files that the tasks write (see `array`). Slurm itself is asked only to
//! find tasks that have died, and to hold, release or cancel those that wait.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::text::shorten;
use countersign_core::{Code, Result};
use countersign_ledger::ids_in;
use countersign_session::Environment;
use countersign_workspace::remove_tree;

use super::array::{ArrayControl, HEADER, SlurmArray, events_path};
use super::scheduler::{QueueRow, query_tasks, run_slurm, submit};
use super::{Capacity, Executor};
use crate::event::{Attempt, CampaignEvent};
use crate::slot::{ShardSpec, SlotEvent, SlotSpec};
use crate::state::CampaignState;

/// The states in which Slurm will not run a task any more.
const ENDED: [&str; 9] = [
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "BOOT_FAIL",
    "DEADLINE",
    "PREEMPTED",
];
/// Parts of the reasons for which a task may wait for ever.
const STUCK: [&str; 6] =
    ["Held", "held", "Partition", "Invalid", "BadConstraints", "ReqNodeNotAvail"];
/// A task should work for about this long, as Slurm starts only a few in a second.
const TASK_MICROS: u64 = 60_000_000;
const MAX_BUNDLE: u64 = 1000;
/// The most shards in one array, which bounds the runner's memory.
const MAX_ARRAY_SHARDS: usize = 20_000;
const MAX_OPEN_SHARDS: usize = 100_000;
/// Only so many shards of a job are submitted until one has ended, and shows how long they take.
const TRIAL_SHARDS: usize = 4;
/// After this time the shards are known to be long, and the rest are submitted too.
const TRIAL_TIME: Duration = Duration::from_secs(60);
/// A shared disk may show a task's last line late.
const LATE_EVENTS: Duration = Duration::from_secs(5);
const READ_EVERY: Duration = Duration::from_millis(500);
/// Slurm is asked soon after each change, and then less and less often.
const MIN_QUERY_INTERVAL: Duration = Duration::from_secs(1);
const MAX_QUERY_INTERVAL: Duration = Duration::from_secs(30);
const SUBMIT_EVERY: Duration = Duration::from_secs(3);
/// For so long Slurm may refuse an array while it is running none of ours.
const MAX_REFUSAL_TIME: Duration = Duration::from_secs(600);

pub(crate) struct SlurmExecutor<'a> {
    environment: &'a Environment,
    dir: PathBuf,
    slots: usize,
    /// The most tasks that the cluster takes in one array.
    max_array_size: usize,
    /// The most tasks to put in the next array. It is halved after a refusal.
    array_size: usize,
    /// The reasons for stuck tasks of which the user has been warned.
    warned: BTreeSet<String>,
    arrays: Vec<SlurmArray>,
    /// The state's revision, and whether it was paused, when the control files were last written.
    applied: Option<(u64, bool)>,
    /// When each job was first submitted.
    first_submitted: BTreeMap<usize, Instant>,
    refused_since: Option<Instant>,
    next_read: Instant,
    next_submit: Instant,
    next_query: Instant,
    query_interval: Duration,
}

impl<'a> SlurmExecutor<'a> {
    /// An executor that takes up the arrays which an earlier runner has left in `campaign`.
    pub(crate) fn attach(
        environment: &'a Environment,
        campaign: &Path,
        slots: usize,
    ) -> Result<Self> {
        let dir = campaign.join("slurm");
        let now = Instant::now();
        let config = run_slurm(environment, &["scontrol", "show", "config"], "")?;
        let size = config.lines().find_map(|line| {
            line.strip_prefix("MaxArraySize")?.split_once('=')?.1.trim().parse().ok()
        });
        let size = size.unwrap_or(1000usize).max(1);
        let folders: Vec<_> = ids_in(&dir).map(|id| dir.join(id.as_str())).collect();
        let complete = folders.into_iter().rev().filter(|folder| folder.join(HEADER).exists());
        Ok(Self {
            arrays: complete.map(SlurmArray::open).collect::<Result<_>>()?,
            environment,
            dir,
            slots,
            max_array_size: size,
            array_size: size,
            warned: BTreeSet::new(),
            applied: None,
            first_submitted: BTreeMap::new(),
            refused_since: None,
            next_read: now,
            next_submit: now,
            next_query: now,
            query_interval: MIN_QUERY_INTERVAL,
        })
    }

    /// The attempts that have been handed to a task, and have neither ended nor been returned.
    pub(crate) fn open_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.arrays.iter().flat_map(SlurmArray::open_tasks).flat_map(|task| &task.open)
    }

    /// Asks Slurm about every array, and cancels, holds or releases tasks as `state` requires.
    fn reconcile(&mut self, state: &CampaignState) -> Result<()> {
        let rows = query_tasks(self.environment, &self.arrays)?;
        for array in &mut self.arrays {
            let live = update_tasks(array, &rows, state);
            let Some(id) = live.rows.first().map(|row| row.id.as_str()) else { continue };
            let is_paused = state.pause.is_some();
            let is_held = array.is_held();
            for row in &live.rows {
                let is_stuck =
                    !is_held && !is_paused && STUCK.iter().any(|sign| row.reason.contains(sign));
                if is_stuck && self.warned.insert(row.reason.clone()) {
                    self.environment.warn(format!(
                        "Slurm does not start the job {id}: {}",
                        shorten(&row.reason, 200)
                    ));
                }
            }

            let mut command = Vec::new();
            if state.jobs[array.job].is_cancelled {
                command = vec!["scancel", id];
            } else if !live.unwanted.is_empty() {
                command.push("scancel");
                command.extend(live.unwanted.iter().map(String::as_str));
            } else if is_paused && live.pending().any(|row| !row.reason.starts_with("JobHeld")) {
                command = vec!["scontrol", "uhold", id];
            } else if !is_paused
                && is_held
                && live.pending().any(|row| row.reason.starts_with("JobHeld"))
            {
                command = vec!["scontrol", "release", id];
            }
            // The mark is set before a hold, and cleared only once nothing is left to release.
            if is_paused && !is_held && !command.is_empty() {
                array.set_held(true)?;
            } else if !is_paused && is_held && command.is_empty() {
                array.set_held(false)?;
            }
            if !command.is_empty() {
                // `scontrol` fails if one task has ended, though it does the rest. So its exit code
                // is of no use, and the next query shows what is left to do.
                if run_slurm(self.environment, &command, "").is_err() {
                    tracing::debug!(
                        program = command[0],
                        id,
                        "a command failed for some Slurm task"
                    );
                }
                self.next_query = Instant::now() + MIN_QUERY_INTERVAL;
                self.query_interval = MIN_QUERY_INTERVAL;
            }
            if array.slurm_id.is_none() {
                array.set_slurm_id(id)?;
            }
        }
        Ok(())
    }
}

/// The tasks of one array that Slurm is running or has yet to start.
#[derive(Default)]
struct LiveTasks<'a> {
    rows: Vec<&'a QueueRow>,
    /// Slurm's ids for the pending tasks none of whose shards is still wanted.
    unwanted: Vec<String>,
}

impl LiveTasks<'_> {
    fn pending(&self) -> impl Iterator<Item = &QueueRow> {
        self.rows.iter().copied().filter(|row| row.state == "PENDING")
    }
}

/// Notes in each unfinished task of `array` whether it is pending or has gone.
fn update_tasks<'a>(
    array: &mut SlurmArray,
    rows: &'a BTreeMap<(String, usize), QueueRow>,
    state: &CampaignState,
) -> LiveTasks<'a> {
    let name = array.name();
    let mut live = LiveTasks::default();
    for (number, task) in array.tasks.iter_mut().enumerate() {
        if task.open.is_empty() {
            continue;
        }
        match rows.get(&(name.clone(), number)) {
            Some(row) if !ENDED.contains(&row.state.as_str()) => {
                live.rows.push(row);
                task.gone = None;
                task.is_waiting = row.state == "PENDING";
                if task.is_waiting && !task.open.iter().any(|attempt| state.wants(attempt)) {
                    live.unwanted.push(format!("{}_{number}", row.id));
                }
            }
            Some(row) => {
                let why = format!("ended as {}", shorten(&row.state, 40));
                task.gone.get_or_insert((Instant::now(), why));
            }
            None => {
                task.gone.get_or_insert((Instant::now(), "is gone".to_owned()));
            }
        }
    }
    live
}

impl Executor for SlurmExecutor<'_> {
    fn capacity(&self, state: &CampaignState, job: usize, remaining: u64) -> Capacity {
        let open = self.arrays.iter().flat_map(SlurmArray::open_tasks).count();
        let free = self.slots.saturating_sub(open).min(self.array_size);
        let is_too_soon =
            Instant::now() < self.next_submit && (open > 0 || self.refused_since.is_some());
        if is_too_soon || self.open_attempts().count() > MAX_OPEN_SHARDS {
            return Capacity::default();
        }
        let is_slow =
            self.first_submitted.get(&job).is_some_and(|since| since.elapsed() > TRIAL_TIME);
        let (bundles, size) =
            match (state.plan().jobs[job].slurm.bundle, state.jobs[job].mean_micros()) {
                (Some(size), _) => (free, size),
                (None, Some(mean)) => {
                    let filling = (TASK_MICROS / mean.max(1)).clamp(1, MAX_BUNDLE);
                    // A few long shards are spread over the slots, and short ones are not.
                    let spread = remaining.div_ceil(self.slots as u64).max(filling / 6);
                    (free, filling.min(spread).max(1) as usize)
                }
                (None, None) if is_slow => (free, 1),
                (None, None) => {
                    let tried = self
                        .arrays
                        .iter()
                        .filter(|array| array.job == job)
                        .flat_map(SlurmArray::open_tasks)
                        .count();
                    (free.min(TRIAL_SHARDS.saturating_sub(tried)), 1)
                }
            };
        Capacity { bundles: bundles.min(MAX_ARRAY_SHARDS.div_ceil(size)), size }
    }

    fn launch(
        &mut self,
        state: &CampaignState,
        spec: &SlotSpec,
        bundles: Vec<Vec<ShardSpec>>,
    ) -> Result<Option<CampaignEvent>> {
        let mut array = SlurmArray::create(&self.dir, spec, &bundles)?;
        let job = array.job;
        let tasks = bundles.len();
        let shards = bundles.iter().map(Vec::len).sum();
        let submitted = submit(self.environment, &array, &state.plan().jobs[job]);
        self.next_submit = Instant::now() + SUBMIT_EVERY;
        self.next_query = Instant::now() + MIN_QUERY_INTERVAL;
        self.query_interval = MIN_QUERY_INTERVAL;
        self.first_submitted.entry(job).or_insert_with(Instant::now);
        let event = match submitted {
            Ok(slurm_id) => {
                self.refused_since = None;
                self.array_size = (self.array_size * 2).min(self.max_array_size);
                array.set_slurm_id(&slurm_id)?;
                Some(CampaignEvent::Submitted { job, slurm_id, tasks, shards })
            }
            // The array may have got through all the same, which the next query shows.
            Err(error) => {
                let is_working = self.arrays.iter().any(|other| other.slurm_id.is_some());
                let since = match self.refused_since {
                    Some(since) if !is_working => since,
                    _ => Instant::now(),
                };
                if since.elapsed() > MAX_REFUSAL_TIME {
                    return Err(error);
                }
                self.environment.warn(format!("{error}\nA smaller array will be tried."));
                self.refused_since = Some(since);
                self.array_size = tasks.div_ceil(2);
                self.next_submit = Instant::now() + MAX_QUERY_INTERVAL;
                None
            }
        };
        self.arrays.push(array);
        Ok(event)
    }

    fn apply_controls(&mut self, state: &CampaignState) -> Result<()> {
        let paused = state.pause.is_some();
        if self.applied != Some((state.revision, paused)) {
            self.applied = Some((state.revision, paused));
            for array in &self.arrays {
                let open = array.open_tasks().flat_map(|task| &task.open);
                let unwanted = open.filter(|attempt| !state.wants(attempt)).copied().collect();
                array.write_control(&ArrayControl { paused, unwanted })?;
            }
            self.next_query = Instant::now();
            self.query_interval = MIN_QUERY_INTERVAL;
        }
        if Instant::now() >= self.next_query && !self.arrays.is_empty() {
            self.next_query = Instant::now() + self.query_interval;
            self.query_interval = self.query_interval.mul_f64(1.3).min(MAX_QUERY_INTERVAL);
            // While Slurm does not answer, no task is taken to have ended.
            match self.reconcile(state) {
                Err(error) if error.code == Code::Scheduler => self.environment.warn(error.message),
                other => other?,
            }
        }
        Ok(())
    }

    fn poll(&mut self, timeout: Duration) -> Result<Vec<SlotEvent>> {
        if Instant::now() < self.next_read {
            std::thread::sleep(timeout);
            return Ok(Vec::new());
        }
        let mut events = Vec::new();
        for array in &mut self.arrays {
            for number in 0..array.tasks.len() {
                let task = &mut array.tasks[number];
                if !task.open.is_empty() {
                    events.extend(task.read_events(&events_path(&array.dir, number)));
                }
                if let Some((_, why)) =
                    task.gone.take_if(|(since, _)| since.elapsed() > LATE_EVENTS)
                {
                    events.extend(array.abandon_task(number, &why));
                }
            }
        }
        self.next_read = Instant::now() + READ_EVERY;
        Ok(events)
    }

    fn acknowledge(&mut self) {
        for done in self.arrays.extract_if(.., |array| array.open_tasks().next().is_none()) {
            // Without its header the folder counts for nothing, whatever else stays.
            if let Err(error) =
                remove_tree(&done.dir.join(HEADER)).and_then(|()| remove_tree(&done.dir))
            {
                tracing::debug!(%error, "a finished array's folder was not removed");
            }
        }
    }

    fn is_busy(&self) -> bool {
        let is_paused = self.applied.is_some_and(|(_, is_paused)| is_paused);
        self.arrays
            .iter()
            .flat_map(SlurmArray::open_tasks)
            .any(|task| !is_paused || (task.bytes_read.is_some() && !task.is_waiting))
    }

    fn close(&mut self) -> Result<Vec<SlotEvent>> {
        self.next_read = Instant::now();
        self.poll(Duration::ZERO)
    }
}
