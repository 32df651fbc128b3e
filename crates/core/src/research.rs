//! The evidence of a research task: its claims with their quotations, and the figures that have
//! none. The claims gate finds them, and the supervisor judges them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The claims file's name, unless the task gives another.
pub(crate) const CLAIMS_FILE: &str = "claims.json";

/// A claim that is in its artifact, with a quotation that is in its source. Whether the one
/// follows from the other is for the supervisor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub claim: Passage,
    pub quotation: Passage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Passage {
    pub path: String,
    pub line: usize,
    /// As the file has it.
    pub text: String,
    /// The same, with what stands before and after it.
    pub context: String,
}

/// A number in the artifact that no quotation backs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Figure {
    #[serde(flatten)]
    pub passage: Passage,
    /// It stands in a claim, whose quotations lack it.
    pub in_claim: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Research {
    pub claims: Vec<Claim>,
    pub uncovered_figures: Vec<Figure>,
}
