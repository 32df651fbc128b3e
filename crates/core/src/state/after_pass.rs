//! The parts of a run's state that go beyond its supervisor's PASS: an outside action, and the commit
//! of a loop's cycle. The rules for them are in `action` and `loop_cycle`.

use crate::action::{ActionResult, Authority};
use crate::packet::Audit;
use crate::{ModelId, Oid};

/// What has been decided and done about the action so far.
#[derive(Debug, Clone, Default)]
pub(super) struct ActionProgress {
    /// The latest authority that was given, which may be for earlier content.
    pub(super) authority: Option<Authority>,
    pub(super) dry_run_expired: bool,
    pub(super) has_started: bool,
    pub(super) result: Option<ActionResult>,
}

/// What has happened to a cycle since its supervisor's PASS.
#[derive(Debug, Clone, Default)]
pub(super) struct CycleProgress {
    pub(super) second_audits: Vec<(ModelId, Audit)>,
    pub(super) hold_reason: Option<String>,
    pub(super) delivery: Option<Delivery>,
}

/// The commit that the loop has made of a cycle's change.
#[derive(Debug, Clone)]
pub(super) struct Delivery {
    pub(super) branch: String,
    pub(super) commit: Oid,
}
