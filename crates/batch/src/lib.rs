//! Campaigns: many shards, each a fresh process, with every result and control in a ledger.
//!
//! The runner is the only part that starts or stops a shard. `supervise` and the foreman can
//! only append a request to the ledger, which the runner reads.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod action;
mod campaign;
mod checks;
mod control;
mod event;
mod executor;
pub mod foreman;
mod freeze;
mod lines;
mod manifest;
mod morning;
mod plan;
mod prepare;
mod queue;
mod runner;
mod sealed;
mod slot;
mod state;
mod task;
mod template;
mod view;

pub use campaign::Campaign;
pub use control::{Request, Ruling};
pub use event::{Caller, Channel};
pub use executor::{NODE_COMMAND, serve_node};
pub use freeze::Launch;
pub use manifest::{ExecutorKind, Manifest};
pub use morning::{CampaignSummary, ShardResult};
pub use runner::{RunnerOptions, run};
pub use slot::{SLOT_COMMAND, serve_slot};
pub use task::{TASK_COMMAND, TaskShard};
pub use view::{Status, View};
