//! Detached jobs.

use serde_json::json;

use crate::support::*;

fn start(world: &World, options: &str, script: &str) -> String {
    let words = ["jobs", "start"].into_iter().chain(options.split_whitespace());
    let ran = world.cs(&words.chain(["--", "sh", "-c", script]).collect::<Vec<_>>());
    assert_eq!((ran.code, ran.text("state")), (0, "running"));
    ran.text("id").to_owned()
}

#[track_caller]
fn check(world: &World, command: &str, id: &str, expected: (i32, &str)) -> Ran {
    let ran = world.line(&format!("jobs {command} {id}"));
    assert_eq!((ran.code, ran.text("state")), expected, "{}", ran.stderr);
    ran
}

#[test]
fn a_job_outlives_its_caller_and_publishes_its_result_only_at_its_end() {
    let mut world = World::without_git();
    world.env.insert("CMS_SUPERVISION_KEY".into(), "ab".repeat(32));
    world.sh("mkfifo go");
    let id = start(
        &world,
        "--label mine",
        "echo \"$HOME$CMS_SUPERVISION_KEY\"; read word < go; echo $word",
    );
    check(&world, "wait --max-secs 0", &id, (1, "running"));
    assert_eq!(check(&world, "result", &id, (1, "running")).json["result"], json!(null));
    world.line("gc --all");
    world.sh("echo done > go");
    let ran = check(&world, "wait", &id[..20], (0, "done"));
    assert_eq!(world.sh(&format!("stat -c %a {0} {0}/..", ran.text("dir"))), "700\n700");
    check(&world, "reap", &id, (0, "done"));
    assert_eq!(
        check(&world, "result", &id, (0, "done")).text("result"),
        format!("{}\ndone\n", world.env["HOME"])
    );
    world.line("jobs list").says("mine");
    world.line("gc --all");
    world.line(&format!("jobs status {id}")).failed("no_such_job");
}

#[test]
fn output_is_discarded_after_a_failure_or_a_deadline() {
    let world = World::without_git();
    world.write("../state/config.toml", "[limits]\nreply_bytes = 100");
    let jobs = [
        ("", "echo half; exit 3", "failed", "code 3"),
        ("", "seq 100", "failed", "`reply_bytes`"),
        ("--hard-secs 1", "while echo more; do sleep 0.1; done", "timeout", "after 1 s)"),
        ("--idle-secs 1", "trap 'echo late; exit 0' TERM; sleep 99 & wait", "timeout", "silence"),
    ];
    for (id, state, why) in
        jobs.map(|(options, script, state, why)| (start(&world, options, script), state, why))
    {
        check(&world, "wait", &id, (1, state)).says(why);
        assert_eq!(check(&world, "result", &id, (1, state)).json["result"], json!(null));
    }
    let busy = start(
        &world,
        "--idle-secs 2",
        "for n in 1 2 3 4 5 6 7 8 9 0; do echo >&2; sleep 0.3; done",
    );
    check(&world, "wait", &busy, (0, "done"));
    let ran = check(&world, "start --", "no-such-program", (1, "never-started"));
    check(&world, "status", ran.text("id"), (0, "never-started")).matches_snapshot();
}

#[test]
fn reaping_a_job_or_killing_its_watcher_ends_all_that_it_started() {
    for is_reaped in [true, false] {
        let world = World::without_git();
        let script =
            "setsid sleep 987 & echo $! $(cut -d' ' -f4 /proc/$PPID/stat) > new; mv new ids; wait";
        let id = start(&world, "", script);
        eventually(|| world.project.join("ids").exists());
        let ids = world.read("ids");
        let (child, watcher) = ids.trim().split_once(' ').unwrap();
        if is_reaped {
            (0..2).for_each(|_| drop(check(&world, "reap", &id, (0, "timeout"))));
        } else {
            world.sh(&format!("kill -KILL {watcher}"));
            check(&world, "wait", &id, (1, "died-without-result"));
        }
        eventually(|| !std::path::Path::new("/proc").join(child).exists());
    }
}
