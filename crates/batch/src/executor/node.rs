//! One task of a Slurm array: it runs a bundle of shards in a slot on its node.
//!
//! To the runner, a task is a slot with files in the place of pipes. It needs no key, because it
//! only appends its events to a file, and the runner records them in the ledger.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use countersign_core::{Error, IoContext, Result};
use countersign_session::Environment;
use countersign_session::calls::ModelSandbox;

use super::array::{
    ArrayControl, ArrayHeader, ArrayTask, CONTROL, HEADER, events_path, read_json, read_shards,
};
use super::{Executor, LocalExecutor};
use crate::slot::{SlotEvent, json_line};

/// How often the control file is read while a shard runs.
const CHECK_CONTROL_EVERY: Duration = Duration::from_secs(1);

/// Runs this task's shards of the array whose folder is `dir`.
pub fn serve_node(mut environment: Environment, dir: &Path) -> Result<()> {
    let number =
        environment.host.var("SLURM_ARRAY_TASK_ID").and_then(|id| id.to_str()?.parse().ok());
    let Some(number) = number else {
        return Err(Error::invalid("this is no task of a Slurm array", "Use `batch run`."));
    };
    let ArrayHeader { spec, .. } = read_json(&dir.join(HEADER))?;
    let shards = read_shards(dir, number)?;
    // Slurm may be starting the task again, as after a preemption. What it has reported is done.
    let path = events_path(dir, number);
    let mut task = ArrayTask::new(&shards);
    task.read_events(&path);
    let unfinished = &shards[shards.len() - task.open.len()..];

    let mut file = OpenOptions::new().create(true).append(true).open(&path).at("write", &path)?;
    let mut report = |events: &[SlotEvent]| {
        // A task that was killed may have left half a line, which this newline ends.
        let mut lines = vec![b'\n'];
        lines.extend(events.iter().flat_map(json_line));
        file.write_all(&lines).and_then(|()| file.sync_data()).at("write", &path)
    };
    // Scratch files go on the node's own disk, and not on the shared one.
    let temporary = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    environment.work_dir = temporary.path().to_owned();
    let model_sandbox = ModelSandbox::new(&environment, &[], !spec.is_contained)?;
    let mut slot = LocalExecutor::new(model_sandbox, 1, Vec::new());
    let read_control = || read_json::<ArrayControl>(&dir.join(CONTROL)).unwrap_or_default();
    for shard in unfinished {
        let control = read_control();
        if control.paused || control.unwanted.contains(&shard.attempt) {
            report(&[SlotEvent::Returned(shard.attempt)])?;
            continue;
        }
        slot.start_bundle(&spec, vec![shard.clone()])?;
        while slot.is_busy() {
            let events = slot.poll(CHECK_CONTROL_EVERY)?;
            if events.is_empty() {
                slot.stop_unless(|attempt| !read_control().unwanted.contains(attempt));
            } else {
                report(&events)?;
            }
        }
    }
    slot.close()?;
    Ok(())
}
