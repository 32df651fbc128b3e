//! One thing that a gate or a reviewer tells the worker to fix.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::Words;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub gate: String,
    pub artifact: String,
    pub evidence: String,
    pub correction: String,
    /// These two are for a team's reviewers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ObjectionKind>,
    /// A command that fails if the finding is right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduction: Option<Words>,
}

/// What a reviewer's objection is about, which decides how it is settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObjectionKind {
    Fact,
    Requirement,
    #[serde(alias = "trade-off")]
    TradeOff,
    Risk,
    Scope,
}
