//! The supervised run: it takes the steps that the graph calls for, and records each.
//! Whether a step may happen is for `countersign_core::state` to say.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod advice;
mod ask;
mod audit;
mod catalog;
mod context;
mod finish;
mod journal;
mod plan;
mod run;
mod start;
mod task;
mod validate;
mod verify;
mod views;
mod work;

pub use catalog::Catalog;
pub use context::{Context, Progress};
pub use countersign_workspace::Applied;
pub use journal::Journal;
pub use run::Run;
pub use start::{Preview, Request};
pub use task::{read_input, resolve_adapter};
pub use validate::Validation;
