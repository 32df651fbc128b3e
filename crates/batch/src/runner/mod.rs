//! The runner: it launches what the ledger allows, and records what comes of it.
//!
//! Each turn of its loop reads the entries that others have appended, tells the executor what is no
//! longer wanted, fills the free slots, and collects their events. `start` sets a runner up, and
//! `results` turns the events into entries.

mod results;
mod start;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use countersign_core::text::{duration, list};
use countersign_core::{Error, Result};
use countersign_ledger::lock;
use countersign_session::halt::{Halt, HaltScope};
use countersign_session::{Progress, Session};
use jiff::Timestamp;

use self::results::PendingResults;
use self::start::{start_executor, start_message};
use crate::campaign::Campaign;
use crate::event::{Caller, CampaignEvent, PauseCause};
use crate::executor::{Capacity, Executor};
use crate::foreman::{ForemanAssignment, ForemanWatcher, RunnerActivity};
use crate::queue::Queue;
use crate::sealed::Sealed;
use crate::slot::{ShardSpec, SlotSpec};
use crate::state::{CampaignState, PausedBy, Stage};

/// The longest that one turn of the loop waits for the slots.
const TICK: Duration = Duration::from_millis(50);
/// Results that come faster than this share one write to the disk.
const COMMIT_EVERY: Duration = Duration::from_millis(100);
/// The bounds on the time between two checks of HALT-ALL and the sealed files.
const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// The options of one `batch run`, which are not frozen with the campaign.
pub struct RunnerOptions<'a> {
    pub slots: Option<usize>,
    pub retry_failed: bool,
    /// Nobody is at the terminal, so the runner stays through a pause of its own too.
    pub is_detached: bool,
    pub foreman: Option<ForemanAssignment<'a>>,
    pub by: Caller,
    /// Once this is set, the runner stops its shards and leaves.
    pub interrupted: &'a AtomicBool,
}

struct Runner<'a> {
    campaign: Campaign<'a>,
    executor: Box<dyn Executor + 'a>,
    queue: Queue,
    sealed: Sealed,
    /// How each job's slots are started, once the job has first been launched.
    slot_specs: Vec<Option<SlotSpec>>,
    results: PendingResults<'a>,
    next_check: Instant,
    /// The state's revision at the last check of HALT-ALL and the sealed files.
    checked_revision: Option<u64>,
    /// The start of the pause that the user was last told of.
    shown_pause: Option<Timestamp>,
    is_detached: bool,
    interrupted: &'a AtomicBool,
}

/// Runs the campaign in `dir` until it has finished, is interrupted, or has been paused for too
/// long.
pub fn run(session: &Session, dir: &Path, options: RunnerOptions) -> Result<()> {
    let _lock = lock(dir)?;
    let mut campaign = Campaign::replay(session, dir, |_, _| {})?;
    let state = campaign.state();
    let reopens = options.retry_failed && state.tally().failed > 0;
    if state.is_finished() && !state.is_attended && !reopens {
        return Ok(());
    }
    if let Some(halt) = Halt::stopping(&session.halt_files, HaltScope::LoopsAndBatch) {
        return Err(halt.error());
    }
    let mut sealed = campaign.sealed()?;
    let mut queue = Queue::new(state, dir)?;
    let (executor, slots) =
        start_executor(&session.environment, state, dir, options.slots, &mut queue)?;
    // If shards may have run since the change, it goes on record instead.
    let was_at_rest = !state.is_attended && !executor.is_busy();
    if let Some(changed) = broken_seal(&mut sealed)
        && was_at_rest
    {
        return Err(Error::invalid(
            changed,
            "Put them back as they were, or start anew with --fresh.",
        ));
    }

    let message = start_message(state, dir, slots);
    let foreman = options.foreman.as_ref().map(|assignment| assignment.model.id.clone());
    let mut watcher = match options.foreman {
        Some(assignment) => Some(ForemanWatcher::start(assignment, &mut campaign, &sealed)?),
        None => None,
    };
    campaign.ledger.append(|group| {
        group.add(CampaignEvent::Launched { slots, foreman, by: options.by })?;
        if reopens {
            group.add(CampaignEvent::Reopened)?;
        }
        Ok(())
    })?;
    (session.environment.progress)(Progress::Step("started", message));

    let mut runner = Runner {
        slot_specs: vec![None; campaign.state().jobs.len()],
        campaign,
        executor,
        queue,
        sealed,
        results: PendingResults::new(options.interrupted),
        next_check: Instant::now(),
        checked_revision: None,
        shown_pause: None,
        is_detached: options.is_detached,
        interrupted: options.interrupted,
    };
    let ran = runner.run_loop(&mut watcher);
    let left = runner.leave();
    ran.and(left)
}

/// A message that names the sealed files that have changed, if any has.
fn broken_seal(sealed: &mut Sealed) -> Option<String> {
    let changed = sealed.changed();
    if changed.is_empty() {
        return None;
    }
    let names = list(changed.iter().map(|path| path.display()), 5);
    Some(format!("these sealed files have been written since the launch: {names}"))
}

impl Runner<'_> {
    fn state(&self) -> &CampaignState {
        self.campaign.state()
    }

    fn run_loop(&mut self, watcher: &mut Option<ForemanWatcher>) -> Result<()> {
        let mut idle_since = None;
        while !self.interrupted.load(Ordering::Relaxed) {
            self.campaign.ledger.refresh()?;
            if self.results.may_pause(self.state()) {
                self.commit()?;
            }
            self.check_halt_and_seal()?;
            self.executor.apply_controls(self.campaign.state())?;
            self.launch()?;
            let is_busy = self.executor.is_busy();
            if !is_busy || self.results.last_commit.elapsed() >= COMMIT_EVERY {
                let had_results = !self.results.is_empty();
                self.commit()?;
                // The results may allow a retry, or a job that was waiting.
                if had_results && !is_busy {
                    continue;
                }
            }

            let is_idle = !is_busy && (self.state().pause.is_some() || self.state().is_finished());
            let activity = if is_idle { RunnerActivity::Idle } else { RunnerActivity::Working };
            let awaits_foreman = match watcher {
                Some(watcher) => watcher.poll(&mut self.campaign, activity)?,
                None => false,
            };
            self.show_progress();
            if is_idle && !awaits_foreman {
                let since = *idle_since.get_or_insert_with(Instant::now);
                if self.should_leave(since, watcher.as_ref()) {
                    break;
                }
            } else {
                idle_since = None;
            }
            let events = self.executor.poll(TICK)?;
            self.results.add(events, &self.campaign, &mut self.queue);
        }
        Ok(())
    }

    /// Whether an idle runner has nothing to wait for: the campaign has finished, or nobody is
    /// likely to lift its pause, or nobody has done so in time.
    fn should_leave(&self, idle_since: Instant, watcher: Option<&ForemanWatcher>) -> bool {
        if self.state().is_finished() {
            return true;
        }
        let Some(pause) = &self.state().pause else { return false };
        let may_be_lifted = match pause.by {
            PausedBy::Runner(PauseCause::Halt) => false,
            PausedBy::Runner(_) => {
                self.is_detached
                    || (pause.by.foreman_may_lift() && watcher.is_some_and(ForemanWatcher::acts))
            }
            PausedBy::Owner | PausedBy::Foreman => true,
        };
        !may_be_lifted
            || idle_since.elapsed().as_secs() >= self.campaign.session.retry_policy.max_secs
    }

    fn commit(&mut self) -> Result<()> {
        self.results.commit(&mut self.campaign, &mut self.queue)?;
        if !self.results.has_lost_events {
            self.executor.acknowledge();
        }
        Ok(())
    }

    /// Records the last results, checks the sealed files once more, and records that we have left.
    fn leave(&mut self) -> Result<()> {
        let events = self.executor.close()?;
        self.results.add(events, &self.campaign, &mut self.queue);
        self.commit()?;
        let broken = broken_seal(&mut self.sealed);
        let was_known = self.state().seal_was_broken;
        self.campaign.ledger.append(|group| {
            if let Some(reason) = broken
                && !was_known
            {
                group.add(CampaignEvent::Paused { cause: PauseCause::Sealed, reason })?;
            }
            group.add(CampaignEvent::Stopped)?;
            Ok(())
        })
    }

    /// Pauses for HALT-ALL or a changed sealed file. It checks now and then, and after each action.
    fn check_halt_and_seal(&mut self) -> Result<()> {
        let started = Instant::now();
        let revision = Some(self.state().revision);
        if self.checked_revision == revision && started < self.next_check {
            return Ok(());
        }
        self.checked_revision = revision;
        let found =
            match Halt::stopping(&self.campaign.session.halt_files, HaltScope::LoopsAndBatch) {
                Some(halt) => Some((PauseCause::Halt, halt.error().message)),
                None => broken_seal(&mut self.sealed).map(|reason| (PauseCause::Sealed, reason)),
            };
        // With many sealed files, the checks take about a fiftieth of the time.
        self.next_check =
            Instant::now() + (started.elapsed() * 50).clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL);

        let Some((cause, reason)) = found else { return Ok(()) };
        let is_on_record = match self.state().pause.as_ref().map(|pause| pause.by) {
            Some(PausedBy::Owner) => cause != PauseCause::Sealed || self.state().seal_was_broken,
            by => by == Some(PausedBy::Runner(cause)),
        };
        if !is_on_record {
            self.campaign.record(CampaignEvent::Paused { cause, reason })?;
        }
        Ok(())
    }

    /// Gives the executor as many shards as it will take, from the jobs in their order.
    fn launch(&mut self) -> Result<()> {
        if self.state().pause.is_some() {
            return Ok(());
        }
        for (job, (stage, tally)) in self.state().job_progress().into_iter().enumerate() {
            if !matches!(stage, Stage::Open | Stage::Done) {
                continue;
            }
            let bundles = self.next_bundles(job, stage, tally.remaining)?;
            if bundles.is_empty() {
                continue;
            }
            let spec = match &mut self.slot_specs[job] {
                Some(spec) => spec,
                empty => empty.insert(SlotSpec::for_job(&self.campaign, job, &self.sealed)?),
            };
            if let Some(event) = self.executor.launch(self.campaign.state(), spec, bundles)? {
                self.campaign.record(event)?;
            }
            // Recording also reads what others have appended.
            if self.state().pause.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn next_bundles(
        &mut self,
        job: usize,
        stage: Stage,
        remaining: u64,
    ) -> Result<Vec<Vec<ShardSpec>>> {
        let state = self.campaign.state();
        let mut capacity = self.executor.capacity(state, job, remaining);
        if state.plan().try_first && state.jobs[job].succeeded == 0 {
            let allowed = if self.queue.in_flight(job) == 0 { 1 } else { 0 };
            capacity = Capacity { bundles: capacity.bundles.min(allowed), size: 1 };
        }
        let mut bundles: Vec<Vec<ShardSpec>> = Vec::new();
        for _ in 0..capacity.bundles.saturating_mul(capacity.size) {
            let Some(shard) = self.queue.take(state, job, stage)? else { break };
            match bundles.last_mut() {
                Some(bundle) if bundle.len() < capacity.size => bundle.push(shard),
                _ => bundles.push(vec![shard]),
            }
        }
        Ok(bundles)
    }

    fn show_progress(&mut self) {
        let progress = &self.campaign.session.environment.progress;
        let state = self.campaign.state();
        let since = state.pause.as_ref().map(|pause| pause.since);
        if self.shown_pause != since {
            self.shown_pause = since;
            progress(match &state.pause {
                Some(pause) => Progress::Step(
                    "paused",
                    format!("by the {}: {}", pause.by.name(), pause.reason),
                ),
                None => Progress::Step("resumed", String::new()),
            });
        }
        progress(Progress::Tally(&|| tally_message(state)));
    }
}

fn tally_message(state: &CampaignState) -> String {
    let tally = state.tally();
    let left = if state.pause.is_some() {
        "; paused".to_owned()
    } else if let Some(secs) = state.secs_left() {
        format!("; about {} left", duration(secs))
    } else {
        String::new()
    };
    let done = tally.total - tally.remaining;
    format!(
        "{done} of {} shards: {} succeeded, {} failed, {} skipped{left}",
        tally.total, tally.succeeded, tally.failed, tally.skipped
    )
}
