//! One task of a Slurm array: it runs a bundle of shards in a slot on its node.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use countersign_core::{Error, IoContext, Result};
use countersign_session::Environment;
use countersign_session::calls::ModelSandbox;

use super::array::{HEADER, Header, STEERING, Steering, Task, news_path, orders_of, read};
use super::{Executor, Local};
use crate::slot::{SlotEvent, line};

/// The binary's hidden command that calls [`serve_node`].
pub const NODE_COMMAND: &str = "batch-node";
const LOOK: Duration = Duration::from_secs(1);

/// `dir` is the array's folder.
pub fn serve_node(mut environment: Environment, dir: &Path) -> Result<()> {
    let number =
        environment.host.var("SLURM_ARRAY_TASK_ID").and_then(|it| it.to_str()?.parse().ok());
    let number = number
        .ok_or_else(|| Error::invalid("this is no task of a Slurm array", "Use `batch run`."))?;
    let (Header { post, .. }, orders) = (read(&dir.join(HEADER))?, orders_of(dir, number)?);
    // Slurm may be starting it again, as after a preemption, which can leave half a line.
    let (mut task, path) = (Task::of(&orders), news_path(dir, number));
    task.read_news(&path);
    let mut file = OpenOptions::new().create(true).append(true).open(&path).at("write", &path)?;
    let mut report = |news: &[SlotEvent]| {
        let lines: Vec<u8> = [b'\n'].into_iter().chain(news.iter().flat_map(line)).collect();
        file.write_all(&lines).and_then(|()| file.sync_data()).at("write", &path)
    };
    // The node's own disk, and not the shared one.
    let temporary = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    environment.work_dir = temporary.path().to_owned();
    let mut slot =
        Local::new(ModelSandbox::new(&environment, &[], !post.is_contained)?, 1, Vec::new());
    let steering = || read::<Steering>(&dir.join(STEERING)).unwrap_or_default();
    for order in &orders[orders.len() - task.open.len()..] {
        let Steering { paused, unwanted } = steering();
        if paused || unwanted.contains(&order.attempt) {
            report(&[SlotEvent::Returned(order.attempt)])?;
            continue;
        }
        slot.start(&post, vec![order.clone()])?;
        while slot.is_busy() {
            match &slot.news(LOOK)?[..] {
                [] => slot.stop_unless(|attempt| !steering().unwanted.contains(attempt)),
                news => report(news)?,
            }
        }
    }
    slot.close().map(drop)
}
