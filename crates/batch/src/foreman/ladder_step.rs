//! The steps of the ladder, which say how much a foreman may do by itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Step")]
pub enum LadderStep {
    #[default]
    Exam,
    Shadow,
    Limited,
    Unattended,
}
