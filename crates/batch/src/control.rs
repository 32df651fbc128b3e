//! The seven actions: whether a request is granted, and with what effect. No I/O.

use countersign_core::text::{list, nearest, shorten};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::event::{Caller, Event};
use crate::state::{Mark, State};

const MAX_REASON: usize = 2000;
/// The foreman's fixed guards.
pub(crate) const MAX_REQUEUES: u64 = 20;
const MAX_ACTIONS: usize = 6;
const ACTION_WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// A call as it was made, whether or not it makes sense.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub action: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

/// All that a request can do to a campaign.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Effect {
    None,
    Pause,
    Resume,
    Cancel { job: usize },
    Requeue { job: usize, unit: u64 },
    Prune { job: usize, variant: u64 },
}

/// What became of a request.
pub struct Ruling {
    /// Its place in the ledger.
    pub entry: u64,
    pub refused: Option<String>,
}

type Ruled<T> = Result<T, String>;

impl Request {
    /// The entry for it. `clean` takes secrets out of a text.
    pub(crate) fn entry(
        &self,
        by: Caller,
        ruled: &Ruled<Effect>,
        clean: impl Fn(&str) -> String,
    ) -> Event {
        let short = |text: &String| shorten(&clean(text), 400);
        let request = Self {
            action: short(&self.action),
            reason: clean(&self.reason).chars().take(MAX_REASON).collect(),
            job: self.job.as_ref().map(short),
            shard: self.shard.as_ref().map(short),
            variant: self.variant.as_ref().map(short),
        };
        let refused = ruled.as_ref().err().map(|why| clean(why));
        Event::Controlled { by, request, effect: ruled.as_ref().ok().copied(), refused }
    }

    fn action(&self) -> Ruled<Action> {
        let names = Action::ALL.map(Action::name);
        let action = Action::named(&self.action).ok_or_else(|| {
            let near = nearest(&self.action, names.iter().map(String::as_str));
            let near = near.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
            format!(
                "`{}` is no action. There are seven: {}.{near}",
                shorten(&self.action, 80),
                list(&names, 7)
            )
        })?;
        let length = self.reason.chars().count();
        if self.reason.trim().is_empty() || length > MAX_REASON {
            return Err(format!(
                "each action needs a --reason of 1 to {MAX_REASON} characters, and this has {length}"
            ));
        }
        let given = [("job", &self.job), ("variant", &self.variant), ("shard", &self.shard)];
        let taken = match action {
            Action::Pause | Action::Resume => 0,
            Action::Cancel => 1,
            Action::Prune => 2,
            Action::Requeue | Action::Note | Action::Status => 3,
        };
        match given[taken..].iter().find(|(_, value)| value.is_some()) {
            Some((option, _)) => Err(format!("`{}` takes no --{option}", self.action)),
            None => Ok(action),
        }
    }
}

impl State {
    pub(crate) fn rule(
        &self,
        request: &Request,
        is_foreman: bool,
        now: Timestamp,
    ) -> Ruled<Effect> {
        let effect = self.effect_of(request)?;
        if is_foreman && effect != Effect::None {
            self.guard(effect)?;
            let is_recent = |at: &&Timestamp| now.duration_since(**at) < ACTION_WINDOW;
            if self.watch.foreman_acted.iter().filter(is_recent).count() >= MAX_ACTIONS {
                return Err(format!(
                    "a foreman may act {MAX_ACTIONS} times in {} minutes",
                    ACTION_WINDOW.as_mins()
                ));
            }
        }
        Ok(effect)
    }

    fn effect_of(&self, request: &Request) -> Ruled<Effect> {
        let action = match request.action()? {
            Action::Status | Action::Note => return Ok(Effect::None),
            Action::Pause => return Ok(Effect::Pause),
            Action::Resume => return Ok(Effect::Resume),
            action => action,
        };
        let index = self.plan().job_named(request.job.as_deref())?;
        let (job, state) = (&self.plan().jobs[index], &self.jobs[index]);
        if state.is_cancelled {
            return Err(format!("the job `{}` has been cancelled", job.name));
        } else if action == Action::Cancel {
            return match state.succeeded + state.failed < job.units()
                || state.spot_checks_left(job) > 0
            {
                true => Ok(Effect::Cancel { job: index }),
                false => Err(format!("the job `{}` has no shards left", job.name)),
            };
        } else if action == Action::Prune && job.prune.is_empty() {
            return Err(format!("the manifest declares no `prune` rule for `{}`", job.name));
        }
        let variant = job.variant_named(request.variant.as_deref())?;
        let name = job.variant_name(variant).unwrap_or_default();
        if state.pruned.contains_key(&variant) {
            return Err(format!("the variant {name} has been pruned"));
        } else if action == Action::Prune {
            let holds = state.prunable(job, variant).map(|_| Effect::Prune { job: index, variant });
            let is_reported = |metric| state.gauges.values().any(|it| it.contains_key(metric));
            let unseen = job.prune.iter().find(|rule| !is_reported(&rule.metric));
            let unseen =
                unseen.map(|rule| format!(", and no shard has reported `{}`", rule.metric));
            let refusal = format!("no `prune` rule of `{}` holds for {name} yet", job.name);
            return holds.ok_or(refusal + &unseen.unwrap_or_default());
        }
        let shard = request.shard.as_ref().and_then(|text| text.trim().parse::<u64>().ok());
        let shard = shard.filter(|shard| *shard < job.shards);
        let shard =
            shard.ok_or_else(|| format!("name the shard, with --shard 0 to {}", job.shards - 1))?;
        let unit = job.unit(shard, variant);
        let is_running = self.running.iter().any(|(it, _)| (it.job, it.unit) == (index, unit));
        match state.table.get(unit).is_open() && !is_running {
            true => Err(format!("{} has no result yet, and is queued already", job.describe(unit))),
            false => Ok(Effect::Requeue { job: index, unit }),
        }
    }

    /// What a foreman may never do, whatever its step.
    pub(crate) fn guard(&self, effect: Effect) -> Ruled<()> {
        let paused_by = self.pause.as_ref().map(|pause| pause.by);
        let why = match (effect, paused_by) {
            (Effect::Pause, Some(_)) => "the campaign is paused already".to_owned(),
            (Effect::Resume, None) => "the campaign is not paused".to_owned(),
            (Effect::Resume, Some(by)) if !by.foreman_may_lift() => {
                format!("a foreman cannot lift this pause, which is the {}'s", by.name())
            }
            (Effect::Requeue { .. }, _) if self.watch.foreman_requeues >= MAX_REQUEUES => {
                format!("a foreman may requeue {MAX_REQUEUES} shards of a campaign")
            }
            (Effect::Requeue { job, unit }, _) if self.jobs[job].requeued.contains_key(&unit) => {
                "a foreman cannot requeue a shard that was requeued before".to_owned()
            }
            (Effect::Requeue { job, unit }, _)
                if self.jobs[job].table.get(unit) == Mark::Succeeded =>
            {
                "a foreman cannot requeue a shard that has succeeded".to_owned()
            }
            _ => return Ok(()),
        };
        Err(why)
    }
}
