//! The executor for this machine. Each slot is a child process, and a thread reads its events.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use countersign_core::Result;
use countersign_core::text::tail;
use countersign_sandbox::Running;
use countersign_session::calls::ModelSandbox;
use jiff::Timestamp;

use super::{Capacity, Executor};
use crate::event::{Attempt, CampaignEvent, ShardEnd, ShardOutcome};
use crate::manifest::Variables;
use crate::slot::{GRACE, ShardSpec, SlotEvent, SlotRequest, SlotSpec, json_line};
use crate::state::CampaignState;

const MAX_BUNDLE: usize = 64;
/// Shards that end within this time are handed out in ever larger bundles.
const SHORT_SHARD_MICROS: u64 = 10_000;
/// No line from a slot is this long.
const MAX_LINE: u64 = 1 << 20;

/// The id of a slot's process, and its next event. `None` says that the process has gone.
type Message = (u64, Option<SlotEvent>);

/// The executor's end of a slot. It serves one job, and is replaced when another job needs it.
struct SlotProcess {
    id: u64,
    job: usize,
    process: Running,
    /// Closing this pipe tells the slot to stop its shard and exit.
    requests: Option<PipeWriter>,
    /// The attempts that it has yet to finish. The first is running.
    attempts: VecDeque<Attempt>,
    /// About when the first attempt began.
    since: Timestamp,
    told_to_stop: Option<Attempt>,
}

pub(crate) struct LocalExecutor {
    slots: Vec<Option<SlotProcess>>,
    variables: Vec<Variables>,
    /// The id of the latest slot process.
    last_id: u64,
    /// The size of the next bundle. It grows while whole bundles are done in a moment.
    bundle_size: usize,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    model_sandbox: ModelSandbox,
}

/// Starts a thread that passes on a slot's events, until the slot has gone or writes nonsense.
fn forward_events(id: u64, events: PipeReader, sender: Sender<Message>) {
    std::thread::spawn(move || {
        let mut reader = BufReader::new(events);
        let mut bytes = Vec::new();
        loop {
            bytes.clear();
            let read = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut bytes).ok();
            let event: Option<SlotEvent> = read.and_then(|_| serde_json::from_slice(&bytes).ok());
            let has_gone = event.is_none();
            if sender.send((id, event)).is_err() || has_gone {
                break;
            }
        }
    });
}

impl SlotProcess {
    /// Sends a request. An error is ignored: a slot that has gone shows that through its other
    /// pipe.
    fn send(&mut self, request: &SlotRequest) {
        if let Some(pipe) = &mut self.requests {
            let _ = pipe.write_all(&json_line(request));
        }
    }

    /// Ends a slot that has gone or is out of step. Its running shard is lost, and the rest are
    /// returned.
    fn abandon(&mut self, events: &mut Vec<SlotEvent>) {
        self.process.ends_within(Duration::from_millis(200));
        let output = self.process.finish_unless(Some(&|| true));
        tracing::debug!(slot = self.id, ending = %output.ending, "a slot's process has gone");
        let message =
            format!("its slot's process {}\n{}", output.ending, tail(&output.stderr.text(), 600));
        if let Some(attempt) = self.attempts.pop_front() {
            let outcome = ShardOutcome::new(ShardEnd::Lost, self.since, message.trim().into());
            events.push(SlotEvent::Ended(attempt, outcome));
        }
        events.extend(self.attempts.drain(..).map(SlotEvent::Returned));
    }
}

impl LocalExecutor {
    /// An executor with `slots` slots, which take the sets of `variables` in turn.
    pub(crate) fn new(
        model_sandbox: ModelSandbox,
        slots: usize,
        variables: Vec<Variables>,
    ) -> Self {
        let (sender, messages) = mpsc::channel();
        let slots = (0..slots).map(|_| None).collect();
        Self { slots, variables, last_id: 0, bundle_size: 1, sender, messages, model_sandbox }
    }

    fn free_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|number| {
            self.slots[*number].as_ref().is_none_or(|slot| slot.attempts.is_empty())
        })
    }

    /// Hands a bundle to a free slot, if possible to one that serves its job already.
    ///
    /// # Panics
    /// If no slot is free.
    pub(super) fn start_bundle(&mut self, spec: &SlotSpec, shards: Vec<ShardSpec>) -> Result<()> {
        let job = shards[0].attempt.job;
        let serves_job =
            |number: &usize| self.slots[*number].as_ref().is_some_and(|slot| slot.job == job);
        let number = self
            .free_slots()
            .find(serves_job)
            .or(self.free_slots().next())
            .expect("a slot is free");
        let mut slot = match self.slots[number].take().filter(|slot| slot.job == job) {
            Some(slot) => slot,
            None => self.spawn_slot(spec, job, number)?,
        };
        slot.attempts.extend(shards.iter().map(|shard| shard.attempt));
        slot.since = Timestamp::now();
        slot.told_to_stop = None;
        slot.send(&SlotRequest::Run(shards));
        self.slots[number] = Some(slot);
        Ok(())
    }

    fn spawn_slot(&mut self, spec: &SlotSpec, job: usize, number: usize) -> Result<SlotProcess> {
        let variables = self.variables.iter().cycle().nth(number);
        let (process, requests, events) =
            spec.process(&self.model_sandbox, number, variables)?.converse()?;
        self.last_id += 1;
        forward_events(self.last_id, events, self.sender.clone());
        Ok(SlotProcess {
            id: self.last_id,
            job,
            process,
            requests: Some(requests),
            attempts: VecDeque::new(),
            since: Timestamp::now(),
            told_to_stop: None,
        })
    }

    /// Stops each running attempt for which `is_wanted` is false.
    pub(super) fn stop_unless(&mut self, is_wanted: impl Fn(&Attempt) -> bool) {
        for slot in self.slots.iter_mut().flatten() {
            if let Some(&attempt) = slot.attempts.front()
                && !is_wanted(&attempt)
                && slot.told_to_stop != Some(attempt)
            {
                slot.told_to_stop = Some(attempt);
                slot.send(&SlotRequest::Stop(attempt));
            }
        }
    }

    /// Adds a slot's message to `events`, and returns whether the slot has become free.
    fn receive(&mut self, (id, event): Message, events: &mut Vec<SlotEvent>) -> bool {
        let mut places = self.slots.iter_mut();
        let Some(place) = places.find(|place| place.as_ref().is_some_and(|slot| slot.id == id))
        else {
            return false;
        };
        let Some(slot) = place else { return false };
        let Some(event) = event.filter(|event| slot.attempts.front() == Some(event.attempt()))
        else {
            slot.abandon(events);
            *place = None;
            return true;
        };
        if event.is_last() {
            slot.attempts.pop_front();
            slot.since = Timestamp::now();
        }
        self.bundle_size = match &event {
            SlotEvent::Ended(_, outcome) if outcome.micros < SHORT_SHARD_MICROS => {
                (self.bundle_size + 1).min(MAX_BUNDLE)
            }
            SlotEvent::Returned(_) => (self.bundle_size - 1).max(1),
            _ => 1,
        };
        events.push(event);
        slot.attempts.is_empty()
    }
}

impl Executor for LocalExecutor {
    fn capacity(&self, _: &CampaignState, _: usize, remaining: u64) -> Capacity {
        let per_slot = remaining.div_ceil(self.slots.len() as u64).max(1);
        Capacity {
            bundles: self.free_slots().count(),
            size: self.bundle_size.min(per_slot as usize),
        }
    }

    fn launch(
        &mut self,
        _: &CampaignState,
        spec: &SlotSpec,
        bundles: Vec<Vec<ShardSpec>>,
    ) -> Result<Option<CampaignEvent>> {
        for bundle in bundles {
            self.start_bundle(spec, bundle)?;
        }
        Ok(None)
    }

    fn apply_controls(&mut self, state: &CampaignState) -> Result<()> {
        self.stop_unless(|attempt| state.wants(attempt));
        Ok(())
    }

    fn poll(&mut self, timeout: Duration) -> Result<Vec<SlotEvent>> {
        let mut deadline = Instant::now() + timeout;
        let mut events = Vec::new();
        while let Ok(message) =
            self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            if self.receive(message, &mut events) {
                // A slot is free, so take only what is waiting already.
                deadline = Instant::now();
            }
        }
        Ok(events)
    }

    fn is_busy(&self) -> bool {
        self.free_slots().count() < self.slots.len()
    }

    fn close(&mut self) -> Result<Vec<SlotEvent>> {
        for slot in self.slots.iter_mut().flatten() {
            slot.requests = None;
        }
        let deadline = Instant::now() + GRACE * 2;
        let mut events = Vec::new();
        while self.is_busy() && Instant::now() < deadline {
            events.extend(self.poll(Duration::from_millis(100))?);
        }
        self.slots.fill_with(|| None);
        Ok(events)
    }
}
