//! Decides whether a request is granted, and with what effect. It does no I/O.
//!
//! Requests are decided under the ledger's lock, so that no entry comes between the state that was
//! judged and the entry that records the effect. A foreman's answer becomes the same request as
//! a person's, so it can do nothing that `supervise` cannot.

use countersign_core::text::{list, nearest, shorten};
use jiff::{SignedDuration, Timestamp};

use crate::action::{ControlAction, ControlEffect, ControlRequest};
use crate::event::{Caller, CampaignEvent};
use crate::plan::Job;
use crate::state::{CampaignState, JobState, UnitStatus};

const MAX_REASON: usize = 2000;
/// How many shards of a campaign a foreman may requeue.
pub(crate) const MAX_REQUEUES: u64 = 20;
/// How often a foreman may act within [`ACTION_WINDOW`].
const MAX_ACTIONS: usize = 6;
const ACTION_WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// What became of a request.
pub struct Ruling {
    /// The number of the request's entry in the ledger.
    pub entry: u64,
    pub refused: Option<String>,
}

/// A value, or the reason for which a request is refused.
pub(crate) type OrRefusal<T> = Result<T, String>;

/// The effect that a person's request would have now.
pub(crate) fn decide(state: &CampaignState, request: &ControlRequest) -> OrRefusal<ControlEffect> {
    match parse_action(request)? {
        ControlAction::Status | ControlAction::Note => Ok(ControlEffect::None),
        ControlAction::Pause => Ok(ControlEffect::Pause),
        ControlAction::Resume => Ok(ControlEffect::Resume),
        ControlAction::Cancel => decide_cancel(state, request),
        ControlAction::Prune => decide_prune(state, request),
        ControlAction::Requeue => decide_requeue(state, request),
    }
}

/// The effect that a foreman's request would have now. It must also pass the guards.
pub(crate) fn decide_for_foreman(
    state: &CampaignState,
    request: &ControlRequest,
    now: Timestamp,
) -> OrRefusal<ControlEffect> {
    let effect = decide(state, request)?;
    if effect == ControlEffect::None {
        return Ok(effect);
    }
    check_foreman_guards(state, effect)?;
    let recent =
        state.watch.foreman_acted.iter().filter(|at| now.duration_since(**at) < ACTION_WINDOW);
    if recent.count() >= MAX_ACTIONS {
        return Err(format!(
            "a foreman may act {MAX_ACTIONS} times in {} minutes",
            ACTION_WINDOW.as_mins()
        ));
    }
    Ok(effect)
}

/// Refuses what a foreman may never do, whatever its step.
pub(crate) fn check_foreman_guards(state: &CampaignState, effect: ControlEffect) -> OrRefusal<()> {
    match (effect, &state.pause) {
        (ControlEffect::Pause, Some(_)) => Err("the campaign is paused already".to_owned()),
        (ControlEffect::Resume, None) => Err("the campaign is not paused".to_owned()),
        (ControlEffect::Resume, Some(pause)) if !pause.by.foreman_may_lift() => {
            Err(format!("a foreman cannot lift this pause, which is the {}'s", pause.by.name()))
        }
        (ControlEffect::Requeue { job, unit }, _) => {
            if state.watch.foreman_requeues >= MAX_REQUEUES {
                Err(format!("a foreman may requeue {MAX_REQUEUES} shards of a campaign"))
            } else if state.jobs[job].requeued.contains_key(&unit) {
                Err("a foreman cannot requeue a shard that was requeued before".to_owned())
            } else if state.jobs[job].table.get(unit) == UnitStatus::Succeeded {
                Err("a foreman cannot requeue a shard that has succeeded".to_owned())
            } else {
                Ok(())
            }
        }
        _ => Ok(()),
    }
}

/// The ledger's entry for a request and what became of it. `redact` takes secrets out of a text.
pub(crate) fn entry_for_request(
    request: &ControlRequest,
    by: Caller,
    decided: &OrRefusal<ControlEffect>,
    redact: impl Fn(&str) -> String,
) -> CampaignEvent {
    let short = |text: &String| shorten(&redact(text), 400);
    let request = ControlRequest {
        action: short(&request.action),
        reason: redact(&request.reason).chars().take(MAX_REASON).collect(),
        job: request.job.as_ref().map(short),
        shard: request.shard.as_ref().map(short),
        variant: request.variant.as_ref().map(short),
    };
    let (effect, refused) = match decided {
        Ok(effect) => (Some(*effect), None),
        Err(why) => (None, Some(redact(why))),
    };
    CampaignEvent::Controlled { by, request, effect, refused }
}

/// The action that `request` names, if it has a reason and no option that the action does not take.
fn parse_action(request: &ControlRequest) -> OrRefusal<ControlAction> {
    let Some(action) = ControlAction::named(&request.action) else {
        let names = ControlAction::ALL.map(ControlAction::name);
        let near = nearest(&request.action, names.iter().map(String::as_str));
        let near = near.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
        return Err(format!(
            "`{}` is no action. There are seven: {}.{near}",
            shorten(&request.action, 80),
            list(&names, 7)
        ));
    };
    let length = request.reason.chars().count();
    if request.reason.trim().is_empty() || length > MAX_REASON {
        return Err(format!(
            "each action needs a --reason of 1 to {MAX_REASON} characters, and this has {length}"
        ));
    }
    let allowed: &[&str] = match action {
        ControlAction::Pause | ControlAction::Resume => &[],
        ControlAction::Cancel => &["job"],
        ControlAction::Prune => &["job", "variant"],
        ControlAction::Requeue | ControlAction::Note | ControlAction::Status => {
            &["job", "variant", "shard"]
        }
    };
    for (option, value) in
        [("job", &request.job), ("variant", &request.variant), ("shard", &request.shard)]
    {
        if value.is_some() && !allowed.contains(&option) {
            return Err(format!("`{}` takes no --{option}", request.action));
        }
    }
    Ok(action)
}

/// The index, plan and state of the job that `request` names, unless that has been cancelled.
fn find_job<'a>(
    state: &'a CampaignState,
    request: &ControlRequest,
) -> OrRefusal<(usize, &'a Job, &'a JobState)> {
    let index = state.plan().job_named(request.job.as_deref())?;
    let job = &state.plan().jobs[index];
    if state.jobs[index].is_cancelled {
        return Err(format!("the job `{}` has been cancelled", job.name));
    }
    Ok((index, job, &state.jobs[index]))
}

/// The variant that `request` names, unless that has been pruned.
fn find_variant(job: &Job, progress: &JobState, request: &ControlRequest) -> OrRefusal<u64> {
    let variant = job.variant_named(request.variant.as_deref())?;
    if progress.pruned.contains_key(&variant) {
        let name = job.variant_name(variant).unwrap_or_default();
        return Err(format!("the variant {name} has been pruned"));
    }
    Ok(variant)
}

fn decide_cancel(state: &CampaignState, request: &ControlRequest) -> OrRefusal<ControlEffect> {
    let (index, job, progress) = find_job(state, request)?;
    if progress.succeeded + progress.failed >= job.units() && progress.spot_checks_left(job) == 0 {
        return Err(format!("the job `{}` has no shards left", job.name));
    }
    Ok(ControlEffect::Cancel { job: index })
}

fn decide_prune(state: &CampaignState, request: &ControlRequest) -> OrRefusal<ControlEffect> {
    let (index, job, progress) = find_job(state, request)?;
    if job.prune.is_empty() {
        return Err(format!("the manifest declares no `prune` rule for `{}`", job.name));
    }
    let variant = find_variant(job, progress, request)?;
    if progress.prunable(job, variant).is_some() {
        return Ok(ControlEffect::Prune { job: index, variant });
    }
    let name = job.variant_name(variant).unwrap_or_default();
    let mut refusal = format!("no `prune` rule of `{}` holds for {name} yet", job.name);
    let is_reported =
        |metric| progress.metric_means.values().any(|means| means.contains_key(metric));
    if let Some(rule) = job.prune.iter().find(|rule| !is_reported(&rule.metric)) {
        refusal += &format!(", and no shard has reported `{}`", rule.metric);
    }
    Err(refusal)
}

fn decide_requeue(state: &CampaignState, request: &ControlRequest) -> OrRefusal<ControlEffect> {
    let (index, job, progress) = find_job(state, request)?;
    let variant = find_variant(job, progress, request)?;
    let unit = match request.shard.as_ref().map(|text| text.trim().parse::<u64>()) {
        Some(Ok(shard)) if shard < job.shards => job.unit(shard, variant),
        _ => return Err(format!("name the shard, with --shard 0 to {}", job.shards - 1)),
    };
    let is_running =
        state.running.iter().any(|(attempt, _)| attempt.job == index && attempt.unit == unit);
    if progress.table.get(unit).is_open() && !is_running {
        return Err(format!("{} has no result yet, and is queued already", job.describe(unit)));
    }
    Ok(ControlEffect::Requeue { job: index, unit })
}
