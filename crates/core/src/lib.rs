//! The rules of a supervised run. This crate does no I/O and reads no clock: the same
//! ledger always folds to the same state.
//!
//! A [`task`] becomes a [`contract`]. A run then follows its [`graph`], and [`state`] checks each
//! [`event`] on the way. The [`gate`] report and the supervisor's audit make a [`verdict`], which is
//! the only source of a PASS. The other modules hold the types that those refer to.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod acceptance_tests;
pub mod action;
pub mod adapter;
pub mod attestation;
mod blob_store;
pub mod budget;
pub mod caveat;
pub mod channel;
pub mod command;
pub mod contract;
pub mod correction;
pub mod cycle;
mod error;
mod error_schema;
pub mod event;
pub mod exam;
pub mod find_caveats;
pub mod finding;
pub mod flag;
pub mod gate;
mod grants;
pub mod graph;
pub mod identity;
mod ids;
pub mod input;
pub mod left_out;
pub mod packet;
pub mod plan_reply;
pub mod proof;
pub mod purpose;
pub mod registry;
pub mod reply;
pub mod reproduction;
pub mod research;
pub mod routing;
pub mod run_kind;
pub mod scope;
pub mod stable_fields;
pub mod stable_form;
pub mod state;
pub mod task;
pub mod team;
pub mod text;
pub mod usage;
pub mod verdict;
pub mod visual;
pub mod with_traits;

#[cfg(test)]
mod fixtures;

pub use blob_store::BlobStore;
pub use error::{Code, Error, IoContext, Result};
pub use ids::{Digest, FindingId, ModelId, Oid, RunId};

/// The environment variable that may hold the supervision key.
pub const KEY_VARIABLE: &str = "CMS_SUPERVISION_KEY";

/// The version of the documents that a run stores. Gate reports and verdicts have their own.
pub const FORMAT: u32 = 1;
