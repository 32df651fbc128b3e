//! Past each limit comes a refusal that names it, within a cap on memory.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::campaign::job;
use crate::support::review::quiet;
use crate::support::*;

/// The binary may have 256 MiB of data, which is a sixteenth of a [`HUGE`] file.
#[track_caller]
fn capped(world: &World, line: &str) -> Ran {
    let script = format!("ulimit -d 262144; exec {} {line}", env!("CARGO_BIN_EXE_countersign"));
    Ran::of(world.command("sh").args(["-c", &script]))
}

const HUGE: &str = "truncate -s 4G";

#[test]
fn an_input_file_that_is_too_large_or_too_deep() {
    let world = World::new();
    let nest = "[".repeat(1 << 20);
    world.write("../deep.json", format!("{{\"a\": {nest}"));
    world.write("../deep.toml", format!("a = {nest}"));
    world.sh(&format!("{HUGE} ../huge.json"));
    for command in ["run --task", "run Fix --registry", "run Fix --graph", "batch run", "team run"]
    {
        for (file, limit) in [
            ("../huge.json", "input_bytes"),
            ("/dev/zero", "input_bytes"),
            ("../deep.json", "nesting"),
            ("../deep.toml", "nesting"),
        ] {
            capped(&world, &format!("{command} {file}")).failed("limit_exceeded").says(limit);
        }
    }
    world.sh(&format!("{HUGE} countersign.toml"));
    capped(&world, "run Fix").failed("limit_exceeded").says("input_bytes");
    capped(&world, "loop preflight").failed("limit_exceeded").says("input_bytes");
}

#[test]
fn a_document_or_a_campaign_that_is_too_large() {
    let world = World::new();
    world.model("lead", quiet());
    world.sh(&format!("{HUGE} plan.md; yes | head -10001 > lines"));
    capped(&world, "review plan.md --lead lead").failed("limit_exceeded").says("document_bytes");
    let values: Vec<u32> = (0..1000).collect();
    for keys in [
        json!({"shards": 10_000_001}),
        json!({"shards": "lines", "variants": {"a": values}}),
        json!({"shards": u64::MAX, "variants": {"a": values, "b": values, "c": values}}),
    ] {
        world.manifest(&[job("true {shard}", 1, keys)], json!({}));
        capped(&world, "batch run m.json").failed("limit_exceeded").says("campaign_shards");
    }
}

#[test]
fn a_reply_that_never_ends() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", |_| "exec yes".to_owned());
    capped(&world, "run Fix").is(1, "BLOCKED").says("reply_bytes");
}

#[test]
fn a_log_keeps_its_ends() {
    let world = World::new();
    world.write(
        "check.sh",
        "grep -q 190 total.txt && echo first && yes $(seq 300) | head -c 300000000 && echo last",
    );
    world.commit();
    world.model("w", works(FIX));
    world.model("s", approves);
    let ran = capped(&world, "run Fix").passed();
    let seen = &ran.seen_by("command")[0][0];
    let log = world.read(ran.dir().join("blobs").join(seen["blob"].as_str().unwrap()));
    assert!(log.starts_with("first") && log.ends_with("last\n") && log.contains("left out"));
    assert!((10 << 20..11 << 20).contains(&log.len()));
}

#[test]
fn an_image_with_too_many_pixels() {
    let world = World::new();
    // A GIF whose one frame lies on a screen of 65,535 pixels each way.
    let gif = r"GIF89a\377\377\377\377\200\0\0\0\0\0\377\377\377,\0\0\0\0\1\0\1\0\0\2\2D\1\0;";
    world.model("w", works(&format!("{FIX}; printf '{gif}' > a.gif")));
    let task = world.task(json!({"images": [{"path": "a.gif"}], "max_worker_retries": 0}));
    capped(&world, &format!("run --task {task} --supervisor manual"))
        .is(1, "BLOCKED")
        .says("image_megapixels");
}

#[test]
fn a_change_that_is_too_large() {
    let world = World::new();
    world.sh("yes | head -c 400000000 > large.py");
    capped(&world, "check --static").failed("limit_exceeded").says("diff_bytes");
}
