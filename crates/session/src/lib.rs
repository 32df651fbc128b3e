//! The services that every workflow uses: the user's environment and key, model calls, halts,
//! detached jobs, trust and input files. This crate knows no workflow and no gate.
//!
//! Start with [`Environment`], which is what the binary has found out about the user's machine, and
//! [`Session`], which adds the key and the models. Each module is a service that takes one of them.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod calls;
mod environment;
pub mod folders;
pub mod halt;
mod ids;
pub mod input;
pub mod jobs;
mod progress;
pub mod records;
pub mod scratch;
mod session;
pub mod trust;

pub use environment::Environment;
pub use ids::new_id;
pub use progress::Progress;
pub use session::Session;
