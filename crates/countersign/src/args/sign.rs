//! The options of `sign`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use countersign_core::ModelId;

use super::records::RunSelector;

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
pub(crate) enum VerdictArg {
    Pass,
    Revise,
    Blocked,
}

#[derive(Args)]
pub(crate) struct SignArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// Your verdict. With PASS you attest that every criterion is met
    #[arg(long, ignore_case = true, required_unless_present = "verdict_file")]
    pub(crate) verdict: Option<VerdictArg>,
    /// PASS: evidence that you rely on, from `status`; repeat for more
    #[arg(long, value_name = "TYPE:INDEX:SHA256")]
    pub(crate) evidence_ref: Vec<String>,
    /// PASS: why the criteria are met
    #[arg(long, value_name = "TEXT")]
    pub(crate) note: Option<String>,
    /// PASS: why a flagged change is justified; once for each flag
    #[arg(long, value_name = "ID=WHY")]
    pub(crate) justify: Vec<String>,
    /// PASS: an image file that you have looked at; once for each image
    #[arg(long, value_name = "FILE")]
    pub(crate) viewed: Vec<PathBuf>,
    /// REVISE: the gate or criterion that is not met; repeat all four for more findings
    #[arg(long, value_name = "TEXT")]
    pub(crate) gate: Vec<String>,
    /// REVISE: the file that is wrong
    #[arg(long, value_name = "TEXT")]
    pub(crate) artifact: Vec<String>,
    /// REVISE: what you saw
    #[arg(long, value_name = "TEXT")]
    pub(crate) evidence: Vec<String>,
    /// REVISE: what to change
    #[arg(long, value_name = "TEXT")]
    pub(crate) correction: Vec<String>,
    /// BLOCKED: what is in the way
    #[arg(long, value_name = "TEXT")]
    pub(crate) blocker: Option<String>,
    /// A whole audit reply in a file, instead of the options above
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "verdict", "evidence_ref", "note", "justify", "gate", "artifact", "evidence", "correction", "blocker",
    ])]
    pub(crate) verdict_file: Option<PathBuf>,
    /// Refuse unless this is the current attempt
    #[arg(long, value_name = "N")]
    pub(crate) attempt: Option<u32>,
    /// Refuse unless this is the tree that the gates passed
    #[arg(long, value_name = "OID")]
    pub(crate) tree: Option<String>,
    /// Refuse unless this is the pinned supervisor
    #[arg(long, value_name = "ID")]
    pub(crate) supervisor: Option<ModelId>,
}
