//! The commands that show, check and tidy the records of work of any kind.

pub(super) mod attestation;
pub(super) mod gc;
pub(super) mod list;
pub(super) mod report;
pub(super) mod status;
pub(super) mod validate;
