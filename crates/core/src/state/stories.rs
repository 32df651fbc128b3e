//! Whole runs, told a word at a time, with the status that each comes to.

use serde_json::{Value, json};

use super::tests::{dispatched, landed, routed, worked};
use super::*;
use crate::Digest;
use crate::fixtures::{self, filed, oid};
use crate::gate::{Observation, Subject};
use crate::text::name;

fn stored(event: Value) -> Event {
    serde_json::from_value(event).unwrap()
}

fn gated(state: &State, detail: &str) -> Event {
    let (attempt, contract) = (state.attempt().unwrap(), state.contract().unwrap());
    let subject = Subject {
        run: state.setup.run.clone(),
        attempt: attempt.number,
        tree: attempt.tree.clone().unwrap(),
        contract_sha256: contract.sha256.clone(),
    };
    let subject = match detail {
        "of_another_run" => Subject { run: "20260101-000000-000fffff".parse().unwrap(), ..subject },
        "of_another_contract" => Subject { contract_sha256: Digest::of(""), ..subject },
        "of_another_attempt" => Subject { attempt: 9, ..subject },
        _ => subject,
    };
    let failing = serde_json::from_value(json!(detail)).ok();
    let GateReport { gates, change, .. } =
        fixtures::report_and(&[GateType::ActionContent, GateType::Progress]);
    let results = gates.into_iter().map(|mut gate| {
        if Some(gate.kind) == failing {
            gate.details = vec![Observation::fail("a", "seen", "Mend it.")];
        }
        (gate.kind, gate.details)
    });
    let report = GateReport::new(subject, results.collect(), Vec::new(), change, false);
    let dry_run = state.action().map(|_| fixtures::dry_run(detail != "with_a_failed_dry_run"));
    Event::Gated(filed(GateReport { dry_run, ..report }))
}

/// `word` is a verb, perhaps with a detail after a colon.
fn event(state: &State, word: &str) -> Event {
    let (verb, detail) = word.split_once(':').unwrap_or((word, ""));
    let (cause, blob) = (Error::invalid("it broke", ""), Digest::of("post"));
    let call = |model, purpose, error: Option<&Error>| {
        stored(json!({
            "type": "called", "model": model, "purpose": purpose, "adapter": "command", "millis": 1,
            "served_models": Vec::from_iter(detail.split(',')), "packet": blob, "transcript": blob, "error": error,
            "pictures": [fixtures::picture(0, 2)],
            "answer": {"question": blob, "reply": Digest::of(detail)},
        }))
    };
    match verb {
        "plan" => Event::Planned(filed(fixtures::contract_for(&state.setup))),
        "route" => routed(detail),
        "send" if detail.is_empty() => {
            dispatched(state.next_attempt(), state.worker().unwrap().id.as_str())
        }
        "send" => dispatched(detail[..1].parse().unwrap(), &detail[1..]),
        "work" => worked(detail.parse().unwrap_or('c')),
        "reread" => Event::Reread { tree: oid(detail.parse().unwrap_or('c')) },
        "gate" => gated(state, detail),
        "pass" | "revise" => {
            let mut verdict = fixtures::pass(state.case().unwrap().report);
            verdict.worker = detail.parse().unwrap_or(verdict.worker);
            if verb == "revise" {
                verdict.audit.verdict = Decision::Revise;
                verdict.audit.findings.push(fixtures::finding("Round half up."));
            }
            Event::Signed(filed(verdict))
        }
        "land" => landed(),
        "planner" => call("s", "plan", None),
        "auditor" => call("s", "audit", None),
        "failed_auditor" => call("s", "audit", Some(&cause)),
        "worker" => call("w", "work", None),
        "stall" => Event::Stalled(cause),
        "abort" => Event::Aborted(cause),
        "refuse" => Event::Refused(cause),
        "leak" => Event::KeyLeaked { key_id: "k".into(), place: "a log".into() },
        "deliver" => Event::Delivered { branch: "b".into(), commit: oid('d') },
        "resolve" => stored(json!({"type": "hold_resolved", "hold": detail, "channel": "script"})),
        "authorise" => stored(json!({
            "type": "authorised", "action": "post", "account": detail, "content_sha256": blob,
            "channel": "script",
        })),
        "start" => stored(json!({"type": "action_started", "channel": "script"})),
        "end" => {
            stored(json!({"type": "action_ended", "outcome": "failed", "text": "", "log": blob}))
        }
        _ => stored(json!({"type": verb})),
    }
}

/// The state after every word, or `None` if the last one is refused. `terms` are the task's.
#[track_caller]
fn tell(terms: Value, story: &str) -> Option<State> {
    let mut setup = fixtures::setup();
    setup.task.terms = fixtures::with(&setup.task.terms, terms);
    let mut state = State::start(setup);
    for word in ["plan", "route:w"].into_iter().chain(story.split_whitespace()) {
        let before = state.unwrap_or_else(|error| panic!("{story}, before {word}: {error}"));
        let next = event(&before, word);
        state = before.after(&next);
        while let Some(next) = state.as_ref().ok().and_then(State::automatic) {
            state = state.and_then(|state| state.after(&next));
        }
    }
    state.ok()
}

/// Each line has a story after `opening`, and then its status and blockers, or "refused".
#[track_caller]
fn check(terms: Value, opening: &str, lines: &str) {
    for (story, expected) in lines.lines().filter_map(|line| line.split_once(" => ")) {
        let ending = tell(terms.clone(), &format!("{opening} {story}")).map(|state| {
            let blockers = state.blockers().into_iter().map(|it| format!(" {}", name(&it.code)));
            name(&state.status()) + &String::from_iter(blockers)
        });
        assert_eq!(ending.as_deref().unwrap_or("refused"), expected, "{story}");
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
    check(json!({}), "", lines);
    let stuck = "
        gate:progress send work gate:command send => AWAITING_WORK
        gate:command send work gate:progress send => AWAITING_WORK
        gate:progress send work gate:progress route:w2 send:3w2 work gate:progress send => AWAITING_WORK";
    check(json!({"max_worker_retries": 5}), "send work", stuck);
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
    check(json!({}), "send work gate", lines);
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
    check(json!({"holds": ["a", "b"]}), "send work gate:human_holds", lines);
}

fn action() -> Value {
    let action = json!({"name": "post", "account": "site", "dry_run": "echo", "command": "true"});
    json!({"action": action, "holds": ["a"]})
}

#[test]
fn an_action_needs_all_four_rows_for_the_content_as_it_is() {
    let lines = "
        resolve:a => refused
        gate => BLOCKED no_authority human_hold no_audit
        gate authorise:another => refused
        gate revoked => refused
        gate:with_a_failed_dry_run authorise:site resolve:a pass => BLOCKED no_dry_run
        gate authorise:site resolve:a pass start => refused
        gate authorise:site pass land => refused
        gate authorise:site resolve:a revise send work gate pass => BLOCKED no_authority human_hold";
    check(action(), "send work", lines);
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
    check(action(), "send work gate authorise:site resolve:a pass land", lines);
}

#[test]
fn the_state_keeps_what_a_verdict_must_own_up_to() {
    let state = |story: &str| tell(json!({}), &format!("send work gate {story}")).unwrap();
    let edited = |story| state(story).attempt().unwrap().edited_outside;
    assert_eq!(["reread", "reread:d", "reread:d reread:d"].map(edited), [false, true, true]);
    let repeats = |story| state(story).repeated_attempt().map(|attempt| attempt.number);
    assert_eq!(["revise send work", "revise send work:d"].map(repeats), [Some(1), None]);
    let after = |gate| tell(json!({}), &format!("send work gate:{gate} send work")).unwrap();
    assert!(after("command").repeated_attempt().is_some());
    assert!(state("leak").has_leaked("k") && !state("leak").has_leaked("new"));
    assert!(state("pass land applied").applied() && !state("pass land").applied());

    let answer = |story, question, stale| {
        Some(state(story).answer_to(&Digest::of(question), stale)?.served_models[0].clone())
    };
    assert_eq!(answer("auditor:a auditor:b", "post", 1).unwrap(), "b");
    assert_eq!(answer("auditor:a auditor:b refuse", "post", 0).unwrap(), "a");
    assert_eq!([answer("auditor:a", "post", 1), answer("auditor:a", "other", 0)], [None, None]);
}

#[test]
fn the_state_says_where_the_run_stands_and_why() {
    let state = |story| tell(json!({"max_worker_retries": 2}), story).unwrap();
    let failed = state("worker:a send work gate:command");
    let sent_back = &failed.revision().unwrap().findings[0];
    assert_eq!(
        json!([sent_back.gate, sent_back.artifact, sent_back.evidence, sent_back.correction]),
        json!(["command", "a", "seen", "Mend it."])
    );
    assert_eq!((failed.node(), failed.path().len(), failed.attempts().len()), ("work", 5, 1));
    assert!(failed.route().is_some() && !failed.attempts()[0].is_revised());
    assert_eq!((failed.all_calls()[0].blobs().count(), failed.spent().millis), (3, 1));
    assert!(state("send work gate pass land").landing().is_some());

    let planned = State::start(fixtures::setup()).unwrap();
    assert_eq!(planned.clone().after(&event(&planned, "plan")).unwrap().status(), Status::Planned);
    for (story, why) in [
        ("send work gate:role_separation", "seen"),
        ("send work gate:progress send work gate:progress", "it made no progress in 2 attempt(s)"),
        (&"send work gate:command ".repeat(3), "it did not pass in 3 attempt(s)"),
    ] {
        let state = tell(json!({"max_worker_retries": 2}), story).unwrap();
        assert_eq!(state.excluded().values().next().unwrap(), why);
    }
}

#[test]
fn only_what_the_supervisor_answered_since_the_gates_counts_as_shown() {
    let shown = |story| tell(json!({}), story).unwrap().case().unwrap().shown.len();
    assert_eq!(shown("send work auditor:a gate worker:b failed_auditor:a"), 0);
    assert_eq!(shown("send work gate auditor:a"), 1);
}

#[test]
fn an_actions_rows_and_outcome_are_told_as_they_are() {
    use crate::action::ActionOutcome::*;
    use crate::action::Row;
    let cleared = "send work gate authorise:site resolve:a pass";
    let state = |story| tell(action(), &format!("{cleared} {story}")).unwrap();
    let outcomes = ["land", "land start", "land start end"].map(|it| state(it).action_outcome());
    assert_eq!(outcomes, [NotStarted, Unknown, Failed]);
    assert_eq!(state("abort").rows().unwrap().supervisor_audit, Row::Unresolved);
    assert!(state("dry_run_expired").blockers()[0].message.contains("s old"));
    let open = tell(action(), "send work").unwrap().rows().unwrap().named();
    assert!(open.iter().all(|(_, row)| *row == Row::Unresolved));
}

#[test]
fn an_exposed_key_a_new_budget_and_the_bases_time_are_not_forgotten() {
    let Event::Dispatched(sent) = dispatched(1, "w") else { unreachable!() };
    let exposed = Event::Dispatched(fixtures::with(&sent, json!({"key_exposed": true})));
    let budget = Budget { secs: Some(9), ..Budget::default() };
    let events = [exposed, dispatched(1, "w"), Event::Budgeted(budget)];
    let mut state = events.iter().try_fold(tell(json!({}), "").unwrap(), State::after).unwrap();
    state.setup.baseline.test_millis = 7;
    assert!(state.attempt().unwrap().key_exposed);
    assert_eq!((state.budget(), state.spent().millis), (budget, 7));
}
