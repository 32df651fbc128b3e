//! The entries of a campaign's ledger.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use countersign_core::identity::Call;
use countersign_core::state::RunStatus;
use countersign_core::text::{name, shorten};
use countersign_core::{ModelId, RunId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::action::{ControlEffect, ControlRequest};
use crate::foreman::{Decision, LadderStep, Probe};
use crate::plan::CampaignPlan;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One entry of a campaign's ledger. The names of its variants and fields are a stored format.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum CampaignEvent {
    CampaignFrozen(Box<CampaignPlan>),
    /// A runner has taken the campaign up. That lifts an earlier runner's pause.
    Launched {
        slots: usize,
        foreman: Option<ModelId>,
        by: Caller,
    },
    /// Every failed shard is to run again.
    Reopened,
    /// An attempt has run for a second. A shorter one is recorded only when it ends.
    Running {
        attempt: Attempt,
        since: Timestamp,
    },
    Ended {
        attempt: Attempt,
        outcome: ShardOutcome,
    },
    /// An attempt that was running has been stopped, and has no result.
    Dropped {
        attempt: Attempt,
    },
    /// Shards of a job have been submitted to Slurm as an array.
    Submitted {
        job: usize,
        slurm_id: String,
        tasks: usize,
        shards: usize,
    },
    /// The runner has paused the campaign. A pause by a person or a foreman is `Controlled`.
    Paused {
        cause: PauseCause,
        reason: String,
    },
    /// A call of `supervise`, or the foreman's. It has an effect or a refusal.
    Controlled {
        by: Caller,
        request: ControlRequest,
        effect: Option<ControlEffect>,
        refused: Option<String>,
    },
    /// An unattended foreman's user has been tested for what it can reach.
    Probed {
        user: String,
        uid: u32,
        probes: Vec<Probe>,
    },
    /// The receipt of a call to the foreman's model.
    Called(Box<Call>),
    /// The foreman has answered. `incident` is the answer's number on the foreman's ladder, and
    /// `acts` says whether the answer was made a request.
    Proposed {
        model: ModelId,
        step: LadderStep,
        incident: u64,
        decision: Decision,
        acts: bool,
    },
    /// The owner's word on a proposal. A rejected cancel, prune or pause is undone.
    Judged {
        by: Caller,
        incident: u64,
        approved: bool,
        undoes: Option<ControlEffect>,
    },
    /// The runner has left.
    Stopped,
}

/// Names one run of a shard, so that no result can be recorded twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) job: usize,
    pub(crate) unit: u64,
    /// The number of the entry that requeued or reopened the unit, or 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) round: u64,
    /// How often the unit has failed in this round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retry: u32,
    /// Whether the attempt is a spot check of a unit that has succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) spot: bool,
}

/// The metric in which a command says what it has cost.
pub(crate) const COST: &str = "cost_usd";

/// The numbers that a shard has reported, by name. A value of `None` is NaN or an infinity.
pub(crate) type Metrics = BTreeMap<String, Option<f64>>;

/// How one attempt ended, and what it reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShardOutcome {
    pub(crate) end: ShardEnd,
    /// The start of the attempt, in milliseconds since 1970.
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
    /// For a spot check, the metrics and files that are not as they were the first time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) differs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) run: Option<Box<SupervisedRun>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ShardEnd {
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
pub(crate) struct SupervisedRun {
    pub(crate) run: RunId,
    pub(crate) run_dir: PathBuf,
    pub(crate) status: RunStatus,
    pub(crate) branch: Option<String>,
    pub(crate) cost_usd: f64,
    pub(crate) tokens: u64,
}

impl fmt::Display for ShardEnd {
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

impl ShardOutcome {
    /// The outcome of an attempt that ends now, with no metrics.
    pub(crate) fn new(end: ShardEnd, started: Timestamp, output: String) -> Self {
        let micros = Timestamp::now().duration_since(started).as_micros().try_into().unwrap_or(0);
        Self {
            end,
            started: started.as_millisecond(),
            micros,
            metrics: Metrics::new(),
            bad_metrics: None,
            output,
            differs: Vec::new(),
            run: None,
        }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.end == ShardEnd::Exit(0)
    }

    pub(crate) fn cost_usd(&self) -> f64 {
        let reported = self.metrics.get(COST).copied().flatten();
        self.run.as_ref().map(|run| run.cost_usd).or(reported).unwrap_or(0.0).clamp(0.0, 1e12)
    }

    /// What failures of one kind share: how they ended, and their most telling line without the
    /// numbers that differ from shard to shard.
    pub(crate) fn cause(&self) -> String {
        match most_telling_line(&self.output) {
            Some(line) if self.end != ShardEnd::Timeout => {
                format!("{}: {}", self.end, shorten(&mask_numbers(line), 160))
            }
            _ => self.end.to_string(),
        }
    }
}

/// The last line of `output` that looks like an error, or else the last that is not empty.
fn most_telling_line(output: &str) -> Option<&str> {
    const ERROR_WORDS: [&str; 6] = ["error", "exception", "panic", "fatal", "denied", "fail"];
    let from_the_end = || output.lines().map(str::trim).filter(|line| !line.is_empty()).rev();
    let is_error = |line: &&str| ERROR_WORDS.iter().any(|word| line.to_lowercase().contains(word));
    from_the_end().find(is_error).or(from_the_end().next())
}

/// Replaces each word that has a digit with `N`, except for a code as in `HTTP 429`.
fn mask_numbers(line: &str) -> String {
    let mut masked = String::new();
    let mut previous_word = String::new();
    for piece in line.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_code =
            ["http", "status", "code", "errno", "error"].contains(&previous_word.as_str());
        if word.contains(|c: char| c.is_ascii_digit()) && !is_code {
            masked += &piece.replacen(word, "N", 1);
        } else {
            masked += piece;
        }
        if !word.is_empty() {
            previous_word = word.to_lowercase();
        }
    }
    masked
}

/// Why a runner pauses by itself.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PauseCause {
    /// Too many shards have failed in a row.
    Streak,
    /// With `try_first`, a job's first shard has failed.
    FirstShard,
    Sealed,
    Cost,
    Halt,
}

/// Who has made a request, as the ledger records it.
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
    /// The user and the id of this process.
    pub fn here(channel: Channel) -> Self {
        let uid = uzers::get_current_uid();
        let name =
            uzers::get_user_by_uid(uid).map(|user| user.name().to_string_lossy().into_owned());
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
        let cause = |output: &str| {
            ShardOutcome::new(ShardEnd::Exit(1), Timestamp::now(), output.into()).cause()
        };
        assert_eq!(
            cause("step 3\nKeyError in row 17 of a9f3.csv\nbye\n"),
            "exit code 1: KeyError in row N of N.csv"
        );
        assert_eq!(cause("HTTP 429 after 12 s"), "exit code 1: HTTP 429 after N s");
        assert_eq!(cause(" \n"), "exit code 1");
    }
}
