//! The hard gates. They see trees, commands and receipts, and never what a model said.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod commands;
mod detect;
mod files;
mod markers;
mod runner;
mod trial;

pub use commands::Shell;
pub use detect::test_command;
pub use files::manifest;
pub use runner::{Candidate, Gates, Records};
