//! Records whether a model, a person at a terminal or a script gave a decision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a decision reached the controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// The reply of a model that the controller called.
    Adapter,
    /// A command typed at a terminal.
    Terminal,
    /// A command run without one: a script, or an agent, could have given it.
    Script,
}
