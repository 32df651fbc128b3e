//! What stands between a model's process and the network.
//!
//! Such a process can connect only to the granted ports of this machine. One of them is that of a
//! [proxy] of ours, which applies the [rules], keeps a [log](host_log), and goes on to the
//! [`upstream`] server or to the [user's own proxy](user_proxy).

pub(crate) mod destination;
pub(crate) mod host_log;
pub(crate) mod proxy;
pub(crate) mod relay;
pub(crate) mod rules;
mod upstream;
mod user_proxy;
