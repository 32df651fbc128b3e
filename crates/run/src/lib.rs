//! The supervised run: it takes the steps that the graph calls for, and records each.
//! Whether a step may happen is for `countersign_core::state` to say. Other workflows
//! borrow its parts: calls with receipts, a logbook, and detached jobs.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod action;
mod advice;
mod ask;
mod attestation;
mod attested;
mod attested_base;
mod audit;
mod audit_packets;
mod catalog;
mod check;
mod exchange;
mod finish;
mod gc;
mod ground;
mod halt;
mod held_out;
mod holds;
mod home_paths;
mod jobs;
mod journal;
mod leaks;
mod left_out;
mod logbook;
mod model_sandbox;
mod parts;
mod path_dependencies;
mod plan;
mod projects;
mod repeats;
mod required_tests;
mod retry_policy;
mod run;
mod scratch;
mod session;
mod start;
mod task;
mod trust;
mod validate;
mod verify;
mod views;
mod work;
mod workspace;

pub use advice::commands_to_fix;
pub use attested::{Attested, Claimed};
pub use catalog::{Catalog, all_in, find_run, first_event};
pub use check::{CheckRequest, Checked, Waiver};
pub use countersign_gates::{BlobStore, ClaimsFile};
pub use countersign_workspace::{Applied, NOTES_REF, Range};
pub use exchange::{CallResult, call_with_retries};
pub use gc::{Collection, Sweep, return_logins};
pub use ground::{RunSpec, SharedBase, SharedBaseRequest, TeamStores, Trial, Work};
pub use halt::{Halt, HaltScope, Marker};
pub use jobs::{JobState, JobStatus, Jobs, Order, WATCH_COMMAND, own_program, watch};
pub use journal::{BlobDir, Journal, LEDGER, ensure_own, lock};
pub use logbook::{Logbook, Logged};
pub use model_sandbox::ModelSandbox;
pub use repeats::EarlierAction;
pub use retry_policy::RetryPolicy;
pub use run::Run;
pub use session::{Environment, Progress, Session};
pub use start::{Preview, Request, Slice, new_id};
pub use task::{read_bounded, read_input, resolve, resolve_adapter};
pub use trust::{ProjectSettings, Setting, TrustStore, Use};
pub use validate::Validation;
