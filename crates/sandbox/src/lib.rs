//! The one way to start a process: with a deadline, capped output, an environment built from
//! nothing, no process left behind and, unless it is our own git, a [`Policy`].

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]
#![allow(unsafe_code)]

mod capture;
mod denial;
mod host;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod process;
mod reaper;

pub use capture::Captured;
pub use denial::explain_denial;
pub use host::{Host, looks_like_credential};
pub use policy::{Network, Policy, Sandbox, real_path};
pub use process::{Ending, Output, Process, Running};
