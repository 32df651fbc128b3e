//! What a run keeps: its ledger and files, how runs are found and validated, and what can be removed.

pub(crate) mod catalog;
pub(crate) mod gc;
pub(crate) mod journal;
pub(crate) mod projects;
pub(crate) mod repeats;
pub(crate) mod validate;
pub(crate) mod views;

pub use catalog::Catalog;
pub use gc::{Collection, Sweep, collect_garbage};
pub use journal::Journal;
pub use repeats::{EarlierAction, earlier_actions};
pub use validate::validate_run;
