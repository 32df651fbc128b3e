//! Shards as the tasks of Slurm job arrays.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::text::shorten;
use countersign_core::{Code, Result};
use countersign_ledger::ids_in;
use countersign_session::Environment;
use countersign_workspace::remove_tree;

use super::array::{Array, HEADER, Steering, news_path};
use super::scheduler::{Row, ask, call, submit};
use super::{Executor, Room};
use crate::event::{Attempt, Event};
use crate::slot::{Order, SlotEvent, SlotSpec};
use crate::state::State;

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
const MAX_ORDERS: usize = 20_000;
const MAX_OPEN_ORDERS: usize = 100_000;
/// Until a shard has ended, or this time has passed, only a few are submitted.
const FIRST_FEW: (usize, Duration) = (4, Duration::from_secs(60));
/// A shared disk may show a task's last line late.
const LATE_NEWS: Duration = Duration::from_secs(5);
const READ_EVERY: Duration = Duration::from_millis(500);
const ASK_EVERY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const SUBMIT_EVERY: Duration = Duration::from_secs(3);
/// For so long Slurm may refuse an array while it is running none of ours.
const REFUSALS: Duration = Duration::from_secs(600);

pub(crate) struct Slurm<'a> {
    environment: &'a Environment,
    dir: PathBuf,
    slots: usize,
    /// The most tasks that the cluster takes in one array.
    max_array_size: usize,
    /// Less than that after a refusal.
    array_size: usize,
    /// Why tasks are stuck, as far as the user has been told.
    told: BTreeSet<String>,
    arrays: Vec<Array>,
    /// The state that the arrays have been brought into line with.
    steered: Option<(u64, bool)>,
    begun: BTreeMap<usize, Instant>,
    refused_since: Option<Instant>,
    next_read: Instant,
    next_submit: Instant,
    next_ask: (Instant, Duration),
}

impl<'a> Slurm<'a> {
    /// It takes up the arrays that an earlier runner has left in `campaign`.
    pub(crate) fn attach(
        environment: &'a Environment,
        campaign: &Path,
        slots: usize,
    ) -> Result<Self> {
        let (dir, now) = (campaign.join("slurm"), Instant::now());
        let config = call(environment, &["scontrol", "show", "config"], "")?;
        let size = config.lines().find_map(|line| {
            line.strip_prefix("MaxArraySize")?.split_once('=')?.1.trim().parse().ok()
        });
        let size = size.unwrap_or(1000usize).max(1);
        let arrays: Vec<_> = ids_in(&dir).map(|id| dir.join(id.as_str())).collect();
        let whole = arrays.into_iter().rev().filter(|array| array.join(HEADER).exists());
        Ok(Self {
            arrays: whole.map(Array::open).collect::<Result<_>>()?,
            environment,
            dir,
            slots,
            max_array_size: size,
            array_size: size,
            told: BTreeSet::new(),
            steered: None,
            begun: BTreeMap::new(),
            refused_since: None,
            next_read: now,
            next_submit: now,
            next_ask: (now, ASK_EVERY[0]),
        })
    }

    /// The attempts that have been handed out, and have no last news.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Attempt> {
        self.arrays.iter().flat_map(Array::open_tasks).flat_map(|task| &task.open)
    }

    /// `scontrol` fails if one task has ended, though it does the rest. So its exit code is of no
    /// use, and the next look shows what is left to do.
    fn align(&mut self, state: &State) -> Result<()> {
        let rows = ask(self.environment, &self.arrays)?;
        for array in &mut self.arrays {
            let (name, mut waiting) = (array.name(), Vec::new());
            let mut useless = Vec::new();
            for (number, task) in
                array.tasks.iter_mut().enumerate().filter(|(_, it)| !it.open.is_empty())
            {
                match rows.get(&(name.clone(), number)) {
                    Some(row) if !ENDED.contains(&row.state.as_str()) => {
                        waiting.push(row);
                        (task.gone, task.is_waiting) = (None, row.state == "PENDING");
                        let is_wanted = task.open.iter().any(|attempt| state.wants(attempt));
                        useless.extend(
                            (task.is_waiting && !is_wanted).then(|| format!("{}_{number}", row.id)),
                        );
                    }
                    row => {
                        let why = row.map_or("is gone".to_owned(), |row| {
                            format!("ended as {}", shorten(&row.state, 40))
                        });
                        task.gone.get_or_insert((Instant::now(), why));
                    }
                }
            }
            let Some(id) = waiting.first().map(|row| row.id.clone()) else { continue };
            let has = |is_held| {
                waiting.iter().any(|row| {
                    row.state == "PENDING" && row.reason.starts_with("JobHeld") == is_held
                })
            };
            let (is_paused, is_held) = (state.pause.is_some(), array.is_held());
            let is_stuck = |row: &&&Row| {
                !is_held && !is_paused && STUCK.iter().any(|sign| row.reason.contains(sign))
            };
            for row in
                waiting.iter().filter(is_stuck).filter(|row| self.told.insert(row.reason.clone()))
            {
                self.environment.warn(format!(
                    "Slurm does not start the job {id}: {}",
                    shorten(&row.reason, 200)
                ));
            }
            let cancel: Vec<&str> =
                ["scancel"].into_iter().chain(useless.iter().map(String::as_str)).collect();
            let order: &[&str] = match () {
                () if state.jobs[array.job].is_cancelled => &["scancel", &id],
                () if !useless.is_empty() => &cancel,
                () if is_paused && has(false) => &["scontrol", "uhold", &id],
                () if !is_paused && is_held && has(true) => &["scontrol", "release", &id],
                () => &[],
            };
            if is_paused != is_held && is_paused != order.is_empty() {
                array.set_held(is_paused)?;
            }
            if !order.is_empty() {
                let _ = call(self.environment, order, "");
                self.next_ask = (Instant::now() + ASK_EVERY[0], ASK_EVERY[0]);
            }
            if array.slurm_id.is_none() {
                array.set_slurm_id(&id)?;
            }
        }
        Ok(())
    }
}

impl Executor for Slurm<'_> {
    fn room(&self, state: &State, job: usize, remaining: u64) -> Room {
        let open = self.arrays.iter().flat_map(Array::open_tasks).count();
        let free = self.slots.saturating_sub(open).min(self.array_size);
        if Instant::now() < self.next_submit && (open > 0 || self.refused_since.is_some())
            || self.open().count() > MAX_OPEN_ORDERS
        {
            return Room::default();
        }
        let is_slow = self.begun.get(&job).is_some_and(|since| since.elapsed() > FIRST_FEW.1);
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
                        .filter(|it| it.job == job)
                        .flat_map(Array::open_tasks)
                        .count();
                    (free.min(FIRST_FEW.0.saturating_sub(tried)), 1)
                }
            };
        Room { bundles: bundles.min(MAX_ORDERS.div_ceil(size)), size }
    }

    fn launch(
        &mut self,
        state: &State,
        post: &SlotSpec,
        bundles: Vec<Vec<Order>>,
    ) -> Result<Option<Event>> {
        let mut array = Array::create(&self.dir, post, &bundles)?;
        let (job, tasks, shards) = (array.job, bundles.len(), bundles.iter().map(Vec::len).sum());
        let submitted = submit(self.environment, &array, &state.plan().jobs[job]);
        self.next_submit = Instant::now() + SUBMIT_EVERY;
        self.next_ask = (Instant::now() + ASK_EVERY[0], ASK_EVERY[0]);
        self.begun.entry(job).or_insert_with(Instant::now);
        let event = match submitted {
            Ok(slurm_id) => {
                self.refused_since = None;
                self.array_size = (self.array_size * 2).min(self.max_array_size);
                array.set_slurm_id(&slurm_id)?;
                Some(Event::Submitted { job, slurm_id, tasks, shards })
            }
            // It may have got through all the same, which the next look shows.
            Err(error) => {
                let is_working = self.arrays.iter().any(|other| other.slurm_id.is_some());
                let since = self.refused_since.filter(|_| !is_working).unwrap_or_else(Instant::now);
                if since.elapsed() > REFUSALS {
                    return Err(error);
                }
                self.environment.warn(format!("{error}\nA smaller array will be tried."));
                (self.refused_since, self.array_size) = (Some(since), tasks.div_ceil(2));
                self.next_submit = Instant::now() + ASK_EVERY[1];
                None
            }
        };
        self.arrays.push(array);
        Ok(event)
    }

    fn steer(&mut self, state: &State) -> Result<()> {
        let now = Some((state.turns, state.pause.is_some()));
        if std::mem::replace(&mut self.steered, now) != now {
            for array in &self.arrays {
                let open = array.open_tasks().flat_map(|task| &task.open);
                let unwanted = open.filter(|attempt| !state.wants(attempt)).copied().collect();
                array.steer(&Steering { paused: state.pause.is_some(), unwanted })?;
            }
            self.next_ask = (Instant::now(), ASK_EVERY[0]);
        }
        if Instant::now() >= self.next_ask.0 && !self.arrays.is_empty() {
            let interval = self.next_ask.1;
            self.next_ask = (Instant::now() + interval, interval.mul_f64(1.3).min(ASK_EVERY[1]));
            // While Slurm does not answer, nothing is taken for ended.
            match self.align(state) {
                Err(error) if error.code == Code::Scheduler => self.environment.warn(error.message),
                other => other?,
            }
        }
        Ok(())
    }

    fn news(&mut self, retry_policy: Duration) -> Result<Vec<SlotEvent>> {
        if Instant::now() < self.next_read {
            std::thread::sleep(retry_policy);
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for array in &mut self.arrays {
            for number in 0..array.tasks.len() {
                let task = &mut array.tasks[number];
                if !task.open.is_empty() {
                    all.extend(task.read_news(&news_path(&array.dir, number)));
                }
                if let Some((_, why)) = task.gone.take_if(|(since, _)| since.elapsed() > LATE_NEWS)
                {
                    all.extend(array.bury(number, &why));
                }
            }
        }
        self.next_read = Instant::now() + READ_EVERY;
        Ok(all)
    }

    fn settle(&mut self) {
        for done in self.arrays.extract_if(.., |array| array.open_tasks().next().is_none()) {
            // Without its header the folder counts for nothing, whatever else stays.
            let _ = remove_tree(&done.dir.join(HEADER)).and_then(|()| remove_tree(&done.dir));
        }
    }

    fn is_busy(&self) -> bool {
        let is_paused = self.steered.is_some_and(|(_, is_paused)| is_paused);
        self.arrays
            .iter()
            .flat_map(Array::open_tasks)
            .any(|task| !is_paused || (task.read.is_some() && !task.is_waiting))
    }

    fn close(&mut self) -> Result<Vec<SlotEvent>> {
        self.next_read = Instant::now();
        self.news(Duration::ZERO)
    }
}
