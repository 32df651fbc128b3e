//! Everything that Countersign knows about test runners: how a project's tests are usually
//! started, how each runner is made to report its tests, and how those reports are read.
//!
//! Other crates never name a runner. They ask the [`TestResults`] of a run what its runners can
//! do, or ask [`catalog`] a question about all runners.
//!
//! One run of a test command goes through these modules:
//!
//! 1. `instrumentation` installs the `loaders` and each runner's plug-in beside the copy, and
//!    gives the variables that make the command's processes load them.
//! 2. The caller runs the command. The plug-ins write what they see to a folder of their own.
//! 3. `reports` has each runner read its part of the `output`, and merges the results.
//!
//! To add a runner, give it a folder and a line in `runners`, and implement `runner::TestRunner`.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod bundler;
pub mod calls;
pub mod catalog;
mod detect;
mod facts;
mod failure_cause;
mod formats;
#[cfg(test)]
mod fuzz;
mod instrumentation;
mod jvm;
mod lines;
mod loaders;
mod makefile;
mod manifests;
mod outer_build;
mod output;
mod paths;
mod project;
mod reader;
mod reports;
mod request;
mod results;
mod ruby_project;
mod runner;
mod runners;
#[cfg(test)]
mod samples;
mod setup;
mod test_result;
mod test_target;

pub use bundler::BundlerSettings;
pub use detect::{DetectedCommand, run_in_folder, test_command};
pub use facts::{Abilities, CollectionHook, DownloadFolder, RunnerFacts};
pub use formats::text::without_colour;
pub use instrumentation::Instrumentation;
pub use lines::{
    FileLines, LinesRequest, MeasuredLines, READ_COUNTS_COMMAND, Reach, WatchedFile,
    mark_counted_lines,
};
pub use makefile::{JUSTFILES, MAKEFILES, Makefile};
pub use manifests::{manifest_family, package_manifests, parse_manifest, watches_unless_in_ci};
pub use project::{Project, can_be_project};
pub use request::RunRequest;
pub use results::TestResults;
pub use runner::Runner;
pub use runners::ctest::fetched::{declared_downloads, fetched_sources_variable};
pub use test_result::{TestId, TestOutcome, TestResult};
