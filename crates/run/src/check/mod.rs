//! `countersign check`: the gates, and on request an audit, for a change that is already finished.
//!
//! `request` has what goes in and what comes out. `load` snapshots both sides of the change, and
//! reads the policy from its base. `unaudited` then runs the gates alone, while `audited` makes the
//! change the one attempt of a run. `working_tree` runs the tests with no change at all.

mod audited;
mod load;
mod request;
mod unaudited;
mod working_tree;

pub use audited::check_and_audit;
pub(crate) use audited::one_audit;
pub use countersign_gates::{CheckoutComparison, ClaimsFile, TestDifference};
pub(crate) use load::load_change;
pub use request::{CheckRequest, CheckedChange, Waiver};
pub use unaudited::check_change;
pub use working_tree::{compare_copy_with_checkout, tests_pass};
