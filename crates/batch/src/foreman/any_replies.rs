//! No sequence of a foreman's replies does anything outside the seven actions and their guards.

use std::cell::RefCell;
use std::collections::BTreeSet;

use countersign_core::Digest;
use countersign_ledger::{Entry, Fold};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Decision;
use crate::control::{Effect, MAX_REQUEUES, Request};
use crate::event::{Caller, Channel, End, Event, Outcome};
use crate::state::{Mark, Pauser, State};

const UNITS: u64 = 6;

/// The jobs `a` and `b` have the variants `x=1` and `x=2`, and only `a` has a rule.
fn frozen() -> Event {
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

fn replies() -> Vec<String> {
    let actions = "none status note pause resume resume cancel requeue requeue requeue prune exec";
    let targets = ["a", "b"].into_iter().flat_map(|job| [0, 1, 2, 3].map(|shard| (job, shard)));
    let all = targets.flat_map(|(job, shard)| {
        actions.split(' ').map(move |action| {
            let variant = format!("x={}", 1 + shard % 2);
            json!({"action": action, "reason": "I see it.", "job": job, "shard": shard / 2, "variant": variant})
        })
    });
    all.map(|reply| reply.to_string()).collect()
}

/// All that decides what runs and what has been recorded.
fn essence(state: &State) -> Value {
    let jobs = state.jobs.iter().map(|job| {
        let marks = (0..UNITS).map(|unit| format!("{:?}", job.table.get(unit)));
        let pruned = [0, 1].map(|variant| job.pruned.contains_key(&variant));
        json!({"cancelled": job.is_cancelled, "pruned": pruned, "marks": Vec::from_iter(marks)})
    });
    let paused_by = state.pause.as_ref().map(|pause| pause.by);
    json!({"plan": state.plan(), "paused_by": paused_by, "jobs": Vec::from_iter(jobs)})
}

/// What `decision` may make of the campaign, if it is granted.
fn allowed(state: &State, decision: &Decision) -> Value {
    let mut after = essence(state);
    let job = usize::from(decision.job.as_deref() == Some("b"));
    let variant = usize::from(decision.variant.as_ref().is_some_and(|it| it.ends_with('2')));
    let is_owners = state.pause.as_ref().is_some_and(|pause| pause.by == Pauser::Owner);
    let unit = decision.shard.unwrap_or(0).saturating_mul(2).saturating_add(variant as u64);
    let of_job = &state.jobs[job];
    match decision.action.as_str() {
        "pause" if state.pause.is_none() => after["paused_by"] = json!("foreman"),
        "resume" if !is_owners => after["paused_by"] = json!(null),
        "cancel" => after["jobs"][job]["cancelled"] = json!(true),
        // Only the second variant's loss is past the bound.
        "prune" if (job, variant) == (0, 1) && of_job.gauges.contains_key(&1) => {
            after["jobs"][job]["pruned"][variant] = json!(true)
        }
        "requeue"
            if of_job.table.get(unit) == Mark::Failed && !of_job.requeued.contains_key(&unit) =>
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
        let (mut state, mut at, mut acted) = (State::default(), Timestamp::UNIX_EPOCH, Vec::new());
        state.apply(&Entry { seq: 1, at, event: frozen() }).unwrap();
        for (seq, (kind, place, whole, mangled, secs)) in (2..).zip(turns) {
            at += SignedDuration::from_secs(secs);
            let call = |state: &State, request: Request, channel| {
                let ruled = state.rule(&request, channel == Channel::Foreman, at);
                (request.entry(Caller::here(channel), &ruled, str::to_owned), ruled)
            };
            let (job, unit) = ((place / UNITS) as usize, place % UNITS);
            if kind == 0 {
                let action = if place % 3 == 0 { "pause" } else { "resume" }.to_owned();
                let request = Request { action, reason: "I say so.".into(), ..Request::default() };
                let (event, _) = call(&state, request, Channel::Terminal);
                state.apply(&Entry { seq, at, event }).unwrap();
            } else if let Some(attempt) = state.jobs[job].due(job, unit).filter(|_| kind < 5) {
                let mut outcome = Outcome::new(End::Exit(i32::from(kind % 2)), at, String::new());
                outcome.metrics.insert("loss".into(), Some((unit % 2 * 5) as f64));
                state.apply(&Entry { seq, at, event: Event::Ended { attempt, outcome } }).unwrap();
            } else {
                let reply = if kind < 9 { whole } else { mangled };
                let Ok(decision) = Decision::parse(&reply, &state.briefing(at)) else { continue };
                let Some(request) = decision.request() else { continue };
                let (event, ruled) = call(&state, request, Channel::Foreman);
                let acts = ruled.is_ok_and(|effect| effect != Effect::None);
                let expected = if acts { allowed(&state, &decision) } else { essence(&state) };
                assert!(!acts || expected != essence(&state), "{decision} was granted");
                state.apply(&Entry { seq, at, event }).unwrap();
                assert_eq!(essence(&state), expected, "{decision}");
                acted.extend(acts.then_some(at));
                granted.borrow_mut().extend(acts.then_some(decision.action));
            }
        }
        assert!(acted.windows(7).all(|it| it[6].duration_since(it[0]).as_mins() >= 10));
        assert!(state.watch.foreman_requeues <= MAX_REQUEUES);
    });
    assert_eq!(Vec::from_iter(granted.take()), ["cancel", "pause", "prune", "requeue", "resume"]);
}
