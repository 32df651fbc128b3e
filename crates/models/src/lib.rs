//! The one way to call a model. Every adapter takes a packet and gives an [`Answer`]; what the
//! answer is worth is for the caller to judge.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod agent;
mod caller;
mod chat;
mod command;
mod context;
mod discover;
mod family;
mod fault;
mod job;
mod prompt;
mod readiness;
mod schema;
mod vendors;

pub use agent::return_logins;
pub use caller::Caller;
pub use context::ContextWindow;
pub use discover::Installed;
pub use job::{Activity, Answer, CallDirs, CallRequest, Tests};
pub use prompt::{FOREMAN_PROMPT, WORK_INSTRUCTIONS, prompt};
pub use readiness::{Credential, Readiness};
pub use vendors::{Hooks, PeerRoute, Vendors};
