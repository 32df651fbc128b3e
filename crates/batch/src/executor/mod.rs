//! Where shards run: on this machine or on a Slurm cluster. An executor decides nothing. It runs
//! the shards that the runner gives it, and reports what becomes of each.

mod array;
mod local;
mod node;
mod scheduler;
mod slurm;

use std::time::Duration;

use countersign_core::Result;

pub(crate) use self::local::LocalExecutor;
pub use self::node::serve_node;
pub(crate) use self::scheduler::check_slurm;
pub(crate) use self::slurm::SlurmExecutor;
use crate::event::CampaignEvent;
use crate::slot::{ShardSpec, SlotEvent, SlotSpec};
use crate::state::CampaignState;

/// How many bundles an executor would take now, and how many shards in each. A bundle is a list
/// of shards that one slot runs in turn.
#[derive(Clone, Copy, Default)]
pub(crate) struct Capacity {
    pub(crate) bundles: usize,
    pub(crate) size: usize,
}

pub(crate) trait Executor {
    /// How much it would take now of a job that has `remaining` shards left.
    fn capacity(&self, state: &CampaignState, job: usize, remaining: u64) -> Capacity;

    /// Starts bundles of one job, and returns the entry to record about that, if there is one.
    fn launch(
        &mut self,
        state: &CampaignState,
        spec: &SlotSpec,
        bundles: Vec<Vec<ShardSpec>>,
    ) -> Result<Option<CampaignEvent>>;

    /// Brings what has been launched into line with a pause, a cancel, a prune or a requeue.
    fn apply_controls(&mut self, state: &CampaignState) -> Result<()>;

    /// Collects the slots' events. It returns once it has capacity again, or after about `timeout`.
    fn poll(&mut self, timeout: Duration) -> Result<Vec<SlotEvent>>;

    /// Tells the executor that all events so far are in the ledger, so it may drop its own copy.
    fn acknowledge(&mut self) {}

    /// Whether a shard is running.
    fn is_busy(&self) -> bool;

    /// Stops what would not outlive the runner, and returns the last events.
    fn close(&mut self) -> Result<Vec<SlotEvent>>;
}
