//! The supervision key, the hash-chained ledger that it authenticates, content-addressed
//! blobs and public signatures. This crate does not know what the entries mean.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod action_claims;
mod blobs;
mod chain;
mod envelope;
mod folded;
mod folder;
mod head;
mod key;
mod keyring;
mod ledger;
mod snapshot;
mod views;

pub use action_claims::ActionClaim;
pub use blobs::Blobs;
pub use envelope::{Envelope, PublicKey};
pub use folded::{Fold, Folded, Group};
pub use folder::{
    BlobDir, LEDGER, Validation, all_in, anothers, blobs, ensure_own, find_run, first_event, leak,
    lock, no_such_run, try_lock,
};
pub use key::Key;
pub use keyring::{KeySource, Keyring};
pub use ledger::{Entry, Ledger, Soundness};
pub use views::Views;

fn tampered(message: String) -> countersign_core::Error {
    let hint = "This record cannot be trusted. Restore it from a backup, or start a new run.";
    countersign_core::Error::new(countersign_core::Code::Tampered, message, hint)
}
