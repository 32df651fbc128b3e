//! What a run keeps: its ledger and files, how they are validated, and what can be removed.

pub(crate) mod earlier_actions;
pub(crate) mod fold;
pub(crate) mod gc;
pub(crate) mod run_record;
pub(crate) mod validate;
pub(crate) mod worker_records;

pub use earlier_actions::{EarlierAction, earlier_actions};
pub use gc::{Collection, GcOptions, collect_garbage};
pub use run_record::RunRecord;
pub use validate::validate_run;
