//! A finding about a document, in the form in which a reviewer gives it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A finding as its reviewer gave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RawFinding {
    pub title: String,
    pub severity: Severity,
    pub section: String,
    pub why_it_matters: String,
    pub finding_type: FindingType,
    pub autofix_class: Autofix,
    pub confidence: Confidence,
    pub evidence: Vec<String>,
    pub suggested_fix: Option<String>,
    pub edit: Option<Edit>,
}

/// An exact replacement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub old: String,
    pub new: String,
}

/// How much a finding would cost. The worst sorts first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Severity {
    P0,
    P1,
    P2,
    P3,
}

/// Whether the document says something wrong or leaves something out.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FindingType {
    Error,
    Omission,
}

/// How a fix may be applied. The most careful way sorts last.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Autofix {
    SafeAuto,
    GatedAuto,
    Manual,
}

/// The levels of confidence that a reviewer may state.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "u8")]
pub enum Confidence {
    False = 0,
    Unverified = 25,
    Advisory = 50,
    WillBite = 75,
    Proven = 100,
}

impl Confidence {
    pub const ALL: [Self; 5] =
        [Self::False, Self::Unverified, Self::Advisory, Self::WillBite, Self::Proven];

    /// The next higher level, or this one if it is the highest.
    pub fn promoted(self) -> Self {
        Self::ALL.into_iter().find(|next| *next > self).unwrap_or(self)
    }
}

impl From<Confidence> for u8 {
    fn from(level: Confidence) -> Self {
        level as Self
    }
}

impl TryFrom<f64> for Confidence {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let mut all = Self::ALL.into_iter();
        all.find(|level| f64::from(*level as u8) == number).ok_or("it is no confidence anchor")
    }
}
