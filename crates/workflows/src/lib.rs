//! Three workflows that are built on the supervised run and its parts.
//!
//! - [`backlog`] is `countersign loop`, which works through a backlog one entry at a time.
//! - [`review`] is `countersign review`, which has two model families read a plan.
//! - [`team`] is `countersign team`, which divides one task among several models.
//!
//! A workflow decides what to run and what to do with the result. How a run's work is tested and
//! judged is not decided here, so no workflow can make a PASS.

// This crate is a part of the `countersign` binary, and has no API of its own.
#![doc(hidden)]

pub mod backlog;
pub mod review;
pub mod team;
