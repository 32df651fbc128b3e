//! The steps of the ladder, which say how much a foreman may do by itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Step")]
pub enum LadderStep {
    // May only practise, which counts for nothing.
    #[default]
    Exam,
    // Only proposes, and the owner judges each proposal.
    Shadow,
    // Acts, while the owner keeps up with judging its actions.
    Limited,
    // Acts with nobody judging, as an operating system user of its own.
    Unattended,
}
