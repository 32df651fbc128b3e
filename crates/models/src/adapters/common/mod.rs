//! What several adapters share.

pub(super) mod chat;
pub(super) mod client;
pub(super) mod fault;
pub(super) mod http;
pub(super) mod json;
pub(super) mod user_program;
