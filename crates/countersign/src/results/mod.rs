//! The JSON that commands print: a type for each result, from which its schema is made.
//!
//! These types are the product's interface. Their field names, the order of the fields, and whether
//! an empty one is `null` or absent must not change. A command can print only a type that is listed
//! at the end of this file, so every result has a schema.

pub(crate) mod backlog_loop;
pub(crate) mod batch;
pub(crate) mod check;
pub(crate) mod exam;
pub(crate) mod general;
pub(crate) mod jobs;
pub(crate) mod next_command;
pub(crate) mod records;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod setup;
pub(crate) mod team;

use schemars::{Schema, SchemaGenerator};
use serde::Serialize;

/// A type that a command may print as its result.
pub(crate) trait CommandResult: Serialize {}

/// One kind of result.
pub(crate) struct ResultKind {
    pub(crate) name: &'static str,
    /// The commands that can print it. It is empty if every command can.
    pub(crate) commands: &'static [&'static str],
    pub(crate) schema: fn(SchemaGenerator) -> Schema,
}

macro_rules! results {
    ($($name:literal: $type:ty, $commands:expr;)*) => {
        $(impl CommandResult for $type {})*

        pub(crate) const RESULT_KINDS: &[ResultKind] = &[$(ResultKind {
            name: $name,
            commands: &$commands,
            schema: SchemaGenerator::into_root_schema_for::<$type>,
        }),*];
    };
}

results! {
    "error": general::ErrorResult<'_>, [];
    "text": general::TextResult, ["completions", "skill"];
    "schema-list": general::SchemaListResult, ["schema"];
    "man": general::ManResult, ["man"];
    "graph": general::GraphResult<'_>, ["graph"];

    "run": run::RunResult<'_>, [
        "run", "resume", "status", "init", "plan", "route", "packet", "verify", "audit", "sign",
        "hold", "action", "apply", "note",
    ];
    "apply": run::ApplyResult<'_>, ["apply"];
    "check": check::CheckResult<'_>, ["check"];

    "list": records::RunListResult, ["list"];
    "validate": records::ValidateResult<'_>, ["validate"];
    "attestation": records::AttestationResult<'_>, ["validate"];
    "note": records::NoteResult<'_>, ["note"];
    "report": records::ReportResult<'_>, ["report"];
    "gc": records::GcResult<'_>, ["gc"];

    "loop-oversee": backlog_loop::OverseeResult<'_>, ["loop oversee"];
    "loop-preflight": countersign_workflows::backlog::Preflight, ["loop preflight"];
    "loop-cycle": backlog_loop::CycleResult<'_>, ["loop cycle"];
    "loop-retry": backlog_loop::RetryResult<'_>, ["loop retry"];
    "halt": backlog_loop::HaltResult, ["halt"];

    "review": review::ReviewResult<'_>, ["review", "status"];
    "review-dry-run": review::ReviewDryRunResult<'_>, ["review"];
    "review-unfinished": review::UnfinishedReviewResult<'_>, ["status"];

    "team": team::TeamResult<'_>, ["team run", "team resume", "team status", "resume", "status"];
    "team-unfinished": team::UnfinishedTeamResult<'_>, ["team status", "status"];
    "team-plan": team::TeamPlanResult<'_>, ["team plan"];
    "team-inventory": team::InventoryResult, ["team inventory"];

    "campaign-status": countersign_batch::CampaignView, ["batch run", "batch status", "status"];
    "campaign-report": countersign_batch::CampaignSummary, ["batch run", "batch report", "resume"];
    "campaign-list": batch::CampaignListResult, ["batch list"];
    "supervise": batch::SuperviseResult, ["supervise"];
    "foreman": batch::ForemanResult<'_>, ["foreman"];
    "foreman-forget": batch::ForemanForgetResult, ["foreman"];
    "foreman-setup": batch::ForemanSetupResult, ["foreman"];

    "jobs": jobs::JobsResult<'_>, ["jobs start", "jobs status", "jobs wait", "jobs reap", "jobs list"];
    "job-output": jobs::JobOutputResult<'_>, ["jobs result"];

    "setup": setup::SetupResult, ["setup"];
    "doctor": setup::DoctorResult, ["doctor"];
    "exam": exam::ExamResult<'_>, ["exam"];
    "trust": setup::TrustResult, ["trust"];
    "key-show": setup::KeyShowResult<'_>, ["key show"];
    "key-public": setup::PublicKeyResult, ["key public"];
    "key-rotate": setup::KeyRotateResult, ["key rotate"];
    "hook": setup::HookResult<'_>, ["hook install", "hook remove", "hook uninstall"];
    "mcp-install": setup::McpInstallResult<'_>, ["mcp install"];
}
