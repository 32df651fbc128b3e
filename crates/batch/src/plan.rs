//! A frozen manifest: the first entry of a campaign's ledger.

use std::path::{Path, PathBuf};

use countersign_core::task::Grants;
use countersign_core::text::{list, nearest, shorten};
use countersign_core::{Digest, ModelId, Oid, RunId};
use serde::{Deserialize, Serialize};

use crate::manifest::{ExecutorKind, Rule, SlurmTable, Variables};
use crate::template::Template;

/// A manifest with its defaults filled in and its inputs hashed. It never changes once it is
/// stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CampaignPlan {
    pub(crate) id: RunId,
    pub(crate) name: String,
    pub(crate) manifest: PathBuf,
    pub(crate) manifest_sha256: Digest,
    /// Where commands run: the manifest's folder, or its copy.
    pub(crate) workdir: PathBuf,
    /// The git tree of the project's copy, if commands run in one.
    pub(crate) snapshot: Option<Oid>,
    /// The repository's git directory.
    pub(crate) history: Option<PathBuf>,
    pub(crate) seal: Option<Seal>,
    /// The jobs, each after those that it waits for. Elsewhere a job is named by its index here.
    pub(crate) jobs: Vec<Job>,
    pub(crate) slots: Option<usize>,
    pub(crate) slot_variables: Vec<Variables>,
    pub(crate) try_first: bool,
    /// How many failures in a row pause the campaign, or 0 for no limit.
    pub(crate) pause_after_failures: u64,
    pub(crate) max_cost_usd: Option<f64>,
    pub(crate) executor: ExecutorKind,
    pub(crate) contained: bool,
}

/// The campaign's sealed files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seal {
    pub(crate) files: u64,
    /// The blob with each file's path and digest.
    pub(crate) list: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) work: Work,
    /// Each parameter with its values, sorted by name. The last one changes fastest from variant to
    /// variant.
    pub(crate) parameters: Vec<(String, Vec<String>)>,
    /// The number of shards of each variant.
    pub(crate) shards: u64,
    /// The blob with a line for each shard.
    pub(crate) lines: Option<Digest>,
    pub(crate) timeout_secs: u64,
    pub(crate) retries: u32,
    pub(crate) retry_delay_secs: u64,
    pub(crate) after: Vec<usize>,
    pub(crate) prune: Vec<Rule>,
    pub(crate) spot_checks: u64,
    pub(crate) variables: Variables,
    pub(crate) grants: Grants,
    pub(crate) slurm: SlurmTable,
}

/// What each shard of a job does: it runs a command, or a supervised task.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Command(Vec<Template>),
    Task(TaskSpec),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskSpec {
    /// The task file as JSON, with its placeholders.
    pub(crate) task: serde_json::Value,
    pub(crate) folder: PathBuf,
    pub(crate) worker: Option<ModelId>,
    pub(crate) supervisor: Option<ModelId>,
    /// The global options that the campaign was launched with.
    pub(crate) options: Vec<String>,
}

impl CampaignPlan {
    pub(crate) fn project(&self) -> &Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }

    /// The index of the job with this name. With one job, it need not be named.
    pub(crate) fn job_named(&self, name: Option<&str>) -> Result<usize, String> {
        let names = || self.jobs.iter().map(|job| job.name.as_str());
        let name = match name {
            Some(name) => name,
            None if self.jobs.len() == 1 => return Ok(0),
            None => return Err(format!("name the job, with --job: {}", list(names(), 20))),
        };
        if let Some(index) = names().position(|known| known == name) {
            return Ok(index);
        }
        let advice = match nearest(name, names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the jobs are {}", list(names(), 20)),
        };
        Err(format!("there is no job `{}`; {advice}", shorten(name, 80)))
    }
}

impl Job {
    pub(crate) fn variants(&self) -> u64 {
        self.parameters.iter().fold(1, |all, (_, values)| all.saturating_mul(values.len() as u64))
    }

    /// The number of units. A unit is one shard of one variant. They are numbered shard by shard,
    /// so that all variants have early results.
    pub(crate) fn units(&self) -> u64 {
        self.shards.saturating_mul(self.variants())
    }

    pub(crate) fn unit(&self, shard: u64, variant: u64) -> u64 {
        shard * self.variants() + variant
    }

    pub(crate) fn shard_of(&self, unit: u64) -> u64 {
        unit / self.variants()
    }

    pub(crate) fn variant_of(&self, unit: u64) -> u64 {
        unit % self.variants()
    }

    /// The name and value of each parameter in a variant.
    pub(crate) fn values(&self, mut variant: u64) -> Vec<(&str, &str)> {
        let mut values = Vec::new();
        for (name, choices) in self.parameters.iter().rev() {
            let count = choices.len() as u64;
            values.insert(0, (name.as_str(), choices[(variant % count) as usize].as_str()));
            variant /= count;
        }
        values
    }

    /// A variant's name, such as `batch=32,lr=0.1`. A job without parameters has no name for its
    /// one variant.
    pub(crate) fn variant_name(&self, variant: u64) -> Option<String> {
        let pairs = self.values(variant).into_iter().map(|(name, value)| format!("{name}={value}"));
        pairs.reduce(|all, pair| format!("{all},{pair}"))
    }

    /// The number of the variant that a user names. The pairs may come in any order, and with one
    /// parameter its value will do.
    pub(crate) fn variant_named(&self, name: Option<&str>) -> Result<u64, String> {
        if name.is_none() && self.variants() == 1 {
            return Ok(0);
        }
        let Some(first) = self.variant_name(0) else {
            return Err(format!("the job `{}` has no variants", self.name));
        };
        let Some(name) = name else {
            return Err(format!("name the variant, as in --variant {first}"));
        };
        if let [(_, values)] = &self.parameters[..]
            && let Some(found) = values.iter().position(|value| value == name)
        {
            return Ok(found as u64);
        }
        self.parse_variant(name).ok_or_else(|| {
            format!("`{}` has no variant `{}`; its first is {first}", self.name, shorten(name, 80))
        })
    }

    /// Reads `name=value` pairs. A value may hold a comma, so the longest that fits is taken.
    fn parse_variant(&self, name: &str) -> Option<u64> {
        let pairs = format!(",{name},");
        let mut variant = 0;
        for (parameter, values) in &self.parameters {
            let (position, _) = values
                .iter()
                .enumerate()
                .filter(|(_, value)| pairs.contains(&format!(",{parameter}={value},")))
                .max_by_key(|(_, value)| value.len())?;
            variant = variant * values.len() as u64 + position as u64;
        }
        // A longer name has something besides the pairs that were found.
        if self.variant_name(variant)?.len() != name.len() {
            return None;
        }
        Some(variant)
    }

    /// A unit's output folder, within the job's.
    pub(crate) fn folder(&self, unit: u64) -> PathBuf {
        let shard = self.shard_of(unit).to_string();
        let variant = self.variant_of(unit);
        let is_plain = |name: &String| {
            name.len() <= 120 && name.chars().all(|c| c.is_alphanumeric() || "=,._+-".contains(c))
        };
        // Some file systems cannot tell `a` from `A`.
        let differ_by_case =
            || self.values(variant).iter().any(|(_, value)| value.to_lowercase() != **value);
        match self.variant_name(variant) {
            None => shard.into(),
            Some(name) if is_plain(&name) && !differ_by_case() => Path::new(&name).join(shard),
            Some(name) if is_plain(&name) => Path::new(&format!("{name}.{variant}")).join(shard),
            Some(_) => Path::new(&format!("variant-{variant}")).join(shard),
        }
    }

    /// A unit in words, such as `shard 3 of fit (rate=0.1)`.
    pub(crate) fn describe(&self, unit: u64) -> String {
        let variant = self.variant_name(self.variant_of(unit)).map(|name| format!(" ({name})"));
        format!("shard {} of {}{}", self.shard_of(unit), self.name, variant.unwrap_or_default())
    }
}
