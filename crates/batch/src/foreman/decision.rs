//! One answer to a report: a foreman's, or the owner's in the same form so that they can be
//! compared.

use std::fmt;

use countersign_core::Result;
use countersign_core::reply::{extract, or_default};
use countersign_core::text::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::situation::Briefing;
use crate::action::{ControlAction, ControlEffect, ControlRequest};
use crate::plan::CampaignPlan;

const NONE: &str = "none";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// As the model wrote it, so it may be none of the seven.
    pub action: String,
    #[serde(default, deserialize_with = "or_default")]
    pub reason: String,
    pub job: Option<String>,
    pub shard: Option<u64>,
    pub variant: Option<String>,
}

impl Decision {
    pub(super) const REPLY_KEY: &str = "action";

    pub(crate) fn parse(reply: &str, report: &Briefing) -> Result<Self> {
        extract::<Self>(reply, Self::REPLY_KEY).map(|decision| decision.normalized(report))
    }

    /// Bounds the decision's texts, drops the targets that its action does not take, and names the
    /// job if the report has only one.
    pub(crate) fn normalized(self, report: &Briefing) -> Self {
        let given = |text: Option<String>| {
            text.filter(|text| !text.is_empty()).map(|text| shorten(&text, 400))
        };
        let mut job = given(self.job);
        if job.is_none()
            && let [only] = &report.jobs[..]
        {
            job = Some(only.name.clone());
        }
        let action = shorten(&self.action.trim().to_lowercase(), 80);
        let (job, shard, variant) = match ControlAction::named(&action) {
            Some(ControlAction::Cancel) => (job, None, None),
            Some(ControlAction::Prune) => (job, None, given(self.variant)),
            Some(ControlAction::Requeue) => (job, self.shard, given(self.variant)),
            _ => (None, None, None),
        };
        Self { action, reason: self.reason.chars().take(2000).collect(), job, shard, variant }
    }

    pub(crate) fn nothing() -> Self {
        Self { action: NONE.into(), ..Self::default() }
    }

    /// The decision that would have `effect`.
    pub(crate) fn of(plan: &CampaignPlan, effect: ControlEffect, reason: &str) -> Self {
        let (action, job, shard, variant) = match effect {
            ControlEffect::None => (ControlAction::Note, None, None, None),
            ControlEffect::Pause => (ControlAction::Pause, None, None, None),
            ControlEffect::Resume => (ControlAction::Resume, None, None, None),
            ControlEffect::Cancel { job } => (ControlAction::Cancel, Some(job), None, None),
            ControlEffect::Prune { job, variant } => {
                (ControlAction::Prune, Some(job), None, Some(variant))
            }
            ControlEffect::Requeue { job: index, unit } => {
                let job = &plan.jobs[index];
                (
                    ControlAction::Requeue,
                    Some(index),
                    Some(job.shard_of(unit)),
                    Some(job.variant_of(unit)),
                )
            }
        };
        let job = job.map(|index| &plan.jobs[index]);
        let variant = job.zip(variant).and_then(|(job, variant)| job.variant_name(variant));
        Self {
            action: action.name(),
            reason: shorten(reason, 300),
            job: job.map(|job| job.name.clone()),
            shard,
            variant,
        }
    }

    /// Whether the action is one of the seven, or `none`.
    pub(crate) fn is_known(&self) -> bool {
        self.action == NONE || ControlAction::named(&self.action).is_some()
    }

    /// Whether the report names the decision's target. If not, no foreman could have given it.
    pub(crate) fn can_follow_from(&self, report: &Briefing) -> bool {
        let is_job = |name: &String| self.job.as_ref() == Some(name);
        let is_shard = |job: &String, shard: u64, variant: &Option<String>| {
            is_job(job) && self.shard == Some(shard) && self.variant == *variant
        };
        match ControlAction::named(&self.action) {
            Some(ControlAction::Cancel) => report.jobs.iter().any(|job| is_job(&job.name)),
            Some(ControlAction::Prune) => report.prunable.iter().any(|prunable| {
                is_job(&prunable.job) && self.variant.as_ref() == Some(&prunable.variant)
            }),
            Some(ControlAction::Requeue) => {
                report
                    .failures
                    .iter()
                    .any(|failed| is_shard(&failed.job, failed.shard, &failed.variant))
                    || report.slow.iter().any(|slow| is_shard(&slow.job, slow.shard, &slow.variant))
            }
            _ => self.is_known(),
        }
    }

    /// Whether it would change what the campaign does.
    pub fn acts(&self) -> bool {
        ControlAction::named(&self.action).is_some_and(ControlAction::acts)
    }

    /// Whether two decisions come to the same. `none`, `status` and `note` all do nothing.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        if !self.acts() {
            return self.is_known() && !other.acts();
        }
        self.action == other.action
            && self.job == other.job
            && self.shard == other.shard
            && self.variant == other.variant
    }

    /// The request that would carry the decision out. There is none for `none`.
    pub(crate) fn request(&self) -> Option<ControlRequest> {
        if self.action == NONE {
            return None;
        }
        let Self { action, reason, job, shard, variant } = self.clone();
        Some(ControlRequest {
            action,
            reason,
            job,
            shard: shard.map(|shard| shard.to_string()),
            variant,
        })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.action)?;
        if let Some(shard) = self.shard {
            write!(out, " shard {shard} of")?;
        }
        if let Some(job) = &self.job {
            write!(out, " {job}")?;
        }
        if let Some(variant) = &self.variant {
            write!(out, " ({variant})")?;
        }
        Ok(())
    }
}
