//! The one way to start a process: with a deadline, capped output, an environment built from
//! nothing, no process left behind and, unless it is our own git, a [`Policy`].
//!
//! A [`Host`] makes a [`Process`], with the environment and the hidden paths that it is to have.
//! `confine` compiles the policy for one [`Sandbox`]: bubblewrap, Landlock or Seatbelt. The process
//! starts behind a `reaper`, and is followed as [`Running`] until it leaves its [`Output`]. What a
//! back end cannot enforce is refused, or is named in its [`containment`](Sandbox::containment).

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]
#![allow(unsafe_code)]

mod backend;
mod capture;
mod confine;
mod contained;
mod denial;
mod detect;
mod home;
mod host;
mod launch;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod lists;
mod logins;
mod network;
mod peer;
mod policy;
mod process;
mod reaper;
mod running;
mod seatbelt;
mod secrets;
mod short_process;
mod shortfall;
mod temporary;
mod variables;

pub use backend::Sandbox;
pub use capture::Captured;
pub use denial::{could_be_denial, explain_denial};
pub use home::jvm::{GRADLE_PLUGIN_VARIABLE, MAVEN_PLUGIN_VARIABLE};
pub use home::private::{PRIVATE_HOME, git_config_text};
pub use host::Host;
pub use links::real_path;
pub use logins::Logins;
pub use network::host_log::{HostLog, Hosts};
pub use network::rules::{ProxyRules, is_host_pattern};
pub use peer::peer_uid;
pub use policy::{Network, Overlay, Policy, ProjectMount, TemporaryFolder};
pub use process::Process;
pub use running::{ANSWER_GRACE, Ending, Output, Running};
pub use secrets::{Secrets, looks_like_credential};
pub use short_process::{PollResult, ShortProcess};
pub use shortfall::{Missing, Shortfall};
pub use temporary::UserFolder;
