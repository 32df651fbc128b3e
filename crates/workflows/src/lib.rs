//! Workflows: policies around the supervised run.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod cycle;
