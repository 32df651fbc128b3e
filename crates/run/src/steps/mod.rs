//! The steps of a run. With the default graph they come in this order:
//!
//! | Module | What happens | Event |
//! |---|---|---|
//! | [`plan`] | The supervisor plans, and the contract is frozen. | `Planned` |
//! | [`route`] | A worker is chosen. | `Routed` |
//! | [`rival`] | If there is a rival, it solves the task first. | `RivalWorked` |
//! | [`work`] | The worker edits its own copy, which is then snapshotted. | `Dispatched`, `Worked` |
//! | [`verify`] | The gates test that snapshot. A failure goes back to the worker. | `Gated` |
//! | [`audit`] | The supervisor's verdict is signed. A REVISE goes back to the worker. | `Signed` |
//! | [`finish`] | A PASS gets its commit, its branch and its [`attestation`]. | `Landed` |
//!
//! [`holds`] and [`action`] are the steps that only a person takes. The other modules serve these;
//! every call to a model goes through [`ask`].
//!
//! A public method is what a command calls. Most of them wrap their work in `Run::step`, which
//! records a failure as the run's blocker.

mod acceptance_tests;
mod action;
mod ask;
mod attestation;
mod audit;
pub(crate) mod audit_packets;
mod audit_split;
mod finish;
mod holds;
mod left_out;
mod plan;
mod question_digest;
mod reproductions;
mod reread;
mod rival;
mod route;
mod verify;
mod work;
mod work_reply;
mod worker_copy;
