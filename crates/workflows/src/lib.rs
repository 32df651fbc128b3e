//! Workflows: policies around the supervised run and its parts.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod cycle;
pub mod review;
pub mod team;
