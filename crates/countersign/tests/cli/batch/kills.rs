//! What is on record when a runner is killed while others call it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::campaign::*;
use crate::support::*;

#[test]
fn fifty_kills_lose_no_result_and_record_none_twice_while_eight_others_call() {
    const SHARDS: usize = 4000;
    let world = World::new();
    // The last shard waits, so that the campaign outlasts the kills.
    let script = "echo {shard} >> ran; [ {shard} != 3999 ] || until [ -e go ]; do sleep 0.05; done; \
        [ $(({shard} % 50)) != 7 ] && sleep 0.01";
    world.manifest(&[job(script, SHARDS as u64, json!({}))], json!({}));
    let recorded = || -> Vec<u64> {
        world.events("ended").iter().map(|it| it["attempt"]["unit"].as_u64().unwrap()).collect()
    };
    let (mut random, is_over) = (Seeded::new(), AtomicBool::new(false));
    drop((world.runner("--slots 2"), world.await_events("launched", 1)).0);
    let callers = (0..8).map(|caller| {
        world.start(&[
            "supervise",
            ["note", "status"][caller % 2],
            "--reason",
            "x",
            "--campaign",
            "../c",
        ])
    });
    let (entries, midway) = std::thread::scope(|scope| {
        let is_over = &is_over;
        let call = |mut command: std::process::Command| {
            scope.spawn(move || {
                let results = std::iter::from_fn(|| {
                    (!is_over.load(Ordering::Relaxed)).then(|| command.output().unwrap())
                });
                let results: Vec<Value> =
                    results.map(|it| serde_json::from_slice(&it.stdout).unwrap()).collect();
                results
                    .iter()
                    .map(|it| it["entry"].as_u64().unwrap_or_else(|| panic!("{it}")))
                    .collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = callers.map(call).collect();
        let kills = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let (mut before, mut midway) = (Vec::new(), 0);
            for kill in 0..50 {
                let (ran, launches) = (world.lines("ran").len(), world.events("launched").len());
                let runner = world.runner("");
                // Most come once it is at work, and the rest while it starts.
                if kill % 5 > 0 {
                    world.await_events("launched", launches + 1);
                }
                // On a busy machine too, some must come after it has recorded a result.
                if kill % 5 == 1 && before.len() < SHARDS - 1 {
                    world.await_events("ended", before.len() + 1);
                }
                std::thread::sleep(Duration::from_millis(random.below(500)));
                drop(runner);
                let now = recorded();
                assert!(now.starts_with(&before), "kill {kill} lost a result");
                let done: BTreeSet<String> = before.iter().map(u64::to_string).collect();
                assert!(
                    world.lines("ran")[ran..].iter().all(|shard| !done.contains(shard)),
                    "a recorded shard ran again"
                );
                midway += usize::from(now.len() > before.len() && now.len() < SHARDS - 1);
                before = now;
            }
            midway
        }));
        is_over.store(true, Ordering::Relaxed);
        (threads.into_iter().flat_map(|it| it.join().unwrap()).collect::<Vec<_>>(), kills.unwrap())
    });
    assert!(midway >= 10, "only {midway} kills came while results were being recorded");
    world.write("go", "");
    world.batch("").is(1, "FAILED").counts([3920, 80, 0]);
    let mut units = recorded();
    units.sort_unstable();
    assert_eq!(units, Vec::from_iter(0..SHARDS as u64));
    assert_eq!(BTreeSet::from_iter(&entries).len(), entries.len());
    assert_eq!(world.events("controlled").len(), entries.len());
    world.line("validate ../c").is(0, "FAILED");
}
