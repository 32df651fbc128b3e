//! `supervise`: the seven actions, and the record of each call.

use std::time::Duration;

use serde_json::json;

use crate::support::campaign::*;
use crate::support::*;

/// Long enough for a runner to launch a shard, were it going to.
fn linger() {
    std::thread::sleep(Duration::from_millis(500));
}

#[test]
fn a_pause_stops_new_shards_until_a_resume_even_across_a_restart() {
    let world = World::new();
    let runner = world.manifest(&[job(GATED, 4, json!({}))], json!({})).runner("--slots 1");
    eventually(|| world.lines("ran").len() == 1);
    world.control("pause");
    world.write("go", "");
    world.await_events("ended", 1);
    linger();
    drop(runner);
    let runner = world.runner("");
    world.await_events("launched", 2);
    linger();
    assert_eq!(
        world.supervise("status").is(0, "PAUSED").counts([1, 0, 0]).json["paused"]["by"],
        "owner"
    );
    assert_eq!(world.lines("ran").len(), 1);
    world.control("resume");
    let ran = runner.wait().is(0, "COMPLETED").counts([4, 0, 0]);
    let actions =
        ran.json["actions"].as_array().unwrap().iter().map(|it| it["action"].as_str().unwrap());
    assert_eq!(actions.collect::<Vec<_>>(), ["launch", "pause", "launch", "resume"]);
    assert_eq!(ran.json["status_checks"], 1);
}

#[test]
fn a_cancel_stops_one_job_and_skips_those_that_wait_for_it() {
    let world = World::new();
    let others = [json!({"name": "then", "after": ["j"]}), json!({"name": "apart"})]
        .map(|keys| job("true", 2, keys));
    world
        .manifest(&[&[job(GATED, 5, json!({}))], &others[..]].concat(), json!({}))
        .write("go-0", "");
    let runner = world.runner("--slots 1");
    eventually(|| world.lines("ran").len() == 2);
    world.supervise("cancel").refused("control_refused").says("name the job");
    world.control("cancel --job j");
    runner.wait().is(1, "CANCELLED").counts([3, 0, 6]);
    world
        .supervise("requeue --job j --shard 0")
        .refused("control_refused")
        .says("has been cancelled");
}

#[test]
fn a_requeue_runs_one_shard_again_whether_it_has_ended_or_hangs() {
    let world = World::new();
    world
        .manifest(&[job(&format!("{GATED}; [ -e mended ]"), 3, json!({}))], json!({}))
        .write("go-0", "");
    let runner = world.runner("--slots 1");
    eventually(|| world.events("running").iter().any(|it| it["attempt"]["unit"] == 1));
    world.supervise("requeue --shard 2").refused("control_refused").says("is queued already");
    world.write("mended", "");
    world.control("requeue --shard 0");
    world.control("requeue --shard 1");
    eventually(|| world.lines("ran").len() == 4);
    world.write("go", "");
    runner.wait().is(0, "COMPLETED").counts([3, 0, 0]);
    assert_eq!(world.lines("ran"), ["0", "1", "0", "1", "2"]);

    world.control("requeue --shard 2");
    linger();
    assert_eq!(world.lines("ran").len(), 5, "`supervise` has run something itself");
    world.line("resume ../c").is(0, "COMPLETED").counts([3, 0, 0]);
    assert_eq!(world.lines("ran").len(), 6);
}

#[test]
fn spot_checks_that_cannot_run_neither_hang_it_nor_pass_for_done() {
    let world = World::new();
    let first = job("[ ! -e broken ]", 1, json!({"name": "first"}));
    world
        .manifest(&[first, job(GATED, 3, json!({"after": ["first"], "spot_checks": 1}))], json!({}))
        .write("go-0", "");
    let runner = world.runner("--slots 2");
    eventually(|| world.lines("ran").len() == 3);
    world.write("broken", "");
    world.control("requeue --job first --shard 0");
    world.write("go-1", "");
    world.await_events("ended", 4);
    drop(runner);
    world.batch("").is(1, "FAILED").counts([2, 1, 1]).says("a later job may have used its output");

    world.sh("rm -r ../c ran");
    let runner = world
        .manifest(
            &[job("echo >> ran; [ $(wc -l < ran) = 1 ] || sleep 60", 1, json!({"spot_checks": 1}))],
            json!({}),
        )
        .runner("");
    eventually(|| world.lines("ran").len() == 2);
    world.control("cancel");
    runner.wait().is(1, "CANCELLED").counts([1, 0, 0]);
}

#[test]
fn a_variant_is_pruned_only_by_a_declared_rule_that_holds() {
    let world = World::new();
    let script = format!("{GATED}; echo \"{{\\\"loss\\\": {{loss}}}}\" > {{metrics}}");
    let rule = json!({"metric": "loss", "above": 5, "min_shards": 2});
    let sweep = job(&script, 4, json!({"variants": {"loss": [1, 9, "NaN"]}, "prune": [rule]}));
    let free = job("true", 1, json!({"name": "free", "variants": {"a": [1]}, "after": ["j"]}));
    world.manifest(&[sweep, free], json!({})).write("go-0", "");
    let runner = world.runner("--slots 4");
    let refused =
        |words: &str, why: &str| drop(world.supervise(words).refused("control_refused").says(why));
    world.await_events("ended", 3);
    refused("prune --job free --variant a=1", "declares no `prune` rule");
    refused("prune --job j --variant loss=9", "holds for loss=9 yet");
    // Repeating a shard does not make it count twice.
    world.control("requeue --job j --variant loss=9 --shard 0");
    world.control("requeue --job j --variant loss=1 --shard 0");
    world.write("go-1", "");
    world.await_events("ended", 8);
    refused("prune --job j --variant loss=1", "holds for loss=1 yet");
    refused("prune --job j --variant loss=2", "has no variant");
    world.control("prune --job j --variant loss=9");
    world.control("prune --job j --variant NaN");
    eventually(|| {
        world.supervise("status").json["running"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["variant"] == "loss=1")
    });
    linger();
    world.write("go", "");
    let ran = runner.wait().is(0, "COMPLETED").counts([9, 0, 4]);
    assert_eq!(ran.json["metrics"][1]["shards"], 2);
}

#[test]
fn every_call_is_on_record_with_its_caller_and_only_seven_are_actions() {
    let world = World::new();
    world.manifest(&[job("true", 2, json!({}))], json!({})).batch("").is(0, "COMPLETED");
    let (longest, key) = ("é".repeat(2000), world.read("../state/keys/supervision.key"));
    let calls: [(&[&str], bool); 12] = [
        (&["status", "--reason", "x"], true),
        (&["note", "--reason", &longest], true),
        (&["note", "--reason", &format!("\x1b[2J {key}")], true),
        (&["note", "--reason", &format!("{longest}é")], false),
        (&["status", "--reason", " "], false),
        (&["status"], false),
        (&["--reason", "x"], false),
        (&["exec", "--reason", "touch pwned"], false),
        (&["pause", "--job", "j", "--reason", "x"], false),
        (&["cancel", "--job", "k", "--reason", "x"], false),
        (&["requeue", "--shard", "-1", "--reason", "x"], false),
        (&["requeue", "--shard", "2", "--reason", "x"], false),
    ];
    for (words, accepted) in calls {
        let ran = world.cs(&[&["supervise"], words].concat());
        assert_eq!(
            (ran.code, &ran.json["accepted"]),
            (i32::from(!accepted), &json!(accepted)),
            "{words:?}"
        );
    }
    let recorded = world.events("controlled");
    let outcomes: Vec<bool> = recorded.iter().map(|it| it["refused"].is_null()).collect();
    assert_eq!(outcomes, calls.map(|(_, accepted)| accepted));
    assert!(recorded.iter().all(
        |it| it["by"]["uid"] == rustix::process::getuid().as_raw() && it["by"]["pid"].is_u64()
    ));
    let report = world.line("batch report").is(0, "COMPLETED").says("`exec` is no action");
    assert!(!report.records(&key) && !report.stderr.contains('\x1b'));
}
