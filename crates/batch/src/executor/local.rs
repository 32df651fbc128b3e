//! Slots on this machine.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use countersign_core::Result;
use countersign_core::text::tail;
use countersign_sandbox::Running;
use countersign_session::calls::ModelSandbox;
use jiff::Timestamp;

use super::{Executor, Room};
use crate::event::{Attempt, End, Event, Outcome};
use crate::manifest::Variables;
use crate::slot::{Demand, GRACE, Order, SlotEvent, SlotSpec, line};
use crate::state::State;

const MAX_BUNDLE: usize = 64;
/// No line from a slot is this long.
const MAX_LINE: u64 = 1 << 20;

/// The number of a slot's process, and its news. With none, it has gone.
type Message = (u64, Option<SlotEvent>);

struct Slot {
    id: u64,
    job: usize,
    process: Running,
    demands: Option<PipeWriter>,
    /// The first of them is running, since about then.
    orders: VecDeque<Attempt>,
    since: Timestamp,
    told_to_stop: Option<Attempt>,
}

pub(crate) struct Local {
    slots: Vec<Option<Slot>>,
    variables: Vec<Variables>,
    started: u64,
    /// It grows while whole bundles are done in a moment.
    size: usize,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    model_sandbox: ModelSandbox,
}

fn listen(id: u64, news: PipeReader, sender: Sender<Message>) {
    std::thread::spawn(move || {
        let (mut reader, mut bytes) = (BufReader::new(news), Vec::new());
        loop {
            bytes.clear();
            let read = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut bytes).ok();
            let news: Option<SlotEvent> = read.and_then(|_| serde_json::from_slice(&bytes).ok());
            let has_gone = news.is_none();
            if sender.send((id, news)).is_err() || has_gone {
                break;
            }
        }
    });
}

impl Slot {
    /// A slot that has gone says so through its other pipe.
    fn tell(&mut self, demand: &Demand) {
        self.demands.iter_mut().for_each(|pipe| drop(pipe.write_all(&line(demand))));
    }
}

impl Local {
    /// The slots take `variables` in turn.
    pub(crate) fn new(
        model_sandbox: ModelSandbox,
        slots: usize,
        variables: Vec<Variables>,
    ) -> Self {
        let ((sender, messages), slots) = (mpsc::channel(), (0..slots).map(|_| None).collect());
        Self { slots, variables, started: 0, size: 1, sender, messages, model_sandbox }
    }

    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len())
            .filter(|at| self.slots[*at].as_ref().is_none_or(|it| it.orders.is_empty()))
    }

    /// There must be a free slot.
    pub(super) fn start(&mut self, post: &SlotSpec, orders: Vec<Order>) -> Result<()> {
        let job = orders[0].attempt.job;
        let has_job = |at: &usize| self.slots[*at].as_ref().is_some_and(|slot| slot.job == job);
        let number = self.free().find(has_job).or(self.free().next()).expect("a slot is free");
        let mut slot = match self.slots[number].take().filter(|slot| slot.job == job) {
            Some(slot) => slot,
            None => {
                let variables = self.variables.iter().cycle().nth(number);
                let (process, demands, news) =
                    post.process(&self.model_sandbox, number, variables)?.converse()?;
                self.started += 1;
                listen(self.started, news, self.sender.clone());
                let (orders, since, demands) = (VecDeque::new(), Timestamp::now(), Some(demands));
                Slot { id: self.started, job, process, demands, orders, since, told_to_stop: None }
            }
        };
        slot.orders.extend(orders.iter().map(|order| order.attempt));
        (slot.since, slot.told_to_stop) = (Timestamp::now(), None);
        slot.tell(&Demand::Run(orders));
        self.slots[number] = Some(slot);
        Ok(())
    }

    pub(super) fn stop_unless(&mut self, is_wanted: impl Fn(&Attempt) -> bool) {
        for slot in self.slots.iter_mut().flatten() {
            let unwanted = slot.orders.front().copied().filter(|attempt| !is_wanted(attempt));
            if let Some(attempt) = unwanted.filter(|it| slot.told_to_stop.replace(*it) != Some(*it))
            {
                slot.tell(&Demand::Stop(attempt));
            }
        }
    }

    /// Gives whether the slot has become free.
    fn take(&mut self, (id, news): Message, all: &mut Vec<SlotEvent>) -> bool {
        let mut places = self.slots.iter_mut();
        let Some(place) = places.find(|it| it.as_ref().is_some_and(|slot| slot.id == id)) else {
            return false;
        };
        let Some(slot) = place else { return false };
        let Some(news) = news.filter(|news| slot.orders.front() == Some(news.attempt())) else {
            slot.process.ends_within(Duration::from_millis(200));
            let output = slot.process.finish_unless(Some(&|| true));
            let said = format!(
                "its slot's process {}\n{}",
                output.ending,
                tail(&output.stderr.text(), 600)
            );
            let lost = slot.orders.pop_front().map(|it| {
                SlotEvent::Ended(it, Outcome::new(End::Lost, slot.since, said.trim().into()))
            });
            all.extend(lost.into_iter().chain(slot.orders.drain(..).map(SlotEvent::Returned)));
            *place = None;
            return true;
        };
        if news.is_last() {
            slot.orders.pop_front();
            slot.since = Timestamp::now();
        }
        self.size = match &news {
            SlotEvent::Ended(_, outcome) if outcome.micros < 10_000 => {
                (self.size + 1).min(MAX_BUNDLE)
            }
            SlotEvent::Returned(_) => (self.size - 1).max(1),
            _ => 1,
        };
        all.push(news);
        slot.orders.is_empty()
    }
}

impl Executor for Local {
    fn room(&self, _: &State, _: usize, remaining: u64) -> Room {
        let share = remaining.div_ceil(self.slots.len() as u64).max(1);
        Room { bundles: self.free().count(), size: self.size.min(share as usize) }
    }

    fn launch(
        &mut self,
        _: &State,
        post: &SlotSpec,
        bundles: Vec<Vec<Order>>,
    ) -> Result<Option<Event>> {
        bundles.into_iter().try_for_each(|orders| self.start(post, orders)).map(|()| None)
    }

    fn steer(&mut self, state: &State) -> Result<()> {
        self.stop_unless(|attempt| state.wants(attempt));
        Ok(())
    }

    fn news(&mut self, retry_policy: Duration) -> Result<Vec<SlotEvent>> {
        let (mut deadline, mut all) = (Instant::now() + retry_policy, Vec::new());
        while let Ok(message) =
            self.messages.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            if self.take(message, &mut all) {
                deadline = Instant::now();
            }
        }
        Ok(all)
    }

    fn is_busy(&self) -> bool {
        self.free().count() < self.slots.len()
    }

    fn close(&mut self) -> Result<Vec<SlotEvent>> {
        self.slots.iter_mut().flatten().for_each(|slot| slot.demands = None);
        let (deadline, mut all) = (Instant::now() + GRACE * 2, Vec::new());
        while self.is_busy() && Instant::now() < deadline {
            all.extend(self.news(Duration::from_millis(100))?);
        }
        self.slots.iter_mut().for_each(|slot| *slot = None);
        Ok(all)
    }
}
