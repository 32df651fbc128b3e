//! Where shards run. An executor decides nothing: it takes orders, and brings news of each.

mod array;
mod local;
mod node;
mod scheduler;
mod slurm;

use std::time::Duration;

use countersign_core::Result;

pub(crate) use self::local::Local;
pub use self::node::{NODE_COMMAND, serve_node};
pub(crate) use self::scheduler::check_slurm;
pub(crate) use self::slurm::Slurm;
use crate::event::Event;
use crate::slot::{Order, SlotEvent, SlotSpec};
use crate::state::State;

/// How many bundles an executor would take now, and how many orders in each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Room {
    pub(crate) bundles: usize,
    pub(crate) size: usize,
}

pub(crate) trait Executor {
    fn room(&self, state: &State, job: usize, remaining: u64) -> Room;

    /// Gives what should be on record about it.
    fn launch(
        &mut self,
        state: &State,
        post: &SlotSpec,
        bundles: Vec<Vec<Order>>,
    ) -> Result<Option<Event>>;

    /// Brings what has been launched into line with a pause, a cancel, a prune or a requeue.
    fn steer(&mut self, state: &State) -> Result<()>;

    /// Returns once it has room again, or after about `patience`.
    fn news(&mut self, retry_policy: Duration) -> Result<Vec<SlotEvent>>;

    /// All the news so far is in the ledger.
    fn settle(&mut self) {}

    /// Whether a shard is running.
    fn is_busy(&self) -> bool;

    /// Stops what would not outlive the runner, and gives the last news.
    fn close(&mut self) -> Result<Vec<SlotEvent>>;
}
