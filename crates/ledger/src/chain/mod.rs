//! The ledger file: an append-only chain of signed entries. `docs/records.md` has its format.
//!
//! Each line is signed and holds the digest of the line before, so no entry can be edited, moved
//! or removed. A head record beside the key shows whether the end was cut off.

mod head;
mod ledger;
mod line;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

pub use ledger::{Entry, LEDGER};
pub(crate) use ledger::{Ledger, Soundness, encode_event};
