//! A repository grants itself nothing: its settings that reach outside the sandbox take effect
//! only once the user has trusted them.
//!
//! Trust is bound to the project's path and to the content of those settings. Each content that was
//! trusted stays so, since `check` reads the base's policy and `run` reads the one on the disk.

mod collect;
mod home_paths;
mod setting;
mod store;

pub use home_paths::{gate_commands, grant_named_paths, words_of};
pub use setting::{Setting, Use};
pub use store::{ProjectSettings, TrustStore};
