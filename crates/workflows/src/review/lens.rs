//! The lenses through which a document is reviewed, and the types of document that decide on them.

use std::fmt;

use countersign_core::text::name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One point of view from which a document is read. Each has its prompt in `prompts/lenses`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Lens {
    #[serde(rename = "coherence")]
    Coherence,
    #[serde(rename = "feasibility")]
    Feasibility,
    #[serde(rename = "design-lens")]
    Design,
    #[serde(rename = "scope-guardian")]
    Scope,
    #[serde(rename = "product-lens")]
    Product,
    #[serde(rename = "security-lens")]
    Security,
    #[serde(rename = "adversarial")]
    Adversarial,
    /// Only a peer has this one.
    #[serde(rename = "whole-doc")]
    WholeDoc,
}

impl Lens {
    /// The lenses that the lead can read through.
    pub const LEAD: [Self; 7] = [
        Self::Coherence,
        Self::Feasibility,
        Self::Design,
        Self::Scope,
        Self::Product,
        Self::Security,
        Self::Adversarial,
    ];

    /// Whether the lens rests on judgement, and so is worth asking of another family too.
    pub fn goes_to_peer(self) -> bool {
        matches!(self, Self::Product | Self::Security | Self::Adversarial)
    }
}

impl fmt::Display for Lens {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&name(self))
    }
}

/// Whether a document says what to build or how, and whether it follows the unified template.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DocumentType {
    UnifiedPlan,
    UnifiedRequirements,
    Plan,
    Requirements,
}

impl DocumentType {
    pub fn is_plan(self) -> bool {
        matches!(self, Self::Plan | Self::UnifiedPlan)
    }
}
