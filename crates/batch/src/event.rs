//! The entries of a campaign's ledger.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use countersign_core::identity::Call;
use countersign_core::state::Status as RunStatus;
use countersign_core::text::{name, shorten};
use countersign_core::{ModelId, RunId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::control::{Effect, Request};
use crate::foreman::{Decision, Probe, Step};
use crate::plan::Plan;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    CampaignFrozen(Box<Plan>),
    /// A runner has taken the campaign up. That lifts an earlier runner's pause.
    Launched {
        slots: usize,
        foreman: Option<ModelId>,
        by: Caller,
    },
    /// Every failed shard is to run again.
    Reopened,
    /// Only of an attempt that lasts.
    Running {
        attempt: Attempt,
        since: Timestamp,
    },
    Ended {
        attempt: Attempt,
        outcome: Outcome,
    },
    /// An attempt that was running has been stopped, and has no result.
    Dropped {
        attempt: Attempt,
    },
    Submitted {
        job: usize,
        slurm_id: String,
        tasks: usize,
        shards: usize,
    },
    Paused {
        cause: Alarm,
        reason: String,
    },
    /// A call of `supervise`, or the foreman's. It has an effect or a refusal.
    Controlled {
        by: Caller,
        request: Request,
        effect: Option<Effect>,
        refused: Option<String>,
    },
    Probed {
        user: String,
        uid: u32,
        probes: Vec<Probe>,
    },
    Called(Box<Call>),
    /// `incident` is its number on the foreman's ladder.
    Proposed {
        model: ModelId,
        step: Step,
        incident: u64,
        decision: Decision,
        acts: bool,
    },
    /// The owner's word on a proposal. A rejected cancel, prune or pause is undone.
    Judged {
        by: Caller,
        incident: u64,
        approved: bool,
        undoes: Option<Effect>,
    },
    /// The runner has left.
    Stopped,
}

/// Names one run of a shard, so that no result can be recorded twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) job: usize,
    pub(crate) unit: u64,
    /// The entry that requeued it, or 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) round: u64,
    /// How often it has failed in this round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retry: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) spot: bool,
}

/// The metric in which a command says what it has cost.
pub(crate) const COST: &str = "cost_usd";

/// A value of `None` is NaN or an infinity.
pub(crate) type Metrics = BTreeMap<String, Option<f64>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) end: End,
    /// In milliseconds since 1970.
    pub(crate) started: i64,
    pub(crate) micros: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) metrics: Metrics,
    /// Why its metrics file could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) bad_metrics: Option<String>,
    /// The end of what it printed, if it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) output: String,
    /// Of a spot check: what is not as it was the first time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) differs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) run: Option<Box<Supervised>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    Exit(i32),
    Timeout,
    NotStarted,
    /// Its slot or its node went away.
    Lost,
    /// A supervised shard whose run did not pass.
    NoPass,
}

/// What the ledger of a supervised shard's run says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Supervised {
    pub(crate) run: RunId,
    pub(crate) run_dir: PathBuf,
    pub(crate) status: RunStatus,
    pub(crate) branch: Option<String>,
    pub(crate) cost_usd: f64,
    pub(crate) tokens: u64,
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(137) => write!(out, "exit code 137 (killed, as when memory runs out)"),
            Self::Exit(139) => write!(out, "exit code 139 (a segmentation fault)"),
            Self::Exit(code) => write!(out, "exit code {code}"),
            Self::Timeout => write!(out, "timed out"),
            Self::NotStarted => write!(out, "could not start"),
            Self::Lost => write!(out, "lost"),
            Self::NoPass => write!(out, "no PASS"),
        }
    }
}

impl Outcome {
    pub(crate) fn new(end: End, started: Timestamp, output: String) -> Self {
        let micros = Timestamp::now().duration_since(started).as_micros().try_into().unwrap_or(0);
        let (metrics, bad_metrics, differs, run) = Default::default();
        let started = started.as_millisecond();
        Self { end, started, micros, metrics, bad_metrics, output, differs, run }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.end == End::Exit(0)
    }

    pub(crate) fn cost_usd(&self) -> f64 {
        let reported = self.metrics.get(COST).copied().flatten();
        self.run.as_ref().map(|run| run.cost_usd).or(reported).unwrap_or(0.0).clamp(0.0, 1e12)
    }

    /// What failures of one kind share: how they ended, and their most telling line without the
    /// numbers that differ from shard to shard.
    pub(crate) fn cause(&self) -> String {
        const SIGNS: [&str; 6] = ["error", "exception", "panic", "fatal", "denied", "fail"];
        let lines = || self.output.lines().map(str::trim).filter(|line| !line.is_empty()).rev();
        let tells = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
        let Some(line) =
            lines().find(tells).or(lines().next()).filter(|_| self.end != End::Timeout)
        else {
            return self.end.to_string();
        };
        let (mut plain, mut before) = (String::new(), String::new());
        for piece in line.split_inclusive(|c: char| !c.is_alphanumeric()) {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
            let is_code = ["http", "status", "code", "errno", "error"].contains(&before.as_str());
            let varies = word.contains(|c: char| c.is_ascii_digit()) && !is_code;
            plain += &if varies { piece.replacen(word, "N", 1) } else { piece.to_owned() };
            before = if word.is_empty() { before } else { word.to_lowercase() };
        }
        format!("{}: {}", self.end, shorten(&plain, 160))
    }
}

/// Why a runner pauses by itself.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Alarm {
    Streak,
    FirstShard,
    Sealed,
    Cost,
    Halt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub channel: Channel,
    pub uid: u32,
    /// The user's name, or the foreman's model.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Terminal,
    Script,
    Foreman,
}

impl Caller {
    /// This process.
    pub fn here(channel: Channel) -> Self {
        let uid = uzers::get_current_uid();
        let name = uzers::get_user_by_uid(uid).map(|it| it.name().to_string_lossy().into_owned());
        Self { channel, uid, name: name.unwrap_or(uid.to_string()), pid: Some(std::process::id()) }
    }

    pub(crate) fn is_foreman(&self) -> bool {
        self.channel == Channel::Foreman
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({}, uid {})", self.name, name(&self.channel), self.uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_that_differ_only_in_numbers_share_a_cause() {
        let cause =
            |output: &str| Outcome::new(End::Exit(1), Timestamp::now(), output.into()).cause();
        assert_eq!(
            cause("step 3\nKeyError in row 17 of a9f3.csv\nbye\n"),
            "exit code 1: KeyError in row N of N.csv"
        );
        assert_eq!(cause("HTTP 429 after 12 s"), "exit code 1: HTTP 429 after N s");
        assert_eq!(cause(" \n"), "exit code 1");
    }
}
