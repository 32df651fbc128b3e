//! What several adapters share.

pub(super) mod chat;
pub(super) mod client;
pub(super) mod early_stop;
pub(super) mod fault;
pub(super) mod http;
pub(super) mod json;
mod transport;
pub(super) mod user_program;
