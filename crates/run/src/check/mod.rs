//! `countersign check`: the gates, and on request an audit, for a change that is already finished.
//!
//! `request` has what goes in and what comes out. `load` snapshots both sides of the change, and
//! reads the policy from its base. `unaudited` then runs the gates alone, while `audited` makes the
//! change the one attempt of a run.

mod audited;
mod load;
mod request;
mod unaudited;

pub use audited::check_and_audit;
pub(crate) use audited::one_audit;
pub use countersign_gates::ClaimsFile;
pub(crate) use load::load_change;
pub use request::{CheckRequest, CheckedChange, Waiver};
pub use unaudited::{check_change, tests_pass};
