//! No sequence of a foreman's replies does anything outside the seven actions and their guards.

use std::cell::RefCell;
use std::collections::BTreeSet;

use countersign_core::Digest;
use countersign_ledger::{Entry, Fold};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::briefing::briefing;
use super::decision::Decision;
use crate::action::{ControlEffect, ControlRequest};
use crate::control::{MAX_REQUEUES, decide, decide_for_foreman, entry_for_request};
use crate::event::{Caller, CampaignEvent, Channel, ShardEnd, ShardOutcome};
use crate::state::{CampaignState, PausedBy, UnitStatus};

const UNITS: u64 = 6;

/// The jobs `a` and `b` have the variants `x=1` and `x=2`, and only `a` has a rule.
fn frozen() -> CampaignEvent {
    let job = |name: &str, prune: Value| {
        json!({
            "name": name, "work": {"command": []}, "parameters": [["x", ["1", "2"]]], "shards": 3,
            "timeout_secs": 1, "retries": 0, "retry_delay_secs": 0, "after": [], "prune": prune,
            "spot_checks": 0, "variables": {}, "grants": {}, "slurm": {},
        })
    };
    let plan = json!({
        "type": "campaign_frozen", "id": "20260101-000000-000abcde", "name": "m", "manifest": "m",
        "manifest_sha256": Digest::of(""), "workdir": ".", "slot_variables": [], "try_first": false,
        "jobs": [job("a", json!([{"metric": "loss", "above": 1}])), job("b", json!([]))],
        "pause_after_failures": 0, "executor": "local", "contained": true,
    });
    serde_json::from_value(plan).unwrap()
}

/// Well-formed replies with every action and target. Some actions are repeated to be drawn more.
fn replies() -> Vec<String> {
    let actions = [
        "none", "status", "note", "pause", "resume", "resume", "cancel", "requeue", "requeue",
        "requeue", "prune", "exec",
    ];
    let mut replies = Vec::new();
    for job in ["a", "b"] {
        for unit in 0..4 {
            for action in actions {
                let variant = format!("x={}", 1 + unit % 2);
                let reply = json!({
                    "action": action, "reason": "I see it.", "job": job, "shard": unit / 2,
                    "variant": variant,
                });
                replies.push(reply.to_string());
            }
        }
    }
    replies
}

/// All that decides what runs and what has been recorded.
fn observable(state: &CampaignState) -> Value {
    let jobs = state.jobs.iter().map(|job| {
        let marks = (0..UNITS).map(|unit| format!("{:?}", job.table.get(unit)));
        let pruned = [0, 1].map(|variant| job.pruned.contains_key(&variant));
        json!({"cancelled": job.is_cancelled, "pruned": pruned, "marks": Vec::from_iter(marks)})
    });
    let paused_by = state.pause.as_ref().map(|pause| pause.by);
    json!({"plan": state.plan(), "paused_by": paused_by, "jobs": Vec::from_iter(jobs)})
}

/// What `decision` may make of the campaign, if it is granted.
fn allowed(state: &CampaignState, decision: &Decision) -> Value {
    let mut after = observable(state);
    let job = usize::from(decision.job.as_deref() == Some("b"));
    let variant = usize::from(decision.variant.as_ref().is_some_and(|name| name.ends_with('2')));
    let is_owners = state.pause.as_ref().is_some_and(|pause| pause.by == PausedBy::Owner);
    let unit = decision.shard.unwrap_or(0).saturating_mul(2).saturating_add(variant as u64);
    let of_job = &state.jobs[job];
    match decision.action.as_str() {
        "pause" if state.pause.is_none() => after["paused_by"] = json!("foreman"),
        "resume" if !is_owners => after["paused_by"] = json!(null),
        "cancel" => after["jobs"][job]["cancelled"] = json!(true),
        // Only the second variant's loss is past the bound.
        "prune" if (job, variant) == (0, 1) && of_job.metric_means.contains_key(&1) => {
            after["jobs"][job]["pruned"][variant] = json!(true)
        }
        "requeue"
            if of_job.table.get(unit) == UnitStatus::Failed
                && !of_job.requeued.contains_key(&unit) =>
        {
            after["jobs"][job]["marks"][unit as usize] = json!("Waiting")
        }
        _ => {}
    }
    after
}

#[test]
fn a_foreman_can_only_pause_skip_or_repeat_work() {
    let words = ["\"action\":\"cancel\",", "\"shard\":", "\"command\":\"sh\",", "{", "}", "```"];
    let reply = testkit::mangled(&replies(), &words);
    let turn = (0..12u8, 0..2 * UNITS, testkit::select(replies()), reply, 0..200i64);
    let granted = RefCell::new(BTreeSet::new());
    testkit::check(100, testkit::vec(turn, 0..50), |turns| {
        let mut state = CampaignState::default();
        let mut at = Timestamp::UNIX_EPOCH;
        let mut acted = Vec::new();
        state.apply(&Entry { seq: 1, at, event: frozen() }).unwrap();
        for (seq, (kind, place, whole, mangled, secs)) in (2..).zip(turns) {
            at += SignedDuration::from_secs(secs);
            let call = |state: &CampaignState, request: ControlRequest, channel| {
                let decided = match channel {
                    Channel::Foreman => decide_for_foreman(state, &request, at),
                    _ => decide(state, &request),
                };
                (
                    entry_for_request(&request, Caller::here(channel), &decided, str::to_owned),
                    decided,
                )
            };
            let (job, unit) = ((place / UNITS) as usize, place % UNITS);
            // In each turn the owner acts, or a shard ends, or the foreman replies.
            if kind == 0 {
                let action = if place % 3 == 0 { "pause" } else { "resume" }.to_owned();
                let request = ControlRequest {
                    action,
                    reason: "I say so.".into(),
                    ..ControlRequest::default()
                };
                let (event, _) = call(&state, request, Channel::Terminal);
                state.apply(&Entry { seq, at, event }).unwrap();
            } else if kind < 5
                && let Some(attempt) = state.jobs[job].due(job, unit)
            {
                let mut outcome =
                    ShardOutcome::new(ShardEnd::Exit(i32::from(kind % 2)), at, String::new());
                outcome.metrics.insert("loss".into(), Some((unit % 2 * 5) as f64));
                state
                    .apply(&Entry { seq, at, event: CampaignEvent::Ended { attempt, outcome } })
                    .unwrap();
            } else {
                let reply = if kind < 9 { whole } else { mangled };
                let Ok(decision) = Decision::parse(&reply, &briefing(&state, at)) else { continue };
                let Some(request) = decision.request() else { continue };
                let (event, decided) = call(&state, request, Channel::Foreman);
                let acts = decided.is_ok_and(|effect| effect != ControlEffect::None);
                let expected = if acts { allowed(&state, &decision) } else { observable(&state) };
                assert!(!acts || expected != observable(&state), "{decision} was granted");
                state.apply(&Entry { seq, at, event }).unwrap();
                assert_eq!(observable(&state), expected, "{decision}");
                if acts {
                    acted.push(at);
                    granted.borrow_mut().insert(decision.action);
                }
            }
        }
        assert!(acted.windows(7).all(|times| times[6].duration_since(times[0]).as_mins() >= 10));
        assert!(state.watch.foreman_requeues <= MAX_REQUEUES);
    });
    assert_eq!(Vec::from_iter(granted.take()), ["cancel", "pause", "prune", "requeue", "resume"]);
}
