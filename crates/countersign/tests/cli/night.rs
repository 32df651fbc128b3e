//! A run that nobody watches: outages, budgets, no progress, neighbours, `gc` and `notify`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn fault(kind: &str, retry_after_secs: Option<u32>) -> String {
    say(json!({"error": {"kind": kind, "retry_after_secs": retry_after_secs}}))
}

fn events(world: &World, kind: &str) -> usize {
    world.line("status").json["events"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["type"] == kind)
        .count()
}

#[test]
fn each_kind_of_fault_is_named_and_uses_no_revision_and_no_other_worker() {
    for (kind, code) in [
        ("quota", "quota"),
        ("rate_limit", "rate_limited"),
        ("authentication", "authentication"),
        ("outage", "outage"),
    ] {
        let world = World::new();
        world.model("w", move |_| fault(kind, None));
        let (other, _supervisor) = (world.model("w2", works(FIX)), world.model("s", approves));
        let ran = world.run(json!({"max_worker_retries": 0})).blocked(code);
        assert_eq!((&ran.json["attempts"], &ran.json["exclusions"]), (&json!(1), &json!({})));
        assert!(other.packets("work").is_empty());
    }
}

#[test]
fn a_stated_reset_and_a_passing_fault_are_waited_for() {
    let mut turns =
        vec![Turn::Fail(503, "busy"), Turn::Limit("1", json!({"code": "insufficient_quota"}))];
    let server = Server::new(move |heard| match heard.is_plan() {
        true => Turn::Say(plan().to_string()),
        false => turns.pop().unwrap_or_else(|| Turn::Say(heard.pass().to_string())),
    });
    let world = World::new();
    world.write("../state/config.toml", "[waiting]\npauses_secs = [1]");
    world.model("w", works(FIX));
    world.register(
        json!({"id": "s", "adapter": {"kind": "openai", "model": "m", "base_url": server.url}}),
    );
    let ran = world.line("run Fix --max-wait 1m").passed().says("(quota)").says("(outage)");
    assert_eq!((&ran.json["attempts"], events(&world, "waiting")), (&json!(1), 2));
}

#[test]
fn no_wait_is_made_for_a_reset_past_the_bound_or_a_refused_login() {
    for (kind, after, options) in [
        ("quota", Some(7200), "--max-wait 1h"),
        ("quota", None, "--max-wait 1h"),
        ("authentication", Some(1), "--max-wait 1h"),
        ("rate_limit", Some(1), "--max-wait 0"),
        ("quota", Some(600), "--max-wait 1h --max-time 5m"),
    ] {
        let world = World::new();
        let (worker, _supervisor) =
            (world.model("w", move |_| fault(kind, after)), world.model("s", approves));
        world.line(&format!("run Fix {options}")).is(1, "BLOCKED");
        assert_eq!(
            (worker.packets("work").len(), events(&world, "waiting")),
            (1, 0),
            "{kind} {options}"
        );
    }
}

#[test]
fn an_audit_in_parts_goes_on_from_the_part_that_met_the_fault() {
    let world = World::new();
    world.model("w", works(&format!("{FIX}; printf 'a line\\n%.0s' {{1..60}} > long.txt")));
    let mut has_failed = false;
    let supervisor =
        world.model_with("s", json!({}), json!({"max_diff_bytes": 400}), move |packet| {
            if packet["part"] == 2 && !std::mem::replace(&mut has_failed, true) {
                fault("quota", None)
            } else {
                approves(packet)
            }
        });
    world.run(json!({})).blocked("quota");
    world.line("resume").passed();
    let parts: Value =
        supervisor.packets("audit").iter().map(|packet| packet["part"].clone()).collect();
    assert_eq!(parts.as_array().unwrap()[..3], [1, 2, 2]);
}

#[test]
fn a_budget_stops_the_run_until_it_is_raised() {
    for (budget, raised) in
        [(json!({"cost_usd": 0.4}), "--max-cost 1"), (json!({"tokens": 1000}), "--max-tokens 2000")]
    {
        let world = World::new();
        let reply = say(
            json!({"status": "done", "usage": {"input_tokens": 900, "output_tokens": 100, "cost_usd": 0.5}}),
        );
        let worker = world.model("w", move |_| format!("{FIX}; {reply}"));
        let supervisor = world.model("s", approves);
        let ran = world
            .run(json!({"budget": budget}))
            .blocked("budget_exceeded")
            .says("`s` does not report its");
        assert_eq!(
            (&ran.json["usage"]["cost_usd"], &ran.json["spent"]["cost_usd"]),
            (&json!(null), &json!(0.5))
        );
        world.line("resume").blocked("budget_exceeded");
        assert!(supervisor.packets("audit").is_empty());
        world.line(&format!("resume {raised}")).passed();
        assert_eq!(worker.packets("work").len(), 1);
    }
}

#[test]
fn a_budget_of_time_ends_a_call() {
    let world = World::new();
    world.write("../state/config.toml", "budget.secs = 2");
    let _models = (world.model("w", |_| "exec sleep 600".into()), world.model("s", approves));
    world.run(json!({})).blocked("budget_exceeded").says("--max-time");
    world.line("run Fix --max-time soon").failed("usage").says("such as 90m");
}

#[test]
fn a_tree_that_was_turned_down_is_never_audited_again_and_the_worker_is_soon_excluded() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let mut first = Some(say(revise("Explain it in note.txt.")));
    let supervisor =
        world.model("s", audits(move |packet| first.take().unwrap_or_else(|| approves(packet))));
    let ran = world
        .run(json!({"max_worker_retries": 9}))
        .blocked("no_worker")
        .says("made no progress in 3");
    assert_eq!(
        (ran.failed_gates(), supervisor.packets("audit").len()),
        (vec!["progress".into()], 1)
    );
    assert!(worker.packets("work")[2]["revision"].to_string().contains("note.txt"));
}

#[test]
fn many_runs_share_a_repository() {
    let world = World::new();
    let _models = (
        world.model("w", |packet| done(&format!("{FIX}; echo {} > run.txt", packet["run"]))),
        world.model("s", approves),
    );
    let quiet = std::process::Stdio::null;
    let start = |_| world.start(&["run", "Fix"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    for mut run in [0; 6].map(start) {
        assert!(run.wait().unwrap().success());
    }
    let runs = world.line("list").json["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), 6);
    for run in runs.as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()) {
        assert_eq!(world.git(&format!("show countersign/{run}:run.txt")), run);
        world.line(&format!("validate {run}")).passed();
    }
}

#[test]
fn the_notify_command_is_told_when_a_run_ends_or_needs_a_person() {
    let mut world = World::new();
    world.env.insert("CMS_SUPERVISION_KEY".into(), "ab".repeat(32));
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.write("../state/config.toml", "notify = 'cat > ../result; echo $COUNTERSIGN_EVENT $COUNTERSIGN_STATUS$CMS_SUPERVISION_KEY >> ../told'");
    world.run(json!({"holds": ["Ask first"]})).blocked("human_hold");
    world.line("hold resolve 1");
    assert_eq!(
        world.line("resume").passed().json,
        world.read("../result").parse::<Value>().unwrap()
    );
    world.line("resume").passed();
    assert_eq!(world.read("../told"), "needs_person BLOCKED\nended PASS\n");
    world.line("run Fix --notify false").passed().says("`notify` command exited with code 1");
    world.write("countersign.toml", "notify = 'true'");
    world.line("run Fix").failed("invalid_input").says("unknown key `notify`");
}

#[test]
fn a_halt_takes_no_pass_back() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.run(json!({})).passed();
    assert_eq!(world.line("halt --reason Stop --scope global").code, 0);
    world.run(json!({})).failed("halted");
    world.line("resume").passed();
}

#[test]
fn gc_frees_the_copies_and_keeps_the_evidence_and_unfinished_work() {
    let world = World::new();
    let mut first = Some(format!("echo half > half.txt; {}", fault("quota", None)));
    let _models =
        (world.model("w", move |_| first.take().unwrap_or(done(FIX))), world.model("s", approves));
    let stalled = world.run(json!({})).blocked("quota");
    let passed = world.run(json!({})).passed();
    let stillborn = world.path("state/runs/20260101-000000-000abcde");
    std::fs::create_dir(&stillborn).unwrap();
    std::fs::File::open(&stillborn)
        .unwrap()
        .set_modified(std::time::SystemTime::now() - Duration::from_secs(60))
        .unwrap();

    let planned = world.line("gc --dry-run").json["removed"].take();
    let ran = world.line("gc").says("can go on there");
    assert!(
        ran.json["freed_bytes"].as_u64() > Some(0)
            && ran.json["removed"] == planned
            && !stillborn.exists()
    );
    assert_eq!(world.read(format!("{}/half.txt", stalled.text("workspace"))), "half\n");
    world.line("gc --all");
    assert_eq!(world.sh("ls ../state/work"), "");
    assert_eq!(
        world.git(&format!(
            "--git-dir {}/store.git show unfinished:half.txt",
            stalled.text("run_dir")
        )),
        "half"
    );
    world.line(&format!("resume {}", stalled.text("run"))).passed();
    world.line(&format!("validate {}", passed.text("run"))).passed();
    world.line(&format!("apply {}", passed.text("run"))).passed();
}
