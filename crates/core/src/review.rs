//! The words of a document review: its lenses, what they are sent, and what they find.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    pub const LEAD: [Self; 7] = [
        Self::Coherence,
        Self::Feasibility,
        Self::Design,
        Self::Scope,
        Self::Product,
        Self::Security,
        Self::Adversarial,
    ];

    /// Whether it rests on judgement, and so is worth asking of another family too.
    pub fn is_trio(self) -> bool {
        matches!(self, Self::Product | Self::Security | Self::Adversarial)
    }
}

impl fmt::Display for Lens {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&name(self))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LensBody {
    pub lens: Lens,
    /// The text, or this lens's slice of it.
    pub document: String,
    pub document_name: String,
    pub document_type: DocumentType,
    pub origin: String,
    pub origin_is_validated: bool,
    pub is_slice: bool,
    /// The working directory is a copy of the document's repository.
    pub has_code: bool,
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReconcileBody {
    pub document: String,
    pub document_name: String,
    pub findings: Vec<Candidate>,
}

/// A finding that is put before the lead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub id: String,
    pub reviewer: String,
    pub needs_remedy: bool,
    #[serde(flatten)]
    pub finding: Remark,
}

/// A finding as its reviewer gave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub title: String,
    pub severity: Severity,
    pub section: String,
    pub why_it_matters: String,
    pub finding_type: FindingType,
    pub autofix_class: Autofix,
    pub confidence: Anchor,
    pub evidence: Vec<String>,
    pub suggested_fix: Option<String>,
    pub edit: Option<Edit>,
}

/// An exact replacement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub old: String,
    pub new: String,
}

/// The worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    P0,
    P1,
    P2,
    P3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingType {
    Error,
    Omission,
}

/// The most careful last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Autofix {
    SafeAuto,
    GatedAuto,
    Manual,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "u8")]
pub enum Anchor {
    False = 0,
    Unverified = 25,
    Advisory = 50,
    WillBite = 75,
    Proven = 100,
}

impl Anchor {
    pub const ALL: [Self; 5] =
        [Self::False, Self::Unverified, Self::Advisory, Self::WillBite, Self::Proven];

    pub fn promoted(self) -> Self {
        Self::ALL.into_iter().find(|next| *next > self).unwrap_or(self)
    }
}

impl From<Anchor> for u8 {
    fn from(anchor: Anchor) -> Self {
        anchor as Self
    }
}

impl TryFrom<f64> for Anchor {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let mut all = Self::ALL.into_iter();
        all.find(|anchor| f64::from(*anchor as u8) == number).ok_or("it is no confidence anchor")
    }
}
