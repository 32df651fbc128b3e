//! The slot's own process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use countersign_core::{IoContext, Result};
use countersign_sandbox::{PollResult, ShortProcess};
use jiff::Timestamp;

use super::folder::{self, Log, METRICS};
use super::{Demand, Duty, Order, SlotEvent, line};
use crate::event::{End, Outcome};
use crate::template::variable;

/// For so long a slot goes on with a bundle by itself, and so may miss a pause.
const BUNDLE_TIME: Duration = Duration::from_millis(50);
/// A shard that lasts this long is reported as running.
const LASTING: Duration = Duration::from_secs(1);
/// Between SIGTERM and SIGKILL, for a checkpoint.
pub(crate) const GRACE: Duration = Duration::from_secs(10);
const SPOT: &str = ".spot";

struct Slot {
    duty: Duty,
    number: String,
    demands: BufReader<File>,
    news: File,
    /// What is not sent yet. An empty folder is given up before its shard is reported, as the
    /// shard may then run again elsewhere.
    unsent: Vec<u8>,
    spare: Option<PathBuf>,
    buffer: Vec<u8>,
}

/// Serves the demands on standard input until that is closed.
pub fn serve_slot(duty: &str, number: &str) -> Result<()> {
    let serve = || {
        ShortProcess::prepare()?;
        let mut slot = Slot {
            duty: serde_json::from_str(duty)?,
            number: number.to_owned(),
            demands: BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into()),
            news: io::stdout().as_fd().try_clone_to_owned()?.into(),
            unsent: Vec::new(),
            spare: None,
            buffer: vec![0; 1 << 16],
        };
        while let Some(demand) = slot.demand()? {
            if let Demand::Run(orders) = demand {
                slot.run_bundle(&orders)?;
            }
        }
        Ok(())
    };
    serve().at("serve", Path::new("a slot"))
}

impl Slot {
    fn demand(&mut self) -> io::Result<Option<Demand>> {
        let mut text = String::new();
        self.demands.read_line(&mut text)?;
        Ok(text.ends_with('\n').then(|| serde_json::from_str(&text)).transpose()?)
    }

    fn send(&mut self) -> io::Result<()> {
        self.news.write_all(&self.unsent).map(|()| self.unsent.clear())
    }

    fn run_bundle(&mut self, orders: &[Order]) -> io::Result<()> {
        let (started, mut goes_on) = (Instant::now(), true);
        for order in orders {
            let outcome = if goes_on { self.run(order)? } else { None };
            goes_on = outcome.as_ref().is_some_and(|it| it.succeeded() && it.cost_usd() == 0.0)
                && started.elapsed() < BUNDLE_TIME;
            let news = outcome.map_or(SlotEvent::Returned(order.attempt), |it| {
                SlotEvent::Ended(order.attempt, it)
            });
            self.unsent.extend(line(&news));
        }
        self.spare.take().into_iter().for_each(|empty| drop(fs::remove_dir(empty)));
        self.send()
    }

    fn command(&self, order: &Order, folder: &Path) -> Command {
        let (out, metrics) = (folder.to_string_lossy(), folder.join(METRICS));
        let (metrics, attempt) = (metrics.to_string_lossy(), (order.attempt.retry + 1).to_string());
        let ours = [
            ("out", &*out),
            ("metrics", &metrics),
            ("attempt", &attempt),
            ("slot", &self.number),
            ("job", &self.duty.job),
        ];
        let values: Vec<_> =
            order.values.iter().map(|(name, value)| (&**name, &**value)).chain(ours).collect();
        let mut words = self.duty.argv.iter().map(|word| word.fill(&values));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).envs(values.iter().map(|(name, value)| (variable(name), value)));
        command
    }

    /// Gives nothing if it was told to stop the shard.
    fn run(&mut self, order: &Order) -> io::Result<Option<Outcome>> {
        let first = self.duty.out.join(&order.folder);
        let folder = if order.attempt.spot {
            self.duty.out.join(SPOT).join(&order.folder)
        } else {
            first.clone()
        };
        if order.attempt.spot {
            let _ = fs::remove_dir_all(&folder);
        }
        let (since, started) = (Timestamp::now(), Instant::now());
        let prepared = folder::prepare(&folder, self.spare.take());
        self.send()?;
        let command = self.command(order, &folder);
        let program = command.get_program().to_string_lossy().into_owned();
        let child = (prepared
            .map_err(|error| format!("cannot prepare {}: {error}", folder.display())))
        .and_then(|()| {
            ShortProcess::start(command).map_err(|error| format!("cannot start {program}: {error}"))
        });
        let mut log = Log::new(&folder, self.duty.log_bytes);
        let end = match child {
            Ok(child) => self.follow(child, order, (since, started), &mut log)?,
            Err(why) => {
                log.push(why.as_bytes());
                Some(End::NotStarted)
            }
        };
        let (output, is_empty) = (log.close(), folder::is_empty(&folder));
        self.spare = is_empty.then(|| folder.clone());
        let Some(end) = end else { return Ok(None) };
        let output = if end == End::Exit(0) { String::new() } else { output };
        let mut outcome = Outcome {
            micros: started.elapsed().as_micros() as u64,
            ..Outcome::new(end, since, output)
        };
        if !is_empty {
            (outcome.metrics, outcome.bad_metrics) = folder::metrics(&folder);
        }
        if order.attempt.spot {
            outcome.differs = folder::differences(&first, &folder);
        }
        Ok(Some(outcome))
    }

    fn follow(
        &mut self,
        mut child: ShortProcess,
        order: &Order,
        (since, started): (Timestamp, Instant),
        log: &mut Log,
    ) -> io::Result<Option<End>> {
        let timeout = Duration::from_secs(self.duty.timeout_secs);
        let (mut is_reported, mut is_late, mut is_stopped) = (false, false, false);
        loop {
            let elapsed = started.elapsed();
            if !is_reported && elapsed >= LASTING {
                self.unsent.extend(line(&SlotEvent::Running(order.attempt, since)));
                self.send()?;
                is_reported = true;
            }
            is_late |= !is_stopped && elapsed >= timeout;
            if is_late || is_stopped {
                child.stop(GRACE);
            }
            let next = if is_late || is_stopped {
                GRACE
            } else if is_reported {
                timeout - elapsed
            } else {
                LASTING - elapsed
            };
            let demands = (!is_stopped).then(|| self.demands.get_ref().as_fd());
            let heard = match is_stopped || self.demands.buffer().is_empty() {
                true => child
                    .poll_once(next, demands, &mut self.buffer, &mut |bytes| log.push(bytes))?,
                false => PollResult::OtherIsReadable,
            };
            match heard {
                // A shard that was stopped may exit 0 with its work half done.
                PollResult::Exit(_) if is_stopped => return Ok(None),
                PollResult::Exit(_) if is_late => return Ok(Some(End::Timeout)),
                PollResult::Exit(code) => return Ok(Some(End::Exit(code))),
                PollResult::OtherIsReadable => {
                    let is_ours = |it: Demand| matches!(it, Demand::Stop(attempt) if attempt == order.attempt);
                    is_stopped = self.demand()?.is_none_or(is_ours);
                }
                PollResult::Nothing => {}
            }
        }
    }
}
