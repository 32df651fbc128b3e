//! The runner: it launches what the ledger allows, and records what comes of it.

mod results;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use countersign_core::text::{duration, list};
use countersign_core::{Error, Result};
use countersign_ledger::lock;
use countersign_session::calls::ModelSandbox;
use countersign_session::halt::{Halt, HaltScope};
use countersign_session::{Progress, Session};

use crate::Campaign;
use crate::event::{Alarm, Caller, Event};
use crate::executor::{Executor, Local, Room, Slurm};
use crate::foreman::{ForemanAssignment, Watch};
use crate::manifest::ExecutorKind;
use crate::plan::Work;
use crate::queue::Queue;
use crate::sealed::Sealed;
use crate::slot::{SlotEvent, SlotSpec};
use crate::state::{Pauser, Stage, State};

const TICK: Duration = Duration::from_millis(50);
/// Results that come faster than this share one write to the disk.
const COMMIT_EVERY: Duration = Duration::from_millis(100);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const MAX_LOCAL_SLOTS: usize = 4096;
const SLURM_SLOTS: usize = 1000;

/// One runner's time with a campaign.
pub struct RunnerOptions<'a> {
    pub slots: Option<usize>,
    pub retry_failed: bool,
    /// Nobody is at the terminal, so it stays through a pause of its own too.
    pub is_detached: bool,
    pub foreman: Option<ForemanAssignment<'a>>,
    pub by: Caller,
    /// Once this is set, it stops its shards and leaves.
    pub interrupted: &'a AtomicBool,
}

struct Runner<'a> {
    campaign: Campaign<'a>,
    executor: Box<dyn Executor + 'a>,
    queue: Queue,
    sealed: Sealed,
    posts: Vec<Option<SlotSpec>>,
    /// News that is not in the ledger yet, and how much of it is of failures.
    unrecorded: Vec<SlotEvent>,
    failures: u64,
    /// Some news could not be recorded, so the executor must keep its own copy.
    has_lost_news: bool,
    committed: Instant,
    next_look: Instant,
    /// The state's `turns` at the last look.
    looked: Option<u64>,
    interrupted: &'a AtomicBool,
}

/// Returns when the campaign has finished, is interrupted, or has been paused for too long.
pub fn run(session: &Session, dir: &Path, shift: RunnerOptions) -> Result<()> {
    let _lock = lock(dir)?;
    let mut campaign = Campaign::replay(session, dir, |_, _| {})?;
    let (state, environment) = (campaign.state(), &session.environment);
    let reopens = shift.retry_failed && state.tally().failed > 0;
    if state.is_finished() && !state.is_attended && !reopens {
        return Ok(());
    } else if let Some(halt) = Halt::stopping(&session.halt_files, HaltScope::LoopsAndBatch) {
        return Err(halt.error());
    }
    let (plan, mut sealed) = (state.plan(), campaign.sealed()?);
    let slots = shift.slots.or((state.slots > 0).then_some(state.slots)).or(plan.slots);
    let mut queue = Queue::new(state, dir)?;
    let (slots, executor): (_, Box<dyn Executor>) = match plan.executor {
        ExecutorKind::Local => {
            let has_tasks = plan.jobs.iter().any(|job| matches!(job.work, Work::Task(_)));
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let slots = slots.unwrap_or(if has_tasks { cores.min(2) } else { cores });
            if slots > MAX_LOCAL_SLOTS {
                return Err(Error::invalid(
                    format!("{slots} slots are over {MAX_LOCAL_SLOTS}"),
                    "Use fewer, or Slurm.",
                ));
            }
            let model_sandbox = ModelSandbox::new(environment, &[], !plan.contained)?;
            (slots, Box::new(Local::new(model_sandbox, slots, plan.slot_variables.clone())))
        }
        ExecutorKind::Slurm => {
            let slurm = Slurm::attach(environment, dir, slots.unwrap_or(SLURM_SLOTS))?;
            slurm.open().for_each(|attempt| queue.hold(attempt));
            (slots.unwrap_or(SLURM_SLOTS), Box::new(slurm))
        }
    };
    // If shards may have run meanwhile, the change goes on record instead.
    let was_at_rest = !state.is_attended && !executor.is_busy();
    if let Some(changed) = broken_seal(&mut sealed).filter(|_| was_at_rest) {
        return Err(Error::invalid(
            changed,
            "Put them back as they were, or start anew with --fresh.",
        ));
    }
    let (posts, tally) = (vec![None; plan.jobs.len()], state.tally());
    let started = format!(
        "campaign {} in {}\n{} of {} shards are to run, on {slots} slots",
        plan.id,
        dir.display(),
        tally.remaining,
        tally.total
    );
    let foreman = shift.foreman.as_ref().map(|it| it.model.id.clone());
    let mut watch = shift.foreman.map(|it| Watch::start(it, &mut campaign, &sealed)).transpose()?;
    campaign.book.append(|group| {
        group.add(Event::Launched { slots, foreman, by: shift.by })?;
        reopens.then(|| group.add(Event::Reopened)).transpose()
    })?;
    (environment.progress)(Progress::Step("started", started));
    let now = Instant::now();
    let mut runner = Runner {
        campaign,
        executor,
        queue,
        sealed,
        posts,
        unrecorded: Vec::new(),
        failures: 0,
        has_lost_news: false,
        committed: now,
        next_look: now,
        looked: None,
        interrupted: shift.interrupted,
    };
    let driven = runner.drive(&mut watch, shift.is_detached);
    let left = runner.leave();
    driven.and(left)
}

fn broken_seal(sealed: &mut Sealed) -> Option<String> {
    let changed = sealed.changed();
    let names = list(changed.iter().map(|path| path.display()), 5);
    (!changed.is_empty())
        .then(|| format!("these sealed files have been written since the launch: {names}"))
}

impl Runner<'_> {
    fn state(&self) -> &State {
        self.campaign.state()
    }

    fn drive(&mut self, watch: &mut Option<Watch>, is_detached: bool) -> Result<()> {
        let session = self.campaign.session;
        let (mut idle_since, mut shown) = (None, None);
        while !self.interrupted.load(Ordering::Relaxed) {
            self.campaign.book.refresh()?;
            if self.may_pause() {
                self.commit()?;
            }
            self.look()?;
            self.executor.steer(self.campaign.state())?;
            self.launch()?;
            let is_busy = self.executor.is_busy();
            if !is_busy || self.committed.elapsed() >= COMMIT_EVERY {
                let had_news = !self.unrecorded.is_empty();
                self.commit()?;
                if had_news && !is_busy {
                    continue;
                }
            }
            let is_still = !is_busy && (self.state().pause.is_some() || self.state().is_finished());
            let is_awaited =
                watch.as_mut().map(|it| it.tend(&mut self.campaign, is_still)).transpose()?;
            self.show_pause(&mut shown);
            (session.environment.progress)(Progress::Tally(&|| self.tally()));
            let paused_by = self.state().pause.as_ref().map(|pause| pause.by);
            let idle = (is_still && is_awaited != Some(true))
                .then(|| idle_since.unwrap_or_else(Instant::now));
            idle_since = idle;
            let may_be_lifted = |by: Pauser| match by {
                Pauser::Runner(Alarm::Halt) => false,
                Pauser::Runner(_) => {
                    is_detached
                        || (by.foreman_may_lift() && watch.as_ref().is_some_and(Watch::acts))
                }
                Pauser::Owner | Pauser::Foreman => true,
            };
            let has_waited =
                |since: Instant| since.elapsed().as_secs() >= session.retry_policy.max_secs;
            if idle.is_some_and(|since| {
                self.state().is_finished()
                    || paused_by.is_some_and(|by| !may_be_lifted(by) || has_waited(since))
            }) {
                break;
            }
            let news = self.executor.news(TICK)?;
            self.take(news);
        }
        Ok(())
    }

    /// Records the last results. A change to a sealed file is looked for once more.
    fn leave(&mut self) -> Result<()> {
        let news = self.executor.close()?;
        self.take(news);
        self.commit()?;
        let broken = broken_seal(&mut self.sealed).filter(|_| !self.state().seal_was_broken);
        self.campaign.book.append(|group| {
            broken
                .map(|reason| group.add(Event::Paused { cause: Alarm::Sealed, reason }))
                .transpose()?;
            group.add(Event::Stopped).map(drop)
        })
    }

    /// Looks for HALT-ALL and at the sealed files: now and then, and after each action.
    fn look(&mut self) -> Result<()> {
        let (started, turns) = (Instant::now(), Some(self.state().turns));
        if std::mem::replace(&mut self.looked, turns) == turns && started < self.next_look {
            return Ok(());
        }
        let halt = Halt::stopping(&self.campaign.session.halt_files, HaltScope::LoopsAndBatch);
        let halt = halt.map(|halt| (Alarm::Halt, halt.error().message));
        let alarm = halt.or_else(|| Some((Alarm::Sealed, broken_seal(&mut self.sealed)?)));
        self.next_look =
            Instant::now() + (started.elapsed() * 50).clamp(LOOK_EVERY, LOOK_EVERY * 60);
        let paused_by = self.state().pause.as_ref().map(|pause| pause.by);
        let is_known = |cause: Alarm| match paused_by {
            Some(Pauser::Owner) => cause != Alarm::Sealed || self.state().seal_was_broken,
            by => by == Some(Pauser::Runner(cause)),
        };
        let alarm = alarm.filter(|(cause, _)| !is_known(*cause));
        alarm
            .map(|(cause, reason)| self.campaign.record(Event::Paused { cause, reason }))
            .transpose()
            .map(drop)
    }

    fn launch(&mut self) -> Result<()> {
        let standings =
            if self.state().pause.is_some() { Vec::new() } else { self.state().standings() };
        for (job, (stage, tally)) in standings.into_iter().enumerate() {
            let state = self.campaign.state();
            let is_on_trial = state.plan().try_first && state.jobs[job].succeeded == 0;
            let Room { bundles, size } = match self.executor.room(state, job, tally.remaining) {
                _ if !matches!(stage, Stage::Open | Stage::Done) => continue,
                room if is_on_trial => Room {
                    bundles: room.bundles.min(usize::from(self.queue.flying(job) == 0)),
                    size: 1,
                },
                room => room,
            };
            let orders = std::iter::from_fn(|| self.queue.take(state, job, stage).transpose());
            let orders: Vec<_> =
                orders.take(bundles.saturating_mul(size)).collect::<Result<_>>()?;
            if orders.is_empty() {
                continue;
            }
            let post = match &mut self.posts[job] {
                Some(post) => post,
                empty => empty.insert(SlotSpec::of(&self.campaign, job, &self.sealed)?),
            };
            let mut orders = orders.into_iter().peekable();
            let bundles = std::iter::from_fn(|| {
                orders.peek().is_some().then(|| orders.by_ref().take(size).collect())
            });
            let event = self.executor.launch(state, post, bundles.collect())?;
            event.map(|event| self.campaign.record(event)).transpose()?;
            if self.state().pause.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn show_pause(&self, shown: &mut Option<jiff::Timestamp>) {
        let pause = self.state().pause.as_ref();
        let since = pause.map(|pause| pause.since);
        if std::mem::replace(shown, since) != since {
            (self.campaign.session.environment.progress)(match pause {
                Some(pause) => Progress::Step(
                    "paused",
                    format!("by the {}: {}", pause.by.name(), pause.reason),
                ),
                None => Progress::Step("resumed", String::new()),
            });
        }
    }

    fn tally(&self) -> String {
        let (state, tally) = (self.state(), self.state().tally());
        let left = match state.secs_left() {
            _ if state.pause.is_some() => "; paused".to_owned(),
            Some(secs) => format!("; about {} left", duration(secs)),
            None => String::new(),
        };
        let done = tally.total - tally.remaining;
        format!(
            "{done} of {} shards: {} succeeded, {} failed, {} skipped{left}",
            tally.total, tally.succeeded, tally.failed, tally.skipped
        )
    }
}
