//! What stands between a model's process and the network.

pub(crate) mod user_proxy;
