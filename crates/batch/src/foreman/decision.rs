//! One answer to a report.

use std::fmt;

use countersign_core::Result;
use countersign_core::packet::or_default;
use countersign_core::reply::extract;
use countersign_core::text::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::situation::Briefing;
use crate::action::Action;
use crate::control::{Effect, Request};
use crate::plan::Plan;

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
        extract::<Self>(reply, Self::REPLY_KEY).map(|decision| decision.tidied(report))
    }

    /// Without the targets that its action does not take, and with the job if there is only one.
    pub(crate) fn tidied(self, report: &Briefing) -> Self {
        let name = shorten(&self.action.trim().to_lowercase(), 80);
        let action = Action::named(&name);
        let takes = |actions: &[Action]| action.is_some_and(|it| actions.contains(&it));
        let given =
            |text: Option<String>| text.filter(|it| !it.is_empty()).map(|it| shorten(&it, 400));
        let only = (report.jobs.len() == 1).then(|| report.jobs[0].name.clone());
        Self {
            action: name,
            reason: self.reason.chars().take(2000).collect(),
            job: given(self.job)
                .or(only)
                .filter(|_| takes(&[Action::Cancel, Action::Requeue, Action::Prune])),
            shard: self.shard.filter(|_| takes(&[Action::Requeue])),
            variant: given(self.variant).filter(|_| takes(&[Action::Requeue, Action::Prune])),
        }
    }

    pub(crate) fn nothing() -> Self {
        Self { action: NONE.into(), ..Self::default() }
    }

    pub(crate) fn of(plan: &Plan, effect: Effect, reason: &str) -> Self {
        let (action, job, shard, variant) = match effect {
            Effect::None => (Action::Note, None, None, None),
            Effect::Pause => (Action::Pause, None, None, None),
            Effect::Resume => (Action::Resume, None, None, None),
            Effect::Cancel { job } => (Action::Cancel, Some(job), None, None),
            Effect::Prune { job, variant } => (Action::Prune, Some(job), None, Some(variant)),
            Effect::Requeue { job: at, unit } => {
                let job = &plan.jobs[at];
                (Action::Requeue, Some(at), Some(job.shard_of(unit)), Some(job.variant_of(unit)))
            }
        };
        let job = job.map(|at| &plan.jobs[at]);
        let variant = job.zip(variant).and_then(|(job, variant)| job.variant_name(variant));
        Self {
            action: action.name(),
            reason: shorten(reason, 300),
            job: job.map(|it| it.name.clone()),
            shard,
            variant,
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.action == NONE || Action::named(&self.action).is_some()
    }

    /// Whether the report names its target. If not, no foreman could have given it.
    pub(crate) fn can_follow_from(&self, report: &Briefing) -> bool {
        let (job, variant) = (self.job.as_ref(), self.variant.as_ref());
        let failed = report.failures.iter().map(|it| (&it.job, it.shard, &it.variant));
        let mut shards =
            failed.chain(report.slow.iter().map(|it| (&it.job, it.shard, &it.variant)));
        match Action::named(&self.action) {
            Some(Action::Cancel) => report.jobs.iter().any(|it| Some(&it.name) == job),
            Some(Action::Prune) => report
                .prunable
                .iter()
                .any(|it| (Some(&it.job), Some(&it.variant)) == (job, variant)),
            Some(Action::Requeue) => shards
                .any(|it| (Some(it.0), Some(it.1), it.2.as_ref()) == (job, self.shard, variant)),
            _ => self.is_known(),
        }
    }

    /// Whether it would change what the campaign does.
    pub fn acts(&self) -> bool {
        Action::named(&self.action).is_some_and(Action::acts)
    }

    /// To do nothing, to look and to leave a note all come to the same.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let target = |it: &Self| (it.action.clone(), it.job.clone(), it.shard, it.variant.clone());
        match self.acts() {
            true => target(self) == target(other),
            false => self.is_known() && !other.acts(),
        }
    }

    pub(crate) fn request(&self) -> Option<Request> {
        let Self { action, reason, job, shard, variant } = self.clone();
        (action != NONE).then(|| Request {
            action,
            reason,
            job,
            shard: shard.map(|it| it.to_string()),
            variant,
        })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.action)?;
        self.shard.iter().try_for_each(|shard| write!(out, " shard {shard} of"))?;
        self.job.iter().try_for_each(|job| write!(out, " {job}"))?;
        self.variant.iter().try_for_each(|variant| write!(out, " ({variant})"))
    }
}
