//! Tests of whole runs, each written as a script with one word for each event.
//!
//! A word is a verb, perhaps with a detail after a colon. Every script begins with an implied
//! `plan route:w`, and automatic events follow by themselves.
//!
//! | Word | Event |
//! |---|---|
//! | `route:MODEL` | the model is routed |
//! | `send`, `send:2w` | a packet is sent for the attempt that is due, or for attempt 2 of `w` |
//! | `work:DIGIT`, `reread:DIGIT` | the tree of that digit is handed in or read again; `c` by default |
//! | `gate`, `gate:TYPE` | the gates pass, or the one of that type fails |
//! | `pass:WORKER`, `revise` | the supervisor signs, by default on the work of `w` |
//! | `planner:NAMES`, `worker:NAMES`, `auditor:NAMES` | a call ends, which these models served |
//! | `resolve:HOLD`, `authorise:ACCOUNT` | a person decides |
//!
//! [`parse_word`] has the rest.

use serde_json::{Value, json};

use super::test_events::{apply, dispatched, landed, routed, worked};
use super::{RunState, RunStatus};
use crate::action::{ActionOutcome, PreconditionState};
use crate::budget::Budget;
use crate::event::RunEvent;
use crate::fixtures::{self, hashed, oid};
use crate::gate::{GateReport, GateType, Observation, Subject};
use crate::packet::Decision;
use crate::text::name;
use crate::{Digest, Error};

fn from_json(event: Value) -> RunEvent {
    serde_json::from_value(event).unwrap()
}

/// The event for `gate:DETAIL`. The detail names a failing gate, or what else is wrong.
fn gated(state: &RunState, detail: &str) -> RunEvent {
    let attempt = state.attempt().unwrap();
    let mut subject = Subject {
        run: state.setup.run.clone(),
        attempt: attempt.number,
        tree: attempt.tree.clone().unwrap(),
        contract_sha256: state.contract().unwrap().sha256.clone(),
    };
    match detail {
        "of_another_run" => subject.run = "20260101-000000-000fffff".parse().unwrap(),
        "of_another_contract" => subject.contract_sha256 = Digest::of(""),
        "of_another_attempt" => subject.attempt = 9,
        _ => {}
    }
    let passing = fixtures::report_with_gates(&[GateType::ActionContent, GateType::Progress]);
    let mut observations = Vec::new();
    for gate in passing.gates {
        if name(&gate.kind) == detail {
            observations.push((gate.kind, vec![Observation::fail("a", "seen", "Fix it.")]));
        } else {
            observations.push((gate.kind, gate.details));
        }
    }
    let mut report = GateReport::new(subject, observations, Vec::new(), passing.change, false);
    if state.action().is_some() {
        report.dry_run = Some(fixtures::dry_run(detail != "with_a_failed_dry_run"));
    }
    RunEvent::Gated(hashed(report))
}

/// The supervisor's verdict on the work of `worker`, or of `w` if that is empty.
fn signed(state: &RunState, decision: Decision, worker: &str) -> RunEvent {
    let mut verdict = fixtures::pass(state.verdict_inputs().unwrap().report);
    if !worker.is_empty() {
        verdict.worker = worker.parse().unwrap();
    }
    verdict.audit.verdict = decision;
    if decision == Decision::Revise {
        verdict.audit.findings.push(fixtures::finding("Round half up."));
    }
    RunEvent::Signed(hashed(verdict))
}

/// A call to `model`, whose receipt names the comma-separated models of `served`.
fn called(model: &str, purpose: &str, served: &str, error: Option<Error>) -> RunEvent {
    let blob = Digest::of("post");
    from_json(json!({
        "type": "called", "model": model, "purpose": purpose, "adapter": "command",
        "millis": 1, "waited_millis": 0, "served_models": Vec::from_iter(served.split(',')),
        "packet": blob, "transcript": blob, "error": error, "pictures": [fixtures::picture(0, 2)],
        "answer": {"question": blob, "reply": Digest::of(served)},
    }))
}

/// The event that one word of a script stands for. An unknown verb is the name of a stored event.
fn parse_word(state: &RunState, word: &str) -> RunEvent {
    let (verb, detail) = word.split_once(':').unwrap_or((word, ""));
    let cause = Error::invalid("it broke", "");
    let blob = Digest::of("post");
    match verb {
        "plan" => RunEvent::Planned(hashed(fixtures::contract_for(&state.setup))),
        "route" => routed(detail),
        "send" if detail.is_empty() => {
            dispatched(state.next_attempt(), state.worker().unwrap().id.as_str())
        }
        "send" => dispatched(detail[..1].parse().unwrap(), &detail[1..]),
        "work" => worked(detail.parse().unwrap_or('c')),
        "reread" => RunEvent::Reread { tree: oid(detail.parse().unwrap_or('c')) },
        "gate" => gated(state, detail),
        "pass" => signed(state, Decision::Pass, detail),
        "revise" => signed(state, Decision::Revise, detail),
        "land" => landed(),
        "planner" => called("s", "plan", detail, None),
        "auditor" => called("s", "audit", detail, None),
        "failed_auditor" => called("s", "audit", detail, Some(cause)),
        "worker" => called("w", "work", detail, None),
        "stall" => RunEvent::Stalled(cause),
        "abort" => RunEvent::Aborted(cause),
        "refuse" => RunEvent::Refused(cause),
        "leak" => RunEvent::KeyLeaked { key_id: "k".into(), place: "a log".into() },
        "deliver" => RunEvent::Delivered { branch: "b".into(), commit: oid('d') },
        "resolve" => {
            from_json(json!({"type": "hold_resolved", "hold": detail, "channel": "script"}))
        }
        "authorise" => from_json(json!({
            "type": "authorised", "action": "post", "account": detail, "content_sha256": blob,
            "channel": "script",
        })),
        "start" => from_json(json!({"type": "action_started", "channel": "script"})),
        "end" => {
            from_json(json!({"type": "action_ended", "outcome": "failed", "text": "", "log": blob}))
        }
        _ => from_json(json!({"type": verb})),
    }
}

/// The state after `script`, in a run whose task has these `settings`. It is `None` if the last word
/// is refused, and panics if an earlier one is.
#[track_caller]
fn play(settings: Value, script: &str) -> Option<RunState> {
    let mut setup = fixtures::setup();
    setup.task.settings = fixtures::with(&setup.task.settings, settings);
    let mut result = RunState::start(setup);
    for word in ["plan", "route:w"].into_iter().chain(script.split_whitespace()) {
        let state = result.unwrap_or_else(|error| panic!("{script}, before {word}: {error}"));
        let event = parse_word(&state, word);
        result = apply(state, &[event]);
    }
    result.ok()
}

/// Plays each line of `lines` after `opening`. A line is `SCRIPT => STATUS BLOCKERS`, or
/// `SCRIPT => refused`.
#[track_caller]
fn assert_endings(settings: Value, opening: &str, lines: &str) {
    for (script, expected) in lines.lines().filter_map(|line| line.split_once(" => ")) {
        let ending = match play(settings.clone(), &format!("{opening} {script}")) {
            Some(state) => {
                let mut words = vec![name(&state.status())];
                words.extend(state.blockers().iter().map(|blocker| name(&blocker.code)));
                words.join(" ")
            }
            None => "refused".to_owned(),
        };
        assert_eq!(ending, expected, "{script}");
    }
}

#[test]
fn each_step_is_about_the_current_work() {
    let lines = "
        worker:a => ROUTED
        send => AWAITING_WORK
        send:2w => refused
        send:1w2 => refused
        send work => PENDING_GATES
        send work gate:of_another_run => refused
        send work gate:of_another_contract => refused
        send work gate:of_another_attempt => refused
        send work gate:human_holds => refused
        send work gate:role_separation => REVISE
        send work gate:command reread => refused
        send work gate:command send work gate:command route:w2 => ROUTED
        send work gate:command send work gate:command route:s => refused
        send work gate => PENDING_SUPERVISOR
        send work gate revise => REVISE
        send work gate pass:w2 => refused
        send work gate pass => LANDING
        send work gate pass deliver => refused
        send work gate pass applied => refused
        send work gate pass abort land => refused
        send work gate pass land deliver applied => PASS
        send work gate pass land land => refused
        send work gate pass land abort => refused
        send work gate pass land reread => refused
        send work gate pass land start => refused
        stall refuse => BLOCKED invalid_input
        stall resumed => ROUTED
        leak => BLOCKED key_leaked";
    assert_endings(json!({}), "", lines);
    let stuck = "
        gate:progress send work gate:command send => AWAITING_WORK
        gate:command send work gate:progress send => AWAITING_WORK
        gate:progress send work gate:progress route:w2 send:3w2 work gate:progress send => AWAITING_WORK";
    assert_endings(json!({"max_worker_retries": 5}), "send work", stuck);
}

#[test]
fn the_receipts_must_show_one_supervisor_that_is_not_the_worker() {
    let lines = "
        worker:a planner:b auditor:b pass land => PASS
        worker:a auditor:b pass land => PASS
        worker:a auditor:a pass => refused
        worker:a planner:a pass => refused
        planner:b auditor:c pass => refused
        planner:b auditor:c failed_auditor:b pass => refused
        planner:b,c auditor:b pass land => PASS
        planner:b auditor:b,c pass => refused
        planner:b auditor:c auditor:b pass land => PASS";
    assert_endings(json!({}), "send work gate", lines);
}

#[test]
fn a_hold_blocks_until_a_person_resolves_it() {
    let lines = "
        resolve:a => BLOCKED human_hold
        resolve:c => refused
        resolve:a resolve:a => refused
        resolve:a resolve:b => PENDING_GATES
        stall resolve:a resolve:b => BLOCKED invalid_input
        resolve:a resolve:b reread:d gate pass land => PASS";
    assert_endings(json!({"holds": ["a", "b"]}), "send work gate:human_holds", lines);
}

/// The settings of a task with an outside action and one hold.
fn action() -> Value {
    let action = json!({"name": "post", "account": "site", "dry_run": "echo", "command": "true"});
    json!({"action": action, "holds": ["a"]})
}

#[test]
fn an_action_needs_all_four_preconditions_for_the_content_as_it_is() {
    let lines = "
        resolve:a => refused
        gate => BLOCKED no_authority human_hold no_audit
        gate authorise:another => refused
        gate revoked => refused
        gate:with_a_failed_dry_run authorise:site resolve:a pass => BLOCKED no_dry_run
        gate authorise:site resolve:a pass start => refused
        gate authorise:site pass land => refused
        gate authorise:site resolve:a revise send work gate pass => BLOCKED no_authority human_hold";
    assert_endings(action(), "send work", lines);
    let lines = "
        start end => PASS
        end => refused
        start end end => refused
        start start => refused
        start revoked => refused
        start reread => refused
        revoked => BLOCKED no_authority
        dry_run_expired => BLOCKED no_dry_run
        dry_run_expired reread gate pass land => PASS
        reread gate => BLOCKED no_audit
        reread:d gate pass => BLOCKED no_authority human_hold";
    assert_endings(action(), "send work gate authorise:site resolve:a pass land", lines);
}

#[test]
fn the_state_keeps_what_a_verdict_must_disclose() {
    let state = |script: &str| play(json!({}), &format!("send work gate {script}")).unwrap();
    let edited = |script| state(script).attempt().unwrap().edited_outside;
    assert_eq!(["reread", "reread:d", "reread:d reread:d"].map(edited), [false, true, true]);
    let repeats = |script| state(script).repeated_attempt().map(|attempt| attempt.number);
    assert_eq!(["revise send work", "revise send work:d"].map(repeats), [Some(1), None]);
    let after = |gate| play(json!({}), &format!("send work gate:{gate} send work")).unwrap();
    assert!(after("command").repeated_attempt().is_some());
    assert!(state("leak").has_leaked("k") && !state("leak").has_leaked("new"));
    assert!(state("pass land applied").applied() && !state("pass land").applied());

    let answer = |script, question, stale| {
        Some(state(script).answer_to(&Digest::of(question), stale)?.served_models[0].clone())
    };
    assert_eq!(answer("auditor:a auditor:b", "post", 1).unwrap(), "b");
    assert_eq!(answer("auditor:a auditor:b refuse", "post", 0).unwrap(), "a");
    assert_eq!([answer("auditor:a", "post", 1), answer("auditor:a", "other", 0)], [None, None]);
}

#[test]
fn the_state_says_where_the_run_stands_and_why() {
    let state = |script| play(json!({"max_worker_retries": 2}), script).unwrap();
    let failed = state("worker:a send work gate:command");
    let sent_back = &failed.revision().unwrap().findings[0];
    assert_eq!(
        json!([sent_back.gate, sent_back.artifact, sent_back.evidence, sent_back.correction]),
        json!(["command", "a", "seen", "Fix it."])
    );
    assert_eq!((failed.node(), failed.path().len(), failed.attempts().len()), ("work", 5, 1));
    assert!(failed.route().is_some() && !failed.attempts()[0].is_revised());
    assert_eq!((failed.all_calls()[0].blobs().count(), failed.spent().millis), (3, 1));
    assert!(state("send work gate pass land").landing().is_some());

    let planned = RunState::start(fixtures::setup()).unwrap();
    assert_eq!(
        planned.clone().after(&parse_word(&planned, "plan")).unwrap().status(),
        RunStatus::Planned
    );
    for (script, why) in [
        ("send work gate:role_separation", "seen"),
        ("send work gate:progress send work gate:progress", "it made no progress in 2 attempt(s)"),
        (&"send work gate:command ".repeat(3), "it did not pass in 3 attempt(s)"),
    ] {
        let state = play(json!({"max_worker_retries": 2}), script).unwrap();
        assert_eq!(state.excluded().values().next().unwrap(), why);
    }
}

#[test]
fn only_what_the_supervisor_answered_since_the_gates_counts_as_shown() {
    let shown = |script| play(json!({}), script).unwrap().verdict_inputs().unwrap().shown.len();
    assert_eq!(shown("send work auditor:a gate worker:b failed_auditor:a"), 0);
    assert_eq!(shown("send work gate auditor:a"), 1);
}

#[test]
fn an_actions_preconditions_and_outcome_are_reported() {
    let cleared = "send work gate authorise:site resolve:a pass";
    let state = |script| play(action(), &format!("{cleared} {script}")).unwrap();
    let outcomes =
        ["land", "land start", "land start end"].map(|script| state(script).action_outcome());
    assert_eq!(
        outcomes,
        [ActionOutcome::NotStarted, ActionOutcome::Unknown, ActionOutcome::Failed]
    );
    assert_eq!(
        state("abort").preconditions().unwrap().supervisor_audit,
        PreconditionState::Unresolved
    );
    assert!(state("dry_run_expired").blockers()[0].message.contains("s old"));
    let open = play(action(), "send work").unwrap().preconditions().unwrap().named();
    assert!(open.iter().all(|(_, row)| *row == PreconditionState::Unresolved));
}

#[test]
fn an_exposed_key_a_new_budget_and_the_bases_time_are_not_forgotten() {
    let RunEvent::Dispatched(sent) = dispatched(1, "w") else { unreachable!() };
    let exposed = RunEvent::Dispatched(fixtures::with(&sent, json!({"key_exposed": true})));
    let budget = Budget { secs: Some(9), ..Budget::default() };
    let events = [exposed, dispatched(1, "w"), RunEvent::Budgeted(budget)];
    let mut state = apply(play(json!({}), "").unwrap(), &events).unwrap();
    state.setup.baseline.test_millis = 7;
    assert!(state.attempt().unwrap().key_exposed);
    assert_eq!((state.budget(), state.spent().millis), (budget, 7));
}
