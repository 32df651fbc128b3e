//! What commands of several kinds have in common. Nothing here calls a command.

pub(super) mod find;
pub(super) mod interruption;
pub(super) mod notify;
pub(super) mod signals;
