//! The code that runs in a slot's process. It runs once for each shard, and is benchmarked.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use countersign_core::{IoContext, Result};
use countersign_sandbox::{PollResult, ShortProcess};
use jiff::Timestamp;

use super::folder::{self, METRICS};
use super::log::ShardLog;
use super::metrics::read_metrics;
use super::spot_check::differences;
use super::{JobCommand, ShardSpec, SlotEvent, SlotRequest, json_line};
use crate::event::{ShardEnd, ShardOutcome};
use crate::template::variable;

/// For so long a slot goes on with a bundle by itself, and so may miss a pause.
const BUNDLE_TIME: Duration = Duration::from_millis(50);
/// A shard that lasts this long is reported as running.
const REPORT_RUNNING_AFTER: Duration = Duration::from_secs(1);
/// The time between SIGTERM and SIGKILL, in which a shard can write a checkpoint.
pub(crate) const GRACE: Duration = Duration::from_secs(10);
/// The folder, within the job's output folder, for the output of spot checks.
const SPOT: &str = ".spot";

struct Slot {
    job: JobCommand,
    number: String,
    requests: BufReader<File>,
    events: File,
    /// The events that are not sent yet. An empty folder is given up before its shard is reported,
    /// as the shard may then run again elsewhere.
    unsent: Vec<u8>,
    /// The last shard's output folder, if it stayed empty.
    spare: Option<PathBuf>,
    /// The buffer through which the shards' output is read.
    buffer: Vec<u8>,
}

/// Serves the requests on standard input until that is closed. `job` is a `JobCommand` as JSON.
pub fn serve_slot(job: &str, number: &str) -> Result<()> {
    serve(job, number).at("serve", Path::new("a slot"))
}

fn serve(job: &str, number: &str) -> io::Result<()> {
    ShortProcess::prepare()?;
    let mut slot = Slot {
        job: serde_json::from_str(job)?,
        number: number.to_owned(),
        requests: BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into()),
        events: io::stdout().as_fd().try_clone_to_owned()?.into(),
        unsent: Vec::new(),
        spare: None,
        buffer: vec![0; 1 << 16],
    };
    while let Some(request) = slot.read_request()? {
        if let SlotRequest::Run(shards) = request {
            slot.run_bundle(&shards)?;
        }
    }
    Ok(())
}

impl Slot {
    /// The next request, or `None` once the executor has closed the pipe.
    fn read_request(&mut self) -> io::Result<Option<SlotRequest>> {
        let mut text = String::new();
        self.requests.read_line(&mut text)?;
        if !text.ends_with('\n') {
            return Ok(None);
        }
        Ok(Some(serde_json::from_str(&text)?))
    }

    fn send_events(&mut self) -> io::Result<()> {
        self.events.write_all(&self.unsent)?;
        self.unsent.clear();
        Ok(())
    }

    fn run_bundle(&mut self, shards: &[ShardSpec]) -> io::Result<()> {
        let started = Instant::now();
        let mut goes_on = true;
        for shard in shards {
            let outcome = if goes_on { self.run_shard(shard)? } else { None };
            goes_on = outcome
                .as_ref()
                .is_some_and(|outcome| outcome.succeeded() && outcome.cost_usd() == 0.0)
                && started.elapsed() < BUNDLE_TIME;
            let event = match outcome {
                Some(outcome) => SlotEvent::Ended(shard.attempt, outcome),
                None => SlotEvent::Returned(shard.attempt),
            };
            self.unsent.extend(json_line(&event));
        }
        if let Some(empty) = self.spare.take() {
            let _ = fs::remove_dir(empty);
        }
        self.send_events()
    }

    /// The shard's command. Each placeholder is filled in, and is also set as a variable.
    fn command(&self, shard: &ShardSpec, folder: &Path) -> Command {
        let out = folder.to_string_lossy();
        let metrics_path = folder.join(METRICS);
        let metrics = metrics_path.to_string_lossy();
        let attempt = (shard.attempt.retry + 1).to_string();
        let slot_values = [
            ("out", &*out),
            ("metrics", &metrics),
            ("attempt", &attempt),
            ("slot", &self.number),
            ("job", &self.job.job),
        ];
        let shard_values = shard.values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let values: Vec<_> = shard_values.chain(slot_values).collect();
        let mut words = self.job.argv.iter().map(|word| word.fill(&values));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).envs(values.iter().map(|(name, value)| (variable(name), value)));
        command
    }

    /// Runs one shard to its end. There is no outcome if the slot was told to stop it.
    fn run_shard(&mut self, shard: &ShardSpec) -> io::Result<Option<ShardOutcome>> {
        let folder = if shard.attempt.spot {
            let folder = self.job.out.join(SPOT).join(&shard.folder);
            // An interrupted spot check may have left files.
            let _ = fs::remove_dir_all(&folder);
            folder
        } else {
            self.job.out.join(&shard.folder)
        };
        let since = Timestamp::now();
        let started = Instant::now();
        let prepared = folder::prepare(&folder, self.spare.take());
        self.send_events()?;
        let command = self.command(shard, &folder);
        let program = command.get_program().to_string_lossy().into_owned();
        let child = match prepared {
            Ok(()) => ShortProcess::start(command)
                .map_err(|error| format!("cannot start {program}: {error}")),
            Err(error) => Err(format!("cannot prepare {}: {error}", folder.display())),
        };
        let mut log = ShardLog::new(&folder, self.job.log_bytes);
        let end = match child {
            Ok(child) => self.wait_for(child, shard, since, started, &mut log)?,
            Err(why) => {
                log.push(why.as_bytes());
                Some(ShardEnd::NotStarted)
            }
        };
        let output = log.close();
        let is_empty = folder::is_empty(&folder);
        if is_empty {
            self.spare = Some(folder.clone());
        }

        let Some(end) = end else { return Ok(None) };
        let output = if end == ShardEnd::Exit(0) { String::new() } else { output };
        let mut outcome = ShardOutcome {
            micros: started.elapsed().as_micros() as u64,
            ..ShardOutcome::new(end, since, output)
        };
        if !is_empty {
            (outcome.metrics, outcome.bad_metrics) = read_metrics(&folder);
        }
        if shard.attempt.spot {
            outcome.differs = differences(&self.job.out.join(&shard.folder), &folder);
        }
        Ok(Some(outcome))
    }

    /// Copies the shard's output to `log` until it exits, and meanwhile watches for its time limit
    /// and for a request to stop it. `since` and `started` are its start on the two clocks.
    fn wait_for(
        &mut self,
        mut child: ShortProcess,
        shard: &ShardSpec,
        since: Timestamp,
        started: Instant,
        log: &mut ShardLog,
    ) -> io::Result<Option<ShardEnd>> {
        let timeout = Duration::from_secs(self.job.timeout_secs);
        let mut is_reported = false;
        let mut has_timed_out = false;
        let mut is_stopped = false;
        loop {
            let elapsed = started.elapsed();
            if !is_reported && elapsed >= REPORT_RUNNING_AFTER {
                self.unsent.extend(json_line(&SlotEvent::Running(shard.attempt, since)));
                self.send_events()?;
                is_reported = true;
            }
            has_timed_out |= !is_stopped && elapsed >= timeout;
            let wait = if has_timed_out || is_stopped {
                child.stop(GRACE);
                GRACE
            } else if is_reported {
                timeout - elapsed
            } else {
                REPORT_RUNNING_AFTER - elapsed
            };
            // A request that is in our buffer already would not wake the poll.
            let polled = if !is_stopped && !self.requests.buffer().is_empty() {
                PollResult::OtherIsReadable
            } else {
                let requests =
                    if is_stopped { None } else { Some(self.requests.get_ref().as_fd()) };
                child.poll_once(wait, requests, &mut self.buffer, &mut |bytes| log.push(bytes))?
            };
            match polled {
                // A shard that was stopped may exit 0 with its work half done.
                PollResult::Exit(_) if is_stopped => return Ok(None),
                PollResult::Exit(_) if has_timed_out => return Ok(Some(ShardEnd::Timeout)),
                PollResult::Exit(code) => return Ok(Some(ShardEnd::Exit(code))),
                PollResult::OtherIsReadable => {
                    is_stopped = match self.read_request()? {
                        None => true,
                        Some(SlotRequest::Stop(attempt)) => attempt == shard.attempt,
                        Some(SlotRequest::Run(_)) => false,
                    };
                }
                PollResult::Nothing => {}
            }
        }
    }
}
