//! The supervisor's plan, from which a run's contract is made.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance_tests::WrittenFile;
use crate::reply::or_default;

/// The supervisor's reply to a [`PlanBody`](crate::packet::PlanBody).
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub struct PlanReply {
    pub objective: Option<String>,
    pub plan: String,
    #[serde(default, deserialize_with = "or_default")]
    pub criteria: Vec<String>,
    /// Whether the task is to make the code do something else than it does now.
    #[serde(default)]
    pub changes_behaviour: Option<bool>,
    #[serde(default, deserialize_with = "or_default")]
    pub acceptance_tests: Vec<WrittenFile>,
}
