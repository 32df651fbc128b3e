//! Everything that is written to stderr while a command runs.

pub(crate) mod debug_log;
pub(crate) mod live;
pub(crate) mod print;
pub(crate) mod progress;
