//! Everything before a run's first step.
//!
//! [`preview_run`] checks a request and writes nothing: it reads the project's policy, resolves the
//! task and pins the supervisor. [`start_run`] then makes the run's folder, snapshots the base,
//! freezes the held-out tests, tries the commands on the base, and writes the ledger's first entry.

pub(crate) mod advice;
pub(crate) mod base_snapshot;
pub(crate) mod held_out;
mod leaks;
pub(crate) mod policy;
mod preview;
mod required_tests;
pub(crate) mod resolve_task;
mod shared_base;
pub(crate) mod start;
mod team_stores;

pub use policy::{held_out_above, nearest_project, nearest_settings, policy_in};
pub use preview::{LoopEntry, RunPreview, StartRequest, preview_run};
pub use required_tests::require_tests;
pub use resolve_task::{repository_of, resolve_task_here};
pub use shared_base::{SharedBase, SharedBaseRequest, capture_base};
pub use start::start_run;
pub use team_stores::{RunSpec, RunWork, TeamStores};

pub use crate::base_failures::tests_to_fix;
pub use crate::records::worker_records::facts_with_records;
