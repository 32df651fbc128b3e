//! The supervised run, from the user's request to the signature.
//!
//! To follow one run, read these in order:
//!
//! 1. [`setup`] checks the request, pins the supervisor, snapshots the working tree as the base and
//!    tries the commands on it. The result is a [`Run`], whose ledger has one entry.
//! 2. `drive` asks the run's graph which step is due, and takes it, until the run stops.
//! 3. `steps` has a module for each step: plan, route, work, verify, audit and finish.
//!
//! Each step ends by appending an event to the run's record, in [`records`]. Whether that event
//! may happen is for `countersign_core::state` to say, so a mistake in this crate cannot skip a
//! gate. `workspace` has the copies and the sandbox in which models and commands run.
//!
//! Three commands use the same parts without a worker: [`check`] judges a change that is already
//! finished, [`exam`] measures an auditor, and
//! [`attested`] verifies an attestation with only the public key.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod attested;
mod base_failures;
pub mod check;
mod drive;
pub mod exam;
pub mod records;
mod run;
pub mod setup;
mod steps;
#[cfg(test)]
mod tests;
mod workspace;

pub use run::Run;
