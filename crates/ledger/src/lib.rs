//! Signed records: the supervision key, the hash-chained ledger that it authenticates, and the
//! folders in which runs, reviews, teams, loops and campaigns keep their evidence.
//!
//! A workflow implements [`Fold`] to say what its entries mean, and [`Record`] does the rest.
//! [`Index`] finds records. Apart from the few fields that a [`Header`] takes from each kind's
//! first entry, this crate does not know what entries mean.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod chain;
mod errors;
mod index;
mod keys;
mod record;

pub use chain::{Entry, LEDGER};
pub use errors::{leak, newer_format};
pub use index::{Header, Index, RecordKind, ids_in};
pub use keys::{ActionClaim, Envelope, Key, KeySource, Keyring, PublicKey};
pub use record::{
    BlobDir, Fold, Group, Record, Snapshots, Storage, Validation, Views, is_locked, lock, lock_new,
    try_lock,
};
