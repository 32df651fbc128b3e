//! Campaigns: many shards, each a fresh process, with every result and control in a ledger.
//!
//! The runner is the only part that starts or stops a shard. `supervise` and the foreman can
//! only append a request to the ledger, which the runner reads.
//!
//! A campaign passes through the modules in this order:
//!
//! 1. `manifest` is what the user writes. `prepare`, `freeze` and `validate` turn it into a `plan`,
//!    the first entry of the ledger. The other entries are in `event`.
//! 2. `runner` takes shards from the `queue` and gives them to an `executor`, which runs them in
//!    `slot`s. `state` is the fold of the entries that it records.
//! 3. `control` decides on each `action` that a person or the `foreman` asks for.
//! 4. `view` says where the campaign stands, and `summary` writes its morning report.
//!
//! A *unit* is one shard of one variant of a job, and an *attempt* is one run of a unit.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod action;
mod campaign;
mod control;
mod event;
mod executor;
pub mod foreman;
mod freeze;
mod hidden_commands;
mod lines;
mod manifest;
mod plan;
mod prepare;
mod queue;
mod runner;
mod sealed;
mod slot;
mod state;
mod summary;
mod supervise;
mod task;
mod template;
mod validate;
mod view;

pub use action::ControlRequest;
pub use campaign::Campaign;
pub use control::Ruling;
pub use event::{Caller, Channel};
pub use executor::serve_node;
pub use freeze::Launch;
pub use hidden_commands::{NODE_COMMAND, SLOT_COMMAND, TASK_COMMAND};
pub use manifest::{ExecutorKind, Manifest};
pub use prepare::Resumption;
pub use runner::{RunnerOptions, run};
pub use slot::serve_slot;
pub use summary::{CampaignSummary, ShardResult};
pub use supervise::supervise;
pub use task::TaskShard;
pub use view::{CampaignStatus, CampaignView};
