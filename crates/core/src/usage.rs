//! What one call to a model has used, as its route reports it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tokens and money. `None` is unknown, never zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}
