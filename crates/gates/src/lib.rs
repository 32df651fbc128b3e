//! The hard gates. They see trees, commands and receipts, and never what a model said.
//!
//! Start at `pipeline.rs`, which takes a candidate through every stage in order:
//!
//! 1. `reading` judges the change without running anything.
//! 2. `commands` runs the task's commands on it, and compares them with the `baseline`.
//!    `retries` runs failed tests again, to tell the flaky ones.
//! 3. `checks` test the tests and build the proof, with what `comparison` has found out about them.
//!    `nearby` and `acceptance_runs` serve them, within the `proof_time`.
//! 4. `withheld` flags the tests that the sandbox may have kept from running.
//! 5. `projects` repeats stages 2 to 4 for each other project that the change touches.
//!    Then come the `reproductions` of earlier faults, and `fixed_test_needed`.
//! 6. `findings` gives each finding its id, and joins those that are about one thing.
//! 7. `waivers` lifts what the user has accepted, and `profiles` judges images and claims.
//!
//! For a run, `gate_report` then writes the report that the supervisor audits.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod acceptance_runs;
mod base_cache;
pub mod baseline;
mod build_cache;
mod candidate;
mod checks;
mod command_files;
mod commands;
mod comparison;
mod dependency_changes;
mod executor;
mod findings;
mod fixed_test_needed;
mod gate_report;
mod ignored_files;
mod imports;
mod locate;
mod nearby;
mod pattern;
mod pipeline;
mod profiles;
mod project_tests;
mod projects;
mod proof_time;
mod reading;
mod reproductions;
mod retries;
mod suite;
mod test_names;
#[cfg(test)]
mod test_support;
mod tree;
mod waivers;
mod withheld;

pub use acceptance_runs::{is_test_file, try_acceptance_tests};
pub use base_cache::BaseCache;
pub use build_cache::BuildCache;
pub use candidate::{Candidate, Revision, Rival};
pub use command_files::{action_scripts, oracle_files, program_files};
pub use executor::launcher::{CommandLauncher, TestAccess};
pub use executor::output::CommandOutput;
pub use executor::sandboxed::SandboxExecutor;
pub use gate_report::{RunFacts, write_gate_report};
pub use ignored_files::IgnoredFiles;
pub use pipeline::{GateResults, run_gates, run_static_gates};
pub use profiles::action::{describe_ending, prepare_action};
pub use profiles::images::pictures;
pub use profiles::research::{ClaimsFile, hash_sources};
pub use projects::runs_tests;
pub use reading::files::manifest;
pub use reading::hidden_edits::{could_be_run, hidden_edits};
pub use reproductions::{try_in_fresh_copy, try_reproduction};
pub use test_names::names_test;
pub use tree::Tree;
pub use withheld::{CheckoutComparison, TestDifference, compare_with_checkout};
