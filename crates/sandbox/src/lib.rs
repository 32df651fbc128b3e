//! The one way to start a process: with a deadline, capped output, an environment built from
//! nothing, no process left behind and, unless it is our own git, a [`Policy`].

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]
#![allow(unsafe_code)]

mod backend;
mod capture;
mod denial;
mod home;
mod host;
mod launch;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod peer;
mod policy;
mod process;
mod quick;
mod reaper;
mod running;
mod seatbelt;
mod secrets;

pub use backend::Sandbox;
pub use capture::Captured;
pub use denial::{could_be_denial, explain_denial};
pub use home::PRIVATE_HOME;
pub use host::Host;
pub use peer::peer_uid;
pub use policy::{Network, Policy, ProjectMount, real_path};
pub use process::Process;
pub use quick::{Heard, Quick};
pub use running::{ANSWER_GRACE, Ending, Output, Running};
pub use secrets::{Secrets, looks_like_credential};
