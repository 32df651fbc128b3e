//! The errors that every kind of record shares.
//!
//! Only a record that fails a signature or a digest is called `tampered`. One whose signatures
//! hold was written with the key, so what this release cannot accept in it is invalid input.

use std::fmt::Display;

use countersign_core::{Code, Error};

pub(crate) const TAMPERED_HINT: &str =
    "This record cannot be trusted. Restore it from a backup, or start a new run.";
const UPGRADE_HINT: &str = "Upgrade Countersign.";

/// The error for stored bytes that are not the ones that were signed.
pub(crate) fn tampered(message: impl Into<String>) -> Error {
    Error::new(Code::Tampered, message, TAMPERED_HINT)
}

/// The error for something stored in a format version that this release does not know.
pub fn newer_format(version: u32) -> Error {
    let message = format!("it has format version {version}, which this release lacks");
    Error::invalid(message, UPGRADE_HINT)
}

/// The error for a soundly signed entry whose event cannot be parsed.
pub(crate) fn unknown_event(cause: impl Display) -> Error {
    Error::invalid(format!("it is signed, but {cause}"), UPGRADE_HINT)
}

/// The error for a soundly signed entry that the record's fold refuses.
pub(crate) fn refused_entry(cause: Error) -> Error {
    Error::invalid(
        format!("it is signed, but this release does not accept it: {cause}"),
        "If a newer release wrote it, upgrade Countersign. Otherwise this record cannot be trusted.",
    )
}

/// The error by which a step reports that it found the supervision key in `place`.
pub fn leak(place: &str) -> Error {
    Error::new(Code::KeyLeaked, place, "Replace the key with `countersign key rotate`.")
}
