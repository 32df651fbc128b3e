//! The supervisor's plan, from which a run's contract is made.

use serde::Deserialize;

use crate::reply::or_default;

/// The supervisor's reply to a [`PlanBody`](crate::packet::PlanBody).
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct PlanReply {
    pub objective: Option<String>,
    pub plan: String,
    #[serde(default, deserialize_with = "or_default")]
    pub criteria: Vec<String>,
}
