//! A campaign as its owner writes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::ModelId;
use countersign_core::command::CommandLine;
use countersign_core::input::seconds;
use countersign_core::task::Grants;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) type Variables = BTreeMap<String, String>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub(crate) name: Option<String>,
    pub(crate) jobs: Vec<JobFile>,
    pub(crate) slots: Option<Slots>,
    /// Files, folders and patterns whose contents must not change.
    #[serde(default)]
    pub(crate) sealed: Vec<String>,
    /// Commands run in a copy of the project, made at launch.
    #[serde(default)]
    pub(crate) snapshot: bool,
    /// Each job runs one shard alone until one has succeeded.
    #[serde(default)]
    pub(crate) try_first: bool,
    pub(crate) pause_after_failures: Option<u64>,
    pub(crate) max_cost_usd: Option<f64>,
    #[serde(default)]
    pub(crate) executor: ExecutorKind,
    #[serde(default)]
    pub(crate) slurm: SlurmTable,
    #[serde(default)]
    pub(crate) sandbox: Grants,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorKind {
    #[default]
    Local,
    Slurm,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number, or a table of variables for each slot")]
pub(crate) enum Slots {
    Count(usize),
    Each(Vec<BTreeMap<String, Scalar>>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SlurmTable {
    /// Arguments for `sbatch`.
    pub(crate) options: Vec<String>,
    /// Shards in one task of an array.
    pub(crate) bundle: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobFile {
    pub(crate) name: String,
    pub(crate) command: Option<CommandLine>,
    /// A task file, of which each shard is a supervised run.
    pub(crate) task: Option<PathBuf>,
    pub(crate) worker: Option<ModelId>,
    pub(crate) supervisor: Option<ModelId>,
    /// Each parameter with its values. Every combination is a variant.
    #[serde(default)]
    pub(crate) variants: BTreeMap<String, Vec<Scalar>>,
    pub(crate) shards: Option<Shards>,
    pub(crate) timeout: Option<Time>,
    #[serde(default)]
    pub(crate) retries: u32,
    pub(crate) retry_delay: Option<Time>,
    /// Jobs that must have succeeded first.
    #[serde(default)]
    pub(crate) after: Vec<String>,
    #[serde(default)]
    pub(crate) prune: Vec<Rule>,
    #[serde(default)]
    pub(crate) spot_checks: u64,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Scalar>,
    #[serde(default)]
    pub(crate) slurm: SlurmTable,
    #[serde(default)]
    pub(crate) sandbox: Grants,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a count from 1, or the name of a file with a line for each shard")]
pub(crate) enum Shards {
    Count(u64),
    Lines(PathBuf),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a string, a number or a boolean")]
pub(crate) enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    pub(crate) fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

/// In seconds.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "Scalar")]
pub(crate) struct Time(pub(crate) u64);

impl TryFrom<Scalar> for Time {
    type Error = &'static str;

    fn try_from(written: Scalar) -> Result<Self, Self::Error> {
        seconds(&written.text()).map(Self)
    }
}

/// A variant may be pruned once the mean of a metric over its shards is past a bound.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) metric: String,
    pub(crate) above: Option<f64>,
    pub(crate) below: Option<f64>,
    #[serde(default = "one")]
    pub(crate) min_shards: u64,
}

fn one() -> u64 {
    1
}
