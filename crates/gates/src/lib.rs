//! The hard gates. They see trees, commands and receipts, and never what a model said.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod action;
mod bench;
mod cache;
mod commands;
mod examine;
mod excuses;
mod failures;
mod files;
mod guard;
mod held_out;
mod imports;
mod injection;
mod locate;
mod losses;
mod markers;
mod pattern;
mod projects;
mod reading;
mod report;
mod research;
mod round;
mod scrutiny;
mod successors;
mod suite;
mod tree;
mod trial;
mod untested;
mod variants;
mod visual;
mod withheld;

pub use action::how_it_ended;
pub use cache::BaseCache;
pub use commands::Shell;
use countersign_core::BlobStore;
pub use examine::{Candidate, Examination, Gates};
pub use excuses::names_test;
pub use files::manifest;
pub use guard::{action_scripts, oracle_files, program_files};
pub use projects::runs_tests;
pub use reading::{could_be_run, hidden_edits, read_only};
pub use report::RunFacts;
pub use research::{ClaimsFile, hash_sources};
pub use visual::pictures;
