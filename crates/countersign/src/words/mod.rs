//! Sentences that the terminal and the reports have in common. Nothing here prints.

pub(crate) mod campaign;
pub(crate) mod events;
pub(crate) mod phrases;
