//! A run in which the test itself does the work.

use serde_json::{Value, json};

use crate::support::*;

/// One attempt in which the worker runs `work`, with the shell's full powers.
pub(crate) fn attempt(world: &World, task: Value, work: &str) -> Ran {
    world.model("s", approves);
    let task = world.task(merged(json!({"max_worker_retries": 0}), task));
    world.cs(&["init", "--task", &task, "--worker", "manual"]).is(0, "PLANNED");
    world.cs(&["route"]);
    world.sh(work);
    world.cs(&["verify"])
}
