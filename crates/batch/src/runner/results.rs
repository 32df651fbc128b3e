//! Takes the shards' news in, and records it in groups.

use std::sync::atomic::Ordering;
use std::time::Instant;

use countersign_core::Result;
use countersign_session::{Progress, Session};

use super::Runner;
use crate::campaign::clean;
use crate::event::{Attempt, End, Outcome};
use crate::plan::Work;
use crate::slot::SlotEvent;
use crate::task;

impl Runner<'_> {
    pub(super) fn take(&mut self, all: Vec<SlotEvent>) {
        for mut news in all {
            // A shutdown signals the shards too, and that is no failure of theirs.
            if let SlotEvent::Ended(
                attempt,
                Outcome { end: End::Lost | End::Exit(129 | 130 | 143), .. },
            ) = news
                && self.interrupted.load(Ordering::Relaxed)
            {
                news = SlotEvent::Returned(attempt);
            }
            match &mut news {
                // It needs no entry, and another slot may be waiting for it.
                SlotEvent::Returned(attempt) if !self.is_on_record(attempt) => {
                    self.queue.release(attempt);
                    continue;
                }
                SlotEvent::Ended(attempt, outcome) => {
                    let (session, job) =
                        (self.campaign.session, &self.state().plan().jobs[attempt.job]);
                    if matches!(job.work, Work::Task(_)) {
                        let folder = self
                            .campaign
                            .dir
                            .join("out")
                            .join(&job.name)
                            .join(job.folder(attempt.unit));
                        task::judge(session, &folder, attempt, outcome);
                    }
                    screen(session, outcome);
                    self.failures += u64::from(!outcome.succeeded());
                }
                _ => {}
            }
            self.unrecorded.push(news);
        }
    }

    fn is_on_record(&self, attempt: &Attempt) -> bool {
        self.state().running.iter().any(|(other, _)| other == attempt)
            || self
                .unrecorded
                .iter()
                .rev()
                .any(|news| matches!(news, SlotEvent::Running(other, _) if other == attempt))
    }

    /// Whether the results in hand could pause the campaign, and so must count before a launch.
    pub(super) fn may_pause(&self) -> bool {
        let plan = self.state().plan();
        let streak = self.failures > 0
            && (1..=self.state().streak + self.failures).contains(&plan.pause_after_failures);
        streak
            || (plan.max_cost_usd.is_some()
                && self
                    .unrecorded
                    .iter()
                    .any(|news| matches!(news, SlotEvent::Ended(_, it) if it.cost_usd() > 0.0)))
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        if !self.unrecorded.is_empty() {
            let (all, queue, progress) = (
                std::mem::take(&mut self.unrecorded),
                &mut self.queue,
                &self.campaign.session.environment.progress,
            );
            let recorded = self.campaign.book.append(|group| {
                for news in all {
                    if news.is_last() {
                        queue.release(news.attempt());
                    }
                    let Some(event) = group.state().entry_for(news) else { continue };
                    let failure = group.state().failure_in(&event);
                    group.add(event)?;
                    let alarm = group.state().alarm(failure.as_ref());
                    alarm.map(|event| group.add(event)).transpose()?;
                    if let Some(line) = failure.and_then(|it| group.state().first_of_its_kind(&it))
                    {
                        progress(Progress::Step("failed", line));
                    }
                }
                Ok(())
            });
            self.has_lost_news |= recorded.is_err();
            recorded?;
            (self.committed, self.failures) = (Instant::now(), 0);
        }
        if !self.has_lost_news {
            self.executor.settle();
        }
        Ok(())
    }
}

/// Nothing that a shard has written goes into the ledger with a secret in it.
fn screen(session: &Session, outcome: &mut Outcome) {
    let texts = [&mut outcome.output]
        .into_iter()
        .chain(&mut outcome.bad_metrics)
        .chain(&mut outcome.differs);
    texts.filter(|text| !text.is_empty()).for_each(|text| *text = clean(session, text));
    outcome.metrics.retain(|name, _| !session.environment.host.holds_key(name.as_bytes()));
}
