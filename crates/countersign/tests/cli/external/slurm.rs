//! Campaigns on a real Slurm cluster of one node.

#![cfg(target_os = "linux")]

use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::campaign::*;
use crate::support::*;

/// Its daemons end with it.
struct Cluster {
    world: World,
    daemons: Vec<Child>,
}

impl Cluster {
    fn start() -> Self {
        let mut world = World::new();
        let dir = world.path("slurm").display().to_string();
        world.env.insert("SLURM_CONF".into(), format!("{dir}/slurm.conf"));
        let values =
            [("$D", dir.clone()), ("$U", world.sh("id -un")), ("$H", world.sh("hostname -s"))];
        let config =
            values.iter().fold(include_str!("slurm.conf").to_owned(), |text, (name, value)| {
                text.replace(name, value)
            });
        world.write(format!("{dir}/slurm.conf"), config);
        world.sh(&format!(
            "cd {dir}; mkdir state spool; chmod 755 ..; /usr/sbin/mungekey -c -k munge.key"
        ));
        let mut cluster = Self { world, daemons: Vec::new() };
        let files = [
            "key-file=munge.key",
            "socket=munge.sock",
            "pid-file=munge.pid",
            "seed-file=munge.seed",
        ];
        let munge =
            files.map(|option| format!("--{}", option.replace('=', &format!("={dir}/")))).join(" ");
        for line in [&*format!("munged -F {munge}"), "slurmctld -D", "slurmd -D -N n1"] {
            let words: Vec<&str> = line.split(' ').collect();
            let mut command = cluster.world.command(format!("/usr/sbin/{}", words[0]));
            cluster.daemons.push(
                command
                    .args(&words[1..])
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            );
            eventually(|| cluster.world.path("slurm/munge.sock").exists());
        }
        eventually(|| cluster.world.sh("sinfo -h -o %T || true") == "idle");
        cluster
    }

    /// The state and the reason of each task that has not ended.
    fn queue(&self) -> String {
        self.world.sh("squeue -h -r -o '%T %r' | sort")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let wait = "scancel --partition main; for _ in $(seq 100); do [ -z \"$(squeue -h)\" ] && break; sleep 0.2; done";
        let _ = self.world.command("sh").args(["-c", wait]).status();
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

#[test]
#[ignore = "needs Slurm and munge"]
fn every_control_works_on_slurm_and_a_new_runner_reattaches() {
    let cluster = Cluster::start();
    let world = &cluster.world;
    let script = format!(
        "{GATED}; echo $SLURM_JOB_PARTITION $SLURM_CPUS_PER_TASK; [ {{shard}} != 0 ] || [ -e mended ]"
    );
    let endless =
        job("echo {shard} >> endless; sleep 600", 6, json!({"name": "endless", "after": ["j"]}));
    let slurm = json!({"options": ["--cpus-per-task=1", "--time=10"], "bundle": 2});
    world.manifest(
        &[job(&script, 8, json!({})), endless],
        json!({"executor": "slurm", "slurm": slurm}),
    );
    let runner = world.runner("");
    eventually(|| world.lines("ran").len() == 2);

    // The two tasks that run end after the shards that they are at, and the other two are held.
    world.control("pause");
    eventually(|| cluster.queue().matches("PENDING JobHeld").count() == 2);
    world.sh("touch go-0 go-2");
    world.await_events("ended", 2);
    eventually(|| {
        cluster.queue().lines().map(|it| it.starts_with("PENDING JobHeld")).eq([true; 2])
    });
    assert_eq!(world.sh("sort ran"), "0\n2");
    assert_eq!(world.lines("../c/out/j/2/output.log"), ["main 1"]);

    world.write("mended", "");
    world.control("requeue --job j --shard 0");
    world.control("resume");
    eventually(|| world.lines("ran").len() >= 4 && !cluster.queue().contains("JobHeld"));
    world.await_events("submitted", 2);

    // The cluster does all the rest of `j` with no runner.
    drop(runner);
    world.write("go", "");
    eventually(|| cluster.queue().is_empty());
    let runner = world.runner("");
    eventually(|| world.lines("endless").len() == 2);
    assert_eq!(world.sh("sort ran | xargs"), "0 0 1 2 3 4 5 6 7");

    // A shard that hangs is stopped, and only then run again.
    eventually(|| {
        world.events("running").iter().any(|it| it["attempt"] == json!({"job": 1, "unit": 0}))
    });
    world.control("requeue --job endless --shard 0");
    eventually(|| world.lines("endless").contains(&"1".to_owned()));

    world.control("cancel --job endless");
    runner.wait().is(1, "CANCELLED").counts([8, 0, 6]);
    eventually(|| cluster.queue().is_empty());
    world.line("validate ../c").is(0, "CANCELLED");
}

#[test]
#[ignore = "needs Slurm and munge"]
fn short_shards_are_bundled_arrays_are_split_and_a_lost_task_is_retried() {
    let cluster = Cluster::start();
    let world = &cluster.world;
    let options = |option: &str| json!({"executor": "slurm", "slurm": {"options": [option]}});
    world
        .manifest(&[job("true", 1, json!({}))], options("--partition=none"))
        .batch("")
        .failed("scheduler")
        .says("partition");
    world
        .manifest(&[job("true", 1, json!({}))], options("--array=1"))
        .batch("")
        .failed("invalid_input");

    let split = job("true", 7, json!({"name": "split", "slurm": {"bundle": 1}}));
    let lost = job(
        "[ {attempt} = 2 ] || { echo $SLURM_JOB_ID > id; sleep 600; }",
        1,
        json!({"name": "lost", "retries": 1}),
    );
    let runner = world
        .manifest(&[lost, job("true", 1500, json!({})), split], options("--time=10"))
        .runner("");
    eventually(|| !world.lines("id").is_empty());
    world.sh("scancel $(cat id)");
    assert_eq!(runner.wait().is(0, "COMPLETED").counts([1508, 0, 0]).json["retried"], 1);
    let tasks = |job: u64| -> Vec<u64> {
        let arrays = world.events("submitted").into_iter().filter(|it| it["job"] == job);
        arrays.map(|it| it["tasks"].as_u64().unwrap()).collect()
    };
    assert!(tasks(1).iter().sum::<u64>() < 20, "{:?}", tasks(1));
    assert_eq!(tasks(2), [5, 2]);
}
