//! A record is a folder with a ledger, the blobs that its entries name, and readable copies of
//! some of those blobs. The ledger is the truth: the state is a fold over its entries, and every
//! other file can be checked against it.
//!
//! Each entry is judged by [`Fold::apply`] before it is appended, and again whenever the record
//! is opened. Nothing that holds the supervision key is ever stored.

mod blobs;
mod fold;
mod folder;
mod lock;
#[cfg(test)]
mod tests;
mod validation;
mod views;

pub use blobs::BlobDir;
pub use fold::{Fold, Group, Snapshots, Storage};
pub use folder::Record;
pub use lock::{is_locked, lock, lock_new, try_lock};
pub use validation::Validation;
pub use views::Views;
