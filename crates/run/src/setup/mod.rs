//! Everything before a run's first step: its task, the project's policy, its base and its supervisor.

pub(crate) mod advice;
pub(crate) mod ground;
pub(crate) mod leaks;
pub(crate) mod nearest_policy;
pub(crate) mod required_tests;
pub(crate) mod start;
pub(crate) mod task;

pub use advice::commands_to_fix;
pub use ground::{RunSpec, SharedBase, SharedBaseRequest, TeamStores, Trial, Work, capture_base};
pub use nearest_policy::{nearest_project, nearest_settings};
pub use required_tests::require_tests;
pub use start::{
    Preview, Request, Slice, facts_with_records, preview_run, repository_of, resolve_task_here,
    start_run,
};
pub use task::{held_out_above, policy_in};
