//! The commands that run and control campaigns.

pub(super) mod campaign;
mod detach;
pub(super) mod foreman;
mod foreman_summary;
pub(super) mod supervise;
pub(super) mod task_shard;
