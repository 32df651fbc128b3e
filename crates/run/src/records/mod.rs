//! What a run keeps: its ledger and files, how they are validated, and what can be removed.

pub(crate) mod fold;
pub(crate) mod gc;
pub(crate) mod journal;
pub(crate) mod repeats;
pub(crate) mod validate;
pub(crate) mod worker_records;

pub use gc::{Collection, Sweep, collect_garbage};
pub use journal::Journal;
pub use repeats::{EarlierAction, earlier_actions};
pub use validate::validate_run;
