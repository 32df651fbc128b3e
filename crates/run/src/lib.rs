//! The supervised run: it takes the steps that the graph calls for, and records each.
//! Whether a step may happen is for `countersign_core::state` to say.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod attested;
pub mod check;
pub mod records;
mod run;
pub mod setup;
mod steps;
#[cfg(test)]
mod tests;
mod workspace;

pub use run::Run;
