//! Campaigns on this machine, from the manifest to the morning report.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::campaign::*;
use crate::support::*;

fn results(world: &World) -> Vec<Value> {
    let lines = world.lines("../c/results.jsonl");
    lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_shard_of_each_variant_runs_once_and_reports_its_metrics() {
    let world = World::new();
    let script = "echo {shard} {lr} {wide} >> ran; echo \"{\\\"loss\\\": {lr}}\" > {metrics}";
    world.manifest(
        &[job(script, 3, json!({"variants": {"lr": [0.5, 2], "wide": [true, false]}}))],
        json!({}),
    );
    let ran = world.batch("--slots 3").is(0, "COMPLETED").counts([12, 0, 0]);
    assert_eq!(std::collections::BTreeSet::from_iter(world.lines("ran")).len(), 12);
    assert_eq!(world.read("../c/out/j/lr=0.5,wide=false/2/metrics.json"), "{\"loss\": 0.5}\n");
    let mean = &ran.json["metrics"][3];
    assert_eq!(
        (&mean["variant"], &mean["mean"], &mean["shards"]),
        (&json!("lr=2,wide=false"), &json!(2.0), &json!(3))
    );

    world.batch("").is(0, "COMPLETED");
    assert_eq!((world.lines("ran").len(), results(&world).len()), (12, 12));
    world.line("validate ../c").is(0, "COMPLETED");
    world.line(&format!("status {}", &ran.text("campaign")[..20])).is(0, "COMPLETED");
    assert_eq!(world.line("batch list").json["campaigns"][0]["campaign"], ran.json["campaign"]);
}

#[test]
fn a_line_is_one_argument_and_never_shell_text_however_the_file_was_saved() {
    let lines = ["a b; touch pwned", "$(touch pwned) `touch pwned` '\"", "-n café {shard}"];
    let text = format!("\u{feff}{}  \r\n\r\n", lines.join("\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let array = json!(["printf", "%s\\n", "{line}"]);
    for (bytes, command) in
        [(text.as_bytes(), array), (&utf16, json!("printf '%s\\n' {line} | cat"))]
    {
        let world = World::new();
        world.write("my inputs.txt", bytes);
        world.manifest(
            &[json!({"name": "j", "command": command, "shards": "my inputs.txt"})],
            json!({}),
        );
        world.batch("").is(0, "COMPLETED").counts([3, 0, 0]);
        for (shard, line) in lines.iter().enumerate() {
            assert_eq!(world.lines(&format!("../c/out/j/{shard}/output.log")), [*line]);
        }
        assert!(!world.project.join("pwned").exists());
    }
}

#[test]
fn failures_are_grouped_by_cause_and_a_retry_finds_its_checkpoint() {
    let world = World::new();
    let script = "case {shard} in \
        0|1|2) echo KeyError in row {shard}; exit 3;; \
        3) sleep 60;; \
        4) [ -e {out}/checkpoint ] || { echo first; touch {out}/checkpoint; exit 1; };; esac";
    world.manifest(&[job(script, 6, json!({"retries": 1, "timeout": "1s"}))], json!({}));
    let ran = world.batch("--slots 2").is(1, "FAILED").counts([2, 4, 0]).says("--retry-failed");
    let causes = ran.json["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["count"], it["cause"]));
    assert_eq!(
        causes.collect::<Vec<_>>(),
        ["3 \"exit code 3: KeyError in row N\"", "1 \"timed out\""]
    );
    assert_eq!(ran.json["retried"], 5);
    assert_eq!(world.read("../c/out/j/4/earlier/1/output.log"), "first\n");
    assert!(!world.path("c/out/j/5").exists(), "an empty folder is left");
}

#[test]
fn a_job_waits_for_those_before_it_and_is_skipped_until_they_succeed() {
    let world = World::new();
    let then = job("cat ../c/out/first/0/made >> ran", 2, json!({"after": ["first"]}));
    let first =
        job("sleep 0.2; [ -e mended ] && echo it > {out}/made", 1, json!({"name": "first"}));
    world.manifest(&[then, first], json!({}));
    let ran = world.batch("--slots 4").is(1, "FAILED").counts([0, 1, 2]);
    assert_eq!(ran.json["jobs"][1]["stage"], "blocked");
    world.write("mended", "");
    let ran = world.batch("--retry-failed").is(0, "COMPLETED").counts([3, 0, 0]);
    assert_eq!((world.lines("ran"), &ran.json["failures"]), (vec!["it".to_owned(); 2], &json!([])));
}

#[test]
fn each_slot_has_its_own_variables() {
    let world = World::new();
    let slots = json!([{"CUDA_VISIBLE_DEVICES": 0}, {"CUDA_VISIBLE_DEVICES": "1"}]);
    let script = "echo {slot} $CUDA_VISIBLE_DEVICES $MODE >> ran; until [ $(wc -l < ran) -ge 2 ]; do sleep 0.05; done";
    world.manifest(&[job(script, 2, json!({"env": {"MODE": "fast"}}))], json!({"slots": slots}));
    world.batch("").is(0, "COMPLETED");
    assert_eq!(world.sh("sort ran"), "0 0 fast\n1 1 fast");
}

#[test]
fn a_shard_keeps_the_users_search_paths_and_can_read_their_folders() {
    let mut world = World::new();
    world.sh("mkdir ~/modules; echo found > ~/modules/helper.py");
    for name in ["PYTHONPATH", "NODE_PATH"] {
        world.env.insert(name.into(), world.path("home/modules").display().to_string());
    }
    world.manifest(
        &[job("cat $PYTHONPATH/helper.py $NODE_PATH/helper.py", 1, json!({}))],
        json!({}),
    );
    world.batch("").is(0, "COMPLETED");
    assert_eq!(world.read("../c/out/j/0/output.log"), "found\nfound\n");
}

#[test]
fn a_contained_shard_gets_what_is_declared_and_neither_the_key_nor_the_ledger() {
    let mut world = World::new();
    world.env.extend([("DECLARED".into(), "yes".into()), ("UNDECLARED".into(), "no".into())]);
    let (cache, home) = (world.path("home/.cache/models"), world.path("home"));
    let script = "for it in ../state/keys/supervision.key ../c/ledger.jsonl /proc/$PPID/environ; \
        do cat $it > /dev/null 2>&1 && echo read $it; done; \
        touch ../home/other 2> /dev/null && echo wrote; \
        echo a > $XDG_CACHE_HOME/models/a; echo b > /dev/shm/$$; rm /dev/shm/$$; echo $DECLARED$UNDECLARED";
    let sandbox = json!({"write": [cache], "env": ["DECLARED"]});
    world.manifest(&[job(script, 1, json!({}))], json!({"sandbox": sandbox}));
    assert_eq!(world.batch("").is(0, "COMPLETED").json["not_proved"], json!([]));
    assert_eq!(
        (world.read("../c/out/j/0/output.log"), world.read(cache.join("a"))),
        ("yes\n".into(), "a\n".into())
    );

    world.manifest(&[job("touch ../home/other", 1, json!({}))], json!({}));
    world.line("batch run m.json").is(1, "FAILED").says("[sandbox]");
    world.line("batch run m.json --no-sandbox").is(0, "COMPLETED").says("key_exposed");
    assert!(home.join("other").exists());
}

#[test]
fn nothing_that_a_shard_starts_outlives_it_and_one_that_kills_its_slot_fails_alone() {
    let world = World::new();
    let script = "case {shard} in \
        0) setsid sh -c 'sleep 0.5; touch late' & ;; 1) sleep 1;; 2) kill -9 $PPID; sleep 9;; esac";
    world.manifest(&[job(script, 4, json!({}))], json!({}));
    let ran = world.batch("--slots 1").is(1, "FAILED").counts([3, 1, 0]);
    assert_eq!(ran.json["failures"][0]["examples"], json!(["shard 2 of j"]));
    assert!(!world.project.join("late").exists());
}

#[test]
fn a_snapshot_keeps_the_code_of_the_launch_and_the_ignored_data() {
    let world = World::new();
    world.sh("echo 'cat data/x; echo old' > code.sh; echo data > .gitignore; mkdir data; echo x > data/x");
    let script =
        format!("until [ -e {}/go ]; do sleep 0.05; done; sh code.sh", world.project.display());
    world.manifest(&[job(&script, 1, json!({}))], json!({"snapshot": true, "sealed": ["data"]}));
    let runner = world.runner("");
    world.await_events("launched", 1);
    world.sh("echo 'echo new' > code.sh; touch go");
    runner.wait().is(0, "COMPLETED");
    assert_eq!(world.lines("../c/out/j/0/output.log"), ["x", "old"]);
}

#[test]
fn a_change_to_a_sealed_file_pauses_it_and_is_never_forgotten() {
    let world = World::new();
    world.sh("mkdir data; echo 1 > data/a.csv; echo 2 > data/b.txt");
    world.manifest(&[job(GATED, 3, json!({}))], json!({"sealed": ["data/*.csv"]}));
    let runner = world.runner("--slots 1");
    eventually(|| world.lines("ran").len() == 1);
    world.sh("echo 3 > data/b.txt; echo 4 > data/a.csv");
    world.await_events("paused", 1);
    world.write("go", "");
    runner.wait().is(1, "PAUSED").counts([1, 0, 0]).says("a.csv");
    world.batch("").failed("invalid_input").says("a.csv");
    world.write("data/a.csv", "1\n");
    world.batch("").is(1, "SUSPECT").counts([3, 0, 0]).says("a sealed file changed");
}

#[test]
fn a_sealed_file_that_is_changed_and_put_back_between_two_looks_is_noticed() {
    let world = World::new();
    let script = "cp total.txt kept; echo 0 > total.txt; cp kept total.txt";
    world.manifest(&[job(script, 1, json!({}))], json!({"sealed": ["total.txt"]}));
    world.batch("--no-sandbox").is(1, "SUSPECT");
}

#[test]
fn a_first_shard_that_fails_or_a_streak_of_failures_pauses_it() {
    for (keys, options, failed) in [
        (json!({}), "--try-first --slots 4", 1),
        (json!({"pause_after_failures": 5}), "--slots 1", 5),
    ] {
        let world = World::new();
        world.manifest(&[job("[ -e mended ]", 40, json!({}))], keys);
        world.batch(options).is(1, "PAUSED").counts([0, failed, 0]);
        world.write("mended", "");
        world.batch("--retry-failed").is(0, "COMPLETED").counts([40, 0, 0]);
    }
}

#[test]
fn it_pauses_each_time_that_the_money_is_spent() {
    let world = World::new();
    world.manifest(
        &[job("echo '{\"cost_usd\": 2}' > {metrics}", 5, json!({}))],
        json!({"max_cost_usd": 4, "slots": 1}),
    );
    world.batch("").is(1, "PAUSED").counts([2, 0, 0]);
    world.batch("").is(1, "PAUSED").counts([4, 0, 0]);
    assert_eq!(world.batch("").is(0, "COMPLETED").json["cost_usd"], 10.0);
}

#[test]
fn spot_checks_find_a_result_that_does_not_repeat() {
    let world = World::new();
    let steady =
        job("date +%N; echo {shard} > {out}/model", 9, json!({"name": "steady", "spot_checks": 4}));
    let random = job(
        "echo \"{\\\"x\\\": 1$(od -An -N6 -tx1 /dev/urandom | tr -d ' a-f')}\" > {metrics}",
        3,
        json!({"spot_checks": 1}),
    );
    let ran =
        world.manifest(&[steady, random], json!({})).batch("").is(1, "SUSPECT").counts([12, 0, 0]);
    let checks = &ran.json["spot_checks"];
    assert_eq!((&checks["matched"], checks["differed"].as_array().unwrap().len()), (&json!(4), 1));
    assert!(checks["differed"][0].as_str().unwrap().ends_with("of j: the metric x"));
}

#[test]
fn an_interrupt_lets_shards_save_their_work_and_the_same_command_goes_on() {
    let world = World::new();
    let script = format!("trap 'touch {{out}}/saved; exit 0' TERM; {GATED}");
    world.manifest(&[job(&script, 3, json!({}))], json!({})).write("go-0", "");
    let runner = world.runner("--slots 1");
    eventually(|| world.lines("ran").len() == 2);
    runner.signal(Signal::TERM);
    runner.wait().is(1, "INTERRUPTED").counts([1, 0, 0]);
    assert!(world.path("c/out/j/1/saved").exists());
    world.write("go", "");
    let manifest = world.read("m.json");
    world.write("m.json", format!("{manifest}\n"));
    world.line("batch run m.json").failed("invalid_input").says("--fresh");
    world.write("m.json", manifest);
    world.line("batch run m.json --no-sandbox").failed("invalid_input");
    world.line("batch run m.json").is(0, "COMPLETED").says("resuming");
    assert_eq!(world.lines("ran"), ["0", "1", "1", "2"]);
}

#[test]
fn a_detached_runner_outlives_its_caller_and_notifies() {
    let world = World::new();
    world.manifest(&[job(GATED, 2, json!({}))], json!({}));
    let notify = "echo $COUNTERSIGN_EVENT $COUNTERSIGN_STATUS > told";
    world
        .cs(&["batch", "run", "m.json", "--dir", "../c", "--detach", "--notify", notify])
        .is(0, "RUNNING");
    world.batch("--detach").failed("run_busy");
    world.write("go", "");
    eventually(|| world.lines("told") == ["ended COMPLETED"]);
    world.line("batch report").is(0, "COMPLETED").counts([2, 0, 0]);
}

#[test]
fn halt_all_stops_a_campaign_by_its_scope() {
    let world = World::new();
    let runner = world.manifest(&[job(GATED, 3, json!({}))], json!({})).runner("--slots 1");
    eventually(|| world.lines("ran").len() == 1);
    world.line("halt --scope loops-and-batch --reason enough");
    world.await_events("paused", 1);
    world.write("go", "");
    runner.wait().is(1, "PAUSED").counts([1, 0, 0]);
    world.batch("").failed("halted");
    world.line("halt --scope loops-only --reason enough");
    world.batch("").is(0, "COMPLETED");
}

#[test]
fn a_supervised_shard_succeeds_only_with_a_pass() {
    let world = World::new();
    let worker = world.model("w", |packet| {
        done(if packet["objective"] == "Set it to $(right)" { FIX } else { BREAK })
    });
    world.model("s", approves);
    world.write("../goals", "$(right)\nwrong\n");
    let task = world.task(json!({"objective": "Set it to {line}", "max_worker_retries": 0}));
    world.manifest(&[json!({"name": "j", "task": task, "shards": "../goals"})], json!({}));
    world.batch("--slots 1").is(1, "FAILED").counts([1, 1, 0]).says("no PASS");
    let all = results(&world);
    assert_eq!((&all[0]["status"], &all[1]["status"]), (&json!("PASS"), &json!("BLOCKED")));
    assert_eq!(world.git(&format!("show {}:total.txt", all[0]["branch"].as_str().unwrap())), "190");
    assert_eq!(worker.packets("work").len(), 2);

    world.task(json!({"test": "sh check.sh {line} | cat"}));
    world.line("batch run m.json").failed("invalid_input").matches_snapshot();
}

#[test]
fn a_bad_manifest_is_refused_with_its_cause_and_leaves_nothing() {
    let world = World::new();
    let rule =
        |keys| json!({"variants": {"a": [1]}, "prune": [merged(json!({"metric": "x"}), keys)]});
    for (keys, cause) in [
        (json!({"retires": 1}), "Did you mean `retries`?"),
        (json!({"name": "../up"}), "cannot be called"),
        (json!({"shards": 0}), "no shards"),
        (json!({"shards": "missing.txt"}), "missing.txt"),
        (json!({"shards": 5_000_001, "variants": {"a": [1, 2]}}), "`campaign_shards`"),
        (json!({"after": ["j"]}), "in a circle"),
        (json!({"after": ["k"]}), "which is no job"),
        (json!({"command": ["echo", "{line}"]}), "its shards are a count"),
        (json!({"command": ["no-such-program"]}), "not on PATH"),
        (json!({"task": "t.toml"}), "either a `command` or a `task`"),
        (json!({"timeout": "soon"}), "such as 90m"),
        (json!({"variants": {"shard": [1]}}), "cannot have that name"),
        (json!({"variants": {"a": [1, "1"]}}), "one twice"),
        (rule(json!({})), "can never hold"),
        (rule(json!({"above": 1, "min_shards": 3})), "can never hold"),
        (json!({"sandbox": {"read": ["../state/keys"]}}), "cannot be granted"),
    ] {
        let ran = world.manifest(&[job("true", 2, keys)], json!({})).batch("").says(cause);
        assert_eq!((ran.code, world.path("c").exists()), (2, false), "{cause}");
    }
    world.manifest(&[job("true", 1, json!({}))], json!({}));
    world.line("batch run m.json --dir .").failed("invalid_input").matches_snapshot();
    world.batch("").is(0, "COMPLETED");
    world
        .manifest(&[job("false", 1, json!({}))], json!({}))
        .batch("")
        .failed("invalid_input")
        .matches_snapshot();
}

#[test]
fn validate_finds_a_changed_result_and_a_forged_snapshot_is_passed_over() {
    let world = World::new();
    world.manifest(&[job("[ {shard} != 7 ]", 300, json!({}))], json!({})).batch("").is(1, "FAILED");
    let snapshot = world.read("../c/ledger.snapshot");
    assert!(snapshot.contains("\"failed\":1"));
    world.write("../c/ledger.snapshot", snapshot.replace("\"failed\":1", "\"failed\":0"));
    world.line("batch status ../c").is(1, "FAILED").counts([299, 1, 0]);
    world.write(
        "../c/ledger.jsonl",
        world.read("../c/ledger.jsonl").replace("{\"exit\":1}", "{\"exit\":0}"),
    );
    world.line("validate ../c").failed("tampered").says("it was edited");
    world.batch("").failed("tampered");
}

#[test]
fn slips_that_would_waste_a_night_are_pointed_out() {
    let world = World::new();
    let keys = json!({"variants": {"rate": [1]}, "prune": [{"metric": "los", "above": 1}]});
    world
        .manifest(&[job("echo {rat}", 1, keys)], json!({}))
        .batch("")
        .says("Did you mean `{rate}`");
    world.supervise("prune --variant rate=1").says("no shard has reported `los`");
    world.line("batch run m.json").says("a new one runs every shard");
}

#[test]
fn a_campaign_that_does_not_open_is_not_run_again_unasked() {
    let world = World::new();
    world.manifest(&[job("echo {shard} >> ran; false", 2, json!({}))], json!({"try_first": true}));
    let ledger = world.line("batch run m.json").is(1, "PAUSED").dir().join("ledger.jsonl");
    world.write(&ledger, world.read(&ledger).replace("\"stopped\"", "\"reopened\""));
    world.line("batch run m.json").failed("tampered").says("--fresh");
    assert_eq!(world.lines("ran"), ["0"]);
    world.line("batch run m.json --fresh").is(1, "PAUSED");
}
