//! Everything that Countersign knows about test runners: how a project's tests are usually
//! started, how each runner is made to report its tests, and how those reports are read.
//!
//! Other crates never name a runner. They ask the [`TestResults`] of a run what its runners can
//! do, or ask [`catalog`] a question about all runners.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod catalog;
mod detect;
mod facts;
mod instrumentation;
mod project;
mod readers;
mod request;
mod results;
mod runner;
mod runners;

pub use detect::{DetectedCommand, manifest_family, test_command};
pub use facts::{Abilities, CollectionHook, DownloadFolder, RunnerFacts};
pub use instrumentation::Instrumentation;
pub use project::{Project, can_be_project};
pub use request::RunRequest;
pub use results::{TestId, TestOutcome, TestResult, TestResults};
pub use runner::Runner;
