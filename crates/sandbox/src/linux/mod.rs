//! The two Linux back ends, [`bubblewrap`] and [`landlock`], and what they share.

pub(crate) mod bubblewrap;
mod descriptors;
mod kernel;
pub(crate) mod landlock;
mod ports;
mod seccomp;
pub(crate) mod vfork;
