//! The graph whose edges a run follows.
//!
//! Each node has a kind of step, and one edge for each outcome that the step can have. The built-in
//! graph is `default.json`. A user may bring another, which [`Graph::check`] proves safe.

mod check;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Graph {
    pub v: u32,
    pub start: String,
    pub nodes: BTreeMap<String, Node>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub kind: NodeKind,
    /// The node that each outcome leads to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub on: BTreeMap<StepOutcome, String>,
    /// Entering the node more often than this ends the run as BLOCKED.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_visits: Option<u32>,
}

/// What happens at a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Plan,
    Route,
    Work,
    Gates,
    Audit,
    Retry,
    Exclude,
    Pass,
    Blocked,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Planned,
    Routed,
    Nobody,
    Done,
    Passed,
    Failed,
    SameModel,
    Pass,
    Revise,
    Blocked,
    Again,
    Exhausted,
    Excluded,
}

impl NodeKind {
    /// The outcomes that the step can have. A node needs an edge for each, and no others.
    fn outcomes(self) -> &'static [StepOutcome] {
        use StepOutcome::*;
        match self {
            Self::Plan => &[Planned],
            Self::Route => &[Routed, Nobody],
            Self::Work => &[Done, Blocked],
            Self::Gates => &[Passed, Failed, SameModel],
            Self::Audit => &[Pass, Revise, Blocked],
            Self::Retry => &[Again, Exhausted],
            Self::Exclude => &[Excluded],
            Self::Pass | Self::Blocked => &[],
        }
    }
}

impl Default for Graph {
    fn default() -> Self {
        serde_json::from_str(include_str!("default.json")).expect("the built-in graph parses")
    }
}
