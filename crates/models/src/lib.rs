//! The one way to call a model.
//!
//! Whoever asks implements [`Question`], and wraps it in a [`Packet`]. A [`Caller`] hands the packet
//! to the [`Adapter`](adapter::Adapter) that the model's entry names, and returns a [`CallOutcome`].
//! Whether the reply is acceptable is for the asker to judge.
//!
//! All that is known of a vendor is in the `adapters` folder, whose `mod.rs` has the list.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod adapter;
mod adapter_context;
mod adapters;
mod call;
mod caller;
mod config_check;
mod context_window;
mod errors;
#[cfg(feature = "fake")]
pub mod fake;
mod family;
mod network;
mod prompt;
mod question;
pub mod reply_schema;
mod run_questions;
mod shorthand;
mod vendor_tables;
mod vendors;

pub use adapter_context::AdapterContext;
pub use adapters::{
    adapter_kinds, cancel_calls, logins, read_stored_registry, return_logins, upgrade_event,
};
pub use call::{
    Activity, CallDirs, CallOutcome, CallRequest, FailedRequest, Receipt, Tests, WaitToResend,
};
pub use caller::{Caller, Readiness};
pub use config_check::KnownKinds;
pub use context_window::ContextWindow;
pub use family::{are_independent, attested_family};
pub use network::check_hosts;
pub use prompt::prompt;
pub use question::{Packet, ProjectAccess, Question};
pub use run_questions::WORK_INSTRUCTIONS;
pub use shorthand::{Installed, authorise, find_installed, find_model, pair, usual_key_variables};
pub use vendors::{Hooks, McpClient, PeerRoute, Vendors};
